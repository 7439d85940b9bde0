"""Every fit from end to end, of one data set or many: survey, explore, choose among equal fits, polish and check."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gradswarm.engine.numerics.compiled import Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.minima import POOR
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.refine.aliases import even_step, find_frequencies, fold
from gradswarm.fitting.refine.checks import check
from gradswarm.fitting.refine.outliers import robust_seed
from gradswarm.fitting.refine.rivals import smoothest
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.refine.symmetry import tidy
from gradswarm.fitting.refine.uncertainty import spread_of, unfrozen
from gradswarm.fitting.refine.valleys import resolve_valleys
from gradswarm.fitting.stages import Problem, Seeds, Stage, best_of, first_seeds, polish, search
from gradswarm.fitting.survey.sampling import FIRST_SAMPLE, GROWTH, sample_of
from gradswarm.fitting.survey.shortcuts import jac_is_wrong, reviewed, surveyed
from gradswarm.problem.models.calls import Curve

GRACE_SECONDS = 0.05  # the least that a stopped run gets to measure the errors of what it has


@dataclass(frozen=True)
class Wishes:
    """What the caller asks of the search."""

    target: float = -np.inf
    iterations: int = 100
    broadcast: bool = True


def solve(problem: Problem, wishes: Wishes) -> Solution:
    """`problem` has a model that has been met, but not surveyed."""
    size = FIRST_SAMPLE
    seeds = first_seeds(np.tile(problem.trials[0], (len(problem.data.values), 1)), problem.lower, problem.upper)
    whole = wishes.target > -np.inf  # a sample's cost would meet the target too soon
    solution = _solve_on(problem, problem if whole else sample_of(problem, size), seeds, wishes)
    while _sample_missed_something(solution):
        size = size * GROWTH
        earlier = solution
        sample = sample_of(problem, size, earlier.residuals)
        later = _solve_on(problem, sample, earlier.best, wishes)
        solution = later if later.costs[0] < earlier.costs[0] else earlier
        if sample is problem or (solution.costs[0] > 0.9999 * earlier.costs[0] and _doubt(solution.polished) < POOR):
            break
    return solution


def _doubt(stage: Stage | None) -> float:
    return 0.0 if stage is None else float(stage.data_sets["doubt"][0])


def _sample_missed_something(solution: Solution) -> bool:
    """All the data show a pattern that was not left in the sample."""
    sampled = solution.sample.model.size < solution.problem.model.size
    return sampled and solution.problem.run.cause is None and _doubt(solution.polished) > _doubt(solution.explored)


def _solve_on(problem: Problem, sample: Problem, seeds: Seeds, wishes: Wishes) -> Solution:
    run = problem.run
    count = len(seeds.points)
    solution = _explore_and_review(problem, surveyed(sample, wishes.broadcast), seeds, wishes)
    outcome = solution.explored.outcome
    data_sets = solution.explored.data_sets
    sets = np.flatnonzero(data_sets["done"] & (data_sets["best"] < np.inf))
    if count == 1 and outcome.value < np.inf:  # a single fit returns its best point, finished or not
        sets = np.arange(1)
    if count == 1 and outcome.value < np.inf and len(outcome.outputs) == problem.model.size:
        solution.settle_for(outcome.x, outcome.outputs)
    elif count == 1 and problem.model.first is not None:
        solution.settle_for(problem.model.first[0], problem.residuals(problem.model.first[1][None].copy())[0])
    if len(sets) and not _finish(solution, sets, wishes) and run.cause is not None:
        run.extend(0.1 if count == 1 else 1.0, GRACE_SECONDS)  # many data sets have more to lose
        _finish(solution, sets, wishes)
        run.deadline = -np.inf
    return solution


def _explore_and_review(problem: Problem, sample: Problem, seeds: Seeds, wishes: Wishes) -> Solution:
    """Explores again whenever a shortcut proves wrong at the fit."""
    run = problem.run
    for_polish = min(40 * (int(problem.free.sum()) + 1), run.left // 4)
    while True:
        with run.keeping(for_polish):
            explored = _explore(sample, seeds, wishes)
        checked = sample
        if explored.outcome.status == Status.CONVERGED and explored.outcome.value < np.inf:
            row = _clearest(explored, np.arange(len(seeds.points)))
            best = explored.leaders().take([row])
            with run.keeping(for_polish // 2), run.optional():
                checked = reviewed(sample, best, explored.data_sets["noise"][row])
                if callable(problem.model.jac) and jac_is_wrong(problem, best):
                    problem = problem.where(jac=None)
                    checked = checked.where(jac=None)
        if checked is sample:
            problem = problem.where(broadcasts=sample.model.broadcasts, precision=sample.model.precision)
            return Solution(replace(problem, linear=sample.linear), sample, explored)
        sample = checked


def _clearest(stage: Stage, sets: Integers) -> int:
    """Which of `sets` is fitted best, so that its model shows most plainly what it is like."""
    data_sets = stage.data_sets[sets]
    return int(np.nan_to_num(data_sets["best"] / data_sets["spread"] ** 2, nan=np.inf).argmin())


def _explore(problem: Problem, seeds: Seeds, wishes: Wishes) -> Stage:
    count = len(seeds.points)
    guessed = not np.isnan(problem.guess[problem.free]).all()
    plan = Plan(trusted=guessed, iterations=wishes.iterations)
    if count > 1:  # each start may draw on the data sets already fitted, so less evidence is needed
        plan = plan._replace(seeded=guessed, agreement=2.0, patience=max(0.1, 1.0 / math.sqrt(count)), iterations=60)
    if problem.loss is not None:  # the effort is split among three searches
        plan = plan._replace(patience=0.4)
        seeds = robust_seed(problem, seeds, plan)
    return search(problem, seeds, plan._replace(endless=wishes.target > -np.inf), count == 1, wishes.target)


def _finish(solution: Solution, sets: Integers, wishes: Wishes) -> bool:
    """Chooses, polishes and checks the fits of `sets`. Returns whether the limits left room for it all."""
    problem = solution.problem.sets(sets)
    run = problem.run
    best = best_of(solution.explored, problem).take(sets)
    each_step = 2 * int(problem.free.sum()) + 1
    if solution.explored.data_sets["done"][sets].all():
        with run.keeping(min(20 * each_step, run.left // 2)), run.optional():
            best = _chosen(solution, sets)
    polished = polish(problem, best, min(10 * wishes.iterations, run.left // each_step - 4))
    outcome = polished.outcome
    if outcome.status == Status.CONVERGED and polished.data_sets["best"].min() < np.inf:
        solution.polished = polished
        solution.best = solution.best.put(sets, polished.leaders())
        solution.enter(polished, sets, polished.leaders().points)
        solution.spread.roots[sets], solution.spread.undetermined[sets] = spread_of(problem, polished)
        solution.status[sets] = np.where(solution.explored.data_sets["done"], Status.CONVERGED, solution.status)[sets]
        with run.optional():
            resolve_valleys(problem, polished, solution, sets)
            check(solution, problem, polished, sets)
            return True
    elif len(solution.costs) == 1 and outcome.value < solution.costs[0]:
        solution.settle_for(outcome.x, outcome.outputs)
    failed = outcome.status == Status.CONVERGED and solution.polished is None  # the model did not repeat itself
    solution.status[solution.status == Status.CONVERGED] = run.cause or (
        Status.NOT_FINITE if failed else Status.MAX_EVALS
    )
    return False


def _chosen(solution: Solution, sets: Integers) -> Seeds:
    """Of the parameters that fit each set equally well, those that a person would want."""
    sample = solution.sample.sets(sets)
    if not isinstance(sample.model.function, Curve):
        return unfrozen(sample, solution.explored.leaders().take(sets))
    best = smoothest(sample, solution.explored, sets)
    example = _clearest(solution.explored, sets)
    solution.frequencies = find_frequencies(sample, best.take([example]), even_step(solution.problem.data.predictors))
    return unfrozen(sample, tidy(sample, fold(sample, best, solution.frequencies), solution.frequencies, example))
