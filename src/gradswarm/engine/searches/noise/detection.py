"""Measures noise along a short ray, when a descent has balked or stalled.

High differences of equally spaced values cancel whatever is smooth, and leave the noise (Moré and Wild, 2011). A kink
leaves something too, but that shrinks with the spacing, and noise does not.
"""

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
RUNGS = (1e-4, 1e-3, 1e-2)  # spacings at which a solver's jumps may show, all looked for away from any pole
UNEVEN = np.cumsum(np.sqrt([1.0, 0.5, 1.7, 0.7, 1.3, 0.3, 1.9, 1.1]))  # in spacings, so as not to beat with jumps
RESIDUALS = null_space(np.vander(UNEVEN, 4).T).T  # what no cubic explains, in parts as noisy as one value
LEVEL = 15.0  # roughness that changes by less than this over a tenfold spacing may be noise
SPARSE = 0.03  # of the relief; jumps that are few and larger than this are the shape of the function
BROKEN = 0.5  # of the roughness must be left after all the halvings,
SMOOTH = 3  # which end once it has been missing for this many
STAIRS = 1e-6 * 4.0 ** np.arange(10)  # distances at which to look for the edge of a flat step
HALVINGS = 10
MOST_POINTS = 80  # in one measurement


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


class _Ray:
    def __init__(self, prober: Prober, space: Space, x: Floats) -> None:
        self.prober = prober
        self.space = space
        self.x = x
        shares = prober.generator().uniform(0.5, 1.0, len(x)) / math.sqrt(min(len(x), 16))
        sizes = np.where(space.upper - space.lower < 2.0, 1.0, np.maximum(abs(x), 1.0))
        self.direction = np.where(space.upper - x < x - space.lower, -shares, shares) * sizes * ~space.integer
        self.relief = np.zeros(1)
        (self.precision,) = prober.keep(prober.requests.precision)

    def at(self, distances: Floats | list[float]) -> Script[Floats]:
        return self.prober.outputs(within(self.space, self.x + np.multiply.outer(distances, self.direction)))

    def rounding(self, outputs: Floats) -> Floats:
        return (30.0 if self.precision == SINGLE else 1e4) * self.precision * abs(outputs)

    def matters(self, sizes: Floats, outputs: Floats) -> Script[Floats]:
        """The sizes, with 0 for any that may be the rounding of larger terms. Differences are made to bear that."""
        sizes = np.where(sizes > self.rounding(outputs), sizes, 0.0)
        if not sizes.any():
            return sizes
        self.relief = np.fmin.reduce(abs((yield from self.at([WIDE, -WIDE])) - outputs), axis=0)
        return np.where(sizes < (1e-4 if self.precision == SINGLE else 1e-10) * self.relief, 0.0, sizes)


def _step_height(ray: _Ray, outputs: Floats) -> Script[float]:
    """Of the objective, which is flat where the ray begins, if it is flat again where it first changes."""
    for distance in STAIRS:
        value = (yield from ray.at([distance]))[0, 0]
        if abs(value - outputs[0]) > ray.rounding(outputs)[0]:
            flat = (yield from ray.at([1.001 * distance]))[0, 0] == value < math.inf
            return float(abs(value - outputs[0])) if flat else 0.0
    return 0.0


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


def _jumps(ray: _Ray) -> Script[Floats]:
    """The roughness that stays level from one spacing to the next, as that of an adaptive solver does."""
    finer = np.zeros(1)
    last = UNEVEN
    for spacing in RUNGS:
        distances = RUNGS[-1] + spacing * UNEVEN
        outputs = yield from ray.at(distances)
        roughness = np.nan_to_num(np.sqrt(np.mean((RESIDUALS @ (outputs - outputs[0])) ** 2, axis=0)), posinf=0.0)
        level = (roughness < LEVEL * finer) & (finer < LEVEL * roughness) & (finer > ray.rounding(outputs[0]))
        if spacing == RUNGS[-1]:
            level &= roughness < SPARSE * np.ptp(outputs, axis=0)
        if level.any():
            k = int(level.argmax())
            return level * np.sqrt(roughness) * np.sqrt(finer) * (yield from _is_broken(ray, last, k, finer[k]))
        finer = roughness
        last = distances
    return np.zeros(len(finer))


def measure_noise(prober: Prober, space: Space, x: Floats, thorough: bool) -> Script[Noise | None]:
    """None if the function is exact near `x`. Three points settle that, unless it is flat or `thorough` is set."""
    ray = _Ray(prober, space, x)
    fine = yield from ray.at(ASIDE + FINE * np.arange(3))
    if not np.isfinite(fine).all():
        return None
    outputs = (fine[0] + fine[1] + fine[2]) / 3.0
    sizes = yield from ray.matters(_roughness(fine, 2), outputs)
    if sizes.any():
        again = yield from ray.at(np.full(3 if ray.precision == SINGLE else 1, ASIDE))  # counts may repeat by chance
        random = bool((abs(again - fine[0]) > 1e-6 * sizes)[:, sizes > 0.0].any())
        finer = np.r_[fine[:1], (yield from ray.at(ASIDE + FINEST * np.arange(1, 1 if random else 4)))]
        spread = np.nan_to_num(np.std([*fine, *again, *finer[1:]], axis=0, ddof=1)) if random else _roughness(finer, 2)
        sizes = np.where((sizes > 0.0) & (spread > 0.01 * sizes), np.maximum(spread, 0.3 * sizes), 0.0)
        if sizes.any():
            return Noise(sizes, random, True, outputs, ray.relief[0])
    if fine[0, 0] == fine[1, 0] == fine[2, 0] and ray.direction.any():
        sizes[0] = (yield from _step_height(ray, outputs)) / math.sqrt(12.0)
        sizes = yield from ray.matters(sizes, outputs)
    if thorough and ray.direction.any() and not sizes.any():
        sizes = yield from ray.matters((yield from _jumps(ray)), outputs)
    return Noise(sizes, False, False, outputs, ray.relief[0]) if sizes.any() else None
