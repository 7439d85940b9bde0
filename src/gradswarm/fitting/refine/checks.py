"""Checks each fit where it stands. One that fails a check is returned, but is no success."""

import numpy as np

from gradswarm.engine.descents.lanes import TIRED
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.minima import BLANK
from gradswarm.fitting.data import Data
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.refine.uncertainty import plausible_cost
from gradswarm.fitting.stages import Problem, Seeds, Stage
from gradswarm.problem.models.losses import Loss

PRESSED = "The fit is pressed against parameters at which the model fails; mend the model, or bound them"
VALLEY = "The fit was still improving along a valley that may have no end; bound or fix a parameter"
CONSTANT = "A constant fits the data better than this does; check the model and its bounds"
ALONE = "Too few starts agreed on this fit, so a better one may exist; give bounds or a guess"
PLATEAU = "The fit is flat, and misses a pattern in the data; give bounds or a guess"


def check(solution: Solution, problem: Problem, polished: Stage, sets: Integers) -> None:
    """`problem` holds the `sets` of `solution`. A target stands in for all of this, and the gravest flaw is named."""
    explored = solution.explored.data_sets[sets]
    costs = solution.costs[sets]
    varied = problem.data.scales["height"] > 0  # unlike the zeros that stand for the data of a function of residuals
    constant = np.where(varied, cost_of_constant(problem.data, problem.loss), np.inf)
    confirmed = explored["confirmed"]
    if not confirmed.all():
        confirmed |= _nearly_agree(solution, sets)
    pressed = polished.data_sets["hindered"].copy()
    if len(rows := np.flatnonzero(pressed)):
        pressed[rows] = _pressed(problem.sets(rows), solution.best.take(sets[rows]), polished.data_sets["blur"][rows])
    findings = [
        (Status.UNCONFIRMED, ALONE, ~confirmed),
        (Status.UNCONFIRMED, PLATEAU, (explored["doubt"] == BLANK) & (costs > 0.99 * constant)),
        (Status.UNCONFIRMED, CONSTANT, costs > plausible_cost(problem, constant)),
        (Status.NOT_A_MINIMUM, VALLEY, (polished.data_sets["outcome"] == TIRED) & (explored["doubt"] > 0)),
        (Status.AT_EDGE, PRESSED, pressed),
    ]
    converged = solution.status[sets] == Status.CONVERGED
    for status, flaw, found in findings:
        solution.status[sets[found & converged]] = status
        solution.flaws[sets[found & converged]] = flaw


def _nearly_agree(solution: Solution, sets: Integers) -> Flags:
    """Whether a good fit was reached several times to within what noise decides, as among near aliases."""
    explored = solution.explored.data_sets[sets]
    minima = solution.explored.records[sets]
    near = minima["cost"] <= plausible_cost(solution.sample.sets(sets), explored["best"])[:, None]
    good = (explored["doubt"] == 1.0) & (2.0 * explored["best"] < 0.5 * explored["spread"] ** 2)
    return good & ((near * minima["hits"]).sum(axis=1) >= 3)


@np.errstate(all="ignore")
def r_square_of(costs: Floats, data: Data, loss: Loss | None) -> Floats:
    """NaN where the data are constant."""
    constant = cost_of_constant(data, loss)
    return np.where((constant > 0) & (data.scales["height"] > 0), 1.0 - costs / constant, np.nan)


def cost_of_constant(data: Data, loss: Loss | None) -> Floats:
    """For each data set. A robust loss may prefer the median to the mean."""
    residuals = data.residuals(data.constants())
    if loss is not None:
        medians = np.median(data.values, axis=1, keepdims=True).repeat(data.values.shape[1], axis=1)
        residuals = loss.soften(np.array([residuals, data.residuals(medians)]))[0]
    return np.atleast_2d(0.5 * np.vecdot(residuals, residuals)).min(axis=0)


def _pressed(problem: Problem, best: Seeds, blur: Floats) -> Flags:
    """Whether the model fails just beside the fit, on a side to which the cost falls."""
    pressed = np.zeros(len(blur), bool)
    for i in np.flatnonzero(problem.free & ~problem.linear):
        step = np.maximum(1e-4 * best.lengths, 1e-12 * np.abs(best.points)) * (np.arange(len(problem.free)) == i)
        ahead, behind = (
            problem.evaluate(np.clip(best.points + way, problem.lower, problem.upper)) for way in (step, -step)
        )
        fails = ~np.isfinite([ahead.sum(axis=1), behind.sum(axis=1)])
        if fails.any():
            here = problem.residuals(problem.evaluate(best.points))
            change = problem.residuals(np.where(fails[0][:, None], behind, ahead)) - here
            slope = np.vecdot(here, change)  # away from the failure
            falls = (slope > 0) & (0.5 * slope**2 > blur * np.vecdot(change, change))
            pressed |= (fails[0] & fails[1]) | ((fails[0] | fails[1]) & falls)
    return pressed
