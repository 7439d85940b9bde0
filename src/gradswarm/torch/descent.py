"""GradSwarm's descent: the step, and the swap of averaged and training weights."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from gradswarm.torch import averaging, layout, migration, origins, rates, step_size
from gradswarm.torch.base import CheckedOptimizer
from gradswarm.torch.kinds import Kind, KindOf, as_matrix
from gradswarm.torch.moves import MOMENTUM, Step, spoilage, steps_to_review

LARGE_MODEL = 4_000_000  # weights, beyond which memory matters more than the last of the speed
MOMENTA = (0.8, 0.95)  # the range that a scheduler may use; outside it, noise looks like a steady gradient


class Descent(CheckedOptimizer):
    """All of GradSwarm that needs only the parameters. `kind_of` tells what each is to the model."""

    _kind = "GradSwarm"
    _format = 4

    def __init__(self, params: ParamsT, lr: float, weight_decay: float) -> None:
        super().__init__(params, lr=lr, weight_decay=weight_decay, momentum=MOMENTUM, last_lr=1.0)
        self._run.update(steps=0, averaged=False, highest_lr=0.0)
        self._run.update(pace=_pace_for([]), step_size=torch.zeros((), dtype=torch.float32))
        self._layout = layout.Layout()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._layout = layout.Layout()
        self.defaults.update(format=self._format, momentum=MOMENTUM, last_lr=1.0)
        migration.upgrade_tables(self.state.values(), self._run["format"])
        migration.upgrade_groups(self.param_groups)

    def _read_states(self, state_dict: dict[str, Any]) -> dict[Tensor, Any]:
        states = super()._read_states(state_dict)
        migration.upgrade_tables(states.values(), state_dict["param_groups"][0]["format"])
        return states

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups and self._run.get("steps"):
            param_group.setdefault("lr", rates.for_newcomers(self.param_groups, self.defaults["lr"]))
        super().add_param_group(param_group)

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

    def descend(self, kind_of: KindOf) -> bool:
        """One step of every parameter that has a gradient. Returns whether there was anything to move."""
        groups = [[p for p in group["params"] if p.grad is not None and p.numel()] for group in self.param_groups]
        if not any(groups):
            return False
        multipliers = rates.multipliers(self.param_groups)
        moving = [group if multiplier else [] for group, multiplier in zip(groups, multipliers, strict=True)]
        if not (all(multipliers) and self._layout.fits(moving, self.state)):
            self._prepare(groups, moving, kind_of)
        if not self._layout.units:
            return False
        self._run["steps"] += 1
        with torch.inference_mode(), _full_precision(self._layout.device):
            self._move(multipliers)
        return True

    def _move(self, multipliers: list[float]) -> None:
        run = self._run
        units = self._layout.units
        device = self._layout.device
        typical = self._layout.measure()
        spoilt = spoilage(typical)
        pace = step_size.Pace(*run["pace"])
        size = run["step_size"].copy_(pace.size)
        if spoilt is not None:
            size.masked_fill_(spoilt, 0)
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
            decay = group["weight_decay"] / step_size.lateness(steps)
            momentum = min(max(group["momentum"], MOMENTA[0]), MOMENTA[1])
            step = Step(
                sizes[-1], pace.brake, pace.pretrained, pace.fade, pace.restraint, spoilt, typical, decay, momentum
            )
            gain = unit.take(age, step if unit.device == device else step.to(unit.device))
            pace.gain.add_(gain.to(device))

        if reviewed := steps_to_review(steps):
            slopes = torch.stack([unit.slope().to(device) for _, unit in units])
            step_size.review(pace, steps, reviewed, slopes.sum(), (slopes * torch.stack(sizes)).sum())

    @torch.no_grad()
    def _prepare(self, groups: list[list[Tensor]], moving: list[list[Tensor]], kind_of: KindOf) -> None:
        """Lays out the parameters that move. The others get their state too, as distributed checkpoints expect."""
        self._give_state([parameter for group in groups for parameter in group], kind_of)
        self._layout.arrange(moving, self.state)
        if self._layout.units:
            run = self._run
            device = self._layout.device
            run.update(pace=[value.to(device) for value in run["pace"]], step_size=run["step_size"].to(device))

    def _give_state(self, parameters: list[Tensor], kind_of: KindOf) -> None:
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
                    self._run["pace"] = _pace_for(_matrices_of(trained, kind_of))
            for parameter in newcomers:
                self.state[parameter] = layout.new_state(parameter, kind_of(parameter), frugal)


def _matrices_of(parameters: list[Tensor], kind_of: KindOf) -> list[Tensor]:
    kinds = {each: kind_of(each) for each in parameters if each.ndim > 1}
    return [as_matrix(each, kind) for each, kind in kinds.items() if kind is not Kind.TABLE]


def _pace_for(matrices: list[Tensor]) -> list[Tensor]:
    return list(
        step_size.start(origins.smallness(matrices), origins.oversize(matrices), origins.are_pretrained(matrices))
    )


def _full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Some loops take their step under autocast. Asking is much quicker than switching it off."""
    casting = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if casting else nullcontext()
