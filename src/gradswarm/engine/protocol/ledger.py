"""The one gate for objective values: it ranks, counts and remembers the best of every point evaluated."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled, record_type
from gradswarm.engine.numerics.vectors import copy, dot
from gradswarm.engine.protocol.status import Status

HISTORY = 512  # improvements remembered; every other one is dropped when there are more
FEASIBLE = 1e-7  # the violation of a constraint that counts as none, or less if a search finds that its units are small
INFEASIBLE = 1e200  # an infeasible point's value is its violation times this, so it ranks behind every feasible one
LEAST_INFEASIBLE = 1e150  # and never less than this

ACCOUNT = record_type(
    status=np.int64,
    evaluations=np.int64,
    gradients=np.int64,
    max_evals=np.int64,
    target=np.float64,
    best=np.float64,
    improvements=np.int64,  # rows of the history in use
    residuals=np.bool_,  # the outputs are residuals; otherwise the objective, the equalities, then those held <= 0
    equalities=np.int64,
)


class Ledger(NamedTuple):
    account: Records  # (1,)
    best_x: Floats  # (n,) in the user's coordinates
    best_outputs: Floats  # (m,)
    history: Floats  # (HISTORY, 2) evaluations so far, and the best value then
    tolerances: Floats  # (m,) the violation that counts as none. Once points are entered, it may only grow


def new_ledger(
    x0: Floats, max_evals: int, target: float = -np.inf, outputs: int = 1, residuals: bool = False, equalities: int = 0
) -> Ledger:
    account = np.array([(Status.RUNNING, 0, 0, max_evals, target, np.inf, 0, residuals, equalities)], ACCOUNT)
    return Ledger(account, x0.copy(), np.full(outputs, np.nan), np.zeros((HISTORY, 2)), np.full(outputs, FEASIBLE))


def largest_violation(outputs: Floats, equalities: int) -> float:
    return float(np.max([outputs[1:].max(initial=0.0), -outputs[1 : 1 + equalities].min(initial=0.0)])) + 0.0


@compiled
def violation(account: Record, k: int, output: float) -> float:
    return abs(output) if k <= account["equalities"] else max(output, 0.0)


@compiled
def value_of(ledger: Ledger, outputs: Floats) -> float:
    """The one number by which points are ranked."""
    if ledger.account[0]["residuals"]:
        cost = 0.5 * dot(outputs, outputs)
        return cost if cost == cost else math.inf
    worst = 0.0
    for k in range(len(outputs)):
        if outputs[k] != outputs[k]:
            return math.inf
        if k > 0 and violation(ledger.account[0], k, outputs[k]) > ledger.tolerances[k]:
            worst = max(worst, abs(outputs[k]))
    return outputs[0] if worst == 0.0 else max(INFEASIBLE * worst, LEAST_INFEASIBLE)


@compiled
def lead(ledger: Ledger, outputs: Floats, value: float) -> None:
    """Notes that the point just written to `best_x` is the best."""
    account = ledger.account[0]
    history = ledger.history
    account["best"] = value
    copy(ledger.best_outputs, outputs)
    if account["improvements"] == HISTORY:
        account["improvements"] = HISTORY // 2
        for row in range(HISTORY // 2):
            copy(history[row], history[2 * row])
    row = account["improvements"]
    history[row, 0] = account["evaluations"]
    history[row, 1] = value
    account["improvements"] += 1
    if value == -math.inf:
        account["status"] = Status.UNBOUNDED.value
    elif value <= account["target"]:
        account["status"] = Status.TARGET.value


@compiled
def enter(ledger: Ledger, x: Floats, outputs: Floats) -> float:
    """Counts one evaluation and returns its value."""
    value = value_of(ledger, outputs)
    ledger.account[0]["evaluations"] += 1
    if value < ledger.account[0]["best"]:
        copy(ledger.best_x, x)
        lead(ledger, outputs, value)
    return value
