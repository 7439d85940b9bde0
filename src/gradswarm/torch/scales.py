"""The unit in which each tensor's steps are measured: a scale from its size, times a boost from its gradients."""

import math

import torch
from torch import Tensor

from gradswarm.torch.base import working_dtype

VECTOR_SCALE = 0.1  # the least scale of a bias or a gain
SURE = 0.7  # momentum's length over the gradient's; noise alone gives 0.23
BOOST_RATE = 0.2
HIGHEST_BOOST = 10.0  # a logarithm, as every boost is
SETTLED = 20  # steps before momentum has had the time to tell a steady gradient from noise


def scale_for(size: Tensor, usual: float) -> Tensor:
    """Large weights need larger steps, but they also make the loss sharper: take the geometric mean."""
    return size.clamp(min=usual).mul_(usual).sqrt_()


def scale_of(parameter: Tensor) -> Tensor:
    """From the tensor's present values."""
    return scale_for(size_of(parameter), usual_size(parameter))


def adapt(boost: Tensor, steadiness: Tensor, age: int, steps: int) -> None:
    """Raises the boost while the gradient holds its direction, and otherwise lets it fall back."""
    if age > SETTLED:
        boost.add_(steadiness.clamp(max=1).sub_(SURE), alpha=BOOST_RATE * steps).clamp_(0, HIGHEST_BOOST)


def size_of(parameter: Tensor) -> Tensor:
    return torch.linalg.vector_norm(parameter.detach(), dtype=working_dtype(parameter)) / math.sqrt(parameter.numel())


def usual_size(parameter: Tensor) -> float:
    """For a matrix, the root mean square of the weights in a new `nn.Linear`."""
    return 1 / math.sqrt(3 * parameter[0].numel()) if parameter.ndim > 1 else VECTOR_SCALE
