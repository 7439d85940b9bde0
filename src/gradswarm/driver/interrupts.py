"""Holds Ctrl-C back while the engine is between two of its steps, so that its state is always whole."""

import signal
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from gradswarm.engine.core import Engine

_UNSAFE = (Engine.step.__code__, Engine.cut_short.__code__)


class Interrupts:
    """While entered, an interrupt in the engine, or in `loop` itself, calls `wake` and waits for `deliver`.

    One that arrives anywhere else, the objective above all, takes effect at once. This costs the loop nothing.
    """

    def __init__(self, loop: CodeType, wake: Callable[[], None]) -> None:
        self._loop = loop
        self._wake = wake
        self.held = False
        self._previous: Any = None

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            self._previous = signal.getsignal(signal.SIGINT)
            signal.signal(signal.SIGINT, self._handle)

    def __exit__(self, *exception: object) -> None:
        if self._previous is not None:
            signal.signal(signal.SIGINT, self._previous)

    def deliver(self) -> None:
        if self.held:
            self.held = False
            self._previous(signal.SIGINT, None)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        caller = frame
        while caller is not None and caller.f_code not in _UNSAFE:
            caller = caller.f_back
        if caller is None and (frame is None or frame.f_code is not self._loop):
            self._previous(number, frame)
        else:
            self.held = True
            self._wake()
