"""`fit_many`: one model on many data sets, whose searches share each call of the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.driver.controls import Controls, checking_keywords
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.api.arguments import Options, opened, reader
from gradswarm.fitting.api.parameters import read_parameters
from gradswarm.fitting.data import Data
from gradswarm.fitting.pipeline import Wishes, solve
from gradswarm.fitting.refine.uncertainty import freedom_of
from gradswarm.fitting.report.summary import errors_of, warn_of_jac
from gradswarm.fitting.samples import floats, read_data
from gradswarm.fitting.survey.sampling import SAMPLE, SHORTEST
from gradswarm.problem.models.calls import Curve

MOST_NUMBERS = 2**22
MOST_SETS = 2**14  # in the data sets that go through the pipeline together
UNFINISHED = "the run ended before this data set was finished"


@dataclass(frozen=True, repr=False, eq=False)
class FitResults:
    """Each array has the shape of `ys` without its last axis. Where no fit was found, the values are NaN."""

    names: tuple[str, ...]
    nfev: int  # for all data sets together
    popt: Floats  # (..., n)
    pcov: Floats  # (..., n, n)
    chi_square: Floats
    dof: Integers
    agreed: Integers  # starts that reached this chi-square
    messages: NDArray[np.object_]  # why a data set failed; empty where it did not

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
    nan_policy: str = "raise",
    jac: Callable[..., Any] | str | None = None,
    rng: Any = None,
    max_time: float | None = None,
    progress: bool | None = None,
    broadcast: bool = True,
) -> FitResults:
    """Fits `model(x, *parameters)` to each data set along the last axis of `ys`, with no starting guess.

    The arguments are those of `fit`. `sigma` broadcasts against `ys`. A data set that holds NaN fails alone, unless
    `nan_policy="omit"` leaves those samples out.

    >>> t = np.linspace(0, 10, 40)
    >>> ys = 5 * np.exp(-t / np.array([[0.5], [2.0], [7.0]]))
    >>> fit_many(lambda t, a, tau: a * np.exp(-t / tau), t, ys, rng=0).params["tau"].round(6).tolist()
    [0.5, 2.0, 7.0]
    """
    parameters = read_parameters(model, names, guess, bounds, fixed)
    ys = floats(ys, "ys")
    if ys.ndim < 2 or not ys.shape[-1]:
        raise ValueError(f"ys has shape {ys.shape}: give one data set to a row, or use fit for a single one")
    samples, kept, blank = read_data(
        x, np.arange(ys.shape[-1]), None, nan_policy, ("x", "ys"), reader(model, parameters)
    )
    size = len(kept)
    data, messages = _read_sets(
        ys, sigma, nan_policy, kept.astype(int), blank.predictors, (parameters.lower < parameters.upper).sum()
    )
    agreed = np.zeros(len(messages), np.int64)
    options = Options(jac, rng=rng, max_evals=math.inf)
    controls = Controls(max_time, progress=progress)
    solution = None
    with opened(Curve(model, samples), parameters, data, (size,), (x,), options, controls) as problem:
        n = len(problem.names)
        popt, pcov, chi_square = (np.full((len(messages), *shape), np.nan) for shape in ((n,), (n, n), ()))
        sound = problem.rng.permutation(np.flatnonzero(messages == ""))  # so that the first sets stand for the rest
        messages[sound] = UNFINISHED
        chunk = 1 if size >= SHORTEST * SAMPLE else min(MOST_NUMBERS // size, MOST_SETS)  # each has its own sample
        for sets in (sound[first : first + chunk] for first in range(0, len(sound), chunk)):
            solution = solve(problem.sets(sets), Wishes(broadcast=broadcast))
            ended = (solution.status == Status.CONVERGED) | (solution.flaws != "")
            messages[sets[ended]] = "the model was not finite at any point tried"
            found = ended & (solution.costs < np.inf)
            messages[sets[found]] = solution.flaws[found]
            popt[sets[found]] = solution.best.points[found]
            pcov[sets[found]] = errors_of(solution, absolute_sigma).covariances()[found]
            chi_square[sets[found]] = 2.0 * solution.costs[found]
            agreed[sets[found]] = solution.explored.data_sets["agreed"][found]
            if problem.run.cause is not None:
                break
        arrays = (popt, pcov, chi_square, freedom_of(problem), agreed, messages)
        shaped: Any = [array.reshape(ys.shape[:-1] + array.shape[1:]) for array in arrays]
    if solution is not None:
        warn_of_jac(solution, jac)
    return FitResults(problem.names, problem.run.evaluations, *shaped)


def _read_sets(
    ys: Floats, sigma: Any, nan_policy: str, kept: Integers, predictors: Floats, free: int
) -> tuple[Data, Any]:
    """The data, and for each set the reason why it cannot be fitted, if there is one. x has the samples `kept`."""
    shape = (math.prod(ys.shape[:-1]), ys.shape[-1])
    values = ys.reshape(shape).take(kept, axis=1)
    messages = np.full(shape[0], "", object)
    weights = None
    omitted = np.isnan(values) & (nan_policy == "omit")
    if sigma is not None:
        sigma = np.abs(floats(sigma, "sigma"))
        try:
            sigma = np.broadcast_to(sigma, ys.shape).reshape(shape).take(kept, axis=1)
        except ValueError:
            raise ValueError(f"sigma has shape {sigma.shape}, which does not broadcast to ys, {ys.shape}") from None
        omitted |= np.isnan(sigma) & (nan_policy == "omit")
        messages[~((sigma > 0) | omitted).all(axis=1)] = "sigma holds zero or NaN"
        weights = 1.0 / np.where(sigma > 0, sigma, np.inf)
    if omitted.any():
        weights = np.where(omitted, 0.0, 1.0 if weights is None else weights)
        values = np.where(omitted, np.fmax.reduce(values, axis=1, keepdims=True), values)  # within the data's range
    messages[~np.isfinite(values).all(axis=1)] = "the data hold NaN or inf; nan_policy='omit' leaves out NaN"
    if weights is not None:
        messages[(np.count_nonzero(weights, axis=1) < free) & omitted.any(axis=1)] = "fewer points than parameters"
    return Data(values, predictors, weights), messages
