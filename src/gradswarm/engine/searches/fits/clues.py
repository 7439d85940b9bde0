"""Reads from the predictors and the data the scales that draws take."""

import math

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Records
from gradswarm.engine.numerics.fft import new_turns
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.fits.minima import BLANK
from gradswarm.engine.searches.fits.state import AXIS, DATA_SET, GRID, Clues

MOST_CELLS = 2**21  # in the grid on which spectra are taken
MANY_SAMPLES = 8192  # beside the cost of a model on this many, any grid is affordable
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


def new_clues(
    space: Space, linear: Flags, seeds: Floats, lengths: Floats, signals: Floats, predictors: Floats
) -> Clues:
    """Each predictor must take more than one value."""
    axes = np.zeros(len(predictors), AXIS)
    for row, values in enumerate(map(np.unique, predictors)):
        axes[row] = np.diff(values).min(), values[-1] - values[0], max(values[-1], -values[0])
    axes["spacing"] = np.maximum(axes["spacing"], 1e-12 * axes["span"])
    along = predictors[0] if len(predictors) else np.arange(signals.shape[1], dtype=float)
    step, count, halvings = _spectrum_grid(np.unique(along))
    return Clues(
        space.lower,
        space.upper,
        linear=linear.copy(),
        seeds=seeds.copy(),
        seed_lengths=lengths.copy(),
        signals=signals.copy(),
        predictors=predictors.copy(),
        axes=axes,
        order=np.argsort(along, kind="stable"),
        cells=np.rint((along - along.min()) / step).astype(np.int64),
        grid=np.array([(step, halvings)], GRID),
        turns=new_turns(count),
        wave=np.zeros((2, count)),
    )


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
