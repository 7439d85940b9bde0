"""Tries the model before the search: whether it broadcasts, how precise it is, and which parameters enter linearly."""

import contextlib
import sys
from dataclasses import replace
from time import monotonic

import numpy as np

from gradswarm.engine.compiled import Flags, Floats, Integers
from gradswarm.engine.requests import DOUBLE, SINGLE
from gradswarm.fitting.budget import SpentError
from gradswarm.fitting.calls import OUT_OF_RANGE, Curve, Guarded
from gradswarm.fitting.data import Data
from gradswarm.fitting.model import CHUNK_NUMBERS, Model
from gradswarm.fitting.stages import Problem
from gradswarm.problem.calls import real_array
from gradswarm.problem.layout import layout_of

TRIALS, TRIALS_AT_ONCE = 36, 4
MOST_NUMBERS = 2**22  # in the outputs of the trials made at once
WITNESSES = 3  # points at which a parameter should be seen to act linearly
LADDER = 10.0 ** np.array([-8, 8, -16, 16, -24, 24, -32, -40])  # for models with constants of nature in them


def trial_points(seed: Floats, lower: Floats, upper: Floats, predictors: Floats) -> Floats:
    """The seed, then points of the sizes that parameters tend to have, so that each part of a model shows in some."""
    rng = np.random.default_rng(0)  # what is learnt about a model does not depend on the user's generator
    sizes = np.concatenate([np.abs(predictors).max(axis=1, initial=0.0), np.ptp(predictors, axis=1)])
    sizes = np.concatenate([[1.0], sizes, 1.0 / sizes])
    points = sizes[rng.integers(len(sizes), size=(TRIALS, len(seed)))]
    points[1:3] = sizes[[1 % len(sizes), len(sizes) // 2 + 1 - (len(sizes) == 1)], None]
    points[3::4] = np.where(seed == 0, 1.0, seed)
    points *= rng.uniform(0.3, 1.0, points.shape)
    points[8 : 8 + len(LADDER)] *= LADDER[:, None]
    late = points[TRIALS // 2 :]
    late *= rng.choice([1.0, 1.0, -1.0], late.shape) * 10.0 ** (
        rng.uniform(-9, 9, late.shape) * rng.random((len(late), 1))
    )
    inside = np.where(lower > -np.inf, lower + np.abs(points), upper - np.abs(points))
    inside = np.where(upper - lower < np.inf, lower + (upper - lower) * rng.random(points.shape), inside)
    points = np.clip(np.where((points < lower) | (points > upper), inside, points), lower, upper)
    points[0] = seed
    return points


def meet(model: Model, trials: Floats) -> Model:
    """Learns what the model returns, at the first trial that it accepts. If it accepts none, that is an error."""
    errors: list[Exception] = []
    for point in trials[: model.budget.max_evals]:
        model.budget.evaluations += 1
        started = monotonic()
        try:
            returned = model.at(point)
        except (*OUT_OF_RANGE, TypeError) as error:
            if _wants_one_sample(error) and isinstance(model.function, Curve) and not model.function.by_sample:
                with contextlib.suppress(Exception):
                    return meet(replace(model, function=replace(model.function, by_sample=True)), trials)
            if isinstance(error, TypeError):
                raise
            errors.append(error)
            continue
        jax = sys.modules.get("jax")
        if jax is not None and isinstance(returned, jax.Array) and model.jac is None and model.layout.framework is None:
            model = replace(model, layout=layout_of(model.layout.x0, "jax"))
        outputs = real_array(returned, "the model must return")
        single = "32" in str(getattr(returned, "dtype", "")) and outputs.dtype.kind == "f"
        model = replace(model, shape=model.shape or outputs.shape or (1,), seconds=monotonic() - started)
        first = point, Guarded(model.function, (model.size,)).conform(outputs).astype(float)
        return replace(model, first=first, precision=max(model.precision, SINGLE if single else DOUBLE))
    raise errors[0]


def _wants_one_sample(error: Exception) -> bool:
    """NumPy's words for an array that was given to `math` or to `if`."""
    return "can be converted to Python scalars" in str(error) or "truth value of an array" in str(error)


def broadcasts(model: Model, points: Floats) -> bool:
    """Whether one call with columns of parameters gives the same as single calls, which must differ to prove it."""
    count, size = len(points), model.size
    if not 1 < size <= CHUNK_NUMBERS // 2 or model.layout.framework is not None or not model.serial:
        return False
    if size == count:  # a transposed answer would have the right shape
        return broadcasts(model, np.vstack([points, points[:1]]))
    singly = replace(model, broadcasts=False).evaluate(points)
    together = replace(model, broadcasts=True, function=_ColumnsOnly(model)).evaluate(points)
    finite = np.isfinite(singly)
    margin = 1e3 * model.precision * np.abs(singly).max(axis=1, keepdims=True, where=finite, initial=0.0)
    return bool(np.where(finite, np.abs(together - singly) <= margin, ~np.isfinite(together)).all() and finite.any())


class _ColumnsOnly:
    """Leaves the model no single calls to fall back on."""

    def __init__(self, model: Model) -> None:
        self.function = model.function

    def __call__(self, point: Floats) -> Floats | float:
        return self.function(point) if point.ndim > 1 else np.nan


def find_linear(model: Model, data: Data, trials: Floats, lower: Floats, upper: Floats) -> Flags:
    """The parameters in which the model is jointly linear. Of two that multiply each other, the first is chosen."""
    possible, seen, useful = lower < upper, np.zeros(len(lower), int), []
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
    here, (at_near, at_far) = outputs[: len(bases), None], outputs[len(bases) :].reshape(2, len(bases), len(which), -1)
    share = ((near - bases) / (far - bases))[:, which, None]
    size = np.abs(here).max(axis=2)
    error = np.abs(at_near - here - share * (at_far - here)).max(axis=2)
    straight = error <= 1e2 * model.precision**0.85 * (size + np.abs(at_near).max(axis=2))
    straight &= np.isfinite(error)
    usable = size < (1e100 if model.precision < SINGLE else 1e15)
    return usable & ~straight, usable & straight & (np.abs(at_far - here).max(axis=2) > 1e-3 * size)


def _jointly_linear(model: Model, data: Data, bases: Floats, linear: Flags, lower: Floats, upper: Floats) -> Flags:
    """Moves parameters far, alone and together. A product of two then dwarfs everything else."""
    which, n = np.flatnonzero(linear), len(lower)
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


def surveyed(problem: Problem, trials: Floats, broadcast: bool) -> Problem:
    """Spends at most a quarter of the budget."""
    model, budget = problem.model, problem.model.budget
    budget.reserved = 3 * budget.left // 4
    with contextlib.suppress(SpentError):
        model = replace(model, broadcasts=broadcast and broadcasts(model, trials[: TRIALS_AT_ONCE + 1]))
    linear = find_linear(model, problem.data, trials, problem.lower, problem.upper)
    budget.reserved = 0
    return replace(problem, model=model, linear=linear)


def reviewed(problem: Problem, point: Floats) -> Problem:
    """Checks the survey where it matters most, at the fit. Returns `problem` itself if all was right."""
    model, data, lower, upper, linear = problem.model, problem.data, problem.lower, problem.upper, problem.linear.copy()
    if model.broadcasts and not broadcasts(model, np.clip(np.outer([1.0, 1.0001, 0.9, -1.0], point), lower, upper)):
        return replace(problem, model=replace(model, broadcasts=False))
    if linear.any():
        linear[linear] = ~_test_lines(model, data, point[None], np.flatnonzero(linear), lower, upper)[0][0]
    linear = _jointly_linear(model, data, point[None], linear, lower, upper)
    return problem if (linear == problem.linear).all() else replace(problem, linear=linear)
