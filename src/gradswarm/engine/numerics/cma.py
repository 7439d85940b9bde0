"""Hansen's CMA-ES, with the active update and its usual constants.

It samples through a Cholesky factor, so it needs no eigenvectors.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.cholesky import factorise
from gradswarm.engine.numerics.compiled import Floats, Integers, Records, compiled, record_type
from gradswarm.engine.numerics.random import Stream, normal
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply

LARGEST_POPULATION = 512

STRATEGY = record_type(
    size=np.int64,  # the first so many variables are in use
    population=np.int64,
    told=np.int64,  # of this generation
    generation=np.int64,
    sigma=np.float64,
)


class Strategy(NamedTuple):
    records: Records  # (1,)
    mean: Floats  # (d,)
    paths: Floats  # (2, d) of the step size and of the covariance
    covariance: Floats  # (d, d) lower triangle
    factor: Floats
    noise: Floats  # (population, d) standard normal
    steps: Floats  # (population, d) the same, shaped by the covariance
    keys: Floats  # (population, 2) pairs that rank the samples
    order: Integers  # (population,) the samples, best first


def new_strategy(variables: int) -> Strategy:
    return Strategy(
        records=np.zeros(1, STRATEGY),
        mean=np.zeros(variables),
        paths=np.zeros((2, variables)),
        covariance=np.zeros((variables, variables)),
        factor=np.zeros((variables, variables)),
        noise=np.zeros((LARGEST_POPULATION, variables)),
        steps=np.zeros((LARGEST_POPULATION, variables)),
        keys=np.zeros((LARGEST_POPULATION, 2)),
        order=np.zeros(LARGEST_POPULATION, np.int64),
    )


@compiled
def restart(strategy: Strategy, size: int, sigma: float, growth: float) -> None:
    """Begins a run at `strategy.mean`, with `growth` times the usual population."""
    run = strategy.records[0]
    d = run["size"] = size
    run["population"] = min(int((4.0 + 3.0 * math.log(d + 1.0)) * growth), LARGEST_POPULATION)
    run["sigma"] = sigma
    run["told"] = run["generation"] = 0
    for i in range(d):
        strategy.paths[0, i] = strategy.paths[1, i] = 0.0
        fill(strategy.covariance[i], 0.0)
        strategy.covariance[i, i] = 1.0
        copy(strategy.factor[i], strategy.covariance[i])


@compiled
def sample(strategy: Strategy, stream: Stream, points: Floats) -> int:
    """Writes as much of the generation as fits in `points`. Returns how many."""
    run = strategy.records[0]
    count = min(len(points), run["population"] - run["told"])
    for k in range(count):
        noise = strategy.noise[run["told"] + k]
        step = strategy.steps[run["told"] + k]
        for i in range(run["size"]):
            noise[i] = normal(stream)
            step[i] = dot(strategy.factor[i, : i + 1], noise[: i + 1])
            points[k, i] = strategy.mean[i] + run["sigma"] * step[i]
    return count


@compiled
def key_at(strategy: Strategy, rank: int) -> tuple[float, float]:
    return strategy.keys[strategy.order[rank], 0], strategy.keys[strategy.order[rank], 1]


@compiled
def tell(strategy: Strategy, key: tuple[float, float]) -> bool:
    """Ranks the next sample. Returns whether it was the last of its generation, so that `adapt` is due."""
    run = strategy.records[0]
    rank = run["told"]
    strategy.keys[rank, 0], strategy.keys[rank, 1] = key
    while rank > 0 and key < key_at(strategy, rank - 1):
        strategy.order[rank] = strategy.order[rank - 1]
        rank -= 1
    strategy.order[rank] = run["told"]
    run["told"] += 1
    return run["told"] == run["population"]


@compiled
def adapt(strategy: Strategy) -> bool:
    """Moves on to the next generation. False if the covariance has degenerated."""
    run = strategy.records[0]
    d = run["size"]
    covariance = strategy.covariance
    size = run["population"]
    sigma_path = strategy.paths[0, :d]
    path = strategy.paths[1, :d]
    good = 0.0
    good_squares = 0.0
    bad = 0.0
    middle = 0.5 * (size + 1.0)
    for rank in range(size):
        weight = math.log(middle / (rank + 1.0))
        good += max(weight, 0.0)
        good_squares += max(weight, 0.0) ** 2.0
        bad -= min(weight, 0.0)
    mass = good * good / good_squares
    sigma_rate = (mass + 2.0) / (d + mass + 5.0)
    path_rate = (4.0 + mass / d) / (d + 4.0 + 2.0 * mass / d)
    rank_one = 2.0 / ((d + 1.3) * (d + 1.3) + mass)
    rank_many = min(1.0 - rank_one, 2.0 * (mass - 1.75 + 1.0 / mass) / ((d + 2.0) * (d + 2.0) + mass))
    negative = min(1.0 + rank_one / rank_many, (1.0 - rank_one - rank_many) / (d * rank_many))
    multiply(sigma_path, 1.0 - sigma_rate)
    multiply(path, 1.0 - path_rate)
    for i in range(d):
        multiply(covariance[i], 1.0 - rank_one - rank_many * (1.0 - negative))
    for rank in range(size):
        noise = strategy.noise[strategy.order[rank], :d]
        step = strategy.steps[strategy.order[rank], :d]
        weight = math.log(middle / (rank + 1.0))
        weight *= 1.0 / good if weight > 0.0 else negative / bad * d / dot(noise, noise)
        if weight > 0.0:
            add(strategy.mean[:d], run["sigma"] * weight, step)
            add(sigma_path, math.sqrt(sigma_rate * (2.0 - sigma_rate) * mass) * weight, noise)
            add(path, math.sqrt(path_rate * (2.0 - path_rate) * mass) * weight, step)
        for i in range(d):
            add(covariance[i, : i + 1], rank_many * weight * step[i], step)
    for i in range(d):
        add(covariance[i, : i + 1], rank_one * path[i], path)
        copy(strategy.factor[i], covariance[i])
    damping = 1.0 + sigma_rate + 2.0 * max(0.0, math.sqrt((mass - 1.0) / (d + 1.0)) - 1.0)
    excess = math.sqrt(dot(sigma_path, sigma_path) / d) / (1.0 - 0.25 / d + 1.0 / (21.0 * d * d)) - 1.0
    run["sigma"] *= math.exp(min(sigma_rate / damping * excess, 0.5))
    run["told"] = 0
    run["generation"] += 1
    return factorise(strategy.factor, d)


@compiled
def width(strategy: Strategy) -> float:
    """The largest standard deviation of a variable."""
    largest = 0.0
    for i in range(strategy.records[0]["size"]):
        largest = max(largest, strategy.covariance[i, i])
    return strategy.records[0]["sigma"] * math.sqrt(largest)
