"""CMA-ES by itself, against pycma and against what it should learn."""

import cma as pycma
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradswarm.engine.numerics import cma
from gradswarm.engine.numerics.compiled import entry
from gradswarm.engine.numerics.random import new_stream

restart, sample, tell, adapt = map(entry, (cma.restart, cma.sample, cma.tell, cma.adapt))
SHAPE = np.logspace(0, 2, 6)[:, None] * np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6))).Q


def ellipsoid(x):
    return np.sum((SHAPE @ (x - 1)) ** 2)


def run(seed, key=lambda x: (0.0, ellipsoid(x))):
    strategy = cma.new_strategy(6)
    stream = new_stream(np.random.default_rng(seed))
    points = np.zeros((4, 6))
    restart(strategy, len(strategy.mean), 1.0, 1.0)
    while ellipsoid(strategy.mean) > 1e-10 and strategy.records["generation"] < 1000:
        for x in points[: sample(strategy, stream, points)]:
            if tell(strategy, key(x)):
                assert adapt(strategy)
    return strategy


def test_it_needs_about_as_many_generations_as_pycma():
    def theirs(seed):
        peer = pycma.CMAEvolutionStrategy(
            np.zeros(6), 1.0, {"seed": seed, "verbose": -9, "ftarget": 1e-10, "popsize": 9}
        )
        return peer.optimize(ellipsoid).countiter

    ours = np.mean([run(seed).records["generation"] for seed in range(3)])
    assert ours < 1.25 * np.mean([theirs(seed) for seed in (1, 2, 3)])


def test_the_covariance_learns_the_inverse_hessian():
    factor = np.tril(run(0).factor)
    assert np.linalg.cond(SHAPE @ factor) < 4 < 99 < np.linalg.cond(SHAPE)


def test_the_first_key_outranks_the_second():
    assert_allclose(run(0, lambda x: (ellipsoid(x), -ellipsoid(x))).mean, 1, atol=1e-4)


def test_a_compiled_helper_called_from_python_gives_the_same_answer():
    strategy = run(1)
    assert cma.width(strategy) == pytest.approx(entry(cma.width)(strategy), rel=1e-15)
