"""Finds how far each parameter may go before a call runs on, so that the search wastes few calls there."""

from dataclasses import replace

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.stages import ANY_VALUE, Problem

RUNGS = 10.0 ** np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 15])


def within_quick_calls(problem: Problem) -> Problem:
    """Once a call has been abandoned, the trials keep to where calls end."""
    if problem.model.first is None or not problem.model.log.abandoned:
        return problem
    point = problem.model.first[0]
    if problem.quick is None:
        problem = replace(problem, quick=_quick_around(problem, point))
    return replace(problem, trials=np.where(problem.is_quick(problem.trials), problem.trials, point))


def _quick_around(problem: Problem, point: Floats) -> Floats:
    """Moves each parameter down, up and towards zero."""
    quick = ANY_VALUE.repeat(len(point), axis=1)
    for i in np.flatnonzero(problem.free):
        size = abs(point[i]) or 1.0
        for row, values in enumerate((-0.1 * size * RUNGS, size * RUNGS, np.copysign(size / RUNGS, point[i]))):
            for value in values[(values >= problem.lower[i]) & (values <= problem.upper[i])]:
                before = problem.model.log.abandoned
                problem.evaluate(np.where(np.arange(len(point)) == i, value, point)[None])
                if problem.model.log.abandoned > before:
                    quick[row, i] = 3.0 * abs(value) if row == 2 else value / 3.0
                    break
    return quick
