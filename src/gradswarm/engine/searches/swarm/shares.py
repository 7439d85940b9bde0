"""Shares the cost among the moves by what each has lately earned."""

import math

import numpy as np

from gradswarm.engine.numerics.compiled import Records, compiled, record_type

HOP, SQUEEZE, NUDGE, BLOCK, SWEEP = range(5)  # these start from a parent
BLEND, TREND, EVOLVE, FRESH, INNER = range(5, 10)
OPEN = 10
FINISH = 11  # a round's first descent and its last ones, which are not chosen by share

# Each move's weight before anything is known, and the minima that it needs in the pool.
MOVES = {
    HOP: (1.2, 1),
    SQUEEZE: (0.6, 2),  # a hop whose descent is pulled
    NUDGE: (1.5, 1),  # used only where there are integers
    BLOCK: (0.8, 1),
    SWEEP: (1.3, 1),
    BLEND: (0.25, 3),
    TREND: (1.3, 4),
    EVOLVE: (0.02, 1),
    FRESH: (1.4, 0),
    INNER: (1.0, 0),
}
EVOLVE_UNAIDED = 1.5  # its weight where a gradient costs many values
EVOLVE_ROUGH = 6.0  # and what it gains where descents stall
DOUBT = 0.04  # a move's record counts once it has had about this share of the cost
LEAST_EARNED = 0.5  # so that one lucky move does not take over
SHARPNESS = 2.5  # the power of its earnings per evaluation that a move's weight follows
LEAST_MERIT = 0.15  # keeps every move in use
FORGETTING = 0.005  # of the record, at each move

SHARE = record_type(
    prior=np.float64,
    needs=np.int64,
    earned=np.float64,
    spent=np.float64,
    share=np.float64,
    debt=np.float64,  # spent beyond its share
)


def new_shares(differences: bool, integers: bool) -> Records:
    shares = np.array([(*MOVES[move], 0, 0, 0, 0) for move in range(OPEN)], SHARE)
    if differences and shares["prior"][EVOLVE]:
        shares["prior"][EVOLVE] = EVOLVE_UNAIDED
    shares["prior"][NUDGE] *= integers
    return shares


@compiled
def choose(shares: Records, minima: int, may_evolve: bool, roughness: float, cost: float) -> int:
    """The usable move that would be the soonest paid for, if it cost `cost`."""
    earned = LEAST_EARNED
    spent = 1.0
    total = 0.0
    for move in range(len(shares)):
        earned = earned + shares[move]["earned"]
        spent = spent + shares[move]["spent"]
    for move in range(len(shares)):
        share = shares[move]
        merit = (share["earned"] / earned + DOUBT) / (share["spent"] / spent + DOUBT)
        prior = share["prior"]
        if move == EVOLVE:
            prior = prior + EVOLVE_ROUGH * roughness if may_evolve and prior > 0.0 else 0.0
        share["share"] = prior * (LEAST_MERIT + merit**SHARPNESS) if minima >= share["needs"] else 0.0
        total += share["share"]
    chosen = FRESH
    soonest = math.inf
    for move in range(len(shares)):
        share = shares[move]
        share["share"] /= max(total, 1e-300)
        due = (share["debt"] + cost) / share["share"]
        if share["share"] > 0.0 and due < soonest:
            chosen = move
            soonest = due
    return chosen


@compiled
def charge(shares: Records, move: int, cost: float) -> None:
    shares[move]["debt"] += cost
    for other in range(len(shares)):
        shares[other]["debt"] -= cost * shares[other]["share"]


@compiled
def settle(shares: Records, move: int, cost: float, advance: float, reward: float) -> None:
    """Ends a move, of whose cost `advance` has been charged already."""
    charge(shares, move, cost - advance)
    for other in range(len(shares)):
        shares[other]["earned"] *= 1.0 - FORGETTING
        shares[other]["spent"] *= 1.0 - FORGETTING
    shares[move]["earned"] += reward
    shares[move]["spent"] += cost
