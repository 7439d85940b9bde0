"""What each part of the default method is worth: the cost to the optimum without it, over the cost with it."""

import math
from unittest import mock

import numpy as np

from gradswarm.engine.descents.quasi_newton import curvature, walks, wrapping
from gradswarm.engine.searches.swarm import search, state

from ..interfaces import run_stored
from ..race import expected, geometric_mean
from ..report import table, times
from ..settings import Settings
from ..solvers import swarm
from ..store import our_label


def without_move(name: str):
    unused = {"weight": 0.0, "unaided": None, "rough": 0.0}
    moves = tuple(move._replace(**unused) if move.name == name else move for move in search.MOVES)
    return mock.patch.object(search, "MOVES", moves)


def no_wrapping(lanes: int, variables: int) -> wrapping.Wrapping:
    return wrapping.Wrapping(np.full((lanes, variables), -1), np.zeros(lanes, np.int64))


REMOVED = {
    "Fresh starts, but for the opening ones": without_move("fresh"),
    "Inner starts, but for the opening ones": without_move("inner"),
    "Hops": without_move("hop"),
    "Squeezes": without_move("squeeze"),
    "Sweeps": without_move("sweep"),
    "Blocks": without_move("block"),
    "Blends": without_move("blend"),
    "The trend": without_move("trend"),
    "Culling": mock.patch.object(state, "FIRST_CAUTION", math.inf),
    "Wrapping of angles": mock.patch.object(walks, "new_wrapping", no_wrapping),
    "The full curvature matrix": mock.patch.multiple(curvature, ALWAYS_FULL=0, MOST_FULL=0),
}


def measure(settings: Settings):
    def costs(label: str) -> dict[str, float]:
        seeds = range(settings.seeds)
        return {
            p.name: expected([run_stored(settings, p, "compiled", label, swarm, seed) for seed in seeds], "cost")
            for p in settings.suite_problems()
        }

    whole, rows = costs(our_label()), []
    for part, patch in REMOVED.items():
        with patch:
            ratios = {name: cost / whole[name] for name, cost in costs(f"{our_label()} without {part}").items()}
        worst = max(ratios, key=ratios.get)
        rows.append([part, times(geometric_mean(ratios.values())), f"{times(ratios[worst])} ({worst})"])
    header = ["Part removed", "Cost, geometric mean", "Cost at worst"]
    yield "ablation", f"## Ablation ({settings.suite}, {settings.seeds} seeds)\n\n{table(header, rows)}"
