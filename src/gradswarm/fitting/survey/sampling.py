"""A long data set is explored on a random sample of itself. Unlike every k-th point, that brings no new aliases."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.data import take_samples
from gradswarm.fitting.stages import Problem
from gradswarm.problem.models.calls import Curve, Residuals

FIRST_SAMPLE = 2048
GROWTH = 8


def _on_samples(function: Any, shape: tuple[int, ...], kept: Integers) -> Any:
    """A function of residuals is given less of each argument that has an entry for every residual."""
    if isinstance(function, Curve):
        return replace(function, x=take_samples(function.x, shape, kept))

    def cut(argument: Any) -> Any:
        return take_samples(argument, shape, kept) if shape[0] in getattr(argument, "shape", ()) else argument

    return Residuals(
        function.fun, tuple(map(cut, function.args)), {key: cut(arg) for key, arg in function.kwargs.items()}
    )


def sample_of(problem: Problem, trials: Floats, size: int, residuals: Floats | None = None) -> Problem:
    """About `size` samples, a tenth of them those with the largest `residuals`. Or all, if the model needs them all."""
    model = problem.model
    data = problem.data
    if model.size < 3 * size or data.whitener is not None:
        return problem
    kept = np.random.default_rng(size).choice(model.size, size, replace=False)  # the same again when a run resumes
    if residuals is None:  # a narrow peak or dip must not slip between the samples
        residuals = data.signals[0]
        size = size // 8
        if isinstance(model.function, Residuals) and model.first is not None:
            residuals = model.first[1] - np.median(model.first[1])
    kept = np.union1d(kept, np.argpartition(-np.abs(residuals), size // 10)[: size // 10])
    with contextlib.suppress(Exception):
        part = model.calling(_on_samples(model.function, model.shape, kept), kept.shape)
        whole = model.evaluate(trials[:3])[:, kept]
        found = part.evaluate(trials[:3])
        if np.allclose(whole, found, rtol=1e3 * model.precision, atol=0.0, equal_nan=True):
            return replace(
                problem, model=replace(part, seconds=model.seconds * len(kept) / model.size), data=data.samples(kept)
            )
    return problem
