"""Values for shared parameters to start from: those of one group's global fit, or of a few fitted as one data set."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.data import Data, varying
from gradswarm.fitting.peaks.stage import has_peaks
from gradswarm.fitting.pipeline import solve
from gradswarm.fitting.refine.rivals import find_rivals
from gradswarm.fitting.sets.fits import Solver
from gradswarm.fitting.stages import Problem
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.model import Model

SEVERAL = (False, True, False, True, True, False, True, True, True, True)  # whether each start fits several groups
FEW_SHAPES = 6  # parameters that are not linear, in such a start
MOST_SHAPES = 14  # in two groups, or else they are fitted singly
MOST_PARAMETERS = 24
MOST_MEMBERS = 8


class Start(NamedTuple):
    """Only the entries of shared parameters count."""

    point: Floats
    lengths: Floats
    linear: Flags


def starts_for(
    solver: Solver, example: Problem, shared: Flags, jury: Integers, sizes: Integers
) -> Iterator[list[Start]]:
    """Each independent start, followed by its rivals. `example` is surveyed, and `jury` has the clearest first."""
    for number, members in enumerate(_members(example, shared, jury, sizes)):
        solver.run.spend(0)
        arrays = next(solver.journal.entries(number), None) if solver.journal else None
        if arrays is None:
            arrays = _fitted(solver, example, shared, members)
            solver.run.spend(0)  # a start that was cut short is not kept
            if solver.journal is not None:
                solver.journal.note(arrays, number)
        (points, lengths, linear) = arrays
        yield [Start(point, lengths, linear) for point in points]


def _fitted(solver: Solver, example: Problem, shared: Flags, members: Integers) -> list[Any]:
    """The points of a fit to these groups and of its rivals, its lengths, and the shared parameters that are linear."""
    wishes = replace(solver.wishes, broadcast=example.model.broadcasts)
    run = solver.run
    problems = [next(solver.batches.parts(members[row : row + 1]))[1] for row in range(len(members))]
    problem = problems[0] if len(members) == 1 else _as_one(problems, shared, example.model.broadcasts)
    before = run.evaluations
    with run.keeping(run.left - run.left // (3 * len(members))):
        solution = solve(replace(problem, shifted=None, data=problem.data.rough), wishes)
        rivals = []
        with run.optional():
            rivals = find_rivals(solution) if len(members) == 1 else []
    run.evaluations += (len(members) - 1) * (run.evaluations - before)  # each was a curve for every member
    places = np.arange(len(shared)) if len(members) == 1 else np.cumsum(shared) - 1
    points = [solution.best.points[0], *(np.array(rival.point) for rival in rivals if not rival.alias)]
    return [np.array(points)[:, places], solution.best.lengths[0, places], solution.problem.linear[places] & shared]


def _members(example: Problem, shared: Flags, jury: Integers, sizes: Integers) -> Iterator[Integers]:
    """The groups that each start fits. One alone will do only if it has more samples than parameters."""
    own = example.free & ~shared
    shared_shapes, own_shapes = ((each & ~example.linear).sum() for each in (shared, own))
    by_shapes = (FEW_SHAPES - shared_shapes) // own_shapes if own_shapes else MOST_MEMBERS
    most = MOST_MEMBERS if example.model.broadcasts else 2
    few = min(by_shapes, (MOST_PARAMETERS - shared.sum()) // max(own.sum(), 1), most)
    affordable = shared_shapes + 2 * own_shapes <= MOST_SHAPES and not has_peaks(example)  # whose search takes one
    large = jury[sizes[jury] > example.free.sum()]
    singles = itertools.cycle(large)
    for several in SEVERAL:
        if len(large) and not (several and affordable):
            yield np.array([next(singles)])
        else:
            order = example.rng.permutation(jury)
            enough = 1 + np.searchsorted(np.cumsum(sizes[order] - own.sum()), shared.sum() + 1)
            yield order[: max(few, 2, enough)]


@dataclass(frozen=True)
class _Joined:
    """The curves of several groups end to end, as a function of the shared parameters and then each group's own."""

    models: tuple[Model, ...]
    templates: Floats  # (groups, n) with what is fixed
    free: Flags
    sources: Integers  # (groups, free parameters)

    def __call__(self, point: Any) -> Floats:
        rows = np.reshape(point, (len(point), -1)).T
        curves = []
        for model, template, sources in zip(self.models, self.templates, self.sources, strict=True):
            points = np.tile(template, (len(rows), 1))
            points[:, self.free] = rows[:, sources]
            curves.append(np.empty((len(rows), model.size)))
            model.filler()[0](points, curves[-1])
        return np.hstack(curves).reshape(*np.shape(point)[1:2], -1)


def _as_one(problems: list[Problem], shared: Flags, broadcasts: bool) -> Problem:
    first = problems[0]
    own = np.flatnonzero(first.free & ~shared)
    places = np.concatenate([np.flatnonzero(shared), np.tile(own, len(problems))])
    sources = np.tile(np.cumsum(shared) - 1, (len(problems), 1))
    sources[:, own] = shared.sum() + np.arange(len(own) * len(problems)).reshape(len(problems), -1)
    models = tuple(replace(each.model, broadcasts=broadcasts, seconds=0.0) for each in problems)
    function = _Joined(models, np.array([each.trials[0] for each in problems]), first.free, sources[:, first.free])
    parts = [each.data.rough for each in problems]
    k = min(len(each.predictors) for each in parts)
    data = Data(
        np.hstack([each.values for each in parts]),
        varying(np.hstack([each.predictors[:k] for each in parts])[None]),
        imaginary=None if first.data.imaginary is None else np.hstack([np.asarray(each.imaginary) for each in parts]),
    )
    if first.data.whitener is None:
        data = replace(data, weights=np.hstack([each.weigh(np.ones_like(each.values)) for each in parts]))
    else:
        data = replace(data, whitener=block_diag(*(each.whitener for each in parts)))
    trials = first.trials[:, places]
    log = replace(
        first.model.log, usual=len(problems) * first.model.log.usual, least=len(problems) * first.model.log.least
    )
    model = Model(function, None, Layout(trials[0]), (data.values.size,), precision=first.model.precision, log=log)
    model = replace(model, seconds=len(problems) * first.model.seconds, first=(trials[0], np.full(model.size, np.nan)))
    arrays = {name: getattr(first, name)[places] for name in ("lower", "upper", "guess", "linear")}
    quick = None if first.quick is None else first.quick[:, places]
    return replace(first, model=model, data=data, trials=trials, quick=quick, examples=(), **arrays)
