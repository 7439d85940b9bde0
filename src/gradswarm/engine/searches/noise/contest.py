"""Spends a noisy run's last descents on the minima that could still be the lowest, and then on the winner."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import FAILED, LANDED
from gradswarm.engine.descents.regression.state import Samples
from gradswarm.engine.numerics.compiled import Records, record_type
from gradswarm.engine.protocol.ledger import Ledger, estimate
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.helm import Helm
from gradswarm.engine.searches.swarm.minima import Minima, new_minima, place, revise

CONTENDERS = 4
LUCK = 4.0  # times the noise
HEATS = 4  # descents for rival minima, which take half the contest at most

CONTEST = record_type(
    end=np.int64,  # the count of evaluations at which it does
    heat=np.int64,  # evaluations
    heats=np.int64,  # held so far; past `HEATS` once the winner's descent has begun
    contender=np.int64,  # the slot being descended from, or -1
)


class ContestState(NamedTuple):
    records: Records  # (1,)
    contenders: Minima


def new_contest(variables: int) -> ContestState:
    return ContestState(np.zeros(1, CONTEST), new_minima(CONTENDERS, variables))


class Contest:
    """One descent at a time, on the first lane. The samples' record sets their deadlines."""

    def __init__(self, state: ContestState, swarm: Helm, space: Space, ledger: Ledger, samples: Samples) -> None:
        self.state = state
        self._record = self.state.records[0]
        self._contenders = self.state.contenders
        self._swarm = swarm
        self._space = space
        self._ledger = ledger
        self._samples = samples
        self._sampling = samples.records[0]

    def begin(self, end: int) -> None:
        heat = (end - self._ledger.account["evaluations"][0]) // (2 * HEATS)
        self.state.records[0] = end, heat, 0 if heat > len(self._space.free) + 2 else HEATS, -1
        self._swarm.copy_best(self._contenders)
        if len(self._samples.noise) == 1 and self._contenders.size[0]:
            _enter_lowest_sample(self._contenders, self._samples)

    def advance(self, descend: Callable[[], bool]) -> bool:
        """One tick. Returns whether the winner is known."""
        record = self._record
        lanes = self._swarm.lanes
        lane = lanes.records[0]
        contenders = self._contenders
        if record["contender"] >= 0:
            descend()
            if lane["phase"] != LANDED:
                return False
            if lane["outcome"] != FAILED:
                revise(contenders, record["contender"], lane, lanes.position[0])
            if record["heats"] > HEATS:
                self._crown(contenders.order[0])
                return True
        slot = _least_tried_rival(contenders) if record["heats"] < HEATS else -1
        record["heats"] = record["heats"] + 1 if slot >= 0 else HEATS + 1
        record["contender"] = slot if slot >= 0 else contenders.order[0]
        contenders.records["tries"][record["contender"]] += 1
        spent = self._ledger.account["evaluations"][0]
        self._sampling["deadline"] = spent + record["heat"] if slot >= 0 else record["end"]
        self._sampling["spending"] = True
        self._swarm.launch_thorough(
            contenders.points[record["contender"]], contenders.records["reach"][record["contender"]]
        )
        return False

    def _crown(self, slot: int) -> None:
        """Makes the contest's winner the run's best minimum and, for a random function, its best point."""
        account = self._ledger.account[0]
        winner = self._contenders.records[slot]
        point = self._contenders.points[slot]
        if winner["violation"] > 0.0:
            return
        self._swarm.report(winner, point)
        if account["random"]:
            outputs = np.r_[winner["value"], np.zeros(len(self._ledger.best_outputs) - 1)]
            account["error"] = winner["error"]
            estimate(self._ledger, self._space, point, outputs)


def _enter_lowest_sample(contenders: Minima, samples: Samples) -> None:
    """If luck cannot explain its lead. A descent that takes ripples for noise may settle above what it has seen."""
    stored = samples.records[0]["stored"]
    luck = LUCK * samples.noise[0] / np.sqrt(samples.repeats[:stored])
    values = samples.outputs[:stored, 0] + luck
    entrant = contenders.records[contenders.order[0]].copy()
    if values.min(initial=math.inf) < entrant["value"]:
        lowest = values.argmin()
        entrant["value"] = values[lowest]
        entrant["slack"] = luck[lowest]
        entrant["reach"] = 0.0
        place(contenders, -1, entrant, samples.points[lowest])


def _least_tried_rival(contenders: Minima) -> int:
    """The slot of the least tried minimum that might be the lowest, or -1 if the leader has no rival."""
    slots = contenders.order[: contenders.size[0]]
    records = contenders.records[slots]
    alive = slots[records["value"] - records["slack"] <= records["value"][0]]
    return int(alive[contenders.records["tries"][alive].argmin()]) if len(alive) > 1 else -1
