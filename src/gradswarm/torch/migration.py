"""Brings GradSwarm's state from formats 1 to 3 to format 4.

Format 1 kept one set of weights, whichever the model did not hold, and its momentum and covariances were rotated.
Both kept eigenbases in place of whiteners, and variances that were not split into a power and its pattern.
Formats 2 and 3 each weighed the steps of the average in a way of their own, which matters for a table's idle rows.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from gradswarm.torch import matrices, scales, step_size, tables, vectors, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.moves import MOMENTUM


def upgrade_groups(groups: list[dict[str, Any]]) -> None:
    run = groups[0]
    if run["format"] == 1:
        run["highest_lr"] = 1.0  # every rate was a plain multiplier
        run["step_size"] = torch.as_tensor(run["step_size"], dtype=torch.float32).clone()
    if run["format"] < 4:
        run["pace"] = list(_upgrade_pace(run["pace"], run["steps"], run["format"]))
        for group in groups:
            group.update(format=4, momentum=group.get("momentum", MOMENTUM))
            group.setdefault("last_lr", float(group["lr"]))


def _upgrade_pace(old: list[Tensor], steps: int, version: int) -> step_size.Pace:
    """Before format 3, the first field was the bound that progress sets, and the brake was a logarithm."""
    missing = [torch.zeros_like(old[0]) for _ in step_size.Pace._fields[len(old) :]]
    pace = step_size.Pace(*(value.clone() for value in old), *missing)
    pace.restraint.fill_(1)
    pace.least_restraint.fill_(step_size.LEAST_RESTRAINT)
    if version < 3:
        pace.brake.exp_()
        pace.fade.fill_(1)
        step_size.set_size(pace, steps + 1, old[0])
    return pace


def upgrade_tables(states: Iterable[State], version: int) -> None:
    """Brings the average of each table's idle rows up to date, by the shares that it was kept with."""
    for state in states:
        if version < 4 and "last_moved" in state:
            last_moved = state["last_moved"]
            if version == 3:
                left = (last_moved / max(state["step"], 1)).pow_(13)
            else:
                offsets = torch.arange(9).to(last_moved)
                left = ((last_moved + offsets) / (state["step"] + offsets).clamp_(min=1)).prod(1, keepdim=True)
            state["average"] = state["weights"].lerp(state["average"], left)
            state["last_moved"] = torch.full_like(last_moved, state["step"])


def upgrade_state(parameter: Tensor, state: State, averaged: bool) -> None:
    """Call it before each use of a parameter's state. It cannot run on loading, as the model may be loaded last."""
    if "weights" not in state:
        _from_format_1(parameter, state, averaged)
    if "output_basis" in state:
        _upgrade_matrix(state)
    elif "variance" in state:
        _upgrade_variance(state)


def _from_format_1(parameter: Tensor, state: State, averaged: bool) -> None:
    stored = state["average"].view(parameter.shape)
    held = parameter.detach().to(stored) + state.pop("remainder", torch.zeros_like(stored)).view(parameter.shape)
    state["weights"], state["average"] = (stored, held) if averaged else (held, stored)
    if parameter.ndim < 2:
        state["boost"] = torch.zeros_like(state["variance"])
        state["length"] = scales.scale_for(state["weights"].abs().flatten(), scales.VECTOR_SCALE)
        return
    by_output = _rotated(state["input_basis"], state["momentum"][0]).T
    state["momentum"] = _rotated(state["output_basis"], by_output)
    state["boost"] = torch.zeros_like(state["scale"])
    for side in matrices.SIDES:
        basis = state[f"{side}_basis"]
        state[f"{side}_covariance"] = basis @ state[f"{side}_covariance"] @ basis.mT


def _rotated(basis: Tensor, rows: Tensor) -> Tensor:
    return (basis @ rows.reshape(*basis.shape[:2], -1)).view(rows.shape)


def _upgrade_matrix(state: State) -> None:
    state["power"] = state["output_covariance"].diagonal(dim1=1, dim2=2).sum().view(1)
    for side in matrices.SIDES:
        state[f"{side}_covariance"] = state[f"{side}_covariance"] / state["power"].clamp(min=whitening.TINY)
        state[f"{side}_whitener"] = torch.empty_like(state.pop(f"{side}_basis"))
    for name in ("output_factor", "input_factor", "slope", "shrinkage", "growth", "drift"):
        state.pop(name, None)
    state.update({name: state.get(name, torch.zeros_like(state["power"])).view(1) for name in matrices.OWN})
    matrices.refresh(state, state["power"].new_zeros(2))


def _upgrade_variance(state: State) -> None:
    """A vector had one for each number, and a table one for each row, as the mean over its entries."""
    variance = state.pop("variance")
    if "last_moved" in state:
        variance = variance * state["weights"].shape[1]
        state["scale"] = state["scale"] / tables.REACH
    else:
        state.update(squares=torch.zeros_like(variance), spread=vectors.damped(variance.sqrt()))
    state["power"] = variance.sum().view(1)
    state["pattern"] = variance / state["power"].clamp(min=whitening.TINY)
