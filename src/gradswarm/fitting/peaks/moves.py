"""Ways to a fit with one peak more, or one fewer. A linear model ranks the candidates, and a few are descended from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.peaks.descent import descend
from gradswarm.fitting.peaks.spectrum import CENTER, FWHM, HEIGHT, Limits, Spectrum, Trial

BUMPS = 8  # of the residuals, at which a new peak is considered
NEIGHBOURS = 6  # peaks that move while a candidate is tried
SHOULDERS = np.array([(-0.4, 0.6), (0.4, 0.6), (0.0, 0.5), (0.0, 2.0), (-0.9, 0.8), (0.9, 0.8)])  # shift and width
OVERLAPPING = 0.5  # of the sum of two widths, between centres
PAIRS = 3
DOUBTFUL = 4  # peaks that slide
CERTAIN = 8.0  # errors, in a height that is left alone
STRIDE = 4.0  # errors, by which a height slides
FARTHEST = 0.7  # of a height or a width
PROMISING = 1.0  # variances above the best, after a brief descent
RIDGE = 1e-7
TRIAL_STEPS = 12
TRIAL_TOLERANCE = 0.3  # variances
STEPS = 60
TOLERANCE = 0.02
FINE = 1e-3  # for the last descent of a start


class Additions(NamedTuple):
    peaks: Floats  # of no height, best first
    gains: Floats
    misshapen: Floats  # for each old peak, what all of its shoulders together would gain


def settled(spectrum: Spectrum, trial: Trial, tolerance: float = TOLERANCE, limits: Limits | None = None) -> Trial:
    """Every peak descends."""
    return descend(spectrum, trial, np.arange(len(trial.peaks)), STEPS, tolerance, limits)


def additions(spectrum: Spectrum, trial: Trial) -> Additions:
    """What new peaks should gain, once all the others have made way for them."""
    rows, gain = spectrum.jacobian(trial, trial.peaks, spectrum.profiles(trial.peaks))
    centers, widths = _bumps(spectrum, trial.residuals, gain)
    bumps = len(centers)
    centers = np.append(centers, trial.peaks[:, CENTER, None] + SHOULDERS[:, 0] * trial.peaks[:, FWHM, None])
    widths = np.append(widths, SHOULDERS[:, 1] * trial.peaks[:, FWHM, None])
    peaks = spectrum.new_peaks(np.zeros(len(centers)), centers, widths, trial.peaks)
    columns = spectrum.profiles(peaks) * gain
    ridges = RIDGE * np.vecdot(columns, columns) + 1e-300
    columns -= (_inverse(rows) @ (rows @ columns.T)).T @ rows
    pulls = -columns @ trial.residuals
    gains = pulls**2 / (np.vecdot(columns, columns) + ridges) * _allowed(spectrum, pulls)
    order = np.argsort(-gains)
    columns, pulls, ridges = (
        each[bumps:].reshape(-1, len(SHOULDERS), *each.shape[1:]) for each in (columns, pulls, ridges)
    )
    normals = columns @ columns.mT + ridges[:, :, None] * np.eye(len(SHOULDERS))
    return Additions(peaks[order], gains[order], np.vecdot(pulls, np.linalg.solve(normals, pulls[:, :, None])[:, :, 0]))


def grown(spectrum: Spectrum, trial: Trial, tries: int, splits: int = 0, to_beat: float = np.inf) -> Trial:
    """Tries new peaks, and then as many `splits` of old ones as might beat those and the cost `to_beat`.

    A new peak of no height shows little of what a split gains, so a spike of the noise would mostly outrank it.
    """
    peaks, gains, misshapen = additions(spectrum, trial)
    found: list[Trial] = []
    for row in _unlike(peaks[:, CENTER], peaks[:, FWHM], tries):
        if not found or gains[row] > 0.2 * (trial.cost - min(each.cost for each in found)):
            larger = trial._replace(peaks=np.vstack([trial.peaks, peaks[row]]))
            found.append(_tried(spectrum, larger, peaks[row]))
    for row in np.argsort(-misshapen)[:splits]:
        if misshapen[row] > 0.5 * (trial.cost - min(to_beat, *(each.cost for each in found))):
            found.append(_tried(spectrum, _split(spectrum, trial, row), trial.peaks[row]))
    return settled(spectrum, min(found, key=lambda each: each.cost))


def _split(spectrum: Spectrum, trial: Trial, row: int) -> Trial:
    """Into two that together have about its area and its width."""
    (height, center, fwhm) = trial.peaks[row, : FWHM + 1]
    others = np.delete(trial.peaks, row, axis=0)
    halves = spectrum.new_peaks(np.full(2, 0.68 * height), center + np.array([-0.24, 0.24]) * fwhm, 0.72 * fwhm, others)
    return spectrum.trial(np.vstack([others, halves]), trial.others)


def reshaped(spectrum: Spectrum, trial: Trial) -> Trial:
    """Descends again where no slope leads out, from other forms of the peaks whose heights are least certain.

    Then all extras go back to their usual values, since one at an end of its range may have no slope at all.
    """
    variance = trial.cost / len(trial.total)
    best = trial
    for peaks, changed in (*_slid(spectrum, trial), *_dealt(spectrum, trial)):
        found = _tried(spectrum, spectrum.trial(peaks, trial.others), changed)
        if found.cost < best.cost + PROMISING * variance:
            best = min(best, settled(spectrum, found, FINE), key=lambda each: each.cost)
    usual = spectrum.new_peaks(best.peaks[:, HEIGHT], best.peaks[:, CENTER], best.peaks[:, FWHM], best.peaks[:0])
    return min(best, settled(spectrum, spectrum.trial(usual, best.others)), key=lambda each: each.cost)


def _slid(spectrum: Spectrum, trial: Trial) -> Iterator[tuple[Floats, Floats]]:
    """Both ways along the valley in which the others make up for a peak's height. It often has a second minimum."""
    peaks = trial.peaks
    shifts = _covariances(spectrum, trial) * (trial.cost / len(trial.total))
    errors = np.sqrt(shifts[:, :, HEIGHT].diagonal())
    sizes = np.maximum(np.abs(peaks), 0.3)
    sizes[:, HEIGHT] = np.abs(peaks[:, HEIGHT]) + 1e-300
    sizes[:, CENTER] = sizes[:, FWHM] = peaks[:, FWHM]
    for row in np.argsort(sizes[:, HEIGHT] / errors)[:DOUBTFUL]:
        if sizes[row, HEIGHT] < CERTAIN * errors[row]:
            shares = STRIDE * shifts[row] / errors[row] / sizes
            shares = (shares / max(np.abs(shares[row]).max() / FARTHEST, 1.0)).clip(-FARTHEST, FARTHEST)
            for way in (-1.0, 1.0):
                yield (peaks + way * shares * sizes).clip(*spectrum.limits), peaks[row]


def _dealt(spectrum: Spectrum, trial: Trial) -> Iterator[tuple[Floats, Floats]]:
    """Each of the least certain pairs becomes one peak with a shoulder."""
    peaks = trial.peaks
    apart = _apart(peaks, peaks) + np.eye(len(peaks))
    rows = [row for row in np.argsort(_losses(spectrum, trial)) if apart[row].min() < OVERLAPPING]
    for pair in list(dict.fromkeys(tuple(sorted([row, apart[row].argmin()])) for row in rows))[:PAIRS]:
        curve = np.abs(peaks[pair, HEIGHT] @ spectrum.profiles(peaks[pair, :]))
        center = spectrum.x[curve.argmax()]
        height = np.copysign(curve.max(), peaks[pair, HEIGHT].sum())
        fwhm = np.ptp(spectrum.x[curve >= 0.5 * curve.max()])
        others = np.delete(peaks, pair, axis=0)
        for side in (-0.7, 0.7):
            dealt = spectrum.new_peaks(height * np.array([0.9, 0.2]), center + np.array([0, side]) * fwhm, fwhm, others)
            yield np.vstack([others, dealt]), dealt[0]


def shrunk(spectrum: Spectrum, trial: Trial, tries: int) -> Trial:
    losses = _losses(spectrum, trial)
    found: list[Trial] = []
    for row in np.argsort(losses)[:tries]:
        if not found or losses[row] < min(each.cost for each in found) - trial.cost:
            smaller = spectrum.trial(np.delete(trial.peaks, row, axis=0), trial.others)
            found.append(_tried(spectrum, smaller, trial.peaks[row]))
    return settled(spectrum, min(found, key=lambda each: each.cost))


def _tried(spectrum: Spectrum, trial: Trial, changed: Floats) -> Trial:
    """After a brief descent of the peaks that overlap the `changed` one."""
    apart = _apart(changed[None], trial.peaks)[0]
    return descend(spectrum, trial, np.argsort(apart)[:NEIGHBOURS], TRIAL_STEPS, TRIAL_TOLERANCE)


def _apart(peaks: Floats, others: Floats) -> Floats:
    """Between each and each, in the sum of their widths."""
    return np.abs(peaks[:, CENTER, None] - others[:, CENTER]) / (peaks[:, FWHM, None] + others[:, FWHM])


def _losses(spectrum: Spectrum, trial: Trial) -> Floats:
    """What leaving out each peak should cost, once the others have made up for it."""
    return trial.peaks[:, HEIGHT] ** 2 / _covariances(spectrum, trial)[:, :, HEIGHT].diagonal()


def _covariances(spectrum: Spectrum, trial: Trial) -> Floats:
    """(k, k, columns): of each height with the parameters of every peak, for unit variance."""
    peaks = trial.peaks
    rows, _ = spectrum.jacobian(trial, peaks, spectrum.profiles(peaks))
    return _inverse(rows)[: peaks.size : peaks.shape[1], : peaks.size].reshape(len(peaks), *peaks.shape)


def _inverse(rows: Floats) -> Floats:
    """Of the normal matrix."""
    normal = np.nan_to_num(rows @ rows.T)
    scales = 1.0 / np.sqrt(normal.diagonal() + 1e-300)
    identity = np.eye(len(rows))
    factor = cho_factor(scales * normal * scales[:, None] + RIDGE * identity, check_finite=False)
    return np.asarray(scales * cho_solve(factor, identity, check_finite=False) * scales[:, None])


def _allowed(spectrum: Spectrum, heights: Floats) -> Floats:
    return np.where(heights > 0, spectrum.limits.upper[HEIGHT] > 0, spectrum.limits.lower[HEIGHT] < 0)


def _bumps(spectrum: Spectrum, residuals: Floats, gain: Floats) -> tuple[Floats, Floats]:
    """The centres and widths of the runs of samples where a box would gain most."""
    firsts, lengths = spectrum.windows
    sums = np.zeros((2, len(residuals) + 1))
    np.cumsum([-residuals * gain, gain * gain], axis=1, out=sums[:, 1:])
    pulls, sizes = sums[:, firsts + lengths] - sums[:, firsts]
    x = spectrum.x
    centers = 0.5 * (x[firsts] + x[firsts + lengths - 1])
    inside = (centers >= spectrum.limits.lower[CENTER]) & (centers <= spectrum.limits.upper[CENTER])
    gains = pulls**2 / (sizes + 1e-12 * sums[1, -1] + 1e-300) * (_allowed(spectrum, pulls) & inside)
    best = np.argsort(-gains)[: 50 * BUMPS]
    widths = 0.45 * (x.take(firsts[best] + lengths[best], mode="clip") + x[(firsts + lengths - 1)[best]])
    widths -= 0.45 * (x.take(firsts[best] - 1, mode="clip") + x[firsts[best]])
    widths = widths.clip(spectrum.limits.lower[FWHM])
    kept = _unlike(centers[best], widths, BUMPS)
    return centers[best][kept], widths[kept]


def _unlike(centers: Floats, widths: Floats, count: int) -> Integers:
    """The first few that differ from each other in place or in width."""
    left = np.ones(len(centers), bool)
    kept: list[int] = []
    while left.any() and len(kept) < count:
        kept.append(row := int(left.argmax()))
        near = np.abs(centers - centers[row]) <= 0.25 * (widths + widths[row])
        left &= ~(near & (widths <= 2.5 * widths[row]) & (widths >= 0.4 * widths[row]))
        left[row] = False
    return np.array(kept, int)
