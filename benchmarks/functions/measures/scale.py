"""Time per evaluation and peak memory with many variables, each size in a process of its own."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import optimize

import gradswarm

from ..report import table
from ..settings import OURS, Settings


def run(solver: str, size: int, evaluations: int) -> tuple[int, float, float]:
    """The evaluations made, the solver's own milliseconds for each, and the process's peak megabytes."""
    rng = np.random.default_rng(0)
    stiffness, centre, inside = np.geomspace(1e-6, 1, size), rng.uniform(-2, 2, size), 0.0

    def rippled_bowl(x: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal inside
        began, z = time.process_time(), x - centre
        both = stiffness @ (z * z - np.cos(4 * z)), stiffness * (2 * z + 4 * np.sin(4 * z))
        inside += time.process_time() - began
        return both

    shared = {"x0": rng.uniform(-5, 5, size), "jac": True, "bounds": optimize.Bounds(np.full(size, -5), 5)}
    if solver == OURS:
        gradswarm.minimize(lambda x: x @ x, [1.0], progress=False)  # loads the engine
        began = time.process_time()
        result = gradswarm.minimize(
            rippled_bowl, **shared, rng=0, target=-np.inf, max_evals=evaluations, progress=False
        )
    else:
        began = time.process_time()
        result = optimize.minimize(rippled_bowl, **shared, method=solver, tol=0, options={"maxfun": evaluations})
    own = time.process_time() - began - inside
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return result.nfev, 1e3 * own / result.nfev, peak / 1e6


def measure(settings: Settings):
    sizes, evaluations = ([10_000, 30_000, 100_000], 500) if settings.full else ([1000, 10_000], 100)
    jobs = [(solver, size, evaluations) for size in sizes for solver in (OURS, "L-BFGS-B")]
    jobs.append((OURS, sizes[-1], 5 * evaluations))  # memory must not grow with the evaluations
    # A fork server's children start their peak memory from nothing; a spawned child inherits this process's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
        rows = [[*job[:2], *pool.submit(run, *job).result()] for job in jobs]
    header = ["Solver", "Variables", "Evaluations", "Own ms per evaluation", "Peak MB"]
    yield "scale", f"## Many variables\n\n{table(header, rows)}"
