"""What any torch optimizer must honour, for both of ours."""

import copy
import io
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

from gradswarm.torch import DengFan, GradSwarm
from tests.torch_optim.problems import loss_of, network, rows, train, weights_of

both = pytest.mark.parametrize("kind", [GradSwarm, DengFan])


def reloaded(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@both
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(), (5,), (20, 30), (2, 3, 2, 2)])
def test_weights_of_one_reach_three(kind, dtype, shape):
    weights = nn.Parameter(torch.ones(shape, dtype=dtype))
    optimizer = kind([weights])
    for _ in range(400):
        optimizer.zero_grad()
        (weights - 3).square().sum().backward()
        optimizer.step()
    if kind is GradSwarm:
        optimizer.eval()
    torch.testing.assert_close(weights.detach(), torch.full_like(weights, 3), atol=0.05, rtol=0)


@both
@pytest.mark.parametrize("shape", [(3,), (3, 3)])
def test_lr_multiplies_the_step_and_zero_freezes(kind, shape):
    tensors = [nn.Parameter(torch.ones(shape, dtype=torch.float64)) for _ in range(3)]
    optimizer = kind([{"params": [tensor], "lr": lr} for tensor, lr in zip(tensors, (1, 0.5, 0), strict=True)])
    sum((tensor - 3).square().sum() for tensor in tensors).backward()
    optimizer.step()
    full, half, frozen = (tensor.detach() - 1 for tensor in tensors)
    assert (full > 0).all()
    torch.testing.assert_close(half, full / 2, atol=0, rtol=1e-6)
    assert (frozen == 0).all()


@both
def test_a_frozen_layer_is_skipped_and_trains_once_thawed(kind):
    model = network()
    late = model[3].requires_grad_(False)
    before = weights_of(late)
    optimizer = kind(model.parameters())
    train(model, optimizer, 20)
    assert torch.equal(weights_of(late), before)
    loss = loss_of(model)
    late.requires_grad_(True)
    train(model, optimizer, 60)
    assert (weights_of(late) != before).float().mean() > 0.5
    assert loss_of(model) < loss


@both
def test_a_schedule_may_start_at_zero(kind):
    model = network()
    before, loss = weights_of(model), loss_of(model)
    optimizer = kind(model.parameters())
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, step / 10))
    for step in range(80):
        train(model, optimizer, 1, step)
        schedule.step()
        assert torch.equal(weights_of(model), before) == (step == 0)
    assert loss_of(model) < loss / 2


@both
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_resumed_run_equals_an_unbroken_one(kind, dtype):
    unbroken, first, second = network(dtype=dtype), network(dtype=dtype), network(seed=1, dtype=dtype)
    train(unbroken, kind(unbroken.parameters()), 30)
    optimizer = kind(first.parameters())
    train(first, optimizer, 15)
    saved = reloaded({"model": first.state_dict(), "optimizer": optimizer.state_dict()})
    second.load_state_dict(saved["model"])
    optimizer = kind(second.parameters())
    optimizer.load_state_dict(saved["optimizer"])
    train(second, optimizer, 15, 15)
    assert torch.equal(weights_of(second), weights_of(unbroken))


@both
def test_a_deep_copy_trains_on_its_own(kind):
    model = network()
    optimizer = kind(model.parameters())
    train(model, optimizer, 15)
    twin, twin_optimizer = copy.deepcopy((model, optimizer))
    train(model, optimizer, 15)
    train(twin, twin_optimizer, 15)
    assert torch.equal(weights_of(twin), weights_of(model))


@both
@pytest.mark.parametrize("poison", [torch.nan, torch.inf, 1e30])
@pytest.mark.parametrize("when", [0, 25])
def test_one_bad_gradient_moves_nothing_and_training_goes_on(kind, poison, when):
    model = network()
    optimizer, loss = kind(model.parameters()), loss_of(model)
    train(model, optimizer, when)
    before = weights_of(model)
    loss_of(model).backward()
    model[3].weight.grad[0, 0] = poison
    optimizer.step()
    assert torch.equal(weights_of(model), before)
    values = [value for state in optimizer.state.values() for value in state.values() if torch.is_tensor(value)]
    assert all(value.isfinite().all() for value in values)
    train(model, optimizer, 60)
    assert loss_of(model) < loss / 2


@both
def test_a_step_returns_the_closures_loss(kind):
    model = network()
    optimizer, expected = kind(model.parameters()), loss_of(model, rows(0))

    def closure():
        optimizer.zero_grad()
        loss = loss_of(model, rows(0))
        loss.backward()
        return loss

    assert optimizer.step(closure) == expected


@both
def test_a_step_without_gradients_does_nothing(kind):
    model = network()
    kind(model.parameters()).step()
    assert torch.equal(weights_of(model), weights_of(network()))


@pytest.mark.parametrize("dense_steps", [0, 2])
def test_deng_fan_refuses_sparse_gradients(dense_steps):
    table = nn.Embedding(5, 3)
    optimizer = DengFan(table.parameters())
    for _ in range(dense_steps):
        table(torch.tensor([1])).sum().backward()
        optimizer.step()
    optimizer.zero_grad()
    table.sparse = True
    table(torch.tensor([1])).sum().backward()
    with pytest.raises(TypeError, match="sparse=False"):
        optimizer.step()


@both
def test_complex_parameters_are_refused(kind):
    weights = nn.Parameter(torch.ones(2, dtype=torch.complex64))
    weights.abs().sum().backward()
    with pytest.raises(TypeError, match="view_as_real"):
        kind([weights]).step()


@both
@pytest.mark.parametrize("lr", [-1, float("nan"), float("inf"), None])
def test_a_meaningless_lr_is_refused(kind, lr):
    with pytest.raises(ValueError, match="lr is"):
        kind(network().parameters(), lr=lr)


@both
def test_state_that_does_not_fit_is_refused_and_changes_nothing(kind):
    model, twin, other = network(), network(), network()
    optimizer = kind(model.parameters())
    train(model, optimizer, 5)
    newer = copy.deepcopy(optimizer.state_dict())
    newer["param_groups"][0]["format"] += 1
    reshaped = copy.deepcopy(optimizer.state_dict())
    reshaped["state"][0]["shape"] = [6, 16]
    foreign = torch.optim.AdamW(other.parameters()).state_dict()
    for state, cause in ((newer, "upgrade gradswarm"), (reshaped, "is for shape"), (foreign, "not saved by")):
        with pytest.raises(ValueError, match=cause):
            optimizer.load_state_dict(state)
    train(model, optimizer, 5, 5)
    train(twin, kind(twin.parameters()), 10)
    assert torch.equal(weights_of(model), weights_of(twin))


@both
def test_load_hooks_see_the_whole_state_and_may_change_it(kind):
    model = network()
    optimizer = kind(model.parameters())
    train(model, optimizer, 5)
    resumed = kind(model.parameters())
    seen = []
    resumed.register_load_state_dict_pre_hook(lambda _, state: state["wrapped"])
    resumed.register_load_state_dict_pre_hook(lambda _, state: seen.append(len(state["state"])))
    resumed.register_load_state_dict_post_hook(lambda loaded: seen.append(len(loaded.state)))
    resumed.load_state_dict({"wrapped": optimizer.state_dict()})
    assert seen == [8, 8]


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("steps_before_loading", [0, 3])
def test_a_distributed_checkpoint_resumes_exactly(tmp_path, steps_before_loading):
    model = network()
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, 47)
    saved = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
    checkpoint.save(saved, checkpoint_id=tmp_path, no_dist=True)

    twin = network(seed=1)
    resumed = GradSwarm(twin.parameters())
    train(twin, resumed, steps_before_loading)
    state = dict(zip(("model", "optimizer"), get_state_dict(twin, resumed), strict=True))
    checkpoint.load(state, checkpoint_id=tmp_path, no_dist=True)
    set_state_dict(twin, resumed, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    assert resumed.step_size == optimizer.step_size
    train(model, optimizer, 10)
    train(twin, resumed, 10)
    assert torch.equal(weights_of(twin), weights_of(model))


@pytest.mark.parametrize(
    ("name", "reason"), [("betas", "memories"), ("eps", "damping"), ("fused", "batched"), ("x", "only")]
)
def test_adamws_options_are_refused_with_the_reason(name, reason):
    with pytest.raises(TypeError, match=f"no {name}: .*{reason}"):
        GradSwarm(network().parameters(), **{name: 1})


def test_the_import_needs_neither_lightning_nor_transformers(source_environment):
    code = "import sys; sys.modules.update(lightning=None, transformers=None); from gradswarm.torch import GradSwarm"
    assert subprocess.run([sys.executable, "-c", code], env=source_environment).returncode == 0
