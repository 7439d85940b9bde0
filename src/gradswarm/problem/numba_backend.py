"""Evaluates a function that Numba has compiled, with no Python between its calls, on one thread or several."""

import copy
import math
import numbers
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from gradswarm.engine.compiler.foreign import Foreign, foreign, may_run_in_threads
from gradswarm.engine.numerics.compiled import bind, ready
from gradswarm.engine.protocol import invoking
from gradswarm.engine.protocol.crew import LENGTH, REACHED, assist, finished_rows, lead, new_crew
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.problem.calls import JAC, shaped
from gradswarm.problem.evaluator import Answer, Evaluator, Objective, gradients_from
from gradswarm.problem.failures import Failures, caught, unguarded

SLICE = 0.01  # seconds, after which the driver gets to look at its limits
NAP = 2e-4  # seconds, for a thread that has nothing to do
ENTRIES: dict[Gradients, Callable[..., bool]] = {
    Gradients.DIFFERENCES: invoking.value_alone,
    Gradients.SEPARATE: invoking.value_then_gradient,
    Gradients.JOINT: invoking.value_with_gradient,
}


def numba_evaluator(objective: Objective, workers: Any) -> Evaluator | None:
    """None unless `fun`, and any `jac`, are compiled, take and return plain types, and may run in this process."""
    workers = 1 if workers is None else workers
    counted = isinstance(workers, numbers.Integral) and (int(workers) > 0 or workers == -1)
    if not counted or objective.vectorized or objective.residuals or objective.failures.eval_timeout:
        return None
    jac = objective.jac if callable(objective.jac) else bool(objective.jac == 1)
    functions = [objective.fun, jac] if callable(jac) else [objective.fun]
    callees = [callee for function in functions if (callee := foreign(unguarded(function), objective.args))]
    returned = [_form(callee.returns) for callee in callees]
    if returned != ([0, 1] if callable(jac) else [(0, 1)] if jac else [0]):
        return None
    if workers != 1 and not may_run_in_threads():
        return None
    return Threads(callees, gradients_from(jac), _cores() if workers == -1 else int(workers), objective.failures)


def _form(example: Any) -> Any:
    return tuple(map(_form, example)) if isinstance(example, tuple) else example.ndim


def _cores() -> int:
    import loky  # only when there are to be threads

    return int(loky.cpu_count())


class Threads(Evaluator):
    """The driver's own thread is the first. Each other has its own copy of `args`, as a process would."""

    def __init__(self, callees: list[Foreign], gradients: Gradients, workers: int, failures: Failures) -> None:
        self.gradients = gradients
        self.workers = workers
        self._callees = callees
        self._failures = failures
        self._threads: list[threading.Thread] = []

    def bind(self, batch: Batch) -> Answer:
        self.close()
        self._crew = crew = new_crew(1 if self.workers == 1 else min(self.workers, _cores()))
        self._batch = batch
        self._errors: dict[int, BaseException] = {}
        self._closed = threading.Event()
        mine, *others = map(self._evaluation, range(len(crew.hands)))
        self.native = bind(lead, crew, batch.tally, mine)
        assists = [bind(assist, crew, thread, evaluation) for thread, evaluation in enumerate(others, 1)]
        self._lead = ready(self.native)
        self._start(lambda: crew.paused.fill(1), SLICE)
        for each in assists:
            self._start(ready(each), NAP)
        return self._answer

    def _evaluation(self, thread: int) -> Callable[[], bool]:
        args = [callee.args for callee in self._callees]
        if thread:
            args = copy.deepcopy(args, {id(array): array for array in _frozen(args)})
        x = np.zeros(self._batch.points.shape[1] + 32)[16:-16]  # clear of other threads' lines of the cache
        callees = [
            invoking.Callee(callee.address, callee.returns, x, own, id(self._errors))
            for callee, own in zip(self._callees, args, strict=True)
        ]
        return bind(ENTRIES[self.gradients], self._batch, self._crew.hands[thread], *callees)

    def _start(self, act: Callable[[], Any], seconds: float) -> None:
        def repeat() -> None:
            while not self._closed.wait(seconds):
                act()

        self._threads.append(threading.Thread(target=repeat, name="gradswarm", daemon=True))
        self._threads[-1].start()

    def _answer(self, first: int, count: int) -> int:
        crew = self._crew
        if first in self._errors and not isinstance(self._errors[first], self._failures.catch):
            raise self._errors[first]
        crew.paused[0] = min(self._errors, default=math.inf) <= crew.issued[REACHED]  # no call follows a failure
        reached = self._lead()
        if reached == count:
            return count
        if crew.failed[0]:
            return max(first, min([crew.issued[REACHED], count - 1, *self._forgive()]))
        if reached <= first:
            time.sleep(NAP)
        return max(first, reached)

    def _forgive(self) -> list[int]:
        """Counts the failures that `catch` names. Returns the rows of the others."""
        self._crew.failed[0] = 0
        if length := self._crew.hands[:, LENGTH].max():
            shaped(np.zeros(length - 1), self._batch.jacobians.shape[1:], JAC)  # raises
        for row in sorted(self._errors):
            if isinstance(self._errors[row], self._failures.catch):
                self._failures.note(caught(self._errors.pop(row)))
            else:
                self._crew.failed[0] = 1
        return list(self._errors)

    def fill_early(self, batch: Batch) -> list[int]:
        self.close()
        return sorted(
            row for row in finished_rows(self._crew) - set(self._forgive()) if row >= batch.tally["collected"]
        )

    def close(self) -> None:
        """Waits for the calls under way, which nothing can stop."""
        if self._threads:
            self._crew.dismissed[0] = 1
            self._closed.set()
        while self._threads:
            self._threads.pop().join()


def _frozen(tree: Any) -> list[Any]:
    if isinstance(tree, list | tuple):
        return [array for branch in tree for array in _frozen(branch)]
    return [tree] if isinstance(tree, np.ndarray) and not tree.flags.writeable else []
