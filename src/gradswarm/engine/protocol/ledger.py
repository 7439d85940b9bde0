"""The one gate for objective values: it ranks, counts and remembers the best of every point evaluated."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled, record_type
from gradswarm.engine.numerics.vectors import copy, dot
from gradswarm.engine.protocol.space import Space, to_scaled, to_user, user_value
from gradswarm.engine.protocol.status import Status

HISTORY = 512  # improvements remembered; every other one is dropped when there are more
FEASIBLE = 1e-7  # the violation of a constraint that counts as none, or less if a search finds that its units are small
NEAR_FENCE = 0.25  # of its distance from the start

Grade = tuple[float, float]
"""What points are ranked by, lowest first: the largest violation of a constraint, and then the value.

A feasible point's violation is 0. An infeasible one's value is infinite, and a point with no answer has both infinite.
"""
NO_ANSWER = (math.inf, math.inf)

NO_ABYSS, DOUBTED, EXCUSED = range(3)
"""What is known of points that gave -inf. Until the first is believed, they count as having no answer."""

ACCOUNT = record_type(
    status=np.int64,
    evaluations=np.int64,
    gradients=np.int64,
    max_evals=np.int64,
    target=np.float64,
    violation=np.float64,  # with `best`, the grade of the best point
    best=np.float64,
    improvements=np.int64,  # rows of the history in use
    residuals=np.bool_,  # the outputs are residuals; otherwise the objective, the equalities, then those held <= 0
    equalities=np.int64,
    noisy=np.bool_,  # some output is
    random=np.bool_,  # and differs from call to call
    estimated=np.bool_,  # so the best point is the search's to name, since the lowest value would be a lucky draw
    chosen=np.bool_,  # and its value is a model's, which was picked for being low and not measured afresh
    noise=np.float64,  # the standard deviation of one value of the objective, near the best point
    error=np.float64,  # and that of `best`
    holed=np.bool_,  # some point has had no answer
    abyss=np.int64,
    fenced=np.bool_,
)


class Ledger(NamedTuple):
    account: Records  # (1,)
    best_x: Floats  # (n,) in the user's coordinates
    best_outputs: Floats  # (m,)
    history: Floats  # (HISTORY, 2) evaluations so far, and the best value then, once a point is feasible
    tolerances: Floats  # (m,) the violation that counts as none. Once points are entered, it may only grow
    abyss_x: Floats  # (n,) the first point that gave -inf
    abyss_outputs: Floats  # (m,)
    fence: Floats  # (2, n) below and above which the function's arithmetic has broken down


def new_ledger(
    x0: Floats, max_evals: int, target: float = -np.inf, outputs: int = 1, residuals: bool = False, equalities: int = 0
) -> Ledger:
    account = np.zeros(1, ACCOUNT)
    account[["status", "max_evals", "target"]] = Status.RUNNING, max_evals, target
    account[["violation", "best"]] = NO_ANSWER
    account[["residuals", "equalities"]] = residuals, equalities
    return Ledger(
        account=account,
        best_x=x0.copy(),
        best_outputs=np.full(outputs, np.nan),
        history=np.zeros((HISTORY, 2)),
        tolerances=np.full(outputs, FEASIBLE),
        abyss_x=x0.copy(),
        abyss_outputs=np.full(outputs, np.nan),
        fence=np.full((len(x0), 2), [-np.inf, np.inf]).T.copy(),
    )


def best_point(ledger: Ledger, space: Space) -> Floats:
    """In scaled coordinates."""
    return to_scaled(space, ledger.best_x[space.free])


def largest_violation(outputs: Floats, equalities: int) -> float:
    return float(np.max([outputs[1:].max(initial=0.0), -outputs[1 : 1 + equalities].min(initial=0.0)])) + 0.0


@compiled
def violation(account: Record, k: int, output: float) -> float:
    return abs(output) if k <= account["equalities"] else max(output, 0.0)


@compiled
def grade_of(ledger: Ledger, outputs: Floats) -> Grade:
    account = ledger.account[0]
    value = 0.5 * dot(outputs, outputs) if account["residuals"] else outputs[0]
    if value != value:
        return NO_ANSWER
    worst = 0.0
    if not account["residuals"]:
        for k in range(1, len(outputs)):
            if outputs[k] != outputs[k]:
                return NO_ANSWER
            if violation(account, k, outputs[k]) > ledger.tolerances[k]:
                worst = max(worst, abs(outputs[k]))
    if worst > 0.0:
        return worst, math.inf
    return (0.0, value) if value < math.inf else NO_ANSWER


@compiled
def depth(grade: Grade) -> float:
    """The one number that tells apart points that are all feasible, or all infeasible."""
    return grade[0] if grade[0] > 0.0 else grade[1]


@compiled
def read_grade(pair: Floats) -> Grade:
    return pair[0], pair[1]


@compiled
def write_grade(pair: Floats, grade: Grade) -> None:
    pair[0], pair[1] = grade


@compiled
def best_grade(account: Record) -> Grade:
    return account["violation"], account["best"]


@compiled
def lead(ledger: Ledger, outputs: Floats, grade: Grade) -> None:
    """Notes that the point just written to `best_x` is the best."""
    account = ledger.account[0]
    history = ledger.history
    account["violation"], account["best"] = grade
    copy(ledger.best_outputs, outputs)
    if account["violation"] > 0.0:
        return
    if account["improvements"] == HISTORY:
        account["improvements"] = HISTORY // 2
        for row in range(HISTORY // 2):
            copy(history[row], history[2 * row])
    row = account["improvements"]
    history[row, 0] = account["evaluations"]
    history[row, 1] = account["best"]
    account["improvements"] += 1
    if account["best"] == -math.inf:
        account["status"] = Status.UNBOUNDED.value
    elif account["best"] <= account["target"] and not account["random"]:
        account["status"] = Status.TARGET.value


@compiled
def _doubt_abyss(ledger: Ledger, x: Floats, outputs: Floats) -> None:
    if ledger.account[0]["abyss"] == NO_ABYSS:
        ledger.account[0]["abyss"] = DOUBTED
        copy(ledger.abyss_x, x)
        copy(ledger.abyss_outputs, outputs)
    outputs[0] = math.nan


def believe_abyss(ledger: Ledger) -> None:
    ledger.best_x[:] = ledger.abyss_x
    lead(ledger, ledger.abyss_outputs, (0.0, -math.inf))


def fence_off(ledger: Ledger, space: Space, point: Floats, outputs: Floats, edge: Floats) -> None:
    """Makes a scaled `point` the best again. None beyond `edge` has an answer, in a variable where the two differ."""
    limits = to_user(space, edge[None])[0]
    below = space.free[edge < point]
    above = space.free[edge > point]
    ledger.fence[0, below] = limits[below]
    ledger.fence[1, above] = limits[above]
    ledger.account["fenced"] = True
    ledger.account["abyss"] = NO_ABYSS
    estimate(ledger, space, point, outputs)


def is_near_fence(ledger: Ledger, space: Space) -> bool:
    """Whether the best point is, as when the function really does fall that way."""
    return bool((abs(ledger.fence - ledger.best_x) < NEAR_FENCE * abs(ledger.fence - space.x0)).any())


@compiled
def _is_fenced_off(ledger: Ledger, x: Floats) -> bool:
    for i in range(len(x)):  # noqa: SIM110
        if not ledger.fence[0, i] <= x[i] <= ledger.fence[1, i]:
            return True
    return False


@compiled
def enter(ledger: Ledger, x: Floats, outputs: Floats) -> Grade:
    """Counts one evaluation. An objective that is not to be believed is overwritten with NaN."""
    if ledger.account[0]["fenced"] and _is_fenced_off(ledger, x):
        outputs[0] = math.nan
    grade = grade_of(ledger, outputs)
    if grade[1] == -math.inf:
        _doubt_abyss(ledger, x, outputs)
        grade = NO_ANSWER
    ledger.account[0]["evaluations"] += 1
    ledger.account[0]["holed"] |= grade[0] == math.inf
    if grade < best_grade(ledger.account[0]) and not ledger.account[0]["estimated"]:
        copy(ledger.best_x, x)
        lead(ledger, outputs, grade)
    return grade


@compiled
def estimate(ledger: Ledger, space: Space, point: Floats, outputs: Floats) -> None:
    """Names a scaled point as the best, with estimates of its outputs. The history forgets values that were luck."""
    account = ledger.account[0]
    account["chosen"] = True
    grade = grade_of(ledger, outputs)
    for i in range(len(point)):
        ledger.best_x[space.free[i]] = user_value(space, i, point[i])
    while account["improvements"] and ledger.history[account["improvements"] - 1, 1] <= grade[1]:
        account["improvements"] -= 1
    lead(ledger, outputs, grade)
