"""Redraws one variable at a time, by value alone, and keeps what helps. It suits separable terms and frequencies."""

import math

from gradswarm.engine.descents.lanes import SWEEPING, Lanes
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.random import below
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import draw, draw_spread
from gradswarm.engine.searches.swarm.state import Steering

GOLDEN = 0.6180339887498949  # stepping by this fills an interval evenly, however many steps are taken
MOST_SWEPT = 64  # variables in one sweep
SWEEP_SHARE = 0.5  # of a move's usual cost, spent on a sweep's values


@compiled
def begin_sweep(steering: Steering, lanes: Lanes, index: int) -> None:
    lane = lanes.records[index]
    d = len(steering.phases)
    lane["phase"] = SWEEPING
    lane["value"] = lane["parent_value"]
    lane["runner_up"] = math.inf
    lane["turns"] = min(d, MOST_SWEPT)
    lane["variable"] = below(steering.stream, d)
    copy(lanes.position[index], lanes.parent[index])
    copy(lanes.origin[index], lanes.parent[index])


@compiled
def ask_sweep(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> int:
    lane = lanes.records[index]
    d = len(steering.phases)
    i = lane["variable"] = (lane["variable"] + 1) % d
    budget = int(16.0 + SWEEP_SHARE * steering.course[0]["usual_cost"])
    count = min(max(budget // d, 2), requests.points.shape[1])
    spread = draw_spread(steering.stream, steering.course[0]["horizon"])
    for k in range(count):
        steering.phases[i] = (steering.phases[i] + GOLDEN) % 1.0
        copy(requests.points[index, k], lanes.position[index])
        requests.points[index, k, i] = draw(space, i, steering.phases[i], lanes.position[index, i], spread)
    return count


@compiled
def tell_sweep(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> bool:
    """Returns whether the sweep is over. The start that it found is then the request's first point."""
    lane = lanes.records[index]
    i = lane["variable"]
    for k in range(requests.wanted[index]):
        value = requests.values[index, k]
        point = requests.points[index, k]
        if value < lane["value"]:
            lane["value"] = value
            lanes.position[index, i] = point[i]
        elif value < lane["runner_up"] and abs(point[i] - lanes.parent[index, i]) > steering.course[0]["range"]:
            lane["runner_up"] = value
            copy(lanes.origin[index], point)
    lane["turns"] -= 1
    if lane["turns"] == 0:
        improved = lane["value"] < lane["parent_value"]
        copy(requests.points[index, 0], lanes.position[index] if improved else lanes.origin[index])
    return lane["turns"] == 0
