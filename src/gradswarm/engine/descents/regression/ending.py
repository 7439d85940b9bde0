"""Ends a walk at a point that has been evaluated and, if a few small moves can do it, made feasible."""

import math

from gradswarm.engine.descents.lanes import FAILED, PRUDENCE, SETTLED, STALLED, Lanes, land
from gradswarm.engine.descents.regression.frame import reach
from gradswarm.engine.descents.regression.progress import resolution
from gradswarm.engine.descents.regression.state import Fit, Samples, Walk
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import FEASIBLE, Ledger, grade_of

MOST_MENDS = 8
COARSE = 1.25  # an infeasible landing's violation is rounded up to a power of this, lest each pass for a new minimum


@compiled
def widen_tolerances(fit: Fit, walk: Walk, ledger: Ledger) -> None:
    """Each grows towards `FEASIBLE`, as far as its constraint's slope shows it to be in units of 1 or more."""
    size = 0.0
    for a in range(len(walk.axes)):
        for i in range(len(walk.axes)):
            size += walk.axes[a, i] * walk.axes[a, i]
    for k in range(1, len(walk.levels)):
        if abs(walk.levels[k]) < fit.norms[k]:
            ledger.tolerances[k] = max(ledger.tolerances[k], FEASIBLE * min(fit.norms[k] / math.sqrt(size), 1.0))


@compiled
def aim_inside(wanted: Floats, outputs: Floats, samples: Samples, ledger: Ledger, attempt: int) -> None:
    """The values that a mend is to undo. An inequality is overshot, by more each time."""
    for k in range(1, len(outputs)):
        wanted[k] = outputs[k]
        if k > ledger.account[0]["equalities"]:
            wanted[k] += attempt * (0.05 * max(outputs[k], 0.0) + 0.5 * samples.noise[k])


@compiled
def finish(fit: Fit, walk: Walk, lanes: Lanes, ledger: Ledger, outputs: Floats, index: int) -> None:
    """`outputs` were measured at the centre. The model's value stands for them, unless they belie it."""
    record = walk.records[0]
    lane = lanes.records[index]
    violation, value = grade_of(ledger, outputs)
    outcome = record["outcome"]
    if abs(value - walk.levels[0]) < 4.0 * (record["noise"] + record["error"]):
        value = walk.levels[0]
    else:
        record["error"] = record["noise"]
    slack = 3.0 * record["error"] + 2.0 * (record["gain"] + record["pace"]) + resolution(walk)
    if violation > 0.0:
        violation = COARSE ** math.ceil(math.log(violation) / math.log(COARSE)) if violation < math.inf else violation
        slack = 0.1 * violation
        outcome = FAILED if violation == math.inf else STALLED if outcome == SETTLED else outcome
    copy(lanes.position[index], walk.centre)
    lane["violation"] = violation
    lane["error"] = record["error"]
    lane["value"] = value + PRUDENCE * record["error"]
    lane["drop"] = abs(record["first"] - walk.levels[0])
    lane["stiffness"] = 0.0
    land(lane, outcome, slack, reach(fit, walk))
