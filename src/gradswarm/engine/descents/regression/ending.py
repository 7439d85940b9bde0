"""Ends a walk at a point that has been evaluated and, if a few small moves can do it, made feasible."""

import math

import numpy as np

from gradswarm.engine.descents.lanes import FAILED, PRUDENCE, SETTLED, STALLED, coarsened, land
from gradswarm.engine.descents.regression.evidence import true_noise
from gradswarm.engine.descents.regression.progress import resolution
from gradswarm.engine.descents.regression.state import Fit, Walk
from gradswarm.engine.descents.regression.steps import find_mend, merit
from gradswarm.engine.numerics.compiled import Floats, Record, bind
from gradswarm.engine.protocol.ledger import FEASIBLE, Ledger, grade_of
from gradswarm.engine.protocol.space import Space

MOST_MENDS = 8


def step_back(walk: Walk, outputs: Floats) -> bool:
    """Returns to the last centre that was evaluated, if moves made unseen have led up a wall."""
    record = walk.records[0]
    belied = outputs[0] - walk.levels[0] > 6.0 * (record["noise"] + record["error"]) + record["signal"]
    lost = bool(record["blind"]) and (belied or not np.isfinite(outputs).all())
    record["blind"] = 0
    if lost:
        walk.centre[:] = walk.known
    return lost


def overrule_chance(walk: Walk, outputs: Floats, noise: Floats) -> None:
    """The model stands for one draw of a random constraint, and for a call that fails where another did not."""
    if np.isfinite(outputs).all():
        outputs[1:] = np.where(noise > 0.0, walk.levels, outputs)[1:]
    else:
        outputs[:] = walk.levels


def mend(fit: Fit, walk: Walk, space: Space, ledger: Ledger, outputs: Floats, noise: Floats) -> bool:
    """Moves the centre towards the constraints that it breaks, and further into an inequality at each attempt."""
    record = walk.records[0]
    record["turns"] += 1
    if not 0.0 < grade_of(ledger, outputs)[0] < math.inf or record["turns"] > MOST_MENDS:
        return False
    equalities = ledger.account["equalities"][0]
    margins = record["turns"] * (0.05 * np.maximum(outputs, 0.0) + 0.5 * noise)
    fit.centred[:] = outputs + margins * (np.arange(len(outputs)) > equalities)
    bind(find_mend, fit, walk, space, ledger.account)()
    # A tolerance grows towards `FEASIBLE` as far as the constraint's slope shows it to be in units of 1 or more.
    fitting = FEASIBLE * np.minimum(fit.norms / np.linalg.norm(walk.axes), 1.0) * (abs(outputs) < fit.norms)
    np.fmax(ledger.tolerances, fitting, out=ledger.tolerances)
    walk.levels[0] = fit.values[0]
    moved = not np.array_equal(walk.centre, fit.end)
    walk.centre[:] = fit.end
    return moved


def _reach(walk: Walk) -> float:
    """How far from the centre the noise could hide the minimum, in the variables that may move."""
    hidden = 2.0 * (resolution(walk) + walk.records["gain"][0]) + 1e-300
    squares = np.square(walk.axes) @ (walk.lower < walk.upper)
    return math.sqrt(squares @ (hidden / np.maximum(walk.curvature.diagonal(), hidden)))


def finish(walk: Walk, lane: Record, ledger: Ledger, outputs: Floats) -> None:
    """`outputs` were measured at the centre. The model's value stands for them, unless they belie it."""
    record = walk.records[0]
    violation, value = grade_of(ledger, outputs)
    outcome = record["outcome"]
    noise = true_noise(record)
    if not abs(outputs[0] - walk.levels[0]) < 4.0 * noise + record["error"] or record["error"] > 2.0 * noise:
        record["error"] = noise
        walk.levels[0] = outputs[0]
    # A noisy constraint's tolerance is wide, and no minimum is to win by leaning into it.
    leaning = merit(walk, ledger.account[0], walk.levels * (ledger.tolerances > FEASIBLE))
    walk.levels[1:] = outputs[1:]
    slack = 3.0 * record["error"] + 2.0 * (record["gain"] + record["pace"]) + resolution(walk)
    if violation == 0.0:
        value = walk.levels[0] + PRUDENCE * record["error"] + leaning
    elif violation < math.inf:
        violation = coarsened(violation)
        slack = 0.1 * violation
        outcome = STALLED if outcome == SETTLED else outcome
    else:
        outcome = FAILED
    lane["violation"] = violation
    lane["value"] = record["rank"] = value
    lane["error"] = record["error"]
    lane["drop"] = abs(record["first"] - walk.levels[0])
    lane["stiffness"] = 0.0
    land(lane, outcome, slack, _reach(walk))
