"""Sequential quadratic programming within a trust radius. Differences are paid for only once a step is accepted.

While a lane descends, its value is the merit function's. It lands with the ledger's grade of its point, with any
violation rounded up.
"""

import functools
import math

from gradswarm.engine.descents.kinks.descent import advance
from gradswarm.engine.descents.kinks.evidence import open_case
from gradswarm.engine.descents.lanes import BALK, DESCENDING, GOING, STALLED, Descent, Lanes
from gradswarm.engine.descents.sqp import integers, kinked
from gradswarm.engine.descents.sqp.answers import CORRECT, MOST_MENDS, PLAN, WAIT, read_answer
from gradswarm.engine.descents.sqp.exchanges import exchange
from gradswarm.engine.descents.sqp.model import remoteness
from gradswarm.engine.descents.sqp.state import (
    MEND,
    MENDING,
    ORDINARY,
    RESTORING,
    SLOPES,
    TRIAL,
    Descents,
    Model,
    new_descents,
)
from gradswarm.engine.descents.sqp.steps import change_in_objective, find_step, place, pose, weigh
from gradswarm.engine.descents.sqp.verdicts import finish, verdict
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, entry
from gradswarm.engine.numerics.quadratic import Programme
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Gradients, Requests
from gradswarm.engine.protocol.space import Space


def constrained_descent(ledger: Ledger, gradients: Gradients) -> Descent:
    """The descent for a new ledger's constraints. It takes over that ledger's tolerances."""
    ledger.tolerances[:] = 0.0
    mixed = gradients == Gradients.MIXED
    return Descent(len(ledger.tolerances), functools.partial(new_descents, ledger, mixed), descend)


@compiled
def _rescue(model: Model, walk: Record, lane: Record, requests: Requests, index: int) -> bool:
    """A stalled descent that is in the lead takes better differences where it stands. False if none are left to try."""
    leading = walk["kind"] == ORDINARY and model.outputs[0] <= lane["cutoff"] and walk["gradient_cost"] > 0.0
    if not (leading and walk["differences"]) or walk["rescues"] >= (3 if lane["thorough"] else 1):
        return False
    for i in range(len(model.variables)):
        model.variables[i]["held"] = True
        model.variables[i]["secant"] = 0.0
        factor = 0.0 if model.variables[i]["unit"] else 100.0 if walk["rescues"] else 1.0
        requests.lengths[index, i] *= factor  # the functions may be coarser than they look
    walk["stage"] = SLOPES
    walk["length"] = 0.0
    walk["rescues"] += 1
    walk["lessons"] = 0
    lane["radius"] = walk["first_radius"] = max(1e3 * lane["radius"], 1e-6)
    requests.central[index] = True
    requests.gradient_below[index] = ALWAYS
    return True


@compiled
def _refuse(model: Model, walk: Record, lane: Record, step: Floats) -> None:
    if walk["leaping"]:
        integers.narrow(model.variables, step)
    else:
        lane["radius"] = 0.3 * walk["length"]
        walk["refusals"] += 1


@compiled
def _plan(
    model: Model,
    programme: Programme,
    ledger: Ledger,
    walk: Record,
    space: Space,
    radius: float,
    x: Floats,
    trial: Floats,
) -> None:
    """An ordinary step if there is one. It moves integers only if that promises more than holding them does."""
    account = ledger.account[0]
    movable = False
    for i in range(len(x)):
        movable |= model.variables[i]["unit"] > 0.0 and not model.variables[i]["held"]
    attempts = 3 if movable else 1  # held, leaping, and held again if that was the better
    for kind in (ORDINARY, RESTORING):
        if kind == ORDINARY and not abs(model.outputs[0]) < math.inf:
            continue
        walk["kind"] = kind
        rival = math.inf
        pose(model, programme, ledger, walk, model.outputs, False)
        for attempt in range(attempts):
            walk["leaping"] = attempt == 1
            score = math.inf
            found = find_step(model, programme, walk, account["equalities"], radius)
            if walk["leaping"] and kind == ORDINARY:
                found = exchange(model, programme, walk, account["equalities"], found)
            walk["length"], walk["leaping"] = place(model, programme, space, x, trial)
            if kind == RESTORING:
                weigh(model, programme, walk, account)
            if found:
                score = change_in_objective(model, programme.step) if kind == ORDINARY else walk["left"]
            if attempt == 1 and ((walk["leaping"] and score < rival) or rival == math.inf):
                break
            rival = score
        if found and kind == ORDINARY:
            weigh(model, programme, walk, account)
            break
    walk["stage"] = TRIAL
    walk["corrections"] = 0
    walk["excess"] = math.inf


@entry
def descend(descents: Descents, lanes: Lanes, space: Space, requests: Requests, first: int, last: int) -> bool:
    steer = False
    m = descents.models
    p = descents.programmes
    kinks = descents.kinks
    ledger = descents.ledger
    equalities = ledger.account[0]["equalities"]
    for i in range(first, last):
        walk = descents.records[i]
        lane = lanes.records[i]
        x = lanes.position[i]
        trial = requests.points[i, 0]
        model = Model(m.rows[i], m.outputs[i], m.variables[i], m.gradient[i], m.hessian[i], m.ways[i])
        programme = Programme(
            p.normals[i], p.constants[i], p.rounding[i], p.lower[i], p.upper[i], p.step[i], p.multipliers[i],
            p.basis[i], p.triangle[i], p.active[i], p.is_active[i], p.vectors[i],
        )  # fmt: skip
        task = WAIT
        if lane["phase"] == DESCENDING and lane["age"] == 0:
            open_case(kinks.records[i], lane["radius"], False)
            kinks.records[i]["equalities"] = equalities
        if lane["phase"] == DESCENDING and kinks.records[i]["active"]:
            walk["outcome"] = advance(kinks, lanes, space, requests, i)
            if walk["outcome"] != GOING:
                kinked.take_back(kinks, model, walk, lanes, requests, i)
        elif lane["phase"] == DESCENDING:
            task = read_answer(model, programme, kinks, ledger, walk, lanes, space, requests, i)
        if task == CORRECT:
            pose(model, programme, ledger, walk, requests.outputs[i], True)
            # A step that the radius held would grow with a wider one, and bend off the constraints anew.
            found = find_step(model, programme, walk, equalities, lane["radius"])
            if found or find_step(model, programme, walk, equalities, 1.5 * lane["radius"]):
                place(model, programme, space, x, trial)
                continue
            for j in range(len(x)):
                programme.step[j] = trial[j] - x[j]  # the step that is now refused
        if task in (CORRECT, PLAN):
            if walk["stage"] == TRIAL:
                _refuse(model, walk, lane, programme.step)
            lane["balked"] = walk["refusals"] == BALK
            steer |= lane["balked"]
            _plan(model, programme, ledger, walk, space, lane["radius"], x, trial)
            broken_by = remoteness(model, ledger, model.outputs)
            walk["outcome"] = verdict(walk, lane, model.outputs[0], x, broken_by == 0.0)
            if walk["outcome"] == STALLED and _rescue(model, walk, lane, requests, i):
                copy(trial, x)
                continue
            if kinked.hand_over(kinks, model, walk, lanes, space, requests, i):
                steer = True
                continue
            if walk["outcome"] == GOING and broken_by < math.inf:
                continue
            copy(trial, x)
            walk["outcome"] = STALLED if walk["outcome"] == GOING else walk["outcome"]
            walk["stage"] = MEND
            walk["kind"] = MENDING
            walk["leaping"] = False
        if task != WAIT:  # the descent is over, but for mending
            walk["corrections"] += 1
            requests.gradient_below[i] = NEVER
            if 0.0 < remoteness(model, ledger, model.outputs) < math.inf and walk["corrections"] <= MOST_MENDS:
                pose(model, programme, ledger, walk, model.outputs, False)
                found = find_step(model, programme, walk, equalities, max(lane["radius"], 1e-4))
                if found and place(model, programme, space, x, trial)[0] > 0.0:
                    continue
            finish(model, ledger, walk, lane, space, x)
        steer |= lane["phase"] != DESCENDING
    return steer
