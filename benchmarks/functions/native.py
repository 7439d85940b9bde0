"""gradswarm on an objective written in JAX or torch. No meter fits inside a traced function, so `target` ends a run."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import numpy as np

import gradswarm

from .meter import Run
from .problems.base import Problem, jax_numpy

WARM_UP = 5000  # evaluations: enough to meet every batch size, each of which compiles on first use


def placement(framework: str, device: str) -> AbstractContextManager | None:
    """A context in which new arrays go to the "cpu" or "gpu", or None if the framework has no such device."""
    if framework == "jax":
        import jax

        jax_numpy()
        return jax.default_device(jax.devices(device)[0]) if device in ("cpu", jax.default_backend()) else None
    import torch

    if device == "cpu":
        return torch.device("cpu")
    return torch.device("cuda") if torch.cuda.is_available() else None


@cache
def native_search(problem: Problem, framework: str, device: str) -> Callable[..., Run]:
    """A function that times one call of `minimize`, given a seed and its limits."""
    if framework == "jax":
        xp = jax_numpy()
    else:
        import torch as xp
    with placement(framework, device):
        fun = problem.formula(xp)

    def search(seed: int, *, target: float, clock: Callable[[], float] = time.process_time, **limits: float) -> Run:
        with placement(framework, device):
            x0 = xp.asarray(problem.start(seed))
        began = clock()
        result = gradswarm.minimize(fun, x0, bounds=problem.bounds, rng=seed, target=target, progress=False, **limits)
        return Run(bool(result.fun <= target), int(result.nfev), clock() - began)

    return search


def compile_natively(problem: Problem, framework: str, device: str) -> float:
    """Returns the seconds that a first call takes beyond a repeat of it."""
    search = native_search(problem, framework, device)
    first, repeat = (search(0, target=-np.inf, max_evals=WARM_UP).seconds for _ in range(2))
    return max(0.0, first - repeat)
