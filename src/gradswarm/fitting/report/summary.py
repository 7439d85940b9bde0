"""What every entry point reports about one solution."""

from typing import NamedTuple

import numpy as np

from gradswarm.driver.verdict import succeeded, verdict
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.pipeline import Solution, hushed
from gradswarm.fitting.report.uncertainty import Spread, freedom_of, spread_of


class Summary(NamedTuple):
    success: bool
    message: str
    residuals: Floats  # (m,) weighted, but not softened by a robust loss
    jacobian: Floats  # (m, n) whose square is the Gauss-Newton Hessian of the cost; NaN if a limit left no room for it
    gradient: Floats  # (n,)
    spread: Spread


def summarise(solution: Solution, absolute_sigma: bool) -> Summary:
    problem = solution.problem
    outcome = solution.outcome
    polished = solution.polished
    free = solution.problem.free
    residuals = solution.residuals
    jacobian = np.zeros((problem.model.size, len(free)))
    jacobian[:, free] = np.nan if polished is None else polished.search.requests.jacobians[0]
    with hushed():
        gradient = residuals @ jacobian
        if problem.loss is not None:
            residuals = problem.loss.harden(residuals)
            jacobian *= (problem.loss.curvature(residuals) / problem.loss.soften(residuals)[1])[:, None]
        spread = solution.spread
        if polished is None or spread is None:
            spread = Spread(np.full((1, len(free), len(free)), np.nan), np.zeros((1, len(free)), bool))
        elif problem.loss is not None and not spread.undetermined.any():
            as_scipy = spread_of(problem, jacobian.T[None, free], solution.best.lengths, polished.data_sets)
            spread = spread if as_scipy.undetermined.any() else as_scipy
        if polished is not None and not absolute_sigma:
            spread = spread.scaled(2.0 * solution.cost / freedom_of(problem).clip(min=0))
    message = verdict(outcome)
    if abandoned := problem.model.budget.abandoned:
        message += f" {abandoned:,} calls of the model were abandoned as far slower than its first; bounds avoid them."
    return Summary(succeeded(outcome), message, residuals, jacobian, gradient, spread)
