"""Runs the swarm on a noisy function, with either kind of descent. Its moves and rounds are its own."""

import functools
from collections.abc import Callable

from gradswarm.engine.descents.lanes import DESCENDING, Lanes
from gradswarm.engine.descents.regression.descent import Walker
from gradswarm.engine.descents.regression.state import new_fit
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import NEVER, Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.noise.state import NoisyState
from gradswarm.engine.searches.swarm.helm import Helm

NARROW = 0.2  # of a first descent's usual radius
BLUR = 4.0  # times the noise; minima this close in depth are equal
COARSEST = 1e-2  # precision


class Descents:
    def __init__(self, state: NoisyState, swarm: Helm, space: Space, ledger: Ledger) -> None:
        self._state = state
        self._record = state.records[0]
        self._swarm = swarm
        self._space = space
        self._ledger = ledger

    def restart(self, x: Floats, regressed: bool) -> None:
        self._record["regressed"] = regressed
        self._swarm.restart(x, own_descents=not regressed)
        self.allow_for_noise()

    def allow_for_noise(self) -> None:
        """A regressed descent lands with an error of its own."""
        if not self._record["regressed"]:
            self._swarm.blur(BLUR * self._ledger.account[0]["noise"])

    def advance_usual(self) -> int:
        """One tick. The usual descents size their differences and tolerances by the precision, a share of the value."""
        account = self._ledger.account[0]
        size = max(abs(account["best"]), account["noise"] / COARSEST, 1e-300)
        self._swarm.requests.precision[0] = max(account["noise"] / size, 1e-15)
        return self._swarm.advance()

    def descend(self) -> bool:
        """One tick of the regressed descents. Returns whether any lane is left to `steer`."""
        lanes = self._lanes.records
        for index, walker in enumerate(self._walkers):
            if lanes[index]["phase"] == DESCENDING:
                walker.advance()
        return any(lanes[index]["phase"] != DESCENDING for index in range(len(lanes)))

    def steer(self) -> int:
        status = self._steer()
        self._swarm.requests.gradient_below[:] = NEVER
        if self._record["narrow"]:
            self._record["narrow"] = False
            self._lanes.records["radius"][0] *= NARROW
        return status

    @functools.cached_property
    def _lanes(self) -> Lanes:
        """Those that regressed descents use."""
        lanes = self._swarm.lanes
        used = Lanes._make(array[: self._record["lanes"]] for array in lanes)
        return used._replace(leader=lanes.leader, held=lanes.held)

    @functools.cached_property
    def _requests(self) -> Requests:
        return Requests._make(array[: self._record["lanes"]] for array in self._swarm.requests)

    @functools.cached_property
    def _walkers(self) -> list[Walker]:
        fit = new_fit(len(self._space.free), len(self._ledger.best_outputs))
        stream = self._swarm.stream
        shared = (self._state.regression, fit, stream, self._ledger, self._lanes, self._space, self._requests)
        return [Walker(*shared, index) for index in range(self._record["lanes"])]

    @functools.cached_property
    def _steer(self) -> Callable[[], int]:
        return self._swarm.bind_steering(self._lanes, self._space, self._requests, self._ledger.account)
