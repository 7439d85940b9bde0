"""A long data set is explored on a random sample of itself. Unlike every k-th point, that brings no new aliases."""

import contextlib
from dataclasses import replace

import numpy as np

from gradswarm.engine.compiled import Floats
from gradswarm.fitting.calls import Curve
from gradswarm.fitting.data import take_samples
from gradswarm.fitting.stages import Problem

FIRST_SAMPLE, GROWTH = 2048, 8


def sample_of(problem: Problem, trials: Floats, size: int, residuals: Floats | None = None) -> Problem:
    """About `size` samples, a tenth of them those with the largest `residuals`. Or all, if the model needs them all."""
    model, data = problem.model, problem.data
    if model.size < 3 * size or not isinstance(model.function, Curve) or data.whitener is not None:
        return problem
    kept = np.random.default_rng(size).choice(model.size, size, replace=False)  # the same again when a run resumes
    if residuals is None:  # a narrow peak or dip must not slip between the samples
        residuals, size = data.signals[0], size // 8
    kept = np.union1d(kept, np.argpartition(-np.abs(residuals), size // 10)[: size // 10])
    with contextlib.suppress(Exception):
        part = model.calling(replace(model.function, x=take_samples(model.function.x, model.shape, kept)), kept.shape)
        whole, found = model.evaluate(trials[:3])[:, kept], part.evaluate(trials[:3])
        if np.allclose(whole, found, rtol=1e3 * model.precision, atol=0.0, equal_nan=True):
            return replace(
                problem, model=replace(part, seconds=model.seconds * len(kept) / model.size), data=data.samples(kept)
            )
    return problem
