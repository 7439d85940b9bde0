"""An image beside its fit and its residuals."""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.report.plot.series import Series

SMALLEST_SIDE = 8  # fewer values of a predictor make a table of conditions, and no image


class Grid(NamedTuple):
    """The coordinates of the columns and rows, and where each value goes."""

    x: Floats
    y: Floats
    columns: Integers
    rows: Integers


def grid_of(series: Series) -> Grid | None:
    """If two predictors fill most of a grid. Failing that, any y with two axes is drawn by its indices."""
    shape = series.fit.data.y.shape
    if series.x is not None or np.iscomplexobj(series.y):
        return None
    if len(series.predictors) == 2:
        (x, columns), (y, rows) = (np.unique(each, return_inverse=True) for each in series.predictors)
        once = len(np.unique(columns * len(y) + rows)) == len(rows)
        if min(len(x), len(y)) >= SMALLEST_SIDE and once and len(x) * len(y) <= 2 * len(rows):
            return Grid(x, y, columns, rows)
    if len(shape) != 2 or min(shape) < SMALLEST_SIDE:
        return None
    rows, columns = np.indices(shape).reshape(2, -1)
    return Grid(np.arange(float(shape[1])), np.arange(float(shape[0])), columns, rows)


def draw_images(all_axes: list[Any], series: Series, grid: Grid, residual_label: str) -> None:
    """One axes gets the data with the fit's contours, and a second the residuals. Of three, the middle has the fit."""

    def image(values: Floats) -> Floats:
        pixels = np.full((len(grid.y), len(grid.x)), np.nan)
        pixels[grid.rows, grid.columns] = values
        return pixels

    def draw(axes: Any, values: Floats, title: str, **colors: Any) -> Any:
        axes.set_title(title, fontsize="medium")
        axes.set_aspect("equal" if 0.25 < np.ptp(grid.x) / np.ptp(grid.y) < 4.0 else "auto")
        return axes.pcolormesh(grid.x, grid.y, image(values), shading="nearest", rasterized=True, **colors)

    def bar(mesh: Any, axes: Any) -> None:
        axes.figure.colorbar(mesh, cax=axes.inset_axes((1.04, 0.0, 0.05, 1.0)))

    shared = {"vmin": np.nanmin(series.y), "vmax": np.nanmax(series.y)}
    mesh = draw(all_axes[0], series.y, "data", **shared)
    if len(all_axes) == 3:
        bar(draw(all_axes[1], series.fitted, "fit", **shared), all_axes[1])
    else:
        all_axes[0].contour(grid.x, grid.y, image(series.fitted), 5, colors="white", linewidths=0.7)
        bar(mesh, all_axes[0])
    if len(all_axes) > 1:
        reach = np.nanmax(np.abs(series.residuals)) or 1.0
        bar(draw(all_axes[-1], series.residuals, residual_label, cmap="RdBu_r", vmin=-reach, vmax=reach), all_axes[-1])
