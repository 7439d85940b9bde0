"""Embedding tables are stepped by rows, from dense or sparse gradients."""

import copy

import pytest
import torch
from torch import nn

from gradswarm.torch import GradSwarm, layout

MEANINGS = torch.randn(300, 4, generator=torch.Generator().manual_seed(0))


def table_of(rows=300, **options):
    torch.manual_seed(0)
    table = nn.Embedding(rows, 4, **options)
    return table, GradSwarm(table.parameters())


def train(table, optimizer, steps, first=0):
    for step in range(first, first + steps):
        words = torch.randint(len(table.weight), (60,), generator=torch.Generator().manual_seed(step))
        optimizer.zero_grad()
        (table(words) - MEANINGS[words]).square().mean().backward()
        optimizer.step()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_table_learns_and_its_padding_row_stays_zero(dtype):
    table, optimizer = table_of(padding_idx=0, dtype=dtype)
    train(table, optimizer, 400)
    optimizer.eval()
    assert not table.weight[0].any()
    assert (table.weight - MEANINGS)[1:].square().mean() < 0.02


@pytest.mark.parametrize("rows", [20, 300])
def test_sparse_gradients_give_what_dense_ones_do(rows):
    runs = [table_of(rows, sparse=sparse, dtype=torch.float64) for sparse in (False, True)]
    for table, optimizer in runs:
        train(table, optimizer, 30)
        optimizer.eval()
    torch.testing.assert_close(runs[0][0].weight, runs[1][0].weight, atol=1e-4, rtol=0)


def test_the_average_of_a_row_counts_the_steps_that_it_sat_out():
    table, optimizer = table_of()
    visited = []
    for step in range(60):
        train(table, optimizer, 1, step)
        visited.append(table.weight.detach().clone())
    shares = ((torch.arange(61) / 60) ** 8).diff()
    optimizer.eval()
    torch.testing.assert_close(table.weight, torch.stack(visited, 2) @ (shares / shares.sum()))


def test_a_step_writes_to_no_idle_row_of_the_state():
    table, optimizer = table_of()
    train(table, optimizer, 10)
    before = copy.deepcopy(optimizer.state[table.weight])
    train(table, optimizer, 1, 10)
    idle = ~table.weight.grad.any(1)
    for name in ("weights", "average", "pattern", "last_retreat"):
        assert torch.equal(optimizer.state[table.weight][name][idle], before[name][idle])


def test_evaluating_saving_and_resuming_do_not_change_the_run():
    table, optimizer = table_of()
    train(table, optimizer, 15)
    optimizer.eval()
    resumed = GradSwarm(table.parameters())
    resumed.load_state_dict(optimizer.state_dict())
    resumed.train()
    train(table, resumed, 15, 15)
    resumed.eval()
    unbroken, optimizer = table_of()
    train(unbroken, optimizer, 30)
    optimizer.eval()
    assert torch.equal(table.weight, unbroken.weight)


@pytest.mark.parametrize("idle_rows", [0, 7])
def test_working_in_chunks_changes_nothing(monkeypatch, idle_rows):
    results = []
    for room in (2**18, 4 * 64):
        monkeypatch.setattr(layout, "CPU_BUCKET", room)
        table, optimizer = table_of()
        for _ in range(20):
            optimizer.zero_grad()
            (table.weight - MEANINGS)[idle_rows:].square().mean().backward()
            optimizer.step()
        optimizer.eval()
        results.append(table.weight)
    torch.testing.assert_close(*results, atol=1e-3, rtol=0)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_gradient_that_is_not_finite_moves_nothing(sparse):
    table, optimizer = table_of(sparse=sparse)
    train(table, optimizer, 5)
    before = table.weight.clone()
    (table(torch.tensor([1])) * torch.inf).sum().backward()
    optimizer.step()
    assert torch.equal(table.weight, before)
    train(table, optimizer, 5)
    assert table.weight.isfinite().all()
    assert optimizer.step_size > 0
