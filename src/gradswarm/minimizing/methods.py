"""Builds the engine for a method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gradswarm.driver.controls import read_count, read_target
from gradswarm.driver.pinned import PinnedSearch
from gradswarm.engine.core import Engine
from gradswarm.engine.ledger import new_ledger
from gradswarm.engine.requests import Gradients, Search
from gradswarm.engine.space import Space
from gradswarm.engine.swarm.search import SwarmSearch
from gradswarm.problem.constraints.rows import Rows

METHODS = ("auto", "deng-fan")
MOST_LANES = 2**16


def build_engine(
    space: Space,
    gradients: Gradients,
    rng: np.random.Generator,
    *,
    rows: Rows | None = None,
    method: str,
    options: Mapping[str, Any] | None,
    lanes: int,
    target: float | None,
    max_evals: int,
) -> Engine:
    if method not in METHODS:
        raise ValueError(f"method is {method!r}: choose from {', '.join(map(repr, METHODS))}")
    if options and method == "auto":
        raise ValueError(f"options has {', '.join(map(repr, options))}, but only method='deng-fan' takes options")
    if (lanes := read_count(lanes, "lanes")) > MOST_LANES:
        raise ValueError(f"lanes is {lanes}: the most is {MOST_LANES}")
    if rows is not None and method != "auto":
        raise ValueError(f"method={method!r} takes no constraints: leave out method")
    outputs, equalities = (1, 0) if rows is None else (rows.outputs, rows.equalities)
    ledger, stop = new_ledger(space.x0, max_evals, read_target(target), outputs, equalities=equalities), target is None
    search: Search
    if not len(space.free):
        search = PinnedSearch(outputs)
    elif method == "deng-fan":
        from gradswarm.deng_fan.search import DengFanSearch

        search = DengFanSearch(space, gradients, rng, stop, options)
    elif rows is not None:
        from gradswarm.engine.constrained.descent import constrained_descent

        search = SwarmSearch(space, gradients, rng, lanes, stop, constrained_descent(ledger))
    else:
        search = SwarmSearch(space, gradients, rng, lanes, stop)
    return Engine(search, space, ledger, gradients)
