"""The swarm rescues a stalled run and leaves any other alone."""

import pytest
import torch
from torch import nn

from gradswarm.torch import GradSwarm
from tests.torch_optim.problems import UNTRAINED, has_learnt, loss_of, network, train, weights_of


def fresh_loss_of(model):
    return lambda: loss_of(model, torch.randint(256, (64,)))


def dead_network():
    model = network()
    nn.utils.vector_to_parameters(0 * weights_of(model), model.parameters())
    return model


@pytest.mark.parametrize("swarm", [False, True])
def test_only_the_swarm_revives_a_network_of_zeros(swarm):
    model = dead_network()
    optimizer = GradSwarm(model.parameters(), fresh_loss=fresh_loss_of(model) if swarm else None)
    train(model, optimizer, 300)
    optimizer.eval()
    assert has_learnt(model) if swarm else loss_of(model) > 0.9 * UNTRAINED


def test_a_winning_swarm_leaves_entries_with_no_gradient_as_they_were():
    model = dead_network()
    model[3].weight.register_hook(lambda gradient: gradient.triu())
    optimizer = GradSwarm(model.parameters(), fresh_loss=fresh_loss_of(model))
    train(model, optimizer, 200)
    optimizer.eval()
    assert model[3].weight.any()
    assert not model[3].weight.tril(-1).any()


def test_it_leaves_a_local_minimum():
    """Wells near the whole numbers, ever deeper towards 0."""
    x = nn.Parameter(torch.tensor(2.0))

    def loss():
        return x**2 + 3 * (1 - torch.cos(2 * torch.pi * x))

    optimizer = GradSwarm([x], fresh_loss=loss)
    for _ in range(850):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    optimizer.eval()
    assert abs(x) < 1.1


def test_a_healthy_run_is_unchanged_and_pays_only_for_the_checks():
    model, twin = network(), network()
    optimizer = GradSwarm(model.parameters(), fresh_loss=fresh_loss_of(model))
    random_state = torch.get_rng_state()
    train(model, optimizer, 210)
    train(twin, GradSwarm(twin.parameters()), 210)
    assert torch.equal(weights_of(model), weights_of(twin))
    assert torch.equal(torch.get_rng_state(), random_state)
    assert optimizer.swarm_passes == 3 * 8


@pytest.mark.parametrize("failing_call", [None, 10, 30])
def test_a_swarm_that_loses_or_fails_leaves_no_trace(failing_call):
    model, twin, calls = network(), network(), []

    def level_loss():
        calls.append(None)
        if len(calls) == failing_call:
            raise StopIteration
        loss = loss_of(model)
        return loss - loss.detach() + 1

    optimizer, twin_optimizer = GradSwarm(model.parameters(), fresh_loss=level_loss), GradSwarm(twin.parameters())
    if failing_call:
        with pytest.raises(StopIteration):
            train(model, optimizer, 100)
    else:
        train(model, optimizer, 100)
        assert optimizer.swarm_passes == len(calls) > 100
    train(twin, twin_optimizer, 100)
    assert torch.equal(model[0].weight.grad, twin[0].weight.grad)
    train(model, optimizer, 5)
    train(twin, twin_optimizer, 5)
    assert torch.equal(weights_of(model), weights_of(twin))


def test_a_loss_in_place_of_a_function_is_refused():
    with pytest.raises(TypeError, match="fresh_loss must be a function"):
        GradSwarm(network().parameters(), fresh_loss=torch.tensor(1.0))
