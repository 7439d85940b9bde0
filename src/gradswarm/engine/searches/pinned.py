"""The search for a problem with nothing to vary."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Integers
from gradswarm.engine.protocol.requests import Findings, new_requests
from gradswarm.engine.protocol.status import Status


class PinnedState(NamedTuple):
    asked: Integers  # (1,)


class PinnedSearch:
    """Evaluates the only point there is."""

    def __init__(self, outputs: int = 1) -> None:
        self.requests = new_requests(1, 1, 0, outputs)
        self.state = PinnedState(np.zeros(1, np.int64))

    def advance(self) -> int:
        if self.state.asked[0]:
            violation = self.requests.violations[0, 0]
            return (
                Status.CONVERGED if violation == 0 else Status.INFEASIBLE if violation < np.inf else Status.NOT_FINITE
            )
        self.state.asked[0] = self.requests.wanted[0] = 1
        return Status.RUNNING

    def findings(self) -> Findings:
        values = self.requests.values[0][np.isfinite(self.requests.values[0])]
        return Findings(np.zeros((len(values), 0)), values, np.ones(len(values), np.int64), 1, 0)
