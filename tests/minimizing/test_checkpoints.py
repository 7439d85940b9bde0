"""Runs that are saved and resumed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gradswarm import Swarm, minimize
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


def test_a_finished_run_is_returned_after_one_call_to_check_the_function(path):
    first, fun = minimize(rastrigin, bounds=BOX, checkpoint=path), Recorded(rastrigin)
    assert summary(minimize(fun, bounds=BOX, checkpoint=path)) == summary(first) and len(fun.points) == 1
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
from gradswarm.driver import checkpoint, loop
from tests.minimizing.functions import Recorded, rastrigin, summary

loop.ROUND_SECONDS, checkpoint.SHORTEST_INTERVAL, checkpoint.WORK_PER_SAVE = 0.001, 0, 1  # half the time is saving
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
        (lambda path: rewrite(path, gradswarm_checkpoint=2), "later release"),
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


def test_a_noisy_function_resumes(path):
    noise = np.random.default_rng(0)
    for budget in (100, 200):
        result = minimize(lambda x: bowl(x) + noise.normal(), bounds=BOX, target=-99, max_evals=budget, checkpoint=path)
    assert result.nfev == 200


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
