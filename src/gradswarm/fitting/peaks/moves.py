"""Ways to a fit with one peak more, or one fewer. A linear model ranks the candidates, and a few are descended from."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.peaks.descent import descend
from gradswarm.fitting.peaks.spectrum import CENTER, FWHM, HEIGHT, Limits, Spectrum, Trial

BUMPS = 8  # of the residuals, at which a new peak is considered
NEIGHBOURS = 6  # peaks that move while a candidate is tried
SHOULDERS = np.array([(-0.4, 0.6), (0.4, 0.6), (0.0, 0.5), (0.0, 2.0), (-0.9, 0.8), (0.9, 0.8)])  # shift and width
RIDGE = 1e-7
TRIAL_STEPS = 12
TRIAL_TOLERANCE = 0.3  # variances
STEPS = 60
TOLERANCE = 0.02


def settled(spectrum: Spectrum, trial: Trial, tolerance: float = TOLERANCE, limits: Limits | None = None) -> Trial:
    """Every peak descends."""
    return descend(spectrum, trial, np.arange(len(trial.peaks)), STEPS, tolerance, limits)


def additions(spectrum: Spectrum, trial: Trial) -> tuple[Floats, Floats]:
    """New peaks of no height, best first, and what each should gain once all the others have made way for it."""
    rows, gain = spectrum.jacobian(trial, trial.peaks, spectrum.profiles(trial.peaks))
    centers, widths = _bumps(spectrum, trial.residuals, gain)
    centers = np.append(centers, trial.peaks[:, CENTER, None] + SHOULDERS[:, 0] * trial.peaks[:, FWHM, None])
    widths = np.append(widths, SHOULDERS[:, 1] * trial.peaks[:, FWHM, None])
    peaks = spectrum.new_peaks(np.zeros(len(centers)), centers, widths, trial.peaks)
    columns = spectrum.profiles(peaks) * gain
    overlaps = rows @ columns.T
    shares = _inverse(rows) @ overlaps
    sizes = np.vecdot(columns, columns)
    novelty = np.maximum(sizes - (overlaps * shares).sum(axis=0), RIDGE * sizes) + 1e-300
    heights = ((rows @ trial.residuals) @ shares - columns @ trial.residuals) / novelty
    gains = heights**2 * novelty * _allowed(spectrum, heights)
    order = np.argsort(-gains)
    return peaks[order], gains[order]


def grown(spectrum: Spectrum, trial: Trial, tries: int) -> Trial:
    peaks, gains = additions(spectrum, trial)
    found: list[Trial] = []
    for row in _unlike(peaks[:, CENTER], peaks[:, FWHM], tries):
        if not found or gains[row] > 0.2 * (trial.cost - min(each.cost for each in found)):
            larger = trial._replace(peaks=np.vstack([trial.peaks, peaks[row]]))
            found.append(_tried(spectrum, larger, peaks[row]))
    return settled(spectrum, min(found, key=lambda each: each.cost))


def shrunk(spectrum: Spectrum, trial: Trial, tries: int) -> Trial:
    profiles = spectrum.profiles(trial.peaks)
    rows, _ = spectrum.jacobian(trial, trial.peaks, profiles)
    heights = trial.peaks[:, HEIGHT]
    losses = heights**2 / _inverse(rows).diagonal()[: trial.peaks.size : trial.peaks.shape[1]]
    found: list[Trial] = []
    for row in np.argsort(losses)[:tries]:
        if not found or losses[row] < min(each.cost for each in found) - trial.cost:
            total = trial.total - heights[row] * profiles[row]
            smaller = spectrum.trial(np.delete(trial.peaks, row, axis=0), trial.others, total)
            found.append(_tried(spectrum, smaller, trial.peaks[row]))
    return settled(spectrum, min(found, key=lambda each: each.cost))


def _tried(spectrum: Spectrum, trial: Trial, changed: Floats) -> Trial:
    """After a brief descent of the peaks that overlap the `changed` one."""
    apart = np.abs(trial.peaks[:, CENTER] - changed[CENTER]) / (trial.peaks[:, FWHM] + changed[FWHM])
    return descend(spectrum, trial, np.argsort(apart)[:NEIGHBOURS], TRIAL_STEPS, TRIAL_TOLERANCE)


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
