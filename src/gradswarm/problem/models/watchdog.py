"""Abandons a call that wild parameters have made endless, as when they turn a differential equation stiff."""

import signal
import sys
import threading
from collections.abc import Callable
from time import thread_time
from types import FrameType
from typing import Any

TICKS = 3  # those in one pause, such as a garbage collection, count as one, so a pause alone abandons nothing
EVENTS = 256  # calls and returns between looks at the clock, where there is no timer
FRAGILE = ("importlib", "numba", "jax", "torch")  # an import or a compilation ends by itself, and must not be cut


class TooSlow(BaseException):
    """Not an `Exception`, so that the model does not catch it."""


def call_within(seconds: float, function: Callable[[Any], Any], point: Any) -> Any:
    """Raises `TooSlow` after `seconds` of this thread's processor time, which leaves out that of BLAS's threads."""
    deadline = thread_time() + seconds
    caller = sys._getframe()
    ticks = 0

    def look(frame: FrameType | None) -> None:
        if ticks >= TICKS and thread_time() >= deadline and _may_be_cut(frame, caller):
            raise TooSlow

    def on_timer(_: int, frame: FrameType | None) -> None:
        nonlocal ticks
        ticks += 1
        look(frame)

    def on_event(frame: FrameType, *_: Any) -> None:
        nonlocal ticks
        ticks += 1
        if ticks % EVENTS == 0:
            look(frame)

    timed = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if timed and signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL:  # or else an outer fit has the timer
        signal.signal(signal.SIGVTALRM, on_timer)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds / TICKS, seconds / TICKS)
            return function(point)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.0)
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    if sys.getprofile() is not None:
        return function(point)
    sys.setprofile(on_event)  # slower, but it works on Windows and in any thread
    try:
        return function(point)
    finally:
        sys.setprofile(None)


def _may_be_cut(frame: FrameType | None, caller: FrameType) -> bool:
    """Whether `frame` is within the function that `caller` called, and in nothing fragile."""
    module = None
    while frame is not None and frame is not caller:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(FRAGILE):
            return False
        frame = frame.f_back
    return module not in (None, "signal")
