"""Differential evolution by itself, on functions with known minima."""

import numpy as np
import pytest

from gradswarm.engine.numerics import differential
from gradswarm.engine.numerics.compiled import entry
from gradswarm.engine.numerics.random import new_stream


@entry
def propose(population, stream, variables, point, trials):
    return differential.propose(population, stream, variables, point, trials[0])


@entry
def tell(population, point, violation, value, trials):
    differential.tell(population, point, (violation, value), trials[0])


def breed(key, size, variables, seed, budget=4000):
    """Returns the population, and every point that was tried."""
    rng = np.random.default_rng(seed)
    stream = new_stream(rng)
    population = differential.new_population(size)
    differential.restart(population, 40, budget)
    trials = np.zeros(1, differential.TRIAL)
    points = np.zeros((budget, size))
    points[:40, variables] = rng.uniform(-5, 5, (40, len(variables)))
    for count, point in enumerate(points):
        if count >= 40:
            propose(population, stream, np.array(variables), point, trials)
        tell(population, point, *key(point), trials)
    return population, points


@pytest.mark.parametrize("seed", range(3))
def test_it_reaches_the_tip_of_a_turned_cone_and_keeps_the_best_in_order(seed):
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(4, 4))).Q

    def cone(x):
        return np.abs(axes @ (x - 1.5)).max()

    population, points = breed(lambda x: (0.0, cone(x)), 4, [0, 1, 2, 3], seed)
    size = population.records["size"][0]
    assert size <= differential.LAST_POPULATION + 1
    kept = [cone(point) for point in population.best[population.order[:size]]]
    assert kept == sorted(map(cone, points))[:size] and kept[0] < 1e-5


def test_the_first_key_outranks_the_second_and_other_variables_stay():
    population, points = breed(lambda x: (max(2.0 - x[0], 0.0), x @ x), 3, [0, 2], 0)
    np.testing.assert_allclose(population.best[population.order[0]], [2, 0, 0], atol=1e-2)
    assert not points[:, 1].any()
