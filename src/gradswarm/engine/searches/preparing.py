"""What comes before a search: it settles doubtful scales, and ranks the starts that the user gave."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.space import Space, restate, to_scaled
from gradswarm.engine.searches import scales
from gradswarm.engine.searches.prober import Prober, Script

MOST_STARTS = 16  # of the user's, that are descended from


class Starts(NamedTuple):
    """Best first, in scaled coordinates."""

    points: Floats  # (count, d)
    values: Floats  # (count,) NaN where a descent needs more than the value


class Preparation(NamedTuple):
    anchor: Floats  # (d,) for `scales`; empty if none is doubtful
    points: Floats  # (rows, d) the user's starts, in their units
    values: Floats  # (rows,) NaN where unknown
    starts: Starts


def new_preparation(space: Space, drawn: bool, points: Floats, values: Floats, values_suffice: bool) -> Preparation:
    count = min(len(points), MOST_STARTS)
    starts = Starts(np.zeros((count, len(space.free))), np.full(count, 0.0 if values_suffice else np.nan))
    return Preparation(scales.choose_anchor(space, drawn), points, values, starts)


def tape_needed(preparation: Preparation) -> int:
    return 3 * scales.MOST_PROBES * min(len(preparation.anchor), scales.MOST_VARIABLES) + len(preparation.values)


def prepare(prober: Prober, space: Space, preparation: Preparation) -> Script[None]:
    """Changes `space`, and fills in `preparation.starts`."""
    shown = (yield from scales.rescale(prober, space, preparation.anchor)) if len(preparation.anchor) else space
    values = preparation.values.copy()
    unknown = np.isnan(values)
    values[unknown] = yield from prober.values(to_scaled(space, preparation.points[unknown]))
    space.x0[:] = shown.x0
    space.scale[:] = shown.scale
    space.logarithmic[:] = shown.logarithmic
    restate(space)
    best = np.argsort(values, kind="stable")[:MOST_STARTS]
    preparation.starts.points[:] = to_scaled(space, preparation.points[best])
    preparation.starts.values[:] += values[best]
