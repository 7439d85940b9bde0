"""Tries the model before the search: whether it broadcasts, how precise it is, and which parameters enter linearly."""

import contextlib
import math
import sys
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import DOUBLE, SINGLE
from gradswarm.fitting.budget import SpentError
from gradswarm.fitting.model import CHUNK_NUMBERS, Model
from gradswarm.fitting.stages import Problem, Seeds
from gradswarm.fitting.survey.linearity import find_linear, still_linear
from gradswarm.problem.calls import real_array
from gradswarm.problem.layout import layout_of
from gradswarm.problem.models.calls import OUT_OF_RANGE, Curve, Guarded

TRIALS = 36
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
            outputs = real_array(returned, "the model must return")
            shape = model.shape or outputs.shape or (1,)
            first = point, Guarded(model.function, (math.prod(shape),)).conform(outputs).astype(float)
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
        single = "32" in str(getattr(returned, "dtype", "")) and outputs.dtype.kind == "f"
        model = replace(model, shape=shape, seconds=monotonic() - started)
        return replace(model, first=first, precision=max(model.precision, SINGLE if single else DOUBLE))
    raise errors[0]


def _wants_one_sample(error: Exception) -> bool:
    """NumPy's words for an array that was given to `math` or to `if`."""
    return "can be converted to Python scalars" in str(error) or "truth value of an array" in str(error)


def broadcasts(model: Model, points: Floats) -> bool:
    """Whether one call with columns of parameters gives the same as single calls, which must differ to prove it."""
    count = len(points)
    size = model.size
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


def surveyed(problem: Problem, trials: Floats, broadcast: bool) -> Problem:
    """Spends at most a quarter of the budget."""
    model = problem.model
    budget = problem.model.budget
    budget.reserved = 3 * budget.left // 4
    with contextlib.suppress(SpentError):
        model = replace(model, broadcasts=broadcast and broadcasts(model, trials[:5]))
    linear = find_linear(model, problem.data, trials, problem.lower, problem.upper)
    budget.reserved = 0
    return replace(problem, model=model, linear=linear)


def reviewed(problem: Problem, point: Floats) -> Problem:
    """Checks the survey where it matters most, at the fit. Returns `problem` itself if all was right."""
    model = problem.model
    lower = problem.lower
    upper = problem.upper
    if model.broadcasts and not broadcasts(model, np.clip(np.outer([1.0, 1.0001, 0.9, -1.0], point), lower, upper)):
        return replace(problem, model=replace(model, broadcasts=False))
    linear = still_linear(model, problem.data, point, problem.linear, lower, upper)
    return problem if (linear == problem.linear).all() else replace(problem, linear=linear)


def jac_is_wrong(problem: Problem, best: Seeds) -> bool:
    """Compares each column with a difference on either side, so that a kink is not taken for a fault."""
    model = problem.model
    (point, lengths) = best
    free = np.flatnonzero(problem.free)
    jac: Any = model.jac
    given = Guarded(jac, (model.size, point.shape[1]), "jac").conform(jac(point[0].copy()))
    lengths = np.where(problem.linear, np.maximum(np.abs(point), lengths), lengths)[0]
    here = model.evaluate(point)[0]
    for i in free:
        step = model.precision**0.3 * lengths[i] * np.eye(len(lengths))[i]
        sides = np.clip(point + np.array([step, -step]), problem.lower, problem.upper)
        sides = sides[sides[:, i] != point[0, i]]
        changes = model.evaluate(sides) - here
        errors = np.linalg.norm(changes - (sides - point)[:, i, None] * given[:, i], axis=1)
        margins = 0.05 * np.linalg.norm(changes, axis=1) + 1e2 * model.precision * np.linalg.norm(here)
        if (
            len(sides)
            and np.isfinite(changes).all()
            and not (errors <= margins + 1e-9 * step[i] * np.abs(given).max()).any()
        ):
            return True
    return False
