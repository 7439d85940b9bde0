"""A value-only evolution strategy with covariance adaptation, for plateaus, ridges and roughness.

It is Hansen's CMA-ES with the active update and its usual constants, sampled through a Cholesky factor, so that it
needs no eigenvectors.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.cholesky import factorise
from gradswarm.engine.numerics.compiled import Floats, Integers, Records, compiled, record_type
from gradswarm.engine.numerics.random import Stream, normal
from gradswarm.engine.numerics.vectors import add, copy, dot, multiply
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import inside

MOST_VARIABLES = 100  # beyond this, learning a covariance takes too long to pay
LARGEST_POPULATION = 512

STRATEGY = record_type(
    running=np.bool_,
    runs=np.int64,
    population=np.int64,
    told=np.int64,  # of this generation
    generation=np.int64,
    sigma=np.float64,
    best=np.float64,  # of this run
    level=np.float64,  # the lowest median of a generation so far
    levelled=np.int64,  # the generation that set it
)


class Evolution(NamedTuple):
    records: Records  # (1,)
    mean: Floats  # (d,)
    best: Floats
    paths: Floats  # (2, d) of the step size and of the covariance
    covariance: Floats  # (d, d) lower triangle
    factor: Floats
    noise: Floats  # (population, d) standard normal
    steps: Floats  # (population, d) the same, shaped by the covariance
    values: Floats  # (population,)
    order: Integers


def new_evolution(variables: int) -> Evolution:
    d = variables * (variables <= MOST_VARIABLES)
    most = LARGEST_POPULATION
    return Evolution(
        records=np.zeros(1, STRATEGY),
        mean=np.zeros(d),
        best=np.zeros(d),
        paths=np.zeros((2, d)),
        covariance=np.zeros((d, d)),
        factor=np.zeros((d, d)),
        noise=np.zeros((most, d)),
        steps=np.zeros((most, d)),
        values=np.zeros(most),
        order=np.zeros(most, np.int64),
    )


@compiled
def restart(strategy: Evolution, sigma: float, growth: float) -> None:
    """Begins a run at `strategy.mean`, with `growth` times the usual population."""
    run = strategy.records[0]
    d = len(strategy.mean)
    run["population"] = min(int((4.0 + 3.0 * math.log(d + 1.0)) * growth), LARGEST_POPULATION)
    run["running"] = True
    run["sigma"] = sigma
    run["best"] = math.inf
    run["level"] = math.inf
    run["told"] = run["generation"] = run["levelled"] = 0
    copy(strategy.best, strategy.mean)
    for i in range(d):
        strategy.paths[0, i] = strategy.paths[1, i] = 0.0
        for j in range(d):
            strategy.covariance[i, j] = strategy.factor[i, j] = 1.0 if i == j else 0.0


@compiled
def sample(strategy: Evolution, space: Space, stream: Stream, points: Floats) -> int:
    """Writes as much of the generation as fits in `points`. Returns how many."""
    run = strategy.records[0]
    count = min(len(points), run["population"] - run["told"])
    for k in range(count):
        noise = strategy.noise[run["told"] + k]
        step = strategy.steps[run["told"] + k]
        for i in range(len(noise)):
            noise[i] = normal(stream)
            step[i] = dot(strategy.factor[i, : i + 1], noise[: i + 1])
            points[k, i] = inside(space, i, strategy.mean[i] + run["sigma"] * step[i])
    return count


@compiled
def _adapt(strategy: Evolution) -> None:
    run = strategy.records[0]
    d = len(strategy.mean)
    covariance = strategy.covariance
    size = run["population"]
    sigma_path = strategy.paths[0]
    path = strategy.paths[1]
    good = 0.0
    good_squares = 0.0
    bad = 0.0
    middle = 0.5 * (size + 1.0)
    for rank in range(size):
        weight = math.log(middle / (rank + 1.0))
        good = good + max(weight, 0.0)
        good_squares = good_squares + max(weight, 0.0) ** 2.0
        bad = bad - min(weight, 0.0)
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
        noise = strategy.noise[strategy.order[rank]]
        step = strategy.steps[strategy.order[rank]]
        weight = math.log(middle / (rank + 1.0))
        weight *= 1.0 / good if weight > 0.0 else negative / bad * d / dot(noise, noise)
        if weight > 0.0:
            add(strategy.mean, run["sigma"] * weight, step)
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
    run["running"] = factorise(strategy.factor, d)


@compiled
def width(strategy: Evolution) -> float:
    """The largest standard deviation of a variable."""
    largest = 0.0
    for i in range(len(strategy.mean)):
        largest = max(largest, strategy.covariance[i, i])
    return strategy.records[0]["sigma"] * math.sqrt(largest)


@compiled
def tell(strategy: Evolution, points: Floats, values: Floats, rival: float, precision: float) -> None:
    """Takes the values of what `sample` wrote. The run ends once it has converged, stalled, or lost to `rival`."""
    run = strategy.records[0]
    order = strategy.order
    for k in range(len(values)):
        rank = run["told"]
        strategy.values[rank] = values[k]
        while rank > 0 and strategy.values[order[rank - 1]] > values[k]:
            order[rank] = order[rank - 1]
            rank -= 1
        order[rank] = run["told"]
        run["told"] += 1
        if values[k] < run["best"]:
            run["best"] = values[k]
            copy(strategy.best, points[k])
    if run["told"] < run["population"]:
        return
    run["told"] = 0
    run["generation"] = run["generation"] + 1
    _adapt(strategy)
    lowest = strategy.values[order[0]]
    median = strategy.values[order[run["population"] // 2]]
    spread = strategy.values[order[run["population"] - 2]] - lowest
    if median < run["level"]:
        run["level"] = median
        run["levelled"] = run["generation"]
    stalled = run["generation"] - run["levelled"] > 30.0 + 30 * len(strategy.mean) // run["population"]
    converged = not spread > max(1e-11, precision) * abs(lowest) or not 1e-13 < width(strategy) < 1e6
    if stalled or converged or lowest - 100.0 * spread > rival:
        run["running"] = False
