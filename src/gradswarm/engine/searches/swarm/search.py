"""The default method, as a `Search`."""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import Descent, Lanes, new_lanes
from gradswarm.engine.descents.quasi_newton.descent import QUASI_NEWTON
from gradswarm.engine.descents.threads import over_lanes
from gradswarm.engine.numerics.compiled import bind
from gradswarm.engine.protocol.requests import Findings, Gradients, new_requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.audit import DONE, Audit, check_gradient, new_audit
from gradswarm.engine.searches.swarm.moves.table import MOVES
from gradswarm.engine.searches.swarm.state import Steering, new_steering
from gradswarm.engine.searches.swarm.steer import steer

RUNNING = int(Status.RUNNING)


class SwarmState(NamedTuple):
    lanes: Lanes
    descents: tuple[Any, ...]
    steering: Steering
    audit: Audit


def suggested_lanes(variables: int, batched: bool) -> int:
    """One lane spends the fewest evaluations. Where a batch costs little more than a point, more finish sooner."""
    return int(np.clip(2048 // variables, 1, 8)) if batched else 1


class SwarmSearch:
    def __init__(
        self,
        space: Space,
        gradients: Gradients,
        rng: np.random.Generator,
        lanes: int,
        stop: bool,
        descent: Descent = QUASI_NEWTON,
    ) -> None:
        d = len(space.free)
        differences = gradients == Gradients.DIFFERENCES
        self.requests = new_requests(lanes, int(np.clip(2**20 // (lanes * d), 2, 16)), d, descent.outputs)
        self.state = state = SwarmState(
            new_lanes(lanes, d),
            descent.new_state(lanes, d, int(np.count_nonzero(~space.integer)) if differences else 1, differences),
            new_steering(space, MOVES, lanes, differences, stop, rng),
            new_audit(space, rng, needed=not differences, outputs=descent.outputs),
        )
        self._space = space
        self._auditing = state.audit.records["stage"].data
        self._rounds = state.steering.course["rounds"].data
        self._descend = over_lanes(
            descent.advance, (state.descents, state.lanes, space, self.requests), lanes, d * descent.threaded
        )
        self._steer = bind(steer, state.steering, state.lanes, space, self.requests)

    def advance(self) -> int:
        if self._auditing[0] > 0:
            checked = check_gradient(self.state.audit, self._space, self.requests)
            stopped = self._rounds[0] > 1  # only a bowl's first round counts as several, and it was the last
            return Status.CONVERGED if checked == RUNNING and self._auditing[0] == DONE and stopped else checked
        if not self._descend():
            return RUNNING
        status = self._steer()
        if self._auditing[0] == 0 and self._rounds[0] and status <= Status.CONVERGED:  # the first round has ended
            return check_gradient(self.state.audit, self._space, self.requests)
        return status

    def findings(self) -> Findings:
        course = self.state.steering.course[0]
        found = self.state.steering.found
        slots = found.order[: found.size[0]]
        starts = int(course["rounds"] + course["opened"])
        records = found.records[slots]
        return Findings(
            found.points[slots],
            records["value"],
            records["hits"],
            starts,
            int(course["descents"]),
            int(course["agreed"]),
        )
