"""Anywhere in the box, clear of the basins known. With no box, about the start or the round's best minimum."""

import math

from gradswarm.engine.descents.lanes import FAILED, STALLED
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, piece
from gradswarm.engine.numerics.random import log_uniform, uniform
from gradswarm.engine.numerics.vectors import distance
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import draw, draw_spread
from gradswarm.engine.searches.swarm.minima import Minima
from gradswarm.engine.searches.swarm.parts import current, hold, searched
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import FIRST_HORIZON, Steering

MOVE = Move("fresh", 1.4, needs=0, fresh=True)
MOST_CANDIDATES = 12.0
CAPTURE = 0.6  # a start keeps this share of a minimum's capture radius away from it
WALL = 1e10  # a point this many times higher than the function's relief is up a wall
FEW_VARIABLES = 20  # beyond this a random point is far from every minimum anyway


@compiled
def _is_clear(pool: Minima, point: Floats) -> bool:
    clear = True
    for slot in pool.order[: pool.size[0]]:
        clear = clear and distance(point, pool.points[slot]) > CAPTURE * pool.records[slot]["capture"]
    return clear


@piece
def propose(steering: Steering, space: Space, point: Floats) -> None:
    stream = steering.stream
    pool = steering.pool
    course = steering.course[0]
    part = current(steering.parts)
    guided = part["varied"] and pool.size[0] > 0  # a bowl's fresh descents count as independent starts
    far = not (part["varied"] or part["bent"]) and part["fresh"] > 1  # whatever is new then lies far off
    # Once the horizon has stopped receding, the scales that it leapt over are the least explored.
    nearest = 1.0 if course["horizon"] >= course["wall"] else 0.3 * course["horizon"]
    for _ in range(8):
        centre = pool.points[pool.order[0]] if guided and uniform(stream) < 0.3 else space.start
        spread = log_uniform(stream, nearest, course["horizon"]) if far else draw_spread(stream, course, part)
        for i in range(len(point)):
            point[i] = draw(space, i, uniform(stream), centre[i], spread)
        hold(steering.parts, point)
        if searched(steering.parts) > FEW_VARIABLES or _is_clear(pool, point):
            return


@compiled
def note_walls(steering: Steering, space: Space, point: Floats, height: float) -> None:
    """Notes how far a candidate has strayed, and whether its `height` above the best minimum puts it up a wall."""
    course = steering.course[0]
    strayed = 0.0
    for i in range(len(point)):
        strayed = max(strayed, abs(point[i] - space.start[i]))
    if math.inf > height > WALL * current(steering.parts)["drop"]:
        course["wall"] = min(course["wall"], strayed)
    else:
        course["tame"] = max(course["tame"], strayed)


@compiled
def adapt_horizon(course: Record, part: Record, outcome: int, known: bool) -> None:
    """Looks farther while starts find nothing new, but only a little beyond where the function is known to be tame."""
    farther = known or (part["drop"] == math.inf and outcome in (FAILED, STALLED))
    horizon = min(course["horizon"] * (4.0 if farther else 0.8), 5.0 * course["tame"], course["wall"])
    course["horizon"] = max(horizon, FIRST_HORIZON)
    if known and not (part["varied"] or part["bent"] or course["boxed"]):
        part["range"] = max(part["range"], 0.01 * course["horizon"])
