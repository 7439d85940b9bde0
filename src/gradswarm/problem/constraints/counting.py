"""Finds how many values a function returns, which only a call can tell, and only one that does not fail."""

import contextlib
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.problem.calls import PointCall, is_failure, real_array
from gradswarm.problem.failures import FailedError, Failures
from gradswarm.problem.workers import outputs_from, pool_for


class Count(NamedTuple):
    size: int | None  # None if every call failed
    first: Any  # the values at the start, to be used in place of a second call; or None
    calls: int


def count_values(
    fun: Callable[[Any], Any], demand: str, points: Floats, failures: Failures, workers: Any = None
) -> Count:
    """Tries the start, then the other points. With `workers`, the calls are made where the run's own will be."""
    deadline = None if failures.max_time is None else monotonic() + failures.max_time
    pool = None if workers is None else pool_for(PointCall(fun, False, False), workers, failures)
    calls = 0
    with contextlib.nullcontext() if pool is None else contextlib.closing(pool):
        for calls, x in enumerate(points, 1):
            try:
                returned = fun(x.copy()) if pool is None else outputs_from(pool, x, deadline)
                values = real_array(returned, demand).copy()
                if not (is_failure(values) and np.isnan(values)):
                    return Count(values.size, values if calls == 1 else None, calls)
            except FailedError as failure:
                failures.note(failure)
            if deadline is not None and monotonic() >= deadline:
                break
    return Count(None, None, calls)
