"""The distinct minima of each data set, and the evidence that its best one is the global one."""

import math

from gradswarm.engine.descents.gauss_newton.descent import TRIAL
from gradswarm.engine.descents.gauss_newton.state import Descents
from gradswarm.engine.descents.lanes import SETTLED, land
from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled
from gradswarm.engine.numerics.vectors import copy, dot
from gradswarm.engine.searches.fits.state import Clues, FitState

SAME_COST = 2e-5  # relative; a little more than what a descent leaves ungained
ARRIVED = 0.02  # lengths
TWINS = 6  # rows that minima of one cost may take: a symmetry can make any number of them
PLAUSIBLE = 12.0  # a minimum this many variances above the best is still followed to its end, as it may be a rival
# The doubt about a fit whose residuals look like noise is 1.
STRUCTURED = 3.0  # about one that leaves a pattern
SMOOTH = 6.0  # that leaves more pattern than noise
POOR = 10.0  # that leaves a pattern and misses much of the data
BLANK = 12.0  # and that lies on a plateau, where any number of starts would agree
PLENTY = 15.0  # samples for each parameter, with which a wrong fit would leave a pattern
AGREEMENT = 4.0  # starts that must agree on a fit whose residuals look like noise, if there are few
CANCELLING = 1e3  # times the data, which terms reach only far along a valley
STRAINED = 30.0  # and on the way there
DEGENERATE = 1e4  # times that other parameters widen the error of one
CHECKS = 4.0  # failed hops, for each parameter that is not linear; up to twice as many if many leave a pattern
WAIT = 40.0  # descents with no improvement, likewise
RISK = 0.005  # the share of fits that may be beatable, among those that are taken on trust
WARINESS = 4.0  # times the share of a grade's fits that were beaten, is the effort for the next
LEAST_EFFORT = 0.1
DISTRUSTED = 16  # one data set in this many is never taken on trust
KINDS = 2  # of fit: in doubt or not
GRADES = 6 * KINDS  # by the share of the data that a fit leaves
SEARCHED = 0
BEATEN = 1


@compiled
def bar_for(data: Record, freedom: int) -> float:
    """The cost that a descent must be able to reach to be of interest."""
    return data["best"] * (1.0 + PLAUSIBLE / max(freedom, 2 * PLAUSIBLE)) + data["blur"]


@compiled
def lowest_row(records: Records) -> int:
    best = 0
    for row in range(len(records)):
        if records[row]["cost"] < records[best]["cost"]:
            best = row
    return best


@compiled
def roughness_of(factor: Floats, point: Floats, clues: Clues) -> float:
    """How hard the parameters bend the curve. It ranks an alias behind the true frequency, and a phase by its size."""
    total = 0.0
    for i in range(len(point)):
        total += 0.0 if clues.linear[i] else abs(point[i]) * math.sqrt(dot(factor[i], factor[i]))
    return total


@compiled
def idle_parameter(lane: Record, index: int, clues: Clues, descents: Descents) -> int:
    """The first that has no effect here, as on a plateau or with a peak that has left the data; or else -1."""
    factor = descents.factors[index]
    for i in range(len(clues.linear)):
        effect = math.sqrt(dot(factor[i], factor[i])) * descents.lengths[index, i]
        if not clues.linear[i] and effect**2 < 1e-5 * lane["value"]:
            return i
    return -1


@compiled
def has_vanished_term(factor: Floats, clues: Clues) -> bool:
    """Whether a linear parameter has no effect, as beyond a knee that has left the data."""
    vanished = False
    for i in range(len(clues.linear)):
        vanished |= clues.linear[i] and dot(factor[i], factor[i]) == 0.0
    return vanished


@compiled
def remember(lane: Record, index: int, clues: Clues, state: FitState, blur: float, hits: int) -> None:
    """Enters the end of a descent. Of more twins than there is room for, the smoothest stay."""
    descents = state.descents
    minima = state.minima
    trusted = lane["seeded"] and state.settings[0]["trusted"]
    which = lane["data_set"]
    point = descents.points[index]
    lengths = descents.lengths[index]
    records = minima.records[which]
    roughness = -1.0 if trusted else roughness_of(descents.factors[index], point, clues)
    worst = 0
    twin = -1
    twins = 0
    same = -1
    for row in range(len(records)):
        if records[row]["cost"] > records[worst]["cost"]:
            worst = row
        if abs(records[row]["cost"] - lane["value"]) <= blur:
            twins += 1
            if twin < 0 or records[row]["roughness"] > records[twin]["roughness"]:
                twin = row
            near = True
            for i in range(len(point)):
                near &= clues.linear[i] or abs(minima.points[which, row, i] - point[i]) <= 0.05 * lengths[i]
            same = row if near else same
    if same >= 0:
        row = same
        replace = lane["value"] < records[same]["cost"]
        roughness = records[row]["roughness"] = min(roughness, records[row]["roughness"])
    elif twins >= min(TWINS, len(records)):
        row = twin
        replace = roughness < 0.99 * records[twin]["roughness"]
    elif lane["value"] < records[worst]["cost"]:
        row = worst
        replace = True
        records[worst]["hits"] = 0
    else:
        return
    records[row]["hits"] += hits
    if replace:
        records[row]["cost"] = lane["value"]
        records[row]["roughness"] = roughness
        copy(minima.points[which, row], point)
        copy(minima.lengths[which, row], lengths)


@compiled
def land_if_known(lane: Record, index: int, clues: Clues, state: FitState, asked: Floats) -> None:
    """Spares a descent its last steps, once the next is to the best minimum and promises the cost there."""
    which = lane["data_set"]
    data = state.data_sets[which]
    excess = lane["value"] - data["best"]
    expected = abs(excess - lane["slack"]) < 0.3 * excess < 0.1 * data["best"]
    if not (expected and lane["purpose"] == TRIAL and data["outcome"] == SETTLED):
        return
    row = lowest_row(state.minima.records[which])
    point = state.minima.points[which, row]
    for i in range(len(point)):
        if not clues.linear[i] and abs(asked[i] - point[i]) > ARRIVED * state.minima.lengths[which, row, i]:
            return
    copy(state.descents.points[index], point)
    lane["value"] = data["best"]
    land(lane, SETTLED, 0.0, 0.0)


@compiled
def cancellation_of(index: int, data: Record, clues: Clues, descents: Descents) -> float:
    """How many times linear terms exceed the data, as where two rates have merged or a step has flattened out."""
    factor = descents.factors[index]
    largest = 0.0
    for i in range(len(clues.linear)):
        largest = max(largest, clues.linear[i] * abs(descents.points[index, i]) * math.sqrt(dot(factor[i], factor[i])))
    return largest / data["size"] if data["size"] > 0.0 else 0.0


@compiled
def effort_for(data: Record, state: FitState) -> float:
    """The share of a single fit's evidence that this one needs. It is less if fits of its grade have held up."""
    if len(state.data_sets) == 1 or data["grade"] < 0:
        return 1.0
    beaten = searched = 0.0
    for grade in range(data["grade"] % KINDS, GRADES, KINDS):  # a new grade learns from those of its kind
        beaten += state.track_record[grade, BEATEN]
        searched += state.track_record[grade, SEARCHED]
    prior = min((WARINESS * beaten + 1.0) / (searched + 1.0), 1.0)
    counts = state.track_record[data["grade"]]
    return min(max((WARINESS * counts[BEATEN] + prior) / (counts[SEARCHED] + 1.0), LEAST_EFFORT), 1.0)


@compiled
def is_degenerate(factor: Floats) -> bool:
    """Whether the parameters before it all but make up for one, as they do far along a valley."""
    degenerate = False
    for i in range(len(factor) - 1):
        degenerate |= DEGENERATE * factor[i, i] < math.sqrt(dot(factor[i], factor[i]))
    return degenerate


@compiled
def checks_needed(data: Record, patience: float, shapes: int) -> float:
    crowding = min(max(shapes / 3.0, 1.0), 2.0) if data["doubt"] > 1.0 else 1.0
    return patience * data["doubt"] * CHECKS * shapes * crowding - 1.5


@compiled
def _has_evidence(data: Record, settings: Record, effort: float, shapes: int, samples_each: float) -> bool:
    """Enough starts agree and enough hops from their fit have failed, or nothing has improved for a long time."""
    doubt = data["doubt"]
    data["confirmed"] = shapes == 0 or doubt == 0.0 or data["agreed"] >= (AGREEMENT if doubt >= POOR else 2.0)
    if data["best"] < math.inf and shapes == 0:
        return data["descents"] > settings["seeded"]  # a seed's own rounding may spoil the solution
    if settings["endless"]:
        return False
    # An exact fit is conclusive, but as many equations as unknowns tend to have several roots.
    faint = 2.0 * data["best"] > 0.5 * data["spread"] ** 2 > 0.0  # so that a wrong fit would leave no pattern either
    conclusive = samples_each > 1.0 if doubt == 0.0 else doubt == 1.0 and samples_each >= PLENTY and not faint
    agreed = data["agreed"] >= (2.0 if conclusive else max(AGREEMENT * effort, 2.0) * math.sqrt(max(doubt, 1.0)))
    patience = settings["patience"] * effort
    if agreed and doubt < BLANK and data["checks"] >= checks_needed(data, patience, shapes):
        return True
    wait = doubt * WAIT * (min(shapes, 20) + 1) + 0.5 * WAIT  # even an exact fit may have a smoother twin
    wait *= 1.0 if data["confirmed"] or data["best"] == math.inf else 3.0
    return data["descents"] >= data["found_at"] * (2 if doubt else 1) + patience * wait


@compiled
def regrade(data: Record, track_record: Floats) -> None:
    """For a new best fit. Fits are graded by the share of the data that they leave, and by their doubt."""
    if data["grade"] >= 0:
        track_record[data["grade"], SEARCHED] += 1.0
        track_record[data["grade"], BEATEN] += 1.0
    share = min(max(2.0 * data["best"] / (data["spread"] ** 2 + 1e-300), 1e-30), 1.0)
    level = min(int(-math.log(share) / math.log(2.5)), GRADES // KINDS - 1)
    data["grade"] = -1 if data["doubt"] == BLANK else KINDS * level + (data["doubt"] > 1.0)


@compiled
def is_settled(which: int, state: FitState, shapes: int, samples_each: float) -> bool:
    """Among many data sets, a fit needs no more evidence if more search has hardly ever beaten one of its grade."""
    data = state.data_sets[which]
    counts = state.track_record[data["grade"]]
    graded = data["grade"] >= 0
    if graded and counts[BEATEN] + 1.0 <= RISK * counts[SEARCHED] and which % DISTRUSTED:
        data["confirmed"] = True
        return True
    settled = _has_evidence(data, state.settings[0], effort_for(data, state), shapes, samples_each)
    counts[SEARCHED] += settled and graded
    return settled
