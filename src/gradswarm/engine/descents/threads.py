"""Spreads the descents of many lanes over threads. Lanes share nothing that a descent writes, so runs are the same."""

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gradswarm.engine.numerics.compiled import bind

WORK_PER_THREAD = 2**19  # multiplications in a tick; less than this is done before another thread has woken
MOST_THREADS = 8
CORES = os.cpu_count() or 1


def over_lanes(advance: Any, arguments: tuple[Any, ...], lanes: int, variables: int) -> Callable[[], bool]:
    """Binds an `entry` whose last two arguments are a range of lanes. The call returns whether any part did."""
    work = lanes * variables * 3 * min(variables + 10, 50)
    threads = min(work // WORK_PER_THREAD, lanes, CORES, MOST_THREADS)
    if threads < 2:
        return bind(advance, *arguments, 0, lanes)
    edges = [lanes * thread // threads for thread in range(threads + 1)]
    mine, *others = (bind(advance, *arguments, first, last) for first, last in itertools.pairwise(edges))
    pool = ThreadPoolExecutor(threads - 1, "gradswarm")  # its threads end when the search is dropped

    def call() -> bool:
        futures = [pool.submit(part) for part in others]
        return any([mine(), *(future.result() for future in futures)])

    return call
