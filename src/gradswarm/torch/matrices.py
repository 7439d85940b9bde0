"""How matrices and kernels move: along their momentum, whitened on both sides."""

import math

import torch
from torch import Tensor

from gradswarm.torch import scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.moves import VARIANCE_MEMORY, Step, newest_share, steps_to_review

CLIP = 1.0  # on a whitened entry: a variance pieced together from row and column can be far too small
STEADY = 0.5  # momentum's length over the gradient's; noise alone gives 0.23
DRIFT = 0.7
GROWTH_STEPS = 200  # a starved matrix may grow as a whole for this long; later, growth only fits the noise
GROWTH_RATE = 2.0  # step sizes per step
GROWTH_MEMORY = 0.97
GROWTH_EVIDENCE = 0.3  # how steadily gradients must ask for it, from 0 to 1
STARVED = 0.1  # of the typical tensor's gradient; a matrix with inputs of ordinary size gets more
FRUGAL_BLOCK = 32  # in a large model, longer blocks cost more time than they save

SCALARS = ("scale", "boost", "slope", "drift", "shrinkage", "growth", "pull", "pull_size")
SIDES = ("output_basis", "output_covariance", "output_factor", "input_basis", "input_covariance", "input_factor")
OWN = SCALARS + SIDES


def new_state(weights: Tensor, frugal: bool) -> State:
    """If `frugal`, the bases and covariances are kept small enough for the state to fit in 16 bytes a weight."""
    outputs, inputs = weights.flatten(1).shape
    state = {name: weights.new_zeros(1, 1, 1) for name in SCALARS}
    state["scale"] += scales.scale_of(weights)
    for side, length, other in (("output", outputs, inputs), ("input", inputs, outputs)):
        block = whitening.block_length(length, min(FRUGAL_BLOCK, other / 8 - 1) if frugal else math.inf)
        state[f"{side}_basis"] = torch.diag_embed(weights.new_ones(length // block, block))
        state[f"{side}_covariance"] = weights.new_zeros(length // block, block, block)
        state[f"{side}_factor"] = weights.new_zeros(length // block, block, 1)
    return state


class Matrices:
    """Tensors of one shape, as (count, outputs, inputs). `own` is their joined state, `flat` their part of a bucket."""

    def __init__(self, parameters: list[Tensor], own: dict[str, Tensor], flat: dict[str, Tensor]) -> None:
        self._own = own
        shape = (len(parameters), len(parameters[0]), -1)
        self._weights = flat["weights"].view(shape)
        self._gradient = flat["gradient"].view(shape)
        self._transposed_gradient = self._gradient.mT
        self._momentum = flat["momentum"].view(shape)
        self._direction = flat["direction"].view(shape)
        self._power = flat["power"].view(-1, 1, 1)
        self._derive()

    def _derive(self) -> None:
        """What spares each step some work, and follows from the state."""
        own = self._own
        self._whiten_outputs = own["output_basis"].mT * own["output_factor"]
        self._whiten_inputs = own["input_basis"].mT * own["input_factor"]
        self._length = own["boost"].exp().mul_(own["scale"])
        self._drifting = not self._length.is_cpu or bool(own["drift"].any())  # asking a GPU would wait for it

    def slope(self) -> Tensor:
        return self._own["slope"].sum()

    def steer(self, age: int, step: Step) -> None:
        """Turns `direction` from the blended momentum into the retreat for a size of 1."""
        own = self._own
        share = newest_share(VARIANCE_MEMORY, age)  # every gradient counts: a rare large one matters most
        whitening.observe(own["output_covariance"], self._gradient, share)
        whitening.observe(own["input_covariance"], self._transposed_gradient, share)
        if steps := steps_to_review(age):
            self._review(age, steps, step)
        blend = self._direction
        move = whitening.rotate(self._whiten_inputs, whitening.rotate(self._whiten_outputs, blend).mT)
        move = whitening.rotate(own["output_basis"], whitening.rotate(own["input_basis"], move.clamp_(-CLIP, CLIP)).mT)
        if self._drifting:
            length = torch.linalg.vector_norm(blend, dim=(1, 2), keepdim=True).add_(math.sqrt(whitening.TINY))
            move.addcmul_(blend, own["drift"] / length)
        torch.mul(move, self._length, out=self._direction).addcmul_(self._weights, own["shrinkage"])

    def _review(self, age: int, steps: int, step: Step) -> None:
        """Works out what changes slowly."""
        own = self._own
        if whitening.refresh_is_due(age):
            whitening.refresh(own["output_basis"], own["output_covariance"])
            whitening.refresh(own["input_basis"], own["input_covariance"])
        if age <= GROWTH_STEPS:
            self._grow(age, steps, step)

        # An entry's variance is the total times its row's share and its column's (as in Adafactor).
        count, outputs, inputs = self._gradient.shape
        spread = self._power.add(whitening.TINY).sqrt_()
        by_output = whitening.spreads(own["output_basis"], own["output_covariance"], count).mul_(spread)
        by_input = whitening.spreads(own["input_basis"], own["input_covariance"], count)
        torch.reciprocal(by_output, out=own["output_factor"].view(count, outputs, 1))
        torch.reciprocal(by_input, out=own["input_factor"].view(count, inputs, 1))

        # Whitening moves a matrix of n numbers sqrt(n) times slower along one direction than along all at once. So
        # while the gradient holds its direction, a drift of plain momentum is added, up to a whole step's length.
        steadiness = torch.linalg.vector_norm(self._momentum, dim=(1, 2), keepdim=True).div_(spread)
        excess = steadiness.sub(STEADY / (1 - step.momentum**age)).clamp_(0, 1 - STEADY)
        torch.mul(excess, DRIFT * math.sqrt(outputs * inputs) / (1 - STEADY), out=own["drift"])
        scales.adapt(own["boost"], steadiness, age, steps)
        torch.sub(step.shrinkage, own["growth"], out=own["shrinkage"])

        self._derive()
        torch.mul(by_output.sum(1, keepdim=True).mul_(by_input.sum(1, keepdim=True)), self._length, out=own["slope"])

    def _grow(self, age: int, steps: int, step: Step) -> None:
        """Sets the rate at which to enlarge a matrix that is too small for its tiny inputs, and raises its scale."""
        own = self._own
        if age == GROWTH_STEPS:
            own["growth"].zero_()
            return
        pull = (self._gradient * self._weights).sum((1, 2), keepdim=True)  # the loss's derivative by log(size)
        mean = own["pull"].lerp_(pull, 1 - GROWTH_MEMORY**steps)
        typical = own["pull_size"].lerp_(pull.abs_(), newest_share(GROWTH_MEMORY, age, steps))
        evidence = (mean / typical).nan_to_num_(0.0).add_(GROWTH_EVIDENCE).clamp_(-1, 0)
        starved = self._gradient.square().mean((1, 2), keepdim=True).sqrt_() < STARVED * step.typical_gradient
        torch.mul(evidence.mul_(starved), -GROWTH_RATE, out=own["growth"])
        own["scale"].addcmul_(own["scale"], own["growth"] * step.size, value=steps / 2)  # as the size's square root
