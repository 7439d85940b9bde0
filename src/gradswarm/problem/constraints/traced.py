"""The objective and the constraints as one JAX or torch function, to be batched and differentiated together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradswarm.problem.constraints.rows import Constraint, Rows
from gradswarm.problem.evaluator import Objective


def stack_traced(
    layout: Any, objective: Objective, constraints: Sequence[Constraint], own: int, rows: Rows
) -> tuple[Callable[[Any], Any], list[bool]]:
    """The function, and whether it holds each constraint. One that it cannot differentiate has zeros in its places.

    The objective returns `own` numbers: its value, then those of the constraints that have no function.
    """
    followed = [one.matrix is not None or layout.follows(_bound(one)) for one in constraints]
    sizes = [place.stop - place.start for place in rows.slices[len(rows.slices) - len(constraints) :]]

    def outputs(x: Any) -> Any:
        point = layout.xp.concatenate([leaf.reshape(-1) for leaf in layout.leaves(x)])

        def call(given: Objective | Constraint, size: int) -> Any:
            returned = _bound(given)(layout.unravel(point * 1))  # its own copy of x, which it may change in place
            values = layout.joined(returned, point)
            if len(values) < size and (layout.xp.isnan(values).any() or (given is objective and values[0] == np.inf)):
                return layout.vector(np.full(size, np.nan), point)
            if len(values) != size:
                raise ValueError(f"{getattr(given, 'name', 'fun')} must return {size} numbers, not {len(values)}")
            return values

        values = [call(objective, own)]
        for constraint, size, inside in zip(constraints, sizes, followed, strict=True):
            if not inside:
                values.append(layout.vector(np.zeros(size), point))
            elif constraint.matrix is not None:  # @ may round to TF32
                values.append((layout.vector(constraint.matrix, point).reshape(-1, len(point)) * point).sum(1))
            else:
                values.append(call(constraint, size))
        chosen = layout.xp.concatenate(values)[rows.source]
        return (chosen - layout.vector(rows.limit, chosen)) * layout.vector(rows.sign, chosen)

    return outputs, followed


def _bound(given: Objective | Constraint) -> Callable[[Any], Any]:
    return lambda x: given.fun(x, *given.args)
