"""Looks over a box before the first noisy descent, since a small budget pays for only one or two descents.

Unless a few lines across the box show plainly that the function is convex, Bayesian optimisation picks the start.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.noise.landscape import Landscape
from gradswarm.engine.searches.prober import Prober, Script

MOST_VARIABLES = 12
MOST_POINTS = 300  # a fit takes time in proportion to their cube
POINTS_PER_VARIABLE = 25
LOUD_POINTS = 40  # the same, where a descent has little to gain
LOUD = 3e-3  # because the noise is above this share of the depth seen
SHARE = 0.7  # of the budget
LINES = 3
LINE_POINTS = 5
HIDING = 0.01  # of a line's range; noise above this could hide dents
DENT = 0.02  # of a line's range; a point this far above its neighbours' chord, beside the noise, is not convex
SCATTERED = 1.5  # points for each variable, anywhere in the box
BOLDEST = 10.0  # standard errors; a model of few samples underrates what it has not seen
BROAD = 0.75  # of the points are chosen over the whole box, and the rest in a close-up, whose model sees finer detail
NEIGHBOURS = 5  # points for each variable in a close-up
MARGIN = 1.2  # its reach, over the root mean square distance of the farthest of them in each variable
BOLD_NEARBY = 2.0
REDRAWS = 12  # candidates that change each one variable
CANDIDATES = 50  # of each other kind


class Overview(NamedTuple):
    points: Floats  # (count, d) scaled
    values: Floats
    start: Floats
    rugged: bool


def tape_needed(space: Space) -> int:
    d = len(space.free)
    return (MOST_POINTS + 50) * (d + 1) if d <= MOST_VARIABLES else 0


def suits(space: Space) -> bool:
    return len(space.free) <= MOST_VARIABLES and bool((space.upper - space.lower < 2.0).all())


def _is_dented(places: Floats, values: Floats, noise: float) -> bool:
    order = places.argsort()
    places, values = places[order], values[order]
    share = (places[1:-1] - places[:-2]) / (places[2:] - places[:-2])
    excess = values[1:-1] - (1.0 - share) * values[:-2] - share * values[2:]
    return bool((excess > 4.0 * noise + DENT * (np.median(values) - values.min())).any())


def _choose(landscape: Landscape, points: Floats, count: int, boldness: float, rng: np.random.Generator) -> Floats:
    """The most promising candidates, no two of them close together."""
    d = points.shape[1]
    ranked = points[landscape.smoothed.argsort()]
    redrawn = np.tile(ranked[0], (d, REDRAWS, 1))
    redrawn[np.arange(d), :, np.arange(d)] = (np.arange(REDRAWS) + rng.random((d, REDRAWS))) / REDRAWS
    parents = ranked[(len(ranked) * rng.random(CANDIDATES) ** 6).astype(int)]
    hops = parents + rng.normal(size=parents.shape) * 10.0 ** rng.uniform(-2.0, -0.7, (CANDIDATES, 1))
    first = np.concatenate([*redrawn, hops, rng.random((CANDIDATES // 2, d))]).clip(0.0, 1.0)
    promises = landscape.promise(first, boldness)

    # Then mixtures of each variable's best redraw, and small changes to the best candidate.
    best_redraws = redrawn[np.arange(d), promises[: d * REDRAWS].reshape(d, -1).argmin(axis=1), np.arange(d)]
    mixed = np.where(rng.random((CANDIDATES // 2, d)) < 0.5, best_redraws, ranked[0])
    nudged = first[promises.argmin()] + 0.03 * rng.normal(size=mixed.shape) * (rng.random(mixed.shape) < 0.5)
    second = np.concatenate([mixed, nudged]).clip(0.0, 1.0)
    candidates = np.concatenate([first, second])
    promises = np.concatenate([promises, landscape.promise(second, boldness)])
    chosen = []
    for _ in range(count):
        chosen.append(candidates[promises.argmin()])
        promises += 1e3 * (abs(candidates - chosen[-1]).max(axis=1) < 0.1)
    return np.array(chosen)


def _close_up(points: Floats, best: Floats) -> tuple[Integers, Floats, Floats]:
    """The points nearest to the best, and the lower corner and the sides of a box about it that holds most of them."""
    distances = np.sqrt(np.mean((points - best) ** 2, axis=1))
    near = distances.argsort(kind="stable")[: NEIGHBOURS * (len(best) + 1)]
    reach = max(MARGIN * distances[near[-1]], 0.01)
    corner = np.maximum(best - reach, 0.0)
    return near, corner, np.minimum(best + reach, 1.0) - corner


def look_over(
    prober: Prober,
    space: Space,
    x: Floats,
    value: float,
    noise: float,
    budget: int,
    batch: int,
    offer: Callable[..., None],
) -> Script[Overview]:
    """`offer` is told the best point so far, its value and that value's error."""
    rng = prober.generator()
    d = len(x)
    widths = space.upper - space.lower
    most = int(min(SHARE * budget, POINTS_PER_VARIABLE * (d + 1), MOST_POINTS))
    points = np.zeros((0, d))  # in the unit cube
    values = np.zeros(0)

    def scaled(shares: Floats) -> Floats:
        places = space.lower + shares * widths
        return np.where(space.integer, np.round(places * space.scale) / space.scale, places)

    def evaluate(shares: Floats) -> Script[None]:
        nonlocal points, values
        places = prober.keep(scaled(shares).ravel()).reshape(-1, d)
        values = np.r_[values, (yield from prober.values(places))]
        points = np.r_[points, (places - space.lower) / widths]

    best = (x - space.lower) / widths
    rugged = False
    for i in np.resize(rng.permutation(d), LINES):
        if rugged or len(values) + LINE_POINTS > most:
            break
        line = np.tile(best, (LINE_POINTS, 1))
        line[:, i] = (np.arange(LINE_POINTS) + rng.uniform(0.1, 0.9, LINE_POINTS)) / LINE_POINTS
        yield from evaluate(line)
        seen = values[-LINE_POINTS:]
        rugged = bool(noise > HIDING * np.ptp(seen)) or _is_dented(points[-LINE_POINTS:, i], seen, noise)
        if values.min() < value - 2.0 * noise:
            best = points[values.argmin()]
            if not prober.replaying:
                offer(scaled(best), values.min(), noise)
    if not rugged or values.min() == math.inf:
        return Overview(scaled(points), values, scaled(best), False)

    count = min(int(SCATTERED * (d + 1)), most - len(values))
    strata = rng.permuted(np.tile(np.arange(count), (d, 1)), axis=1).T
    yield from evaluate(
        np.r_[[(x - space.lower) / widths, np.full(d, 0.5)], (strata + rng.random((count, d))) / max(count, 1)]
    )
    landscape = Landscape(noise)
    first = len(values)
    if noise > LOUD * (np.median(values) - values.min()):
        most = int(min(SHARE * budget, LOUD_POINTS * (d + 1), MOST_POINTS))
    while True:
        closing = len(values) > max(BROAD * most, first)
        near, corner, sides = _close_up(points, best) if closing else (np.arange(len(values)), 0.0, 1.0)
        framed = (points[near] - corner) / sides
        landscape.fit(framed, values[near])
        lowest = np.where(values[near] < math.inf, landscape.smoothed, math.inf).argmin()
        best = points[near[lowest]]
        if not prober.replaying:
            offer(scaled(best), landscape.smoothed[lowest], landscape.error)
        left = most - len(values)
        if left <= 0:
            return Overview(scaled(points), values, scaled(best), True)
        boldness = rng.random() * (BOLD_NEARBY if closing else BOLDEST)
        count = min(max(batch, 1 + len(values) // 50), left)
        yield from evaluate(corner + sides * _choose(landscape, framed, count, boldness, rng))
