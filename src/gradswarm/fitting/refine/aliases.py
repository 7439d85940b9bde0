"""Frequencies that evenly spaced samples cannot tell apart."""

import contextlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.refine.uncertainty import plausible_cost
from gradswarm.fitting.stages import Problem, Seeds, polish
from gradswarm.problem.models.calls import Curve

# One cycle per sample, times the step, in the units that a frequency may have: of sin² and of sin, with any prefix.
CYCLES = np.sort(np.outer([0.5, 1.0, np.pi, 2.0 * np.pi], 1e3 ** np.arange(-3, 4)).ravel())
JITTER = 0.1  # of a step


class Frequency(NamedTuple):
    """Adding `cycle` to the parameter raised to `power` changes nothing at the samples but a phase."""

    parameter: int
    power: int  # -1 for a period
    cycle: float

    def moved(self, points: Floats, cycles: Floats | float) -> Floats:
        points = points.copy()
        points[:, self.parameter] = (points[:, self.parameter] ** self.power + cycles * self.cycle) ** self.power
        return points


def curve_at(problem: Problem, x: Floats) -> Problem | None:
    """With the model at other values of its predictors, if it was given them as an array."""
    function = problem.model.function
    shapes = [x.shape, x.shape[1:]] if len(x) == 1 else [x.shape]
    if not isinstance(function, Curve) or getattr(function.x, "shape", None) not in shapes:
        return None
    return replace(problem, model=problem.model.calling(function.on(x.reshape(function.x.shape)), problem.model.shape))


def even_step(predictors: Floats) -> float | None:
    """The step of the grid on which the samples lie, give or take gaps and a little jitter."""
    if len(predictors) != 1:
        return None
    steps = np.diff(np.unique(predictors))
    counts = np.rint(steps / np.sort(steps)[len(steps) // 4])
    step = steps.sum() / counts.sum()
    return float(step) if np.abs(steps / step - counts).max() < 2 * JITTER else None


def find_frequencies(problem: Problem, seed: Seeds, step: float | None) -> list[Frequency]:
    """Tests each parameter on a grid that starts at zero, where an alias needs no change of phase."""
    size = problem.model.size
    (point, lengths) = seed
    if step is None:
        return []
    on_grid, between = (curve_at(problem, step * (np.arange(size) + shift)[None]) for shift in (0.0, 0.3719))
    if on_grid is None or between is None:
        return []
    tried = []
    for i in np.flatnonzero(problem.free & ~problem.linear).tolist():
        for power, length in ((1, lengths[0, i]), (-1, lengths[0, i] / point[0, i] ** 2)):
            ratios = CYCLES / step / length
            reach = 30.0 * np.abs(problem.data.predictors).max() / step
            tried += [Frequency(i, power, cycle / step) for cycle in CYCLES[(ratios > 2.0) & (ratios < reach)]]
    found: dict[int, Frequency] = {}
    with contextlib.suppress(Exception):  # the model need not work between its samples
        higher, lower = (np.vstack([each.moved(point, way) for each in tried]) for way in (1.0, -1.0))
        moved = np.where(problem.holds(higher)[:, None], higher, lower)
        same = on_grid.same_curves(moved, point)
        same[same] = ~between.same_curves(moved[same], point)  # or else it is a phase, or has no effect
        found = {each.parameter: each for each, tie in zip(tried[::-1], same[::-1], strict=True) if tie}
    return list(found.values())


def fold(problem: Problem, seeds: Seeds, frequencies: list[Frequency]) -> Seeds:
    """Replaces each frequency above half the sampling rate by its lowest alias, if that fits as well."""
    points = seeds.points
    for each in frequencies:
        points = each.moved(points, -np.rint(points[:, each.parameter] ** each.power / each.cycle))
    points = np.where(points < problem.lower, -points, points)
    changed = (np.abs(points - seeds.points) > 1e-9 * np.abs(points)).any(axis=1)
    sets = np.flatnonzero(changed & problem.holds(points))
    if not len(sets) or problem.run.left <= 0:
        return seeds
    part = problem.sets(sets)
    stage = polish(part, reseed(seeds.take(sets), points[sets], frequencies), iterations=30)
    better = stage.data_sets["best"] <= plausible_cost(part, part.costs(seeds.points[sets])) + stage.data_sets["blur"]
    return seeds.put(sets[better], stage.leaders().take(better))


def reseed(seeds: Seeds, points: Floats, frequencies: list[Frequency]) -> Seeds:
    """Seeds at aliases of `seeds`. The length of a period grows as its square."""
    lengths = np.broadcast_to(seeds.lengths, points.shape).copy()
    for each in frequencies:
        lengths[:, each.parameter] *= (points[:, each.parameter] / seeds.points[:, each.parameter]) ** (1 - each.power)
    return Seeds(points, lengths)
