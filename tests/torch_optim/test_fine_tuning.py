"""A pretrained model is told from a new one by its weights, and stays near them."""

import copy

import pytest
import torch
from torch import nn

from gradswarm.torch import GradSwarm, origins

INITIALISERS = [
    nn.init.kaiming_uniform_,
    nn.init.trunc_normal_,
    nn.init.orthogonal_,
    nn.init.uniform_,
    nn.init.zeros_,
    nn.init.ones_,
    lambda weights: weights.cauchy_(),
    lambda weights: weights.normal_().mul_(torch.rand_like(weights) < 0.1),
]


@pytest.mark.parametrize("initialise", INITIALISERS)
@pytest.mark.parametrize("shape", [(1, 40), (8, 300), (64, 64), (32, 16, 3, 3), (400, 300)])
def test_no_initialiser_passes_for_training(initialise, shape):
    torch.manual_seed(0)
    assert not origins.are_pretrained([initialise(torch.empty(shape))])


def test_the_structure_of_independent_entries_is_in_standard_deviations():
    torch.manual_seed(0)
    values = torch.stack([origins.structure(torch.rand(40, 60)) for _ in range(300)])
    assert abs(values.mean()) < 0.2
    assert 0.8 < values.std() < 1.2


@pytest.fixture(scope="module")
def pretrained():
    """A classifier trained by Adam, and its data."""
    torch.manual_seed(0)
    inputs = torch.randn(4000, 32)
    labels = (torch.tanh(inputs @ torch.randn(32, 4) / 4) @ torch.randn(4, 5)).argmax(1)
    model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 5))
    fit(model, torch.optim.Adam(model.parameters(), 3e-3), inputs, labels, 300)
    return model, inputs, labels


def fit(model, optimizer, inputs, targets, steps, loss=nn.functional.cross_entropy):
    for _ in range(steps):
        rows = torch.randint(len(inputs), (16,))
        optimizer.zero_grad()
        loss(model(inputs[rows]), targets[rows]).backward()
        optimizer.step()


def test_a_fine_tune_on_a_few_examples_learns_them_and_then_stops_moving(pretrained):
    start, inputs, labels = pretrained
    torch.manual_seed(0)
    model = copy.deepcopy(start)
    optimizer = GradSwarm(model.parameters())
    fit(model, optimizer, inputs[:48] + 0.3, labels[:48], 400)
    optimizer.eval()
    assert nn.functional.cross_entropy(model(inputs[:48] + 0.3), labels[:48]) < 0.01
    before, after = (nn.utils.parameters_to_vector(each.parameters()) for each in (start, model))
    assert (after - before).norm() < 0.75 * before.norm()  # 1.4 if it is taken for a new model


def test_a_fine_tune_whose_first_gradients_are_huge_still_arrives(pretrained):
    start, inputs, _ = pretrained
    torch.manual_seed(0)
    model = copy.deepcopy(start)
    targets = 200 + 10 * inputs[:, :5]
    optimizer = GradSwarm(model.parameters())
    fit(model, optimizer, inputs, targets, 600, nn.functional.mse_loss)
    optimizer.eval()
    assert nn.functional.mse_loss(model(inputs), targets) < 0.1 * targets.var()
