"""What a parameter is to its model, where that changes how it moves. Its shape alone cannot tell."""

from collections.abc import Callable
from enum import Enum, auto

from torch import Tensor, nn

FEWEST_ROWS = 256  # of an embedding that is stepped by rows; in a smaller one, whitening pays
VOCABULARY = 16_384  # rows, beyond which any matrix is taken for a table
NARROWEST_STACK = 16  # a shorter last axis is more likely a kernel's, in a convolution that is written by hand


class Kind(Enum):
    PLAIN = auto()  # a vector, a matrix or a kernel
    TABLE = auto()
    STACK = auto()  # matrices along a first axis, as of experts or attention heads


KindOf = Callable[[Tensor], Kind]


def kind_of(parameter: Tensor, owners: list[nn.Module]) -> Kind:
    if parameter.ndim == 2 and len(parameter) >= FEWEST_ROWS:
        embeddings = (module for module in owners if isinstance(module, nn.Embedding | nn.EmbeddingBag))
        if len(parameter) > VOCABULARY or any(parameter is each.weight for each in embeddings):
            return Kind.TABLE
    if parameter.ndim == 3 and parameter.shape[2] >= NARROWEST_STACK:
        convolutions = (module for module in owners if isinstance(module, nn.Conv1d | nn.ConvTranspose1d))
        if not any(parameter is kernel for each in convolutions for kernel in each.parameters()):
            return Kind.STACK
    return Kind.PLAIN


def as_matrix(weights: Tensor, kind: Kind) -> Tensor:
    """A kernel's positions count as inputs, and a stack's matrices lie one below the other."""
    return weights.flatten(0, 1) if kind is Kind.STACK else weights.flatten(1)
