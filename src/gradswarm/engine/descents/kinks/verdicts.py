"""When a descent on a kink ends, and how well it then knows its minimum."""

import math

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.lanes import CULLED, GOING, RETURNED, SETTLED, STALLED, TIRED, Lanes, cannot_win
from gradswarm.engine.numerics.compiled import Record, compiled
from gradswarm.engine.numerics.vectors import distance, dot

# Outcomes, beside those of any descent.
SMOOTH = -2  # the gradient has faded, so there is no kink here after all
ASTRAY = -3  # the lines have left the best point for a higher basin, or gone over a cliff

FADED = 0.02  # of the first gradient
TOLERANCE = 1e-6  # of the value, or of the drop if that is smaller
LEADING_TOLERANCE = 1e-9  # for a descent that has the best value of its round
CUSP = 100.0  # times steeper than it has been; the walls of a kink keep their slope as the descent closes in
CUSP_TOLERANCE = 1e-3  # more digits there mostly go into the walls, and not along the groove
SPREADS = 20.0  # the slack; on convex functions the true gap is typically a fifth of a spread to one
WIDEST_SLACK = 1e-4  # of the drop, for a descent to count as settled; noise keeps it wider
FINE = 1e-12  # of the way come; a minimum of 0 at the origin would otherwise be followed until it underflowed
FINEST = 1e-18  # the same, for a thorough descent
MOST_EXCESS = 300.0  # spreads


@compiled
def note_line(kinks: Kinks, index: int) -> None:
    """Brings the means up to date, over about as many lines as it takes to halve the gap."""
    kink = kinks.records[index]
    slopes = kinks.slopes[index]
    rate = 1.0 / (1.0 + 0.3 * len(slopes))
    length = kink["travel"] * math.sqrt(dot(kinks.direction[index], kinks.direction[index]))
    kink["spread"] += rate * (kink["fall"] * kink["travel"] - kink["spread"])
    kink["excess"] += rate * (kink["merit"] - kink["best"] - kink["excess"])
    kink["pace"] += rate * (kink["gain"] - kink["pace"])
    kink["gain"] = 0.0
    kink["span"] += rate * (length - kink["span"])
    kink["steepness"] = max(abs(dot(slopes, kinks.gauge[index])), 0.6 * kink["steepness"])


@compiled
def _tolerance(lane: Record, cusp: bool) -> float:
    """The spread that is not worth another line."""
    share = CUSP_TOLERANCE if cusp else LEADING_TOLERANCE if lane["value"] < lane["cutoff"] else TOLERANCE
    return 0.0 if lane["thorough"] else share * min(abs(lane["value"]), lane["drop"])


@compiled
def verdict(kinks: Kinks, lanes: Lanes, index: int, rounding: float) -> int:
    """At the end of a line. Sets the lane's slack and reach."""
    kink = kinks.records[index]
    lane = lanes.records[index]
    x = lanes.position[index]
    spread = kink["spread"]
    floor = rounding * (10.0 * len(x) if kink["differences"] else 3.0)
    lane["slack"] = SPREADS * spread + 3.0 * floor + kink["excess"]
    lane["reach"] = 10.0 * kink["span"]
    if kink["lines"] < 3 + len(x) // 2:  # the basis has yet to find its size
        return GOING
    if kink["excess"] > MOST_EXCESS * spread + 3.0 * floor:
        return ASTRAY
    kink["gentlest"] = min(kink["gentlest"], kink["steepness"])
    cusp = kink["steepness"] > CUSP * kink["gentlest"]
    shortest = 1e-15 * math.sqrt(dot(x, x)) + (FINEST if lane["thorough"] else FINE) * kink["way"]
    if spread <= max(floor, lane["tolerance"], _tolerance(lane, cusp)) or kink["span"] < shortest:
        sharp = lane["slack"] < WIDEST_SLACK * max(lane["drop"], kink["slope"] * kink["way"])
        sharp |= spread <= lane["tolerance"]
        return SETTLED if sharp and not cusp and kink["failures"] <= 3 and kink["returns"] <= 2 else STALLED
    if kink["steepness"] < FADED and kink["revocable"]:
        return SMOOTH
    if cannot_win(lane, spread):
        return CULLED
    if 0.0 < lane["value"] - lane["cutoff"] < 3.0 * spread and distance(x, lanes.leader) < 0.3 * lane["home"]:
        return RETURNED
    return TIRED if kink["lines"] > (200 + 50 * len(x)) * (10 if lane["thorough"] else 1) else GOING
