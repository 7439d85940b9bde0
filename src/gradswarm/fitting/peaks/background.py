"""All of a model but its peaks: a function of their sum and of the other free parameters."""

from collections.abc import Callable

import numpy as np

from gradswarm.engine.numerics.compiled import Floats

STEP = 1e-7  # of a forward difference, in lengths


class Background:
    """Its coordinates are the parameters' distances from `origin`, in units of their `lengths`."""

    def __init__(
        self,
        function: Callable[[Floats, Floats], Floats],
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
