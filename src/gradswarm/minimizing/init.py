"""Reads `init` and `init_values`, and enters the values that are known."""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import FEASIBLE, NO_ANSWER, Ledger, grade_of, largest_violation, lead
from gradswarm.engine.protocol.space import Space
from gradswarm.problem.backends import flatten
from gradswarm.problem.calls import real_array, shaped
from gradswarm.problem.constraints.counting import count_values
from gradswarm.problem.constraints.rows import Constraint, Rows
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.layout import Layout


class Init(NamedTuple):
    points: Floats  # (rows, n)
    values: Floats  # (rows,) NaN where unknown, and infinite where there was no answer or a constraint is broken
    outputs: Floats  # (rows, m) as the user gave them, until `add_constraints` makes them the engine's


def read_init(init: Any, init_values: Any) -> Init | None:
    if init is None:
        if init_values is not None:
            raise ValueError("init_values are the values at the rows of init, so give init too")
        return None
    if isinstance(init, str):
        raise ValueError(f"init is {init!r}: give an array with a point in each row, or leave it out")
    points = np.array(real_array(init, "init must hold"), float)
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise ValueError(f"init has shape {points.shape}: give a point of finite numbers in each row")
    if init_values is None:
        return Init(points, np.full(len(points), np.nan), np.full((len(points), 1), np.nan))
    given = np.array(real_array(init_values, "init_values must hold"), float)
    if given.shape[:1] != (len(points),) or given.ndim > 2 or not given.size:
        raise ValueError(f"init_values has shape {given.shape}, but init has {len(points)} rows")
    outputs = given.reshape(len(points), -1)
    return Init(points, np.where(np.isnan(outputs[:, 0]), np.inf, outputs[:, 0]), outputs)


def fit_to_space(init: Init | None, space: Space, drawn: bool) -> Init:
    """A start that the user gave joins the rows. Rows are moved within the bounds, unless their values are known."""
    if init is None:
        return Init(np.zeros((0, len(space.x0))), np.zeros(0), np.zeros((0, 1)))
    if init.points.shape[1] != len(space.x0):
        raise ValueError(f"init has rows of {init.points.shape[1]} numbers, but there are {len(space.x0)} variables")
    free = np.clip(init.points[:, space.free], space.user_lower, space.user_upper)
    points = np.tile(space.x0, (len(free), 1))
    points[:, space.free] = np.where(space.integer, np.round(free), free)
    moved = (points != init.points).any(axis=1) & ~np.isnan(init.values)
    if moved.any():
        raise ValueError(f"init[{moved.argmax()}] breaks the bounds or the integrality: leave it and its value out")
    if drawn or (points == space.x0).all(axis=1).any():
        return init._replace(points=points)
    outputs = np.insert(init.outputs, 0, np.nan, axis=0)
    return Init(np.vstack([space.x0, points]), np.append(np.nan, init.values), outputs)


def _call(constraint: Constraint, objective: Objective, layout: Layout, x: Floats, size: int) -> Any:
    """Its values at a point, or NaN if it fails there as the user has allowed."""
    if constraint.matrix is not None:
        return constraint.fun(x)
    failures = objective.failures
    fun = flatten(failures.guard(constraint.fun), constraint.args, layout, "outputs")
    demand = f"{constraint.name} must return"
    tries = x[None, :, None] if objective.vectorized else x[None]
    values = count_values(fun, demand, tries, failures, 1 if failures.eval_timeout else None).first
    return np.nan if values is None else shaped(values, (size,), demand)


def add_constraints(
    init: Init | None,
    constraints: list[Constraint],
    rows: Rows | None,
    objective: Objective,
    layout: Layout,
    space: Space,
) -> Init | None:
    """Completes the outputs of the rows whose values are known, by calling the constraints that have functions."""
    if init is None or np.isnan(init.values).all():
        return init
    init = fit_to_space(init, space, drawn=True)
    places = {} if rows is None else dict(zip(rows.names, rows.slices[1:], strict=True))
    listed = constraints if places else []
    told = np.r_[:1, *(places[one.name] for one in listed if one.fun is None)]
    if init.outputs.shape[1] != len(told):
        raise ValueError(
            f"init_values has {init.outputs.shape[1]} for each row of init, but needs {len(told)}: the value, "
            "and then any constraint values that fun returns"
        )
    if rows is None:
        return init
    table = np.full((len(init.points), rows.slices[-1].stop), np.nan)
    table[:, told] = init.outputs
    for row in np.flatnonzero(init.values < np.inf):
        for one in listed:
            if one.fun is not None:
                place = places[one.name]
                table[row, place] = _call(one, objective, layout, init.points[row], place.stop - place.start)
    outputs = (table[:, rows.source] - rows.limit) * rows.sign
    feasible = [largest_violation(each, rows.equalities) <= FEASIBLE for each in outputs]
    return Init(init.points, np.where(feasible, init.values, np.inf), outputs)


def enter_known(init: Init, ledger: Ledger) -> None:
    """They count as no evaluations. Nothing is known yet of the constraints' units, so none has any tolerance."""
    if not len(init.points):
        return
    strict = ledger._replace(tolerances=np.zeros_like(ledger.tolerances))
    known = np.flatnonzero(~np.isnan(init.outputs).any(axis=1))
    grade, best = min(((grade_of(strict, init.outputs[row]), row) for row in known), default=(NO_ANSWER, 0))
    if grade < NO_ANSWER:
        ledger.best_x[:] = init.points[best]
        lead(ledger, init.outputs[best], grade)
