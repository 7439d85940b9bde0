"""Gives a point NaN when its call raises what `catch` names."""

import numpy as np

from gradswarm.engine.protocol.exchange import Batch
from gradswarm.problem.evaluator import Answer, Evaluator, Objective
from gradswarm.problem.failures import FailedError


class Forgiving(Evaluator):
    """A vectorized call that raises is halved until the failure is one point's. Other back ends raise for one only."""

    def __init__(self, evaluator: Evaluator, objective: Objective) -> None:
        self._evaluator = evaluator
        self._objective = objective
        self.gradients = evaluator.gradients
        self.batched = evaluator.batched
        self.lanes = evaluator.lanes

    def bind(self, batch: Batch) -> Answer:
        plain = self._evaluator.bind(batch)

        def answer(first: int, count: int) -> int:
            try:
                return plain(first, count)
            except FailedError as failure:
                if self._objective.vectorized and count - first > 1:
                    return answer(first, (first + count) // 2)
                self._objective.failures.note(failure)
                batch.outputs[first] = np.nan
                return first + 1

        return answer
