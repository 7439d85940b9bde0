"""The covariance of a fit, and the parameters that its data do not determine."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.fitting.stages import Problem, Seeds, Stage

CONFIDENCE = 0.99  # with which the data must rule a fit out
INVOLVED = 1e-3  # a parameter's share in a direction that changes nothing, above which it is undetermined


class Spread(NamedTuple):
    roots: Floats  # (sets, n, n) times their transposes, the covariances in the directions that are determined
    undetermined: Flags  # (sets, n)

    @np.errstate(over="ignore", invalid="ignore")
    def covariances(self) -> Floats:
        return np.where(self.undetermined[:, None] | self.undetermined[:, :, None], np.inf, self.roots @ self.roots.mT)

    def scaled(self, variances: Floats) -> "Spread":
        """For residuals of these variances. Where one is unknown, so is every parameter that is not fixed."""
        unknown = ~np.isfinite(variances)[:, None] & self.roots.any(axis=2)
        roots = self.roots * np.sqrt(np.where(np.isfinite(variances), variances, 0.0))[:, None, None]
        return Spread(roots, self.undetermined | unknown)


def freedom_of(problem: Problem) -> Floats:
    """Samples less parameters, for each data set."""
    data = problem.data
    samples = data.values.shape[1] if data.weights is None else np.count_nonzero(data.weights, axis=1)
    return np.broadcast_to(samples - problem.free.sum(), len(data.values))


def plausible_cost(problem: Problem, costs: Floats) -> Floats:
    """The highest cost that the data cannot rule out beside these, by an F test."""
    freedom = np.maximum(freedom_of(problem), 1)
    return costs * (1.0 + np.minimum(stdtrit(freedom, 0.5 + CONFIDENCE / 2) ** 2 / freedom, 1.0))


def unfrozen(problem: Problem, seeds: Seeds) -> Seeds:
    """A parameter that was drawn tiny and might as well be zero has too short a length to show its slope.

    It gets the longest that could be right, since a descent shortens lengths by itself.
    """
    predictors = problem.data.predictors
    lengths = seeds.lengths.copy()
    longest = np.max([1.0, *np.abs(predictors).max(axis=1, initial=0.0), *(1.0 / np.ptp(predictors, axis=1))])
    rounding = (problem.model.precision**0.7 * problem.data.scales["size"]) ** 2
    bar = plausible_cost(problem, problem.costs(seeds.points)) + rounding
    for i in np.flatnonzero(problem.free & ~problem.linear & (problem.lower <= 0) & (problem.upper >= 0)):
        zeroed = np.where(np.arange(len(problem.free)) == i, 0.0, seeds.points)
        lengths[:, i] = np.maximum(lengths[:, i], (problem.costs(zeroed) <= bar) * longest)
    return Seeds(seeds.points, np.minimum(lengths, problem.upper - problem.lower))


def spread_of(problem: Problem, polished: Stage, given: Floats | None = None) -> Spread:
    """For residuals of unit variance. `given`, (sets, d, m), replaces the columns of the polish's own Jacobians.

    A direction counts as undetermined when what it changes is within the error of the derivatives themselves.
    """
    free = problem.free
    precision = problem.model.precision
    columns = np.nan_to_num(polished.factors if given is None else given, posinf=0.0, neginf=0.0)
    norms = np.linalg.norm(columns, axis=2)
    noise = polished.data_sets["noise"][:, None]
    signal = polished.data_sets["signal"][:, None]
    errors = np.cbrt(noise**2 * signal) / (
        polished.leaders().lengths[:, free] * norms
    )  # of central differences, relative
    exact = problem.linear[free] & (problem.loss is None) | problem.model.automatic
    errors = np.minimum(np.where(exact, 10.0 * precision, np.nan_to_num(errors, nan=1.0)), 1.0)
    norms = np.where((norms > 0) & (errors < 0.3), norms, np.inf)
    directions, gains, _ = np.linalg.svd(columns / norms[:, :, None], full_matrices=False)
    null = gains <= np.maximum(np.linalg.norm(directions * errors[:, :, None], axis=1), 10.0 * precision)
    spread = Spread(np.zeros((len(columns), len(free), len(free))), np.zeros((len(columns), len(free)), bool))
    spread.roots[:, free, : gains.shape[1]] = directions / np.where(null, np.inf, gains)[:, None] / norms[:, :, None]
    if given is None:
        spread.roots[:, free] *= polished.scale[:, None]
    spread.undetermined[:, free] = np.linalg.norm(directions * null[:, None], axis=2) > INVOLVED
    return spread
