"""How biases, gains and scalars move: by Adam's step, with each number at its own scale."""

import math

import torch
from torch import Tensor

from gradswarm.torch import scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.moves import VARIANCE_MEMORY, Step, newest_share, steps_to_review

OWN = ("variance", "boost", "length")


def new_state(weights: Tensor) -> State:
    return {name: weights.new_zeros(weights.numel()) for name in OWN}


class Vectors:
    """Laid end to end. `own` is their joined state, `flat` their part of a bucket."""

    def __init__(self, own: dict[str, Tensor], flat: dict[str, Tensor]) -> None:
        self._own = own
        self._flat = flat

    def slope(self) -> Tensor:
        return torch.dot(self._own["variance"].sqrt(), self._own["length"])

    def steer(self, age: int, step: Step) -> None:
        """Turns `direction` from the blended momentum into the retreat for a size of 1."""
        own = self._own
        flat = self._flat
        spread = own["variance"].lerp_(flat["gradient"].square(), newest_share(VARIANCE_MEMORY, age)).sqrt()
        spread.add_(spread.mean(), alpha=whitening.DAMPING).clamp_(min=math.sqrt(whitening.TINY))
        if steps := steps_to_review(age):
            scales.adapt(own["boost"], flat["momentum"].abs().div_(spread), age, steps)
            scale = scales.scale_for(flat["weights"].abs(), scales.VECTOR_SCALE)
            torch.mul(scale, own["boost"].exp(), out=own["length"])
        flat["direction"].div_(spread).mul_(own["length"])
