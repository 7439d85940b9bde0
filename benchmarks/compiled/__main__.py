"""Seconds to the same value with a compiled objective of about 2 µs, against minionpy and fcmaes; and on two threads.

    python -m benchmarks.compiled

Each peer spends its budget on each seed, and the value to reach is the median of its results. A solver's time is the
sum of its seconds over all seeds, each until that value or the same budget, divided by the seeds that got there.
"""

import argparse
import time

import minionpy
import numpy as np
from fcmaes import bitecpp, decpp
from numba import njit
from scipy.optimize import Bounds

import gradswarm

from ..functions.report import number, table, times
from .problems import PROBLEMS

SECONDS = 2e-6  # a cheaper formula is padded to this


def timed(act, clock=time.process_time):
    began = clock()
    result = act()
    return clock() - began, result


class Objective:
    """The same machine code in the quickest form that each library takes. The peers' forms keep their values."""

    def __init__(self, problem):
        formula, data = problem.formula, problem.data

        @njit(error_model="numpy")
        def padded(x, turns):
            value = idle = formula(x, data)
            for _ in range(turns):
                idle = np.sqrt(abs(idle) + 1.0)
            return value if idle != -1.0 else 0.0

        @njit
        def repeat(points, turns):
            return np.array([padded(x, turns) for x in points])

        points = np.random.default_rng(0).uniform(*np.transpose(problem.bounds), (500, len(problem.bounds)))

        def cost(turns):
            return min(timed(lambda: repeat(points, turns))[0] for _ in range(9)) / len(points)

        self.turns = turns = max(round(300 * (SECONDS - cost(0)) / (cost(300) - cost(0))), 0)
        self.seconds = cost(turns)
        self.padded = padded
        self.values = []
        self._repeat = repeat
        self._one = njit(lambda x: padded(x, turns)).compile("float64(float64[::1])")  # skips Numba's dispatch

    def of_one(self, x):
        self.values.append(value := self._one(x))
        return value

    def of_many(self, points):
        self.values += (values := self._repeat(np.array(points), self.turns).tolist())
        return values


def minion(algorithm):
    return lambda objective, box, budget, seed: minionpy.Minimizer(
        objective.of_many, box, algo=algorithm, maxevals=budget, seed=seed
    ).optimize()


def fcmaes(module):
    return lambda objective, box, budget, seed: module.minimize(
        objective.of_one, bounds=Bounds(*np.transpose(box)), max_evaluations=budget, rg=np.random.default_rng(seed)
    )


PEERS = {"ARRDE": minion("ARRDE"), "L-SRTDE": minion("LSRTDE"), "BiteOpt": fcmaes(bitecpp), "fcmaes DE": fcmaes(decpp)}


def run_peer(peer, objective, problem, seed):
    """Its seconds for each evaluation, and its values. One that stops early is restarted."""
    objective.values = []
    seconds = 0.0
    while (left := problem.budget - len(objective.values)) > 0.01 * problem.budget:
        seed += 1000
        seconds += timed(lambda seed=seed: peer(objective, problem.bounds, max(left, problem.budget // 4), seed))[0]
    return seconds / len(objective.values), np.array(objective.values[: problem.budget])


def run_ours(objective, problem, seed, target, workers=1, clock=time.process_time):
    options = {"bounds": problem.bounds, "rng": seed, "target": target, "max_evals": problem.budget}
    return timed(lambda: gradswarm.minimize(objective.padded, args=objective.turns, workers=workers, **options), clock)


def race(peer, objective, problem, seeds):
    """The peer's time over ours, or 0 if we never got there."""
    runs = [run_peer(peer, objective, problem, seed) for seed in seeds]
    value = np.median([values.min() for _, values in runs])
    target = value + 1e-6 * (1.0 + abs(value))
    hits = [np.flatnonzero(values <= target) for _, values in runs]
    spent = sum(
        rate * (hit[0] + 1 if len(hit) else len(values)) for (rate, values), hit in zip(runs, hits, strict=True)
    )
    ours = [run_ours(objective, problem, seed, target) for seed in seeds]
    reached = sum(result.success for _, result in ours)
    return spent / sum(len(hit) > 0 for hit in hits) * reached / sum(seconds for seconds, _ in ours)


def pace(objective, problem, seeds):
    """Microseconds of wall time for each evaluation, on one thread and on two."""
    runs = [
        [run_ours(objective, problem, seed, -np.inf, workers, time.perf_counter) for workers in (1, 2)]
        for seed in seeds
    ]
    return 1e6 * np.median([[seconds / result.nfev for seconds, result in pair] for pair in runs], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--only", default="", help="part of a problem's name")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", action="store_true", help="time one thread against two, which needs idle cores")
    options = parser.parse_args()
    seeds = range(options.seeds)
    columns = ["Ours, µs", "On two threads"] if options.threads else options.peers
    print(table(["Problem", "Objective, µs", *columns], []))
    gains = []
    for name, problem in PROBLEMS.items():
        if options.only in name:
            objective = Objective(problem)
            run_ours(objective, problem, 0, -np.inf, 1 + options.threads)  # loads the engine
            if options.threads:
                one, two = pace(objective, problem, seeds)
                gains.append(one / two)
                cells = [number(one), times(one / two)]
            else:
                leads = [race(PEERS[peer], objective, problem, seeds) for peer in options.peers]
                cells = [times(lead) if lead else "never" for lead in leads]
            print("|", " | ".join([name, number(1e6 * objective.seconds), *cells]), "|", flush=True)
    if gains:
        print(f"\nThe median is {times(np.median(gains))}.")


if __name__ == "__main__":
    main()
