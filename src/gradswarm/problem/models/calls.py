"""The user's function as a function of one flat point. These are classes so that any executor can pickle them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradswarm.problem.calls import real_array
from gradswarm.problem.models.watchdog import TooSlow, call_within

# What a sound model may raise at wild parameters. Anything else is a fault in it, and passes through.
OUT_OF_RANGE = (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError, Warning)


@dataclass(frozen=True)
class Curve:
    """`model(x, *parameters)`. A model that takes only one sample at a time is called `by_sample`."""

    model: Callable[..., Any]
    x: Any
    by_sample: bool = False

    def __call__(self, point: Any) -> Any:
        if self.by_sample:
            return [self.model(sample, *point) for sample in np.transpose(self.x)]
        return self.model(self.x, *point)


@dataclass(frozen=True)
class Residuals:
    fun: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def __call__(self, point: Any) -> Any:
        return self.fun(point, *self.args, **self.kwargs)


@dataclass(frozen=True)
class Guarded:
    """Gives `shape`, with NaN wherever the function cannot be evaluated."""

    function: Callable[[Any], Any]
    shape: tuple[int, ...]
    name: str = "the model"
    seconds: float | None = None  # after which a call is abandoned
    on_abandon: Callable[[], None] | None = None

    def __call__(self, point: Any) -> Any:
        try:
            returned = self.function(point) if self.seconds is None else call_within(self.seconds, self.function, point)
            if type(returned) is np.ndarray and returned.shape == self.shape and returned.dtype.kind == "f":
                return returned
            if np.iscomplexobj(returned):  # as from the root of a negative number
                returned = np.where(np.imag(returned) == 0, np.real(returned), np.nan)
            return self.conform(returned)  # a solver that gives up may return too few values
        except OUT_OF_RANGE:
            pass
        except TooSlow:
            if self.on_abandon is not None:
                self.on_abandon()
        return np.full(self.shape, np.nan)

    def conform(self, returned: Any) -> Any:
        array = real_array(returned, f"{self.name} must return")
        if array.size == 1:
            return np.full(self.shape, array.item())
        if array.size != math.prod(self.shape) or (len(self.shape) > 1 and array.shape[-1] not in self.shape[1:]):
            wanted = f"{self.shape[0]} values" if len(self.shape) == 1 else f"shape {self.shape}"
            cause = ". Do x and y have the same length?" * (self.name == "the model")
            raise ValueError(f"{self.name} must return {wanted}, but it returned shape {array.shape}{cause}")
        return array.reshape(self.shape)
