"""The covariance of a fit, and the parameters that its data do not determine."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.differences import FEWEST_ULPS
from gradswarm.fitting.stages import Problem, Seeds, Stage

CONFIDENCE = 0.99  # with which the data must rule a fit out
INVOLVED = 1e-3  # a parameter's share in a direction that changes nothing, above which it is undetermined


class Spread(NamedTuple):
    roots: Floats  # (sets, n, n) times their transposes, the covariances in the directions that are determined
    undetermined: Flags  # (sets, n)
    idle: Floats  # (sets, n, n) columns along which the curve does not change, or zeros

    @staticmethod
    def unknown(count: int, n: int) -> "Spread":
        return Spread(np.full((count, n, n), np.nan), np.zeros((count, n), bool), np.zeros((count, n, n)))

    def take(self, rows: Any) -> "Spread":
        return Spread._make(part[rows] for part in self)

    def enter(self, rows: Any, others: "Spread") -> None:
        for part, other in zip(self, others, strict=True):
            part[rows] = other

    @np.errstate(over="ignore", invalid="ignore")
    def errors(self) -> Floats:
        return np.where(self.undetermined, np.inf, np.sqrt(np.vecdot(self.roots, self.roots)))

    @np.errstate(over="ignore", invalid="ignore")
    def covariances(self) -> Floats:
        return np.where(self.undetermined[:, None] | self.undetermined[:, :, None], np.inf, self.roots @ self.roots.mT)

    def scaled(self, variances: Floats) -> "Spread":
        """For residuals of these variances. Where one is unknown, so is every parameter that is not fixed."""
        unknown = ~np.isfinite(variances)[:, None] & self.roots.any(axis=2)
        roots = self.roots * np.sqrt(np.where(np.isfinite(variances), variances, 0.0))[:, None, None]
        idle = np.where(np.isfinite(variances)[:, None, None], self.idle, self.idle + self.roots)
        return Spread(roots, self.undetermined | unknown, idle)


def freedom_of(problem: Problem) -> Integers:
    """Samples less parameters, for each data set."""
    return problem.data.sizes - problem.free.sum()


def plausible_cost(problem: Problem, costs: Floats) -> Floats:
    """The highest cost that the data cannot rule out beside these, by an F test."""
    return costs * (1.0 + plausible_rise(np.maximum(freedom_of(problem), 1)))


def plausible_rise(freedom: Any) -> Any:
    """As a share of the cost."""
    return np.minimum(stdtrit(freedom, 0.5 + CONFIDENCE / 2) ** 2 / freedom, 1.0)


def unfrozen(problem: Problem, seeds: Seeds) -> Seeds:
    """A parameter that was drawn tiny and might as well be zero has too short a length to show its slope.

    It gets the longest that could be right, since a descent shortens lengths by itself.
    """
    predictors = problem.data.predictors
    lengths = seeds.lengths.copy()
    longest = np.max([1.0, *np.abs(predictors).max(axis=1, initial=0.0), *(1.0 / np.ptp(predictors, axis=1))])
    bar = plausible_cost(problem, problem.costs(seeds.points)) + problem.rounding
    for i in np.flatnonzero(problem.free & ~problem.linear & (problem.lower <= 0) & (problem.upper >= 0)):
        zeroed = np.where(np.arange(len(problem.free)) == i, 0.0, seeds.points)
        lengths[:, i] = np.maximum(lengths[:, i], (problem.costs(zeroed) <= bar) * longest)
    return Seeds(seeds.points, np.minimum(lengths, problem.upper - problem.lower))


def spread_of(problem: Problem, polished: Stage, given: Floats | None = None) -> Spread:
    """For residuals of unit variance. `given`, (sets, d, m), replaces the columns of the polish's own Jacobians."""
    free = problem.free
    precision = problem.model.precision
    columns = np.nan_to_num(polished.factors if given is None else given, posinf=0.0, neginf=0.0)
    noise = polished.data_sets["noise"][:, None]
    signal = polished.data_sets["signal"][:, None]
    lengths = polished.leaders().lengths[:, free]
    errors = np.cbrt(noise**2 * signal) / (lengths * np.linalg.norm(columns, axis=2))  # of central differences
    exact = problem.linear[free] & problem.is_plain | (problem.model.automatic and given is None)
    errors = np.minimum(np.where(exact, 10.0 * precision, np.nan_to_num(errors, nan=1.0)), 1.0)
    spread = spread_from(columns, np.linalg.norm(columns, axis=2), np.maximum(errors, 10.0 * precision), lengths, free)
    if given is None:
        spread.roots[:, free] *= polished.scale[:, None]
    return spread


def spread_from(columns: Floats, norms: Floats, errors: Any, lengths: Floats, free: Flags) -> Spread:
    """From the columns, (sets, d, any), of the `free` parameters. Their `errors` are shares of their `norms`.

    A direction counts as undetermined when what it changes is within the error of the derivatives themselves.
    """
    (count, d, m) = columns.shape
    errors = np.broadcast_to(errors, norms.shape)
    norms = np.where((norms > 0) & (errors < 0.3), norms, np.inf)
    columns = np.concatenate([columns / norms[:, :, None], np.zeros((count, d, max(d - m, 0)))], axis=2)
    directions, gains, _ = np.linalg.svd(columns, full_matrices=False)
    null = gains <= np.linalg.norm(directions * errors[:, :, None], axis=1)
    n = len(free)
    spread = Spread(np.zeros((count, n, n)), np.zeros((count, n), bool), np.zeros((count, n, n)))
    spread.roots[:, free, :d] = directions / np.where(null, np.inf, gains)[:, None] / norms[:, :, None]
    idle = directions * null[:, None]
    spread.undetermined[:, free] = np.linalg.norm(idle, axis=2) > INVOLVED
    spread.idle[:, free, :d] = idle * np.where(norms < np.inf, 1.0 / norms, lengths)[:, :, None]
    spread.idle[~spread.undetermined] = 0.0
    return spread


def slopes_at(problem: Problem, seeds: Seeds) -> tuple[Floats, Floats]:
    """Each set's curve, and its derivatives by the free parameters, (d, sets, m). They are 0 if lost in rounding."""
    precision = problem.model.precision
    (points, lengths) = seeds
    curves = problem.evaluate(points)
    sizes = np.abs(curves).max(axis=1, keepdims=True)
    vast = np.maximum(precision**-1.5 * (problem.data.scales["level"].max() or 1.0), np.abs(points))
    short = np.maximum(np.cbrt(precision) * lengths, FEWEST_ULPS * precision * np.abs(points))
    steps = np.where(problem.linear, vast, short)
    slopes = []
    for i in np.flatnonzero(problem.free):
        ahead, behind = straddle(points, steps * (np.arange(len(problem.free)) == i), problem.lower, problem.upper)
        rises = problem.evaluate(ahead) - problem.evaluate(behind)
        clear = np.abs(rises).max(axis=1, keepdims=True) > 10.0 * precision * sizes
        slopes.append(np.where(clear, rises / (ahead - behind)[:, i, None], 0.0))
    return curves, np.nan_to_num(slopes, posinf=0.0, neginf=0.0)


def straddle(points: Floats, steps: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Two points that are two steps apart, and lie to either side of each point as far as the bounds allow."""
    behind = np.clip(np.clip(points + steps, lower, upper) - 2.0 * steps, lower, upper)
    return np.clip(behind + 2.0 * steps, lower, upper), behind


def informative(problem: Problem, curves: Floats, slopes: Floats) -> Floats:
    """(sets, d, m) columns whose square is Fisher's information, or as in SciPy the Hessian of a robust cost."""
    columns = problem.data.standardise(slopes.copy(), curves)
    if problem.loss is not None:
        columns *= problem.loss.curvature(problem.data.residuals(curves.copy()))
    return np.moveaxis(columns, 0, 1)


def informed(problem: Problem, polished: Stage, plain: Spread) -> Spread:
    """For a cost that is no plain sum of squares, whose own residuals would give slightly other errors."""
    spread = spread_of(problem, polished, informative(problem, *slopes_at(problem, polished.leaders())))
    doubtful = (plain.undetermined | spread.undetermined).any(axis=1)
    spread.enter(doubtful, plain.take(doubtful))
    return spread
