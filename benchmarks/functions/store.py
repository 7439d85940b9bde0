"""Results on disk, written as they come, so that a benchmark resumes and no peer runs twice."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import gradswarm

from .problems.base import Problem


class OutOfTime(Exception):
    """The time allowed has passed. Everything measured so far is stored."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


@cache
def label_of(problem: Problem) -> str:
    """Changes with the problem's formula, box or target."""
    value = problem.formula(np)(problem.start(0))
    return f"{problem.name}@{digest(f'{value:.6e} {problem.target:.9e}'.encode())}"


@cache
def our_label() -> str:
    """Changes with gradswarm's source, so that an earlier version's results are never reported."""
    sources = sorted(Path(gradswarm.__file__).parent.rglob("*.py"))
    return f"gradswarm@{digest(b''.join(source.read_bytes() for source in sources))}"


class Store:
    """One JSON line per result. Of two with the same key, the later counts."""

    def __init__(self, folder: Path, *, afresh: bool = False, seconds: float = np.inf) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path, self._deadline = folder / "runs.jsonl", time.monotonic() + seconds
        self._path.touch()
        self._results = {} if afresh else dict(map(json.loads, self._path.read_text().splitlines()))

    def get(self, key: str, measure: Callable[[], Any]) -> Any:
        """The result under `key`, which is measured if it is not there yet."""
        if key not in self._results:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self._results[key] = measure()
            with self._path.open("a") as file:
                print(json.dumps([key, self._results[key]]), file=file)
        return self._results[key]
