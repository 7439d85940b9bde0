"""One call from start to end. All its stages share a budget, deadline, callback, Ctrl-C, progress and checkpoint."""

import contextlib
import contextvars
import math
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

import numpy as np

from gradswarm.driver.callback import Callback
from gradswarm.driver.checkpoint import Checkpoint
from gradswarm.driver.closing import closing_evaluations
from gradswarm.driver.controls import Controls
from gradswarm.driver.interrupts import Interrupts
from gradswarm.driver.outcome import Outcome, outcome_of
from gradswarm.driver.progress import Progress, progress_for
from gradswarm.engine.compiler.programs import seconds_compiling
from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger, enter
from gradswarm.engine.protocol.status import Status
from gradswarm.problem.evaluator import Answer, Evaluator

ROUND_SECONDS = 0.1  # between looks at the progress and the checkpoint
FEWEST_ROUNDS = 100  # within `max_time`
_inside_a_run = contextvars.ContextVar("inside_a_run", default=False)


class StoppedError(Exception):
    """A limit leaves no room for what was asked."""


class Run:
    """Enter it, then `drive` an engine for each stage, and `spend` for each evaluation made between them.

    Ctrl-C stops the run like any limit, unless the run serves another's objective. Any other exception passes
    through, with `report` of the search so far as its `partial_result`. `restore` gives a callback's x its structure.
    """

    def __init__(
        self,
        controls: Controls,
        max_evals: int,
        report: Callable[[Outcome], Any],
        restore: Callable[[Floats], Any] = np.copy,
    ) -> None:
        self.report = report
        self.evaluations = self.gradients = 0
        self.cause: Status | None = None  # the clock, the callback or Ctrl-C, once one has stopped the run
        self.started = monotonic()
        self.deadline = self.started + float(controls.max_time or math.inf)
        self._round = min(ROUND_SECONDS, float(controls.max_time or math.inf) / FEWEST_ROUNDS)
        self._closing = False  # the time that is left has been turned into a number of evaluations
        self._resumed = 0  # evaluations that a checkpoint held, which took none of this call's time
        self._compiling = seconds_compiling()  # which the clock leaves out
        self._limit = max_evals
        self._path = controls.checkpoint
        self._nested = _inside_a_run.get()
        self._interrupts = Interrupts(self._wake)
        self._callback = controls.callback
        self._restore = restore
        self._progress: Progress | None = progress_for(controls, max_evals, self._nested)
        self._search: Engine | None = None  # the last stage that was watched
        self._staged = True  # one stage holds the best point of the call
        self._whole: Ledger | None = None  # or else this may
        self._listener: Callback | None = None  # to that ledger
        self._checkpoint: Checkpoint | None = None  # of the stage under way
        self._native: Callable[[], int] | None = None  # for that stage's engine to sprint with, once it may
        self._next_round = self._due = -math.inf
        self._patient = True  # the deadline waits for a first evaluation, unless a worker may be stuck in it

    def __enter__(self) -> "Run":
        self._interrupts.install()
        self._token = _inside_a_run.set(True)
        return self

    def __exit__(self, *exception: object) -> None:
        _inside_a_run.reset(self._token)
        try:
            if self._progress is not None:
                self._show(self._progress.close)
        finally:
            self._interrupts.remove()
        with self.optional():
            self._interrupts.deliver()

    @property
    def left(self) -> int:
        return self._limit - self.evaluations

    @contextlib.contextmanager
    def keeping(self, evaluations: int) -> Iterator[None]:
        """Holds some of the budget back for later stages."""
        self._limit -= evaluations
        try:
            yield
        finally:
            self._limit += evaluations

    @contextlib.contextmanager
    def optional(self) -> Iterator[None]:
        """A limit or Ctrl-C skips the rest of the block."""
        try:
            yield
        except StoppedError:
            pass
        except KeyboardInterrupt:
            self._stop(Status.INTERRUPTED)
            if self._nested:
                raise

    def extend(self, share: float, seconds: float) -> None:
        """Gives a stopped run time to finish what it has: a share of the time spent, and at least `seconds`."""
        now = monotonic()
        self.deadline = now + max(share * (now - self.started), seconds)

    def watch(self, whole: Ledger | None) -> None:
        """From now on no stage is watched or saved. The user sees this ledger, which the caller keeps."""
        self._staged = False
        self._whole = whole
        self._listener = None if self._callback is None or whole is None else Callback(self._callback, whole, np.copy)

    def spend(self, evaluations: int) -> None:
        if evaluations > self.left or self._is_over():
            raise StoppedError
        self.evaluations += evaluations

    def drive(self, engine: Engine, evaluator: Evaluator, watched: bool = True) -> Outcome:
        """Runs one stage to its end. The user sees the best point of a `watched` one, and the first is saved."""
        account = engine.ledger.account[0]
        account["max_evals"] = max(self._limit, self.evaluations)
        account["evaluations"] += self.evaluations
        account["gradients"] += self.gradients
        self._patient = not evaluator.waits
        checkpoint = None
        if watched and self._staged:
            self._search = engine
            checkpoint = None if self._path is None else Checkpoint(self._path, engine)
            self._path = None
        with contextlib.closing(evaluator), self.optional():
            if checkpoint is not None:
                checkpoint.open(evaluator)
            self._checkpoint = checkpoint
            try:
                answer = evaluator.bind(engine.batch)
                self._native = evaluator.native
                self._loop(engine, answer if checkpoint is None else checkpoint.watching(answer))
            except (Exception, SystemExit) as error:
                _end(engine, Status.RAISED)
                with contextlib.suppress(Exception):  # nothing may hide the user's own exception
                    vars(error)["partial_result"] = self.report(outcome_of(self._search or engine, self._earlier()))
                raise
            finally:
                if checkpoint is not None:
                    checkpoint.save_or_warn()
            for row in evaluator.fill_early(engine.batch):  # after saving, since a resumed run repeats them in order
                enter(engine.ledger, engine.batch.points[row], engine.batch.outputs[row])
        _end(engine, self.cause or Status.INTERRUPTED)
        outcome = outcome_of(engine, self._earlier())
        self.evaluations = outcome.nfev
        self.gradients = outcome.njev
        self._checkpoint = None
        return outcome

    def _earlier(self) -> Any:
        return () if self._checkpoint is None else self._checkpoint.earlier

    def _loop(self, engine: Engine, answer: Answer) -> None:
        step = engine.step
        clock = monotonic
        callback = None
        if self._callback is not None and engine is self._search:
            callback = Callback(self._callback, engine.ledger, self._restore)
        tally = engine.batch.tally[0]
        collected = engine.batch.tally["collected"].data
        row = collected[0]
        rows = int(tally["count"])  # a checkpoint may have left a batch half answered
        if row == rows and engine.status != Status.RUNNING:
            return
        self._wake()
        self._resumed = int(engine.ledger.account["evaluations"][0]) - self.evaluations
        try:
            while True:
                while row < rows:
                    if clock() >= self._due and self._attend(engine, row, callback):
                        return
                    row = answer(row, rows)
                row = rows = 0
                if not (rows := step()):
                    break
                row = collected[0]
        finally:
            if row < rows:
                engine.cut_short(row)
        if self._closing and engine.status == Status.MAX_EVALS:
            engine.status = Status.MAX_TIME
            self._stop(Status.MAX_TIME)
        if callback is not None:
            callback.wants_to_stop()

    def _attend(self, engine: Engine, row: int, callback: Callback | None) -> bool:
        """All that need not happen at each evaluation. Returns whether the stage is to end before this row."""
        if callback is not None and row == 0 and callback.wants_to_stop():
            self._stop(Status.CALLBACK)
        if monotonic() >= self._next_round:
            if row:
                engine.cut_short(row)
            if self._checkpoint is not None:
                self._checkpoint.save_if_due()
            self.evaluations = int(engine.ledger.account["evaluations"][0])
            if engine.ledger.account["random"][0] and math.isfinite(self.deadline) and not self._closing:
                self._close_if_late(engine)
        if callback is None:
            self._due = self._next_round
            if self._native is not None and (self._checkpoint is None or self._checkpoint.witnessed):
                engine.sprint_with(self._native)
                self._native = None
        return self._is_over()

    def _close_if_late(self, engine: Engine) -> None:
        now = monotonic()
        more = closing_evaluations(now - self.started, self.deadline - now, self.evaluations - self._resumed)
        if more is not None:
            tally = engine.batch.tally[0]
            budget = self.evaluations + max(more, int(tally["count"] - tally["collected"]))
            self._closing = budget < self._limit
            engine.ledger.account["max_evals"] = min(budget, self._limit)

    def _is_over(self) -> bool:
        self._interrupts.deliver()
        if self._listener is not None and self._whole is not None and self.cause is None:
            self._whole.account["evaluations"] = self.evaluations
            if self._listener.wants_to_stop():
                self._stop(Status.CALLBACK)
        if compiling := seconds_compiling() - self._compiling:
            self._compiling = seconds_compiling()
            self.started += compiling
            self.deadline += compiling
        now = monotonic()
        if now >= self.deadline and (self.evaluations or self.cause is not None or not self._patient):
            self._stop(Status.MAX_TIME)
            return True
        if now >= self._next_round:
            self._next_round = min(now + self._round, self.deadline)
            if self._progress is not None:
                self._show(self._progress.show)
        return False

    def _show(self, show: Callable[..., None]) -> None:
        show(self._whole if self._search is None else self._search.ledger, self.evaluations, monotonic() - self.started)

    def _wake(self) -> None:
        self._due = -math.inf

    def _stop(self, cause: Status) -> None:
        self.cause = self.cause or cause
        self.deadline = -math.inf


def _end(engine: Engine, status: Status) -> None:
    if engine.status == Status.RUNNING:
        engine.status = status
