"""Lennard-Jones clusters on a GPU, in JAX and torch. These are wall times, since the host waits for the device."""

import time

import numpy as np

from ..interfaces import through_torch
from ..meter import Meter
from ..native import compile_natively, native_search, placement
from ..problems.base import Problem, compile_with_jax
from ..problems.matter import lennard_jones
from ..race import expected
from ..report import share_solved, table, times
from ..settings import Settings
from ..solvers import basinhopping_unbounded
from .cluster import WITHIN


def search(problem: Problem, framework: str, device: str, seeds: int, **limits: float):
    """Runs on the device, with compilation off the clock."""
    compile_natively(problem, framework, device)
    run = native_search(problem, framework, device)
    return [run(seed, clock=time.perf_counter, max_evals=10**12, **limits) for seed in range(seeds)]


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
            (run,) = search(problem, framework, device, 1, max_time=window, target=-np.inf)
            ours, theirs = run.cost / run.seconds, scipy_rate(problem, framework, device, settings.budget // 10)
            rates.append([framework, atoms, theirs, ours, times(ours / theirs)])
        problem = lennard_jones(sizes[0])
        for place in dict.fromkeys([device, "cpu"]):
            seeds, target = min(settings.seeds, 5), problem.optimum + WITHIN
            runs = search(problem, framework, place, seeds, max_time=patience, target=target)
            searches.append([framework, place, share_solved(runs), expected(runs, "seconds")])
    sections = [
        f"## On a {device.upper()}",
        table(["Framework", "Atoms", "SciPy evaluations/s", "gradswarm evaluations/s", "Lead"], rates),
        table(["Framework", "Device", "Solved", f"Seconds to the {sizes[0]}-atom optimum"], searches),
    ]
    yield "gpu", "\n\n".join(sections)
