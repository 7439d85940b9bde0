"""A long data set is explored on a random sample of itself. Unlike every k-th point, that brings no new aliases.

A sample hides what is faint or narrow. So if a fit leaves a pattern in all the data, they are condensed to about as few
samples, each of which stands for its neighbours with all of their weight, and explored again.
"""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.data import Data
from gradswarm.fitting.stages import Problem
from gradswarm.fitting.survey.tones import highest_tone, strongest_tones
from gradswarm.problem.models.arrangement import take_samples
from gradswarm.problem.models.calls import Curve, Residuals

SAMPLE = 2048
BINS = 1024  # of equal size, in condensed data
BUMPS = 32  # narrower than those, each of which gets bins of its own
MOST_TONES = 4
SHORTEST = 3  # data that are less than this many times as long as a sample are searched whole


def _on_samples(function: Any, shape: tuple[int, ...], kept: Integers) -> Any:
    """A function of residuals is given less of each argument that has an entry for every residual."""
    if isinstance(function, Curve):
        return function.part(shape, kept)

    def cut(argument: Any) -> Any:
        return take_samples(argument, shape, kept) if shape[0] in getattr(argument, "shape", ()) else argument

    return Residuals(
        function.fun, tuple(map(cut, function.args)), {key: cut(arg) for key, arg in function.kwargs.items()}
    )


def _part_of(problem: Problem, kept: Integers) -> Problem:
    """Those samples alone, or `problem` itself if the model needs them all."""
    model = problem.model
    with problem.run.optional(), contextlib.suppress(Exception):
        part = model.calling(_on_samples(model.function, model.shape, kept), kept.shape)
        sample = replace(problem, model=part, data=problem.data.samples(kept))
        sample = sample.where(seconds=model.seconds * len(kept) / model.size)
        whole = problem.evaluate(problem.trials[:3])[:, kept]
        if np.allclose(whole, sample.evaluate(problem.trials[:3]), rtol=1e3 * model.precision, atol=0, equal_nan=True):
            return sample
    return problem


def sample_of(problem: Problem) -> Problem:
    """With the samples that stand out most, so that a strong, narrow peak cannot slip between the others."""
    model = problem.model
    data = problem.data
    if model.size < SHORTEST * SAMPLE or data.whitener is not None or len(data.values) > 1:
        return problem
    kept = np.random.default_rng(SAMPLE).choice(model.size, SAMPLE, replace=False)  # the same when a run resumes
    signal = data.signals[0]
    if isinstance(model.function, Residuals) and model.first is not None:
        signal = model.first[1] - np.median(model.first[1])
    return _part_of(problem, np.union1d(kept, np.argpartition(-np.abs(signal), SAMPLE // 80)[: SAMPLE // 80]))


def shows_nothing(sample: Data) -> bool:
    """Whether a sample looks like noise, but for the largest values that it was given."""
    signal = sample.signals[0, sample.places.order[0]]
    usual = np.abs(signal) <= np.quantile(np.abs(signal), 0.98)
    smooth = np.corrcoef(signal[1:], signal[:-1])[0, 1] > 4.0 / np.sqrt(len(signal))
    return bool(signal.any() and not smooth and np.abs(signal).max() < 7.0 * signal[usual].std())


def condensed(problem: Problem, point: Floats, residuals: Floats, anyway: bool) -> Problem | None:
    """The curve at `point`, less the tones of its `residuals` and the mean of the rest over each bin.

    None if the residuals hold no tone or bump that noise would not, unless it is wanted `anyway`.
    """
    data = problem.data
    m = len(residuals)
    order = data.places.order[0]
    weights = data.weigh(np.ones((1, m)))[0]
    tones = _tones_in(data, residuals, weights, len(point))
    rest = (residuals - weights * tones)[order]
    noise = np.std(np.diff(rest)) / np.sqrt(2.0)
    edges = np.linspace(0, m, BINS + 1).astype(int)
    least = noise * np.sqrt(2.0 * np.log(m) + 3.0)
    if not (anyway or tones.any() or _bumps_in(rest, m // 4, least)):
        return None
    fitted = (residuals + data.signals[0])[order]  # the curve's own narrow features must keep their shapes too
    for start, width in _narrow_bumps_in(rest, edges, 0.9 * least) + _narrow_bumps_in(fitted, edges, least):
        edges = np.union1d(edges, np.clip(start + np.arange(-8, 13) * max(width // 4, 1), 0, m))
    kept = order[np.random.default_rng(len(edges)).integers(edges[:-1], edges[1:])]
    sample = _part_of(problem, kept)
    if sample is problem:
        return None
    squares = np.add.reduceat(weights[order] ** 2, edges[:-1])
    means = np.nan_to_num(np.add.reduceat(weights[order] * rest, edges[:-1]) / squares)
    values = sample.evaluate(point[None]) - tones[kept] - means
    return replace(sample, data=replace(sample.data, values=values, weights=np.sqrt(squares)[None]), loss=None)


def _tones_in(data: Data, residuals: Floats, weights: Floats, parameters: int) -> Floats:
    """The sum of the sine waves, too quick for the bins, that stand out in the residuals. It is not weighted."""
    total = np.zeros(len(residuals))
    if len(data.predictors) != 1:
        return total
    along = data.predictors[0] - data.predictors[0].min()
    highest = highest_tone(along, parameters)
    tones, powers = strongest_tones(along, weights * residuals, BINS / 8 / along.max(), highest)
    for tone in tones[powers > np.log(highest * along.max()) + 5.0][:MOST_TONES]:
        wave = np.exp(2j * np.pi * tone * along)
        total += 2.0 * (wave * np.vdot(wave, weights * (residuals - weights * total))).real / (weights @ weights)
    return total


def _narrow_bumps_in(values: Floats, edges: Integers, least: float) -> list[tuple[int, int]]:
    means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
    broad = np.interp(np.arange(len(values)), (edges[1:] + edges[:-1]) / 2, median_filter(means, 5))
    return _bumps_in(values - broad, 2 * len(values) // BINS, least)


def _bumps_in(values: Floats, widest: int, least: float) -> list[tuple[int, int]]:
    """Starts and widths of the strongest runs, none near another, whose sums exceed `least` times their root width."""
    sums = np.concatenate([[0.0], np.cumsum(values)])
    found = []
    for width in (2**level for level in range(widest.bit_length())):
        stride = max(width // 4, 1)
        heights = np.abs(sums[width::stride] - sums[:-width:stride]) / np.sqrt(width)
        high = np.flatnonzero(heights > least)
        found += [(heights[row], row * stride, width) for row in high[np.argsort(-heights[high])[: 8 * BUMPS]]]
    bumps: list[tuple[int, int]] = []
    for _, start, width in sorted(found, reverse=True):
        if len(bumps) < BUMPS and not any(other - wide < start + width / 2 < other + 2 * wide for other, wide in bumps):
            bumps.append((start, width))
    return bumps
