"""When a descent on a kink ends, and how well it then knows its minimum."""

import math

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.lanes import CULLED, GOING, RETURNED, SETTLED, STALLED, TIRED, Lanes, cannot_win
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.vectors import distance, dot

# Outcomes, beside those of any descent.
SMOOTH = -2  # the gradient has faded, so there is no kink here after all
ASTRAY = -3  # the lines have left the best point for a higher basin, or gone over a cliff

FADED = 0.05  # of the first gradient
TOLERANCE = 3e-9  # of the value, or of the drop if that is smaller
LEADING_TOLERANCE = 3e-10  # for a descent that has the best value of its round
SPREADS = 20.0  # the slack; on convex functions the true gap is typically a fifth of a spread to one
WIDEST_SLACK = 1e-5  # of the drop, for a descent to count as settled. That in a cusp or in noise stays wider
MOST_EXCESS = 300.0  # spreads


@compiled
def note_line(kinks: Kinks, index: int) -> None:
    """Brings the means up to date, over about as many lines as it takes to halve the gap."""
    kink = kinks.records[index]
    gradient = kinks.gradient[index]
    rate = 1.0 / (1.0 + 0.3 * len(gradient))
    length = kink["travel"] * math.sqrt(dot(kinks.direction[index], kinks.direction[index]))
    kink["spread"] += rate * (kink["fall"] * kink["travel"] - kink["spread"])
    kink["excess"] += rate * (kink["merit"] - kink["best"] - kink["excess"])
    kink["span"] += rate * (length - kink["span"])
    steepness = math.sqrt(dot(gradient, gradient) / len(gradient)) / kink["wall"]
    kink["steepness"] = max(steepness, 0.5 * kink["steepness"])


@compiled
def verdict(kinks: Kinks, lanes: Lanes, index: int, rounding: float) -> int:
    """At the end of a line. Sets the lane's slack and reach."""
    kink = kinks.records[index]
    lane = lanes.records[index]
    x = lanes.position[index]
    spread = kink["spread"]
    floor = 3.0 * rounding + (kink["blur"] if kink["differences"] else 0.0)
    lane["slack"] = SPREADS * spread + 3.0 * floor + kink["excess"]
    lane["reach"] = 10.0 * kink["span"]
    if kink["lines"] < 3 + len(x) // 2:  # the basis has yet to find its size
        return GOING
    if kink["excess"] > MOST_EXCESS * spread + 3.0 * floor:
        return ASTRAY
    share = 0.0 if lane["thorough"] else LEADING_TOLERANCE if lane["value"] < lane["cutoff"] else TOLERANCE
    if spread <= max(floor, share * min(abs(lane["value"]), lane["drop"])):
        sharp = lane["slack"] < WIDEST_SLACK * max(lane["drop"], kink["slope"] * kink["way"])
        return SETTLED if sharp and kink["failures"] <= 3 and kink["returns"] <= 2 else STALLED
    if kink["steepness"] < FADED and kinks.weights.shape[1] == 1:
        return SMOOTH
    if cannot_win(lane, spread):
        return CULLED
    if 0.0 < lane["value"] - lane["cutoff"] < 3.0 * spread and distance(x, lanes.leader) < 0.3 * lane["home"]:
        return RETURNED
    if kink["span"] < 1e-15 * math.sqrt(dot(x, x)):
        return STALLED
    return TIRED if kink["lines"] > (200 + 50 * len(x)) * (10 if lane["thorough"] else 1) else GOING
