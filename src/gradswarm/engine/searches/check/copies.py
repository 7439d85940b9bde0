"""Keeps a far copy of the best minimum, as a periodic function has, from taking its place by the luck of rounding."""

from typing import NamedTuple

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger, best_point, estimate
from gradswarm.engine.protocol.requests import DOUBLE
from gradswarm.engine.protocol.space import Space, to_scaled
from gradswarm.engine.searches.check.afar import OPEN

ROUNDINGS = 100.0  # of the value, or one for each natural size travelled, since x is rounded too
WIDEST = 1e-8  # share of the value that is ever put down to rounding


class Incumbent(NamedTuple):
    """The best point when the last round ended."""

    x: Floats  # (n,) in the user's coordinates
    outputs: Floats  # (m,) NaN until there is one


def prefer_nearer(incumbent: Incumbent, ledger: Ledger, space: Space) -> None:
    """The incumbent is the best point again if it is as good, and much nearer the start. Otherwise it gives way."""
    value = incumbent.outputs[0]
    gain = value - ledger.best_outputs[0]
    if gain == 0.0:
        return
    point = to_scaled(space, incumbent.x[space.free])
    far = abs(best_point(ledger, space) - space.start).max()
    luck = abs(value) * min(max(ROUNDINGS, far) * DOUBLE, WIDEST)
    if 0.0 < gain <= luck and far > abs(point - space.start).max() + OPEN:
        estimate(ledger, space, point, incumbent.outputs)
        ledger.best_x[:] = incumbent.x  # which scaling may have rounded
    else:
        incumbent.x[:] = ledger.best_x
        incumbent.outputs[:] = ledger.best_outputs
