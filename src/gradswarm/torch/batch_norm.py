"""BatchNorm statistics for the averaged weights, which differ from those gathered in training."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils._pytree import tree_map_only

RECENT_BATCHES = 16  # about as many as BatchNorm's own running mean spans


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
        layers = [layer for layer in layers_in(model) if layer.training or not (model.training or _fixed(layer))]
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


def _fixed(layer: _BatchNorm) -> bool:
    return layer.weight is not None and not layer.weight.requires_grad


class Recorder:
    """Remembers a model's last training inputs, so that a callback can refresh BatchNorm without the data loader.

    It listens to the outermost modules that are called, since a training step need not call the model itself.
    A model without BatchNorm gets no hooks.
    """

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._depth = 0
        self._replaying = False
        self._calls: dict[nn.Module, deque[Callable[[], Any]]] = defaultdict(lambda: deque(maxlen=RECENT_BATCHES))
        self._inner: set[nn.Module] = set()
        self._stale: set[_BatchNorm] = set()
        self._hooks = []
        for module in filter(layers_in, model.modules()):
            self._hooks.append(module.register_forward_pre_hook(self._enter, with_kwargs=True))
            self._hooks.append(module.register_forward_hook(self._leave, always_call=True))

    def _enter(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        self._depth += 1
        if self._replaying or not module.training:
            return
        if isinstance(module, _BatchNorm):
            self._stale.add(module)
        if self._depth > 1:
            self._inner.add(module)
        elif module not in self._inner:  # activation checkpointing calls inner modules again, on their own
            args, kwargs = tree_map_only(Tensor, lambda tensor: tensor.detach().clone(), (args, kwargs))
            device = next(module.buffers()).device.type
            precision = torch.autocast(device, torch.get_autocast_dtype(device), torch.is_autocast_enabled(device))
            self._calls[module].append(partial(precision(module.__call__), *args, **kwargs))

    def _leave(self, *_: Any) -> None:
        self._depth -= 1

    def refresh(self) -> None:
        """Measures the layers that have trained since the last refresh."""
        self._replaying = True
        try:
            with torch.inference_mode(False):
                refresh(self._model, [call for calls in self._calls.values() for call in calls], list(self._stale))
        finally:
            self._replaying = False
        self._stale.clear()

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()
        self._calls.clear()
        self._stale.clear()
