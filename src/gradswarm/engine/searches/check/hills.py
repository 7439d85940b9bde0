"""Tells real minima from points at which a descent merely stopped."""

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.prober import Prober, Script

STEP = 0.01  # of the way


def behind_hills(prober: Prober, space: Space, points: Floats, values: Floats) -> Script[Flags]:
    """For each point but the first, whether the ground rises from it towards the nearest lower one.

    One whose integers differ from the first's has one of them moved a unit that way instead.
    """
    probes = points[1:].copy()
    for rank, probe in enumerate(probes, 1):
        ways = points[:rank] - probe
        way = ways[np.vecdot(ways, ways).argmin()]
        units = np.round(ways[0] * space.scale) * space.integer
        if units.any():
            i = abs(units).argmax()
            probe[i] += np.sign(units[i]) / space.scale[i]
        else:
            probe += STEP * way
    return (yield from prober.values(probes)) > values[1:]
