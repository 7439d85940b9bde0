"""What a plot of a fit shows, read back from matplotlib's artists."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradswarm
from gradswarm import models

pyplot = pytest.importorskip("matplotlib.pyplot")
X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(size=60)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def fit(*arguments, **options):
    return gradswarm.fit(*arguments, rng=0, **options)


def line(axes, label):
    return next(each for each in axes.lines if each.get_label() == label)


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_data_curve_band_and_residuals_are_shown_under_labels_as_typed():
    y = models.gaussian()(X, 3, 4, 1) + 0.1 * NOISE
    result = fit(models.gaussian(), X, y)
    top, bottom = result.plot(xlabel="cost in $ or $_", ylabel="Cost ($)").axes
    top.figure.canvas.draw()
    assert legend(top) == ["data", "fit", "95% confidence band"]
    assert (bottom.get_xlabel(), top.get_ylabel()) == ("cost in $ or $_", "Cost ($)")
    assert_allclose(line(top, "fit").get_ydata(), result(line(top, "fit").get_xdata()))
    assert_allclose(bottom.lines[0].get_ydata(), y - result(X), atol=1e-12)


@pytest.mark.parametrize("frequency", [3.3, 5.99, 11.98])
def test_a_fast_wave_is_drawn_without_aliases(frequency):
    x = np.sort(np.append(np.random.default_rng(0).uniform(0, 100, 58), [0, 100]))
    result = fit(models.sine(), x, np.sin(2 * np.pi * frequency * x), fixed={"frequency": frequency})
    drawn = line(result.plot().axes[0], "fit")
    anywhere = np.random.default_rng(1).uniform(0, 100, 5000)
    assert_allclose(np.interp(anywhere, *drawn.get_data()), result(anywhere), atol=0.02)


def test_a_model_that_depends_on_its_samples_is_drawn_through_them():
    result = fit(lambda x, a, b: a + b * (x - x.mean()), X**2, X**2 + NOISE)
    assert_allclose(line(result.plot().axes[0], "fit").get_data(), [X**2, result(X**2)])


DOSES = np.append(0, np.geomspace(1e-9, 1e-4, 59))
SCALES = {
    "line": (models.line(), X + 0.01, X + 0.01 + 1e-3 * NOISE, {}, ("linear", "linear")),
    "doses": (models.dose_response(), DOSES, 1 / (1 + DOSES / 1e-6) + 0.02 * NOISE, {}, ("symlog", "linear")),
    "power": (models.power_law(), 2**X, 0.25**X * (1 + 0.02 * NOISE), {"sigma": 0.25**X}, ("log", "log")),
    "noisy tail": (models.exponential(), X, np.exp(-X) + 0.01 * NOISE, {}, ("linear", "linear")),
    "counts": (models.exponential(), X, np.rint(5e3 * np.exp(-X)), {"likelihood": "poisson"}, ("linear", "symlog")),
}


@pytest.mark.parametrize("name", SCALES)
def test_axes_are_logarithmic_where_the_data_call_for_it(name):
    model, x, y, options, scales = SCALES[name]
    result = fit(model, x, y, **options)
    top = result.plot().axes[0]
    assert (top.get_xscale(), top.get_yscale()) == scales
    top = result.plot(xscale="linear", yscale="linear").axes[0]
    assert (top.get_xscale(), top.get_yscale()) == ("linear", "linear")


@pytest.mark.parametrize("y", [X, -X, np.sin(3 * X), (X - 5) ** 2, NOISE])
def test_the_legend_covers_no_data(y):
    top = fit(models.polynomial(2), X, y + 0.05 * NOISE).plot().axes[0]
    top.figure.canvas.draw()
    assert not top.get_legend().get_window_extent().count_contains(top.transData.transform(np.c_[X, y + 0.05 * NOISE]))


def test_peaks_stand_on_their_background():
    result = fit(models.peaks(2, baseline=1), X, models.peaks(2, baseline=1)(X, 3, 4, 1, 2, 6, 2, 1, 0.1))
    top = result.plot().axes[0]
    x, background = line(top, "background").get_data()
    assert_allclose(background, 1 + 0.1 * x)
    heights = [np.nanmax(each.get_ydata()) for each in top.lines if each.get_label().startswith("_")]
    assert_allclose(heights, [4.4, 3.6], atol=0.02)
    assert "background" not in legend(result.plot(components=False).axes[0])


def test_fits_share_the_users_axes():
    figure, axes = pyplot.subplots()
    for slope, color in ((1, "C0"), (2, "C1")):
        assert fit(models.line(), X, slope * X + NOISE).plot(ax=axes, color=color, label=f"_{slope}") is figure
    assert figure.axes == [axes] and legend(axes) == ["_1", "_2"] and pyplot.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="ax is"):
        fit(models.line(), X, X).plot(ax=figure)


def test_groups_and_replicates_have_their_own_dots():
    result = fit(models.line(), X, np.repeat([1, 2], 30) * X + 0.1 * NOISE, groups=np.repeat(["a $", "b"], 30))
    top = result.plot().axes[0]
    assert legend(top) == ["a $", "b"] and line(top, "b").get_xdata()[0] == X[30]
    for y in (np.array([X, X + 1]), np.array([X, X + 1]).T):
        x, shown = line(fit(models.line(), X, y).plot().axes[0], "data").get_data()
        assert_allclose(np.sort(shown - x), np.repeat([0, 1], 60), atol=1e-12)


def test_an_impedance_gets_a_nyquist_plot():
    def impedance(f, resistance, tau):
        return resistance / (1 + 1j * f * tau)

    f = np.geomspace(1e-2, 1e3, 12)
    result = fit(impedance, f, impedance(f, 8, 0.3))
    for plane in (result.plot(ylabel="Z").axes[0], result.plot(ylabel="Z", ax=pyplot.subplots()[1]).axes[0]):
        real, minus_imaginary = line(plane, "fit").get_data()
        assert plane.get_ylabel() == "−Im Z" and minus_imaginary.min() > 0
        assert_allclose(np.hypot(real - 4, minus_imaginary), 4)
        assert np.abs(np.diff(real + 1j * minus_imaginary)).max() < 0.5


@pytest.mark.parametrize("flat", [False, True])
def test_an_image_stands_beside_its_fit_and_its_residuals(flat):
    mesh = np.array(np.meshgrid(np.arange(12.0), np.arange(9.0)))
    image = 2 * mesh[0] - mesh[1] + np.resize(NOISE, (9, 12))
    x, y = (mesh.reshape(2, -1), image.ravel()) if flat else (mesh, image)
    result = fit(lambda x, a, b: a * x[0] + b * x[1], x, y)
    data, fitted, left = (axes.collections[0].get_array() for axes in result.plot().axes[:3])
    assert_allclose([data, fitted, left], [image, result(mesh), image - result(mesh)], atol=1e-9)


def test_scattered_predictors_are_drawn_against_the_fit():
    assert fit(lambda x, a, b: a * x[0] + b * x[1], (X, NOISE), X).plot().axes[1].get_xlabel() == "fitted y"
