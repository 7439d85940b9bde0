"""Calls to the double-funnelled 38-atom Lennard-Jones cluster. A call gives the energy and the forces."""

from functools import partial

import numba
import numpy as np

from ..meter import Meter, Run
from ..problems.matter import lennard_jones
from ..race import expected
from ..report import share_solved, table
from ..settings import OURS, Settings
from ..solvers import PEERS, swarm_joint
from ..store import our_label

CALLS = 2_000_000  # a run fails after this many
WITHIN = 1e-3  # OptBench's tolerance


@numba.njit(fastmath=True, error_model="numpy")
def energy_and_gradient(x):
    energy, gradient = 0.0, np.zeros(x.size)
    for i in range(0, x.size, 3):
        for j in range(0, i, 3):
            east, north, up = x[i] - x[j], x[i + 1] - x[j + 1], x[i + 2] - x[j + 2]
            inverse = 1 / (east * east + north * north + up * up + 1e-12)
            attraction = inverse * inverse * inverse
            energy += 4 * attraction * (attraction - 1)
            pull = 24 * attraction * (1 - 2 * attraction) * inverse
            for axis, gap in enumerate((east, north, up)):
                gradient[i + axis] += pull * gap
                gradient[j + axis] -= pull * gap
    return energy, gradient


def search(atoms: int, calls: int, solver, seed: int) -> Run:
    problem = lennard_jones(atoms)
    energy_and_gradient(problem.start(0))  # compiled off the clock
    meter = Meter(
        problem, lambda x: energy_and_gradient(x)[0], energy_and_gradient, 2 * calls, problem.optimum + WITHIN
    )
    return meter.run(solver, seed)


def measure(settings: Settings):
    atoms, calls = (38, CALLS) if settings.full else (13, settings.budget)
    solvers = {name: (name, peer) for name, peer in PEERS.items() if name in settings.solvers}
    if settings.wants(OURS):
        solvers[OURS] = our_label(), swarm_joint
    rows = []
    for name, (label, solver) in solvers.items():
        runs = [
            Run(*settings.store.get(f"cluster/{atoms}/{calls}/{label}/{s}", partial(search, atoms, calls, solver, s)))
            for s in range(settings.seeds)
        ]
        median = np.median([run.cost for run in runs]) / 2
        rows.append([name, share_solved(runs), expected(runs, "cost") / 2, median, expected(runs, "seconds")])
    header = ["Solver", "Solved", "Calls per success", "Median calls", "Seconds per success"]
    yield "cluster", f"## {atoms}-atom Lennard-Jones cluster (at most {calls:,} calls a run)\n\n{table(header, rows)}"
