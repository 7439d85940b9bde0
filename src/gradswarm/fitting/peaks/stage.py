"""The search for peaks as a part of the pipeline, where it stands in for the survey and the general search."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.data import Data
from gradswarm.fitting.models.ready import ready_in
from gradswarm.fitting.peaks import problems
from gradswarm.fitting.peaks.background import LinearBackground
from gradswarm.fitting.peaks.counting import price
from gradswarm.fitting.peaks.spectrum import CENTER, FWHM, HEIGHT
from gradswarm.fitting.peaks.starts import NEAR, SAME, Search, is_better
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.stages import GRACE_SECONDS, Problem, Seeds, search
from gradswarm.fitting.survey.shortcuts import broadcasts

MOST_EXAMPLES = 5  # data sets that decide the count and the sign for all
MOST_MENDS = 2  # peaks that are moved, before another data set's fit is given up
FEWEST_BINS = 8  # across a peak, for their means to keep its shape
POLISH_EVALS = 40  # for each parameter, kept for the last descent
MOST_BACKGROUNDS = 3  # times that a better background sends the search back


class NoPeakError(ValueError):
    pass


class Found(NamedTuple):
    """The fit of one data set, with its evidence."""

    data: Data
    seeds: Seeds
    starts: int
    agreed: int
    confirmed: bool


def has_peaks(problem: Problem) -> bool:
    model = ready_in(problem.model)
    return model is not None and model.peaks is not None and model.peaks.count != 0


def with_peaks_found(problem: Problem, all_data: Iterable[Data]) -> Problem:
    """Searches a few of the call's data sets, whose peaks decide the parameters and the sign of the heights."""
    if not has_peaks(problem):
        return problem
    all_data = list(all_data) or [problem.data]
    if problem.model.layout.framework is not None or problem.data.imaginary is not None:
        raise ValueError("peaks() takes real numbers, in NumPy arrays, lists or series")
    if any(len(data.predictors) != 1 for data in all_data):
        raise ValueError("peaks() needs one x for each value of y, and they must not all be the same")
    examples = _examples_among(all_data)
    if problem.is_plain and len(examples) == 1 and (bins := problems.binned(examples[0])) is not None:
        with problem.run.optional():
            if found := _from_bins(problem, all_data, bins):
                return found
    return _decided(problem, all_data, examples)


def _from_bins(problem: Problem, all_data: list[Data], bins: Data) -> Problem | None:
    """Long data are searched in bins. That stands if they resolve each peak, and the samples show no further one."""
    with problem.run.keeping(problem.run.left // 2), contextlib.suppress(NoPeakError):
        problem = _decided(problem, all_data, [bins])
        if problem.run.cause is not None:
            return problem
        if has_peaks(problem) and problem.examples[0].confirmed:
            example = problem.examples[0]
            peaks = example.seeds.points[0, problems.places_of(problem)]
            x = bins.predictors[0]
            resolved = (np.abs(x - peaks[:, CENTER, None]) < peaks[:, FWHM, None] / 2).sum(axis=1) >= FEWEST_BINS
            if resolved.all() and (found := _followed(problems.alone(problem, all_data[0]), example, 0)):
                return replace(problem, examples=(found._replace(starts=example.starts, agreed=example.agreed),))
    return None


def _decided(problem: Problem, all_data: list[Data], examples: list[Data]) -> Problem:
    ranged = problems.within_ranges(problem, all_data, 1.0)
    first = _begun(problems.alone(ranged, examples[0]))
    if first.leans_down():
        inverted = problems.within_ranges(problem, all_data, -1.0)
        other = _begun(problems.alone(inverted, examples[0]))
        if other.ends and is_better(other, first, price(first.spectrum)):
            ranged = inverted
            first = other
    searches = [_finished(problems.alone(ranged, examples[0]), first)]
    searches += [_searched(problems.alone(ranged, data)) for data in examples[1:] if problem.run.cause is None]
    count = max(len(each.best().peaks) for each in searches)
    problem = ranged if problems.peaks_of(ranged).count else problems.with_count(ranged, count)
    if not problem.free.any():
        raise NoPeakError("the data show no peak, and the model has nothing else to fit")
    if not count:
        return problem
    if isinstance(first.spectrum.background, LinearBackground):
        problem = problems.with_shortcuts(problem)
    pairs = zip(examples, searches, strict=False)
    found = [_found(problems.alone(problem, data), each) for data, each in pairs if len(each.best().peaks) == count]
    point = found[0].seeds.points[0]
    return replace(problem.where(first=(point, np.ravel(problem.model.at(point)))), examples=tuple(found))


def _examples_among(all_data: list[Data]) -> list[Data]:
    """Evenly through the half of the data sets that vary most, the strongest first."""
    places = [(data, row) for data in all_data for row in range(len(data.values))]
    spreads = np.nan_to_num(np.concatenate([data.scales["spread"] for data in all_data]), nan=-1.0, posinf=-1.0)
    strongest = np.argsort(-spreads)[: max(MOST_EXAMPLES, len(spreads) // 2)]
    rows = strongest[np.unique(np.linspace(0, len(strongest) - 1, MOST_EXAMPLES).astype(int))]
    if spreads[rows[0]] < 0:
        raise ValueError("every data set holds NaN or inf; nan_policy='omit' leaves out NaN")
    return [places[row][0].sets([places[row][1]]) for row in rows if spreads[row] >= 0]


def explore_peaks(problem: Problem, broadcast: bool) -> Solution:
    """Each data set tries the fits of others before it is searched."""
    run = problem.run
    count = len(problem.data.values)
    found: list[Found] = []
    with run.keeping(min(count * POLISH_EVALS * len(problem.names), run.left // 4)), run.optional():
        for row in range(count):
            found.append(_fitted(problems.alone(problem, problem.data.sets([row])), found[-1:]))
    found += [problem.examples[0]._replace(starts=0, agreed=0, confirmed=False)] * (count - len(found))
    seeds = problem.first_seeds()
    for whole, parts in zip(seeds, zip(*(each.seeds for each in found), strict=True), strict=True):
        whole[:, : len(problem.names)] = np.vstack(parts)
    np.clip(seeds.points, problem.lower, problem.upper, out=seeds.points)
    if run.cause is not None:  # what was found has yet to be evaluated
        run.extend(0.1, GRACE_SECONDS)
    with run.optional():
        points = np.vstack([seeds.points[:1], problem.trials[:2]])
        problem = problem.where(broadcasts=broadcast and broadcasts(problem, points))
    stage = search(problem, seeds, Plan(polish=True, iterations=1), watched=count == 1)
    for name in ("starts", "agreed", "confirmed"):
        stage.data_sets[name] = [getattr(each, name) for each in found]
    stage.data_sets["doubt"] = not problem.linear.any()  # on a linear background the ranges leave no endless valley
    stage.data_sets["done"] &= stage.data_sets["starts"] > 0
    outcome = stage.outcome._replace(starts=found[0].starts, agreed=found[0].agreed, violation=0.0)
    if not stage.data_sets["done"].all():
        outcome = outcome._replace(status=run.cause or Status.MAX_EVALS)
    return Solution(problem, problem, replace(stage, outcome=outcome))


def _fitted(problem: Problem, earlier: list[Found]) -> Found:
    for example in problem.examples:
        same = (
            np.array_equal(getattr(example.data, name), getattr(problem.data, name))
            for name in ("values", "positions", "weights")
        )
        if all(same) and problem.holds(example.seeds.points)[0]:
            return example
    problem.run.spend(0)
    for other in (*earlier, problem.examples[0]):
        if found := _followed(problem, other, MOST_MENDS):
            return found
    return _found(problem, _searched(problem))


def _followed(problem: Problem, other: Found, mends: int) -> Found | None:
    seeds = other.seeds._replace(points=other.seeds.points.clip(problem.lower, problem.upper))
    spectrum = problems.spectrum_of(problem, seeds.take((0, problems.others_of(problem))))
    attempt = Search(spectrum, problems.slots_of(problem), problem.rng)
    stands = attempt.follows(seeds.points[0, problems.places_of(problem)], mends)
    return _found(problem, attempt)._replace(confirmed=True) if stands else None


def _found(problem: Problem, done: Search) -> Found:
    """A search that was stopped has no starts to its name."""
    seeds = problems.seeds_of(problem, done.spectrum, done.best())
    return Found(problem.data, seeds, len(done.ends) * done.finished, done.agreed(), done.is_confirmed())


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
