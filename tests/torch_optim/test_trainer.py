"""Real runs of Hugging Face's Trainer, on models built here."""

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

from gradswarm.torch import GradSwarm
from gradswarm.torch.transformers import AveragedWeights
from tests.torch_optim.problems import INPUTS, TARGETS, has_learnt, network, statistics_match, weights_of

COUNTING = [dict.fromkeys(("input_ids", "labels"), (start + torch.arange(8)) % 16) for start in range(16)]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def language_model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 16, "n_positions": 8, "n_embd": 16, "n_layer": 1, "n_head": 2}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, initializer_range=0.2))


def trainer_for(model, folder, data=COUNTING, kind=GradSwarm, **options):
    arguments = TrainingArguments(folder, use_cpu=True, report_to=[], disable_tqdm=True, **options)
    optimizers = (kind(model.parameters()), None)
    return Trainer(
        model, arguments, train_dataset=data, eval_dataset=data, optimizers=optimizers, callbacks=[AveragedWeights()]
    )


def test_a_checkpoint_holds_the_evaluated_weights_and_resumes_exactly(tmp_path):
    options = {"max_steps": 40, "save_steps": 15, "eval_strategy": "steps", "eval_steps": 30, "warmup_steps": 3}
    unbroken = trainer_for(language_model(), tmp_path, **options)
    untrained = unbroken.evaluate()["eval_loss"]
    unbroken.train()
    evaluated = next(entry["eval_loss"] for entry in unbroken.state.log_history if entry["step"] == 30)
    saved = trainer_for(GPT2LMHeadModel.from_pretrained(tmp_path / "checkpoint-30"), tmp_path)
    assert saved.evaluate()["eval_loss"] == pytest.approx(evaluated)
    assert evaluated < untrained / 2

    resumed = trainer_for(language_model(), tmp_path, **options)
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-15"))
    assert torch.equal(weights_of(resumed.model), weights_of(unbroken.model))


def test_lora_learns_with_accumulation_and_the_base_stays_frozen(tmp_path):
    model = get_peft_model(language_model(), LoraConfig(r=4, target_modules="all-linear", fan_in_fan_out=True))
    frozen = {parameter: parameter.clone() for parameter in model.parameters() if not parameter.requires_grad}
    options = {"max_steps": 60, "gradient_accumulation_steps": 2, "save_strategy": "no", "label_names": ["labels"]}
    trainer = trainer_for(model, tmp_path, **options)
    untrained = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < untrained / 2
    assert all(torch.equal(*pair) for pair in frozen.items())


class Regressor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network(batch_norm=True)

    def forward(self, inputs, labels):
        return {"loss": (self.network(inputs) - labels).square().mean()}


def test_batch_norm_matches_the_weights_in_checkpoints_and_at_the_end(tmp_path):
    data = [{"inputs": inputs, "labels": labels} for inputs, labels in zip(INPUTS, TARGETS, strict=True)]
    options = {"max_steps": 120, "save_steps": 50, "per_device_train_batch_size": 128}
    trainer, saved = trainer_for(Regressor(), tmp_path, data, **options), Regressor()
    trainer.train()
    saved.load_state_dict(load_file(tmp_path / "checkpoint-50" / "model.safetensors"))
    assert statistics_match(saved.network)
    assert statistics_match(trainer.model.network)
    assert has_learnt(trainer.model.network.eval())


def test_another_optimizer_is_refused(tmp_path):
    with pytest.raises(ValueError, match="needs a GradSwarm"):
        trainer_for(language_model(), tmp_path, kind=torch.optim.AdamW).train()
