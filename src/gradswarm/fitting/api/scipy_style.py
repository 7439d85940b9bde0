"""`curve_fit` and `least_squares`, called as in SciPy."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, OptimizeWarning

from gradswarm.driver.controls import NO_LIMIT, Controls, check_keywords, checking_keywords, read_count, read_target
from gradswarm.driver.verdict import succeeded
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.api.arguments import Options, opened, reader, require_points
from gradswarm.fitting.api.parameters import read_start
from gradswarm.fitting.api.reading import Errors, read_single
from gradswarm.fitting.models.ready import parameter_names
from gradswarm.fitting.pipeline import Wishes, solve
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.report.summary import errors_of, message_of, outcome_of, residuals_of, warn_of_jac
from gradswarm.problem.models.calls import Residuals, Transposed

METHODS = (None, "lm", "trf", "dogbox")
OPTIONS = ("loss", "f_scale", "rng", "max_evals", "workers")
CONTROLS = ("max_time", "callback", "progress", "checkpoint")
WISHES = ("target", "broadcast", "maxfev", "max_nfev", "col_deriv")
# These tune SciPy's descents. Here the descent measures its own scales and steps, and ends at the limit of rounding.
UNUSED = ("ftol", "xtol", "gtol", "x_scale", "tr_solver", "tr_options", "jac_sparsity", "verbose", "factor", "diag")
UNUSED_STEPS = ("diff_step", "epsfcn")


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = (-np.inf, np.inf),
    method: str | None = None,
    jac: Callable[..., Any] | str | None = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Fits `f(xdata, *parameters)` to `ydata`, and returns the best parameters and their covariance.

    The arguments are those of `scipy.optimize.curve_fit`, but the search is global and `p0` is only a hint.
    `options` are the keywords of `least_squares`, such as `loss`, `rng`, `max_evals` and `max_time`.

    >>> t = np.linspace(0, 100, 300)
    >>> popt, pcov = curve_fit(lambda t, a, w: a * np.sin(w * t), t, 3e-9 * np.sin(1.759 * t), rng=0)
    >>> print(f"{popt[0]:.3g} {popt[1]:.4f}")
    3e-09 1.7590
    """
    if "args" in options:
        raise ValueError("curve_fit takes no args: bind them to f with functools.partial or a lambda")
    check_keywords("curve_fit", options, (*OPTIONS, *CONTROLS, *WISHES, *UNUSED, *UNUSED_STEPS, "p0"))
    names = parameter_names(f)
    parameters = read_start(p0, bounds, None if names is None else len(names), "p0")
    stack = read_single(xdata, ydata, Errors(sigma, nan_policy=nan_policy), ("xdata", "ydata"), reader(f, parameters))
    data = stack.data()
    jac = Transposed(jac) if callable(jac) and options.get("col_deriv") else jac
    longest = options.get("maxfev") or options.get("max_nfev")
    wishes = _wishes(method, options.get("target"), longest, len(parameters.names), options.get("broadcast", True))
    shared = Options(jac, **{name: options[name] for name in OPTIONS if name in options})
    controls = Controls(*map(options.get, CONTROLS))
    shape = stack.outputs if data.values.size > 1 else ()
    if shape:
        require_points(data.sizes[0], parameters)
    with opened(stack.curve(f), parameters, data, shape, (p0, xdata, ydata), shared, controls) as problem:
        solution = solve(problem, wishes)
        spread = errors_of(solution, absolute_sigma)
        residuals, jacobian, _ = residuals_of(solution)
    warn_of_jac(problem, solution.problem)
    outcome = outcome_of(solution)
    message = message_of(solution, outcome)
    if solution.costs[0] == np.inf:
        raise RuntimeError(f"Optimal parameters not found: {message}")
    if not succeeded(outcome):
        warnings.warn(message, OptimizeWarning, stacklevel=2)
    if (undetermined := np.flatnonzero(spread.undetermined[0])).size:
        labels = ", ".join(names[i] if names and i < len(names) else f"parameter {i}" for i in undetermined)
        warning = f"Covariance of the parameters could not be estimated: the data do not determine {labels}"
        warnings.warn(warning, OptimizeWarning, stacklevel=2)
    found = solution.best.points[0], spread.covariances()[0]
    if not full_output:
        return found
    n = len(parameters.names)
    packed = np.linalg.qr(np.column_stack([jacobian, residuals]), mode="raw")[0]  # as MINPACK's, but with no pivots
    details = {"nfev": outcome.nfev, "fvec": residuals, "fjac": packed[:n], "ipvt": np.arange(n), "qtf": packed[n, :n]}
    details |= {"starts": outcome.starts, "agreed": outcome.agreed}
    return *found, details, message, 1 if succeeded(outcome) else 5


@checking_keywords
def least_squares(
    fun: Callable[..., Any],
    x0: Any = None,
    jac: Callable[..., Any] | str | None = "2-point",
    bounds: Any = (-np.inf, np.inf),
    method: str | None = "trf",
    ftol: float | None = None,
    xtol: float | None = None,
    gtol: float | None = None,
    x_scale: Any = None,
    loss: Any = "linear",
    f_scale: float = 1.0,
    diff_step: Any = None,
    tr_solver: Any = None,
    tr_options: Any = None,
    jac_sparsity: Any = None,
    max_nfev: int | None = None,
    verbose: int = 0,
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
    callback: Callable[..., Any] | None = None,
    workers: Any = 1,
    *,
    rng: Any = None,
    target: float | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    progress: bool | None = None,
    checkpoint: Any = None,
    broadcast: bool = True,
) -> OptimizeResult:
    """Finds the x at which the residuals `fun(x, *args, **kwargs)` have their least sum of squares.

    The arguments and the result are those of `scipy.optimize.least_squares`, but the search is global. Give `x0`,
    or `bounds` with an entry for each variable. `target` is a cost that is good enough. `rng`, the limits,
    `workers`, `progress` and `checkpoint` are as in `minimize`. With `broadcast=False`, `fun` is never tried with
    a batch of points. The result adds `minima`, `history`, `starts` and `agreed`.

    >>> t = np.linspace(0, 4, 50)
    >>> y = 823.5 - 5.3 * np.exp(-8.2 * t)
    >>> least_squares(lambda p: p[0] - p[1] * np.exp(-p[2] * t) - y, [1, 1, 1], rng=0).x.round(4).tolist()
    [823.5, 5.3, 8.2]
    """
    if not callable(fun):
        raise TypeError(f"fun must be callable, but it is {fun!r:.200}")
    parameters = read_start(x0, bounds, None, "x0")
    wishes = _wishes(method, target, max_nfev, len(parameters.names), broadcast)
    options = Options(jac, loss, f_scale, rng, max_evals, workers)
    controls = Controls(max_time, callback, progress, checkpoint)
    with opened(Residuals(fun, tuple(args), kwargs or {}), parameters, None, (), (x0,), options, controls) as problem:
        solution = solve(problem, wishes)
        result = _result_of(solution)
    warn_of_jac(problem, solution.problem)
    if verbose:
        print(f"{result.message}\nFunction evaluations {result.nfev}, final cost {result.cost:.4e}.")
    return result


def _wishes(method: str | None, target: Any, max_nfev: Any, parameters: int, broadcast: bool) -> Wishes:
    if method not in METHODS:
        raise ValueError(f"method is {method!r}: give 'lm', 'trf' or 'dogbox', which all run the same search, or None")
    longest = 1 if max_nfev is None else NO_LIMIT if max_nfev == np.inf else read_count(max_nfev, "max_nfev")
    return Wishes(read_target(target), min(max(longest // (parameters + 1), Wishes.iterations), 1000), broadcast)


def _minima_of(solution: Solution) -> list[OptimizeResult]:
    """Those that were found on a sample have their cost on all the data, or are left out if the limits forbid that."""
    problem = solution.problem
    restore = problem.model.layout.restore
    (point, lengths) = solution.best.take(0)
    best = OptimizeResult(x=restore(point), cost=float(solution.costs[0]), hits=0)
    others = []
    for x, cost, hits in solution.explored.outcome.minima:
        with problem.run.optional():
            if (np.abs(x - point) <= 0.05 * lengths).all():
                best.hits += hits
            elif solution.sample.model.size == problem.model.size or (cost := problem.costs(x[None])[0]) < np.inf:
                others.append(OptimizeResult(x=restore(x), cost=float(cost), hits=hits))
    return [best, *sorted(others, key=lambda each: each.cost)]


def _result_of(solution: Solution) -> OptimizeResult:
    problem = solution.problem
    minima = _minima_of(solution)
    outcome = outcome_of(solution)
    residuals, jacobian, gradient = residuals_of(solution)
    x = solution.best.points[0]
    active = (x >= problem.upper).astype(int) - (x <= problem.lower)
    return OptimizeResult(
        x=problem.model.layout.restore(x),
        cost=minima[0].cost,
        fun=residuals,
        jac=jacobian,
        grad=gradient,
        optimality=float(np.abs(np.where(active * gradient < 0, 0.0, gradient)).max()),
        active_mask=active,
        nfev=outcome.nfev,
        njev=outcome.njev,
        status=-2 if outcome.status == Status.CALLBACK else int(succeeded(outcome)),
        message=message_of(solution, outcome),
        success=succeeded(outcome),
        minima=minima,
        history=outcome.history,
        starts=outcome.starts,
        agreed=outcome.agreed,
    )
