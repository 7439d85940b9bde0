"""What the driver needs of a back end, and what a back end is told about the user's function."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.problem.failures import Failures

Answer = Callable[[int, int], int]
"""`answer(first, count)` fills in rows of the batch, from `first`. It returns the first row still open."""


@dataclass(frozen=True)
class Objective:
    """The user's function. It returns one number, or m: residuals, or else the value followed by constraints."""

    fun: Callable[..., Any]
    jac: Callable[..., Any] | bool | str | None = None
    args: tuple[Any, ...] = ()
    vectorized: bool = False
    residuals: bool = False
    failures: Failures = field(default_factory=Failures)


class Evaluator(ABC):
    """Answers an engine's batches. The number of outputs is read from the batch."""

    gradients: Gradients
    batched = False  # many points cost little more than one
    lanes: int | None = None  # that suit this function, where the back end can see what it costs
    workers = 1  # points that are evaluated at once, each at full cost
    waits = False  # for other workers, so that an answer may fill in no row
    native: Callable[[], int] | None = None  # machine code that answers the batch last bound, as far as it says
    spent = 0  # evaluations that it took to set it up

    @abstractmethod
    def bind(self, batch: Batch) -> Answer: ...

    def fill_early(self, batch: Batch) -> list[int]:
        """Fills in and names the rows that were finished while an earlier one was still open."""
        return []

    def close(self) -> None:  # noqa: B027
        """Releases what `bind` started."""


def gradients_from(jac: Callable[..., Any] | bool) -> Gradients:
    return Gradients.SEPARATE if callable(jac) else Gradients.JOINT if jac else Gradients.DIFFERENCES


def batch_of(points: Floats, like: Batch) -> Batch:
    """A batch that no search asked for. It wants no derivatives."""
    tally = np.zeros_like(like.tally)
    tally["count"] = len(points)
    outputs = np.zeros((len(points), like.outputs.shape[1]))
    origins = np.zeros(len(points), like.origins.dtype)
    return like._replace(tally=tally, points=points.copy(), outputs=outputs, origins=origins)


def outputs_at(points: Floats, evaluator: Evaluator, like: Batch) -> Floats:
    batch = batch_of(points, like)
    answer = evaluator.bind(batch)
    row = 0
    while row < len(points):
        row = answer(row, len(points))
    return batch.outputs
