"""GradSwarm's descent: the step, and the swap of averaged and training weights."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from gradswarm.torch import averaging, layout, migration, origins, rates, step_size
from gradswarm.torch.base import CheckedOptimizer
from gradswarm.torch.moves import MOMENTUM, Step, steps_to_review

LARGE_MODEL = 4_000_000  # weights, beyond which memory matters more than the last of the speed
MOMENTA = (0.8, 0.95)  # the range that a scheduler may use; outside it, noise looks like a steady gradient


class Descent(CheckedOptimizer):
    """All of GradSwarm that needs only the parameters. `is_table` tells which of them to step by rows."""

    _kind = "GradSwarm"
    _format = 3

    def __init__(self, params: ParamsT, lr: float, weight_decay: float) -> None:
        super().__init__(params, lr=lr, weight_decay=weight_decay, momentum=MOMENTUM, last_lr=1.0)
        self._run.update(steps=0, averaged=False, highest_lr=0.0)
        self._run.update(pace=_pace_for([]), step_size=torch.zeros((), dtype=torch.float32))
        self._layout = layout.Layout()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._layout = layout.Layout()
        self.defaults.update(format=self._format, momentum=MOMENTUM, last_lr=1.0)
        migration.upgrade_groups(self.param_groups)

    def restarted(self) -> "Descent":
        """A new run from the model's present weights, with this one's groups and rates."""
        keys = ("params", "lr", "last_lr", "weight_decay")
        groups = [{key: group[key] for key in keys} for group in self.param_groups]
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
        groups = [[p for p in group["params"] if p.grad is not None and p.numel()] for group in self.param_groups]
        if not any(groups):
            return False
        multipliers = rates.multipliers(self.param_groups)
        self._prepare([parameter for group in groups for parameter in group], is_table)
        moving = [group if multiplier else [] for group, multiplier in zip(groups, multipliers, strict=True)]
        if not any(moving):
            return False
        units = self._layout.arrange(moving, self.state)
        run = self._run
        device = units[0][1].device
        if run["pace"][0].device != device or run["step_size"].device != device:
            run.update(pace=[value.to(device) for value in run["pace"]], step_size=run["step_size"].to(device))
        run["steps"] += 1
        with torch.inference_mode(), _full_precision(device):
            self._move(units, multipliers, device)
        return True

    def _move(self, units: list[tuple[int, layout.Unit]], multipliers: list[float], device: torch.device) -> None:
        run = self._run
        lengths = torch.cat([unit.measure().to(device) for _, unit in units])
        typical = lengths.mul_(self._layout.to_typical).sum()
        spoilt = (typical < torch.inf).logical_not_()
        pace = step_size.Pace(*run["pace"])
        size = run["step_size"].copy_(pace.size).masked_fill_(spoilt, 0)
        steps = run["steps"]

        sizes = []
        for index, unit in units:
            group = self.param_groups[index]
            age = unit.states[0]["step"] + 1
            for state in unit.states:
                state["step"] = age
            # Parameters that join late have a warm-up of their own, since the size was not chosen for them.
            multiplier = multipliers[index] * step_size.warmth(age) / step_size.warmth(steps)
            sizes.append(size if multiplier == 1 else size * multiplier)
            scalars = [sizes[-1], pace.brake, pace.pretrained, pace.fade, spoilt, typical]
            if unit.device != device:
                scalars = [scalar.to(unit.device) for scalar in scalars]
            decay = group["weight_decay"] / step_size.lateness(steps)
            momentum = min(max(group["momentum"], MOMENTA[0]), MOMENTA[1])
            pace.gain.add_(unit.take(age, Step._make([*scalars, decay, momentum])).to(device))

        if reviewed := steps_to_review(steps):
            slopes = torch.stack([unit.slope().to(device) for _, unit in units])
            step_size.review(pace, steps, reviewed, slopes.sum(), (slopes * torch.stack(sizes)).sum())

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
                with _full_precision(newcomers[0].device):
                    self._run["pace"] = _pace_for([each for each in trained if each.ndim > 1 and not is_table(each)])
            for parameter in newcomers:
                self.state[parameter] = layout.new_state(parameter, is_table(parameter), frugal)


def _pace_for(matrices: list[Tensor]) -> list[Tensor]:
    return list(step_size.start(origins.smallness(matrices), origins.are_pretrained(matrices)))


def _full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Some loops take their step under autocast. Asking is much quicker than switching it off."""
    casting = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if casting else nullcontext()
