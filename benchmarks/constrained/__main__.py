"""Measure gradswarm.minimize with constraints, beside SciPy. docs/benchmarks-constraints.md has the method."""

import argparse
import math
import sys
from pathlib import Path

from benchmarks.functions.race import expected, geometric_mean, total
from benchmarks.functions.report import share_solved, table, times
from benchmarks.functions.store import OutOfTime, Store, our_label

from .aside import ASIDE
from .design import EQUALITIES, OTHERS, STANDARD
from .solvers import BY_DEFAULT, TO_THE_OPTIMUM, Run, measure

SUITES = {"standard": STANDARD, "equalities": EQUALITIES, "others": OTHERS, "aside": ASIDE}
ENOUGH = 800_000  # evaluations, over all the seeds of one cell
PAUSED = 3  # the exit status when --pause-after ends the run


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.constrained", description=__doc__)
    option = parser.add_argument
    option("--suite", nargs="+", choices=SUITES, default=list(SUITES), help="default: all")
    option("--seeds", type=int, default=20, help="for gradswarm and SLSQP; default: %(default)s")
    option("--slow-seeds", type=int, default=3, help="for runs that take seconds; default: %(default)s")
    option("--store", type=Path, default=Path("out/constrained"), help="the folder of stored runs")
    option(
        "--pause-after", type=float, default=math.inf, metavar="SECONDS", help=f"exit with {PAUSED}; rerun to resume"
    )
    return parser.parse_args()


def runs_of(store: Store, given: argparse.Namespace, problem, solver: str, until_solved: bool) -> list[Run]:
    """Past the slow number of seeds, a peer that has failed gets no more, nor a solver that has spent `ENOUGH`."""
    label, runs = our_label() if solver == "gradswarm" else solver, []
    for seed in range(given.slow_seeds if solver == "DE" else given.seeds):
        key = f"{problem.name}|{label}|{'optimum' if until_solved else 'default'}|{seed}"
        runs.append(Run(*store.get(key, lambda seed=seed: measure(problem, solver, seed, until_solved))))
        failed = solver != "gradswarm" and not all(run.solved for run in runs)
        if len(runs) >= given.slow_seeds and (failed or total(runs, "cost") > ENOUGH):
            break
    return runs


def per_success(runs: list[Run]) -> str:
    sign = "" if any(run.solved for run in runs) else "> "
    return f"{sign}{expected(runs, 'cost'):,.0f} ({sign}{1e3 * expected(runs, 'seconds'):,.0f})"


def per_run(runs: list[Run]) -> list[str]:
    cost, seconds = (total(runs, name) / len(runs) for name in ("cost", "seconds"))
    return [share_solved(runs), f"{cost:,.0f} ({1e3 * seconds:,.0f})"]


def ratios(ours: list[list[Run]], *settings: list[list[Run]]) -> str:
    """Each argument has runs for each problem. On each, the peer counts with the best of its settings."""
    cost, seconds = (
        geometric_mean(
            min(expected(runs, name) for runs in theirs) / expected(mine, name)
            for mine, *theirs in zip(ours, *settings, strict=True)
        )
        for name in ("cost", "seconds")
    )
    return f"{times(cost)} the evaluations and {times(seconds)} the time"


def main() -> int:
    given = parse()
    store = Store(given.store, seconds=given.pause_after)
    measure(STANDARD[0], "gradswarm", 0, False)  # so that no timed run compiles
    header = ["Problem", *(f"To the optimum: {solver}" for solver in TO_THE_OPTIMUM)]
    header += [text for solver in BY_DEFAULT for text in (f"Default call: {solver} right", "at")]
    for suite in given.suite:
        try:
            races = [
                {solver: runs_of(store, given, p, solver, True) for solver in TO_THE_OPTIMUM} for p in SUITES[suite]
            ]
            calls = [[runs_of(store, given, p, solver, False) for solver in BY_DEFAULT] for p in SUITES[suite]]
        except OutOfTime:
            print("Paused. The same command resumes it.", file=sys.stderr)
            return PAUSED
        rows = [
            [problem.name, *map(per_success, race.values()), *(cell for runs in call for cell in per_run(runs))]
            for problem, race, call in zip(SUITES[suite], races, calls, strict=True)
        ]
        print(f"## {suite}: evaluations (milliseconds)\n\n{table(header, rows)}\n")
        continuous = [race for p, race in zip(SUITES[suite], races, strict=True) if p.integrality is None]
        evolution = ratios(*([race[name] for race in races] for name in ("gradswarm", "DE")), [de for _, de in calls])
        local = ratios(*([race[name] for race in continuous] for name in ("gradswarm", "SLSQP")))
        print(f"To the optimum, the better of DE's two settings takes {evolution}.")
        print(f"Where there are no integers, SLSQP takes {local}.\n", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
