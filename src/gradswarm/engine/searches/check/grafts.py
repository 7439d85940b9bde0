"""Tries the answer with one variable taken from another minimum.

Where variables act almost apart, many minima are each wrong in one of them, and equally deep. Rounds then agree too
easily, since each ends when it reaches that depth.
"""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.searches.prober import Prober, Script

DONORS = 8
MOST_PROBES = 100
APART = 1e-3  # natural sizes, within which two values of a variable are one


def look_at_grafts(prober: Prober, x: Floats, minima: Floats, allowance: float) -> Script[None]:
    """`minima` are in order of depth. One that differs from `x` in one variable alone is its own graft."""
    donors = minima[(abs(minima - x) > APART).sum(axis=1) > 1][:DONORS]
    new = abs(donors - x) > APART
    for rank in range(1, len(donors)):
        new[rank] &= (abs(donors[:rank] - donors[rank]) > APART).all(axis=0)
    ranks, variables = np.argwhere(new)[: int(min(allowance, MOST_PROBES))].T
    grafts = np.tile(x, (len(ranks), 1))
    grafts[np.arange(len(ranks)), variables] = donors[ranks, variables]
    yield from prober.values(grafts)
