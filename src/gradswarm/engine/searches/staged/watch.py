"""Breaks into a search to measure its function's noise, and puts its requests back after a false alarm."""

import numpy as np

from gradswarm.engine.protocol.ledger import Ledger, best_point
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.noise import detection, overview
from gradswarm.engine.searches.noise.search import NoisySearch
from gradswarm.engine.searches.prober import Prober, Script


def tape_needed(space: Space, ledger: Ledger) -> int:
    return detection.MOST_POINTS * len(ledger.best_outputs) + overview.tape_needed(space)


class Watch:
    def __init__(self, prober: Prober, space: Space, ledger: Ledger) -> None:
        self._prober = prober
        self._space = space
        self._ledger = ledger
        self._pending = prober.overwritten()
        self.paused = tuple(map(np.copy, self._pending))

    def pause(self) -> None:
        for pending, paused in zip(self._pending, self.paused, strict=True):
            paused[...] = pending

    def resume(self) -> None:
        for pending, paused in zip(self._pending, self.paused, strict=True):
            pending[...] = paused

    def measure(self, noisy: NoisySearch) -> Script[bool]:
        """Returns whether `noisy` begins the search again."""
        x = self._prober.keep(best_point(self._ledger, self._space))
        noise = yield from detection.measure_noise(self._prober, self._space, x, noisy.look, noisy.precision)
        if noise is None:
            return False
        if self._ledger.account["noisy"][0]:
            noisy.remeasure(noise)
            return False
        return noisy.adopt(noise, x)
