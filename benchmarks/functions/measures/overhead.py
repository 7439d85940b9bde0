"""The optimizer's own time per evaluation, and what a default call spends on a plain bowl."""

import time

import numpy as np
from scipy import optimize

import gradswarm

from ..meter import Meter
from ..problems.base import displaced
from ..problems.classic import rosenbrock
from ..report import table, times
from ..settings import Settings
from ..solvers import dual_annealing, lbfgsb, swarm, swarm_joint

# Its descents are long, so SciPy's set-up at each restart weighs little.
VALLEY = displaced("rosenbrock", rosenbrock, 10, 4, seed=1)
BOWL = displaced("bowl", lambda _: lambda z: z @ z, 10, 5, seed=1, rotated=False)


def own_time(solver, with_gradient: bool, calls: int, seed: int) -> float:
    """Microseconds per call, less those of the metered objective alone."""
    value, both = VALLEY.compiled
    functions, price = ((value, both), 2) if with_gradient else ((value, None), 1)
    run = Meter(VALLEY, *functions, price * calls, -np.inf).run(solver, seed)
    meter, x = Meter(VALLEY, *functions, np.inf, -np.inf), VALLEY.start(seed)
    objective = meter.value_and_gradient if with_gradient else meter.value
    began = time.process_time()
    for _ in range(calls):
        objective(x)
    return 1e6 * (run.seconds - (time.process_time() - began)) / calls


def measure(settings: Settings):
    rows = []
    for title, peer, ours, with_gradient in [
        ("L-BFGS-B, with a gradient", lbfgsb, swarm_joint, True),
        ("dual_annealing, without", dual_annealing, swarm, False),
    ]:
        own_time(ours, with_gradient, 100, 0)  # loads the engine
        samples = [
            [own_time(solver, with_gradient, settings.budget // 5, seed) for solver in (peer, ours)]
            for seed in range(settings.seeds)
        ]
        theirs, own = np.median(samples, axis=0)
        rows.append([title, theirs, own, times(theirs / own)])
    bowl, seeds = BOWL.formula(np), range(settings.seeds)
    spent = {
        "gradswarm": [gradswarm.minimize(bowl, bounds=BOWL.bounds, rng=s, progress=False).nfev for s in seeds],
        "dual_annealing": [optimize.dual_annealing(bowl, BOWL.bounds, rng=s).nfev for s in seeds[:3]],
    }
    sections = [
        "## Own time per evaluation, in 10-D",
        table(["Peer", "Its µs", "gradswarm µs", "Lead"], rows),
        table(
            ["A default call on a 10-D bowl, with no gradient", "Mean evaluations", "Most"],
            [[name, np.mean(counts), max(counts)] for name, counts in spent.items()],
        ),
    ]
    yield "overhead", "\n\n".join(sections)
