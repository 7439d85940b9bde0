"""A call with no target and no limit: how often it ends at the global minimum, and at what cost."""

from functools import partial

import numpy as np

import gradswarm

from ..meter import Meter
from ..problems.base import Problem
from ..race import geometric_mean
from ..report import number, table
from ..settings import Settings
from ..store import label_of, our_label


def default_call(problem: Problem, seed: int) -> tuple[bool, bool, int]:
    """Whether it ended at the optimum, whether it reported success, and its cost."""
    meter = Meter(problem, *problem.compiled, budget=np.inf, target=-np.inf)
    result = gradswarm.minimize(meter.value, jac=meter.gradient, bounds=problem.bounds, rng=seed, progress=False)
    return bool(result.fun <= problem.target), bool(result.success), meter.cost


def measure(settings: Settings):
    rows, rates, costs = [], [], []
    for problem in settings.suite_problems():
        key = f"default/{label_of(problem)}/{our_label()}"
        runs = [settings.store.get(f"{key}/{s}", partial(default_call, problem, s)) for s in range(settings.seeds)]
        found, claimed, cost = map(np.array, zip(*runs, strict=True))
        rates.append(found.mean())
        costs.append(cost.mean())
        rows.append([problem.name, f"{found.sum()}/{len(runs)}", (claimed & ~found).sum(), cost.mean(), cost.max()])
    sections = [
        f"## The default call ({settings.suite}, {settings.seeds} seeds)",
        table(["Problem", "At the optimum", "Success reported elsewhere", "Mean cost", "Highest cost"], rows),
        f"**{np.mean(rates):.0%}** of runs end at the optimum, at a cost of {number(geometric_mean(costs))}"
        " (geometric mean).",
    ]
    yield f"default-{settings.suite}", "\n\n".join(sections)
