"""Gives each parameter its state, and sorts those that have gradients into buckets and tables."""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from gradswarm.torch import matrices, tables, vectors
from gradswarm.torch.averaging import State
from gradswarm.torch.base import working_dtype
from gradswarm.torch.buckets import Bucket, Workspace
from gradswarm.torch.kinds import Kind, as_matrix
from gradswarm.torch.tables import Table

CPU_BUCKET = 2**18  # weights: a CPU wants them in cache
DEVICE_ROOM = 2**24  # a GPU wants few launches

Unit = Bucket | Table
Identity = tuple[object, ...]
NO_STATE: State = {}


def new_state(parameter: Tensor, kind: Kind, frugal: bool) -> State:
    weights = parameter.detach().to(working_dtype(parameter)).clone(memory_format=torch.contiguous_format)
    state: State = {"step": 0, "shape": list(parameter.shape), "weights": weights, "average": weights.clone()}
    state["last_retreat"] = torch.zeros_like(weights, dtype=torch.bfloat16)  # only ever used in one dot product
    state["power"] = weights.new_zeros(1)
    if kind is Kind.TABLE:
        return state | tables.new_state(weights)
    state["momentum"] = torch.zeros_like(weights)
    if parameter.ndim > 1:
        return state | matrices.new_state(as_matrix(weights, kind), frugal)
    return state | vectors.new_state(weights)


class Layout:
    """The units of the last step, which the next one reuses as far as it can."""

    device: torch.device  # of the first unit
    _to_typical: Tensor  # its product with the gradients' lengths, in the units' order, is their mean root mean square

    def __init__(self) -> None:
        self.units: list[tuple[int, Unit]] = []  # each with its group's index
        self._known: dict[Identity, tuple[int, Unit, list[Tensor]]] = {}
        self._identity: list[Identity] = []
        self._workspace: Workspace = {}

    def fits(self, groups: list[list[Tensor]], states: dict[Tensor, State]) -> bool:
        return self._identity == [_identify(group, states) for group in groups]

    def arrange(self, groups: list[list[Tensor]], states: dict[Tensor, State]) -> None:
        """Makes the units for these groups of parameters."""
        if not self.fits(groups, states):
            self._rebuild(groups, states)
            self._identity = [_identify(group, states) for group in groups]

    def measure(self) -> Tensor:
        """Has each unit take in its gradients. Returns the mean over the tensors of each one's root mean square."""
        lengths = [unit.measure() for _, unit in self.units]
        joined = lengths[0] if len(lengths) == 1 else torch.cat([each.to(self.device) for each in lengths])
        return (joined * self._to_typical).sum()

    def _rebuild(self, groups: list[list[Tensor]], states: dict[Tensor, State]) -> None:
        units = {}
        for index, group in enumerate(groups):
            for members in _sort(group, states):
                if entry := self._known.pop(_identify(members, states), None):
                    unit = entry[1]
                elif "last_moved" in states[members[0]]:
                    unit = Table(members[0], states[members[0]], _room(members[0].device))
                else:
                    unit = Bucket(members, states, self._workspace)
                views = [state["weights"] for state in unit.states]  # held, so that their ids stay taken
                units[_identify(members, states)] = (index, unit, views)
        for _, unit, views in self._known.values():
            for state, view in zip(unit.states, views, strict=True):
                if state.get("weights") is view:  # it sits this step out, and would keep its whole bucket in memory
                    state.update({name: value.clone() for name, value in state.items() if isinstance(value, Tensor)})
        self._known = units
        self.units = [(index, unit) for index, unit, _ in units.values()]
        if units:
            self.device = self.units[0][1].device
            counts = [parameter.numel() for _, unit in self.units for parameter in unit.parameters]
            self._to_typical = torch.tensor(counts, device=self.device).rsqrt() / len(counts)


def _identify(parameters: list[Tensor], states: dict[Tensor, State]) -> Identity:
    """Changes when a framework moves or replaces the parameters or their state."""
    return tuple(
        [(id(each), id(states.get(each, NO_STATE).get("weights")), each.dtype, each.device) for each in parameters]
    )


def _room(device: torch.device) -> int:
    """The most weights in a bucket of several parameters."""
    return CPU_BUCKET if device.type == "cpu" else DEVICE_ROOM


def _sort(parameters: list[Tensor], states: dict[Tensor, State]) -> Iterator[list[Tensor]]:
    """The members of each unit."""
    kinds: dict[tuple[torch.device, torch.dtype, int], list[Tensor]] = defaultdict(list)
    for parameter in sorted(parameters, key=lambda each: each.ndim < 2):
        if "last_moved" in states[parameter]:
            yield [parameter]
        else:
            kinds[parameter.device, parameter.dtype, states[parameter]["step"]].append(parameter)
    for (device, _, _), members in kinds.items():
        yield from _pack(members, _room(device))


def _pack(parameters: list[Tensor], room: int) -> list[list[Tensor]]:
    buckets: list[list[Tensor]] = []
    free = 0
    for parameter in parameters:
        if parameter.numel() > free:
            buckets.append([])
            free = room
        buckets[-1].append(parameter)
        free -= parameter.numel()
    return buckets
