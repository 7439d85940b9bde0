"""One run of each method, as a trace of its progress."""

import functools
from typing import NamedTuple

import numpy as np

import gradswarm
from benchmarks.paper.functions import Case
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.engine.protocol.space import make_space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.deng_fan.search import DengFanSearch


class Trace(NamedTuple):
    """One entry for the start and one for each iteration."""

    loss: np.ndarray  # where the method stands: its one point, or its best centre
    best: np.ndarray  # the lowest value evaluated so far
    evaluations: np.ndarray  # so far; a point counts once, with or without its gradient

    def iterations_to(self, level):
        below = np.flatnonzero(self.loss < level)
        return below[0] if len(below) else np.inf

    def evaluations_to(self, level):
        below = np.flatnonzero(self.best < level)
        return self.evaluations[below[0]] if len(below) else np.inf


@functools.cache
def deng_fan(case: Case, seed: int, generations: int | None = None, **options) -> Trace:
    """Runs to the variance stop, or for a number of generations.

    It makes the same run as `minimize(method="deng-fan")`, but drives the search itself to see each generation.
    """
    x0 = np.array(case.start)
    space = make_space(x0, x0 - np.inf, x0 + np.inf)
    search = DengFanSearch(space, Gradients.JOINT, np.random.default_rng(seed), generations is None, options)
    requests, best, evaluations = search.requests, case.function(x0)[0], 0
    rows = [(best, best, 1)]
    while True:
        status = search.advance()
        if search.state.progress["generations"][0] == len(rows):
            rows.append((search.state.centres.loss[0], best, evaluations))
        if status != Status.RUNNING or len(rows) - 1 == generations:
            return Trace(*np.transpose(rows))
        values, gradients = case.function(requests.points[:, 0] * space.scale)
        requests.values[:, 0], requests.jacobians[:, 0] = values, gradients * space.scale
        best, evaluations = values[requests.wanted > 0].min(initial=best), evaluations + requests.wanted.sum()


@functools.cache
def default(case: Case, seed: int) -> Trace:
    """The default method has no generations, so its trace has an entry for each improvement and one for the stop."""
    result = gradswarm.minimize(case.function, case.start, jac=True, rng=seed, progress=False)
    best = np.append(result.history.fun, result.fun)
    return Trace(best, best, np.append(result.history.nfev, result.nfev))
