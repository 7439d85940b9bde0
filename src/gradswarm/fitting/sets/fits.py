"""The fits of many data sets, found batch by batch, in this process or on workers."""

import contextlib
import math
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import Any, cast

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from gradswarm.driver.controls import Controls
from gradswarm.driver.run import Run
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.pipeline import Wishes, exact, solve
from gradswarm.fitting.refine.solution import Others, Solution
from gradswarm.fitting.refine.uncertainty import Spread
from gradswarm.fitting.sets.batches import Batches
from gradswarm.fitting.stages import Problem, Seeds
from gradswarm.fitting.survey.shortcuts import surveyed
from gradswarm.problem.failures import Failures
from gradswarm.problem.models.calls import hushed
from gradswarm.problem.workers import LONGEST_WAIT, Pool, pool_for

UNFINISHED = "the run ended before this data set was finished"
NEVER_FINITE = "the model was not finite at any point tried"


@dataclass
class Fits:
    """Arrays have a row for each data set, which is NaN where there is no fit."""

    batches: Batches  # with what their fits have shown of the model
    best: Seeds
    spread: Spread  # for unit variance
    costs: Floats
    starts: Integers
    agreed: Integers
    messages: NDArray[np.object_]  # why a fit is no success; empty where it is
    others: Others

    @staticmethod
    def of(solution: Solution) -> "Fits":
        count = len(solution.costs)
        explored = solution.explored.data_sets
        batches = Batches.of([solution.problem], [np.arange(count)], count)
        evidence = (explored["starts"].copy(), explored["agreed"].copy(), solution.flaws.copy())
        return Fits(batches, solution.best, solution.spread, solution.costs, *evidence, solution.others)

    @staticmethod
    def joined(parts: list[tuple[Integers, "Fits"]], count: int, n: int) -> "Fits":
        """Each part holds one batch, and says which data sets those are."""
        best = Seeds(*np.full((2, count, n), np.nan))
        batches = Batches.of([fits.batches.problems[0] for _, fits in parts], [sets for sets, _ in parts], count)
        others = Others(np.zeros(0, int), best.take(slice(0)), np.zeros(0))
        evidence = (np.zeros(count, int), np.zeros(count, int), np.full(count, UNFINISHED, object))
        whole = Fits(batches, best, Spread.unknown(count, n), np.full(count, np.nan), *evidence, others)
        for sets, fits in parts:
            found = np.isfinite(fits.costs) & (fits.messages != UNFINISHED)
            best.points[sets[found]], best.lengths[sets[found]] = fits.best.take(found)
            whole.spread.enter(sets[found], fits.spread.take(found))
            whole.costs[sets[found]] = fits.costs[found]
            whole.starts[sets] = fits.starts
            whole.agreed[sets] = fits.agreed * found
            whole.messages[sets] = fits.messages
        listed = [others, *(fits.others._replace(owners=sets[fits.others.owners]) for sets, fits in parts)]
        owners, seeds, costs = zip(*listed, strict=True)
        whole.others = Others(
            np.concatenate(owners), Seeds(*map(np.vstack, zip(*seeds, strict=True))), np.concatenate(costs)
        )
        return whole


@dataclass(frozen=True)
class Solver:
    """Fits data sets apart from each other."""

    batches: Batches
    run: Run
    wishes: Wishes
    pool: Pool | None

    def fits(self, sets: Integers, fixed: Flags | None = None, point: Any = None) -> Fits:
        """The `fixed` parameters keep their values in `point`. A limit leaves some sets unfinished."""
        parts = list(self.batches.parts(sets))
        jobs = [(problem, self.wishes, fixed, point) for _, problem in parts]
        found: dict[int, Fits] = {}
        with self.run.optional():
            if self.pool is None:
                for row, job in enumerate(jobs):
                    self.run.spend(0)
                    found[row] = _fitted(*job)
            else:
                self._spread(self.pool, jobs, found)
        n = len(self.batches.problems[0].lower)
        return Fits.joined([(parts[row][0], fits) for row, fits in sorted(found.items())], len(sets), n)

    def _spread(self, pool: Pool, jobs: list[Any], found: dict[int, Fits]) -> None:
        """Each job gets its share of the budget, and stops by itself when the time is up."""
        run = self.run
        run.spend(len(jobs))
        limits = (time.time() + run.deadline - time.monotonic(), max(run.left // len(jobs), 1))
        sent = [
            (replace(problem, run=None, rng=np.random.default_rng(problem.rng.integers(2**63))), *rest)
            for problem, *rest in jobs
        ]
        waiting = dict(enumerate(pool.submit([cloudpickle.dumps((*limits, job)) for job in sent])))
        try:
            while waiting:
                for row, future in list(waiting.items()):
                    if not isinstance(future, Future) or future.done():
                        fits, evaluations = pickle.loads(waiting.pop(row).result())
                        found[row] = replace(fits, batches=fits.batches.where(run=run))
                        run.evaluations += evaluations
                wait(waiting.values(), LONGEST_WAIT, "FIRST_COMPLETED")
                if run.deadline > time.monotonic() or _is_overdue(run):
                    run.spend(0)
        finally:
            for future in waiting.values():
                future.cancel()
        run.spend(0)


def _is_overdue(run: Run) -> bool:
    """After max_time, workers may polish what they have for as long again."""
    return time.monotonic() > 2.0 * run.deadline - run.started + 1.0


@contextlib.contextmanager
def workers_for(workers: Any) -> Iterator[Pool | None]:
    if workers is None or workers == 1:
        yield None
        return
    with contextlib.closing(pool_for(cast(Any, _fitted_elsewhere), workers, Failures())) as pool:
        yield pool


def _fitted_elsewhere(sent: bytes) -> bytes:
    (deadline, max_evals, (problem, *rest)) = pickle.loads(sent)
    seconds = None if deadline == math.inf else max(deadline - time.time(), 1e-9)
    with Run(Controls(seconds, progress=False), max_evals, repr) as run, hushed():
        fits = _fitted(replace(problem, run=run), *rest)
    return cloudpickle.dumps((replace(fits, batches=fits.batches.where(run=None)), run.evaluations))


def _fitted(problem: Problem, wishes: Wishes, fixed: Flags | None, point: Any) -> Fits:
    narrowed = problem if fixed is None else problem.fixing(fixed, point)
    if not narrowed.free.any():
        return _evaluated(problem, narrowed.first_seeds(), wishes)
    solution = solve(narrowed, wishes)
    fits = Fits.of(solution)
    ended = (solution.status == Status.CONVERGED) | (solution.flaws != "")
    fits.messages[~(solution.costs < np.inf)] = NEVER_FINITE
    fits.messages[~ended] = UNFINISHED
    return replace(fits, batches=fits.batches.where(lower=problem.lower, upper=problem.upper))


def _evaluated(problem: Problem, seeds: Seeds, wishes: Wishes) -> Fits:
    """Where nothing is left to fit."""
    (count, n) = seeds.points.shape
    problem = exact(surveyed(problem, wishes.broadcast))
    fits = Fits.joined([], count, n)
    costs = problem.costs(seeds.points)
    fits.messages[:] = np.where(costs < np.inf, "", NEVER_FINITE)
    batches = Batches.of([problem], [np.arange(count)], count)
    return replace(fits, batches=batches, best=seeds, costs=costs)
