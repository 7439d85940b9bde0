"""Spares a screening the evaluations whose answers no draw changes.

A draw is judged by its residuals with the linear parameters at zero, and by a column for each of those. Mostly the
residuals are then the data alone, and the columns of an offset and of the features that stay put do not change either.
What the first two draws have in common is kept for the rest. A mistake can only cost a hop, since the descent from the
best draw evaluates everything.
"""

import math

from gradswarm.engine.numerics.compiled import Flags, Floats, Record, compiled
from gradswarm.engine.numerics.vectors import fill
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.searches.fits.state import Homes

WITNESSES = 2  # draws


@compiled
def _checksum(values: Floats) -> float:
    total = 0.0
    for k in range(len(values)):
        total += (k + 1.0) * values[k]
    return total


@compiled
def note_steady(lane: Record, index: int, linear: Flags, homes: Homes, told: Requests) -> None:
    """If nothing at all has changed, the draws were alike or lay on a plateau."""
    if lane["draws_made"] >= WITNESSES:
        return
    sums = homes.checksums[index]
    steady = homes.steady[index]
    changed = False
    for i in range(len(linear)):
        total = _checksum(told.jacobians[index, :, i]) if linear[i] else 0.0
        steady[i] = total == sums[i] != 0.0
        changed |= linear[i] and total != sums[i]
        sums[i] = total
    total = _checksum(told.outputs[index]) if told.values[index, 0] < math.inf else math.nan
    lane["sparing"] = changed and total == sums[-1] and lane["draws_made"] == WITNESSES - 1
    sums[-1] = total


@compiled
def spare(index: int, homes: Homes, to: Requests) -> None:
    """Takes what is steady out of a draw's request."""
    to.known[index] = True
    for i in range(to.lengths.shape[1]):
        if homes.steady[index, i]:
            to.lengths[index, i] = 0.0
        elif to.lengths[index, i] != 0.0:
            fill(to.jacobians[index, :, i], 0.0)
