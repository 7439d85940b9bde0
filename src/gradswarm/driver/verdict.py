"""Says why a run ended, with the evidence and the way forward."""

import math

from gradswarm.driver.outcome import Outcome
from gradswarm.engine.protocol.status import Status

_CAUSES = {
    Status.RUNNING: "Still running",
    Status.CONVERGED: "Stopped because more search is unlikely to pay",
    Status.TARGET: "Reached the target",
    Status.MAX_EVALS: "Used all {nfev:,} evaluations that max_evals allows, so a lower point may exist",
    Status.MAX_TIME: "Used all the time that max_time allows, so a lower point may exist",
    Status.CALLBACK: "Stopped by the callback",
    Status.INTERRUPTED: "Interrupted; this is the best point so far",
    Status.NOT_FINITE: "Found nowhere to descend from",
    Status.UNBOUNDED: "The function keeps falling, and appears to be unbounded below; check its sign, or give bounds",
    Status.WRONG_GRADIENT: "The gradient disagrees with the function's values; check jac, or leave it out",
    Status.INFEASIBLE: "Found no point that meets the constraints",
    Status.RAISED: "An exception ended the run; this is the best point before it",
    Status.UNCONFIRMED: "Unconfirmed: too few starts agree, so a lower point may exist; try another rng, or bounds",
    Status.NOT_A_MINIMUM: "The best point is no minimum: the function has a pole there, or goes on falling from it",
    Status.AT_EDGE: (
        "The best point is pressed against points where the function fails, or gives NaN or inf, so it is no minimum; "
        "if that edge is meant, state it as a bound or a constraint"
    ),
}
_UNDERFLOW = " Points that gave -inf, as the logarithm of an underflow does, were left out."
_FENCED = " Far ground was left out, since its low values were only rounding errors."
_BESIDE_THE_POINT = (  # how many starts agreed
    Status.TARGET, Status.UNBOUNDED, Status.WRONG_GRADIENT, Status.INFEASIBLE, Status.NOT_A_MINIMUM, Status.AT_EDGE,
)  # fmt: skip


def succeeded(outcome: Outcome) -> bool:
    return outcome.status in (Status.CONVERGED, Status.TARGET) and math.isfinite(outcome.value)


def verdict(outcome: Outcome) -> str:
    return _cause(outcome) + _noise(outcome) + _UNDERFLOW * outcome.underflowed + _FENCED * outcome.fenced


def _noise(outcome: Outcome) -> str:
    if not outcome.noisy:
        return ""
    if not outcome.noise:
        return " The constraints are noisy."
    if outcome.random:
        return (
            f" The function is noisy: its values vary at random by {outcome.noise:.2g}, so fun is an estimate, "
            f"with a standard error of {outcome.error:.2g}."
        )
    return (
        f" The function is noisy or moves in steps: it is rough by about {outcome.noise:.2g}, but the same at each "
        "call, so fun is its own value at x."
    )


def cause_of(status: Status, nfev: int = 0) -> str:
    return _CAUSES[status].format(nfev=nfev)


def _cause(outcome: Outcome) -> str:
    cause = cause_of(outcome.status, outcome.nfev)
    agreed = outcome.agreed
    if outcome.violation == math.inf and outcome.nfev:
        return f"{cause}. No value was finite: the function gave NaN or inf at all {outcome.nfev:,} points tried."
    if not agreed or outcome.status in _BESIDE_THE_POINT:
        return f"{cause}."
    starts = max(outcome.starts, agreed)
    return f"{cause}. {agreed} of {starts} independent start{'s' * (starts > 1)} reached this value."
