"""Measures noise along a short ray, when a descent has balked or stalled.

High differences of equally spaced values cancel whatever is smooth, and leave the noise (Moré and Wild, 2011). A kink
leaves something too, but that shrinks with the spacing, and noise does not.
"""

import enum
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import SINGLE
from gradswarm.engine.protocol.space import Space, within
from gradswarm.engine.searches.prober import Prober, Script

FINE = 1e-9  # a spacing, in each variable's size, over which nothing smooth can bend
FINEST = 1e-12  # and one at which noise must persist, in case a variable is on quite another scale
ASIDE = 1e-7  # where the ray begins, clear of any kink that the descent has settled on
WIDE = 0.03  # the distance over which the function's relief is measured
RUNGS = (1e-4, 1e-3, 1e-2)  # spacings at which a solver's jumps may show, first looked for away from any pole
UNEVEN = np.cumsum(np.sqrt([1.0, 0.5, 1.7, 0.7, 1.3, 0.3, 1.9, 1.1]))  # in spacings, so as not to beat with jumps
RESIDUALS = null_space(np.vander(UNEVEN, 4).T).T  # what no cubic explains, in parts as noisy as one value
LEVEL = 15.0  # roughness that changes by less than this over a tenfold spacing may be noise
SPARSE = 0.03  # of the relief; jumps that are few and larger than this are the shape of the function
BROKEN = 0.5  # of the roughness must be left after all the halvings,
SMOOTH = 3  # which end once it has been missing for this many
STAIRS = 1e-6 * 4.0 ** np.arange(10)  # distances at which to look for the edge of a flat step
ATTEMPTS = 4
REPEATS = 3  # of the two sides of a step
WHOLE_REPEATS = 9  # and where their values are whole numbers, as an event's are
HALVINGS = 10
STEADY = 4  # of them in a row, through which a jump keeps its height
GLANCE = 5e-4  # a spacing over which a smooth function is a parabola, and a solver may well jump
ASKEW = 0.1  # of their size; parabolas that differ by more are not the same
MOST_POINTS = 100  # in one measurement


class Look(enum.Enum):
    """How far a measurement goes in looking for jumps."""

    BRIEF = enum.auto()  # not at all
    WARY = enum.auto()  # two points show whether to look closely
    CLOSE = enum.auto()
    AGAIN = enum.auto()  # closely, even if a finer error has been found, which may be the least of it


class Noise(NamedTuple):
    sizes: Floats  # (m,) the standard deviation of each output, or 0
    random: bool
    grainy: bool  # the least move gives a new error
    outputs: Floats  # (m,) their mean near the point
    relief: float  # the objective's change over the distance `WIDE`


def _roughness(outputs: Floats, order: int) -> Floats:
    """The noise that each output's differences of this order imply. A lone jump or kink does not move the median."""
    for _ in range(order):
        outputs = outputs[1:] - outputs[:-1]
    differences = abs(outputs)
    differences.sort(axis=0)
    middle = differences[(len(differences) - 1) // 2] + differences[len(differences) // 2]  # np.median is far slower
    return np.where(differences[-1] < math.inf, 0.75 * middle / math.sqrt(math.comb(2 * order, order)), 0.0)


def _unexplained(outputs: Floats) -> Floats:
    """The noise in outputs at the `UNEVEN` distances, if the rest of them is a cubic."""
    return np.nan_to_num(np.sqrt(np.mean((RESIDUALS @ (outputs - outputs[0])) ** 2, axis=0)), posinf=0.0)


class _Ray:
    def __init__(self, prober: Prober, space: Space, x: Floats, precision: float) -> None:
        self.prober = prober
        self.space = space
        self.x = x
        shares = prober.generator().uniform(0.5, 1.0, len(x)) / math.sqrt(min(len(x), 16))
        sizes = np.where(space.upper - space.lower < 2.0, 1.0, np.maximum(abs(x), 1.0))
        self.direction = np.where(space.upper - x < x - space.lower, -shares, shares) * sizes * ~space.integer
        self.relief = np.zeros(1)
        (self.precision,) = prober.keep([precision])

    def at(self, distances: Floats | list[float]) -> Script[Floats]:
        return self.prober.outputs(within(self.space, self.x + np.multiply.outer(distances, self.direction)))

    def insist(self, distances: Floats) -> Script[Floats]:
        """Asks again for those that fail, as calls may at random. Several that all fail are past an edge."""
        outputs = (yield from self.at(distances)).copy()
        for _ in range(ATTEMPTS):
            failed = ~np.isfinite(outputs).all(axis=1)
            if not failed.any() or failed.sum() > 2:
                break
            outputs[failed] = yield from self.at(distances[failed])
        return outputs

    def rounding(self, outputs: Floats) -> Floats:
        return (30.0 if self.precision == SINGLE else 1e4) * self.precision * abs(outputs)

    def matters(self, sizes: Floats, outputs: Floats) -> Script[Floats]:
        """The sizes, with 0 for any that may be the rounding of larger terms. Differences are made to bear that."""
        sizes = np.where(sizes > self.rounding(outputs), sizes, 0.0)
        if not sizes.any():
            return sizes
        self.relief = np.fmin.reduce(abs((yield from self.at([WIDE, -WIDE])) - outputs), axis=0)
        return np.where(sizes < (1e-4 if self.precision == SINGLE else 1e-10) * self.relief, 0.0, sizes)


def _is_drawn(ray: _Ray, distances: Floats, outputs: Floats) -> Script[bool]:
    """Whether points fail to give their outputs again. It takes several, since counts may repeat by chance."""
    for distance, before in zip(distances, outputs, strict=True):
        again = (yield from ray.at([distance]))[0]
        if np.isfinite(again).all() and (abs(again - before) > ray.rounding(before)).any():
            return True
    return False


def _grain(ray: _Ray, fine: Floats, sizes: Floats) -> Script[tuple[Floats, bool]]:
    """The sizes of errors that persist on a finer scale, and whether they are random."""
    again = yield from ray.insist(np.array([ASIDE]))
    random = bool((abs(again - fine[0]) > 1e-6 * sizes)[:, sizes > 0.0].any())
    finer = np.r_[fine[:1], (yield from ray.at(ASIDE + FINEST * np.arange(1, 1 if random else 4)))]
    seen = np.r_[fine, finer[1:]]
    k = int(sizes.astype(bool).argmax())
    if not random and len(np.unique(seen[:, k])) < len(seen):  # only values that are few can tie
        extremes = np.resize([fine[:, k].argmin(), fine[:, k].argmax()], WHOLE_REPEATS)
        random = yield from _is_drawn(ray, ASIDE + FINE * extremes, fine[extremes])
    spread = np.nan_to_num(np.std([*seen, *again], axis=0, ddof=1)) if random else _roughness(finer, 2)
    return np.where((sizes > 0.0) & (spread > 0.01 * sizes), np.maximum(spread, 0.3 * sizes), 0.0), random


def _first_change(ray: _Ray, first: Floats) -> Script[tuple[float, Floats] | None]:
    """The distance and the outputs at which an objective that is flat where the ray begins is so no more."""
    for distance in STAIRS:
        outputs = (yield from ray.at([distance]))[0]
        if abs(outputs[0] - first[0]) > ray.rounding(first)[0]:
            return distance, outputs
    return None


def _step(ray: _Ray, first: Floats, distance: float, outputs: Floats) -> Script[tuple[float, bool]]:
    """The noise that this change implies, and whether it is random. It is a step if it repeats, and is flat beyond."""
    height = float(abs(outputs[0] - first[0]))
    beyond = (yield from ray.at([1.001 * distance]))[0, 0]
    if height == math.inf or beyond not in (first[0], outputs[0]):
        return 0.0, False
    sides = np.arange(REPEATS if outputs[0] % 1.0 or first[0] % 1.0 else WHOLE_REPEATS) % 2
    if (yield from _is_drawn(ray, np.array([distance, ASIDE])[sides], np.array([outputs, first])[sides])):
        return 0.5 * height, True
    return height / math.sqrt(12.0) if beyond == outputs[0] else 0.0, False


def _is_broken(ray: _Ray, distances: Floats, k: int, roughness: float) -> Script[bool]:
    """Whether an output's roughest stretch stays rough as it is halved again and again. Ripples and kinks do not."""
    distances = np.linspace(distances[0], distances[-1], 5)
    values = (yield from ray.at(distances))[:, k]
    smooth = 0
    for _ in range(HALVINGS):
        bends = np.diff(values, 2)
        start = int(abs(bends - np.median(bends)).argmax())
        distances = np.linspace(distances[start], distances[start + 2], 5)
        between = yield from ray.at(distances[1::2])
        values = np.insert(values[start : start + 3], [1, 2], between[:, k])
        smooth = 0 if abs(np.diff(values, 3)).max() > BROKEN * roughness else smooth + 1
        if smooth == SMOOTH:
            break
    return not smooth


def _jumps(ray: _Ray, look: Look) -> Script[Floats]:
    """The roughness that stays level from one spacing to the next, as that of an adaptive solver does."""
    start = 0.0 if look == Look.AGAIN else RUNGS[-1]
    finer = np.zeros(1)
    last = UNEVEN
    for spacing in RUNGS:
        distances = start + spacing * UNEVEN
        outputs = yield from ray.at(distances)
        roughness = _unexplained(outputs)
        level = (roughness < LEVEL * finer) & (finer < LEVEL * roughness) & (finer > ray.rounding(outputs[0]))
        if spacing == RUNGS[-1]:
            level &= roughness < SPARSE * np.ptp(outputs, axis=0)
        if level.any():
            k = int(level.argmax())
            broken = yield from _is_broken(ray, last, k, finer[k])
            return np.where(level & broken, np.sqrt(roughness) * np.sqrt(finer), 0.0)
        finer = roughness
        last = distances
    return np.zeros(len(finer))


def _height_of_jump(ray: _Ray, k: int, slope: float, ends: Floats, values: Floats) -> Script[float]:
    """Halves a stretch towards the first change that the slope does not explain. A jump's stops shrinking."""
    left, right = ends
    before, after = values - slope * ends
    steady = fading = 0
    while steady < STEADY and fading < STEADY and right - left > 4.0 * FINE:
        whole = abs(after - before)
        middle = 0.5 * (left + right)
        between = (yield from ray.at([middle]))[0, k] - slope * middle
        if abs(between - before) > 0.3 * whole:
            right, after = middle, between
        else:
            left, before = middle, between
        steady = steady + 1 if abs(abs(after - before) - whole) < 0.1 * whole else 0
        fading += not steady and left > ends[0]
    return float(abs(after - before)) if steady == STEADY else 0.0


def _dense_jumps(ray: _Ray, fine: Floats) -> Script[Floats]:
    """Looks on only if two points fit no parabola with the slope of the `fine` ones, which is rare without jumps."""
    slopes = (fine[2] - fine[0]) / (2.0 * FINE)
    near, far = yield from ray.at(ASIDE + GLANCE * np.array([1.0, 2.0]))
    bends = np.array([near - fine[0] - slopes * GLANCE, 0.25 * (far - fine[0] - slopes * 2.0 * GLANCE)])
    rounding = 10.0 * ray.precision * abs(fine[0]) * GLANCE / FINE
    askew = abs(bends[0] - bends[1]) > ASKEW * abs(bends).max(axis=0) + rounding
    k = int(askew.argmax())
    reach, end = (GLANCE, near[k]) if abs(bends[0, k]) > abs(bends[1, k]) else (2.0 * GLANCE, far[k])
    ends = ASIDE + np.array([0.0, reach])
    height = askew[k] and (yield from _height_of_jump(ray, k, slopes[k], ends, np.array([fine[0, k], end])))
    if not height:
        return np.zeros(len(slopes))
    roughness = _unexplained((yield from ray.at(RUNGS[-1] + 2.0 * GLANCE * UNEVEN)))
    dense = height / LEVEL < roughness[k] < LEVEL * height  # a lone wall is no noise
    roughness[k] = max(roughness[k], height / 3.0)  # so few points may miss most of it
    return np.where(askew & dense, roughness, 0.0)


def measure_noise(prober: Prober, space: Space, x: Floats, look: Look, precision: float) -> Script[Noise | None]:
    """None if the function is exact near `x`. Three points settle that, unless it is flat or may have jumps."""
    ray = _Ray(prober, space, x, precision)
    fine = yield from ray.insist(ASIDE + FINE * np.arange(3))
    if not np.isfinite(fine).all():
        return None
    outputs = (fine[0] + fine[1] + fine[2]) / 3.0
    sizes = yield from ray.matters(_roughness(fine, 2), outputs)
    if sizes.any():
        sizes, random = yield from _grain(ray, fine, sizes)
        if sizes.any():
            if look == Look.AGAIN and not random:
                sizes = np.maximum(sizes, (yield from _jumps(ray, look)))
            return Noise(sizes, random, True, outputs, ray.relief[0])
    if fine[0, 0] == fine[1, 0] == fine[2, 0] and ray.direction.any():
        change = yield from _first_change(ray, fine[0])
        if change is None and len(sizes) == 1:
            return None
        sizes[0], random = (yield from _step(ray, fine[0], *change)) if change else (0.0, False)
        sizes = yield from ray.matters(sizes, outputs)
        if sizes.any():
            return Noise(sizes, random, random, outputs, ray.relief[0])
    if look != Look.BRIEF and ray.direction.any():
        jumps = _dense_jumps(ray, fine) if look == Look.WARY else _jumps(ray, look)
        sizes = yield from ray.matters((yield from jumps), outputs)
    return Noise(sizes, False, False, outputs, ray.relief[0]) if sizes.any() else None
