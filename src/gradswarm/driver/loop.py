"""The one loop that calls the objective."""

import contextlib
import contextvars
import math
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar

import numpy as np

from gradswarm.driver.callback import Callback
from gradswarm.driver.checkpoint import Checkpoint
from gradswarm.driver.controls import Controls
from gradswarm.driver.interrupts import Interrupts
from gradswarm.driver.outcome import Outcome, outcome_of
from gradswarm.driver.progress import QUIET_SECONDS, ProgressBar, someone_is_watching
from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.status import Status
from gradswarm.problem.evaluator import Answer, Evaluator

Result = TypeVar("Result")

ROUND_SECONDS = 0.1  # between looks at the progress bar and the checkpoint
_inside_a_run = contextvars.ContextVar("inside_a_run", default=False)


def drive(
    engine: Engine,
    evaluator: Evaluator,
    controls: Controls,
    report: Callable[[Outcome], Result],
    restore: Callable[[Floats], Any] = np.copy,
) -> Result:
    """Runs `engine` to its end and returns `report` of the outcome. `restore` gives a callback's x its structure.

    Ctrl-C ends the run like any limit, unless this run serves another's objective. Any other exception passes
    through, with the report so far as its `partial_result`.
    """
    nested = _inside_a_run.get()
    with contextlib.ExitStack() as stack:
        stack.callback(_inside_a_run.reset, _inside_a_run.set(True))
        stack.callback(evaluator.close)
        run = _Run(engine, controls, restore, nested)
        if run.checkpoint is not None:
            run.checkpoint.open(evaluator)
        answer = evaluator.bind(engine.batch)
        if run.checkpoint is not None:
            answer = run.checkpoint.watching(answer)
        stack.callback(run.close)
        try:
            with run.interrupts:
                run.loop(answer)
        except KeyboardInterrupt:
            run.end(Status.INTERRUPTED)
            if nested:
                raise
        except BaseException as error:
            run.end(Status.RAISED)
            with contextlib.suppress(Exception):  # nothing may hide the user's own exception
                vars(error)["partial_result"] = report(run.outcome())
            raise
    return report(run.outcome())


class _Run:
    def __init__(self, engine: Engine, controls: Controls, restore: Callable[[Floats], Any], nested: bool) -> None:
        self.engine = engine
        self.account = engine.ledger.account[0]
        self.interrupts = Interrupts(_Run.loop.__code__, self._wake)
        self.checkpoint = None if controls.checkpoint is None else Checkpoint(controls.checkpoint, engine)
        self.callback = None if controls.callback is None else Callback(controls.callback, engine.ledger, restore)
        self.bar = None
        if controls.progress or (controls.progress is None and not nested and someone_is_watching()):
            open_ended = self.account["target"] == -math.inf and controls.max_time is None
            delay = 0.0 if controls.progress else QUIET_SECONDS
            self.bar = ProgressBar(engine.ledger, controls.max_time, open_ended, delay)
        self.started = monotonic()
        self.deadline = self.started + (controls.max_time or math.inf)
        self.next_round = self.due = -math.inf

    def loop(self, answer: Answer) -> None:
        step = self.engine.step
        clock = monotonic
        tally = self.engine.batch.tally[0]
        row = int(tally["collected"])
        rows = int(tally["count"])  # a checkpoint may have left a batch half answered
        if row == rows and self.engine.status != Status.RUNNING:
            return
        try:
            while True:
                while row < rows:
                    if clock() >= self.due and self._attend(row):
                        return
                    row = answer(row, rows)
                row = rows = 0
                if not (rows := step()):
                    break
        finally:
            if row < rows:
                self.engine.cut_short(row)
        self.interrupts.deliver()
        if self.callback is not None:
            self.callback.wants_to_stop()

    def _attend(self, row: int) -> bool:
        """All that need not happen at each evaluation. Returns whether the run is to end before this row."""
        self.interrupts.deliver()
        if self.callback is not None and row == 0 and self.callback.wants_to_stop():
            return self.end(Status.CALLBACK)
        now = monotonic()
        if now >= self.next_round:
            if row:
                self.engine.cut_short(row)
            if now >= self.deadline and self.account["evaluations"]:
                return self.end(Status.MAX_TIME)
            if self.checkpoint is not None:
                self.checkpoint.save_if_due()
            if self.bar is not None:
                self.bar.show(now - self.started)
            self.next_round = min(now + ROUND_SECONDS, self.deadline)
            if self.callback is None and not self.interrupts.held:
                self.due = self.next_round
        return False

    def _wake(self) -> None:
        self.due = -math.inf

    def end(self, status: Status) -> bool:
        if self.engine.status == Status.RUNNING:
            self.engine.status = status
        return True

    def outcome(self) -> Outcome:
        return outcome_of(self.engine, () if self.checkpoint is None else self.checkpoint.earlier)

    def close(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.save_or_warn()
        if self.bar is not None:
            self.bar.close(monotonic() - self.started)
