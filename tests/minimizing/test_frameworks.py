"""JAX and PyTorch objectives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import NonlinearConstraint

from gradswarm import minimize
from gradswarm.driver.lanes import default_lanes
from gradswarm.problem.backends import make_evaluator
from gradswarm.problem.bounds import read_variables
from gradswarm.problem.evaluator import Objective


class Jax:
    name, xp, array, stop_gradient, Array = "jax", jnp, jnp.array, jax.lax.stop_gradient, jax.Array


class Torch:
    name, xp, array, stop_gradient, Array = "torch", torch, torch.tensor, torch.Tensor.detach, torch.Tensor


@pytest.fixture(params=[Jax, Torch], ids=["jax", "torch"])
def framework(request):
    with jax.enable_x64(False):
        yield request.param


def rastrigin(x, xp):
    return ((x - 1) ** 2 + 10 - 10 * xp.cos(2 * np.pi * (x - 1))).sum()


def test_single_precision_finds_the_global_minimum(framework):
    x0 = framework.array([3.0, -4.0, 2.0, 0.0])
    result = minimize(rastrigin, x0, (framework.xp,), bounds=(-5, 5), rng=0)
    assert result.success and result.njev and isinstance(result.x, framework.Array) and result.x.dtype == x0.dtype
    assert_allclose(result.x, 1, atol=2e-3)


def test_double_precision_is_kept(framework):
    with jax.enable_x64():
        result = minimize(lambda x: ((x - 1 / 3) ** 4 + (x - 1 / 3) ** 2).sum(), framework.array(np.ones(3)), rng=0)
        assert_allclose(result.x, 1 / 3, atol=1e-9)


@pytest.mark.parametrize("x0", [None, [0, 1], np.zeros(2)])
def test_jac_names_the_framework_when_x0_does_not(framework, x0):
    result = minimize(rastrigin, x0, (framework.xp,), jac=framework.name, bounds=[(-5, 5)] * 2, rng=0)
    assert isinstance(result.x, np.ndarray)
    assert_allclose(result.x, 1, atol=2e-3)


def test_a_tree_of_parameters_keeps_its_structure_and_its_bounds(framework):
    def fun(p):
        return ((p["z"] - 2) ** 2).sum() + (p["a"][0] + 1) ** 2 + ((p["a"][1] - 3) ** 2).sum()

    x0 = {"z": framework.array([[1, 1], [1, 1]]), "a": (framework.array(0.5), framework.array([0.0, 1.0]))}
    x = minimize(fun, x0, bounds={"a": ((0, None), [(0, 1), (0, 9)]), "z": None}, rng=0).x
    assert_allclose(x["z"], np.full((2, 2), 2), atol=1e-3, strict=False)
    assert x["z"].shape == (2, 2) and x["a"][0].shape == () and x["a"][0] == 0
    assert_allclose(x["a"][1], [1, 3], atol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_no_point_is_rounded_to_outside_the_bounds(framework, dtype):
    """In float32, 0.7 rounds down and 0.1 rounds up."""
    x0 = framework.array([0.7, 0.1], dtype=getattr(framework.xp, dtype))
    x = minimize(lambda x: x[0] - x[1], x0, bounds=[(0.7, 1), (0, 0.1)], rng=0, max_evals=500).x
    close = 2 * float(framework.xp.finfo(x0.dtype).eps)
    assert 0.7 <= float(x[0]) < 0.7 + close and 0.1 - close < float(x[1]) <= 0.1


def test_a_function_that_branches_on_x_is_differentiated_point_by_point(framework):
    result = minimize(
        lambda x: np.inf if x[0] < 0 else ((x - 0.7) ** 2).sum(), framework.array([-1.0, 1.0]), bounds=(-2, 2), rng=0
    )
    assert result.njev
    assert_allclose(result.x, 0.7, atol=1e-4)


@pytest.mark.parametrize("branching", [False, True])
def test_a_detached_value_is_an_error(framework, branching):
    def fun(x):
        return framework.stop_gradient((x**2).sum() if not branching or x[0] > 0 else x.sum())

    with pytest.raises(ValueError, match="detached"):
        minimize(fun, framework.array([1.0, 1.0]))


@pytest.mark.filterwarnings("ignore:Converting a tensor")
@pytest.mark.parametrize("fun", [lambda x: torch.tensor([x[0], x[1]]).sum(), lambda x: x.sum().item()])
def test_torch_values_rebuilt_from_numbers_are_an_error(fun):
    with pytest.raises(ValueError, match="detached"):
        minimize(fun, torch.ones(2))


def test_a_start_where_the_gradient_is_zero_is_no_error(framework):
    result = minimize(lambda x: ((x**2 - 1) ** 2).sum(), framework.array([0.0]), rng=0)
    assert_allclose(abs(result.x), 1, atol=1e-3)


@pytest.mark.parametrize("jac", ["2-point", lambda p: {"w": 2 * (p["w"] - 0.7)}])
def test_another_source_of_gradients_overrides_the_framework(framework, jac):
    result = minimize(lambda p: float(((p["w"] - 0.7) ** 2).sum()), {"w": framework.array([1.0, 2.0])}, jac=jac, rng=0)
    assert_allclose(result.x["w"], 0.7, atol=1e-3)


def test_a_costly_function_or_a_small_budget_gets_fewer_lanes(framework):
    def lanes(samples, **limits):
        t, x0 = framework.xp.linspace(0, 1, samples), framework.array([1.0, 1.0])
        layout, _ = read_variables(x0, None, None, None, None)
        evaluator = make_evaluator(Objective(lambda x: (framework.xp.sin(x[0] * t + x[1]) ** 2).sum()), layout)
        return default_lanes(2, evaluator, None, **limits)

    assert lanes(10) >= 16 and lanes(1_000_000) == lanes(10, max_evals=300) == 1


@pytest.mark.filterwarnings("error:overflow")
def test_a_single_precision_function_with_no_minimum_says_so(framework):
    assert "unbounded below" in minimize(lambda x: x.sum(), framework.array([1.0, 1.0]), rng=0).message


def test_several_values_are_refused(framework):
    with pytest.raises(ValueError, match="one number"):
        minimize(lambda x: x**2, framework.array([1.0, 1.0]))


def test_a_second_run_sees_that_a_closure_has_changed(framework):
    goal = np.zeros(2, np.float32)

    def fun(x):
        return ((x - framework.array(goal)) ** 2).sum()

    for goal[:] in ([1, 2], [3, 4]):
        assert_allclose(minimize(fun, framework.array([1.0, 1.0]), rng=0).x, goal, atol=1e-3)


def test_jax_traces_only_at_the_start_and_compiles_nothing_for_a_longer_run(caplog):
    traces = []

    def compilations(max_evals):
        caplog.clear()
        with jax.log_compiles():
            minimize(lambda x: traces.append(1) or rastrigin(x, jnp), x0, rng=0, target=-1, max_evals=max_evals)
        return caplog.text.count("Finished XLA compilation")

    x0 = jnp.ones(7)
    assert 1 <= compilations(5000) <= 3 and len(traces) <= 2
    assert compilations(50_000) == 0


def test_jax_compiles_nothing_for_new_data_but_sees_every_other_change(caplog):
    def solve(data, shift=0.0, order=(0, 1), inner=0.0):
        def fun(x):
            moved = jax.jit(lambda x: x - np.full(2, inner))(x)[np.array(order)]
            return jax.nn.relu(((moved - np.array(data) - shift) ** 2).sum())

        caplog.clear()
        with jax.log_compiles():
            return minimize(fun, jnp.ones(2), rng=0, target=-1, max_evals=3000).x

    solve([5.0, 6.0])
    assert_allclose(solve([1.0, 2.0]), [1, 2], atol=1e-3)
    assert "Finished XLA compilation" not in caplog.text
    assert_allclose(solve([1.0, 2.0], shift=1.0), [2, 3], atol=1e-3)
    assert_allclose(solve([1.0, 2.0], order=(1, 0)), [2, 1], atol=1e-3)
    assert_allclose(solve([1.0, 2.0], inner=2.0), [3, 4], atol=1e-3)


def test_a_jax_function_with_its_own_reverse_rule_or_a_fixed_key_works():
    square, key = jax.custom_vjp(lambda x: x**2), jax.random.key(0)
    square.defvjp(lambda x: (x**2, x), lambda x, pull: (2 * x * pull,))
    result = minimize(lambda x: square(x - jax.random.normal(key, (2,))).sum(), jnp.ones(2), rng=0)
    assert_allclose(result.x, jax.random.normal(key, (2,)), atol=1e-3)


def test_a_jax_loop_with_no_reverse_derivative_still_works():
    def fun(x):
        return ((jax.lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] + x), (0, 0 * x))[1] - 6) ** 2).sum()

    assert_allclose(minimize(fun, jnp.ones(2), rng=0).x, 2, atol=1e-3)


def test_torch_leaves_the_users_tensors_alone_and_works_without_grad_mode():
    weight, x0 = torch.tensor([1.0, 2.0], requires_grad=True), torch.nn.Parameter(torch.zeros(2))
    with torch.no_grad():
        result = minimize(lambda x: (x.sub_(weight) ** 2).sum(), x0, rng=0)
    assert weight.grad is None and x0.grad is None and not x0.any()
    assert_allclose(result.x, [1, 2], atol=1e-3)


def cholesky(x):
    return torch.linalg.cholesky(torch.diag(x)).sum()


def likelihood(x):
    return -torch.distributions.Normal(1.0, x).log_prob(torch.tensor(2.0)).sum()


def branching(x):
    if (x <= 0).any():
        raise ValueError("negative")
    return x.log().sum()


@pytest.mark.parametrize("start", [3.0, -1.0])
@pytest.mark.parametrize("penalty", [lambda x: 1e3 + x.square().sum(), lambda x: torch.tensor(1e3), lambda x: np.inf])
@pytest.mark.parametrize("fragile", [cholesky, likelihood, branching])
def test_a_failure_that_a_torch_function_catches_belongs_to_one_point(fragile, penalty, start):
    def fun(x):
        try:
            return (x - 1).square().sum() + 0 * fragile(x)
        except Exception:
            return penalty(x)

    result = minimize(fun, torch.full((2,), start, dtype=torch.float64), bounds=(-2, 5), rng=0, lanes=8, target=1e-9)
    assert result.success and result.nfev < 1000 and result.fun == pytest.approx(float(fun(result.x)), abs=1e-15)


def test_torch_keeps_its_error_checks_through_a_long_run():
    def fun(x):
        try:
            return (x + 4.5).square().sum() + cholesky(x + 4)
        except torch.linalg.LinAlgError:
            return np.inf

    result = minimize(
        fun, torch.ones(2, dtype=torch.float64), bounds=(-5, 5), rng=0, lanes=4, target=-1, max_evals=2000
    )
    assert (result.x > -4).all() and result.fun == pytest.approx(float(fun(result.x)))


def test_a_failure_that_is_not_caught_is_raised_as_that_of_one_point():
    with pytest.raises(torch.linalg.LinAlgError) as caught:
        minimize(cholesky, torch.ones(2), bounds=(-5, 5), rng=0, lanes=8)
    assert "Batch element" not in str(caught.value) and caught.value.partial_result.nfev


def test_a_torch_distribution_is_batched_while_its_checks_pass():
    calls = []
    result = minimize(lambda x: calls.append(1) or likelihood(x), torch.full((2,), 3.0), bounds=(0.1, 5), rng=0)
    assert len(calls) < result.nfev / 3
    assert_allclose(result.x, 1, atol=2e-3)


def test_single_precision_makes_no_double_tensor():
    """Apple's GPUs have none."""

    class Single(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if getattr(result, "dtype", None) == torch.float64 and function is not torch.Tensor.double:
                pytest.fail(f"{function} gave float64")
            return result

    with Single():
        result = minimize(
            lambda x: x.square().sum(), torch.ones(2), constraints=NonlinearConstraint(lambda x: x[0], 1, 9), rng=0
        )
    assert_allclose(result.x, [1, 0], atol=1e-3)


def test_jax_sees_new_data_in_a_derivative_rule_and_a_new_callback():
    def ruled(x, level):
        misfit = jax.custom_jvp(lambda a: jnp.sum((a - level) ** 2))
        misfit.defjvp(lambda at, along: (misfit(at[0]), 2 * jnp.sum(at[0] - level) * along[0]))
        return misfit(x[0])

    def calling(x, level):
        return ((x - jax.pure_callback(lambda: np.asarray(level), level)) ** 2).sum()

    for fun in (ruled, calling):
        for level in (2.0, 5.0):
            assert_allclose(minimize(fun, jnp.ones(1), (jnp.full(4, level),), rng=0).x, level, atol=1e-3)


def test_jax_sees_any_one_change_between_two_runs():
    def solve(shift=1.0, power=1, swap=False, steps=1):
        def fun(x):
            a, b = x[0], jax.lax.fori_loop(0, steps, lambda _, b: b + shift, 0.0)
            return (b - 2 * a if swap else a - 2 * b) ** 2 + (x[1] ** power - 8) ** 2

        result = minimize(fun, jnp.ones(2), bounds=(0, 9), rng=0, target=1e-8, max_evals=2000)
        return result.x

    for change, expected in [
        ({}, [2, 8]),
        ({"shift": 2.0}, [4, 8]),
        ({"power": 3}, [2, 2]),
        ({"swap": True}, [0.5, 8]),
    ]:
        assert_allclose(solve(**change), expected, atol=1e-3)
    assert_allclose(solve(steps=3), [6, 8], atol=1e-3)


def test_jax_takes_a_compiled_function_that_closes_over_a_key():
    for seed in range(2):
        key = jax.random.key(seed)
        fun = jax.jit(lambda x, key=key: ((x - jax.random.normal(key, (2,))) ** 2).sum())
        assert_allclose(minimize(fun, jnp.ones(2), rng=0).x, jax.random.normal(key, (2,)), atol=1e-3)


@pytest.mark.parametrize("shape", [None, 2])
def test_each_point_gets_its_own_numbers_drawn_in_python(framework, shape):
    noise, calls = np.random.default_rng(0), []
    fun = lambda x: calls.append(1) or ((x - framework.array(noise.normal(size=shape))) ** 2).sum()  # noqa: E731
    assert minimize(fun, framework.array([1.0, 1.0]), rng=0, lanes=4, max_evals=40).nfev <= len(calls)


@pytest.mark.parametrize("penalty", [lambda x: 1e3, lambda x: 1e3 + x @ x])
def test_a_jax_function_that_catches_everything_is_not_taken_for_its_penalty(penalty):
    def fun(x):
        try:
            return ((x - 1) ** 2).sum() if x[0] > 0 else 1 / 0
        except Exception:
            return penalty(x)

    assert minimize(fun, jnp.full(2, 3.0), bounds=(-1, 4), rng=0, target=1e-8, max_evals=300).success


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_torch_runs_on_the_gpu_that_holds_x0():
    shift = torch.zeros(4, device="cuda")
    result = minimize(lambda x: rastrigin(x + shift, torch), shift + 3, bounds=(-5, 5), rng=0)
    assert result.x.is_cuda
    assert_allclose(result.x.cpu(), 1, atol=2e-3)


def test_jax_runs_on_the_gpu_that_holds_x0():
    if jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
    x0 = jnp.full(4, 3.0)
    result = minimize(rastrigin, x0, (jnp,), bounds=(-5, 5), rng=0)
    assert result.x.devices() == x0.devices()
    assert_allclose(result.x, 1, atol=2e-3)


def test_one_setting_may_stand_for_a_branch_of_a_tree():
    x0 = {"free": [jnp.zeros(1), jnp.zeros(2)], "held": {"w": jnp.zeros(1), "v": [jnp.zeros(1), jnp.zeros(1)]}}
    result = minimize(
        lambda p: sum(((leaf - 0.7) ** 2).sum() for leaf in jax.tree.leaves(p)), x0, bounds={"held": (0, 0.5)}, rng=0
    )
    assert_allclose(np.concatenate(jax.tree.leaves(result.x)), [0.7] * 3 + [0.5] * 3, atol=1e-4)


def test_a_modules_parameters_may_be_the_start():
    result = minimize(lambda p: sum(((t - 0.7) ** 2).sum() for t in p), torch.nn.Linear(2, 1).parameters(), rng=0)
    assert_allclose(result.x[0], [[0.7, 0.7]], atol=1e-4)


@pytest.mark.parametrize("zeros", [jnp.zeros, torch.zeros])
def test_a_bound_beyond_the_range_of_single_precision_is_no_bound(zeros):
    result = minimize(lambda x: ((x - 0.7) ** 2).sum(), zeros(2), bounds=(-1e100, 1e100), rng=0)
    assert_allclose(result.x, 0.7, atol=1e-4)


def test_a_callback_may_stop_the_run_with_a_tensor():
    assert minimize(lambda x: (x**2).sum(), torch.ones(3), callback=lambda x: x.sum() < 2.5, rng=0).status == 4
