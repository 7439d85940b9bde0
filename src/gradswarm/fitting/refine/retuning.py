"""Offers the search every tone that stands out in the data, and at the fit tries those that the rest of it leaves."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.data import Data
from gradswarm.fitting.stages import Problem, Seeds, Stage, search
from gradswarm.fitting.survey.tones import Oscillator, find_oscillators, highest_tone, hints_from

MOST_NUMBERS = 2**22
FIRST_HINTS = 12  # of the data's own tones, which the search has mostly tried
DETUNINGS = np.geomspace(0.71, 1.37, 8)


class Tuner:
    """`hints` are (sets, any, n), once there is an oscillator."""

    def __init__(self, whole: Data) -> None:
        self.along = whole.predictors[0] if len(whole.predictors) == 1 and whole.whitener is None else None
        self.highest = 0.0
        self.oscillators: list[Oscillator] = []
        self.hints: Floats | None = None

    def listen_to_data(self, problem: Problem) -> None:
        """Only where the samples resolve more tones than the search itself covers."""
        if self.along is not None and len(problem.data.predictors) and not problem.linear[problem.free].all():
            self.highest = highest_tone(self.along, int(problem.free.sum()))
            if self.highest * np.ptp(self.along) > problem.model.size:
                self._listen(problem, problem.trials[0])

    def _listen(self, problem: Problem, point: Floats) -> None:
        self.oscillators = find_oscillators(problem, point)
        if self.oscillators:
            self.hints = hints_from(problem, self.oscillators, problem.data.signals, self.highest)

    def retuned(self, problem: Problem, explored: Stage, example: int) -> Seeds | None:
        """The fits, if a short descent from another tone beats any of them."""
        best = explored.leaders()
        doubts = explored.data_sets["doubt"]
        if self.highest and not self.oscillators and doubts[example] > 1.0:  # it may show only with sensible parameters
            self._listen(problem, best.points[example])
        if self.hints is None:
            return None
        left = [hints_from(problem, [each], _without(problem, best, each), self.highest) for each in self.oscillators]
        hints = np.concatenate([self.hints[:, :FIRST_HINTS], *left], axis=1)
        costs = explored.data_sets["best"] * (1.0 - 1e-4) - explored.data_sets["blur"]
        owners, places, moved = np.nonzero(~np.isnan(hints) & (doubts > 0)[:, None, None])
        seeds = best.take(owners)
        seeds.points[np.arange(len(owners)), moved] = hints[owners, places, moved]
        seeds.lengths[np.arange(len(owners)), moved] = np.abs(hints[owners, places, moved])
        better = None
        chunk = max(1, MOST_NUMBERS // problem.model.size)
        for rows in (slice(first, first + chunk) for first in range(0, len(owners), chunk)):
            part = problem if len(costs) == 1 else problem.sets(owners[rows])
            stage = search(part, seeds.take(rows), Plan(polish=True, tolerance=1e-3, iterations=20))
            for row, (owner, cost) in enumerate(zip(owners[rows], stage.data_sets["best"], strict=True)):
                if cost < costs[owner]:
                    costs[owner] = cost
                    better = best = best.put([owner], stage.leaders().take([row]))
        if better is not None:  # other starts must have the chance to agree
            found = np.where(np.isnan(self.hints[:, :1]), np.nan, np.abs(best.points[:, None]))
            self.hints = np.concatenate([np.clip(found, problem.lower, problem.upper), self.hints], axis=1)
        return better


def _without(problem: Problem, best: Seeds, oscillator: Oscillator) -> Floats:
    """What the rest of each fit leaves of the data. Over many detunings, the oscillator's own wave averages out."""
    moved = np.arange(len(problem.free)) == oscillator.parameter
    detuned = (np.clip(best.points * factor**moved, problem.lower, problem.upper) for factor in DETUNINGS)
    return problem.residuals(np.nan_to_num(sum(map(problem.evaluate, detuned), np.zeros(1)) / len(DETUNINGS)))
