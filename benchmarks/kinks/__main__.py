"""Measure gradswarm.minimize on kinks and integers, beside its peers. docs/benchmarks-kinks.md has the method."""

import argparse
import contextlib
import itertools
import warnings

import cma
import numpy as np
from scipy import optimize

import gradswarm

from ..functions.meter import Finished
from ..functions.race import geometric_mean
from ..functions.report import table
from . import kinked, whole
from .kinked import Problem

SUITES = {"kinks": kinked.DESIGN, "kinks-aside": kinked.ASIDE, "integers": whole.DESIGN, "integers-aside": whole.ASIDE}


def is_solved(problem: Problem, x: np.ndarray, value: float) -> bool:
    if not value <= problem.optimum + 1e-6 * max(1.0, abs(problem.optimum)):
        return False
    rows = [(c, c.A @ x if hasattr(c, "A") else c.fun(x)) for c in problem.constraints]
    inside = all(low <= entry <= high for entry, (low, high) in zip(x, problem.bounds, strict=True))
    return inside and all(np.all((c.lb - 1e-6 <= row) & (row <= c.ub + 1e-6)) for c, row in rows)


def ours(problem: Problem, start: np.ndarray, seed: int, **settings):
    facts = {name: getattr(problem, name) for name in ("jac", "bounds", "constraints", "integrality")}
    return gradswarm.minimize(problem.fun, start, rng=seed, progress=False, **facts, **settings)


def newton(problem: Problem, start: np.ndarray, seed: int) -> None:
    """BFGS, which is far better on kinks than L-BFGS-B, unless bounds or constraints call for SLSQP."""
    if problem.constraints or problem.needs_box:
        limits = {"bounds": problem.bounds, "constraints": problem.constraints}
        optimize.minimize(
            problem.fun, start, jac=problem.jac, method="SLSQP", tol=1e-14, options={"maxiter": 10**4}, **limits
        )
    else:
        optimize.minimize(problem.fun, start, jac=problem.jac, method="BFGS", tol=0, options={"maxiter": 10**4})


def simplex(problem: Problem, start: np.ndarray, seed: int) -> None:
    options = {"adaptive": True, "maxfev": 10**6}
    optimize.minimize(problem.fun, start, method="Nelder-Mead", bounds=problem.bounds, tol=1e-10, options=options)


def strategy(problem: Problem, start: np.ndarray, seed: int) -> None:
    lower, upper = np.array(problem.bounds, float).T
    options = {"bounds": [lower, upper], "tolfun": 1e-10, "seed": seed + 1, "verbose": -9, "verb_log": 0}
    cma.fmin2(problem.fun, start, 0.25 * (upper - lower).max(), options, restarts=9)


def evolution(problem: Problem, start: np.ndarray, seed: int) -> None:
    facts = {"constraints": problem.constraints, "integrality": problem.integrality}
    optimize.differential_evolution(problem.fun, problem.bounds, rng=seed, tol=1e-9, maxiter=300, polish=False, **facts)


SOLVERS = {"gradswarm": ours, "BFGS or SLSQP": newton, "Nelder-Mead": simplex, "CMA-ES": strategy, "DE": evolution}


def entrants(problem: Problem) -> list[str]:
    if problem.integrality is not None:
        return ["gradswarm", "DE"]
    if problem.constraints or problem.jac:
        return ["gradswarm", "BFGS or SLSQP"]
    return list(SOLVERS)


def race(problem: Problem, solver: str, seed: int, budget: int) -> tuple[bool, int]:
    """Whether it reached the optimum, and at what cost. It starts again whenever it stops short."""
    cost = 0

    def fun(x: np.ndarray) -> float:
        nonlocal cost
        cost += 1
        value = problem.fun(x)
        if is_solved(problem, x, value) or cost >= budget:
            raise Finished
        return value

    def jac(x: np.ndarray) -> np.ndarray:
        nonlocal cost
        cost += 1
        return problem.jac(x)

    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Finished):
        for attempt in itertools.count(1000 * seed):
            start = np.random.default_rng(attempt).uniform(*np.transpose(problem.bounds))
            SOLVERS[solver](problem._replace(fun=fun, jac=problem.jac and jac), start, attempt)
    return cost < budget, min(cost, budget)


def per_success(runs: list[tuple[bool, int]]) -> str:
    solved = sum(solved for solved, _ in runs)
    cost = geometric_mean(cost for _, cost in runs)
    return f"{cost:,.0f}" if solved == len(runs) else f"> {cost:,.0f} ({solved}/{len(runs)})"


def default_calls(problems: list[Problem], budget: int) -> list[str]:
    results = [ours(problem, None, seed, max_evals=budget) for seed, problem in enumerate(problems)]
    right = np.array([is_solved(problem, r.x, r.fun) for problem, r in zip(problems, results, strict=True)])
    claimed = np.array([r.success for r in results])
    cost = geometric_mean(r.nfev + (r.njev if problems[0].jac else 0) for r in results)
    return [f"{right.sum()}/{len(right)}", f"{(claimed & right).sum()}", f"{(claimed & ~right).sum()}", f"{cost:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kinks", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES), help="default: all")
    parser.add_argument("--sizes", nargs="+", type=int, help="one instance each; default: 3 6 10 20, or 15 20 24 30")
    parser.add_argument("--budget", type=int, default=20_000, help="of a race; a default call has five times as much")
    parser.add_argument("--gradient", action="store_true", help="give the kinked functions' gradients")
    given = parser.parse_args()
    header = ["Family", *SOLVERS, "Default call: right", "and says so", "false success", "cost"]
    for suite in given.suite:
        sizes = given.sizes or ((3, 6, 10, 20) if suite.startswith("kinks") else (15, 20, 24, 30))
        rows = []
        for family in SUITES[suite]:
            problems = [family(np.random.default_rng([2027, seed]), size) for seed, size in enumerate(sizes)]
            problems = problems if given.gradient else [problem._replace(jac=None) for problem in problems]
            cells = dict.fromkeys(SOLVERS, "")
            for solver in entrants(problems[0]):
                cells[solver] = per_success([race(p, solver, seed, given.budget) for seed, p in enumerate(problems)])
            rows.append([family.__name__, *cells.values(), *default_calls(problems, 5 * given.budget)])
        print(f"## {suite}\n\n{table(header, rows)}\n", flush=True)


if __name__ == "__main__":
    main()
