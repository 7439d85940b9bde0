"""DengFan follows the paper's equations, and learns."""

import math

import pytest
import torch
from torch import nn

from gradswarm.torch import DengFan
from tests.torch_optim.problems import UNTRAINED, loss_of, network, rows, weights_of


def generations(model, optimizer, count, first=0):
    calls = []
    for step in range(first, first + count):

        def closure(step=step):
            optimizer.zero_grad()
            calls.append(loss_of(model, rows(step)))
            calls[-1].backward()
            return calls[-1]

        optimizer.step(closure)
    return len(calls)


def test_two_steps_on_a_parabola_match_a_hand_calculation():
    x = nn.Parameter(torch.tensor(1.5, dtype=torch.float64))
    optimizer = DengFan([x])
    first = 1.5 - math.log2(1 + 3)  # eq. 8, since no curvature is known yet
    curvature = 2 / (1 + (2 * first) ** 2) ** 1.5  # eq. 11
    second = first + math.log(1 + abs(2 * first), 2 + curvature) / (1 + curvature)  # eq. 17
    for expected in (first, second):
        optimizer.zero_grad()
        (x**2).backward()
        optimizer.step()
        assert x.item() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("candidates", "calls"), [(1, 1), (2, 4), (4, 11)])
def test_a_generation_costs_what_the_docstring_says(candidates, calls):
    model = network()
    assert generations(model, DengFan(model.parameters(), candidates=candidates), 1) == calls


@pytest.mark.parametrize("noise", ["length", "weight"])
def test_the_swarm_learns_and_only_scaled_noise_lets_a_perturbed_candidate_win(noise):
    model = network()
    optimizer, winners = DengFan(model.parameters(), noise=noise), set()
    for step in range(40):
        generations(model, optimizer, 1, step)
        winners.add(optimizer.winner)
    if noise == "length":
        assert loss_of(model) < UNTRAINED / 3
    assert (winners != {0}) == (noise == "length")


def test_a_resumed_swarm_draws_the_same_noise():
    model, twin = network(), network()
    generations(twin, DengFan(twin.parameters(), seed=3), 8)
    optimizer, resumed = DengFan(model.parameters(), seed=3), DengFan(model.parameters())
    generations(model, optimizer, 4)
    resumed.load_state_dict(optimizer.state_dict())
    generations(model, resumed, 4, 4)
    assert torch.equal(weights_of(model), weights_of(twin))


def test_a_closure_that_fails_leaves_the_weights_as_they_were():
    model = network()
    batches = iter([rows(0), rows(1)])

    def closure():
        loss = loss_of(model, next(batches))
        loss.backward()
        return loss

    with pytest.raises(StopIteration):
        DengFan(model.parameters()).step(closure)
    assert torch.equal(weights_of(model), weights_of(network()))


@pytest.mark.parametrize("option", [{"candidates": 0}, {"candidates": 2.5}, {"noise": "norm"}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        DengFan(network().parameters(), **option)
