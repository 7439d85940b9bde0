"""State that releases 0.2.0 to 0.4.0 saved still loads, whole.

`format_2.pt` holds a run after 47 steps, written by 0.3.0, with the weights that `eval()` gave and those a step later.
`format_3.pt` holds the same from 0.4.0, saved after `eval()`.
"""

from pathlib import Path

import pytest
import torch
from torch import nn

from gradswarm.torch import GradSwarm
from tests.torch_optim.problems import TARGETS, UNTRAINED, rows, weights_of


@pytest.mark.parametrize("name", ["format_2.pt", "format_3.pt"])
def test_both_sets_of_weights_come_back_and_the_run_goes_on(name):
    saved = torch.load(Path(__file__).with_name(name), weights_only=True)
    model = nn.Sequential(nn.Embedding(256, 2), nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2))
    optimizer = GradSwarm(model.parameters())
    optimizer.load_state_dict(saved["optimizer"])
    model.load_state_dict(saved["model"])

    def loss(chosen):
        return (model(torch.arange(256)[chosen]) - TARGETS[chosen]).square().mean()

    def train(steps):
        for step in steps:
            optimizer.zero_grad()
            loss(rows(step)).backward()
            optimizer.step()

    optimizer.eval()
    assert torch.equal(weights_of(model), saved["average"])
    optimizer.train()
    assert torch.equal(weights_of(model), saved["training"])
    train([47])
    expected = saved["next"] - saved["training"]
    assert (weights_of(model) - saved["next"]).norm() < 0.3 * expected.norm()
    train(range(48, 250))
    optimizer.eval()
    assert loss(slice(None)) < 0.05 * UNTRAINED
