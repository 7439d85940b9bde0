"""Abandons a call that wild parameters have made endless, as when they turn a differential equation stiff."""

import signal
import threading
from collections.abc import Callable
from time import thread_time
from typing import Any

TICKS = 5  # those in one pause, such as a garbage collection, count as one, so a pause alone abandons nothing


class TooSlow(BaseException):
    """Not an `Exception`, so that the model does not catch it."""


def call_within(seconds: float, function: Callable[[Any], Any], point: Any) -> Any:
    """Raises `TooSlow` after `seconds` of this thread's time. Only the main thread of a POSIX process can be watched.

    The timer runs on the time of all threads, those of BLAS included, so it only says when to look at the clock.
    """
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        return function(point)
    if signal.getsignal(signal.SIGVTALRM) != signal.SIG_DFL:  # an outer fit, or a profiler, has the timer
        return function(point)
    ticks = 0
    running = True
    started = thread_time()

    def tick(*_: Any) -> None:
        nonlocal ticks
        ticks += 1
        if running and ticks >= TICKS and thread_time() - started >= seconds:
            raise TooSlow

    signal.signal(signal.SIGVTALRM, tick)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds / TICKS, seconds / TICKS)
        return function(point)
    finally:
        running = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.0)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
