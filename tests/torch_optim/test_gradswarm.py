"""GradSwarm learns whatever the units, within its memory, and its average is safe to use."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from gradswarm.torch import GradSwarm, step_size, whitening
from tests.torch_optim import problems
from tests.torch_optim.problems import INPUTS, TARGETS, has_learnt, loss_of, network, rows, train, trained, weights_of


def test_it_finds_the_least_squares_solution_of_an_ill_conditioned_problem():
    torch.manual_seed(0)
    inputs = INPUTS * torch.logspace(0, -1.5, 6) @ torch.linalg.qr(torch.randn(6, 6)).Q
    model = nn.Linear(6, 2, bias=False)
    optimizer = GradSwarm(model.parameters(), weight_decay=0)
    for _ in range(1200):
        optimizer.zero_grad()
        (model(inputs) - TARGETS).square().mean().backward()
        optimizer.step()
    optimizer.eval()
    least = (inputs @ torch.linalg.lstsq(inputs, TARGETS).solution - TARGETS).square().mean()
    assert (model(inputs) - TARGETS).square().mean() < 1.01 * least


@pytest.mark.parametrize("factor", [2.0**-20, 2.0**20])
def test_the_units_of_the_loss_do_not_matter(factor):
    model = network()
    train(model, GradSwarm(model.parameters()), 40, factor=factor)
    torch.testing.assert_close(weights_of(model), weights_of(trained(40)[0]))


@pytest.mark.parametrize(("weights", "inputs"), [(0.1, 1), (10, 1), (1, 0.01), (1, 100)])
def test_badly_scaled_weights_or_inputs_do_not_stall_it(weights, inputs):
    model = network()
    nn.utils.vector_to_parameters(weights_of(model) * weights, model.parameters())
    model.register_forward_pre_hook(lambda _, args: args[0] * inputs)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, 400)
    optimizer.eval()
    assert loss_of(model) < 0.15 * problems.UNTRAINED


@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
def test_numbers_far_from_one_arrive(shape):
    targets = torch.tensor([300.0, -0.5, 40.0, 7.0, -90.0, 2.0])[: torch.Size(shape).numel()].view(shape)
    numbers = nn.Parameter(torch.ones(shape))
    optimizer = GradSwarm([numbers], weight_decay=0)
    for _ in range(500):
        optimizer.zero_grad()
        (numbers - targets).square().sum().backward()
        optimizer.step()
    optimizer.eval()
    torch.testing.assert_close(numbers.detach(), targets, rtol=0.01, atol=0.05)


def test_decay_does_not_hold_back_weights_that_must_be_large():
    torch.manual_seed(0)
    truth = torch.tensor([300.0, -50.0, 800.0, 20.0, 0.0])
    model = nn.Linear(5, 1, bias=False)
    model.weight.data[0] = truth
    optimizer = GradSwarm(model.parameters())
    for inputs in torch.randn(400, 16, 5):
        optimizer.zero_grad()
        (model(inputs)[:, 0] - inputs @ truth - 100 * torch.randn(16)).square().mean().backward()
        optimizer.step()
    optimizer.eval()
    assert (model.weight[0] - truth).norm() < 0.02 * truth.norm()


def test_a_model_that_is_meant_to_have_small_weights_fits_closely():
    """Its weights are a thirtieth of the usual size, and each layer's output is multiplied by 30."""
    model = network()
    nn.utils.vector_to_parameters(weights_of(model) / 30, model.parameters())
    for layer in (0, 3, 5, 7):
        model[layer].register_forward_hook(lambda _, __, output: output * 30)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, 200)
    optimizer.eval()
    assert loss_of(model) < 1e-3 * problems.UNTRAINED


@pytest.mark.parametrize(("step", "share"), [(500, 1), (2800, 0.25)])
def test_decay_fades_in_a_long_run(step, share):
    weights = [nn.Parameter(torch.ones(3, 3, dtype=torch.float64)) for _ in range(2)]
    optimizer = GradSwarm([{"params": [weights[0]]}, {"params": [weights[1]], "weight_decay": 0.5}], weight_decay=0)
    optimizer.param_groups[0]["steps"] = step - 1
    for tensor in weights:
        tensor.grad = torch.ones_like(tensor)
    optimizer.step()
    plain_move = 1 - weights[0]
    own_step = optimizer.step_size * step_size.warmth(1)  # they join the run late
    assert (plain_move > 0).all()
    shrinkage = torch.full_like(plain_move, 0.5 * share * own_step)
    torch.testing.assert_close(weights[0] - weights[1], shrinkage, atol=0, rtol=1e-5)


def test_a_trained_model_is_not_thrown_away():
    model, optimizer = trained(300)
    optimizer.eval()
    loss = loss_of(model)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, 100)
    assert 0 < optimizer.step_size < 0.03
    assert loss_of(model) < 3 * loss


def test_the_average_weighs_step_t_by_a_rising_power_of_t():
    model = network()
    optimizer, visited = GradSwarm(model.parameters()), []
    for step in range(30):
        train(model, optimizer, 1, step)
        visited.append(weights_of(model))
    shares = ((torch.arange(31) / 30) ** 8).diff()
    optimizer.eval()
    torch.testing.assert_close(weights_of(model), shares / shares.sum() @ torch.stack(visited))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_evaluating_and_saving_the_average_does_not_change_the_run(dtype):
    model, optimizer = trained(16, dtype=dtype)
    optimizer.eval()
    optimizer.eval()
    resumed = GradSwarm(model.parameters())
    resumed.load_state_dict(optimizer.state_dict())
    resumed.train()
    train(model, resumed, 16)
    assert torch.equal(weights_of(model), weights_of(trained(32, dtype=dtype)[0]))


def test_a_step_from_the_averaged_weights_is_refused():
    model, optimizer = trained(2)
    optimizer.eval()
    with pytest.raises(RuntimeError, match=r"optimizer\.train\(\)"):
        train(model, optimizer, 1)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 1, 2, 3, 130, 131, 260]), max_size=3).filter(lambda s: sum(s) < 400), st.data())
def test_sharing_a_bucket_changes_no_result_whatever_the_shape_and_whoever_sits_out(shape, data):
    """Tensors in groups of their own share none, so they are the reference."""
    torch.manual_seed(0)
    starts = torch.randn(3, *shape, dtype=torch.float64)
    together, apart = ([nn.Parameter(start.clone()) for start in starts] for _ in range(2))
    optimizers = GradSwarm(together), GradSwarm([{"params": [tensor]} for tensor in apart])
    for _ in range(4):
        for pair in zip(together, apart, strict=True):
            pair[0].grad = pair[1].grad = torch.randn_like(pair[0]) if data.draw(st.booleans()) else None
        for optimizer in optimizers:
            optimizer.step()
    for start, one, other in zip(starts, together, apart, strict=True):
        torch.testing.assert_close(one - start, other - start, rtol=0.05, atol=1e-5)


def test_a_channels_last_kernel_trains_as_an_ordinary_one():
    results = []
    for layout in (torch.contiguous_format, torch.channels_last):
        torch.manual_seed(0)
        layer = nn.Conv2d(3, 4, 3).to(memory_format=layout)
        optimizer = GradSwarm(layer.parameters())
        for _ in range(10):
            layer.weight.grad = torch.randn(4, 3, 3, 3).to(memory_format=layout)
            optimizer.step()
        optimizer.eval()
        results.append(weights_of(layer))
    torch.testing.assert_close(*results)


def test_whitened_rows_are_uncorrelated_and_of_one_length():
    rows = torch.randn(1, 5, 40, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).cumsum(1)
    whitener, covariance = torch.zeros(2, 1, 5, 5, dtype=torch.float64)
    whitening.observe(covariance, rows, 1.0)
    whitening.refresh(whitener, covariance, caution=torch.tensor(0.0))
    white = torch.empty_like(rows)
    whitening.whiten(whitener, rows, white)
    products = white[0] @ white[0].T / rows.square().sum(2).mean()
    torch.testing.assert_close(products, torch.eye(5, dtype=torch.float64), atol=0.01, rtol=0)


def test_a_device_without_eigh_has_its_whiteners_refreshed_on_the_cpu(monkeypatch):
    """The meta device stands in for Apple's GPUs. Having no values, it cannot be copied from."""
    devices = []
    eigh = torch.linalg.eigh
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: torch.ones(tensor.shape))
    monkeypatch.setattr(torch.linalg, "eigh", lambda matrix: devices.append(matrix.device.type) or eigh(matrix))
    whitening.refresh(*torch.ones(2, 1, 3, 3, device="meta"), caution=torch.zeros((), device="meta"))
    assert devices == ["cpu"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(128, 128), (768, 768), (3072, 768), (50257, 768), (256, 256, 3, 3), (8, 4096)])
def test_a_large_models_state_fits_in_sixteen_bytes_a_weight(shape, dtype):
    weights, rest = (nn.Parameter(torch.empty(size, dtype=dtype, device="meta")) for size in (shape, 10_000_000))
    weights.grad = torch.empty_like(weights)
    optimizer = GradSwarm([weights, rest], lr=0)
    optimizer.step()
    size = sum(value.nbytes for value in optimizer.state[weights].values() if torch.is_tensor(value))
    assert 8 * weights.numel() < size <= 16.01 * weights.numel()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append(function)
        return function(*args, **(kwargs or {}))


def operations_of_an_ordinary_step(layers):
    model = nn.Sequential(*(nn.Linear(6, 6) for _ in range(layers)))
    optimizer = GradSwarm(model.parameters())
    model(INPUTS).sum().backward()
    for _ in range(80):
        optimizer.step()
    with Operations() as operations:
        optimizer.step()
    return operations.seen


def test_an_ordinary_step_reads_nothing_back_from_a_device_and_adds_two_products_for_each_matrix(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    few, many = operations_of_an_ordinary_step(2), operations_of_an_ordinary_step(20)
    assert not any(word in str(name) for name in many for word in ("local_scalar", "item", "nonzero", "eigh"))
    assert len([name for name in many if not name.is_view]) == len([name for name in few if not name.is_view]) + 2 * 18


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_an_ordinary_step_does_not_wait_for_the_gpu():
    model = network().cuda()
    optimizer = GradSwarm(model.parameters())
    model(INPUTS.cuda()).sum().backward()
    for _ in range(80):
        optimizer.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert weights_of(model).isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_a_scaler_clipping_and_a_schedule_work_together(dtype):
    model = network()
    optimizer, scaler = GradSwarm(model.parameters()), torch.amp.GradScaler("cpu", init_scale=2.0**24)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 200)
    train(model, optimizer, 1)
    for step in range(200):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype):  # the step too, as some loops have it
            scaler.scale(loss_of(model, rows(step))).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            scaler.step(optimizer)
        scaler.update()
        schedule.step()
    optimizer.eval()
    assert has_learnt(model)


def test_accumulated_gradients_are_one_batch_and_are_left_as_they_were():
    model = network(dtype=torch.float64)
    optimizer = GradSwarm(model.parameters())
    for step in range(8):
        optimizer.zero_grad(set_to_none=False)
        for start in (32 * step, 32 * step + 16):
            (loss_of(model, slice(start, start + 16)) / 2).backward()
        gradients = [parameter.grad.clone() for parameter in model.parameters()]
        optimizer.step()
        assert all(map(torch.equal, gradients, (parameter.grad for parameter in model.parameters())))
    torch.testing.assert_close(weights_of(model), weights_of(trained(8, dtype=torch.float64)[0]), atol=1e-5, rtol=0)


def test_the_state_follows_the_model_to_another_dtype():
    model, optimizer = trained(20)
    train(model.bfloat16(), optimizer, 100)
    train(model.double(), optimizer, 100)
    optimizer.eval()
    assert has_learnt(model)


def test_steps_too_small_for_half_precision_add_up_also_after_a_cast():
    layer = nn.LayerNorm(4, bias=False)
    optimizer = GradSwarm([{"params": layer.parameters(), "lr": 0.01}, {"params": [nn.Parameter(torch.ones(1))]}])
    for dtype in [torch.float32] + 200 * [torch.bfloat16]:
        layer.to(dtype).weight.grad = -torch.ones(4, dtype=dtype)
        optimizer.step()
    assert (layer.weight > 1).all()
