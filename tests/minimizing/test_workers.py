"""Points evaluated in other threads, processes and clusters."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.optimize import rosen, rosen_der

from gradswarm import minimize
from tests.minimizing.functions import summary

SETTINGS = {"bounds": [(-2, 2)] * 3, "rng": 0, "lanes": 4, "max_evals": 200}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
SPAWN = multiprocessing.get_context("spawn")


def serial(**settings):
    return summary(minimize(rosen, **SETTINGS, **settings))


def dying_once(mark):
    """Kills the first worker that reaches a low value."""

    def fun(x):
        if rosen(x) < 3 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rosen(x)

    return fun


@pytest.mark.parametrize("jac", [None, rosen_der])
def test_processes_take_a_lambda_and_give_the_serial_result(jac):
    result = minimize(lambda x, a: rosen(x) + a, args=(0,), jac=jac and (lambda x, a: jac(x)), workers=2, **SETTINGS)
    assert summary(result) == serial(jac=jac)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, SPAWN), SPAWN.Pool])
def test_any_executor_pool_or_map_gives_the_serial_result(pool):
    with pool(2) as workers:
        assert serial(workers=workers) == serial(workers=workers.map) == serial()


def test_the_probes_of_one_finite_difference_run_at_once():
    together = threading.Barrier(2, timeout=60)

    def fun(x):
        if (x != 1.5).any():
            together.wait()
        return rosen(x)

    with ThreadPoolExecutor(2) as workers:
        assert minimize(fun, np.full(4, 1.5), lanes=1, workers=workers, max_evals=5).nfev == 5


def test_a_killed_worker_loses_nothing(tmp_path):
    assert summary(minimize(dying_once(tmp_path / "died"), workers=2, **SETTINGS)) == serial()
    assert (tmp_path / "died").exists()


def test_a_dask_cluster_gives_the_serial_result_even_if_a_worker_is_killed(tmp_path):
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        assert summary(minimize(dying_once(tmp_path / "died"), workers=client, **SETTINGS)) == serial()
    assert (tmp_path / "died").exists()


class Counted:
    """Data that counts how often it is sent."""

    sent = 0

    def __reduce__(self):
        Counted.sent += 1
        return float, (0,)


def test_data_are_not_sent_with_every_point_and_nothing_stays_on_a_cluster():
    with Client(n_workers=2, threads_per_worker=1, processes=False, protocol="tcp://", **LOOPBACK) as client:
        before = client.run(lambda dask_worker: list(dask_worker.plugins))
        for workers in (2, client):
            Counted.sent = 0
            assert (
                summary(minimize(lambda x, a: rosen(x) + a, args=(Counted(),), workers=workers, **SETTINGS)) == serial()
            )
            assert Counted.sent <= 3
        assert client.run(lambda dask_worker: list(dask_worker.plugins)) == before


@pytest.mark.parametrize("given", [None, "3"])
def test_processes_share_the_cores_between_their_threads(given, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name)
    if given:
        monkeypatch.setenv("OMP_NUM_THREADS", given)
    result = minimize(lambda x: float(os.environ["OPENBLAS_NUM_THREADS"]), [1.0], workers=-1, max_evals=1)
    assert result.fun == float(given or 1)


def test_a_point_that_always_kills_its_worker_is_named():
    with pytest.raises(RuntimeError, match="keeps killing") as caught:
        minimize(lambda x: os._exit(1) if x[0] != 1 else 5.0, [1.0], workers=2, lanes=1)
    assert caught.value.partial_result.fun == 5


def test_an_exception_in_a_worker_reaches_the_caller_and_the_run_resumes_elsewhere(tmp_path):
    with pytest.raises(ZeroDivisionError) as caught:
        minimize(lambda x: rosen(x) + 0 // int(rosen(x) > 3), workers=2, checkpoint=tmp_path / "run", **SETTINGS)
    assert caught.value.partial_result.nfev > 0
    assert summary(minimize(rosen, checkpoint=tmp_path / "run", **SETTINGS | {"lanes": None})) == serial()


def test_a_function_that_cannot_be_sent_is_named():
    with pytest.raises(TypeError, match="workers=2"):
        minimize(lambda x, lock: 0, [0], threading.Lock(), workers=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_busy_workers_and_the_programs_that_they_started_end_with_the_run(number, source_environment):
    script = """import gradswarm, subprocess, sys
def fun(x):
    subprocess.run([sys.executable, "-uc", "import os, time; os.write(1, b'%d\\\\n' % os.getpid()); time.sleep(600)"])
print(gradswarm.minimize(fun, [1, 1], workers=2).message)"""
    with subprocess.Popen([sys.executable, "-c", script], env=source_environment, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() != run.stdout.readline()
        run.send_signal(number)
        printed, _ = run.communicate(timeout=60)  # the pipe closes only when the workers have ended too
    assert (b"Interrupted" in printed) == (number == signal.SIGINT)
