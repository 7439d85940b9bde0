"""Shares compiling out among processes. They only fill the cache, so one that fails costs nothing but time."""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
import types
from collections.abc import Collection
from typing import Any

MOST_PROCESSES = 4
STARTING = 8000  # bytes of Python's bytecode that are compiled in the time that another process takes to start
EACH = 250  # and what a function costs beyond its own
LINGERING = 5.0  # seconds for which an idle process waits for more work
SCRIPT = """
import gc, os, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # it reaches the whole group, and the parent may well go on
gc.disable()
from gradswarm.engine.compiler.programs import program_of
while True:
    program_of(pickle.load(sys.stdin.buffer)).finish()
    os.write(1, b"\\0")
"""


def work_in(function: Any, callable_: Collection[Any]) -> int:
    """Of the function, and of those of the others that it calls, directly or not."""
    found = [function]
    for caller in found:
        names = caller.__code__.co_names
        named = [caller.__globals__.get(name) for name in names]
        named += [vars(each).get(name) for each in named if isinstance(each, types.ModuleType) for name in names]
        found += {each for each in named if isinstance(each, types.FunctionType) and each in callable_} - set(found)
    return sum(EACH + len(each.__code__.co_code) for each in found)


class Backlog:
    """The programs that are not compiled yet. Other processes go on with them, in case they are called later."""

    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._lent: set[Any] = set()
        self._processes = 0
        self._changed = threading.Condition()

    def add(self, program: Any) -> None:
        with self._changed:
            self._waiting.append(program)
            self._changed.notify_all()

    def take(self, wanted: Any) -> Any:
        """What this process should finish next. While another has `wanted` in hand, that is any but a rare piece."""
        with self._changed:
            while wanted in self._lent and not (self._waiting and self._next().urgency > (-1, 0)):
                self._changed.wait()
            deferred = wanted in self._lent or (wanted in self._waiting and not wanted.is_piece)
            program = self._next() if deferred else wanted
            if program in self._waiting:
                self._waiting.remove(program)
            self._recruit()
            return program

    def _next(self) -> Any:
        return max(self._waiting, key=lambda program: program.urgency)

    def _recruit(self) -> None:
        shares = sum(program.work for program in self._waiting if program.cacheable) // STARTING
        # Where Python is embedded, the executable is the host program.
        is_python = os.path.basename(sys.executable or "").lower().startswith("python")
        if shares <= self._processes or not is_python or getattr(sys, "frozen", False):
            return
        with contextlib.suppress(RuntimeError):  # no thread can start, as while Python exits
            import loky  # only when there is something to compile

            while self._processes < min(shares, loky.cpu_count() - 1, MOST_PROCESSES - 1):
                self._processes += 1
                threading.Thread(target=self._employ, name="gradswarm compiler", daemon=True).start()

    def _employ(self) -> None:
        """A process that fails is still counted, so that it is not started again and again."""
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path)}
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        command = [sys.executable, "-Pc", SCRIPT]
        with contextlib.suppress(OSError), subprocess.Popen(command, env=environment, **pipes) as process:
            atexit.register(process.kill)
            try:
                while self._lend(process):
                    pass
            finally:
                process.kill()
                atexit.unregister(process.kill)

    def _lend(self, process: Any) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, LINGERING):
                self._processes -= 1
                return False
            self._waiting.remove(program := self._next())
            self._lent.add(program)
        try:
            pickle.dump(program.job, process.stdin)
            process.stdin.flush()
            return b"\0" in iter(lambda: process.stdout.read(1), b"")
        finally:
            with self._changed:
                self._lent.remove(program)
                self._changed.notify_all()
