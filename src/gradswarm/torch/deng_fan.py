"""DengFan: section 5.3 of the paper, on the equations that `minimize(method="deng-fan")` uses."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from gradswarm.deng_fan import equations
from gradswarm.torch.base import CheckedOptimizer, mean_over_ranks, working_dtype


class Point(NamedTuple):
    """All the weights, and their gradient, as one vector each."""

    weights: Tensor
    gradient: Tensor
    loss: float


class DengFan(CheckedOptimizer):
    """Deng and Fan's method for networks: one centre (K = 1), and curvature from products of gradients.

    It is here for studying the paper. `GradSwarm` trains much faster.

    `step(closure)` runs one generation on the closure's batch. The closure zeroes the gradients, computes the loss,
    calls `backward()` and returns the loss, as for `torch.optim.LBFGS`. `step()` alone takes one step of eq. 17 with
    the swarm switched off.

    Args:
        params: Parameters, or groups of them.
        lr: A multiplier on the steps and the noise. 0 freezes a group.
        candidates: N, the centre included. A generation calls the closure 1 + N (N + 1) / 2 times, or once if N is 1.
        noise: What Range measures. "length" is the length of the whole perturbation, in units of the weights' root
            mean square. "weight" is the deviation of each weight, as printed, which swamps a network.
        seed: Of the noise. Give every process of a distributed run the same.
    """

    _kind = "DengFan"
    _format = 1

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        *,
        candidates: int = 4,
        noise: Literal["length", "weight"] = "length",
        seed: int = 0,
    ) -> None:
        if not isinstance(candidates, int) or candidates < 1:
            raise ValueError(f"candidates is {candidates!r}: it must be a whole number, 1 or more")
        if noise not in ("length", "weight"):
            raise ValueError(f'noise is {noise!r}: it must be "length" or "weight"')
        super().__init__(params, lr=lr)
        self._run.update(candidates=candidates, noise=noise, seed=seed, steps=0, max_loss=0.0, max_grad=0.0)
        self._run.update(step_size=0.0, winner=0, second=0.0)

    @property
    def step_size(self) -> float:
        """The learning rate (eq. 17) of the last step, before `lr`."""
        return self._run["step_size"]

    @property
    def winner(self) -> int:
        """The candidate that won the last generation; 0 is the centre."""
        return self._run["winner"]

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Returns the closure's loss before the step. A gradient that is not finite moves nothing."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        rates = {p: float(g["lr"]) for g in self.param_groups for p in g["params"] if p.grad is not None and g["lr"]}
        if not rates:
            return loss
        for parameter in rates:
            self._check(parameter)
        space = _Space(rates)
        weights = space.read(list(rates))
        weights += self._recall(space, "remainder", torch.zeros_like(weights))
        centre = Point(weights, space.gradient(), space.agreed(loss))
        if not math.isfinite(float(centre.gradient.norm()) + centre.loss):
            return loss

        try:
            if closure is not None and loss is not None and self._run["candidates"] > 1:
                weights = self._generation(space, centre, closure)
            else:
                last = self._recall(space, "weights", weights), self._recall(space, "gradient", centre.gradient)
                weights, self._run["step_size"] = _descend(space, centre, _second(Point(*last, 0.0), centre), 0.0)
        finally:
            space.write(weights)
        self._run["steps"] += 1
        kept = {"weights": centre.weights, "gradient": centre.gradient, "remainder": weights - space.read(list(rates))}
        for name, vector in kept.items():
            for parameter, part in zip(rates, space.split(vector), strict=True):
                self.state[parameter].update({"shape": list(parameter.shape), name: part})
        return loss

    def _check(self, parameter: Tensor) -> None:
        super()._check(parameter)
        if parameter.grad is not None and parameter.grad.layout != torch.strided:
            raise TypeError("DengFan cannot take a sparse gradient. Build the embedding with sparse=False")

    def _recall(self, space: "_Space", name: str, default: Tensor) -> Tensor:
        parts = zip(space.parameters, space.split(default), strict=True)
        return space.read([self.state.get(parameter, {}).get(name, part) for parameter, part in parts])

    def _generation(self, space: "_Space", centre: Point, closure: Callable[[], Any]) -> Tensor:
        """Sections 4.1 and 4.2. Returns the best candidate's weights."""
        run = self._run

        def visit(weights: Tensor) -> Point:
            space.write(weights)
            with torch.enable_grad():
                loss = closure()
            return note(Point(weights, space.gradient(), space.agreed(loss)))

        def note(point: Point) -> Point:
            slope = float(point.gradient.norm())
            if math.isfinite(slope + point.loss):
                run.update(max_loss=max(run["max_loss"], abs(point.loss)), max_grad=max(run["max_grad"], slope))
            return point

        starts = [note(centre)]
        radius = equations.search_range(centre.loss, float(centre.gradient.norm()), run["max_loss"], run["max_grad"])
        unit = float(centre.weights.norm()) / len(centre.weights) if run["noise"] == "length" else 1.0
        generator = torch.Generator().manual_seed(run["seed"] * 1_000_003 + run["steps"])
        for index in range(1, run["candidates"]):
            noise = torch.randn(len(centre.weights), generator=generator).to(centre.weights) * space.rates
            starts.append(visit(centre.weights + float(equations.candidate_deviation(index, radius)) * unit * noise))
        var = equations.adaptive_variance(equations.variance([start.loss for start in starts]), radius)

        # f'' is measured within one batch and along a step: noise, or a change of batch, would hide it.
        best_loss = math.inf
        best = centre.weights
        inherited = run["second"]
        for index, point in enumerate(starts):
            second = inherited
            for _ in range(equations.candidate_steps(index)):
                weights, rate = _descend(space, point, second, var)
                last = point
                point = visit(weights)
                second = _second(last, point)
            if point.loss < best_loss and math.isfinite(second):
                best_loss = point.loss
                best = point.weights
                run.update(winner=index, step_size=rate, second=second)
        return best


class _Space:
    """The parameters that move in this step, as one vector."""

    def __init__(self, rates: dict[Tensor, float]) -> None:
        self.parameters = list(rates)
        self._device = self.parameters[0].device
        self.rates = self.read([torch.full_like(p, rate, dtype=working_dtype(p)) for p, rate in rates.items()])

    def read(self, tensors: list[Tensor]) -> Tensor:
        return torch.cat([tensor.to(self._device, working_dtype(tensor)).flatten() for tensor in tensors])

    def split(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([parameter.numel() for parameter in self.parameters])
        return [part.view(parameter.shape) for part, parameter in zip(parts, self.parameters, strict=True)]

    def write(self, weights: Tensor) -> None:
        torch._foreach_copy_(self.parameters, self.split(weights))

    def gradient(self) -> Tensor:
        return self.read([torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters])

    def agreed(self, loss: Any) -> float:
        """The loss as every process sees it."""
        return 0.0 if loss is None else float(mean_over_ranks(torch.as_tensor(loss, device=self._device).detach()))


def _second(last: Point, point: Point) -> float:
    """f'' along the step between two points."""
    moved = point.weights - last.weights
    return float(equations.second_derivative(float(moved @ (point.gradient - last.gradient)), float(moved @ moved)))


def _descend(space: _Space, point: Point, second: float, var: float) -> tuple[Tensor, float]:
    """One step of eq. 17, and its learning rate."""
    slope = float(point.gradient.norm())
    rate = float(equations.learning_rate(slope, equations.curvature(slope, second), var))
    return point.weights - rate * space.rates * point.gradient, rate
