"""Sweeps each parameter that keeps reshaping the curve however far it goes, as a film's thickness does its fringes.

Its best value is one needle among hundreds. Draws seldom find that, and no spectrum points to it unless the parameter
is a plain frequency.
"""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.refine.uncertainty import straddle
from gradswarm.fitting.stages import Problem, Seeds

STEP = 0.5  # lengths
STEPS = 512  # to each side of the fit, and of zero
FAR = 100.0  # steps, at which a parameter must still act as it does at the fit
ALIKE = 10.0  # the factor within which it must
NEEDLES = 6  # the lowest minima of a sweep, which are returned
MOST_NUMBERS = 2**20


def needles_of(problem: Problem, best: Seeds, parameter: int) -> Floats:
    """Its best values in the only data set, with the linear parameters solved for. Most parameters have none."""
    step = STEP * best.lengths[0] * (np.arange(len(problem.free)) == parameter)
    if not any(_acts_alike(problem, best.points[0], way * step) for way in (1.0, -1.0)):
        return np.zeros(0)
    offsets = np.arange(-STEPS, STEPS + 1)
    zero = np.rint(-best.points[0, parameter] / step[parameter])
    points = best.points + np.union1d(offsets, zero + offsets)[:, None] * step
    points = points[problem.holds(points) & problem.is_quick(points).all(axis=1)]
    parts = np.array_split(points, 1 + len(points) * problem.model.size * (1 + problem.linear.sum()) // MOST_NUMBERS)
    costs = np.concatenate([_projected_costs(problem, part) for part in parts])
    lows = 1 + np.flatnonzero((costs[1:-1] < costs[:-2]) & (costs[1:-1] <= costs[2:]))
    return np.asarray(points[lows[np.argsort(costs[lows])[:NEEDLES]], parameter])


def _acts_alike(problem: Problem, point: Floats, step: Floats) -> bool:
    """Whether a step far away changes the curve as much as one here, though the curve there has not run away."""
    points = point + np.array([0.0, 1.0, FAR, FAR + 1.0])[:, None] * step
    if not (problem.holds(points).all() and problem.is_quick(points).all()):
        return False
    near, between, far = np.linalg.norm(np.diff(problem.evaluate(points), axis=0), axis=1)
    return bool(near / ALIKE < far < ALIKE * near and between < 2.0 * ALIKE * near)


def _projected_costs(problem: Problem, points: Floats) -> Floats:
    """The linear parameters may leave their bounds, since this only ranks the points."""
    residuals = problem.residuals(problem.evaluate(points))
    costs = np.vecdot(residuals, residuals)
    if problem.linear.any() and problem.is_plain:
        steps = np.diag(np.where(points[0] == 0, 1.0, np.abs(points[0])))[problem.linear]
        moved = (straddle(points, step, problem.lower, problem.upper) for step in steps)
        sides = (np.where(ahead == points, behind, ahead) for ahead, behind in moved)
        columns = np.stack([problem.residuals(problem.evaluate(side)) - residuals for side in sides], axis=2)
        shares = (residuals[:, None] @ np.linalg.qr(np.nan_to_num(columns, posinf=0.0, neginf=0.0)).Q)[:, 0]
        costs -= np.vecdot(shares, shares)
    return np.where(np.isfinite(costs), costs, np.inf)
