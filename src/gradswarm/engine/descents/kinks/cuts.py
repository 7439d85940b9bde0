"""Saves differences. A point whose value lies on an earlier tangent plane is taken to have that plane's slopes.

A minimax descent comes back to the same few pieces again and again.
"""

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.vectors import copy, dot

FIT = 0.2  # of the fall that a step promises; a plane this near to a value is as good as its tangent


@compiled
def recall(kinks: Kinks, index: int) -> bool:
    """At the end of a line, takes the slopes of a plane that fits and that rises along the line, if there is one."""
    kink = kinks.records[index]
    levels = kinks.levels[index]
    least = FIT * kink["fall"] * kink["stride"]
    chosen = -1
    for cut in range(min(kink["cuts"], len(levels))):
        rise = -kink["travel"] * dot(kinks.cuts[index, cut], kinks.earlier[index]) / kink["fall"]
        levels[cut] += rise
        if rise > 0.0 and abs(levels[cut] - kink["merit"]) < least:
            least = abs(levels[cut] - kink["merit"])
            chosen = cut
    if chosen >= 0:
        copy(kinks.slopes[index], kinks.cuts[index, chosen])
    return chosen >= 0


@compiled
def remember(kinks: Kinks, index: int) -> None:
    kink = kinks.records[index]
    cut = kink["cuts"] % kinks.levels.shape[1]
    copy(kinks.cuts[index, cut], kinks.slopes[index])
    kinks.levels[index, cut] = kink["merit"]
    kink["cuts"] += 1
