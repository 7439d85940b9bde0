"""`fit_many`: one model on many data sets, whose searches share each call of the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, fdtri

from gradswarm.driver.controls import Controls, checking_keywords
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.api.arguments import Options, opened, reader, require_points, sizer
from gradswarm.fitting.api.parameters import read_parameters
from gradswarm.fitting.api.reading import Errors
from gradswarm.fitting.api.reading_many import read_many
from gradswarm.fitting.pipeline import Wishes
from gradswarm.fitting.refine.checks import r_square_of
from gradswarm.fitting.report.derived import Derived, of_points, propagate
from gradswarm.fitting.report.estimates import Estimates
from gradswarm.fitting.report.quoted import derived_of, limits_by_name
from gradswarm.fitting.report.summary import warn_of_jac
from gradswarm.fitting.sets.batches import Batches
from gradswarm.fitting.sets.fits import Fits, solver_for
from gradswarm.fitting.stacks import sizes_in

EMPTY = "there is no signal: a constant fits as well"
SIGNIFICANCE = 0.99  # with which a fit must beat a constant


@dataclass(frozen=True, repr=False, eq=False)
class FitResults:
    """Each array has the shape of `ys` without its last axis. Where no fit was found, the values are NaN."""

    names: tuple[str, ...]
    nfev: int  # for all data sets together
    popt: Floats  # (..., n)
    pcov: Floats  # (..., n, n)
    chi_square: Floats
    r_square: Floats
    dof: Integers
    agreed: Integers  # starts that reached this chi-square
    messages: NDArray[np.object_]  # why a data set failed; empty where it did not
    _estimates: Estimates | None = field(default=None, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """Without the model and the data, since the one may not pickle and the other is large."""
        return vars(self) | {"_estimates": None}

    @property
    def _kept(self) -> Estimates:
        if self._estimates is None:
            raise ValueError("these results were copied or pickled, which leaves out the model and the data")
        return self._estimates

    def intervals(
        self, confidence: float = 0.95, names: Sequence[str] | None = None
    ) -> dict[str, tuple[Floats, Floats]]:
        """The lower and the upper limits of each parameter, as in `FitResult.intervals`."""
        limits = limits_by_name(self._kept, confidence, np.arange(self.dof.size), names)
        return {name: tuple(pairs.T.reshape(2, *self.dof.shape)) for name, pairs in limits.items()}

    @property
    def derived(self) -> dict[str, Derived]:
        """As in `FitResult.derived`, with arrays."""
        return derived_of(self._kept, np.arange(self.dof.size).reshape(self.dof.shape))

    def derive(self, function: Callable[..., Any]) -> Derived:
        """As in `FitResult.derive`. The function gets an array for each parameter."""
        estimates = self._kept
        rows = np.arange(self.dof.size).reshape(self.dof.shape)
        points = estimates.fits.best.points[rows]
        return propagate(of_points(function, self.names), points, estimates.spread.take(rows), estimates.problem)

    @property
    def success(self) -> Flags:
        return self.messages == ""

    @property
    def params(self) -> dict[str, Floats]:
        return {name: self.popt[..., i] for i, name in enumerate(self.names)}

    @property
    def errors(self) -> dict[str, Floats]:
        return {name: np.sqrt(self.pcov[..., i, i]) for i, name in enumerate(self.names)}

    @property
    def reduced_chi_square(self) -> Floats:
        return self.chi_square / np.where(self.dof > 0, self.dof, np.nan)

    def __repr__(self) -> str:
        lines = [f"Fitted {self.success.sum():,} of {self.success.size:,} data sets."]
        width = max(map(len, self.names))
        for name, values in self.params.items() if self.success.any() else ():
            low, middle, high = np.percentile(values[self.success], [5, 50, 95])
            lines.append(f"  {name:<{width}}  median {middle:.6g}, 90% from {low:.6g} to {high:.6g}")
        causes, counts = np.unique(self.messages[~self.success], return_counts=True)
        return "\n".join([*lines, *(f"{count:,} failed: {cause}" for cause, count in zip(causes, counts, strict=True))])


@checking_keywords
def fit_many(
    model: Callable[..., Any],
    x: Any,
    ys: Any,
    sigma: Any = None,
    *,
    guess: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    names: Sequence[str] | None = None,
    absolute_sigma: bool = False,
    likelihood: str = "gaussian",
    x_sigma: Any = None,
    loss: Any = "linear",
    f_scale: float = 1.0,
    nan_policy: str = "raise",
    jac: Callable[..., Any] | str | None = None,
    rng: Any = None,
    max_time: float | None = None,
    workers: Any = 1,
    progress: bool | None = None,
    checkpoint: Any = None,
    broadcast: bool = True,
) -> FitResults:
    """Fits `model(x, *parameters)` to each data set along the last axis of `ys`, with no starting guess.

    The arguments are those of `fit`. `sigma` broadcasts against `ys`. `x` serves all data sets, or has the shape of
    `ys`; sets that differ in length go in lists. One that holds NaN fails alone, unless `nan_policy="omit"` leaves
    those samples out.

    >>> t = np.linspace(0, 10, 40)
    >>> ys = 5 * np.exp(-t / np.array([[0.5], [2.0], [7.0]]))
    >>> fit_many(lambda t, a, tau: a * np.exp(-t / tau), t, ys, rng=0).params["tau"].round(6).tolist()
    [0.5, 2.0, 7.0]
    """
    parameters = read_parameters(model, names, guess, bounds, fixed)
    free = int((parameters.lower < parameters.upper).sum())
    errors = Errors(sigma, x_sigma, likelihood, nan_policy)
    shape, stacks, faults = read_many(x, ys, errors, free, reader(model, parameters), sizer(model, parameters))
    if not stacks:
        raise ValueError(f"no data set can be fitted: {faults[0]}")
    require_points(math.prod(stacks[0].outputs), parameters)
    count = len(faults)
    sound = [stack.take(rows) for stack in stacks if len(rows := np.flatnonzero(faults[stack.sets] == ""))]
    example = (sound or stacks)[0]
    options = Options(jac, loss, f_scale, rng, math.inf)
    controls = Controls(max_time, progress=progress, checkpoint=checkpoint)
    with opened(
        example.curve(model), parameters, example.data(), example.outputs, (x,), options, controls, sound
    ) as first:
        first.run.watch(None)
        fits = Fits.joined([], count, len(first.lower))
        problem = first
        r_square = np.full(count, np.nan)
        if sound:
            with solver_for(first, sound, count, Wishes(broadcast=broadcast), workers, checkpoint) as solver:
                fits = solver.fits(np.arange(count))
            problem = solver.batches.problems[0]
            r_square = _r_squares(solver.batches, fits)
        estimates = Estimates.of(problem, fits, sizes_in(stacks, count), absolute_sigma or likelihood == "poisson")
        messages = np.where(faults != "", faults, np.where(_is_empty(estimates, r_square), EMPTY, fits.messages))
    warn_of_jac(problem, estimates.problem)
    n = len(first.names)
    pcov = estimates.spread.covariances()[:, :n, :n]
    arrays = (
        fits.best.points[:, :n].copy(),
        pcov,
        2.0 * fits.costs,
        r_square,
        estimates.freedom,
        fits.agreed,
        messages,
    )
    shaped: Any = [array.reshape(shape + array.shape[1:]) for array in arrays] + [estimates]
    return FitResults(first.names, first.run.evaluations, *shaped)


def _r_squares(batches: Batches, fits: Fits) -> Floats:
    r_square = np.full(len(fits.costs), np.nan)
    for sets, problem in batches.parts(np.arange(len(r_square))):
        r_square[sets] = r_square_of(fits.costs[sets], problem.data, problem.loss)
    return r_square


def _is_empty(estimates: Estimates, r_square: Floats) -> Flags:
    """Whether each set is constant, or hardly better fitted than by a constant, though the model has a shape to find.

    A parameter that is not linear can be tuned to the noise, so it counts twice in the test.
    """
    problem = estimates.problem
    shapes = int((problem.free & ~problem.linear).sum())
    terms = int(problem.free.sum()) - 1 + shapes
    gain = 2.0 * estimates.costs * r_square / (1.0 - r_square) / estimates.variances
    bar = (
        chdtri(terms, 1.0 - SIGNIFICANCE)
        if estimates.absolute
        else terms * fdtri(terms, estimates.freedom, SIGNIFICANCE)
    )
    faint = (r_square < 0.5) & (r_square > -0.5) & ~(gain > bar)
    return np.asarray((faint | np.isnan(r_square)) & np.isfinite(estimates.costs) & (shapes > 0))
