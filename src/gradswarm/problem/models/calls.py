"""The user's function as a function of one flat point. These are classes so that any executor can pickle them."""

import contextlib
import functools
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from time import thread_time
from typing import Any, cast

import numpy as np

from gradswarm.problem.calls import real_array
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.arrangement import Arrangement, EachX, take_samples
from gradswarm.problem.models.watchdog import TooSlow, call_within

# What a sound model may raise at wild parameters. Anything else is a fault in it, and passes through.
OUT_OF_RANGE = (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError, Warning)
NO_SOLUTION = (AttributeError, TypeError)  # from reading the result of a solver that gave up, which holds None or []
SLOWDOWN = 10.0  # a call is abandoned once it has taken this many times the usual
SHORTEST_ALLOWANCE = 0.006  # seconds
OTHERS = r"(?!gradswarm\.driver)"  # a checkpoint may still warn


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Wild parameters make models warn, which says nothing about the fit. But when `odeint` warns, it returns garbage.

    `warnings.catch_warnings` would not do: fits that overlap in two threads could leave its filters in place for good.
    """
    from scipy.integrate import ODEintWarning

    filters = cast(list[Any], warnings.filters)
    ours = [
        (action, None, kind, re.compile(OTHERS), 0) for action, kind in (("error", ODEintWarning), ("ignore", Warning))
    ]
    filters[:0] = ours
    warnings.filterwarnings("error", category=ODEintWarning, module=OTHERS)  # the same, but forgets what has been shown
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        for each in ours:
            with contextlib.suppress(ValueError):  # the model reset the filters
                filters.remove(each)


@dataclass(frozen=True)
class Curve:
    """`fun(x, *parameters)`. A model that takes only one sample at a time is called `by_sample`."""

    fun: Callable[..., Any]
    x: Any
    by_sample: bool = False
    arrangement: Arrangement | None = None
    numbered: bool = False  # a point's last entry is no parameter, but the number of its data set
    each: EachX | None = None  # in place of x

    def __call__(self, point: Any) -> Any:
        if self.each is None:
            return self.at(self.x, point)
        return self.at(self.each.of(point[-1]), point)

    def at(self, x: Any, point: Any) -> Any:
        parameters = point[:-1] if self.numbered else point
        if type(x) is np.ndarray or (hasattr(x, "iloc") and x.ndim == 1):
            x = x.copy("K")  # the model may change it, as in x -= x0
        elif hasattr(x, "new_tensor"):
            x = x.clone()
        if self.by_sample:
            returned = [self.fun(sample, *parameters) for sample in np.transpose(x)]
        else:
            returned = self.fun(x, *parameters)
        return returned if self.arrangement is None else self.arrangement(returned, tuple(point.shape[1:2]))

    @property
    def labelled(self) -> bool:
        """Whether x is a series of numbers, as in pandas or Polars."""
        return hasattr(self.x, "to_numpy") and len(self.x.shape) == 1 and np.asarray(self.x).dtype.kind in "fiu"

    @functools.cached_property
    def bare(self) -> "Curve":
        """A series does not broadcast against columns of parameters, so its values stand in for it there."""
        if self.each is not None:
            return replace(self, each=self.each.bare())
        return replace(self, x=np.array(self.x, float)) if self.labelled else self

    def on(self, x: Any) -> "Curve":
        """At other samples, which the model gets as the type that it knows."""
        if hasattr(self.x, "new_tensor"):
            x = self.x.new_tensor(np.asarray(x))
        elif self.labelled and type(x) is np.ndarray and x.ndim == 1 and not hasattr(self.x, "step"):
            x = type(self.x)(x)
        return replace(self, x=x, by_sample=self.by_sample and np.ndim(x) == np.ndim(self.x), each=None)

    def part(self, shape: tuple[int, ...], kept: Any) -> "Curve":
        """Gives only these of its outputs, which have this shape."""
        if self.arrangement is None or not self.arrangement.complex:
            return replace(self, x=take_samples(self.x, shape, kept), arrangement=None, each=None)
        imaginary, samples = np.divmod(kept, math.prod(shape) // 2)
        samples, places = np.unique(samples, return_inverse=True)
        arrangement = Arrangement(samples.shape, None, True, places + len(samples) * imaginary)
        return replace(
            self, x=take_samples(self.x, self.arrangement.shape, samples), arrangement=arrangement, each=None
        )


@dataclass(frozen=True)
class InFramework:
    """A JAX or torch model, called with NumPy's numbers."""

    fun: Callable[..., Any]
    layout: Layout

    def __call__(self, x: Any, *parameters: Any) -> Any:
        numbers = np.array(parameters)
        point = self.layout.argument(numbers) if numbers.ndim == 1 else self.layout.columns(numbers)
        return self.fun(point.new_tensor(x) if hasattr(point, "new_tensor") and type(x) is np.ndarray else x, *point)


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
    """A worker does not share this process's handling of warnings."""

    function: Callable[[Any], Any]

    def __call__(self, point: Any) -> Any:
        with hushed():
            return self.function(point)


@dataclass
class Log:
    """How the calls in this process went."""

    raised: int = 0
    error: str = ""  # the last that was raised
    abandoned: int = 0
    whole: bool = False  # a call has given every value, so one that gives only the first is a solver's that gave up
    usual: float = 0.0  # seconds, as a running geometric mean over the calls that ended
    least: float = SHORTEST_ALLOWANCE
    lenient: bool = False  # once a search is over, since a call that only just ended in it must end again

    @property
    def allowance(self) -> float:
        """Most calls are made near good fits, so it follows what those take."""
        return max(SLOWDOWN * self.usual, self.least) * (3.0 if self.lenient else 1.0)


@dataclass(frozen=True)
class Guarded:
    """Gives `shape`, with NaN wherever the function cannot be evaluated. A `watched` call may be abandoned."""

    function: Callable[[Any], Any]
    shape: tuple[int, ...]
    name: str = "the model"
    watched: bool = False
    log: Log = field(default_factory=Log)

    def __call__(self, point: Any) -> Any:
        try:
            returned = self._timed(point) if self.watched else self.function(point)
            if type(returned) is np.ndarray and returned.shape == self.shape and returned.dtype.kind == "f":
                self.log.whole = True
                return returned
            if np.iscomplexobj(returned):  # as from the root of a negative number
                returned = np.where(np.imag(returned) == 0, np.real(returned), np.nan)
            return self.conform(returned)  # a solver that gives up may return too few values
        except (*OUT_OF_RANGE, *NO_SOLUTION) as error:
            self.log.raised += 1
            self.log.error = f"{type(error).__name__}: {error!s:.200}"
        except TooSlow:
            self.log.abandoned += 1
        return np.full(self.shape, np.nan)

    def _timed(self, point: Any) -> Any:
        started = thread_time()
        returned = call_within(self.log.allowance, self.function, point)
        self.log.usual *= min(max((thread_time() - started) / self.log.usual, 0.25), SLOWDOWN) ** 0.02
        return returned

    def conform(self, returned: Any) -> Any:
        returned = returned @ np.eye(returned.shape[1]) if hasattr(returned, "matmat") else returned  # an operator
        array = real_array(returned, f"{self.name} must return")
        if array.size == 1 and not (array.ndim and self.log.whole and math.prod(self.shape) > 1):
            return np.full(self.shape, array.item())
        if array.size != math.prod(self.shape) or (len(self.shape) > 1 and array.shape[-1] not in self.shape[1:]):
            wanted = f"{self.shape[0]} values" if len(self.shape) == 1 else f"shape {self.shape}"
            cause = ". Do x and y have the same length?" * (self.name == "the model" and not self.log.whole)
            raise ValueError(f"{self.name} must return {wanted}, but it returned shape {array.shape}{cause}")
        return array.reshape(self.shape)
