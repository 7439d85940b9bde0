"""Frequencies that evenly spaced samples cannot tell apart."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.refine.turns import Turns
from gradswarm.fitting.refine.uncertainty import plausible_cost
from gradswarm.fitting.stages import Problem, Seeds, polish
from gradswarm.fitting.survey.tones import CYCLES, grid_step
from gradswarm.problem.models.calls import Curve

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
    """With the model at other values of its predictors, if it was given them as an array of numbers."""
    function: Any = problem.model.function
    if getattr(function, "arrangement", None) is not None:
        if function.arrangement.picked is not None:
            return None
        x = x[:, -x.shape[1] // (1 + function.arrangement.complex) :].reshape(len(x), *function.arrangement.shape)
        x = x if function.arrangement.axis is None else np.moveaxis(x, 2 - function.arrangement.axis, 0)[-1]
    shapes = [x.shape, x.shape[1:]] if len(x) == 1 else [x.shape]
    if not isinstance(function, Curve) or getattr(function.x, "shape", None) not in shapes:
        return None
    if hasattr(function.x, "columns") or getattr(getattr(function.x, "dtype", None), "kind", "f") in "mMO":
        return None
    return replace(problem, model=problem.model.calling(function.on(x.reshape(function.x.shape)), problem.model.shape))


def even_step(predictors: Floats) -> float | None:
    return grid_step(predictors[0], JITTER) if len(predictors) == 1 else None


def frequencies_of_epochs(turns: Turns, step: float | None) -> list[Frequency]:
    """An epoch's turn tells what its period is, where a grid that starts at zero shows no alias."""
    epochs = np.flatnonzero((turns.powers != 0) & (step is not None))
    found = {int(turns.partners[i]): (-int(turns.powers[i]), turns.factors[i] / (step or 1.0)) for i in epochs}
    return [Frequency(parameter, *rest) for parameter, rest in found.items()]


def find_frequencies(problem: Problem, seed: Seeds, step: float | None) -> list[Frequency]:
    """Tests each parameter on a grid that starts at zero, where an alias needs no change of phase."""
    size = problem.model.size
    (point, lengths) = seed
    if step is None:
        return []
    tried = []
    reach = 30.0 * np.abs(problem.data.predictors).max() / step
    for i in np.flatnonzero(problem.free & ~problem.linear).tolist():
        for power, length in ((1, lengths[0, i]), (-1, lengths[0, i] / point[0, i] ** 2)):
            ratios = CYCLES / step / length
            tried += [Frequency(i, power, cycle / step) for cycle in CYCLES[(ratios > 2.0) & (ratios < reach)]]
    if not tried:
        return []
    on_grid, between = (curve_at(problem, step * (np.arange(size) + shift)[None]) for shift in (0.0, 0.3719))
    if on_grid is None or between is None:
        return []
    found: dict[int, Frequency] = {}
    with contextlib.suppress(Exception):  # the model need not work between its samples
        higher, lower = (np.vstack([each.moved(point, way) for each in tried]) for way in (1.0, -1.0))
        moved = np.where(problem.holds(higher)[:, None], higher, lower)
        same = on_grid.same_curves(moved, point)
        same[same] = ~between.same_curves(moved[same], point)  # or else it is a phase, or has no effect
        found = {each.parameter: each for each, tie in zip(tried[::-1], same[::-1], strict=True) if tie}
    return list(found.values())


def fold(problem: Problem, seeds: Seeds, frequencies: list[Frequency], turns: Turns) -> Seeds:
    """Replaces each frequency by its alias nearest the guess, or else by the lowest, if that fits as well.

    An alias may need the opposite phase. No descent finds that if a bound keeps the amplitude from changing its sign.
    """
    points = seeds.points
    for each in frequencies:
        goal = np.nan_to_num(problem.guess[each.parameter] ** each.power, posinf=0.0)
        cycles = (np.array([[goal], [-goal]]) - points[:, each.parameter] ** each.power) / each.cycle
        misses = np.abs(cycles - np.rint(cycles))  # a change of sign is left to the standard form
        points = each.moved(points, np.rint(np.where(misses[0] <= misses[1], *cycles)))
    points = np.where(points < problem.lower, -points, points)
    changed = np.asarray((np.abs(points - seeds.points) > 1e-9 * np.abs(points)).any(axis=1))
    if not changed.any():
        return seeds
    for turned in [-1, *np.flatnonzero(turns.factors)]:
        tried = turns.wrapped(problem, points + 0.5 * turns.sizes(points) * (np.arange(len(problem.free)) == turned))
        sets = np.flatnonzero(changed & problem.holds(tried))
        if len(sets) and problem.run.left > 0:
            part = problem.sets(sets)
            stage = polish(part, reseed(seeds.take(sets), tried[sets], frequencies), iterations=30)
            bar = plausible_cost(part, part.costs(seeds.points[sets])) + stage.data_sets["blur"]
            better = stage.data_sets["best"] <= bar
            seeds = seeds.put(sets[better], stage.leaders().take(better))
            changed[sets[better]] = False
    return seeds


def reseed(seeds: Seeds, points: Floats, frequencies: list[Frequency]) -> Seeds:
    """Seeds at aliases of `seeds`. The length of a period grows as its square."""
    lengths = np.broadcast_to(seeds.lengths, points.shape).copy()
    for each in frequencies:
        lengths[:, each.parameter] *= (points[:, each.parameter] / seeds.points[:, each.parameter]) ** (1 - each.power)
    return Seeds(points, lengths)
