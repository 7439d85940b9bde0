"""Embedding tables. A step touches only the rows that have a gradient, and divides each by its usual length.

A row has no momentum: it may not be met again for many steps, so it moves at once by what momentum would add up to.
"""

import math

import torch
from torch import Tensor

from gradswarm.torch import averaging, scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.base import working_dtype
from gradswarm.torch.moves import VARIANCE_MEMORY, Step

REACH = 2.0  # a row moves this many times as far as a matrix of its size would
CLIP = 5.0  # on an entry over its row's spread
LONGEST_WAIT = 20  # steps of weight decay that a row makes up for; more would wipe out the rare ones
ROWWISE = ("weights", "average", "last_retreat", "variance", "last_moved")


def new_state(weights: Tensor) -> State:
    state = {name: weights.new_zeros(len(weights), 1) for name in ("variance", "last_moved")}
    return state | {"scale": REACH * scales.scale_of(weights)}


class Table:
    """One table, which is worked through `room` weights at a time."""

    def __init__(self, parameter: Tensor, state: State, room: int) -> None:
        self.parameters = [parameter]
        self.states = [state]
        self.device = parameter.device
        self._working = working_dtype(parameter)
        self._rows_at_once = max(1, room // parameter.shape[1])
        for name in ("scale", *ROWWISE):
            state[name] = state[name].to(self.device, torch.bfloat16 if name == "last_retreat" else self._working)

    def measure(self) -> Tensor:
        """Finds the rows that have a gradient, and returns its length. Call it before `take`."""
        gradient = self.parameters[0].grad
        assert gradient is not None
        if gradient.is_sparse and gradient.sparse_dim() == 1:
            gradient = gradient.coalesce()
            self._rows = gradient.indices()[0]
            self._gradient = gradient.values()
        else:
            self._gradient = gradient.to_dense()
            self._rows = torch.arange(len(gradient), device=self.device)
        self._lengths = torch.linalg.vector_norm(self._gradient, dim=1, keepdim=True, dtype=self._working)
        return torch.linalg.vector_norm(self._lengths, dim=0)

    def slope(self) -> Tensor:
        """The gradient's L1 norm, in units of the scale. Call it after `take`."""
        return self._slope

    def take(self, age: int, step: Step) -> Tensor:
        """Moves the weights. Returns the last move's gain, by the new gradient."""
        state = self.states[0]
        parameter = self.parameters[0]
        live = self._lengths.view(-1).where(step.finite, 0).nonzero().view(-1)
        whole = len(live) == len(parameter)
        totals = self._lengths.new_zeros(2)
        for first in range(0, len(live), self._rows_at_once):
            chunk = slice(first, first + self._rows_at_once)
            sources = {"found": parameter, **{name: state[name] for name in ROWWISE}}
            if whole:  # as when the table is also the output layer; views then spare every copy
                part = {name: tensor[chunk] for name, tensor in sources.items()}
                totals += self._move(part, self._gradient[chunk], self._lengths[chunk], age, step)
            else:
                places = live[chunk]
                rows = self._rows[places]
                part = {name: tensor.index_select(0, rows) for name, tensor in sources.items()}
                totals += self._move(part, self._gradient.index_select(0, places), self._lengths[places], age, step)
                for name, tensor in sources.items():
                    tensor.index_copy_(0, rows, part[name])
        del self._gradient
        gain, self._slope = totals
        return gain

    def _move(self, part: dict[str, Tensor], gradient: Tensor, lengths: Tensor, age: int, step: Step) -> Tensor:
        """Changes some rows of the state in place. Returns their gain and slope."""
        scale = self.states[0]["scale"]
        weights = part["weights"]
        average = part["average"]
        gradient = gradient.to(self._working)
        scratch = torch.empty_like(weights)
        torch.lerp(weights, average, averaging.share_left(part["last_moved"], age - 1), out=average)
        averaging.adopt(part["found"].to(self._working), part["found"].dtype, weights, average, scratch)

        waited = age - part["last_moved"]  # a row met once in n steps counts for 1 / n of the gain and the slope
        part["last_moved"].fill_(age)
        gain = scratch.copy_(part["last_retreat"]).mul_(gradient).sum(1, keepdim=True).div_(waited).sum()
        sizes = lengths / math.sqrt(weights.shape[1])
        variance = part["variance"].mul_(VARIANCE_MEMORY**waited).addcmul_(sizes, sizes, value=1 - VARIANCE_MEMORY)
        spread = (variance / (1 - VARIANCE_MEMORY**age)).add_(whitening.TINY).sqrt_()

        shrinkage = waited.clamp(max=LONGEST_WAIT).mul_(step.shrinkage)
        retreat = (gradient / spread).clamp_(-CLIP, CLIP).mul_(scale).addcmul_(weights, shrinkage)
        retreat.mul_(torch.ne(gradient, 0, out=scratch)).mul_(step.size)
        part["last_retreat"].copy_(retreat)
        average.lerp_(weights.sub_(retreat), averaging.share_of(age))
        part["found"].copy_(weights)
        return torch.stack([gain, sizes.div_(waited).sum() * scale * weights.shape[1]])
