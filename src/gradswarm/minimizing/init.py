"""Reads `init` and `init_values`, and enters the values that are known."""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger, lead
from gradswarm.engine.protocol.space import Space
from gradswarm.problem.calls import real_array


class Init(NamedTuple):
    points: Floats  # (rows, n)
    values: Floats  # (rows,) NaN where unknown, and infinite where the function had no answer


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
        return Init(points, np.full(len(points), np.nan))
    values = np.array(real_array(init_values, "init_values must hold"), float)
    if values.shape != (len(points),):
        raise ValueError(f"init_values has shape {values.shape}, but init has {len(points)} rows")
    return Init(points, np.where(np.isnan(values), np.inf, values))


def fit_to_space(init: Init | None, space: Space, drawn: bool) -> Init:
    """A start that the user gave joins the rows. Rows are moved within the bounds, unless their values are known."""
    if init is None:
        return Init(np.zeros((0, len(space.x0))), np.zeros(0))
    if init.points.shape[1] != len(space.x0):
        raise ValueError(f"init has rows of {init.points.shape[1]} numbers, but there are {len(space.x0)} variables")
    free = np.clip(init.points[:, space.free], space.user_lower, space.user_upper)
    points = np.tile(space.x0, (len(free), 1))
    points[:, space.free] = np.where(space.integer, np.round(free), free)
    moved = (points != init.points).any(axis=1) & ~np.isnan(init.values)
    if moved.any():
        raise ValueError(f"init[{moved.argmax()}] breaks the bounds or the integrality: leave it and its value out")
    if drawn or (points == space.x0).all(axis=1).any():
        return Init(points, init.values)
    return Init(np.vstack([space.x0, points]), np.append(np.nan, init.values))


def enter_known(init: Init, ledger: Ledger) -> None:
    """They count as no evaluations."""
    known = np.flatnonzero(init.values < np.inf)
    if len(known) and len(ledger.best_outputs) > 1:
        raise ValueError("init_values cannot tell which points meet the constraints: give init alone")
    if len(known):
        best = known[init.values[known].argmin()]
        ledger.best_x[:] = init.points[best]
        lead(ledger, init.values[best : best + 1], (0.0, init.values[best]))
