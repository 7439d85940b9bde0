"""One fit from end to end: survey the model, explore, choose among equal fits, and polish."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.optimize import OptimizeWarning

from gradswarm.driver.controls import Controls
from gradswarm.driver.outcome import Outcome
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.minima import POOR
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.budget import optional
from gradswarm.fitting.refine.aliases import Frequency, even_step, find_frequencies, fold
from gradswarm.fitting.refine.outliers import robust_seed
from gradswarm.fitting.refine.rivals import smoothest
from gradswarm.fitting.refine.symmetry import tidy
from gradswarm.fitting.refine.valleys import resolve_valley
from gradswarm.fitting.report.uncertainty import Spread, spread_of, unfrozen
from gradswarm.fitting.stages import Problem, Seeds, Stage, best_of, first_seeds, polish, run
from gradswarm.fitting.survey.sampling import FIRST_SAMPLE, GROWTH, sample_of
from gradswarm.fitting.survey.trials import jac_is_wrong, reviewed, surveyed
from gradswarm.problem.models.calls import Curve

HUSH = ("ignore", None, Warning, re.compile(r"(?!gradswarm\.driver)"), 0)  # a checkpoint may still warn
FINISHED = (Status.CONVERGED, Status.TARGET)


@dataclass(frozen=True)
class Wishes:
    """What the caller asks of the search."""

    guess: Floats  # (n,) NaN where there is none
    controls: Controls
    target: float = -np.inf
    iterations: int = 100
    broadcast: bool = True

    def unsaved(self) -> "Wishes":
        """For a second search, since a checkpoint holds the first."""
        return replace(self, controls=replace(self.controls, checkpoint=None))


@dataclass(frozen=True)
class Solution:
    problem: Problem
    explored: Stage  # perhaps on a sample of the data
    sample: Problem
    frequencies: list[Frequency]
    best: Seeds
    residuals: Floats  # weighted, and softened by a robust loss
    polished: Stage | None  # None if a limit cut that short
    spread: Spread | None  # for residuals of unit variance
    status: Status

    @property
    def cost(self) -> float:
        return 0.5 * float(self.residuals @ self.residuals)

    @property
    def outcome(self) -> Outcome:
        budget = self.problem.model.budget
        outcome = self.explored.outcome
        if outcome.status == Status.CONVERGED:  # the ledger's best may be a lucky rounding, on which none agree
            outcome = outcome._replace(agreed=int(self.explored.data_sets["agreed"][0]))
        return outcome._replace(status=self.status, nfev=budget.evaluations, njev=budget.gradients)


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Wild parameters make models warn. Those warnings say nothing about the fit.

    `warnings.catch_warnings` would not do: fits that overlap in two threads could leave its filter in place for good.
    """
    filters = cast(list[Any], warnings.filters)
    filters.insert(0, HUSH)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with contextlib.suppress(ValueError):  # the model reset the filters
            filters.remove(HUSH)


def solve(problem: Problem, trials: Floats, wishes: Wishes) -> Solution:
    """`problem` has a model that has been met, but not surveyed."""
    size = FIRST_SAMPLE
    seeds = first_seeds(trials[:1], problem.lower, problem.upper)
    with hushed():
        whole = wishes.target > -np.inf  # a sample's cost would meet the target too soon
        solution = _solve_on(problem, problem if whole else sample_of(problem, trials, size), trials, seeds, wishes)
        while _sample_missed_something(solution):
            size = size * GROWTH
            earlier = solution
            sample = sample_of(problem, trials, size, earlier.residuals)
            later = _solve_on(problem, sample, trials, earlier.best, wishes.unsaved())
            solution = later if later.cost < earlier.cost else earlier
            confirmed = solution.cost > 0.9999 * earlier.cost and _doubt(solution.polished) < POOR
            if confirmed or sample is problem:
                break
    if problem.model.jac is not None and solution.problem.model.jac is None:
        message = "jac disagrees with the function's own changes, so finite differences were used instead"
        warnings.warn(message, OptimizeWarning, stacklevel=4)
    return solution


def _doubt(stage: Stage | None) -> float:
    return 0.0 if stage is None else float(stage.data_sets["doubt"][0])


def _sample_missed_something(solution: Solution) -> bool:
    """All the data show a pattern that was not left in the sample."""
    sampled = solution.sample.model.size < solution.problem.model.size
    return sampled and solution.status == Status.CONVERGED and _doubt(solution.polished) > _doubt(solution.explored)


def _solve_on(problem: Problem, sample: Problem, trials: Floats, seeds: Seeds, wishes: Wishes) -> Solution:
    problem, sample, explored = _explore_and_review(problem, surveyed(sample, trials, wishes.broadcast), seeds, wishes)
    outcome = explored.outcome
    best = best_of(explored, sample)
    frequencies = []
    if outcome.status == Status.CONVERGED and outcome.value < np.inf:
        with optional():
            if isinstance(problem.model.function, Curve):
                best = smoothest(sample, explored)
                frequencies = find_frequencies(sample, best, even_step(problem.data.predictors))
                best = tidy(sample, fold(sample, best, frequencies), wishes.guess[None], frequencies)
            best = unfrozen(sample, best)
    problem.model.budget.reserved = 0
    polished = _finish(problem, best, outcome, wishes)
    status = outcome.status
    spread = None
    point = outcome.x
    residuals = outcome.outputs
    if polished is not None and polished.outcome.status != Status.CONVERGED:
        point = polished.outcome.x
        residuals = polished.outcome.outputs
        status = polished.outcome.status if status in FINISHED else status
        polished = None
    elif polished is not None:
        best = polished.leaders()
        residuals = polished.search.requests.outputs[0]
        point = best.points[0]
        spread = spread_of(problem, polished.search.state.minima.factors[:, :-1], best.lengths, polished.data_sets)
        if spread.undetermined.any() and status == Status.CONVERGED:
            with optional():
                point, residuals, spread = resolve_valley(problem, polished) or (point, residuals, spread)
    elif (len(residuals) != problem.model.size or outcome.value == np.inf) and problem.model.first is not None:
        point, outputs = problem.model.first  # the limits left room for no more
        residuals = problem.residuals(outputs[None].copy())[0]
    best = Seeds(point[None], best.lengths)
    return Solution(problem, explored, sample, frequencies, best, residuals, polished, spread, status)


def _explore_and_review(
    problem: Problem, sample: Problem, seeds: Seeds, wishes: Wishes
) -> tuple[Problem, Problem, Stage]:
    """Explores again whenever a shortcut proves wrong at the fit. Returns both problems without such shortcuts."""
    budget = problem.model.budget
    for_polish = min(40 * (int(problem.free.sum()) + 1), budget.left // 4)
    while True:
        budget.reserved = for_polish
        explored = _explore(sample, seeds, wishes)
        checked = sample
        budget.reserved = for_polish // 2
        if explored.outcome.status == Status.CONVERGED and explored.outcome.value < np.inf:
            with optional():
                checked = reviewed(sample, explored.leaders().points[0])
                if callable(problem.model.jac) and jac_is_wrong(problem, explored.leaders()):
                    problem = replace(problem, model=replace(problem.model, jac=None))
                    checked = replace(checked, model=replace(checked.model, jac=None))
        if checked is sample:
            model = replace(problem.model, broadcasts=sample.model.broadcasts)
            return replace(problem, model=model, linear=sample.linear), sample, explored
        sample = checked
        wishes = wishes.unsaved()


def _explore(problem: Problem, seeds: Seeds, wishes: Wishes) -> Stage:
    plan = Plan(trusted=not np.isnan(wishes.guess[problem.free]).all(), iterations=wishes.iterations)
    if problem.loss is not None:  # the effort is split among three searches
        plan = plan._replace(patience=0.4)
        seeds = robust_seed(problem, seeds, plan)
    return run(problem, seeds, plan._replace(endless=wishes.target > -np.inf), wishes.controls, wishes.target)


def _finish(problem: Problem, best: Seeds, outcome: Outcome, wishes: Wishes) -> Stage | None:
    """A search that was stopped early gets a tenth of its time again, so that it has standard errors too."""
    budget = problem.model.budget
    if outcome.value == np.inf or budget.left <= 0:
        return None
    seconds = max(0.1 * budget.elapsed, 0.05)
    if outcome.status in (*FINISHED, Status.MAX_EVALS):
        seconds = max(seconds, budget.seconds_left)
    controls = Controls(max_time=seconds if seconds < np.inf else None, progress=False)
    affordable = budget.left // (2 * int(problem.free.sum()) + 1) - 2
    stage = polish(problem, best, min(3 * wishes.iterations, affordable), controls)
    return stage if stage.outcome.value < np.inf else None
