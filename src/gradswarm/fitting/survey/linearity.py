"""Finds the parameters in which a model is linear, by trying it."""

import contextlib

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.requests import SINGLE
from gradswarm.fitting.budget import SpentError
from gradswarm.fitting.data import Data
from gradswarm.fitting.model import Model

TRIALS_AT_ONCE = 4
MOST_NUMBERS = 2**22  # in the outputs of the trials made at once
WITNESSES = 3  # points at which a parameter should be seen to act linearly


def find_linear(model: Model, data: Data, trials: Floats, lower: Floats, upper: Floats) -> Flags:
    """The parameters in which the model is jointly linear. Of two that multiply each other, the first is chosen."""
    possible = lower < upper
    seen = np.zeros(len(lower), int)
    useful = []
    at_once = TRIALS_AT_ONCE if TRIALS_AT_ONCE * model.size * 2 * len(lower) < MOST_NUMBERS else 1
    with contextlib.suppress(SpentError):
        for bases in np.split(trials, len(trials) // at_once):
            undecided = np.flatnonzero(possible & (seen < WITNESSES))
            if not len(undecided):
                break
            bends, acts = _test_lines(model, data, bases, undecided, lower, upper)
            possible[undecided] &= ~bends.any(axis=0)
            seen[undecided] += acts.sum(axis=0)
            useful += list(bases[acts.any(axis=1)])
        return _jointly_linear(model, data, np.array(useful[: at_once + 1]), possible & (seen > 0), lower, upper)
    return np.zeros(len(lower), bool)


def still_linear(model: Model, data: Data, point: Floats, linear: Flags, lower: Floats, upper: Floats) -> Flags:
    linear = linear.copy()
    if linear.any():
        linear[linear] = ~_test_lines(model, data, point[None], np.flatnonzero(linear), lower, upper)[0][0]
    return _jointly_linear(model, data, point[None], linear, lower, upper)


def _far_values(model: Model, data: Data, bases: Floats, lower: Floats, upper: Floats) -> Floats:
    """As far from the bases as the search's own differences go."""
    reach = np.maximum(model.precision**-1.5 * (data.scales["level"].max() or 1.0), np.abs(bases))
    return np.clip(bases + np.where(upper - bases >= bases - lower, reach, -reach), lower, upper)


def _test_lines(
    model: Model, data: Data, bases: Floats, which: Integers, lower: Floats, upper: Floats
) -> tuple[Flags, Flags]:
    """For each base and parameter: whether a near point is off the line to a far one, and whether it slopes."""
    far = _far_values(model, data, bases, lower, upper)
    near = np.where(-1.7 * bases >= lower, -1.7 * bases, lower + 0.37 * (bases - lower))
    near = np.where((near <= upper) & (near != bases), near, bases + 0.37 * np.clip(far - bases, -1.0, 1.0))
    moved = np.eye(len(lower), dtype=bool)[which]
    ends = np.where(moved, np.stack([near, far])[:, :, None], bases[:, None])  # (2, bases, which, n)
    outputs = model.evaluate(np.vstack([bases, ends.reshape(-1, len(lower))]))
    here = outputs[: len(bases), None]
    (at_near, at_far) = outputs[len(bases) :].reshape(2, len(bases), len(which), -1)
    share = ((near - bases) / (far - bases))[:, which, None]
    size = np.abs(here).max(axis=2)
    error = np.abs(at_near - here - share * (at_far - here)).max(axis=2)
    straight = error <= 1e2 * model.precision**0.85 * (size + np.abs(at_near).max(axis=2))
    straight &= np.isfinite(error)
    usable = size < (1e100 if model.precision < SINGLE else 1e15)
    return usable & ~straight, usable & straight & (np.abs(at_far - here).max(axis=2) > 1e-3 * size)


def _jointly_linear(model: Model, data: Data, bases: Floats, linear: Flags, lower: Floats, upper: Floats) -> Flags:
    """Moves parameters far, alone and together. A product of two then dwarfs everything else."""
    which = np.flatnonzero(linear)
    n = len(lower)
    if len(which) < 2:
        return linear
    alone = np.eye(n, dtype=bool)[which]
    moved = np.vstack([np.zeros((1, n), bool), alone, np.logical_or.accumulate(alone)[1:]])
    points = np.where(moved[:, None], _far_values(model, data, bases, lower, upper), bases)
    outputs = model.evaluate(points.reshape(-1, n)).reshape(len(moved), len(bases), -1)
    changes = outputs[1:] - outputs[0]
    error = np.abs(changes[len(which) :] - np.cumsum(changes[: len(which)], axis=0)[1:]).max(axis=2)
    size = np.abs(outputs[: len(which) + 1]).max(axis=(0, 2))
    crossed = (~(error <= 1e2 * model.precision**0.85 * size) & np.isfinite(size)).any(axis=1)
    if not crossed.any():
        return linear
    return _jointly_linear(model, data, bases, linear & ~alone[1 + crossed.argmax()], lower, upper)
