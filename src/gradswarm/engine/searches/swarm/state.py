"""All that steering remembers."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.cma import Evolution, new_evolution
from gradswarm.engine.numerics.compiled import Floats, Records, record_type
from gradswarm.engine.numerics.random import Stream, new_stream
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.minima import Minima, new_minima
from gradswarm.engine.searches.swarm.shares import new_shares
from gradswarm.engine.searches.swarm.trend import Trend, new_trend

FIRST_RANGE = 0.07
FIRST_CAUTION = 32.0
FIRST_HORIZON = 3.0
WIDEST_HORIZON = 1e6
ELITE = 10  # the best minima of a round, which moves combine and are rewarded for joining
REPORTED = 32  # minima in the result

COURSE = record_type(
    stop=np.bool_,  # end the run when rounds agree
    boxed=np.bool_,  # every variable has both bounds
    # What the run has learnt.
    range=np.float64,  # the standard deviation of a hop, in each variable
    hops=np.int64,
    caution=np.float64,  # for `lanes.cannot_win`
    horizon=np.float64,  # how many natural sizes a draw may stray where there is no bound
    tame=np.float64,  # the farthest that one has strayed and found no wall
    wall=np.float64,  # the nearest at which one has found a wall, where the function may soon overflow
    stiffness=np.float64,  # the curvature at a recent minimum
    usual_cost=np.float64,  # of a move
    roughness=np.float64,  # the share of recent descents, among those not cut short, that stalled
    drop=np.float64,  # the least that a fresh descent has gained: the size of the function's relief
    descents=np.int64,
    fresh=np.int64,  # those of them that began at a fresh start
    varied=np.bool_,  # more than one minimum has been seen
    # The evolution strategy's present run.
    evolving=np.bool_,  # a lane is running it
    evolved=np.bool_,  # it has led the round
    offered=np.float64,  # its best value when a descent last began from it
    # This round.
    opened=np.bool_,
    closing=np.bool_,
    moves=np.int64,
    cost=np.float64,
    stale=np.int64,  # moves since its best minimum was found
    barren=np.int64,  # moves since any minimum joined its pool
    clearance=np.float64,  # from its best minimum to the nearest other good one
    # Rounds so far.
    rounds=np.int64,
    agreed=np.int64,  # rounds that ended at the best depth
    best_round=np.int64,  # the first of them
    best=np.float64,
    best_slack=np.float64,
)


class Steering(NamedTuple):
    course: Records  # (1,)
    stream: Stream
    shares: Records  # (moves,)
    pool: Minima  # this round's, some only roughly located
    found: Minima  # every round's, for the result
    phases: Floats  # (d,) where each variable's sweep has got to, as a quantile
    trend: Trend
    evolution: Evolution


def new_steering(space: Space, differences: bool, stop: bool, rng: np.random.Generator) -> Steering:
    course = np.zeros(1, COURSE)
    d = len(space.free)
    course[["stop", "range", "caution", "horizon"]] = stop, FIRST_RANGE, FIRST_CAUTION, FIRST_HORIZON
    course["boxed"] = np.isfinite(space.upper - space.lower).all()
    course["wall"] = WIDEST_HORIZON
    course["best"] = course["drop"] = np.inf
    room = max(2**20 // d, 4)
    capacity = min(max(8 * d, 32), 96, room)  # enough to fit a trend to
    return Steering(
        course=course,
        stream=new_stream(rng),
        shares=new_shares(differences, bool(space.integer.any())),
        pool=new_minima(capacity, d),
        found=new_minima(min(REPORTED, room), d),
        phases=rng.random(d),
        trend=new_trend(capacity, d),
        evolution=new_evolution(d),
    )
