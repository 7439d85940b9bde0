"""All that steering remembers."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.compiled import Floats, Records, record_type
from gradswarm.engine.random import Stream, new_stream
from gradswarm.engine.swarm.evolution import Evolution, new_evolution
from gradswarm.engine.swarm.minima import Minima, new_minima
from gradswarm.engine.swarm.shares import new_shares
from gradswarm.engine.swarm.trend import Trend, new_trend

COURSE = record_type(
    stop=np.bool_,  # end the run when rounds agree
    differences=np.bool_,
    range=np.float64,  # of a hop, in each variable
    hops=np.int64,
    clearance=np.float64,  # from the leader to the nearest other minimum
    caution=np.float64,
    horizon=np.float64,  # how many natural sizes a fresh start may stray where there is no bound
    usual_cost=np.float64,  # of a move
    descents=np.int64,
    varied=np.bool_,  # more than one minimum has been seen
    evolving=np.bool_,  # a lane is running the evolution strategy
    evolved=np.bool_,  # the strategy's present run has led the round
    offered=np.float64,  # its best value when a descent last began from it
    # This round.
    opened=np.bool_,
    closing=np.bool_,
    moves=np.int64,
    barren=np.int64,
    drop=np.float64,
    cost=np.float64,
    stale=np.float64,  # moves since its best minimum was found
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
    pool: Minima  # this round's
    found: Minima  # every round's, for the result
    phases: Floats  # (d,) where each variable's sweep has got to, as a quantile
    trend: Trend
    evolution: Evolution


def new_steering(variables: int, differences: bool, stop: bool, rng: np.random.Generator) -> Steering:
    course = np.zeros(1, COURSE)
    course["stop"], course["differences"], course["best"] = stop, differences, np.inf
    course["range"], course["caution"], course["horizon"] = 0.07, 32.0, 3.0
    course["drop"] = np.inf
    room = max(2**20 // variables, 4)
    capacity = min(int(np.clip(8 * variables, 32, 96)), room)
    evolution = new_evolution(variables)
    shares = new_shares(variables, differences, evolves=len(evolution.mean) > 0)
    pool, found = new_minima(capacity, variables), new_minima(min(32, room), variables)
    return Steering(
        course, new_stream(rng), shares, pool, found, rng.random(variables), new_trend(capacity, variables), evolution
    )
