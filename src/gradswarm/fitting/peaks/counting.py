"""How many peaks the data support: the Bayesian information criterion, with the noise that the data show."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.peaks.spectrum import Spectrum, Trial

LOCAL = 41  # samples over which the size of the noise is measured
LOUD = 1.5  # times the usual variance, above which the noise at a place is more than chance
MOST_CORRELATION = 0.95


class Noise(NamedTuple):
    """What the weights do not say: where the noise is louder, and whether neighbouring samples share it."""

    scales: Floats
    correlated: bool


def noise_in(residuals: Floats) -> Noise:
    """From high differences, in which hardly anything shows of peaks that have not been fitted."""
    m = len(residuals)
    if m < LOCAL:
        return Noise(np.ones(m), False)
    near = np.diff(residuals, 4) ** 2
    far = np.append(np.diff(residuals[::2], 4), np.diff(residuals[1::2], 4)) ** 2
    usual = np.median(near) + 1e-300
    local = np.pad(uniform_filter1d(near, LOCAL, mode="reflect"), 2, mode="edge")
    scales = np.sqrt(np.maximum(local / (LOUD * np.median(local) + 1e-300), 1.0))
    return Noise(scales, bool(np.median(far) > usual * np.exp(13.0 / np.sqrt(m))))  # about three standard errors


def price(spectrum: Spectrum) -> float:
    """In variances: what a peak must gain. Noise gives that much somewhere in about one spectrum of a hundred."""
    return max((3 + len(spectrum.shape.extras)) * float(np.log(len(spectrum.x))), 16.0)


def criterion(spectrum: Spectrum, trial: Trial, noise: Noise) -> float:
    """Lower is better."""
    residuals = trial.residuals / noise.scales
    if noise.correlated:
        shared = residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300)
        residuals = residuals[1:] - np.clip(shared, 0.0, MOST_CORRELATION) * residuals[:-1]
    freedom = len(residuals) - trial.peaks.size - len(trial.others)
    cost = residuals @ residuals + spectrum.floor + 1e-300
    return float(len(residuals) * np.log(cost / max(freedom, 1e-9)) + price(spectrum) * len(trial.peaks))
