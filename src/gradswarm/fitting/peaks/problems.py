"""Between a fit's problem and the search for peaks: the ranges that the data set, and each data set as a spectrum."""

import functools
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.ndimage import grey_opening, uniform_filter1d

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.data import Data
from gradswarm.fitting.models.ready import ReadyModel, ready_in
from gradswarm.fitting.models.terms import Peaks
from gradswarm.fitting.peaks.background import Background, LinearBackground, as_linear, slopes_of
from gradswarm.fitting.peaks.spectrum import CENTER, FWHM, HEIGHT, Limits, Spectrum, Trial, derivatives_of
from gradswarm.fitting.stages import Problem, Seeds, best_of, first_seeds, search
from gradswarm.fitting.survey.sampling import sample_of
from gradswarm.fitting.survey.shortcuts import surveyed
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.calls import Curve
from gradswarm.problem.models.counts import deviances
from gradswarm.problem.models.model import Model

BINS = 1500
CUSHION = 0.1  # is added to counts and to their means, so that a fit can start from nothing. It brings no bias
PATIENCE = 0.3  # of the general search, for the parameters of a background that is not linear


def model_of(problem: Problem) -> ReadyModel:
    return cast(ReadyModel, ready_in(problem.model))


def peaks_of(problem: Problem) -> Peaks:
    return cast(Peaks, model_of(problem).peaks)


def places_of(problem: Problem) -> Any:
    """(k, columns): where each parameter of each peak stands in a point."""
    return np.flatnonzero(model_of(problem).among_peaks).reshape(-1, FWHM + 1 + len(peaks_of(problem).shape.extras))


def slots_of(problem: Problem) -> Limits:
    places = places_of(problem)
    return Limits(problem.lower[places], problem.upper[places])


def others_of(problem: Problem) -> Any:
    """Where the background's free parameters stand in a point."""
    return np.flatnonzero(problem.free & ~model_of(problem).among_peaks)


def alone(problem: Problem, data: Data) -> Problem:
    """For one data set, as a flat curve at its own x."""
    n = len(problem.names)
    arrays = {name: getattr(problem, name)[..., :n] for name in ("lower", "upper", "guess", "linear", "trials")}
    model = Model(
        Curve(model_of(problem), data.predictors[0]), None, Layout(arrays["trials"][0]), data.values.shape[1:]
    )
    return replace(problem, model=model, data=replace(data, numbers=None), shifted=None, **arrays)


def binned(data: Data) -> Data | None:
    """The weighted means of neighbouring samples, if there are so many that it pays."""
    if data.sizes[0] < 4 * BINS or data.whitener is not None:
        return None
    squares = data.weigh(np.ones_like(data.values))[0] ** 2
    order = np.argsort(data.predictors[0], kind="stable")
    order = order[squares[order] > 0]
    firsts = np.arange(0, len(order), len(order) // BINS)
    total, x, y = (
        np.add.reduceat((squares * each)[order], firsts) for each in (1.0, data.predictors[0], data.values[0])
    )
    return Data((y / total)[None], (x / total)[None, None], np.sqrt(total)[None])


def with_shortcuts(problem: Problem) -> Problem:
    """For a linear background. Differences of the whole model would cost as many times more as there are peaks."""
    heights = np.isin(np.arange(len(problem.lower)), places_of(problem)[:, HEIGHT])
    problem = replace(problem, linear=problem.free & (heights | ~model_of(problem).among_peaks))
    function = cast(Curve, problem.model.function)
    if function.arrangement is not None or problem.model.has_derivatives:
        return problem
    jac = Jacobian(model_of(problem), places_of(problem), others_of(problem), problem.lower, problem.upper)
    return problem.where(jac=replace(function, fun=jac))


@dataclass(frozen=True)
class Jacobian:
    model: ReadyModel
    places: Any
    others: Any
    lower: Floats
    upper: Floats

    def __call__(self, x: Any, *values: float) -> Floats:
        x = np.asarray(x, float).ravel()
        point = np.array(values)
        function = functools.partial(_around, self.model.with_count(0), ~self.model.among_peaks, x, point, self.others)
        origin = np.clip(0.0, self.lower, self.upper)[self.others]
        _, gain, rows = slopes_of(function, origin, self.lower[self.others], self.upper[self.others], len(x), 1.0)
        columns = np.zeros((len(point), len(x)))
        columns[self.others] = rows
        columns[self.places] = gain * derivatives_of(cast(Peaks, self.model.peaks).shape, x, point[self.places])
        return columns.T


def within_ranges(problem: Problem, all_data: list[Data], sign: float) -> Problem:
    """Centres lie within the data, widths between their spacing and their span, and heights have this sign.

    Each holds only where the user has left that side open, and has not asked for anything beyond it.
    """
    x = [min(data.positions.min() for data in all_data), max(data.positions.max() for data in all_data)]
    spacing = min(_spacing(np.unique(data.predictors)) for data in all_data)
    places = places_of(problem)
    extras = peaks_of(problem).shape.extras
    lower = problem.lower.copy()
    upper = problem.upper.copy()
    guess = problem.guess[places]
    least = np.array([0.0 if sign > 0 else -np.inf, x[0], spacing, *(each.lower for each in extras)])
    most = np.array([np.inf if sign > 0 else 0.0, x[-1], x[-1] - x[0], *(each.upper for each in extras)])
    unset = lower[places] <= np.where(np.arange(len(least)) == FWHM, 0.0, -np.inf)
    lower[places] = np.where(unset & (least < upper[places]) & ~(guess < least), least, lower[places])
    upper[places] = np.where(np.isinf(upper[places]) & (most > lower[places]) & ~(guess > most), most, upper[places])
    return replace(problem, lower=lower, upper=upper, trials=problem.trials.clip(lower, upper))


def _spacing(x: Floats) -> float:
    """Where the samples are close, but not of one pair that is so by chance."""
    return float(np.min((x[10:] - x[:-10]) / 10, initial=np.quantile(np.diff(x), 0.1)))


def with_count(problem: Problem, count: int) -> Problem:
    """With that many peaks, each of which may go wherever any could."""
    places = places_of(problem)
    everything = np.arange(len(problem.lower))
    sources = np.concatenate([everything[: places[0, 0]], np.tile(places[0], count), everything[places[-1, -1] + 1 :]])
    model = model_of(problem).with_count(count)
    function = replace(cast(Curve, problem.model.function), fun=model)
    trials = problem.trials[:, sources]
    arrays = {name: getattr(problem, name)[sources] for name in ("lower", "upper", "guess", "linear")}
    inside = np.isin(sources, places)
    arrays["lower"][inside] = np.tile(problem.lower[places].min(axis=0), count)
    arrays["upper"][inside] = np.tile(problem.upper[places].max(axis=0), count)
    problem = replace(problem, names=model.names, trials=trials, **arrays)
    return problem.where(function=function, first=None, layout=Layout(trials[0]) if len(sources) else None)


def spectrum_of(problem: Problem, start: Seeds | None = None) -> Spectrum:
    """Of a problem with one data set. A background that is not linear begins at `start`, or else is searched for."""
    data = problem.data
    weights = np.abs(data.weigh(np.ones_like(data.values))[0] if data.whitener is None else data.whitener.diagonal())
    order = np.argsort(data.predictors[0], kind="stable")
    order = order[weights[order] > 0]
    x = data.predictors[0, order]
    y = data.values[0, order]
    slots = slots_of(problem)
    limits = Limits(slots.lower.min(axis=0), slots.upper.max(axis=0))
    background = _background(problem, x, y, start)
    misfit = functools.partial(_misfit, problem, y, weights[order])
    return Spectrum(
        x, y, weights[order], misfit, peaks_of(problem).shape, background, limits, data.counts, problem.run.spend
    )


def _misfit(problem: Problem, y: Floats, weights: Floats, curve: Floats) -> tuple[Floats, Floats]:
    residuals = (curve - y) * weights
    if problem.data.counts:
        residuals, weights = deviances(curve + CUSHION, y + CUSHION)
    if problem.loss is None:
        return residuals, weights
    residuals, slopes = problem.loss.soften(residuals)
    return residuals, slopes * weights


def seeds_of(problem: Problem, spectrum: Spectrum, trial: Trial) -> Seeds:
    places = places_of(problem)
    others = others_of(problem)
    point = problem.trials[0].copy()
    point[places] = trial.peaks
    point[others] = spectrum.background.point(trial.others)
    seeds = first_seeds(point.clip(problem.lower, problem.upper)[None], problem.lower, problem.upper)
    seeds.lengths[0, places[:, CENTER]] = trial.peaks[:, FWHM]
    seeds.lengths[0, places[:, FWHM + 1 :]] = 1.0
    if not isinstance(spectrum.background, LinearBackground):
        seeds.lengths[0, others] = spectrum.background.axes.diagonal()
    return seeds


def search_background(problem: Problem, seeds: Seeds) -> Seeds:
    """The background's free parameters, from the general search. Only the heights of the peaks in `seeds` change."""
    shapes = np.isin(np.arange(len(problem.lower)), places_of(problem)[:, HEIGHT + 1 :])
    problem = replace(problem.fixing(shapes, seeds.points[0]), data=problem.data.rough, loss=None)
    problem = surveyed(sample_of(problem), True)
    return best_of(search(problem, seeds, Plan(patience=PATIENCE)), problem).take((0, others_of(problem)))


def _around(
    bare: ReadyModel, outside: Any, x: Floats, point: Floats, others: Any, total: Floats, values: Floats
) -> Floats:
    point = point.copy()
    point[others] = values
    return np.asarray(bare.around(x, total, point[outside]), float)


def _background(problem: Problem, x: Floats, y: Floats, start: Seeds | None) -> Background:
    model = model_of(problem)
    others = others_of(problem)
    lower = problem.lower[others]
    upper = problem.upper[others]
    height = float(np.ptp(y)) or 1.0
    function = functools.partial(_around, model.with_count(0), ~model.among_peaks, x, problem.trials[0], others)
    if linear := as_linear(function, lower, upper, len(x), height):
        return linear
    if start is None and len(others):
        empty = with_count(_beneath(problem), 0)
        start = search_background(empty, first_seeds(empty.trials[:1], empty.lower, empty.upper))
    origin, lengths = start or np.zeros((2, 0))
    return Background(function, origin, lengths, lower, upper, height)


def _beneath(problem: Problem) -> Problem:
    """With data from which whatever is narrower than a fifth of them has been shaved."""
    data = problem.data.rough
    order = data.places.order[0]
    smooth = uniform_filter1d(data.values[0, order], 1 + 2 * (len(order) // 200))
    sign = np.sign(np.sum((smooth - uniform_filter1d(smooth, 1 + len(order) // 5)) ** 3)) or 1.0
    values = np.empty_like(data.values)
    values[0, order] = sign * grey_opening(sign * smooth, 1 + len(order) // 5, mode="nearest")
    return replace(problem, data=replace(data, values=values))
