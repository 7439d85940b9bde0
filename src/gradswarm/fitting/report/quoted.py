"""The values that a ready model derives from its parameters, such as areas, with their errors and profile intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.models.ready import ReadyModel, ready_in
from gradswarm.fitting.report.derived import Derived, propagate
from gradswarm.fitting.report.estimates import Estimates
from gradswarm.fitting.report.profiles import limits_of
from gradswarm.fitting.stages import Problem, Seeds
from gradswarm.fitting.x_errors import Shifted


def model_in(estimates: Estimates) -> ReadyModel | None:
    function = estimates.problem.model.function
    return ready_in(
        replace(estimates.problem.model, function=function.curve if isinstance(function, Shifted) else function)
    )


def derived_of(estimates: Estimates, rows: Any) -> dict[str, Derived]:
    """Each has the shape of `rows`."""
    model = model_in(estimates)
    if model is None or not (names := list(model.derived(*np.ones(len(model.names))))):
        return {}

    def function(points: Floats) -> Floats:
        return np.array(list(_derived_at(model, points).values()))

    found = propagate(function, estimates.fits.best.points[rows], estimates.spread.take(rows), estimates.problem)
    pairs = zip(names, *(each if np.ndim(rows) else each.tolist() for each in found), strict=True)
    return {name: Derived(value, error) for name, value, error in pairs}


def sources_of(estimates: Estimates, name: str) -> Flags:
    """The free parameters that a derived value depends on."""
    model = model_in(estimates)
    assert model is not None
    n = len(estimates.problem.free)
    values = _derived_at(model, np.linspace(0.7, 0.8, n) + 0.1 * np.eye(n + 1, n))[name]
    return np.asarray((values[:-1] != values[-1]) & estimates.problem.free)


def limits_by_name(
    estimates: Estimates, confidence: float, sets: Integers, names: Sequence[str] | None
) -> dict[str, Floats]:
    """(sets, 2) for each parameter, or for those parameters and derived values in `names`."""
    model = model_in(estimates)
    derived = {}
    if model is not None and names is not None:
        known = list(model.derived(*np.ones(len(model.names))))
        asked = [names] if isinstance(names, str) else names
        derived = {name: [each for each in known if name in (each, each.rstrip("0123456789"))] for name in asked}
        names = [name for name in asked if not derived[name]]
    wanted = estimates.chosen(names)
    limits = limits_of(estimates, confidence, sets, wanted)
    found = {name: limits[:, i] for i, name in enumerate(estimates.names) if wanted[i]}
    return found | {name: _limits(estimates, confidence, sets, name) for each in derived.values() for name in each}


def _derived_at(model: ReadyModel, points: Floats) -> dict[str, Any]:
    return model.derived(*np.moveaxis(points, -1, 0)[: len(model.names)])


@dataclass(frozen=True)
class Swapped:
    """The model, with a derived value in the place of a parameter in which that is linear."""

    model: ReadyModel
    name: str
    place: int
    lower: float
    upper: float

    def line(self, values: Sequence[Any]) -> tuple[Any, Any]:
        """The derived value where the parameter is 0, and its slope."""
        low, high = (self.model.derived(*self._with(values, at))[self.name] for at in (0.0, 1.0))
        return low, high - low

    def __call__(self, x: Any, *values: Any) -> Any:
        base, slope = self.line(values)
        value = (values[self.place] - base) / slope
        return self.model(x, *self._with(values, np.where((value < self.lower) | (value > self.upper), np.nan, value)))

    def _with(self, values: Sequence[Any], value: Any) -> list[Any]:
        return [*values[: self.place], value, *values[self.place + 1 :]]


def _limits(estimates: Estimates, confidence: float, sets: Integers, name: str) -> Floats:
    model = model_in(estimates)
    assert model is not None
    problem = estimates.problem
    points = estimates.fits.best.points
    sources = sources_of(estimates, name)
    if sources.sum() <= 1:  # each such value is monotonic, so it has its limits where its parameter has
        ends = np.moveaxis(limits_of(estimates, confidence, sets, sources), -1, 1)
        return np.sort(_derived_at(model, ends)[name], axis=1)
    own = sources & ~estimates.shared
    for place in np.flatnonzero(own if own.any() else sources).tolist():
        swapped = Swapped(model, name, place, problem.lower[place], problem.upper[place])
        base, slope = swapped.line(list(points.T[: len(model.names)]))
        if np.allclose(base + slope * points[:, place], _derived_at(model, points)[name], 1e-9, 0.0, equal_nan=True):
            wanted = np.arange(len(sources)) == place
            return limits_of(_in_terms_of(estimates, swapped, not np.nan_to_num(base).any()), confidence, sets, wanted)[
                :, place
            ]
    raise ValueError(f"{name} has no profile interval here; result.derived has its standard error")


def _in_terms_of(estimates: Estimates, swapped: Swapped, proportional: bool) -> Estimates:
    """A value that is `proportional` to its parameter keeps a bound at zero."""
    place = swapped.place
    fits = estimates.fits

    def value_of(points: Floats) -> Floats:
        return np.asarray(_derived_at(swapped.model, points)[swapped.name])

    def moved(seeds: Seeds) -> Seeds:
        points, lengths = (each.copy() for each in seeds)
        points[:, place] = value_of(seeds.points)
        lengths[:, place] *= np.abs(swapped.line(list(seeds.points.T[: len(swapped.model.names)]))[1])
        return Seeds(points, lengths)

    def changed(problem: Problem) -> Problem:
        lower, upper = (side.copy() for side in (problem.lower, problem.upper))
        lower[place] = 0.0 if proportional and swapped.lower >= 0 else -np.inf
        upper[place] = 0.0 if proportional and swapped.upper <= 0 else np.inf
        linear = problem.linear & ((np.arange(len(lower)) == place) | ~sources_of(estimates, swapped.name))
        function: Any = problem.model.function
        if isinstance(function, Shifted):
            function = replace(function, curve=replace(function.curve, fun=swapped))
        else:
            function = replace(function, fun=swapped)
        model = problem.model.calling(function, problem.model.shape)
        return replace(problem, model=model, lower=lower, upper=upper, linear=linear)

    roots = fits.spread.roots.copy()
    roots[:, place] = np.vecdot(_gradient(value_of, fits.best)[:, None], roots.mT)
    batches = replace(fits.batches, problems=tuple(map(changed, fits.batches.problems)))
    others = fits.others._replace(seeds=moved(fits.others.seeds))
    fits = replace(
        fits, batches=batches, best=moved(fits.best), spread=fits.spread._replace(roots=roots), others=others
    )
    return replace(estimates, problem=batches.problems[0], fits=fits, rivals=tuple(map(moved, estimates.rivals)))


def _gradient(function: Callable[[Floats], Floats], seeds: Seeds) -> Floats:
    """It only has to start each path in about the right direction."""
    steps = -1e-6 * np.where(seeds.points == 0, -1.0, seeds.points)
    there = seeds.points[:, None] + steps[:, None] * np.eye(steps.shape[1])
    return np.nan_to_num((function(there) - function(seeds.points)[:, None]) / steps)
