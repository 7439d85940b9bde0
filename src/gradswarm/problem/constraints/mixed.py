"""Given or automatic derivatives for some outputs, and finite differences for the others."""

import numpy as np

from gradswarm.engine.numerics.compiled import Flags
from gradswarm.engine.protocol.exchange import PROBE, Batch
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.problem.evaluator import Answer, Evaluator


class Mixed(Evaluator):
    """At a probe, only the constraints that lack derivatives run, so the objective's gradient is not wasted."""

    gradients = Gradients.MIXED

    def __init__(self, whole: Evaluator, lacking: Evaluator, left_out: Flags | None) -> None:
        """`left_out` marks the outputs of any constraints that `whole` cannot run."""
        self.whole = whole
        self.lacking = lacking
        self.left_out = left_out
        self.workers = whole.workers
        self.waits = whole.waits
        self.batched = whole.batched and lacking.batched

    def bind(self, batch: Batch) -> Answer:
        whole = self.whole.bind(batch)
        lacking = self.lacking.bind(batch)
        slots = batch.origins["slot"]

        def answer(first: int, count: int) -> int:
            probes = slots[first:count] == PROBE
            alike = int((probes != probes[0]).argmax()) or count - first
            if probes[0]:
                return lacking(first, first + alike)
            last = whole(first, first + alike)
            if self.left_out is not None:
                for row in range(first, last):
                    found = batch.outputs[row].copy()
                    lacking(row, row + 1)
                    np.copyto(batch.outputs[row], found, where=~self.left_out)
            return last

        return answer

    def close(self) -> None:
        self.whole.close()
        self.lacking.close()
