"""Data and curves along one predictor, with their components and residuals, and Nyquist plots."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.fitting.models.ready import ReadyModel
from gradswarm.fitting.models.shapes import SHAPES
from gradswarm.fitting.report.plot.series import Series, Trace

MOST_BARS = 150  # more error bars than this hide the curve
MOST_VECTORS = 5000  # more dots than this are saved as pixels, which keeps a PDF small
SHADES = ("C0", "C2", "C4", "C9", "C1", "C6", "C8", "C5")  # of components: not the curve's red
Entries = list[tuple[Any, str]]  # for a legend


class Style(NamedTuple):
    dots: Any  # a colour
    curve: Any
    marker: str
    crowd: int  # all the dots in the picture


def draw_dots(axes: Any, x: Any, y: Any, style: Style, sigma: Any = None, x_sigma: Any = None) -> Any:
    size = float(np.clip(45 / np.sqrt(style.crowd), 1.0, 4.5))
    if style.crowd <= MOST_BARS and (sigma is not None or x_sigma is not None):
        axes.errorbar(x, y, sigma, x_sigma, fmt="none", ecolor=style.dots, elinewidth=0.7)
    options = {"markersize": size, "markeredgewidth": 0, "rasterized": style.crowd > MOST_VECTORS}
    return axes.plot(x, y, linestyle="None", marker=style.marker, color=style.dots, **options)[0]


def draw_curve(axes: Any, x: Any, y: Any, style: Style) -> Any:
    dense = np.count_nonzero(np.diff(np.sign(np.diff(y)))) > 100  # so many turns would paint over the data
    return axes.plot(x, y, color=style.curve, linewidth=0.4 if dense else 1.3, zorder=1.5 if dense else 3)[0]


def draw_band(axes: Any, series: Series, trace: Trace, style: Style, part: Callable[[Any], Any]) -> Any:
    """It is cut off not far beyond the data, so that it does not set the axis."""
    shown = np.append(part(series.y), part(trace.curve))
    shown = shown[np.isfinite(shown)]
    room = 0.2 * np.ptp(shown)
    least = shown.min() - room if axes.get_yscale() == "linear" else 0.5 * np.abs(shown).min()
    edges = (np.clip(part(edge), least, shown.max() + room) for edge in trace.at(series.fit.band))
    return axes.fill_between(trace.x, *edges, color=style.curve, alpha=0.22, linewidth=0, zorder=1.4)


def draw_components(axes: Any, series: Series, trace: Trace) -> Entries:
    """Peaks are shaded over the rest of the model. Without peaks, each term of a sum has a line."""
    fit = series.fit
    if not isinstance(fit.model, ReadyModel):
        return []
    found = trace.at(lambda x: fit.model.components(x, *fit.popt))
    found = {label: np.broadcast_to(curve, trace.curve.shape) for label, curve in found.items()}
    found = {label: curve for label, curve in found.items() if np.isfinite(curve).all()}
    peaks = [curve for label, curve in found.items() if label.rstrip("0123456789") in ("peak", *SHAPES)]
    lines = {label: curve for label, curve in found.items() if not np.allclose(curve, trace.curve, 1e-9, 0.0)}
    if not lines:
        return []
    if peaks:
        background = trace.curve - sum(peaks)
        for i, curve in enumerate(peaks):
            color = SHADES[i % len(SHADES)]
            shows = np.abs(curve) > 2e-3 * np.abs(curve).max()
            axes.fill_between(trace.x, background, background + curve, shows, color=color, alpha=0.25, linewidth=0)
            axes.plot(trace.x, np.where(shows, background + curve, np.nan), color=color, linewidth=0.7, zorder=1.8)
        lines = {"background": background} if np.abs(background).max() > 1e-9 * np.abs(trace.curve).max() else {}
    entries = []
    least = -np.inf if axes.get_yscale() == "linear" else 0.5 * np.abs(trace.curve).min()
    for i, (label, curve) in enumerate(lines.items()):
        color = "0.45" if peaks else SHADES[i % len(SHADES)]
        shown = np.where(curve >= least, curve, np.nan)
        if not np.isnan(shown).all():
            entries.append((axes.plot(trace.x, shown, "--", color=color, linewidth=0.9, zorder=1.9)[0], label))
    return entries


def draw_nyquist(axes: Any, series: Series, trace: Trace | None, style: Style, sign: float) -> tuple[Any, Any]:
    """`sign` multiplies the imaginary parts."""
    sigma = series.sigma
    across, up = (None, None) if sigma is None else (sigma.real, sigma.imag if np.iscomplexobj(sigma) else sigma)
    dots = draw_dots(axes, series.y.real, sign * series.y.imag, style, up, across)
    axes.set_aspect("equal", adjustable="datalim")
    if trace is None:
        return dots, axes.plot(series.fitted.real, sign * series.fitted.imag, "+", color=style.curve)[0]
    return dots, draw_curve(axes, trace.curve.real, sign * trace.curve.imag, style)
