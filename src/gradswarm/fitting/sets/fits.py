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

from gradswarm.driver.archive import refusal
from gradswarm.driver.controls import Controls
from gradswarm.driver.journal import Journal
from gradswarm.driver.run import Run
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.pipeline import Wishes, exact, solve
from gradswarm.fitting.refine.solution import Others, Solution
from gradswarm.fitting.refine.uncertainty import Spread
from gradswarm.fitting.sets.batches import Batches, batches_of
from gradswarm.fitting.stacks import Stack
from gradswarm.fitting.stages import Problem, Seeds
from gradswarm.fitting.survey.shortcuts import surveyed
from gradswarm.problem.failures import Failures
from gradswarm.problem.models.calls import hushed
from gradswarm.problem.workers import LONGEST_WAIT, Pool, pool_for

UNFINISHED = "the run ended before this data set was finished"
SAVED_BATCHES = 16  # the fewest, where a checkpoint keeps each once it is finished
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
        explored = solution.explored.data_sets
        batches = Batches.whole(solution.problem)
        evidence = (explored["starts"].copy(), explored["agreed"].copy(), solution.flaws.copy())
        return Fits(batches, solution.best, solution.spread, solution.costs, *evidence, solution.others)

    def arrays(self) -> list[Any]:
        evidence = (self.starts, self.agreed, self.messages.astype(str))
        return [
            *self.best,
            *self.spread,
            self.costs,
            *evidence,
            self.others.owners,
            *self.others.seeds,
            self.others.costs,
        ]

    @staticmethod
    def from_arrays(problem: Problem, arrays: list[Any]) -> "Fits":
        (costs, starts, agreed, messages, owners, points, lengths, others) = arrays[5:]
        best = (Batches.whole(problem), Seeds(*arrays[:2]), Spread(*arrays[2:5]), costs)
        return Fits(*best, starts, agreed, messages.astype(object), Others(owners, Seeds(points, lengths), others))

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
        whole.others = Others(np.concatenate(owners), Seeds.joined(*seeds), np.concatenate(costs))
        return whole


@dataclass(frozen=True)
class Solver:
    """Fits data sets apart from each other."""

    batches: Batches
    run: Run
    wishes: Wishes
    pool: Pool | None
    journal: Journal | None

    def fits(self, sets: Integers, fixed: Flags | None = None, point: Any = None) -> Fits:
        """The `fixed` parameters keep their values in `point`. A limit leaves some sets unfinished."""
        key = (sets, None if fixed is None else point[fixed])
        earlier: list[tuple[Integers, Fits]] = []
        found: dict[int, tuple[Integers, Fits]] = {}
        unfinished = np.ones(len(sets), bool)
        with self.run.optional():
            for places, *arrays in self.journal.entries(*key) if self.journal else ():
                earlier.append((places, self._restored(sets[places], arrays, fixed, point)))
                unfinished[places] = earlier[-1][1].messages == UNFINISHED
            rows = np.flatnonzero(unfinished)
            parts = [(rows[places], problem) for places, problem in self.batches.parts(sets[rows])]
            jobs = [(problem, self.wishes, fixed, point) for _, problem in parts]
            for row, fits in self._each(jobs) if self.pool is None or not jobs else self._spread(self.pool, jobs):
                found[row] = (parts[row][0], fits)
                if self.journal is not None and (fits.messages != UNFINISHED).any():
                    self.journal.note([parts[row][0], *fits.arrays()], *key)
        return Fits.joined(
            earlier + [found[row] for row in sorted(found)], len(sets), len(self.batches.problems[0].lower)
        )

    def _restored(self, sets: Integers, arrays: list[Any], fixed: Flags | None, point: Any) -> Fits:
        """The fits of one batch from the journal, if the model still gives their costs."""
        assert self.journal is not None
        ((_, problem),) = self.batches.parts(sets)
        narrowed = problem if fixed is None else problem.fixing(fixed, point)
        narrowed = exact(surveyed(narrowed, self.wishes.broadcast))
        fits = Fits.from_arrays(replace(narrowed, lower=problem.lower, upper=problem.upper), arrays)
        narrowed.model.log.lenient = True
        if (~narrowed.still_gives(fits.best.points, fits.costs) & np.isfinite(fits.costs)).any():
            raise refusal(self.journal.path, "belongs to another problem: the model now has other values at its fits")
        return fits

    def _each(self, jobs: list[Any]) -> Iterator[tuple[int, Fits]]:
        for row, job in enumerate(jobs):
            self.run.spend(0)
            yield row, _fitted(*job)

    def _spread(self, pool: Pool, jobs: list[Any]) -> Iterator[tuple[int, Fits]]:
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
                        run.evaluations += evaluations
                        yield row, replace(fits, batches=fits.batches.where(run=run))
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
def solver_for(
    first: Problem, stacks: list[Stack], count: int, wishes: Wishes, workers: Any, checkpoint: Any, shared: Any = None
) -> Iterator[Solver]:
    """`first` has met the model. `shared` is None unless the data sets are groups."""
    with contextlib.ExitStack() as exits:
        pool = journal = None
        fewest = 1
        if workers is not None and workers != 1:
            pool = exits.enter_context(contextlib.closing(pool_for(cast(Any, _fitted_elsewhere), workers, Failures())))
            fewest = pool.size * (2 if shared is None else 1)
        if checkpoint is not None:
            data = (
                array for each in stacks for array in (each.sets, each.y, each.predictors, each.sigma, each.x_sigma)
            )
            plan = [int(first.rng.integers(2**63)), max(fewest, SAVED_BATCHES)]
            journal = Journal(checkpoint, [*data, first.lower, first.upper, shared], plan)
            exits.callback(journal.save_or_warn)
            (seed, fewest) = journal.plan
            first = replace(first, rng=np.random.default_rng(seed))
        yield Solver(batches_of(first, stacks, count, fewest, shared is not None), first.run, wishes, pool, journal)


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
    return replace(fits, batches=Batches.whole(problem), best=seeds, costs=costs)
