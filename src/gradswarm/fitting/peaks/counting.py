"""How many peaks the data support: the Bayesian information criterion, with the noise that the data show."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.peaks.spectrum import Spectrum, Trial

LOCAL = 41  # samples over which the size of the noise is measured
UNEVEN = 8.0  # the ratio of the loud places' variance to the quiet ones' that even noise hardly ever shows
MEDIAN_SQUARE = 0.455 * 70  # of the fourth differences of white noise of unit variance
TOUCH_UP = 0.05  # of the peaks' height at a place: a real peak may well differ from its ideal shape by this much
WHITENING = 3.0  # the most by which peaks that are fitted to noise lower the cost
LONGEST = 60  # samples over which a correlation is followed


class Noise(NamedTuple):
    """What the weights do not say of it."""

    variance: float  # from one sample to the next
    loudness: Floats  # (m,) its variance at each place, in units of the mean; all 1 unless it is plainly uneven
    memory: float  # samples that count as one, since they share their noise
    unseen: float = 0.0  # the cost that samples with no counts would have, if they had their variance

    @property
    def inflation(self) -> float:
        """How many times more a broad bump of the noise may gain than it would in white, even noise."""
        return self.memory * float(self.loudness.max())


def noise_of(spectrum: Spectrum, trials: Iterable[Trial]) -> Noise:
    """That of the best fit. But peaks that are fitted to correlated noise whiten it, so a plainer fit has a say too."""
    ranked = sorted(trials, key=lambda trial: trial.cost)
    if spectrum.counts:
        m = len(spectrum.x)
        return Noise(1.0, np.ones(m), 1.0, max(m - ranked[0].cost, 0.0))
    noise = noise_in(ranked[0].residuals)
    plain = [trial for trial in ranked if trial.cost <= WHITENING * ranked[0].cost][-1]
    if plain is ranked[0]:
        return noise
    return noise._replace(memory=max(noise.memory, noise_in(plain.residuals).memory))


def noise_in(residuals: Floats) -> Noise:
    """From high differences, in which hardly anything shows of peaks that have not been fitted."""
    m = len(residuals)
    if m < LOCAL or not np.isfinite(residuals @ residuals):
        return Noise(float(residuals @ residuals) / m, np.ones(m), 1.0)
    near = np.diff(residuals, 4) ** 2
    far = np.append(np.diff(residuals[::2], 4), np.diff(residuals[1::2], 4)) ** 2
    usual = float(np.median(near))
    local = np.pad(uniform_filter1d(near, LOCAL), 2, mode="edge")
    quiet, loud = np.quantile(local, [0.1, 0.9])
    loudness = local / local.mean() if loud > UNEVEN * max(quiet, 0.0) else np.ones(m)
    rise = np.minimum(far, 9.0 * np.median(far)).mean() / (np.minimum(near, 9.0 * usual).mean() + 1e-300)
    correlated = rise > np.exp(10.0 / np.sqrt(m))  # by about three standard errors
    return Noise(usual / MEDIAN_SQUARE, loudness, _memory(residuals) if correlated else 1.0)


def _memory(residuals: Floats) -> float:
    """The sum of the autocorrelations, up to the first that is negative."""
    products = np.correlate(np.pad(residuals, (0, LONGEST)), residuals)
    leading = np.logical_and.accumulate(products > 0)
    return float(2.0 * products[leading].sum() / products[0] - 1.0)


def price(spectrum: Spectrum) -> float:
    """In variances: what a peak must gain. Noise gives that much somewhere in about one spectrum of a hundred."""
    return max(3.0 * float(np.log(len(spectrum.x))), 17.0) + 2.0 * len(spectrum.shape.extras)


def criterion(spectrum: Spectrum, trial: Trial, noise: Noise) -> float:
    """Lower is better. Loud places count less, and quiet ones no more, since the fit did not favour them."""
    residuals = trial.residuals / np.sqrt(np.maximum(noise.loudness, 1.0))
    cost = residuals @ residuals + noise.unseen + spectrum.floor + 1e-300
    freedom = max(len(residuals) - trial.peaks.size - len(trial.others), 1e-9)
    weight = np.minimum(noise.loudness, 1.0).sum() / noise.memory
    return float(weight * np.log(cost / freedom) + price(spectrum) * len(trial.peaks))


def is_touch_up(smaller: Trial, larger: Trial) -> bool:
    """Whether one more peak changed the curve only slightly, for the size of the peaks where it did."""
    change = (larger.residuals - smaller.residuals) / larger.slopes
    return bool(
        np.sum(change**4) < TOUCH_UP**2 * np.sum((change * (np.abs(larger.total) - np.abs(larger.total).min())) ** 2)
    )
