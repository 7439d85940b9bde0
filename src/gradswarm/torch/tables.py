"""Embedding tables. A step touches only the rows that have a gradient, and divides each by its usual length.

A row has no momentum: it may not be met again for many steps, so it moves at once by what momentum would add up to.
"""

import functools
import math

import torch
from torch import Tensor

from gradswarm.torch import averaging, scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.base import working_dtype
from gradswarm.torch.moves import PATTERN_FADING, POWER_MEMORY, Step, newest_share

REACH = 2.5  # a row moves this many times as far as a matrix of its size would
DECAY = 4.0  # and decays this many times as fast: its few examples are soon known by heart
CLIP = 20.0  # on the length of a row's gradient over its usual one
LONGEST_WAIT = 60  # steps of weight decay that a row makes up for; more would wipe out the rare ones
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
        self._zero = state["scale"].new_zeros(())
        self._reach = state["scale"] * (REACH * math.sqrt(parameter.shape[1]))  # a row's move for a size of 1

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
        self._lengths = torch.linalg.vector_norm(self._gradient, dim=1, dtype=self._working)
        self._length = torch.linalg.vector_norm(self._lengths, dim=0, keepdim=True)
        return self._length

    def slope(self) -> Tensor:
        """The gradient's L1 norm, in units of the scale. Call it after `take`."""
        return torch.dot(*self._live) * self._reach

    def take(self, age: int, step: Step) -> Tensor:
        """Moves the weights. Returns the last move's gain, by the new gradient."""
        state = self.states[0]
        parameter = self.parameters[0]
        lengths = self._lengths
        power = self._length * self._length
        if step.spoilt is not None:
            lengths = lengths.masked_fill(step.spoilt, 0)
            power = state["power"].where(step.spoilt, power)
        state["power"].lerp_(power, newest_share(POWER_MEMORY, age))
        places = lengths.nonzero().view(-1)
        rows = places if self._rows is None else self._rows[places]
        orders = self._orders(rows, lengths.index_select(0, places), age, step)

        sources = (parameter, state["weights"], state["average"], state["last_retreat"])
        gains = []
        for first in range(0, len(rows), self._rows_at_once):
            chunk = slice(first, first + self._rows_at_once)
            if len(rows) == len(parameter):  # as when the table is also the output layer; views then spare every copy
                gains.append(self._move([each[chunk] for each in sources], self._gradient[chunk], orders[chunk], age))
            else:
                chosen = rows[chunk]
                parts = [each.index_select(0, chosen) for each in sources]
                gains.append(self._move(parts, self._gradient.index_select(0, places[chunk]), orders[chunk], age))
                for source, part in zip(sources, parts, strict=True):
                    source.index_copy_(0, chosen, part)
        del self._gradient
        return functools.reduce(torch.add, gains) if gains else self._zero

    def _orders(self, rows: Tensor, lengths: Tensor, age: int, step: Step) -> Tensor:
        """Brings the rows' own records up to date. Returns the numbers that `_move` needs for each, (rows, 4, 1)."""
        state = self.states[0]
        last_moved = state["last_moved"].view(-1).index_select(0, rows)
        state["last_moved"].index_fill_(0, rows, age)
        waited = age - last_moved
        frequency = waited.reciprocal()  # a row met once in n steps counts for 1 / n of the gain and the slope
        self._live = lengths, frequency

        power = state["power"].clamp(min=whitening.TINY)
        pattern = state["pattern"].view(-1).index_select(0, rows).mul_((last_moved / age).pow_(PATTERN_FADING))
        pattern.addcmul_(lengths, lengths / power, value=1 - (1 - 1 / age) ** PATTERN_FADING)
        state["pattern"].view(-1).index_copy_(0, rows, pattern)
        usual = pattern.mul_(power).sqrt_().clamp_(min=lengths / CLIP)
        rate = step.size * self._reach / usual
        shrinkage = waited.clamp_(max=LONGEST_WAIT).mul_(step.size * step.brake * (step.decay * DECAY)).clamp_(max=1)
        return torch.stack([rate, shrinkage, frequency, averaging.share_left(last_moved, age)], 1).unsqueeze_(2)

    def _move(self, parts: list[Tensor], gradient: Tensor, orders: Tensor, age: int) -> Tensor:
        """Changes some rows of the parameter and its state in place. Returns their gain."""
        found, weights, average, last = parts
        rate, shrinkage, frequency, share_left = orders.unbind(1)
        gradient = gradient.to(self._working)
        scratch = torch.empty_like(weights)
        averaging.adopt(found.to(self._working), found.dtype, weights, average, scratch)
        torch.lerp(weights, average, share_left, out=average)
        gain = torch.mm(frequency.T, scratch.copy_(last).mul_(gradient)).sum()

        retreat = torch.ne(gradient, self._zero, out=scratch).mul_(shrinkage).mul_(weights).addcmul_(gradient, rate)
        last.copy_(retreat)
        average.sub_(retreat, alpha=averaging.share_of(age))
        found.copy_(weights.sub_(retreat))
        return gain
