"""The default search once a function has proved noisy: it explores, holds a contest, and estimates the answer.

The moves and rounds are the swarm's own. Its descents are regressed ones or, where gradients are given or the
variables are many, the usual ones with their precision set to the noise.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import DESCENDING, IDLE, Lanes
from gradswarm.engine.descents.regression.plans import store
from gradswarm.engine.descents.regression.state import (
    MOST_BATCH,
    MOST_VARIABLES,
    capacity,
    new_fit,
    new_regression,
)
from gradswarm.engine.descents.regression.state import Regression as RegressionState
from gradswarm.engine.numerics.compiled import Floats, Records, bind, record_type
from gradswarm.engine.protocol.ledger import Ledger, best_point, estimate
from gradswarm.engine.protocol.requests import NEVER, Gradients, Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.noise import budget, overview
from gradswarm.engine.searches.noise.contest import Contest, ContestState
from gradswarm.engine.searches.noise.detection import Noise
from gradswarm.engine.searches.noise.repeats import Repeats, new_repeats, repeat
from gradswarm.engine.searches.prober import Prober, Script
from gradswarm.engine.searches.swarm.minima import depth_at
from gradswarm.engine.searches.swarm.moves.table import EVOLVE, SWEEP
from gradswarm.engine.searches.swarm.search import SwarmSearch
from gradswarm.engine.searches.swarm.steer import steer

EXPLORING, CONTESTING, ESTIMATING = range(3)
RUNNING = int(Status.RUNNING)
MOST_LANES = 8
MOST_GUIDED = 20  # variables; up to this many, regression on a random function's values beats its given gradient
MOST_PLAIN = 16  # beyond this, differences beat regression on a solver's error, unless there are constraints
NARROW = 0.2  # of a first descent's usual radius
LONG = 100  # evaluations for each variable, after which a search counts as long
SLIGHT = 1e-3  # of the spread of the minima found,
FEW = 2  # if there are more than these
AMPLE = (500, 20_000)  # evaluations for each variable: a limit that the user has set, with room for the usual plan
FAINT = 1e-5  # of the best value, or of the gain so far
COARSEST = 1e-2  # precision

STAGE = record_type(
    stage=np.int64,
    regressed=np.bool_,
    lanes=np.int64,  # in use
    narrow=np.bool_,  # the next descent is to stay in the basin that the overview has chosen
    status=np.int64,  # that the run is to end with
)


class NoisyState(NamedTuple):
    records: Records  # (1,)
    regression: RegressionState
    contest: ContestState
    repeats: Repeats


class NoisySearch:
    """`workers` is the number of points that are worth evaluating at once, or 1 if that follows from the lanes."""

    def __init__(self, swarm: SwarmSearch, space: Space, ledger: Ledger, gradients: Gradients, workers: int) -> None:
        d = len(space.free)
        lanes = len(swarm.requests.wanted)
        outputs = len(ledger.best_outputs)
        self._differences = gradients in (Gradients.DIFFERENCES, Gradients.MIXED)
        modelled = d if d <= (MOST_VARIABLES if self._differences else MOST_GUIDED) else 0
        regression = new_regression(min(lanes, MOST_LANES), modelled, outputs)
        self._sampling = regression.samples.records[0]
        self._contest = Contest(swarm, space, ledger, self._sampling, modelled)
        self.state = NoisyState(np.zeros(1, STAGE), regression, self._contest.state, new_repeats(outputs))
        self._modelled = modelled > 0
        self._constrained = outputs > 1
        self._swarm = swarm
        self._space = space
        self._ledger = ledger
        self._requests = swarm.requests
        self._breadth = workers if workers > 1 else lanes
        self._record = self.state.records[0]
        self._account = ledger.account[0]
        self._bound: tuple[Callable[[], bool], Callable[[], int]] | None = None

    @property
    def regressed(self) -> bool:
        return bool(self._record["regressed"])

    @property
    def wants_a_close_look(self) -> bool:
        """Only differences are upset by jumps, and a mere balk is too common to be worth many evaluations."""
        return self._differences and self._swarm.state.steering.course["stalled"][0]

    def adopt(self, noise: Noise, x: Floats) -> bool:
        """Takes in the first measurement of the noise, made at `x`. Returns whether the search begins again there."""
        record = self._record
        ledger = self._ledger
        sampling = self._sampling
        plain = noise.grainy and not self._constrained and len(x) > MOST_PLAIN
        suited = noise.random or (self._differences and not plain)
        record["regressed"] = suited and self._modelled
        record["lanes"] = min(len(self.state.regression.plans.points), math.ceil(self._breadth / MOST_BATCH))
        sampling["random"] = self._account["random"] = noise.random
        sampling["grainy"] = noise.grainy
        sampling["batch"] = min(math.ceil(self._breadth / record["lanes"]), MOST_BATCH)
        sampling["capacity"] = capacity(len(x), noise.random)
        sampling["leader"] = -1
        sampling["best"] = math.inf
        self.state.regression.samples.noise[:] = noise.sizes
        self._account["noisy"] = True
        self._account["noise"] = self._account["error"] = noise.sizes[0]
        # No point meets a noisy equality more closely than its noise, nor a random inequality every time.
        loose = slice(1, None if noise.random else 1 + self._account["equalities"])
        ledger.tolerances[loose] = np.maximum(ledger.tolerances[loose], 3.0 * noise.sizes[loose])
        if noise.random and record["regressed"]:
            self._account["estimated"] = True
            estimate(ledger, self._space, x, noise.outputs)
        slight = self._is_slight(noise.sizes[0])
        if slight:
            record["regressed"] = False
        else:
            self._swarm.restart(x, watchful=not record["regressed"])
        if record["regressed"]:
            weights = self._swarm.state.steering.shares["weight"]
            weights[EVOLVE] *= 0.2  # a regressed descent already sees through noise, at far less cost
            weights[SWEEP] *= 3.0  # and costs so much that its start is worth choosing well
        self.remeasure(noise)
        return not slight

    def _is_slight(self, noise: float) -> bool:
        """Whether a repeatable error is best left to the usual descents, since the search has larger things to find."""
        account = self._account
        variables = len(self._space.free)
        if account["random"] or self._constrained or not account["improvements"]:
            return False
        size = max(abs(account["best"]), self._ledger.history[0, 1] - account["best"])
        if AMPLE[0] < account["max_evals"] / variables < AMPLE[1] and noise < FAINT * size:
            return True
        pool = self._swarm.state.steering.pool
        spread = depth_at(pool, pool.size[0] - 1) - depth_at(pool, 0) if pool.size[0] > FEW else 0.0
        return bool(account["evaluations"] > LONG * (variables + 1) and noise < SLIGHT * spread)

    def look_over(self, prober: Prober) -> Script[None]:
        """Where a box has few variables and no constraints, chooses the first start, and keeps what it has seen."""
        if not (self.regressed and overview.suits(self._space) and not self._constrained):
            return
        samples = self.state.regression.samples
        x = self._swarm.state.lanes.leader
        room, value = prober.keep(
            [budget.search_end(self._account) - self._account["evaluations"], self._account["best"]]
        )

        def offer(point: Floats, value: float, error: float) -> None:
            if self._account["random"]:
                self._account["error"] = error
                estimate(self._ledger, self._space, point, np.array([value]))

        seen = yield from overview.look_over(
            prober, self._space, x, value, samples.noise[0], room, self._breadth, offer
        )
        for point, value in zip(seen.points, seen.values[:, None], strict=True):
            store(samples, point, value, 1)
        self._record["narrow"] = seen.rugged
        self._swarm.reopen(seen.start)

    def remeasure(self, noise: Noise) -> None:
        """The usual descents size their differences and tolerances by the precision, which is a share of the value."""
        if not self._record["regressed"]:
            self._account["noise"] = self._account["error"] = noise.sizes[0]
            self._swarm.state.steering.course["blur"] = 4.0 * noise.sizes[0]

    def advance(self) -> int:
        stage = self._record["stage"]
        if stage == ESTIMATING:
            return self._estimate()
        status = self._explore() if stage == EXPLORING else self._hold_contest()
        if self._record["stage"] != ESTIMATING and self._account["random"]:
            reached = self._account["best"] + 2.0 * self._account["error"] <= self._account["target"]
            if reached and self._account["estimated"]:
                return self._conclude(Status.TARGET)
            if self._account["evaluations"] + self._next_batch() > budget.search_end(self._account):
                return self._conclude(Status.MAX_EVALS)
        return status

    def _next_batch(self) -> int:
        differences = 2 * len(self._space.free) * (self._differences and not self.regressed)
        return int(self._requests.wanted.sum() + differences * np.count_nonzero(self._requests.wanted))

    def _entries(self) -> tuple[Callable[[], bool], Callable[[], int]]:
        """The regressed descent and the steering, for the lanes in use. The first call compiles the descent."""
        if self._bound is None:
            from gradswarm.engine.descents.regression.descent import Walker

            count = self._record["lanes"]
            steering = self._swarm.state.steering
            lanes = self._swarm.state.lanes
            lanes = Lanes._make(array[:count] for array in lanes)._replace(leader=lanes.leader, held=lanes.held)
            requests = Requests._make(array[:count] for array in self._requests)
            fit = new_fit(len(self._space.free), len(self._ledger.best_outputs))
            shared = (self.state.regression, fit, steering.stream, self._ledger, lanes, self._space, requests)
            walkers = [(Walker(*shared, index), lanes.records[index]) for index in range(count)]

            def descend() -> bool:
                for walker, lane in walkers:
                    if lane["phase"] == DESCENDING:
                        walker.advance()
                return any(lane["phase"] != DESCENDING for _, lane in walkers)

            self._bound = (
                descend,
                bind(
                    steer,
                    steering._replace(tasks=steering.tasks[:count]),
                    lanes,
                    self._space,
                    requests,
                    self._ledger.account,
                ),
            )
        return self._bound

    def _explore(self) -> int:
        account = self._account
        if not self._record["regressed"]:
            size = max(abs(account["best"]), account["noise"] / COARSEST, 1e-300)
            self._requests.precision[0] = max(account["noise"] / size, 1e-15)
            status = self._swarm.advance()
            return self._conclude(status) if status in (Status.CONVERGED, Status.UNCONFIRMED) else status
        descend, steer_lanes = self._entries()
        varied = self._swarm.state.steering.course["varied"][0]
        self._sampling["deadline"] = deadline = budget.exploration_end(account, len(self._space.free), varied)
        self._sampling["spending"] = False
        if not descend():
            return RUNNING
        if self._is_slight(account["noise"]):
            self._record["regressed"] = False
            self._swarm.restart(best_point(self._ledger, self._space), watchful=True)
            return RUNNING
        status = steer_lanes()
        self._requests.gradient_below[:] = NEVER
        if self._record["narrow"]:
            self._record["narrow"] = False
            self._swarm.state.lanes.records["radius"][0] *= NARROW
        if status in (Status.CONVERGED, Status.UNCONFIRMED):
            return self._begin_contest(status) if account["random"] else self._conclude(status)
        if account["evaluations"] < deadline or status not in (RUNNING, Status.BETWEEN_ROUNDS):
            return status
        lanes = self._swarm.state.lanes.records
        if not self._swarm.state.steering.pool.size[0] + self._swarm.state.steering.found.size[0]:
            return status  # there is nothing to hold a contest for
        unbegun = (lanes["phase"] != DESCENDING) | (lanes["age"] == 0)
        lanes["phase"][unbegun] = IDLE
        self._requests.wanted[unbegun] = 0
        return self._begin_contest(Status.MAX_EVALS) if unbegun.all() else RUNNING

    def _begin_contest(self, status: int) -> int:
        self._record["stage"] = CONTESTING
        self._record["status"] = status
        spend_all = status == Status.MAX_EVALS
        self._contest.begin(budget.contest_end(self._account, len(self._space.free), self._constrained, spend_all))
        return self._hold_contest()

    def _hold_contest(self) -> int:
        return self._conclude(self._record["status"]) if self._contest.advance(self._entries()[0]) else RUNNING

    def _conclude(self, status: int) -> int:
        """Idles the lanes. A random function's value is then measured afresh, having been chosen for being low."""
        record = self._record
        account = self._account
        self._swarm.state.lanes.records["phase"] = IDLE
        self._requests.wanted[:] = 0
        self._requests.known[:] = False
        self._requests.gradient_below[:] = NEVER
        record["stage"] = EXPLORING
        if not account["random"]:
            return RUNNING if status == Status.MAX_EVALS else status  # the little that is left goes on exploring
        self.state.repeats.records[0] = budget.estimate_end(account, status == Status.MAX_EVALS), 0, 0.0
        record["stage"] = ESTIMATING
        record["status"] = status
        account["estimated"] = True
        return self._estimate()

    def _estimate(self) -> int:
        record = self._record
        account = self._account
        if not repeat(self.state.repeats, self._requests, self._space, self._ledger):
            return RUNNING
        record["stage"] = EXPLORING
        self._sampling["leader"] = -1
        if account["best"] <= account["target"]:
            return Status.TARGET
        if record["status"] == Status.TARGET:
            self._swarm.reopen(best_point(self._ledger, self._space))
            return RUNNING
        return int(record["status"])
