"""One side of a matrix, whitened by the inverse root of its gradients' covariance.

Doing so on both sides is Shampoo (Gupta et al. 2018), with the exponent that makes it equal to SOAP with a factored
second moment (Vyas et al. 2024). A long side is cut into blocks that are whitened separately.

`covariance` and `whitener` have shape (blocks, length, length), and the side's `rows` (blocks, length, columns).
"""

import torch
from torch import Tensor

BLOCK = 128  # a longer side is cut into blocks
LONG_SIDE = 256  # and one beyond this into blocks of half that, which costs half as much
LONGEST_SIDE = 8192  # beyond this a side is a vocabulary, whose neighbours have nothing in common
DAMPING = 1e-4  # share of the mean variance added to each, since a direction that has been quiet may not stay so
TINY = 1e-36  # keeps a gradient of zeros from dividing by zero
EIGH_DEVICES = ("cpu", "cuda")  # torch 2.13 has no eigh for others, such as Apple's GPUs
EARLY_REFRESHES = (1, 2, 3, 5, 8, 12, 16, 20, 30, 50)  # ages; the covariance turns fast at first
REFRESH = 40  # steps between the later ones
WINDOW = 10  # steps before each whose gradients are observed; observing all of them whitens no better


def block_length(side: int, limit: float) -> int:
    """The longest block that divides `side` and is at most `limit`; 1 only rescales each row."""
    if side > LONGEST_SIDE:
        return 1
    longest = min(limit, BLOCK if side <= LONG_SIDE else BLOCK // 2)
    return max((length for length in range(1, int(longest) + 1) if side % length == 0), default=1)


def steps_to_refresh(age: int) -> int:
    return next((due - age for due in EARLY_REFRESHES if due >= age), -age % REFRESH)


def whiten(whitener: Tensor, rows: Tensor, out: Tensor) -> None:
    if whitener.shape[1] == 1:
        torch.mul(rows, whitener, out=out)
    else:
        torch.bmm(whitener, rows, out=out)


def observe(covariance: Tensor, rows: Tensor, weight: float) -> None:
    """Moves the running covariance towards that of a gradient's `rows`."""
    if covariance.shape[1] == 1:
        covariance.lerp_(rows.square().sum(2, keepdim=True), weight)
    else:
        covariance.baddbmm_(rows, rows.mT, beta=1 - weight, alpha=weight)


def refresh(whitener: Tensor, covariance: Tensor, caution: Tensor) -> Tensor:
    """Sets `whitener` for the covariance scaled to a mean variance of 1. Returns its directions' mean deviation.

    Each row's variance is raised by the share `caution`, which weakens the correlations whatever the rows' units.
    """
    scaled = covariance / covariance.diagonal(dim1=1, dim2=2).mean().clamp_(min=TINY)
    scaled.diagonal(dim1=1, dim2=2).mul_(1 + caution).add_(DAMPING)
    try:
        variances, basis = torch.linalg.eigh(scaled if scaled.device.type in EIGH_DEVICES else scaled.cpu())
    except torch.linalg.LinAlgError:  # the diagonal alone gives a valid step too
        variances = scaled.diagonal(dim1=1, dim2=2)
        basis = torch.diag_embed(torch.ones_like(variances))
    deviations = variances.clamp_(min=DAMPING).sqrt_()
    whitener.copy_(torch.bmm(basis / deviations[:, None], basis.mT))
    return deviations.mean().to(whitener.device)
