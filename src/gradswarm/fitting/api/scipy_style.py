"""`curve_fit` and `least_squares`, called as in SciPy."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, OptimizeWarning

from gradswarm.driver.controls import Controls, read_count, read_target
from gradswarm.driver.outcome import Minimum
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import DOUBLE
from gradswarm.fitting.api.arguments import (
    check_limits,
    default_seed,
    layout_like,
    parameter_names,
    read_jac,
    read_sides,
    set_up,
)
from gradswarm.fitting.budget import optional
from gradswarm.fitting.data import check_finite, floats, read_data
from gradswarm.fitting.misfit import read_loss
from gradswarm.fitting.pipeline import Solution, Wishes, hushed, solve
from gradswarm.fitting.report.summary import Summary, summarise
from gradswarm.problem.models.calls import Curve, Residuals

METHODS = (None, "lm", "trf", "dogbox")
# These tune SciPy's descents. Here the descent sets its own scales and ends at the limit of rounding.
UNUSED = {"ftol", "xtol", "gtol", "x_scale", "tr_solver", "tr_options", "jac_sparsity", "verbose", "factor", "diag"}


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
    names = parameter_names(f)
    jac = read_jac(jac)
    x, y, data = read_data(xdata, ydata, sigma, nan_policy, ("xdata", "ydata"))
    guess, sides = _read_start(p0, bounds, None if names is None else len(names), "p0")
    layout = layout_like(default_seed(guess, *sides), jac, p0, xdata, ydata)
    if callable(jac):
        jac = Curve(jac, x) if not options.pop("col_deriv", False) else _Transposed(Curve(jac, x))
    solution = _solve(Curve(f, x), jac, layout, data, y.shape, sides, guess, method, **options)
    summary = summarise(solution, absolute_sigma)
    if not np.isfinite(solution.cost):
        raise RuntimeError(f"Optimal parameters not found: {summary.message}")
    if not summary.success:
        warnings.warn(summary.message, OptimizeWarning, stacklevel=2)
    elif (undetermined := np.flatnonzero(summary.spread.undetermined[0])).size:
        labels = ", ".join(names[i] if names and i < len(names) else f"parameter {i}" for i in undetermined)
        message = f"Covariance of the parameters could not be estimated: the data do not determine {labels}"
        warnings.warn(message, OptimizeWarning, stacklevel=2)
    popt = solution.best.points[0]
    pcov = summary.spread.covariances()[0]
    if not full_output:
        return popt, pcov
    details = {
        "nfev": solution.outcome.nfev,
        "fvec": summary.residuals,
        "starts": solution.outcome.starts,
        "agreed": solution.outcome.agreed,
    }
    return popt, pcov, details, summary.message, 1 if summary.success else 5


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
    jac = read_jac(jac)
    (guess, sides) = _read_start(x0, bounds, None, "x0")
    layout = layout_like(default_seed(guess, *sides), jac, x0)
    function = Residuals(fun, tuple(args), kwargs or {})
    jac = Residuals(jac, tuple(args), kwargs or {}) if callable(jac) else jac
    shared = {"rng": rng, "target": target, "max_evals": max_evals, "max_time": max_time, "workers": workers}
    shared |= {"callback": callback, "progress": progress, "checkpoint": checkpoint, "broadcast": broadcast}
    shared |= {"loss": loss, "f_scale": f_scale, "diff_step": diff_step, "max_nfev": max_nfev}
    solution = _solve(function, jac, layout, None, (), sides, guess, method, **shared)
    result = _result_of(solution, summarise(solution, absolute_sigma=True))
    if verbose:
        print(f"{result.message}\nFunction evaluations {result.nfev}, final cost {result.cost:.4e}.")
    return result


def _read_start(start: Any, bounds: Any, count: int | None, name: str) -> tuple[Floats, tuple[Floats, Floats]]:
    lower, upper = read_sides(bounds)
    if start is not None:
        guess = np.atleast_1d(floats(start, name).squeeze())
        if guess.ndim != 1:
            raise ValueError(f"{name} has shape {guess.shape}: give one number for each parameter")
        check_finite(guess, name)
    elif count is None and np.isinf([lower, upper]).all() and len(lower) == 1:
        raise ValueError(f"the number of parameters is not known: give {name}, or bounds with an entry for each")
    else:
        guess = np.full(len(lower) if count is None else count, np.nan)
    if len(lower) not in (1, len(guess)):
        raise ValueError(f"bounds has {len(lower)} entries on each side, but there are {len(guess)} parameters")
    sides = np.broadcast_to(lower, guess.shape).copy(), np.broadcast_to(upper, guess.shape).copy()
    check_limits(guess, *sides, [str(i) for i in range(len(guess))], name)
    return guess, sides


def _solve(
    function: Any,
    jac: Any,
    layout: Any,
    data: Any,
    shape: tuple[int, ...],
    sides: tuple[Floats, Floats],
    guess: Floats,
    method: str | None,
    **options: Any,
) -> Solution:
    if method not in METHODS:
        raise ValueError(f"method is {method!r}: give 'lm', 'trf' or 'dogbox', which all run the same search, or None")
    take = options.pop
    controls = Controls(*(take(name, None) for name in ("max_time", "callback", "progress", "checkpoint")))
    longest = take("maxfev", None) or take("max_nfev", None) or 1
    iterations = int(np.clip(read_count(longest, "max_nfev") // (len(guess) + 1), Wishes.iterations, 1000))
    wishes = Wishes(guess, controls, read_target(take("target", None)), iterations, take("broadcast", True))
    step = take("diff_step", None)
    precision = max(take("epsfcn", None) or DOUBLE, DOUBLE if step is None else float(np.max(step)) ** 2, DOUBLE)
    loss = read_loss(take("loss", "linear"), take("f_scale", 1.0))
    limits = {"rng": take("rng", None), "max_evals": take("max_evals", None), "workers": take("workers", 1)}
    if unknown := set(options) - UNUSED - {"max_nfev", "col_deriv"}:
        raise TypeError(f"curve_fit() got an unexpected keyword argument {min(unknown)!r}")
    limits |= {"max_time": controls.max_time, "loss": loss, "precision": precision}
    return solve(*set_up(function, jac, layout, data, shape, sides, **limits), wishes)


class _Transposed:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, point: Any) -> Any:
        return np.transpose(self.function(point))


def _on_all(solution: Solution, minima: list[Minimum]) -> list[Minimum]:
    """Minima that were found on a sample of the data, with their cost on all of it. None if the limits forbid that."""
    if solution.sample.model.size == solution.problem.model.size or not minima:
        return minima
    with hushed(), optional():
        costs = [float(solution.problem.costs(each.x[None])[0]) for each in minima]
        found = [each._replace(value=cost) for each, cost in zip(minima, costs, strict=True) if cost < np.inf]
        return sorted(found, key=lambda each: each.value)
    return []


def _result_of(solution: Solution, summary: Summary) -> OptimizeResult:
    problem = solution.problem
    outcome = solution.outcome
    x = solution.best.points[0]
    restore = problem.model.layout.restore
    active = (x >= problem.upper).astype(int) - (x <= problem.lower)
    others = [
        each for each in outcome.minima if not np.allclose(each.x, x, rtol=0, atol=0.05 * solution.best.lengths[0])
    ]
    hits = sum(each.hits for each in outcome.minima) - sum(each.hits for each in others)
    minima = [OptimizeResult(x=restore(x), cost=solution.cost, hits=hits)]
    minima += [OptimizeResult(x=restore(each.x), cost=each.value, hits=each.hits) for each in _on_all(solution, others)]
    return OptimizeResult(
        x=restore(x),
        cost=solution.cost,
        fun=summary.residuals,
        jac=summary.jacobian,
        grad=summary.gradient,
        optimality=float(np.abs(np.where(active * summary.gradient < 0, 0.0, summary.gradient)).max()),
        active_mask=active,
        nfev=solution.outcome.nfev,
        njev=outcome.njev,
        status=int(summary.success),
        message=summary.message,
        success=summary.success,
        minima=minima,
        history=outcome.history,
        starts=solution.outcome.starts,
        agreed=solution.outcome.agreed,
    )
