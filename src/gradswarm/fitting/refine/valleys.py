"""Resolves a valley that is too narrow for differences taken one parameter at a time.

In `sin(w * t + phase)` with Unix times, w and the phase have almost the same effect, and rounding hides what tells
them apart. Differences taken along the valley itself show it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.report.uncertainty import Spread, spread_of
from gradswarm.fitting.stages import Problem, Seeds, Stage, polish
from gradswarm.problem.layout import Layout

CANCELLATION = 1e3  # rounding this many times that of the data comes from the parameters
PROBE = 0.01  # of a unit along the new axes, within which the model must be linear


@dataclass(frozen=True)
class _Turned:
    """The function on other axes. It broadcasts if the function does."""

    function: Callable[[Any], Any]
    problem: Problem
    origin: Floats  # (n,)
    axes: Floats  # (n, d)

    def point(self, place: Floats) -> Floats:
        return np.clip(self.origin + place.T @ self.axes.T, self.problem.lower, self.problem.upper).T

    def __call__(self, place: Floats) -> Any:
        return self.function(self.point(place))


def resolve_valley(problem: Problem, polished: Stage) -> tuple[Floats, Floats, Spread] | None:
    """A better point, its residuals and its spread. None unless that determines what `polished` could not."""
    model = problem.model
    data = polished.data_sets[0]
    origin = polished.leaders().points[0]
    size = data["size"] + data["signal"]
    columns = polished.search.state.minima.factors[0, :-1]
    norms = np.linalg.norm(columns, axis=1, keepdims=True)
    if data["noise"] < CANCELLATION * model.precision * size or model.layout.framework or not norms.all():
        return None
    directions, gains, _ = np.linalg.svd(columns / norms, full_matrices=False)
    axes = np.zeros((len(origin), len(gains)))
    d = len(gains)
    axes[problem.free] = (
        data["signal"] * directions / norms / np.maximum(gains, (data["noise"] / data["signal"]) ** (2 / 3))
    )
    function = _Turned(model.function, problem, origin, axes)
    model = replace(model.calling(function, model.shape), layout=Layout(np.zeros(d)), precision=data["noise"] / size)
    turned = replace(problem, model=replace(model, workers=1), lower=np.full(d, -np.inf), upper=np.full(d, np.inf))
    turned = replace(turned, linear=np.zeros(d, bool))
    ahead, behind, here = (turned.residuals(model.evaluate(way * np.eye(d))) for way in (PROBE, -PROBE, 0.0))
    if not (np.linalg.norm(ahead + behind - 2.0 * here, axis=1) < 0.1 * PROBE * data["signal"]).all():
        return None
    stage = polish(turned, Seeds(np.zeros((1, d)), np.ones((1, d))))
    place, lengths = stage.leaders()
    spread = spread_of(turned, stage.search.state.minima.factors[:, :-1], lengths, stage.data_sets)
    if stage.outcome.status != Status.CONVERGED or spread.undetermined.any():
        return None
    roots = np.zeros((1, len(origin), len(origin)))
    roots[0, :, :d] = axes @ spread.roots[0]
    return function.point(place[0]), stage.search.requests.outputs[0], Spread(roots, np.zeros((1, len(origin)), bool))
