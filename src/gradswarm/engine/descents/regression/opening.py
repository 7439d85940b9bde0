"""Begins a walk with two probes along each variable, taken again until all change the value by a like amount."""

import numpy as np

from gradswarm.engine.descents.regression.state import OPENING, Plan, Walk
from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.engine.protocol.space import Space

WIDEST = 0.3  # first probe, in natural sizes
BOXED = 0.7  # of that, where the natural size is the width of a box
NARROWEST = 0.02
STEEP = 20.0  # times the usual change; a variable that changes the value by more is probed closer
FAINT = 0.03  # and one that changes it by less than this share, or by less than a few times the noise, farther
WIDENING = 4.0  # once
MOST_TURNS = 6


def _probe(walk: Walk, plan: Plan, space: Space, chosen: Flags) -> None:
    moved = np.repeat(np.flatnonzero(chosen), 2)
    rows = np.arange(len(moved))
    centre, lower, upper, scale = walk.centre[moved], walk.lower[moved], walk.upper[moved], space.scale[moved]
    steps = walk.axes[moved, moved] * (-1.0) ** rows
    places = centre + np.where((lower <= centre + steps) & (centre + steps <= upper), steps, -0.51 * steps)
    plan.points[rows] = walk.centre
    plan.points[rows, moved] = np.where(space.integer[moved], np.round(places * scale) / scale, places).clip(
        lower, upper
    )
    plan.variables[rows] = moved
    walk.records["planned"] = len(moved)


def begin(walk: Walk, plan: Plan, space: Space, start: Floats, outputs: Floats, radius: float, random: bool) -> None:
    """An integer that the first probes would not move is held, unless luck may have chosen it over its neighbours."""
    for array in (walk.records, walk.curvature, walk.multipliers, plan.changes):
        array[:] = 0
    width = min(max(radius / len(start) ** 0.25, NARROWEST), WIDEST)
    widths = width * np.where(space.upper - space.lower < 2.0, BOXED, 1.0)
    widths = np.maximum(widths, (random & space.integer) * 1.001 / space.scale)
    held = space.integer & (widths * space.scale < 1.0)
    walk.records[["stage", "repeats", "first"]] = OPENING, 1, outputs[0]
    walk.centre[:] = walk.known[:] = start
    walk.lower[:] = np.where(held, start, space.lower)
    walk.upper[:] = np.where(held, start, space.upper)
    walk.axes[:] = np.diag(widths)
    walk.levels[:] = outputs
    walk.multipliers[0] = 1.0
    _probe(walk, plan, space, ~held)


def _guess_curvature(walk: Walk, plan: Plan, answered: int) -> None:
    """Along each variable, from the parabola through its two probes."""
    rows = np.arange(answered)
    moved = plan.variables[rows]
    with np.errstate(all="ignore"):
        offsets = (plan.points[rows, moved] - walk.centre[moved]) / walk.axes[moved, moved]
        slopes = (plan.outputs[rows, 0] - walk.records["first"]) / offsets
        bends = 2.0 * (slopes[::2] - slopes[1::2]) / (offsets[::2] - offsets[1::2])
    walk.curvature[moved[::2], moved[::2]] = np.nan_to_num(bends, posinf=0.0).clip(0.0)


def review(walk: Walk, plan: Plan, space: Space, noise: float, answered: int) -> bool:
    """Takes in the probes. Returns whether it has planned more; if not, the walk is ready for its first model."""
    record = walk.records[0]
    outputs = plan.outputs[:answered]
    changes = plan.changes
    failed = changes == np.inf  # perhaps by chance
    seen = np.where(np.isfinite(outputs).all(axis=1), abs(outputs[:, 0] - record["first"]), np.inf)
    changes[plan.variables[:answered:2]] = np.maximum(seen[::2], seen[1::2])
    _guess_curvature(walk, plan, answered)
    if answered and outputs.shape[1] == 1 and outputs[seen < np.inf].min(initial=np.inf) < walk.levels[0]:
        lowest = np.where(seen < np.inf, outputs[:, 0], np.inf).argmin()
        walk.known[:] = plan.points[lowest]
        walk.levels[:] = outputs[lowest]
    if record["turns"] == 0:
        felt = np.sort(changes[(changes > 0.0) & (changes < np.inf)])
        record["scale"] = max(felt[(len(felt) - 1) // 2] if len(felt) else 0.0, 3.0 * noise, 1e-150)
    record["turns"] += 1
    scale = record["scale"]
    steep = changes > STEEP * scale
    faint = (changes < max(FAINT * scale, 3.0 * noise)) & (failed | (record["turns"] == 1))
    closer = np.where(changes < np.inf, np.sqrt(scale / np.maximum(changes, scale)).clip(0.03), 0.2)
    steps = walk.axes.diagonal() * np.where(steep, closer, WIDENING)
    fits = (steps < 0.5 * (walk.upper - walk.lower)) & (~space.integer | (steps * space.scale >= 1.0))
    again = (steep | faint) & fits & (record["turns"] < MOST_TURNS)
    walk.axes[again, again] = steps[again]
    _probe(walk, plan, space, again)
    record["noise"] = noise + 1e-7 * scale
    record["measured"] = noise or record["noise"]  # probes that reach far up a wall must not pass for noise
    record["growth"] = 0.01
    record["remainder"] = 0.03 * scale
    record["cubic"] = 0.1 * scale
    record["smooth"] = scale
    return bool(again.any())
