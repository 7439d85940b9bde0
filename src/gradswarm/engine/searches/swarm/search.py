"""The default method, as a `Search`."""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import PRUDENCE, SETTLED, Descent, Lanes, new_lanes
from gradswarm.engine.descents.quasi_newton.descent import QUASI_NEWTON
from gradswarm.engine.descents.threads import over_lanes
from gradswarm.engine.numerics.compiled import Floats, bind, call, entry
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import Findings, Gradients, new_requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import RUNNING
from gradswarm.engine.searches.preparing import Starts
from gradswarm.engine.searches.swarm.moves.table import MOVES
from gradswarm.engine.searches.swarm.parts import is_divided
from gradswarm.engine.searches.swarm.state import Steering, new_steering
from gradswarm.engine.searches.swarm.steer import steer

EXPLOSIVE = 1e3  # in natural sizes; a function with a wall this near grows faster than any modest power


class SwarmState(NamedTuple):
    lanes: Lanes
    descents: tuple[Any, ...]
    steering: Steering


def suggested_lanes(variables: int, batched: bool) -> int:
    """One lane spends the fewest evaluations. Where a batch costs little more than a point, more finish sooner."""
    return int(np.clip(2048 // variables, 1, 8)) if batched else 1


@entry
def _advance(descend: Any, steer: Any) -> int:
    return call(steer) if call(descend) else RUNNING


class SwarmSearch:
    def __init__(
        self,
        space: Space,
        ledger: Ledger,
        gradients: Gradients,
        rng: np.random.Generator,
        lanes: int,
        stop: bool,
        tol: float,
        given: Starts,
        descent: Descent = QUASI_NEWTON,
    ) -> None:
        d = len(space.free)
        differences = gradients == Gradients.DIFFERENCES
        self.requests = new_requests(lanes, int(np.clip(2**20 // (lanes * d), 2, 16)), d, descent.outputs, True)
        self.state = state = SwarmState(
            new_lanes(lanes, d),
            descent.new_state(lanes, d, int(np.count_nonzero(~space.integer)) if differences else 1, differences),
            new_steering(space, MOVES, given, self.requests, differences, stop, tol, rng),
        )
        self.new_steering = lambda rng: new_steering(space, MOVES, given, self.requests, differences, stop, tol, rng)
        self._descend = over_lanes(
            descent.advance, (state.descents, state.lanes, space, self.requests), lanes, d * descent.threaded
        )
        self._steer = bind(steer, state.steering, state.lanes, space, self.requests, ledger.account)
        self.advance = bind(_advance, self._descend, self._steer)

    def reopen(self, point: Floats, brief: bool = False) -> None:
        """After the run has stopped, begins another round at `point`. A `brief` one makes a single descent."""
        self.state.lanes.leader[:] = point
        self.state.steering.course["reopened"] = True
        self.state.steering.course["glancing"] = brief

    def findings(self) -> Findings:
        course = self.state.steering.course[0]
        found = self.state.steering.found
        parts = self.state.steering.parts
        judged = parts.records[1 : parts.division[0]["count"] + 1] if is_divided(parts) else parts.records[:1]
        slots = found.order[: found.size[0]]
        records = found.records[slots]
        settled = (records["outcome"] == SETTLED) | (records["hits"] > 1)
        settled[:1] = True
        findings = Findings(
            points=found.points[slots],
            values=records["value"] - PRUDENCE * records["error"],
            hits=records["hits"],
            starts=int(course["rounds"] + course["opened"]),
            descents=int(course["all_descents"]),
            agreed=int(judged["agreed"].min()),
            settled=settled,
            margin=float(course["margin"]),
        )
        return findings._replace(reach=course["wall"]) if course["wall"] < EXPLOSIVE else findings
