"""Tries the model before the search, and again at the fit: whether it broadcasts, is linear, and agrees with `jac`."""

from dataclasses import replace

import numpy as np

from gradswarm.engine.descents.lanes import SETTLED
from gradswarm.engine.numerics.compiled import Floats, Record
from gradswarm.fitting.stages import Problem, Seeds, first_seeds
from gradswarm.fitting.survey.linearity import find_linear, still_linear
from gradswarm.fitting.survey.precision import precision_at
from gradswarm.fitting.survey.solvers import within_quick_calls
from gradswarm.problem.models.model import CHUNK_NUMBERS, NO_JAC

PLAINLY_ROUGH = 1e-9  # an error that differences for double precision would hardly rise above


def surveyed(problem: Problem, broadcast: bool) -> Problem:
    """Spends at most a quarter of the budget."""
    run = problem.run
    with run.keeping(3 * run.left // 4), run.optional():
        problem = problem.where(broadcasts=broadcast and broadcasts(problem, problem.trials[:5]))
        if problem.model.automatic:
            problem.model.trace()
        problem = within_quick_calls(problem)
        problem = within_quick_calls(replace(problem, linear=find_linear(problem)))
        if problem.model.exactness is None and (precision := _first_precision(problem)):
            rough = problem.where(precision=precision, exactness=problem.model.precision)
            problem = replace(rough, linear=find_linear(rough))
        if problem.model.has_derivatives and problem.model.first is not None:
            first = first_seeds(problem.model.first[0][None], problem.lower, problem.upper)
            if jac_is_wrong(problem, first):  # the fit has the last word
                problem = problem.where(jac=NO_JAC)
    return problem


def _first_precision(problem: Problem) -> float:
    """0 unless the model is plainly rough at its first point. A search with differences of mere noise would be long."""
    if problem.model.first is None:
        return 0.0
    precision = precision_at(problem, first_seeds(problem.model.first[0][None], problem.lower, problem.upper), None)
    return precision if precision > max(PLAINLY_ROUGH, 10.0 * problem.model.precision) else 0.0


def reviewed(problem: Problem, best: Seeds, data_set: Record) -> Problem:
    """Checks the survey at the fit of `data_set`, where it matters most. Returns `problem` if all was right."""
    point = best.points[0]
    around = np.clip(np.outer([1.0, 1.0001, 0.9, -1.0], point), problem.lower, problem.upper)
    if problem.model.broadcasts and not broadcasts(problem, around):
        return problem.where(broadcasts=False)
    model = problem.model
    provisional = bool(model.exactness)
    uneasy = data_set["outcome"] != SETTLED or data_set["doubt"] > 1.0  # as when differences are mostly noise
    if uneasy or provisional:
        exactness = model.exactness or model.precision
        precision = max(precision_at(problem, best, data_set["noise"] * exactness / model.precision), exactness)
        if precision > 10.0 * model.precision or precision < 0.1 * model.precision:
            return surveyed(problem.where(precision=precision, exactness=0.0), model.broadcasts)
    linear = still_linear(problem, point)
    return problem if (linear == problem.linear).all() else replace(problem, linear=linear)


def broadcasts(problem: Problem, points: Floats) -> bool:
    """Whether one call with columns of parameters gives the same as single calls, which must differ to prove it."""
    model = problem.model
    if not 1 < model.size <= CHUNK_NUMBERS // 2 or not model.serial:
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
