"""Finds the best peer of a problem without running every peer on every seed."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import gammaincinv

from .meter import Run

CONFIDENCE = 0.9  # a peer leaves the race when it is worse than the best with this confidence
HOPELESS = 3  # or after this many runs with no success


def total(runs: Sequence[Run], quantity: str) -> float:
    return sum(getattr(run, quantity) for run in runs)


def expected(runs: Sequence[Run], quantity: str) -> float:
    """All that was spent, per success. With no success it is a lower bound: as if the next call succeeded."""
    return total(runs, quantity) / max(1, total(runs, "solved"))


def optimistic(runs: Sequence[Run], quantity: str) -> float:
    """A lower confidence bound on `expected`, with successes taken as a Poisson process."""
    return total(runs, quantity) / gammaincinv(total(runs, "solved") + 1, CONFIDENCE)


def race(peers: Iterable[str], run: Callable[[str, int], Run], seeds: int, quantity: str) -> tuple[str, dict]:
    """The winner, and every peer's runs. The next seed always goes to the peer that could be the best.

    The race ends when no unfinished peer could beat the best of those that have run every seed.
    """
    runs: dict[str, list[Run]] = {peer: [] for peer in peers}

    def hope(peer: str) -> float:
        return (expected if len(runs[peer]) == seeds else optimistic)(runs[peer], quantity)

    def rank(peer: str) -> tuple[bool, float]:
        return len(runs[peer]) >= min(HOPELESS, seeds) and not total(runs[peer], "solved"), hope(peer)

    while len(runs[leader := min(runs, key=rank)]) < seeds and not rank(leader)[0]:
        runs[leader].append(run(leader, len(runs[leader])))
    return leader, runs


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
