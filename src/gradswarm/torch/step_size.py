"""The one step size of a run, in units of each tensor's scale. All of it stays on the device.

The step is the smaller of two bounds, times a brake:

- What the loss has fallen so far, over the slope. This is Polyak's step with the fall standing in for the distance to
  the optimum, as the paper uses MaxLoss. It keeps the step small on a pretrained model.
- A ceiling that warms up and then falls with the steps. It starts lower for a model of unusually small weights,
  which may be meant to be small, as a sine network's are. It rises to the usual one if gradients agree with the moves.

The brake tightens while each gradient points back against the last move, and lets go otherwise.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

CEILING = 0.2
WARM_UP = 20  # steps
PLATEAU = 50  # steps before the ceiling starts to fall in earnest
GAIN = 3.5  # Polyak steps
FLOOR = 1e-3  # the step before there is any progress to go by
BOUNCE = 0.035  # batch noise alone gives an agreement above -0.03; bouncing across a valley, -0.1 or less
BRAKE_RATE = 0.04
TIGHTEST = -12.0  # logarithm of the brake, from which it lets go within a few hundred steps
SMALLNESS_POWER = 0.8
LOWEST_CEILING = 0.05  # as a share of the usual one
AGREED = 0.2  # agreement above which a lowered ceiling rises
RISE_RATE = 0.5
LONG_RUN = 1000  # steps; after them, decay fades as 1 / steps and the ceiling falls only as their fourth root


class Pace(NamedTuple):
    """Scalars that carry over from step to step. They change in place."""

    allowed: Tensor  # the bound that progress sets
    fall: Tensor  # of the loss, integrated from gradients
    greatest_fall: Tensor
    log_brake: Tensor
    reach: Tensor  # what a move would have gained, at the last review, had every gradient agreed with it
    gain: Tensor  # what the moves since then were worth, each by the gradient that followed it
    log_height: Tensor  # of the ceiling, as a share of the usual one


def start(smallness: Tensor) -> Pace:
    """For weights of this share of the usual size."""
    log_height = smallness.pow(SMALLNESS_POWER).clamp(min=LOWEST_CEILING).log()
    pace = Pace(*(torch.zeros_like(log_height) for _ in Pace._fields))
    return pace._replace(log_height=log_height)


def size_and_decay(pace: Pace, step: int) -> tuple[Tensor, Tensor]:
    """The step size, and the factor on weight decay.

    Decay guards against noise, of which a braking run has little. It fades, or it would hold a long run back.
    """
    lateness = max(1.0, step / LONG_RUN)
    ceiling = CEILING * min(1.0, step / WARM_UP) / math.sqrt(1 + step / PLATEAU) * lateness**0.25
    brake = pace.log_brake.exp()
    size = pace.allowed.clamp(min=FLOOR).clamp_(max=pace.log_height.exp().mul_(ceiling)).mul_(brake)
    return size, brake / lateness


def review(pace: Pace, step: int, steps: int, slope: Tensor, reach: Tensor) -> None:
    """Takes in the last `steps` steps. `slope` is the most that a step of size 1 could be worth."""
    pace.fall.add_(pace.gain).clamp_(min=0)
    pace.greatest_fall.clamp_(min=pace.fall)
    agreement = (pace.gain / pace.reach).nan_to_num_(0.0).clamp_(-steps, steps)
    if step > WARM_UP:
        pace.log_height.add_(agreement.sub(AGREED * steps).clamp_(min=0), alpha=RISE_RATE).clamp_(max=0)
    pace.log_brake.add_(agreement.add_(BOUNCE * steps), alpha=BRAKE_RATE).clamp_(TIGHTEST, 0)
    torch.div(pace.greatest_fall, slope, out=pace.allowed).mul_(GAIN).nan_to_num_(0.0)
    pace.reach.copy_(reach)
    pace.gain.zero_()
