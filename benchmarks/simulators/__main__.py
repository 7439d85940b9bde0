"""Measure gradswarm.minimize on noisy functions, beside its peers. docs/benchmarks-simulators.md has the method."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import gradswarm
from benchmarks.functions.report import table
from benchmarks.functions.store import Store, our_label

from .noises import KINDS
from .problems import BBOB, MANY_MINIMA, MANY_MORE, ONE_MINIMUM, make
from .runs import Run, measure

WHOLE = 100  # evaluations, for each variable and one more
MANY_WHOLE = 60  # where the peers are slow
FLOOR = 1e-3  # heights below this count as equal, where there are many minima
PEERS = {"one": ["COBYQA", "BOBYQA", "CMA-ES"], "many": ["CMA-ES", "Optuna", "PyBADS"]}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulators", description=__doc__)
    option = parser.add_argument
    option("parts", nargs="*", default=list(PARTS), metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    option("--seeds", type=int, default=10, help="for gradswarm; default: %(default)s")
    option("--peer-seeds", type=int, default=2, help="default: %(default)s")
    option("--peers", nargs="*", help="default: those that suit each part")
    option("--store", type=Path, default=Path("out/simulators"), help="the folder of stored runs")
    return parser.parse_args()


def runs_of(store: Store, given: argparse.Namespace, solver: str, name: str, kind: str, budget: int) -> list[Run]:
    label, seeds = (our_label(), given.seeds) if solver == "gradswarm" else (solver, given.peer_seeds)
    keys = [(name, kind, budget, seed) for seed in range(seeds)]
    return [Run(*store.get(str([label, *key]), lambda key=key: measure(solver, *key))) for key in keys]


def entrants(given: argparse.Namespace, part: str, whole: int) -> dict[str, tuple[str, int]]:
    peers = PEERS[part] if given.peers is None else given.peers
    ours = {"gradswarm, half": ("gradswarm", whole // 2), "gradswarm": ("gradswarm", whole)}
    return ours | {peer: (peer, whole) for peer in peers}


def one_minimum(store: Store, given: argparse.Namespace) -> str:
    """The share of runs that are solved, and each solver's own time for an evaluation of a noisy function."""
    columns = entrants(given, "one", WHOLE)
    rows = []
    noisy = {column: [] for column in columns}
    for kind, (_, solved) in KINDS.items():
        rows.append([kind])
        for column, (solver, budget) in columns.items():
            runs = [run for name in ONE_MINIMUM for run in runs_of(store, given, solver, name, kind, budget)]
            rows[-1].append(f"{np.mean([run.height <= solved for run in runs]):.0%}")
            noisy[column] += runs if kind != "exact" else []
    times = [f"{1e3 * np.median([run.seconds / run.evaluations for run in runs]):.2f}" for runs in noisy.values()]
    return table(["Values", *columns], [*rows, ["Own time, ms", *times]])


def many_minima(suite: dict, store: Store, given: argparse.Namespace) -> str:
    """The geometric mean of the true height at the answer, in percent, with random noise."""
    columns = entrants(given, "many", MANY_WHOLE)
    logs = [
        [
            np.mean([np.log(max(run.height, FLOOR)) for run in runs_of(store, given, solver, name, "random", budget)])
            for solver, budget in columns.values()
        ]
        for name in suite
    ]
    heights = 100 * np.exp([*logs, np.mean(logs, axis=0)])
    names = [*suite, "All"]
    return table(
        ["Function", *columns], [[name, *map("{:.1f}".format, row)] for name, row in zip(names, heights, strict=True)]
    )


def coverage(store: Store, given: argparse.Namespace) -> str:
    """How often `fun ± 2 fun_error` holds the true value at `x`."""

    def holds(name: str, kind: str, budget: int, seed: int) -> bool:
        problem = make(name, seed)
        rng = np.random.default_rng([seed, *name.encode()])
        bounds = np.c_[problem.lower, problem.upper]
        found = gradswarm.minimize(
            lambda x: KINDS[kind].spoil(x, problem.height(x), rng),
            problem.x0,
            bounds=bounds,
            max_evals=budget,
            rng=seed,
        )
        return bool(abs(found.fun - problem.height(found.x)) <= 2 * found.fun_error)

    budgets = (100, 200)
    cases = [(name, seed) for name in (*ONE_MINIMUM, *MANY_MINIMA) for seed in range(given.seeds)]
    rows = [
        [kind, *(f"{np.mean([holds(name, kind, budget, seed) for name, seed in cases]):.1%}" for budget in budgets)]
        for kind in KINDS
        if kind != "exact"
    ]
    return table(["Values", *(f"{budget} evaluations" for budget in budgets)], rows)


PARTS = {
    "one": one_minimum,
    "many": partial(many_minima, MANY_MINIMA),
    "more": partial(many_minima, MANY_MORE),
    "bbob": partial(many_minima, BBOB),
    "coverage": coverage,
}

if __name__ == "__main__":
    arguments = parse()
    for part in arguments.parts:
        print(PARTS[part](Store(arguments.store), arguments), end="\n\n", flush=True)
