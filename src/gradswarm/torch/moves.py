"""What every kind of parameter shares in a step: its instructions, and its calendar."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

MOMENTUM = 0.9
POWER_MEMORY = 0.95  # of a tensor's power, the mean squared length of its gradient
PATTERN_FADING = 4  # of how that power is spread over the tensor: what step s knew counts (s / t) ** 4 at step t
REVIEW = 10  # steps between updates of what changes slowly
YOUTH = 20  # steps in which nothing changes slowly


class Step(NamedTuple):
    """What one unit of parameters is told."""

    size: Tensor  # as a share of each one's scale; 0 if `spoilt`
    brake: Tensor  # from 0 to 1; it is lower the less batch noise there is
    pretrained: Tensor  # 1 or 0
    fade: Tensor  # below 1 as the gradients vanish, which they do steadily and yet ask for no boost
    restraint: Tensor  # a factor on the matrices' decay and caution
    spoilt: Tensor | None  # whether any gradient of the model is not finite; None if all are known to be
    typical_gradient: Tensor  # the mean over the model's tensors of each one's root mean square
    decay: float  # weight decay's share of each matrix, for a size and a brake of 1
    momentum: float

    def to(self, device: torch.device) -> "Step":
        return Step._make(value.to(device) if isinstance(value, Tensor) else value for value in self)


def steps_to_review(age: int) -> int:
    """How many steps a review at this age stands for, or 0 if none is due."""
    if age <= YOUTH:
        return 1
    return 0 if age % REVIEW else REVIEW


def newest_share(memory: float, age: int, steps: int = 1) -> float:
    """The weight of the last `steps` values in a running mean that has no bias towards its start."""
    return (1 - memory**steps) / (1 - memory**age)


def pattern_share(age: int, steps: int = 1) -> float:
    """The weight of the last `steps` gradients in the running pattern of a tensor's variance.

    Its memory grows with the run. A short one would forget a rare class or word between its visits, and then take the
    faint gradient of its absence for a strong one. The power's memory stays short, so that a spike is soon forgotten.
    """
    return min(newest_share(POWER_MEMORY, age, steps), PATTERN_FADING * steps / age)


def known_to_be_zero(value: Tensor) -> bool:
    """Whether work may be skipped for this value. Never on a GPU, where asking would mean waiting."""
    return value.is_cpu and not value.item()


def spoilage(value: Tensor) -> Tensor | None:
    """Whether the value is not finite, or None if that can be ruled out without waiting for a GPU."""
    return None if value.is_cpu and math.isfinite(value.item()) else value.isfinite().logical_not_()
