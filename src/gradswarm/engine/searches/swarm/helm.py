"""All that another search may ask of the swarm, or do to it. Nothing outside this folder reads steering's records."""

import math
from collections.abc import Callable

import numpy as np

from gradswarm.engine.descents.lanes import DESCENDING, IDLE, SETTLED, Lanes
from gradswarm.engine.numerics.compiled import Floats, Record, Records, bind
from gradswarm.engine.protocol.requests import NEVER, Requests, arrays_in
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.minima import Minima, admit, depth_at, find_twin, place, revise
from gradswarm.engine.searches.swarm.moves.table import EVOLVE, SWEEP
from gradswarm.engine.searches.swarm.parts import current
from gradswarm.engine.searches.swarm.search import SwarmSearch
from gradswarm.engine.searches.swarm.steer import steer

NEARBY = 1.0  # in natural sizes; within it, only their own reach makes two minima one
FEW = 2  # minima, whose spread says nothing


class Helm:
    """The lanes and requests follow the contracts in `lanes.py` and `requests.py`, so they are open to the caller."""

    def __init__(self, swarm: SwarmSearch) -> None:
        self.lanes = swarm.state.lanes
        self.requests = swarm.requests
        self.advance = swarm.advance
        self.reopen = swarm.reopen
        self.stream = swarm.state.steering.stream
        self._new_steering = swarm.new_steering
        self._steering = swarm.state.steering
        self._course = swarm.state.steering.course[0]

    def has_stalled(self) -> bool:
        return bool(self._course["stalled"])

    def has_landed(self) -> bool:
        return bool(self._course["all_descents"])

    def has_minimum(self) -> bool:
        return bool(self._steering.pool.size[0] + self._steering.found.size[0])

    def has_settled_at(self, value: float) -> bool:
        """Whether the leading descent, of this round or of the run, has converged as low."""
        sets = (self._steering.pool, self._steering.found)
        leaders = [minima.records[minima.order[0]] for minima in sets if minima.size[0]]
        return any(each["outcome"] == SETTLED and each["value"] - each["slack"] <= value for each in leaders)

    def has_many_minima(self) -> bool:
        return bool(current(self._steering.parts)["varied"])

    def spread(self) -> float:
        """Of the depths of this round's minima."""
        pool = self._steering.pool
        return depth_at(pool, pool.size[0] - 1) - depth_at(pool, 0) if pool.size[0] > FEW else 0.0

    def copy_best(self, into: Minima) -> None:
        """Fills `into` with the best minima of this round and of the earlier ones."""
        into.size[0] = 0
        for minima in (self._steering.pool, self._steering.found):
            for slot in minima.order[: min(minima.size[0], len(into.order))]:
                known = minima.records[slot]
                point = minima.points[slot]
                if admit(into, known):
                    place(into, find_twin(into, known, point, NEARBY, False), known, point)

    def feasible_minima(self) -> tuple[Floats, Floats]:
        """Their points and values, from this round and the earlier ones."""
        sets = [(minima, minima.order[: minima.size[0]]) for minima in (self._steering.pool, self._steering.found)]
        records = np.concatenate([minima.records[slots] for minima, slots in sets])
        points = np.concatenate([minima.points[slots] for minima, slots in sets])
        kept = records["violation"] == 0.0
        return points[kept], records["value"][kept]

    def report(self, minimum: Record, point: Floats) -> None:
        """Puts a feasible minimum in the result, in place of what was known of it."""
        found = self._steering.found
        rank = find_twin(found, minimum, point, NEARBY, False)
        if rank < 0:
            place(found, rank, minimum, point)
        else:
            revise(found, found.order[rank], minimum, point)

    def blur(self, depth: float) -> None:
        """Minima this close in depth are to count as equal."""
        self._course["blur"] = depth

    def restart(self, point: Floats, own_descents: bool) -> None:
        """Forgets all that the search has learnt, and begins again at `point`.

        Without its `own_descents`, it leaves the watch for noise and the sharing of the budget to the caller.
        """
        steering = self._steering
        fresh = self._new_steering(np.random.default_rng(steering.stream))
        fresh.course["watchful"] = fresh.course["planning"] = own_descents
        if not own_descents:
            fresh.shares["weight"][EVOLVE] *= 0.2  # a regressed descent already sees through noise, at far less cost
            fresh.shares["weight"][SWEEP] *= 3.0  # and costs so much that its start is worth choosing well
        steering.given.values[:] = np.nan  # one value is no longer all that a descent needs
        for (_, array), (_, anew) in zip(arrays_in(steering, ""), arrays_in(fresh, ""), strict=True):
            array[...] = anew
        self.lanes.records[:] = 0
        self.lanes.held[:] = False
        self.halt()
        self.reopen(point)

    def bind_steering(self, lanes: Lanes, space: Space, requests: Requests, account: Records) -> Callable[[], int]:
        """One tick of steering alone, over the first few lanes, whose descents the caller advances."""
        steering = self._steering._replace(tasks=self._steering.tasks[: len(lanes.records)])
        return bind(steer, steering, lanes, space, requests, account)

    def launch_thorough(self, point: Floats, radius: float) -> None:
        """Begins a descent on the first lane that steering is not to hear of."""
        lane = self.lanes.records[0]
        lane["phase"] = DESCENDING
        lane["age"] = 0
        lane["radius"] = radius
        lane["cutoff"] = lane["caution"] = math.inf
        lane["home"] = 0.0
        lane["thorough"] = True
        self.requests.points[0, 0] = point
        self.requests.wanted[0] = 1

    def wind_down(self) -> bool:
        """Calls off all that has not begun to descend. Returns whether that leaves every lane idle."""
        lanes = self.lanes.records
        unbegun = (lanes["phase"] != DESCENDING) | (lanes["age"] == 0)
        lanes["phase"][unbegun] = IDLE
        self.requests.wanted[unbegun] = 0
        return bool(unbegun.all())

    def halt(self) -> None:
        self.lanes.records["phase"] = IDLE
        self.requests.wanted[:] = 0
        self.requests.known[:] = False
        self.requests.gradient_below[:] = NEVER
