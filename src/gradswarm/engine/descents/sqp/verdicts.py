"""Whether to accept a step, and whether to end a descent."""

import math

from gradswarm.engine.descents.lanes import (
    CULLED,
    DIVERGED,
    FAILED,
    FAR,
    GOING,
    RETURNED,
    SETTLED,
    STALLED,
    TIRED,
    cannot_win,
    coarsened,
    is_glanced,
    land,
    note_gain,
    ran_to_end,
)
from gradswarm.engine.descents.sqp.model import is_astray, off_by_rounding
from gradswarm.engine.descents.sqp.state import ORDINARY, Model
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.vectors import dot
from gradswarm.engine.protocol.ledger import Ledger, best_grade, grade_of, lead
from gradswarm.engine.protocol.space import Space, user_value

MOST_SLOW_STEPS = 5  # of restoring, each of which removed under a tenth of the violation
VAGUE = 0.01  # of the value and the drop; so wide a slack comes of multipliers that have blown up
STEEP = 0.01  # of the drop, over a natural size; on such a slope a step promises little only because it is cut short


@compiled
def accept(walk: Record, lane: Record, before: float, after: float, penalty: float) -> bool:
    """Judges a trial by the objective before and after it, and by its penalty. If it is accepted, adapts the radius."""
    ordinary = walk["kind"] == ORDINARY
    radius = lane["radius"]
    gain = walk["penalty"] - penalty + (before - after if ordinary else 0.0)
    if not 1e-3 * walk["promised"] < gain < math.inf or (abs(before) < math.inf and not abs(after) < math.inf):
        shortfall = walk["promised"] - gain if ordinary and abs(gain) < math.inf else 0.0
        walk["rebuff"] = 2.0 * shortfall / (walk["length"] * walk["length"])
        return False
    good = gain > 0.3 * walk["promised"]
    lane["radius"] = max(0.0 if walk["refusals"] else radius, 3.0 * walk["length"]) if good else walk["length"]
    if ordinary:
        note_gain(lane, abs(before - after))
        walk["gain"] = max(gain, 0.3 * walk["gain"])
    else:
        walk["lagging"] = gain < 0.1 * walk["penalty"] and lane["radius"] < 2.0 * radius
    return True


@compiled
def _tolerance(walk: Record, lane: Record, value: float) -> float:
    """The gain that is not worth another step."""
    rough = walk["kind"] == ORDINARY and not lane["thorough"]
    return walk["doubt"] + (1e-9 * min(abs(value), abs(walk["first_value"] - value)) if rough else 0.0)


@compiled
def verdict(walk: Record, lane: Record, value: float, x: Floats, feasible: bool) -> int:
    """`GOING` if the step just planned is worth trying, and otherwise why the descent ends."""
    ordinary = walk["kind"] == ORDINARY
    tolerance = _tolerance(walk, lane, value)
    lane["slack"] = 8.0 * tolerance + 2.0 * max(walk["promised"], 0.0) if ordinary else 0.0
    if dot(x, x) > FAR * FAR:
        return DIVERGED if ordinary else STALLED
    if lane["age"] > (100 + 20 * len(x)) * (10 if lane["thorough"] else 1):
        return TIRED
    confined = walk["length"] > 0.9 * lane["radius"]
    if not walk["promised"] > tolerance or walk["length"] == 0.0:
        blocked = confined and walk["promised"] > STEEP * lane["drop"] * walk["length"]
        return SETTLED if ordinary and walk["refusals"] <= 2 and not blocked else STALLED
    cramped = confined and not walk["refusals"]
    if not ordinary:
        hopeless = walk["promised"] < 1e-3 * min(walk["penalty"], 1.0) and not (cramped or walk["stretching"])
        hopeless |= feasible and abs(value) < math.inf  # where constraints touch, their tangents never meet
        return STALLED if hopeless or walk["slow"] > MOST_SLOW_STEPS or walk["refusals"] > 10 else GOING
    lane["value"] = value + walk["penalty"]
    if is_glanced(lane):
        return RETURNED
    # A culled descent passes for a second minimum, so none is culled until there is known to be one.
    trusted = walk["rugged"] and lane["age"] > 2 and walk["lessons"] and not cramped and not walk["refusals"]
    if trusted and cannot_win(lane, max(walk["promised"], walk["gain"])):
        return CULLED
    return STALLED if walk["refusals"] > 20 else GOING


@compiled
def finish(model: Model, ledger: Ledger, walk: Record, lane: Record, space: Space, x: Floats) -> None:
    violation, value = grade_of(ledger, model.outputs)
    if 0.0 < violation < math.inf and off_by_rounding(model, ledger, walk["precision"]):
        violation = 0.0  # this point alone counts as feasible
        value = model.outputs[0]
        if (violation, value) < best_grade(ledger.account[0]):
            for i in range(len(x)):
                ledger.best_x[space.free[i]] = user_value(space, i, x[i])
            lead(ledger, model.outputs, (violation, value))
    slack = lane["slack"]
    if violation > 0.0:
        slack = 0.1 * violation
        violation = coarsened(violation)
    else:
        for k in range(1, len(model.outputs)):
            slack += 2.0 * abs(model.rows[k]["multiplier"]) * ledger.tolerances[k]
        walk["rugged"] |= lane["cutoff"] < math.inf and abs(value - lane["cutoff"]) > 100.0 * slack
    lane["violation"] = violation
    lane["value"] = value
    lane["drop"] = abs(walk["first_value"] - model.outputs[0])  # reaching the constraints may have led uphill
    outcome = FAILED if violation == math.inf else walk["outcome"]
    if outcome == DIVERGED and (is_astray(model, ledger.account[0]) or model.outputs[0] >= walk["first_value"]):
        outcome = FAILED  # it was the penalties that had no lower limit, being too light
    if outcome == SETTLED and slack > VAGUE * (abs(value) + lane["drop"]) and violation == 0.0:
        outcome = STALLED
    if walk["held"] and ran_to_end(outcome):  # it is a minimum only among the points that share its held integers
        outcome = CULLED
    land(lane, outcome, slack, 3.0 * min(walk["length"], lane["radius"]))
