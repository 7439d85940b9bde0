"""Turns a model's curves into the residuals that the engine minimises: less the data, weighted, and made robust."""

from gradswarm.engine.numerics.compiled import Integers
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.fitting.data import Data
from gradswarm.problem.evaluator import Answer, Evaluator
from gradswarm.problem.models.losses import Loss


class Misfit(Evaluator):
    """Wraps the evaluator of the curves. Lane i belongs to data set `owners[i]`."""

    def __init__(self, curves: Evaluator, data: Data, loss: Loss | None, owners: Integers) -> None:
        self.curves = curves
        self.data = data
        self.loss = loss
        self.owners = owners
        self.gradients = curves.gradients
        self.batched = curves.batched
        self.workers = curves.workers
        self.waits = curves.waits

    def bind(self, batch: Batch) -> Answer:
        fill = self.curves.bind(batch)
        lanes = batch.origins["lane"]
        leading = batch.tally["leading"]
        many = len(self.data.values) > 1

        def answer(first: int, count: int) -> int:
            end = fill(first, count)
            rows = self.data.residuals(batch.outputs[first:end], self.owners[lanes[first:end]] if many else 0)
            if self.loss is not None:
                rows[:], slopes = self.loss.soften(rows)
            for row in range(first, min(end, leading[0])):
                columns = self.data.weigh(batch.jacobians[row].T, self.owners[lanes[row]])
                if self.loss is not None:
                    columns *= slopes[row - first]
            return end

        return answer

    def close(self) -> None:
        self.curves.close()
