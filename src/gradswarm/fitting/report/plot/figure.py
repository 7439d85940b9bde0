"""Chooses the picture that suits a fit, and lays it out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.fitting.report.plot import curves
from gradswarm.fitting.report.plot.curves import Entries, Style
from gradswarm.fitting.report.plot.images import draw_images, grid_of
from gradswarm.fitting.report.plot.legend import place_legend
from gradswarm.fitting.report.plot.scales import set_x_scale, set_y_scale
from gradswarm.fitting.report.plot.series import Series, series_of, trace_of

MOST_NAMED = 10  # groups in a legend; more are coloured in order
MOST_BANDS = 4
MOST_GROUPS = 100  # that are drawn, evenly from among them all
MARKERS = "os^Dv<>pPX"


class Looks(NamedTuple):
    """The arguments of `FitResult.plot`."""

    xlabel: str
    ylabel: str
    xscale: str | None
    yscale: str | None
    components: bool
    color: Any
    label: str | None


class Drawn(NamedTuple):
    """A data set, or a group."""

    label: str | None  # in the legend
    series: Series
    style: Style


def plot_fit(result: Any, ax: Any, looks: Looks) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: install gradswarm with its 'plot' extra") from error
    given = [] if ax is None else list(np.ravel(ax))
    if ax is not None and not (0 < len(given) <= 3 and all(isinstance(each, pyplot.Axes) for each in given)):
        raise ValueError(f"ax is {ax!r:.100}: give matplotlib's axes, or a pair of them for the residuals too")
    sets = _sets_in(result, looks, pyplot.colormaps["viridis"])
    first = sets[0].series
    residual = "data − fit" if result.data.sigma is None else "(data − fit) / σ"
    residual = "deviance\nresidual" if result.likelihood == "poisson" else residual
    if len(sets) == 1 and (grid := grid_of(first)) is not None:
        panels = given or list(pyplot.subplots(1, 3, sharey=True, figsize=(10, 3.3), layout="constrained")[1])
        draw_images(panels, first, grid, residual)
        for i, axes in enumerate(panels):
            _label(axes, looks.xlabel, None if i else looks.ylabel)
    elif np.iscomplexobj(first.y):
        mosaic = [["plane", "parts"], ["plane", "left"]]
        options: Any = {"height_ratios": (3, 1), "figsize": (9.6, 4.4), "layout": "constrained"}
        panels = given or list(pyplot.subplot_mosaic(mosaic, **options)[1].values())  # type: ignore[arg-type]
        _complex(panels, sets, looks, residual)
    else:
        panels = given or list(pyplot.subplots(2, height_ratios=(3, 1), figsize=(6.4, 4.8), layout="constrained")[1])
        place_legend(panels[0], _along_x(panels[:2], sets, looks, residual, np.real))
    if len(result.groups) > MOST_NAMED:
        _show_order(panels[0], list(result.groups), pyplot.cm.ScalarMappable(cmap="viridis"))
    figure = panels[0].figure
    return getattr(figure, "figure", figure)


def _sets_in(result: Any, looks: Looks, colormap: Any) -> list[Drawn]:
    if not result.groups:
        dots, curve = ("0.2", "C3") if looks.color is None else (looks.color, looks.color)
        return [Drawn(looks.label, series_of(result), Style(dots, curve, "o", result.data.y.size))]
    groups = list(result.groups.items())
    rows = np.unique(np.linspace(0, len(groups) - 1, MOST_GROUPS).round().astype(int))
    count = sum(groups[row][1].data.y.size for row in rows)
    named = len(groups) <= MOST_NAMED
    sets = []
    for row in rows:
        color = f"C{row}" if named else colormap(row / (len(groups) - 1))
        style = Style(color, color, MARKERS[row] if named else "o", count)
        sets.append(Drawn(str(groups[row][0]) if named else None, series_of(groups[row][1]), style))
    return sets


def _show_order(axes: Any, labels: list[Any], colors: Any) -> None:
    bar = axes.figure.colorbar(colors, cax=axes.inset_axes((1.02, 0.0, 0.025, 1.0)))
    rows = np.linspace(0, len(labels) - 1, 5).round().astype(int)
    bar.set_ticks(rows / (len(labels) - 1), labels=[str(labels[row]) for row in rows], parse_math=False)


def _label(axes: Any, xlabel: str | None, ylabel: str | None) -> None:
    for setter, text in ((axes.set_xlabel, xlabel), (axes.set_ylabel, ylabel)):
        if text is not None:
            setter(text, parse_math=False)


def _along_x(panels: list[Any], sets: list[Drawn], looks: Looks, residual: str, part: Callable[[Any], Any]) -> Entries:
    """With several predictors the data stand against the fitted values, where the fit is the diagonal."""
    top = panels[0]
    all_series = [each.series for each in sets]
    single = all(series.x is not None for series in all_series)
    if len(panels) > 1 and not top.get_shared_x_axes().joined(top, panels[1]):
        panels[1].sharex(top)
    set_y_scale(top, all_series, looks.yscale)
    set_x_scale(
        top,
        [each if single else each._replace(x=part(each.fitted)) for each in all_series],
        looks.xscale if single else top.get_yscale(),
    )
    entries: Entries = []
    for label, series, style in sets:
        x = series.x if single else part(series.fitted)
        sigma = series.sigma if series.sigma is None or not np.iscomplexobj(series.sigma) else part(series.sigma)
        dots = curves.draw_dots(top, x, part(series.y), style, sigma, series.x_sigma)
        if len(panels) > 1:
            curves.draw_dots(panels[1], x, part(series.residuals), style)
        others: Entries = []
        if single:
            trace = trace_of(series, top.xaxis.get_transform(), top.yaxis.get_transform())
            handle = curves.draw_curve(top, trace.x, part(trace.curve), style)
            if len(sets) <= MOST_BANDS:
                others.append((curves.draw_band(top, series, trace, style, part), "95% confidence band"))
            if looks.components and len(sets) == 1:
                others += curves.draw_components(top, series, trace)
        else:
            handle = curves.draw_curve(top, np.sort(x), np.sort(x), style)
        if label is not None:
            entries.append(((dots, handle), label))
        elif len(sets) == 1:
            entries += [(dots, "data"), (handle, "fit"), *others]
    _label(top, None, looks.ylabel)
    _label(panels[-1], looks.xlabel if single else f"fitted {looks.ylabel}", None)
    if len(panels) > 1:
        top.tick_params(labelbottom=False)
        top.xaxis.offsetText.set_visible(False)
        panels[1].axhline(0.0, color="0.5", linewidth=0.8, zorder=1)
        _label(panels[1], None, residual)
        top.figure.align_ylabels(panels)
    return entries


def _complex(panels: list[Any], sets: list[Drawn], looks: Looks, residual: str) -> None:
    """The first axes get the complex plane, upside down if the data lie mostly below, as an impedance's do."""
    plane, *rest = panels
    sign = -1.0 if sum(np.nansum(each.series.y.imag) for each in sets) < 0 else 1.0
    if rest:
        entries = []
        for part, name, color, marker in ((np.real, "Re", "C0", "o"), (np.imag, "Im", "C1", "s")):
            styles = (
                each.style._replace(marker=marker) if len(sets) > 1 else Style(color, color, marker, each.style.crowd)
                for each in sets
            )
            restyled = [each._replace(style=style, label=name) for each, style in zip(sets, styles, strict=True)]
            entries += _along_x(rest, restyled, looks._replace(components=False), residual, part)[:1]
        place_legend(rest[0], entries)
    entries = []
    for label, series, style in sets:
        trace = None if series.x is None else trace_of(series, panels[-1].xaxis.get_transform(), None)
        dots, line = curves.draw_nyquist(plane, series, trace, style, sign)
        entries += [((dots, line), label)] if label else [(dots, "data"), (line, "fit")] * (len(sets) == 1)
    _label(plane, f"Re {looks.ylabel}", f"{'−' * (sign < 0)}Im {looks.ylabel}")
    place_legend(plane, entries)
