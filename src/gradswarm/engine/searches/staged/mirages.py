"""Fences off far ground that is only lower than a real minimum because the function's arithmetic breaks down there.

A likelihood in the logarithm of a shape parameter subtracts numbers near 1e18 when that logarithm is 40, and what
is left is a lottery. Its luckiest draw is far below the true minimum, where the function is smooth.
"""

import math

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.engine.protocol.ledger import Ledger, best_point, fence_off
from gradswarm.engine.protocol.space import Space, to_scaled, within
from gradswarm.engine.searches.check.abyss import find_brink
from gradswarm.engine.searches.prober import Prober, Script
from gradswarm.engine.searches.swarm.helm import Helm

SHORT = 0.45  # the power of the precision that makes a step, as a share of each variable's size
SIZES = (0.01, 100.0)  # that count, in natural sizes; far out, real ripples are as short as ever
LADDER = np.array([-200.0, -80.0, -31.0, -13.0, -5.0, -2.0, -1.0, 0.0, 1.0, 2.0, 5.0, 13.0, 31.0, 80.0, 200.0])  # steps
STRAIGHT = np.linspace(0.0, 200.0, 4)
TURNS = 3  # between rising and falling on the ladder, where a well has one, and so has a jump
LUCK = 3.0  # times a lottery's spread, by which a search's luckiest draw may lie below the highest on a ladder
SMOOTH = 1e-3  # of a mirage's lead, or of its spread if that is less
TRIFLE = 1e-6  # of the fall to a minimum; a lead of less does no harm
MOST_HALVINGS = 12

Landmark = tuple[Floats, float]
"""A point and its value."""


class Mirages:
    def __init__(self, prober: Prober, swarm: Helm, space: Space, ledger: Ledger) -> None:
        self._prober = prober
        self._swarm = swarm
        self._space = space
        self._ledger = ledger

    @property
    def _open(self) -> Flags:
        return (self._space.upper - self._space.lower > 2.0) & ~self._space.integer

    def is_suspect(self, faltered: bool) -> bool:
        """A best point at which a descent has converged is not, unless one has `faltered` since."""
        account = self._ledger.account[0]
        noisy, value = self._prober.keep([account["noisy"], account["best"]])
        return not noisy and self._swarm.has_landed() and (faltered or not self._swarm.has_settled_at(value))

    def dispel_lottery(self) -> Script[bool]:
        """Returns whether the best point was a lucky draw of one. The search then begins again."""
        x = self._prober.keep(best_point(self._ledger, self._space))
        if not self._distance(x) > 1.0:
            return False
        value, first = self._prober.keep([self._ledger.account["best"][0], self._ledger.history[0, 1]])
        landmarks = [*self._nearer_minima(x), (self._space.start, first)]
        landmarks = [(point, depth) for point, depth in landmarks if depth - value > TRIFLE * (first - depth)]
        if not landmarks:
            return False
        ladder = yield from self._along(x, x, LADDER)
        for point, depth in landmarks:
            heights = np.where(np.isfinite(ladder), ladder, depth)
            rises = np.diff(heights)
            turns = np.count_nonzero(np.diff(np.sign(rises[rises != 0.0])))
            spread = np.ptp(heights)
            lucky = turns >= TURNS and heights.max() + LUCK * spread >= depth
            if lucky and (yield from self._fence(point, x, SMOOTH * min(spread, depth - value))):
                return True
        return False

    def dispel_stairs(self) -> Script[bool]:
        """The same for those before an underflow, which may dip below a minimum."""
        ledger = self._ledger
        for point, depth in self._nearer_minima(to_scaled(self._space, ledger.abyss_x[self._space.free])):
            brink = yield from find_brink(self._prober, self._space, ledger, point)
            far = self._distance(brink.point) > np.maximum(2.0 * self._distance(point), 1.0)
            lucky = brink.underflow and depth - brink.lowest < min(brink.highest - depth, LUCK * brink.step)
            if far and lucky and (yield from self._fence(point, brink.point, SMOOTH * brink.step)):
                return True
        return False

    def _distance(self, points: Floats) -> Floats:
        return np.asarray(abs((points - self._space.start) * self._open).max(axis=-1))

    def _nearer_minima(self, x: Floats) -> list[Landmark]:
        """Of those under half as far from the start, the lowest, and the nearest in case that is a mirage too."""
        points, depths = self._swarm.feasible_minima()
        distances = self._distance(points)
        nearer = np.flatnonzero(distances < 0.5 * self._distance(x))
        if not len(nearer):
            return []
        chosen = dict.fromkeys([nearer[depths[nearer].argmin()], nearer[distances[nearer].argmin()]])
        return [(points[k], depths[k]) for k in chosen]

    def _along(self, point: Floats, mirage: Floats, rungs: Floats) -> Script[Floats]:
        """Steps are sized at the mirage, so that ripples which are too short for them are so everywhere."""
        shares = self._prober.generator().uniform(0.5, 1.0, len(point)) * ~self._space.integer
        step = shares * np.clip(abs(mirage), *SIZES) * self._prober.requests.precision[0] ** SHORT
        return self._prober.objectives(within(self._space, point + np.outer(rungs, step)))

    def _is_smooth(self, point: Floats, mirage: Floats, calm: float) -> Script[bool]:
        heights = yield from self._along(point, mirage, STRAIGHT)
        return bool(abs(np.diff(heights, len(STRAIGHT) - 1)[0]) < calm)

    def _fence(self, minimum: Floats, mirage: Floats, calm: float) -> Script[bool]:
        """At most half way, on smooth ground, in the variables that make most of the way. `minimum` must be smooth."""
        if not (yield from self._is_smooth(minimum, mirage, calm)):
            return False
        way = mirage - minimum
        lengths = abs(way) * self._open
        share = 0.5 ** min(max(math.floor(math.log2(lengths.max())), 1), MOST_HALVINGS)
        while share < 0.5 and (yield from self._is_smooth(minimum + 2.0 * share * way, mirage, calm)):
            share *= 2.0
        edge = minimum + share * way * (lengths >= 0.5 * lengths.max())
        yield from self._prober.probe(minimum)
        fence_off(self._ledger, self._space, minimum, self._prober.requests.outputs[0], edge)
        self._swarm.restart(minimum, own_descents=True)
        return True
