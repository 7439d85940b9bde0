"""The user's function as a function of one flat point. These are classes so that any executor can pickle them."""

import contextlib
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from gradswarm.problem.calls import real_array
from gradswarm.problem.models.watchdog import TooSlow, call_within

# What a sound model may raise at wild parameters. Anything else is a fault in it, and passes through.
OUT_OF_RANGE = (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError, Warning)
HUSH = ("ignore", None, Warning, re.compile(r"(?!gradswarm\.driver)"), 0)  # a checkpoint may still warn


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Wild parameters make models warn. Those warnings say nothing about the fit.

    `warnings.catch_warnings` would not do: fits that overlap in two threads could leave its filter in place for good.
    """
    filters = cast(list[Any], warnings.filters)
    filters.insert(0, HUSH)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with contextlib.suppress(ValueError):  # the model reset the filters
            filters.remove(HUSH)


@dataclass(frozen=True)
class Curve:
    """`fun(x, *parameters)`. A model that takes only one sample at a time is called `by_sample`."""

    fun: Callable[..., Any]
    x: Any
    by_sample: bool = False

    def __call__(self, point: Any) -> Any:
        if self.by_sample:
            return [self.fun(sample, *point) for sample in np.transpose(self.x)]
        return self.fun(self.x, *point)

    def on(self, x: Any) -> "Curve":
        """At other samples."""
        x = self.x.new_tensor(np.asarray(x)) if hasattr(self.x, "new_tensor") else x
        return Curve(self.fun, x, self.by_sample and np.ndim(x) == np.ndim(self.x))


@dataclass(frozen=True)
class Residuals:
    fun: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def __call__(self, point: Any) -> Any:
        return self.fun(point, *self.args, **self.kwargs)


@dataclass(frozen=True)
class Transposed:
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return np.transpose(self.function(*arguments))


@dataclass(frozen=True)
class Turned:
    """The function on other axes. It broadcasts if the function does."""

    function: Callable[[Any], Any]
    origin: Any  # (n,)
    axes: Any  # (n, d)
    lower: Any
    upper: Any

    def point(self, place: Any) -> Any:
        return np.clip(self.origin + place.T @ self.axes.T, self.lower, self.upper).T

    def __call__(self, place: Any) -> Any:
        return self.function(self.point(place))


@dataclass(frozen=True)
class Quiet:
    """A worker does not share this process's handling of overflow."""

    function: Callable[[Any], Any]

    def __call__(self, point: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.function(point)


@dataclass
class Failures:
    """Calls in this process that gave no curve."""

    raised: int = 0
    abandoned: int = 0
    error: str = ""  # the last that was raised


@dataclass(frozen=True)
class Guarded:
    """Gives `shape`, with NaN wherever the function cannot be evaluated."""

    function: Callable[[Any], Any]
    shape: tuple[int, ...]
    name: str = "the model"
    seconds: float | None = None  # after which a call is abandoned
    failures: Failures = field(default_factory=Failures)

    def __call__(self, point: Any) -> Any:
        try:
            returned = self.function(point) if self.seconds is None else call_within(self.seconds, self.function, point)
            if type(returned) is np.ndarray and returned.shape == self.shape and returned.dtype.kind == "f":
                return returned
            if np.iscomplexobj(returned):  # as from the root of a negative number
                returned = np.where(np.imag(returned) == 0, np.real(returned), np.nan)
            return self.conform(returned)  # a solver that gives up may return too few values
        except OUT_OF_RANGE as error:
            self.failures.raised += 1
            self.failures.error = f"{type(error).__name__}: {error!s:.200}"
        except TooSlow:
            self.failures.abandoned += 1
        return np.full(self.shape, np.nan)

    def conform(self, returned: Any) -> Any:
        returned = returned @ np.eye(returned.shape[1]) if hasattr(returned, "matmat") else returned  # an operator
        array = real_array(returned, f"{self.name} must return")
        if array.size == 1:
            return np.full(self.shape, array.item())
        if array.size != math.prod(self.shape) or (len(self.shape) > 1 and array.shape[-1] not in self.shape[1:]):
            wanted = f"{self.shape[0]} values" if len(self.shape) == 1 else f"shape {self.shape}"
            cause = ". Do x and y have the same length?" * (self.name == "the model")
            raise ValueError(f"{self.name} must return {wanted}, but it returned shape {array.shape}{cause}")
        return array.reshape(self.shape)
