"""Parameters that come full circle: a phase after a fixed turn, and an epoch after a period that another one sets."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.stages import Problem, Seeds

FIXED = (1.0, np.pi, 2.0 * np.pi, 24.0, 180.0, 360.0, 365.0, 365.25)
TIED = ((1.0, 1), (0.5, 1), (1.0, -1), (np.pi, -1), (2.0 * np.pi, -1))  # a factor, and the power of the other parameter


class Turns(NamedTuple):
    """Parameter i may gain `factors[i] * |p[partners[i]]| ** powers[i]` with no effect. Most factors are 0."""

    factors: Floats
    partners: Integers
    powers: Floats
    origins: Floats  # an epoch's standard form is its first value after this; NaN for the nearest to zero

    @property
    def phases(self) -> "Turns":
        """Without the epochs, whose errors depend on the turn that they are in."""
        return self._replace(factors=self.factors * (self.powers == 0))

    def sizes(self, points: Floats) -> Floats:
        return self.factors * np.abs(points[..., self.partners]) ** self.powers

    def wrapped(self, problem: Problem, points: Floats) -> Floats:
        """Nearest the guess, or else in the standard form, as far as the bounds allow."""
        if not self.factors.any():
            return points
        sizes = self.sizes(points)
        halves = np.minimum(sizes, np.ptp(problem.data.predictors[:1], axis=1).max(initial=0.0)) / 2
        centres = np.where(np.isnan(problem.guess), np.nan_to_num(self.origins + halves), problem.guess)
        centres = np.minimum(np.maximum(centres, problem.lower + sizes / 2), problem.upper - sizes / 2)
        moved = points - sizes * np.rint((points - centres) / sizes)
        return np.where((moved >= problem.lower) & (moved <= problem.upper), moved, points)


def find_turns(problem: Problem, seed: Seeds, eligible: Flags) -> Turns:
    """Tries each turn, and a part of it, which must change the curve."""
    (point, lengths) = seed.take(0)
    n = len(point)
    others = np.flatnonzero((~problem.linear & (point != 0))[: n - (problem.data.numbers is not None)])
    rows = [(i, factor, i, 0) for i in np.flatnonzero(eligible) for factor in FIXED]
    rows += [
        (i, factor, j, power) for i in np.flatnonzero(eligible) for j in others if j != i for factor, power in TIED
    ]
    turns = Turns(np.zeros(n), np.arange(n), np.zeros(n), np.full(n, np.nan))
    table = np.array(rows).reshape(-1, 4)
    sizes = table[:, 1] * np.abs(point[table[:, 2].astype(int)]) ** table[:, 3]
    tried = np.argsort(-sizes * np.where(table[:, 3], 1.01, 1.0))  # the shortest comes last, or a fixed one as short
    tried = tried[sizes[tried] > 2.0 * lengths[table[tried, 0].astype(int)]]
    moved = np.eye(n)[table[tried, 0].astype(int)] * sizes[tried, None]
    bases = np.where(
        np.abs(point) > 1e6 * moved, np.where(moved, point % moved, point), point
    )  # a vast phase is coarse
    bases = np.where(problem.holds(bases + moved)[:, None], bases, np.maximum(point - moved, problem.lower))
    same = problem.same_curves(bases + moved, point[None] if (bases == point).all() else bases)
    same[same] = ~problem.same_curves((bases + 0.37 * moved)[same], bases[same])
    for row in tried[same]:
        i = rows[row][0]
        turns.factors[i], turns.partners[i], turns.powers[i] = rows[row][1:]
    for i in np.flatnonzero((turns.powers != 0) & (len(problem.data.predictors) > 0)).tolist():
        turns.origins[i] = _origin_of(problem, point, turns, i)
    return turns


def _origin_of(problem: Problem, point: Floats, turns: Turns, epoch: int) -> float:
    """The first sample, unless the model counts from elsewhere. An epoch among the samples steadies the period."""
    first = problem.data.predictors[0].min()
    origins = (np.full(len(point), origin) for origin in (first, np.nan))
    points = np.array([turns._replace(origins=each).wrapped(problem, point) for each in origins])
    points = np.where(np.arange(len(point)) == epoch, points, point)
    nudged = points * np.where(np.arange(len(point)) == turns.partners[epoch], 1.0 - 1e-10, 1.0)
    nudged = np.clip(nudged, problem.lower, problem.upper)
    effects = np.linalg.norm(problem.evaluate(nudged) - problem.evaluate(points), axis=1)
    return np.nan if effects[1] < 0.5 * effects[0] else float(first)
