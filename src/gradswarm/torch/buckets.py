"""Parameters that take their step together, as one flat tensor.

A bucket joins its members' state and hands each member views, so the optimizer's state stays an ordinary dictionary
per parameter. What treats all entries alike is done once for the bucket. Only the steering differs by kind.
"""

from typing import Any

import torch
from torch import Tensor

from gradswarm.torch import averaging, matrices, vectors
from gradswarm.torch.averaging import State
from gradswarm.torch.base import working_dtype
from gradswarm.torch.moves import POWER_MEMORY, Step, newest_share

FRESH_SHARE = 0.3  # of the newest gradient in the blend, as in quasi-hyperbolic momentum; braking lowers it
SHARED = ("weights", "average", "momentum", "last_retreat")  # state with a number for each weight
SCRATCH = ("gradient", "blend", "retreat", "spare")

Workspace = dict[tuple[torch.device, torch.dtype], Tensor]  # scratch memory, which the buckets use in turn


class Bucket:
    """Parameters of one dtype, device, group and age. The matrices come first."""

    def __init__(self, parameters: list[Tensor], states: dict[Tensor, State], workspace: Workspace) -> None:
        self.parameters = parameters
        self.states = [states[parameter] for parameter in parameters]
        self.device = parameters[0].device
        self._dtype = parameters[0].dtype
        sizes = [parameter.numel() for parameter in parameters]

        self._flat = {}
        for name in SHARED:
            joined = torch.cat([state[name].to(self.device).flatten() for state in self.states])
            self._flat[name] = joined if name == "last_retreat" else joined.to(working_dtype(parameters[0]))
            for state, view in zip(self.states, self._members_of(name), strict=True):
                state[name] = view
        weights = self._flat["weights"]
        self._zero, self._fresh_share = weights.new_tensor([0, FRESH_SHARE])  # torch is slower with Python's numbers
        self._flat.update(zip(SCRATCH, _borrow(workspace, weights), strict=True))
        self._views = {name: self._members_of(name) for name in ("gradient", "retreat", "weights")}
        self._power = _join(self.states, ("power",), weights)["power"]  # mean squared length of each gradient

        self._kinds: list[matrices.Matrices | vectors.Vectors] = []
        count = sum(parameter.ndim > 1 for parameter in parameters)
        if states_of_matrices := self.states[:count]:
            own = _join(states_of_matrices, matrices.OWN, weights) | {"power": self._power[:count]}
            views = {name: list(flat.split(sizes)[:count]) for name, flat in self._flat.items()}
            self._kinds.append(matrices.Matrices(states_of_matrices, own, views))
        if states_of_vectors := self.states[count:]:
            tails = {name: flat[sum(sizes[:count]) :] for name, flat in self._flat.items()}
            own = _join(states_of_vectors, vectors.OWN, weights) | {"power": self._power[count:]}
            self._kinds.append(vectors.Vectors(sizes[count:], own, tails))

    def _members_of(self, name: str) -> list[Tensor]:
        parts = self._flat[name].split([parameter.numel() for parameter in self.parameters])
        return [part.view(parameter.shape) for part, parameter in zip(parts, self.parameters, strict=True)]

    def measure(self) -> Tensor:
        """The length of each member's gradient. Call it before `take`."""
        gradients: list[Any] = [parameter.grad for parameter in self.parameters]
        self._gradients = [each if each.layout == torch.strided else each.to_dense() for each in gradients]
        self._lengths = torch.stack(torch._foreach_norm(self._gradients, 2, dtype=self._power.dtype))
        return self._lengths

    def slope(self) -> Tensor:
        """The gradient's L1 norm, in units of the scales."""
        return torch.stack([kind.slope() for kind in self._kinds]).sum()

    def take(self, age: int, step: Step) -> Tensor:
        """Moves the weights. Returns the last move's gain, by the new gradient."""
        flat = self._flat
        weights = flat["weights"]
        averaging.adopt(self._found(), self._dtype, weights, flat["average"], flat["spare"])

        torch._foreach_copy_(self._views["gradient"], self._gradients)
        del self._gradients
        gradient = flat["gradient"]
        power = self._lengths * self._lengths
        if step.spoilt is not None:
            gradient.masked_fill_(step.spoilt, 0)
            power = self._power.where(step.spoilt, power)
        self._power.lerp_(power, newest_share(POWER_MEMORY, age))
        gain = torch.dot(gradient, flat["spare"].copy_(flat["last_retreat"]))
        momentum = flat["momentum"].lerp_(gradient, newest_share(step.momentum, age))
        torch.lerp(momentum, gradient, step.brake * self._fresh_share, out=flat["blend"])
        for kind in self._kinds:
            kind.steer(age, step)

        retreat = flat["retreat"].mul_(gradient.ne_(self._zero))  # no gradient, no move
        flat["last_retreat"].copy_(retreat)
        flat["average"].lerp_(weights.sub_(retreat), averaging.share_of(age))
        torch._foreach_copy_(self.parameters, self._views["weights"])
        return gain

    def _found(self) -> Tensor:
        """The weights as the model holds them. A large matrix is alone in its bucket, and need not be copied."""
        if len(self.parameters) == 1:
            return self.parameters[0].reshape(-1).to(self._zero.dtype)
        torch._foreach_copy_(self._views["retreat"], self.parameters)
        return self._flat["retreat"]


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
    """Scratch rows as long as `like`."""
    key = (like.device, like.dtype)
    if key not in workspace or workspace[key].shape[1] < len(like):
        workspace[key] = like.new_empty(len(SCRATCH), 2 ** (len(like) - 1).bit_length())
    return workspace[key][:, : len(like)]
