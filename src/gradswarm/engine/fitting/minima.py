"""The distinct minima of each data set, and the evidence that its best one is the global one."""

import math

from gradswarm.engine.compiled import Floats, Record, compiled
from gradswarm.engine.fitting.state import Clues, Descents, FitState
from gradswarm.engine.vectors import copy, dot

SAME_COST = 2e-5  # relative; a little more than what a descent leaves ungained
TWINS = 6  # rows that minima of one cost may take: a symmetry can make any number of them
PLAUSIBLE = 12.0  # a minimum this many variances above the best is still followed to its end, as it may be a rival
# The doubt about a fit whose residuals look like noise is 1.
STRUCTURED = 3.0  # about one that leaves a pattern
POOR = 10.0  # that also misses much of the data
BLANK = 12.0  # and that lies on a plateau, where any number of starts would agree


@compiled
def bar_for(data: Record, freedom: int) -> float:
    """The cost that a descent must be able to reach to be of interest."""
    return data["best"] * (1.0 + PLAUSIBLE / max(freedom, 2 * PLAUSIBLE)) + data["blur"]


@compiled
def roughness_of(factor: Floats, point: Floats, clues: Clues) -> float:
    """How hard the parameters bend the curve. It ranks an alias behind the true frequency, and a phase by its size."""
    total = 0.0
    for i in range(len(point)):
        total += 0.0 if clues.linear[i] else abs(point[i]) * math.sqrt(dot(factor[i], factor[i]))
    return total


@compiled
def has_idle_parameter(lane: Record, index: int, clues: Clues, descents: Descents) -> bool:
    """Whether a parameter has no effect here, as on a plateau or with a peak that has left the data."""
    idle, factor = False, descents.factors[index]
    for i in range(len(clues.linear)):
        effect = math.sqrt(dot(factor[i], factor[i])) * descents.lengths[index, i]
        idle |= not clues.linear[i] and effect**2 < 1e-5 * lane["cost"]
    return idle


@compiled
def remember(lane: Record, index: int, clues: Clues, state: FitState, blur: float, hits: int) -> None:
    """Enters the end of a descent. Of more twins than there is room for, the smoothest stay."""
    descents, minima, trusted = state.descents, state.minima, lane["seeded"] and state.settings[0]["trusted"]
    which, point, lengths = lane["data_set"], descents.points[index], descents.lengths[index]
    records = minima.records[which]
    roughness = -1.0 if trusted else roughness_of(descents.factors[index], point, clues)
    worst, twin, twins, same = 0, -1, 0, -1
    for row in range(len(records)):
        if records[row]["cost"] > records[worst]["cost"]:
            worst = row
        if abs(records[row]["cost"] - lane["cost"]) <= blur:
            twins += 1
            if twin < 0 or records[row]["roughness"] > records[twin]["roughness"]:
                twin = row
            near = True
            for i in range(len(point)):
                near &= clues.linear[i] or abs(minima.points[which, row, i] - point[i]) <= 0.05 * lengths[i]
            same = row if near else same
    if same >= 0:
        row, replace = same, lane["cost"] < records[same]["cost"]
        roughness = records[row]["roughness"] = min(roughness, records[row]["roughness"])
    elif twins >= min(TWINS, len(records)):
        row, replace = twin, roughness < 0.99 * records[twin]["roughness"]
    elif lane["cost"] < records[worst]["cost"]:
        row, replace, records[worst]["hits"] = worst, True, 0
    else:
        return
    records[row]["hits"] += hits
    if replace:
        records[row]["cost"], records[row]["roughness"] = lane["cost"], roughness
        copy(minima.points[which, row], point)
        copy(minima.lengths[which, row], lengths)


@compiled
def is_settled(data: Record, settings: Record, shapes: int) -> bool:
    """Enough starts agree and enough hops from their fit have failed, or nothing has improved for a long time."""
    doubt, patience = data["doubt"], settings["patience"]
    if data["best"] < math.inf and shapes == 0:
        return True
    agreed = data["agreed"] >= settings["agreement"] * max(math.sqrt(doubt), 0.5)
    if agreed and doubt < BLANK and data["checks"] >= patience * doubt * 4.0 * shapes:
        return True
    return data["descents"] - data["found_at"] >= patience * max(doubt, 0.5) * 40.0 * (shapes + 1) + data["found_at"]
