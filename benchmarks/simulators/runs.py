"""One run, scored by the true height at the point that it returns."""

import time
import warnings
from typing import NamedTuple

import numpy as np

from .noises import KINDS
from .problems import make
from .solvers import SOLVERS


class Run(NamedTuple):
    height: float
    evaluations: int
    seconds: float  # of the solver's own


def measure(solver: str, name: str, kind: str, budget: int, seed: int) -> Run:
    """`budget` is in evaluations for each variable and one more."""
    problem = make(name, seed)
    rng = np.random.default_rng([seed, 2])
    calls = []

    def fun(x):
        began = time.process_time()
        x = np.asarray(x, float)
        value = KINDS[kind].spoil(x, problem.height(x), rng)
        calls.append(time.process_time() - began)
        return value

    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        answer = SOLVERS[solver](fun, problem, budget * (len(problem.x0) + 1), seed)
    seconds = time.process_time() - began - sum(calls)
    return Run(problem.height(np.clip(answer, problem.lower, problem.upper)), len(calls), seconds)
