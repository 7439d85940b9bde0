"""The two sets of weights that a run keeps, and the model's own, which have the last word.

A parameter's state holds `weights`, which train, and their `average`. The model holds one of the two. Wherever it is
found to differ from what it was given, the user has changed it, and both sets take the user's value.
"""

from typing import Any

import torch
from torch import Tensor

from gradswarm.torch.moves import known_to_be_zero

State = dict[str, Any]

POWER = 8  # the first t steps have weight t ** 8 in the average, which thus trails by a ninth of the run


def share_of(age: int) -> float:
    """The newest weights' share of the average."""
    return 1 - (1 - 1 / age) ** POWER


def share_left(last_moved: Tensor, age: int) -> Tensor:
    """What is left at step `age` of each row's average as it was at step `last_moved`, (rows, 1).

    The rest is the row's weights, which have stood still since. So a table need not touch its idle rows.
    """
    return (last_moved / max(age, 1)).pow_(POWER)


def adopt(found: Tensor, dtype: torch.dtype, weights: Tensor, average: Tensor, scratch: Tensor) -> None:
    """Takes over the user's changes to `found`, the training weights as a parameter of `dtype` now holds them."""
    # A mask of 0.0 and 1.0 is exact in lerp, and several times faster on a CPU than one of booleans.
    given = weights if dtype == weights.dtype else scratch.copy_(weights.to(dtype))
    changed = torch.ne(found, given, out=scratch)
    if not known_to_be_zero(changed.sum()):
        weights.lerp_(found, changed)
        average.lerp_(found, changed)


def swap(parameter: Tensor, state: State, averaged: bool) -> bool:
    """Gives the parameter the average, or else the training weights back. Returns whether that changed it."""
    weights = state["weights"]
    average = state["average"]
    if "last_moved" in state:
        average = weights.lerp(average, share_left(state["last_moved"], state["step"]))
    given, wanted = (weights, average) if averaged else (average, weights)
    found = parameter.to(weights.device)
    kept = found == given.to(found.dtype)
    result = wanted.where(kept, found)
    for name in ("weights", "average"):
        state[name].copy_(state[name].where(kept, found))
    moved = not torch.equal(found, result.to(found.dtype))
    parameter.copy_(result)
    return moved
