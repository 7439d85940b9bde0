"""Every fit from end to end, of one data set or many: survey, explore, choose among equal fits, polish and check."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.peaks.stage import explore_peaks, has_peaks
from gradswarm.fitting.refine.aliases import even_step, find_frequencies, frequencies_of_epochs
from gradswarm.fitting.refine.checks import check
from gradswarm.fitting.refine.outliers import robust_seed
from gradswarm.fitting.refine.retuning import Tuner
from gradswarm.fitting.refine.rivals import contest, in_standard_form, smoothest
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.refine.symmetry import MOST_PARAMETERS
from gradswarm.fitting.refine.turns import find_turns
from gradswarm.fitting.refine.uncertainty import informed, spread_of
from gradswarm.fitting.refine.valleys import resolve_valleys
from gradswarm.fitting.stages import GRACE_SECONDS, Problem, Seeds, Stage, best_of, first_seeds, polish, search
from gradswarm.fitting.survey.sampling import condensed, sample_of, shows_nothing
from gradswarm.fitting.survey.shortcuts import broadcasts, jac_is_wrong, reviewed, surveyed
from gradswarm.fitting.x_errors import SETTLED, Shifted
from gradswarm.problem.models.model import NO_JAC

MOST_RETURNS = 6  # times that a fit is sent back
FIRST_POLISH = 15  # steps


@dataclass(frozen=True)
class Wishes:
    """What the caller asks of the search."""

    target: float = -np.inf
    iterations: int = 100
    broadcast: bool = True
    patience: float = 1.0
    provisional: bool = False  # the search is on a random sample


def solve(problem: Problem, wishes: Wishes) -> Solution:
    """`problem` has a model that has been met, but not surveyed."""
    if problem.loss is None or len(problem.data.values) > 1:
        return _solve(problem, wishes)
    run = problem.run
    with run.keeping(min(run.left, 1)):
        solution = _solve(problem, wishes)
    first = problem.model.first
    if first is not None and np.array_equal(first[0], solution.best.points[0]):
        solution.unsoftened = problem.data.residuals(first[1][None].copy())[0]
    deadline = run.deadline
    run.extend(0.0, GRACE_SECONDS)
    with run.optional():  # a loss that levels off cannot be undone
        solution.unsoftened = solution.problem.data.residuals(solution.problem.evaluate(solution.best.points))[0]
    run.deadline = deadline
    return solution


def _solve(problem: Problem, wishes: Wishes) -> Solution:
    """A fit is sent back while that may mend it."""
    run = problem.run
    seeds = problem.first_seeds()
    rough = replace(problem, data=problem.data.rough)
    whole = wishes.target > -np.inf  # a sample's cost would meet the target too soon
    first = rough if whole or has_peaks(problem) else sample_of(rough)
    brief = first is not rough and shows_nothing(first.data)  # what there is will show once the data are condensed
    solution = _solve_on(
        problem, first, seeds, replace(wishes, patience=0.1 if brief else 1.0, provisional=first is not rough)
    )
    provisional = None if first is rough else solution
    for _ in range(MOST_RETURNS):
        sample = None
        with run.optional():
            sample = _sent_back(rough, solution)
        if sample is None:
            break
        earlier = solution
        later = _solve_on(problem, sample, earlier.best, wishes)
        gain = earlier.costs.sum() - later.costs.sum()
        same = abs(gain) <= 1e-6 * earlier.costs.sum()
        solution = later if (not later.flaws.any() and later.polished is not None if same else gain > 0) else earlier
        if same or not gain > 0:
            break
    if solution is provisional and solution.status[0] == Status.NOT_A_MINIMUM:
        solution.flaws[:] = ""
        _finish(solution, np.arange(1), wishes)
    if run.cause is not None and solution.sample.model.size < problem.model.size:  # it may have missed something
        solution.status[:] = run.cause
    return solution


def _sent_back(problem: Problem, solution: Solution) -> Problem | None:
    """What to search next, if the fit is pressed against calls that only need more time, or a sample hid a pattern."""
    log = problem.model.log
    if problem.run.cause is not None or solution.polished is None:
        return None
    if (solution.status == Status.AT_EDGE).any() and log.abandoned > solution.abandoned:
        log.least = 4.0 * log.allowance
        return replace(solution.sample, quick=None, trials=problem.trials)
    if solution.sample.model.size < problem.model.size and solution.polished.data_sets["doubt"][0] > 0:
        residuals = problem.residuals(problem.evaluate(solution.best.points))[0]
        return condensed(problem, solution.best.points[0], residuals, bool(solution.flaws[0]))
    return None


def _solve_on(problem: Problem, sample: Problem, seeds: Seeds, wishes: Wishes) -> Solution:
    run = problem.run
    count = len(seeds.points)
    problem.model.log.lenient = False
    if has_peaks(problem):
        solution = explore_peaks(problem, wishes.broadcast)
        solution.problem = exact(problem.where(broadcasts=solution.sample.model.broadcasts))
    else:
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
    """Explores again whenever a shortcut proves wrong at the fit, or a better fit turns up beside the search."""
    run = problem.run
    for_polish = min(40 * (int(problem.free.sum()) + 1), run.left // 4)
    tuner = Tuner(problem.data)
    with run.keeping(3 * run.left // 4), run.optional():
        tuner.listen_to_data(sample)
    for attempt in itertools.count():
        with run.keeping(for_polish):
            explored = _explore(sample, seeds, wishes, tuner.all_hints(), resumed=attempt > 0)
        checked = sample
        better = None
        if explored.outcome.status == Status.CONVERGED and explored.outcome.value < np.inf:
            row = _clearest(explored, np.arange(len(seeds.points)))
            best = explored.leaders().take([row])
            with run.keeping(for_polish // 2), run.optional():
                checked = reviewed(sample, best, explored.data_sets[row])
                if problem.model.has_derivatives and jac_is_wrong(problem, best):
                    problem = problem.where(jac=NO_JAC)
                    checked = checked.where(jac=NO_JAC)
                if checked is sample and attempt < MOST_RETURNS:
                    better = _passed_over(sample, explored, attempt) or tuner.retuned(sample, explored, row)
                    better = better or tuner.swept(sample, explored)
        if checked is sample and better is None:
            break
        sample = checked
        seeds = better or seeds
    problem = problem.where(broadcasts=sample.model.broadcasts, precision=sample.model.precision)
    return Solution(exact(replace(problem, linear=sample.linear)), sample, explored)


def exact(problem: Problem) -> Problem:
    """With its errors in x, if it has any. Each call then makes about a dozen of the model."""
    if problem.shifted is None:
        return problem
    model = problem.model
    log = replace(model.log, usual=12.0 * model.log.usual, least=12.0 * model.log.least, lenient=True)
    precision = max(model.precision, SETTLED)
    problem = problem.where(function=problem.shifted, shape=(model.size,), seconds=12.0 * model.seconds, log=log)
    problem = replace(
        problem, data=replace(problem.data, counts=False), linear=np.zeros_like(problem.linear), shifted=None
    )
    together = False
    with problem.run.optional():
        together = model.broadcasts and broadcasts(problem, problem.trials[:5])
    return problem.where(broadcasts=together, precision=precision)


def _passed_over(problem: Problem, explored: Stage, attempt: int) -> Seeds | None:
    """The best point evaluated, if no descent ended as low, as when it comes from another release's checkpoint."""
    data = explored.data_sets[0]
    rounding = 10.0 * data["noise"] * (data["noise"] + np.sqrt(2.0 * data["best"]))
    if attempt or len(explored.data_sets) > 1 or not explored.outcome.value < 0.999 * data["best"] - rounding:
        return None
    return first_seeds(explored.outcome.x[None], problem.lower, problem.upper)


def _clearest(stage: Stage, sets: Integers) -> int:
    """Which of `sets` is fitted best, so that its model shows most plainly what it is like."""
    if len(sets) == 1:
        return 0
    data_sets = stage.data_sets[sets]
    return int(np.nan_to_num(data_sets["best"] / data_sets["spread"] ** 2, nan=np.inf).argmin())


def _explore(problem: Problem, seeds: Seeds, wishes: Wishes, hints: Floats | None, resumed: bool) -> Stage:
    count = len(seeds.points)
    guessed = not np.isnan(problem.guess[problem.free]).all()
    plan = Plan(trusted=guessed, iterations=wishes.iterations, patience=wishes.patience)
    if count > 1:  # a start does better to draw on the data sets already fitted
        plan = plan._replace(seeded=guessed or resumed, iterations=60)
    if problem.loss is not None:  # the effort is split among three searches
        plan = plan._replace(patience=0.4 * plan.patience)
        seeds = robust_seed(problem, seeds, plan)
    return search(problem, seeds, plan._replace(endless=wishes.target > -np.inf), count == 1, wishes.target, hints)


def _finish(solution: Solution, sets: Integers, wishes: Wishes) -> bool:
    """Chooses, polishes and checks the fits of `sets`. Returns whether the limits left room for it all."""
    problem = solution.problem.sets(sets)
    run = problem.run
    best = best_of(solution.explored, problem).take(sets)
    each_step = 2 * int(problem.free.sum()) + 1
    unique = problem.is_plain and problem.linear[problem.free].all()
    if solution.explored.data_sets["done"][sets].all() and not unique and not has_peaks(solution.sample):
        with run.keeping(min(20 * each_step, run.left // 2)), run.optional():
            best = _chosen(solution, sets)
            if problem.model.size == solution.sample.model.size:
                best = contest(solution, sets, best)
    log = problem.model.log
    solution.abandoned = log.abandoned
    log.lenient = True
    # A fit to a sample that is still far from the fit to all the data is better sent back than followed.
    iterations = FIRST_POLISH if wishes.provisional else wishes.iterations * (1 if has_peaks(problem) else 10)
    polished = polish(problem, best, min(iterations, run.left // each_step - 4))
    outcome = polished.outcome
    if outcome.status == Status.CONVERGED and polished.data_sets["best"].min() < np.inf:
        solution.polished = polished
        solution.best = solution.best.put(sets, polished.leaders())
        solution.enter(polished, sets, polished.leaders().points)
        if len(solution.costs) == 1 and outcome.value < 0.9999 * solution.costs[0]:  # rounding is a part of the fit
            solution.settle_for(outcome.x, outcome.outputs)
        solution.spread.enter(sets, spread := spread_of(problem, polished))
        solution.status[sets] = np.where(solution.explored.data_sets["done"], Status.CONVERGED, solution.status)[sets]
        with run.optional():
            if not problem.is_plain:
                solution.spread.enter(sets, informed(problem, polished, spread))
            resolve_valleys(problem, polished, solution, sets)
            check(solution, problem, polished, sets)
            return True
    elif len(solution.costs) == 1 and outcome.value < (np.inf if _is_rough(solution) else solution.costs[0]):
        solution.settle_for(outcome.x, outcome.outputs)
    failed = outcome.status == Status.CONVERGED and solution.polished is None  # the model did not repeat itself
    solution.status[solution.status == Status.CONVERGED] = run.cause or (
        Status.NOT_FINITE if failed else Status.MAX_EVALS
    )
    return False


def _is_rough(solution: Solution) -> bool:
    """Whether the search's cost only stood in for the true one."""
    return solution.problem.data.counts or isinstance(solution.problem.model.function, Shifted)


def _chosen(solution: Solution, sets: Integers) -> Seeds:
    """Of the parameters that fit each set equally well, those that a person would want."""
    sample = solution.sample.sets(sets)
    best = smoothest(sample, solution.explored, sets)
    example = _clearest(solution.explored, sets)
    step = even_step(solution.problem.sets([sets[example]]).data.predictors)
    frequencies = find_frequencies(sample, best.take([example]), step)
    eligible = sample.free & ~sample.linear & (len(sample.free) <= MOST_PARAMETERS)
    eligible[[each.parameter for each in frequencies]] = False  # where x counts samples, they look like phases
    solution.turns = find_turns(sample, best.take([example]), eligible)
    solution.frequencies = frequencies or frequencies_of_epochs(solution.turns, step)
    return in_standard_form(solution, sample, best, example)
