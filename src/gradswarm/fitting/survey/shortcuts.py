"""Tries the model before the search, and again at the fit: whether it broadcasts, is linear, and agrees with `jac`."""

from dataclasses import replace

import numpy as np

from gradswarm.engine.descents.lanes import SETTLED
from gradswarm.engine.numerics.compiled import Floats, Record
from gradswarm.engine.protocol.differences import FEWEST_ULPS
from gradswarm.fitting.stages import Problem, Seeds, first_seeds
from gradswarm.fitting.survey.linearity import find_linear, still_linear
from gradswarm.fitting.survey.solvers import within_quick_calls
from gradswarm.problem.models.model import CHUNK_NUMBERS


def surveyed(problem: Problem, broadcast: bool) -> Problem:
    """Spends at most a quarter of the budget."""
    run = problem.run
    with run.keeping(3 * run.left // 4), run.optional():
        problem = problem.where(broadcasts=broadcast and broadcasts(problem, problem.trials[:5]))
        problem = within_quick_calls(problem)
        problem = within_quick_calls(replace(problem, linear=find_linear(problem)))
        if callable(problem.model.jac) and problem.model.first is not None:
            first = first_seeds(problem.model.first[0][None], problem.lower, problem.upper)
            problem = problem.where(jac=None) if jac_is_wrong(problem, first) else problem  # the fit has the last word
    return problem


def reviewed(problem: Problem, best: Seeds, data_set: Record) -> Problem:
    """Checks the survey at the fit of `data_set`, where it matters most. Returns `problem` if all was right."""
    point = best.points[0]
    around = np.clip(np.outer([1.0, 1.0001, 0.9, -1.0], point), problem.lower, problem.upper)
    if problem.model.broadcasts and not broadcasts(problem, around):
        return problem.where(broadcasts=False)
    uneasy = (
        data_set["outcome"] != SETTLED or data_set["doubt"] > 1.0
    )  # as a descent is if differences are mostly noise
    if uneasy and (precision := _precision_at(problem, best, data_set["noise"])) > 10.0 * problem.model.precision:
        return surveyed(problem.where(precision=precision), problem.model.broadcasts)
    linear = still_linear(problem, point)
    return problem if (linear == problem.linear).all() else replace(problem, linear=linear)


def broadcasts(problem: Problem, points: Floats) -> bool:
    """Whether one call with columns of parameters gives the same as single calls, which must differ to prove it."""
    model = problem.model
    if not 1 < model.size <= CHUNK_NUMBERS // 2 or model.layout.framework is not None or not model.serial:
        return False
    if model.size == len(points):  # a transposed answer would have the right shape
        points = np.vstack([points, points[:1]])
    if (numbers := problem.data.numbers) is not None:
        points = problem.numbered(points, np.resize(numbers, len(points)))
    together = np.empty((len(points), model.size))
    problem.run.spend(len(points))
    if not model.fill_together(points, together):
        return False
    singly = problem.where(broadcasts=False, seconds=0.0).evaluate(points)  # they end, as they did together
    finite = np.isfinite(singly)
    margin = 1e3 * model.precision * np.abs(singly).max(axis=1, keepdims=True, where=finite, initial=0.0)
    return bool(np.where(finite, np.abs(together - singly) <= margin, ~np.isfinite(together)).all() and finite.any())


def _precision_at(problem: Problem, best: Seeds, noise: float) -> float:
    """The relative error of a model that rounds its output, or rests on a loose solver. 0 if `noise` accounts for it.

    High differences along a short line hold nothing but that error (Moré and Wild, 2011).
    """
    (point, lengths) = best
    inward = np.where(problem.upper - point > point - problem.lower, 1.0, -1.0) * (problem.free & ~problem.linear)
    if problem.model.automatic or not inward.any():
        return 0.0
    for share in (1e-6, 1e-3):
        step = inward * np.maximum(share * lengths, FEWEST_ULPS * problem.model.precision * np.abs(point))
        curves = problem.evaluate(np.clip(point + np.arange(7)[:, None] * step, problem.lower, problem.upper))
        if (changed := np.ptp(curves, axis=0) > 0).sum() >= 0.25 * len(changed):  # fewer may be a jump or a kink
            errors = np.linalg.norm(np.diff(curves, 5, axis=0), axis=0) / np.sqrt(2 * 252)  # 252 is 10 choose 5
            errors = np.minimum(errors, np.sort(errors[changed])[3 * changed.sum() // 4])
            shows = np.linalg.norm(problem.data.weigh(errors[None].copy(), 0)) > 30.0 * noise
            small = errors.max() < 0.03 * np.ptp(curves[0])
            return float(3.0 * np.linalg.norm(errors) / np.linalg.norm(curves[0])) if shows and small else 0.0
    return 0.0


def jac_is_wrong(problem: Problem, best: Seeds) -> bool:
    """Compares each column with a difference on either side, so that a kink or a turn is not taken for a fault."""
    model = problem.model
    (point, lengths) = best
    given = model.jacobian_at(point[0])
    lengths = np.where(problem.linear, np.maximum(np.abs(point), lengths), lengths)[0]
    here = problem.evaluate(point)[0]
    for i in np.flatnonzero(problem.free):
        step = model.precision**0.3 * lengths[i] * np.eye(len(lengths))[i]
        sides = np.clip(point + np.array([step, -step]), problem.lower, problem.upper)
        sides = sides[sides[:, i] != point[0, i]]
        changes = problem.evaluate(sides) - here
        errors = np.linalg.norm(changes - (sides - point)[:, i, None] * given[:, i], axis=1)
        margins = 0.05 * np.linalg.norm(changes, axis=1) + 1e2 * model.precision * np.linalg.norm(here)
        margins += 1e-9 * step[i] * np.abs(given).max() + (len(sides) == 2) * np.linalg.norm(changes.sum(axis=0))
        if len(sides) and np.isfinite(changes).all() and not (errors <= margins).any():
            return True
    return False
