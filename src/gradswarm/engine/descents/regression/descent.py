"""The course of a regressed descent: what it does with each plan's answers, and what it plans next."""

import math

from gradswarm.engine.descents.lanes import DESCENDING, FAILED, GOING, RETURNED, SETTLED, STALLED, TIRED, Lanes, land
from gradswarm.engine.descents.regression import opening
from gradswarm.engine.descents.regression.design import explore
from gradswarm.engine.descents.regression.ending import MOST_MENDS, aim_inside, finish, widen_tolerances
from gradswarm.engine.descents.regression.evidence import learn
from gradswarm.engine.descents.regression.frame import hold_integers, reshape, resize
from gradswarm.engine.descents.regression.model import measure_curvature, regress, variance_at, variance_of_change
from gradswarm.engine.descents.regression.plans import add_to_plan, ask, confine, is_finite, store, tell
from gradswarm.engine.descents.regression.progress import judge, note_progress, resolution, verdict
from gradswarm.engine.descents.regression.shelf import copy_walk, shelve, shelved_at
from gradswarm.engine.descents.regression.state import (
    LANDING,
    OPENING,
    STEPPING,
    Fit,
    Plan,
    Regression,
    Samples,
    Walk,
    walk_at,
)
from gradswarm.engine.descents.regression.steps import find_mend, find_step
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, entry
from gradswarm.engine.numerics.random import Stream
from gradswarm.engine.numerics.vectors import add, copy, dot, fill
from gradswarm.engine.protocol.ledger import NO_ANSWER, Ledger, estimate, grade_of
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space

LEARNING = 0.03  # the model's sizes are fitted again once this share of its samples is new
REPEATING = 0.7  # with repeats in proportion to the effort so far, the model's samples hold 75% of all evaluations
SURE = 0.45  # a step is evaluated if its gain is above the noise and this share of its standard error
LIKELY = 0.3  # and half taken unseen, if its gain is only above this share of its standard error
MOST_CANDIDATES = 20  # drawn for each plan's exploring points
FEWEST_CANDIDATES = 4  # for each of them


@compiled
def _start_stepping(walk: Walk) -> None:
    record = walk.records[0]
    record["stage"] = STEPPING
    record["turns"] = record["blind"] = 0
    record["pace"] = record["idle"] = record["calm"] = 0.0
    record["mark"] = math.inf
    copy(walk.known, walk.centre)


@compiled
def _move_to_lowest(walk: Walk, plan: Plan, ledger: Ledger, answered: int) -> None:
    """Of the opening probes."""
    for row in range(answered):
        if is_finite(plan.outputs[row]) and grade_of(ledger, plan.outputs[row]) < grade_of(ledger, walk.levels):
            copy(walk.known, plan.points[row])
            copy(walk.levels, plan.outputs[row])


@compiled
def _survey(fit: Fit, walk: Walk, space: Space, account: Record, point: Floats) -> None:
    """Reads from the model its step, and all that the step will be judged by."""
    record = walk.records[0]
    if record["unlearnt"] > LEARNING * fit.records[0]["count"]:
        record["unlearnt"] = 0
        learn(fit, record)
    measure_curvature(fit, walk)
    fill(fit.step, 0.0)
    record["error"] = record["scale"] * math.sqrt(variance_at(fit, fit.step))
    find_step(fit, walk, space, account, point)
    copy(walk.levels, fit.centred)
    record["doubt"] = record["scale"] * math.sqrt(variance_of_change(fit, fit.step))
    record["length"] = math.sqrt(dot(fit.step, fit.step))
    record["signal"] = record["gain"]
    for a in range(len(point)):
        record["signal"] += abs(fit.bends[a]) / len(point)


@compiled
def _plan(fit: Fit, walk: Walk, plan: Plan, samples: Samples, space: Space, stream: Stream, room: int) -> None:
    """The step, which is in the last of the fit's vectors, and points that explore. `room` is in evaluations."""
    record = walk.records[0]
    sampling = samples.records[0]
    point = fit.vectors[3]
    d = len(point)
    visible = record["gain"] > resolution(walk) and record["gain"] > SURE * record["doubt"]
    record["stepped"] = visible or record["blind"] > d + 2
    if sampling["random"]:
        record["repeats"] = max(1, min(int(0.5 + record["effort"] / (REPEATING * sampling["capacity"])), room))
    if record["stepped"]:
        add_to_plan(walk, plan, space, point)
    wanted = max(-(-sampling["batch"] // record["repeats"]), 1 + d // 10) - record["planned"]
    if not visible or record["failures"]:
        wanted = max(wanted, 1)
    wanted = min(wanted, room // record["repeats"] - record["planned"], len(plan.points) - 1)
    for _ in range(wanted):
        explore(fit, walk, space, stream, max(min(8 + d, MOST_CANDIDATES) // wanted, FEWEST_CANDIDATES), fit.step)
        add_to_plan(walk, plan, space, fit.step)
    if not record["stepped"] and record["gain"] > LIKELY * record["doubt"]:
        add(point, -1.0, walk.centre)
        add(walk.centre, 0.5, point)
        confine(walk, space, walk.centre)
        record["blind"] += 1


@compiled
def _offer(walk: Walk, samples: Samples, ledger: Ledger, space: Space, index: int) -> None:
    """A random function's best point is the centre with the best estimate, and not the luckiest draw."""
    record = walk.records[0]
    sampling = samples.records[0]
    account = ledger.account[0]
    rival = account["best"] + 2.0 * account["error"]
    if not sampling["random"] and walk.levels[0] < account["best"] + 4.0 * record["noise"]:
        account["noise"] = account["error"] = record["noise"]
    if sampling["random"] and (sampling["leader"] == index or walk.levels[0] + 2.0 * record["error"] < rival):
        sampling["leader"] = index
        account["noise"] = record["noise"]
        estimate(ledger, space, walk.centre, walk.levels, record["error"])


@compiled
def _begin_landing(walk: Walk, plan: Plan, space: Space, outcome: int) -> None:
    record = walk.records[0]
    record["stage"] = LANDING
    record["outcome"] = outcome
    record["turns"] = 0
    record["repeats"] = 1
    add_to_plan(walk, plan, space, walk.centre)


@compiled
def _land(fit: Fit, walk: Walk, plan: Plan, samples: Samples, ledger: Ledger, space: Space) -> bool:
    """Takes in the outputs at the centre. Returns whether they will do; if not, it has planned another centre."""
    record = walk.records[0]
    outputs = plan.outputs[0]
    belied = outputs[0] - walk.levels[0] > 6.0 * (record["noise"] + record["error"]) + record["signal"]
    record["turns"] += 1
    if record["blind"] and (belied or not is_finite(outputs)):
        record["blind"] = 0
        copy(walk.centre, walk.known)
    elif grade_of(ledger, outputs)[0] == 0.0 or not is_finite(outputs) or record["turns"] > MOST_MENDS:
        return True
    else:
        record["blind"] = 0
        aim_inside(fit.centred, outputs, samples, ledger, record["turns"])
        find_mend(fit, walk, space, ledger.account[0]["equalities"], fit.centred, fit.vectors[3])
        widen_tolerances(fit, walk, ledger)
        copy(walk.centre, fit.vectors[3])
        walk.levels[0] = fit.values[0]
    add_to_plan(walk, plan, space, walk.centre)
    return False


@compiled
def _take_start(
    state: Regression, fit: Fit, walk: Walk, plan: Plan, lane: Record, space: Space, requests: Requests, index: int
) -> bool:
    """False if the start has no value."""
    record = walk.records[0]
    start = requests.points[index, 0]
    outputs = requests.all_outputs[index, 0]
    sampling = state.samples.records[0]
    slot = shelved_at(state.walks, start)
    lane["age"] = 1
    if sampling["leader"] == index:
        sampling["leader"] = -1
    if slot >= 0:
        copy_walk(walk, walk_at(state.walks, slot))
        state.walks.records[slot, 0]["effort"] = 0.0
        _start_stepping(walk)
    record["planned"] = record["sent"] = 0
    record["repeats"] = 1
    store(state.samples, start, outputs, 1)
    if slot < 0 and is_finite(outputs):
        record["first"] = outputs[0]
        opening.begin(fit, walk, plan, space, start, outputs, lane["radius"])
    return slot >= 0 or is_finite(outputs)


@compiled
def _take_answers(fit: Fit, walk: Walk, plan: Plan, samples: Samples, ledger: Ledger, space: Space) -> int:
    """Of a plan that is complete, and plans any more opening probes. Returns how many points it had."""
    record = walk.records[0]
    answered = record["planned"]
    record["planned"] = record["sent"] = 0
    record["unlearnt"] += answered
    for row in range(answered):
        store(samples, plan.points[row], plan.outputs[row], record["repeats"])
    if record["stage"] == OPENING:
        _move_to_lowest(walk, plan, ledger, answered)
        if not opening.review(fit, walk, plan, samples, space, answered):
            copy(walk.centre, walk.known)
            _start_stepping(walk)
    elif record["stage"] == STEPPING and answered:
        resize(walk, judge(walk, plan, ledger.account[0], answered))
        hold_integers(fit, walk, space)
    return answered


@compiled
def _is_pinned(walk: Walk) -> bool:
    pinned = True
    for i in range(len(walk.centre)):
        pinned &= walk.lower[i] == walk.upper[i]
    return pinned


@compiled
def _advance(
    state: Regression, fit: Fit, stream: Stream, ledger: Ledger, lanes: Lanes, space: Space, requests: Requests, index: int
) -> None:
    samples = state.samples
    sampling = samples.records[0]
    account = ledger.account[0]
    walk = walk_at(state.walks, index)
    plans = state.plans
    plan = Plan(plans.points[index], plans.outputs[index], plans.variables[index], plans.changes[index])
    record = walk.records[0]
    lane = lanes.records[index]
    lane["cost"] += requests.wanted[index]
    if lane["age"]:
        tell(record, plan, requests, index)
    elif not _take_start(state, fit, walk, plan, lane, space, requests, index):
        lane["violation"], lane["value"] = NO_ANSWER
        land(lane, FAILED, 0.0, 0.0)
        return
    if ask(record, plan, requests, index):
        return
    answered = _take_answers(fit, walk, plan, samples, ledger, space)
    if ask(record, plan, requests, index):
        return
    modelled = regress(fit, walk, samples)
    room = sampling["deadline"] - account["evaluations"]
    if record["stage"] == LANDING:
        if modelled:
            measure_curvature(fit, walk)
        if not modelled or _land(fit, walk, plan, samples, ledger, space):
            finish(fit, walk, lanes, ledger, plan.outputs[0], index)
            if lane["violation"] == 0.0 and lane["outcome"] != RETURNED:
                _offer(walk, samples, ledger, space, index)
                shelve(state.walks, index, lane["value"])
    elif not modelled:
        _begin_landing(walk, plan, space, STALLED)
    else:
        record["turns"] += 1
        _survey(fit, walk, space, account, fit.vectors[3])
        note_progress(walk, answered)
        lane["value"] = record["merit"]
        outcome = SETTLED if _is_pinned(walk) else verdict(walk, lanes, index)
        if len(walk.levels) == 1:  # a centre need not be feasible before it lands
            _offer(walk, samples, ledger, space, index)
        if room <= 0:
            _begin_landing(walk, plan, space, TIRED if outcome == GOING else outcome)
        elif outcome == GOING or (sampling["spending"] and outcome in (SETTLED, STALLED) and not _is_pinned(walk)):
            _plan(fit, walk, plan, samples, space, stream, room)
            reshape(fit, walk)
        else:
            _begin_landing(walk, plan, space, outcome)
    ask(record, plan, requests, index)


@entry
def descend(state: Regression, fit: Fit, stream: Stream, ledger: Ledger, lanes: Lanes, space: Space, requests: Requests) -> bool:
    """Advances each descent. Returns whether any lane is left to the search."""
    steer = False
    for index in range(len(lanes.records)):
        if lanes.records[index]["phase"] == DESCENDING:
            _advance(state, fit, stream, ledger, lanes, space, requests, index)
        steer |= lanes.records[index]["phase"] != DESCENDING
    return steer
