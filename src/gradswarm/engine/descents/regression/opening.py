"""Begins a walk with two probes along each variable, taken again until all change the value by a like amount."""

import math

from gradswarm.engine.descents.regression.plans import add_to_plan, is_finite
from gradswarm.engine.descents.regression.state import OPENING, Fit, Plan, Samples, Walk
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.vectors import copy, fill, median
from gradswarm.engine.protocol.space import Space

WIDEST = 0.3  # first probe, in natural sizes
BOXED = 0.7  # of that, where the natural size is the width of a box
NARROWEST = 0.02
STEEP = 20.0  # times the usual change; a variable that changes the value by more is probed closer
FAINT = 0.03  # and one that changes it by less than this share, or by less than a few times the noise, farther
WIDENING = 4.0
MOST_WIDENINGS = 2
MOST_TURNS = 6


@compiled
def _probe(fit: Fit, walk: Walk, plan: Plan, space: Space, i: int) -> None:
    point = fit.vectors[0]
    step = walk.axes[i, i]
    for side in (step, -step):
        copy(point, walk.centre)
        point[i] += side if walk.lower[i] <= point[i] + side <= walk.upper[i] else -0.51 * side
        plan.variables[walk.records[0]["planned"]] = i
        add_to_plan(walk, plan, space, point)


@compiled
def begin(fit: Fit, walk: Walk, plan: Plan, space: Space, start: Floats, outputs: Floats, radius: float) -> None:
    record = walk.records[0]
    d = len(start)
    record["stage"] = OPENING
    record["turns"] = record["failures"] = record["blind"] = record["unlearnt"] = 0
    record["effort"] = record["gain"] = 0.0
    copy(walk.centre, start)
    copy(walk.known, start)
    copy(walk.lower, space.lower)
    copy(walk.upper, space.upper)
    copy(walk.levels, outputs)
    fill(walk.multipliers, 0.0)
    fill(plan.changes, 0.0)
    walk.multipliers[0] = 1.0
    width = min(max(radius / math.sqrt(math.sqrt(d)), NARROWEST), WIDEST)
    for i in range(d):
        fill(walk.axes[i], 0.0)
        fill(walk.curvature[i], 0.0)
        walk.axes[i, i] = width * (BOXED if space.upper[i] - space.lower[i] < math.inf else 1.0)
        if space.integer[i] and walk.axes[i, i] * space.scale[i] < 1.0:
            walk.lower[i] = walk.upper[i] = start[i]
        else:
            _probe(fit, walk, plan, space, i)


@compiled
def _usual_change(fit: Fit, plan: Plan, noise: float) -> float:
    changes = fit.vectors[0]
    count = 0
    for i in range(len(changes)):
        if 0.0 < plan.changes[i] < math.inf:
            changes[count] = -plan.changes[i]  # of two middle ones, the smaller
            count += 1
    return max(-median(changes[:count]), 3.0 * noise)


@compiled
def review(fit: Fit, walk: Walk, plan: Plan, samples: Samples, space: Space, answered: int) -> bool:
    """Takes in the probes. Returns whether it has planned more; if not, the walk is ready for its first model."""
    record = walk.records[0]
    noise = samples.noise[0]
    for row in range(answered):
        change = abs(plan.outputs[row, 0] - record["first"]) if is_finite(plan.outputs[row]) else math.inf
        i = plan.variables[row]
        plan.changes[i] = max(change, plan.changes[i]) if row % 2 else change
    if record["turns"] == 0:
        record["scale"] = _usual_change(fit, plan, noise)
    record["turns"] += 1
    scale = record["scale"]
    for i in range(len(walk.centre)):
        change = plan.changes[i]
        factor = 1.0
        if change > STEEP * scale:
            factor = max(math.sqrt(scale / change), 0.03) if change < math.inf else 0.2
        elif change < max(FAINT * scale, 3.0 * noise) and record["turns"] <= MOST_WIDENINGS:
            factor = WIDENING
        step = factor * walk.axes[i, i]
        fits = step * space.scale[i] >= 1.0 if space.integer[i] else True
        if factor != 1.0 and fits and step < 0.5 * (walk.upper[i] - walk.lower[i]) and record["turns"] < MOST_TURNS:
            walk.axes[i, i] = step
            _probe(fit, walk, plan, space, i)
    record["noise"] = noise + 1e-7 * scale
    record["growth"] = 0.01
    record["remainder"] = 0.03 * scale
    record["cubic"] = 0.1 * scale
    record["smooth"] = scale
    return record["planned"] > 0
