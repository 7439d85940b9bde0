"""Checks the user's gradient against the objective's own slope, once, so that a wrong one never ends in success."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Records, record_type
from gradswarm.engine.protocol.requests import ALWAYS, Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status

PLACES = 6  # random points looked at, each along a random direction
STRIKES = 2  # at this many of them the gradient must be plainly wrong; one might be a kink
TOLERANCE = 0.2  # of the slope's usual size; a roughly right gradient still leads to the minimum
DONE = -1

PROGRESS = record_type(stage=np.int64, strikes=np.int64)


class Audit(NamedTuple):
    records: Records  # (1,) stage is 0 before the check, and then counts the points asked for
    seed: Floats  # (1,)
    sides: Floats  # (2, m) the outputs ahead of the point and behind it


def new_audit(space: Space, rng: np.random.Generator, needed: bool, outputs: int) -> Audit:
    seed = np.array([float(rng.integers(2**52))])
    progress = np.array([(0 if needed and not space.integer.all() else DONE, 0)], PROGRESS)
    return Audit(progress, seed, np.zeros((2, outputs)))


def _probe(audit: Audit, space: Space, place: int, precision: float) -> tuple[Floats, Floats]:
    """A point near the start, clear of the bounds, and a short step from it."""
    rng = np.random.default_rng([int(audit.seed[0]), place])
    movable = ~space.integer
    lower, upper = np.maximum(space.lower, space.start - 0.3), np.minimum(space.upper, space.start + 0.3)
    point = np.where(movable, lower + (upper - lower) * rng.uniform(0.1, 0.9, len(lower)), space.start)
    return point, movable * (upper - lower) * rng.uniform(-1, 1, len(lower)) * precision ** (1 / 3)


def _is_wrong(ahead: Floats, behind: Floats, outputs: Floats, jacobian: Floats, step: Floats, precision: float) -> bool:
    """An output is straight here, well above its rounding, and yet its gradient gives another slope."""
    with np.errstate(all="ignore"):
        rise = 0.5 * (ahead - behind)
        claimed = jacobian @ step
        usual = np.maximum(abs(rise), np.linalg.norm(jacobian * step, axis=1))
        doubt = 20.0 * abs(ahead - 2.0 * outputs + behind) + 100.0 * precision * abs(outputs)
        wrong = (abs(rise - claimed) > TOLERANCE * usual + doubt) & (rise != 0.0)
    return bool(wrong.any() and np.isfinite(outputs[0]))  # where there is no value, no gradient is asked for


def check_gradient(audit: Audit, space: Space, requests: Requests) -> Status:
    """One tick of the check, on the first lane. The others must be idle."""
    progress = audit.records[0]
    precision = float(requests.precision[0])
    place, part = divmod(int(progress["stage"]), 3)  # ahead, behind, then the point itself with its gradient
    outputs = requests.outputs[0]
    (ahead, behind) = audit.sides
    if part:
        audit.sides[part - 1] = outputs
    elif place:
        step = _probe(audit, space, place - 1, precision)[1]
        progress["strikes"] += _is_wrong(ahead, behind, outputs, requests.jacobians[0], step, precision)
    if progress["strikes"] >= STRIKES or place == PLACES:
        progress["stage"] = DONE
        requests.wanted[0] = 0
        return Status.WRONG_GRADIENT if progress["strikes"] >= STRIKES else Status.RUNNING
    point, step = _probe(audit, space, place, precision)
    requests.points[0, 0] = point + (1, -1, 0)[part] * step
    requests.wanted[0] = 1
    requests.gradient_below[0] = ALWAYS if part == 2 else -np.inf
    requests.lengths[0] = 0.3  # for any constraint whose gradient comes from differences
    progress["stage"] += 1
    return Status.RUNNING
