"""Lennard-Jones clusters on a GPU, in JAX and torch. These are wall times, since the host waits for the device."""

import time
from contextlib import AbstractContextManager

import numpy as np

import gradswarm

from ..interfaces import through_torch
from ..meter import Meter, Run
from ..problems.base import Problem, compile_with_jax, jax_numpy
from ..problems.matter import lennard_jones
from ..race import expected
from ..report import share_solved, table, times
from ..settings import Settings
from ..solvers import basinhopping_unbounded
from .cluster import WITHIN


def placement(framework: str, device: str) -> AbstractContextManager | None:
    """A context in which new arrays go to `device`, or None if the framework has no such device."""
    if framework == "jax":
        import jax

        jax_numpy()
        return jax.default_device(jax.devices(device)[0]) if device in ("cpu", jax.default_backend()) else None
    import torch

    if device == "cpu":
        return torch.device("cpu")
    return torch.device("cuda") if torch.cuda.is_available() else None


def searcher(problem: Problem, framework: str, device: str):
    """A function that times one gradswarm call on the device. It is compiled already."""
    if framework == "jax":
        xp = jax_numpy()
    else:
        import torch as xp
    with placement(framework, device):
        fun = problem.formula(xp)

    def search(seed: int, seconds: float, target: float) -> Run:
        with placement(framework, device):
            x0 = xp.asarray(problem.start(seed))
        if framework == "jax":
            x0 = x0.to_device(x0.device)  # commits it, so that the work follows it off the default device
        limits = {"target": target, "max_time": seconds, "max_evals": 10**12}
        began = time.perf_counter()
        result = gradswarm.minimize(fun, x0, bounds=problem.bounds, rng=seed, progress=False, **limits)
        return Run(bool(result.fun <= target), int(result.nfev), time.perf_counter() - began)

    search(0, 1.0, -np.inf)
    return search


def scipy_rate(problem: Problem, framework: str, device: str, calls: int) -> float:
    """Evaluations per second of basin hopping, on the same function and device."""
    if framework == "jax":
        with placement(framework, device):
            functions = compile_with_jax(problem.formula, problem.start(0))
    else:
        functions = through_torch(problem.formula, placement(framework, device).type)
    functions[1](problem.start(0))
    began = time.perf_counter()
    Meter(problem, *functions, 2 * calls, -np.inf).run(basinhopping_unbounded, 0)
    return calls / (time.perf_counter() - began)


def measure(settings: Settings):
    device = settings.device
    frameworks = [name for name in ("jax", "torch") if name in settings.interfaces and placement(name, device)]
    if not frameworks:
        yield "gpu", "## On a GPU\n\nUnmeasured: neither JAX nor torch finds a GPU here."
        return
    sizes, window, patience = ([55, 75], 5.0, 60.0) if settings.full else ([7], 0.2, 5.0)
    rates, searches = [], []
    for framework in frameworks:
        for atoms in sizes:
            problem = lennard_jones(atoms)
            run = searcher(problem, framework, device)(0, window, -np.inf)
            ours, theirs = run.cost / run.seconds, scipy_rate(problem, framework, device, settings.budget // 10)
            rates.append([framework, atoms, theirs, ours, times(ours / theirs)])
        problem = lennard_jones(sizes[0])
        for place in dict.fromkeys([device, "cpu"]):
            search = searcher(problem, framework, place)
            runs = [search(seed, patience, problem.optimum + WITHIN) for seed in range(min(settings.seeds, 5))]
            searches.append([framework, place, share_solved(runs), expected(runs, "seconds")])
    sections = [
        f"## On a {device.upper()}",
        table(["Framework", "Atoms", "SciPy evaluations/s", "gradswarm evaluations/s", "Lead"], rates),
        table(["Framework", "Device", "Solved", f"Seconds to the {sizes[0]}-atom optimum"], searches),
    ]
    yield "gpu", "\n\n".join(sections)
