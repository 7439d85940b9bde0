"""What every entry point reports about a solution."""

import warnings

import numpy as np
from scipy.optimize import OptimizeWarning

from gradswarm.driver.outcome import Outcome
from gradswarm.driver.verdict import verdict
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.refine.solution import Solution
from gradswarm.fitting.refine.uncertainty import Spread, freedom_of
from gradswarm.fitting.stages import Problem
from gradswarm.problem.models.calls import Log


def outcome_of(solution: Solution) -> Outcome:
    """Of a single fit, over all its stages."""
    run = solution.problem.run
    outcome = solution.explored.outcome
    status = run.cause if run.cause in (Status.INTERRUPTED, Status.CALLBACK) else Status(solution.status[0])
    if outcome.status == Status.CONVERGED:  # the ledger's best may be a lucky rounding, on which none agree
        outcome = outcome._replace(agreed=int(solution.explored.data_sets["agreed"][0]))
    return outcome._replace(status=status, nfev=run.evaluations, njev=run.gradients)


def message_of(solution: Solution, outcome: Outcome) -> str:
    message = (
        f"{solution.flaws[0]}." if solution.flaws[0] and outcome.status == solution.status[0] else verdict(outcome)
    )
    return message + mishaps_in(solution.sample.model.log)


def mishaps_in(log: Log) -> str:
    message = ""
    if log.raised:
        message += f" {log.raised:,} calls of the model raised an exception (last, {log.error})."
    if log.abandoned:
        message += f" {log.abandoned:,} calls of the model were abandoned as far slower than the rest."
    return message


def residuals_of(solution: Solution) -> tuple[Floats, Floats, Floats]:
    """Of a single fit: the residuals, not softened; the matrix whose square is the Gauss-Newton Hessian; the gradient.

    The last two are NaN if a limit left no room for them.
    """
    problem = solution.problem
    residuals = solution.residuals
    jacobian = np.zeros((problem.model.size, len(problem.free)))
    polished = solution.polished
    jacobian[:, problem.free] = np.nan if polished is None else polished.search.requests.jacobians[0] / polished.scale
    gradient = residuals @ jacobian
    if problem.loss is not None:
        residuals = solution.unsoftened
        jacobian *= (problem.loss.curvature(residuals) / problem.loss.soften(residuals)[1])[:, None]
    return residuals, jacobian, gradient


def errors_of(solution: Solution, absolute_sigma: bool) -> Spread:
    if solution.polished is None or absolute_sigma:
        return solution.spread
    return solution.spread.scaled(2.0 * solution.costs / freedom_of(solution.problem).clip(min=0))


def warn_of_jac(given: Problem, solved: Problem) -> None:
    if callable(given.model.jac) and not solved.model.has_derivatives:
        message = "jac disagrees with the function's own changes, so finite differences were used instead"
        warnings.warn(message, OptimizeWarning, stacklevel=4)
