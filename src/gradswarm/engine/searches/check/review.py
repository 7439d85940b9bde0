"""Judges a search between its rounds and at its end: a given gradient early on, and then its answer."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import STRAYED
from gradswarm.engine.numerics.compiled import Flags, Floats, Records, record_type
from gradswarm.engine.protocol.ledger import Ledger, best_point, estimate, is_near_fence, largest_violation
from gradswarm.engine.protocol.requests import SINGLE, Findings, Gradients, Search
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import RUNNING, Status
from gradswarm.engine.searches.check import gradient
from gradswarm.engine.searches.check.afar import look_afar, look_onward
from gradswarm.engine.searches.check.copies import Incumbent, prefer_nearer
from gradswarm.engine.searches.check.elsewhere import look_elsewhere
from gradswarm.engine.searches.check.grafts import look_at_grafts
from gradswarm.engine.searches.check.hills import behind_hills
from gradswarm.engine.searches.check.nearby import NOISES, is_at_noisy_edge, look_nearby
from gradswarm.engine.searches.prober import Prober, Script

MOST_APPEALS = 3  # times that a lower point may send the search back
LEAST_SIZE = 0.01  # a variable's size is its value, or this share of its natural size
LOST = 1e12  # natural sizes, beyond which the rounding of x passes for noise, and any slope seems to have a minimum
TRIFLE = 1e-3  # of the fall from the first value
ALLOWANCE = 0.015  # of the evaluations so far, for looking along single variables
TAPE = 5000  # numbers that the check of an answer may keep, beside the point and two more vectors
MOST_MINIMA = 32

REVIEW = record_type(
    unaudited=np.bool_,  # a given gradient has yet to be checked near the start
    appeals=np.int64,
    appealed=np.float64,  # the value that last sent the search back
    judged=np.float64,  # the best value when it was last checked
    ventured=np.bool_,  # a round has begun where the objective is lower, but the constraints are not met
    sorted=np.bool_,  # `real` is known
)


class ReviewState(NamedTuple):
    records: Records  # (1,)
    sides: Floats  # (2, m) for `gradient`
    real: Flags  # (MOST_MINIMA,) by rank
    gradient: Floats  # (d,) at the answer; NaN until it is known
    incumbent: Incumbent


class Review:
    """`stop` is false if only a target or a limit is to end the run."""

    def __init__(
        self,
        search: Search,
        prober: Prober,
        space: Space,
        ledger: Ledger,
        gradients: Gradients,
        stop: bool,
    ) -> None:
        self._search = search
        self._prober = prober
        self._space = space
        self._ledger = ledger
        self._reopen: Callable[..., None] | None = getattr(search, "reopen", None)  # from a lower point
        self._stop = stop
        self._mixed = gradients == Gradients.MIXED
        self._given = gradients != Gradients.DIFFERENCES and not space.integer.all()
        self.state = ReviewState(
            records=np.array([(self._given, 0, math.inf, math.inf, False, False)], REVIEW),
            sides=np.zeros((2, len(ledger.best_outputs))),
            real=np.ones(MOST_MINIMA, bool),
            gradient=np.full(len(space.free), np.nan),
            incumbent=Incumbent(space.x0.copy(), np.full(len(ledger.best_outputs), np.nan)),
        )
        self._review = self.state.records[0]

    def findings(self) -> Findings:
        found = self._search.findings()
        real = self.state.real[: len(found.values)] if self._review["sorted"] else found.settled
        if real is None:
            real = np.ones(len(found.values), bool)
        return found._replace(
            points=found.points[real], values=found.values[real], hits=found.hits[real], gradient=self.state.gradient
        )

    def judge(self, status: int) -> Script[int]:
        """Between rounds it looks only for what makes more rounds pointless, and only if they have stopped agreeing."""
        review = self._review
        account = self._ledger.account[0]
        verdict = RUNNING if status == Status.BETWEEN_ROUNDS else status
        self._prefer_nearer()
        violation, value = self._prober.keep([account["violation"], account["best"]])
        audit = review["unaudited"] and violation < math.inf and not account["random"]
        if audit and (yield from gradient.is_wrong_near_start(self._prober, self._space, self.state.sides)):
            return Status.WRONG_GRADIENT
        ended = status in (Status.CONVERGED, Status.UNCONFIRMED)
        improved = verdict == RUNNING and self._stop and value < review["judged"]
        if violation == 0.0 and (ended or improved):
            found = self._search.findings()
            if ended or found.agreed == 1 < found.starts:
                verdict = yield from self._judge_best(found, value, verdict)
                self._prefer_nearer()
                review["judged"] = account["best"]
        review["unaudited"] &= not audit
        return verdict

    def forget(self) -> None:
        """The best values that it has seen, which were not real."""
        self._review["appeals"] = 0
        self._review["appealed"] = self._review["judged"] = math.inf

    def _prefer_nearer(self) -> None:
        account = self._ledger.account[0]
        if not self._prober.replaying and account["violation"] == 0.0 and not account["noisy"]:
            prefer_nearer(self.state.incumbent, self._ledger, self._space)

    def _judge_best(self, found: Findings, value: float, status: int) -> Script[int]:
        prober = self._prober
        space = self._space
        account = self._ledger.account[0]
        x = prober.keep(best_point(self._ledger, self._space))
        spent, precision = prober.keep([account["evaluations"], min(self._prober.requests.precision[0], SINGLE)])
        shares = prober.generator().uniform(-0.5, 0.5, len(x))
        direction = ~space.integer * (shares + np.copysign(0.5, shares))
        sizes = np.maximum(abs(x), LEAST_SIZE) * direction

        if (
            self._given
            and not account["noisy"]
            and (yield from gradient.is_wrong_at(prober, space, self.state.sides, x, direction, self._mixed))
        ):
            return Status.WRONG_GRADIENT
        verdict, negligible, funnel = yield from look_nearby(prober, space, self._ledger, x, value, sizes, precision)
        if verdict == Status.NOT_A_MINIMUM or (verdict == Status.AT_EDGE and status != RUNNING):
            return verdict
        if status != RUNNING and prober.keep([account["fenced"] and is_near_fence(self._ledger, space)])[0]:
            return Status.UNBOUNDED
        holed = status != RUNNING and account["noisy"] and prober.keep([account["holed"]])[0]
        if holed and (yield from is_at_noisy_edge(prober, space, self._ledger, x, value)):
            return Status.AT_EDGE
        rounding = 100.0 * precision * abs(value) + NOISES * account["noise"]
        travelled = abs(x - space.start).max()
        strayed = travelled > STRAYED
        if account["noisy"] and travelled > LOST:
            return Status.UNBOUNDED
        if status == RUNNING and not strayed:
            return status
        if (yield from look_afar(prober, space, x, value, rounding, found.reach, ALLOWANCE * spent)):
            return Status.UNBOUNDED
        if len(found.values) > 1:
            yield from look_onward(prober, space, x)
        lead = None
        if status == Status.CONVERGED and self._reopen is not None and not account["noisy"]:
            lead = yield from look_elsewhere(prober, space, x, value, precision, found.reach, ALLOWANCE * spent)
            yield from look_at_grafts(prober, x, found.points, 0.5 * ALLOWANCE * spent)

        # The best point may be one that a probe has just found, or one that no descent ever followed up.
        together = not len(found.values) or abs(found.points[0] - x).max() < 1e-3 * max(1.0, abs(x).max())
        vouched = (
            value if together or strayed or self._reopen is None else min(found.values[0], self._review["appealed"])
        )
        best, first = prober.keep([account["best"], self._ledger.history[0, 1]])
        trifle = min(found.margin + negligible, funnel)
        if strayed:  # far down a valley, its walls and the rounding of x dwarf the whole fall
            trifle = min(trifle, TRIFLE * (first - value) + rounding, max(first - value, TRIFLE * rounding))
        if best < vouched - trifle:
            return self._appeal(Status.UNBOUNDED if strayed else Status.NOT_A_MINIMUM)
        if lead is not None and self._reopen is not None and not self._review["ventured"]:
            self._review["ventured"] = True
            self._reopen(lead, brief=True)
            return RUNNING
        if strayed and status == Status.CONVERGED and self._reopen is not None:
            # Descents that rounding halts, each elsewhere in an endless valley, are too vague to disagree.
            arrivals = found.hits[found.values <= value + found.margin + rounding].sum()
            status = status if arrivals > 1 else Status.UNCONFIRMED
        if status != RUNNING and not account["noisy"]:
            yield from self._describe(found, x)
            if together and len(found.values) and len(self._ledger.best_outputs) > 1:
                yield from self._settle(found.points[0], best + trifle)
        return status

    def _appeal(self, otherwise: Status) -> int:
        if self._reopen is None or self._review["appeals"] == MOST_APPEALS:
            return otherwise
        self._review["appeals"] += 1
        self._review["appealed"] = self._ledger.account["best"][0]
        self._reopen(best_point(self._ledger, self._space))
        return RUNNING

    def _describe(self, found: Findings, x: Floats) -> Script[None]:
        """Finds what the result says of an answer that stands: which minima are real, and the gradient."""
        real = yield from behind_hills(self._prober, self._space, found.points, found.values)
        self._prober.requests.lengths[0] = np.maximum(abs(x), 0.3)
        yield from self._prober.probe(x, gradient=True)
        self.state.gradient[:] = np.where(self._space.integer, np.nan, self._prober.requests.jacobians[0, 0])
        self.state.real[1 : len(real) + 1] = real
        self._review["sorted"] = True

    def _settle(self, landing: Floats, highest: float) -> Script[None]:
        """The lowest feasible point uses up the constraints' tolerance. The one where a descent ended seldom does."""
        outputs = self.state.sides[0]
        equalities = self._ledger.account["equalities"][0]
        _, value, _ = yield from self._prober.probe(landing, into=outputs)
        nearer = largest_violation(outputs, equalities) < largest_violation(self._ledger.best_outputs, equalities)
        if nearer and value <= highest:
            estimate(self._ledger, self._space, landing, outputs)
