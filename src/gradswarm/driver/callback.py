"""Calls the user's callback as SciPy would."""

import inspect
from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import NO_ANSWER, Ledger, largest_violation

LONGEST_SILENCE = 100  # evaluations; so that a callback can end a run that has stopped improving


def _form_of(callback: Callable[..., Any]) -> str:
    """Which of the forms that `scipy.optimize.minimize` knows it has: "x", "result", or trust-constr's "state"."""
    try:
        parameters = inspect.signature(callback).parameters
    except ValueError:  # a built-in with no signature
        return "x"
    if set(parameters) == {"intermediate_result"}:
        return "result"
    plain = [each for each in parameters.values() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    required = [each.name for each in plain if each.default is each.empty]
    if len(required) > 2 or "convergence" in required or not parameters:
        raise TypeError(f"callback takes ({', '.join(required)}): write it to take (x), or (intermediate_result)")
    return "state" if len(required) == 2 else "x"


class Callback:
    def __init__(self, callback: Callable[..., Any], ledger: Ledger, restore: Callable[[Floats], Any]) -> None:
        self._callback = callback
        self._ledger = ledger
        self._restore = restore
        self._violation = ledger.account["violation"].data
        self._best = ledger.account["best"].data
        self._evaluations = ledger.account["evaluations"].data
        self._shown = NO_ANSWER
        self._due = LONGEST_SILENCE
        self._form = _form_of(callback)
        self._calls = 0

    def wants_to_stop(self) -> bool:
        """Shows the callback the best point, if that has improved or a while has passed."""
        grade = self._violation[0], self._best[0]
        if grade >= self._shown and self._evaluations[0] < self._due:
            return False
        self._shown = grade
        self._due = self._evaluations[0] + LONGEST_SILENCE
        self._calls += 1
        x = self._restore(self._ledger.best_x)
        try:
            if self._form == "result":
                reply = self._callback(intermediate_result=self._so_far(x))
            else:
                reply = self._callback(x, self._so_far(x)) if self._form == "state" else self._callback(x)
        except StopIteration:
            return True
        return (reply.item() if getattr(reply, "ndim", None) == 0 else reply) is True  # NumPy's, JAX's or torch's too

    def _so_far(self, x: Any) -> OptimizeResult:
        outputs = self._ledger.best_outputs
        nfev = self._evaluations[0]
        if self._ledger.account["residuals"][0]:
            return OptimizeResult(x=x, fun=outputs.copy(), cost=self._best[0], nfev=nfev, nit=self._calls)
        result = OptimizeResult(x=x, fun=float(outputs[0]), nfev=nfev, nit=self._calls)
        if len(outputs) > 1:
            result.maxcv = result.constr_violation = largest_violation(outputs, self._ledger.account["equalities"][0])
        return result
