"""Shares the cost among the moves by what each has lately earned."""

import math

import numpy as np

from gradswarm.engine.compiled import Records, compiled, record_type

FRESH, HOP, NUDGE, BLOCK, SWEEP, DIFFERENCE, BLEND, TREND, EVOLVE, SOFT = range(10)
OPEN, FINISH = 10, 11  # a round's first descent and its last ones, which are not chosen by share

SHARE = record_type(
    prior=np.float64,
    needs=np.int64,  # minima in the pool
    earned=np.float64,
    spent=np.float64,
    debt=np.float64,  # spent beyond its share
    share=np.float64,
    total=np.float64,
    wins=np.float64,
)


def new_shares(variables: int, differences: bool, evolves: bool) -> Records:
    shares = np.zeros(10, SHARE)
    shares["prior"] = [float(p) for p in ([1.8, 1.5, 0.15, 0.8, 1.3, 0.7, 0.15, 1.3, 4 if differences else 0.1, 0.0])]
    shares["prior"][EVOLVE] *= evolves
    shares["needs"][[DIFFERENCE, BLEND, TREND]] = 3, 3, 4
    return shares


@compiled
def choose(shares: Records, minima: int, evolving: bool, cost: float) -> int:
    """The usable move that is owed the most."""
    earned, spent = 1e-3, 1.0
    for move in range(len(shares)):
        earned, spent = earned + shares[move]["earned"], spent + shares[move]["spent"]
    chosen, least, total = FRESH, math.inf, 0.0
    for move in range(len(shares)):
        share = shares[move]
        merit = (share["earned"] / earned + 0.04) / (share["spent"] / spent + 0.04)
        usable = minima >= max(share["needs"], 1) and not (evolving and move == EVOLVE)
        share["share"] = share["prior"] * (0.15 + merit**2.5) if usable else 0.0
        total += share["share"]
    for move in range(len(shares)):
        share = shares[move]
        share["share"] /= max(total, 1e-300)
        due = (share["debt"] + 1.0 * cost) / share["share"]
        if share["share"] > 0.0 and due < least:
            chosen, least = move, due
    return chosen


@compiled
def charge(shares: Records, move: int, cost: float) -> None:
    shares[move]["debt"] += cost
    for other in range(len(shares)):
        shares[other]["debt"] -= cost * shares[other]["share"]


@compiled
def settle(shares: Records, move: int, cost: float, reward: float) -> None:
    for other in range(len(shares)):
        shares[other]["earned"] *= 1.0 - 0.01
        shares[other]["spent"] *= 1.0 - 0.01
    shares[move]["earned"] += reward
    shares[move]["spent"] += cost
    shares[move]["total"] += cost
    shares[move]["wins"] += reward
