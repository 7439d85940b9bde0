"""What a descent costs when its gradients come from differences."""

import numpy as np
import pytest

from gradswarm import minimize


@pytest.mark.parametrize("seed", range(3))
def test_variables_on_unlike_scales_cost_few_gradients(seed):
    rng = np.random.default_rng(seed)
    root = (np.eye(12) + 0.05 * rng.normal(size=(12, 12))) * np.geomspace(1, 1e4, 12)
    lowest = rng.uniform(1, 3, 12)
    result = minimize(lambda x: np.sum((root @ (x - lowest)) ** 2), np.ones(12), target=1e-6, max_evals=21 * 13, rng=0)
    assert result.success


def test_a_long_way_down_is_gone_by_trials_and_not_by_gradients():
    result = minimize(lambda x: np.sum((x - 50) ** 2), np.ones(30), target=1e-3, rng=0)
    assert result.nfev < 4 * 31
