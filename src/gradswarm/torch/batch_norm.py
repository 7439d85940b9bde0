"""BatchNorm statistics for the averaged weights, which differ from those gathered in training."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils._pytree import tree_map_only


def layers_in(model: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in model.modules() if isinstance(layer, _BatchNorm) and layer.track_running_stats]


def call_on(model: nn.Module, batch: Any) -> Callable[[], Any]:
    """The forward pass on a batch as a data loader gives it."""
    device = next(model.parameters()).device
    if isinstance(batch, Mapping):
        return partial(model, **tree_map_only(Tensor, lambda tensor: tensor.to(device), dict(batch)))
    return partial(model, (batch[0] if isinstance(batch, tuple | list) else batch).to(device))


@torch.no_grad()
def refresh(model: nn.Module, passes: Iterable[Callable[[], Any]], layers: list[_BatchNorm] | None = None) -> None:
    """Sets the statistics of `layers` to their mean over `passes`. If a pass fails, the old ones stay.

    By default a layer is left alone if it is frozen: in eval mode, while the model trains or its weight does not.
    """
    if layers is None:
        layers = [layer for layer in layers_in(model) if layer.training or not (model.training or is_fixed(layer))]
    if not layers:
        return
    modes = {module: module.training for module in model.modules()}
    before = {layer: (layer.momentum, [buffer.clone() for buffer in layer.buffers()]) for layer in layers}
    finished = False
    try:
        model.eval()  # dropout would inflate the variances
        for layer in layers:
            layer.reset_running_stats()
            layer.training = True
            layer.momentum = None
        count = 0
        for run in passes:
            run()
            count += 1
        if not count:
            raise ValueError("batches is empty, so BatchNorm's statistics cannot be measured")
        finished = True
    finally:
        for layer, (momentum, buffers) in before.items():
            layer.momentum = momentum
            if not (finished and layer.num_batches_tracked):  # also a layer that no pass reached
                torch._foreach_copy_(list(layer.buffers()), buffers)
        for module, mode in modes.items():
            module.training = mode


def is_fixed(layer: _BatchNorm) -> bool:
    return layer.weight is not None and not layer.weight.requires_grad
