"""Profile intervals: how far each parameter can go, with the others refitted, before the data rule it out.

A path leads from a minimum along one parameter in one direction. All paths advance together, so that they share the
calls of the model. Arrays are (paths, g, ...), where g is 1 unless groups that share parameters are refitted together.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.report.estimates import Estimates
from gradswarm.fitting.sets.batches import MOST_SETS, Batches
from gradswarm.fitting.sets.together import descend_together, moved
from gradswarm.fitting.stages import Seeds

MOST_TOGETHER = 16  # groups that are all refitted for the limits of each one's own parameters
MOST_ROUNDS = 60
CLOSE = 2e-3  # a height this near 1 gives the limit, by one more secant
ENDLESS = 1e12  # first steps, beyond which there is no limit
FAR = 1e3  # the same for a path that has levelled off, which further on would only end on rounding
LEVEL = 0.01  # of the height that is left, gained by at least doubling the distance


class Paths(NamedTuple):
    """A path's height is the root of its cost above `costs`, over `rises`. It ends where that is 1."""

    sets: Integers  # (paths, g)
    members: Integers  # which of those has the parameter
    parameters: Integers
    ways: Floats  # 1 or -1
    points: Floats  # (paths, g, n) where it begins
    lengths: Floats
    tangents: Floats  # (paths, g, n) how the point moves with the parameter
    pinned: Flags  # (paths, g, n)
    steps: Floats  # the first
    costs: Floats
    rises: Floats

    def take(self, rows: Integers | Flags) -> "Paths":
        return Paths._make(part[rows] for part in self)

    @property
    def values(self) -> Floats:
        return self.points[np.arange(len(self.sets)), self.members, self.parameters]


def limits_of(estimates: Estimates, confidence: float, sets: Integers, wanted: Flags) -> Floats:
    """(sets, n, 2): the lowest and highest value of each `wanted` parameter, over the best fit and its rivals."""
    problem = estimates.problem
    points = estimates.fits.best.points
    rises = 0.5 * estimates.variances * estimates.quantiles(confidence) ** 2
    known = np.isfinite(estimates.fits.spread.roots[:, 0, 0]) & np.isfinite(estimates.costs)
    limits = np.where(known[:, None], points, np.nan)[:, :, None].repeat(2, axis=2)
    limits[known & ~(rises < np.inf)] = np.column_stack([problem.lower, problem.upper])
    with estimates.reopened() as batches:
        for paths in _all_paths(estimates, sets[(known & (rises < np.inf))[sets]], wanted & problem.free, rises):
            _require_same_model(estimates, batches, np.unique(paths.sets))
            paths = _with_rivals(estimates, paths)
            ends = _follow(batches, paths, estimates.shared)
            places = (paths.sets[np.arange(len(ends)), paths.members], paths.parameters)
            np.fmin.at(limits[:, :, 0], places, ends)
            np.fmax.at(limits[:, :, 1], places, ends)
    limits[:, estimates.shared] = limits[0, estimates.shared]
    return limits[sets]


def _require_same_model(estimates: Estimates, batches: Batches, sets: Integers) -> None:
    for places, problem in batches.parts(sets):
        rows = sets[places]
        if not problem.still_gives(estimates.fits.best.points[rows], estimates.fits.costs[rows]).all():
            raise RuntimeError(
                "the model no longer gives the curve that was fitted: has a variable that it reads changed?"
            )


def _all_paths(estimates: Estimates, sets: Integers, wanted: Flags, rises: Floats) -> Iterator[Paths]:
    shared = estimates.shared
    count = len(rises)
    together = bool(shared.any()) and count <= MOST_TOGETHER
    if len(sets) and (wanted & shared).any():
        yield _paths(estimates, np.zeros(1, int), wanted & shared, rises, True)
    chunk = max(MOST_SETS // (count if together else 1), 1)
    for first in range(0, len(sets) * (wanted & ~shared).any(), chunk):
        yield _paths(estimates, sets[first : first + chunk], wanted & ~shared, rises, together)


def _paths(estimates: Estimates, owners: Integers, wanted: Flags, rises: Floats, together: bool) -> Paths:
    """Among many groups, the shared parameters are held for one's own, and the rise is raised to allow for them."""
    fits = estimates.fits
    shared = estimates.shared
    s = int(shared.sum())
    grids: Any = np.meshgrid(owners, np.flatnonzero(wanted), [-1.0, 1.0], indexing="ij")
    owners, parameters, ways = (grid.ravel() for grid in grids)
    each = np.arange(len(owners))
    sets = np.tile(np.arange(len(rises)), (len(owners), 1)) if together else owners[:, None]
    members = owners if together else np.zeros_like(owners)
    roots = fits.spread.roots[owners, parameters]
    variances = np.vecdot(roots, roots)
    tangents = np.vecdot(fits.spread.roots[:, :, :s][sets], roots[:, None, None, :s] * together)
    tangents[each, members] += np.vecdot(fits.spread.roots[owners, :, s:], roots[:, None, s:])
    followed = tangents[each, members, parameters]
    known = ~fits.spread.undetermined[owners, parameters] & (followed > 0)
    tangents *= np.where(known, 1.0 / followed, 0.0)[:, None, None]
    pinned = np.zeros(tangents.shape, bool) | (shared & (not together))
    pinned[each, members, parameters] = True
    pinned[each, :, parameters] |= shared[parameters, None]
    (points, lengths) = fits.best.take(sets)
    sizes = np.maximum(np.abs(points), lengths)[each, members, parameters]
    steps = np.where(known, np.sqrt(2.0 * rises[owners] * variances), 0.1 * lengths[each, members, parameters])
    steps = np.where(estimates.problem.linear[parameters], steps, np.minimum(steps, sizes))
    rises = rises[owners] * np.where(known, variances / followed, 1.0)
    return Paths(
        sets, members, parameters, ways, points, lengths, tangents, pinned, steps, fits.costs[sets].sum(axis=1), rises
    )


def _with_rivals(estimates: Estimates, paths: Paths) -> Paths:
    """Adds a path from each rival that lies beyond the best fit."""
    others = estimates.fits.others
    owners = paths.sets[np.arange(len(paths.sets)), paths.members]
    first, last = (np.searchsorted(owners, others.owners, side) for side in ("left", "right"))
    rivals = np.repeat(np.arange(len(first)), last - first)
    added = [paths.take(np.arange(len(rivals)) - np.repeat(np.cumsum(last - first) - last, last - first))]
    for whole, part in zip((added[0].points, added[0].lengths), others.seeds.take(rivals), strict=True):
        places = (np.arange(len(rivals)), added[0].members)
        whole[places] = np.where(estimates.shared, whole[places], part)
    if paths.sets.shape[1] > 1:
        added += [
            paths._replace(points=each.points[paths.sets], lengths=each.lengths[paths.sets])
            for each in estimates.rivals
        ]
    best = estimates.fits.best.points
    added = [each.take(each.ways * (each.values - each._replace(points=best[each.sets]).values) > 0) for each in added]
    added = [each._replace(tangents=0.0 * each.tangents, steps=0.0 * each.steps - each.steps) for each in added]
    return Paths._make(map(np.concatenate, zip(paths, *added, strict=True)))


def _follow(batches: Batches, paths: Paths, shared: Flags) -> Floats:
    """Where each path ends. A negative first step marks a rival, which gives NaN if it is ruled out itself."""
    problem = batches.problems[0]
    origins = paths.values
    bounds = np.where(paths.ways > 0, problem.upper[paths.parameters], problem.lower[paths.parameters])
    room = np.abs(bounds - origins)
    zero = np.where((paths.ways * origins < 0) & ~problem.linear[paths.parameters], np.abs(origins), np.inf)
    tolerance = float(np.nanmin(1e-5 * paths.rises / paths.costs, initial=1e-6))
    search = _Crossings(np.abs(paths.steps), room, zero)
    search.trials[paths.steps < 0] = 0.0
    search.ends[(room == 0) | (np.abs(paths.steps) <= 1e-14 * np.abs(origins))] = 0.0
    for age in range(MOST_ROUNDS):
        rows = np.flatnonzero(np.isnan(search.ends))
        if not len(rows):
            break
        part = paths.take(rows)
        distances = search.trials[rows]
        moves = part.ways * (distances - search.inner[rows])
        values = np.where(distances >= room[rows], bounds[rows], origins[rows] + part.ways * distances)
        points = moved(problem, part.points, part.tangents * moves[:, None, None])
        target = part.pinned & (np.arange(len(shared)) == part.parameters[:, None, None])
        seeds = Seeds(np.where(target, values[:, None, None], points), part.lengths)
        seeds, costs, _ = descend_together(batches, part.sets, seeds, shared, part.pinned, tolerance)
        heights = np.sqrt(np.maximum(costs.sum(axis=1) - part.costs, 0.0) / part.rises)
        near = (heights < 2.0) & (moves != 0)
        paths.tangents[rows[near]] = ((seeds.points - part.points) / moves[:, None, None])[near]
        within = heights < 1.0
        paths.points[rows[within]], paths.lengths[rows[within]] = seeds.take(within)
        search.enter(rows, heights, 3.0 ** (1 + age // 4))
    ends = np.where(np.isnan(search.ends), np.where(search.outer < np.inf, search.outer, room), search.ends)
    return np.where(ends < 0, np.nan, np.where(ends >= room, bounds, origins + paths.ways * ends))


class _Crossings:
    """Finds the distance at which each height first reaches 1, by secants within a bracket."""

    def __init__(self, steps: Floats, room: Floats, zero: Floats) -> None:
        self.steps = steps
        self.room = room
        self.zero = zero  # the distance at which the parameter changes its sign, and perhaps its meaning
        self.inner, self.last, self.heights = np.zeros((3, len(steps)))
        self.outer = np.full(len(steps), np.inf)
        self.ends = np.full(len(steps), np.nan)  # -1 if it is too high from the start
        self.trials = self._allowed(steps, np.arange(len(steps)))

    def _allowed(self, trials: Floats, rows: Integers) -> Floats:
        zero = self.zero[rows]
        return np.minimum(
            np.where(self.inner[rows] < 0.85 * zero, np.minimum(trials, 0.9 * zero), trials), self.room[rows]
        )

    def enter(self, rows: Integers, heights: Floats, growth: float) -> None:
        here = self.trials[rows]
        within = heights < 1.0
        retried = here >= self.outer[rows]  # a descent from far away may have ended too high
        inner = self.inner[rows] = np.where(within, here, self.inner[rows])
        outer = self.outer[rows] = np.where(within, np.where(retried, np.inf, self.outer[rows]), here)
        secant = here + (1.0 - heights) * (here - self.last[rows]) / (heights - self.heights[rows])
        usable = (secant > inner) & (secant < outer)
        gaining = np.abs(heights - 1.0) < 0.7 * np.abs(self.heights[rows] - 1.0)
        onward = np.minimum(np.where(usable, secant, np.inf), np.maximum(growth * inner, self.steps[rows]))
        between = np.where(usable & (gaining | (self.last[rows] == 0)), secant, 0.5 * (inner + outer))
        between = np.where(outer - inner < 1e-3 * outer, outer, between)
        self.trials[rows] = self._allowed(np.where(outer < np.inf, between, onward), rows)
        level = (here > 2.0 * self.last[rows]) & (heights - self.heights[rows] < LEVEL * (1.0 - heights))
        self.last[rows] = here
        self.heights[rows] = heights
        endless = within & ((here >= self.room[rows]) | (here > np.where(level, FAR, ENDLESS) * self.steps[rows]))
        close = (np.abs(heights - 1.0) < CLOSE) & (np.abs(secant - here) < 5.0 * CLOSE * here)
        endings = [~within & (here == 0), endless, close, retried & ~within]
        wall = np.where(inner <= self.zero[rows], np.minimum(outer, self.zero[rows]), outer)
        self.ends[rows] = np.select(endings, [-1.0, np.inf, secant, wall], np.nan)
