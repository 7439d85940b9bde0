"""One run of the engine on a fitting problem: to explore for the best minimum, or to polish one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gradswarm.driver.outcome import Outcome
from gradswarm.driver.run import Run, StoppedError
from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Records
from gradswarm.engine.protocol.ledger import new_ledger
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.engine.protocol.space import make_space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.search import FitSearch, Plan
from gradswarm.engine.searches.fits.state import Clues
from gradswarm.fitting.data import Data
from gradswarm.fitting.misfit import Misfit
from gradswarm.fitting.models.ready import ready_in
from gradswarm.fitting.x_errors import Shifted
from gradswarm.problem.models.losses import Loss
from gradswarm.problem.models.model import Model

ANY_VALUE = np.array([[-np.inf], [np.inf], [0.0]])  # a column of `Problem.quick`
GRACE_SECONDS = 0.05  # the least that a stopped run gets to measure the errors of what it has


@dataclass(frozen=True)
class Problem:
    """Arrays have an entry for each parameter, fixed ones included. If the data have `numbers`, one more holds that."""

    model: Model
    data: Data
    lower: Floats
    upper: Floats
    guess: Floats  # NaN where there is none
    linear: Flags
    trials: Floats  # (count, n) for the survey; the first is the first start
    rng: np.random.Generator
    run: Run
    loss: Loss | None = None
    quick: Floats | None = None  # (3, n) see `Clues`
    names: tuple[str, ...] = ()
    examples: tuple[Any, ...] = ()  # the data sets in which `with_peaks_found` has already found the peaks
    shifted: Shifted | None = None  # the model with its errors in x, which only the last descents heed

    @cached_property
    def free(self) -> Flags:
        free = self.lower < self.upper
        free[-1:] &= self.data.numbers is None
        return free

    @property
    def is_plain(self) -> bool:
        """Whether the residuals are linear in the curve."""
        return self.loss is None and not self.data.counts

    @property
    def rounding(self) -> Floats:
        """For each data set, a cost that the model's own error could account for."""
        return (self.model.precision**0.7 * self.data.scales["size"]) ** 2

    def named(self, names: Any, argument: str) -> Flags:
        """In a ready model, a name without its number stands for all that have it."""
        ready = ready_in(self.model)
        chosen = np.zeros(len(self.lower), bool)
        for name in [names] if isinstance(names, str) else names:
            meant = [name] if name in self.names else [] if ready is None else ready.meant_by(name)
            if not meant:
                raise ValueError(f"{argument} has {name!r}, but the model's parameters are {', '.join(self.names)}")
            chosen[[self.names.index(each) for each in meant]] = True
        return chosen

    def where(self, **changes: Any) -> "Problem":
        """With these changes to the model."""
        return replace(self, model=replace(self.model, **changes))

    def sets(self, kept: Any) -> "Problem":
        if (data := self.data.sets(kept)) is self.data and data.numbers is None:
            return self
        trials = self.trials if data.numbers is None else self.numbered(self.trials, data.numbers[0])
        return replace(self, data=data, trials=trials)

    def numbered(self, points: Floats, numbers: Any) -> Floats:
        """The points, for these data sets."""
        return np.column_stack([points[:, :-1], np.broadcast_to(numbers, len(points))])

    def first_seeds(self) -> "Seeds":
        points = np.tile(self.trials[0], (len(self.data.values), 1))
        points = points if self.data.numbers is None else self.numbered(points, self.data.numbers)
        return first_seeds(points, self.lower, self.upper)

    def fixing(self, which: Flags, point: Floats) -> "Problem":
        lower, upper, guess, trials = (
            np.where(which, point, each) for each in (self.lower, self.upper, self.guess, self.trials)
        )
        first = self.model.first
        model = replace(self.model, first=first and (np.where(which, point, first[0]), np.nan * first[1]))
        return replace(
            self, model=model, lower=lower, upper=upper, guess=guess, trials=trials, linear=self.linear & ~which
        )

    def evaluate(self, points: Floats) -> Floats:
        """The curves, outside the engine but within the run's limits."""
        if len(points) > self.run.left:
            raise StoppedError
        outputs = np.empty((len(points), self.model.size))
        fill, chunk = self.model.filler()
        for first in range(0, len(points), chunk):
            self.run.spend(min(chunk, len(points) - first))
            fill(points[first : first + chunk], outputs[first : first + chunk])
        return outputs

    def holds(self, points: Floats) -> Flags:
        """Whether each point is within the bounds."""
        return np.asarray(((points >= self.lower) & (points <= self.upper)).all(axis=-1))

    def is_quick(self, points: Floats) -> Flags:
        """For each value, whether it is short of those at which calls were found to run on."""
        if self.quick is None:
            return np.ones(points.shape, bool)
        return (points >= self.quick[0]) & (points <= self.quick[1]) & (np.abs(points) >= self.quick[2])

    def same_curves(self, points: Floats, others: Floats) -> Flags:
        """Whether each point draws the curve of its row in `others`, or of the only one, within the bounds."""
        model = self.model
        same = self.holds(points) & self.holds(others)
        if self.quick is not None:
            same &= (self.is_quick(points) | ~self.is_quick(others)).all(axis=-1)
        chunk = max(1, 2**20 // self.model.size)
        inside = np.flatnonzero(same)
        for rows in (inside[first : first + chunk] for first in range(0, len(inside), chunk)):
            curves = self.evaluate(np.concatenate([points[rows], others if len(others) == 1 else others[rows]]))
            (tried, curves) = curves[: len(rows)], curves[len(rows) :]
            margin = model.precision**0.35 * np.ptp(curves, axis=1) + 10 * model.precision * np.abs(curves).max(axis=1)
            same[rows] = np.abs(tried - curves).max(axis=1) <= margin
        return same

    def residuals(self, curves: Floats) -> Floats:
        """Of one curve for each data set, or of any number for the only one. It overwrites them."""
        residuals = self.data.residuals(curves)
        return residuals if self.loss is None else self.loss.soften(residuals)[0]

    def costs(self, points: Floats) -> Floats:
        residuals = self.residuals(self.evaluate(points))
        return 0.5 * np.vecdot(residuals, residuals)

    def still_gives(self, points: Floats, costs: Floats) -> Flags:
        """Whether each set's cost is what it was, to within the model's error or a tenth of a variance."""
        margin = costs * (1e-6 + 0.1 / self.data.sizes) + self.rounding + 2.0 * np.sqrt(costs * self.rounding)
        return np.abs(self.costs(points) - costs) <= margin


class Seeds(NamedTuple):
    """A point for each data set."""

    points: Floats  # (sets, n)
    lengths: Floats  # (sets, n) how far each parameter moves before the curve looks different

    @staticmethod
    def joined(*parts: "Seeds") -> "Seeds":
        return Seeds(*map(np.vstack, zip(*parts, strict=True)))

    def take(self, rows: Any) -> "Seeds":
        return Seeds(self.points[rows], self.lengths[rows])

    def put(self, rows: Any, others: "Seeds") -> "Seeds":
        changed = Seeds(self.points.copy(), self.lengths.copy())
        changed.points[rows], changed.lengths[rows] = others
        return changed


@dataclass(frozen=True)
class Stage:
    search: FitSearch
    outcome: Outcome
    minima: Seeds  # (sets, rows, n)
    scale: Floats  # (d,) the units of the free parameters in `factors`, and in the search's Jacobians

    @property
    def records(self) -> Records:
        return self.search.state.minima.records

    @property
    def data_sets(self) -> Records:
        return self.search.state.data_sets

    @property
    def factors(self) -> Floats:
        """After a polish, the columns of each Jacobian's QR triangle."""
        return self.search.state.minima.factors[:, :-1]

    @cached_property
    def ties(self) -> Flags:
        """The minima that are as low as the best of their data set."""
        costs = self.records["cost"]
        return (costs <= (costs.min(axis=1) + self.data_sets["blur"])[:, None]) & np.isfinite(costs)

    def leaders(self) -> Seeds:
        """For each data set, the smoothest of its best minima, unless one descends from the user's guess."""
        return self.minima.take(self._leading)

    @cached_property
    def _leading(self) -> tuple[Integers, Integers]:
        sets = np.arange(len(self.records))
        if self.records.shape[1] == 1:
            return sets, np.zeros_like(sets)
        roughness = np.where(self.ties, self.records["roughness"], np.inf)
        least = roughness.min(axis=1, keepdims=True)
        return sets, (roughness <= least + 0.01 * np.abs(least)).argmax(axis=1)


def first_seeds(points: Floats, lower: Floats, upper: Floats) -> Seeds:
    return Seeds(points, np.minimum(np.where(points == 0, 1.0, np.abs(points)), upper - lower))


def _scale_for(problem: Problem, points: Floats) -> Floats:
    """1, but for an amplitude whose column would overflow when squared, as that of growth in calendar years does."""
    exponents = np.frexp(points)[1]
    extreme = problem.linear & (np.abs(exponents) > 300).all(axis=0)
    return np.where(extreme, np.ldexp(1.0, exponents[0]), 1.0)


def search(
    problem: Problem,
    seeds: Seeds,
    plan: Plan,
    watched: bool = False,
    target: float = -np.inf,
    hints: Floats | None = None,
    pinned: Flags | None = None,
) -> Stage:
    """The `pinned` entries of the seeds, (sets, n), stay as they are."""
    model = problem.model
    data = problem.data
    free = problem.free
    scale = _scale_for(problem, seeds.points)
    lower, upper = (np.where(free, side, seeds.points[0]) for side in (problem.lower, problem.upper))
    space = make_space(seeds.points[0], lower, upper, scale=scale)
    pins = None
    if pinned is not None or data.numbers is not None:
        pins = np.where(~free if pinned is None else ~free | pinned, seeds.points, np.nan)
    curves = model.evaluator(plan.polish)
    plan = plan._replace(precision=model.precision, thrifty=curves.gradients == Gradients.DIFFERENCES)
    linear = problem.linear[free] & problem.is_plain
    sets = np.arange(len(seeds.points)) % len(data.values)  # one data set may have several seeds
    hints = np.zeros((len(sets), 0, len(free))) if hints is None else hints
    quick = ANY_VALUE.repeat(len(free), axis=1) if problem.quick is None else problem.quick
    points, lengths, hints, quick = (
        np.ascontiguousarray(each[..., free]) for each in (seeds.points / scale, seeds.lengths, hints, quick)
    )
    clues = Clues(space.lower, space.upper, linear, points, lengths, data.signals[sets], hints, quick, data.places)
    method = FitSearch(clues, data.scales[sets], plan, problem.rng)
    engine = Engine(method, space, new_ledger(space.x0, 0, target, model.size, residuals=True), curves.gradients)
    outcome = problem.run.drive(engine, Misfit(curves, data, problem.loss, method.owners, pins), watched)
    found = method.state.minima
    minima = Seeds(*(np.repeat(array[:, None], found.points.shape[1], axis=1) for array in seeds))
    known = np.isfinite(found.records["cost"])[:, :, None]
    for full, part in zip(minima, (found.points * space.scale, found.lengths), strict=True):
        full[:, :, free] = np.where(known, part, full[:, :, free])
    if pins is not None:
        for full, given in zip(minima, seeds, strict=True):
            np.copyto(full, given[:, None], where=~np.isnan(pins[:, None]))
    return Stage(method, outcome, minima, space.scale)


def polish(problem: Problem, seeds: Seeds, iterations: int = 300) -> Stage:
    tolerance = min(1e-17 * len(seeds.points) * problem.model.size, 1e-10)  # the last digits are cheap in a small fit
    return search(problem, seeds, Plan(polish=True, central=True, tolerance=tolerance, iterations=iterations))


def best_of(stage: Stage, problem: Problem) -> Seeds:
    """The best minima. For a single data set, the best point if no descent ended as low."""
    lower = stage.outcome.value < stage.data_sets["best"][0] - stage.data_sets["blur"][0]
    if lower and len(stage.data_sets) == 1 and stage.outcome.status != Status.CONVERGED:
        return first_seeds(stage.outcome.x[None], problem.lower, problem.upper)
    return stage.leaders()
