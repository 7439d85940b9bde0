"""The default method, as a `Search`."""

import math
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import DESCENDING, PRUDENCE, SETTLED, Descent, Lanes, new_lanes
from gradswarm.engine.descents.quasi_newton.descent import QUASI_NEWTON
from gradswarm.engine.descents.threads import over_lanes
from gradswarm.engine.numerics.compiled import Floats, bind, call, entry
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import Findings, Gradients, arrays_in, new_requests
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
        self._new_steering = lambda rng: new_steering(space, MOVES, given, self.requests, differences, stop, tol, rng)
        self._descend = over_lanes(
            descent.advance, (state.descents, state.lanes, space, self.requests), lanes, d * descent.threaded
        )
        self._steer = bind(steer, state.steering, state.lanes, space, self.requests, ledger.account)
        self.advance = bind(_advance, self._descend, self._steer)

    def reopen(self, point: Floats) -> None:
        """After the run has stopped, begins another round at `point`."""
        self.state.lanes.leader[:] = point
        self.state.steering.course["reopened"] = True

    def restart(self, point: Floats, watchful: bool) -> None:
        """Forgets all that the search has learnt, which noise has made worthless, and begins again at `point`."""
        steering = self.state.steering
        fresh = self._new_steering(np.random.default_rng(steering.stream))
        fresh.course["watchful"] = fresh.course["planning"] = watchful
        steering.given.values[:] = np.nan  # one value is no longer all that a descent needs
        for (_, array), (_, anew) in zip(arrays_in(steering, ""), arrays_in(fresh, ""), strict=True):
            array[...] = anew
        self.state.lanes.records[:] = 0
        self.state.lanes.held[:] = False
        self.requests.wanted[:] = 0
        self.requests.known[:] = False
        self.reopen(point)

    def launch_thorough(self, point: Floats, radius: float) -> None:
        """Begins a descent on the first lane that steering is not to hear of."""
        lane = self.state.lanes.records[0]
        lane["phase"] = DESCENDING
        lane["age"] = 0
        lane["radius"] = radius
        lane["cutoff"] = lane["caution"] = math.inf
        lane["home"] = 0.0
        lane["thorough"] = True
        self.requests.points[0, 0] = point
        self.requests.wanted[0] = 1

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
