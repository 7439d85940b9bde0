"""State that release 0.1.0 saved still loads, whole.

`format_1.pt` holds runs of `small_network` after 28 steps of `problems.train`, written by that release. Each has the
model's and the optimizer's state, the weights that `eval()` and `train()` gave, and the training weights a step later.
"""

from pathlib import Path

import pytest
import torch
from torch import nn

from gradswarm.torch import DengFan, GradSwarm
from tests.torch_optim.problems import UNTRAINED, loss_of, train, weights_of

FIXTURE = Path(__file__).with_name("format_1.pt")


def small_network(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 4), nn.Tanh(), nn.Linear(4, 2)).to(dtype)


def resumed(name, kind=GradSwarm):
    """The model is loaded last, as some frameworks do."""
    saved = torch.load(FIXTURE, weights_only=True)[name]
    model = small_network(saved["training"].dtype)
    optimizer = kind(model.parameters())
    optimizer.load_state_dict(saved["optimizer"])
    model.load_state_dict(saved["model"])
    return model, optimizer, saved


@pytest.mark.parametrize("name", ["training", "averaged", "averaged bfloat16"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_both_sets_of_weights_come_back_and_the_run_goes_on(name, saved_again):
    model, optimizer, saved = resumed(name)
    if saved_again:
        state = optimizer.state_dict()
        optimizer = GradSwarm(model.parameters())
        optimizer.load_state_dict(state)
    optimizer.eval()
    assert torch.equal(weights_of(model), saved["average"])
    optimizer.train()
    assert torch.equal(weights_of(model), saved["training"])

    train(model, optimizer, 1, 28)
    move = (weights_of(model) - saved["training"]).float()
    expected = (saved["next"] - saved["training"]).float()
    assert (move - expected).norm() < 0.25 * expected.norm()
    train(model, optimizer, 100)
    optimizer.eval()
    assert loss_of(model) < 0.05 * UNTRAINED


def test_a_rate_that_had_decayed_stays_a_multiplier():
    model, optimizer, saved = resumed("training")
    optimizer.param_groups[0]["lr"] = 0.01
    train(model, optimizer, 1, 28)
    assert (weights_of(model) - saved["training"]).norm() < 0.02 * (saved["next"] - saved["training"]).norm()


def test_deng_fan_takes_the_step_that_it_would_have():
    model, optimizer, saved = resumed("deng-fan", DengFan)
    train(model, optimizer, 1, 28)
    torch.testing.assert_close(weights_of(model), saved["next"])
