"""Enters what a `Swarm` is told, and calls those of its constraints that are functions."""

from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.space import Space
from gradswarm.problem.calls import shaped
from gradswarm.problem.constraints.assemble import constrain
from gradswarm.problem.constraints.forms import read_constraints
from gradswarm.problem.constraints.rows import Constraint
from gradswarm.problem.evaluator import Objective, batch_of
from gradswarm.problem.layout import Layout


class Told:
    """With constraints it stands in for the functions, and looks up what was told for the row in hand."""

    def __init__(self, constraints: Any, layout: Layout, space: Space, jac: bool) -> None:
        self._row = 0
        self._values = np.zeros(0)
        self._gradients = np.zeros((0, 0))
        self._measured = np.zeros((1, 0))  # the values of constraints that have no function
        listed = list(map(self._stand_in, read_constraints(constraints, len(layout.x0))))
        gradient = (lambda x: self._gradients[self._row]) if jac else None
        self.evaluator, self.rows = constrain(
            Objective(lambda x: self._values[self._row], gradient), listed, layout, space
        )
        self.limits = np.zeros((2, 0)) if self.rows is None else np.array([self.rows.limit, self.rows.sign])

    def untold(self, points: Floats, told: Floats, like: Batch) -> Floats:
        """The outputs of the constraints that have functions. The others are taken from `told`."""
        batch = batch_of(points, like)
        count = self._measured.shape[1]
        self.enter(batch, np.full(len(points), np.nan), None, np.full((len(points), count), np.nan) if count else None)
        return np.where(np.isnan(batch.outputs), told, batch.outputs)

    def _stand_in(self, given: Constraint) -> Constraint:
        if given.fun is not None:
            return given
        first = self._measured.shape[1]
        last = first + given.limits
        self._measured = np.full((1, last), np.nan)
        return given._replace(fun=lambda x: self._measured[self._row, first:last], jac=None)

    def enter(self, batch: Batch, values: Floats, gradients: Any, measured: Any) -> None:
        count = self._measured.shape[1]
        if (measured is None) != (count == 0):
            raise ValueError("tell() takes `constraints` if, and only if, one is NonlinearConstraint(None, lb, ub)")
        if count:
            self._measured = shaped(measured, (len(values), count), "constraints must be")
        if self.rows is None:
            batch.outputs[: len(values), 0] = values
            if leading := batch.tally["leading"][0]:
                batch.jacobians[:leading, 0] = gradients[:leading]
            return
        answer = self.evaluator.bind(batch)
        self._values = values
        self._gradients = gradients
        for row in range(len(values)):
            self._row = row
            answer(row, row + 1)
