"""Errors in x, by orthogonal distance: each sample is shifted along x to where it is most likely to have been."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.data import Data
from gradswarm.problem.calls import real_array
from gradswarm.problem.models.calls import Curve

STEP = 0.01  # of an error in x, for differences
MOST_STEPS = 30
SETTLED = 1e-14  # the share of a sample's cost that a further step must promise


@dataclass(frozen=True)
class Shifted:
    """Returns the curve whose plain weighted residuals are the samples' distances, in errors, from the model's curve.

    There are m samples of k predictors, and each has q values: two if they are complex, or more for replicates.
    """

    curve: Curve
    data: Data
    x: Floats  # (sets, k, m)
    sigma: Floats  # the same
    values: Integers  # (m, q) the places of each sample's values among the outputs

    def __call__(self, point: Any) -> Floats:
        sets = np.ravel(point[-1]).astype(int) if self.curve.numbered else np.zeros(np.size(point[0]), int)
        residuals = np.empty((len(sets), self.values.size))
        residuals[:, self.values] = self._distances(point, sets)
        weights = self.data.weigh(np.ones_like(residuals), sets)
        curves = self.data.values[sets] + residuals / np.where(weights > 0, weights, np.inf)
        return curves if point.ndim > 1 else curves[0]

    def curves(self, point: Any, sets: Integers, shifts: Floats) -> Floats:
        """(count, outputs) with x moved by `shifts`, (count, m, k), in errors."""
        x = np.moveaxis(self.x[sets] + self.sigma[sets] * shifts.mT, 0, 1)
        x = x.reshape(*np.shape(self.curve.x)[:-1], *point.shape[1:-1], -1)
        return real_array(self.curve.at(x, point), "the model must return").astype(float).reshape(len(sets), -1)

    def is_pointwise(self, point: Floats) -> bool:
        """Whether moving every other sample leaves the values at the rest alone."""
        first = np.zeros(1, int)
        still = np.zeros_like(self.x[:1].mT)
        here = self.curves(point, first, still)[0, self.values]
        for parity in range(2):
            moved = np.arange(len(here)) % 2 == parity
            changes = np.abs(self.curves(point, first, still + moved[:, None])[0, self.values] - here)
            if changes[~moved].max(initial=0.0) > 0.2 * changes[moved].max(initial=0.0) + 1e-6 * np.abs(here).max():
                return False
        return True

    def _residuals(self, point: Any, sets: Integers, shifts: Floats) -> Floats:
        return self.data.residuals(self.curves(point, sets, shifts), sets)[:, self.values]

    def _distances(self, point: Any, sets: Integers) -> Floats:
        """(count, m, q). Each sample takes Newton's steps of its own, and shortens one that fails."""
        (_, k, m) = self.x.shape
        shifts = np.zeros((len(sets), m, k))
        here = self._residuals(point, sets, shifts)
        costs = np.vecdot(here, here)
        shares = np.ones_like(costs)
        for _ in range(MOST_STEPS):
            ahead, behind = (
                np.stack([self._residuals(point, sets, shifts + way) - here for way in step * np.eye(k)], axis=-1)
                for step in (STEP, -STEP)
            )
            ahead, behind = np.where(np.isfinite(ahead), ahead, -behind), np.where(np.isfinite(behind), behind, -ahead)
            slopes = np.nan_to_num(ahead - behind, posinf=0.0, neginf=0.0) / (2.0 * STEP)  # (count, m, q, k)
            bends = np.nan_to_num(_times(here, ahead + behind)) / STEP**2
            gradient = _times(here, slopes) + shifts
            hessian = slopes.mT @ slopes + np.eye(k) * np.maximum(1.0 + bends, 0.2)[..., None]
            steps = gradient / hessian[..., 0] if k == 1 else np.linalg.solve(hessian, gradient[..., None])[..., 0]
            moving = shares * np.vecdot(gradient, steps) > SETTLED * costs + 1e-24
            if not moving.any():
                break
            tried = shifts - np.where(moving[..., None], shares[..., None] * steps, 0.0)
            there = self._residuals(point, sets, tried)
            reached = np.vecdot(there, there) + np.vecdot(tried, tried)
            better = reached <= costs * (1.0 + 1e-8)  # the slopes are no more exact than this
            for kept, found in ((shifts, tried), (here, there), (costs, reached)):
                kept[better] = found[better]
            shares = np.where(better, np.minimum(2.0 * shares, 1.0), 0.25 * shares)
        return _with_lengths(here - _times(shifts, slopes.mT), slopes, np.sqrt(costs))


def _times(vectors: Floats, matrices: Floats) -> Floats:
    return np.einsum("...i,...ij->...j", vectors, matrices)


def _with_lengths(tangential: Floats, slopes: Floats, lengths: Floats) -> Floats:
    """The residuals from the curve's tangents, whitened by the errors that x and y give them together."""
    if tangential.shape[-1] == 1:
        return np.copysign(lengths[..., None], tangential)
    variances, axes = np.linalg.eigh(slopes @ slopes.mT)
    whitened = _times(_times(tangential, axes) / np.sqrt(1.0 + np.abs(variances)), axes.mT)
    return whitened * (lengths / np.maximum(np.linalg.norm(whitened, axis=-1), 1e-300))[..., None]
