"""One side of a batch of matrices, seen in the eigenbasis of its gradients' covariance.

This is the idea of SOAP (Vyas et al. 2024), with two economies. A long side is cut into blocks that are rotated
separately. The covariance's diagonal in the rotated basis serves as Adam's second moment.

Every function acts on the rows of `matrices`, of shape (count, rows, columns). `basis` and `covariance` have shape
(count * rows / block, block, block).
"""

from contextlib import suppress

import torch
from torch import Tensor

from gradswarm.torch.moves import REVIEW, YOUTH

BLOCK = 128  # a longer side is cut into blocks
LONG_SIDE = 256  # and one beyond this into blocks of half that, which costs half as much
LONGEST_SIDE = 8192  # beyond this a side is a vocabulary, whose neighbours have nothing in common
DAMPING = 1e-4  # share of the mean variance added to each, so that rounding noise is not amplified
TINY = 1e-36  # keeps a gradient of zeros from dividing by zero
EIGH_DEVICES = ("cpu", "cuda")  # torch 2.13 has no eigh for others, such as Apple's GPUs


def block_length(side: int, limit: float) -> int:
    """The longest block that divides `side` and is at most `limit`; 1 leaves the side unrotated."""
    if side > LONGEST_SIDE:
        return 1
    longest = min(limit, BLOCK if side <= LONG_SIDE else BLOCK // 2)
    return max((length for length in range(1, int(longest) + 1) if side % length == 0), default=1)


def refresh_is_due(step: int) -> bool:
    """The basis turns fast at first, and then ever more slowly."""
    interval = 1 + step // 10 if step <= YOUTH else REVIEW * min(4, 1 + step // 60)
    return step % interval == 0


def rotate(basis: Tensor, matrices: Tensor) -> Tensor:
    """Multiplies each block of rows by its matrix in `basis`."""
    blocks, length, _ = basis.shape
    if length == 1:
        return matrices * basis.view(len(matrices), -1, 1)
    if length == matrices.shape[1]:
        return torch.bmm(basis, matrices)
    return torch.bmm(basis, matrices.reshape(blocks, length, -1)).view(matrices.shape)


def observe(covariance: Tensor, gradients: Tensor, weight: float) -> None:
    """Moves the running covariance of the rows towards that of `gradients`."""
    blocks, length, _ = covariance.shape
    rows = gradients if length == gradients.shape[1] else gradients.reshape(blocks, length, -1)
    if length == 1:
        covariance.lerp_(rows.square().sum(2, keepdim=True), weight)
    else:
        covariance.baddbmm_(rows, rows.mT, beta=1 - weight, alpha=weight)


def spreads(basis: Tensor, covariance: Tensor, count: int) -> Tensor:
    """The root of each rotated row's damped share of the sum of squares, (count, rows, 1)."""
    diagonal = torch.bmm(covariance, basis).mul_(basis).sum(1).abs_().view(count, -1, 1).clamp_(min=TINY)
    return diagonal.div_(diagonal.sum(1, keepdim=True)).add_(DAMPING / diagonal.shape[1]).sqrt_()


def refresh(basis: Tensor, covariance: Tensor) -> None:
    """Turns the basis until the covariance is diagonal in it."""
    if basis.shape[1] == 1:
        return
    size = covariance.diagonal(dim1=1, dim2=2).mean(1).add_(TINY).view(-1, 1, 1)
    scaled = covariance / size
    scaled.diagonal(dim1=1, dim2=2).add_(DAMPING)
    if scaled.device.type not in EIGH_DEVICES:
        scaled = scaled.cpu()
    with suppress(torch.linalg.LinAlgError):  # any orthogonal basis is valid, so the old one can stay
        basis.copy_(torch.linalg.eigh(scaled).eigenvectors)
