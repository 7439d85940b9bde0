"""The evaluations and the time that all stages of one fit share."""

import contextlib
import math
from dataclasses import dataclass, field
from time import monotonic


class SpentError(Exception):
    """An optional stage would overrun the budget."""


def optional() -> contextlib.suppress:
    """For a refinement after the search. A limit or Ctrl-C skips it, and the fit is kept."""
    return contextlib.suppress(SpentError, KeyboardInterrupt)


@dataclass
class Budget:
    max_evals: int
    max_time: float | None = None
    evaluations: int = 0
    gradients: int = 0
    abandoned: int = 0  # calls that took too long
    reserved: int = 0  # evaluations kept back for later stages
    started: float = field(default_factory=monotonic)

    @property
    def left(self) -> int:
        return self.max_evals - self.reserved - self.evaluations

    @property
    def elapsed(self) -> float:
        return monotonic() - self.started

    @property
    def seconds_left(self) -> float:
        return math.inf if self.max_time is None else self.max_time - self.elapsed

    def abandon(self) -> None:
        self.abandoned += 1

    def check(self, evaluations: int) -> None:
        if evaluations > self.left or self.seconds_left < 0:
            raise SpentError

    def spend(self, evaluations: int) -> None:
        self.check(evaluations)
        self.evaluations += evaluations
