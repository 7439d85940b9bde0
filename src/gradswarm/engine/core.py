"""A search and its exchange, run in turn."""

from typing import Any, NamedTuple

from gradswarm.engine.numerics.compiled import bind
from gradswarm.engine.protocol.exchange import Batch, collect, issue, new_batch
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import Gradients, Requests, Search
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status

RUNNING = int(Status.RUNNING)


class State(NamedTuple):
    """Everything that a run remembers. Copying these arrays into a new engine's resumes the run exactly."""

    batch: Batch
    ledger: Ledger
    requests: Requests
    search: tuple[Any, ...]


class Engine:
    """Call `step`, answer `batch`, and repeat until `step` returns 0."""

    def __init__(self, search: Search, space: Space, ledger: Ledger, gradients: Gradients) -> None:
        self.search = search
        self.space = space
        self.ledger = ledger
        self.batch = new_batch(space, search.requests, gradients)
        self.state = State(self.batch, ledger, search.requests, search.state)
        self._status = ledger.account["status"].data  # a memoryview is the quickest way to read one number
        self._advance = search.advance
        self._collect = bind(collect, self.batch, space, search.requests, ledger)
        self._issue = bind(issue, self.batch, space, search.requests, ledger)

    @property
    def status(self) -> Status:
        return Status(self._status[0])

    @status.setter
    def status(self, status: Status) -> None:
        self._status[0] = int(status)

    def step(self) -> int:
        """Enters the answers to the last batch and fills the next. Returns its rows: 0 once the run is over."""
        status = self._status
        while True:
            if self._collect():
                outcome = self._advance()
                if outcome != RUNNING and status[0] == RUNNING:
                    status[0] = int(outcome)
            if status[0] != RUNNING:
                self.batch.tally[["count", "leading", "collected", "answered"]] = 0
                return 0
            if rows := self._issue():
                return rows

    def cut_short(self, answered: int) -> None:
        """Enters the rows below `answered`, which must be fewer than the batch has. The rest stay to be answered."""
        self.batch.tally["answered"] = answered
        self._collect()
