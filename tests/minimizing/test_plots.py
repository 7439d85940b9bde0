"""The pictures show the result's own numbers."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from gradswarm import minimize, plots
from tests.minimizing.functions import Recorded, bowl, himmelblau, rastrigin


@pytest.fixture(autouse=True)
def rendered():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def drawn(ax, label):
    return next(marks.get_offsets() for marks in ax.collections if marks.get_label() == label)


def test_convergence_and_minima_draw_the_history_and_each_minimum():
    result = minimize(rastrigin, bounds=[(-5, 5)] * 2, rng=0)
    assert_allclose(plots.convergence(result, optimum=-1).lines[0].get_xydata()[-1], [result.nfev, result.fun + 1])
    assert_allclose(plots.minima(result).collections[0].get_offsets()[:, 1], [each.fun for each in result.minima])


@pytest.mark.parametrize("function, x0, bounds", [(himmelblau, [0, 0], (-5, 5)), (rastrigin, [4], None)])
def test_a_landscape_marks_the_best_point_and_keeps_within_the_bounds(function, x0, bounds):
    fun = Recorded(function)
    result = minimize(fun, x0, bounds=bounds, rng=0)
    ax = plots.landscape(fun, result, bounds, points=list(fun.points))
    assert_allclose(drawn(ax, "best")[0], [*result.x, result.fun][:2])
    assert len(drawn(ax, "minima")) == len(result.minima) and (bounds is None or np.abs(fun.points).max() <= 5)


def test_a_run_that_found_nothing_draws_empty_axes():
    result = minimize(lambda x: np.nan, [0, 0], max_evals=5)
    assert not plots.convergence(result).lines and not len(plots.minima(result).collections[0].get_offsets())
    assert not len(drawn(plots.landscape(lambda x: np.nan, result), "minima"))


def test_a_landscape_of_three_variables_is_refused():
    with pytest.raises(ValueError, match="one or two variables"):
        plots.landscape(bowl, minimize(bowl, [0, 0, 0], max_evals=5))
