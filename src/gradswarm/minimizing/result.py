"""The result of `minimize`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from gradswarm.driver.outcome import Outcome
from gradswarm.driver.verdict import succeeded, verdict
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import largest_violation
from gradswarm.engine.protocol.status import Status
from gradswarm.problem.constraints.rows import Rows

MINIMA_SHOWN = 4
VARIANCE_STOP = "The best position stopped varying. This method makes one start, and does not polish its result."


class MinimizeResult(OptimizeResult):
    """SciPy's `OptimizeResult`, with the minima that the run found and how it got there.

    Attributes:
        x, fun: The best point evaluated, in the structure of `x0`, and its value. For a random function, `x` is
            the lowest point of a regressed model, and `fun` the mean of fresh evaluations there.
        noise, fun_error: The standard deviation of one value near `x`, and the standard error of `fun`. Both are 0 for
            an exact function.
        jac: The gradient at `x`, as a flat array. It is NaN for integers and pinned variables, and unless `status` is 0
            or 11.
        hess_inv: With `hess_inv=True`, the inverse Hessian at `x`. It is NaN where it could not be measured.
        success: The target was reached, or independent starts agree on a feasible point that passed its check.
        status, message: Why the run ended, as a number and in words.
        nfev, njev, nit: Points evaluated, gradients used and descents begun.
        minima: The distinct minima, best first. Each has `x`, `fun` and `hits`, the number of independent starts
            that reached it. The first is the best point, with no hits if the run ended during its descent. There are
            none if the function has a pole, or no lower limit.
        starts, agreed: The independent starts made, and how many of them reached the best value.
        history: A record array of `nfev` and `fun` at each improvement, thinned to at most 512 rows.
        failures: The calls that raised or were given up, if any were or with `catch` or `eval_timeout`. They count in
            `nfev` too.
        maxcv, constr_violation: With constraints, their largest violation at `x`. `minima` and `history` then hold
            only feasible points.
    """

    def __repr__(self) -> str:
        values = [f"{minimum.fun:.9g}" for minimum in self.minima[:MINIMA_SHOWN]]
        more = ", ..." if len(self.minima) > MINIMA_SHOWN else ""
        hidden = ("history", "constr_violation", "jac", *(() if self.noise else ("noise", "fun_error")))
        shown = {name: value for name, value in self.items() if name not in hidden}
        shown["minima"] = f"{len(self.minima)} distinct" + (f": {', '.join(values)}{more}" if values else "")
        with np.printoptions(threshold=12, edgeitems=3):
            lines = [f"{name:>9}: {value}".replace("\n", "\n" + " " * 11) for name, value in shown.items()]
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise show a dict


def report(outcome: Outcome, restore: Callable[[Floats], Any], method: str, rows: Rows | None) -> MinimizeResult:
    variance_stop = method == "deng-fan" and outcome.status == Status.CONVERGED
    minima = [] if outcome.status in (Status.UNBOUNDED, Status.NOT_A_MINIMUM) else outcome.minima
    result = MinimizeResult(
        message=VARIANCE_STOP if variance_stop else verdict(outcome),
        success=succeeded(outcome),
        status=int(outcome.status),
        fun=float(outcome.outputs[0]),
        fun_error=outcome.error,
        noise=outcome.noise,
        x=restore(outcome.x),
        jac=outcome.gradient,
        nfev=outcome.nfev,
        njev=outcome.njev,
        nit=outcome.descents,
        starts=max(outcome.starts, outcome.agreed),
        agreed=outcome.agreed,
        minima=[OptimizeResult(x=restore(x), fun=value, hits=hits) for x, value, hits in minima],
        history=outcome.history,
    )
    if rows is not None:
        result.maxcv = result.constr_violation = largest_violation(outcome.outputs, rows.equalities)
    if rows is not None and 0.0 < outcome.violation < np.inf:
        misses = np.where(np.arange(rows.outputs) <= rows.equalities, np.abs(outcome.outputs), outcome.outputs)[1:]
        worst = 1 + int(np.abs(misses - outcome.violation).argmin())  # a larger one may be within tolerance
        result.message += "" if result.status == Status.INFEASIBLE else " No point met the constraints."
        result.message += f" At the nearest, the worst is {rows.describe(worst, outcome.outputs[worst])}."
    return result
