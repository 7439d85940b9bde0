"""Of the parameters that draw one curve, chooses those that a person would write.

A width is positive, a phase lies within half a turn of zero, an epoch is the first among the samples, and peaks or
decays come in ascending order. Given a guess, the closest to it wins instead. Symmetries are found by trying them,
and each use of one is checked.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.models.ready import ready_in
from gradswarm.fitting.refine.turns import Turns
from gradswarm.fitting.stages import Problem, Seeds

NEIGHBOURS = 4  # parameters that change sign together, or move as a block, lie within this many places
MOST_PARAMETERS = 48  # the moves take memory that grows as their number cubed


class Moves(NamedTuple):
    """Move i takes a point p to `matrices[i] @ p`, and then adds half a turn to the parameters `turned[i]`."""

    matrices: Floats  # (count, n, n)
    turned: Flags  # (count, n)
    keys: Integers  # (count,) for a swap, the parameter that decides the order; otherwise -1
    cosmetic: Flags  # (count,) it changes no parameter's meaning: a sign, a phase or the order of whole terms

    def images(self, points: Floats, turns: Turns) -> Floats:
        """(points, count, n)"""
        return np.tensordot(points, self.matrices, (1, 2)) + self.turned * turns.sizes(points)[:, None] / 2


def tidy(problem: Problem, seeds: Seeds, turns: Turns, example: int = 0, cosmetic: bool = False) -> Seeds:
    """The symmetries are those of the data set `example`. With `cosmetic`, parameters keep their meanings."""
    wrapped = turns.wrapped(problem, seeds.points)
    if len(problem.free) > MOST_PARAMETERS or problem.linear[problem.free].all():
        return Seeds(wrapped, seeds.lengths)
    phases = turns.factors > 0
    specimen = wrapped[example : example + 1]
    moves = _moves(tuple(problem.free), tuple(problem.linear), tuple(phases))
    valid = problem.same_curves(turns.wrapped(problem, moves.images(specimen, turns)[0]), specimen)
    valid &= moves.cosmetic | (not cosmetic)
    if valid.sum() < 2:
        return Seeds(wrapped, seeds.lengths)
    moves = Moves._make(part[valid] for part in moves)
    points = wrapped.copy()
    lengths = seeds.lengths.copy()
    sets = np.arange(len(points))
    for _ in range(len(phases) ** 2 + 4):
        images = turns.wrapped(problem, moves.images(points[sets], turns))
        before, after = (
            _oddity(each, problem.guess, seeds.lengths[sets, None], problem.linear, phases)
            for each in (points[sets, None], images)
        )
        order = np.sign(points[sets][:, moves.keys] - images[:, np.arange(len(moves.keys)), moves.keys])
        gains = np.where(problem.holds(images), before - after, -1.0)
        gains += 1e-6 * order * (moves.keys >= 0)
        best = np.nan_to_num(gains).argmax(axis=1)
        rows = np.flatnonzero(gains[np.arange(len(sets)), best] > 1e-9)
        rows = rows[problem.same_curves(images[rows, best[rows]], points[sets[rows]])]
        if not len(rows):
            break
        sets = sets[rows]
        chosen = best[rows]
        points[sets] = images[rows, chosen]
        lengths[sets] = np.vecdot(np.abs(moves.matrices[chosen]), lengths[sets, None])
    if (points != wrapped).any():  # a faint term, heavily weighted, can escape the comparison of curves
        worse = ~(problem.costs(points) <= 1.0001 * problem.costs(wrapped) + problem.rounding)
        points[worse] = wrapped[worse]
        lengths[worse] = seeds.lengths[worse]
    return Seeds(points, lengths)


def as_quoted(problem: Problem, seeds: Seeds) -> Seeds:
    """A ready model has its own standard form, which holds unless a guess or a bound says otherwise."""
    if (model := ready_in(problem.model)) is None:
        return seeds
    points = seeds.points.copy()
    points[:, : len(model.names)] = model.standard(seeds.points)
    allowed = problem.holds(points) & ((points == seeds.points) | np.isnan(problem.guess)).all(axis=1)
    return seeds._replace(points=np.where(allowed[:, None], points, seeds.points))


def _oddity(points: Floats, guesses: Floats, lengths: Floats, linear: Flags, phases: Flags) -> Floats:
    apart = np.abs(points - guesses)
    distance = np.where(
        linear, 0.1 * apart / (np.abs(points) + np.abs(guesses) + 1e-300), np.log1p(apart / (lengths + 1e-300))
    )
    unusual = ((points < 0) & ~phases) * np.where(linear, 0.1, 1.0)
    return np.where(np.isnan(guesses), unusual, distance).sum(axis=-1)


@functools.lru_cache(maxsize=32)
def _moves(free: tuple[bool, ...], linear: tuple[bool, ...], phases: tuple[bool, ...]) -> Moves:
    """No change; changes of sign, with or without half a turn of a phase; reversed steps; and swaps of like terms."""
    n = len(free)
    rows = []
    places = [i for i in range(n) if free[i]]
    windows = [places[first : first + NEIGHBOURS] for first in range(len(places))]
    flips = {flip for window in windows for size in range(4) for flip in itertools.combinations(window, size)}
    flips |= {*itertools.combinations(places[:12], 2), tuple(places)}
    for flip in sorted(flips, key=lambda flip: (len(flip), flip)):
        signs = np.where(np.isin(np.arange(n), flip), -1.0, 1.0)
        turns = [i for i in places if phases[i] and flip and (i < 12 or min(abs(i - j) for j in flip) < NEIGHBOURS)]
        if not flip or turns or not all(linear[i] for i in flip):
            rows += [(np.diag(signs), np.arange(n) == i, -1, True) for i in [-1, *turns]]
    rows += [(matrix, np.zeros(n, bool), -1, True) for matrix in _reversals(places, linear)]
    for left, right in _swaps(places):
        keys = [i for i in left if not linear[i] and not phases[i]]
        if keys and all(linear[i] == linear[j] for i, j in zip(left, right, strict=True)):
            sources = np.arange(n)
            sources[left] = right
            sources[right] = left
            rows.append((np.eye(n)[sources], np.zeros(n, bool), keys[0], len(left) > 1))
    return Moves(*map(np.array, zip(*rows, strict=True)))


def _swaps(places: list[int]) -> list[tuple[list[int], list[int]]]:
    """Neighbouring blocks, as in (a1, t1, a2, t2), and neighbours at a stride, as in (a1, a2, t1, t2)."""
    swaps = []
    for first, size in itertools.product(range(len(places)), range(1, NEIGHBOURS + 1)):
        if first + 2 * size <= len(places):
            swaps.append((places[first : first + size], places[first + size : first + 2 * size]))
        for stride in range(2, NEIGHBOURS + 1):
            if size > 1 and first + 1 + stride * (size - 1) < len(places):
                swaps.append((places[first::stride][:size], places[first + 1 :: stride][:size]))
    return swaps


def _reversals(places: list[int], linear: tuple[bool, ...]) -> Iterator[Floats]:
    """A step that runs backwards is the same once its ends swap, or its height changes sign and moves its base."""
    levels = [i for i in places if linear[i]]
    shapes = [i for i in places if not linear[i]]
    for i, (height, base) in itertools.product(shapes, itertools.permutations(levels, 2)):
        if abs(i - height) < NEIGHBOURS and len(levels) <= NEIGHBOURS:
            for block in ([[0, 1], [1, 0]], [[-1, 0], [1, 1]], [[-1, 0], [-1, 1]]):
                matrix = np.eye(len(linear))
                matrix[i, i] = -1.0
                matrix[np.ix_([height, base], [height, base])] = block
                yield matrix
