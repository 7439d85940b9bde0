"""Builds the engine for a method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gradswarm.driver.controls import read_count, read_target, read_tol
from gradswarm.engine.core import Engine
from gradswarm.engine.descents.quasi_newton.descent import QUASI_NEWTON
from gradswarm.engine.protocol.ledger import new_ledger
from gradswarm.engine.protocol.requests import Gradients, Search, note_precision
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.noise.search import NoisySearch
from gradswarm.engine.searches.pinned import PinnedSearch
from gradswarm.engine.searches.preparing import new_preparation
from gradswarm.engine.searches.staged.search import Staged
from gradswarm.engine.searches.swarm.helm import Helm
from gradswarm.engine.searches.swarm.search import SwarmSearch
from gradswarm.minimizing.init import Init, enter_known, fit_to_space
from gradswarm.problem.constraints.rows import Rows

METHODS = ("auto", "deng-fan")
MOST_LANES = 2**16
FOR_SCIPY = "To keep a call written for scipy.optimize.minimize, give that function method=gradswarm.scipy_method"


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
    tol: float | None = None,
    drawn: bool = False,
    init: Init | None = None,
    workers: int = 1,
) -> Engine:
    """`drawn` says that the user gave no start."""
    if method not in METHODS:
        raise ValueError(f"method is {method!r}: choose from {', '.join(map(repr, METHODS))}. {FOR_SCIPY}")
    if options and method == "auto":
        names = ", ".join(map(repr, options))
        raise ValueError(f"options has {names}, but only method='deng-fan' takes options. {FOR_SCIPY}")
    if (lanes := read_count(lanes, "lanes")) > MOST_LANES:
        raise ValueError(f"lanes is {lanes}: the most is {MOST_LANES}")
    if rows is not None and method != "auto":
        raise ValueError(f"method={method!r} takes no constraints: leave out method")
    if init is not None and method != "auto":
        raise ValueError(f"method={method!r} makes one start, so it takes no init: give x0")
    if tol is not None and method != "auto":
        raise ValueError(f"method={method!r} takes no tol: leave out method")
    outputs, equalities = (1, 0) if rows is None else (rows.outputs, rows.equalities)
    ledger = new_ledger(space.x0, max_evals, read_target(target), outputs, equalities=equalities)
    stop = target is None
    init = fit_to_space(init, space, drawn)
    enter_known(init, ledger)
    search: Search
    if not len(space.free):
        search = PinnedSearch(outputs)
    elif method == "deng-fan":
        from gradswarm.engine.searches.deng_fan.search import DengFanSearch

        search = Staged(DengFanSearch(space, gradients, rng, stop, options), space, ledger, gradients, rng, stop)
    else:
        descent = QUASI_NEWTON
        if rows is not None:
            from gradswarm.engine.descents.sqp.descent import constrained_descent

            descent = constrained_descent(ledger, gradients)
        values_suffice = rows is None and gradients == Gradients.DIFFERENCES
        preparation = new_preparation(space, drawn, init.points[:, space.free], init.values, values_suffice)
        swarm = SwarmSearch(space, ledger, gradients, rng, lanes, stop, read_tol(tol), preparation.starts, descent)
        note_precision(swarm.requests, init.values[init.values < np.inf])
        helm = Helm(swarm)
        noisy = NoisySearch(helm, space, ledger, gradients, workers)
        search = Staged(swarm, space, ledger, gradients, rng, stop, preparation, noisy, helm)
    return Engine(search, space, ledger, gradients)
