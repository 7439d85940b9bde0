"""Runs that are saved and resumed."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import gradswarm
from gradswarm import Swarm, minimize
from tests.minimizing import old_runs
from tests.minimizing.functions import Recorded, bowl, himmelblau, raising, rastrigin, rastrigin_gradient, summary

BOX = [(-5, 5)] * 4


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


@pytest.mark.parametrize(
    "settings", [{}, {"jac": rastrigin_gradient, "lanes": 3}, {"vectorized": True}, {"method": "deng-fan"}]
)
def test_a_run_that_raises_again_and_again_ends_where_an_unbroken_one_does(settings, path):
    settings = {"bounds": BOX, "max_evals": 3000, **settings}
    for at in (1, 4, 7, 23):
        with pytest.raises(OSError, match="licence"):
            minimize(Recorded(rastrigin, at, raising(OSError("licence"))), rng=at, checkpoint=path, **settings)
    assert summary(minimize(rastrigin, checkpoint=path, **settings)) == summary(minimize(rastrigin, rng=1, **settings))


def test_a_finished_run_is_returned_after_a_few_calls_to_check_the_function(path):
    first, fun = minimize(rastrigin, bounds=BOX, checkpoint=path), Recorded(rastrigin)
    assert summary(minimize(fun, bounds=BOX, checkpoint=path)) == summary(first) and len(fun.points) == 4
    assert list(path.parent.iterdir()) == [path]


def test_a_spent_run_can_be_given_more(path):
    assert minimize(rastrigin, bounds=BOX, rng=0, max_evals=77, checkpoint=path).nfev == 77
    assert summary(minimize(rastrigin, bounds=BOX, checkpoint=path)) == summary(minimize(rastrigin, bounds=BOX, rng=0))


def test_a_converged_run_searches_on_when_given_a_target(path):
    first = minimize(rastrigin, bounds=BOX, checkpoint=path)
    second = minimize(rastrigin, bounds=BOX, checkpoint=path, target=-1, max_evals=first.nfev + 100)
    assert second.nfev == first.nfev + 100 and second.fun <= first.fun and len(second.minima) >= len(first.minima)


KILLED = """
import os, signal, threading
import numpy as np
from gradswarm import minimize
from gradswarm.driver import checkpoint, run
from tests.minimizing.functions import Recorded, rastrigin, summary

run.ROUND_SECONDS, checkpoint.SHORTEST_INTERVAL, checkpoint.WORK_PER_SAVE = 0.001, 0, 1  # half the time is saving
settings = {"bounds": [(-5, 5)] * 12, "target": -1, "max_evals": 12_000, "lanes": 2}
for seed in range(20):
    unbroken, path, chance = minimize(rastrigin, rng=seed, **settings), f"{seed}.npz", np.random.default_rng(seed)
    for at, delay in zip(chance.integers(1, 5000, 2), chance.uniform(0, 0.01, 2)):
        if (child := os.fork()) == 0:
            killer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
            minimize(Recorded(rastrigin, at, killer.start), rng=seed, checkpoint=path, **settings)
            os.kill(os.getpid(), signal.SIGKILL)
        assert os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGKILL
    saved = int(np.load(path)["found/nfev"]) if os.path.exists(path) else 0
    assert summary(minimize(rastrigin, rng=seed, checkpoint=path, **settings)) == summary(unbroken)
    print(saved)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_runs_killed_at_random_moments_end_where_unbroken_ones_do(tmp_path, source_environment):
    saved = subprocess.check_output([sys.executable, "-c", KILLED], cwd=tmp_path, env=source_environment).split()
    assert len(saved) == 20 and any(0 < int(nfev) < 12_000 for nfev in saved)


def test_a_full_disk_leaves_the_last_checkpoint_whole_and_the_run_going(path):
    resource = pytest.importorskip("resource")
    minimize(rastrigin, bounds=BOX, rng=0, max_evals=50, checkpoint=path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.warns(RuntimeWarning, match="could not be updated"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))  # writes now fail half way
        try:
            result = minimize(rastrigin, bounds=BOX, checkpoint=path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.success and path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_path_that_cannot_be_written_fails_before_any_evaluation(path):
    with pytest.raises(FileNotFoundError):
        minimize(Recorded(bowl, 1, pytest.fail), bounds=BOX, checkpoint=path / "run.npz")


def rewrite(path, **changes):
    arrays = {**np.load(path), **changes}
    with path.open("wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[data.index(np.load(path)["found/x"].tobytes())] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: path.write_text("x,y\n1,2\n"), "not a checkpoint"),
        (flip_a_bit, "damaged"),
        (lambda path: rewrite(path, **{"found/x": None}), "damaged"),
        (lambda path: rewrite(path, extra=np.array([print], object)), "damaged"),
        (lambda path: rewrite(path, gradswarm_checkpoint=3), "later release"),
    ],
)
def test_a_damaged_file_is_refused_and_left_alone(spoil, words, path):
    minimize(rastrigin, bounds=BOX, max_evals=50, checkpoint=path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=words):
        minimize(rastrigin, bounds=BOX, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "change", [{"bounds": BOX[:3]}, {"bounds": [(-5, 6)] * 4}, {"integrality": True}, {"args": (1.001,)}]
)
def test_another_problems_file_is_refused_and_left_alone(change, path):
    settings = {"fun": lambda x, a: np.sum((x - a) ** 2), "args": (1,), "bounds": BOX, "checkpoint": path}
    minimize(**settings)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another problem"):
        minimize(**settings | change)
    assert path.read_bytes() == before


def test_a_best_value_of_exactly_zero_does_not_loosen_the_check_of_the_function(path):
    minimize(lambda x: np.sum(x**2), [5, 5], bounds=(0, 9), max_evals=200, checkpoint=path)
    with pytest.raises(ValueError, match="another problem"):
        minimize(lambda x: np.sum((x - 1e-4) ** 2), [5, 5], bounds=(0, 9), checkpoint=path)


NOISE = np.random.default_rng(0)
CHANGES = {
    "whole numbers": (lambda x, c: 1e7 + np.sum((x - c) ** 2), {"integrality": True}),
    "a vast offset": (lambda x, c: 1e13 + np.sum((x - c) ** 2), {}),
    "small units": (lambda x, c: 1e-12 * np.sum((x - c) ** 2), {"constraints": LinearConstraint([1] * 4, ub=1e4)}),
    "slight noise": (lambda x, c: np.sum((x - c) ** 2) + 1e-12 * NOISE.normal(), {}),
    "noise": (lambda x, c: np.sum((x - c) ** 2) + 0.01 * NOISE.normal(), {}),
    "the same at the best point": (lambda x, c: np.sum((x - 1) ** 2) * (1 if c == 1 else np.cos(x[0])), {}),
    "fails now": (lambda x, c: np.sum((x - 1) ** 2) if c == 1 else np.nan, {}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_function_is_refused_in_any_units(change, path):
    fun, settings = CHANGES[change]
    settings = {"bounds": BOX, "rng": 0, "max_evals": 500, "checkpoint": path, **settings}
    first = minimize(fun, args=1, **settings)
    with pytest.raises(ValueError, match="another problem"):
        minimize(fun, args=3, **settings)
    assert minimize(fun, args=1, **settings).nfev == first.nfev


@pytest.mark.parametrize("kind", ["normal", "standard_cauchy", "exponential", "rounding", "dropouts"])
def test_a_noisy_function_resumes(kind, path):
    noise = np.random.default_rng(0)
    draws = {"rounding": lambda: 1e-15 * noise.integers(2), "dropouts": lambda: np.nan if noise.random() < 0.1 else 0}
    draw = draws.get(kind) or getattr(noise, kind)
    for budget in range(100, 1100, 100):
        result = minimize(lambda x: bowl(x) + draw(), bounds=BOX, target=-1e9, rng=0, max_evals=budget, checkpoint=path)
    assert 900 < result.nfev <= 1000


@pytest.mark.parametrize("broken", [{"jac": lambda x: -rastrigin_gradient(x)}, {"fun": lambda x: np.nan}])
def test_a_verdict_on_what_has_since_been_mended_is_forgotten(broken, path):
    settings = {"fun": rastrigin, "jac": rastrigin_gradient, "bounds": BOX[:2], "rng": 0, "checkpoint": path}
    for _ in range(2):
        assert not minimize(**settings | broken).success
    mended = minimize(**settings)
    assert mended.success and mended.fun < 1e-9


@pytest.fixture
def old(tmp_path):
    """Unpacks a file that release 0.1.0 wrote."""

    def unpack(name):
        with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
            (tmp_path / name).write_bytes(archive.extractfile(f"{name}.npz").read())
        return tmp_path / name, dict(np.load(tmp_path / name))

    return unpack


@pytest.mark.parametrize("name", old_runs.RUNS)
def test_a_run_of_the_first_release_opens_whole_and_is_no_success_until_checked(name, old):
    path, saved = old(name)
    settings = {"bounds": old_runs.BOX, "rng": 0, "checkpoint": path, **old_runs.RUNS[name][0]}
    opened = minimize(max_evals=int(saved["found/nfev"]), **settings)
    assert not opened.success and (opened.nfev, opened.njev) == (saved["found/nfev"], saved["found/njev"])
    assert opened.fun == saved["found/outputs"][0] and np.array_equal(opened.x, saved["found/x"])
    assert opened.history.tolist() == [tuple(row) for row in saved["found/history"] if row[1] < 1e150]
    assert [one.fun for one in opened.minima] == [value for value in saved["found/minima"][:, 0] if value < 1e150]
    if name != "pole":
        ended = minimize(**settings)
        assert ended.nfev > opened.nfev and (ended.fun <= opened.fun or name == "infeasible")
        assert name == "deng-fan" or (
            ended.success and ended.fun == pytest.approx(133.18 * ("maxcv" in ended), abs=0.01)
        )


def test_a_fit_of_the_first_release_opens(old):
    path, saved = old("fit")
    result = gradswarm.fit(old_runs.decay, old_runs.T, old_runs.Y, rng=0, checkpoint=path)
    assert result.success and result.nfev > saved["found/nfev"]
    assert result.params == pytest.approx({"a": 5.02068926, "tau": 2.00113961})


@pytest.mark.parametrize("name", old_runs.SWARMS)
def test_a_swarm_of_the_first_release_can_be_told_what_it_asked(name, old):
    path, saved = old(name)
    settings = old_runs.SWARMS[name][0]
    constraints = settings.get("constraints", ())
    asked = saved["engine/batch/points"][: saved["engine/batch/tally"]["count"][0]]
    Swarm.load(path, constraints=constraints).save(path)
    swarm = Swarm.load(path, constraints=constraints)
    assert not swarm.result().success and np.array_equal(swarm.result().x, saved["found/x"])
    if len(asked):
        old_runs.tell(swarm, asked, settings)
    assert swarm.result().nfev == saved["found/nfev"] + len(asked)
    if not constraints:
        assert swarm.result().fun == min([saved["found/value"], *old_runs.wells(asked.T)])
    while not swarm.done:
        old_runs.tell(swarm, swarm.ask(), settings)
    assert swarm.result().success and swarm.result().fun == pytest.approx(133.18 * bool(constraints), abs=0.01)


@pytest.mark.parametrize("jac", [False, True])
@pytest.mark.parametrize(("before", "after"), [(None, 1e-9), (1e-9, None), (None, 1e9), (-1, 1e9)])
def test_asked_points_can_be_told_after_a_new_target(before, after, jac, path):
    def tell(swarm, points):
        swarm.tell(rastrigin(points.T), rastrigin_gradient(points) if jac else None)

    swarm = Swarm(bounds=BOX[:2], jac=jac, rng=0, lanes=4, target=before)
    tell(swarm, swarm.ask())
    points, earlier = swarm.ask(), swarm.result()
    swarm.save(path)
    swarm = Swarm.load(path, target=after)
    tell(swarm, points)
    assert swarm.result().nfev == earlier.nfev + len(points)
    assert swarm.result().fun == min(earlier.fun, *rastrigin(points.T))
    while not swarm.done:
        tell(swarm, swarm.ask())
    assert swarm.result().success and swarm.result().fun <= (after or 1e-9)


def test_a_swarm_refuses_other_constraints(path):
    def constraints(weight=1, limit=3):
        return [LinearConstraint([weight, 1, 1, 1], ub=2), NonlinearConstraint(None, 0, limit)]

    swarm = Swarm(bounds=BOX, constraints=constraints(), rng=0)
    swarm.tell(bowl(swarm.ask().T), constraints=swarm.ask()[:, 0])
    swarm.save(path)
    assert Swarm.load(path, constraints=constraints()).result().nfev
    for change in ({"weight": 2}, {"limit": 4}):
        with pytest.raises(ValueError, match="another problem"):
            Swarm.load(path, constraints=constraints(**change))


def test_a_file_of_the_first_format_opens_with_all_that_it_found(path):
    """`format-1.npz` holds 300 evaluations of Himmelblau's function on [-5, 5]². Never write it again."""
    saved = np.load(shutil.copy(Path(__file__).with_name("format-1.npz"), path))
    nfev, best, history, minima = (saved[f"found/{name}"] for name in ("nfev", "value", "history", "minima"))
    result = minimize(himmelblau, bounds=[(-5, 5)] * 2, max_evals=301, checkpoint=path)
    assert (nfev, result.nfev) == (300, 301) and result.fun <= best
    assert result.history[: len(history)].tolist() == list(map(tuple, history))
    assert len(result.minima) == len(minima) > 1


@pytest.mark.parametrize("jac", [False, True])
def test_a_swarm_takes_the_same_steps_as_minimize_even_if_saved_and_loaded(jac, path):
    swarm, turn = Swarm(bounds=BOX, jac=jac, rng=0, lanes=3, max_evals=2000), 0
    while not swarm.done:
        points, turn = swarm.ask(), turn + 1
        gradients = np.where(swarm.wants_gradient[:, None], rastrigin_gradient(points), np.nan) if jac else None
        if turn % 40 == 1:
            swarm.save(path)
            swarm = Swarm.load(path)
        swarm.tell([rastrigin(x) for x in points], gradients)
    swarm.save(path)
    fun = (lambda x: (rastrigin(x), rastrigin_gradient(x))) if jac else rastrigin
    expected = summary(minimize(fun, jac=jac, bounds=BOX, rng=0, lanes=3, max_evals=2000))
    assert summary(swarm.result()) == summary(Swarm.load(path).result()) == expected
    assert not Swarm.load(path, max_evals=10**6, target=-1).done


def test_a_swarm_that_is_misused_says_how_and_loses_nothing():
    swarm = Swarm([1, 1], max_evals=3)
    with pytest.raises(RuntimeError, match="ask"):
        swarm.tell([1.0])
    points = swarm.ask()
    with pytest.raises(ValueError, match="values must be"):
        swarm.tell(np.ones(len(points) + 1))
    with pytest.raises(ValueError, match="values alone"):
        swarm.tell(points, bowl(points.T))
    while not swarm.done:
        swarm.tell(bowl(swarm.ask().T))
    assert swarm.result().nfev == 3
    with pytest.raises(RuntimeError, match="over"):
        swarm.ask()
