"""Embedding tables. A step touches only the rows that have a gradient, and divides each by its usual length.

A row has no momentum: it may not be met again for many steps, so it moves at once by what momentum would add up to.
"""

import math

import torch
from torch import Tensor

from gradswarm.torch import averaging, scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.base import working_dtype
from gradswarm.torch.moves import PATTERN_FADING, POWER_MEMORY, Step, known_to_be_zero, newest_share

REACH = 2.0  # a row moves this many times as far as a matrix of its size would
DECAY = 4.0  # and decays this many times as fast: its few examples are soon known by heart
CLIP = 30.0  # on an entry over its row's spread
LONGEST_WAIT = 20  # steps of weight decay that a row makes up for; more would wipe out the rare ones
ROWWISE = ("weights", "average", "last_retreat", "pattern", "last_moved")


def new_state(weights: Tensor) -> State:
    state = {name: weights.new_zeros(len(weights), 1) for name in ("pattern", "last_moved")}
    return state | {"scale": scales.scale_of(weights)}


class Table:
    """One table, which is worked through `room` weights at a time."""

    def __init__(self, parameter: Tensor, state: State, room: int) -> None:
        self.parameters = [parameter]
        self.states = [state]
        self.device = parameter.device
        self._rows: Tensor | None = None  # that a sparse gradient has values for
        self._working = working_dtype(parameter)
        self._rows_at_once = max(1, room // parameter.shape[1])
        for name in ("scale", "power", *ROWWISE):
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
            self._rows = None
        self._lengths = torch.linalg.vector_norm(self._gradient, dim=1, keepdim=True, dtype=self._working)
        self._length = torch.linalg.vector_norm(self._lengths, dim=0)
        return self._length

    def slope(self) -> Tensor:
        """The gradient's L1 norm, in units of the scale. Call it after `take`."""
        return self._slope * self.states[0]["scale"] * (REACH * math.sqrt(self.parameters[0].shape[1]))

    def take(self, age: int, step: Step) -> Tensor:
        """Moves the weights. Returns the last move's gain, by the new gradient."""
        state = self.states[0]
        parameter = self.parameters[0]
        state["power"].lerp_(state["power"].where(step.spoilt, self._length.square()), newest_share(POWER_MEMORY, age))
        lengths = self._lengths if known_to_be_zero(step.spoilt) else self._lengths.masked_fill(step.spoilt, 0)
        live = lengths.view(-1).nonzero().view(-1)
        sources = {"found": parameter, **{name: state[name] for name in ROWWISE}}
        totals = lengths.new_zeros(2)
        for first in range(0, len(live), self._rows_at_once):
            chunk = slice(first, first + self._rows_at_once)
            if len(live) == len(parameter):  # as when the table is also the output layer; views then spare every copy
                part = {name: tensor[chunk] for name, tensor in sources.items()}
                totals += self._move(part, self._gradient[chunk], lengths[chunk], age, step)
            else:
                places = live[chunk]
                rows = places if self._rows is None else self._rows[places]
                part = {name: tensor.index_select(0, rows) for name, tensor in sources.items()}
                gradient = self._gradient.index_select(0, places)
                totals += self._move(part, gradient, lengths.index_select(0, places), age, step)
                for name, tensor in sources.items():
                    tensor.index_copy_(0, rows, part[name])
        del self._gradient
        gain, self._slope = totals.unbind()
        return gain

    def _move(self, part: dict[str, Tensor], gradient: Tensor, lengths: Tensor, age: int, step: Step) -> Tensor:
        """Changes some rows of the state in place. Returns their gain, and the sum of their gradients' lengths."""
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
        power = self.states[0]["power"].clamp(min=whitening.TINY)
        pattern = part["pattern"].mul_((1 - waited / age).pow_(PATTERN_FADING))
        pattern.addcmul_(lengths, lengths / power, value=1 - (1 - 1 / age) ** PATTERN_FADING)
        spread = (pattern * power).div_(weights.shape[1]).add_(whitening.TINY).sqrt_()

        shrinkage = waited.clamp(max=LONGEST_WAIT).mul_(step.size * step.brake * (step.decay * DECAY))
        retreat = (gradient / spread).clamp_(-CLIP, CLIP).mul_(scale * step.size * REACH).addcmul_(weights, shrinkage)
        retreat.mul_(torch.ne(gradient, 0, out=scratch))
        part["last_retreat"].copy_(retreat)
        average.lerp_(weights.sub_(retreat), averaging.share_of(age))
        part["found"].copy_(weights)
        return torch.stack([gain, (lengths / waited).sum()])
