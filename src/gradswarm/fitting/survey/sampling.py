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
SHORTEST = 3  # data that are less than this many times as long as a sample are searched whole


def _on_samples(function: Any, shape: tuple[int, ...], kept: Integers) -> Any:
    """A function of residuals is given less of each argument that has an entry for every residual."""
    if isinstance(function, Curve):
        return replace(function, x=take_samples(function.x, shape, kept))

    def cut(argument: Any) -> Any:
        return take_samples(argument, shape, kept) if shape[0] in getattr(argument, "shape", ()) else argument

    return Residuals(
        function.fun, tuple(map(cut, function.args)), {key: cut(arg) for key, arg in function.kwargs.items()}
    )


def sample_of(problem: Problem, size: int, residuals: Floats | None = None) -> Problem:
    """About `size` samples, a tenth of them those with the largest `residuals`. Or all, if the model needs them all."""
    model = problem.model
    data = problem.data
    if model.size < SHORTEST * size or data.whitener is not None or len(data.values) > 1:
        return problem
    kept = np.random.default_rng(size).choice(model.size, size, replace=False)  # the same again when a run resumes
    if residuals is None:  # a narrow peak or dip must not slip between the samples
        residuals = data.signals[0]
        size = size // 8
        if isinstance(model.function, Residuals) and model.first is not None:
            residuals = model.first[1] - np.median(model.first[1])
    kept = np.union1d(kept, np.argpartition(-np.abs(residuals), size // 10)[: size // 10])
    with problem.run.optional(), contextlib.suppress(Exception):
        part = model.calling(_on_samples(model.function, model.shape, kept), kept.shape)
        sample = replace(problem, model=part, data=data.samples(kept)).where(seconds=model.seconds * size / model.size)
        whole = problem.evaluate(problem.trials[:3])[:, kept]
        if np.allclose(whole, sample.evaluate(problem.trials[:3]), rtol=1e3 * model.precision, atol=0, equal_nan=True):
            return sample
    return problem
