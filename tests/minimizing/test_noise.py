"""Functions whose values are noisy, with nothing declared."""

import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen

from gradswarm import Swarm, minimize
from tests.minimizing.functions import Recorded

BOX = [(-3, 4)] * 3


def bowl(x):
    return np.sum((x - 1) ** 2)


def ripple(x):
    """Uniform on (-1, 1), and the same at each call."""
    return zlib.crc32(x.tobytes()) / 2**31 - 1


def random(true, size, seed=0):
    rng = np.random.default_rng(seed)
    return lambda x: true(x) + size * rng.normal()


@pytest.mark.parametrize(
    "function",
    [
        rosen,
        lambda x: np.abs(x - 1).max(),
        lambda x: 1e9 + rosen(x),
        lambda x: np.sum(np.sqrt(np.abs(x - 1))),
        lambda x: np.sum(x**2 - np.cos(20 * x)),
        lambda x: np.sum((np.float32(x) - 1) ** 2),
        lambda x: bowl(x) + 100 * (x[0] < 2),
    ],
    ids=["valley", "kinks", "offset", "cusps", "ripples", "single precision", "a wall"],
)
def test_an_exact_function_is_not_called_noisy(function):
    for seed, budget in enumerate([3000, 3000, 3000, 100, 300, 1000]):
        result = minimize(function, bounds=BOX, rng=seed, max_evals=budget)
        assert result.noise == result.fun_error == 0 and "noisy" not in result.message


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_a_solvers_error_is_measured_and_descended_through_in_any_units(unit):
    def function(x):
        return unit * (1 + rosen(x) + 1e-6 * ripple(x))

    result = minimize(function, [-1.2, 1.0, 0.5], rng=0, max_evals=400)
    assert rosen(result.x) < 3e-6
    assert result.fun == function(result.x) and "noisy" in result.message
    assert 0.3 < result.noise / (unit * 1e-6 / np.sqrt(3)) < 3


def test_printed_values_lead_to_the_lowest_step():
    result = minimize(lambda x: round(bowl(x), 3), bounds=BOX, rng=0)
    assert result.success and result.fun == 0 and result.noise > 0


@pytest.mark.parametrize("teeth", [300, 3000])
def test_jumps_between_smooth_pieces_do_not_trap_the_descent(teeth):
    for seed in range(8):
        result = minimize(lambda x: bowl(x) + 1e-3 * (teeth * x.sum() % 1), bounds=BOX, rng=seed, max_evals=300)
        assert bowl(result.x) < 1e-3 and result.noise > 0


@pytest.mark.parametrize("teeth", [1e3, 1e4, 1e6])
def test_a_short_run_finds_jumps_before_it_could_stall_on_them(teeth):
    def function(x):
        return bowl(x) + 1e-4 * (teeth * x.sum() % 1 - 0.5)

    runs = [minimize(function, bounds=[(-3, 4)] * 8, rng=seed, max_evals=80) for seed in range(10)]
    assert sum(abs(run.fun - bowl(run.x)) < 2 * run.fun_error < 4e-4 for run in runs) >= 9


def test_a_random_function_stops_by_itself_far_below_its_noise():
    result = minimize(random(bowl, 1.0), bounds=BOX, rng=0)
    assert result.success and result.agreed >= 3 and len(result.minima) == 1
    assert bowl(result.x) < 0.02 and 0.8 < result.noise < 1.2 and "standard error" in result.message


def test_minima_near_zero_that_differ_by_less_than_the_noise_are_told_apart_and_the_run_stops():
    wells = lambda x: np.sum((x**2 - 1) ** 2 + 0.02 * x)  # noqa: E731
    for seed in range(4):
        result = minimize(random(wells, 0.1, seed), bounds=[(-2, 2.3)] * 2, rng=seed, max_evals=15_000)
        assert result.success and (result.x < 0).all() and len(result.minima) >= 3


def test_fun_is_unbiased_and_its_error_is_honest():
    runs = [minimize(random(bowl, 0.5, seed), bounds=BOX, rng=seed, max_evals=120) for seed in range(100)]
    scores = np.array([(run.fun - bowl(run.x)) / run.fun_error for run in runs])
    assert abs(scores.mean()) < 0.3 and np.mean(abs(scores) <= 2) >= 0.88 and scores.std() > 0.7


@pytest.mark.parametrize("budget", [*range(1, 60, 3), 100, 333])
def test_any_budget_and_the_bounds_are_kept(budget):
    calls = []
    function = random(lambda x: calls.append(x.copy()) or np.sum(np.cos(3 * x) + (x - 5) ** 2 / 9), 0.1)
    result = minimize(function, bounds=BOX, rng=budget, max_evals=budget)
    assert len(calls) == result.nfev == budget and -3 <= np.min(calls) <= np.max(calls) <= 4
    assert np.isfinite(result.fun) and (np.diff(result.history.fun) < 0).all()


def test_a_lucky_draw_does_not_reach_the_target():
    assert not minimize(random(bowl, 1.0), bounds=BOX, rng=0, target=-1.0, max_evals=1000).success
    reached = minimize(random(bowl, 1.0), bounds=BOX, rng=0, target=1.0, max_evals=1000)
    assert reached.success and bowl(reached.x) < 1 and reached.nfev < 1000


def test_a_small_budget_finds_the_lowest_of_many_minima():
    def tang(x):
        return np.sum(x**4 - 16 * x**2 + 5 * x) / 2

    runs = [minimize(random(tang, 1.0, seed), bounds=[(-5, 5)] * 4, rng=seed, max_evals=200) for seed in range(5)]
    assert sum(tang(run.x) < -156.66 + 2 for run in runs) >= 4


def test_a_small_budget_reaches_the_tip_of_a_rippled_funnel():
    def ackley(x):
        return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))

    runs = [minimize(random(ackley, 0.2, seed), bounds=[(-15, 25)] * 4, rng=seed, max_evals=250) for seed in range(5)]
    assert np.median([ackley(run.x) for run in runs]) < 0.2


def test_a_trough_that_was_seen_beats_the_bottom_of_the_ripples_mean():
    true = lambda x: np.sum(x**2 + 1 - np.cos(400 * x))  # noqa: E731
    runs = [minimize(random(true, 0.02, seed), bounds=BOX[:2], rng=seed, max_evals=100) for seed in range(10)]
    assert np.mean([true(run.x) for run in runs]) < 0.5


def test_the_answer_is_seldom_far_above_a_point_that_was_seen():
    def true(x):
        return x @ x / 4000 - np.prod(np.cos(x / np.sqrt([1, 2, 3, 4])))

    misses = 0
    for seed in range(8):
        recorded = Recorded(true)
        result = minimize(random(recorded, 0.01, seed), bounds=[(-40, 60)] * 4, rng=seed, max_evals=300)
        misses += true(result.x) > min(recorded.values) + 0.1
    assert misses <= 1


def test_exact_constraints_are_met_under_a_random_objective():
    constraints = [LinearConstraint([1, -1, 0], 0, 0), NonlinearConstraint(lambda x: x @ x, -np.inf, 0.75)]
    result = minimize(random(bowl, 0.05), bounds=BOX, constraints=constraints, rng=0, max_evals=500)
    assert result.maxcv <= 1e-7 and bowl(result.x) < 0.75 + 0.02


def test_a_noisy_equality_is_met_within_its_noise():
    sphere = NonlinearConstraint(lambda x: x @ x + 1e-4 * ripple(x), 0.75, 0.75)
    result = minimize(bowl, bounds=BOX, constraints=sphere, rng=0, max_evals=400)
    assert_allclose(result.x, 0.5, atol=0.01)
    assert result.maxcv < 5e-4 and "noisy" in result.message


@pytest.mark.parametrize("size", [0.0, 0.01], ids=["exact objective", "random objective"])
def test_the_mean_of_a_random_inequality_ends_at_its_edge(size):
    for seed in range(4):
        total = NonlinearConstraint(random(np.sum, 0.1, seed), -np.inf, 1.5)
        result = minimize(random(bowl, size, 9), bounds=BOX, constraints=total, rng=seed, max_evals=400)
        assert abs(result.x.sum() - 1.5) < 0.05


def test_a_yes_or_no_outcome_is_random_and_not_a_step():
    chance = lambda x: 0.2 + bowl(x) / 80  # noqa: E731
    for seed in range(12):
        rng = np.random.default_rng(seed)
        result = minimize(lambda x, rng=rng: float(rng.random() < chance(x)), bounds=BOX, rng=seed, max_evals=150)
        assert "at random" in result.message


def test_an_exact_step_function_is_said_to_have_steps_and_keeps_its_own_value():
    result = minimize(lambda x: np.sum(np.floor(x) ** 2), bounds=BOX, rng=0, max_evals=200)
    assert result.fun == 0 and "moves in steps" in result.message


def test_calls_that_fail_at_random_neither_hide_random_noise_nor_lose_the_minimum():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        function = random(lambda x, rng=rng: np.nan if rng.random() < 0.15 else bowl(x), 0.3, 100 + seed)
        result = minimize(function, bounds=BOX, rng=seed, max_evals=400)
        assert "at random" in result.message and bowl(result.x) < 0.1


def test_an_integer_is_told_from_neighbours_that_differ_by_less_than_the_noise():
    true = lambda x: np.sum((x - [7, 12, 3]) ** 2) / 30  # noqa: E731
    for seed in range(6):
        result = minimize(random(true, 0.1, seed), bounds=[(0, 20)] * 3, integrality=[1] * 3, rng=seed, max_evals=400)
        assert true(result.x) == 0


def test_integers():
    true = lambda x: np.sum((x - [7, 2, 0.5]) ** 2)  # noqa: E731
    result = minimize(random(true, 0.1), bounds=[(0, 20), (0, 5), (-3, 3)], integrality=[1, 1, 0], rng=0, max_evals=400)
    assert_allclose(result.x, [7, 2, 0.5], atol=0.1)


def test_loud_noise_in_dozens_of_variables_is_not_taken_for_curvature():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(36, 36)))[0]
    true = lambda x: np.geomspace(1, 10, 36) @ (turn @ (x - np.linspace(-1, 1, 36))) ** 2  # noqa: E731
    first = true(np.ones(36))
    assert true(minimize(random(true, 0.01 * first), np.ones(36), rng=0, max_evals=1200).x) < 0.025 * first


def test_many_variables_with_random_noise():
    true = lambda x: np.mean(np.cosh(x - 1) - 1)  # noqa: E731
    result = minimize(random(true, 1e-3), np.full(40, 2.0), rng=0, max_evals=1500)
    assert true(result.x) < 0.05 * true(np.full(40, 2.0))


@pytest.mark.parametrize("variables", [40, 250])
def test_many_variables_with_a_solvers_error(variables):
    weights = np.linspace(1, 10, variables) / variables
    true = lambda x: weights @ (np.cosh(x - 1) - 1)  # noqa: E731
    result = minimize(
        lambda x: 1 + true(x) + 1e-6 * ripple(x), np.full(variables, 2.0), rng=0, max_evals=25 * variables
    )
    assert true(result.x) < 1e-3


def test_many_variables_with_a_coarse_solvers_error():
    true = lambda x: np.linspace(1, 30, 30) @ (np.cosh(x - 1) - 1) / 250  # noqa: E731
    assert true(minimize(lambda x: true(x) + 3e-3 * ripple(x), np.full(30, 2.0), rng=0, max_evals=900).x) < 5e-3


def test_a_given_gradient_is_not_blamed_for_random_values():
    result = minimize(random(bowl, 0.1), bounds=[(-3, 4)] * 30, jac=lambda x: 2 * (x - 1), rng=0)
    assert result.success and abs(result.fun - bowl(result.x)) < 4 * result.fun_error < 0.1


def test_noise_hides_neither_an_edge_nor_an_endless_slope():
    cut = random(lambda x: bowl(x) if x[0] > 2 else np.nan, 0.05)
    assert not any(minimize(cut, bounds=BOX[:2], rng=seed, max_evals=10_000).success for seed in range(3))
    assert minimize(random(lambda x: bowl(x) if x[0] > 0 else np.nan, 0.05), bounds=BOX[:2], rng=0).success
    assert "unbounded" in minimize(random(lambda x: x[0] + x[1] ** 2, 0.01), [1.0, 1.0], rng=0).message


def test_lanes_fill_their_batches():
    swarm = Swarm(bounds=BOX, rng=0, lanes=8, max_evals=600)
    function = random(bowl, 0.1)
    batches = 0
    while not swarm.done:
        swarm.tell([function(x) for x in swarm.ask()])
        batches += 1
    assert batches < 600 / 4 and bowl(swarm.result().x) < 0.01


@pytest.mark.parametrize("size", [0.0, 0.1], ids=["repeatable", "random"])
def test_a_swarm_that_is_saved_and_loaded_all_along_runs_as_an_unbroken_one(size, tmp_path):
    def run(broken):
        swarm = Swarm(bounds=BOX[:2], rng=0, max_evals=160)
        function = random(lambda x: bowl(x) + np.cos(4 * x).sum() + 1e-4 * ripple(x), size)
        tick = 0
        while not swarm.done:
            swarm.tell([function(x) for x in swarm.ask()])
            tick += 1
            if broken and tick % 3 == 0:
                swarm.save(tmp_path / "swarm.npz")
                swarm = Swarm.load(tmp_path / "swarm.npz")
        return swarm.result()

    broken, unbroken = run(True), run(False)
    assert_array_equal(broken.x, unbroken.x)
    assert (broken.fun, broken.fun_error) == (unbroken.fun, unbroken.fun_error)


@pytest.mark.parametrize(
    "spoil",
    [lambda value, x: round(value, 2), lambda value, x: value + 0.005 * ripple(x)],
    ids=["rounded", "a solver's"],
)
def test_twice_the_error_of_a_repeatable_value_holds_the_true_one_and_little_more(spoil):
    scores = []
    for seed, lowest in enumerate(np.linspace(0.3, 0.31, 40)):
        result = minimize(lambda x, lowest=lowest: spoil(bowl(x) + lowest, x), bounds=BOX, rng=seed, max_evals=120)
        scores.append(abs(result.fun - lowest - bowl(result.x)) / result.fun_error)
    assert np.mean(np.less_equal(scores, 2)) >= 0.9 and np.quantile(scores, 0.9) > 1.3


def test_a_slight_error_does_not_slow_the_way_along_a_curved_valley():
    result = minimize(lambda x: rosen(x) + 1e-8 * ripple(x), np.full(8, 0.1), rng=0, max_evals=700)
    assert rosen(result.x) < 1e-6


def test_a_very_small_budget_goes_to_regression_alone():
    true = lambda x: np.geomspace(1, 30, 10) @ (np.cosh(np.cumsum(x - 0.4) / 2) - 1)  # noqa: E731
    result = minimize(lambda x: 1 + true(x) + 1e-7 * ripple(x), bounds=[(0, 1)] * 10, rng=0, max_evals=220)
    assert true(result.x) < 1e-6 and result.njev == 1


def test_walls_at_the_edge_of_a_wide_box_do_not_pass_for_noise():
    true = lambda x: np.sum((x**2 - [1, 2, 3]) ** 2)  # noqa: E731
    result = minimize(lambda x: true(x) + 5e-3 * ripple(x), [1.0] * 3, bounds=(-1000, 1000), rng=0, max_evals=300)
    assert true(result.x) < 0.02


def test_an_exact_run_saves_none_of_the_noisy_search(tmp_path):
    minimize(bowl, np.zeros(200), rng=0, max_evals=500, checkpoint=tmp_path / "run")
    assert not [name for name in np.load(tmp_path / "run") if "/noisy/" in name]


@pytest.mark.parametrize("share", [0.01, 0.3])
@pytest.mark.parametrize("true", [bowl, rosen, lambda x: np.abs(x - 1).sum()], ids=["bowl", "valley", "kinks"])
def test_a_default_call_ends_where_random_noise_vanishes_at_the_minimum(true, share):
    rng = np.random.default_rng(0)
    result = minimize(lambda x: true(x) * np.exp(share * rng.normal()), bounds=BOX, rng=0, max_evals=200_000)
    assert result.nfev < 100_000 and true(result.x) < 1e-3


def test_the_noise_that_is_reported_follows_a_millionfold_fall():
    for seed in range(5):
        function = lambda x: (1e-3 + bowl(x)) * (1 + 1e-3 * ripple(x))  # noqa: E731
        result = minimize(function, np.full(3, 30.0), rng=seed, max_evals=300)
        assert 0.3 < result.noise / (1e-6 / np.sqrt(3)) < 100


def test_a_lucky_sample_does_not_displace_a_well_measured_answer():
    runs = [minimize(random(bowl, 0.1, seed), bounds=BOX, rng=seed, max_evals=400) for seed in range(60)]
    assert max(bowl(run.x) for run in runs) < 0.02


def test_a_minimum_in_a_corner_keeps_its_noise():
    for seed in range(5):
        result = minimize(lambda x: x.sum() + 1e-3 * ripple(x), bounds=BOX, rng=seed, max_evals=300)
        assert result.x.sum() < -8.99 and 0.2 < result.noise / (1e-3 / np.sqrt(3)) < 5


def test_loud_relative_noise_does_not_smooth_over_the_lowest_trough():
    true = lambda x: np.sum((x - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * x))  # noqa: E731
    rng = np.random.default_rng(0)
    runs = [minimize(lambda x: true(x) * np.exp(0.3 * rng.normal()), bounds=BOX, rng=seed) for seed in range(3)]
    assert np.median([true(run.x) for run in runs]) < 3


@pytest.mark.parametrize("seed", range(10))
def test_a_right_gradient_is_not_blamed_for_values_that_are_printed_to_three_digits(seed):
    result = minimize(lambda x: float(f"{bowl(x):.2e}"), bounds=BOX, jac=lambda x: 2 * (x - 1), rng=seed)
    assert result.success and bowl(result.x) < 1e-8


@pytest.mark.parametrize("error", [ripple, lambda x: ripple(np.floor(x / 1e-3))], ids=["at every point", "in jumps"])
def test_an_error_that_shrinks_with_the_value_is_measured_again_at_the_minimum(error):
    def solve(x):
        return (1e-3 + bowl(x)) * (1 + 1e-5 * error(x))

    there = 1e-8 / np.sqrt(3)
    results = [minimize(solve, bounds=BOX, max_evals=2000, rng=seed) for seed in range(8)]
    assert all(bowl(result.x) < 10 * there for result in results)
    assert there / 3 < np.median([result.noise for result in results]) < 3 * there


def test_jumps_on_every_scale_do_not_pass_for_minima():
    def solve(x):
        jumps = sum(width * ripple(np.floor(x / width)) for width in (1e-2, 1e-3, 1e-4, 1e-5))
        return (1 + rosen(x)) * (1 + 0.1 * jumps + 1e-10 * ripple(x))

    heights = [rosen(minimize(solve, bounds=[(-3, 4)] * 4, max_evals=3000, rng=seed).x) for seed in range(10)]
    assert max(heights) < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_proportion_to_the_value_does_not_stop_a_run_along_a_valley(seed):
    rng = np.random.default_rng(seed)
    result = minimize(lambda x: (0.1 + rosen(x)) * np.exp(0.3 * rng.normal()), bounds=BOX, rng=seed)
    assert rosen(result.x) < 0.05


def errors_in_standard_errors(results):
    return np.array([(result.fun - bowl(result.x)) / result.fun_error for result in results])


def test_max_time_leaves_time_for_an_unbiased_estimate(monkeypatch):
    calls = []
    monkeypatch.setattr("gradswarm.driver.run.monotonic", lambda: float(len(calls)))
    monkeypatch.setattr("gradswarm.driver.run.seconds_compiling", lambda: 0.0)

    def run(seed):
        calls.clear()
        simulate = random(bowl, 0.1, seed)
        return minimize(lambda x: calls.append(x) or simulate(x), bounds=BOX, max_time=400, rng=seed, progress=False)

    results = [run(seed) for seed in range(30)]
    assert all("max_time" in result.message and 380 <= result.nfev <= 400 for result in results)
    errors = errors_in_standard_errors(results)
    assert abs(errors.mean()) < 0.6 and np.mean(abs(errors) < 2) > 0.8


def test_the_error_of_a_run_that_is_cut_short_allows_for_the_luck_in_its_estimate():
    def run(seed):
        simulate = Recorded(random(bowl, 0.1, seed))
        return minimize(simulate, bounds=BOX, callback=lambda intermediate_result: len(simulate.points) > 500, rng=seed)

    results = [run(seed) for seed in range(30)]
    assert np.mean(abs(errors_in_standard_errors(results)) < 2) > 0.8
