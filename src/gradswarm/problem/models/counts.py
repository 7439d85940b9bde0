"""Poisson's likelihood, as residuals whose sum of squares is the deviance."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats

FLOOR = 1e-6  # below this mean a residual runs on in a straight line, so that a descent can return from negative means


def deviances(means: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The signed root of each count's deviance, and its derivative by the mean."""
    above = np.maximum(means, FLOOR)
    excess = above - counts
    ratio = excess / np.maximum(counts, FLOOR)
    halves = np.where(counts >= FLOOR, counts * (ratio - np.log1p(ratio)), above - FLOOR / 2)
    residuals = np.copysign(np.sqrt(2.0 * halves), excess)
    close = np.abs(excess) < 1e-6 * counts
    slopes = np.where(close, 1.0 / np.sqrt(above), excess / (above * np.where(close, 1.0, residuals)))
    return residuals + slopes * (means - above), slopes
