"""The solvers, and a meter that counts every point where the objective or a constraint ran. None is given gradients."""

import itertools
import time
import warnings
from collections import OrderedDict

import numpy as np
from scipy import optimize

import gradswarm

from ..functions.meter import Finished, Run
from .problem import Problem

BUDGET = 100_000  # a run fails here; gradswarm's default call has three times as many, to show where it stops
RECENT = 1024  # points; a solver may call the objective and each constraint at one of these for the price of one


class Meter:
    """Only the meter knows the optimum. With `until_solved`, it ends the run at the first point that is a solution."""

    def __init__(self, problem: Problem, until_solved: bool, budget: float) -> None:
        self.truth, self.until_solved, self.budget = problem, until_solved, budget
        self.cost, self.recent = 0, OrderedDict()
        self.problem = problem._replace(
            fun=self._objective, below=self._counted(problem.below), equal=self._counted(problem.equal)
        )

    def _count(self, x: np.ndarray) -> None:
        if (key := x.tobytes()) not in self.recent:
            if self.cost == self.budget:
                raise Finished(False)
            self.cost, self.recent[key] = self.cost + 1, None
            if len(self.recent) > RECENT:
                self.recent.popitem(last=False)

    def _counted(self, function):
        return function and (lambda x: self._count(x) or function(x))

    def _objective(self, x: np.ndarray) -> float:
        self._count(x)
        value = self.truth.fun(x)
        if self.until_solved and value <= self.truth.target and self.truth.is_solved(x):
            raise Finished(True)
        return value


def ours(problem: Problem, seed: int, **settings) -> np.ndarray:
    arguments = {"bounds": problem.bounds, "constraints": problem.constraints, "integrality": problem.integrality}
    return gradswarm.minimize(problem.fun, rng=seed, progress=False, **arguments, **settings).x


def evolution(problem: Problem, seed: int, **settings) -> np.ndarray:
    arguments = {"constraints": problem.constraints, "integrality": problem.integrality}
    return optimize.differential_evolution(problem.fun, problem.bounds, rng=seed, **arguments, **settings).x


def slsqp(problem: Problem, seed: int) -> np.ndarray:
    """From a random point. It has no integer variables, so it holds those at their random values."""
    lower, upper = np.array(problem.bounds, float).T
    start = np.random.default_rng(seed).uniform(lower, upper)
    if problem.integrality is not None:
        start = np.where(problem.integrality, np.round(start), start)
        lower, upper = (np.where(problem.integrality, start, side) for side in (lower, upper))
    constraints = [{"type": "eq", "fun": problem.equal}] if problem.equal else []
    constraints += [{"type": "ineq", "fun": lambda x: np.negative(problem.below(x))}] if problem.below else []
    bounds, options = optimize.Bounds(lower, upper), {"ftol": 1e-9, "maxiter": 200}
    return optimize.minimize(
        problem.fun, start, method="SLSQP", bounds=bounds, constraints=constraints, options=options
    ).x


# Each of these is started again whenever it stops short of the optimum.
TO_THE_OPTIMUM = {
    "gradswarm": ours,
    "DE": lambda problem, seed: evolution(problem, seed, tol=1e-8, maxiter=10**6, polish=False),
    "SLSQP": slsqp,
}
BY_DEFAULT = {"gradswarm": ours, "DE": evolution}


def measure(problem: Problem, solver: str, seed: int, until_solved: bool, budget: int = BUDGET) -> Run:
    meter = Meter(problem, until_solved, budget if until_solved or solver != "gradswarm" else 3 * budget)
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        try:
            for attempt in itertools.count(100_000 * seed) if until_solved else ():
                TO_THE_OPTIMUM[solver](meter.problem, attempt)
                meter.recent.clear()
            solved = problem.is_solved(BY_DEFAULT[solver](meter.problem, seed))
        except Finished as end:
            solved = end.args[0]
    return Run(solved, meter.cost, time.process_time() - began)
