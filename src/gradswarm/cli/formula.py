"""A formula as a flat list of steps, and its value and derivatives over whole arrays."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gradswarm.cli.operations import Numbers, Operation


class Step(NamedTuple):
    """A number, a name, or an operation on earlier steps. Each step is used once, by a later one."""

    action: float | str | Operation
    operands: tuple[int, ...] = ()


class Formula(NamedTuple):
    steps: tuple[Step, ...]
    names: tuple[str, ...]  # in order of appearance
    constants: dict[str, float]  # the names that have a usual meaning, such as pi

    def value(self, values: Mapping[str, Numbers]) -> Numbers:
        """`values` has an entry for each name. They broadcast against one another."""
        with np.errstate(all="ignore"):
            return self._run(values, keep=False)[-1]

    def value_and_gradient(self, values: Mapping[str, Numbers], variables: Sequence[str]) -> tuple[Numbers, Numbers]:
        """The gradient comes from one backward pass. It has a row, of the value's shape, for each of `variables`."""
        rows = {name: row for row, name in enumerate(variables)}
        varies: list[bool] = []
        for action, operands in self.steps:
            varies.append(any(varies[i] for i in operands) if operands else action in rows)
        with np.errstate(all="ignore"):
            results = self._run(values, keep=True)
            gradient = np.zeros((len(rows), *np.shape(results[-1])))
            pending: list[tuple[int, Numbers]] = [(len(results) - 1, 1.0)] if varies[-1] else []
            while pending:
                index, weight = pending.pop()
                action, operands = self.steps[index]
                if isinstance(action, Operation):
                    arguments = [results[i] for i in operands]
                    for operand, partial in zip(operands, action.partials, strict=True):
                        if varies[operand]:
                            pending.append((operand, weight * partial(results[index], *arguments)))
                else:  # NaN here is 0 * inf, as at the tip of a cone or far down an exponential, and stands for 0
                    gradient[rows[str(action)]] += np.where(weight == weight, weight, 0.0)
        return results[-1], gradient

    def _run(self, values: Mapping[str, Numbers], keep: bool) -> list[Numbers]:
        results: list[Numbers] = []
        for action, operands in self.steps:
            if isinstance(action, Operation):
                results.append(action.value(*[results[i] for i in operands]))
                for i in () if keep else operands:
                    results[i] = None  # a long formula over many points would otherwise fill the memory
            else:
                results.append(values[action] if isinstance(action, str) else action)
        return results
