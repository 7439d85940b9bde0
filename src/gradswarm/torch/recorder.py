"""Remembers a model's latest training inputs, so that `eval()` can measure BatchNorm's statistics unaided."""

import warnings
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.hooks import RemovableHandle

from gradswarm.torch import batch_norm
from gradswarm.torch.base import forked_random, restore

RECENT_BATCHES = 16  # about as many as BatchNorm's own running mean spans
RECENT_BYTES = 2**29  # fewer are kept of batches so large that they would take more


class Recorder:
    """Listens to the outermost of `modules` that are called, since a training step need not call the model itself.

    A model without BatchNorm gets no hooks.
    """

    def __init__(self, modules: list[nn.Module]) -> None:
        # Replaying a DistributedDataParallel would wait for the other processes; the model inside it does not.
        containers = [
            each for each in modules if not isinstance(each, _BatchNorm | nn.parallel.DistributedDataParallel)
        ]
        self._layers = {module: layers for module in containers if (layers := batch_norm.layers_in(module))}
        self._depth = 0
        self._calls: dict[nn.Module, deque[Callable[[], Any]]] = defaultdict(deque)
        self._inner: set[nn.Module] = set()
        self._trained: dict[nn.Module, list[_BatchNorm]] = {}  # in each outermost module's latest call
        self._heard = False
        self._refreshed: list[tuple[Tensor, Tensor, Tensor]] = []  # a statistic, and its values before and after
        self._hooks: list[RemovableHandle] = []
        weakref.finalize(self, _remove, self._hooks)

    def listen(self) -> None:
        self._depth = 0  # Ctrl-C in a forward pass skips the hooks that count down
        if not self._hooks:
            for module in self._layers:
                self._hooks.append(module.register_forward_pre_hook(_Hook(self._enter), with_kwargs=True))
                self._hooks.append(module.register_forward_hook(_Hook(self._leave), always_call=True))

    def stop(self) -> None:
        """Takes the hooks off, so that the model is clean to save or export."""
        _remove(self._hooks)

    def _enter(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        self._depth += 1
        self._heard = True
        if self._depth > 1:
            self._inner.add(module)
        elif module in self._layers and module not in self._inner:  # activation checkpointing calls those again
            trained = [layer for layer in self._layers[module] if layer.training]
            if trained or module.training:  # otherwise it is only being validated
                self._trained[module] = trained
            if trained:
                self._record(module, args, kwargs)

    def _leave(self, *_: Any) -> None:
        self._depth -= 1

    def _record(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        args, kwargs = tree_map_only(Tensor, lambda tensor: tensor.detach().clone(), (args, kwargs))
        size = sum(leaf.numel() * leaf.element_size() for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf))
        device = next(module.buffers()).device.type
        precision = torch.autocast(device, torch.get_autocast_dtype(device), torch.is_autocast_enabled(device))
        calls = self._calls[module]
        while calls and (len(calls) >= RECENT_BATCHES or len(calls) * size >= RECENT_BYTES):
            calls.popleft()
        calls.append(partial(precision(module.__call__), *args, **kwargs))

    def refresh(self) -> None:
        """Measures the layers that have trained since the last refresh, and changes nothing else."""
        if not self._heard and not all(batch_norm.is_fixed(each) for part in self._layers.values() for each in part):
            warnings.warn(
                "GradSwarm has not seen this model's inputs (it is compiled, or just loaded, or forward() is called "
                "directly), so BatchNorm keeps the statistics of the training weights. "
                "Call optimizer.eval(model, batches) with some training batches",
                stacklevel=4,
            )
        model = nn.ModuleList(module for module, layers in self._trained.items() if layers)
        if not model:
            return
        layers = list(dict.fromkeys(layer for part in self._trained.values() for layer in part))
        statistics = {buffer for layer in layers for buffer in layer.buffers()}
        others = {buffer: buffer.clone() for buffer in model.buffers() if buffer not in statistics}
        before = {buffer: buffer.clone() for buffer in statistics}
        try:
            with torch.inference_mode(False), forked_random(model.parameters()):
                batch_norm.refresh(model, [call for module in model for call in self._calls[module]], layers)
        except Exception as error:
            error.add_note("GradSwarm ran training inputs again, for BatchNorm. Call optimizer.eval(model, batches)")
            raise
        finally:
            restore(others, others.values())
        self._refreshed = [(buffer, value, buffer.clone()) for buffer, value in before.items()]
        self._trained = {}

    def undo_refresh(self) -> None:
        """Puts back the training weights' statistics, unless the user has changed them since."""
        if all(torch.equal(buffer, after.to(buffer)) for buffer, _, after in self._refreshed):
            for buffer, before, _ in self._refreshed:
                buffer.copy_(before)
        self._refreshed = []


class _Hook:
    """Calls a recorder's method. It does not keep the recorder alive, and does nothing in a copy of the model."""

    def __init__(self, method: Callable[..., None] | None = None) -> None:
        self._method = method and weakref.WeakMethod(method)

    def __call__(self, *arguments: Any) -> None:
        if not torch.compiler.is_compiling() and self._method and (method := self._method()):
            method(*arguments)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Hook, ()


def _remove(hooks: list[RemovableHandle]) -> None:
    while hooks:
        hooks.pop().remove()
