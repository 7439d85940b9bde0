"""Parameters that take their step together, as one flat tensor.

A bucket joins its members' state and hands each member views, so the optimizer's state stays an ordinary dictionary
per parameter. What treats all entries alike is done once for the bucket, and only the steering stack by stack.
"""

from typing import Any

import torch
from torch import Tensor

from gradswarm.torch import averaging, matrices, vectors
from gradswarm.torch.averaging import State
from gradswarm.torch.base import working_dtype
from gradswarm.torch.moves import VARIANCE_MEMORY, Step, newest_share

FRESH_SHARE = 0.25  # of the newest gradient in the direction, as in quasi-hyperbolic momentum
SHARED = ("weights", "average", "momentum", "last_retreat")  # state with a number for each weight

Workspace = dict[tuple[torch.device, torch.dtype], Tensor]  # scratch memory, which the buckets use in turn


class Bucket:
    """Stacks of one dtype, device, group and age. A stack is matrices of one shape, or vectors."""

    def __init__(self, stacks: list[list[Tensor]], states: dict[Tensor, State], workspace: Workspace) -> None:
        self.parameters = [parameter for stack in stacks for parameter in stack]
        self.states = [states[parameter] for parameter in self.parameters]
        self.device = self.parameters[0].device
        self._dtype = self.parameters[0].dtype
        working = working_dtype(self.parameters[0])

        self._flat = {}
        for name in SHARED:
            joined = torch.cat([state[name].to(self.device).flatten() for state in self.states])
            self._flat[name] = joined if name == "last_retreat" else joined.to(working)
            for state, view in zip(self.states, self._members_of(self._flat[name]), strict=True):
                state[name] = view
        scratch = _borrow(workspace, self._flat["weights"])
        self._flat.update(zip(("gradient", "direction", "spare"), scratch, strict=True))
        self._views = {name: self._members_of(self._flat[name]) for name in ("gradient", "direction", "weights")}

        self._power = _join(self.states, ("power",), self._flat["weights"])["power"]  # mean squared length of gradient

        self._stacks: list[matrices.Matrices | vectors.Vectors] = []
        parts = {
            name: flat.split([sum(map(torch.numel, stack)) for stack in stacks]) for name, flat in self._flat.items()
        }
        parts["power"] = self._power.split([len(stack) for stack in stacks])
        for index, stack in enumerate(stacks):
            part = {name: pieces[index] for name, pieces in parts.items()}
            members = [states[parameter] for parameter in stack]
            if stack[0].ndim > 1:
                self._stacks.append(matrices.Matrices(stack, _join(members, matrices.OWN, self._power), part))
            else:
                self._stacks.append(vectors.Vectors(_join(members, vectors.OWN, self._power), part))

    def _members_of(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([parameter.numel() for parameter in self.parameters])
        return [part.view(parameter.shape) for part, parameter in zip(parts, self.parameters, strict=True)]

    def measure(self) -> Tensor:
        """The length of each member's gradient. Call it before `take`."""
        gradients: list[Any] = [parameter.grad for parameter in self.parameters]
        self._gradients = [each if each.layout == torch.strided else each.to_dense() for each in gradients]
        self._lengths = torch.stack(torch._foreach_norm(self._gradients, 2, dtype=self._power.dtype))
        return self._lengths

    def slope(self) -> Tensor:
        """The gradient's L1 norm, in units of the scales."""
        return torch.stack([stack.slope() for stack in self._stacks]).sum()

    def take(self, age: int, step: Step) -> Tensor:
        """Moves the weights. Returns the last move's gain, by the new gradient."""
        flat = self._flat
        weights = flat["weights"]
        torch._foreach_copy_(self._views["direction"], self.parameters)
        averaging.adopt(flat["direction"], self._dtype, weights, flat["average"], flat["spare"])

        torch._foreach_copy_(self._views["gradient"], self._gradients)
        del self._gradients
        gradient = flat["gradient"].nan_to_num_(0.0, 0.0, 0.0).mul_(step.finite)
        self._power.lerp_(self._lengths.square().where(step.finite, self._power), newest_share(VARIANCE_MEMORY, age))
        gain = torch.dot(gradient, flat["spare"].copy_(flat["last_retreat"]))
        momentum = flat["momentum"].lerp_(gradient, newest_share(step.momentum, age))
        retreat = torch.lerp(momentum, gradient, FRESH_SHARE, out=flat["direction"])
        for stack in self._stacks:
            stack.steer(age, step)

        retreat.mul_(torch.ne(gradient, 0, out=flat["spare"])).mul_(step.size)  # no gradient, no move
        flat["last_retreat"].copy_(retreat)
        flat["average"].lerp_(weights.sub_(retreat), averaging.share_of(age))
        torch._foreach_copy_(self.parameters, self._views["weights"])
        return gain


def _join(states: list[State], names: tuple[str, ...], like: Tensor) -> dict[str, Tensor]:
    """Joins each named tensor along its first axis, and leaves views of the result in the states."""
    joined = {}
    for name in names:
        parts = [state[name].to(like) for state in states]
        joined[name] = torch.cat(parts)
        for state, view in zip(states, joined[name].split([len(part) for part in parts]), strict=True):
            state[name] = view
    return joined


def _borrow(workspace: Workspace, like: Tensor) -> Tensor:
    """Three scratch rows as long as `like`."""
    key = (like.device, like.dtype)
    if key not in workspace or workspace[key].shape[1] < len(like):
        workspace[key] = like.new_empty(3, 2 ** (len(like) - 1).bit_length())
    return workspace[key][:, : len(like)]
