"""What each part of the default method is worth, among all the others: every run leaves out a random third of them.

Parts that stand in for one another each look worthless when they are left out singly.
"""

import contextlib
import dataclasses
import math
from functools import partial
from unittest import mock

import numpy as np

import gradswarm
from gradswarm.engine.descents.quasi_newton import curvature, walks, wrapping
from gradswarm.engine.searches.swarm import search, state

from ..meter import Meter
from ..problems.base import Problem
from ..report import table
from ..settings import Settings
from ..store import label_of, our_label

LEFT_OUT = 1 / 3
FAILED = 2  # budgets that a run is charged if it fails
MOST_UNAIDED = 12  # variables, for the runs with no gradient
WAYS = ["As given", "Near a corner", "No bounds", "No gradient"]


def without_move(name: str):
    unused = {"weight": 0.0, "unaided": None, "rough": 0.0}
    moves = tuple(move._replace(**unused) if move.name == name else move for move in search.MOVES)
    return mock.patch.object(search, "MOVES", moves)


def without_pull():
    return mock.patch.object(search, "MOVES", tuple(move._replace(pulled=False) for move in search.MOVES))


def no_wrapping(lanes: int, variables: int) -> wrapping.Wrapping:
    return wrapping.Wrapping(np.full((lanes, variables), -1), np.zeros(lanes, np.int64), np.zeros((lanes, variables)))


PARTS = {
    **{name.title(): partial(without_move, name) for name in ("hop", "squeeze", "block", "sweep", "trend")},
    "CMA-ES": partial(without_move, "evolve"),
    "The pull": without_pull,
    "Culling": partial(mock.patch.object, state, "FIRST_CAUTION", math.inf),
    "Wrapping": partial(mock.patch.object, walks, "new_wrapping", no_wrapping),
    "The full curvature matrix": partial(mock.patch.multiple, curvature, ALWAYS_FULL=0, MOST_FULL=0),
}


def suits(problem: Problem, way: str) -> bool:
    movable = not problem.needs_box
    small = len(problem.lower) <= MOST_UNAIDED
    return [True, movable and problem.solution is not None, movable, small][WAYS.index(way)]


def cornered(problem: Problem, rng: np.random.Generator) -> Problem:
    """With the box moved, so that each variable's optimum lies within an eighth of it from a bound."""
    width = problem.upper - problem.lower
    lower = problem.solution - width * (rng.uniform(-0.125, 0.125, len(width)) % 1)
    return dataclasses.replace(problem, lower=lower, upper=lower + width)


def cost(problem: Problem, way: str, budget: int, seed: list[int], left_out: np.ndarray) -> float:
    def solver(meter: Meter, x0: np.ndarray, attempt: int) -> None:
        jac = None if way == "No gradient" else meter.gradient
        bounds = None if way == "No bounds" else meter.bounds
        gradswarm.minimize(meter.value, x0, jac=jac, bounds=bounds, rng=attempt, target=-np.inf, progress=False)

    rng = np.random.default_rng(seed)
    placed = cornered(problem, rng) if way == "Near a corner" else problem
    with contextlib.ExitStack() as patches:
        for patch, out in zip(PARTS.values(), left_out, strict=True):
            if out:
                patches.enter_context(patch())
        run = Meter(placed, *problem.compiled, budget).run(solver, int(rng.integers(2**31)))
    return run.cost if run.solved else FAILED * budget


def effects(settings: Settings, way: str) -> list[str]:
    """The change in cost without each part, by regression on each run's cost over its problem's mean."""
    designs = []
    excesses = []
    for number, problem in enumerate(settings.suite_problems()):
        if suits(problem, way):
            design = np.random.default_rng(number).random((settings.seeds, len(PARTS))) < LEFT_OUT
            key = f"ablation/{label_of(problem)}/{way}/{settings.budget}/{our_label()}"
            runs = [partial(cost, problem, way, settings.budget, [number, k], row) for k, row in enumerate(design)]
            costs = np.array([settings.store.get(f"{key}/{k}", run) for k, run in enumerate(runs)])
            designs.append(design - design.mean(axis=0))
            excesses.append(costs / costs.mean() - 1)
    if not designs:
        return [""] * len(PARTS)
    solver = np.linalg.pinv(np.concatenate(designs))
    excess = np.concatenate(excesses)
    errors = excess.std() * np.linalg.norm(solver, axis=1)
    return [f"{change:+.0%} ± {error:.0%}" for change, error in zip(solver @ excess, errors, strict=True)]


def measure(settings: Settings):
    rows = zip(PARTS, *(effects(settings, way) for way in WAYS), strict=True)
    yield "ablation", f"## Ablation ({settings.suite}, {settings.seeds} seeds)\n\n{table(['Without', *WAYS], rows)}"
