"""The search for parameters that groups share.

A start is a global fit of one group, or of a few as if they were one data set. With its shared values, the own
parameters of a jury of groups are searched for, and then all descend together. Once starts agree, the rest follow.
"""

import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.data import Data, varying
from gradswarm.fitting.peaks.stage import has_peaks
from gradswarm.fitting.pipeline import solve
from gradswarm.fitting.refine.checks import ALONE, CONSTANT, PLATEAU, VALLEY
from gradswarm.fitting.refine.uncertainty import CONFIDENCE
from gradswarm.fitting.sets.fits import Fits, Solver
from gradswarm.fitting.sets.together import descend_together, spread_together
from gradswarm.fitting.stages import Problem, Seeds
from gradswarm.fitting.survey.shortcuts import surveyed
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.model import Model

JURY = 24  # groups
TOGETHER = (False, True, False, True, True, False, True, True, True, True)  # whether each start fits several groups
FEW_SHAPES = 6  # parameters that are not linear, in a start of several groups; it takes two groups up to
MOST_SHAPES = 14
MOST_PARAMETERS = 24
MOST_PASSES = 4  # searches of the groups' own parameters, as the shared ones move
MOST_RIVALS = 2
TOLERANCE = 1e-12
SAME_COST = 1e-6


class Start(NamedTuple):
    point: Floats
    lengths: Floats
    linear: Flags


@dataclass
class Shared:
    """The best fit so far, which is whole at every step."""

    fits: Fits
    flaw: str = ""  # of the shared parameters' search
    ended: bool = False
    starts: int = 0
    agreed: int = 0
    rivals: tuple[Fits, ...] = ()


def fit_shared(solver: Solver, shared: Flags) -> Shared:
    count = len(solver.batches.homes)
    found = Shared(Fits.joined([], count, len(shared)))
    with solver.run.optional():
        _search(solver, shared, found)
    if not found.ended and solver.run.cause is not None:
        solver.run.extend(0.1, 0.05)
    if np.isfinite(found.fits.costs).all():
        with solver.run.optional():
            found.fits.spread = spread_together(found.fits.batches, found.fits.best, shared)
    return found


def _search(solver: Solver, shared: Flags, found: Shared) -> None:
    everyone = np.arange(len(solver.batches.homes))
    sizes, spreads, rounding = _measures(solver)
    rng = solver.batches.problems[0].rng
    ranked = np.argsort(-spreads, kind="stable")
    jury = np.concatenate([ranked[: JURY // 3], rng.permutation(ranked[JURY // 3 :])])[:JURY]
    seated = np.sort(jury)
    example = surveyed(next(solver.batches.parts(jury[:1]))[1], solver.wishes.broadcast)
    shapes = example.free & ~example.linear
    ends: list[tuple[Shared, Start]] = []
    for members in _members(example, shared, jury, sizes):
        start = _start_from(solver, members, shared, example)
        end = found if len(jury) == len(everyone) and not ends else Shared(found.fits)
        _settle(solver, seated, shared, start, end)
        ends.append((end if end is not found else replace(found), start))
        ends.sort(key=lambda each: _total(each[0]))
        least = _total(ends[0][0])
        found.starts = len(ends)
        found.agreed = sum(_total(end) <= least * (1.0 + SAME_COST) + rounding for end, _ in ends) * (least < np.inf)
        if len(jury) == len(everyone):
            found.fits = ends[0][0].fits
        if not shapes.any() or found.agreed >= 2:
            break
    candidates = _plausible(ends, shared, sizes[seated].sum(), rounding)
    if len(jury) < len(everyone):
        wholes: list[Shared] = []
        for end, start in candidates:
            wholes.append(Shared(found.fits) if wholes else found)
            point = end.fits.best.points[0] if _total(end) < np.inf else start.point
            _settle(solver, everyone, shared, start._replace(point=point), wholes[-1])
        ends = sorted(((replace(end), start) for end in wholes), key=lambda each: _total(each[0]))
        candidates = _plausible(ends, shared, sizes.sum(), rounding)
    found.fits = candidates[0][0].fits
    found.rivals = tuple(end.fits for end, _ in candidates[1:])
    found.flaw = candidates[0][0].flaw or (ALONE if shapes.any() and found.agreed < 2 else "")
    found.ended = True


def _measures(solver: Solver) -> tuple[Integers, Floats, float]:
    """Each group's samples and how much they vary, and the cost that rounding alone could have."""
    count = len(solver.batches.homes)
    sizes = np.zeros(count, int)
    spreads = np.zeros(count)
    rounding = 0.0
    for places, problem in solver.batches.parts(np.arange(count)):
        sizes[places] = problem.data.sizes
        spreads[places] = problem.data.scales["spread"]
        rounding += float(np.sum((problem.model.precision**0.7 * problem.data.scales["size"]) ** 2))
    return sizes, spreads, rounding


def _total(end: Shared) -> float:
    return float(np.nan_to_num(end.fits.costs.sum(), nan=np.inf, posinf=np.inf))


def _plausible(
    ends: list[tuple[Shared, Start]], shared: Flags, samples: int, rounding: float
) -> list[tuple[Shared, Start]]:
    """The first, and those of other costs that an F test cannot rule out beside it."""
    fits = ends[0][0].fits
    own = (fits.batches.problems[0].free & ~shared).sum() if fits.batches.problems else 0
    freedom = max(samples - shared.sum() - own * len(fits.costs), 1)
    bar = _total(ends[0][0]) * (1.0 + min(stdtrit(freedom, 0.5 + CONFIDENCE / 2) ** 2 / freedom, 1.0))
    higher = [
        later
        for earlier, later in itertools.pairwise(ends)
        if _total(earlier[0]) * (1 + 1e-4) + rounding < _total(later[0]) < bar
    ]
    return [ends[0], *higher[:MOST_RIVALS]]


def _members(example: Problem, shared: Flags, jury: Integers, sizes: Integers) -> Any:
    """The groups that each start fits. One alone will do only if it has more samples than parameters."""
    own = example.free & ~shared
    shapes = example.free & ~example.linear
    few = min(
        (FEW_SHAPES - (shapes & shared).sum()) / max((shapes & own).sum(), 0.01),
        (MOST_PARAMETERS - shared.sum()) / max(own.sum(), 1),
        8,
    )
    affordable = (shapes & shared).sum() + 2 * (shapes & own).sum() <= MOST_SHAPES
    affordable &= not has_peaks(example)  # their own search is for one group at a time
    large = jury[sizes[jury] > example.free.sum()]
    singles = itertools.cycle(large)
    for several in TOGETHER:
        if len(large) and not (several and affordable):
            yield np.array([next(singles)])
        else:
            order = example.rng.permutation(jury)
            enough = 1 + np.searchsorted(np.cumsum(sizes[order] - own.sum()), shared.sum() + 1)
            yield order[: max(int(few), 2, enough)]


def _start_from(solver: Solver, members: Integers, shared: Flags, example: Problem) -> Start:
    run = solver.run
    run.spend(0)
    problems = [next(solver.batches.parts(members[row : row + 1]))[1] for row in range(len(members))]
    problem = problems[0] if len(members) == 1 else _as_one(problems, shared, example.model.broadcasts)
    before = run.evaluations
    wishes = replace(solver.wishes, broadcast=example.model.broadcasts)
    with run.keeping(run.left - run.left // (3 * len(members))):
        solution = solve(replace(problem, shifted=None, data=problem.data.rough), wishes)
    run.evaluations += (len(members) - 1) * (run.evaluations - before)  # each was a curve for every member
    start = Start(example.trials[0].copy(), np.ones(len(shared)), np.zeros(len(shared), bool))
    for whole, part in zip(start, (*solution.best.take(0), solution.problem.linear), strict=True):
        whole[shared] = part[shared] if len(members) == 1 else part[: shared.sum()]
    return start


def _settle(solver: Solver, sets: Integers, shared: Flags, start: Start, end: Shared) -> None:
    """Alternates searches of the groups' own parameters with descents of all, and keeps `end` up to date."""
    point = start.point
    for again in range(MOST_PASSES):
        fits = solver.fits(sets, shared, point)
        fits.messages[np.isin(fits.messages, [CONSTANT, PLATEAU])] = ""  # of one group, these say nothing of the whole
        fits.best.lengths[:, shared] = start.lengths[shared]
        known = start.linear & (solver.batches.problems[0].shifted is None)
        problems = [replace(each, linear=each.linear | known) for each in fits.batches.problems]
        fits.batches = replace(fits.batches, problems=tuple(problems))
        if again:
            solver.run.spend(1)
            worse = ~(fits.costs < 0.9999 * end.fits.costs - 1e-9 * end.fits.costs.mean())
            end.fits.others = fits.others
            end.fits.messages = np.where(
                fits.costs < 1.001 * end.fits.costs + 1e-9 * end.fits.costs.mean(), fits.messages, end.fits.messages
            )
            if worse.all():
                return
            fits = replace(
                end.fits,
                best=fits.best.put(worse, end.fits.best.take(worse)),
                costs=np.where(worse, end.fits.costs, fits.costs),
            )
        end.fits = fits
        if not np.isfinite(fits.costs).all():
            solver.run.spend(1)
            return
        families = Seeds(fits.best.points[None], fits.best.lengths[None])
        nothing = np.zeros(families.points.shape, bool)
        descents = descend_together(fits.batches, np.arange(len(sets))[None], families, shared, nothing, TOLERANCE)
        end.fits = replace(fits, best=descents.seeds.take(0), costs=descents.costs[0])
        end.flaw = "" if descents.settled[0] else VALLEY
        before, point = point, end.fits.best.points[0]
        near = (np.abs(point - before) <= 0.05 * np.where(start.linear, np.abs(point), start.lengths))[shared].all()
        if near or not any((each.free & ~shared & ~each.linear).any() for each in problems):
            return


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
        np.hstack([each.weigh(np.ones_like(each.values)) for each in parts]),
        imaginary=None if first.data.imaginary is None else np.hstack([np.asarray(each.imaginary) for each in parts]),
    )
    trials = first.trials[:, places]
    log = replace(
        first.model.log, usual=len(problems) * first.model.log.usual, least=len(problems) * first.model.log.allowance
    )
    model = Model(function, None, Layout(trials[0]), (data.values.size,), precision=first.model.precision, log=log)
    model = replace(model, seconds=len(problems) * first.model.seconds, first=(trials[0], np.full(model.size, np.nan)))
    arrays = {name: getattr(first, name)[places] for name in ("lower", "upper", "guess", "linear")}
    return replace(first, model=model, data=data, trials=trials, quick=None, examples=(), **arrays)
