"""The one step size of a run, in units of each tensor's scale. All of it stays on the device.

The step is the smaller of two bounds, times a brake:

- What the loss has fallen so far, over the slope. This is Polyak's step with the fall standing in for the distance to
  the optimum, as the paper uses MaxLoss. It keeps the step small on a model that has little to gain.
- A ceiling that warms up and then falls with the steps. It starts lower for a model of unusually small weights,
  which may be meant to be small, as a sine network's are. It rises to the usual one if gradients agree with the moves.

The brake tightens while each gradient points back against the last move, and lets go otherwise.

The step also fades with the slope, or a model would wander on once it knows its data by heart. A pretrained model's
does so at once, and a new one's only when the slope has all but vanished.

Progress also sets the restraint of a model trained from scratch. Where the loss has fallen little for the size of its
gradients, those are mostly noise, so the matrices decay faster and are whitened less.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

CEILING = 0.2
WARM_UP = 15  # steps
PLATEAU = 50  # steps before the ceiling starts to fall in earnest
GAIN = 3.5  # Polyak steps
FRESH_FLOOR = 0.02  # the step before there is any progress to go by
PRETRAINED_FLOOR = 2e-3
AMPLE = 1.5  # the bound that progress sets, at which restraint is 1
LEAST_RESTRAINT = 0.35  # times as much for a model whose matrices all start several times too large
MOST_OVERSIZE = 12.0  # that counts there
MOST_RESTRAINT = 2.0
RESTRAINT_POWER = 8  # of the brake, which lowers that: a tight one shows that there is little noise to fit
BOUNCE = 0.03  # batch noise alone gives an agreement above -0.03; bouncing across a valley, -0.1 or less
BRAKE_RATE = 0.05
TIGHTEST = 6e-6  # a brake from which it lets go within two thousand steps, or a hundred if gradients agree
SMALLNESS_POWER = 0.8
LOWEST_CEILING = 0.05  # as a share of the usual one
AGREED = 0.2  # agreement above which a lowered ceiling rises
RISE_RATE = 0.5
LEAST_FADE = 0.05  # a slope may also have fallen because the first gradients were huge, with much still to learn
FRESH_LEEWAY = 300.0  # times that a new model's slope may fall below its mean before the step fades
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
    mean_slope: Tensor  # over the run
    fade: Tensor  # the slope over that mean, times the leeway, up to 1
    restraint: Tensor  # a factor on the matrices' decay and caution
    least_restraint: Tensor


def start(smallness: Tensor, oversize: Tensor, pretrained: Tensor) -> Pace:
    """The arguments are what `origins` makes of the weights."""
    pace = Pace(*(torch.zeros_like(smallness) for _ in Pace._fields))
    pace.log_height.copy_(smallness.pow(SMALLNESS_POWER).clamp(min=LOWEST_CEILING).log())
    pace.pretrained.copy_(pretrained)
    pace.brake.fill_(1)
    pace.fade.fill_(1)
    pace.restraint.fill_(1)
    pace.least_restraint.copy_(oversize.clamp(max=MOST_OVERSIZE) * LEAST_RESTRAINT)
    set_size(pace, 1, torch.zeros_like(smallness))
    return pace


def warmth(age: int) -> float:
    return min(1.0, age / WARM_UP)


def lateness(step: int) -> float:
    return max(1.0, step / LONG_RUN)


def set_size(pace: Pace, step: int, allowed: Tensor) -> None:
    """`allowed` is the bound that progress sets."""
    ceiling = CEILING * warmth(step) / math.sqrt(1 + min(step, LONG_RUN) / PLATEAU)
    floor = pace.pretrained * (PRETRAINED_FLOOR - FRESH_FLOOR) + FRESH_FLOOR
    torch.mul(allowed.clamp(min=floor).clamp_(max=pace.log_height.exp().mul_(ceiling)), pace.brake, out=pace.size)


def set_restraint(pace: Pace, step: int, allowed: Tensor) -> None:
    """It is 1 for a pretrained model. In a long run it fades, as decay does."""
    wanted = (AMPLE / allowed).clamp_(max=pace.brake.pow(RESTRAINT_POWER).mul_(MOST_RESTRAINT / lateness(step)))
    torch.pow(wanted.clamp_(min=pace.least_restraint), 1 - pace.pretrained, out=pace.restraint)


def review(pace: Pace, step: int, steps: int, slope: Tensor, reach: Tensor) -> None:
    """Takes in the last `steps` steps. `slope` is the most that a step of size 1 could be worth."""
    pace.fall.add_(pace.gain).clamp_(min=0)
    pace.greatest_fall.clamp_(min=pace.fall)
    agreement = (pace.gain / pace.reach).nan_to_num_(0.0).clamp_(-steps, steps)
    if step > WARM_UP:
        pace.log_height.add_(agreement.sub(AGREED * steps).clamp_(min=0), alpha=RISE_RATE).clamp_(max=0)
    easing = agreement.add_(BOUNCE * steps).mul_(BRAKE_RATE)
    haste = pace.brake.log().neg_().clamp_(min=1)  # a tight brake lets go faster, as it must when the task changes
    pace.brake.mul_(torch.maximum(easing, easing * haste).exp_()).clamp_(TIGHTEST, 1)
    pace.mean_slope.lerp_(slope.float(), min(1.0, SLOPE_FADING * steps / step))
    steepest = slope.clamp(min=pace.mean_slope)
    allowed = (pace.greatest_fall / steepest).mul_(GAIN).nan_to_num_(0.0).float()
    set_size(pace, step + 1, allowed)
    set_restraint(pace, step, allowed)
    leeway = pace.pretrained * (1 - FRESH_LEEWAY) + FRESH_LEEWAY
    pace.fade.copy_(slope / steepest).nan_to_num_(1.0).mul_(leeway).clamp_(LEAST_FADE, 1)
    pace.size.mul_(pace.fade)
    pace.reach.copy_(reach)
    pace.gain.zero_()
