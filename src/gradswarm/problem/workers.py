"""Spreads the points of a batch over processes, an executor, a cluster or any `map`."""

import functools
import numbers
import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from gradswarm.engine.protocol.exchange import Batch
from gradswarm.problem.calls import PointCall
from gradswarm.problem.evaluator import Answer, Evaluator, gradients_from
from gradswarm.problem.pointwise import job_of, store


def spread(call: PointCall, workers: Any) -> Evaluator:
    if isinstance(workers, numbers.Integral) and (int(workers) > 0 or workers == -1):
        from gradswarm.problem.processes import Processes

        return _Submitting(call, Processes(call, int(workers)))
    if hasattr(workers, "get_executor"):
        from gradswarm.problem.cluster import Cluster

        return _Submitting(call, Cluster(call, workers))
    if hasattr(workers, "submit"):
        return _Submitting(call, _Borrowed(functools.partial(workers.submit, call), _size_of(workers)))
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


class _Borrowed(NamedTuple):
    """The user's own executor, which is left open."""

    submit: Callable[[Any], Future[Any]]
    size: int

    def close(self) -> None:
        pass


class _Submitting(Evaluator):
    """Submits a whole batch, then enters its rows in order, so that who finishes first makes no difference."""

    def __init__(self, call: PointCall, pool: Any) -> None:
        self._pool = pool
        self.workers = pool.size
        self.gradients = gradients_from(call.jac)
        self._futures: dict[int, Future[Any]] = {}

    def bind(self, batch: Batch) -> Answer:
        return functools.partial(self._answer, batch)

    def _answer(self, batch: Batch, first: int, count: int) -> int:
        if first not in self._futures:
            for row in range(first, count):
                self._futures[row] = self._pool.submit(job_of(batch, row))
        store(batch, first, *self._futures[first].result())
        del self._futures[first]
        return first + 1

    def close(self) -> None:
        while self._futures:
            self._futures.popitem()[1].cancel()
        self._pool.close()
