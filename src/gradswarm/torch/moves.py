"""What every kind of parameter shares in a step: its instructions, and its calendar."""

from typing import NamedTuple

from torch import Tensor

MOMENTUM = 0.9
VARIANCE_MEMORY = 0.95
REVIEW = 5  # steps between updates of what changes slowly
YOUTH = 40  # steps in which nothing changes slowly


class Step(NamedTuple):
    """What the parameters of one group are told."""

    size: Tensor  # as a share of each one's scale
    shrinkage: Tensor  # weight decay's share of each matrix, for a size of 1
    finite: Tensor  # whether every gradient of the model is
    typical_gradient: Tensor  # the mean over the model's tensors of each one's root mean square
    momentum: float


def steps_to_review(age: int) -> int:
    """How many steps a review at this age stands for, or 0 if none is due."""
    if age <= YOUTH:
        return 1
    return 0 if age % REVIEW else REVIEW


def newest_share(memory: float, age: int, steps: int = 1) -> float:
    """The weight of the last `steps` values in a running mean that has no bias towards its start."""
    return (1 - memory**steps) / (1 - memory**age)
