"""What users do to weights, gradients and rates around a step is respected."""

import copy
import warnings

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.optim import lr_scheduler

from gradswarm.torch import GradSwarm
from tests.torch_optim.problems import INPUTS, TARGETS, has_learnt, network, train, trained, weights_of

SHAPES = [(7,), (6, 5), (3, 2, 2, 2), (16_400, 2)]  # the last is a table
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@each_dtype
def test_entries_stand_still_from_the_step_in_which_their_gradient_is_zero(dtype):
    torch.manual_seed(0)
    tensors = [nn.Parameter(torch.randn(shape, dtype=dtype)) for shape in SHAPES]
    never, later = ([torch.rand(shape) < 0.3 for shape in SHAPES] for _ in range(2))
    optimizer = GradSwarm(tensors, weight_decay=1)

    def run(masks):
        before = [tensor.clone() for tensor in tensors]
        for _ in range(30):
            for tensor, mask in zip(tensors, masks, strict=True):
                tensor.grad = (1 + torch.randn_like(tensor)).masked_fill(mask, 0)
            optimizer.step()
        for tensor, old, mask in zip(tensors, before, masks, strict=True):
            assert torch.equal(tensor[mask], old[mask])
            assert (tensor != old)[~mask].float().mean() > 0.7
        return before

    starts = run(never)
    run([one | other for one, other in zip(never, later, strict=True)])
    optimizer.eval()
    assert all(
        torch.equal(tensor[mask], start[mask]) for tensor, start, mask in zip(tensors, starts, never, strict=True)
    )


@each_dtype
@pytest.mark.parametrize("first_step", [0, 90])
def test_a_mask_a_clamp_and_a_norm_applied_after_each_step_hold_in_eval(dtype, first_step):
    model = network(dtype=dtype)
    keep = torch.rand(16, 16) < 0.5
    optimizer = GradSwarm(model.parameters())
    for step in range(100):
        train(model, optimizer, 1, step)
        model[0].weight.data.clamp_(min=-0.25)
        if step >= first_step:
            model[3].weight.data.mul_(keep)
            model[5].weight.data = nn.functional.normalize(model[5].weight.data)
    optimizer.eval()
    assert model[0].weight.min() >= -0.25
    assert not model[3].weight[~keep].any()
    torch.testing.assert_close(model[5].weight.float().norm(dim=1), torch.ones(16), atol=0.01, rtol=0)


@settings(max_examples=20)
@given(st.lists(st.sampled_from(["step", "eval", "train"]), max_size=4), st.sampled_from(SHAPES), st.booleans())
def test_loaded_weights_outlast_any_swap_and_any_step_that_does_not_move_them(actions, shape, averaged):
    torch.manual_seed(0)
    tensor = nn.Parameter(torch.randn(shape))
    loaded = torch.randn(shape)
    optimizer = GradSwarm([tensor])
    for _ in range(3):
        tensor.grad = torch.randn(shape)
        optimizer.step()
    if averaged:
        optimizer.eval()
    tensor.data.copy_(loaded)
    tensor.grad.zero_()
    for action in (*actions, "eval", "train", "eval"):
        if action == "step":
            optimizer.train()
        getattr(optimizer, action)()
        assert torch.equal(tensor, loaded)


def test_weights_loaded_in_mid_run_are_averaged_from_there():
    model, optimizer = trained(100)
    other = trained(100, seed=1)[0]
    model.load_state_dict(other.state_dict())
    optimizer.param_groups[0]["lr"] = 0.01
    train(model, optimizer, 3)
    optimizer.eval()
    torch.testing.assert_close(weights_of(model), weights_of(other), atol=0.01, rtol=0)


def test_changing_one_layer_leaves_the_others_their_average():
    model, optimizer = trained(50)
    twin, twin_optimizer = copy.deepcopy((model, optimizer))
    model[0].reset_parameters()
    reset = weights_of(model[0])
    optimizer.eval()
    twin_optimizer.eval()
    assert torch.equal(weights_of(model[0]), reset)
    assert torch.equal(weights_of(model[1:]), weights_of(twin[1:]))


def test_a_group_that_asks_for_no_momentum_still_learns():
    model = network()
    optimizer = GradSwarm([{"params": model.parameters(), "momentum": 0}])
    train(model, optimizer, 200)
    optimizer.eval()
    assert has_learnt(model)


def test_adamws_rates_count_relative_to_the_highest():
    results = []
    for unit in (1, 2**-10):
        model = network()
        groups = [{"params": model[0].parameters(), "lr": unit / 4}, {"params": model[1:].parameters()}]
        optimizer = GradSwarm(groups, lr=unit)
        schedule = lr_scheduler.StepLR(optimizer, 5, 0.5)
        for step in range(40):
            train(model, optimizer, 1, step)
            schedule.step()
        results.append(weights_of(model))
    assert torch.equal(*results)


@pytest.mark.parametrize(
    "schedule_for",
    [
        lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=200),
        lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 1, total_steps=200),
        lambda optimizer: lr_scheduler.CyclicLR(optimizer, 1e-5, 1e-3, step_size_up=30),
        lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda step: 1e-2 * min(step / 100, (step + 1) ** -0.5)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_it_learns_under_a_schedule_written_for_adamw(schedule_for):
    model = network()
    optimizer = GradSwarm(model.parameters())
    schedule = schedule_for(optimizer)
    for step in range(200):
        train(model, optimizer, 1, step)
        schedule.step()
    optimizer.eval()
    assert has_learnt(model)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate_after", [lambda step: 1e-3, lambda step: 3e-4 * min(1, step / 20)])
def test_it_learns_when_adamws_rate_is_set_after_each_step(rate_after):
    model = network()
    optimizer = GradSwarm(model.parameters())
    for step in range(200):
        train(model, optimizer, 1, step)
        optimizer.param_groups[0]["lr"] = rate_after(step)
    optimizer.eval()
    assert has_learnt(model)


@pytest.mark.parametrize("steps_before", [0, 10])
def test_adamws_rate_beside_a_multiplier_or_long_after_one_gets_one_warning(steps_before):
    model = network()
    optimizer = GradSwarm([{"params": model[0].parameters()}, {"params": model[1:].parameters()}])
    train(model, optimizer, steps_before)
    for group in optimizer.param_groups[0 if steps_before else 1 :]:
        group["lr"] = 1e-3
    with pytest.warns(UserWarning, match="lr=0.001, so it will train almost nothing"):
        train(model, optimizer, 1)
    with warnings.catch_warnings(action="error"):
        train(model, optimizer, 3)


def test_a_layer_that_is_thawed_late_starts_gently():
    model = network()
    late = model[3].requires_grad_(False)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, 30)
    late.requires_grad_(True)
    before = [layer.weight.clone() for layer in (late, model[5])]
    train(model, optimizer, 1, 30)
    assert 0 < (late.weight - before[0]).norm() < 0.5 * (model[5].weight - before[1]).norm()


def test_a_group_that_joins_adamws_rates_without_one_does_not_stop_the_others():
    results = []
    for unit in (1, 2**-10):
        model = network()
        optimizer = GradSwarm([{"params": model[1:].parameters(), "lr": unit}])
        train(model, optimizer, 10)
        optimizer.add_param_group({"params": model[0].parameters()})
        train(model, optimizer, 10)
        results.append(weights_of(model))
    assert torch.equal(*results)


def test_a_multiplier_that_joins_adamws_rates_gets_a_warning():
    model = network()
    optimizer = GradSwarm(model[1:].parameters(), lr=1e-3)
    train(model, optimizer, 10)
    optimizer.add_param_group({"params": model[0].parameters(), "lr": 1})
    with pytest.warns(UserWarning, match="group 0 has lr=0.001"):
        train(model, optimizer, 1)


def test_a_group_that_asks_to_maximize_is_refused():
    with pytest.raises(ValueError, match="negate the loss"):
        GradSwarm([{"params": network().parameters(), "maximize": True}])


@pytest.mark.parametrize("shape", SHAPES[1::2])
def test_no_decay_is_strong_enough_to_overshoot_zero(shape):
    tensor = nn.Parameter(torch.ones(shape))
    optimizer = GradSwarm([tensor], weight_decay=1000)
    for _ in range(30):
        tensor.grad = torch.randn(shape)
        optimizer.step()
        assert tensor.abs().max() < 2


def test_a_new_task_is_learnt_after_one_that_was_fitted_exactly():
    model = network()
    optimizer = GradSwarm(model.parameters())
    for _ in range(700):
        optimizer.zero_grad()
        model(INPUTS[:2]).square().mean().backward()
        optimizer.step()
    assert optimizer.step_size < 0.01
    train(model, optimizer, 120)
    assert has_learnt(model)


def test_biases_do_not_run_away_once_the_data_are_known_by_heart():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 2))
    optimizer = GradSwarm(model.parameters())
    for _ in range(700):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(INPUTS[:32]), TARGETS[:32].argmax(1)).backward()
        optimizer.step()
    assert max(model[0].bias.abs().max(), model[2].bias.abs().max()) < 10


def test_a_compiled_step_is_the_plain_one_and_compiles_nothing():
    model = network()
    optimizer = GradSwarm(model.parameters())
    optimizer.step = torch.compile(optimizer.step, backend=lambda *_: pytest.fail("a graph was compiled"))
    train(model, optimizer, 5)
    assert torch.equal(weights_of(model), weights_of(trained(5)[0]))
