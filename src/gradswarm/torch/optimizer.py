"""GradSwarm: the optimizer that needs no learning rate."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from gradswarm.torch import batch_norm, step_size, swarm
from gradswarm.torch.base import CheckedOptimizer
from gradswarm.torch.stacks import Matrices, Stack, Step, Vectors, new_state, swap_average

LARGE_MODEL = 4_000_000  # weights, beyond which memory matters more than the last of the speed
CPU_STACK = 2**19  # weights in a stack: a CPU wants them in cache
DEVICE_STACK = 2**24  # and a GPU wants few launches


class GradSwarm(CheckedOptimizer):
    """Trains a network with no learning rate, schedule or run length.

    Call `eval()` before validating or saving the model, and `train()` before training on.

    Args:
        params: Parameters, or groups of them, as for any torch optimizer.
        lr: A multiplier on the step that the optimizer chooses. 0 freezes a group.
        weight_decay: Each step shrinks matrices and kernels by at most this share of `step_size`.
        fresh_loss: A function of no arguments that returns the loss on a new training batch, without calling
            `backward()`. With it, a swarm of perturbed restarts is tried whenever the loss has stalled.

    Example:
        >>> model = torch.nn.Linear(1, 1)
        >>> x = torch.linspace(-1, 1, 9)[:, None]
        >>> optimizer = GradSwarm(model.parameters())
        >>> for _ in range(300):
        ...     optimizer.zero_grad()
        ...     (model(x) - 2 * x).square().mean().backward()
        ...     optimizer.step()
        >>> optimizer.eval()
        >>> round(model.weight.item(), 1)
        2.0
    """

    _kind = "GradSwarm"
    fresh_loss: Callable[[], Tensor] | None = None  # not saved: a copy of the optimizer has none

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        *,
        weight_decay: float = 0.025,
        fresh_loss: Callable[[], Tensor] | None = None,
    ) -> None:
        if fresh_loss is not None and not callable(fresh_loss):
            raise TypeError(f"fresh_loss must be a function that returns a loss, not a {type(fresh_loss).__name__}")
        super().__init__(params, lr=lr, weight_decay=weight_decay)
        self.fresh_loss = fresh_loss
        self._run.update(steps=0, averaged=False, pace=list(step_size.start()), step_size=0.0, swarm=swarm.start())
        self._stacks: dict[tuple[int, ...], tuple[Stack, list[Tensor]]] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._stacks = {}

    @property
    def step_size(self) -> float:
        """The last step, as a share of each tensor's scale, before `lr`. Reading it waits for the device."""
        return float(self._run["step_size"])

    @property
    def swarm_passes(self) -> int:
        """How often `fresh_loss` has been called."""
        return self._run["swarm"]["passes"]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Takes one step. A gradient that is not finite moves nothing. A closure is called once, for its result."""
        if self._run["averaged"]:
            raise RuntimeError("the model holds the averaged weights: call optimizer.train() before training on")
        with torch.enable_grad():
            loss = None if closure is None else closure()
        if self._descend() and self.fresh_loss is not None:
            self._watch(self.fresh_loss)
        return loss

    @torch.no_grad()
    def eval(self, model: nn.Module | None = None, batches: Iterable[Any] | None = None) -> None:
        """Puts the averaged weights in the model. They are the ones to validate, save and use.

        Args:
            model: Needed only if it has BatchNorm layers, whose statistics are then measured afresh.
            batches: A few training batches for that. Each is the model's input, a tuple or list that starts with it,
                or a dictionary of keyword arguments.
        """
        if model is None and batches is not None:
            raise ValueError("batches were given without the model to run them through")
        if model is not None and batches is None and batch_norm.layers_in(model):
            raise ValueError("the model has BatchNorm layers: pass some training batches, to measure their statistics")
        self._hold_average(True)
        if model is not None and batches is not None:
            batch_norm.refresh(model, (batch_norm.call_on(model, batch) for batch in batches))

    def train(self) -> None:
        """Puts the training weights back in the model."""
        self._hold_average(False)

    @torch.no_grad()
    def _hold_average(self, wanted: bool) -> None:
        if self._run["averaged"] != wanted:
            for parameter in self._parameters():
                if state := self.state.get(parameter):
                    swap_average(parameter, state)
            self._run["averaged"] = wanted

    def _watch(self, fresh_loss: Callable[[], Tensor]) -> None:
        """Runs the swarm if the loss has stalled, and carries on from the winner."""

        def restart() -> GradSwarm:
            keys = ("params", "lr", "weight_decay")
            return GradSwarm([{key: group[key] for key in keys} for group in self.param_groups])

        self._run["swarm"], winner = swarm.watch(self._run["swarm"], self, restart, fresh_loss)
        if winner is not None:
            self.state = winner.state
            self._stacks = {}
            self._run.update({key: winner.param_groups[0][key] for key in ("steps", "pace", "step_size")})

    @torch.no_grad()
    def _descend(self) -> bool:
        """One step of every stack. Returns whether there was anything to move."""
        stacks = [(stack, index) for stack, index in self._gather_stacks() if self.param_groups[index]["lr"] != 0]
        if not stacks:
            return False
        device = stacks[0][0].device
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            typical = torch.cat([stack.measure_gradients().to(device) for stack, _ in stacks]).mean()
            finite = typical < torch.inf
            pace = step_size.Pace(*(value.to(device) for value in self._run["pace"]))
            self._run["steps"] += 1
            size = self._run["step_size"] = step_size.size(pace, self._run["steps"]) * finite
            shrinkage = size * pace.log_brake.exp()  # decay guards against noise, and a braking run has little

            reports = []
            for (index, place), members in groupby(stacks, lambda pair: (pair[1], pair[0].device)):
                group = self.param_groups[index]
                scalars = size * group["lr"], shrinkage * (group["lr"] * group["weight_decay"]), finite, typical
                own_size, *others = (scalar.to(place) for scalar in scalars)
                answers: list[Tensor] = []
                for stack, _ in members:
                    for parameter in stack.parameters:
                        age = self.state[parameter]["step"] = self.state[parameter]["step"] + 1
                    answers += stack.take(Step(age, own_size, *others))
                gain, slope = torch.stack(answers).view(-1, 2).sum(0).unbind()
                reports.append(torch.stack([gain, slope, slope * own_size]).to(device, torch.float32))
            self._run["pace"] = list(step_size.advance(pace, *reduce(torch.add, reports).unbind()))
        return True

    def _gather_stacks(self) -> list[tuple[Stack, int]]:
        """Sorts the parameters that have gradients into stacks, each with its group's index. Reuses the last step's."""
        kinds = defaultdict(list)
        for index, group in enumerate(self.param_groups):
            for parameter in group["params"]:
                gradient = parameter.grad
                if gradient is None or not parameter.numel():
                    continue
                if not (state := self.state.get(parameter)) or gradient.is_sparse:
                    self._check(parameter)
                    frugal = sum(each.numel() for each in self._parameters() if each.requires_grad) > LARGE_MODEL
                    state = self.state[parameter] = new_state(parameter, frugal)
                blocks = (state["output_basis"].shape, state["input_basis"].shape) if parameter.ndim > 1 else None
                kinds[index, blocks, parameter.dtype, parameter.device, state["step"]].append(parameter)

        gathered = []
        kept = {}
        for (index, blocks, _, device, _), members in kinds.items():
            room = CPU_STACK if device.type == "cpu" else DEVICE_STACK
            count = len(members) if blocks is None else max(1, room // members[0].numel())
            for first in range(0, len(members), count):
                parameters = members[first : first + count]
                key = self._identity(parameters)
                if (entry := self._stacks.pop(key, None)) is None:
                    states = [self.state[parameter] for parameter in parameters]
                    stack = (Vectors if blocks is None else Matrices)(parameters, states)
                    entry = (stack, [state["average"] for state in states])
                    key = self._identity(parameters)
                kept[key] = entry  # holds the views, so that their ids stay taken
                gathered.append((entry[0], index))
        self._dissolve(self._stacks.values())
        self._stacks = kept
        return gathered

    def _identity(self, parameters: list[Tensor]) -> tuple[int, ...]:
        """Changes when a framework moves or replaces the parameters or their state."""
        views = (id(self.state[parameter]["average"]) for parameter in parameters)
        return (*views, *map(id, parameters), hash((parameters[0].device, parameters[0].dtype)))

    def _dissolve(self, entries: Iterable[tuple[Stack, list[Tensor]]]) -> None:
        """Gives members that sit a step out their own state, or each would keep its whole stack in memory."""
        for stack, views in entries:
            for parameter, view in zip(stack.parameters, views, strict=True):
                state = self.state.get(parameter, {})
                if state.get("average") is view:
                    state.update({name: state[name].clone() for name in stack.joined})
