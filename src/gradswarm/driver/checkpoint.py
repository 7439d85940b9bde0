"""Saves a run, and resumes it.

A file has three parts. `problem/` says what was being solved and `found/` what has been learnt; their names never
change. `engine/` is the engine's whole state, by field path, which resumes the run exactly. When that no longer fits,
as after an upgrade, a new search takes over from the best point, with everything in `found/`.
"""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm import __version__
from gradswarm.driver.archive import Arrays, read_archive, refusal, write_archive
from gradswarm.driver.outcome import Minimum, outcome_of
from gradswarm.driver.witnesses import MOST_WITNESSES, Likeness, collecting, likeness
from gradswarm.engine.compiler.cache import DIGEST
from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import arrays_in
from gradswarm.engine.protocol.space import full_length, restate
from gradswarm.engine.protocol.status import Status
from gradswarm.problem.evaluator import Answer, Evaluator, outputs_at

SHORTEST_INTERVAL = 1.0  # seconds between saves
WORK_PER_SAVE = 50.0  # and at least this many times as long as a save takes
PAUSED = (
    *(Status.RUNNING, Status.TARGET, Status.MAX_EVALS, Status.MAX_TIME),
    *(Status.CALLBACK, Status.INTERRUPTED, Status.RAISED),
)
# Verdicts on what the witnesses cannot show, and what a user may have mended since: a gradient, or calls that failed.
MENDABLE = (Status.WRONG_GRADIENT, Status.NOT_FINITE, Status.NOT_A_MINIMUM, Status.AT_EDGE)
FOUND = ("x", "violation", "value", "outputs", "nfev", "njev", "history", "minima", "earlier", "witnesses")


def saved_lanes(path: str | os.PathLike[str] | None) -> int | None:
    """The lanes of the run saved at `path`, if there is one."""
    if path is None or not Path(path).expanduser().exists():
        return None
    return int(read_archive(Path(path).expanduser()).get("lanes", 0)) or None


class Saving(ABC):
    """A file that is written again from time to time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._due = monotonic() + SHORTEST_INTERVAL

    @abstractmethod
    def save(self) -> None: ...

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


class Checkpoint(Saving):
    def __init__(self, path: str | os.PathLike[str], engine: Engine) -> None:
        super().__init__(path)
        self.engine = engine
        self.earlier: list[Minimum] = []  # found by a search that could not be continued
        self._witnesses: list[Floats] = []

    def open(self, evaluator: Evaluator) -> None:
        """Resumes from the file. If there is none it writes one, so that a bad path fails before any work is done."""
        if not self.path.exists():
            return self.save()
        saved = read_archive(self.path)
        trusted = self.check(saved, lambda points: outputs_at(points, evaluator, self.engine.batch))
        status = int(saved["status"]) if "status" in saved else Status.RUNNING
        self.load(saved, afresh=status in MENDABLE or not (trusted or status in PAUSED))

    @property
    def witnessed(self) -> bool:
        """Whether it has seen all the answers that it needs to."""
        return len(self._witnesses) >= MOST_WITNESSES

    def watching(self, answer: Answer) -> Answer:
        return collecting(answer, self.engine.batch, self._witnesses)

    def check(self, saved: Arrays, evaluate: Callable[[Floats], Floats]) -> bool:
        """Refuses another problem's file. Returns whether it is surely this one's, which noise can leave in doubt."""
        problem = self._problem()
        if missing := {*problem, *(f"found/{name}" for name in FOUND)} - set(saved):
            raise refusal(self.path, f"is damaged: it lacks {min(missing)}")
        for name, array in problem.items():
            if not np.array_equal(saved[name], array):
                raise refusal(self.path, f"belongs to another problem: it differs in its {name.split('/')[1]}")
        if not np.isfinite(saved["found/violation"]):
            return False
        table = np.vstack([np.concatenate([saved["found/x"], saved["found/outputs"]]), saved["found/witnesses"]])
        points, outputs = np.hsplit(table, [len(saved["found/x"])])
        found = likeness(evaluate, points, outputs, _scale(saved))
        if found == Likeness.DIFFERENT:
            raise refusal(self.path, "belongs to another problem: the functions now have other values at its points")
        return found == Likeness.SAME

    def load(self, saved: Arrays, afresh: bool = False) -> None:
        """The limits stay this call's, so a spent run can be given more."""
        engine = self.engine
        account = engine.ledger.account[0]
        max_evals = account["max_evals"]
        target = account["target"]
        state = dict(self._state(saved))
        same_search = not afresh and str(saved.get("search")) == self._search()
        self._witnesses[:] = saved["found/witnesses"]
        if same_search and all(_fits(saved.get(name), state[name]) for name in state):
            for name, array in state.items():
                array[...] = saved[name]
            self.earlier = _minima_from(saved["found/earlier"])
        else:
            self._take_over(saved)
        account["max_evals"] = max_evals
        account["target"] = target
        if engine.status in PAUSED:
            engine.status = Status.TARGET if account["best"] <= target and account["violation"] == 0 else Status.RUNNING
        tally = engine.batch.tally[0]
        if tally["count"] - tally["collected"] > max(max_evals - account["evaluations"], 0):
            raise ValueError(f"max_evals is {max_evals}, less than the run in {str(self.path)!r} has already begun")

    def save(self, extra: Mapping[str, Any] | None = None) -> None:
        outcome = outcome_of(self.engine, self.earlier)
        variables = len(self.engine.space.x0)
        found = (
            *(outcome.x, outcome.violation, outcome.value, outcome.outputs, outcome.nfev, outcome.njev),
            np.column_stack([outcome.history.nfev, outcome.history.fun]),
            *(_minima_table(minima, variables) for minima in (outcome.minima, self.earlier)),
            np.reshape(self._witnesses, (-1, variables + len(outcome.outputs))),
        )
        arrays = {f"found/{name}": value for name, value in zip(FOUND, found, strict=True)}
        search = {"search": self._search(), "lanes": len(self.engine.search.requests.wanted), **dict(self._state())}
        search["status"] = int(self.engine.status)
        write_archive(self.path, {**self._problem(), **arrays, **search, **(extra or {})})

    def start_from_best(self) -> None:
        """For a search that has not begun."""
        space = self.engine.space
        space.x0[:] = self.engine.ledger.best_x
        restate(space)

    def _problem(self) -> Arrays:
        space = self.engine.space
        account = self.engine.ledger.account[0]
        bounds, integer = full_length(space)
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

    def _state(self, wanted: Collection[str] = ()) -> Iterator[tuple[str, NDArray[Any]]]:
        yield from arrays_in(self.engine.space, "engine/space")
        yield from arrays_in(self.engine.state, "engine", wanted)

    def _take_over(self, saved: Arrays) -> None:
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
        ledger.best_x[:] = saved["found/x"]
        self.start_from_best()
        self.earlier = [minimum for minimum in _minima_from(saved["found/minima"]) if minimum.hits]


def _fits(saved: NDArray[Any] | None, array: NDArray[Any]) -> bool:
    return saved is not None and saved.shape == array.shape and saved.dtype.descr == array.dtype.descr


def _minima_table(minima: list[Minimum], variables: int) -> Floats:
    """A row for each: value, hits, then x."""
    return np.array([np.concatenate([[value, hits], x]) for x, value, hits in minima]).reshape(-1, variables + 2)


def _minima_from(table: Floats) -> list[Minimum]:
    return [Minimum(row[2:], float(row[0]), int(row[1])) for row in table]


def _scale(saved: Arrays) -> Floats:
    """For each output, a change that matters: the run's typical gain. Constraints have absolute tolerances."""
    values = saved["found/history"][:, 1]
    values = values[np.isfinite(values)]
    gain = np.median(values) - values[-1] if len(values) else 0.0
    count, residuals, _ = saved["problem/outputs"]
    if residuals:
        return np.full(count, np.sqrt(gain) + np.abs(saved["found/outputs"]).max())
    return np.array([gain, *[1.0] * (count - 1)])
