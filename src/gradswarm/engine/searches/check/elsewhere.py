"""Looks where descents seldom go, for a pole or a cliff: across the box, beside its faces and 0, and far away.

It passes no verdict. Only a lower value counts, and the ledger keeps that if it is feasible.
"""

import itertools
import math

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.space import Space, within
from gradswarm.engine.searches.check.afar import OPEN
from gradswarm.engine.searches.prober import Prober, Script

MOST_LINES = 8
LINE_COST = 40  # probes of the allowance for each further one
SPAN = 3.0  # of a line to each side of the answer, in natural sizes, where no bound is near
MARGIN = 0.05  # of its length at most, by which each end stands off its corner
DIFFERENCE = np.array([1.0, -6.0, 15.0, -20.0, 15.0, -6.0, 1.0])  # the sixth, which is blind to a smooth trend
PLACES = np.linspace(0.0, 1.0, len(DIFFERENCE))[:, None]
SHARPENING = 1.5  # of that at each halving: a pole's doubles, a jump's stays level and all others shrink
LUCK = 0.1  # a sample may have fallen near the pole from the first
MOST_HALVINGS = 40
FARTHER = 8.0  # times the gap that is first left to a bound, or to 0
BESIDE = 0.997  # times that gap, where rounding errors are quite other ones
SMOOTH = 0.04  # of the fall to the gap; even a 12th power goes on to fall less than this
UNSLOWED = 0.7  # of that fall, over the next such factor: a logarithm's is as much again, and a slope's an eighth
PLUNGE = 100.0  # times the mean slope from the answer to a corner
SCALE_FREE = 1e-4  # of the value; if halving the variables changes it by less, only their ratios matter
STRIDE = 10.0  # over the last; an exponential that is hidden at one does not overflow at the next
MOST_STRIDES = 13
FARTHEST = 1e3  # stride that is taken on no evidence
FAINT = 1e-9  # a change in the growth of the rise that rounding may cause
SETTLED = 1e-3  # a change in it that lower powers may be left to cause
EXPLOSIVE = 1e8  # a rise that grows by more over one stride may soon overflow


def look_elsewhere(
    prober: Prober, space: Space, x: Floats, value: float, precision: float, reach: float, allowance: float
) -> Script[Floats | None]:
    """Along random diagonals, whose ends are near opposite corners. `reach` is how far it is safe to call.

    Returns any far point to which the objective falls beyond a rise, feasible or not.
    """
    rng = prober.generator()
    bounds = np.array([space.lower, space.upper]) - x
    yield from _look_at_zero(prober, space, x, value, precision, rng)
    for _ in range(MOST_LINES):
        shares = rng.uniform(0.2, 1.0, (3, len(x)))
        ways = np.where(shares[2] < 0.6, bounds, bounds[::-1])  # (2, d) from `x` to each end
        is_open = abs(ways) > OPEN
        rays = np.sign(ways) * is_open
        faces = np.where(is_open | space.integer, 0.0, ways)
        ends = within(space, x + faces + SPAN * ~space.integer * rays)
        inward = shares[:2] * (ends[::-1] - ends)
        halvings = yield from _close_in(prober, ends + MARGIN * inward, precision)
        if faces.any():
            yield from _approach(prober, x + faces, inward * ~is_open, value, precision)
        if rays.any():
            lead = yield from _stride_out(prober, space, x, rays * shares[:2], value, reach)
            if lead is not None:
                return lead
        allowance -= LINE_COST + halvings * len(DIFFERENCE)
        if allowance < 0.0:
            break
    return None


def _look_at_zero(
    prober: Prober, space: Space, x: Floats, value: float, precision: float, rng: np.random.Generator
) -> Script[None]:
    """Formulas have their poles there more than anywhere else.

    One that only depends on ratios has a 0 over 0 instead, and a guard against that may make a low value of no use.
    """
    straddling = (space.lower < 0.0) & (space.upper > 0.0) & (space.upper - space.lower < OPEN) & ~space.integer
    if not straddling.any():
        return
    inward = straddling * rng.uniform(0.2, 1.0, len(x)) * np.where(space.upper > -space.lower, 1.0, -1.0)
    *_, halved = yield from prober.probe(x - 0.5 * x * straddling)
    if not abs(halved - value) <= SCALE_FREE * abs(value):
        yield from _approach(prober, (x * ~straddling)[None], inward[None], value, precision)


def _close_in(prober: Prober, ends: Floats, precision: float) -> Script[int]:
    """Halves the spacing about the roughest stretch of a line, while that grows rougher. Returns how many times."""
    points = ends[0] + PLACES * (ends[1] - ends[0])
    heights = yield from prober.objectives(points)
    roughness = abs(DIFFERENCE @ heights)
    least = max(LUCK * roughness, 1e3 * precision * abs(heights).max())
    ceiling = heights.max()  # a stretch that lies wholly above this is on the way up a barrier
    for halvings in range(MOST_HALVINGS):
        if not least < roughness < math.inf or heights.min() > ceiling:
            return halvings
        points = points.repeat(2, axis=0)
        points = 0.5 * (points[:-1] + points[1:])
        heights = heights.repeat(2)[:-1]
        heights[1::2] = yield from prober.objectives(points[1::2])
        differences = abs(np.correlate(heights, DIFFERENCE))
        first = differences.argmax()
        points = points[first : first + len(DIFFERENCE)]
        heights = heights[first : first + len(DIFFERENCE)]
        roughness = differences[first]
        least *= SHARPENING
    return MOST_HALVINGS


def _approach(prober: Prober, places: Floats, inward: Floats, value: float, precision: float) -> Script[None]:
    """Goes right up to each place only if the ground falls there as into a pole, and onto it only if it plunges.

    A function may well fail on a bound. And beside a 0 over 0, as in (exp(x) - 1 - x) / x**2, its values are nonsense.
    """
    gap = math.sqrt(32.0 * precision)
    heights = yield from prober.values(np.concatenate([places + FARTHER * gap * inward, places + gap * inward]))
    for place, way, far, near in zip(places, inward, *heights.reshape(2, -1).tolist(), strict=True):
        rounding = PLUNGE * precision * abs(near)
        if not far - near > rounding:
            continue
        _, beside, _ = yield from prober.probe(place + BESIDE * gap * way)
        if not 0.0 <= near - beside < SMOOTH * (far - near):
            continue
        _, nearer, _ = yield from prober.probe(place + gap / FARTHER * way)
        if not near - nearer > UNSLOWED * (far - near):
            continue
        _, nearest, _ = yield from prober.probe(place + gap**2 * way)
        if near - nearest > PLUNGE * gap * abs(near - value) + rounding:
            yield from prober.probe(place)


def _stride_out(
    prober: Prober, space: Space, x: Floats, rays: Floats, value: float, reach: float
) -> Script[Floats | None]:
    rises: list[list[float]] = [[] for _ in rays]
    for count in range(MOST_STRIDES):
        going = [k for k in range(len(rays)) if _is_worth_a_stride(rises[k], reach)]
        if not going:
            break
        points = within(space, x + STRIDE**count * rays.take(going, axis=0))
        heights = yield from prober.objectives(points)
        for k, point, height in zip(going, points, heights.tolist(), strict=True):
            if rises[k] and height < value - rises[k][-1]:
                return np.asarray(point)
            rises[k].append(height - value)
    return None


def _is_worth_a_stride(rises: list[float], reach: float) -> bool:
    """Beyond the range of draws it is only while a higher power may be taking over.

    The rise then flags ever more. Until its own power has settled, the fading of lower ones may hide that.
    """
    if rises and not 0.0 < rises[-1] < math.inf:
        return False
    stride = STRIDE ** len(rises)
    growths = [after / before for before, after in itertools.pairwise(rises)]
    if not growths:
        return stride <= reach
    if stride <= FARTHEST:
        return growths[-1] < EXPLOSIVE
    first, second, last = growths[-3:]
    flagging = second * second > last * max(first, (1.0 + FAINT) * second)
    unsettled = last > STRIDE and abs(last - second) > SETTLED * last
    return last < EXPLOSIVE and (flagging or unsettled)
