"""The worker processes that `workers=N` starts. Each can be replaced without disturbing the others."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cloudpickle
import loky
from loky.backend import get_context

from gradswarm.problem import remote
from gradswarm.problem.calls import PointCall
from gradswarm.problem.failures import FailedError, Failures, too_slow

MOST_DEATHS = 4  # at one point; a worker that dies that often is being killed by the function itself
THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
)


class Processes:
    """A thread here attends to each process. Loky starts them, so a script needs no guard around its main part."""

    def __init__(self, call: PointCall, workers: int, failures: Failures) -> None:
        self._failures = failures
        try:
            self._call = cloudpickle.dumps(call)
        except Exception as error:
            raise TypeError(f"workers={workers} sends fun, jac and args to other processes, but: {error}") from error
        self.size = loky.cpu_count() if workers == -1 else workers
        share = os.environ.get("OMP_NUM_THREADS", str(max(1, loky.cpu_count() // self.size))).partition(",")[0]
        self._environment = {name: share for name in THREAD_LIMITS if name not in os.environ}
        self._context = get_context("loky")
        self._threads: ThreadPoolExecutor | None = None
        self._running: dict[int, tuple[Any, Any]] = {}  # each thread's process, and the pipe to it
        self._lock = threading.Lock()  # so that no process starts while they are being stopped

    def submit(self, jobs: list[Any]) -> list[Future[Any]]:
        if self._threads is None:
            self._lifeline = self._context.Pipe(duplex=False)
            self._threads = ThreadPoolExecutor(self.size)
        return [self._threads.submit(self._evaluate, job) for job in jobs]

    def close(self) -> None:
        with self._lock:
            threads, self._threads = self._threads, None
            for process, _ in self._running.values():
                remote.kill_tree(process.pid)
        if threads is None:
            return
        threads.shutdown(cancel_futures=True)
        for thread in list(self._running):
            self._stop(thread)
        for end in self._lifeline:
            end.close()

    def _evaluate(self, job: Any) -> Any:
        thread = threading.get_ident()
        for _ in range(MOST_DEATHS):
            try:
                pipe = self._running[thread][1] if thread in self._running else self._start(thread)
                pipe.send(job)
                if not pipe.poll(self._failures.eval_timeout):
                    self._stop(thread)
                    return too_slow(self._failures.eval_timeout)
                result, error = pipe.recv()
            except (EOFError, ConnectionError):
                self._stop(thread)
                continue
            if error is not None and not isinstance(error, FailedError):
                raise error
            return result if error is None else error
        if issubclass(RuntimeError, self._failures.catch):
            return FailedError("killed its worker process")
        raise RuntimeError(f"fun keeps killing its worker process at x = {job[0]}")

    def _start(self, thread: int) -> Any:
        with self._lock:
            if self._threads is None:
                raise RuntimeError("the run is over")
            pipe, theirs = self._context.Pipe()
            process = self._context.Process(
                target=remote.serve, args=(theirs, self._lifeline[0]), env=self._environment
            )
            with theirs:
                process.start()
            self._running[thread] = process, pipe
        pipe.send_bytes(self._call)
        pipe.recv_bytes()  # it is ready, so that its imports do not count against eval_timeout
        return pipe

    def _stop(self, thread: int) -> None:
        with self._lock:
            process, pipe = self._running.pop(thread)
        remote.kill_tree(process.pid)
        process.join()
        pipe.close()
