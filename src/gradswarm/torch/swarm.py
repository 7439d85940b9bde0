"""The paper's light swarm (K = 1), as a way out of a stall.

Each time the run has doubled in length, the loss is measured. If it has clearly not fallen, candidate i starts from the
weights plus noise of i times Range (eq. 21) and trains for a time proportional to i. The run carries on from one
only if that beats it by far more than the batch noise; otherwise every weight and all state stay as they were.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradswarm.deng_fan import equations
from gradswarm.torch.base import forked_random, mean_over_ranks, restore
from gradswarm.torch.descent import Descent
from gradswarm.torch.kinds import KindOf
from gradswarm.torch.scales import scale_of

FIRST_CHECK = 50  # steps
BATCHES = 8  # in one measurement of the loss
HEALTHY_FALL = 0.05  # share of the loss, per doubling of the run
CANDIDATES = 3  # besides the run itself
TRIAL_STEPS = 20  # for each step that the paper gives a candidate
NOISE = 0.25  # Range's unit, as a share of each tensor's scale


class Score(NamedTuple):
    loss: float
    error: float  # its standard error


def start() -> dict[str, Any]:
    """The swarm's memory, in plain numbers."""
    return {"steps": 0, "next_check": FIRST_CHECK, "passes": 0, "score": None, "max_loss": 0.0, "max_grad": 0.0}


def has_stalled(before: Score, now: Score) -> bool:
    """Even at its most hopeful, the measured fall is less than a healthy one."""
    return before.loss - now.loss + 2 * math.hypot(before.error, now.error) < HEALTHY_FALL * abs(before.loss)


def beats(challenger: Score, holder: Score) -> bool:
    return challenger.loss + 3 * math.hypot(challenger.error, holder.error) < holder.loss


def watch(
    memory: dict[str, Any],
    run: Descent,
    kind_of: KindOf,
    buffers: Iterable[Tensor],
    fresh_loss: Callable[[], Tensor],
) -> tuple[dict[str, Any], Descent | None]:
    """Call after each step. Returns the new memory and, if a candidate won, the optimizer that trained it."""
    memory = {**memory, "steps": memory["steps"] + 1}
    if memory["steps"] < memory["next_check"]:
        return memory, None
    parameters = [p for group in run.param_groups if group["lr"] != 0 for p in group["params"] if p.grad is not None]
    slope = float(torch.nn.utils.get_total_norm([p.grad.to_dense().float() for p in parameters]))
    if not math.isfinite(slope):
        return memory, None

    def loss() -> Tensor:
        memory["passes"] += 1
        with torch.enable_grad():  # a loss may itself differentiate the model
            return fresh_loss()

    winner = None
    statistics = list(set(buffers))  # such as BatchNorm's, which every pass changes
    with forked_random(parameters):
        score = _measure(run, statistics, loss)
        memory["max_loss"] = max(memory["max_loss"], abs(score.loss))
        memory["max_grad"] = max(memory["max_grad"], slope)
        if memory["score"] is not None and has_stalled(Score(*memory["score"]), score):
            radius = float(equations.search_range(score.loss, slope, memory["max_loss"], memory["max_grad"]))
            noise = torch.Generator().manual_seed(memory["steps"])  # the same in every process
            winner, score = _generation(run, parameters, statistics, kind_of, loss, score, radius, noise)
    return {**memory, "score": list(score), "next_check": 2 * memory["steps"]}, winner


def _measure(optimizer: Descent, statistics: list[Tensor], loss: Callable[[], Tensor]) -> Score:
    """The loss at the averaged weights."""
    before = [tensor.clone() for tensor in statistics]
    optimizer.hold(averaged=True)
    try:
        losses = mean_over_ranks(torch.stack([loss().detach().float() for _ in range(BATCHES)]))
    finally:
        optimizer.hold(averaged=False)
        restore(statistics, before)
    return Score(float(losses.mean()), float(losses.std()) / math.sqrt(BATCHES))


@torch.no_grad()
def _generation(
    run: Descent,
    parameters: list[Tensor],
    statistics: list[Tensor],
    kind_of: KindOf,
    loss: Callable[[], Tensor],
    holder: Score,
    radius: float,
    noise: torch.Generator,
) -> tuple[Descent | None, Score]:
    """Leaves the best weights and their statistics in the model, and the gradients as they were, even on an error."""
    gradients = {p: p.grad for group in run.param_groups for p in group["params"]}
    moving = [p for group in run.param_groups if group["lr"] != 0 for p in group["params"] if p.requires_grad]
    centre = {tensor: tensor.clone() for tensor in moving + statistics}
    winner = None
    best = holder
    best_values = list(centre.values())
    try:
        for index in range(1, CANDIDATES + 1):
            restore(centre, centre.values())
            for p in filter(torch.numel, parameters):
                deviation = NOISE * equations.candidate_deviation(index, radius) * scale_of(p)
                p.add_(torch.randn(p.shape, generator=noise).to(p.device) * deviation)
            starts = {p: p.clone() for p in parameters}
            candidate = run.restarted()
            for _ in range(TRIAL_STEPS * int(equations.candidate_steps(index))):
                candidate.zero_grad()
                loss().backward()
                candidate.descend(kind_of)
            for p, perturbed in starts.items():  # an entry that no gradient reached is not the swarm's to change
                p.copy_(p.where(p != perturbed, centre[p]))
            score = _measure(candidate, statistics, loss)
            if beats(score, holder) and score.loss < best.loss:
                winner = candidate
                best = score
                best_values = [tensor.clone() for tensor in centre]
    except BaseException:
        best_values = list(centre.values())
        raise
    finally:
        restore(centre, best_values)
        for p, gradient in gradients.items():
            p.grad = gradient
    return winner, best
