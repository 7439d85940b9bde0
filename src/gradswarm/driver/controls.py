"""The settings that every entry point shares, checked at the entrance."""

import difflib
import functools
import inspect
import math
import numbers
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, cast

from gradswarm.engine.numerics.compiled import Function
from gradswarm.engine.protocol.requests import Gradients

NO_LIMIT = 2**62
EVALS_PER_VARIABLE = 100_000  # the default limit, up to
MOST_VARIABLES = 100  # this many variables
FEWEST_GRADIENTS = 2_000  # that the default limit leaves room for, when each is found by differences
SYNONYMS = (
    ("rng", "seed", "random_state"),
    ("progress", "disp", "verbose"),
    ("guess", "p0", "x0"),
    ("max_evals", "maxfev", "max_nfev", "maxfun", "maxiter"),
    ("target", "f_target"),
)


@dataclass(frozen=True)
class Controls:
    """How a run is watched and kept. None of this changes which points it evaluates."""

    max_time: float | None = None
    callback: Callable[..., Any] | None = None
    progress: bool | None = None
    checkpoint: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.max_time is not None and not (isinstance(self.max_time, numbers.Real) and self.max_time > 0):
            raise ValueError(f"max_time is {self.max_time!r}: give a positive number of seconds, or None")
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be callable, but it is {self.callback!r:.200}")
        if self.checkpoint is not None and not isinstance(self.checkpoint, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, but it is {self.checkpoint!r:.200}")


def read_count(value: Any, name: str) -> int:
    """A whole number from 1 up. It may be written as a float, such as 1e6."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) >= 1 or value % 1:
        raise ValueError(f"{name} is {value!r}: give a whole number of at least 1")
    return min(int(float(value)), NO_LIMIT)


def gradient_cost(variables: int, gradients: Gradients) -> int:
    """Evaluations for a value and its gradient."""
    return variables + 1 if gradients == Gradients.DIFFERENCES else 1


def read_max_evals(max_evals: Any, variables: int, gradients: Gradients, max_time: float | None = None) -> int:
    """The user's limit. With no limit of either kind, one generous enough to matter only to a hopeless run."""
    if max_evals is not None:
        return NO_LIMIT if max_evals == math.inf else read_count(max_evals, "max_evals")
    if max_time is not None:
        return NO_LIMIT
    return max(
        EVALS_PER_VARIABLE * min(variables, MOST_VARIABLES), FEWEST_GRADIENTS * gradient_cost(variables, gradients)
    )


def read_target(target: Any) -> float:
    try:
        value = -math.inf if target is None else float(target)
    except (TypeError, ValueError):
        value = math.nan
    if math.isnan(value):
        raise ValueError(f"target is {target!r}: give the value that is good enough, or None")
    return value


def read_tol(tol: Any) -> float:
    if tol is not None and not (isinstance(tol, numbers.Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"tol is {tol!r}: give the difference in value that does not matter, or None")
    return float(tol or 0.0)


def check_keywords(name: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuses a keyword that `name` does not take. If it takes another word for the same thing, the error says so."""
    for word in given:
        if word not in known:
            meant = [other for words in SYNONYMS if word in words for other in words if other in known]
            meant = meant or difflib.get_close_matches(word, known, 1)
            hint = f"; use {meant[0]!r}" if meant else ""
            raise TypeError(f"{name}() got an unexpected keyword argument {word!r}{hint}")


def checking_keywords(function: Function) -> Function:
    """Applies `check_keywords` to each call of an entry point."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        check_keywords(function.__qualname__.removesuffix(".__init__"), keywords, known)
        return function(*arguments, **keywords)

    return cast(Function, checked)
