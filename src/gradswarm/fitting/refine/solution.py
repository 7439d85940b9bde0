"""What the pipeline knows of each data set so far. It is whole at every step, so that a run may stop at any."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.refine.aliases import Frequency
from gradswarm.fitting.refine.turns import Turns
from gradswarm.fitting.refine.uncertainty import Spread
from gradswarm.fitting.stages import Problem, Seeds, Stage


class Others(NamedTuple):
    """Minima besides the best."""

    owners: Integers  # their data sets
    seeds: Seeds
    costs: Floats


@dataclass
class Solution:
    problem: Problem
    sample: Problem  # what was explored
    explored: Stage
    polished: Stage | None = None  # None until a polish has ended
    frequencies: list[Frequency] = field(default_factory=list)
    turns: Turns | None = None
    abandoned: int = 0  # calls, before the polish

    def __post_init__(self) -> None:
        outcome = self.explored.outcome
        self.best: Seeds = self.explored.leaders()
        (count, n) = self.best.points.shape
        self.status = np.where(self.explored.data_sets["done"], Status.CONVERGED, outcome.status)
        self.flaws = np.full(count, "", object)  # why a fit is no success, though its search ended
        self.costs = np.full(count, np.inf)
        self.residuals = outcome.outputs  # of the only data set: weighted, and softened by a robust loss
        self.unsoftened = np.full(self.problem.model.size, np.nan)  # the same, without that loss
        self.spread = Spread.unknown(count, n)  # for unit variance
        self.others = Others(np.zeros(0, int), self.best.take(slice(0)), np.zeros(0))

    def enter(self, polished: Stage, sets: Any, points: Floats) -> None:
        self.best.points[sets] = points
        self.costs[sets] = polished.data_sets["best"]
        self.residuals = polished.search.requests.outputs[0]

    def settle_for(self, point: Floats, residuals: Floats) -> None:
        """Enters a point of the only data set that no polish ended at."""
        self.best.points[0] = point
        self.costs[0] = np.fmin(0.5 * residuals @ residuals, np.inf)
        self.residuals = residuals
