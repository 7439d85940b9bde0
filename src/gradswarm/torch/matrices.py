"""How matrices and kernels move: along their momentum, whitened on both sides."""

import math

import torch
from torch import Tensor

from gradswarm.torch import scales, whitening
from gradswarm.torch.averaging import State
from gradswarm.torch.moves import YOUTH, Step, known_to_be_zero, newest_share, pattern_share, steps_to_review

STEADY = 0.5  # momentum's length over the gradient's; noise alone gives 0.23
DRIFT = 0.7
GROWTH_STEPS = 200  # a starved matrix may grow as a whole for this long; later, growth only fits the noise
GROWTH_RATE = 2.0  # step sizes per step
GROWTH_MEMORY = 0.97
GROWTH_EVIDENCE = 0.2  # how steadily gradients must ask for it, from 0 to 1
STARVED = 0.1  # of the typical tensor's gradient; a matrix with inputs of ordinary size gets more
STRONGEST_DECAY = 10.0  # scales; a matrix decays as if no larger, or its gradient could not hold it where it belongs
FRUGAL_BLOCK = 32  # in a large model, longer blocks cost more time than they save

# Whitening in full would fit batch noise, and overwrite what a pretrained model knows. For outputs, then inputs:
FRESH_CAUTION = (0.01, 0.1)
PRETRAINED_CAUTION = (0.15, 0.15)
CAUTION_POWER = 8  # of the brake: where there is little noise, faint directions hold what is left to learn

OWN = ("scale", "boost", "breadth", "drift", "pull", "pull_size")  # one number for each matrix
SIDES = ("output", "input")


def new_state(weights: Tensor, frugal: bool) -> State:
    """If `frugal`, the whiteners and covariances are kept small enough for the state to fit in 16 bytes a weight."""
    shape = weights.shape
    state = {name: weights.new_zeros(1) for name in OWN}
    state["scale"] += scales.scale_of(weights)
    for side, length, other in zip(SIDES, shape, reversed(shape), strict=True):
        block = whitening.block_length(length, min(FRUGAL_BLOCK, other / 8 - 1) if frugal else math.inf)
        for name in ("whitener", "covariance"):
            state[f"{side}_{name}"] = weights.new_zeros(length // block, block, block)
    return state


def refresh(state: State, cautions: Tensor) -> None:
    """Works out a matrix's whiteners, and its gradient's L1 norm in their eigenbasis over the most it could be."""
    outputs, inputs = (
        whitening.refresh(state[f"{side}_whitener"], state[f"{side}_covariance"], caution)
        for side, caution in zip(SIDES, cautions, strict=True)
    )
    state["breadth"].copy_(outputs * inputs)


class Matrix:
    """Views of one matrix's parts of a bucket, made once, since a small product takes no longer than a view does."""

    def __init__(self, state: State, views: dict[str, Tensor]) -> None:
        for name in (f"{side}_{kind}" for side in SIDES for kind in ("whitener", "covariance")):
            state[name] = state[name].to(views["weights"])
        self._state = state
        outputs, inputs = (math.prod(state[f"{side}_whitener"].shape[:2]) for side in SIDES)
        by_output = (*state["output_whitener"].shape[:2], inputs)
        by_input = (*state["input_whitener"].shape[:2], outputs)
        self._sample_by_output = views["retreat"].view(by_output)
        self._sample_by_input = views["retreat"].view(outputs, inputs).T.view(by_input)
        self._blend = views["blend"].view(outputs, inputs).T.view(by_input)
        self._halfway_by_input = views["spare"].view(by_input)
        self._halfway_by_output = views["spare"].view(inputs, outputs).T.view(by_output)
        self._retreat = views["retreat"].view(by_output)

    def observe(self, share: float) -> None:
        """Takes in the gradient over its usual length, which `retreat` must hold."""
        whitening.observe(self._state["output_covariance"], self._sample_by_output, share)
        whitening.observe(self._state["input_covariance"], self._sample_by_input, share)

    def whiten(self) -> None:
        whitening.whiten(self._state["input_whitener"], self._blend, self._halfway_by_input)
        whitening.whiten(self._state["output_whitener"], self._halfway_by_output, self._retreat)


class Matrices:
    """A bucket's matrices. `own` is their joined state, and `views` has each one's part of the flat tensors."""

    def __init__(self, states: list[State], own: dict[str, Tensor], views: dict[str, list[Tensor]]) -> None:
        self._states = states
        self._own = own
        self._views = views
        self._matrices = [
            Matrix(state, {name: parts[index] for name, parts in views.items()}) for index, state in enumerate(states)
        ]
        self._counts = own["scale"].new_tensor([weights.numel() for weights in views["weights"]])
        self._root_counts = self._counts.sqrt()
        self._factor = torch.empty_like(own["scale"])
        self._factors = list(self._factor.unbind())
        self._derive()

    def _derive(self) -> None:
        """What spares each step some work, and follows from the state."""
        self._length = self._own["boost"].exp().mul_(self._own["scale"]).mul_(self._root_counts)
        self._drifting = not known_to_be_zero(self._own["drift"].sum())

    def slope(self) -> Tensor:
        return torch.dot(self._own["power"].sqrt().mul_(self._own["breadth"]), self._length)

    def steer(self, age: int, step: Step) -> None:
        """Turns the blended momentum into the retreat."""
        retreats = self._views["retreat"]
        spread = self._own["power"].sqrt().clamp_(min=math.sqrt(whitening.TINY))  # the gradient's usual length
        if whitening.steps_to_refresh(age) < whitening.WINDOW:
            self._observe(age, step, spread)
        if steps := steps_to_review(age):
            self._review(age, steps, step, spread)
        for matrix in self._matrices:
            matrix.whiten()
        spread.clamp_(min=_lengths(retreats))  # the whiteners are old, and a new kind of gradient can surprise them
        length = self._length * step.size
        torch.div(length, spread, out=self._factor)
        torch._foreach_mul_(retreats, self._factors)
        if self._drifting:
            lengths = _lengths(self._views["blend"]).clamp_(min=math.sqrt(whitening.TINY))
            torch.div(self._own["drift"] * length, lengths, out=self._factor)
            torch._foreach_addcmul_(retreats, self._views["blend"], self._factors)
        if steps:
            shrinkage = self._decay(step)
            if age < GROWTH_STEPS:
                shrinkage.sub_(self._growth(age, steps, step))
            torch.clamp(shrinkage.mul_(step.size * steps), max=1, out=self._factor)
            torch._foreach_addcmul_(retreats, self._views["weights"], self._factors)

    def _observe(self, age: int, step: Step, spread: Tensor) -> None:
        """Adds the gradients to the covariances, and refreshes the whiteners if that is due."""
        torch.reciprocal(spread, out=self._factor)
        torch._foreach_copy_(self._views["retreat"], self._views["gradient"])
        torch._foreach_mul_(self._views["retreat"], self._factors)
        share = pattern_share(age, 1 if age <= YOUTH else whitening.REFRESH // whitening.WINDOW)
        for matrix in self._matrices:
            matrix.observe(share)
        if not whitening.steps_to_refresh(age):
            fresh, pretrained = step.brake.new_tensor([FRESH_CAUTION, PRETRAINED_CAUTION])
            cautions = fresh.lerp(pretrained, step.pretrained) * step.restraint * step.brake**CAUTION_POWER
            for state in self._states:
                refresh(state, cautions)

    def _review(self, age: int, steps: int, step: Step, spread: Tensor) -> None:
        """Works out what changes slowly."""
        # Whitening moves a matrix of n numbers sqrt(n) times slower along one direction than along all at once. So
        # while the gradient holds its direction, a drift of plain momentum is added, up to a whole step's length.
        steadiness = _lengths(self._views["momentum"]).div_(spread)
        excess = steadiness.sub(STEADY / (1 - step.momentum**age)).clamp_(0, 1 - STEADY)
        torch.mul(excess, DRIFT / (1 - STEADY), out=self._own["drift"])
        scales.adapt(self._own["boost"], steadiness * step.fade, age, steps)
        self._derive()

    def _decay(self, step: Step) -> Tensor:
        """The share of each matrix that decays, for a size of 1."""
        bound = (self._length / _lengths(self._views["weights"])).mul_(STRONGEST_DECAY)
        return bound.clamp_(max=step.restraint).mul_(step.brake * step.decay)

    def _growth(self, age: int, steps: int, step: Step) -> Tensor | float:
        """The rate at which to enlarge each matrix that is too small for its tiny inputs. Raises its scale to match."""
        own = self._own
        starved = own["power"].div(self._counts).sqrt_() < STARVED * step.typical_gradient
        if known_to_be_zero(starved.any()):
            return 0.0
        pairs = zip(self._views["gradient"], self._views["weights"], strict=True)
        pull = torch.stack([torch.dot(*pair) for pair in pairs]).mul_(starved)  # the loss's derivative by log(size)
        mean = own["pull"].lerp_(pull, 1 - GROWTH_MEMORY**steps)
        typical = own["pull_size"].lerp_(pull.abs_(), newest_share(GROWTH_MEMORY, age, steps))
        evidence = (mean / typical).nan_to_num_(0.0).add_(GROWTH_EVIDENCE).clamp_(-1, 0)
        growth = evidence.mul_(starved).mul_(-GROWTH_RATE)
        own["scale"].addcmul_(own["scale"], growth * step.size, value=steps / 2)  # as the size's square root
        return growth


def _lengths(tensors: list[Tensor]) -> Tensor:
    return torch.stack(torch._foreach_norm(tensors))
