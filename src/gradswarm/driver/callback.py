"""Calls the user's callback as SciPy would."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from gradswarm.engine.compiled import Floats
from gradswarm.engine.ledger import Ledger, largest_violation

LONGEST_SILENCE = 100  # evaluations; so that a callback can end a run that has stopped improving


class Callback:
    def __init__(self, callback: Callable[..., Any], ledger: Ledger, restore: Callable[[Floats], Any]) -> None:
        self._callback, self._ledger, self._restore = callback, ledger, restore
        self._best, self._evaluations = ledger.account["best"].data, ledger.account["evaluations"].data
        self._shown, self._due = math.inf, LONGEST_SILENCE
        try:
            self._wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}
        except ValueError:  # a built-in with no signature
            self._wants_result = False

    def wants_to_stop(self) -> bool:
        """Shows the callback the best point, if that has improved or a while has passed."""
        if self._best[0] >= self._shown and self._evaluations[0] < self._due:
            return False
        self._shown, self._due = self._best[0], self._evaluations[0] + LONGEST_SILENCE
        x = self._restore(self._ledger.best_x)
        try:
            reply = self._callback(intermediate_result=self._so_far(x)) if self._wants_result else self._callback(x)
        except StopIteration:
            return True
        return reply is True or reply is np.True_

    def _so_far(self, x: Any) -> OptimizeResult:
        outputs, nfev = self._ledger.best_outputs, self._evaluations[0]
        if self._ledger.account["residuals"][0]:
            return OptimizeResult(x=x, fun=outputs.copy(), cost=self._best[0], nfev=nfev)
        result = OptimizeResult(x=x, fun=float(outputs[0]), nfev=nfev)
        if len(outputs) > 1:
            result.maxcv = result.constr_violation = largest_violation(outputs, self._ledger.account["equalities"][0])
        return result
