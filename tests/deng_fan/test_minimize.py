"""`minimize(method="deng-fan")`: the paper's examples, and the promises that every method keeps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.paper.functions import ACKLEY, CUBIC, GRIEWANK, SINC, ackley
from gradswarm import minimize

EXAMPLES = pytest.mark.parametrize("case", [SINC, CUBIC, GRIEWANK, ACKLEY], ids=lambda case: case.name)


def deng_fan(fun, x0=None, rng=0, **more):
    return minimize(fun, x0, method="deng-fan", rng=rng, **more)


def bowl(x):
    return np.sum((x - 0.7) ** 2)


@EXAMPLES
def test_it_gets_close_on_the_papers_examples_and_stops_by_itself(case):
    results = [deng_fan(case.function, case.start, seed, jac=True) for seed in range(10)]
    assert sum(result.fun < case.close for result in results) >= 8
    assert all(result.success for result in results)


@EXAMPLES
def test_the_default_method_solves_the_papers_examples(case):
    assert max(minimize(case.function, case.start, jac=True, rng=seed).fun for seed in range(10)) < 1e-6


@EXAMPLES
def test_differences_serve_for_gradients(case):
    assert deng_fan(lambda x: case.function(x)[0], case.start).fun < case.close


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    lower=st.sampled_from([-np.inf, -1e6, -2.0, 0.25]),
    upper=st.sampled_from([np.inf, 0.2500001, 1.0, 30.0]),
    budget=st.integers(1, 500),
    options=st.fixed_dictionaries(
        {}, optional={"N": st.integers(2, 5), "swarm": st.booleans(), "candidates": st.just("uniform")}
    ),
)
def test_it_keeps_to_the_bounds_and_the_budget_and_returns_the_best_point(lower, upper, budget, options):
    seen = []

    def fun(x):
        seen.append(x.copy())
        return bowl(x)

    result = deng_fan(fun, [0.25, 0.25], bounds=[(lower, upper)] * 2, max_evals=budget, options=options)
    assert result.nfev == len(seen) <= budget
    assert lower <= np.min(seen) and np.max(seen) <= upper
    assert result.fun == min(map(bowl, seen))


def test_a_box_much_smaller_than_the_range_is_searched_inside_and_not_on_its_faces():
    seen = []
    deng_fan(lambda x: seen.append(x[0]) or 0.0, bounds=[(0, 0.01)], max_evals=2000)
    assert np.histogram(seen, 4, (0, 0.01))[0].min() > 100 and not {0, 0.01} & set(seen)


def test_a_minimum_on_the_bounds_is_reached_exactly():
    assert deng_fan(lambda x: np.sum((x - 3) ** 2), bounds=[(0, 1), (0.5, 0.5), (None, 1)]).x.tolist() == [1, 0.5, 1]


@pytest.mark.parametrize("start", [1.0, -1.0])
def test_nan_on_half_the_space_does_not_hide_the_minimum(start):
    assert_allclose(deng_fan(lambda x: np.nan if x[0] < 0 else bowl(x), [start, 0]).x, 0.7, atol=0.01)


def test_nan_everywhere_ends_soon_even_with_a_target():
    result = deng_fan(lambda x: np.nan, [0.0], target=0)
    assert not result.success and result.nfev < 1000


@pytest.mark.filterwarnings("error")
def test_huge_values_overflow_nothing():
    result = deng_fan(
        lambda x: (1e300 * np.tanh(bowl(x)), 2e300 * (x - 0.7) * (1 - np.tanh(bowl(x)) ** 2)), [2.0], jac=True
    )
    assert_allclose(result.x, 0.7, atol=0.05)


def test_whole_variables_stay_whole():
    assert_allclose(deng_fan(bowl, [5, 5], integrality=[True, False]).x, [1, 0.7], atol=0.01)


def test_a_target_keeps_it_going_past_the_variance_stop():
    assert deng_fan(bowl, [0.7], target=-1, max_evals=3000, options={"T": 2}).nfev == 3000


def test_the_seed_decides_the_run_whether_or_not_the_objective_is_batched():
    def batched(x):
        values, gradients = ackley(x.T)
        return values, gradients.T

    one = deng_fan(ackley, [9.0, 9.0], jac=True, max_evals=300)
    assert_array_equal(one.x, deng_fan(batched, [9.0, 9.0], jac=True, max_evals=300, vectorized=True).x)
    assert one.fun != deng_fan(ackley, [9.0, 9.0], 1, jac=True, max_evals=300).fun


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    calls = []

    def failing(x):
        calls.append(x)
        if len(calls) == 777:
            raise RuntimeError("the simulator crashed")
        return ackley(x)

    with pytest.raises(RuntimeError):
        deng_fan(failing, [9.0, 9.0], jac=True, checkpoint=tmp_path / "run")
    resumed = deng_fan(failing, [9.0, 9.0], jac=True, checkpoint=tmp_path / "run")
    unbroken = deng_fan(ackley, [9.0, 9.0], jac=True)
    assert (resumed.fun, resumed.nfev) == (unbroken.fun, unbroken.nfev)
    assert len(calls) < unbroken.nfev + 100


def test_a_wrong_gradient_never_ends_in_success():
    result = deng_fan(bowl, [1.0, 2.0], jac=lambda x: -2 * (x - 0.7))
    assert not result.success and "gradient" in result.message


@pytest.mark.parametrize("start", [1.0, 1e20])
def test_a_function_with_no_minimum_never_ends_in_success(start):
    assert not deng_fan(lambda x: x[0], [start], max_evals=10_000).success
