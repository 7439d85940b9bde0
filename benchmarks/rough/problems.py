"""ESA's GTOP space missions, as fcmaes ships them, and the CEC suites, as minionpy does."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import minionpy
import numpy as np
from fcmaes import astro


def _named(suite: str, members: str, suffix: str = "") -> list[str]:
    return [f"{suite}-{member}{suffix}" for member in members.split()]


SUITES = {
    "design": [
        *_named("gtop", "Cassini2 Sagas Tandem-1"),
        *_named("cec2011", "13 14 18"),
        *_named("cec2017", "7 8 10 13 15 16 18 20 23 27 29", "-10"),
        *_named("cec2014", "13-10 16-10 11-30"),
        *_named("cec2022", "6 7", "-20"),
        *_named("cec2017", "8 11 16 19", "-30"),
    ],
    "aside": [
        *_named("gtop", "Cassini1 Gtoc1 Rosetta Messenger Tandem-5"),
        *_named("cec2011", "1 6 7 11 15 16"),
        *_named("cec2022", "2 3 4 6 7 8 10 12", "-10"),
        *_named("cec2017", "5 10 12 14 17", "-30"),
    ],
}


class Problem(NamedTuple):
    values: Callable[[list[list[float]]], list[float]]
    bounds: list[tuple[float, float]]
    optimum: float  # 0 where it is not known
    budget: int


@cache
def load(name: str) -> Problem:
    suite, member, *numbers = name.split("-")
    numbers = [int(number) for number in numbers]
    if suite == "gtop":
        mission = getattr(astro, member)(*numbers)
        box = _box(mission.bounds.lb, mission.bounds.ub)
        return Problem(lambda points: [mission.fun(point) for point in points], box, 0.0, 50_000)
    function = getattr(minionpy, suite.upper() + "Functions")(int(member), *numbers)
    box = [(-100.0, 100.0)] * numbers[0] if numbers else _box(function.lb, function.ub)
    return Problem(function, box, function.f_opt or 0.0, 100_000 if numbers == [30] else 50_000)


def _box(lower, upper) -> list[tuple[float, float]]:
    """The peers cannot pin a variable."""
    return np.column_stack([lower, np.maximum(upper, np.add(lower, 1e-9))]).tolist()
