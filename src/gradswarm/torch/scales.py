"""The unit in which each tensor's steps are measured: a scale from its size, times a boost from its gradients."""

import math
from collections.abc import Sequence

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
    return scale_for(_size_of(parameter), _usual_size(parameter))


def smallness(matrices: Sequence[Tensor]) -> Tensor:
    """The size of the weights as a share of the usual one, up to 1. Zeros tell nothing, and count as usual."""
    if not matrices:
        return torch.ones((), dtype=torch.float32)
    shares = torch.stack([(_size_of(each) / _usual_size(each)).to(matrices[0].device).float() for each in matrices])
    counts = shares.new_tensor([each.numel() for each in matrices])
    return shares.where(shares > 0, 1).clamp(max=1).mul(counts).sum() / counts.sum()


def adapt(boost: Tensor, steadiness: Tensor, age: int, steps: int) -> None:
    """Raises the boost while the gradient holds its direction, and otherwise lets it fall back."""
    if age > SETTLED:
        boost.add_(steadiness.clamp(max=1).sub_(SURE), alpha=BOOST_RATE * steps).clamp_(0, HIGHEST_BOOST)


def _size_of(parameter: Tensor) -> Tensor:
    return torch.linalg.vector_norm(parameter.detach(), dtype=working_dtype(parameter)) / math.sqrt(parameter.numel())


def _usual_size(parameter: Tensor) -> float:
    """For a matrix, the root mean square of the weights in a new `nn.Linear`."""
    return 1 / math.sqrt(3 * parameter[0].numel()) if parameter.ndim > 1 else VECTOR_SCALE
