"""The function benchmarks measure what they say: right formulas, right counts, a fair race."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

jax = pytest.importorskip("jax")
torch = pytest.importorskip("torch")
for package in ("cma", "nlopt", "cocoex", "matplotlib"):
    pytest.importorskip(package)

from benchmarks.functions import solvers  # noqa: E402
from benchmarks.functions.__main__ import PAUSED, main  # noqa: E402
from benchmarks.functions.interfaces import through_torch  # noqa: E402
from benchmarks.functions.measures import ablation, cluster, gpu  # noqa: E402
from benchmarks.functions.meter import Meter, Run  # noqa: E402
from benchmarks.functions.problems import matter  # noqa: E402
from benchmarks.functions.problems.aside import ASIDE  # noqa: E402
from benchmarks.functions.problems.design import DESIGN  # noqa: E402
from benchmarks.functions.problems.fresh import FRESH  # noqa: E402
from benchmarks.functions.problems.wider import WIDER  # noqa: E402
from benchmarks.functions.race import expected, race  # noqa: E402
from benchmarks.functions.store import Store  # noqa: E402

PROBLEMS = {problem.name: problem for problem in DESIGN + WIDER + ASIDE + FRESH}
each_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


@pytest.fixture(autouse=True)
def restore_jax_precision():
    """The benchmarks switch the whole process to double precision."""
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def test_a_third_of_the_problems_are_kept_aside():
    assert len(PROBLEMS) == len(DESIGN + WIDER + ASIDE + FRESH) <= 3 * len(ASIDE + FRESH)


@each_problem
def test_every_form_of_a_problem_agrees_with_numpy_and_its_differences(problem):
    plain, points = problem.formula(np), np.array([problem.start(seed) for seed in range(3)])
    assert_allclose(plain(points), [plain(point) for point in points], rtol=1e-9)
    x, span = points[0], problem.upper - problem.lower
    steps = np.diag(1e-7 * span)
    differences = (plain(x + steps) - plain(x - steps)) / 2e-7
    for both in filter(None, [problem.compiled[1], through_torch(problem.formula)[1], problem.by_hand]):
        value, gradient = both(x)
        assert_allclose(value, plain(x), rtol=1e-9)
        assert_allclose(gradient * span, differences, atol=1e-5 * np.abs(differences).max())


@each_problem
def test_no_descent_ends_below_the_optimum(problem):
    starts = [problem.start(seed) for seed in range(3)]
    if problem.solution is not None:
        assert np.all((problem.lower <= problem.solution) & (problem.solution <= problem.upper))
        assert problem.formula(np)(problem.solution) <= problem.target
        starts.append(problem.solution)
    descent = {"jac": True, "bounds": problem.bounds if problem.needs_box else None, "options": {"maxfun": 300}}
    lowest = min(optimize.minimize(problem.compiled[1], x, method="L-BFGS-B", **descent).fun for x in starts)
    assert lowest >= problem.optimum - (problem.target - problem.optimum)


def test_an_icosahedron_has_the_published_energy_in_both_lennard_jones_objectives():
    golden, problem = (1 + 5**0.5) / 2, matter.lennard_jones(13)
    corners = [np.roll([0, a, b * golden], turn) for a, b, turn in itertools.product([-1, 1], [-1, 1], range(3))]
    x = 0.57 * np.append(corners, np.zeros(3))
    for ours, theirs in zip(cluster.energy_and_gradient(x), problem.compiled[1](x), strict=True):
        assert_allclose(ours, theirs, atol=1e-9)
    assert_allclose(optimize.minimize(cluster.energy_and_gradient, x, jac=True).fun, problem.optimum, atol=1e-6)


def test_a_value_costs_one_and_a_gradient_one_more():
    problem = PROBLEMS["rastrigin-rotated-4"]
    meter, x, elsewhere = Meter(problem, problem.formula(np), problem.by_hand), problem.start(0), problem.start(1)
    calls = [(meter.value, x), (meter.gradient, x), (meter.gradient, elsewhere), (meter.value_and_gradient, x)]
    costs = []
    for call, point in [*calls, (meter.values, np.column_stack([x, x, elsewhere]))]:
        call(point)
        costs.append(meter.cost)
    assert costs == [1, 2, 4, 6, 9]


@pytest.mark.parametrize("with_gradient", [True, False])
@pytest.mark.parametrize("peer", solvers.PEERS.values())
def test_a_peer_is_restarted_until_the_budget_is_spent(peer, with_gradient):
    problem = PROBLEMS["rastrigin-separable-12"]
    run = Meter(problem, problem.formula(np), problem.by_hand if with_gradient else None, 400, -1.0).run(peer, 0)
    assert not run.solved
    assert 400 <= run.cost <= 401


def test_a_run_ends_at_its_first_point_on_target():
    problem = PROBLEMS["rastrigin-rotated-4"]

    def third_time_lucky(meter, x0, seed):
        meter.value(problem.solution if seed == 3 else x0)

    assert Meter(problem, problem.formula(np), None).run(third_time_lucky, 0)[:2] == (True, 3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 10_000), min_size=1, max_size=9, unique=True))
def test_the_cheapest_peer_wins_the_race_and_runs_every_seed(costs):
    winner, runs = race(
        ["fails", *costs], lambda peer, _: Run(peer != "fails", 1 if peer == "fails" else peer, 0), 20, "cost"
    )
    assert winner == min(costs)
    assert (len(runs[winner]), expected(runs[winner], "cost")) == (20, winner)
    assert all(len(runs[cost]) == 1 for cost in costs if cost > 4 * winner)


def test_a_stored_result_is_measured_again_only_afresh(tmp_path):
    count = itertools.count().__next__
    results = [Store(tmp_path, afresh=afresh).get("key", count) for afresh in (False, False, True, False)]
    assert results == [0, 0, 1, 1]


def test_a_paused_benchmark_resumes_and_writes_its_table_and_plot(tmp_path):
    command = f"--measure cost --problem rosenbrock --solver gradswarm bfgs --seeds 2 --out {tmp_path}".split()
    assert main([*command, "--pause-after", "-1"]) == PAUSED
    assert main(command) == 0
    assert "| rosenbrock-rotated-12 | bfgs | 2/2 |" in (tmp_path / "cost-design.md").read_text()
    assert (tmp_path / "cost-design.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "stem", "row"),
    [
        *(
            (f"seconds --problem wells --interface {name}", f"seconds-design-{name}", "| wells-4 | ")
            for name in ("numpy", "numpy-gradient", "vectorized", "jax", "torch")
        ),
        ("default --problem rosenbrock", "default-design", "| rosenbrock-rotated-12 | "),
        ("bbob --problem f01-5", "bbob", "| f1 | 1/1 | 1/1 |"),
        ("cluster", "cluster", "| gradswarm | "),
        ("overhead", "overhead", "| L-BFGS-B, with a gradient | "),
        ("gpu --device cpu", "gpu", "| torch | cpu | "),
    ],
)
def test_a_tiny_run_writes_its_table(options, stem, row, tmp_path):
    assert main(f"--measure {options} --solver gradswarm lbfgsb --seeds 1 --budget 500 --out {tmp_path}".split()) == 0
    assert row in (tmp_path / f"{stem}.md").read_text()


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_a_gpu_finds_the_13_atom_cluster(framework):
    if not gpu.placement(framework, "gpu"):
        pytest.skip(f"{framework} finds no GPU")
    problem = matter.lennard_jones(13)
    assert gpu.search(problem, framework, "gpu", 1, max_time=60, target=problem.target)[0].solved


def test_the_ablation_moves_an_optimum_near_a_corner_and_keeps_it_inside():
    problem = PROBLEMS["rastrigin-rotated-4"]
    moved = ablation.cornered(problem, np.random.default_rng(0))
    margins = np.minimum(problem.solution - moved.lower, moved.upper - problem.solution) / (moved.upper - moved.lower)
    assert np.all((margins >= 0) & (margins <= 0.125))
    assert_allclose(moved.upper - moved.lower, problem.upper - problem.lower)


def test_the_rough_benchmark_counts_near_values_as_ties_and_skips_what_a_peer_did_not_run():
    with np.printoptions():  # importing fcmaes changes them
        rough = pytest.importorskip("benchmarks.rough.__main__")
    assert rough.record([1.0, 1.0, 3.0, 100.0, 1.0], [2.0, 5.0, 2.0, 100.001, np.nan]) == "2-1"
    assert rough.lowest(rough.ours, "cec2022-1-10", 2000, 0) < 1e-6 < rough.lowest(rough.ours, "cec2022-1-10", 20, 0)
