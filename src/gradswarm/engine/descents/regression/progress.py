"""Judges a walk's steps: whether to move, how far to trust the model next, and when to end."""

import math

from gradswarm.engine.descents.lanes import (
    CULLED,
    DIVERGED,
    FAR,
    GOING,
    RETURNED,
    SETTLED,
    STALLED,
    TIRED,
    Lanes,
    cannot_win,
)
from gradswarm.engine.descents.regression.evidence import DISPUTE, blur, misfit, true_noise
from gradswarm.engine.descents.regression.frame import hold_integers, resize
from gradswarm.engine.descents.regression.model import rise
from gradswarm.engine.descents.regression.plans import is_finite
from gradswarm.engine.descents.regression.state import Plan, Walk
from gradswarm.engine.descents.regression.steps import merit
from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled, entry
from gradswarm.engine.numerics.vectors import copy, distance, dot
from gradswarm.engine.protocol.space import Space

GROW = 1.75
SHRINK = 0.7
IDLE_SHRINK = 0.8  # when the model offers no step
WALL_SHRINK = 0.6
WALL = 30.0  # times the model's whole rise; a value this high is beyond anything that it could learn
MOST_FAILURES = 4  # in a row, before the frame shrinks even though the model blames its lack of samples
FAINT = 7.0  # the quadratic's rise over the noise, below which the frame grows
CLEAR = 40.0  # and the same, where the function is as good as quadratic
NOISY_GROW = 1.2
SURPRISE = 0.35  # the share of a step's unexpected error that the remainder must allow for
SLIGHT = 3e-5  # and a share of it that does not count as progress, unless the descent is thorough
TWIN = 0.3  # the least weight of the latest twins in the measured noise
STALE = 50.0  # times the noise; a fall of this much halves the weight of the earlier ones
MOST_REPEATS = 3  # more would sharpen a minimum for ever, which is for the winner of the contest alone
TOLERANCE = 1e-9  # of the value, or of the drop if that is smaller


@compiled
def resolution(walk: Walk) -> float:
    """The gain that is too small to see, or to matter."""
    record = walk.records[0]
    drop = abs(record["first"] - walk.levels[0])
    noise = true_noise(record) / math.sqrt(record["repeats"])
    return max(noise, TOLERANCE * min(abs(walk.levels[0]), drop) + 1e-15 * drop)


@compiled
def _judge_step(walk: Walk, plan: Plan, account: Record) -> float:
    record = walk.records[0]
    noise = blur(record)
    gain = record["gain"]
    drop = record["merit"] - merit(walk, account, plan.outputs[0]) if is_finite(plan.outputs[0]) else -math.inf
    # The value is weighed against the model's prediction by their errors.
    unsure = math.hypot(record["doubt"], record["remainder"])
    believed = gain + (drop - gain) / (1.0 + (noise / unsure) ** 2)
    if believed > 0.0 and drop > -4.0 * noise:
        copy(walk.centre, plan.points[0])
        copy(walk.known, walk.centre)
        copy(walk.levels, plan.outputs[0])
        record["pace"] = max(record["pace"], believed)
        record["twins"] /= 1.0 + believed / (STALE * record["noise"])
    elif record["blind"] and -drop > 6.0 * (noise + unsure) + record["signal"]:
        copy(walk.centre, walk.known)
    record["blind"] = 0
    # The samples have shaped the model's mean, so only a new one can show that the model is too sure of itself.
    surprise = abs(drop - gain) - 2.0 * math.hypot(record["doubt"], noise)
    if surprise < math.inf:
        record["remainder"] = max(record["remainder"], SURPRISE * min(surprise, record["scale"]))
    failed = drop + 2.0 * noise < 0.1 * gain
    record["failures"] = record["failures"] + 1 if failed else 0
    if record["length"] < 0.3:
        return SHRINK
    if drop > 0.6 * gain > noise and record["length"] > 0.8:
        return GROW
    return SHRINK if failed and (record["doubt"] < misfit(record) or record["failures"] > MOST_FAILURES) else 1.0


@compiled
def _compare_twins(walk: Walk, plan: Plan) -> None:
    record = walk.records[0]
    gap = abs(rise(walk, plan.outputs[0]) - rise(walk, plan.outputs[1])) * math.sqrt(0.5 * record["repeats"])
    height = max(rise(walk, plan.outputs[0]), rise(walk, plan.outputs[1]))
    if gap < math.inf and height < 10.0 * record["noise"] + record["signal"]:  # on a wall the gap is all slope
        weight = max(1.0 / record["twins"], TWIN) if gap else TWIN  # counts and rare events often tie
        record["measured"] = math.hypot(math.sqrt(1.0 - weight) * record["measured"], math.sqrt(weight) * gap)


@compiled
def _resizing(walk: Walk, plan: Plan, account: Record) -> float:
    record = walk.records[0]
    answered = record["answered"]
    hidden = resolution(walk)
    walls = 0
    for row in range(answered):
        walls += not (
            is_finite(plan.outputs[row]) and rise(walk, plan.outputs[row]) < WALL * (record["scale"] + record["signal"])
        )
    record["pace"] *= 0.7
    factor = _judge_step(walk, plan, account) if record["stepped"] else IDLE_SHRINK
    if 2 * walls >= answered:
        return WALL_SHRINK
    rippled = record["noise"] > DISPUTE * record["measured"]  # the model has taken some of its misfit for noise
    quadratic = record["signal"] < CLEAR * hidden and misfit(record) < hidden and not rippled
    if quadratic or (record["signal"] < FAINT * hidden and misfit(record) < 3.0 * hidden):
        return max(factor, NOISY_GROW)
    return factor


@entry
def judge(walk: Walk, plan: Plan, work: Floats, space: Space, accounts: Records) -> None:
    """Takes in the plan's answers: moves if its step has paid, and resizes the frame."""
    if walk.records[0]["twinned"]:
        _compare_twins(walk, plan)
    resize(walk, _resizing(walk, plan, accounts[0]))
    hold_integers(walk, space, work)


@compiled
def _note_progress(walk: Walk, thorough: bool) -> None:
    record = walk.records[0]
    answered = record["answered"]
    record["turns"] += 1
    hidden = resolution(walk)
    record["idle"] += answered
    if record["gain"] < hidden and record["signal"] < 4.0 * CLEAR * hidden:
        record["calm"] += answered
    slight = 0.0 if thorough else SLIGHT * min(abs(walk.levels[0]), abs(record["first"] - walk.levels[0]))
    if record["merit"] < record["mark"] - max(hidden, slight):
        record["mark"] = record["merit"]
        record["idle"] = record["calm"] = 0.0
    elif record["merit"] > record["mark"] + 3.0 * hidden:  # the mark was luck, or the penalties have changed
        record["mark"] = record["merit"]


@entry
def verdict(walk: Walk, lanes: Lanes, index: int) -> int:
    """`GOING`, or why the descent ends."""
    record = walk.records[0]
    lane = lanes.records[index]
    d = len(walk.centre)
    hidden = resolution(walk)
    height = record["merit"] - lane["cutoff"]
    patience = (d + 3.0) * (6.0 if lane["thorough"] else 3.0 if height < -3.0 * hidden else 1.0)
    pinned = True
    for i in range(d):
        pinned &= walk.lower[i] == walk.upper[i]
    lane["value"] = record["merit"]
    _note_progress(walk, lane["thorough"])
    if dot(walk.centre, walk.centre) > FAR * FAR:
        return DIVERGED
    if record["calm"] >= patience or record["repeats"] > MOST_REPEATS or pinned:
        return SETTLED
    if record["idle"] >= 30.0 + 5.0 * patience:
        return STALLED
    if record["turns"] > 3 and cannot_win(lane, record["gain"] + record["pace"] + record["doubt"] + 0.2 * hidden):
        return CULLED
    if 0 < lane["glance"] * (d + 1) < record["turns"] and height > 0.0:  # a turn is one value, not a gradient
        return RETURNED
    closing_in = abs(height - record["gain"]) < 0.5 * abs(height) + 2.0 * hidden
    if closing_in and distance(walk.centre, lanes.leader) < lane["home"]:
        return RETURNED
    return TIRED if record["turns"] > (200 + 100 * d) * (10 if lane["thorough"] else 1) else GOING
