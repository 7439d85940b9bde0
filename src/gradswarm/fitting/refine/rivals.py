"""Compares minima by the curves that they draw, between the samples too."""

import contextlib
import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.refine.aliases import curve_at, fold, reseed
from gradswarm.fitting.refine.solution import Others, Solution
from gradswarm.fitting.refine.symmetry import as_quoted, tidy
from gradswarm.fitting.refine.turns import Turns
from gradswarm.fitting.refine.uncertainty import freedom_of, plausible_cost, unfrozen
from gradswarm.fitting.stages import Problem, Seeds, Stage, polish, search
from gradswarm.fitting.x_errors import Shifted

BETWEEN = (0.19, 0.47, 0.73)  # of the way to the next sample; no simple fractions, at which some aliases would meet
LENIENCE = 2.0  # a search by rough weights may put a rival this much too far behind
FENCE = 1.2  # interquartile ranges from the middle of many fits, beyond which a value is unusual
LOANS = 3  # fits of other data sets that an unusual one is compared with
MOST_LENDERS = 256
MOST_RIVALS = 5
MOST_ALIASES = 2
MOST_EQUIVALENTS = 2
MOST_SWAPPED = 12  # parameters, of which each pair is tried
MOST_NUMBERS = 2**21  # candidates times samples


class Found(NamedTuple):
    """As a result's `Rival`."""

    point: list[float]
    chi_square: float
    alias: bool = False
    equivalent: bool = False


def fine_curves(problem: Problem, points: Floats) -> Floats:
    """(points, m, places): each curve at every sample, in order, and on the way to the next if the model allows."""
    predictors = problem.data.predictors
    at_samples = None if problem.data.numbers is None else curve_at(problem, predictors)  # those of the first set
    curves = [(at_samples or problem).evaluate(points)]
    order = np.argsort(predictors[0], kind="stable") if len(predictors) else np.arange(problem.model.size)
    steps = np.zeros_like(predictors)
    steps[:, order[:-1]] = np.diff(predictors[:, order])
    for share in BETWEEN:
        if (shifted := curve_at(problem, predictors + share * steps)) is not None:
            with contextlib.suppress(Exception):
                between = shifted.evaluate(points)
                curves.append(np.where(np.isfinite(between), between, curves[0]))
    return np.stack(curves, axis=2)[:, order if problem.data.imaginary is None else problem.data.places.order[0]]


def smoothest(problem: Problem, stage: Stage, sets: Integers) -> Seeds:
    """Of each set's best minima, the nearest to the guess, or else the one that rises and falls least."""
    leaders = stage.leaders().take(sets)
    ties = stage.ties[sets]
    minima = stage.minima.take(sets)
    tied = np.flatnonzero(ties.sum(axis=1) > 1)
    if not np.isnan(problem.guess[problem.free & ~problem.linear]).any():
        apart = np.nansum(np.log1p(np.abs(minima.points - problem.guess) / minima.lengths) * ~problem.linear, axis=2)
        nearest = np.where(stage.records["roughness"][sets] < 0, -1.0, apart)  # the descent from the guess itself
        return leaders.put(tied, minima.take((tied, np.where(ties, nearest, np.inf)[tied].argmin(axis=1))))
    if not len(tied) or ties[0].sum() * problem.model.size > MOST_NUMBERS:
        return leaders
    travel = np.full(ties.shape, np.inf)
    found = _travel(problem, np.vstack([leaders.points[tied], minima.points[tied][ties[tied]]]))
    travel[ties & (ties.sum(axis=1, keepdims=True) > 1)] = found[len(tied) :]
    smoother = tied[travel[tied].min(axis=1) < 0.97 * found[: len(tied)]]
    return leaders.put(smoother, minima.take((smoother, travel[smoother].argmin(axis=1))))


def _travel(problem: Problem, points: Floats) -> Floats:
    parts = np.array_split(points, min(len(points), 1 + len(points) * problem.model.size // 2**16))
    return np.concatenate([np.abs(np.diff(fine_curves(problem, part).reshape(len(part), -1))).sum(1) for part in parts])


def contest(solution: Solution, sets: Integers, best: Seeds) -> Seeds:
    """Follows each set's other minima and starts to their ends, by the true cost. Plausible losers become `others`."""
    stage = solution.explored
    sample = solution.sample.sets(sets)
    problem = solution.problem.sets(sets)
    least = stage.data_sets["best"][sets]
    bar = least + LENIENCE * (plausible_cost(sample, least) - least)
    owners, rows = np.nonzero(~stage.ties[sets] & (stage.records["cost"][sets] <= bar[:, None]))
    others = stage.minima.take((sets[owners], rows))
    if len(owners):
        others = in_standard_form(solution, sample.sets(owners), others)
        apart = _apart(sample, others, best.take(owners))
        owners, others = owners[apart], others.take(apart)
    strays, borrowed = _borrowed(sample, best)
    owners = np.concatenate([owners, strays])
    if not len(owners):
        return best
    owners = np.concatenate([contested := np.unique(owners), owners])
    seeds = Seeds.joined(best.take(contested), others, borrowed)
    polished = search(problem.sets(owners), seeds, Plan(polish=True, iterations=50 if len(sets) == 1 else 20))
    seeds = polished.leaders()
    costs = polished.data_sets["best"].copy()
    costs[len(contested) :] += 1e-4 * costs[len(contested) :] + problem.rounding[owners[len(contested) :]]
    order = np.lexsort((costs, owners))
    winners = order[np.searchsorted(owners[order], contested)]
    if len(rows := winners[winners >= len(contested)]):
        seeds = seeds.put(rows, in_standard_form(solution, sample.sets(owners[rows]), seeds.take(rows)))
    best = best.put(contested, seeds.take(winners))
    lowest = np.zeros(len(sets))
    lowest[contested] = costs[winners]
    losers = _apart(sample, seeds, best.take(owners)) & (costs <= plausible_cost(problem, lowest)[owners])
    solution.others = Others(sets[owners[losers]], seeds.take(losers), polished.data_sets["best"][losers])
    return best


def _borrowed(problem: Problem, best: Seeds) -> tuple[Integers, Seeds]:
    """Starts for the sets whose fits are unlike most: the usual fits of the data that are most like theirs."""
    if len(best.points) <= LOANS:
        return np.zeros(0, int), best.take(slice(0))
    low, high = np.quantile(best.points[:, problem.free], [0.25, 0.75], axis=0)
    stray = (np.abs(best.points[:, problem.free] - (low + high) / 2) > FENCE * (high - low)).any(axis=1)
    usual = np.flatnonzero(~stray)[:MOST_LENDERS]
    shapes = np.nan_to_num(problem.data.signals / problem.data.scales["spread"][:, None])
    nearest = np.argsort(-shapes[stray] @ shapes[usual].T)[:, :LOANS]
    owners = np.flatnonzero(stray).repeat(nearest.shape[1])
    seeds = best.take(usual[nearest.ravel()])
    return owners, seeds._replace(points=np.where(problem.free, seeds.points, best.points[owners]))


def _apart(problem: Problem, seeds: Seeds, others: Seeds) -> Flags:
    return np.asarray((np.abs(seeds.points - others.points) > 0.05 * others.lengths)[:, ~problem.linear].any(axis=1))


def in_standard_form(solution: Solution, sample: Problem, seeds: Seeds, example: int = 0) -> Seeds:
    """A seed stays as it is if that form fits worse, as when a turn that was found by chance is taken many times."""
    assert solution.turns is not None
    wrapped = seeds._replace(points=solution.turns.wrapped(sample, seeds.points))
    folded = fold(sample, wrapped, solution.frequencies, solution.turns)
    standard = as_quoted(sample, tidy(sample, folded, solution.turns, example))
    if len(changed := np.flatnonzero((standard.points != seeds.points).any(axis=1))):
        part = sample.sets(changed)
        rounding = (sample.model.precision**0.5 * part.data.scales["size"]) ** 2
        bar = 2.0 * part.costs(seeds.points[changed]) + rounding  # an alias of uneven samples may be a little worse
        worse = changed[~(part.costs(standard.points[changed]) <= bar)]
        standard = standard.put(worse, seeds.take(worse))
    return unfrozen(sample, standard)


def find_rivals(solution: Solution) -> list[Found]:
    """Other fits that the data cannot rule out."""
    if solution.polished is None or solution.turns is None:
        return []
    return (_equivalents(solution, solution.turns) + _other_curves(solution, solution.turns))[:MOST_RIVALS]


def _equivalents(solution: Solution, turns: Turns) -> list[Found]:
    """Parameters that draw the best curve itself, and differ by more than signs, phases or the order of terms."""
    sample = solution.sample
    best = solution.best
    if solution.spread.undetermined.any():
        return []
    order = np.arange(len(sample.free))
    pairs = itertools.combinations(np.flatnonzero(sample.free & ~sample.linear)[:MOST_SWAPPED], 2)
    swaps = np.array([order, *(np.where(order == i, j, np.where(order == j, i, order)) for i, j in pairs)])
    swapped = Seeds(best.points[0, swaps], best.lengths[0, swaps])
    swapped = swapped.take(sample.holds(swapped.points))
    curves = sample.evaluate(swapped.points)
    curves -= curves.mean(axis=1, keepdims=True)
    alike = (curves @ curves[0]) ** 2 > 0.999 * np.vecdot(curves, curves) * (curves[0] @ curves[0])  # but for amplitude
    ties = solution.explored.minima.take((0, solution.explored.ties[0]))
    seeds = Seeds.joined(best, swapped.take(np.flatnonzero(alike)[1:]), ties)
    seeds = _unlike(solution, tidy(sample, seeds, turns, cosmetic=True))
    if not len(seeds.points):
        return []
    drawn = replace(sample.data, values=sample.evaluate(best.points))
    seeds = polish(replace(sample, data=drawn, loss=None), seeds, iterations=100).leaders()
    curves = fine_curves(sample, np.vstack([best.points, seeds.points]))
    same = np.abs(curves[1:] - curves[0]).max(axis=(1, 2)) <= max(1e-4, sample.model.precision**0.3) * np.ptp(curves[0])
    seeds = Seeds.joined(best, seeds.take(same))
    points = _unlike(solution, tidy(sample, seeds, turns, cosmetic=True)).points[:MOST_EQUIVALENTS]
    return [Found(point, 2.0 * float(solution.costs[0]), equivalent=True) for point in points.tolist()]


def _unlike(solution: Solution, seeds: Seeds) -> Seeds:
    """Those after the first whose shapes differ from it, and from each other."""
    shapes = ~solution.sample.linear
    apart = (np.abs(seeds.points[:, None] - seeds.points) > 0.05 * seeds.lengths[0])[:, :, shapes].any(axis=2)
    return seeds.take([row for row in range(1, len(apart)) if apart[row, :row].all()])


def _other_curves(solution: Solution, turns: Turns) -> list[Found]:
    """Of minima that draw the same curve, one stands for all."""
    problem = solution.problem
    sample = solution.sample
    stage = solution.explored
    best = solution.best
    cost = solution.costs[0]
    costs = stage.records["cost"][0]
    rows = np.flatnonzero(costs <= plausible_cost(sample, costs.min()) + stage.data_sets["blur"][0])
    candidates = [stage.minima.take((0, rows[np.argsort(costs[rows])]))]
    for each in solution.frequencies:
        away = np.sign(best.points[0, each.parameter])
        aliases = np.vstack([each.moved(best.points, -away), each.moved(best.points, away)])
        candidates.insert(0, reseed(best, aliases, [each]))
    seeds = Seeds.joined(*candidates)
    seeds = seeds.take(problem.holds(seeds.points))
    seeds = seeds.take(slice(max(2, MOST_NUMBERS // sample.model.size)))
    variance = 2.0 * cost / max(freedom_of(problem)[0], 1)
    kept, alias = _distinct(sample, best, seeds, variance)
    shifted = isinstance(problem.model.function, Shifted)  # with errors in x, a quick enough wave passes every sample
    seeds = seeds.take([row for row, is_alias in zip(kept, alias, strict=True) if not (is_alias and shifted)])
    solution.others = Others(np.zeros(0, int), best.take(slice(0)), np.zeros(0))
    if not len(seeds.points):
        return []
    polished = polish(problem, seeds, iterations=50 if problem.model.size == sample.model.size else 4)
    costs = polished.data_sets["best"]
    rows = np.flatnonzero(costs <= plausible_cost(problem, np.array(cost)) + polished.data_sets["blur"])
    seeds = polished.leaders().take(rows)
    costs = costs[rows]
    kept, alias = _distinct(sample, best, seeds, variance)
    seeds = tidy(sample, seeds.take(kept), turns) if kept else seeds.take(kept)
    others = ~np.array(alias, bool)
    solution.others = Others(np.zeros(others.sum(), int), seeds.take(others), costs[kept][others])
    return list(map(Found, seeds.points.tolist(), (2.0 * costs[kept]).tolist(), alias))


def _distinct(problem: Problem, best: Seeds, seeds: Seeds, variance: float) -> tuple[list[int], list[bool]]:
    """The seeds whose curves are half a standard error from the best and from each other, and which are aliases."""
    curves = fine_curves(problem, np.vstack([best.points, seeds.points]))
    weights = problem.data.weigh(np.ones((1, problem.model.size)))
    curves *= np.sqrt(np.mean((weights if problem.data.whitener is None else problem.data.whitener.diagonal()) ** 2))
    margin = 0.25 * variance + problem.model.precision**0.6 * problem.data.scales["spread"][0] ** 2
    kept = [0]
    alias: list[bool] = []
    for row in range(1, len(curves)):
        apart = ((curves[kept] - curves[row]) ** 2).sum(axis=1)
        if len(kept) <= MOST_RIVALS and (apart.mean(axis=1) > margin).all():
            is_alias = bool(apart[0, 0] < 0.01 * apart[0].mean())
            if sum(alias) < MOST_ALIASES or not is_alias:
                kept.append(row)
                alias.append(is_alias)
    return [row - 1 for row in kept[1:]], alias
