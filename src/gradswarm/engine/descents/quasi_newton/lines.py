"""Goes on along a step's line before taking differences, since a trial costs one evaluation and they cost many.

A trial asks for no gradient. Once the best is known, its answer stands and only its differences are asked for.
"""

import math

from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.descents.quasi_newton.gauging import begin_gauging, keep_chords
from gradswarm.engine.descents.quasi_newton.stepping import place_trial
from gradswarm.engine.descents.quasi_newton.walks import Walks
from gradswarm.engine.numerics.compiled import Record, compiled
from gradswarm.engine.numerics.vectors import fill
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests
from gradswarm.engine.protocol.space import Space

WORTH = 0.2  # of the step's gain for each evaluation, which one more trial must promise
LEAST_MOVE = 0.1  # of the best step so far
SHORTER = 0.3  # the next trial lies between these multiples of it
LONGER = 4.0
FIRST = 2.0  # times its radius, for the first step of a round: it knows no curvature, and may leave the basin
MOST_TRIALS = 8


@compiled
def _note_trial(walk: Record, line: Record, gain: float, output: float) -> None:
    """Keeps the best trial, whose fraction is the walk's, and the last other one."""
    line["trials"] += 1
    if gain > line["gain"]:
        line["other"] = walk["fraction"]
        line["other_gain"] = line["gain"]
        walk["fraction"] = line["tried"]
        line["gain"] = gain
        line["output"] = output
    else:
        line["other"] = line["tried"]
        line["other_gain"] = gain
    if line["other"] > walk["fraction"]:
        line["wall"] = line["other"]


@compiled
def _bottom(walk: Record, line: Record, longest: float) -> tuple[float, float]:
    """Where a parabola through what is known is lowest, and what it would add. The best trial is the unit of both."""
    slope = walk["slope"] / line["gain"]
    if line["trials"] > 1:
        other = line["other"] / walk["fraction"]
        slope = (other * other - line["other_gain"] / line["gain"]) / (other * (1.0 - other))
    bend = -1.0 - slope
    place = min(-0.5 * slope / bend if bend > 0.0 else math.inf, longest, 0.5 + 0.5 * line["wall"] / walk["fraction"])
    return max(place, SHORTER), -place * (slope + bend * place) - 1.0


@compiled
def _ask_differences(requests: Requests, index: int, output: float) -> None:
    requests.violations[index, 0] = 0.0
    requests.values[index, 0] = requests.outputs[index, 0] = output
    fill(requests.jacobians[index, 0], 0.0)
    requests.known[index] = True
    requests.gradient_below[index] = ALWAYS


@compiled
def follow_line(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int) -> bool:
    """Takes the answer to a trial, and asks for another or for differences. False if the answer is none of its own."""
    walk = walks.records[index]
    line = walks.lines[index]
    lane = lanes.records[index]
    line["gauging"] &= lane["age"] > 0
    if line["gauging"]:
        keep_chords(walks, requests, index)
        lane["cost"] += walk["price"]
        _ask_differences(requests, index, line["output"])
        return True
    gain = lane["value"] - requests.values[index, 0]
    if requests.gradient_below[index] != NEVER or not (line["trials"] or gain > line["gain"]):
        return False
    # A trial may have failed, bounds may have held it where it was, or its gain may be mostly rounding.
    telling = -math.inf < gain != line["gain"] and line["trials"] + 1 < MOST_TRIALS
    _note_trial(walk, line, gain, requests.outputs[index, 0])
    if telling and line["gain"] > 1e3 * requests.precision[0] * abs(lane["value"]):
        longest = min(LONGER, FIRST / walk["fraction"]) if lane["age"] == 1 and not lane["has_parent"] else LONGER
        place, promise = _bottom(walk, line, longest)
        if promise * (walk["price"] + 1.0) > WORTH and abs(place - 1.0) > LEAST_MOVE:
            line["tried"] = place * walk["fraction"]
            place_trial(walks, lanes, space, requests, index, line["tried"])
            lane["cost"] += 1.0
            return True
    walk["slope"] = place_trial(walks, lanes, space, requests, index, walk["fraction"])
    _ask_differences(requests, index, line["output"])
    begin_gauging(walks, lanes, space, requests, index)
    return True
