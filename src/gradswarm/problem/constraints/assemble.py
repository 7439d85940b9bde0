"""Builds the evaluator for a constrained problem, on whichever back end the objective uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradswarm.engine.protocol.space import Space
from gradswarm.problem.backends import automatic, check_objective, flat_functions, flatten, is_automatic, make_evaluator
from gradswarm.problem.bounds import spare_points
from gradswarm.problem.calls import FUN, JAC, real_array
from gradswarm.problem.constraints.forms import read_constraints
from gradswarm.problem.constraints.mixed import Mixed
from gradswarm.problem.constraints.rows import Constraint, Rows, check_size
from gradswarm.problem.constraints.stack import Part, Stack
from gradswarm.problem.constraints.traced import stack_traced
from gradswarm.problem.evaluator import Evaluator, Objective
from gradswarm.problem.layout import Layout

COLUMNS = "with vectorized=True, x has one column for each point, and "


def constrain(
    objective: Objective, given: Any, layout: Any, space: Space, workers: Any = 1
) -> tuple[Evaluator, Rows | None]:
    """The evaluator, and what its outputs mean. There are no rows if nothing is constrained."""
    check_objective(objective, layout, workers)
    variables = len(layout.x0)
    if not (constraints := read_constraints(given, variables)):
        return make_evaluator(objective, layout, workers), None
    check_size(variables, 0)
    firsts = [_first_values(constraint, layout, objective.vectorized) for constraint in constraints]
    rows = Rows(constraints, [first.size for first in firsts])
    check_size(variables, rows.outputs - 1)
    if rows.outputs == 1:
        return make_evaluator(objective, layout, workers), None
    constraints = [_dense(constraint) for constraint in constraints]
    context = COLUMNS * objective.vectorized
    parts = [_part(*each, layout, context) for each in zip(constraints, rows.slices[1:], firsts, strict=True)]

    def stack(chosen: Sequence[Part]) -> Stack:
        return Stack(
            chosen, rows, layout.x0, layout.rounded(np.full(variables, 0.1)).max() != 0.1, objective.vectorized
        )

    def evaluator(fun: Any, jac: Any = None) -> Evaluator:
        return make_evaluator(Objective(fun, jac, (), objective.vectorized), Layout(layout.x0), workers)

    if is_automatic(objective, layout):
        if not layout.follows(lambda x: objective.fun(x, *objective.args)):  # the constraints' gradients would hide it
            automatic(objective, layout).check_attached(spare_points(space, 2))
        together, followed = stack_traced(layout, objective, constraints, rows)
        whole = make_evaluator(Objective(together), layout)
        left_out = stack([part for part, inside in zip(parts, followed, strict=True) if not inside])
        return Mixed(whole, evaluator(left_out.outputs), left_out) if left_out.parts else whole, rows
    fun, jac = flat_functions(objective, layout)
    first = Part(fun, jac or None, rows.slices[0], context + FUN, context + JAC)
    every = stack([first, *parts])
    lacking = stack([part for part in parts if part.jac is None])
    if first.jac is None:
        return evaluator(every.outputs), rows
    whole = (
        evaluator(every.outputs_and_jacobian, True) if first.jac is True else evaluator(every.outputs, every.jacobian)
    )
    return Mixed(whole, evaluator(lacking.outputs), None) if lacking.parts else whole, rows


def _flat_fun(constraint: Constraint, layout: Layout) -> Any:
    linear = constraint.matrix is not None
    return constraint.fun if linear else flatten(constraint.fun, constraint.args, layout, "outputs")


def _first_values(constraint: Constraint, layout: Layout, vectorized: bool) -> Any:
    """Only a call tells how many values a constraint has."""
    returned = _flat_fun(constraint, layout)(layout.x0.reshape(-1, *[1] * vectorized).copy())
    return real_array(returned, f"{constraint.name} must return").copy()


def _dense(constraint: Constraint) -> Constraint:
    matrix = constraint.matrix
    return constraint._replace(matrix=matrix.toarray()) if hasattr(matrix, "toarray") else constraint


def _part(constraint: Constraint, place: slice, first: Any, layout: Layout, context: str) -> Part:
    name = constraint.name
    jac = constraint.jac
    jac = constraint.matrix if jac is None else flatten(jac, constraint.args, layout, "derivatives")
    demands = f"{context}{name} must return", f"{context}the jac of {name} must return"
    return Part(_flat_fun(constraint, layout), jac, place, *demands, None if np.isnan(first).any() else first)
