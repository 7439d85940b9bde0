"""Evaluates points on a Dask cluster."""

import uuid
from concurrent.futures import Future
from typing import Any

from distributed import WorkerPlugin, get_worker

from gradswarm.problem.failures import Attempt


class _Holder(WorkerPlugin):
    """Dask sends a function and its data with every task, but a plugin only once to each worker, new ones too."""

    def __init__(self, call: Attempt) -> None:
        self.call = call


class Cluster:
    """The scheduler itself runs a lost worker's points again."""

    def __init__(self, call: Attempt, client: Any) -> None:
        self._call = call
        self._client = client
        self._executor = client.get_executor(pure=False)
        self._name: str | None = None
        self.size = sum(client.nthreads().values()) or 1

    def submit(self, jobs: list[Any]) -> list[Future[Any]]:
        if self._name is None:
            name = f"gradswarm-{uuid.uuid4().hex}"
            self._client.register_plugin(_Holder(self._call), name=name)
            self._name = name
        return [self._executor.submit(_evaluate, self._name, job) for job in jobs]

    def close(self) -> None:
        if self._name is not None and self._client.status == "running":
            self._client.unregister_worker_plugin(self._name)
        self._name = None


def _evaluate(name: str, job: Any) -> Any:
    holder: Any = get_worker().plugins[name]
    return holder.call(job)
