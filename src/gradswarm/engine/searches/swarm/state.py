"""All that steering remembers."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.cma import Strategy, new_strategy
from gradswarm.engine.numerics.compiled import Floats, Records, record_type
from gradswarm.engine.numerics.differential import TRIAL, Population, new_population
from gradswarm.engine.numerics.random import Stream, new_stream
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.preparing import Starts
from gradswarm.engine.searches.swarm.minima import Minima, new_minima
from gradswarm.engine.searches.swarm.parts import Parts, new_parts
from gradswarm.engine.searches.swarm.shares import Move, new_shares

FIRST_RANGE = 0.07
FIRST_CAUTION = 32.0
FIRST_HORIZON = 3.0
WIDEST_HORIZON = 1e6
ELITE = 10  # the best minima of a round, which moves are rewarded for joining
MOST_EVOLVED = 100  # variables; beyond this, learning a covariance takes too long to pay
MOST_BRED_VARIABLES = 500  # and beyond this, a population takes too much memory
ROUGH = 0.3  # a function counts as rough, or as harsh, above this share of such descents
REPORTED = 32  # minima in the result

# The strategies that a round may commit to.
SWARMING = 0  # every move, from a fresh start
BREEDING = 1  # differential evolution, and then every move
RESTARTING = 2  # fresh starts alone
ONWARD = 3  # every move, from the best point. It is no independent start

COURSE = record_type(
    stop=np.bool_,  # end the run when rounds agree
    tol=np.float64,  # differences in value below this do not matter
    boxed=np.bool_,  # every variable is
    unaided=np.bool_,  # gradients come from differences, and there are no constraints
    planning=np.bool_,  # the limit on evaluations is the swarm's to share out
    # What the run has learnt.
    caution=np.float64,  # for `lanes.cannot_win`
    horizon=np.float64,  # how many natural sizes a draw may stray where there is no bound
    tame=np.float64,  # the farthest that one has strayed and found no wall
    wall=np.float64,  # the nearest at which one has found a wall, where the function may soon overflow
    stiffness=np.float64,  # the curvature at a recent minimum
    grain=np.float64,  # the least change that the values have been seen to resolve
    given=np.int64,  # starts of the user's that have been taken
    all_descents=np.int64,
    walled=np.bool_,  # it rises far above its minima between them
    # Noise.
    watchful=np.bool_,  # stalls are reported, at ever longer intervals
    stalled=np.bool_,  # some descent has
    balks=np.int64,
    stalls=np.int64,  # of descents that led their round
    next_stall=np.int64,  # to report
    suspicious=np.bool_,  # there is one to report
    blur=np.float64,  # a difference in depth that noise may cause, beyond any slack
    # This round.
    reopened=np.bool_,  # it is to begin at `lanes.leader`
    glancing=np.bool_,  # and with that one descent
    strategy=np.int64,
    bold=np.bool_,  # its descents take long steps, which may pass through walls
    brief=np.bool_,  # it ends after one descent
    began=np.int64,  # at this count of evaluations
    share=np.float64,  # its part's, of those that were then left
    breeding=np.bool_,
    heirs=np.int64,  # descents begun from what was bred
    opened=np.bool_,
    matched=np.bool_,  # it has reached the best depth of the run
    closing=np.bool_,
    moves=np.int64,
    cost=np.float64,
    stale=np.int64,  # moves since its best minimum was found
    barren=np.int64,  # moves since any minimum joined its pool
    clearance=np.float64,  # from its best minimum to the nearest other good one
    # Rounds so far.
    rounds=np.int64,
    violation=np.float64,  # with `best`, the grade of the best minimum
    best=np.float64,
    margin=np.float64,  # how much deeper it may be, and still be the same
)

TASK = record_type(
    move=np.int64,
    advance=np.float64,  # charged to the move before its cost was known
    parent_grade=(np.float64, 2),
    stride=np.float64,  # from the parent to the start
    turns=np.int64,  # of scouting left: candidates, variables to sweep, or evaluations
    lowest=(np.float64, 2),  # the best grade that scouting has seen
    block=np.int64,  # the number of variables in one
    variable=np.int64,  # being swept
    runner_up=(np.float64, 2),  # a sweep's best grade outside the parent's basin
)

TEST = record_type(  # of `moves/divide.py`; each count is of the first so many unplaced variables
    group=np.int64,  # the label being given out
    centre=np.float64,  # the value with nothing moved; NaN until it is known
    unplaced=np.int64,
    trying=np.int64,
    clear=np.int64,  # the group is independent of these
    tied=np.int64,  # and not of these; -1 until that is seen
    clearances=np.int64,
    felt=np.bool_,  # moving the group has changed the value
)

EVOLUTION = record_type(
    runs=np.int64,  # from fresh starts
    running=np.bool_,
    busy=np.bool_,  # a lane is taking a turn at it
    led=np.bool_,  # it has led the round
    informed=np.bool_,  # it has been near the round's best minimum, so it may not go on in the next round
    best=(np.float64, 2),  # grades: the best of this run,
    offered=(np.float64, 2),  # what that was when a descent last began from it,
    level=(np.float64, 2),  # and the lowest median of a generation
    levelled=np.int64,  # the generation that set it
)


class Evolution(NamedTuple):
    records: Records  # (1,)
    best: Floats  # (d,)
    strategy: Strategy


class Trend(NamedTuple):
    """Room for `moves/trend.py` to work; nothing here outlives a call."""

    offsets: Floats  # (capacity, d) of the minima from the best, in units of their typical distance
    kernel: Floats  # (capacity, capacity)
    columns: Floats  # (2, capacity) weights and squared lengths
    vectors: Floats  # (4, d)


def new_trend(capacity: int, variables: int) -> Trend:
    shapes = (capacity, variables), (capacity, capacity), (2, capacity), (4, variables)
    return Trend(*(np.zeros(shape) for shape in shapes))


class Steering(NamedTuple):
    course: Records  # (1,)
    stream: Stream
    tasks: Records  # (lanes,) the move that each is making
    shares: Records  # (moves,)
    pool: Minima  # this round's, some only roughly located
    found: Minima  # every round's feasible ones, for the result
    phases: Floats  # (d,) where each variable's sweep has got to, as a quantile
    given: Starts
    trend: Trend
    evolution: Evolution
    population: Population
    trials: Records  # (lanes, width) that are out
    parts: Parts
    test: Records  # (1,)


def new_steering(
    space: Space,
    moves: tuple[Move, ...],
    given: Starts,
    requests: Requests,
    differences: bool,
    stop: bool,
    tol: float,
    rng: np.random.Generator,
) -> Steering:
    course = np.zeros(1, COURSE)
    lanes, width = requests.points.shape[:2]
    d = len(space.free)
    unconstrained = requests.outputs.shape[1] == 1
    course["stop"] = stop
    course["tol"] = tol
    course["unaided"] = differences and unconstrained
    course["planning"] = True
    course["watchful"] = True
    course["next_stall"] = 1
    course["caution"] = FIRST_CAUTION
    course["horizon"] = FIRST_HORIZON
    course["wall"] = WIDEST_HORIZON
    course["violation"] = course["best"] = course["grain"] = np.inf
    room = max(2**20 // d, 4)
    capacity = min(max(8 * d, 32), 96, room)  # enough to fit a trend to
    evolved = d if d <= MOST_EVOLVED else 0
    return Steering(
        course=course,
        stream=new_stream(rng),
        tasks=np.zeros(lanes, TASK),
        shares=new_shares(moves, differences, bool(space.integer.any())),
        pool=new_minima(capacity, d),
        found=new_minima(min(REPORTED, room), d),
        phases=rng.random(d),
        given=given,
        trend=new_trend(capacity, d),
        evolution=Evolution(np.zeros(1, EVOLUTION), np.zeros(evolved), new_strategy(evolved)),
        population=new_population(d if d <= MOST_BRED_VARIABLES else 0),
        trials=np.zeros((lanes, width), TRIAL),
        parts=new_parts(d, unconstrained and width >= 3, FIRST_RANGE),
        test=np.zeros(1, TEST),
    )
