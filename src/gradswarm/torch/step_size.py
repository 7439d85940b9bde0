"""The one step size of a run, in units of each tensor's scale. All of it stays on the device.

The step is the smaller of two bounds, times a brake:

- What the loss has fallen so far, over the slope. This is Polyak's step with the fall standing in for the distance to
  the optimum, as the paper uses MaxLoss. It keeps the step small on a pretrained model.
- A ceiling that warms up and then falls as 1 / sqrt(steps).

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
BOUNCE = 0.08  # batch noise alone gives an agreement above -0.03; bouncing across a valley, about -0.2
BRAKE_RATE = 0.05
TIGHTEST = -12.0  # logarithm of the brake, from which it lets go within a few hundred steps


class Pace(NamedTuple):
    """Scalars that carry over from step to step."""

    allowed: Tensor  # the bound that progress sets
    fall: Tensor  # of the loss, integrated from gradients
    greatest_fall: Tensor
    log_brake: Tensor
    reach: Tensor  # what the last move would have gained had every gradient agreed with it


def start() -> Pace:
    return Pace(*torch.tensor([FLOOR, 0.0, 0.0, 0.0, 0.0], dtype=torch.float32).unbind())


def size(pace: Pace, step: int) -> Tensor:
    ceiling = CEILING * min(1.0, step / WARM_UP) / math.sqrt(1 + step / PLATEAU)
    return pace.allowed.clamp(FLOOR, ceiling) * pace.log_brake.exp()


def advance(pace: Pace, gain: Tensor, slope: Tensor, reach: Tensor) -> Pace:
    """`gain` is the last move's worth by the new gradient; `slope`, the most that a unit step could be worth."""
    fall = (pace.fall + gain).clamp_(min=0)
    greatest_fall = torch.maximum(pace.greatest_fall, fall)
    agreement = (gain / pace.reach).nan_to_num_(0.0).clamp_(-1, 1)
    log_brake = pace.log_brake.add(agreement.add_(BOUNCE), alpha=BRAKE_RATE).clamp_(TIGHTEST, 0)
    allowed = (greatest_fall / slope).mul_(GAIN).nan_to_num_(0.0)
    return Pace(allowed, fall, greatest_fall, log_brake, reach)
