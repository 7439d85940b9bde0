"""The Lightning callback. Importing this module needs `lightning`."""

from typing import Any

from lightning.pytorch import Callback

from gradswarm.torch.optimizer import GradSwarm


class AveragedWeights(Callback):
    """Makes Lightning validate, save and finish with GradSwarm's averaged weights, and BatchNorm to match."""

    def __init__(self) -> None:
        self._optimizers: list[GradSwarm] = []

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._optimizers = [optimizer for optimizer in trainer.optimizers if isinstance(optimizer, GradSwarm)]
        if not self._optimizers:
            raise ValueError("AveragedWeights needs configure_optimizers() to return a GradSwarm")
        # Lightning tells no callback of a checkpoint that holds only weights, but every kind asks the module for them.
        self._on_save = pl_module.register_state_dict_pre_hook(self._average)

    def on_train_batch_start(self, *_: Any) -> None:
        for optimizer in self._optimizers:
            optimizer.train()

    def _average(self, *_: Any) -> None:
        for optimizer in self._optimizers:
            optimizer.eval()

    def on_validation_start(self, *_: Any) -> None:
        self._average()

    def on_train_end(self, *_: Any) -> None:
        if self._optimizers:
            self._average()
            self._on_save.remove()
            self._optimizers = []

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
