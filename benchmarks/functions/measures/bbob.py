"""COCO's BBOB functions with no gradient: runs solved to 1e-6 within 4,000 evaluations per variable."""

from dataclasses import replace

import cocoex

from ..interfaces import run_stored
from ..problems.base import Problem, boxed
from ..report import share_solved, table
from ..settings import OURS, Settings
from ..solvers import PEERS, swarm
from ..store import our_label

EVALUATIONS_PER_VARIABLE = 4000


def instance_of(function: int, size: int, instance: int) -> Problem:
    bare = cocoex.BareProblem("bbob", function, size, instance)
    optimum = bare.best_value()
    return boxed(f"f{function:02}", lambda _: lambda x: bare(x) - optimum, size, -5, 5)


def measure(settings: Settings):
    solvers = {name: (name, peer) for name, peer in PEERS.items() if name in settings.solvers or name == "bipop_cma"}
    if settings.wants(OURS):
        solvers[OURS] = our_label(), swarm
    instances = range(1, 1 + min(settings.seeds, 3 if settings.full else 1))
    named = {instance_of(function, size, 1): (function, size) for function in range(1, 25) for size in (5, 10)}
    chosen = [named[problem] for problem in settings.choose(list(named), list(named)[:: 1 if settings.full else 6])]
    columns = [(size, name) for size in sorted({size for _, size in chosen}) for name in solvers]
    runs = {}
    for function, size in chosen:
        limited = replace(settings, budget=EVALUATIONS_PER_VARIABLE * size)
        for name, (label, solver) in solvers.items():
            runs[function, size, name] = [
                run_stored(limited, instance_of(function, size, i), "numpy", label, solver, i) for i in instances
            ]

    def row(title: str, functions: list[int]) -> list[str]:
        cells = ([run for f in functions for run in runs.get((f, *column), [])] for column in columns)
        return [title, *map(share_solved, cells)]

    functions = sorted({function for function, _ in chosen})
    rows = [*(row(f"f{function}", [function]) for function in functions), row("**All**", functions)]
    header = ["Function", *(f"{name} {size}-D" for size, name in columns)]
    yield "bbob" if OURS in solvers else "bbob-peers", f"## BBOB: runs solved\n\n{table(header, rows)}"
