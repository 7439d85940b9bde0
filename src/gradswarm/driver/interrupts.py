"""Holds Ctrl-C back while gradswarm's own code runs, so that its state is always whole."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

# These call the user's code or the compiler, either of which may take any time.
IMPATIENT = (
    *("gradswarm.problem.", "gradswarm.driver.callback"),
    *("gradswarm.engine.compiler.internals", "gradswarm.engine.compiler.parallel"),
)
PATIENT = "gradswarm.problem.numba_backend"  # machine code has returned, with its answers, before a signal is seen


class Interrupts:
    """Once installed, an interrupt in the user's code takes effect at once. Any other calls `wake` and waits.

    This costs the loop nothing.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._held = False
        self._previous: Any = None

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            self._previous = signal.signal(signal.SIGINT, self._handle)

    def remove(self) -> None:
        if self._previous is not None:
            signal.signal(signal.SIGINT, self._previous)

    def deliver(self) -> None:
        if self._held:
            self._held = False
            self._previous(signal.SIGINT, None)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        while frame is not None and not frame.f_globals.get("__name__", "").startswith("gradswarm."):
            frame = frame.f_back
        self._held = True
        module = None if frame is None else frame.f_globals["__name__"]
        if module is None or (module.startswith(IMPATIENT) and module != PATIENT):
            self.deliver()
        else:
            self._wake()
