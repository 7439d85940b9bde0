"""Finds the parameters in which a model is linear, by trying it."""

from collections.abc import Iterator

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.requests import SINGLE
from gradswarm.fitting.stages import Problem

TRIALS_AT_ONCE = 4
MOST_NUMBERS = 2**22  # in the outputs of the trials made at once
MIXTURES = 200
WITNESSES = 3  # points at which a parameter should be seen to act linearly


def find_linear(problem: Problem) -> Flags:
    """The parameters in which the model is jointly linear. Of two that multiply each other, the first is chosen."""
    possible = problem.free & (True if problem.quick is None else np.isinf(problem.quick[:2]).all(axis=0))
    if not possible.any():
        return possible
    seen = np.zeros(len(possible), int)
    useful = []
    at_once = TRIALS_AT_ONCE if TRIALS_AT_ONCE * problem.model.size * 4 * len(possible) < MOST_NUMBERS else 1
    for bases in _bases(problem, at_once, seen):
        undecided = np.flatnonzero(possible & (seen < WITNESSES))
        bends, acts = _test_lines(problem, bases, undecided)
        possible[undecided] &= ~bends.any(axis=0)
        seen[undecided] += acts.sum(axis=0)
        useful += list(bases[acts.any(axis=1)])
        if not (possible & (seen < WITNESSES)).any():
            break
    return _jointly_linear(problem, np.array(useful[: at_once + 1]), possible & (seen > 0))


def _bases(problem: Problem, at_once: int, seen: Integers) -> Iterator[Floats]:
    """The trials. If those show nothing, as when the model's domain is narrow, mixtures of them that it accepts."""
    yield from np.split(problem.trials, len(problem.trials) // at_once)
    if not seen.any() and MIXTURES * problem.model.size < MOST_NUMBERS:
        rng = np.random.default_rng(0)
        mixed = rng.permuted(np.resize(problem.trials, (MIXTURES, len(seen))), axis=0)
        mixed = np.clip(mixed * np.where(problem.free, 2.0, 1.0), problem.lower, problem.upper)
        sizes = np.abs(problem.evaluate(mixed)).max(axis=1)
        yield mixed[np.argsort(sizes)[: 2 * TRIALS_AT_ONCE]]


def still_linear(problem: Problem, point: Floats) -> Flags:
    linear = problem.linear.copy()
    if linear.any():
        linear[linear] = ~_test_lines(problem, point[None], np.flatnonzero(linear))[0][0]
    return _jointly_linear(problem, point[None], linear)


def _far_values(problem: Problem, bases: Floats) -> Floats:
    """As far from the bases as the search's own differences go."""
    reach = np.maximum(problem.model.precision**-1.5 * (problem.data.scales["level"].max() or 1.0), np.abs(bases))
    upward = problem.upper - bases >= bases - problem.lower
    return np.clip(bases + np.where(upward, reach, -reach), problem.lower, problem.upper)


def _test_lines(problem: Problem, bases: Floats, which: Integers) -> tuple[Flags, Flags]:
    """For each base and parameter: whether three points are off the line to a far one, and whether it slopes."""
    far = _far_values(problem, bases)
    near = np.where(-1.7 * bases >= problem.lower, -1.7 * bases, problem.lower + 0.37 * (bases - problem.lower))
    near = np.where((near <= problem.upper) & (near != bases), near, bases + 0.37 * np.clip(far - bases, -1.0, 1.0))
    zero = np.clip(0.0 * bases, problem.lower, problem.upper)  # from where the search solves for it
    stops = np.stack([near, zero, bases + 0.37 * (far - bases), far])  # on a plateau, only the third shows a bend
    ends = np.where(
        np.eye(bases.shape[1], dtype=bool)[which], stops[:, :, None], bases[:, None]
    )  # (4, bases, which, n)
    outputs = problem.evaluate(np.vstack([bases, ends.reshape(-1, bases.shape[1])]))
    here = outputs[: len(bases), None]
    found = outputs[len(bases) :].reshape(4, len(bases), len(which), -1)
    at_far = found[-1]
    shares = ((stops[:-1] - bases) / (far - bases))[:, :, which, None]
    size = np.abs(here).max(axis=2)
    errors = np.abs(found[:-1] - here - shares * (at_far - here)).max(axis=3)
    margins = min(1e2 * problem.model.precision**0.85, 0.1) * (size + np.abs(found[:-1]).max(axis=3))
    straight = ((errors <= margins) & np.isfinite(errors)).all(axis=0)
    usable = size < (1e100 if problem.model.precision < SINGLE else 1e15)
    slopes = np.abs(at_far - here).max(axis=2) > np.maximum(1e-3 * size, 3.0 * margins[0])
    return usable & ~straight, usable & straight & slopes


def _jointly_linear(problem: Problem, bases: Floats, linear: Flags) -> Flags:
    """Moves parameters far, alone and together. A product of two then dwarfs everything else."""
    which = np.flatnonzero(linear)
    n = len(problem.lower)
    if len(which) < 2:
        return linear
    alone = np.eye(n, dtype=bool)[which]
    moved = np.vstack([np.zeros((1, n), bool), alone, np.logical_or.accumulate(alone)[1:]])
    points = np.where(moved[:, None], _far_values(problem, bases), bases)
    outputs = problem.evaluate(points.reshape(-1, n)).reshape(len(moved), len(bases), -1)
    changes = outputs[1:] - outputs[0]
    error = np.abs(changes[len(which) :] - np.cumsum(changes[: len(which)], axis=0)[1:]).max(axis=2)
    size = np.abs(outputs[: len(which) + 1]).max(axis=(0, 2))
    crossed = (~(error <= 1e2 * problem.model.precision**0.85 * size) & np.isfinite(size)).any(axis=1)
    if not crossed.any():
        return linear
    return _jointly_linear(problem, bases, linear & ~alone[1 + crossed.argmax()])
