"""Every frequency that the samples can resolve, and the parameters that set one.

Uneven samples resolve frequencies far above their mean rate, more than the search's own spectra can afford to cover.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.stages import Problem

MOST_CYCLES = 2**17  # over the span of uneven samples
TONES = 24  # peaks of a spectrum that are tried: gaps give a tone many aliases, any of which may look the highest
HARMONICS = 6  # of those peaks may also be twice or half the model's own frequency
TEST_CYCLES = np.array([317.3, 322.9])
# What a frequency is divided by to give cycles: of sin² and of sin, with any prefix, or in another unit of time.
TURNS = [0.5, 1.0, np.pi, 2.0 * np.pi]
CYCLES = np.sort(np.outer(TURNS, 1e3 ** np.arange(-3, 4)).ravel())
TIMES = np.array([24.0, 60.0, 365.25, 1440.0, 3600.0, 86400.0])
UNITS = np.concatenate([CYCLES, np.outer(TURNS, [TIMES, 1.0 / TIMES]).ravel()])


class Oscillator(NamedTuple):
    """The parameter raised to `power` is `unit` times a number of cycles for each unit of x."""

    parameter: int
    power: int
    unit: float

    def values(self, tones: Floats) -> Floats:
        return (self.unit * tones) ** self.power


def find_oscillators(problem: Problem, point: Floats) -> list[Oscillator]:
    """Sets each parameter to draw two known tones, in each unit, and listens for them in the difference."""
    along = problem.data.predictors[0] - problem.data.predictors[0].min()
    tones = TEST_CYCLES / along.max()
    wild = np.array([[1e3 * tones[0]], [1e-3 / tones[0]]]).repeat(len(point), axis=1)
    shapes = np.flatnonzero(problem.free & ~problem.linear & problem.is_quick(wild).all(axis=0))
    if not len(shapes):
        return []
    trying = np.tile([[1e3 * tones, 1e-3 / tones]], (len(shapes), 1, 1)).reshape(-1, 2)
    changes = _changes(problem, point, shapes.repeat(2), trying)[1][:, problem.data.places.order[0]]
    rises = np.sign(np.diff(changes).round(6))
    wiggles = (rises[:, 1:] * rises[:, :-1] < 0).sum(axis=1) >= max(4, len(along) / 100)
    found = []
    for i in np.unique(shapes.repeat(2)[wiggles]).tolist():
        kinds = [Oscillator(i, power, unit) for power in (1, -1) for unit in UNITS]
        values, changes = _changes(
            problem, point, np.full(len(kinds), i), np.array([each.values(tones) for each in kinds])
        )
        some = changes[np.unique(values[:, 0], return_index=True)[1]]
        some = some[some.any(axis=1)][:: 1 + len(some) // 32]
        if len(some) > 8 and np.sum(np.linalg.eigvalsh(some @ some.T)[-2:]) > 0.99 * len(some):
            continue  # a phase only ever mixes the same two waves, which in few samples can pass for any
        drawn = np.abs([value**each.power / each.unit for value, each in zip(values, kinds, strict=True)])
        resolved = (np.abs(drawn[:, 1] - drawn[:, 0]) * along.max() > 0.05) & (drawn[:, 0] * along.max() < 1e7)
        waves = np.exp(2j * np.pi * drawn[resolved, :, None] * along)
        shares = np.zeros(len(kinds))
        shares[resolved] = 2.0 * (np.abs(np.vecdot(waves, changes[resolved, None])) ** 2).sum(axis=1) / len(along)
        found += [kinds[shares.argmax()]] if shares.max() > 0.2 else []
    return found


def _changes(problem: Problem, point: Floats, moved: Integers, pairs: Floats) -> tuple[Floats, Floats]:
    """The pairs as the bounds allow them, and for each the difference between its curves, of norm 1 or 0."""
    lower = problem.lower[moved, None]
    upper = problem.upper[moved, None]
    inside = ((pairs >= lower) & (pairs <= upper)).all(axis=1, keepdims=True)
    edge = np.where(pairs[:, :1] > upper, upper * [0.98, 0.96], np.abs(lower) * [1.02, 1.04])
    pairs = np.clip(np.where(inside, pairs, edge), lower, upper)
    point = np.clip(np.where(problem.linear & (point == 0), 1.0, point), problem.lower, problem.upper)
    points = np.where(np.arange(len(point)) == moved[:, None, None], pairs[:, :, None], point)
    curves = problem.evaluate(points.reshape(-1, len(point))).reshape(len(pairs), 2, -1)
    changes = curves[:, 0] - curves[:, 1]
    norms = np.linalg.norm(changes, axis=1, keepdims=True)
    clear = norms > 1e4 * problem.model.precision * np.linalg.norm(curves[:, 0], axis=1, keepdims=True)
    return pairs, np.where(clear, changes / norms, 0.0)


def grid_step(along: Floats, jitter: float) -> float | None:
    """The step of a grid on which the samples lie, give or take gaps and this share of a step."""
    gaps = np.diff(np.unique(along))
    steps = np.partition(gaps, len(gaps) // 4)[len(gaps) // 4] / np.arange(1, 1 + min(len(gaps), 30))[:, None]
    for guess in steps[np.abs((some := gaps[:64] / steps) - np.rint(some)).max(axis=1) < 4 * jitter, 0]:
        counts = np.rint(gaps / guess)
        step = gaps.sum() / counts.sum()
        if np.abs(gaps / step - counts).max() < 2 * jitter:
            return float(step)
    return None


def highest_tone(along: Floats, parameters: int) -> float:
    """Half the rate of a grid. Off one, as many cycles as leave chance alone no good fit, or as can be afforded."""
    step = grid_step(along, 1e-4)
    resolved = 2.5 ** min((len(along) - parameters) / 2, 20)
    cycles = max(min(resolved, MOST_CYCLES), len(along))
    return min(math.inf if step is None else 0.5 / step, cycles / np.ptp(along))


def strongest_tones(along: Floats, signal: Floats, lowest: float, highest: float) -> tuple[Floats, Floats]:
    """The best peaks of the spectrum of `signal`, and their powers, which for noise are 1 on average.

    The samples are spread on a grid four times as fine as the highest tone, and four times as long as they are.
    """
    places = (along - along.min()) * (4.0 * highest)
    cells = places.astype(np.int64)
    size = fft.next_fast_len(4 * int(cells.max()) + 16, real=True)
    signal = signal / (np.linalg.norm(signal) or 1.0)
    ahead = signal * (places - cells)
    grid = np.zeros(size, np.float32)
    np.add.at(grid, cells, (signal - ahead).astype(np.float32))
    np.add.at(grid, cells + 1, ahead.astype(np.float32))
    heights = np.abs(fft.rfft(grid, overwrite_x=True)[: size // 4 + 3])
    first = max(1, min(int(lowest / highest * size / 4), len(heights) - 3))
    middle = heights[first:-1]
    peaks = first + np.flatnonzero(
        (middle > heights[first - 1 : -2]) & (middle >= heights[first + 1 :]) & (middle > 0.8)
    )
    powers = (heights[peaks] / np.sinc(peaks / size) ** 2) ** 2  # undoes the blur of the spreading
    scores = powers - 0.3 * np.log(peaks)  # of aliases that are as high, the lowest comes first
    best = np.argsort(-scores)[:TONES] if len(peaks) <= TONES else np.argpartition(-scores, TONES)[:TONES]
    best = best[np.argsort(-scores[best])]
    below, top, above = (heights[peaks[best] + side].astype(float) for side in (-1, 0, 1))
    return (peaks[best] + 0.5 * (above - below) / (2.0 * top - above - below)) * (4.0 * highest / size), powers[best]


def hints_from(problem: Problem, oscillators: list[Oscillator], residuals: Floats, highest: float) -> Floats:
    """(sets, any, n): values of each oscillator for the tones in each set's weighted `residuals`; otherwise NaN."""
    ones = problem.data.weigh(np.ones_like(residuals))
    signals = ones * (residuals - ones * (np.vecdot(ones, residuals) / np.vecdot(ones, ones))[:, None])
    hints = np.full((len(signals), TONES + 2 * HARMONICS, len(problem.free)), np.nan)
    ranges = [
        tuple(np.sort(np.maximum([problem.lower[i], problem.upper[i]], 0.0) ** power / unit))
        for i, power, unit in oscillators
    ]
    for row, signal in enumerate(signals):
        along = problem.data.along(row)
        spectra = {
            (low, high): strongest_tones(along, signal, low, min(high, max(highest, 2 * low)))[0]
            for low, high in set(ranges)
            if 0 <= low * np.ptp(along) < MOST_CYCLES and high > 0
        }
        for each, allowed in zip(oscillators, ranges, strict=True):
            tones = spectra.get(allowed, np.zeros(0))
            tones = np.concatenate([tones[:HARMONICS], tones[:HARMONICS] / 2, tones[HARMONICS:], tones[:HARMONICS] * 2])
            values = each.values(tones)
            values = values[(values >= problem.lower[each.parameter]) & (values <= problem.upper[each.parameter])]
            hints[row, :, each.parameter] = np.resize(values, hints.shape[1]) if len(values) else np.nan
    return hints
