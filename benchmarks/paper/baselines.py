"""The paper's baselines, from Optax, each tuned by a grid search on the very problem and start that it is shown on."""

import itertools
from typing import NamedTuple

import jax
import numpy as np
import optax

from benchmarks.paper.functions import Case
from benchmarks.paper.runs import Trace

ITERATIONS = 200
BATCH = 5  # MSGD averages the gradient over five random points, as in the paper's Fig. 3
TUNING_SEEDS = 5
RATES = np.logspace(-9, 3, 73)  # six to a decade
GRIDS = {  # the second setting: its name and values
    "GD": (None, [0.0]),
    "MSGD": ("range", [0.1, 0.3, 1.0, 3.0, 10.0, 30.0]),
    "NAG": ("momentum", [0.5, 0.7, 0.8, 0.9, 0.95, 0.99]),
    "RMSProp": ("decay", [0.5, 0.9, 0.99, 0.999]),
}


class Tuned(NamedTuple):
    settings: str
    share: float  # of the grid's settings that end close to the minimum
    traces: list[Trace]


def descend(method: str, case: Case, rates, seconds, rng) -> np.ndarray:
    """Runs every pair of settings at once. Returns the losses, (iterations + 1, pairs)."""
    rates, seconds = np.reshape(rates, (-1, 1)), np.reshape(seconds, (-1, 1))
    x, losses = np.tile(case.start, (len(rates), 1)), []
    with jax.enable_x64(), np.errstate(all="ignore"):
        if method == "RMSProp":
            optimizer = optax.rmsprop(rates, decay=seconds)
        else:
            optimizer = optax.sgd(rates, momentum=seconds, nesterov=True) if method == "NAG" else optax.sgd(rates)
        state, update = optimizer.init(x), jax.jit(optimizer.update)
        for _ in range(ITERATIONS + 1):
            loss, gradient = case.function(x)
            if method == "MSGD":
                gradient = case.function(x + seconds * rng.uniform(-1, 1, (BATCH, *x.shape)))[1].mean(axis=0)
            step, state = update(gradient, state)
            x = x + np.asarray(step)
            losses.append(loss)
    return np.nan_to_num(losses, nan=np.inf, posinf=np.inf)


def tune(method: str, case: Case, seeds: int) -> Tuned:
    """Picks the settings that settle soonest close to the minimum or, where none do, end lowest."""
    name, values = GRIDS[method]
    grid, rng = np.array(list(itertools.product(RATES, values))), np.random.default_rng(0)
    repeats, runs, cost = (TUNING_SEEDS, seeds, BATCH) if method == "MSGD" else (1, 1, 1)
    losses = descend(method, case, *np.repeat(grid, repeats, axis=0).T, rng)
    worst_ahead = np.maximum.accumulate(losses[::-1])[::-1]
    unsettled = (worst_ahead >= case.close).sum(axis=0).reshape(-1, repeats)
    ends = np.median(losses[-1].reshape(-1, repeats), axis=1)
    rate, second = grid[np.lexsort((ends, unsettled.mean(axis=1)))[0]]
    final = descend(method, case, [rate] * runs, [second] * runs, rng)  # MSGD gets fresh random numbers
    evaluations = 1 + cost * np.arange(ITERATIONS + 1)
    return Tuned(
        f"rate {rate:.2g}" + (f", {name} {second:g}" if name else ""),
        float(np.mean(ends < case.close)),
        [Trace(loss, np.minimum.accumulate(loss), evaluations) for loss in final.T],
    )
