"""One problem's objective in each form that users write, and stored runs of the peers on it."""

from functools import cache

import numpy as np

from .meter import Meter, Run
from .problems.base import Formula, Problem, Value, ValueAndGradient
from .race import race
from .settings import Settings
from .solvers import BATCHED_PEER, BOUNDED_COUNTERPART, PEERS, differential_evolution_vectorized
from .store import label_of


def through_torch(formula: Formula, device: str = "cpu") -> tuple[Value, ValueAndGradient]:
    """A torch objective wrapped for SciPy, with autograd for its gradient."""
    import torch

    with torch.device(device):
        fun = formula(torch)

    def value(x: np.ndarray) -> float:
        return fun(torch.as_tensor(x, device=device)).item()

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.as_tensor(x, device=device).requires_grad_()
        out = fun(point)
        return out.item(), torch.autograd.grad(out, point)[0].cpu().numpy()

    return value, value_and_gradient


@cache
def functions(problem: Problem, interface: str) -> tuple[Value, ValueAndGradient | None]:
    """The value, and the value with its gradient if the interface has one, as functions of NumPy arrays."""
    match interface:
        case "compiled":
            return problem.compiled
        case "torch":
            return through_torch(problem.formula)
        case "numpy-gradient":
            return problem.formula(np), problem.by_hand or problem.compiled[1]
        case _:
            return problem.formula(np), None


def run_once(settings: Settings, problem: Problem, interface: str, solver, seed: int) -> Run:
    return Meter(problem, *functions(problem, interface), settings.budget).run(solver, seed)


def run_stored(settings: Settings, problem: Problem, interface: str, label: str, solver, seed: int) -> Run:
    key = f"{interface}/{label_of(problem)}/{settings.budget}/{label}/{seed}"
    return Run(*settings.store.get(key, lambda: run_once(settings, problem, interface, solver, seed)))


def peer_named(name: str):
    return differential_evolution_vectorized if name == BATCHED_PEER else PEERS[name]


def asked_for(settings: Settings) -> list[str]:
    return [peer for peer in PEERS if settings.wants(peer)] or list(PEERS)


def entrants(settings: Settings, problem: Problem) -> list[str]:
    """The peers that were asked for. On a problem that needs its box, each is bounded."""
    return list(dict.fromkeys(stand_in(peer, problem) for peer in asked_for(settings)))


def stand_in(peer: str, problem: Problem) -> str:
    return BOUNDED_COUNTERPART.get(peer, peer) if problem.needs_box else peer


def race_peers(settings: Settings, problem: Problem, interface: str, peers: list[str], quantity: str):
    def run(peer: str, seed: int) -> Run:
        return run_stored(settings, problem, interface, peer, peer_named(peer), seed)

    return race(peers, run, settings.seeds, quantity)
