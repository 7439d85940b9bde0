"""`gradswarm.minimize`."""

import os
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

import numpy as np

from gradswarm.driver.controls import Controls, checking_keywords, read_max_evals
from gradswarm.driver.lanes import default_lanes
from gradswarm.driver.outcome import Outcome
from gradswarm.driver.run import Run
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.minimizing import hessian
from gradswarm.minimizing.init import add_constraints, read_init
from gradswarm.minimizing.methods import build_engine
from gradswarm.minimizing.result import MinimizeResult, report
from gradswarm.problem.bounds import read_variables
from gradswarm.problem.constraints.assemble import constrain
from gradswarm.problem.constraints.forms import read_constraints
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.failures import Failures


@checking_keywords
def minimize(
    fun: Callable[..., Any],
    x0: Any = None,
    args: Any = (),
    *,
    jac: Callable[..., Any] | bool | str | None = None,
    bounds: Any = None,
    constraints: Any = (),
    integrality: Any = None,
    init: Any = None,
    init_values: Any = None,
    hess_inv: bool = False,
    method: str = "auto",
    rng: Any = None,
    target: float | None = None,
    tol: float | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    vectorized: bool = False,
    lanes: int | None = None,
    workers: Any = 1,
    catch: type[Exception] | tuple[type[Exception], ...] = (),
    eval_timeout: float | None = None,
    callback: Callable[..., Any] | None = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> MinimizeResult:
    """Searches for the global minimum of `fun`. Give `x0`, `bounds` or both, or `init`.

    Ctrl-C returns the best result so far. An exception from `fun` passes through, and carries that result as its
    `partial_result`.

    Args:
        fun: `fun(x, *args)` returns one number. NaN or inf marks a point to avoid.
        x0: The start: an array of any shape, or a dict of them. With JAX arrays or torch tensors, in any tree,
            gradients are automatic and batched. Where there are no bounds, its size sets the scale of the search.
        args: More arguments for `fun` and `jac`.
        jac: A function that returns the gradient; True if `fun` returns `(value, gradient)`; "jax" or "torch" for
            automatic gradients. Otherwise they come from finite differences.
        bounds: `(lower, upper)` for each variable or for all, or `scipy.optimize.Bounds`. None means no bound, and
            equal bounds pin a variable. No point outside them is evaluated.
        constraints: `LinearConstraint`, `NonlinearConstraint`, SciPy's dicts, or a list of them. A feasible point
            outranks every infeasible one, but `fun` is called at both. With `NonlinearConstraint(None, lb, ub)`, `fun`
            returns `(value, constraint values)`.
        integrality: True for each variable that takes only whole values.
        init: Points to start from, one in each row, as flat arrays. They are evaluated first.
        init_values: The values at those points, if they are known. NaN marks one that failed. If `fun` returns
            constraint values too, each row holds the value and then those.
        hess_inv: Whether to measure the inverse Hessian at the answer, as `result.hess_inv`.
        method: "auto", or "deng-fan" for the method as published.
        rng: A seed or a `numpy.random.Generator`. The same `rng` and `lanes` give the same run.
        target: Search until a value this low is found, or a limit is met. Without it the run stops by itself.
        tol: Differences in value below this do not matter, so the run may stop sooner.
        max_evals: A hard limit on the points evaluated, finite differences included. The search plans for it.
        max_time: A limit in seconds. An evaluation under way is not cut short, except on `workers`.
        vectorized: `fun` takes shape (n, S), a column for each point, and returns (S,). `jac` returns (n, S).
        lanes: The number of descents in flight. One needs the fewest evaluations; more fill a batch or workers.
        workers: A number of processes (-1 for one on each core), an executor, a Dask client, a pool or a `map`.
            For a function compiled with Numba, which runs with no Python between its calls, the number is of threads.
        catch: Types of exception that only cost their point, as NaN and `OverflowError` do. `result.failures` counts
            them.
        eval_timeout: Seconds after which an evaluation is given up, and counted as a failure. Even with `workers=1`,
            `fun` then runs in another process.
        callback: Called with the best x as it improves, or with a result if its only parameter is named
            `intermediate_result`. It ends the run by raising `StopIteration` or returning True.
        progress: Whether to show a progress bar. By default, long runs do in a terminal or notebook.
        checkpoint: A file to save the run in. The same call again resumes from it.
        options: The settings of `method="deng-fan"`.

    Examples:
        >>> import numpy as np, gradswarm
        >>> def rastrigin(x):
        ...     return np.sum((x - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1)))
        >>> gradswarm.minimize(rastrigin, bounds=[(-5, 5)] * 3, rng=0).x.round(4)
        array([1., 1., 1.])
    """
    controls = Controls(max_time, callback, progress, checkpoint)
    generator = np.random.default_rng(rng)
    given = read_init(init, init_values)
    drawn = x0 is None
    if drawn and bounds is None and given is not None:
        x0 = given.points[np.argsort(given.values)[0]]
    layout, space = read_variables(x0, bounds, integrality, jac, generator)
    listed = read_constraints(constraints, len(layout.x0))
    failures = Failures(catch, eval_timeout, max_time)
    counted = bool(failures.catch or eval_timeout)
    failures.catch += (OverflowError,)  # it is how `math` says inf, and the search strays where no user would
    objective = Objective(fun, jac, args if isinstance(args, tuple) else (args,), vectorized, failures=failures)
    budget = read_max_evals(max_evals, 1, Gradients.JOINT)
    began = monotonic()
    evaluator, rows = constrain(objective, listed, layout, space, workers, budget)
    waited = monotonic() - began if evaluator.waits else 0.0
    variables = len(space.free)
    limit = read_max_evals(max_evals, variables, evaluator.gradients, max_time)
    engine = build_engine(
        space,
        evaluator.gradients,
        generator,
        rows=rows,
        method=method,
        options=options,
        lanes=default_lanes(variables, evaluator, checkpoint, limit) if lanes is None else lanes,
        target=target,
        tol=tol,
        max_evals=limit,
        drawn=drawn,
        init=add_constraints(given, listed, rows, objective, layout, space),
        workers=evaluator.workers,
    )
    kept = hessian.evaluations_to_keep(variables, rows is not None, limit) if hess_inv else 0

    def describe(outcome: Outcome) -> MinimizeResult:
        result = report(outcome, layout.restore, method, rows)
        if counted or failures.count:
            result.failures = failures.count
            result.message += failures.sentence()
        return result

    with Run(controls, limit, describe, layout.restore) as run:
        run.evaluations = evaluator.spent
        run.deadline -= waited
        with run.keeping(kept):
            outcome = run.drive(engine, evaluator)
        result = run.report(outcome)
        if hess_inv:
            result.hess_inv = hessian.measure_inverse(run, evaluator, space, outcome.x, outcome.noise)
            result.nfev = run.evaluations
        return result
