"""Calls that raise or run too long, where the user has said that they only cost their point.

Worker processes import this module, so it needs nothing but the standard library.
"""

import contextlib
import math
import numbers
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any


class FailedError(Exception):
    """Stands for an exception that `catch` names, or for a timeout. Its text says which."""


@dataclass
class Failures:
    """What one call of `minimize` forgives, and how often it has had to."""

    catch: Any = ()
    eval_timeout: float | None = None
    max_time: float | None = None
    count: int = 0
    first: str = ""

    def __post_init__(self) -> None:
        given = self.catch
        self.catch = tuple(given) if isinstance(given, tuple | list | set) else () if given is None else (given,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in self.catch):
            raise TypeError(f"catch is {given!r:.200}: give a subclass of Exception, or a tuple of them")
        seconds = self.eval_timeout = None if self.eval_timeout == math.inf else self.eval_timeout
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds > 0):
            raise ValueError(f"eval_timeout is {seconds!r:.200}: give a positive number of seconds, or None")

    def guard(self, function: Any) -> Any:
        """Wraps the user's own functions only, so that no error of gradswarm's is taken for one of theirs."""
        return _Caught(function, self.catch).call if self.catch and callable(function) else function

    def note(self, failure: FailedError) -> None:
        self.count += 1
        self.first = self.first or str(failure)

    def sentence(self) -> str:
        return f" {self.count:,} of the calls failed; the first {self.first}." if self.count else ""


@dataclass(frozen=True)
class _Caught:
    function: Callable[..., Any]
    catch: tuple[type[Exception], ...]

    def call(self, x: Any, *args: Any) -> Any:
        """Python calls a method, and one with a fixed number of arguments, in half the time."""
        try:
            return self.function(x, *args) if args else self.function(x)
        except self.catch as error:
            raise caught(error) from None


def unguarded(function: Any) -> Any:
    guard = getattr(function, "__self__", None)
    return guard.function if isinstance(guard, _Caught) else function


def caught(error: BaseException) -> FailedError:
    return FailedError(f"raised {error!r:.200}")


def too_slow(seconds: float | None) -> FailedError:
    return FailedError(f"took longer than eval_timeout={seconds}")


@dataclass(frozen=True)
class Attempt:
    """A call for workers that are not ours to stop. It returns its failure, which would otherwise end a whole `map`.

    A call that is given up runs on in a thread of its own, which leaves the worker free.
    """

    call: Callable[[Any], Any]
    seconds: float | None

    def __call__(self, job: Any) -> Any:
        try:
            if self.seconds is None:
                return self.call(job)
            future = in_background(lambda: self.call(job))
            with contextlib.suppress(TimeoutError):
                future.exception(self.seconds)
            return future.result() if future.done() else too_slow(self.seconds)
        except FailedError as failure:
            return failure


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """Unlike an executor's, this thread does not keep the program alive if it never returns."""
    future = Future[Any]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
