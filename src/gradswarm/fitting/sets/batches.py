"""The data sets of a call, as problems that each hold those of one shape."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from gradswarm.driver.run import StoppedError
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.stacks import Stack
from gradswarm.fitting.stages import Problem, Seeds, search
from gradswarm.fitting.survey.sampling import SAMPLE, SHORTEST
from gradswarm.fitting.survey.trials import trial_points
from gradswarm.fitting.x_errors import Shifted
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.arrangement import EachX
from gradswarm.problem.models.calls import OUT_OF_RANGE, Curve, InFramework

MOST_NUMBERS = 2**22
MOST_SETS = 2**14  # in the data sets that go through the pipeline together
LONGEST_REFIT = 200  # steps


@dataclass(frozen=True)
class Batches:
    """Data set i is row `rows[i]` of `problems[homes[i]]`, or of none if that is negative."""

    problems: tuple[Problem, ...]
    homes: Integers
    rows: Integers

    @staticmethod
    def of(problems: list[Problem], sets: list[Integers], count: int) -> "Batches":
        homes = np.full(count, -1)
        rows = np.zeros(count, int)
        for home, each in enumerate(sets):
            homes[each] = home
            rows[each] = np.arange(len(each))
        return Batches(tuple(problems), homes, rows)

    @staticmethod
    def whole(problem: Problem) -> "Batches":
        count = len(problem.data.values)
        return Batches((problem,), np.zeros(count, int), np.arange(count))

    def where(self, **changes: Any) -> "Batches":
        return replace(self, problems=tuple(replace(problem, **changes) for problem in self.problems))

    def parts(self, sets: Integers) -> Iterator[tuple[Integers, Problem]]:
        """Places among `sets`, and the problem that holds those data sets in that order."""
        order = np.lexsort((self.rows[sets], homes := self.homes[sets]))
        for places in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1):
            if len(places) and homes[places[0]] >= 0:
                problem = self.problems[homes[places[0]]]
                chunk = max(MOST_NUMBERS // problem.model.size, 1)
                for first in range(0, len(places), chunk):
                    yield places[first : first + chunk], problem.sets(self.rows[sets[places[first : first + chunk]]])

    def refit(self, sets: Integers, seeds: Seeds, pinned: Flags, tolerance: float) -> tuple[Seeds, Floats]:
        """Where a descent from each seed ends, and the cost there."""
        ends = Seeds(seeds.points.copy(), seeds.lengths.copy())
        costs = np.full(len(sets), np.inf)
        for places, problem in self.parts(sets):
            if (pinned[places] | ~problem.free).all():
                costs[places] = np.nan_to_num(problem.costs(seeds.points[places]), nan=np.inf, posinf=np.inf)
                continue
            central = tolerance < 1e5 * problem.model.precision
            plan = Plan(polish=True, central=central, tolerance=tolerance, iterations=LONGEST_REFIT)
            stage = search(problem, seeds.take(places), plan, pinned=pinned[places])
            if stage.outcome.status != Status.CONVERGED and not stage.data_sets["done"].all():
                raise StoppedError
            ends.points[places], ends.lengths[places] = stage.minima.take((slice(None), 0))
            costs[places] = stage.data_sets["best"]
        return ends, costs


def batches_of(first: Problem, stacks: list[Stack], count: int, fewest: int, numbered: bool) -> Batches:
    """`first` has met the model. The stacks are cut into at least `fewest` batches, if they hold that many sets."""
    numbered |= any(isinstance(stack.x, EachX) or stack.x_sigma is not None for stack in stacks)
    most = min(MOST_SETS, math.ceil(sum(len(stack.sets) for stack in stacks) / fewest))
    parts = []
    for stack in stacks:
        size = math.prod(stack.outputs)
        chunk = 1 if size >= SHORTEST * SAMPLE else min(MOST_NUMBERS // size, most)  # long sets each have a sample
        order = first.rng.permutation(len(stack.sets))  # so that the first sets stand for the rest
        parts += [stack.take(order[start : start + chunk]) for start in range(0, len(order), chunk)]
    return Batches.of([problem_for(first, part, numbered) for part in parts], [part.sets for part in parts], count)


def problem_for(first: Problem, stack: Stack, numbered: bool) -> Problem:
    """Like `first`, but with other data."""
    model = first.model
    known = cast(Curve, model.function)
    data = stack.data()
    curve = replace(stack.curve(known.fun), by_sample=known.by_sample)
    if hasattr(known.x, "new_tensor") and isinstance(curve.x, np.ndarray):
        curve = replace(curve, x=known.x.new_tensor(curve.x))
    jac = replace(model.jac, x=curve.x) if isinstance(model.jac, Curve) else model.jac
    problem = replace(first, data=data, trials=trial_points(first.trials[0], first.lower, first.upper, data.predictors))
    problem = problem.where(function=curve, jac=jac, shape=stack.outputs, workers=1)
    if numbered:
        problem = _numbered(by_differences(problem), stack)
    if model.first is not None:  # its outputs are those of other samples
        problem = problem.where(first=(problem.trials[0], np.full(problem.model.size, np.nan)))
    return with_x_errors(problem, stack)


def by_differences(problem: Problem) -> Problem:
    """Without `jac` or automatic derivatives, which know of no x but their own."""
    model = problem.model
    curve = cast(Curve, model.function)
    if model.layout.framework is not None:
        curve = replace(curve, fun=InFramework(curve.fun, model.layout))
    return problem.where(function=curve, jac=None, layout=Layout(model.layout.x0))


def _numbered(problem: Problem, stack: Stack) -> Problem:
    curve = replace(
        cast(Curve, problem.model.function), numbered=True, each=stack.x if isinstance(stack.x, EachX) else None
    )
    trials = np.pad(problem.trials, ((0, 0), (0, 1)))
    return replace(
        problem.where(function=curve, layout=Layout(trials[0])),
        data=replace(problem.data, numbers=np.arange(len(stack.sets))),
        lower=np.append(problem.lower, 0.0),
        upper=np.append(problem.upper, MOST_SETS),
        guess=np.append(problem.guess, np.nan),
        linear=np.append(problem.linear, False),
        trials=trials,
    )


def with_x_errors(problem: Problem, stack: Stack) -> Problem:
    if stack.x_sigma is None:
        return problem
    problem = by_differences(problem)
    shape = (len(stack.sets), *stack.predictors.shape[1:])
    samples = np.resize(stack.samples, problem.model.size)
    values = np.argsort(samples, kind="stable").reshape(shape[-1], -1)
    x, sigma = (np.broadcast_to(each, shape) for each in (stack.predictors, stack.x_sigma))
    shifted = Shifted(cast(Curve, problem.model.function), problem.data, x, sigma, values)
    with problem.run.optional():
        problem.run.spend(1)
        try:
            pointwise = shifted.is_pointwise(problem.trials[0]) and shifted.is_pointwise(problem.trials[1])
        except OUT_OF_RANGE:
            pointwise = True
        if not pointwise:
            raise ValueError(
                "x_sigma needs a model whose value at each sample depends on that sample's x alone: "
                "work out anything like x[0] or x.mean() beforehand"
            )
    return replace(problem, shifted=shifted)
