"""One side of a batch of matrices, seen in the eigenbasis of its gradients' covariance.

This is the idea of SOAP (Vyas et al. 2024), with two economies. A long side is cut into blocks that are rotated
separately. The covariance is kept in the rotated basis, so its diagonal serves as Adam's second moment.

Every function acts on the rows of `matrices`, of shape (count, rows, columns). `basis` and `covariance` have shape
(count * rows / block, block, block).
"""

import torch
from torch import Tensor

BLOCK = 128  # a longer side is cut into blocks
LONG_SIDE = 256  # and one beyond this into blocks of half that, which costs half as much
LONGEST_SIDE = 8192  # beyond this a side is a vocabulary, whose neighbours have nothing in common
DAMPING = 1e-4  # share of the mean variance added to each, so that rounding noise is not amplified
TINY = 1e-36  # keeps a gradient of zeros from dividing by zero


def block_length(side: int, limit: float) -> int:
    """The longest block that divides `side` and is at most `limit`; 1 leaves the side unrotated."""
    if side > LONGEST_SIDE:
        return 1
    longest = min(limit, BLOCK if side <= LONG_SIDE else BLOCK // 2)
    return max((length for length in range(1, int(longest) + 1) if side % length == 0), default=1)


def refresh_is_due(step: int) -> bool:
    """The basis turns fast at first, and then ever more slowly."""
    return step % min(20, 1 + step // 10) == 0


def rotate(basis: Tensor, matrices: Tensor) -> Tensor:
    """Multiplies each block of rows by its matrix in `basis`."""
    blocks, length, _ = basis.shape
    if length == 1:
        return matrices
    return torch.bmm(basis, matrices.reshape(blocks, length, -1)).view(matrices.shape)


def observe(covariance: Tensor, gradients: Tensor, weight: float) -> None:
    """Moves the running covariance of the rows towards that of `gradients`."""
    rows = gradients.reshape(*covariance.shape[:2], -1)
    if covariance.shape[1] == 1:
        covariance.lerp_(torch.linalg.vector_norm(rows, dim=2, keepdim=True).square_(), weight)
    else:
        covariance.baddbmm_(rows, rows.mT, beta=1 - weight, alpha=weight)


def variances(covariance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's damped sum of squares, (count, rows, 1), and their mean, (count, 1, 1)."""
    diagonal = covariance.diagonal(dim1=1, dim2=2).reshape(count, -1, 1)
    mean = diagonal.mean(1, keepdim=True).add_(TINY / DAMPING)
    return diagonal.add(mean, alpha=DAMPING), mean


def refresh(basis: Tensor, covariance: Tensor) -> Tensor:
    """Turns the basis until the covariance is diagonal. Returns what carries rows from the old basis to the new."""
    identity = torch.eye(basis.shape[1], dtype=basis.dtype, device=basis.device)
    if len(identity) == 1:
        return basis
    size = covariance.diagonal(dim1=1, dim2=2).mean(1).add_(TINY).view(-1, 1, 1)
    try:
        turn = torch.linalg.eigh((covariance / size).add_(identity, alpha=DAMPING)).eigenvectors
    except torch.linalg.LinAlgError:  # any orthogonal basis is valid, so the old one can stay
        return identity.expand_as(basis)
    covariance.copy_(torch.diag_embed((covariance @ turn).mul_(turn).sum(1).abs_()))
    turned = basis @ turn
    # One Newton-Schulz step, or rounding would bend the basis over a long run.
    torch.baddbmm(turned, turned, turned.mT @ turned, beta=1.5, alpha=-0.5, out=basis)
    return turn.mT
