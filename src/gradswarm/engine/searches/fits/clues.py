"""Reads from the predictors and the data the scales that draws take."""

import math
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Records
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


def new_samples(predictors: Floats, imaginary: Flags | None) -> Samples:
    """`predictors` is (rows, k, m), and each must take more than one value. `imaginary` marks parts of complex data."""
    (rows, k, m) = predictors.shape
    along = predictors[:, 0] if k else np.arange(m, dtype=float)[None].repeat(rows, axis=0)
    gaps = np.diff(np.sort(predictors))
    axes = np.zeros((rows, k), AXIS)
    axes["span"] = np.ptp(predictors, axis=2)
    axes["reach"] = np.abs(predictors).max(axis=2)
    axes["spacing"] = np.maximum(gaps.min(axis=2, where=gaps > 0, initial=np.inf), 1e-12 * axes["span"])
    if k == 1 and np.array_equal(along[:, : m // 2], along[:, m // 2 :]):  # as when the user has joined the parts
        imaginary = np.arange(m) >= m // 2
    keys = _morton_keys(predictors) if k == 2 and m >= MANY_PIXELS else along
    grid, count = _spectrum_grid(gaps[:, 0] if k else np.ones((rows, max(m - 1, 1))))
    grid["backward"] = 0.0 if imaginary is None else 0.5
    return Samples(
        predictors=predictors.copy(),
        axes=axes,
        order=np.lexsort([keys] if imaginary is None else [keys, np.broadcast_to(imaginary, keys.shape)]),
        cells=np.rint((along - along.min(axis=1, keepdims=True)) / grid["step"][:, None]).astype(np.int64),
        grid=grid,
        turns=new_turns(count),
        wave=np.zeros((2, count)),
        sums=np.zeros(m + 1),
    )


def _morton_keys(predictors: Floats) -> Any:
    """In their order, a run of an image's samples is a compact patch."""
    ranks = np.array([[np.unique(values, return_inverse=True)[1] for values in row] for row in predictors])
    bits = range(int(ranks.max()).bit_length())
    return sum((ranks[:, axis] >> bit & 1) << (2 * bit + axis) for bit in bits for axis in range(2))


def _spectrum_grid(gaps: Floats) -> tuple[Records, int]:
    """For each row of gaps between samples, a grid; and its cells, of which the samples span at most half.

    Uneven samples resolve frequencies far above their mean rate, so their grid is fine.
    """
    distinct = np.count_nonzero(gaps, axis=1) + 1
    span = gaps.sum(axis=1)
    step = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
    finest = span / np.minimum(FINE_CELLS * distinct, MOST_CELLS // 2)
    affordable = step >= np.where(distinct > MANY_SAMPLES, span / (MOST_CELLS // 2), finest)
    steps = gaps / step[:, None]
    even = affordable & (np.abs(steps - np.rint(steps)).max(axis=1) < 0.1)
    grid = np.zeros(len(gaps), GRID)
    grid["step"] = np.where(even, span / np.rint(steps).sum(axis=1), finest)
    cells = span / grid["step"]
    grid["halvings"] = np.maximum(np.floor(np.log2(cells / distinct)) - 1, 0)
    return grid, max(16, 1 << math.ceil(math.log2(2.0 * cells.max())))
