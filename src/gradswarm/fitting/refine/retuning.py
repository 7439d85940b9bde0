"""Offers the search every tone that stands out in the data, and at the fit tries those that the rest of it leaves."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.searches.fits.minima import PLENTY, POOR
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.data import Data
from gradswarm.fitting.refine.sweeps import NEEDLES, needles_of
from gradswarm.fitting.stages import Problem, Seeds, Stage, search
from gradswarm.fitting.survey.tones import Oscillator, find_oscillators, highest_tone, hints_from

MOST_NUMBERS = 2**22
FIRST_HINTS = 12  # of the data's own tones, which the search has mostly tried
ALWAYS_SCANNED = 4  # data sets; a scan costs more than a fit, so the rest borrow hints unless they are fitted poorly
POOR_SHARE = 0.2  # of the variance
DETUNINGS = np.geomspace(0.71, 1.37, 8)


class Tuner:
    """`hints` are (sets, any, n), once there is an oscillator."""

    def __init__(self, whole: Data) -> None:
        self.along = whole.predictors[0] if len(whole.predictors) == 1 and whole.whitener is None else None
        self.highest = 0.0
        self.scanned = np.full(len(whole.values), np.inf)  # the cost below which a set's fit is a new one
        self.oscillators: list[Oscillator] = []
        self.hints: Floats | None = None
        self.needles: Floats | None = None  # likewise, from the last sweeps

    def listen_to_data(self, problem: Problem) -> None:
        """Only where the samples resolve more tones than the search itself covers."""
        if self.along is not None and len(problem.data.predictors) and not problem.linear[problem.free].all():
            self.highest = highest_tone(self.along, int(problem.free.sum()))
            if self.highest * np.ptp(self.along) > problem.model.size:
                self._listen(problem, problem.trials[0], 0)

    def _listen(self, problem: Problem, point: Floats, row: int) -> None:
        self.oscillators = find_oscillators(problem.sets([row]), point)
        if self.oscillators:
            count = len(problem.data.values)
            first = self._data_hints(problem, np.arange(min(count, ALWAYS_SCANNED)))
            self.hints = first[np.arange(count) % ALWAYS_SCANNED]

    def _data_hints(self, problem: Problem, sets: Integers) -> Floats:
        part = problem.sets(sets)
        return hints_from(part, self.oscillators, part.data.signals, self.highest)

    def retuned(self, problem: Problem, explored: Stage, example: int) -> Seeds | None:
        """The fits, if a short descent from another tone beats any of them."""
        best = explored.leaders()
        data_sets = explored.data_sets
        doubts = data_sets["doubt"]
        if self.highest and not self.oscillators and doubts[example] > 1.0:  # it may show only with sensible parameters
            self._listen(problem, best.points[example], example)
        if self.hints is None:
            return None
        poor = (doubts > 1.0) | (2.0 * data_sets["best"] > POOR_SHARE * data_sets["spread"] ** 2)
        sets = np.flatnonzero(
            (doubts > 0) & (poor | (np.arange(len(doubts)) < ALWAYS_SCANNED)) & (data_sets["best"] < self.scanned)
        )
        if not len(sets):
            return None
        if len(fresh := sets[(sets >= ALWAYS_SCANNED) & np.isinf(self.scanned[sets])]):
            found = self._data_hints(problem, fresh)
            self.hints[fresh, -found.shape[1] :] = found
        self.scanned[sets] = 0.999 * data_sets["best"][sets]
        part = problem.sets(sets)
        left = [
            hints_from(part, [each], _without(part, best.take(sets), each), self.highest) for each in self.oscillators
        ]
        hints = np.full((len(doubts), FIRST_HINTS + sum(each.shape[1] for each in left), len(problem.free)), np.nan)
        hints[sets] = np.concatenate([self.hints[sets, :FIRST_HINTS], *left], axis=1)
        if (better := _better(problem, explored, hints)) is not None:  # other starts must have the chance to agree
            found = np.where(np.isnan(self.hints[:, :1]), np.nan, np.abs(better.points[:, None]))
            self.hints = np.concatenate([np.clip(found, problem.lower, problem.upper), self.hints], axis=1)
        return better

    def swept(self, problem: Problem, explored: Stage) -> Seeds | None:
        """Where to search a single data set again, if sweeps beat a poor fit or let other starts find a good one."""
        data = explored.data_sets[0]
        poor = 2.0 * data["best"] > POOR_SHARE * data["spread"] ** 2 > 0.0
        few = problem.model.size < PLENTY * problem.free.sum()  # so that a wrong fit may leave no pattern
        lonely = not (poor or data["confirmed"]) and data["doubt"] <= 1.0 and self.needles is None
        if len(explored.data_sets) > 1 or not (lonely or data["doubt"] >= POOR or (poor and few)):
            return None
        best = explored.leaders()
        needles = np.full((1, NEEDLES, len(problem.free)), np.nan)
        for i in np.flatnonzero(problem.free & ~problem.linear).tolist():
            if len(found := needles_of(problem, best, i)):
                needles[0, :, i] = np.resize(found, NEEDLES)
        if np.isnan(needles).all():
            return None
        self.needles = needles
        return _better(problem, explored, needles) or (best if lonely else None)

    def all_hints(self) -> Floats | None:
        if self.hints is None or self.needles is None:
            return self.needles if self.hints is None else self.hints
        return np.where(np.isnan(self.hints), self.needles[:, np.arange(self.hints.shape[1]) % NEEDLES], self.hints)


def _better(problem: Problem, explored: Stage, hints: Floats) -> Seeds | None:
    """The fits, if any is beaten by a short descent after one parameter has taken a hint."""
    best = explored.leaders()
    costs = explored.data_sets["best"] * (1.0 - 1e-4) - explored.data_sets["blur"]
    owners, places, moved = np.nonzero(~np.isnan(hints))
    seeds = best.take(owners)
    seeds.points[np.arange(len(owners)), moved] = hints[owners, places, moved]
    seeds.lengths[np.arange(len(owners)), moved] = np.abs(hints[owners, places, moved])
    better = None
    chunk = max(1, MOST_NUMBERS // problem.model.size)
    for rows in (slice(first, first + chunk) for first in range(0, len(owners), chunk)):
        stage = search(problem.sets(owners[rows]), seeds.take(rows), Plan(polish=True, tolerance=1e-3, iterations=20))
        for row, (owner, cost) in enumerate(zip(owners[rows], stage.data_sets["best"], strict=True)):
            if cost < costs[owner]:
                costs[owner] = cost
                better = best = best.put([owner], stage.leaders().take([row]))
    return better


def _without(problem: Problem, best: Seeds, oscillator: Oscillator) -> Floats:
    """What the rest of each fit leaves of the data. Over many detunings, the oscillator's own wave averages out."""
    moved = np.arange(len(problem.free)) == oscillator.parameter
    detuned = (np.clip(best.points * factor**moved, problem.lower, problem.upper) for factor in DETUNINGS)
    return problem.residuals(np.nan_to_num(sum(map(problem.evaluate, detuned), np.zeros(1)) / len(DETUNINGS)))
