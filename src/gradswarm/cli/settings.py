"""Reads the options that take NAME=VALUE, and checks them against the formula and one another."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from gradswarm.cli.names import nearest
from gradswarm.cli.parser import parse_plain

Value = TypeVar("Value")


class Settings(NamedTuple):
    bounds: dict[str, tuple[float, float]]
    guess: dict[str, float]
    fixed: dict[str, float]

    def fitted_bounds(self) -> dict[str, Any]:
        """An open end leaves a ready model its own."""
        free = {name: ends for name, ends in self.bounds.items() if name not in self.fixed}
        return {name: [end if math.isfinite(end) else None for end in ends] for name, ends in free.items()}


def read_settings(names: Sequence[str], bound: Sequence[str], guess: Sequence[str], fix: Sequence[str]) -> Settings:
    settings = Settings(
        assignments(bound, "--bound", "NAME=LOW:HIGH", read_interval, names),
        assignments(guess, "--guess", "NAME=VALUE", read_number, names),
        assignments(fix, "--fix", "NAME=VALUE", read_number, names),
    )
    for name, value in (*settings.guess.items(), *settings.fixed.items()):
        low, high = settings.bounds.get(name, (-math.inf, math.inf))
        if not low <= value <= high:
            raise ValueError(f"{name}={value:g} lies outside --bound {name}={low:g}:{high:g}")
        if name in settings.guess and name in settings.fixed:
            raise ValueError(f"{name} has both --fix and --guess: give one of them")
    return settings


def assignments(
    given: Sequence[str], option: str, form: str, read: Callable[[str], Value], names: Sequence[str]
) -> dict[str, Value]:
    """Each of `given` sets one name, or several joined by commas."""
    values: dict[str, Value] = {}
    for text in given:
        left, equals, right = text.partition("=")
        try:
            if not equals:
                raise ValueError(f"write it as {form}")
            value = read(right)
            for name in listed_names(left, names):
                if name in values:
                    raise ValueError(f"{name} is given twice")
                values[name] = value
        except ValueError as error:
            raise ValueError(f"{option} {text[:80]}: {error}") from None
    return values


def listed_names(text: str, names: Sequence[str]) -> list[str]:
    listed = [name.strip("{} ") for name in text.split(",")]
    for name in listed:
        if name not in names:
            close = nearest(name, names)
            hint = f"Did you mean {close}?" if close else f"It has {', '.join(names)}."
            raise ValueError(f"the formula has no {name or 'name before the ='}. {hint}")
    return listed


def read_number(text: str) -> float:
    """Arithmetic is allowed, as in 2*pi."""
    if not text.strip() or "," in text:
        raise ValueError("give one number, with a point for any decimals, and repeat the option for another name")
    formula = parse_plain(text)
    if set(formula.names) - set(formula.constants) or not math.isfinite(value := formula.value(formula.constants)):
        raise ValueError(f"{text[:80]} is not a finite number")
    return float(value)


def read_interval(text: str) -> tuple[float, float]:
    ends = [end.strip() for end in text.split(":")]
    if len(ends) != 2:
        raise ValueError("write the range as LOW:HIGH, and leave an end empty for no bound")
    low = -math.inf if re.fullmatch("(-inf)?", ends[0], re.IGNORECASE) else read_number(ends[0])
    high = math.inf if re.fullmatch(r"(\+?inf)?", ends[1], re.IGNORECASE) else read_number(ends[1])
    if low > high:
        raise ValueError("the lower bound must come first")
    return low, high
