"""Every back end fills a batch alike, for any number of outputs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gradswarm.engine.protocol.exchange import new_batch
from gradswarm.engine.protocol.requests import ALWAYS, new_requests
from gradswarm.problem.backends import make_evaluator
from gradswarm.problem.bounds import read_variables
from gradswarm.problem.evaluator import Objective

LANES, VARIABLES = 4, 3


def objectives(weights):
    buffer = np.zeros(len(weights))

    def reusing(x):
        return np.sin(weights @ x, out=buffer)

    def jac(x):
        return np.cos(weights @ x, out=buffer)[:, None] * weights

    def branching(xp, array):
        return lambda x: xp.sin(array(weights) @ x) if x[0] < 9 else None

    return {
        "separate": (reusing, jac, False, 1),
        "joint": (lambda x: (np.sin(weights @ x), jac(x)), True, False, 1),
        "map": (reusing, jac, False, map),
        "vectorized": (
            lambda x: np.sin(weights @ x),
            lambda x: np.cos(weights @ x)[:, None] * weights[..., None],
            True,
            1,
        ),
        "jax": (lambda x: jnp.sin(weights @ x), "jax", False, 1),
        "torch": (lambda x: torch.sin(torch.tensor(weights) @ x), "torch", False, 1),
        "jax branching": (branching(jnp, jnp.array), "jax", False, 1),
        "torch branching": (branching(torch, torch.tensor), "torch", False, 1),
    }


@pytest.mark.parametrize("outputs", [1, 2, 3, 50])
@pytest.mark.parametrize("name", objectives(np.zeros((1, 1))))
def test_outputs_and_jacobians_match_the_formula(name, outputs):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(outputs, VARIABLES))
    fun, jac, vectorized, workers = objectives(weights)[name]
    with jax.enable_x64():
        layout, space = read_variables(np.ones(VARIABLES), None, None, jac, rng)
        evaluator = make_evaluator(Objective(fun, jac, (), vectorized, residuals=True), layout, workers)
        batch = new_batch(space, new_requests(LANES, 6, VARIABLES, outputs), evaluator.gradients)
        batch.points[:], batch.gradient_below[:] = rng.normal(size=batch.points.shape), ALWAYS
        batch.tally["leading"], answer, row = 3, evaluator.bind(batch), 0
        while row < len(batch.points):
            row = answer(row, len(batch.points))
    assert_allclose(batch.outputs, np.sin(batch.points @ weights.T), atol=1e-12)
    assert_allclose(batch.jacobians[:3], np.cos(batch.points[:3] @ weights.T)[..., None] * weights, atol=1e-12)
