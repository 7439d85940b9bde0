"""Turns a model's curves into the residuals that the engine minimises: less the data, weighted, and made robust."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.fitting.data import Data
from gradswarm.problem.evaluator import Answer, Evaluator
from gradswarm.problem.models.losses import Loss


class Misfit(Evaluator):
    """Wraps the evaluator of the curves. Lane i belongs to data set `owners[i]`.

    `pins`, (sets, n), has the values that a set's points keep whatever the engine asks for, and NaN elsewhere. To the
    engine, such a parameter has no effect.
    """

    def __init__(self, curves: Evaluator, data: Data, loss: Loss | None, owners: Integers, pins: Floats | None) -> None:
        self.curves = curves
        self.data = data
        self.loss = loss
        self.owners = owners
        self.pins = pins
        self.gradients = curves.gradients
        self.batched = curves.batched
        self.workers = curves.workers
        self.waits = curves.waits

    def bind(self, batch: Batch) -> Answer:
        fill = self.curves.bind(batch)
        lanes = batch.origins["lane"]
        leading = batch.tally["leading"].data
        many = len(self.data.values) > 1

        def answer(first: int, count: int) -> int:
            if self.pins is not None and first == 0:
                pins = self.pins[self.owners[lanes[:count]]]
                np.copyto(batch.points[:count], pins, where=pins == pins)
            end = fill(first, count)
            derived = range(first, min(end, leading[0])) if leading[0] else ()
            for row in derived:
                self.data.chain(batch.jacobians[row].T, batch.outputs[row], self.owners[lanes[row]])
                if self.pins is not None:
                    batch.jacobians[row][:, ~np.isnan(self.pins[self.owners[lanes[row]]])] = 0.0
            rows = self.data.residuals(batch.outputs[first:end], self.owners.take(lanes[first:end]) if many else 0)
            if self.loss is not None:
                rows[:], slopes = self.loss.soften(rows)
                for row in derived:
                    batch.jacobians[row] *= slopes[row - first, :, None]
            return end

        return answer

    def close(self) -> None:
        self.curves.close()
