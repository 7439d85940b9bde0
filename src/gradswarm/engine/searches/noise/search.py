"""Takes over the default search once its function has proved noisy. Until then it holds no state."""

import functools
import math

import numpy as np

from gradswarm.engine.descents.regression.plans import store
from gradswarm.engine.descents.regression.state import MOST_BATCH, capacity
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger, estimate
from gradswarm.engine.protocol.requests import Gradients, Reserve
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.noise import budget, choice, overview
from gradswarm.engine.searches.noise.detection import Look, Noise
from gradswarm.engine.searches.noise.stages import Stages
from gradswarm.engine.searches.noise.state import APPROACHING, EXPLORING, new_state
from gradswarm.engine.searches.prober import Prober, Script
from gradswarm.engine.searches.swarm.helm import Helm

ROUGH = 3.0  # the factor by which one measurement of the noise may well be off


def _enter_noise(ledger: Ledger, noise: Noise) -> None:
    account = ledger.account[0]
    account["noisy"] = True
    account["random"] = noise.random
    account["noise"] = account["error"] = noise.sizes[0]
    # No point meets a noisy equality more closely than its noise, nor a random inequality every time.
    loose = slice(1, None if noise.random else 1 + account["equalities"])
    ledger.tolerances[loose] = np.maximum(ledger.tolerances[loose], 3.0 * noise.sizes[loose])


class NoisySearch:
    """`workers` is the number of points that are worth evaluating at once, or 1 if that follows from the lanes."""

    def __init__(self, swarm: Helm, space: Space, ledger: Ledger, gradients: Gradients, workers: int) -> None:
        lanes = len(swarm.requests.wanted)
        self._differences = gradients in (Gradients.DIFFERENCES, Gradients.MIXED)
        modelled = len(space.free) * choice.can_regress(len(space.free), self._differences)
        self._reserve = Reserve(functools.partial(new_state, lanes, modelled, len(ledger.best_outputs)))
        self.state = (self._reserve,)
        self._swarm = swarm
        self._space = space
        self._ledger = ledger
        self._breadth = workers if workers > 1 else lanes

    @functools.cached_property
    def _stages(self) -> Stages:
        return Stages(self._reserve.tree, self._swarm, self._space, self._ledger, self._differences)

    @property
    def look(self) -> Look:
        """Only differences are upset by jumps. They stall on them in the end, but a short run cannot wait for that."""
        if not self._differences:
            return Look.BRIEF
        if self._ledger.account["noisy"][0]:
            return Look.AGAIN
        return Look.CLOSE if self._swarm.has_stalled() else Look.WARY

    @property
    def precision(self) -> float:
        """Of the values, as floating-point numbers."""
        noisy = self._ledger.account["noisy"][0]
        return float((self._reserve.tree.records["precision"] if noisy else self._swarm.requests.precision)[0])

    def adopt(self, noise: Noise, x: Floats) -> bool:
        """Takes in the first measurement of the noise, made at `x`. Returns whether the search begins again there."""
        record = self._reserve.tree.records[0]
        regressed = choice.should_regress(noise, len(x), self._differences)
        record["precision"] = self.precision
        _enter_noise(self._ledger, noise)
        self._plan_sampling(noise)
        if noise.random and regressed:
            self._ledger.account["estimated"] = True
            estimate(self._ledger, self._space, x, noise.outputs)
        slight = choice.is_slight(self._ledger, self._swarm)
        if not slight:
            self._stages.descents.restart(x, regressed)
        approach = choice.should_approach(noise, len(x), self._ledger.account[0]["max_evals"])
        if approach and record["regressed"] and len(self._swarm.requests.wanted) == 1:
            record["stage"] = APPROACHING
            record["mark"] = math.inf
        self.remeasure(noise)
        return not slight

    def _plan_sampling(self, noise: Noise) -> None:
        records, (_, plans, samples), *_ = self._reserve.tree
        lanes = records["lanes"] = min(len(plans.points), math.ceil(self._breadth / MOST_BATCH))
        sampling = samples.records[0]
        sampling["random"] = noise.random
        sampling["grainy"] = noise.grainy
        sampling["batch"] = min(math.ceil(self._breadth / lanes), MOST_BATCH)
        sampling["capacity"] = capacity(len(self._space.free), noise.random)
        sampling["leader"] = -1
        sampling["best"] = math.inf
        sampling["level"] = noise.outputs[0]
        samples.noise[:] = noise.sizes
        records["level"] = noise.outputs[0]

    def remeasure(self, noise: Noise) -> None:
        """A regressed descent's own estimate is the finer one, and stands unless it is far off."""
        account = self._ledger.account[0]
        size = self._reserve.tree.regression.samples.records["local"] = noise.sizes[0]
        if not (self._reserve.tree.records[0]["regressed"] and size / ROUGH < account["noise"] < ROUGH * size):
            account["noise"] = account["error"] = size
            self._stages.descents.allow_for_noise()

    def look_over(self, prober: Prober) -> Script[None]:
        """Where a box has few variables and no constraints, chooses the first start, and keeps what it has seen."""
        record = self._reserve.tree.records[0]
        samples = self._reserve.tree.regression.samples
        account = self._ledger.account[0]
        if not (record["regressed"] and overview.suits(self._space) and len(samples.noise) == 1):
            return
        x = self._swarm.lanes.leader
        room, value = prober.keep([budget.search_end(account) - account["evaluations"], account["best"]])

        def offer(point: Floats, value: float, error: float) -> None:
            if account["random"]:
                account["error"] = error
                estimate(self._ledger, self._space, point, np.array([value]))

        seen = yield from overview.look_over(
            prober, self._space, x, value, samples.noise[0], room, self._breadth, offer
        )
        for point, value in zip(seen.points, seen.values[:, None], strict=True):
            store(samples, point, value, 1)
        if seen.rugged:
            record["narrow"] = True
            record["stage"] = EXPLORING
        self._swarm.reopen(seen.start)

    def advance(self) -> int:
        return self._stages.advance()
