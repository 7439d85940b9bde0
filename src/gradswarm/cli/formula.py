"""A formula as a flat list of steps, and its value over whole arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gradswarm.cli.operations import Numbers, Operation


class Call(NamedTuple):
    """Of a ready model. A `full` one is given each parameter, and any other brings its own."""

    model: Any
    full: bool

    def value(self, *arguments: Numbers) -> Numbers:
        return self.model(*arguments)


class Step(NamedTuple):
    """A number, a name, or an operation on earlier steps. Each step is used once, by a later one."""

    action: float | str | Operation | Call
    operands: tuple[int, ...] = ()


class Formula(NamedTuple):
    steps: tuple[Step, ...]
    names: tuple[str, ...]  # in order of appearance
    constants: dict[str, float]  # the names that have a usual meaning, such as pi

    def value(self, values: Mapping[str, Numbers]) -> Numbers:
        """`values` has an entry for each name. They broadcast against one another."""
        results: list[Numbers] = []
        with np.errstate(all="ignore"):
            for action, operands in self.steps:
                if isinstance(action, Operation | Call):
                    results.append(action.value(*[results[i] for i in operands]))
                    for i in operands:
                        results[i] = None  # a long formula over many points would otherwise fill the memory
                else:
                    results.append(values[action] if isinstance(action, str) else action)
        return results[-1]

    def part(self, last: int) -> "Formula":
        """The formula whose result is that of a step. Its steps all stand together, just before it."""
        first = last
        while self.steps[first].operands:
            first = self.steps[first].operands[0]
        steps = [Step(action, tuple(i - first for i in operands)) for action, operands in self.steps[first : last + 1]]
        names = dict.fromkeys(action for action, _ in steps if isinstance(action, str))
        return Formula(tuple(steps), tuple(names), self.constants)
