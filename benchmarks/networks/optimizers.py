"""The contestants. Each builder returns optimizers to step together."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn

from gradswarm.torch import GradSwarm


class Contestant(NamedTuple):
    build: Callable  # (model, knobs) -> optimizers
    scheduled: bool  # gets 5% warm-up and cosine decay, and so is told the run's length
    tuned: bool = False  # otherwise it runs at its defaults


def trainable(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def warm_up_and_cosine(steps):
    warm = max(1, steps // 20)
    return lambda step: (
        (step + 1) / warm if step < warm else (1 + math.cos(math.pi * (step - warm) / (steps - warm))) / 2
    )


def fused_adamw(parameters, knobs):
    return torch.optim.AdamW(parameters, knobs.rate, (0.9, knobs.beta2), weight_decay=knobs.decay, fused=True)


def adamw(model, knobs):
    return [fused_adamw(trainable(model), knobs)]


def muon(model, knobs):
    """Muon on the hidden matrices and AdamW on the rest, as torch's documentation asks. Kernels count as matrices."""
    tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
    head = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)][-1]
    hidden = [each for each in trainable(model) if each.squeeze().ndim > 1 and each not in tables | {head}]
    matrices = {weight: weight.detach().flatten(1) for weight in hidden}  # views, since torch's Muon takes only 2-D

    def pass_gradients(*_):
        for weight, matrix in matrices.items():
            matrix.grad = weight.grad.flatten(1)

    optimizer = torch.optim.Muon(
        list(matrices.values()), knobs.rate, weight_decay=knobs.decay, adjust_lr_fn="match_rms_adamw"
    )
    optimizer.register_step_pre_hook(pass_gradients)
    rest = [parameter for parameter in trainable(model) if parameter not in matrices]
    return [optimizer, fused_adamw(rest, knobs)]


def soap(model, knobs):
    from pytorch_optimizer import SOAP

    return [SOAP(trainable(model), knobs.rate, weight_decay=knobs.decay, max_precondition_dim=512)]


def schedule_free(model, knobs):
    from schedulefree import AdamWScheduleFree

    return [AdamWScheduleFree(trainable(model))]


def prodigy(model, knobs):
    from prodigyopt import Prodigy

    return [Prodigy(trainable(model))]


CONTESTANTS = {
    "AdamW": Contestant(adamw, scheduled=True, tuned=True),
    "GradSwarm": Contestant(lambda model, _: [GradSwarm(trainable(model))], scheduled=False),
    "Muon": Contestant(muon, scheduled=True, tuned=True),
    "SOAP": Contestant(soap, scheduled=True, tuned=True),
    "Schedule-Free": Contestant(schedule_free, scheduled=False),
    "Prodigy": Contestant(prodigy, scheduled=True),
}
