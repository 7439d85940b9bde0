"""Resolves a valley that is too narrow for differences taken one parameter at a time.

In `sin(w * t + phase)` with Unix times, w and the phase have almost the same effect, and rounding hides what tells
them apart. Differences taken along the valley itself show it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.refine.uncertainty import spread_of
from gradswarm.fitting.stages import Problem, Seeds, Stage, polish
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.calls import Turned

CANCELLATION = 1e3  # rounding this many times that of the data comes from the parameters
PROBE = 0.01  # of a unit along the new axes, within which the model must be linear
MOST_WITNESSES = 4


class Resolved(NamedTuple):
    stage: Stage
    point: Floats
    root: Floats  # (n, d) times its transpose, the covariance


def resolve_valleys(problem: Problem, polished: Stage, solution: Solution, sets: Integers) -> None:
    """Mends the rows `sets` of `solution`, which `polished` found for `problem`, wherever that determines them."""
    data_sets = polished.data_sets
    cancels = data_sets["noise"] >= CANCELLATION * problem.model.precision * (data_sets["size"] + data_sets["signal"])
    for row in np.flatnonzero(cancels & solution.spread.undetermined[sets].any(axis=1)).tolist():
        if (found := _resolved(problem.sets([row]), polished, row)) is not None:
            point = found.point if solution.turns is None else solution.turns.phases.wrapped(problem, found.point)
            solution.enter(found.stage, [sets[row]], point)
            solution.spread.roots[sets[row], :, : found.root.shape[1]] = found.root
            solution.spread.undetermined[sets[row]] = False
            solution.spread.idle[sets[row]] = 0.0
            _confirm(problem.sets([row]), solution, sets[row])


def _confirm(problem: Problem, solution: Solution, row: int) -> None:
    """Starts stop anywhere along such a valley, so whether they agree shows only once they too are resolved."""
    explored = solution.explored
    data = explored.data_sets[row]
    records = explored.records[row]
    others = [each for each in np.argsort(records["cost"])[1:] if records["hits"][each]]
    for other in others[:MOST_WITNESSES]:
        if not data["confirmed"]:
            found = _resolved(problem, polish(problem, explored.minima.take((row, [other]))), 0)
            data["confirmed"] = found is not None and np.isclose(
                found.stage.outcome.value, solution.costs[row], 1e-4, 0
            )
            data["agreed"] += data["confirmed"]


def _resolved(problem: Problem, polished: Stage, row: int) -> Resolved | None:
    columns = polished.factors[row]
    data = polished.data_sets[row]
    if problem.model.layout.framework is not None or not (columns.any(axis=1).all() and np.isfinite(columns).all()):
        return None
    d = len(columns)
    norms = np.linalg.norm(columns, axis=1, keepdims=True)
    directions, gains, _ = np.linalg.svd(columns / norms, full_matrices=False)
    gains = np.maximum(gains, (data["noise"] / data["signal"]) ** (2 / 3))
    axes = np.zeros((len(problem.free), d))
    axes[problem.free] = polished.scale[:, None] * data["signal"] * directions / norms / gains
    function = Turned(problem.model.function, polished.leaders().points[row], axes, problem.lower, problem.upper)
    turned = replace(problem, lower=np.full(d, -np.inf), upper=np.full(d, np.inf), linear=np.zeros(d, bool))
    turned = replace(turned, data=replace(problem.data, numbers=None))
    turned = turned.where(function=function, jac=None, layout=Layout(np.zeros(d)), workers=1)
    turned = turned.where(precision=data["noise"] / (data["size"] + data["signal"]))
    ahead, behind, here = (turned.residuals(turned.evaluate(way * np.eye(d))) for way in (PROBE, -PROBE, 0.0))
    if not (np.linalg.norm(ahead + behind - 2.0 * here, axis=1) < 0.1 * PROBE * data["signal"]).all():
        return None
    stage = polish(turned, Seeds(np.zeros((1, d)), np.ones((1, d))))
    spread = spread_of(turned, stage)
    if stage.outcome.status != Status.CONVERGED or spread.undetermined.any():
        return None
    return Resolved(stage, function.point(stage.leaders().points[0]), axes @ spread.roots[0])
