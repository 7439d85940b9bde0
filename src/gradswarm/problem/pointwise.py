"""Evaluates a plain function one point at a time."""

from typing import Any

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import NEVER
from gradswarm.problem.calls import FUN, JAC, PointCall, shaped, split_pair
from gradswarm.problem.evaluator import Answer, Evaluator, gradients_from


def job_of(batch: Batch, row: int) -> tuple[Floats, float]:
    """A row as `PointCall` takes it."""
    return batch.points[row], float(batch.gradient_below[row]) if row < batch.tally["leading"][0] else NEVER


def store(batch: Batch, row: int, outputs: Floats, derivatives: Any) -> None:
    """Writes what `PointCall` returned into a row."""
    batch.outputs[row] = shaped(outputs, batch.outputs.shape[1:], FUN)
    if derivatives is not None:
        batch.jacobians[row] = shaped(derivatives, batch.jacobians.shape[1:], JAC)


class Pointwise(Evaluator):
    def __init__(self, call: PointCall) -> None:
        self.call = call
        self.gradients = gradients_from(call.jac)

    def bind(self, batch: Batch) -> Answer:
        if batch.outputs.shape[1] == 1 and not self.call.residuals:
            return self._bind_scalar(batch)

        def answer(row: int, count: int) -> int:
            store(batch, row, *self.call(job_of(batch, row)))
            return row + 1

        return answer

    def _bind_scalar(self, batch: Batch) -> Answer:
        """The same, in a tenth of the time. A memoryview is quick, and refuses a gradient of another type or shape."""
        fun = self.call.fun
        joint = self.call.jac is True
        jac: Any = self.call.jac
        copy_point = [point.copy for point in batch.points]
        values: Any = batch.outputs[:, 0].data
        leading = batch.tally["leading"].data
        below = batch.gradient_below.data
        gradients: list[Any] = [jacobian[0].data for jacobian in batch.jacobians]

        def answer(row: int, count: int) -> int:
            value = fun(copy_point[row]())
            if joint:
                value, gradient = value if type(value) is tuple and len(value) == 2 else split_pair(value)
            if not isinstance(value, float):
                value = float(shaped(value, (), FUN))
            values[row] = value
            if row < leading[0] and value < below[row]:
                if not joint:
                    gradient = jac(copy_point[row]())
                try:
                    gradients[row][:] = gradient
                except (TypeError, ValueError, BufferError, NotImplementedError):
                    batch.jacobians[row] = shaped(gradient, batch.jacobians.shape[1:], JAC)
            return row + 1

        return answer
