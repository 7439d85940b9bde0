"""A fit's data as flat arrays, and its curve at enough places to be drawn truly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.samples import axis_along, predictors_in

FIRST_PLACES = 600
MOST_PLACES = 200_000
MOST_ROUNDS = 14
SPLIT = 0.4142  # of each gap. It is no simple fraction, at which a wave that the gaps hide could hide again
SMOOTH = 2e-3  # of the curve's range: about a pixel
MOST_SAMPLES = 20_000  # that the curve passes through


class Series(NamedTuple):
    """Each array has an entry for every value of y."""

    fit: Any
    predictors: Floats  # (k, n) those that vary
    x: Any  # numbers or dates; None unless there is one predictor
    y: Any
    fitted: Any
    residuals: Any  # data less fit, in errors
    sigma: Any
    x_sigma: Any


def series_of(fit: Any) -> Series:
    x, y, sigma, x_sigma = fit.data
    curve = np.asarray(fit(x))
    axis = axis_along(x, y.shape)

    def flat(values: Any) -> Any:
        values = np.asarray(values)
        values = values[:, None] if axis == 0 and values.ndim == 1 else values
        return values.ravel() if values.size == y.size else np.broadcast_to(values, y.shape).ravel()

    predictors = predictors_in(x, y.shape if axis is None else (y.shape[axis],))
    predictors = predictors[np.ptp(predictors, axis=1) > 0]
    predictors = np.reshape([flat(each) for each in predictors], (len(predictors), y.size))
    single = len(predictors) == 1
    along = predictors[0] if single else None
    if single and np.ndim(x) == 1 and np.asarray(x).dtype.kind == "M":
        along = flat(x)
    x_sigma = flat(x_sigma) if x_sigma is not None and single else None
    return Series(
        fit,
        predictors,
        along,
        y.ravel(),
        flat(curve),
        -fit.residuals,
        None if sigma is None else sigma.ravel(),
        x_sigma,
    )


class Trace(NamedTuple):
    x: Any  # ascending
    curve: Any
    at: Callable[[Callable[[Any], Any]], Any]  # calls a function of the model's x there


def trace_of(series: Series, x_scale: Any, y_scale: Any) -> Trace:
    """The scales are matplotlib's transforms. A model that is tied to its own samples is drawn through those alone."""
    given = series.fit.data.x
    known, firsts = np.unique(series.x, return_index=True)
    try:
        trace = _refined(series.fit, given, known, x_scale, y_scale)
        found = trace.curve[np.searchsorted(trace.x, known[:: 1 + len(known) // MOST_SAMPLES])]
        expected = series.fitted[firsts][:: 1 + len(known) // MOST_SAMPLES]
        if np.abs(found - expected).max() <= 5.0 * SMOOTH * np.abs(expected - expected[0]).max():
            return trace
    except Exception:  # a model may do anything with an x that it was not written for
        pass
    own = series.predictors[0].size != np.size(series.fit(given))  # replicates
    places = np.unique(np.asarray(given), return_index=True)[1] if own else firsts

    def at(function: Callable[[Any], Any]) -> Any:
        return _each(function(given), lambda values: np.ravel(values)[places] if np.ndim(values) else values)

    return Trace(known, series.fitted[firsts], at)


def _each(returned: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(returned, dict):
        return {name: change(values) for name, values in returned.items()}
    return [change(values) for values in returned]


def _refined(fit: Any, given: Any, known: Any, x_scale: Any, y_scale: Any) -> Trace:
    """Splits each gap until a straight line across it would do. The model gets all the places at once, in order."""
    dated = known.dtype.kind == "M"
    if np.ndim(given) != 1:
        raise TypeError
    numbers = (known - known[0]) / np.timedelta64(1, "us") if dated else known

    def as_x(places: Floats) -> Any:
        return known[0] + np.rint(places).astype("m8[us]") if dated else places

    def as_given(places: Floats) -> Any:
        return type(given)(as_x(places)) if dated and hasattr(given, "to_numpy") else as_x(places)

    def drawn(places: Floats) -> tuple[Any, Any]:
        curve = np.broadcast_to(fit(as_given(places)), places.shape)
        return curve, curve if np.iscomplexobj(curve) else y_scale.transform(curve)

    back = x_scale.inverted().transform
    low, high = x_scale.transform(numbers[[0, -1]])
    even = back(np.linspace(low, high, FIRST_PLACES))[1:-1]
    places = np.union1d(np.append(even, numbers[-1]), numbers[:: 1 + len(numbers) // MOST_SAMPLES])
    rough = np.ones(len(places) - 1, bool)
    for _ in range(MOST_ROUNDS):
        gaps = np.flatnonzero(rough)
        scaled = x_scale.transform(places)
        inner = back(scaled[gaps] + SPLIT * np.diff(scaled)[gaps])
        usable = (inner > places[gaps]) & (inner < places[gaps + 1])
        gaps = gaps[usable]
        places = np.insert(places, gaps + 1, inner[usable])
        curve, heights = drawn(places)
        new = gaps + 1 + np.arange(len(gaps))
        finite = heights[np.isfinite(heights)]
        errors = np.abs(heights[new] - (1.0 - SPLIT) * heights[new - 1] - SPLIT * heights[new + 1])
        bent = new[errors > SMOOTH * np.abs(finite - finite.mean()).max()]
        rough = np.zeros(len(places) - 1, bool)
        for shift in range(-2, 2):  # the neighbours too, since any one test may pass by chance
            rough[np.clip(bent + shift, 0, len(rough) - 1)] = True
        if not len(bent) or len(places) > MOST_PLACES:
            break
    return Trace(as_x(places), curve, lambda function: function(as_given(places)))
