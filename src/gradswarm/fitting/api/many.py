"""`fit_many`: one model on many data sets, whose searches share each call of the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.driver.controls import NO_LIMIT, Controls
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.api.arguments import default_seed, layout_like, read_jac, set_up
from gradswarm.fitting.api.parameters import read_parameters
from gradswarm.fitting.data import Data, check_policy, floats, read_data
from gradswarm.fitting.pipeline import hushed
from gradswarm.fitting.refine.aliases import even_step, find_frequencies, fold
from gradswarm.fitting.refine.symmetry import tidy
from gradswarm.fitting.report.uncertainty import freedom_of, spread_of, unfrozen
from gradswarm.fitting.stages import Problem, first_seeds, run
from gradswarm.fitting.survey.trials import reviewed, surveyed
from gradswarm.problem.models.calls import Curve

# Each start may draw on the data sets already fitted, so less evidence is needed than for a fit that stands alone.
PLAN = Plan(agreement=2.0, patience=0.1, iterations=60)
MOST_NUMBERS = 2**22
MOST_SETS = 2**14  # in the data sets that one run of the engine takes


@dataclass(frozen=True, repr=False, eq=False)
class FitResults:
    """Each array has the shape of `ys` without its last axis. Where `success` is false, the values are NaN."""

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
    jac = read_jac(jac)
    controls = Controls(max_time, None, progress)
    ys = floats(ys, "ys")
    if ys.ndim < 2 or not ys.shape[-1]:
        raise ValueError(f"ys has shape {ys.shape}: give one data set to a row, or use fit for a single one")
    samples, _, blank = read_data(x, np.zeros(ys.shape[-1]), None, None, ("x", "ys"))
    data, messages = _read_sets(
        ys, sigma, nan_policy, blank.predictors, int((parameters.lower < parameters.upper).sum())
    )
    layout = layout_like(default_seed(*parameters[1:]), jac, x)
    function = Curve(model, samples)
    sides = (parameters.lower, parameters.upper)
    jac = Curve(jac, samples) if callable(jac) else jac
    problem, trials = set_up(function, jac, layout, data, ys.shape[-1:], sides, rng=rng, max_evals=NO_LIMIT)
    count = len(messages)
    n = len(parameters.names)
    sound = np.flatnonzero(messages == "")
    sound = problem.rng.permutation(sound)  # so that what the first sets teach the search holds for the rest
    popt, pcov, chi_square = (np.full((count, *shape), np.nan) for shape in ((n,), (n, n), ()))
    agreed = np.zeros(count, np.int64)
    messages[sound] = "the run ended before this data set was finished"
    with hushed():
        if len(sound):
            problem = surveyed(replace(problem, data=data.sets(sound[:64])), trials, broadcast)
        chunk = int(np.clip(MOST_NUMBERS // ys.shape[-1], 1, MOST_SETS))
        for first in range(0, len(sound), chunk):
            sets = sound[first : first + chunk]
            left = None if max_time is None else max(max_time - problem.model.budget.elapsed, 1e-9)
            problem = replace(problem, data=data.sets(sets))
            problem, done, found = _fit_sets(
                problem, parameters.guess, replace(controls, max_time=left), absolute_sigma
            )
            messages[sets[done]] = "the model was not finite at any point tried"
            if found is not None:
                sets = sets[found[0]]
                messages[sets] = ""
                (popt[sets], pcov[sets], chi_square[sets], agreed[sets]) = found[1:]
            if not done.all():
                break
    arrays = (popt, pcov, chi_square, freedom_of(replace(problem, data=data)), agreed, messages)
    shaped: Any = [array.reshape(ys.shape[:-1] + array.shape[1:]) for array in arrays]
    return FitResults(parameters.names, problem.model.budget.evaluations, *shaped)


def _read_sets(ys: Floats, sigma: Any, nan_policy: str, predictors: Floats, free: int) -> tuple[Data, Any]:
    """The data, and for each set the reason why it cannot be fitted, if there is one."""
    check_policy(nan_policy)
    shape = (math.prod(ys.shape[:-1]), ys.shape[-1])
    values = ys.reshape(shape)
    messages = np.full(shape[0], "", object)
    weights = None
    omitted = np.isnan(values) & (nan_policy == "omit")
    if sigma is not None:
        sigma = floats(sigma, "sigma")
        try:
            sigma = np.broadcast_to(sigma, ys.shape).reshape(shape)
        except ValueError:
            raise ValueError(f"sigma has shape {sigma.shape}, which does not broadcast to ys, {ys.shape}") from None
        messages[~((sigma > 0) | omitted).all(axis=1)] = "sigma holds a value that is not above zero"
        weights = 1.0 / np.where(sigma > 0, sigma, np.inf)
    if omitted.any():
        weights = np.where(omitted, 0.0, 1.0 if weights is None else weights)
        values = np.where(omitted, np.fmax.reduce(values, axis=1, keepdims=True), values)  # within the data's range
    messages[~np.isfinite(values).all(axis=1)] = "the data hold NaN or inf; nan_policy='omit' leaves out NaN"
    if weights is not None:
        messages[(np.count_nonzero(weights, axis=1) < free) & omitted.any(axis=1)] = "fewer points than parameters"
    return Data(values, predictors, weights), messages


def _fit_sets(problem: Problem, guess: Floats, controls: Controls, absolute_sigma: bool) -> tuple[Problem, Flags, Any]:
    """Returns the problem as reviewed, which sets were finished, and for those with a fit their rows and results."""
    count = len(problem.data.values)
    guessed = not np.isnan(guess[problem.free]).all()
    seeds = first_seeds(np.tile(problem.model.layout.x0, (count, 1)), problem.lower, problem.upper)
    plan = PLAN._replace(seeded=guessed, trusted=guessed, patience=PLAN.patience * max(1.0, 10.0 / math.sqrt(count)))
    while True:
        stage = run(problem, seeds, plan, controls)
        done = stage.data_sets["done"]
        costs = stage.data_sets["best"]
        if not len(sets := np.flatnonzero(done & np.isfinite(costs))):
            return problem, done, None
        best = stage.leaders().take(sets)
        part = replace(problem, data=problem.data.sets(sets))
        example = int(np.nan_to_num(costs / stage.data_sets["spread"] ** 2, nan=np.inf)[sets].argmin())  # the clearest
        checked = problem if stage.outcome.status != Status.CONVERGED else reviewed(problem, best.points[example])
        if checked is problem:
            break
        problem = checked
    frequencies = find_frequencies(part, best.take([example]), even_step(part.data.predictors))
    best = tidy(part, fold(part, best, frequencies), np.tile(guess, (len(sets), 1)), frequencies, example)
    polished = run(part, unfrozen(part, best), Plan(polish=True, tolerance=1e-9))
    best = polished.leaders()
    chi_square = 2.0 * polished.data_sets["best"]
    spread = spread_of(part, polished.search.state.minima.factors[:, :-1], best.lengths, polished.data_sets)
    if not absolute_sigma:
        spread = spread.scaled(chi_square / freedom_of(part))
    found = (sets, best.points, spread.covariances(), chi_square, stage.data_sets["agreed"][sets])
    done[sets[~polished.data_sets["done"]]] = False
    return problem, done, [array[np.isfinite(chi_square)] for array in found]
