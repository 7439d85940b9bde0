"""The data as the search for peaks sees them, and a trial fit to them. k counts peaks and m samples."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.models.shapes import Shape
from gradswarm.fitting.peaks.background import Background

HEIGHT, CENTER, FWHM = range(3)  # columns of a table of peaks; the shape's extras follow
EXACT = 1e-7  # residuals below this share of the data's range are rounding
STEP = 1e-7  # of a forward difference in a profile


class Trial(NamedTuple):
    peaks: Floats  # (k, 3 + extras)
    others: Floats  # the background's coordinates
    total: Floats  # (m,) the sum of the peaks
    residuals: Floats  # (m,)
    slopes: Floats  # (m,) of the residuals by the curve
    cost: float  # their sum of squares


class Limits(NamedTuple):
    """For one peak, or with a row for each."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Spectrum:
    x: Floats  # ascending
    y: Floats
    weights: Floats  # roughly 1 / sigma
    misfit: Callable[[Floats], tuple[Floats, Floats]]  # from a curve to its residuals and their slopes
    shape: Shape
    background: Background
    limits: Limits  # that any peak keeps to
    spend: Callable[[int], None]  # counts curves, and raises when the run is over

    @functools.cached_property
    def floor(self) -> float:
        """The cost of an exact fit."""
        return float((EXACT * (np.ptp(self.y) + EXACT * np.abs(self.y).max())) ** 2 * (self.weights @ self.weights))

    @functools.cached_property
    def windows(self) -> tuple[Integers, Integers]:
        """The first sample and the length of runs that cover every place at every width."""
        m = len(self.x)
        widths = np.unique(np.geomspace(1, max(m // 2, 1), 1 + int(1.5 * np.log2(m))).astype(int))
        firsts = [np.arange(0, m - width + 1, max(width // 3, 1)) for width in widths]
        return np.concatenate(firsts), widths.repeat([len(each) for each in firsts])

    def profiles(self, peaks: Floats) -> Floats:
        """(k, m), each of height 1."""
        columns = peaks.T[:, :, None]
        return np.asarray(self.shape.profile((self.x - columns[CENTER]) / columns[FWHM], *columns[FWHM + 1 :]))

    def derivatives(self, peaks: Floats, profiles: Floats, out: Floats) -> None:
        """Fills `out`, (k, columns, m), with those of each peak by its parameters."""
        height, center, fwhm, *extras = peaks.T[:, :, None]
        u = (self.x - center) / fwhm
        out[:, HEIGHT] = profiles
        np.multiply(profiles - self.shape.profile(u + STEP, *extras), height / (STEP * fwhm), out=out[:, CENTER])
        np.multiply(out[:, CENTER], u, out=out[:, FWHM])
        for i, extra in enumerate(extras):
            step = np.where(extra > 0.5, -STEP, STEP)
            moved = self.shape.profile(u, *extras[:i], extra + step, *extras[i + 1 :])
            np.multiply(moved - profiles, height / step, out=out[:, FWHM + 1 + i])

    def jacobian(self, trial: Trial, peaks: Floats, profiles: Floats) -> tuple[Floats, Floats]:
        """Of the residuals: a row for each parameter of `peaks` and of the background; and the slopes by any peak."""
        rows = np.empty((peaks.size + len(trial.others), len(self.x)))
        self.derivatives(peaks, profiles, rows[: peaks.size].reshape(*peaks.shape, len(self.x)))
        gain, columns = self.background.derivatives(trial.total, trial.others)
        gain = gain * trial.slopes
        rows[: peaks.size] *= gain
        np.multiply(columns, trial.slopes, out=rows[peaks.size :])
        return rows, gain

    def trial(self, peaks: Floats, others: Floats, total: Floats | None = None) -> Trial:
        total = peaks[:, HEIGHT] @ self.profiles(peaks) if total is None else total
        residuals, slopes = self.misfit(self.background.curve(total, others))
        cost = float(residuals @ residuals)
        return Trial(peaks, others, total, residuals, slopes, cost if cost == cost else np.inf)

    def new_peaks(self, heights: Floats, centers: Floats, widths: Floats | float, like: Floats) -> Floats:
        """Within the limits, and with the extras that the peaks `like` mostly have."""
        usual = [extra.usual for extra in self.shape.extras]
        peaks = np.empty((len(centers), FWHM + 1 + len(usual)))
        peaks[:, FWHM + 1 :] = np.vstack([like[:, FWHM + 1 :], usual]).mean(axis=0)
        peaks[:, HEIGHT] = heights
        peaks[:, CENTER] = centers
        peaks[:, FWHM] = widths
        return peaks.clip(*self.limits)
