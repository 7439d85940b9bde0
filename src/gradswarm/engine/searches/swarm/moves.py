"""The moves that draw candidate starts. Several are screened by value, and the lowest is descended from."""

import math

from gradswarm.engine.descents.lanes import SCREENING, Lanes
from gradswarm.engine.descents.quasi_newton.pull import middle
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.random import Stream, below, log_uniform, normal, uniform
from gradswarm.engine.numerics.vectors import add, copy, distance, fill, multiply
from gradswarm.engine.protocol.ledger import LEAST_INFEASIBLE
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import confine, draw, draw_spread
from gradswarm.engine.searches.swarm.minima import Minima, value_at
from gradswarm.engine.searches.swarm.shares import BLEND, BLOCK, FRESH, HOP, INNER, NUDGE, SQUEEZE
from gradswarm.engine.searches.swarm.state import ELITE, Steering
from gradswarm.engine.searches.swarm.trend import follow_trend

FREE_TRIES = 10.0  # a minimum gives way to the next as a parent after about this many moves from it
RANK_POWER = 1.3  # in the long run, tries fall as this power of the rank
MOST_FRESH = 12.0  # candidates screened for a fresh start
BLOCK_SHARE = 0.2  # of a move's usual cost, spent on screening blocks
BESIDE = 0.5  # the share of blocks put next to another block, and not anywhere
INNERMOST = 0.15  # the smallest share of the box that inner starts are drawn from
CAPTURE = 0.6  # fresh starts keep this share of a minimum's capture radius away from it
WALL = 1e10  # a point this many times higher than the function's relief is up a wall
FEW_VARIABLES = 20  # beyond this a random point is far from every minimum anyway


@compiled
def pick_parent(pool: Minima) -> int:
    """A slot of the pool. Tries are shared by rank, so the search moves on from a minimum that has led nowhere."""
    chosen = 0
    least = math.inf
    for rank in range(pool.size[0]):
        score = (pool.records[pool.order[rank]]["tries"] + FREE_TRIES) * (rank + 1.0) ** RANK_POWER
        if score < least:
            chosen = pool.order[rank]
            least = score
    pool.records[chosen]["tries"] += 1
    return chosen


@compiled
def fresh(steering: Steering, space: Space, point: Floats) -> None:
    """Anywhere in the box, clear of the basins known. With no box, about the start or the best minimum."""
    stream = steering.stream
    pool = steering.pool
    found = steering.found
    for _ in range(8):
        centre = found.points[found.order[0]] if found.size[0] and uniform(stream) < 0.3 else space.start
        spread = draw_spread(stream, steering.course[0]["horizon"])
        clear = True
        for i in range(len(point)):
            point[i] = draw(space, i, uniform(stream), centre[i], spread)
        for rank in range(pool.size[0] if len(point) <= FEW_VARIABLES else 0):
            slot = pool.order[rank]
            clear = clear and distance(point, pool.points[slot]) > CAPTURE * pool.records[slot]["capture"]
        if clear:
            return


@compiled
def _nudge(space: Space, stream: Stream, reach: float, point: Floats) -> None:
    """One variable, by more than a hop would move it; an integer, to its neighbour."""
    i = below(stream, len(point))
    size = min(reach * log_uniform(stream, 1.6, 12.0), reach + 0.1 + 0.4 * uniform(stream))
    point[i] += math.copysign(1.0 / space.scale[i] if space.integer[i] else size, uniform(stream) - 0.5)


@compiled
def _redraw_block(space: Space, stream: Stream, reach: float, point: Floats) -> None:
    """Two or three adjacent variables, which often describe one thing: an atom, a peak, a pose."""
    d = len(point)
    size = min(3 if d % 3 == 0 and d > 3 else 2, d)
    first = min(below(stream, d) // size * size, d - size)
    other = below(stream, d // size) * size - first if uniform(stream) < BESIDE else 0
    for i in range(first, first + size):
        if other:
            point[i] = point[i + other] + 2.5 * reach * normal(stream)
        else:
            point[i] = draw(space, i, uniform(stream), point[i], 2.0)


@compiled
def _blend(pool: Minima, stream: Stream, point: Floats) -> None:
    """A random mean of the good minima, the better weighing more."""
    elite = min(pool.size[0], ELITE)
    total = 0.0
    fill(point, 0.0)
    for rank in range(elite):
        weight = math.log((elite + 0.5) / (rank + 1.0)) * -math.log(1.0 - uniform(stream))
        add(point, weight, pool.points[pool.order[rank]])
        total += weight
    multiply(point, 1.0 / total)


@compiled
def begin_screen(steering: Steering, lanes: Lanes, index: int) -> None:
    lane = lanes.records[index]
    stream = steering.stream
    count = 1.0
    if lane["move"] >= FRESH:
        count = log_uniform(stream, 1.0, MOST_FRESH)
    elif lane["move"] == BLOCK:
        count = 4.0 + min(BLOCK_SHARE * steering.course[0]["usual_cost"], 200.0)
    elif lane["move"] == NUDGE:
        count = 4.0
    lane["phase"] = SCREENING
    lane["turns"] = int(count)
    lane["value"] = math.inf
    lane["shrink"] = log_uniform(stream, INNERMOST, 1.0)


@compiled
def ask_screen(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> int:
    """Writes as many of the lane's candidates as its request holds. Returns how many."""
    lane = lanes.records[index]
    stream = steering.stream
    pool = steering.pool
    reach = steering.course[0]["range"]
    move = lane["move"]
    count = min(lane["turns"], requests.points.shape[1])
    lane["turns"] -= count
    for k in range(count):
        point = requests.points[index, k]
        copy(point, lanes.parent[index])
        if move in (HOP, SQUEEZE):
            sigma = reach * log_uniform(stream, 0.6, 1.6)
            for i in range(len(point)):
                point[i] += sigma * normal(stream)
        elif move == NUDGE:
            _nudge(space, stream, reach, point)
        elif move == BLOCK:
            _redraw_block(space, stream, reach, point)
        elif move >= FRESH or pool.size[0] < 2:  # the pool may have shrunk since the move was chosen
            fresh(steering, space, point)
            for i in range(len(point) if move == INNER else 0):
                point[i] += (1.0 - lane["shrink"]) * (middle(space, i) - point[i])
        elif move == BLEND:
            _blend(pool, stream, point)
        else:
            follow_trend(steering.trend, pool, stream, point)
        confine(space, point)
    return count


@compiled
def _survey(steering: Steering, space: Space, point: Floats, value: float) -> None:
    """Notes how far a fresh point has strayed, and whether it lies up a wall."""
    course = steering.course[0]
    strayed = 0.0
    for i in range(len(point)):
        strayed = max(strayed, abs(point[i] - space.start[i]))
    if math.inf > value - value_at(steering.pool, 0) > WALL * course["drop"] and value < LEAST_INFEASIBLE:
        course["wall"] = min(course["wall"], strayed)
    else:
        course["tame"] = max(course["tame"], strayed)


@compiled
def tell_screen(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> bool:
    """Returns whether the screen is over. The lowest candidate is then the request's first point."""
    lane = lanes.records[index]
    for k in range(requests.wanted[index]):
        if lane["move"] == FRESH and not steering.course[0]["boxed"]:
            _survey(steering, space, requests.points[index, k], requests.values[index, k])
        if requests.values[index, k] <= lane["value"]:
            lane["value"] = requests.values[index, k]
            copy(lanes.position[index], requests.points[index, k])
    copy(requests.points[index, 0], lanes.position[index])
    return lane["turns"] == 0
