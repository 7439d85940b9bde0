"""What a model's matrices tell before the first step: whether their size is unusual, and whether already trained."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gradswarm.torch import scales

SAMPLE = 256  # rows and columns of a matrix that are enough to judge it by
SIGNIFICANT = 6.0  # standard deviations


def smallness(matrices: Sequence[Tensor]) -> Tensor:
    """The size of the weights as a share of the usual one, up to 1. Zeros tell nothing, and count as usual."""
    return _mean(matrices, [share.where(share > 0, 1).clamp(max=1) for share in _shares(matrices)], default=1)


def oversize(matrices: Sequence[Tensor]) -> Tensor:
    """How many times the usual size the least of them is. One alone may be large because it is laid out unusually."""
    return _joined(_shares(matrices)).min().clamp(min=1) if matrices else torch.ones((), dtype=torch.float32)


def are_pretrained(matrices: Sequence[Tensor]) -> Tensor:
    """Whether most of the weights are in matrices whose rows are more alike than chance makes them."""
    return _mean(matrices, [structure(each) > SIGNIFICANT for each in matrices], default=0) > 0.5


def structure(matrix: Tensor) -> Tensor:
    """The sum of the products of the four corners of every rectangle of entries, in its standard deviations.

    It is 0 on average for independent entries of any distribution, and negative for an orthogonal matrix.
    """
    sample = matrix.detach().flatten(1)[:SAMPLE, :SAMPLE].float()
    sample = sample - sample.mean()
    sample = sample / sample.square().mean().sqrt()
    squares = sample.square()
    flat_rectangles = squares.sum(0).square().sum() + squares.sum(1).square().sum() - squares.square().sum()
    return ((sample @ sample.T).square().sum() - flat_rectangles) / (2 * sample.numel())


def _shares(matrices: Sequence[Tensor]) -> list[Tensor]:
    return [scales.size_of(each) / scales.usual_size(each) for each in matrices]


def _joined(values: list[Tensor]) -> Tensor:
    return torch.stack([value.to(values[0].device, torch.float32) for value in values])


def _mean(matrices: Sequence[Tensor], values: list[Tensor], default: float) -> Tensor:
    """Each matrix's value counts once for each of its weights."""
    if not matrices:
        return torch.tensor(default, dtype=torch.float32)
    joined = _joined(values)
    counts = joined.new_tensor([each.numel() for each in matrices])
    return torch.dot(joined, counts) / counts.sum()
