"""GradSwarm: the optimizer that needs no learning rate."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from gradswarm.torch import batch_norm, kinds, modules, swarm
from gradswarm.torch.descent import Descent
from gradswarm.torch.recorder import Recorder

ADAMS_OPTIONS = {
    "betas": "its memories need no tuning",
    "eps": "its damping follows the size of the gradients",
    "fused": "its step is already batched",
    "foreach": "its step is already batched",
    "maximize": "it always descends, so negate the loss",
}


class GradSwarm(Descent):
    """Trains a network with no learning rate, schedule or run length.

    Call `eval()` before validating or saving the model, and `train()` before training on.

    Args:
        params: Parameters, or groups of them, as for any torch optimizer.
        lr: A multiplier on the step that the optimizer chooses. 0 freezes a group. Rates that all stay below 0.05,
            as AdamW's do, count only relative to the highest so far.
        weight_decay: Matrices and kernels shrink by about this share of `step_size` for each step: more where the
            gradients are mostly noise or the model starts too large, and less otherwise.
        fresh_loss: A function of no arguments that returns the loss on a new training batch, without calling
            `backward()`. With it, a swarm of perturbed restarts is tried whenever the loss has stalled.

    Example:
        >>> model = torch.nn.Linear(1, 1)
        >>> x = torch.linspace(-1, 1, 9)[:, None]
        >>> optimizer = GradSwarm(model.parameters())
        >>> for _ in range(300):
        ...     optimizer.zero_grad()
        ...     (model(x) - 2 * x).square().mean().backward()
        ...     optimizer.step()
        >>> optimizer.eval()
        >>> round(model.weight.item(), 1)
        2.0
    """

    fresh_loss: Callable[[], Tensor] | None = None  # not saved: a copy of the optimizer has none

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        *,
        weight_decay: float = 0.0125,
        fresh_loss: Callable[[], Tensor] | None = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            reason = ADAMS_OPTIONS.get(name, "it takes only lr, weight_decay and fresh_loss")
            raise TypeError(f"GradSwarm has no {name}: {reason}. Leave the argument out")
        if fresh_loss is not None and not callable(fresh_loss):
            raise TypeError(f"fresh_loss must be a function that returns a loss, not a {type(fresh_loss).__name__}")
        super().__init__(params, lr, weight_decay)
        self.fresh_loss = fresh_loss
        self._run["swarm"] = swarm.start()
        self._recorder.listen()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if param_group.get("maximize"):
            raise ValueError(f"GradSwarm has no maximize: {ADAMS_OPTIONS['maximize']}")
        super().add_param_group(param_group)
        vars(self).pop("_owners", None)
        vars(self).pop("_recorder", None)

    @cached_property
    def _owners(self) -> list[nn.Module]:
        return modules.owners_of(self._parameters())

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self._owners)

    def _kind_of(self, parameter: Tensor) -> kinds.Kind:
        return kinds.kind_of(parameter, self._owners)

    @property
    def step_size(self) -> float:
        """The last step, as a share of each tensor's scale, before `lr`. Reading it waits for the device."""
        return float(self._run["step_size"])

    @property
    def swarm_passes(self) -> int:
        """How often `fresh_loss` has been called."""
        return self._run["swarm"]["passes"]

    @torch.compiler.disable  # its calendar would have it compiled again and again
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Takes one step. A gradient that is not finite moves nothing. A closure is called once, for its result."""
        if self._run["averaged"]:
            raise RuntimeError("the model holds the averaged weights: call optimizer.train() before training on")
        loss = None if closure is None else torch.enable_grad()(closure)()
        moved = self.descend(self._kind_of)
        self._recorder.listen()
        if moved and self.fresh_loss is not None:
            self._watch(self.fresh_loss)
        return loss

    @torch.no_grad()
    def eval(self, model: nn.Module | None = None, batches: Iterable[Any] | None = None) -> None:
        """Puts the averaged weights in the model. They are the ones to validate, save and use.

        Args:
            model: With `batches`, the model whose BatchNorm statistics to measure. Without, they are measured on the
                latest training inputs.
            batches: A few training batches. Each is the model's input, a tuple or list that starts with it, or a
                dictionary of keyword arguments.
        """
        if model is None and batches is not None:
            raise ValueError("batches were given without the model to run them through")
        changed = self.hold(averaged=True)
        self._recorder.stop()
        if model is not None and batches is not None:
            batch_norm.refresh(model, (batch_norm.call_on(model, batch) for batch in batches))
        elif changed:
            self._recorder.refresh()

    def train(self) -> None:
        """Puts the training weights back in the model, but for those that were changed in the meantime."""
        self.hold(averaged=False)
        self._recorder.undo_refresh()
        self._recorder.listen()

    def _watch(self, fresh_loss: Callable[[], Tensor]) -> None:
        """Runs the swarm if the loss has stalled, and carries on from the winner."""
        buffers = (buffer for module in self._owners for buffer in module.buffers())
        self._run["swarm"], winner = swarm.watch(self._run["swarm"], self, self._kind_of, buffers, fresh_loss)
        if winner is not None:
            self.state = winner.state
            self._run.update({key: winner.param_groups[0][key] for key in ("steps", "pace", "step_size")})
