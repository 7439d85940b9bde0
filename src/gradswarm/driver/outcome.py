"""The facts of a run, in the user's coordinates. An entry point words them as its result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import NO_ABYSS
from gradswarm.engine.protocol.space import Space, to_scaled, to_user
from gradswarm.engine.protocol.status import Status

SAME_PLACE = 1e-3  # in scaled coordinates
HISTORY = np.dtype([("nfev", np.int64), ("fun", np.float64)])

WINNERS_CURSE = 2.5  # times a model's standard error, which covers the luck of the lowest of many such estimates


class Minimum(NamedTuple):
    x: Floats
    value: float
    hits: int  # independent starts that reached it


class Outcome(NamedTuple):
    status: Status
    x: Floats  # (n,) the best point evaluated
    violation: float  # of a constraint there, beyond its tolerance; infinite if no point had an answer
    value: float  # the objective, or half the sum of squares; infinite unless the violation is 0
    outputs: Floats  # (m,) what the function returned there
    gradient: Floats  # (n,) there; NaN where it is not known
    noisy: bool  # some output is
    random: bool  # and differs from call to call, so that `value` and `outputs` are estimates
    noise: float  # the standard deviation of one value of the objective
    error: float  # and that of `value`
    underflowed: bool  # some points gave -inf, and were taken to have no answer
    fenced: bool  # and so was far ground whose values were rounding errors
    nfev: int
    njev: int
    history: np.recarray[Any, Any]  # `nfev` and `fun` at each improvement
    minima: list[Minimum]  # best first, and the first is the best point
    starts: int
    agreed: int  # starts that ended as low as the best minimum, at it or at a copy of it
    descents: int


def outcome_of(engine: Engine, earlier: Sequence[Minimum] = ()) -> Outcome:
    """`earlier` holds minima from a checkpoint whose search could not be continued."""
    ledger = engine.ledger
    findings = engine.search.findings()
    account = ledger.account[0]
    history = np.empty(account["improvements"], HISTORY)
    history["nfev"], history["fun"] = ledger.history[: len(history)].T
    points = to_user(engine.space, findings.points)
    minima = list(map(Minimum, points, findings.values.tolist(), findings.hits.tolist()))
    minima += [old for old in earlier if not any(_together(old, new, engine.space) for new in minima)]
    minima.sort(key=lambda minimum: minimum.value)
    best = Minimum(ledger.best_x.copy(), float(account["best"]), int(engine.status == Status.TARGET))
    minima = _led_by(best, minima, engine) if np.isfinite(best.value) else minima
    hits = minima[0].hits if minima else 0
    gradient = np.full(len(best.x), np.nan)
    if findings.gradient is not None:
        space = engine.space
        gradient[space.free] = findings.gradient / space.scale / np.where(space.logarithmic, best.x[space.free], 1.0)
    return Outcome(
        status=engine.status,
        x=best.x,
        violation=float(account["violation"]),
        value=best.value,
        outputs=ledger.best_outputs.copy(),
        gradient=gradient,
        noisy=bool(account["noisy"]),
        random=bool(account["random"]),
        noise=float(account["noise"]),
        error=float(account["error"]) * (WINNERS_CURSE if account["chosen"] else 1.0),
        underflowed=bool(account["abyss"] != NO_ABYSS and best.value > -np.inf),
        fenced=bool(account["fenced"]),
        nfev=int(account["evaluations"]),
        njev=int(account["gradients"]),
        history=history.view(np.recarray),
        minima=minima,
        starts=int(findings.starts),
        agreed=hits and int(findings.agreed or hits),
        descents=int(findings.descents),
    )


def _together(one: Minimum, other: Minimum, space: Space) -> bool:
    here, there = to_scaled(space, np.array([one.x, other.x])[:, space.free])
    return bool((np.abs(here - there) <= SAME_PLACE * np.maximum(1.0, np.abs(here))).all())


def _led_by(best: Minimum, minima: list[Minimum], engine: Engine) -> list[Minimum]:
    """The best point stands for the minimum that it lies at. If its descent was cut short, it is a new entry."""
    hits = minima[0].hits if minima else 0
    for index, minimum in enumerate(minima):
        if _together(best, minimum, engine.space):
            return [best._replace(hits=minimum.hits), *minima[:index], *minima[index + 1 :]]
    tie = np.sqrt(engine.search.requests.precision[0]) * abs(best.value) + 4.0 * engine.ledger.account["noise"][0]
    if minima and (engine.status == Status.CONVERGED or minima[0].value - best.value <= tie):
        return [best._replace(hits=hits), *minima[1:]]  # a symmetric copy, or another point of a flat valley
    return [best, *minima]
