"""One fit from end to end: survey the model, explore, choose among equal fits, and polish."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import OptimizeWarning

from gradswarm.driver.controls import Controls
from gradswarm.driver.outcome import Outcome
from gradswarm.engine.compiled import Floats
from gradswarm.engine.fitting.minima import POOR
from gradswarm.engine.fitting.search import Plan
from gradswarm.engine.status import Status
from gradswarm.fitting.aliases import Frequency, even_step, find_frequencies, fold
from gradswarm.fitting.budget import SpentError
from gradswarm.fitting.calls import Guarded
from gradswarm.fitting.rivals import smoothest
from gradswarm.fitting.sampling import FIRST_SAMPLE, GROWTH, sample_of
from gradswarm.fitting.stages import Problem, Seeds, Stage, first_seeds, polish, run
from gradswarm.fitting.survey import reviewed, surveyed
from gradswarm.fitting.symmetry import tidy

FINISHED = (Status.CONVERGED, Status.TARGET)


@dataclass(frozen=True)
class Wishes:
    """What the caller asks of the search."""

    guess: Floats  # (n,) NaN where there is none
    controls: Controls
    target: float = -np.inf
    iterations: int = 100
    broadcast: bool = True


@dataclass(frozen=True)
class Solution:
    problem: Problem
    explored: Stage  # perhaps on a sample of the data
    sample: Problem
    frequencies: list[Frequency]
    best: Seeds
    residuals: Floats  # weighted, and softened by a robust loss
    polished: Stage | None  # None if a limit cut that short
    status: Status
    notes: list[str]

    @property
    def cost(self) -> float:
        return 0.5 * float(self.residuals @ self.residuals)

    @property
    def outcome(self) -> Outcome:
        budget = self.problem.model.budget
        return self.explored.outcome._replace(status=self.status, nfev=budget.evaluations, njev=budget.gradients)


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Wild parameters make models warn. Those warnings say nothing about the fit."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", module=r"gradswarm\.driver")
        yield


def solve(problem: Problem, trials: Floats, wishes: Wishes) -> Solution:
    """`problem` has a model that has been met, but not surveyed."""
    size, seeds = FIRST_SAMPLE, first_seeds(trials[:1], problem.lower, problem.upper)
    with hushed():
        solution = _solve_on(problem, sample_of(problem, trials, size), trials, seeds, wishes)
        while _sample_missed_something(solution):
            size, earlier, wishes = (
                size * GROWTH,
                solution,
                replace(wishes, controls=replace(wishes.controls, checkpoint=None)),
            )
            sample = sample_of(problem, trials, size, earlier.residuals)
            solution = min(
                earlier, _solve_on(problem, sample, trials, earlier.best, wishes), key=lambda each: each.cost
            )
            if solution.cost > 0.9999 * earlier.cost and (
                _doubt(solution.polished) < POOR or size > len(solution.residuals)
            ):
                break
    for note in solution.notes:
        warnings.warn(note, OptimizeWarning, stacklevel=4)
    return solution


def _doubt(stage: Stage | None) -> float:
    return 0.0 if stage is None else float(stage.data_sets["doubt"][0])


def _sample_missed_something(solution: Solution) -> bool:
    """All the data show a pattern that was not left in the sample."""
    sampled = solution.sample.model.size < solution.problem.model.size
    return sampled and solution.status == Status.CONVERGED and _doubt(solution.polished) > _doubt(solution.explored)


def _solve_on(problem: Problem, sample: Problem, trials: Floats, seeds: Seeds, wishes: Wishes) -> Solution:
    budget, notes = problem.model.budget, []
    sample = surveyed(sample, trials, wishes.broadcast)
    for_polish = min(40 * (int(problem.free.sum()) + 1), budget.left // 4)
    while True:
        budget.reserved = for_polish
        explored = _explore(sample, seeds, wishes)
        outcome, budget.reserved, checked = explored.outcome, for_polish // 2, sample
        best = _best_of(explored, sample)
        if outcome.status in FINISHED and outcome.value < np.inf:
            with contextlib.suppress(SpentError):
                checked = reviewed(sample, best.points[0])
                if callable(problem.model.jac) and _jac_is_wrong(problem, best):
                    notes.append(
                        "jac disagrees with the function's own changes, so finite differences were used instead"
                    )
                    problem, checked = (
                        replace(each, model=replace(each.model, jac=None)) for each in (problem, checked)
                    )
        if checked is sample:
            break
        sample, wishes = checked, replace(wishes, controls=replace(wishes.controls, checkpoint=None))
    problem, frequencies = replace(problem, linear=sample.linear), []
    problem = replace(problem, model=replace(problem.model, broadcasts=sample.model.broadcasts))
    if outcome.status in FINISHED and outcome.value < np.inf and problem.data.values.any():
        with contextlib.suppress(SpentError):
            best = smoothest(sample, explored)
            frequencies = find_frequencies(sample, best, even_step(problem.data.predictors))
            best = tidy(sample, fold(sample, best, frequencies), wishes.guess[None], frequencies)
    budget.reserved = 0
    polished, status = _finish(problem, best, outcome, wishes), outcome.status
    if polished is None:
        best, residuals = Seeds(outcome.x[None], best.lengths), outcome.outputs
    elif polished.outcome.status == Status.CONVERGED:
        best, residuals = polished.leaders(), polished.search.requests.outputs[0]
    else:
        best, residuals = Seeds(polished.outcome.x[None], best.lengths), polished.outcome.outputs
        status, polished = polished.outcome.status if status in FINISHED else status, None
    if (len(residuals) != problem.model.size or outcome.value == np.inf) and problem.model.first is not None:
        point, outputs = problem.model.first  # the limits left room for no more
        best, residuals = Seeds(point[None], best.lengths), problem.residuals(outputs[None].copy())[0]
    return Solution(problem, explored, sample, frequencies, best, residuals, polished, status, notes)


def _explore(problem: Problem, seeds: Seeds, wishes: Wishes) -> Stage:
    plan = Plan(trusted=not np.isnan(wishes.guess[problem.free]).all(), iterations=wishes.iterations)
    if problem.loss is not None:
        seeds, plan = _robust_seed(problem, seeds, plan), plan._replace(patience=0.3)
    if wishes.target > -np.inf:
        plan = plan._replace(patience=np.inf, agreement=np.inf)
    return run(problem, seeds, plan, wishes.controls, wishes.target)


def _robust_seed(problem: Problem, seeds: Seeds, plan: Plan) -> Seeds:
    """A robust loss hides the linear parameters. So plain fits come first, with and without what look like outliers."""
    data, budget, found = problem.data, problem.model.budget, [seeds]
    variants = [data]
    if len(data.predictors) == 1 and data.whitener is None and problem.loss is not None:
        order, trend = np.argsort(data.predictors[0]), data.values.copy()
        trend[0, order] = median_filter(data.values[0, order], 7, mode="mirror")
        jumps = np.abs(data.residuals(trend))
        usual = jumps <= max(problem.loss.scale, 5.0 * float(np.median(jumps)))
        variants.append(
            replace(data, weights=np.where(usual, 1.0, 1e-6) * (1.0 if data.weights is None else data.weights))
        )
    reserved = budget.reserved
    for variant in variants:
        budget.reserved = reserved + 2 * (budget.max_evals - reserved - budget.evaluations) // 3
        plain = replace(problem, data=variant, loss=None)
        found.append(_best_of(run(plain, seeds, plan._replace(patience=0.3)), plain))
    budget.reserved = reserved
    stage = polish(problem, Seeds(*map(np.vstack, zip(*found, strict=True))), iterations=30)
    costs = stage.data_sets["best"]
    return stage.leaders().take([np.argmax(costs <= costs.min() * (1 + 1e-6))])


def _best_of(stage: Stage, problem: Problem) -> Seeds:
    """The best minimum, or the best point if a descent was cut short on its way lower."""
    outcome = stage.outcome
    if outcome.status != Status.CONVERGED and outcome.value < stage.data_sets["best"][0]:
        return first_seeds(outcome.x[None], problem.lower, problem.upper)
    return stage.leaders()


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


def _jac_is_wrong(problem: Problem, best: Seeds) -> bool:
    """Compares each column with a difference on either side, so that a kink is not taken for a fault."""
    model, (point, lengths), free = problem.model, best, np.flatnonzero(problem.free)
    jac: Any = model.jac
    given = Guarded(jac, (model.size, point.shape[1]), "jac")(point[0].copy())
    lengths = np.where(problem.linear, np.maximum(np.abs(point), lengths), lengths)[0]
    here = model.evaluate(point)[0]
    for i in free:
        step = model.precision**0.3 * lengths[i] * np.eye(len(lengths))[i]
        sides = np.clip(point + np.array([step, -step]), problem.lower, problem.upper)
        sides = sides[sides[:, i] != point[0, i]]
        changes = model.evaluate(sides) - here
        errors = np.linalg.norm(changes - (sides - point)[:, i, None] * given[:, i], axis=1)
        margins = 0.05 * np.linalg.norm(changes, axis=1) + 1e2 * model.precision * np.linalg.norm(here)
        if (
            len(sides)
            and np.isfinite(changes).all()
            and not (errors <= margins + 1e-9 * step[i] * np.abs(given).max()).any()
        ):
            return True
    return False
