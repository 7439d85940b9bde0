"""Evaluates a NumPy function that takes many points at once, as the columns of one array."""

from collections.abc import Callable
from typing import Any

from gradswarm.engine.protocol.exchange import Batch
from gradswarm.problem.calls import least_value, shaped, split_pair
from gradswarm.problem.evaluator import Answer, Evaluator, gradients_from

FUN = "with vectorized=True, x has one column for each point, and fun must return"
JAC = "with vectorized=True, x has one column for each point, and jac must return"


class Vectorized(Evaluator):
    """`fun` maps shape (n, S) to (S,) or (m, S), and `jac` maps it to (n, S) or (m, n, S)."""

    batched = True

    def __init__(self, fun: Callable[[Any], Any], jac: Callable[[Any], Any] | bool, residuals: bool) -> None:
        self.fun = fun
        self.jac = jac
        self.residuals = residuals
        self.gradients = gradients_from(jac)

    def bind(self, batch: Batch) -> Answer:
        fun = self.fun
        joint = self.jac is True
        residuals = self.residuals
        jac: Any = self.jac
        m, n = batch.jacobians.shape[1:]
        points = batch.points.T
        outputs = batch.outputs.T
        jacobians = batch.jacobians.transpose(1, 2, 0)
        if m == 1:  # drop the axis that the user's function leaves out
            outputs = outputs[0]
            jacobians = jacobians[0]
        output_shape = outputs.shape[:-1]
        jacobian_shape = jacobians.shape[:-1]
        leading = batch.tally["leading"].data
        below = batch.gradient_below
        ambiguous = {m, n} - {1}  # with this many points, a function that took rows for points would go unnoticed

        def answer(first: int, count: int) -> int:
            while count - first in ambiguous:
                count -= 1
            returned = fun(points[:, first:count].copy())
            last = min(leading[0], count)
            if joint:
                returned, derivatives = split_pair(returned)
            outputs[..., first:count] = shaped(returned, (*output_shape, count - first), FUN)
            if first < last and joint:
                derivatives = shaped(derivatives, (*jacobian_shape, count - first), JAC)
                jacobians[..., first:last] = derivatives[..., : last - first]
            elif first < last:
                (rows,) = (least_value(batch.outputs[first:last], residuals) < below[first:last]).nonzero()
                if len(rows) == last - first:
                    derivatives = jac(points[:, first:last].copy())
                    jacobians[..., first:last] = shaped(derivatives, (*jacobian_shape, len(rows)), JAC)
                elif len(rows):
                    rows += first
                    jacobians[..., rows] = shaped(
                        jac(batch.points.take(rows, 0).T.copy()), (*jacobian_shape, len(rows)), JAC
                    )
            if ambiguous and count - first > 1:
                ambiguous.clear()
            return count

        return answer
