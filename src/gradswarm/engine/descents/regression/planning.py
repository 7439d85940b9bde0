"""Reads a step from the model, and plans the points that a walk evaluates next."""

import math

from gradswarm.engine.descents.regression.design import explore
from gradswarm.engine.descents.regression.evidence import DISPUTE, learn
from gradswarm.engine.descents.regression.model import measure_curvature, variance_at, variance_of_change
from gradswarm.engine.descents.regression.plans import add_to_plan, confine
from gradswarm.engine.descents.regression.progress import resolution
from gradswarm.engine.descents.regression.state import Fit, Plan, Walk
from gradswarm.engine.numerics.compiled import Record, Records, compiled, entry
from gradswarm.engine.numerics.random import Stream, below, uniform
from gradswarm.engine.numerics.vectors import add, copy, distance, dot, fill
from gradswarm.engine.protocol.space import Space

LEARNING = 0.03  # the model's sizes are fitted again once this share of its samples is new
REPEATING = 0.7  # with repeats in proportion to the effort so far, the model's samples hold 75% of all evaluations
SURE = 0.45  # a step is evaluated if its gain is above the noise and this share of its standard error
LIKELY = 0.45  # and half taken unseen, if its gain is only above this share of its standard error
SELDOM = 3  # times as many plans go by between twins while the model agrees with them, for both may be out of date
FELT = 5.0  # times the noise; a smaller gain calls for an up-to-date measure of it,
ENOUGH_TWINS = 2.5  # from this many
TWIN_GAP = 0.02  # in z, where values repeat; a solver's jumps show at this distance, and the landscape hardly does
MOST_CANDIDATES = 20  # drawn for each plan's exploring points
FEWEST_CANDIDATES = 4  # for each of them


@entry
def survey(fit: Fit, walk: Walk) -> None:
    """Reads from a new model the sizes of its parts, its curvature, and the error of its value at the centre."""
    record = walk.records[0]
    if record["unlearnt"] > LEARNING * fit.records[0]["count"]:
        record["unlearnt"] = 0
        learn(fit, record)
    measure_curvature(fit, walk)
    fill(fit.step, 0.0)
    record["error"] = record["scale"] * math.sqrt(variance_at(fit, fit.step))


@entry
def appraise(fit: Fit, walk: Walk) -> None:
    """Notes all that the step just found will be judged by."""
    record = walk.records[0]
    copy(walk.levels, fit.centred)
    record["doubt"] = record["scale"] * math.sqrt(variance_of_change(fit, fit.step))
    record["length"] = math.sqrt(dot(fit.step, fit.step))
    record["signal"] = record["gain"]
    for a in range(len(fit.bends)):
        record["signal"] += abs(fit.bends[a]) / len(fit.bends)


@compiled
def _needs_twin(record: Record, variables: int) -> bool:
    if record["twins"] < ENOUGH_TWINS and record["gain"] < FELT * record["noise"]:
        return True
    disputed = not record["noise"] / DISPUTE < record["measured"] < DISPUTE * record["noise"]
    return bool(record["untwinned"] > (3 + min(variables, 10)) * (1 if disputed else SELDOM))


@compiled
def _add_twin(walk: Walk, plan: Plan, space: Space, stream: Stream, random: bool) -> None:
    """Of the step. Where values repeat it must be another point, for which a corner of the box may leave no room."""
    record = walk.records[0]
    record["untwinned"] = 0
    record["twins"] += 1.0
    twin = plan.points[1]
    copy(twin, plan.points[0])
    if not random:
        gap = min(TWIN_GAP, record["measured"] / record["scale"])  # or the slope would pass for noise
        add(twin, gap * (uniform(stream) - 0.5), walk.axes[below(stream, len(twin))])
        confine(walk, space, twin)
    record["twinned"] = random or distance(twin, plan.points[0]) > 0.0
    record["planned"] += record["twinned"]


@entry
def make_plan(fit: Fit, walk: Walk, plan: Plan, samplings: Records, space: Space, stream: Stream) -> None:
    """The step, if its gain would show, and points that explore."""
    record = walk.records[0]
    sampling = samplings[0]
    d = len(fit.end)
    visible = record["gain"] > resolution(walk) and record["gain"] > SURE * record["doubt"]
    record["untwinned"] += 1
    record["twinned"] = sampling["grainy"] and _needs_twin(record, d)
    record["stepped"] = visible or record["twinned"] or record["blind"] > d + 2
    if record["gain"] > record["noise"]:  # new points say more than repeats do
        record["effort"] *= 0.9
    if sampling["random"]:
        record["repeats"] = max(
            1, min(int(0.5 + record["effort"] / (REPEATING * sampling["capacity"])), record["room"])
        )
    if record["stepped"]:
        add_to_plan(walk, plan, space, fit.end)
    if record["twinned"]:
        _add_twin(walk, plan, space, stream, sampling["random"])
    wanted = max(-(-sampling["batch"] // record["repeats"]), 1 + d // 10) - record["planned"]
    if not visible or record["failures"]:
        wanted = max(wanted, 1)
    wanted = min(wanted, record["room"] // record["repeats"] - record["planned"], len(plan.points) - 2)
    for _ in range(wanted):
        explore(fit, walk, space, stream, max(min(8 + d, MOST_CANDIDATES) // wanted, FEWEST_CANDIDATES), fit.step)
        add_to_plan(walk, plan, space, fit.step)
    if not record["stepped"] and record["gain"] > LIKELY * record["doubt"]:
        add(fit.end, -1.0, walk.centre)
        add(walk.centre, 0.5, fit.end)
        confine(walk, space, walk.centre)
        record["blind"] += 1
