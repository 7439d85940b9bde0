"""The callback for Hugging Face's Trainer. Importing this module needs `transformers`."""

from typing import Any

from transformers import TrainerCallback

from gradswarm.torch.batch_norm import Recorder
from gradswarm.torch.optimizer import GradSwarm


class AveragedWeights(TrainerCallback):
    """Makes the Trainer evaluate, save and finish with GradSwarm's averaged weights, and BatchNorm to match."""

    _recorder: Recorder

    def on_train_begin(self, args: Any, state: Any, control: Any, *, model: Any, optimizer: Any, **_: Any) -> None:
        while not isinstance(optimizer, GradSwarm):
            if not hasattr(optimizer, "optimizer"):  # Accelerate wraps it
                raise ValueError("AveragedWeights needs a GradSwarm: pass optimizers=(GradSwarm(parameters), None)")
            optimizer = optimizer.optimizer
        if hasattr(self, "_recorder"):  # the last run was interrupted
            self._recorder.close()
        self._optimizer = optimizer
        self._recorder = Recorder(model)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._optimizer.train()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if control.should_evaluate or control.should_save or control.should_training_stop:
            self._average()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._average()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._average()
        self._recorder.close()

    def _average(self) -> None:
        self._optimizer.eval()
        self._recorder.refresh()
