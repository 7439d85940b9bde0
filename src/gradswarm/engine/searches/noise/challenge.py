"""Gives the lowest samples of a random function a last chance against the answer.

A model that takes ripples for noise finds the bottom of their mean, which may lie well above a trough that was seen.
"""

import math

import numpy as np

from gradswarm.engine.descents.regression.state import Samples
from gradswarm.engine.numerics.compiled import Integers, Record, record_type
from gradswarm.engine.protocol.ledger import Ledger, best_point, estimate
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space

COST = 3  # evaluations in a bout: two of the sample, and one of the answer
MOST_BOUTS = 6
LUCK = 2.0  # times the noise, by which the sample must have led
SURE = 2.5  # standard errors, by which it must lead in the bouts,
LIKELY = 1.2  # or after the last of them
ROUT = 2.0  # times the noise; such a lead shows that the descents have smoothed over a trough,
TRIFLE = 1e-3  # unless it is below this share of the fall so far

BOUTS = record_type(held=np.int64, challenger=np.float64, holder=np.float64)  # the means of their fresh values

UNDECIDED, DECIDED, ROUTED = range(3)


def _standing(samples: Samples, space: Space, ledger: Ledger) -> float:
    """The answer's value: the model's, or that which its descent landed on if that is higher."""
    last = (samples.records[0]["stored"] - 1) % len(samples.repeats)
    landed = np.allclose(samples.points[last], best_point(ledger, space), rtol=1e-12, atol=1e-12)
    return float(max(ledger.account[0]["best"], samples.outputs[last, 0] if landed else -math.inf))


def is_possible(samples: Samples, requests: Requests) -> bool:
    return len(samples.noise) == 1 and samples.lows.min() < math.inf and requests.points.shape[1] >= COST


def screen(samples: Samples, requests: Requests) -> None:
    """Asks for each of the lowest samples again, since most of them owe their place to luck."""
    slots = _screened(samples, requests)
    requests.points[0, : len(slots)] = samples.low_points[slots]
    requests.wanted[0] = len(slots)


def _screened(samples: Samples, requests: Requests) -> Integers:
    return samples.lows.argsort()[: min(requests.points.shape[1], np.isfinite(samples.lows).sum())]


def take_screening(samples: Samples, requests: Requests) -> None:
    slots = _screened(samples, requests)
    samples.lows[:] = math.inf
    samples.lows[slots] = np.nan_to_num(requests.all_outputs[0, : len(slots), 0], nan=math.inf, posinf=math.inf)
    requests.wanted[0] = 0


def has_challenger(samples: Samples, space: Space, ledger: Ledger) -> bool:
    return bool(samples.lows.min() + LUCK * ledger.account[0]["noise"] < _standing(samples, space, ledger))


def issue(samples: Samples, requests: Requests, space: Space, ledger: Ledger) -> None:
    requests.points[0, : COST - 1] = samples.low_points[samples.lows.argmin()]
    requests.points[0, COST - 1] = best_point(ledger, space)
    requests.wanted[0] = COST


def decide(bouts: Record, samples: Samples, requests: Requests, space: Space, ledger: Ledger, last: bool) -> int:
    """By the fresh values alone, since the sample may have been an outlier."""
    account = ledger.account[0]
    fresh = requests.all_outputs[0, :COST, 0]
    requests.wanted[0] = 0
    bouts["held"] += 1
    bouts["challenger"] += (fresh[:-1].mean() - bouts["challenger"]) / bouts["held"]
    bouts["holder"] += (fresh[-1] - bouts["holder"]) / bouts["held"]
    lead = bouts["holder"] - bouts["challenger"] if np.isfinite(fresh).all() else 0.0
    error = account["noise"] * math.sqrt(1.5 / bouts["held"])
    if 0.0 < lead <= SURE * error and not last and bouts["held"] < MOST_BOUTS:
        return UNDECIDED
    routed = lead > max(ROUT * account["noise"], TRIFLE * (samples.records[0]["level"] - bouts["holder"]))
    if lead > LIKELY * error:
        estimate(ledger, space, requests.points[0, 0], np.array([bouts["challenger"]]))
    if routed:
        account["noise"] = account["error"] = np.std([*fresh[:-1], samples.lows.min()], ddof=1) or account["noise"]
    samples.lows[:] = math.inf
    return ROUTED if routed else DECIDED
