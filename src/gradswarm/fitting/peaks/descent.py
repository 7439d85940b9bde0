"""A quick Levenberg-Marquardt descent of some of the peaks.

The search makes hundreds of these, each in other parameters, and needs only their costs. So they use the normal
equations and stop early. The engine's descent, which is exact and several times slower, then polishes the winner.
"""

import numpy as np
from scipy.linalg import lapack

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.peaks.spectrum import CENTER, FWHM, HEIGHT, Limits, Spectrum, Trial

FIRST_DAMPING = 1e-3
LEAST_DAMPING = 1e-10
MOST_DAMPING = 1e6
SHARES_GAINED = (0.15, 0.4, 0.75, 0.95)  # of what a step promised
DAMPING_FACTORS = (2.5, 1.0, 0.4, 0.1)  # after such a step
WIDENING = 2.0  # the most by which one step multiplies or divides a width
PINNINGS = 3  # times that a step is solved again, with the parameters that left their bounds pinned to them


def descend(
    spectrum: Spectrum, trial: Trial, moving: Integers, steps: int, tolerance: float, limits: Limits | None = None
) -> Trial:
    """Ends once a step gains less than `tolerance` variances. `limits` has a row for each of the peaks `moving`."""
    background = spectrum.background
    peaks = trial.peaks[moving]
    size = peaks.size
    lower, upper = (np.broadcast_to(side, peaks.shape) for side in limits or spectrum.limits)
    profiles = spectrum.profiles(peaks)
    held = trial.total - peaks[:, HEIGHT] @ profiles
    damping = FIRST_DAMPING
    for _ in range(steps):
        rows, _ = spectrum.jacobian(trial, peaks, profiles)
        normal = rows @ rows.T
        gradient = rows @ trial.residuals
        point = np.append(peaks, trial.others)
        reach = _reach(peaks)
        low = np.append(np.maximum(lower - peaks, reach.lower), background.lower - trial.others)
        high = np.append(np.minimum(upper - peaks, reach.upper), background.upper - trial.others)
        scales = normal.diagonal() + 1e-300
        enough = tolerance * max(trial.cost, spectrum.floor) / len(held)
        scales[:size] += (trial.cost / len(held) / reach.upper**2).ravel()  # a faint peak has hardly any of its own
        while True:
            spectrum.spend(1)
            step = _step(normal, damping * scales, gradient, low, high)
            moved = (point + step)[:size].reshape(peaks.shape).clip(lower, upper)
            profiles = spectrum.profiles(moved)
            found = spectrum.trial(trial.peaks, trial.others + step[size:], held + moved[:, HEIGHT] @ profiles)
            predicted = -float(step @ (2.0 * gradient + normal @ step))
            gain = trial.cost - found.cost
            if gain > 0:
                break
            if 0 <= predicted < enough or damping > MOST_DAMPING:
                return _with(trial, moving, peaks)
            damping = max(6.0 * damping, 1e-6)
        settled = max(gain, predicted) < enough and damping < 10.0 * FIRST_DAMPING
        damping *= np.interp(gain / max(predicted, gain), SHARES_GAINED, DAMPING_FACTORS)
        damping = max(damping, LEAST_DAMPING)
        trial = found
        peaks = moved
        if settled:
            break
    return _with(trial, moving, peaks)


def _with(trial: Trial, moving: Integers, peaks: Floats) -> Trial:
    merged = trial.peaks.copy()
    merged[moving] = peaks
    return trial._replace(peaks=merged)


def _reach(peaks: Floats) -> Limits:
    """How far one step may go."""
    upper = np.maximum(peaks, 0.5)
    upper[:, HEIGHT] = np.inf
    upper[:, CENTER] = 0.5 * peaks[:, FWHM]
    upper[:, FWHM] = (WIDENING - 1.0) * peaks[:, FWHM]
    lower = -upper
    lower[:, FWHM] /= WIDENING
    return Limits(lower, upper)


def _step(normal: Floats, damping: Floats, gradient: Floats, low: Floats, high: Floats) -> Floats:
    pinned = np.where(gradient > 0, low, -high) >= 0
    step = np.zeros(len(gradient))
    for _ in range(PINNINGS):
        matrix = normal.copy()
        matrix.flat[:: len(step) + 1] += damping
        right = -gradient
        if pinned.any():
            step *= pinned
            right = np.where(pinned, step, right - normal @ step)
            matrix[pinned] = 0.0
            matrix[:, pinned] = 0.0
            matrix[pinned, pinned] = 1.0
        _, solved, failed = lapack.dposv(matrix.T, right, overwrite_a=True) if len(step) else (None, step, 0)
        step = np.full(len(step), np.nan) if failed else solved.clip(low, high)
        if failed or (step == solved).all():
            break
        pinned |= step != solved
    return step
