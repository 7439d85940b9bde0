"""Checks a variable's scale against the function, where the bounds or the start make it doubtful.

People write 1e10 for "no bound" and 6e-17 for 0, but they also work in hertz and farads. Only the function can tell
which is meant, so a search with such numbers begins with a few evaluations along each doubtful variable.
"""

import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.requests import NEVER, Findings, Search, arrays_in
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status

FAR = 1e4  # a bound this many times a variable's size away may stand for none
ABSURD = 1e30  # and at this many, a value that is not finite is put down to overflow
TINY = 1e-9  # an unbounded start below this may stand for 0
MOST_VARIABLES = 1000  # doubtful ones that are checked
MOST_PROBES = 12  # for each
RUNNING = int(Status.RUNNING)

Probes = Generator[Floats, float, Any]  # yields the user's free variables, and is sent the value there


class GaugeState(NamedTuple):
    anchor: Floats  # (d,) the start, with 1 in place of a value that was drawn from a vast box
    values: Floats  # of the probes so far; a resumed run replays them
    asked: Integers  # (1,) probes, or -1 once the search has begun
    seed: Integers  # (1,)
    search: tuple[Any, ...]


def gauged(build: Callable[[np.random.Generator], Search], space: Space, rng: Any, drawn: bool) -> Search:
    """The search that `build` makes, behind a check if one is needed. `drawn` says that the user gave no start."""
    search = build(rng)
    anchor = space.x0[space.free]
    if space.scale.min() >= TINY and space.scale.max() / FAR < (1.0 if drawn else _sizes(anchor).min()):
        return search
    if drawn:
        unit = np.clip(1.0, space.user_lower, space.user_upper)
        anchor = np.where(_vast(space, unit), unit, anchor)
    doubtful = _vast(space, anchor).any() or _tiny(space).any()
    return _Gauged(search, build, space, anchor, rng) if doubtful else search


def _sizes(anchor: Floats) -> Floats:
    return np.where(anchor == 0, 1.0, np.abs(anchor))


def _vast(space: Space, anchor: Floats) -> Flags:
    """A box such as (1, 1e9) is taken to be meant: the search draws from all its decades."""
    with np.errstate(over="ignore"):
        ratio = space.scale / _sizes(anchor)
    return (ratio >= FAR) & ((space.user_lower <= 0) | (ratio >= FAR**4))


def _tiny(space: Space) -> Flags:
    return (space.scale < TINY) & (np.isinf(space.user_lower) | np.isinf(space.user_upper))


def _moved(point: Floats, i: int, distance: float) -> Floats:
    point = point.copy()
    point[i] += distance
    return point


def _stands_for_none(anchor: Floats, base: float, i: int, reach: float, size: float) -> Probes:
    """Whether the function changes close to the anchor, and does nothing new on the way out to a bound."""
    near = yield _moved(anchor, i, math.copysign(min(1e-4 * abs(reach), 1e9 * size), reach))
    if not abs(near - base) > 0.1 * abs(base):
        return False
    rises = np.zeros(4)
    for k in range(len(rises)):
        rises[k] = (yield _moved(anchor, i, 0.9 * reach / 5.0**k)) - base
    with np.errstate(all="ignore"):
        growth = np.log(rises[:-1] / rises[1:])
        one_power = np.ptp(growth) < 0.3
        level = np.abs(growth).max() < 0.15
    overflow = np.isinf(rises).all() or (rises[0] == math.inf and abs(reach) >= ABSURD * size)
    return bool(overflow or level or (one_power and rises[0] > 0))


def _felt_distance(anchor: Floats, base: float, i: int, step: float) -> Probes:
    """`step` if the function feels it at all, or never does. Otherwise the distance at which it plainly changes."""
    if not abs((yield _moved(anchor, i, step)) - base) <= 1e-13 * abs(base):
        return abs(step)
    for distance in np.geomspace(max(1e3 * abs(step), 1e-30), 1.0, 6):
        if abs((yield _moved(anchor, i, math.copysign(distance, step))) - base) > 1e-4 * abs(base):
            return distance
    return abs(step)


def _survey(space: Space, anchor: Floats) -> Probes:
    """Returns the scales, and the bounds that the search is to see, in the user's units."""
    scale = space.scale.copy()
    sides = np.array([space.user_lower, space.user_upper])
    sizes = _sizes(anchor)
    vast = _vast(space, anchor)
    base = yield anchor
    for i in np.flatnonzero(vast | _tiny(space))[:MOST_VARIABLES].tolist():
        if not vast[i]:
            scale[i] = yield from _felt_distance(anchor, base, i, scale[i] * (1 if np.isinf(sides[1, i]) else -1))
            continue
        reaches = {side: float(sides[side, i] - anchor[i]) for side in (0, 1)}
        far = [side for side, reach in reaches.items() if 0.1 * FAR * sizes[i] <= abs(reach) < math.inf]
        for side in far:
            if (yield from _stands_for_none(anchor, base, i, reaches[side], float(sizes[i]))):
                sides[side, i] *= math.inf
                scale[i] = max(sizes[i], 4.0 * space.integer[i])
    return scale, sides


class _Gauged:
    """Follows the `Search` protocol. The user's bounds still hold where the search no longer sees them."""

    def __init__(self, search: Search, build: Callable[[Any], Search], space: Space, anchor: Floats, rng: Any) -> None:
        self._search = search
        self._build = build
        self._space = space
        self.requests = search.requests
        values = np.zeros(1 + MOST_PROBES * min(len(anchor), MOST_VARIABLES))
        self.state = GaugeState(anchor, values, np.zeros(1, np.int64), rng.integers(2**62, size=1), search.state)
        self._asked = self.state.asked.data
        self._sent = 0
        self._probes: Probes | None = None

    def advance(self) -> int:
        if (asked := self._asked[0]) < 0:
            return self._search.advance()
        requests = self.requests
        values = self.state.values
        if asked:
            values[asked - 1] = requests.values[0, 0]
        if self._probes is None:
            self._probes = _survey(self._space, self.state.anchor)
            point = next(self._probes)
        try:
            for value in values[self._sent : asked].tolist():
                point = self._probes.send(value)
        except StopIteration as end:
            self._asked[0] = -1
            requests.wanted[0] = 0
            self._rescale(*end.value)
            return self._search.advance()
        self._sent = asked
        self._asked[0] = asked + 1
        requests.points[0, 0] = point / self._space.scale
        requests.wanted[0] = 1
        requests.gradient_below[0] = NEVER
        return RUNNING

    def findings(self) -> Findings:
        return self._search.findings()

    def _rescale(self, scale: Floats, sides: Floats) -> None:
        space = self._space
        if np.array_equal(scale, space.scale):
            return
        start = space.x0[space.free]
        space.x0[space.free] = start = np.where(np.abs(start) > FAR * scale, self.state.anchor, start)
        space.scale[:] = scale
        space.start[:] = start / scale
        (space.lower[:], space.upper[:]) = sides / scale
        fresh = dict(arrays_in(self._build(np.random.default_rng(self.state.seed)).state, ""))
        for name, array in arrays_in(self.state.search, ""):
            array[...] = fresh[name]
