"""The course of a regressed descent: what it does with each plan's answers, and what it plans next.

A fit costs far more than a call from Python, so the parts are compiled one by one, which takes half as long.
"""

import math

import numpy as np

from gradswarm.engine.descents.lanes import FAILED, GOING, RETURNED, SETTLED, STALLED, TIRED, Lanes, land
from gradswarm.engine.descents.regression import ending, opening
from gradswarm.engine.descents.regression.claims import Claims
from gradswarm.engine.descents.regression.frame import reshape
from gradswarm.engine.descents.regression.model import regress
from gradswarm.engine.descents.regression.planning import appraise, make_plan, survey
from gradswarm.engine.descents.regression.plans import ask, store, tell
from gradswarm.engine.descents.regression.priors import Priors
from gradswarm.engine.descents.regression.progress import judge, verdict
from gradswarm.engine.descents.regression.state import LANDING, OPENING, SHELF, STEPPING, Fit, Plan, Regression, Walk
from gradswarm.engine.descents.regression.steps import find_step
from gradswarm.engine.numerics.compiled import bind
from gradswarm.engine.numerics.random import Stream
from gradswarm.engine.protocol.ledger import NO_ANSWER, Ledger
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space


class Walker:
    """One lane's descents. It follows the contract in `lanes.py`, but needs no gradient at a start."""

    def __init__(
        self,
        state: Regression,
        fit: Fit,
        stream: Stream,
        ledger: Ledger,
        lanes: Lanes,
        space: Space,
        requests: Requests,
        index: int,
    ) -> None:
        samples = state.samples
        self._walks = state.walks
        self._walk = walk = Walk(*(array[index] for array in state.walks))
        self._plan = plan = Plan(*(array[index] for array in state.plans))
        self._fit = fit
        self._ledger = ledger
        self._space = space
        self._requests = requests
        self._index = index
        self._position = lanes.position[index]
        self._samples = samples
        self._noise = samples.noise
        self._record = walk.records[0]
        self._lane = lanes.records[index]
        self._sampling = samples.records[0]
        self._account = ledger.account[0]
        self._ask = bind(ask, walk.records, plan, requests, index)
        self._tell = bind(tell, walk.records, plan, samples, requests, lanes.records, index)
        self._judge = bind(judge, walk, plan, fit.vectors, space, ledger.account)
        self._regress = bind(regress, fit, walk, samples)
        self._read_model = (
            bind(survey, fit, walk),
            bind(find_step, fit, walk, space, ledger.account),
            bind(appraise, fit, walk),
        )
        self._verdict = bind(verdict, walk, lanes, index)
        self._make_plan = bind(make_plan, fit, walk, plan, samples.records, space, stream)
        self._reshape = bind(reshape, fit, walk)
        self._priors = Priors(walk, samples, self._account, self._lane)
        self._claims = Claims(fit, walk, samples, ledger, space, index)

    def advance(self) -> None:
        """Takes the lane's answers, and writes its next request unless it lands."""
        record = self._record
        if self._lane["age"] == 0:
            self._begin()
        elif self._tell():
            if record["stage"] == STEPPING:
                self._judge()
                self._step()
            elif record["stage"] == OPENING:
                self._open()
            else:
                self._land()
        self._ask()

    def _begin(self) -> None:
        """A start at the centre of a shelved walk takes that walk up again."""
        start = self._requests.points[self._index, 0]
        outputs = self._requests.all_outputs[self._index, 0]
        walks = self._walks
        self._lane["age"] = 1
        self._lane["cost"] += 1
        self._record["planned"] = self._record["sent"] = 0
        if self._sampling["leader"] == self._index:
            self._sampling["leader"] = -1
        for slot in range(-SHELF, 0):
            if walks.records[slot, 0]["rank"] < math.inf and np.array_equal(walks.centre[slot], start):
                for array in walks:
                    array[self._index] = array[slot]
                walks.records["rank"][slot] = math.inf
                return self._start_stepping()
        if not np.isfinite(outputs).all():
            self._lane["violation"], self._lane["value"] = NO_ANSWER
            return land(self._lane, FAILED, 0.0, 0.0)
        opening.begin(
            self._walk, self._plan, self._space, start, outputs, self._lane["radius"], self._sampling["random"]
        )
        store(self._samples, start, outputs, 1)
        if not self._record["planned"]:
            self._open()

    def _open(self) -> None:
        if not opening.review(self._walk, self._plan, self._space, self._priors.at_start(), self._record["answered"]):
            self._walk.centre[:] = self._walk.known
            self._start_stepping()

    def _start_stepping(self) -> None:
        self._walk.records[["stage", "turns", "pace", "idle", "calm", "mark"]] = STEPPING, 0, 0.0, 0.0, 0.0, math.inf
        self._walk.known[:] = self._walk.centre
        self._step()

    def _step(self) -> None:
        self._priors.impose()
        if not self._regress():
            return self._ask_centre(STALLED)
        for read in self._read_model:
            read()
        outcome = self._verdict()
        if len(self._noise) == 1:  # with constraints, a centre need not be feasible until it lands
            self._claims.make(fitted=True)
        self._record["room"] = room = self._sampling["deadline"] - self._account["evaluations"]
        if outcome in (SETTLED, STALLED) and self._sampling["spending"] and (self._walk.lower < self._walk.upper).any():
            outcome = GOING if room > 0 else outcome
        if outcome != GOING or room <= 0:
            return self._ask_centre(TIRED if outcome == GOING else outcome)
        self._make_plan()
        self._reshape()

    def _ask_centre(self, outcome: int) -> None:
        record = self._record
        if record["stage"] != LANDING:
            self._walk.records[["stage", "outcome", "turns"]] = LANDING, outcome, 0
        record["planned"] = record["repeats"] = 1
        self._plan.points[0] = self._walk.centre
        self._fit.strain[:] = 0.0  # no frame is reshaped by this fit, and the next must not be

    def _land(self) -> None:
        walk = self._walk
        outputs = self._plan.outputs[0]
        if ending.step_back(walk, outputs):
            return self._ask_centre(self._record["outcome"])
        if self._sampling["random"] and not self._record["turns"]:
            ending.overrule_chance(walk, outputs, self._noise)
        if len(outputs) > 1 and self._regress():
            self._read_model[0]()
            self._fit.strain[:] = 0.0
            if ending.mend(self._fit, walk, self._space, self._ledger, outputs, self._noise):
                return self._ask_centre(self._record["outcome"])
        ending.finish(walk, self._lane, self._ledger, outputs)
        self._position[:] = walk.centre
        if self._lane["violation"] == 0.0 and self._lane["outcome"] != RETURNED:
            self._claims.make(fitted=False)
            self._shelve()

    def _shelve(self) -> None:
        """In place of the worst, if it is better."""
        ranks = self._walks.records["rank"][-SHELF:, 0]
        if self._record["rank"] < ranks.max():
            slot = ranks.argmax() - SHELF
            for array in self._walks:
                array[slot] = array[self._index]
