"""A formula's value and gradient at many points, from one forward and one backward pass.

Steps of one kind that do not depend on one another run as one array operation, so a sum of a hundred like terms
takes about as many NumPy calls as one term does.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gradswarm.cli.formula import Formula
from gradswarm.cli.operations import OPERATORS, Operation
from gradswarm.engine.numerics.compiled import Floats, Integers

SIGNS = {OPERATORS["+"]: 1.0, OPERATORS["-"]: -1.0}


class Calls(NamedTuple):
    rows: Integers  # the steps
    operation: Operation
    operands: Integers  # (arguments, steps)
    varying: list[int]  # the arguments that depend on a variable in any of the steps

    def forward(self, values: Floats) -> None:
        values[self.rows] = self.operation.value(*values[self.operands])

    def backward(self, values: Floats, weights: Floats) -> None:
        results = values[self.rows]
        weight = weights[self.rows]
        arguments = values[self.operands]
        for k in self.varying:
            weights[self.operands[k]] = weight * self.operation.partials[k](results, *arguments)


class Sums(NamedTuple):
    rows: Integers  # the last step of each run of + and -
    terms: Integers  # of all the sums, end to end
    signs: Floats  # (terms, 1)
    firsts: Integers  # where each sum's terms begin
    owners: Integers  # the sum that each term belongs to

    def forward(self, values: Floats) -> None:
        values[self.rows] = np.add.reduceat(values[self.terms] * self.signs, self.firsts)

    def backward(self, values: Floats, weights: Floats) -> None:
        weights[self.terms] = weights[self.owners] * self.signs


class Tape:
    """Called with a row for each of `variables`, it returns the values and a row of the gradient for each."""

    def __init__(self, formula: Formula, known: Mapping[str, float], variables: Sequence[str]) -> None:
        steps = formula.steps
        places = {name: place for place, name in enumerate(variables)}
        self._fixed = np.zeros((len(steps), 1))
        self._stages = _stages_of(formula, set(variables))
        uses = []
        for index, (action, _) in enumerate(steps):
            if isinstance(action, str) and action in places:
                uses.append((index, places[action]))
            elif not isinstance(action, Operation):
                self._fixed[index] = known[action] if isinstance(action, str) else action
        self._uses, self._places = np.array(uses, int).reshape(-1, 2).T

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        values = self._fixed.repeat(x.shape[1], axis=1)
        values[self._uses] = x[self._places]
        weights = np.ones_like(values)
        gradient = np.zeros_like(x)
        for stage in self._stages:
            stage.forward(values)
        for stage in reversed(self._stages):
            stage.backward(values, weights)
        slopes = weights[self._uses]  # NaN is 0 * inf, as at the tip of a cone or far down an exponential: it is 0
        np.add.at(gradient, self._places, np.where(slopes == slopes, slopes, 0.0))
        return values[-1], gradient


def _stages_of(formula: Formula, variables: set[str]) -> list[Calls | Sums]:
    """Groups the steps by their height above the leaves and their operation. A run of + and - is one step."""
    heights = [0] * len(formula.steps)
    varies = [action in variables for action, _ in formula.steps]
    sums: dict[int, list[tuple[int, float]]] = {}
    for index, (action, operands) in enumerate(formula.steps):
        if isinstance(action, Operation):
            heights[index] = 1 + max(heights[i] for i in operands)
            varies[index] = any(varies[i] for i in operands)
            if action in SIGNS:
                left, right = operands
                if left in sums:
                    heights[index] = max(heights[left], 1 + heights[right])
                    heights[left] = 0
                sums[index] = sums.pop(left, [(left, 1.0)])
                sums[index].append((right, SIGNS[action]))
    groups: dict[tuple[int, Operation | None], list[int]] = {}
    for index in sorted(np.flatnonzero(heights).tolist(), key=heights.__getitem__):
        action = formula.steps[index].action
        operation = action if isinstance(action, Operation) and index not in sums else None
        groups.setdefault((heights[index], operation), []).append(index)

    def stage(operation: Operation | None, rows: list[int]) -> Calls | Sums:
        if operation is not None:
            operands = np.array([formula.steps[row].operands for row in rows]).T
            varying = [k for k, column in enumerate(operands) if any(varies[i] for i in column)]
            return Calls(np.array(rows), operation, operands, varying)
        terms, signs = zip(*itertools.chain.from_iterable(sums[row] for row in rows), strict=True)
        counts = np.array([len(sums[row]) for row in rows])
        return Sums(
            np.array(rows), np.array(terms), np.c_[list(signs)], counts.cumsum() - counts, np.repeat(rows, counts)
        )

    return [stage(operation, rows) for (_, operation), rows in groups.items()]
