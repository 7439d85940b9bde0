"""Measures the inverse Hessian at a point, from values alone and in any units."""

import math

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import Findings, new_requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.prober import Prober, Script

RUNGS = 16  # step lengths tried along an axis, each a quarter of the last, or half near the noise
AGREED = 1e-3  # two lengths whose curvatures are this close leave the shorter one's error 15 times smaller
TRUSTED = 0.3  # an axis whose curvatures never come this close has none that can be measured
SKEWED = 100.0  # a condition number at which errors grow enough to measure again, along the principal axes
CLEAR = 100.0  # times the noise, which leaves a second difference an error of 2.5%
WIDTH = 256  # points asked for at once


def most_evaluations(variables: int) -> int:
    return 1 + 2 * variables * (variables - 1 + 2 * RUNGS)


class HessianSearch:
    """Follows the `Search` protocol, and looks about `space.start`. It leaves its answer, scaled, in `inverse`.

    That is NaN for a variable with no curvature to measure: an integer, one on a bound, or one that has no effect.
    If noise hides a variable's curvature all is NaN, since leaving it out would understate the others' errors.
    """

    def __init__(self, space: Space, noise: float) -> None:
        d = len(space.free)
        self.requests = new_requests(1, WIDTH, d)
        self.inverse = np.full((d, d), np.nan)
        self._space = space
        self._faint = CLEAR * noise
        self._prober = Prober(self.requests, most_evaluations(d), np.random.default_rng(0))
        self.state = self._prober.tape

    def advance(self) -> int:
        status = self._prober.tick(self._measure)
        return Status.RUNNING if status is None else status

    def findings(self) -> Findings:
        return Findings(np.zeros((0, len(self.inverse))), np.zeros(0), np.zeros(0, np.int64), 0, 0)

    def _measure(self) -> Script[int]:
        x = self._space.start
        (self._value,) = yield from self._prober.values(x[None])
        steps, hessian = yield from self._along(np.diag(0.1 * np.maximum(abs(x), 1.0))[~self._space.integer])
        inside = ~self._space.integer & (self._space.lower < x) & (x < self._space.upper)
        hidden = self._faint and len(steps) < inside.sum()
        if hidden or not len(steps) or not np.isfinite(hessian).all():
            return Status.CONVERGED
        measured = np.ix_(steps.any(axis=0), steps.any(axis=0))
        units = np.sqrt(np.diag(hessian))
        bends, axes = np.linalg.eigh(hessian / np.outer(units, units))
        if bends[0] < bends[-1] / (math.sqrt(SKEWED) if self._faint else SKEWED):
            lengths = 16.0 * np.median(units) / np.sqrt(np.maximum(abs(bends), 1e-8))
            steps, hessian = yield from self._along(lengths[:, None] * (axes.T / units) @ steps)
        if len(steps) == len(bends) and np.isfinite(hessian).all() and np.linalg.eigvalsh(hessian)[0] > 0.0:
            self.inverse[measured] = (steps.T @ np.linalg.solve(hessian, steps))[measured]
        return Status.CONVERGED

    def _along(self, axes: Floats) -> Script[tuple[Floats, Floats]]:
        """A step for each axis that has a curvature, and the Hessian in units of those steps."""
        tuned = []
        for axis in axes:
            tuned.append((yield from self._tune(axis)))
        steps = np.array([step for step, bend in tuned if bend > 0.0]).reshape(-1, axes.shape[1])
        bends = np.array([bend for _, bend in tuned if bend > 0.0])
        hessian = np.diag(bends)
        for i in range(len(steps)):
            both = yield from self._bends(steps[i] + steps[:i])
            hessian[i, :i] = hessian[:i, i] = 0.5 * (both - bends[i] - bends[:i])
        return steps, hessian

    def _tune(self, axis: Floats) -> Script[tuple[Floats, float]]:
        """The step at which neither shape nor noise spoils a second difference, and that difference."""
        space = self._space
        room = np.minimum(space.upper - space.start, space.start - space.lower)
        longest = 0.5 * (room / abs(axis))[axis != 0.0].min()
        length = min(1.0, longest)
        best = axis, 0.0
        least = TRUSTED
        expected = math.nan  # from the last, longer step
        for _ in range(RUNGS):
            step = length * axis
            if least < AGREED or (space.start + step == space.start).all():
                break
            (bend,) = yield from self._bends(step[None])
            if math.isnan(expected) and abs(bend) < 5.0 * self._faint and length < longest:
                length = min(2.0 * length, longest)
                continue
            if abs(bend) < self._faint:
                break
            if bend > 0.0 and (change := abs(expected / bend - 1.0)) < least:
                best = step, bend
                least = change
            shrink = 2.0 if abs(bend) < 64.0 * self._faint else 4.0
            expected = bend / shrink**2
            length /= shrink
        return best

    def _bends(self, steps: Floats) -> Script[Floats]:
        values = yield from self._prober.values(self._space.start + np.concatenate([steps, -steps]))
        return values[: len(steps)] + values[len(steps) :] - 2.0 * self._value
