"""`fit`: parameters by name, and the full report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gradswarm.driver.controls import Controls
from gradswarm.fitting.api.arguments import default_seed, layout_like, read_jac, set_up
from gradswarm.fitting.api.parameters import read_parameters
from gradswarm.fitting.budget import optional
from gradswarm.fitting.data import read_data
from gradswarm.fitting.misfit import read_loss
from gradswarm.fitting.pipeline import Solution, Wishes, hushed, solve
from gradswarm.fitting.refine.rivals import find_rivals
from gradswarm.fitting.refine.symmetry import tidy
from gradswarm.fitting.report.result import FitResult, Rival
from gradswarm.fitting.report.summary import summarise
from gradswarm.fitting.report.uncertainty import freedom_of
from gradswarm.problem.models.calls import Curve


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
    jac = read_jac(jac)
    controls = Controls(max_time, callback, progress, checkpoint)
    samples, y, data = read_data(x, y, sigma, nan_policy, ("x", "y"))
    layout = layout_like(default_seed(*parameters[1:]), jac, x)
    problem, trials = set_up(
        Curve(model, samples),
        Curve(jac, samples) if callable(jac) else jac,
        layout,
        data,
        y.shape,
        (parameters.lower, parameters.upper),
        loss=read_loss(loss, f_scale),
        rng=rng,
        max_evals=max_evals,
        max_time=max_time,
        workers=workers,
    )
    solution = solve(problem, trials, Wishes(parameters.guess, controls, broadcast=broadcast))
    rivals = _rivals_of(solution, parameters.names, parameters.guess)
    summary = summarise(solution, absolute_sigma)
    point = solution.best.points[0]
    at_bounds = problem.free & ((point <= problem.lower) | (point >= problem.upper))
    return FitResult(
        names=parameters.names,
        popt=point,
        pcov=summary.spread.covariances()[0],
        fixed=tuple(np.array(parameters.names)[~problem.free].tolist()),
        undetermined=tuple(np.array(parameters.names)[summary.spread.undetermined[0]].tolist()),
        at_bounds=tuple(np.array(parameters.names)[at_bounds].tolist()),
        chi_square=2.0 * solution.cost if summary.success or solution.cost > 0 else np.inf,
        dof=int(freedom_of(problem)[0]),
        absolute_sigma=absolute_sigma,
        residuals=summary.residuals,
        rivals=rivals,
        success=summary.success,
        message=summary.message,
        nfev=solution.outcome.nfev,
        starts=solution.outcome.starts,
        agreed=solution.outcome.agreed,
        _problem=solution.problem,
        _root=summary.spread.roots[0],
    )


def _rivals_of(solution: Solution, names: tuple[str, ...], guess: Any) -> list[Rival]:
    if solution.polished is None:
        return []
    with hushed(), optional():
        seeds, costs, aliases = find_rivals(
            solution.problem, solution.sample, solution.explored, solution.best, solution.cost, solution.frequencies
        )
        if len(costs):
            points = tidy(solution.sample, seeds, np.tile(guess, (len(costs), 1)), solution.frequencies).points.tolist()
            found = zip(points, costs.tolist(), aliases, strict=True)
            return [Rival(dict(zip(names, point, strict=True)), 2.0 * cost, alias) for point, cost, alias in found]
    return []
