"""Saves a run, and resumes it.

A file has three parts. `problem/` says what was being solved and `found/` what has been learnt; their names never
change. `engine/` is the engine's whole state, by field path, which resumes the run exactly. When that no longer fits,
as after an upgrade, a new search takes over from the best point, with everything in `found/`.
"""

import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm import __version__
from gradswarm.driver.archive import Arrays, read_archive, refusal, write_archive
from gradswarm.driver.outcome import Minimum, outcome_of
from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import DIGEST, Floats
from gradswarm.engine.protocol.requests import arrays_in
from gradswarm.engine.protocol.status import Status
from gradswarm.problem.evaluator import Evaluator

SHORTEST_INTERVAL = 1.0  # seconds between saves
WORK_PER_SAVE = 50.0  # and at least this many times as long as a save takes
FINAL = (Status.CONVERGED, Status.NOT_FINITE, Status.UNBOUNDED, Status.WRONG_GRADIENT, Status.INFEASIBLE)
FOUND = ("x", "violation", "value", "outputs", "nfev", "njev", "history", "minima", "earlier")


def saved_lanes(path: str | os.PathLike[str] | None) -> int | None:
    """The lanes of the run saved at `path`, if there is one."""
    if path is None or not Path(path).expanduser().exists():
        return None
    return int(read_archive(Path(path).expanduser()).get("lanes", 0)) or None


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], engine: Engine) -> None:
        self.path = Path(path).expanduser()
        self.engine = engine
        self.earlier: list[Minimum] = []  # found by a search that could not be continued
        self._due = monotonic() + SHORTEST_INTERVAL

    def open(self, evaluator: Evaluator) -> None:
        """Resumes from the file. If there is none it writes one, so that a bad path fails before any work is done."""
        if not self.path.exists():
            return self.save()
        saved = read_archive(self.path)
        self.check(saved)
        if np.isfinite(saved["found/violation"]) and not _same_function(saved, self.engine, evaluator):
            raise refusal(self.path, "belongs to another problem: the function has a different value at its best point")
        self.load(saved)

    def check(self, saved: Arrays) -> None:
        problem = self._problem()
        if missing := {*problem, *(f"found/{name}" for name in FOUND)} - set(saved):
            raise refusal(self.path, f"is damaged: it lacks {min(missing)}")
        for name, array in problem.items():
            if not np.array_equal(saved[name], array):
                raise refusal(self.path, f"belongs to another problem: it differs in its {name.split('/')[1]}")

    def load(self, saved: Arrays) -> bool:
        """Returns whether the run resumes exactly. The limits stay this call's, so a spent run can be given more."""
        engine = self.engine
        account = self.engine.ledger.account[0]
        max_evals = account["max_evals"]
        target = account["target"]
        state = dict(self._state())
        exact = str(saved.get("search")) == self._search() and all(
            _fits(saved.get(name), state[name]) for name in state
        )
        if exact:
            for name, array in state.items():
                array[...] = saved[name]
            self.earlier = _minima_from(saved["found/earlier"])
        else:
            self._take_over(saved)
        account["max_evals"] = max_evals
        account["target"] = target
        if engine.status not in FINAL:
            engine.status = Status.TARGET if account["best"] <= target and account["violation"] == 0 else Status.RUNNING
        tally = engine.batch.tally[0]
        if tally["count"] - tally["collected"] > max(max_evals - account["evaluations"], 0):
            raise ValueError(f"max_evals is {max_evals}, less than the run in {str(self.path)!r} has already begun")
        return exact

    def save(self, extra: Mapping[str, Any] | None = None) -> None:
        outcome = outcome_of(self.engine, self.earlier)
        variables = len(self.engine.space.x0)
        found = (
            *(outcome.x, outcome.violation, outcome.value, outcome.outputs, outcome.nfev, outcome.njev),
            np.column_stack([outcome.history.nfev, outcome.history.fun]),
            *(_minima_table(minima, variables) for minima in (outcome.minima, self.earlier)),
        )
        arrays = {f"found/{name}": value for name, value in zip(FOUND, found, strict=True)}
        search = {"search": self._search(), "lanes": len(self.engine.search.requests.wanted), **dict(self._state())}
        write_archive(self.path, {**self._problem(), **arrays, **search, **(extra or {})})

    def save_or_warn(self) -> None:
        """A disk that fills up must not end the run that the checkpoint is there to protect."""
        try:
            self.save()
        except OSError as error:
            message = f"checkpoint {str(self.path)!r} could not be updated, and keeps its last contents: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def save_if_due(self) -> None:
        if (started := monotonic()) >= self._due:
            self.save_or_warn()
            self._due = monotonic() + max(SHORTEST_INTERVAL, WORK_PER_SAVE * (monotonic() - started))

    def _problem(self) -> Arrays:
        space = self.engine.space
        account = self.engine.ledger.account[0]
        bounds = np.tile(space.x0, (2, 1))
        integer = np.zeros(len(space.x0), bool)
        bounds[:, space.free] = (space.user_lower, space.user_upper)
        integer[space.free] = space.integer
        outputs = [len(self.engine.ledger.best_outputs), account["residuals"], account["equalities"]]
        return {
            "problem/variables": np.array(len(space.x0)),
            "problem/bounds": bounds,
            "problem/integrality": integer,
            "problem/outputs": np.array(outputs, np.int64),
        }

    def _search(self) -> str:
        """Equal only where the arrays of two searches mean the same."""
        stop = "at a target" if self.engine.ledger.account["target"][0] > -np.inf else "by itself"
        method = f"{type(self.engine.search).__name__} {getattr(self.engine.search, 'options', '')}"
        return f"{method} {__version__} {DIGEST}, which stops {stop}"

    def _state(self) -> Iterator[tuple[str, NDArray[Any]]]:
        yield from arrays_in(self.engine.space, "engine/space")
        yield from arrays_in(self.engine.state, "engine")

    def _take_over(self, saved: Arrays) -> None:
        space = self.engine.space
        ledger = self.engine.ledger
        account = ledger.account[0]
        history = saved["found/history"][-len(ledger.history) :]
        account["violation"] = saved["found/violation"]
        account["best"] = saved["found/value"]
        account["improvements"] = len(history)
        account["evaluations"] = saved["found/nfev"]
        account["gradients"] = saved["found/njev"]
        ledger.history[: len(history)] = history
        ledger.best_outputs[:] = saved["found/outputs"]
        ledger.best_x[:] = space.x0[:] = saved["found/x"]
        space.start[:] = space.x0[space.free] / space.scale
        self.earlier = [minimum for minimum in _minima_from(saved["found/minima"]) if minimum.hits]


def _fits(saved: NDArray[Any] | None, array: NDArray[Any]) -> bool:
    return saved is not None and saved.shape == array.shape and saved.dtype.descr == array.dtype.descr


def _minima_table(minima: list[Minimum], variables: int) -> Floats:
    """A row for each: value, hits, then x."""
    return np.array([np.concatenate([[value, hits], x]) for x, value, hits in minima]).reshape(-1, variables + 2)


def _minima_from(table: Floats) -> list[Minimum]:
    return [Minimum(row[2:], float(row[0]), int(row[1])) for row in table]


def _same_function(saved: Arrays, engine: Engine, evaluator: Evaluator) -> bool:
    """Evaluates the saved best point. A function that then disagrees with itself is noisy, and cannot be checked."""
    batch = engine.batch._replace(tally=np.zeros_like(engine.batch.tally), points=engine.batch.points.copy())
    batch = batch._replace(outputs=batch.outputs.copy(), jacobians=batch.jacobians.copy())
    batch.points[0] = saved["found/x"]
    batch.tally["count"] = 1
    answer = evaluator.bind(batch)
    expected = saved["found/outputs"]
    answer(0, 1)
    first = batch.outputs[0].copy()
    # Near a minimum of zero all digits may be rounding, so the run's typical gain sets the scale as well.
    values = saved["found/history"][:, 1]
    gain = np.median(values) - saved["found/value"] if len(values) else 0.0
    gain = np.sqrt(gain) if saved["problem/outputs"][1] else gain
    with np.errstate(over="ignore"):  # a saved 0 fits single precision too, so the new outputs must as well
        rounding = (
            1e-5 if all((outputs == outputs.astype(np.float32)).all() for outputs in (expected, first)) else 1e-11
        )
    if np.abs(first - expected).max() <= rounding * (np.abs(expected).max() + min(gain, 1e100)):
        return True
    answer(0, 1)
    return not np.array_equal(batch.outputs[0], first, equal_nan=True)
