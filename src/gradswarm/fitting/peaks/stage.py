"""The search for peaks as a part of the pipeline, where it stands in for the survey and the general search."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.models.ready import ready_in
from gradswarm.fitting.peaks import problems
from gradswarm.fitting.peaks.background import LinearBackground
from gradswarm.fitting.peaks.counting import price
from gradswarm.fitting.peaks.spectrum import FWHM, HEIGHT
from gradswarm.fitting.peaks.starts import NEAR, SAME, Search, is_better
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.stages import Problem, Seeds, search
from gradswarm.fitting.survey.shortcuts import broadcasts

MOST_EXAMPLES = 5  # data sets that decide the count and the sign for all
MOST_BACKGROUNDS = 3  # times that a better background sends the search back


class Found(NamedTuple):
    """The fit of one data set, with its evidence."""

    values: Floats  # the data
    seeds: Seeds
    starts: int
    agreed: int
    confirmed: bool


def has_peaks(problem: Problem) -> bool:
    model = ready_in(problem.model)
    return model is not None and model.peaks is not None and model.peaks.count != 0


def with_peaks_found(problem: Problem) -> Problem:
    """Searches a few data sets, since their peaks decide what the parameters are and which sign heights have."""
    if not has_peaks(problem):
        return problem
    if len(problem.data.predictors) != 1 or problem.model.layout.framework is not None:
        raise ValueError("peaks() needs x to be one NumPy array or series, whose values are not all the same")
    spreads = np.nan_to_num(problem.data.scales["spread"], nan=-1.0, posinf=-1.0)
    strongest = np.argsort(-spreads)[: max(MOST_EXAMPLES, len(spreads) // 2)]
    rows = np.unique(np.linspace(0, len(strongest) - 1, MOST_EXAMPLES).astype(int))
    examples = [row for row in strongest[rows] if spreads[row] >= 0]
    if not examples:
        raise ValueError("every data set holds NaN or inf; nan_policy='omit' leaves out NaN")
    ranged = problems.within_ranges(problem, 1.0)
    first = _begun(ranged.sets(examples[:1]))
    if first.leans_down():
        inverted = problems.within_ranges(problem, -1.0)
        other = _begun(inverted.sets(examples[:1]))
        if is_better(other, first, price(first.spectrum)):
            ranged = inverted
            first = other
    problem = ranged
    searches = [_finished(problem.sets(examples[:1]), first)]
    searches += [_searched(problem.sets([row])) for row in examples[1:] if problem.run.cause is None]
    count = max(len(each.best().peaks) for each in searches)
    if problems.peaks_of(problem).count is None:
        problem = problems.with_count(problem, count)
    if not problem.free.any():
        raise ValueError("the data show no peak, and the model has nothing else to fit")
    if not count:
        return problem
    if isinstance(first.spectrum.background, LinearBackground):
        problem = replace(problem, linear=problems.linear_in(problem))
    pairs = zip(examples, searches, strict=False)
    found = [_found(problem.sets([row]), each) for row, each in pairs if len(each.best().peaks) == count]
    point = found[0].seeds.points[0]
    return replace(problem.where(first=(point, np.ravel(problem.model.at(point)))), examples=tuple(found))


def explore_peaks(problem: Problem, broadcast: bool) -> Solution:
    """Each data set tries the fits of others before it is searched."""
    found: list[Found] = []
    with problem.run.optional():
        for row in range(len(problem.data.values)):
            found.append(_fitted(problem.sets([row]), found[-1:]))
    unsearched = problem.first_seeds()
    for each, known in zip(unsearched, problem.examples[0].seeds, strict=True):
        each[:, : len(problem.names)] = known
    unsearched.points[:] = unsearched.points.clip(problem.lower, problem.upper)
    found += [
        Found(np.zeros(0), unsearched.take([row]), 0, 0, False) for row in range(len(found), len(unsearched.points))
    ]
    seeds = Seeds(*map(np.vstack, zip(*(each.seeds for each in found), strict=True)))
    with problem.run.optional():
        points = np.vstack([seeds.points[:1], problem.trials[:2]])
        problem = problem.where(broadcasts=broadcast and broadcasts(problem, points))
    stage = search(problem, seeds, Plan(polish=True, iterations=1), watched=len(found) == 1)
    for name in ("starts", "agreed", "confirmed"):
        stage.data_sets[name] = [getattr(each, name) for each in found]
    stage.data_sets["doubt"] = 1.0
    outcome = stage.outcome._replace(starts=found[0].starts, agreed=found[0].agreed)
    if problem.run.cause is None and not found[-1].starts:
        outcome = outcome._replace(status=Status.MAX_EVALS)
    stage.data_sets["done"] &= stage.data_sets["starts"] > 0
    return Solution(problem, problem, stage._replace(outcome=outcome))


def _fitted(problem: Problem, earlier: list[Found]) -> Found:
    for example in problem.examples:
        if np.array_equal(example.values, problem.data.values[0]) and problem.data.numbers is None:
            return example
    problem.run.spend(0)
    for other in (*earlier, *problem.examples):
        spectrum = problems.spectrum_of(problem, other.seeds.take((0, problems.others_of(problem))))
        peaks = other.seeds.points[0, problems.places_of(problem)]
        attempt = Search(spectrum, problems.slots_of(problem), problem.rng)
        if attempt.follows(peaks):
            return _found(problem, attempt)._replace(starts=1, confirmed=True)
    return _found(problem, _searched(problem))


def _found(problem: Problem, done: Search) -> Found:
    """A search that was stopped has no starts to its name."""
    seeds = problems.seeds_of(problem, done.spectrum, done.best())
    return Found(problem.data.values[0], seeds, len(done.ends) * done.finished, done.agreed(), done.is_confirmed())


def _searched(problem: Problem) -> Search:
    return _finished(problem, _begun(problem))


def _begun(problem: Problem, background: Seeds | None = None) -> Search:
    """After its first start."""
    slots = None if problems.peaks_of(problem).count is None else problems.slots_of(problem)
    begun = Search(problems.spectrum_of(problem, background), slots, problem.rng)
    with problem.run.optional():
        begun.begin(problem.guess[problems.places_of(problem)])
    return begun


def _finished(problem: Problem, best: Search) -> Search:
    with problem.run.optional():
        if not isinstance(best.spectrum.background, LinearBackground) and len(problems.others_of(problem)):
            best = _on_better_background(problem, best)
        best.finish()
    return best


def _on_better_background(problem: Problem, best: Search) -> Search:
    """A background that is not linear has minima of its own, and wrong peaks can stand in for a part of it.

    So it is searched for again beneath the peaks found, and beneath only the strongest few of them.
    """
    for _ in range(MOST_BACKGROUNDS):
        earlier = best
        trial = best.best()
        strongest = trial.peaks[np.argsort(-np.abs(trial.peaks[:, HEIGHT]) * trial.peaks[:, FWHM] ** 0.5)]
        for count in sorted({len(strongest), len(strongest) // 2, len(strongest) // 4}):
            counted = problems.with_count(problem, count)
            seeds = problems.seeds_of(counted, earlier.spectrum, trial._replace(peaks=strongest[:count]))
            other = _begun(problem, problems.search_background(counted, seeds))
            if other.ends and is_better(other, best, -SAME):
                best = other
        if not is_better(best, earlier, NEAR):
            break
    return best
