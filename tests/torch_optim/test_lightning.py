"""Real Lightning runs."""

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

from gradswarm.torch import GradSwarm
from gradswarm.torch.lightning import AveragedWeights
from tests.torch_optim.problems import INPUTS, TARGETS, has_learnt, network, statistics_match, train, weights_of

LOADER = DataLoader(TensorDataset(INPUTS, TARGETS), batch_size=32)
pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore::UserWarning", "ignore::FutureWarning")


class Module(lightning.LightningModule):
    """It has no forward(), as many have not."""

    def __init__(self, optimizer=GradSwarm):
        super().__init__()
        self.network, self.kind, self.validated = network(batch_norm=True), optimizer, []

    def training_step(self, batch):
        return (self.network(batch[0]) - batch[1]).square().mean()

    def validation_step(self, batch, index):
        if index == 0 and not self.trainer.sanity_checking:
            self.validated.append((weights_of(self.network), statistics_match(self.network)))

    def configure_optimizers(self):
        return self.kind(self.parameters())


def trainer(*callbacks, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    callbacks = [AveragedWeights(), *callbacks]
    return lightning.Trainer(callbacks=callbacks, enable_checkpointing=len(callbacks) > 1, **quiet, **options)


def average_after(steps):
    model = network(batch_norm=True)
    optimizer = GradSwarm(model.parameters())
    train(model, optimizer, steps)
    optimizer.eval()
    return weights_of(model)


def test_validation_and_the_finished_model_have_the_average_and_its_statistics():
    module = Module()
    trainer(max_steps=44, check_val_every_n_epoch=2).fit(module, LOADER, LOADER)
    for (weights, matching), steps in zip(module.validated, (16, 32), strict=True):
        assert torch.equal(weights, average_after(steps))
        assert matching
    assert torch.equal(weights_of(module.network), average_after(44))
    assert statistics_match(module.network)


@pytest.mark.parametrize("weights_only", [False, True])
def test_a_checkpoint_holds_the_average_and_resumes_exactly(tmp_path, weights_only):
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=24, save_weights_only=weights_only)
    trainer(saver, max_steps=30).fit(Module(), LOADER)
    module = Module()
    module.load_state_dict(torch.load(tmp_path / "step=24.ckpt", weights_only=True)["state_dict"])
    assert torch.equal(weights_of(module.network), average_after(24))
    assert statistics_match(module.network)
    if not weights_only:
        module = Module()
        trainer(max_steps=40).fit(module, LOADER, ckpt_path=tmp_path / "step=24.ckpt")
        assert torch.equal(weights_of(module.network), average_after(40))


def test_mixed_precision_accumulation_and_clipping_work():
    module = Module()
    options = {"precision": "bf16-mixed", "accumulate_grad_batches": 2, "gradient_clip_val": 0.5}
    trainer(max_steps=100, **options).fit(module, LOADER)
    assert has_learnt(module.network.eval())
    assert statistics_match(module.network)


def test_another_optimizer_is_refused():
    with pytest.raises(ValueError, match="return a GradSwarm"):
        trainer(max_steps=1).fit(Module(torch.optim.AdamW), LOADER)
