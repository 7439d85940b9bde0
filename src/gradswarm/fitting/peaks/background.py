"""All of a model but its peaks: a function of their sum and of the other free parameters."""

from collections.abc import Callable

import numpy as np

from gradswarm.engine.numerics.compiled import Floats

Function = Callable[[Floats, Floats], Floats]  # of the sum of the peaks and the free parameters

STEP = 1e-7  # of a forward difference, in lengths


class Background:
    """Its coordinates are the parameters' distances from `origin`, in units of their `lengths`."""

    def __init__(
        self,
        function: Function,
        origin: Floats,
        lengths: Floats,
        lower: Floats,
        upper: Floats,
        height: float,
    ) -> None:
        """`height` is roughly that of the data."""
        self.function = function
        self.origin = origin
        self.axes = np.diag(lengths)
        self.lower = (lower - origin) / lengths
        self.upper = (upper - origin) / lengths
        self.bounds = lower, upper
        self.height = height

    def point(self, others: Floats) -> Floats:
        return np.clip(self.origin + others @ self.axes, *self.bounds)

    def curve(self, total: Floats, others: Floats) -> Floats:
        return self.function(total, self.point(others))

    def derivatives(self, total: Floats, others: Floats) -> tuple[Floats, Floats]:
        """By the sum of the peaks, and a row for each coordinate."""
        here = self.curve(total, others)
        gain = (self.curve(total + STEP * self.height, others) - here) / (STEP * self.height)
        steps = np.where(others + STEP > self.upper, -STEP, STEP)
        rows = [self.curve(total, others + step) - here for step in np.diag(steps)]
        return gain, np.nan_to_num(np.reshape(rows, (len(steps), len(total))) / steps[:, None])


class LinearBackground(Background):
    """The curve is `base + gain * total + parameters @ rows`.

    Without bounds its coordinates are orthogonal, since raw powers of x are too alike for normal equations.
    """

    def __init__(self, base: Floats, gain: Floats, rows: Floats, origin: Floats, lower: Floats, upper: Floats) -> None:
        norms = np.linalg.norm(rows, axis=1)
        super().__init__(self.curve, origin, 1.0 / np.where(norms > 0, norms, 1.0), lower, upper, 1.0)
        if np.isinf(self.bounds).all() and len(rows):
            directions, gains, _ = np.linalg.svd(self.axes @ rows, full_matrices=False)
            self.axes = (directions / np.where(gains > 1e-14, gains, np.inf)).T @ self.axes
        self.base = base
        self.gain = gain
        self.rows = self.axes @ rows

    def curve(self, total: Floats, others: Floats) -> Floats:
        return self.base + self.gain * total + others @ self.rows

    def derivatives(self, total: Floats, others: Floats) -> tuple[Floats, Floats]:
        return self.gain, self.rows


def slopes_of(
    function: Function, origin: Floats, lower: Floats, upper: Floats, m: int, height: float
) -> tuple[Floats, Floats, Floats]:
    """The base, gain and rows of a background, if it is linear."""
    steps = _inward(origin, lower, upper, height)
    base = function(np.zeros(m), origin)
    gain = (function(np.full(m, height), origin) - base) / height
    rows = [function(np.zeros(m), origin + step) - base for step in np.diag(steps)]
    return base, gain, np.reshape(rows, (len(steps), m)) / steps[:, None]


def as_linear(function: Function, lower: Floats, upper: Floats, m: int, height: float) -> LinearBackground | None:
    """Tries whether the curve is linear in the peaks' sum and the other parameters together."""
    origin = np.clip(0.0, lower, upper)
    steps = _inward(origin, lower, upper, height)
    steps *= np.random.default_rng(0).uniform(0.2, 0.8, len(steps))
    try:
        base, gain, rows = slopes_of(function, origin, lower, upper, m, height)
        found = function(np.full(m, 0.37 * height), origin + steps)
    except (ArithmeticError, ValueError):  # a user's term need not be defined at zero
        return None
    error = np.abs(found - base - 0.37 * height * gain - steps @ rows)
    straight = (error <= 1e-12 * (np.abs(base) + height + np.abs(steps) @ np.abs(rows))).all()
    return LinearBackground(base, gain, rows, origin, lower, upper) if straight and rows.any(axis=1).all() else None


def _inward(origin: Floats, lower: Floats, upper: Floats, length: float) -> Floats:
    return np.where(upper > origin, np.minimum(upper - origin, length), np.maximum(lower - origin, -length))
