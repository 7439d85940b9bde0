"""`fit`: parameters by name, and the full report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from gradswarm.driver.controls import Controls, checking_keywords
from gradswarm.driver.verdict import succeeded
from gradswarm.fitting.api.arguments import Options, opened, reader, require_points
from gradswarm.fitting.api.groups import fit_groups
from gradswarm.fitting.api.parameters import read_parameters
from gradswarm.fitting.api.reading import Errors, read_single
from gradswarm.fitting.pipeline import Wishes, solve
from gradswarm.fitting.refine.checks import r_square_of
from gradswarm.fitting.refine.rivals import find_rivals
from gradswarm.fitting.report.estimates import Estimates
from gradswarm.fitting.report.result import FitResult, Rival
from gradswarm.fitting.report.summary import message_of, outcome_of, residuals_of, warn_of_jac
from gradswarm.fitting.sets.batches import with_x_errors
from gradswarm.fitting.sets.fits import Fits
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
    likelihood: str = "gaussian",
    x_sigma: Any = None,
    groups: Any = None,
    shared: Sequence[str] = (),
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
    that need only name some of them. `sigma` holds the errors of `y`, or their covariance matrix, and `x_sigma`
    those of `x`. Counts take `likelihood="poisson"`. `y` may be complex, or have a row or column for each replicate.
    `groups` has a label for each sample, and each group gets its own parameters but for those named in `shared`. The
    other arguments are those of `curve_fit` and `least_squares`.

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
    errors = Errors(sigma, x_sigma, likelihood, nan_policy)
    wishes = Wishes(broadcast=broadcast)
    absolute = absolute_sigma or likelihood == "poisson"
    if groups is not None:
        return fit_groups(model, x, y, errors, groups, shared, absolute, parameters, options, controls, wishes)
    if len(shared):
        raise ValueError("shared needs groups: give a label for each sample")
    stack = read_single(x, y, errors, ("x", "y"), reader(model, parameters))
    data = stack.data()
    require_points(data.sizes[0], parameters)
    rivals = []
    with opened(stack.curve(model), parameters, data, stack.outputs, (x,), options, controls) as first:
        problem = with_x_errors(first, stack)
        solution = solve(problem, wishes)
        with problem.run.optional():
            rivals = find_rivals(solution)
        residuals = stack.as_given(0, residuals_of(solution)[0])
        r_square = r_square_of(solution.costs, data, problem.loss)
    warn_of_jac(problem, solution.problem)
    outcome = outcome_of(solution)
    return FitResult(
        model=cast(Curve, first.model.function).fun,
        data=stack.observations(0),
        likelihood=likelihood,
        absolute_sigma=absolute,
        residuals=residuals,
        chi_square=2.0 * float(solution.costs[0]),
        r_square=float(r_square[0]),
        rivals=[Rival(dict(zip(problem.names, each[0], strict=True)), *each[1:]) for each in rivals],
        success=succeeded(outcome),
        message=message_of(solution, outcome),
        nfev=outcome.nfev,
        starts=outcome.starts,
        agreed=outcome.agreed,
        _model=first.where(workers=1).model,
        _estimates=Estimates.of(problem, Fits.of(solution), np.array(data.sizes), absolute),
    )
