"""The traits that a move declares, and how the moves share the cost by what each has lately earned."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Record, Records, compiled, record_type

DOUBT = 0.04  # a move's record counts once it has had about this share of the cost
LEAST_EARNED = 0.5  # so that one lucky move does not take over
SHARPNESS = 2.5  # the power of its earnings per evaluation that a move's weight follows
LEAST_MERIT = 0.15  # keeps every move in use
FORGETTING = 0.005  # of the record, at each move


class Move(NamedTuple):
    name: str
    weight: float  # its share before anything is known. With none, only the course of a round calls for it
    needs: int = 1  # minima in the pool
    parent: bool = False  # it starts from a minimum picked for it
    fresh: bool = False  # it owes nothing to the minima found
    pulled: bool = False  # its descent begins under the spring of `pull.py`
    integers: bool = False  # it is used only where there are integers
    unaided: float | None = None  # its weight where a gradient costs many values, if that is another
    rough: float = 0.0  # what it adds to its weight where descents stall


SHARE = record_type(
    weight=np.float64,  # these six are from its `Move`
    needs=np.int64,
    parent=np.bool_,
    fresh=np.bool_,
    pulled=np.bool_,
    rough=np.float64,
    earned=np.float64,
    spent=np.float64,
    share=np.float64,
    debt=np.float64,  # spent beyond its share
)


def new_shares(moves: tuple[Move, ...], differences: bool, integers: bool) -> Records:
    rows = []
    for move in moves:
        weight = move.unaided if differences and move.unaided is not None else move.weight
        weight *= integers or not move.integers
        rows.append((weight, move.needs, move.parent, move.fresh, move.pulled, move.rough, 0, 0, 0, 0))
    return np.array(rows, SHARE)


@compiled
def choose(shares: Records, minima: int, barred: int, roughness: float, cost: float) -> int:
    """The usable move that would be the soonest paid for, if it cost `cost`."""
    earned = LEAST_EARNED
    spent = 1.0
    for move in range(len(shares)):
        earned += shares[move]["earned"]
        spent += shares[move]["spent"]
    total = 0.0
    for move in range(len(shares)):
        share = shares[move]
        merit = (share["earned"] / earned + DOUBT) / (share["spent"] / spent + DOUBT)
        weight = share["weight"] + share["rough"] * roughness
        share["share"] = (
            weight * (LEAST_MERIT + merit**SHARPNESS) if minima >= share["needs"] and move != barred else 0.0
        )
        total += share["share"]
    chosen = -1
    soonest = math.inf
    for move in range(len(shares)):
        share = shares[move]
        share["share"] /= total
        due = (share["debt"] + cost) / share["share"]
        if share["share"] > 0.0 and (chosen < 0 or due < soonest):
            chosen = move
            soonest = due
    return chosen


@compiled
def charge(shares: Records, move: int, cost: float) -> None:
    shares[move]["debt"] += cost
    for other in range(len(shares)):
        shares[other]["debt"] -= cost * shares[other]["share"]


@compiled
def settle(shares: Records, task: Record, cost: float, reward: float) -> None:
    """Ends a lane's move, part of whose cost has been charged in advance."""
    charge(shares, task["move"], cost - task["advance"])
    for other in range(len(shares)):
        shares[other]["earned"] *= 1.0 - FORGETTING
        shares[other]["spent"] *= 1.0 - FORGETTING
    shares[task["move"]]["earned"] += reward
    shares[task["move"]]["spent"] += cost
