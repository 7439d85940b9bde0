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
DRIFT = 0.7
REVIEW = 4  # steps between updates of what changes slowly
VARIANCE_MEMORY = 0.95
AVERAGE_POWER = 8  # step t has weight t ** 8 in the average, which thus trails by a tenth of the run
VECTOR_SCALE = 0.1  # the least scale of a bias or a gain
GROWTH_STEPS = 200  # a starved matrix may grow as a whole for this long; later, growth only fits the noise
GROWTH_RATE = 8.0  # step sizes per review
GROWTH_MEMORY = 0.9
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
        self.dtype = working_dtype(parameters[0])
        self.device = parameters[0].device
        for state in states:  # half precision keeps what rounding took off; the model may have been cast since
            if self.dtype == parameters[0].dtype:
                state.pop("remainder", None)
            elif "remainder" not in state:
                state["remainder"] = torch.zeros_like(state["average"])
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
        if weights.data_ptr() != self.parameters[0].data_ptr():  # a lone parameter has moved in place
            torch._foreach_copy_(self.parameters, _unflatten_dense_tensors(weights.view(-1), self.parameters))
        if "remainder" in state:
            torch.sub(weights, weights.to(self.parameters[0].dtype), out=state["remainder"])
        return gain, slope

    def _gather(self, tensors: list[Any]) -> Tensor:
        flat = tensors[0].detach().contiguous() if len(tensors) == 1 else _flatten_dense_tensors(tensors)
        return (flat if flat.dtype == self.dtype else flat.to(self.dtype)).view(self.joined["average"].shape)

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
        state = self.joined
        age = step.age
        shrinkage = step.shrinkage
        if age < GROWTH_STEPS and age % REVIEW == 0:
            shrinkage = shrinkage - self._grow(gradient, weights, step)

        refreshing = whitening.refresh_is_due(age)
        weight = _weight(VARIANCE_MEMORY, age)
        for side in ("output", "input"):
            basis = state[f"{side}_basis"]
            covariance = state[f"{side}_covariance"]
            gradient = whitening.rotate(basis.mT, gradient if side == "output" else gradient.mT)
            whitening.observe(covariance, gradient, weight)
            if refreshing:
                turn = whitening.refresh(basis, covariance)
                momentum = state["momentum"].mT if side == "output" else state["momentum"]
                momentum.copy_(whitening.rotate(turn, momentum))
                gradient = whitening.rotate(turn, gradient)
        blend = self._blend(gradient, age)
        if refreshing or age % REVIEW == 0:
            self._review(age)

        retreat = (blend * state["output_factor"]).mul_(state["input_factor"]).clamp_(-CLIP, CLIP)
        length = torch.linalg.vector_norm(blend, dim=(1, 2), keepdim=True).add_(math.sqrt(whitening.TINY))
        retreat.addcmul_(blend, state["drift"] / length).mul_(state["scale"] * step.size)
        retreat = whitening.rotate(state["output_basis"], whitening.rotate(state["input_basis"], retreat).mT)
        return retreat.addcmul_(weights, shrinkage), state["slope"].sum()

    def _review(self, age: int) -> None:
        """Works out what changes slowly: the factors that whiten an entry, the slope, and the drift."""
        state = self.joined
        count, outputs, inputs = state["average"].shape
        # An entry's variance is its row's sum times its column's, over the total (as in Adafactor).
        by_output, mean = whitening.variances(state["output_covariance"], count)
        by_input, _ = whitening.variances(state["input_covariance"], count)
        total = mean.mul_(outputs)
        by_output = by_output.div_(total).sqrt_()
        by_input = by_input.sqrt_()
        torch.reciprocal(by_output.mT, out=state["output_factor"])
        torch.reciprocal(by_input, out=state["input_factor"])
        torch.mul(by_output.sum(1, keepdim=True) * by_input.sum(1, keepdim=True), state["scale"], out=state["slope"])

        # Whitening moves a matrix of n numbers sqrt(n) times slower along one direction than along all at once. So
        # while the gradient holds its direction, a drift of plain momentum is added, up to a whole step's length.
        steadiness = torch.linalg.vector_norm(state["momentum"], dim=(1, 2), keepdim=True).div_(total.sqrt_())
        excess = steadiness.sub_(STEADY / (1 - MOMENTUM**age)).clamp_(0, 1 - STEADY)
        torch.mul(excess, DRIFT * math.sqrt(outputs * inputs) / (1 - STEADY), out=state["drift"])

    def _grow(self, gradient: Tensor, weights: Tensor, step: Step) -> Tensor:
        """Raises the scale of a matrix that is too small for its tiny inputs. Returns the share to enlarge it by."""
        state = self.joined
        pull = torch.linalg.vecdot(gradient.flatten(1), weights.flatten(1))  # the loss's derivative by log(size)
        mean = state["pull"].lerp_(pull, 1 - GROWTH_MEMORY)
        typical = state["pull_size"].lerp_(pull.abs_(), _weight(GROWTH_MEMORY, step.age // REVIEW))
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
    if parameter.ndim < 2:
        return state | {"momentum": torch.zeros_like(weights), "variance": torch.zeros_like(weights)}

    _, outputs, inputs = weights.shape
    state["momentum"] = weights.new_zeros(1, inputs, outputs)
    state["scale"] = scale_of(parameter).view(1, 1, 1)
    state["output_factor"] = weights.new_zeros(1, 1, outputs)
    state["input_factor"] = weights.new_zeros(1, inputs, 1)
    state["slope"] = weights.new_zeros(1, 1, 1)
    state["drift"] = weights.new_zeros(1, 1, 1)
    state["pull"] = weights.new_zeros(1)
    state["pull_size"] = weights.new_zeros(1)
    spare = 1.0 if weights.dtype == parameter.dtype else 0.5  # numbers per weight, for two bases and two covariances
    for side, length, other in (("output", outputs, inputs), ("input", inputs, outputs)):
        block = whitening.block_length(length, spare * other / 4 - 1 if frugal else math.inf)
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
