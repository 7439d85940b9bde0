"""Differential evolution that adapts to its own successes, with a population that shrinks as its budget is spent.

After Stanovov and Semenkin's L-SRTDE (2024): trials are bred from the newest winners and pulled towards the best ever
seen, and the step follows the rate of success. Trials may be told in any order, so that many lanes can share one run.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, Record, Records, compiled, record_type
from gradswarm.engine.numerics.random import Stream, below, normal, uniform
from gradswarm.engine.numerics.vectors import copy

LARGEST_POPULATION = 400
LAST_POPULATION = 4
MEMORY = 5  # generations whose winners are remembered
VENTURES = 0.3  # the share of steps drawn about a remembered one, with a heavy tail

Key = tuple[float, float]

BREEDING = record_type(
    first=np.int64,  # the size of the population at the start,
    size=np.int64,  # now,
    filled=np.int64,  # and so far, while it is being seeded
    oldest=np.int64,  # of the newest
    budget=np.int64,
    told=np.int64,
    generation=np.int64,
    crossovers=(np.float64, MEMORY),
    steps=(np.float64, MEMORY),
    # This generation.
    step=np.float64,  # the usual one
    elite=np.float64,  # sets the share of the best that trials are pulled towards
    tried=np.int64,
    won=np.int64,
    crossover_sums=(np.float64, 2),  # of the winners' crossovers and of their squares, weighted by their gains
    step_sums=(np.float64, 2),
)
TRIAL = record_type(rival=(np.float64, 2), crossover=np.float64, step=np.float64)


class Population(NamedTuple):
    records: Records  # (1,)
    newest: Floats  # (population, d)
    newest_keys: Floats  # (population, 2) pairs that rank them
    best: Floats
    best_keys: Floats
    order: Integers  # (population,) of `best`, the lowest first


def new_population(variables: int) -> Population:
    shapes = [(LARGEST_POPULATION, variables), (LARGEST_POPULATION, 2)] * 2
    newest, newest_keys, best, best_keys = map(np.zeros, shapes)
    return Population(np.zeros(1, BREEDING), newest, newest_keys, best, best_keys, np.arange(LARGEST_POPULATION))


@compiled
def _key(keys: Floats, slot: int) -> Key:
    return keys[slot, 0], keys[slot, 1]


@compiled
def key_at(population: Population, rank: int) -> Key:
    return _key(population.best_keys, population.order[rank])


@compiled
def _begin_generation(run: Record, success: float) -> None:
    """`success` is the share of the last one's trials that won."""
    run["step"] = 0.4 + 0.25 * math.tanh(5.0 * success)
    run["elite"] = math.exp(-7.0 * success)
    run["tried"] = run["won"] = 0
    run["crossover_sums"][0] = run["crossover_sums"][1] = run["step_sums"][0] = run["step_sums"][1] = 0.0


@compiled
def restart(population: Population, size: int, budget: int) -> None:
    """The first `size` points told are its seeds."""
    run = population.records[0]
    run["first"] = run["size"] = min(max(size, 2 * LAST_POPULATION), LARGEST_POPULATION)
    run["budget"] = budget
    run["filled"] = run["oldest"] = run["told"] = run["generation"] = 0
    for k in range(MEMORY):
        run["crossovers"][k] = 1.0
        run["steps"][k] = 0.4
    _begin_generation(run, 0.5)


@compiled
def propose(population: Population, stream: Stream, variables: Integers, point: Floats, trial: Record) -> int:
    """Writes a trial that differs from its parent only in `variables`. Returns the parent's place among the newest."""
    run = population.records[0]
    size = run["size"]
    keys = population.newest_keys
    memory = below(stream, MEMORY)
    crossover = run["crossovers"][memory] + 0.05 * normal(stream)
    step = run["step"] + 0.02 * normal(stream)
    if uniform(stream) < VENTURES:
        venture = run["steps"][memory] + 0.1 * math.tan(math.pi * (uniform(stream) - 0.5))
        step = min(venture, 1.0) if venture > 0.0 else step
    parent = below(stream, size)
    donor = (parent + 1 + below(stream, size - 1)) % size
    for _ in range(1 + below(stream, 2)):  # a tournament
        other = below(stream, size)
        donor = other if other != parent and _key(keys, other) < _key(keys, donor) else donor
    leaders = max(2, int(0.7 * size * run["elite"]))
    leader = population.order[below(stream, leaders)]
    anchor = population.order[below(stream, size)]
    copy(point, population.newest[parent])
    certain = variables[below(stream, len(variables))]
    crossed = 0
    for i in variables:
        if i == certain or uniform(stream) < crossover:
            pull = population.best[leader, i] - point[i]
            point[i] += step * (pull + population.newest[donor, i] - population.best[anchor, i])
            crossed += 1
    copy(trial["rival"], keys[parent])
    trial["crossover"] = crossed / len(variables)
    trial["step"] = step
    return parent


@compiled
def _admit(population: Population, point: Floats, key: Key) -> None:
    run = population.records[0]
    order = population.order
    place = run["oldest"] % run["size"]
    run["oldest"] = place + 1
    copy(population.newest[place], point)
    population.newest_keys[place, 0], population.newest_keys[place, 1] = key
    rank = min(run["filled"], run["size"] - 1)
    if rank < run["filled"] and key_at(population, rank) < key:
        return
    run["filled"] = rank + 1
    slot = order[rank]
    copy(population.best[slot], point)
    copy(population.best_keys[slot], population.newest_keys[place])
    while rank > 0 and key < key_at(population, rank - 1):
        order[rank] = order[rank - 1]
        rank -= 1
    order[rank] = slot


@compiled
def _end_generation(population: Population) -> None:
    run = population.records[0]
    keys = population.newest_keys
    if run["step_sums"][0] > 0.0:
        k = run["generation"] % MEMORY
        run["crossovers"][k] = 0.5 * (run["crossovers"][k] + run["crossover_sums"][1] / run["crossover_sums"][0])
        run["steps"][k] = 0.5 * (run["steps"][k] + run["step_sums"][1] / run["step_sums"][0])
        run["generation"] += 1
    _begin_generation(run, run["won"] / run["tried"])
    left = max(1.0 - run["told"] / run["budget"], 0.0)
    while run["size"] > LAST_POPULATION + int(left * (run["first"] - LAST_POPULATION)):
        run["size"] = run["filled"] = last = run["size"] - 1
        worst = last
        for other in range(last):
            worst = other if _key(keys, worst) < _key(keys, other) else worst
        copy(population.newest[worst], population.newest[last])
        copy(keys[worst], keys[last])


@compiled
def tell(population: Population, point: Floats, key: Key, trial: Record) -> None:
    """A seed is told as a trial whose rival's key is infinite."""
    run = population.records[0]
    rival = trial["rival"][0], trial["rival"][1]
    run["told"] += 1
    if run["filled"] < run["size"]:
        _admit(population, point, key)
        return
    run["tried"] += 1
    if not rival < key:
        _admit(population, point, key)
        run["won"] += 1
    gain = rival[0] - key[0] if rival[0] != key[0] else rival[1] - key[1]
    if 0.0 < gain < 1e300:
        for power in range(2):
            run["crossover_sums"][power] += gain * trial["crossover"] * (trial["crossover"] if power else 1.0)
            run["step_sums"][power] += gain * trial["step"] * (trial["step"] if power else 1.0)
    if run["tried"] >= run["size"]:
        _end_generation(population)
