"""The data as the search for peaks sees them, and a trial fit to them. k counts peaks and m samples."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.models.shapes import Shape
from gradswarm.fitting.peaks.background import Background

HEIGHT, CENTER, FWHM = range(3)  # columns of a table of peaks; the shape's extras follow
EXACT = 1e-7  # residuals below this share of the data's range are rounding
FORWARD = 1e-7  # the step of a difference in a profile
CENTRAL = 3e-6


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
    counts: bool  # the residuals' variance is known to be 1, or less where hardly any are expected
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

    def jacobian(self, trial: Trial, peaks: Floats, profiles: Floats) -> tuple[Floats, Floats]:
        """Of the residuals: a row for each parameter of `peaks` and of the background; and the slopes by any peak."""
        rows = np.empty((peaks.size + len(trial.others), len(self.x)))
        derivatives_of(self.shape, self.x, peaks, profiles, rows[: peaks.size].reshape(*peaks.shape, len(self.x)))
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


def derivatives_of(
    shape: Shape, x: Floats, peaks: Floats, profiles: Floats | None = None, out: Floats | None = None
) -> Floats:
    """(k, columns, m): of each peak by its parameters. Given the `profiles`, it takes quick, one-sided differences."""
    out = np.empty((*peaks.shape, len(x))) if out is None else out
    height, center, fwhm, *extras = peaks.T[:, :, None]
    arguments = [(x - center) / fwhm, *extras]
    out[:, HEIGHT] = shape.profile(*arguments) if profiles is None else profiles

    def slope(i: int, ahead: Any, behind: Any, factor: Floats, target: Floats) -> None:
        here = (
            profiles
            if profiles is not None
            else shape.profile(*arguments[:i], arguments[i] - behind, *arguments[i + 1 :])
        )
        there = shape.profile(*arguments[:i], arguments[i] + ahead, *arguments[i + 1 :])
        np.multiply(there - here, factor / (ahead + behind), out=target)

    step, back = (CENTRAL, CENTRAL) if profiles is None else (FORWARD, 0.0)
    slope(0, step, back, -height / fwhm, out[:, CENTER])
    np.multiply(out[:, CENTER], arguments[0], out=out[:, FWHM])
    for i, (values, extra) in enumerate(zip(extras, shape.extras, strict=True), 1):
        way = np.where(values + step > extra.upper, -1.0, 1.0)
        slope(i, way * step, back * (way > 0) * (values - back > extra.lower), height, out[:, FWHM + i])
    return out
