"""Small training problems that the tests share."""

import torch
from torch import nn

from gradswarm.torch import GradSwarm

GENERATOR = torch.Generator().manual_seed(0)
INPUTS = torch.randn(256, 6, generator=GENERATOR)
TARGETS = torch.tanh(INPUTS @ torch.randn(6, 2, generator=GENERATOR))
UNTRAINED = float(TARGETS.square().mean())


def network(seed=0, batch_norm=False, dtype=torch.float32):
    torch.manual_seed(seed)
    first = [nn.Linear(6, 16), nn.BatchNorm1d(16) if batch_norm else nn.Identity(), nn.ReLU()]
    return nn.Sequential(*first, nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 2)).to(dtype)


def rows(step):
    return slice(step % 8 * 32, step % 8 * 32 + 32)


def loss_of(model, rows=slice(None)):
    dtype = next(model.parameters()).dtype
    return (model(INPUTS[rows].to(dtype)) - TARGETS[rows]).square().mean()


def train(model, optimizer, steps, first=0, factor=1.0):
    for step in range(first, first + steps):
        optimizer.zero_grad()
        (factor * loss_of(model, rows(step))).backward()
        optimizer.step()


def trained(steps=200, **options):
    model = network(**options)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, steps)
    return model, optimizer


def weights_of(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def has_learnt(model):
    return loss_of(model).item() < 0.05 * UNTRAINED


def statistics_match(model, tolerance=0.03):
    """Whether BatchNorm's running statistics are those of its input under the weights that the model holds."""
    activations = model[0](INPUTS).detach()
    spread = activations.std(0)
    off_centre = (model[1].running_mean - activations.mean(0)) / spread
    return off_centre.abs().max() < tolerance and (model[1].running_var.sqrt() / spread - 1).abs().max() < 2 * tolerance
