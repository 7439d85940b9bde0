"""BatchNorm's statistics belong to the weights that the model holds."""

import copy
import gc
import pickle

import pytest
import torch
from torch import nn

from gradswarm.torch import GradSwarm, recorder
from tests.torch_optim.problems import INPUTS, TARGETS, loss_of, network, statistics_match, train, trained


def same(state, other):
    return all(torch.equal(state[name], other[name]) for name in state)


@pytest.mark.parametrize("affine", [True, False])
@pytest.mark.parametrize("training", [True, False])
def test_a_bare_eval_measures_the_statistics_and_train_puts_all_back(affine, training):
    model = network()
    model[1] = nn.BatchNorm1d(16, affine=affine)
    optimizer = GradSwarm(model.parameters())
    for _ in range(2):
        train(model.train(), optimizer, 32)
        before = copy.deepcopy(model.train(training).state_dict())
        optimizer.eval()
        assert statistics_match(model)
        assert model.training == model[1].training == training
        optimizer.train()
        assert same(model.state_dict(), before)


def test_a_copy_of_the_run_measures_its_own_statistics():
    model, optimizer = copy.deepcopy(trained(8, batch_norm=True))
    train(model, optimizer, 32)
    optimizer.eval()
    assert statistics_match(model)


def test_loaded_statistics_survive_eval_and_train():
    loaded = copy.deepcopy(trained(8, batch_norm=True, seed=1)[0].state_dict())
    for swaps in (["eval"], ["eval", "train"]):
        model, optimizer = trained(20, batch_norm=True)
        for swap in swaps:
            model.load_state_dict(loaded)
            getattr(optimizer, swap)()
            assert same(model.state_dict(), loaded)


def test_measuring_changes_no_other_buffer_and_draws_no_random_number():
    def count_and_draw(module, args):
        module.calls += 1
        return args[0] + 0 * torch.randn(())

    model = network(batch_norm=True)
    model[0].register_buffer("calls", torch.zeros(()))
    model[0].register_forward_pre_hook(count_and_draw)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, 16)
    random_state = torch.get_rng_state()
    optimizer.eval()
    assert model[0].calls == 16
    assert torch.equal(torch.get_rng_state(), random_state)


def test_the_model_can_be_copied_while_it_trains_and_has_no_hooks_afterwards():
    model, optimizer = trained(16, batch_norm=True)
    twin = pickle.loads(pickle.dumps(model))
    twin(100 * INPUTS)
    optimizer.eval()
    assert statistics_match(model)
    assert not model._forward_hooks and not model._forward_pre_hooks
    optimizer.train()
    del optimizer
    assert not model._forward_hooks and not model._forward_pre_hooks


def test_fewer_batches_are_kept_when_they_are_large(monkeypatch):
    monkeypatch.setattr(recorder, "RECENT_BYTES", 3 * INPUTS[:32].nbytes)
    model, optimizer = trained(16, batch_norm=True)
    optimizer.eval()
    assert model[1].num_batches_tracked == 3


@pytest.mark.parametrize(
    "hide", [lambda model: model.forward, lambda model: torch.compile(model, backend="eager", fullgraph=True)]
)
def test_inputs_that_it_could_not_see_are_asked_for(hide):
    model = network(batch_norm=True)
    optimizer = GradSwarm(model.parameters())
    forward = hide(model)
    for _ in range(3):
        (forward(INPUTS) - TARGETS).square().mean().backward()
        optimizer.step()
    with pytest.warns(UserWarning, match=r"eval\(model, batches\)"):
        optimizer.eval()


def test_a_swarm_that_loses_leaves_the_statistics_alone():
    model = network(batch_norm=True)

    def level_loss():
        loss = loss_of(model)
        return loss - loss.detach() + 1

    optimizer = GradSwarm(model.parameters(), fresh_loss=level_loss)
    train(model, optimizer, 100)
    assert optimizer.swarm_passes > 100
    assert same(model.state_dict(), trained(100, batch_norm=True)[0].state_dict())


def test_a_bare_eval_leaves_frozen_batch_norm_alone():
    model, optimizer = trained(10, batch_norm=True)
    before = model[1].eval().running_mean.clone()
    train(model, optimizer, 10)
    optimizer.eval()
    assert torch.equal(model[1].running_mean, before)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x, None), lambda x: {"input": x}])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_is_measured_for_the_averaged_weights(wrap, training):
    model, optimizer = trained(60, batch_norm=True)
    optimizer.eval(model.train(training), [wrap(batch) for batch in INPUTS.split(64)])
    assert statistics_match(model)
    assert (model[1].momentum, model[1].training) == (0.1, training)


def test_frozen_batch_norm_keeps_its_statistics():
    model, optimizer = trained(10, batch_norm=True)
    before = model[1].eval().running_mean.clone()
    optimizer.eval(model, [INPUTS])
    assert torch.equal(model[1].running_mean, before)


@pytest.mark.parametrize(("batches", "cause"), [([], "empty"), ([INPUTS.T], "shapes")])
def test_batch_norm_without_usable_batches_is_refused_and_loses_nothing(batches, cause):
    model, optimizer = trained(10, batch_norm=True)
    before = model[1].running_var.clone()
    with pytest.raises((ValueError, RuntimeError), match=cause):
        optimizer.eval(model, batches)
    assert torch.equal(model[1].running_var, before)


def test_a_model_that_the_collector_hides_gets_a_warning():
    model = network(batch_norm=True)
    gc.freeze()
    try:
        with pytest.warns(UserWarning, match="Build the optimizer first"):
            GradSwarm(model.parameters())
    finally:
        gc.unfreeze()
