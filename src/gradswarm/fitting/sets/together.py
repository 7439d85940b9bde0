"""The descent of groups that share parameters, in time that grows linearly with the groups.

Each group's own parameters are refitted after every step of the shared ones. That step is Levenberg and Marquardt's,
on what is left of the residuals and the shared columns once each group's own columns are projected out (Kaufman, 1975).
Arrays are (k, g, ...) for k descents at once, each of the same number of groups.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.refine.uncertainty import INVOLVED, Spread, informative, slopes_at, spread_from
from gradswarm.fitting.sets.batches import Batches
from gradswarm.fitting.stages import Problem, Seeds

MOST_STEPS = 200
FIRST_DAMPING = 1e-3  # after a full step has failed


class Descents(NamedTuple):
    seeds: Seeds  # (k, g, n)
    costs: Floats  # (k, g)
    settled: Flags  # (k,)


class Projection(NamedTuple):
    """By group. There are s shared parameters, and the last column is for the residuals."""

    factors: Floats  # (sets, s + 1, s + 1) the triangle of what the group's own parameters cannot make up for
    responses: Floats  # (sets, n, s + 1) how those move to make up for the rest
    norms: Floats  # (sets, s) of the shared columns
    own: Spread  # were the shared parameters known


def descend_together(
    batches: Batches, sets: Integers, seeds: Seeds, shared: Flags, pinned: Flags, tolerance: float
) -> Descents:
    """The `pinned` entries stay as they are. One that is shared must be pinned in every group."""
    problem = batches.problems[0]
    seeds, costs = _refit(batches, sets, seeds, pinned | shared, tolerance)
    moving = shared & ~pinned[:, 0]
    settled = moving.sum(axis=1) == 0
    damping = np.zeros(len(sets))
    for _ in range(MOST_STEPS):
        rows = np.flatnonzero(~settled & np.isfinite(costs).all(axis=1))
        if not len(rows):
            break
        here = seeds.take(rows)
        projection = _projected(batches, sets[rows].ravel(), _flat(here), shared, pinned[rows].reshape(-1, len(shared)))
        factors = _triangle(projection.factors.reshape(len(rows), -1, shared.sum() + 1))
        norms = np.linalg.norm(projection.norms.reshape(len(rows), -1, shared.sum()), axis=1)
        room = np.stack([problem.lower - here.points[:, 0], problem.upper - here.points[:, 0]], axis=1)[:, :, shared]
        steps = np.array(
            [
                _step(*each, problem)
                for each in zip(factors, norms * moving[rows][:, shared], room, damping[rows], strict=True)
            ]
        )
        after = np.vecdot(factors[:, :, :-1], steps[:, None]) + factors[:, :, -1]
        promised = 0.5 * (np.vecdot(factors[:, :, -1], factors[:, :, -1]) - np.vecdot(after, after))
        total = costs[rows].sum(axis=1)
        settled[rows] = ~(promised > tolerance * total)
        moves = np.vecdot(projection.responses[:, :, :-1].reshape(*here.points.shape, -1), steps[:, None, None])
        points = moved(problem, here.points, moves)
        ends = (here.points[:, 0, shared] + steps).clip(problem.lower[shared], problem.upper[shared])
        ends = np.where(
            steps <= room[:, 0], problem.lower[shared], np.where(steps >= room[:, 1], problem.upper[shared], ends)
        )
        points[:, :, shared] = ends[:, None]
        tried, reached = _refit(batches, sets[rows], Seeds(points, here.lengths), pinned[rows] | shared, tolerance)
        ratios = np.nan_to_num((total - reached.sum(axis=1)) / promised, nan=-1.0)
        better = reached.sum(axis=1) < total
        settled[rows] |= ~better & (promised < np.sqrt(problem.model.precision) * total)  # it is lost in rounding
        seeds = seeds.put(rows[better], tried.take(better))
        costs[rows[better]] = reached[better]
        damping[rows] = np.where(
            ratios < 0.25,
            np.maximum(8.0 * damping[rows], FIRST_DAMPING),
            damping[rows] / np.where(ratios > 0.6, 10.0, 1.0),
        )
    return Descents(seeds, costs, settled)


def moved(problem: Problem, points: Floats, moves: Floats) -> Floats:
    """Within the bounds. A parameter that is not linear shrinks towards zero in place of just crossing it."""
    ratios = moves / points
    crossing = (ratios < -0.9) & (ratios > -100.0) & ~problem.linear
    return np.where(crossing, points * 0.1 * np.exp((ratios + 0.9).clip(-5.0, 0.0)), points + moves).clip(
        problem.lower, problem.upper
    )


def _triangle(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _flat(seeds: Seeds) -> Seeds:
    return Seeds._make(each.reshape(-1, each.shape[-1]) for each in seeds)


def _refit(batches: Batches, sets: Integers, seeds: Seeds, pinned: Flags, tolerance: float) -> tuple[Seeds, Floats]:
    ends, costs = batches.refit(sets.ravel(), _flat(seeds), pinned.reshape(sets.size, -1), tolerance)
    return Seeds._make(each.reshape(pinned.shape) for each in ends), costs.reshape(sets.shape)


def _step(factor: Floats, norms: Floats, room: Floats, damping: float, problem: Problem) -> Floats:
    """Parameters whose `norms` are zero stay. A ridge keeps the error of the derivatives from being followed."""
    step = np.zeros(len(norms))
    if (live := norms > 0).any():
        columns = factor[:, :-1][:, live] / norms[live]
        ridge = np.diag(np.sqrt(damping) * np.linalg.norm(columns, axis=0) + problem.model.precision**0.6)
        size = np.linalg.norm(factor[:, -1]) or 1.0
        scales = size / norms[live]
        found = lsq_linear(
            np.vstack([columns, ridge]), np.pad(-factor[:, -1] / size, (0, len(ridge))), room[:, live] / scales, "bvls"
        )
        step[live] = np.select([found.active_mask < 0, found.active_mask > 0], room[:, live], found.x * scales)
    return step


def _projected(batches: Batches, sets: Integers, seeds: Seeds, shared: Flags, pinned: Flags | None) -> Projection:
    """For a step, in which `pinned` parameters and those at a bound stay. With None, for the errors."""
    (count, n) = seeds.points.shape
    s = int(shared.sum())
    whole = Projection(
        np.zeros((count, s + 1, s + 1)), np.zeros((count, n, s + 1)), np.zeros((count, s)), Spread.unknown(count, n)
    )
    for places, problem in batches.parts(sets):
        part = seeds.take(places)
        free = problem.free
        curves, slopes = slopes_at(problem, part)
        residuals = problem.data.residuals(curves.copy())
        if pinned is None:
            columns = informative(problem, curves, slopes)
        else:
            slopes = problem.data.chain(slopes, curves)
            if problem.loss is not None:
                residuals, softening = problem.loss.soften(residuals)
                slopes *= softening
            stays = ~shared & (pinned[places] | (part.points <= problem.lower) | (part.points >= problem.upper))
            columns = np.moveaxis(slopes, 0, 1) * ~stays[:, free, None]
        own = columns[:, ~shared[free]]
        rest = np.concatenate([columns[:, shared[free]], residuals[:, None]], axis=1)
        spread = spread_from(
            own, np.linalg.norm(own, axis=2), _error(problem), part.lengths[:, free & ~shared], free & ~shared
        )
        basis = spread.roots[:, free & ~shared].mT @ own  # its rows are orthonormal, or zero
        shares = basis @ rest.mT
        left = np.pad(rest.mT - basis.mT @ shares, ((0, 0), (0, max(s + 1 - residuals.shape[1], 0)), (0, 0)))
        whole.factors[places] = _triangle(left)
        whole.responses[places] = -spread.roots @ shares
        whole.norms[places] = np.linalg.norm(rest[:, :-1], axis=2)
        whole.own.enter(places, spread)
    return whole


def _error(problem: Problem) -> float:
    """Of a column of differences, relative."""
    return float(min(problem.model.precision**0.55, 0.1))


def spread_together(batches: Batches, seeds: Seeds, shared: Flags) -> Spread:
    """For each group, with unit variance. The first s columns are the errors that the groups have in common."""
    s = int(shared.sum())
    factors, responses, norms, own = _projected(batches, np.arange(len(seeds.points)), seeds, shared, None)
    columns = _triangle(factors.reshape(-1, s + 1))[:, :-1].T
    norms = np.linalg.norm(norms, axis=0)
    common = spread_from(
        columns[None], norms[None], _error(batches.problems[0]), seeds.lengths[:1, shared], np.ones(s, bool)
    )
    responses = responses[:, :, :-1]
    responses[:, shared] = np.eye(s)
    roots, idle = (
        np.concatenate([responses @ both[0], alone[:, :, : len(shared) - s]], axis=2)
        for both, alone in ((common.roots, own.roots), (common.idle, own.idle))
    )
    dragged = np.linalg.norm(idle[:, :, :s], axis=2) > INVOLVED * np.linalg.norm(own.roots, axis=2) / np.sqrt(
        len(roots)
    )
    return Spread(roots, own.undetermined | dragged, idle)
