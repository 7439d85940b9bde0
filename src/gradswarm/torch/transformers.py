"""The callback for Hugging Face's Trainer. Importing this module needs `transformers`."""

from typing import Any

from transformers import TrainerCallback

from gradswarm.torch.optimizer import GradSwarm


class AveragedWeights(TrainerCallback):
    """Makes the Trainer evaluate, save and finish with GradSwarm's averaged weights, and BatchNorm to match."""

    def on_train_begin(self, args: Any, state: Any, control: Any, *, optimizer: Any, **_: Any) -> None:
        while not isinstance(optimizer, GradSwarm):
            if not hasattr(optimizer, "optimizer"):  # Accelerate wraps it
                raise ValueError("AveragedWeights needs a GradSwarm: pass optimizers=(GradSwarm(parameters), None)")
            optimizer = optimizer.optimizer
        self._optimizer = optimizer

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._optimizer.train()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if control.should_evaluate or control.should_save or control.should_training_stop:
            self._optimizer.eval()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._optimizer.eval()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._optimizer.eval()
