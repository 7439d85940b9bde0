"""Measure gradswarm.minimize on rough landscapes with a fixed budget. docs/benchmarks-rough.md has the method."""

import argparse
import itertools
from functools import partial
from pathlib import Path

import minionpy
import numpy as np
from fcmaes import bitecpp
from scipy.optimize import Bounds

import gradswarm
from benchmarks.functions.report import table
from benchmarks.functions.store import Store, our_label

from .problems import SUITES, load

MOST_FOR_BIPOP = 40  # variables; beyond this a run takes minutes


def ours(values, bounds, budget, seed):
    gradswarm.minimize(lambda x: values([x.tolist()])[0], bounds=bounds, rng=seed, target=-np.inf, max_evals=budget)


def from_minion(algorithm, values, bounds, budget, seed):
    minionpy.Minimizer(values, list(map(tuple, bounds)), algo=algorithm, maxevals=budget, seed=seed).optimize()


def biteopt(values, bounds, budget, seed):
    box = Bounds(*np.transpose(bounds))
    bitecpp.minimize(lambda x: values([list(x)])[0], box, max_evaluations=budget, rg=np.random.default_rng(seed))


PEERS = {
    "ARRDE": partial(from_minion, "ARRDE"),
    "L-SRTDE": partial(from_minion, "LSRTDE"),
    "BIPOP": partial(from_minion, "BIPOP_aCMAES"),
    "BiteOpt": biteopt,
}


def lowest(solver, name: str, budget: int, seed: int) -> float:
    """Above the optimum, where that is known. A solver that stops early begins again."""
    problem = load(name)
    seen: list[float] = []

    def values(points):
        answers = [1e300 if np.isnan(value) else value for value in problem.values(points)]
        seen.extend(answers)
        return answers

    attempts = itertools.count(1000 * seed + 1)
    while len(seen) < 0.99 * budget:
        solver(values, problem.bounds, max(budget - len(seen), budget // 4), next(attempts))
    return float(min(seen[:budget]) - problem.optimum)


def record(mine: list[float], theirs: list[float]) -> str:
    """Wins and losses. Values within 1e-4 of each other tie."""
    decided = ~np.isclose(mine, theirs, rtol=1e-4, atol=1e-6)
    return f"{np.sum(decided & np.less(mine, theirs))}-{np.sum(decided & np.greater(mine, theirs))}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rough", description=__doc__)
    parser.add_argument("--suite", choices=list(SUITES), default="design")
    parser.add_argument("--problem", default="", help="part of a name")
    parser.add_argument("--seeds", type=int, default=9, help="default: %(default)s")
    parser.add_argument("--store", type=Path, default=Path("out/rough"), help="the folder of stored runs")
    given = parser.parse_args(arguments)
    store = Store(given.store)
    names = [name for name in SUITES[given.suite] if given.problem in name]

    def medians(label: str, solver, share: float) -> list[float]:
        column = []
        for name in names:
            runs = [(name, int(share * load(name).budget), seed) for seed in range(given.seeds)]
            if label == "BIPOP" and len(load(name).bounds) > MOST_FOR_BIPOP:
                column.append(np.nan)
            else:
                column.append(np.median([store.get(str([label, *run]), partial(lowest, solver, *run)) for run in runs]))
        return column

    mine = {"Half the budget": medians(our_label(), ours, 0.5), "All of it": medians(our_label(), ours, 1.0)}
    peers = {label: medians(label, solver, 1.0) for label, solver in PEERS.items()}
    rows = zip(names, *mine.values(), *peers.values(), strict=True)
    print(table(["Problem", *mine, *peers], [[name, *map("{:.6g}".format, row)] for name, *row in rows]), end="\n\n")
    scores = [[label, *(record(column, theirs) for column in mine.values())] for label, theirs in peers.items()]
    print(table(["Wins and losses against", *mine], scores))


if __name__ == "__main__":
    main()
