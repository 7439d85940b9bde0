"""A search with its preparation and its checks: of a given gradient early on, and of its answer."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Records, record_type
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import SINGLE, Findings, Gradients, Search
from gradswarm.engine.protocol.space import Space, to_scaled
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.check import gradient
from gradswarm.engine.searches.check.afar import look_afar
from gradswarm.engine.searches.check.hills import behind_hills
from gradswarm.engine.searches.check.nearby import NOISES, look_nearby
from gradswarm.engine.searches.noise import detection, overview
from gradswarm.engine.searches.noise.search import NoisySearch
from gradswarm.engine.searches.preparing import Preparation, prepare, tape_needed
from gradswarm.engine.searches.prober import Prober, Script, Tape

PREPARING, BEGINNING, SEARCHING, REVIEWING, MEASURING, LOOKING, NOISY = range(7)
RUNNING = int(Status.RUNNING)
MOST_APPEALS = 3  # times that a lower point may send the search back
LEAST_SIZE = 0.01  # a variable's size is its value, or this share of its natural size
STRAYED = 1e6  # natural sizes from the start, which is beyond any draw
LOST = 1e12  # and beyond this the rounding of x passes for noise, in which any slope would seem to have a minimum
ALLOWANCE = 0.015  # of the evaluations so far, for looking along single variables
TAPE = 2000  # numbers that the check of an answer may keep, beside the point
MOST_MINIMA = 32

REVIEW = record_type(
    stage=np.int64,
    status=np.int64,  # that the search gave
    unaudited=np.bool_,  # a given gradient has yet to be checked near the start
    appeals=np.int64,
    appealed=np.float64,  # the value that last sent the search back
    judged=np.float64,  # the best value when it was last checked
    sorted=np.bool_,  # `real` is known
)


class CheckedState(NamedTuple):
    records: Records  # (1,)
    tape: Tape
    preparation: tuple[Any, ...]
    sides: Floats  # (2, m) for `gradient`
    real: Flags  # (MOST_MINIMA,) by rank
    gradient: Floats  # (d,) at the answer; NaN until it is known
    paused: tuple[Any, ...]  # the requests that a measurement of noise has interrupted
    search: tuple[Any, ...]
    noisy: tuple[Any, ...]


class Checked:
    """Follows the `Search` protocol. `stop` is false if only a target or a limit is to end the run.

    `reopen` sends the search on from a lower point, if it can go on at all. `noisy` takes over if the
    function proves to be.
    """

    def __init__(
        self,
        search: Search,
        space: Space,
        ledger: Ledger,
        gradients: Gradients,
        rng: np.random.Generator,
        stop: bool,
        preparation: Preparation | None = None,
        reopen: Callable[[Floats], None] | None = None,
        noisy: NoisySearch | None = None,
    ) -> None:
        self.requests = search.requests
        self.options = getattr(search, "options", "")
        self._search = search
        self._advance = search.advance
        self._space = space
        self._ledger = ledger
        self._reopen = reopen
        self._stop = stop
        self._mixed = gradients == Gradients.MIXED
        self._given = gradients != Gradients.DIFFERENCES and not space.integer.all()
        self._preparation = preparation
        preparing = 0 if preparation is None else tape_needed(preparation)
        measuring = detection.MOST_POINTS * len(ledger.best_outputs) + overview.tape_needed(space)
        self._prober = Prober(self.requests, TAPE + len(space.free) + preparing + measuring, rng)
        self._noisy = noisy
        # Slight noise lets differences limp on for a long time, so it is looked for once the first have been taken.
        unaided = gradients == Gradients.DIFFERENCES and not (preparation and len(preparation.values))
        self._first_stage = BEGINNING if noisy is not None and unaided else SEARCHING
        self._pending = self._prober.overwritten()
        self.state = CheckedState(
            records=np.array(
                [(PREPARING if preparing else self._first_stage, RUNNING, self._given, 0, math.inf, math.inf, False)],
                REVIEW,
            ),
            tape=self._prober.tape,
            preparation=preparation or (),
            sides=np.zeros((2, len(ledger.best_outputs))),
            real=np.ones(MOST_MINIMA, bool),
            gradient=np.full(len(space.free), np.nan),
            paused=tuple(map(np.zeros_like, self._pending)),
            search=search.state,
            noisy=() if noisy is None else noisy.state,
        )
        self._review = self.state.records[0]
        self._stage = self.state.records["stage"].data

    def advance(self) -> int:
        stage = self._stage[0]
        if stage == SEARCHING:
            status = self._advance()
            if status == RUNNING:
                return status
            self._interrupt(status)
        elif stage == BEGINNING:
            begun = self.requests.wanted.any()
            status = self._advance()
            if status == RUNNING and not begun:
                return status
            self._interrupt(Status.SUSPICIOUS if status == RUNNING else status)
        elif stage == NOISY and self._noisy is not None:
            status = self._noisy.advance()
            if status in (RUNNING, Status.MAX_EVALS, Status.TARGET):
                return status
            self._interrupt(status)
        scripts = {PREPARING: self._prepare, REVIEWING: self._judge, MEASURING: self._measure, LOOKING: self._look_over}
        verdict = self._prober.tick(scripts[self._stage[0]])
        if verdict is None:
            return RUNNING
        if verdict == Status.SUSPICIOUS:  # it was a false alarm
            for pending, paused in zip(self._pending, self.state.paused, strict=True):
                pending[...] = paused
            verdict = RUNNING
        elif self._stage[0] in (PREPARING, MEASURING):
            self._stage[0] = LOOKING if self._stage[0] == MEASURING else self._first_stage
            return RUNNING
        self._stage[0] = NOISY if self._ledger.account["noisy"][0] else SEARCHING
        return verdict

    def _interrupt(self, status: int) -> None:
        self._stage[0] = MEASURING if status == Status.SUSPICIOUS else REVIEWING
        self._review["status"] = status
        for pending, paused in zip(self._pending, self.state.paused, strict=True):
            paused[...] = pending
        self.requests.wanted[:] = 0
        self.requests.known[:] = False

    def _measure(self) -> Script[int]:
        """Returns `SUSPICIOUS` if the search is to go on from where it was."""
        assert self._noisy is not None
        x = self._prober.keep(self._best_point())
        noise = yield from detection.measure_noise(self._prober, self._space, x, self._noisy.wants_a_close_look)
        if noise is None:
            return Status.SUSPICIOUS
        if self._ledger.account["noisy"][0]:
            self._noisy.remeasure(noise)
            return Status.SUSPICIOUS
        self._noisy.adopt(noise, x)
        return RUNNING

    def _look_over(self) -> Script[int]:
        assert self._noisy is not None
        yield from self._noisy.look_over(self._prober)
        return RUNNING

    def findings(self) -> Findings:
        found = self._search.findings()
        real = self.state.real[: len(found.values)] if self._review["sorted"] else found.settled
        if real is None:
            real = np.ones(len(found.values), bool)
        return found._replace(
            points=found.points[real], values=found.values[real], hits=found.hits[real], gradient=self.state.gradient
        )

    def _prepare(self) -> Script[int]:
        if self._preparation is not None:
            yield from prepare(self._prober, self._space, self._preparation)
        return RUNNING

    def _judge(self) -> Script[int]:
        """Between rounds it looks only for what makes more rounds pointless, and only if they have stopped agreeing."""
        review = self._review
        account = self._ledger.account[0]
        status = int(review["status"])
        verdict = RUNNING if status == Status.BETWEEN_ROUNDS else status
        violation, value = self._prober.keep([account["violation"], account["best"]])
        audit = review["unaudited"] and violation < math.inf and not account["random"]
        if audit and (yield from gradient.is_wrong_near_start(self._prober, self._space, self.state.sides)):
            return Status.WRONG_GRADIENT
        found = self._search.findings()
        doubted = verdict == RUNNING and self._stop and found.agreed == 1 < found.starts and value < review["judged"]
        if violation == 0.0 and (doubted or status in (Status.CONVERGED, Status.UNCONFIRMED)):
            verdict = yield from self._judge_best(found, value, verdict)
            review["judged"] = account["best"]
        review["unaudited"] &= not audit
        return verdict

    def _best_point(self) -> Floats:
        return to_scaled(self._space, self._ledger.best_x[self._space.free])

    def _judge_best(self, found: Findings, value: float, status: int) -> Script[int]:
        prober = self._prober
        space = self._space
        account = self._ledger.account[0]
        x = prober.keep(self._best_point())
        spent, precision = prober.keep([account["evaluations"], min(self.requests.precision[0], SINGLE)])
        shares = prober.generator().uniform(-0.5, 0.5, len(x))
        direction = ~space.integer * (shares + np.copysign(0.5, shares))
        sizes = np.maximum(abs(x), LEAST_SIZE) * direction

        if (
            self._given
            and not account["noisy"]
            and (yield from gradient.is_wrong_at(prober, space, self.state.sides, x, direction, self._mixed))
        ):
            return Status.WRONG_GRADIENT
        verdict, negligible = yield from look_nearby(prober, space, self._ledger, x, value, sizes, precision)
        if verdict == Status.NOT_A_MINIMUM or (verdict == Status.AT_EDGE and status != RUNNING):
            return verdict
        rounding = 100.0 * precision * abs(value) + NOISES * account["noise"]
        travelled = abs(x - space.start).max()
        strayed = travelled > STRAYED
        if account["noisy"] and travelled > LOST:
            return Status.UNBOUNDED
        if status == RUNNING and not strayed:
            return status
        if (yield from look_afar(prober, space, x, value, rounding, found.reach, ALLOWANCE * spent)):
            return Status.UNBOUNDED

        # The best point may be one that a probe has just found, or one that no descent ever followed up.
        together = not len(found.values) or abs(found.points[0] - x).max() < 1e-3 * max(1.0, abs(x).max())
        vouched = (
            value if together or strayed or self._reopen is None else min(found.values[0], self._review["appealed"])
        )
        if prober.keep([account["best"]])[0] < vouched - found.margin - negligible:
            return self._appeal(Status.UNBOUNDED if strayed else Status.NOT_A_MINIMUM)
        if status != RUNNING and not account["noisy"]:
            yield from self._describe(found, x)
        return status

    def _appeal(self, otherwise: Status) -> int:
        if self._reopen is None or self._review["appeals"] == MOST_APPEALS:
            return otherwise
        self._review["appeals"] += 1
        self._review["appealed"] = self._ledger.account["best"][0]
        self._reopen(self._best_point())
        return RUNNING

    def _describe(self, found: Findings, x: Floats) -> Script[None]:
        """Finds what the result says of an answer that stands: which minima are real, and the gradient."""
        real = yield from behind_hills(self._prober, self._space, found.points, found.values)
        self.requests.lengths[0] = np.maximum(abs(x), 0.3)
        yield from self._prober.probe(x, gradient=True)
        self.state.gradient[:] = np.where(self._space.integer, np.nan, self.requests.jacobians[0, 0])
        self.state.real[1 : len(real) + 1] = real
        self._review["sorted"] = True
