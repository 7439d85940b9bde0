"""What both optimizers share: checked input, and state that is saved with a version and loaded unrounded."""

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT


def working_dtype(parameter: Tensor) -> torch.dtype:
    """Half precision is too coarse to add small steps in."""
    return torch.promote_types(parameter.dtype, torch.float32)


def forked_random(parameters: Iterable[Tensor]) -> AbstractContextManager[None]:
    """Leaves the generators of the CPU, and of these parameters' devices, as they were."""
    devices = {parameter.device for parameter in parameters if parameter.device.type != "cpu"}
    return torch.random.fork_rng(devices, device_type=next(iter(devices)).type if devices else "cuda")


def restore(tensors: Iterable[Tensor], values: Iterable[Tensor]) -> None:
    """Writes only to those that differ, since a constant buffer may be a view that cannot be written to."""
    for tensor, value in zip(tensors, values, strict=True):
        if not torch.equal(tensor, value):
            tensor.detach().copy_(value)


def mean_over_ranks(values: Tensor) -> Tensor:
    """Losses differ between the processes of a distributed run, but decisions made from them must not."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        values = values / torch.distributed.get_world_size()
        torch.distributed.all_reduce(values)
    return values


class CheckedOptimizer(torch.optim.Optimizer):
    """An optimizer for real, whole tensors."""

    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        super().__init__(params, {**defaults, "optimizer": self._kind, "format": self._format})

    _kind: str
    _format: int  # of state_dict(); raise it when a key changes its meaning, and keep reading the older ones

    @property
    def _run(self) -> dict[str, Any]:
        """What belongs to no one parameter. It lives in the first group, which every way of saving keeps."""
        return self.param_groups[0]

    def _parameters(self) -> Iterator[Tensor]:
        return (parameter for group in self.param_groups for parameter in group["params"])

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        for name in ("lr", "weight_decay"):
            value = param_group.get(name, self.defaults.get(name, 0))
            if value is None or not 0 <= value < math.inf:
                raise ValueError(f"{name} is {value}: it must be a finite number, 0 or more")
        super().add_param_group(param_group)

    def _check(self, parameter: Tensor) -> None:
        """Refuses a parameter, with its gradient, that the method would get wrong."""
        name = f"{self._kind} cannot train a parameter of shape {tuple(parameter.shape)}"
        if hasattr(parameter, "device_mesh") or getattr(parameter, "_fsdp_flattened", False):
            raise TypeError(f"{name}: it is sharded (FSDP or DTensor). Use DistributedDataParallel")
        if not parameter.is_floating_point():
            raise TypeError(f"{name}: it is {parameter.dtype}. Store it as real numbers (torch.view_as_real)")

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Loads what `state_dict()` returned. State that does not fit is refused, and nothing changes."""
        states: dict[Tensor, Any] = {}

        def set_aside(_: Any, hooked: dict[str, Any]) -> dict[str, Any]:
            states.update(self._read_states(hooked))
            return {**hooked, "state": {}}  # torch would round the state to the parameter's dtype

        def put_back(_: Any) -> None:
            self.state.update(states)

        # These run inside the user's own hooks, which thus see the whole state.
        with (
            self.register_load_state_dict_pre_hook(set_aside),
            self.register_load_state_dict_post_hook(put_back, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _read_states(self, state_dict: dict[str, Any]) -> dict[Tensor, Any]:
        groups = state_dict["param_groups"]
        if groups[0].get("optimizer") != self._kind:
            raise ValueError(f"this state was not saved by {self._kind}")
        if (found := groups[0]["format"]) > self._format:
            raise ValueError(f"this state has format {found}, newer than {self._format}: upgrade gradswarm")
        keys = (key for group in groups for key in group["params"])
        states = {}
        for key, parameter in zip(keys, self._parameters(), strict=False):  # torch reports a wrong count
            if saved := state_dict["state"].get(key):
                if tuple(saved["shape"]) != parameter.shape:
                    raise ValueError(
                        f"the state of parameter {key} is for shape {tuple(saved['shape'])}, "
                        f"but the parameter has shape {tuple(parameter.shape)}"
                    )
                states[parameter] = {
                    name: value.to(parameter.device, copy=True) if isinstance(value, Tensor) else copy.copy(value)
                    for name, value in saved.items()
                }
        return states
