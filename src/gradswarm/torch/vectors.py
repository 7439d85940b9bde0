"""How biases, gains and scalars move: by Adam's step, with each number at its own scale."""

import math

import torch
from torch import Tensor

from gradswarm.torch import scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.moves import Step, pattern_share, steps_to_review

DAMPING = 1e-4  # share of the mean spread added to each, so that rounding noise is not amplified
CLIP = 1.5  # on a number over its spread, which is a few steps old
# `pattern` is each number's share of its tensor's power, and `squares` sums its gradients' since the last review.
OWN = ("pattern", "squares", "spread", "boost", "length")


def new_state(weights: Tensor) -> State:
    return {name: weights.new_zeros(weights.numel()) for name in OWN}


def damped(spread: Tensor) -> Tensor:
    return spread.add_(spread.mean(), alpha=DAMPING).clamp_(min=math.sqrt(whitening.TINY))


class Vectors:
    """Laid end to end. `own` is their joined state, `flat` their part of a bucket."""

    def __init__(self, sizes: list[int], own: dict[str, Tensor], flat: dict[str, Tensor]) -> None:
        self._own = own
        self._flat = flat
        self._members = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)).to(own["power"].device)

    def slope(self) -> Tensor:
        return torch.dot(self._own["spread"], self._own["length"])

    def steer(self, age: int, step: Step) -> None:
        """Turns the blended momentum into the retreat."""
        own = self._own
        flat = self._flat
        own["squares"].addcmul_(flat["gradient"], flat["gradient"])
        if steps := steps_to_review(age):
            self._review(age, steps, step)
        torch.div(flat["blend"], own["spread"], out=flat["retreat"]).clamp_(-CLIP, CLIP).mul_(own["length"]).mul_(
            step.size
        )

    def _review(self, age: int, steps: int, step: Step) -> None:
        own = self._own
        power = own["power"].index_select(0, self._members).clamp_(min=whitening.TINY)
        own["pattern"].lerp_(own["squares"].div_(power).div_(steps), pattern_share(age, steps))
        own["squares"].zero_()
        spread = damped(torch.sqrt(power.mul_(own["pattern"]), out=own["spread"]))
        scales.adapt(own["boost"], self._flat["momentum"].abs().div_(spread).mul_(step.fade), age, steps)
        scale = scales.scale_for(self._flat["weights"].abs(), scales.VECTOR_SCALE)
        torch.mul(scale, own["boost"].exp(), out=own["length"])
