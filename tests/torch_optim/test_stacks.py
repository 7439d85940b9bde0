"""Matrices stacked in one tensor train as matrices do, and a long kernel stays a kernel."""

import copy

import pytest
import torch
from torch import nn

from gradswarm.torch import GradSwarm
from gradswarm.torch.kinds import Kind, kind_of


def train(weights, optimizer, steps):
    generator = torch.Generator().manual_seed(0)
    wanted = torch.randn(48, 20, generator=generator)
    for _ in range(steps):
        inputs = torch.randn(20, 8, generator=generator)
        optimizer.zero_grad()
        ((weights.view(48, 20) - wanted) @ inputs).square().mean().backward()
        optimizer.step()


def test_a_stack_moves_as_its_matrices_would_one_below_the_other():
    torch.manual_seed(0)
    start = 0.1 * torch.randn(48, 20)
    matrix = nn.Parameter(start.clone())
    stack = nn.Parameter(start.view(4, 12, 20).clone())
    for weights in (matrix, stack):
        train(weights, GradSwarm([weights]), 60)
    assert (matrix - start).norm() > start.norm()
    torch.testing.assert_close(stack.view(48, 20), matrix)


@pytest.mark.parametrize("convolution", [nn.Conv1d, nn.ConvTranspose1d])
@pytest.mark.parametrize("wrap", [lambda module: module, nn.utils.parametrizations.weight_norm])
def test_a_long_kernel_is_no_stack(convolution, wrap):
    model = wrap(convolution(8, 8, 39))
    assert {kind_of(each, list(model.modules())) for each in model.parameters()} == {Kind.PLAIN}


def test_a_run_that_took_a_stack_for_a_kernel_carries_on_as_it_began():
    torch.manual_seed(0)
    kernel = nn.Conv1d(12, 4, 20, bias=False)
    first = GradSwarm(kernel.parameters())
    train(kernel.weight, first, 10)
    stack = nn.Parameter(kernel.weight.detach().clone())
    second = GradSwarm([stack])
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    train(kernel.weight, first, 10)
    train(stack, second, 10)
    assert torch.equal(stack, kernel.weight)
