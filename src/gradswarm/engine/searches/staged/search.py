"""Decides what runs next: the preparation, the search, the watch for noise, the noisy search or the review."""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Integers, bind, call, entry
from gradswarm.engine.protocol.ledger import DOUBTED, EXCUSED, Ledger, believe_abyss
from gradswarm.engine.protocol.requests import Gradients, Search
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import RUNNING, Status
from gradswarm.engine.searches.check.abyss import is_harmless
from gradswarm.engine.searches.check.review import TAPE, Review, ReviewState
from gradswarm.engine.searches.noise.search import NoisySearch
from gradswarm.engine.searches.preparing import Preparation, prepare, tape_needed
from gradswarm.engine.searches.prober import Prober, Script, Tape
from gradswarm.engine.searches.staged import watch
from gradswarm.engine.searches.staged.mirages import Mirages
from gradswarm.engine.searches.swarm.helm import Helm

PREPARING, BEGINNING, SEARCHING, REVIEWING, MEASURING, LOOKING, NOISY, SOUNDING = range(8)
DISPELLED = -100  # what a script returns, in place of a status, once the search has begun again without a mirage


class StagedState(NamedTuple):
    stage: Integers  # (1,)
    status: Integers  # (1,) that the search last gave, or the review while its verdict waits
    paused: tuple[Any, ...]  # the requests that a measurement of noise has interrupted
    tape: Tape
    preparation: tuple[Any, ...]
    review: ReviewState
    search: tuple[Any, ...]
    noisy: tuple[Any, ...]


@entry
def _search_on(stage: Integers, advance: Any) -> int:
    return call(advance) if stage[0] == SEARCHING else Status.DEFERRED.value


class Staged:
    """Follows the `Search` protocol. `noisy` takes over if the function proves to be."""

    def __init__(
        self,
        search: Search,
        space: Space,
        ledger: Ledger,
        gradients: Gradients,
        rng: np.random.Generator,
        stop: bool,
        preparation: Preparation | None = None,
        noisy: NoisySearch | None = None,
        helm: Helm | None = None,
    ) -> None:
        self.requests = search.requests
        self.options = getattr(search, "options", "")
        self._search = search
        self._space = space
        self._ledger = ledger
        self._preparation = preparation
        self._noisy = noisy
        preparing = 0 if preparation is None else tape_needed(preparation)
        capacity = TAPE + 4 * len(space.free) + preparing + watch.tape_needed(space, ledger)
        self._prober = Prober(self.requests, capacity, rng)
        self._watch = watch.Watch(self._prober, space, ledger)
        self._mirages = None if helm is None else Mirages(self._prober, helm, space, ledger)
        self._review = Review(search, self._prober, space, ledger, gradients, stop)
        # Slight noise lets differences limp on for a long time, so it is looked for once the first have been taken.
        unaided = gradients == Gradients.DIFFERENCES and not (preparation and len(preparation.values))
        self._first_stage = BEGINNING if noisy is not None and unaided else SEARCHING
        self.state = StagedState(
            stage=np.array([PREPARING if preparing else self._first_stage]),
            status=np.array([RUNNING]),
            paused=self._watch.paused,
            tape=self._prober.tape,
            preparation=preparation or (),
            review=self._review.state,
            search=search.state,
            noisy=() if noisy is None else noisy.state,
        )
        self._stage = self.state.stage.data
        self.advance = bind(_search_on, self.state.stage, search.advance)
        self.findings = self._review.findings

    def follow_up(self, status: int) -> int:
        stage = self._stage[0]
        if stage == SEARCHING:
            self._interrupt(status)
        elif stage == BEGINNING:
            begun = self.requests.wanted.any()
            status = self._search.advance()
            if status == RUNNING and not begun:
                return status
            self._interrupt(Status.SUSPICIOUS if status == RUNNING else status)
        elif stage == NOISY and self._noisy is not None:
            status = self._noisy.advance()
            if status in (RUNNING, Status.MAX_EVALS, Status.TARGET):
                return status
            self._interrupt(status)
        verdict = self._prober.tick(self._script)
        return RUNNING if verdict is None else self._move_on(verdict)

    def _interrupt(self, status: int) -> None:
        self._stage[0] = REVIEWING
        if status == Status.SUSPICIOUS:
            self._stage[0] = MEASURING
            self._watch.pause()
        self.state.status[0] = status
        self.requests.wanted[:] = 0
        self.requests.known[:] = False

    def _script(self) -> Script[int]:
        stage = self._stage[0]
        if stage == SOUNDING and (yield from is_harmless(self._prober, self._space, self._ledger)):
            self._ledger.account["abyss"] = EXCUSED
            return int(self.state.status[0])
        if stage in (REVIEWING, MEASURING, SOUNDING) and (yield from self._dispel(stage)):
            self._review.forget()
            return DISPELLED
        if stage == SOUNDING:
            believe_abyss(self._ledger)
            return Status.UNBOUNDED
        if stage == REVIEWING:
            return (yield from self._review.judge(self.state.status.item()))
        if stage == PREPARING and self._preparation is not None:
            yield from prepare(self._prober, self._space, self._preparation)
        elif stage == MEASURING:
            return self._noisy is not None and (yield from self._watch.measure(self._noisy))
        elif self._noisy is not None:
            yield from self._noisy.look_over(self._prober)
        return RUNNING

    def _dispel(self, stage: int) -> Script[bool]:
        if self._mirages is None:
            return False
        if self._mirages.is_suspect(stage != REVIEWING) and (yield from self._mirages.dispel_lottery()):
            return True
        return stage == SOUNDING and not self._ledger.account["noisy"][0] and (yield from self._mirages.dispel_stairs())

    def _move_on(self, verdict: int) -> int:
        """From a stage whose script has ended. Only a review can end the run."""
        ended = self._stage[0]
        self._stage[0] = NOISY if self._ledger.account["noisy"][0] else SEARCHING
        if verdict == DISPELLED:
            return RUNNING
        if ended == PREPARING:
            self._stage[0] = self._first_stage
        elif ended == MEASURING and verdict:
            self._stage[0] = LOOKING
        elif ended == MEASURING:
            self._watch.resume()
        elif ended == REVIEWING and self._ledger.account["abyss"][0] == DOUBTED:
            self._stage[0] = SOUNDING
            self.state.status[0] = verdict
        elif ended in (REVIEWING, SOUNDING):
            return verdict
        return RUNNING
