"""Enters what a `Swarm` is told, and calls its constraints."""

from typing import Any

import numpy as np

from gradswarm.engine.compiled import Floats
from gradswarm.engine.exchange import Batch
from gradswarm.problem.constraints.assemble import constrain
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.layout import Layout


class Told:
    """With constraints it stands in for the objective, and looks up what was told for the row in hand."""

    def __init__(self, constraints: Any, layout: Layout, jac: bool) -> None:
        self._row, self._values, self._gradients = 0, np.zeros(0), np.zeros((0, 0))
        objective = Objective(
            lambda x: self._values[self._row], (lambda x: self._gradients[self._row]) if jac else None
        )
        self.evaluator, self.rows = constrain(objective, constraints, layout)

    def enter(self, batch: Batch, values: Floats, gradients: Any) -> None:
        if self.rows is None:
            batch.outputs[: len(values), 0] = values
            if leading := batch.tally["leading"][0]:
                batch.jacobians[:leading, 0] = gradients[:leading]
            return
        answer, self._values, self._gradients = self.evaluator.bind(batch), values, gradients
        for self._row in range(len(values)):
            answer(self._row, self._row + 1)
