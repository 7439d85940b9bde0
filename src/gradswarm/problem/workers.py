"""Spreads the points of a batch over processes, an executor, a cluster or any `map`."""

import functools
import math
import numbers
import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import Any, Protocol

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import NEVER
from gradswarm.problem.calls import PointCall
from gradswarm.problem.evaluator import Answer, Evaluator, gradients_from
from gradswarm.problem.failures import Attempt, FailedError, Failures, in_background
from gradswarm.problem.pointwise import job_of, store

LONGEST_WAIT = 0.1  # seconds, after which the driver gets to look at its limits


class Pool(Protocol):
    """Workers that hold the function. A job's result is what `PointCall` returns, or a `FailedError`."""

    size: int

    def submit(self, jobs: list[Any]) -> list[Future[Any]]: ...

    def close(self) -> None:
        """Releases what `submit` started. The user's own workers are left open."""
        return


def pool_for(call: PointCall, workers: Any, failures: Failures) -> Pool:
    if isinstance(workers, numbers.Integral) and (int(workers) > 0 or workers == -1):
        from gradswarm.problem.processes import Processes

        return Processes(call, int(workers), failures)
    attempt = Attempt(call, failures.eval_timeout)
    if hasattr(workers, "get_executor"):
        from gradswarm.problem.cluster import Cluster

        return Cluster(attempt, workers)
    if hasattr(workers, "submit"):
        return _Executor(attempt, workers)
    if callable(mapper := getattr(workers, "map", workers)):
        return _Map(attempt, mapper, failures.max_time is not None)
    raise ValueError(f"workers is {workers!r:.200}: give a number of processes (-1 for all), an executor or a map")


def _size_of(pool: Any) -> int:
    """No interface tells, but the usual pools keep their size under one of these names. It only sets default lanes."""
    sizes = [getattr(pool, name, None) for name in ("_max_workers", "_processes", "num_workers")]
    sizes.append(len(getattr(pool, "_actor_pool", ())))
    return next((size for size in sizes if isinstance(size, int) and size > 0), os.cpu_count() or 1)


class _Executor(Pool):
    def __init__(self, attempt: Attempt, executor: Any) -> None:
        self._submit = functools.partial(executor.submit, attempt)
        self.size = _size_of(executor)

    def submit(self, jobs: list[Any]) -> list[Future[Any]]:
        return [self._submit(job) for job in jobs]


class _Map(Pool):
    """A `map` cannot be interrupted, so with a time limit it is waited for from another thread."""

    def __init__(self, attempt: Attempt, mapper: Callable[..., Any], timed: bool) -> None:
        self._map = functools.partial(mapper, attempt)
        self._timed = timed
        self.size = _size_of(getattr(mapper, "__self__", None))

    def submit(self, jobs: list[Any]) -> list[Future[Any]]:
        futures = [Future[Any]() for _ in jobs]

        def fill() -> None:
            count = 0
            try:
                for count, result in enumerate(self._map(jobs), 1):
                    futures[count - 1].set_result(result)  # raises once the run has cancelled it
                if count < len(jobs):
                    raise ValueError(f"workers returned {count} results for {len(jobs)} points")
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)

        if self._timed:
            in_background(fill)
        else:
            fill()
        return futures


class Spread(Evaluator):
    """Submits a whole batch, then enters its rows in order, so that who finishes first makes no difference."""

    waits = True

    def __init__(self, call: PointCall, workers: Any, failures: Failures) -> None:
        self._pool = pool_for(call, workers, failures)
        self._failures = failures
        self._futures: dict[int, Future[Any]] = {}
        self.workers = self._pool.size
        self.gradients = gradients_from(call.jac)

    def bind(self, batch: Batch) -> Answer:
        return functools.partial(self._answer, batch)

    def _answer(self, batch: Batch, first: int, count: int) -> int:
        if first not in self._futures:
            rows = range(first, count)
            self._futures.update(zip(rows, self._pool.submit([job_of(batch, row) for row in rows]), strict=True))
        if not _arrives(self._futures[first], LONGEST_WAIT):
            return first
        self._fill(batch, first)
        return first + 1

    def fill_early(self, batch: Batch) -> list[int]:
        rows = [row for row, future in self._futures.items() if future.done() and future.exception() is None]
        for row in rows:
            self._fill(batch, row)
        return rows

    def _fill(self, batch: Batch, row: int) -> None:
        if isinstance(result := self._futures[row].result(), FailedError):
            self._failures.note(result)
            batch.outputs[row] = math.nan
        else:
            store(batch, row, *result)
        del self._futures[row]

    def close(self) -> None:
        while self._futures:
            self._futures.popitem()[1].cancel()
        self._pool.close()


def outputs_from(pool: Pool, x: Floats, deadline: float | None) -> Floats:
    """One evaluation outside any batch."""
    (future,) = pool.submit([(x, NEVER)])
    if not _arrives(future, deadline and deadline - monotonic()):
        raise FailedError("was still running at max_time")
    if isinstance(result := future.result(), FailedError):
        raise result
    return result[0]


def _arrives(future: Any, seconds: float | None) -> bool:
    """Some executors have futures of their own, which can only be waited for to the end."""
    return not isinstance(future, Future) or future.done() or bool(wait([future], seconds).done)
