"""Takes a noisy run through its stages: it approaches, explores, holds a contest, and estimates the answer."""

import numpy as np

from gradswarm.engine.protocol.ledger import Ledger, best_point
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import RUNNING, Status
from gradswarm.engine.searches.noise import budget, challenge
from gradswarm.engine.searches.noise.choice import is_slight
from gradswarm.engine.searches.noise.contest import Contest
from gradswarm.engine.searches.noise.descents import Descents
from gradswarm.engine.searches.noise.repeats import repeat
from gradswarm.engine.searches.noise.state import (
    APPROACHING,
    CHALLENGING,
    CONTESTING,
    ESTIMATING,
    EXPLORING,
    SCREENING,
    NoisyState,
)
from gradswarm.engine.searches.swarm.helm import Helm

STOPPED = (Status.CONVERGED, Status.UNCONFIRMED)
SCREENING_ROOM = 4  # times its cost, among the evaluations kept for the estimate
ENDING = (SCREENING, CHALLENGING, ESTIMATING)
AFFORDABLE = 400  # evaluations, after which the noise may be measured again, and each time that they have doubled
FALLEN = 30.0  # times the noise
STRETCH = 3  # steps of the approach, or so,
BRISK = 1500.0  # must gain this many times the noise


class Stages:
    def __init__(self, state: NoisyState, swarm: Helm, space: Space, ledger: Ledger, differences: bool) -> None:
        self.descents = Descents(state, swarm, space, ledger)
        self._samples = state.regression.samples
        self._sampling = state.regression.samples.records[0]
        self._contest = Contest(state.contest, swarm, space, ledger, state.regression.samples)
        self._bouts = state.bouts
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
            SCREENING: self._screen,
            CHALLENGING: self._challenge,
            ESTIMATING: self._estimate,
        }

    def advance(self) -> int:
        account = self._account
        stage = self._record["stage"]
        status = self._by_stage[stage]()
        if account["random"] and stage not in ENDING and self._record["stage"] not in ENDING:
            if account["best"] + 2.0 * account["error"] <= account["target"] and account["estimated"]:
                return self._conclude(Status.TARGET)
            if account["evaluations"] + self._next_batch() > budget.search_end(account):
                return self._conclude(Status.MAX_EVALS)
        if status == RUNNING and self._is_stale():
            self._record["level"] = account["best"]
            self._record["measured"] = account["evaluations"]
            return Status.SUSPICIOUS
        return status

    def _is_stale(self) -> bool:
        """Whether a repeatable noise was measured far above the best minimum. It often shrinks with the value."""
        account = self._account
        if account["random"] or account["evaluations"] < max(AFFORDABLE, 2 * self._record["measured"]):
            return False
        fallen = self._record["level"] - account["best"] > FALLEN * self._sampling["local"]
        return bool(fallen and self._record["stage"] == EXPLORING and self._swarm.has_minimum())

    def _next_batch(self) -> int:
        wanted = self._swarm.requests.wanted
        differences = 2 * len(self._space.free) * (self._differences and not self._record["regressed"])
        return int(wanted.sum() + differences * np.count_nonzero(wanted))

    def _approach(self) -> int:
        """One descent by differences, which hands over to regression once it slows down."""
        record = self._record
        account = self._account
        over = self.descents.advance_usual() != RUNNING or account["evaluations"] > budget.approach_end(account)
        over |= self._swarm.has_landed() or self._swarm.lanes.records["kinked"][0]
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
        if not self._record["regressed"]:
            status = self.descents.advance_usual()
            return self._conclude(status) if status in STOPPED else status
        deadline = budget.exploration_end(account, len(self._space.free), self._swarm.has_many_minima())
        self._sampling["deadline"] = deadline
        self._sampling["spending"] = False
        if not self.descents.descend():
            return RUNNING
        if is_slight(self._ledger, self._swarm):
            self.descents.restart(best_point(self._ledger, self._space), regressed=False)
            return RUNNING
        status = self.descents.steer()
        if status in STOPPED:
            return self._begin_contest(status) if account["random"] else self._conclude(status)
        due = account["evaluations"] >= deadline and status in (RUNNING, Status.BETWEEN_ROUNDS)
        if not (due and self._swarm.has_minimum()):  # a contest needs a contender
            return status
        return self._begin_contest(Status.MAX_EVALS) if self._swarm.wind_down() else RUNNING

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
        self._swarm.halt()
        record["stage"] = EXPLORING
        if not account["random"]:
            return RUNNING if status == Status.MAX_EVALS else status  # the little that is left goes on exploring
        end = budget.estimate_end(account, status == Status.MAX_EVALS)
        self._repeats.records[0] = end, 0, 0.0
        record["stage"] = ESTIMATING
        record["status"] = status
        account["estimated"] = True
        requests = self._swarm.requests
        room = self._room_after_bout()
        if room < 0 or not challenge.is_possible(self._samples, requests):
            return self._estimate()
        if room < SCREENING_ROOM * len(self._samples.lows):
            return self._issue_challenge()
        challenge.screen(self._samples, requests)
        record["stage"] = SCREENING
        return RUNNING

    def _room_after_bout(self) -> int:
        return int(self._repeats.records[0]["end"] - self._account["evaluations"] - budget.VERY_FEWEST - challenge.COST)

    def _screen(self) -> int:
        challenge.take_screening(self._samples, self._swarm.requests)
        return self._issue_challenge()

    def _issue_challenge(self) -> int:
        if not challenge.has_challenger(self._samples, self._space, self._ledger):
            self._record["stage"] = ESTIMATING
            return self._estimate()
        self._record["stage"] = CHALLENGING
        self._bouts.fill(0)
        challenge.issue(self._samples, self._swarm.requests, self._space, self._ledger)
        return RUNNING

    def _challenge(self) -> int:
        """A search that has stopped by itself, well above a point that it has seen, begins again from there."""
        record = self._record
        ring = self._samples, self._swarm.requests, self._space, self._ledger
        outcome = challenge.decide(self._bouts[0], *ring, last=self._room_after_bout() < 0)
        if outcome == challenge.UNDECIDED:
            challenge.issue(*ring)
            return RUNNING
        if outcome == challenge.ROUTED and record["status"] in STOPPED:
            record["stage"] = EXPLORING
            record["narrow"] = True
            self._sampling["leader"] = -1
            self.descents.restart(best_point(self._ledger, self._space), regressed=True)
            return RUNNING
        record["stage"] = ESTIMATING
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
