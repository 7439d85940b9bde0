"""Takes a noisy run through its stages: it approaches, explores, holds a contest, and estimates the answer."""

import numpy as np

from gradswarm.engine.protocol.ledger import Ledger, best_point
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import RUNNING, Status
from gradswarm.engine.searches.noise import budget
from gradswarm.engine.searches.noise.choice import is_slight
from gradswarm.engine.searches.noise.contest import Contest
from gradswarm.engine.searches.noise.descents import Descents
from gradswarm.engine.searches.noise.repeats import repeat
from gradswarm.engine.searches.noise.state import APPROACHING, CONTESTING, ESTIMATING, EXPLORING, NoisyState
from gradswarm.engine.searches.swarm.parts import current
from gradswarm.engine.searches.swarm.search import SwarmSearch

STOPPED = (Status.CONVERGED, Status.UNCONFIRMED)
STRETCH = 3  # steps of the approach, or so,
BRISK = 1500.0  # must gain this many times the noise


class Stages:
    def __init__(self, state: NoisyState, swarm: SwarmSearch, space: Space, ledger: Ledger, differences: bool) -> None:
        self.descents = Descents(state, swarm, space, ledger)
        self._sampling = state.regression.samples.records[0]
        self._contest = Contest(state.contest, swarm, space, ledger, state.regression.samples)
        self._repeats = state.repeats
        self._record = state.records[0]
        self._swarm = swarm
        self._space = space
        self._ledger = ledger
        self._account = ledger.account[0]
        self._differences = differences
        self._by_stage = {
            EXPLORING: self._explore,
            APPROACHING: self._approach,
            CONTESTING: self._hold_contest,
            ESTIMATING: self._estimate,
        }

    def advance(self) -> int:
        account = self._account
        stage = self._record["stage"]
        status = self._by_stage[stage]()
        if account["random"] and ESTIMATING not in (stage, self._record["stage"]):
            if account["best"] + 2.0 * account["error"] <= account["target"] and account["estimated"]:
                return self._conclude(Status.TARGET)
            if account["evaluations"] + self._next_batch() > budget.search_end(account):
                return self._conclude(Status.MAX_EVALS)
        return status

    def _next_batch(self) -> int:
        wanted = self._swarm.requests.wanted
        differences = 2 * len(self._space.free) * (self._differences and not self._record["regressed"])
        return int(wanted.sum() + differences * np.count_nonzero(wanted))

    def _approach(self) -> int:
        """One descent by differences, which hands over to regression once it slows down."""
        record = self._record
        account = self._account
        over = self.descents.advance_usual() != RUNNING or account["evaluations"] > budget.approach_end(account)
        over |= self._swarm.state.steering.course["all_descents"][0] > 0 or self._swarm.state.lanes.records["kinked"][0]
        if account["evaluations"] >= record["due"]:
            over |= record["mark"] - account["best"] < BRISK * account["noise"]
            record["mark"] = account["best"]
            record["due"] = account["evaluations"] + STRETCH * (len(self._space.free) + 2)
        if over:
            record["stage"] = EXPLORING
            self.descents.restart(best_point(self._ledger, self._space), regressed=True)
        return RUNNING

    def _explore(self) -> int:
        account = self._account
        steering = self._swarm.state.steering
        if not self._record["regressed"]:
            status = self.descents.advance_usual()
            return self._conclude(status) if status in STOPPED else status
        deadline = budget.exploration_end(account, len(self._space.free), current(steering.parts)["varied"])
        self._sampling["deadline"] = deadline
        self._sampling["spending"] = False
        if not self.descents.descend():
            return RUNNING
        if is_slight(self._ledger, steering.pool):
            self.descents.restart(best_point(self._ledger, self._space), regressed=False)
            return RUNNING
        status = self.descents.steer()
        if status in STOPPED:
            return self._begin_contest(status) if account["random"] else self._conclude(status)
        due = account["evaluations"] >= deadline and status in (RUNNING, Status.BETWEEN_ROUNDS)
        if not (due and steering.pool.size[0] + steering.found.size[0]):  # a contest needs a contender
            return status
        return self._begin_contest(Status.MAX_EVALS) if self.descents.wind_down() else RUNNING

    def _begin_contest(self, status: int) -> int:
        self._record["stage"] = CONTESTING
        self._record["status"] = status
        constrained = len(self._ledger.best_outputs) > 1
        spend_all = status == Status.MAX_EVALS
        self._contest.begin(budget.contest_end(self._account, len(self._space.free), constrained, spend_all))
        return self._hold_contest()

    def _hold_contest(self) -> int:
        return self._conclude(self._record["status"]) if self._contest.advance(self.descents.descend) else RUNNING

    def _conclude(self, status: int) -> int:
        """A random function's value is then measured afresh, having been chosen for being low."""
        record = self._record
        account = self._account
        self.descents.halt()
        record["stage"] = EXPLORING
        if not account["random"]:
            return RUNNING if status == Status.MAX_EVALS else status  # the little that is left goes on exploring
        self._repeats.records[0] = budget.estimate_end(account, status == Status.MAX_EVALS), 0, 0.0
        record["stage"] = ESTIMATING
        record["status"] = status
        account["estimated"] = True
        return self._estimate()

    def _estimate(self) -> int:
        record = self._record
        account = self._account
        if not repeat(self._repeats, self._swarm.requests, self._space, self._ledger):
            return RUNNING
        record["stage"] = EXPLORING
        self._sampling["leader"] = -1
        if account["best"] <= account["target"]:
            return Status.TARGET
        if record["status"] == Status.TARGET:
            self._swarm.reopen(best_point(self._ledger, self._space))
            return RUNNING
        return int(record["status"])
