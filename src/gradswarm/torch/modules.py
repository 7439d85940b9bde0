"""Finds the modules that an optimizer's parameters belong to, which torch never tells it."""

import gc
import warnings
from collections.abc import Iterable

from torch import Tensor, nn


def owners_of(parameters: Iterable[Tensor]) -> list[nn.Module]:
    """Every live module that holds one of the parameters, itself or through its children.

    A parameter has no link to its module, so this looks through the collector's objects. A global forward hook would
    find them too, but makes `torch.compile` warn and slows every other model.
    """
    wanted = set(parameters)
    objects = gc.get_objects()
    owners = [each for each in objects if issubclass(type(each), nn.Module) and _holds(each, wanted)]
    if not owners and not any(each is nn.Module for each in objects):
        warnings.warn(
            "gc.freeze() hides the model from GradSwarm, which then misses its BatchNorm layers and embeddings. "
            "Build the optimizer first",
            stacklevel=2,
        )
    return owners


def _holds(module: nn.Module, wanted: set[Tensor]) -> bool:
    try:
        return not wanted.isdisjoint(nn.Module.parameters(module))
    except Exception:  # a stranger's module may be half built, or broken in any way
        return False
