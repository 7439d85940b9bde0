"""Measures a random function afresh at its answer, which was chosen for a value that luck has lowered."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Records, record_type
from gradswarm.engine.protocol.ledger import Ledger, best_point, estimate
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space

REPEATS = record_type(
    end=np.int64,  # the count of evaluations at which they do
    repeats=np.int64,  # made so far
    squares=np.float64,  # of their deviations
)


class Repeats(NamedTuple):
    records: Records  # (1,)
    means: Floats  # (m,)


def new_repeats(outputs: int) -> Repeats:
    return Repeats(np.zeros(1, REPEATS), np.zeros(outputs))


def repeat(state: Repeats, requests: Requests, space: Space, ledger: Ledger) -> bool:
    """One tick. Returns whether they are over, and their mean is in the ledger."""
    record = state.records[0]
    means = state.means
    account = ledger.account[0]
    for lane in np.flatnonzero(requests.wanted):
        for outputs in requests.all_outputs[lane, : requests.wanted[lane]]:
            if np.isfinite(outputs).all():  # Welford's update
                record["repeats"] += 1
                deviation = outputs - means if record["repeats"] > 1 else np.zeros(len(means))
                means[:] = means + deviation / record["repeats"] if record["repeats"] > 1 else outputs
                record["squares"] += deviation[0] * (outputs[0] - means[0])
    x = best_point(ledger, space)
    left = max(record["end"] - account["evaluations"], 0)
    width = requests.points.shape[1]
    requests.wanted[:] = np.clip(left - width * np.arange(len(requests.wanted)), 0, width)
    if left:
        requests.points[requests.wanted > 0] = x
        return False
    count = record["repeats"]
    if count > 3 and record["squares"]:  # a rare event may not have come up
        account["noise"] = math.sqrt(record["squares"] / (count - 1))
    if count:  # with few repeats the noise is itself uncertain, and Student's distribution widens the error
        account["error"] = account["noise"] * math.sqrt((count - 1) / (count - 3) / count if count > 3 else 1.0 / count)
        estimate(ledger, space, x, means)
        account["chosen"] = False
    return True
