"""Spreads the points of a batch over processes, an executor, a cluster or any `map`."""

import functools
import numbers
import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from gradswarm.engine.protocol.exchange import Batch
from gradswarm.problem import remote
from gradswarm.problem.calls import PointCall
from gradswarm.problem.evaluator import Answer, Evaluator, gradients_from
from gradswarm.problem.pointwise import job_of, store

MOST_RESTARTS = 3  # in a row; a worker that dies more often is being killed by the function itself


def spread(call: PointCall, workers: Any) -> Evaluator:
    if isinstance(workers, numbers.Integral) and (int(workers) > 0 or workers == -1):
        return _Processes(call, int(workers))
    if hasattr(workers, "get_executor"):
        return _Dask(call, workers)
    if hasattr(workers, "submit"):
        return _Submitting(call, functools.partial(workers.submit, call), _size_of(workers))
    if callable(mapper := getattr(workers, "map", workers)):
        return _Mapping(call, mapper, _size_of(getattr(mapper, "__self__", None)))
    raise ValueError(f"workers is {workers!r:.200}: give a number of processes (-1 for all), an executor or a map")


def _size_of(pool: Any) -> int:
    """No interface tells, but the usual pools keep their size under one of these names. It only sets default lanes."""
    sizes = [getattr(pool, name, None) for name in ("_max_workers", "_processes", "num_workers")]
    sizes.append(len(getattr(pool, "_actor_pool", ())))
    return next((size for size in sizes if isinstance(size, int) and size > 0), os.cpu_count() or 1)


class _Mapping(Evaluator):
    def __init__(self, call: PointCall, mapper: Callable[..., Any], workers: int) -> None:
        self._call = call
        self._map = mapper
        self.workers = workers
        self.gradients = gradients_from(call.jac)

    def bind(self, batch: Batch) -> Answer:
        def answer(first: int, count: int) -> int:
            results = list(self._map(self._call, [job_of(batch, row) for row in range(first, count)]))
            if len(results) != count - first:
                raise ValueError(f"workers returned {len(results)} results for {count - first} points")
            for row, result in enumerate(results, first):
                store(batch, row, *result)
            return count

        return answer


class _Submitting(Evaluator):
    """Submits a whole batch, then enters its rows in order, so that who finishes first makes no difference."""

    def __init__(self, call: PointCall, submit: Callable[[Any], Any], workers: int) -> None:
        self._submit = submit
        self.workers = workers
        self.gradients = gradients_from(call.jac)
        self._futures: dict[int, Future[Any]] = {}

    def bind(self, batch: Batch) -> Answer:
        return functools.partial(self._answer, batch)

    def _answer(self, batch: Batch, first: int, count: int) -> int:
        if first not in self._futures:
            for row in range(first, count):
                if row not in self._futures:
                    self._futures[row] = self._submit(job_of(batch, row))
        store(batch, first, *self._futures[first].result())
        del self._futures[first]
        return first + 1

    def close(self) -> None:
        while self._futures:
            self._futures.popitem()[1].cancel()


class _Dask(_Submitting):
    """The scheduler itself runs a lost worker's points again."""

    def __init__(self, call: PointCall, client: Any) -> None:
        super().__init__(call, functools.partial(client.submit, call, pure=False), sum(client.nthreads().values()) or 1)


class _Processes(_Submitting):
    """Loky's processes take lambdas and functions from notebooks. If one dies, they are all replaced."""

    def __init__(self, call: PointCall, workers: int) -> None:
        import cloudpickle
        import loky

        super().__init__(call, self._send, loky.cpu_count() if workers == -1 else workers)
        try:
            pickled = cloudpickle.dumps(call)
        except Exception as error:
            raise TypeError(f"workers={workers} sends fun, jac and args to other processes, but: {error}") from error
        self._start = functools.partial(
            loky.ProcessPoolExecutor, self.workers, initializer=remote.start, initargs=(pickled,)
        )
        self._pool: Any = None

    def _send(self, job: Any) -> Future[Any]:
        if self._pool is None:
            self._pool = self._start()
        return self._pool.submit(remote.evaluate, job)

    def _answer(self, batch: Batch, first: int, count: int) -> int:
        for attempt in range(MOST_RESTARTS):
            try:  # after a second death the point runs alone, so that it is not blamed for another's crash
                return super()._answer(batch, first, count if attempt < 2 else first + 1)
            except BrokenExecutor:
                self._stop()
                self._futures = {row: job for row, job in self._futures.items() if job.done() and not job.exception()}
        try:
            return super()._answer(batch, first, first + 1)
        except BrokenExecutor as error:
            raise RuntimeError(f"fun keeps killing its worker process at x = {batch.points[first]}") from error

    def _stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def close(self) -> None:
        self._stop()
        self._futures.clear()
