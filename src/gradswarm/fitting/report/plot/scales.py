"""Chooses logarithmic axes where the data call for them."""

from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.models.ready import ReadyModel
from gradswarm.fitting.report.plot.series import Series

X_SPAN = 50.0  # the least ratio between the ends of a logarithmic axis
Y_SPAN = 300.0
WIDEST = 1e12  # beyond this ratio the small values are the tail of something, and of no interest


def set_x_scale(axes: Any, all_series: list[Series], scale: str | None) -> None:
    x = np.unique(np.concatenate([each.x for each in all_series]))
    if x.dtype.kind == "f":
        _set(axes.set_xscale, x, scale or ("log" if _crowds_zero(x, X_SPAN) else "linear"))
    else:
        from matplotlib import dates

        axes.xaxis.axis_date()
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))


def set_y_scale(axes: Any, all_series: list[Series], scale: str | None) -> None:
    """Only if the fit follows the small values closely. Peaks are always looked at on a linear axis."""
    y = np.concatenate([each.y[~np.isnan(each.y)] for each in all_series])
    fitted = np.concatenate([each.fitted[~np.isnan(each.y)] for each in all_series])
    model = all_series[0].fit.model
    if scale is None and not np.iscomplexobj(y) and not (isinstance(model, ReadyModel) and model.peaks):
        small = y <= np.quantile(y, 0.3)
        counts = all_series[0].fit.likelihood == "poisson"
        follows = counts or (y.min() > 0 and np.median(np.abs(fitted / y - 1.0)[small]) < 0.25)
        scale = "log" if follows and _crowds_zero(y, Y_SPAN) and y.max() < WIDEST * y[y > 0].min() else None
    _set(axes.set_yscale, y.real, scale or "linear")


def _crowds_zero(values: Floats, span: float) -> bool:
    """Whether the middle value lies nearer the middle of a logarithmic axis than of a linear one."""
    positive = values[values > 0]
    if values.min() < 0 or len(positive) < 4 or positive.max() < span * positive.min():
        return False
    linear, logarithmic = ((np.median(each) - each.min()) / np.ptp(each) for each in (positive, np.log(positive)))
    return bool(linear < 0.15 and abs(logarithmic - 0.5) < abs(linear - 0.5))


def _set(setter: Any, values: Floats, scale: str) -> None:
    """A zero, such as a blank among doses, keeps a place of its own at the end of a logarithmic axis."""
    if scale == "log" and values.min() == 0 and values.any():
        setter("symlog", linthresh=10.0 ** np.floor(np.log10(values[values > 0].min())), linscale=0.6)
    else:
        setter(scale)
