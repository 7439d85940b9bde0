"""A Gaussian process over the whole box, scaled to the unit cube, for choosing where a small budget should descend.

Its kernel is a sum of parts: a bowl, terms in single variables at three widths, joint terms at three widths, and noise.
Each part's size follows its evidence, so the model finds out whether the variables act apart or together.
"""

import math

import numpy as np
from scipy import linalg

from gradswarm.engine.numerics.compiled import Floats, bind, entry

SINGLE_WIDTHS = (0.4, 0.12, 0.04)
JOINT_WIDTHS = (0.5, 0.2, 0.07)  # times the root of the number of variables
PARTS = 1 + len(SINGLE_WIDTHS) + len(JOINT_WIDTHS)
LEVEL = 4.0  # the prior variance of the mean
INERTIA = 0.3  # in samples; a part that the samples say nothing about keeps its size
LEAST = 1e-4  # variance of a part, so that it can grow back


@entry
def _covary(parts: Floats, points: Floats, columns: Floats) -> None:
    """`parts` is (PARTS, points, others) and zeroed, and `columns` is (variables, others)."""
    d, count = columns.shape
    for row in range(len(points)):
        squares = parts[-1, row]
        for i in range(d):
            x = points[row, i] - 0.5
            for j in range(count):
                other = columns[i, j] - 0.5
                parts[0, row, j] += (4.0 * x * other + 16.0 * (x * other) ** 2) / d
                squares[j] += (x - other) ** 2
            for part in range(len(SINGLE_WIDTHS)):
                narrowness = SINGLE_WIDTHS[part] ** -2.0
                for j in range(count):
                    parts[1 + part, row, j] += 1.0 / (d * (1.0 + narrowness * (x + 0.5 - columns[i, j]) ** 2) ** 2)
        for part in range(len(JOINT_WIDTHS)):  # the last overwrites the squares
            narrowness = JOINT_WIDTHS[part] ** -2.0 / d
            for j in range(count):
                parts[1 + len(SINGLE_WIDTHS) + part, row, j] = 1.0 / (1.0 + narrowness * squares[j]) ** 2


def _parts(points: Floats, others: Floats) -> Floats:
    parts = np.zeros((PARTS, len(points), len(others)))
    bind(_covary, parts, np.array(points), np.array(others.T, order="C"))()
    return parts


class Landscape:
    """`noise` is the least standard deviation of a value."""

    def __init__(self, noise: float) -> None:
        self._noise = noise
        self._sizes = np.ones(PARTS)
        self._nugget = 0.01

    def fit(self, points: Floats, values: Floats) -> None:
        """Values above the median are compressed, so that walls and failures do not drown the low ground."""
        finite = values[values < math.inf]
        self._middle = np.median(finite)
        self._unit = max(self._middle - finite.min(), 3.0 * self._noise, 1e-300)
        heights = (np.minimum(values, finite.max()) - self._middle) / self._unit
        heights = np.where(heights > 0.0, np.log1p(abs(heights)), heights)
        parts = _parts(points, points)
        nugget = max(self._nugget, (self._noise / self._unit) ** 2, 1e-6)
        covariance = np.tensordot(self._sizes, parts, 1) + LEVEL + nugget * np.eye(len(points))
        self._points = points
        self._used = self._sizes
        self._inverse = linalg.inv(covariance, check_finite=False)
        self._weights = weights = self._inverse @ heights
        self.smoothed = self._middle + self._unit * (heights - nugget * weights)  # the model at each point
        self.error = self._unit * math.sqrt(nugget)

        # MacKay's update: each variance times what its part explained, over what it was expected to.
        sizes = np.r_[self._sizes, nugget]
        found = sizes * np.r_[parts @ weights @ weights, weights @ weights]
        expected = sizes * np.r_[np.tensordot(parts, self._inverse, 2), self._inverse.trace()]
        sizes *= ((found.clip(0.0) + INERTIA) / (expected.clip(0.0) + INERTIA)).clip(0.2, 5.0)
        self._sizes = sizes[:-1].clip(LEAST, 100.0)
        self._nugget = sizes[-1]

    def promise(self, candidates: Floats, boldness: float) -> Floats:
        """The model at each, less `boldness` standard errors."""
        covariance = np.tensordot(self._used, _parts(candidates, self._points), 1) + LEVEL
        squares = 4.0 * (candidates - 0.5) ** 2
        prior = LEVEL + self._used[1:].sum() + self._used[0] * np.mean(squares + squares**2, axis=1)
        variance = prior - np.vecdot(covariance @ self._inverse, covariance)
        return covariance @ self._weights - boldness * np.sqrt(variance.clip(0.0))
