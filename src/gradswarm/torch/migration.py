"""Brings GradSwarm's state from format 1 to format 2.

Format 1 kept one set of weights, whichever the model did not hold, and its momentum and covariances were rotated.
"""

from typing import Any

import torch
from torch import Tensor

from gradswarm.torch import scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.moves import MOMENTUM


def upgrade_groups(groups: list[dict[str, Any]]) -> None:
    run = groups[0]
    if run["format"] > 1:
        return
    run["highest_lr"] = 1.0  # every rate was a plain multiplier
    run["step_size"] = torch.as_tensor(run["step_size"], dtype=torch.float32).clone()
    run["pace"] = [value.clone() for value in run["pace"]] + [torch.zeros_like(run["pace"][0]) for _ in range(2)]
    for group in groups:
        group.update(format=2, momentum=MOMENTUM)


def upgrade_state(parameter: Tensor, state: State, averaged: bool) -> None:
    """Call it before each use of a parameter's state. It cannot run on loading, as the model may be loaded last."""
    if "weights" in state:
        return
    stored = state["average"].view(parameter.shape)
    held = parameter.detach().to(stored) + state.pop("remainder", torch.zeros_like(stored)).view(parameter.shape)
    state["weights"], state["average"] = (stored, held) if averaged else (held, stored)
    if parameter.ndim > 1:
        _upgrade_matrix(state)
    else:
        state["power"] = state["variance"].sum().view(1)
        state["boost"] = torch.zeros_like(state["variance"])
        state["length"] = scales.scale_for(state["weights"].abs().flatten(), scales.VECTOR_SCALE)


def _upgrade_matrix(state: State) -> None:
    by_output = whitening.rotate(state["input_basis"], state["momentum"]).mT
    state["momentum"] = whitening.rotate(state["output_basis"], by_output)
    state["power"] = state["output_covariance"].diagonal(dim1=1, dim2=2).sum().view(1)
    for side in ("output", "input"):
        basis = state[f"{side}_basis"]
        state[f"{side}_covariance"] = basis @ state[f"{side}_covariance"] @ basis.mT
        state[f"{side}_factor"] = state[f"{side}_factor"].reshape(*basis.shape[:2], 1)
    state.update({name: state[name].view(1, 1, 1) for name in ("pull", "pull_size")})
    state.update({name: torch.zeros_like(state["scale"]) for name in ("boost", "shrinkage", "growth")})
