"""GradSwarm's descent: the step, and the swap of averaged and training weights."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from gradswarm.torch import averaging, layout, migration, scales, step_size
from gradswarm.torch.base import CheckedOptimizer
from gradswarm.torch.moves import MOMENTUM, Step, steps_to_review

LARGE_MODEL = 4_000_000  # weights, beyond which memory matters more than the last of the speed
MOMENTA = (0.8, 0.95)  # the range that a scheduler may use; outside it, noise looks like a steady gradient
LEAST_MULTIPLIER = 0.05  # a run whose rates stay below this was given AdamW's


class Descent(CheckedOptimizer):
    """All of GradSwarm that needs only the parameters. `is_table` tells which of them to step by rows."""

    _kind = "GradSwarm"
    _format = 2

    def __init__(self, params: ParamsT, lr: float, weight_decay: float) -> None:
        super().__init__(params, lr=lr, weight_decay=weight_decay, momentum=MOMENTUM)
        self._run.update(steps=0, averaged=False, highest_lr=0.0)
        self._run.update(
            pace=list(step_size.start(scales.smallness([]))), step_size=torch.zeros((), dtype=torch.float32)
        )
        self._layout = layout.Layout()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._layout = layout.Layout()
        self.defaults.update(format=self._format, momentum=MOMENTUM)
        migration.upgrade_groups(self.param_groups)

    def restarted(self) -> "Descent":
        """A new run from the model's present weights, with this one's groups and rates."""
        groups = [{key: group[key] for key in ("params", "lr", "weight_decay")} for group in self.param_groups]
        run = Descent(groups, self.defaults["lr"], self.defaults["weight_decay"])
        run._run["highest_lr"] = self._run["highest_lr"]
        return run

    @torch.inference_mode(False)  # Lightning validates in that mode, and state that is upgraded here must outlast it
    @torch.no_grad()
    def hold(self, averaged: bool) -> bool:
        """Puts the averaged or the training weights in the model. Returns whether that changed it."""
        if self._run["averaged"] == averaged:
            return False
        changed = False
        for parameter in self._parameters():
            if state := self.state.get(parameter):
                migration.upgrade_state(parameter, state, self._run["averaged"])
                changed |= averaging.swap(parameter, state, averaged)
        self._run["averaged"] = averaged
        return changed

    @torch.no_grad()
    def descend(self, is_table: Callable[[Tensor], bool]) -> bool:
        """One step of every parameter that has a gradient. Returns whether there was anything to move."""
        multipliers = self._multipliers()
        groups = [[p for p in group["params"] if p.grad is not None and p.numel()] for group in self.param_groups]
        self._prepare([parameter for group in groups for parameter in group], is_table)
        moving = [group if multiplier else [] for group, multiplier in zip(groups, multipliers, strict=True)]
        if not any(moving):
            return False
        units = self._layout.arrange(moving, self.state)
        device = units[0][1].device
        if self._run["pace"][0].device != device:
            self._run["pace"] = [value.to(device) for value in self._run["pace"]]
        self._run["step_size"] = self._run["step_size"].to(device)
        self._run["steps"] += 1
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            self._move(units, multipliers, device)
        return True

    def _move(self, units: list[tuple[int, layout.Unit]], multipliers: list[float], device: torch.device) -> None:
        lengths = torch.cat([unit.measure().to(device) for _, unit in units])
        typical = lengths.div_(self._layout.root_counts).mean()
        finite = typical < torch.inf
        pace = step_size.Pace(*self._run["pace"])
        size, decay = step_size.size_and_decay(pace, self._run["steps"])
        size = torch.mul(size, finite, out=self._run["step_size"])

        for (index, place), members in groupby(units, lambda pair: (pair[0], pair[1].device)):
            group = self.param_groups[index]
            scalars = size * multipliers[index], decay * group["weight_decay"], finite, typical
            own_size, shrinkage, own_finite, own_typical = (scalar.to(place) for scalar in scalars)
            momentum = min(max(group["momentum"], MOMENTA[0]), MOMENTA[1])
            step = Step(own_size, shrinkage, own_finite, own_typical, momentum)
            for _, unit in members:
                age = unit.states[0]["step"] + 1
                for state in unit.states:
                    state["step"] = age
                pace.gain.add_(unit.take(age, step).to(device))

        if steps := steps_to_review(self._run["steps"]):
            slopes = [(unit.slope().to(device), multipliers[index]) for index, unit in units]
            total = torch.stack([slope for slope, _ in slopes]).sum()
            reach = torch.stack([slope * multiplier for slope, multiplier in slopes]).sum() * size
            step_size.review(pace, self._run["steps"], steps, total, reach)

    def _multipliers(self) -> list[float]:
        """Each group's `lr`. While none has been high enough for a multiplier, as a share of the highest so far."""
        rates = [float(group["lr"]) for group in self.param_groups]
        highest = self._run["highest_lr"] = max(self._run["highest_lr"], *rates)
        return [rate / highest for rate in rates] if 0 < highest < LEAST_MULTIPLIER else rates

    def _prepare(self, parameters: list[Tensor], is_table: Callable[[Tensor], bool]) -> None:
        """Gives each its state, even at an `lr` of 0, as distributed checkpoints expect."""
        newcomers = []
        for parameter in parameters:
            if state := self.state.get(parameter):
                migration.upgrade_state(parameter, state, self._run["averaged"])
            else:
                self._check(parameter)
                newcomers.append(parameter)
        if newcomers:
            trained = [each for each in self._parameters() if each.requires_grad and each.numel()]
            frugal = sum(map(torch.numel, trained)) > LARGE_MODEL
            if not self._run["steps"]:
                matrices = [each for each in trained if each.ndim > 1 and not is_table(each)]
                self._run["pace"] = list(step_size.start(scales.smallness(matrices)))
            for parameter in newcomers:
                self.state[parameter] = layout.new_state(parameter, is_table(parameter), frugal)
