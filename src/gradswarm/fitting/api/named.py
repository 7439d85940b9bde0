"""`fit`: parameters by name, and the full report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from gradswarm.driver.controls import Controls, checking_keywords
from gradswarm.driver.verdict import succeeded
from gradswarm.fitting.api.arguments import Options, opened, reader
from gradswarm.fitting.api.parameters import read_parameters
from gradswarm.fitting.pipeline import Wishes, solve
from gradswarm.fitting.refine.rivals import find_rivals
from gradswarm.fitting.refine.uncertainty import freedom_of
from gradswarm.fitting.report.result import FitResult, Rival
from gradswarm.fitting.report.summary import errors_of, message_of, outcome_of, residuals_of, warn_of_jac
from gradswarm.fitting.samples import read_data
from gradswarm.problem.models.calls import Curve


@checking_keywords
def fit(
    model: Callable[..., Any],
    x: Any,
    y: Any,
    sigma: Any = None,
    *,
    guess: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    names: Sequence[str] | None = None,
    absolute_sigma: bool = False,
    loss: Any = "linear",
    f_scale: float = 1.0,
    nan_policy: str = "raise",
    jac: Callable[..., Any] | str | None = None,
    rng: Any = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    workers: Any = 1,
    callback: Callable[..., Any] | None = None,
    progress: bool | None = None,
    checkpoint: Any = None,
    broadcast: bool = True,
) -> FitResult:
    """Fits `model(x, *parameters)` to `y`, with no starting guess.

    Parameters take their names from the model's signature, or from `names`. `guess`, `bounds` and `fixed` are dicts
    that need only name some of them. `sigma` holds the errors of `y`, or their covariance matrix. The other arguments
    are those of `curve_fit` and `least_squares`.

    >>> def decay(t, amplitude, tau, offset):
    ...     return amplitude * np.exp(-t / tau) + offset
    >>> t = np.linspace(0, 5e-6, 100)
    >>> y = decay(t, 2e-9, 8e-7, 1.5) + np.random.default_rng(0).normal(0, 1e-11, 100)
    >>> result = fit(decay, t, y, bounds={"tau": (0, None)}, rng=0)
    >>> print(f"{result.params['tau']:.1e} +- {result.errors['tau']:.0e}")
    8.0e-07 +- 4e-09
    """
    parameters = read_parameters(model, names, guess, bounds, fixed)
    options = Options(jac, loss, f_scale, rng, max_evals, workers)
    controls = Controls(max_time, callback, progress, checkpoint)
    samples, y, data = read_data(x, y, sigma, nan_policy, ("x", "y"), reader(model, parameters))
    rivals = []
    with opened(Curve(model, samples), parameters, data, y.shape, (x,), options, controls) as problem:
        solution = solve(problem, Wishes(broadcast=broadcast))
        with problem.run.optional():
            rivals = find_rivals(solution)
        spread = errors_of(solution, absolute_sigma)
        residuals = residuals_of(solution)[0]
    warn_of_jac(solution, jac)
    outcome = outcome_of(solution)
    point = solution.best.points[0]
    labels = np.array(problem.names)
    return FitResult(
        names=problem.names,
        popt=point,
        pcov=spread.covariances()[0],
        fixed=tuple(labels[~problem.free].tolist()),
        undetermined=tuple(labels[spread.undetermined[0]].tolist()),
        at_bounds=tuple(labels[problem.free & ((point <= problem.lower) | (point >= problem.upper))].tolist()),
        chi_square=2.0 * float(solution.costs[0]),
        dof=int(freedom_of(problem)[0]),
        absolute_sigma=absolute_sigma,
        residuals=residuals,
        rivals=[Rival(dict(zip(problem.names, each[0], strict=True)), *each[1:]) for each in rivals],
        success=succeeded(outcome),
        message=message_of(solution, outcome),
        nfev=outcome.nfev,
        starts=outcome.starts,
        agreed=outcome.agreed,
        _problem=replace(solution.problem, run=cast(Any, None)),  # a run cannot be pickled
        _root=spread.roots[0],
    )
