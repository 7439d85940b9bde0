"""Hock and Schittkowski's problem 71, written in every form and run through every back end."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeWarning

from gradswarm import Swarm, minimize, scipy_method

inf, BOX, BEST, WHERE = np.inf, [(1, 5)] * 4, 17.0140173, [1, 4.7429996, 3.8211500, 1.3794083]
UNTIL = {"bounds": BOX, "rng": 0, "target": BEST + 1e-5}


def fun(x):
    return x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]


def jac(x):
    return np.array([x[3] * (2 * x[0] + x[1] + x[2]), x[0] * x[3], x[0] * x[3] + 1, x[0] * (x[0] + x[1] + x[2])])


def product(x):
    return x[0] * x[1] * x[2] * x[3]


def square(x):
    return (x * x).sum(0)


IDLE = np.array([[1.0, 1, 1, 1], [1, -1, 0, 0]])
PLAIN = [NonlinearConstraint(product, 25, inf), NonlinearConstraint(square, 40, 40)]
SLOPED = [
    NonlinearConstraint(product, 25, inf, jac=lambda x: product(x) / x),
    NonlinearConstraint(square, 40, 40, jac=lambda x: 2 * x),
]
FORMS = {
    "objects": PLAIN,
    "with gradients": SLOPED,
    "some with gradients": (PLAIN[0], SLOPED[1], LinearConstraint(IDLE, -20, 20)),
    "one for both": NonlinearConstraint(lambda x: [product(x), square(x)], [25, 40], [inf, 40]),
    "dicts": [
        {"type": "ineq", "fun": lambda x, least: product(x) - least, "args": (25,)},
        {"type": "EQ", "fun": lambda x, size: square(x) - size, "jac": lambda x, size: 2 * x, "args": [40]},
    ],
    "sparse and bounds": [*SLOPED, LinearConstraint(scipy.sparse.csr_array(IDLE), ub=20), Bounds(0, 9)],
}


def check(result, accuracy=1e-6):
    assert result.success and result.maxcv <= accuracy and result.fun == pytest.approx(BEST, rel=accuracy)
    assert_allclose(result.x, WHERE, atol=10 * accuracy**0.5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "given", [(fun, None), (fun, jac), (lambda x: (fun(x), jac(x)), True)], ids=["none", "jac", "pair"]
)
def test_every_form_with_every_kind_of_gradient(form, vectorized, given):
    check(minimize(given[0], jac=given[1], constraints=FORMS[form], vectorized=vectorized, **UNTIL))


@pytest.mark.parametrize("form", ["objects", "with gradients", "some with gradients"])
def test_right_gradients_pass_the_check(form):
    check(minimize(fun, jac=jac, bounds=BOX, constraints=FORMS[form], rng=0))


def test_a_wrong_gradient_of_a_constraint_never_ends_in_success():
    wrong = NonlinearConstraint(square, 40, 40, jac=lambda x: -2 * x)
    assert not minimize(fun, jac=jac, bounds=BOX, constraints=[SLOPED[0], wrong], max_evals=50_000, rng=0).success


def test_differences_of_a_constraint_are_counted_and_do_not_run_an_objective_that_has_a_gradient():
    valued, checked, costs = [], [], np.arange(1.0, 41)
    ball = NonlinearConstraint(lambda x: checked.append(1) or x @ x, -inf, 1)
    result = minimize(
        lambda x: valued.append(1) or costs @ x, np.ones(40), jac=lambda x: costs, constraints=ball, rng=0
    )
    assert result.fun == pytest.approx(-np.linalg.norm(costs), rel=1e-6)
    assert 5 * len(valued) < len(checked) <= result.nfev


def test_functions_may_change_x_and_reuse_a_buffer():
    buffer = np.zeros(1)

    def careless(function):
        def call(x):
            buffer[0], x[:] = function(x), 0
            return buffer

        return call

    constraints = [NonlinearConstraint(careless(one.fun), one.lb, one.ub) for one in PLAIN]
    assert (
        minimize(careless(fun), constraints=constraints, **UNTIL).fun == minimize(fun, constraints=PLAIN, **UNTIL).fun
    )


def test_constraints_see_the_structure_of_x0():
    rule = {"type": "eq", "fun": lambda p: p["a"] + p["b"].sum() - 3, "jac": lambda p: {"a": 1.0, "b": np.ones(2)}}
    result = minimize(
        lambda p: p["a"] ** 2 + square(p["b"]),
        {"a": 0.0, "b": np.zeros(2)},
        jac=lambda p: {"a": 2 * p["a"], "b": 2 * p["b"]},
        constraints=[rule, LinearConstraint([1, 0, 0], 2)],
        rng=0,
    )
    assert_allclose([result.x["a"], *result.x["b"]], [2, 0.5, 0.5], atol=1e-5)


@pytest.fixture(params=["jax", "torch"])
def single(request):
    """A start in single precision."""
    library = pytest.importorskip({"jax": "jax.numpy", "torch": "torch"}[request.param])
    return library.asarray([2.0, 3, 3, 2], dtype=library.float32)


@pytest.mark.parametrize(
    "constraints",
    [
        FORMS["one for both"],
        FORMS["sparse and bounds"],
        [NonlinearConstraint(lambda x: math.prod(x.tolist()), 25, inf), PLAIN[1]],
    ],
    ids=["list", "linear", "outside the framework"],
)
def test_jax_and_torch(single, constraints):
    check(minimize(fun, single, constraints=constraints, **{**UNTIL, "target": BEST + 1e-4}), accuracy=3e-5)


def detach(value):
    return value.detach() if hasattr(value, "detach") else pytest.importorskip("jax").lax.stop_gradient(value)


def test_constraints_do_not_hide_a_detached_objective(single):
    with pytest.raises(ValueError, match="detached"):
        minimize(lambda x: detach(fun(x)), single, bounds=BOX, constraints=PLAIN)


def test_a_detached_constraint_gets_finite_differences(single):
    constraints = [NonlinearConstraint(lambda x: detach(product(x)), 25, inf), PLAIN[1]]
    check(minimize(fun, single, constraints=constraints, **{**UNTIL, "target": BEST + 1e-4}), accuracy=3e-5)


def test_a_constant_objective_asks_only_for_a_feasible_point(single):
    assert minimize(lambda x: 0.0, single, constraints=PLAIN[0], **UNTIL | {"target": 0}).success


@pytest.mark.parametrize("gradient", [None, jac])
def test_workers_give_the_same_run(gradient):
    settings = {"jac": gradient, "constraints": FORMS["dicts"], "lanes": 3, **UNTIL}
    alone = minimize(fun, **settings)
    with ThreadPoolExecutor(2) as threads:
        for workers in (threads, 2) if gradient is None else (threads,):
            result = minimize(fun, workers=workers, **settings)
            assert result.nfev == alone.nfev and np.array_equal(result.x, alone.x)


@pytest.mark.parametrize("gradient", [None, jac])
@pytest.mark.parametrize("calls", [2, 9, 40, 123])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, gradient, calls):
    settings, left = (
        {"jac": gradient, "constraints": PLAIN, "bounds": BOX, "max_evals": 1500, "rng": 0},
        iter(range(calls)),
    )
    with pytest.raises(ZeroDivisionError):
        minimize(lambda x: fun(x) if next(left, None) is not None else 1 / 0, checkpoint=tmp_path / "run", **settings)
    resumed, unbroken = minimize(fun, checkpoint=tmp_path / "run", **settings), minimize(fun, **settings)
    assert np.array_equal(resumed.x, unbroken.x) and np.array_equal(resumed.history, unbroken.history)


def test_a_checkpoint_of_other_constraints_is_refused(tmp_path):
    minimize(fun, constraints=PLAIN, checkpoint=tmp_path / "run", **UNTIL)
    for others in ([PLAIN[0]], [NonlinearConstraint(product, 26, inf), PLAIN[1]]):
        with pytest.raises(ValueError, match="another problem"):
            minimize(fun, constraints=others, checkpoint=tmp_path / "run", **UNTIL)


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("form", ["objects", "with gradients"])
def test_a_swarm_takes_constraints_and_needs_them_again_on_loading(tmp_path, gradient, form):
    swarm = Swarm(jac=gradient, constraints=FORMS[form], **UNTIL)
    for tick in range(10_000):
        if tick == 3:
            swarm.save(tmp_path / "swarm")
            with pytest.raises(ValueError, match="give them again"):
                Swarm.load(tmp_path / "swarm")
            swarm = Swarm.load(tmp_path / "swarm", constraints=FORMS[form])
        if swarm.done:
            break
        points = swarm.ask().T
        swarm.tell(fun(points), jac(points).T if gradient else None)
    check(swarm.result())


@pytest.mark.parametrize("gradient", [False, True])
def test_a_swarm_can_be_told_the_values_of_constraints(gradient):
    told = [
        NonlinearConstraint(None, [25, -inf], inf),
        LinearConstraint(IDLE, ub=20),
        NonlinearConstraint(None, 40, 40),
    ]
    swarm = Swarm(jac=gradient, constraints=told, **UNTIL)
    while not swarm.done:
        x = swarm.ask().T
        gradients = jac(x).T if gradient else None
        with pytest.raises(ValueError, match="takes `constraints`"):
            swarm.tell(fun(x), gradients)
        swarm.tell(fun(x), gradients, np.column_stack([product(x), x[0], square(x)]))
    check(swarm.result())


def test_through_scipy():
    check(scipy.optimize.minimize(fun, [1, 5, 5, 1], method=scipy_method, bounds=BOX, constraints=FORMS["dicts"]))


def test_loose_forms_that_scipy_takes():
    rule = {"type": "ineq", "fun": lambda x, a, b: a - b * x[0], "args": np.array([1.0, 4.0]), "name": "cap"}
    bounds = [(np.array([0.0]), None), (np.array([0.0]), np.array([0.5]))]
    found = [
        scipy.optimize.minimize(lambda x: square(x - 1), [0, 0], method=method, bounds=bounds, constraints=rule).x
        for method in ("SLSQP", scipy_method)
    ]
    assert_allclose(found, [[0.25, 0.5]] * 2, atol=1e-6)


def test_a_callback_is_told_the_violation():
    seen = []
    minimize(
        fun,
        [1, 1, 1, 1],
        constraints=PLAIN,
        callback=lambda intermediate_result: seen.append(intermediate_result),
        **UNTIL,
    )
    assert seen[0].maxcv == 40 - square(seen[0].x) and seen[0].fun == fun(seen[0].x) and seen[-1].maxcv <= 1e-7


@pytest.mark.parametrize("nothing", [None, [], NonlinearConstraint(square, -inf, inf)])
def test_constraints_that_ask_nothing_change_nothing(nothing):
    assert minimize(fun, bounds=BOX, constraints=nothing, rng=0).nfev == minimize(fun, bounds=BOX, rng=0).nfev


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (product, "constraints is <function.*give a LinearConstraint"),
        ([PLAIN[0], {"type": "less", "fun": product}], r"constraints\[1\] has the type 'less'"),
        ({"type": "eq", "func": product}, "'func'], but needs 'type' and 'fun'"),
        ({"type": "eq", "fun": 3}, "the fun of constraints must be callable"),
        ({"type": "eq", "fun": product, "jac": True}, "the jac of constraints must be a function"),
        ({"type": "eq", "fun": lambda x: None}, "constraints must return real numbers"),
        ({"type": "eq", "fun": lambda x: x[x > 2]}, "constraints must return"),
        (NonlinearConstraint(product, 2, 1), "the lower limit must come first"),
        (NonlinearConstraint(product, np.nan, 1), "write -inf or inf"),
        (NonlinearConstraint(np.sin, [0, 0], 1), "has 4 values, but its limits"),
        (
            NonlinearConstraint(lambda x: x[:2], 0, 2, jac=lambda x: np.eye(4, 2)),
            r"jac of constraints must return shape \(2, 4\)",
        ),
        (LinearConstraint([1, 1], 0), "2 columns, but there are 4 variables"),
        (LinearConstraint([1, 1, np.nan, 1], 0), "NaN or inf in its matrix"),
        (NonlinearConstraint(lambda x: np.zeros(1_000_001), 0, 0), "the most constraints is 1,000,000"),
    ],
)
def test_bad_constraints_are_named(constraints, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(fun, [1, 3, 3, 3], jac=jac, bounds=BOX, constraints=constraints, rng=0)


def test_what_is_not_supported_is_said():
    with pytest.raises(ValueError, match="the most variables is 2,000"):
        minimize(np.sum, np.zeros(100_000), constraints=PLAIN)
    with pytest.raises(ValueError, match="takes no constraints"):
        minimize(fun, bounds=BOX, constraints=PLAIN, method="deng-fan")
    with pytest.warns(OptimizeWarning, match="keep_feasible has no effect"):
        minimize(fun, bounds=BOX, constraints=NonlinearConstraint(product, 25, inf, keep_feasible=True), max_evals=5)
