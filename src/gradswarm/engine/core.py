"""A search and its exchange, run in turn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Integers, Records, bind, call, entry, ready
from gradswarm.engine.protocol.exchange import Batch, collect, issue, new_batch
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import Gradients, Requests, Search
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import RUNNING, Status


class State(NamedTuple):
    """Everything that a run remembers. Copying these arrays into a new engine's resumes the run exactly."""

    batch: Batch
    ledger: Ledger
    requests: Requests
    search: tuple[Any, ...]


@entry
def _tick(collect: Any, advance: Any, issue: Any, accounts: Records, outcome: Integers) -> int:
    """Returns the rows of the next batch, or 0 if what the search has returned, or the status, needs attention."""
    outcome[0] = call(advance) if call(collect) else RUNNING
    return call(issue) if outcome[0] == RUNNING == accounts[0]["status"] else 0


@entry
def _sprint(tick: Any, collect: Any, answer: Any, tallies: Records) -> int:
    """Ticks until a batch is left unfinished, of which it enters what it can."""
    while True:
        rows = call(tick)
        if rows == 0:
            return rows
        tallies[0]["answered"] = call(answer)
        if tallies[0]["answered"] < rows:
            call(collect)
            return rows


class Engine:
    """Call `step`, answer the rows of `batch` from `collected` on, and repeat until `step` returns 0."""

    def __init__(self, search: Search, space: Space, ledger: Ledger, gradients: Gradients) -> None:
        self.search = search
        self.space = space
        self.ledger = ledger
        self.batch = new_batch(space, search.requests, gradients)
        self.state = State(self.batch, ledger, search.requests, search.state)
        self._status = ledger.account["status"].data  # a memoryview is the quickest way to read one number
        self._outcome = np.zeros(1, np.int64)
        self._follow_up = getattr(search, "follow_up", int)
        self._collect = bind(collect, self.batch, space, search.requests, ledger)
        self._issue = bind(issue, self.batch, space, search.requests, ledger)
        self._tick = bind(_tick, self._collect, search.advance, self._issue, ledger.account, self._outcome)
        self._proceed = ready(self._tick)
        ready(self._issue)

    @property
    def status(self) -> Status:
        return Status(self._status[0])

    @status.setter
    def status(self, status: Status) -> None:
        self._status[0] = int(status)

    def sprint_with(self, answer: Callable[[], int]) -> None:
        """From now on `step` has its batches answered by machine code, which returns the first row still open."""
        self._proceed = ready(bind(_sprint, self._tick, self._collect, answer, self.batch.tally))

    def step(self) -> int:
        """Enters the answers to the last batch and fills the next. Returns its rows: 0 once the run is over."""
        return self._proceed() or self._attend()

    def _attend(self) -> int:
        status = self._status
        while True:
            outcome = self._outcome.item()
            if outcome != RUNNING:
                outcome = self._follow_up(outcome)
            if status[0] == RUNNING:
                status[0] = int(outcome)
            if status[0] != RUNNING:
                self.batch.tally[["count", "leading", "collected", "answered"]] = 0
                return 0
            if rows := self._issue() or self._proceed():
                return rows

    def cut_short(self, answered: int) -> None:
        """Enters the rows below `answered`, which must be fewer than the batch has. The rest stay to be answered."""
        self.batch.tally["answered"] = answered
        self._collect()
