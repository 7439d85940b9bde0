"""The objective and the constraints as one JAX or torch function, to be batched and differentiated together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradswarm.problem.automatic import check_count
from gradswarm.problem.constraints.rows import Constraint, Rows
from gradswarm.problem.evaluator import Objective


def stack_traced(
    layout: Any, objective: Objective, constraints: Sequence[Constraint], rows: Rows
) -> tuple[Callable[[Any], Any], list[bool]]:
    """The function, and whether it holds each constraint. One that it cannot differentiate has zeros in its places."""
    followed = [one.matrix is not None or layout.follows(_bound(one)) for one in constraints]
    functions = [_bound(objective), *map(_bound, constraints)]

    def outputs(x: Any) -> Any:
        point = layout.xp.concatenate([leaf.reshape(-1) for leaf in layout.leaves(x)])

        def call(index: int) -> Any:  # each has its own copy of x, which it may change in place
            return layout.joined(functions[index](layout.unravel(point * 1)), point)

        values = [call(0)]
        check_count(values[0].shape[0], 1)
        for index, (constraint, place) in enumerate(zip(constraints, rows.slices[1:], strict=True)):
            if not followed[index]:
                values.append(layout.vector(np.zeros(place.stop - place.start), point))
            elif constraint.matrix is not None:  # @ may round to TF32
                values.append((layout.vector(constraint.matrix, point).reshape(-1, len(point)) * point).sum(1))
            else:
                values.append(call(index + 1))
        chosen = layout.xp.concatenate(values)[rows.source]
        return (chosen - layout.vector(rows.limit, chosen)) * layout.vector(rows.sign, chosen)

    return outputs, followed


def _bound(given: Objective | Constraint) -> Callable[[Any], Any]:
    return lambda x: given.fun(x, *given.args)
