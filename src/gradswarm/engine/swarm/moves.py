"""Where descents begin. A move either names a start at once, or scouts for one with values alone."""

import math

from gradswarm.engine.compiled import Floats, compiled
from gradswarm.engine.random import Stream, below, log_uniform, normal, uniform
from gradswarm.engine.requests import Requests
from gradswarm.engine.space import Space
from gradswarm.engine.swarm.draws import confine, draw
from gradswarm.engine.swarm.lanes import Lanes
from gradswarm.engine.swarm.minima import Minima
from gradswarm.engine.swarm.shares import BLEND, BLOCK, DIFFERENCE, FRESH, HOP, NUDGE, SOFT, TREND
from gradswarm.engine.swarm.state import Steering
from gradswarm.engine.swarm.trend import follow_trend
from gradswarm.engine.vectors import add, copy, distance, fill, multiply

ELITE = 10  # the minima that serve as parents


@compiled
def pick_parent(pool: Minima, stream: Stream) -> int:
    """A slot of the pool: the better the likelier."""
    if 1.0 > 0:
        best, least = 0, math.inf
        for rank in range(pool.size[0]):
            score = (pool.records[pool.order[rank]]["tries"] + 5.0) * (rank + 1.0) ** 1.0
            if score < least:
                best, least = rank, score
        return pool.order[best]
    return pool.order[int(uniform(stream) ** 4.0 * min(pool.size[0], ELITE))]


@compiled
def fresh(steering: Steering, space: Space, point: Floats) -> None:
    """Anywhere in the box. With no box, around the start or the best minimum known, at any of several distances."""
    stream, found = steering.stream, steering.found
    centre = found.points[found.order[0]] if found.size[0] and uniform(stream) < 0.3 else space.start
    spread = log_uniform(stream, 0.3, steering.course[0]["horizon"])
    for i in range(len(point)):
        point[i] = draw(space, i, uniform(stream), centre[i], spread)


@compiled
def _soft_variable(softness: Floats, stream: Stream) -> int:
    """The softest of a few: a loose atom, or a peak that fits nothing."""
    chosen = below(stream, len(softness))
    for _ in range(int(uniform(stream) * 3.0)):
        rival = below(stream, len(softness))
        chosen = rival if softness[rival] > softness[chosen] else chosen
    return chosen


@compiled
def _blend(pool: Minima, stream: Stream, point: Floats) -> None:
    count, total = min(pool.size[0], ELITE), 0.0
    fill(point, 0.0)
    for rank in range(count):
        weight = math.log((count + 0.5) / (rank + 1.0)) * -math.log(1.0 - uniform(stream))
        add(point, weight, pool.points[pool.order[rank]])
        total += weight
    multiply(point, 1.0 / total)


@compiled
def plan(steering: Steering, lanes: Lanes, index: int) -> None:
    """Decides how many candidates the lane's move screens."""
    lane, stream, usual = lanes.records[index], steering.stream, steering.course[0]["usual_cost"]
    move, count = lane["move"], 1.0
    if move == FRESH:
        count = log_uniform(stream, 1.0, 16.0 + 0.0 * usual)
    elif move == BLOCK:
        count = 4.0 + 0.2 * usual
    elif move == HOP:
        count = 1.0
    elif move in (NUDGE, DIFFERENCE):
        count = 4.0
    elif move in (TREND, SOFT):
        count = 1.0
    lane["turns"], lane["value"] = int(count), math.inf
    lane["variable"] = _soft_variable(lanes.softness[index], stream) if uniform(stream) < 0.7 else -1


@compiled
def propose(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> int:
    """Writes the candidate starts of the lane's move into its request. Returns how many."""
    move, stream, pool = lanes.records[index]["move"], steering.stream, steering.pool
    points, parent, softness = requests.points[index], lanes.parent[index], lanes.softness[index]
    d, reach, lane = len(parent), steering.course[0]["range"], lanes.records[index]
    count = min(lane["turns"], len(points))
    lane["turns"] -= count
    size = min(3 if d % 3 == 0 and d > 3 else 2, d)
    for k in range(count):
        point = points[k]
        copy(point, parent)
        chosen = lane["variable"] if lane["variable"] >= 0 else _soft_variable(softness, stream)
        first = min(chosen // size * size, d - size)
        if move == FRESH:
            for _ in range(int(8.0)):
                fresh(steering, space, point)
                clear = True
                for rank in range(pool.size[0] if d <= 20 else 0):
                    slot = pool.order[rank]
                    clear &= distance(point, pool.points[slot]) > 0.6 * pool.records[slot]["capture"]
                if clear:
                    break
        elif move == HOP:
            sigma = reach * log_uniform(stream, 0.6, 1.6)
            mean = 0.0
            for i in range(d):
                mean += math.log(softness[i] + 1e-300) / d
            for i in range(d):
                shaped = math.exp(min(max(0.0 * (math.log(softness[i] + 1e-300) - mean), -1.5), 1.5))
                point[i] += shaped * sigma * (normal(stream) if 0.0 == 0 else 3.46 * (uniform(stream) - 0.5))
        elif move == SOFT:
            sigma = reach * log_uniform(stream, 1.0, 4.0)
            part = log_uniform(stream, 1.0 / d, 1.0)
            for i in range(d):
                if uniform(stream) < part or i == chosen:
                    point[i] += sigma * normal(stream) / part**0.25
        elif move == NUDGE:
            size_of_nudge = min(reach * log_uniform(stream, 1.6, 12.0), 0.1 + 0.4 * uniform(stream) + reach)
            if space.integer[chosen]:
                size_of_nudge = 1.0 / space.scale[chosen]
            point[chosen] += size_of_nudge if uniform(stream) < 0.5 else -size_of_nudge
        elif move == BLOCK:
            other = below(stream, d // size) * size - first
            beside = uniform(stream) < 0.3 and other != 0
            for i in range(first, first + size):
                point[i] = draw(space, i, uniform(stream), parent[i], 2.0)
                if beside:
                    point[i] = parent[i + other] + 2.5 * reach * normal(stream)
        elif move == DIFFERENCE:
            elite = min(pool.size[0], ELITE)
            a = below(stream, elite)
            factor = 0.5 if uniform(stream) < 0.33 else 1.0
            add(point, factor, pool.points[pool.order[a]])
            add(point, -factor, pool.points[pool.order[(a + 1 + below(stream, elite - 1)) % elite]])
        elif move == BLEND:
            _blend(pool, stream, point)
        elif move == TREND:
            follow_trend(steering.trend, pool, stream, point)
        confine(space, point)
    return count
