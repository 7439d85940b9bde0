"""What holds for every run."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gradswarm import minimize
from tests.minimizing.functions import Recorded, rastrigin, rastrigin_gradient, summary


@st.composite
def variables(draw):
    """A start, its bounds, and whether it is whole."""
    unit, whole = draw(st.sampled_from([(1.0, False), (1.0, True), (1e-9, False), (1e7, False)]))
    start = draw(st.integers(-5, 5)) + (0 if whole else draw(st.sampled_from([0, 0.1, 1 / 3])))
    below, above = (draw(st.sampled_from([0, 1e-12, 0.3, 4, np.inf])) for _ in range(2))
    return start * unit, (start - below) * unit, (start + above) * unit, whole, unit


@settings(max_examples=150)
@given(
    st.lists(variables(), min_size=1, max_size=5),
    st.sampled_from(["differences", "separate", "joint"]),
    st.sampled_from(["auto", "auto", "deng-fan"]),
    st.sampled_from([1, 2, 7]),
    st.integers(1, 400),
    st.sampled_from([None, np.nan, np.inf]),
    st.integers(0, 1000),
)
def test_a_run_keeps_its_bounds_and_budget_returns_its_best_and_repeats(parts, kind, method, lanes, budget, hole, seed):
    x0, lower, upper, whole, unit = map(np.array, zip(*parts, strict=True))

    def value(x):
        return hole if hole is not None and np.sin(5 * np.sum(x / unit)) > 0.5 else rastrigin(x / unit)

    def gradient(x):
        assert (x == fun.points[-1]).all()
        return rastrigin_gradient(x / unit) / unit

    def run():
        jac = {"differences": None, "separate": gradient, "joint": True}[kind]
        objective = (lambda x: (fun(x), gradient(x))) if jac is True else fun
        limits = {"bounds": np.column_stack([lower, upper]), "integrality": whole, "max_evals": budget}
        return minimize(objective, x0, jac=jac, method=method, lanes=lanes, rng=seed, **limits)

    fun = Recorded(value)
    result, points, values = run(), np.array(fun.points), np.array(fun.values)
    assert ((lower <= points) & (points <= upper)).all()
    assert (points[:, whole] % 1 == 0).all()
    assert len(points) == result.nfev <= budget
    if np.isfinite(values).any():
        assert result.fun == np.nanmin(values) == value(result.x) == result.minima[0].fun == result.history.fun[-1]
        assert (np.diff(result.history.fun) < 0).all()
        assert (np.diff([minimum.fun for minimum in result.minima]) >= 0).all()
        assert summary(run()) == summary(result)
    else:
        assert not result.success
