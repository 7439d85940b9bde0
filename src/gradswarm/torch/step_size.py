"""The one step size of a run, in units of each tensor's scale. All of it stays on the device.

The step is the smaller of two bounds, times a brake:

- What the loss has fallen so far, over the slope. This is Polyak's step with the fall standing in for the distance to
  the optimum, as the paper uses MaxLoss. It keeps the step small on a model that has little to gain.
- A ceiling that warms up and then falls with the steps. It starts lower for a model of unusually small weights,
  which may be meant to be small, as a sine network's are. It rises to the usual one if gradients agree with the moves.

The brake tightens while each gradient points back against the last move, and lets go otherwise.

A pretrained model's step also shrinks with the slope. Otherwise it would wander on once it knows its data by heart.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

CEILING = 0.2
WARM_UP = 15  # steps
PLATEAU = 50  # steps before the ceiling starts to fall in earnest
GAIN = 3.5  # Polyak steps
FLOOR = 2e-3  # the step before there is any progress to go by
BOUNCE = 0.03  # batch noise alone gives an agreement above -0.03; bouncing across a valley, -0.1 or less
BRAKE_RATE = 0.05
TIGHTEST = 6e-6  # a brake from which it lets go within several thousand steps, or a few hundred if gradients agree
SMALLNESS_POWER = 0.8
LOWEST_CEILING = 0.05  # as a share of the usual one
AGREED = 0.2  # agreement above which a lowered ceiling rises
RISE_RATE = 0.5
LEAST_FADE = 0.05  # a slope may also have fallen because the first gradients were huge, with much still to learn
SLOPE_FADING = 2  # in the mean slope, what step s knew counts (s / t) ** 2 at step t
LONG_RUN = 700  # steps; after them the ceiling stays level, and decay fades as 1 / steps


class Pace(NamedTuple):
    """Scalars that carry over from step to step. They change in place."""

    size: Tensor  # of the steps until the next review
    fall: Tensor  # of the loss, integrated from gradients
    greatest_fall: Tensor
    brake: Tensor
    reach: Tensor  # what a move would have gained, at the last review, had every gradient agreed with it
    gain: Tensor  # what the moves since then were worth, each by the gradient that followed it
    log_height: Tensor  # of the ceiling, as a share of the usual one
    pretrained: Tensor  # 1 or 0
    mean_slope: Tensor  # over the run, if the model is pretrained; otherwise 0
    fade: Tensor  # the slope over that mean, up to 1


def start(smallness: Tensor, pretrained: Tensor) -> Pace:
    """For weights of this share of the usual size."""
    pace = Pace(*(torch.zeros_like(smallness) for _ in Pace._fields))
    pace.log_height.copy_(smallness.pow(SMALLNESS_POWER).clamp(min=LOWEST_CEILING).log())
    pace.pretrained.copy_(pretrained)
    pace.brake.fill_(1)
    pace.fade.fill_(1)
    set_size(pace, 1, torch.zeros_like(smallness))
    return pace


def warmth(age: int) -> float:
    return min(1.0, age / WARM_UP)


def lateness(step: int) -> float:
    return max(1.0, step / LONG_RUN)


def set_size(pace: Pace, step: int, allowed: Tensor) -> None:
    """`allowed` is the bound that progress sets."""
    ceiling = CEILING * warmth(step) / math.sqrt(1 + min(step, LONG_RUN) / PLATEAU)
    torch.mul(allowed.clamp(min=FLOOR).clamp_(max=pace.log_height.exp().mul_(ceiling)), pace.brake, out=pace.size)


def review(pace: Pace, step: int, steps: int, slope: Tensor, reach: Tensor) -> None:
    """Takes in the last `steps` steps. `slope` is the most that a step of size 1 could be worth."""
    pace.fall.add_(pace.gain).clamp_(min=0)
    pace.greatest_fall.clamp_(min=pace.fall)
    agreement = (pace.gain / pace.reach).nan_to_num_(0.0).clamp_(-steps, steps)
    if step > WARM_UP:
        pace.log_height.add_(agreement.sub(AGREED * steps).clamp_(min=0), alpha=RISE_RATE).clamp_(max=0)
    pace.brake.mul_(agreement.add_(BOUNCE * steps).mul_(BRAKE_RATE).exp_()).clamp_(TIGHTEST, 1)
    pace.mean_slope.lerp_(pace.pretrained * slope.float(), min(1.0, SLOPE_FADING * steps / step))
    steepest = slope.clamp(min=pace.mean_slope)
    set_size(pace, step + 1, (pace.greatest_fall / steepest).mul_(GAIN).nan_to_num_(0.0))
    pace.fade.copy_(slope / steepest).nan_to_num_(1.0).clamp_(min=LEAST_FADE)
    pace.size.mul_(pace.fade)
    pace.reach.copy_(reach)
    pace.gain.zero_()
