"""Parameters that take their step together, as one tensor.

A stack joins its members' state along the first axis and hands each member a view, so the optimizer's state stays an
ordinary dictionary per parameter.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._utils import _flatten_dense_tensors, _unflatten_dense_tensors

from gradswarm.torch import whitening
from gradswarm.torch.base import working_dtype

State = dict[str, Any]

MOMENTUM = 0.9
FRESH_SHARE = 0.25  # of the newest gradient in the direction, as in quasi-hyperbolic momentum
CLIP = 1.0  # on a whitened entry: a variance pieced together from row and column can be far too small
STEADY = 0.5  # momentum's length over the gradient's; noise alone gives 0.23
VARIANCE_MEMORY = 0.95
AVERAGE_POWER = 8  # step t has weight t ** 8 in the average, which thus trails by a tenth of the run
VECTOR_SCALE = 0.1  # the least scale of a bias or a gain
GROWTH_STEPS = 200  # a starved matrix may grow as a whole for this long; later, growth only fits the noise
GROWTH_RATE = 2.0
GROWTH_MEMORY = 0.97
GROWTH_EVIDENCE = 0.3  # how steadily gradients must ask for it, from 0 to 1
STARVED = 0.1  # of the typical tensor's gradient; a matrix with inputs of ordinary size gets more


class Step(NamedTuple):
    """What a stack is told."""

    age: int  # its steps, this one included
    size: Tensor
    shrinkage: Tensor  # weight decay's share of each matrix
    finite: Tensor  # whether every gradient of the model is
    typical_gradient: Tensor  # the mean over the model's tensors of each one's root mean square


class Stack(ABC):
    """Parameters of one kind, dtype, device, group and age."""

    def __init__(self, parameters: list[Tensor], states: list[State]) -> None:
        self.parameters = parameters
        self.dtype, self.device = working_dtype(parameters[0]), parameters[0].device
        self.joined: dict[str, Tensor] = {}
        for name in [name for name, value in states[0].items() if isinstance(value, Tensor)]:
            parts = [state[name].to(self.device) for state in states]
            self.joined[name] = torch.cat(parts).to(torch.bfloat16 if name == "last_retreat" else self.dtype)
            for state, view in zip(states, self.joined[name].split([len(part) for part in parts]), strict=True):
                state[name] = view
        self._root_counts = self.joined["average"].new_tensor([math.sqrt(each.numel()) for each in parameters])

    def measure_gradients(self) -> Tensor:
        """The root mean square of each member's gradient. Call it before `take`."""
        gradients: list[Any] = [parameter.grad for parameter in self.parameters]
        self._gradient_sizes = torch.stack(torch._foreach_norm(gradients, 2, dtype=self.dtype)).div_(self._root_counts)
        return self._gradient_sizes

    def take(self, step: Step) -> tuple[Tensor, Tensor]:
        """Moves the weights. Returns the last move's gain by the new gradient, and the slope."""
        state = self.joined
        gradient = torch.where(step.finite, self._gather([parameter.grad for parameter in self.parameters]), 0)
        weights = self._gather(self.parameters)
        if "remainder" in state:
            weights += state["remainder"]
        gain = torch.dot(gradient.view(-1), state["last_retreat"].view(-1).to(self.dtype))

        retreat, slope = self._retreat(gradient, weights, step)
        state["last_retreat"].copy_(retreat)
        weights -= retreat
        state["average"].lerp_(weights, (AVERAGE_POWER + 1) / (AVERAGE_POWER + step.age))
        torch._foreach_copy_(self.parameters, _unflatten_dense_tensors(weights.view(-1), self.parameters))
        if "remainder" in state:
            torch.sub(weights, weights.to(self.parameters[0].dtype), out=state["remainder"])
        return gain, slope

    def _gather(self, tensors: list[Any]) -> Tensor:
        return _flatten_dense_tensors(tensors).to(self.dtype).view_as(self.joined["average"])

    def _blend(self, gradient: Tensor, age: int) -> Tensor:
        """Updates the momentum, and returns it with an extra share of the newest gradient."""
        return self.joined["momentum"].lerp_(gradient, _weight(MOMENTUM, age)).lerp(gradient, FRESH_SHARE)

    @abstractmethod
    def _retreat(self, gradient: Tensor, weights: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        """What to subtract from the weights, and the slope: the gradient's L1 norm, in units of the scale."""


class Vectors(Stack):
    """Biases, gains and scalars, laid end to end. Each number takes Adam's step at its own scale."""

    def _retreat(self, gradient: Tensor, weights: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        variance = self.joined["variance"].lerp_(gradient.square(), _weight(VARIANCE_MEMORY, step.age))
        spread = variance.sqrt()
        scale = _scale(weights.abs(), VECTOR_SCALE)
        slope = torch.dot(spread, scale)
        spread.add_(spread.mean(), alpha=whitening.DAMPING).add_(math.sqrt(whitening.TINY))
        return self._blend(gradient, step.age).div_(spread).mul_(scale.mul_(step.size)), slope


class Matrices(Stack):
    """Tensors of one shape, as (count, outputs, inputs). The rotated gradient and the momentum are transposed."""

    def _retreat(self, gradient: Tensor, weights: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        state, age, size = self.joined, step.age, step.size
        shrinkage = step.shrinkage
        if age < GROWTH_STEPS:
            shrinkage = shrinkage - self._grow(gradient, weights, step)

        for side in ("output", "input"):
            basis, covariance = state[f"{side}_basis"], state[f"{side}_covariance"]
            gradient = whitening.rotate(basis.mT, gradient if side == "output" else gradient.mT)
            whitening.observe(covariance, gradient, _weight(VARIANCE_MEMORY, age))
            if whitening.refresh_is_due(age):
                turn = whitening.refresh(basis, covariance)
                momentum = state["momentum"].mT if side == "output" else state["momentum"]
                momentum.copy_(whitening.rotate(turn, momentum))
                gradient = whitening.rotate(turn, gradient)

        # An entry's variance is its row's sum times its column's, over the total (as in Adafactor).
        count, outputs, inputs = weights.shape
        by_output, mean = whitening.variances(state["output_covariance"], count)
        by_input, _ = whitening.variances(state["input_covariance"], count)
        total = mean.mul_(outputs)
        spread = by_output.div_(total).sqrt_().mT * by_input.sqrt_()
        slope = spread.sum((1, 2), keepdim=True).mul_(state["scale"]).sum()

        # Whitening moves a matrix of n numbers sqrt(n) times slower along one direction than along all at once. So
        # while the gradient holds its direction, the plain momentum is added to the step.
        blend, length = self._blend(gradient, age), total.sqrt_()
        steadiness = torch.linalg.vector_norm(state["momentum"], dim=(1, 2), keepdim=True).div_(length)
        drift = steadiness.sub_(STEADY / (1 - MOMENTUM**age)).clamp_(0, 1 - STEADY).div_(length)
        retreat = (blend / spread).clamp_(-CLIP, CLIP)
        retreat.addcmul_(blend, drift, value=math.sqrt(outputs * inputs) / (1 - STEADY)).mul_(state["scale"] * size)
        retreat = whitening.rotate(state["output_basis"], whitening.rotate(state["input_basis"], retreat).mT)
        return retreat.addcmul_(weights, shrinkage), slope

    def _grow(self, gradient: Tensor, weights: Tensor, step: Step) -> Tensor:
        """Raises the scale of a matrix that is too small for its tiny inputs. Returns the share to enlarge it by."""
        state = self.joined
        pull = torch.linalg.vecdot(gradient.flatten(1), weights.flatten(1))  # the loss's derivative by log(size)
        mean = state["pull"].lerp_(pull, 1 - GROWTH_MEMORY)
        typical = state["pull_size"].lerp_(pull.abs_(), _weight(GROWTH_MEMORY, step.age))
        evidence = (mean / typical).nan_to_num_(0.0).add_(GROWTH_EVIDENCE).clamp_(-1, 0)
        starved = self._gradient_sizes < STARVED * step.typical_gradient
        share = evidence.mul_(starved).mul_(step.size * -GROWTH_RATE).view(-1, 1, 1)
        state["scale"].addcmul_(state["scale"], share, value=0.5)  # the scale goes as the square root of the size
        return share


def _weight(memory: float, age: int) -> float:
    """The newest value's weight in a running mean that has no bias towards its start."""
    return (1 - memory) / (1 - memory**age)


def _usual_size(inputs: int) -> float:
    """The root mean square of the weights in a new `nn.Linear`."""
    return 1 / math.sqrt(3 * inputs)


def _scale(size: Tensor, usual: float) -> Tensor:
    """Large weights need larger steps, but they also make the loss sharper: take the geometric mean."""
    return size.clamp(min=usual).mul_(usual).sqrt_()


def scale_of(parameter: Tensor) -> Tensor:
    """The unit in which this tensor's steps are measured, from its present values."""
    usual = _usual_size(parameter[0].numel()) if parameter.ndim > 1 else VECTOR_SCALE
    return _scale(parameter.to(working_dtype(parameter)).square().mean().sqrt(), usual)


def new_state(parameter: Tensor, frugal: bool) -> State:
    """If `frugal`, the bases and covariances are kept small enough for the state to fit in 16 bytes a weight."""
    shape = (1, len(parameter), -1) if parameter.ndim > 1 else (-1,)
    weights = (
        parameter.detach().to(working_dtype(parameter)).reshape(shape).clone(memory_format=torch.contiguous_format)
    )
    state: State = {"step": 0, "shape": list(parameter.shape), "average": weights}
    state["last_retreat"] = torch.zeros_like(weights, dtype=torch.bfloat16)  # only ever used in one dot product
    if weights.dtype != parameter.dtype:
        state["remainder"] = torch.zeros_like(weights)  # what rounding to half precision took off
    if parameter.ndim < 2:
        return state | {"momentum": torch.zeros_like(weights), "variance": torch.zeros_like(weights)}

    _, outputs, inputs = weights.shape
    state["momentum"] = weights.new_zeros(1, inputs, outputs)
    state["scale"] = scale_of(parameter).view(1, 1, 1)
    state["pull"], state["pull_size"] = weights.new_zeros(1), weights.new_zeros(1)
    spare = 0.5 if "remainder" in state else 1.0  # numbers per weight, for two bases and two covariances
    for side, length, other in (("output", outputs, inputs), ("input", inputs, outputs)):
        block = whitening.block_length(length, spare * other / 4 if frugal else math.inf)
        state[f"{side}_covariance"] = weights.new_zeros(length // block, block, block)
        state[f"{side}_basis"] = torch.diag_embed(weights.new_ones(length // block, block))
    return state


def swap_average(parameter: Tensor, state: State) -> None:
    """Exchanges the parameter's weights with those in the state. Twice over, it restores every bit."""
    stored = state["average"].view(parameter.shape)
    held = parameter.to(stored.device, stored.dtype, copy=True)
    parameter.copy_(stored)
    if "remainder" in state:
        remainder = state["remainder"].view(parameter.shape)
        held += remainder
        torch.sub(stored, parameter.to(stored.device), out=remainder)
    stored.copy_(held)
