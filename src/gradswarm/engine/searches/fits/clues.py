"""Reads from the predictors and the data the scales that draws take."""

import math
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Records
from gradswarm.engine.numerics.fft import new_turns
from gradswarm.engine.searches.fits.minima import BLANK
from gradswarm.engine.searches.fits.state import AXIS, DATA_SET, GRID, Samples

MOST_CELLS = 2**21  # in the grid on which spectra are taken
MANY_SAMPLES = 8192  # beside the cost of a model on this many, any grid is affordable
MANY_PIXELS = 400  # fewer samples of two predictors are more likely a table than an image
FINE_CELLS = 32  # for each sample, where they are unevenly spaced


def new_data_sets(values: Floats, weighted: Floats, signals: Floats) -> Records:
    """All three are (sets, m): the data as given, weighted, and weighted about their middle."""
    data_sets = np.zeros(len(values), DATA_SET)
    least = values.min(axis=1)
    most = values.max(axis=1)
    data_sets["height"] = most - least
    data_sets["level"] = np.maximum(most, -least)
    data_sets["spread"] = np.sqrt(np.vecdot(signals, signals))
    data_sets["size"] = np.sqrt(np.vecdot(weighted, weighted))
    data_sets["best"] = np.inf
    data_sets["doubt"] = BLANK
    data_sets["grade"] = -1
    return data_sets


def new_samples(predictors: Floats) -> Samples:
    """Each predictor must take more than one value."""
    m = predictors.shape[1]
    axes = np.zeros(len(predictors), AXIS)
    distinct = [np.unique(values) for values in predictors]
    for row, values in enumerate(distinct):
        axes[row] = np.diff(values).min(), values[-1] - values[0], max(values[-1], -values[0])
    axes["spacing"] = np.maximum(axes["spacing"], 1e-12 * axes["span"])
    along = predictors[0] if len(predictors) else np.arange(m, dtype=float)
    step, count, halvings = _spectrum_grid(distinct[0] if distinct else along)
    return Samples(
        predictors=predictors.copy(),
        axes=axes,
        order=np.argsort(_neighbourly(predictors, along), kind="stable"),
        cells=np.rint((along - along.min()) / step).astype(np.int64),
        grid=np.array([(step, halvings)], GRID),
        turns=new_turns(count),
        wave=np.zeros((2, count)),
        sums=np.zeros(m + 1),
    )


def _neighbourly(predictors: Floats, along: Floats) -> Any:
    """Keys by which to sort. In an image they are Morton's, so that a run of samples is a compact patch."""
    half = len(along) // 2
    if len(predictors) == 1 and np.array_equal(along[:half], along[half:]):  # as real and imaginary parts are joined
        return along + 2.0 * np.ptp(along) * (np.arange(len(along)) >= half)
    if len(predictors) != 2 or len(along) < MANY_PIXELS:
        return along
    ranks = [np.unique(values, return_inverse=True)[1] for values in predictors]
    bits = range(int(np.max(ranks)).bit_length())
    return sum((rank >> bit & 1) << (2 * bit + axis) for bit in bits for axis, rank in enumerate(ranks))


def _spectrum_grid(values: Floats) -> tuple[float, int, int]:
    """The grid's step; its cells, of which the samples span at most half; and the halvings that make it coarse.

    Uneven samples resolve frequencies far above their mean rate, so their grid is fine.
    """
    steps = np.diff(values) if len(values) > 1 else np.ones(1)
    span = float(steps.sum())
    step = float(steps.min())
    finest = span / min(FINE_CELLS * len(values), MOST_CELLS // 2)
    affordable = step >= (span / (MOST_CELLS // 2) if len(values) > MANY_SAMPLES else finest)
    even = affordable and np.abs(steps / step - np.rint(steps / step)).max() < 0.1
    step = span / np.rint(steps / step).sum() if even else finest
    count = max(16, 1 << math.ceil(math.log2(2.0 * span / step)))
    return step, count, max(0, math.floor(math.log2(span / step / len(values))) - 1)
