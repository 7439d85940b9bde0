"""Draws a fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.stages import Problem

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BARS = 300  # more error bars than this hide the curve
LOG_SPAN = 100.0  # an axis is logarithmic if the samples are, over at least this ratio


def plot_fit(result: Any, problem: Problem, xlabel: str, ylabel: str) -> "Figure":
    """Of a `FitResult`. With several predictors, the data are drawn against the fitted values."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: install gradswarm with its 'plot' extra") from error
    data = problem.data
    given = getattr(problem.model.function, "x", None)
    figure, (top, bottom) = pyplot.subplots(
        2, sharex=True, height_ratios=(3, 1), figsize=(6.4, 4.8), layout="constrained"
    )
    y = data.values[0]
    fitted = np.broadcast_to(result(given).ravel(), problem.model.size)
    if len(data.predictors) == 1 and tuple(getattr(given, "shape", ())) == y.shape:
        x = np.asarray(given) if np.asarray(given).dtype.kind == "M" else data.predictors[0]
        _draw_curve(top, result, data.predictors[0], given, x)
    else:
        x = fitted
        xlabel = f"fitted {ylabel}"
        top.plot(np.sort(x), np.sort(x), color="C1", label="fit", zorder=3)
    dots: dict[str, Any] = {"marker": "o", "linestyle": "", "color": "C0", "rasterized": len(y) > 5000}
    dots["markersize"] = float(np.clip(40 / np.sqrt(len(y)), 0.5, 4))
    bars = None if data.weights is None or len(y) > MOST_BARS else 1.0 / data.weights[0]
    top.errorbar(x, y, bars, elinewidth=0.7, label="data", **dots)
    bottom.axhline(0.0, color="C1", linewidth=1)
    bottom.plot(x, -result.residuals, **dots)
    top.set_ylabel(ylabel, parse_math=False)
    bottom.set_xlabel(xlabel, parse_math=False)
    bottom.set_ylabel("data − fit" if data.weights is None and data.whitener is None else "(data − fit) / σ")
    top.legend(frameon=False, loc="best" if len(y) < 5000 else "upper right")
    return figure


def _draw_curve(axes: Any, result: Any, x: Floats, given: Any, shown: Any) -> None:
    """The model has the samples as `given`, and the axis as `shown`."""
    low = x.min()
    high = x.max()
    logarithmic = low > 0 and high > LOG_SPAN * low and np.median(x) < 0.1 * high
    fine = (np.geomspace if logarithmic else np.linspace)(low, high, int(np.clip(10 * len(x), 500, 20_000)))
    try:
        if np.asarray(given).dtype.kind not in "fiu":
            raise TypeError
        curves = (*result.band(fine), result(fine))
    except (ValueError, IndexError, TypeError):  # the model takes dates, or is tied to its own samples
        fine = shown
        curves = (*result.band(given), result(given))
    order = np.argsort(fine)
    below, above, curve = (np.broadcast_to(each, fine.shape)[order] for each in curves)
    axes.plot(fine[order], curve, color="C1", linewidth=1.3, label="fit", zorder=3)
    axes.fill_between(fine[order], below, above, color="C1", alpha=0.3, linewidth=0, label="95% confidence band")
    axes.set_xscale("log" if logarithmic else "linear")
