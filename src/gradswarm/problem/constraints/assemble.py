"""Builds the evaluator for `minimize`, with any constraints, on whichever back end the objective uses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gradswarm.engine.protocol.space import Space
from gradswarm.problem.backends import (
    automatic,
    check_objective,
    flat_functions,
    flatten,
    is_automatic,
    is_local,
    make_evaluator,
)
from gradswarm.problem.bounds import spare_points
from gradswarm.problem.calls import FUN, JAC
from gradswarm.problem.constraints.counting import Count, count_values
from gradswarm.problem.constraints.mixed import Mixed
from gradswarm.problem.constraints.rows import Constraint, Rows, check_size
from gradswarm.problem.constraints.simulation import TOGETHER, Simulation
from gradswarm.problem.constraints.stack import Part, Stack
from gradswarm.problem.constraints.traced import stack_traced
from gradswarm.problem.evaluator import Evaluator, Objective
from gradswarm.problem.layout import Layout

COLUMNS = "with vectorized=True, x has one column for each point, and "
MOST_TRIES = 100  # points at which a function is called to count its values, while it fails


def constrain(
    objective: Objective,
    constraints: list[Constraint],
    layout: Any,
    space: Space,
    workers: Any = 1,
    budget: int = MOST_TRIES,
) -> tuple[Evaluator, Rows | None]:
    """The evaluator, and what its outputs mean. There are no rows if nothing is constrained."""
    guard = objective.failures.guard
    objective = replace(objective, fun=guard(objective.fun), jac=guard(objective.jac))
    variables = len(layout.x0)
    if not constraints:
        return make_evaluator(objective, layout, workers), None
    check_objective(objective, layout, workers)
    check_size(variables, 0)
    returned = [one._replace(jac=guard(one.jac)) for one in constraints if one.fun is None]
    called = [one._replace(fun=guard(one.fun), jac=guard(one.jac)) for one in constraints if one.fun is not None]
    points = spare_points(space, min(budget, MOST_TRIES))
    tries = points[..., None] if objective.vectorized else points
    context = COLUMNS * objective.vectorized
    elsewhere = None if is_local(objective, workers) else workers or 1

    fun, jac = flat_functions(objective, layout)
    demand = FUN
    sizes = [one.limits for one in returned]
    own = Count(None, None, 0)
    if returned:
        simulation = Simulation(fun, jac, tuple(_flat_jac(one, layout) for one in returned))
        fun, jac = simulation.functions
        demand = TOGETHER
        if sizes == [1]:  # one pair of limits may stand for any number of values
            own = count_values(simulation.values, demand, tries, objective.failures, elsewhere)
            sizes = [own.size - 1] if own.size else sizes
    timed = elsewhere if objective.failures.eval_timeout else None
    counts = [_count(one, layout, tries, objective, timed) for one in called]
    rows = Rows(
        returned + called, sizes + [count.size or one.limits for count, one in zip(counts, called, strict=True)]
    )
    check_size(variables, rows.outputs - 1)
    if rows.outputs == 1 and not returned:
        return make_evaluator(objective, layout, workers), None

    called = [_dense(one) for one in called]
    places = rows.slices[1 + len(returned) :]
    parts = [_part(*each, layout, context) for each in zip(called, places, counts, strict=True)]
    reusable = None if jac is True or objective.vectorized or is_automatic(objective, layout) else own.first
    head = Part(fun, jac or None, slice(0, 1 + sum(sizes)), context + demand, context + JAC, reusable)

    def stack(chosen: Sequence[Part]) -> Stack:
        single = layout.rounded(np.full(variables, 0.1)).max() != 0.1
        return Stack(chosen, rows, layout.x0, single, objective.vectorized)

    def evaluator(fun: Any, jac: Any = None) -> Evaluator:
        return make_evaluator(replace(objective, fun=fun, jac=jac, args=()), Layout(layout.x0), workers)

    if is_automatic(objective, layout):
        if not layout.follows(lambda x: objective.fun(x, *objective.args)):  # the constraints' gradients would hide it
            automatic(objective, layout).check_attached(points[:2])
        together, followed = stack_traced(layout, objective, called, head.place.stop, rows)
        whole = make_evaluator(replace(objective, fun=together, args=()), layout)
        left_out = stack([part for part, inside in zip(parts, followed, strict=True) if not inside])
        whole = Mixed(whole, evaluator(left_out.outputs), left_out.rows_held()) if left_out.parts else whole
    elif head.jac is None:
        whole = evaluator(stack([head, *parts]).outputs)
    else:
        every = stack([head, *parts])
        lacking = stack([part for part in parts if part.jac is None])
        joint = head.jac is True
        whole = evaluator(every.outputs_and_jacobian, True) if joint else evaluator(every.outputs, every.jacobian)
        whole = Mixed(whole, evaluator(lacking.outputs), None) if lacking.parts else whole
    whole.spent = own.calls - (reusable is not None)
    return whole, rows if rows.outputs > 1 else None


def _flat_fun(constraint: Constraint, layout: Layout) -> Any:
    linear = constraint.matrix is not None
    return constraint.fun if linear else flatten(constraint.fun, constraint.args, layout, "outputs")


def _flat_jac(constraint: Constraint, layout: Layout) -> Any:
    jac = constraint.jac
    return constraint.matrix if jac is None else flatten(jac, constraint.args, layout, "derivatives")


def _count(constraint: Constraint, layout: Layout, tries: Any, objective: Objective, workers: Any) -> Count:
    if constraint.matrix is not None:
        return Count(constraint.matrix.shape[0], None, 0)
    demand = f"{constraint.name} must return"
    tries = tries if constraint.limits == 1 else tries[:1]
    # These calls are not counted as evaluations, so their failures are noted in a copy.
    return count_values(_flat_fun(constraint, layout), demand, tries, replace(objective.failures), workers)


def _dense(constraint: Constraint) -> Constraint:
    matrix = constraint.matrix
    return constraint._replace(matrix=matrix.toarray()) if hasattr(matrix, "toarray") else constraint


def _part(constraint: Constraint, place: slice, count: Count, layout: Layout, context: str) -> Part:
    name = constraint.name
    demands = f"{context}{name} must return", f"{context}the jac of {name} must return"
    return Part(_flat_fun(constraint, layout), _flat_jac(constraint, layout), place, *demands, count.first)
