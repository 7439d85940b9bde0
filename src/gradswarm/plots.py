"""Pictures of a run of `minimize`. They need matplotlib, which the `plot` extra installs.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.minimizing.result import MinimizeResult
from gradswarm.problem.bounds import read_bounds
from gradswarm.problem.calls import FUN, real_array, shaped
from gradswarm.problem.layout import Layout

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("gradswarm.plots needs matplotlib: pip install matplotlib") from error

LINE = "#1f5fa8"
BEST = "#d1402f"
OTHERS = "#f2a93b"
LARGEST_DRAWN = 1e150  # an axis cannot span much more
CURVE_POINTS = 1000
GRID_POINTS = 150


def convergence(result: MinimizeResult, ax: Axes | None = None, *, optimum: float | None = None) -> Axes:
    """The best value against the evaluations spent. Given the `optimum`, its distance from that, on a log scale."""
    ax = _axes(ax)
    history = result.history[np.abs(result.history.fun) < LARGEST_DRAWN]
    nfev = np.append(history.nfev, result.nfev)
    values = np.append(history.fun, history.fun[-1:])
    label = "best value"
    if optimum is not None:
        values = np.maximum(values - optimum, np.spacing(abs(optimum) or 1.0))
        label = "best value − optimum"
    if len(values):
        ax.step(nfev, values, where="post", color=LINE)
        _fit_scale(ax, values)
    ax.set(xscale="log", xlabel="evaluations", ylabel=label)
    return ax


def minima(result: MinimizeResult, ax: Axes | None = None) -> Axes:
    """The value of each distinct minimum, best first. A marker's area and number show how many starts reached it."""
    ax = _axes(ax)
    values, hits = (np.array([minimum[name] for minimum in result.minima]) for name in ("fun", "hits"))
    ranks = np.arange(1, len(values) + 1)
    ax.scatter(ranks, values, 20 + 130 * hits / hits.max(initial=1), np.where(ranks == 1, BEST, LINE), zorder=2)
    for rank, value, count in zip(ranks[hits > 1], values[hits > 1], hits[hits > 1], strict=True):
        ax.annotate(f"{count}", (rank, value), (0, 8), textcoords="offset points", ha="center", fontsize="small")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.margins(0.06, 0.12)
    ax.set(xlabel="minima, best first", ylabel="value")
    return ax


def landscape(
    fun: Callable[..., Any],
    result: MinimizeResult,
    bounds: Any = None,
    ax: Axes | None = None,
    *,
    points: Any = None,
    args: tuple[Any, ...] = (),
) -> Axes:
    """A function of one or two variables, with the minima found and any `points` that the search visited.

    `fun` is called with a NumPy array at each point of a grid over `bounds`, or else around the minima and points.
    """
    if isinstance(result.x, Mapping) or len(best := _flat(result.x)) > 2:
        raise ValueError("a landscape needs x to be an array of one or two variables")
    found = np.array([_flat(minimum.x) for minimum in result.minima]).reshape(-1, len(best))
    visited = np.array([] if points is None else [_flat(point) for point in points]).reshape(-1, len(best))
    usual = np.quantile(visited, [0.1, 0.9], axis=0) if len(visited) else visited  # a few far points set no scale
    view = _view(bounds, np.vstack([best, found, usual]))
    ax = _axes(ax)

    def heights(grid: Floats) -> Floats:
        return np.array([shaped(fun(x.copy(), *args), (), FUN) for x in grid], float)

    if len(best) == 1:
        grid = np.linspace(view[0, 0], view[0, 1], CURVE_POINTS)
        ax.plot(grid, heights(grid[:, None]), color=LINE, linewidth=1)
        visited = visited[(view[0, 0] <= visited[:, 0]) & (visited[:, 0] <= view[0, 1])]
        visited, found, best = (np.column_stack([x, heights(x)]) for x in (visited, found, best[None]))
        ax.set(xlim=view[0], xlabel="x", ylabel="value")
    else:
        across, up = np.meshgrid(*(np.linspace(low, high, GRID_POINTS) for low, high in view))
        surface = np.ma.masked_invalid(heights(np.column_stack([across.ravel(), up.ravel()]))).reshape(across.shape)
        _contours(ax, across, up, surface)
        ax.set(xlim=view[0], ylim=view[1], xlabel="x[0]", ylabel="x[1]")
    if len(visited):
        ax.scatter(visited[:, 0], visited[:, 1], 5, "black", alpha=0.5, linewidths=0, label="evaluated", zorder=2)
    ax.scatter(found[:, 0], found[:, 1], 30, OTHERS, edgecolors="black", linewidths=0.5, label="minima", zorder=3)
    ax.scatter(
        best[..., 0], best[..., 1], 170, BEST, marker="*", edgecolors="white", linewidths=0.5, label="best", zorder=4
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _flat(x: Any) -> Floats:
    return real_array(x, "x must hold").astype(float).ravel()


def _fit_scale(ax: Axes, values: Floats) -> None:
    """Logarithmic for positive values that span decades. Otherwise a huge start is cut off, so that the rest shows."""
    low = values.min()
    middle = np.quantile(values, 0.75)
    if low >= 0 and (positive := values[values > 0]).size and positive.max() > 100 * positive.min():
        ax.set_yscale("log")
    elif values.max() - low > 20 * (reach := max(middle - low, abs(low) / 10)) > 0:
        ax.set_ylim(low - 0.5 * reach, low + 10 * reach)


def _view(bounds: Any, shown: Floats) -> Floats:
    """(variables, 2): the bounds, and a margin around `shown` on any side that has none."""
    margin = np.where((spread := np.ptp(shown, axis=0)) > 0, 0.2 * spread, np.where(shown[0], np.abs(shown[0]), 1.0))
    limits = np.array(read_bounds(bounds, Layout(shown[0])))
    return np.where(np.isfinite(limits), limits, [shown.min(0) - margin, shown.max(0) + margin]).T


def _contours(ax: Axes, across: Floats, up: Floats, surface: Any) -> None:
    """Each band covers the same area, so that the low ground shows however high the peaks are."""
    levels: Any = np.unique(np.quantile(surface.compressed(), np.linspace(0, 1, 17))) if surface.count() else []
    if len(levels) > 1:
        colours = pyplot.get_cmap("Blues_r")(np.linspace(0.15, 1, len(levels) - 1))
        bands = ax.contourf(across, up, surface, levels, colors=colours)
        ax.figure.colorbar(bands, ax=ax, label="value", format="%.3g")
