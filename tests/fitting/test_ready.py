"""Ready models draw what their names say, join by arithmetic, and are fitted with no guess."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import gradswarm
from gradswarm import models

SHAPES = {
    "gaussian": (),
    "lorentzian": (),
    "pseudo_voigt": (0.3,),
    "voigt": (0.6,),
    "pearson7": (1.7,),
    "emg": (0.8,),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_peaks_area_is_its_integral(name):
    model = getattr(models, name)()
    values = (3.0, 1.0, 2.0, *SHAPES[name])
    assert_allclose(model.derived(*values)["area"], integrate.quad(model, -np.inf, np.inf, values)[0], rtol=1e-7)


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "emg"])
def test_a_peak_has_its_height_at_its_centre_and_half_of_it_across_its_width(name):
    assert_allclose(getattr(models, name)()([0, 1, 2], 3.0, 1.0, 2.0, *SHAPES[name]), [1.5, 3, 1.5], rtol=4e-4)


def test_voigt_and_emg_are_scipys():
    x = np.linspace(-8, 30, 200)
    found = models.voigt().derived(3, 1, 2, 0.6)
    profile = special.voigt_profile(
        x - 1, found["fwhm_gaussian"] / np.sqrt(8 * np.log(2)), found["fwhm_lorentzian"] / 2
    )
    assert_allclose(models.voigt()(x, 3, 1, 2, 0.6), found["area"] * profile)
    for tail in (0.02, 0.8, 30):
        found = models.emg().derived(3, 1, 2, tail)
        density = stats.exponnorm.pdf(x, found["tau"] / found["sigma"], 1, found["sigma"])
        assert_allclose(models.emg()(x, 3, 1, 2, tail), found["area"] * density, atol=1e-12)


def test_derived_values_mean_what_they_say():
    assert_allclose(models.exponential()(models.exponential().derived(4, 3)["half_life"], 4, 3), 2)
    decay = models.stretched_exponential()
    assert_allclose(decay.derived(1, 3, 0.6)["mean_tau"], integrate.quad(decay, 0, np.inf, (1, 3, 0.6))[0])
    for edge in (models.step(), models.logistic()):
        low, high = (optimize.brentq(lambda x, at=at, f=edge: f(x, 1, 5, 2) - at, -50, 50) for at in (0.1, 0.9))
        assert_allclose(edge.derived(1, 5, 2)["rise"], high - low)


TIMES = np.linspace(0, 4e-6, 200)
DOSES = np.append(0, np.geomspace(1e-10, 1e-4, 20))
CASES = {
    "dip": (models.lorentzian() + models.line(), 5e9 + np.linspace(-1e6, 1e6, 200), (-4, 5.0002e9, 1e5, 9, 1e-6)),
    "voigt": (models.voigt(), np.linspace(400, 420, 200), (50, 409, 2, 0.4)),
    "emg": (models.emg(), np.linspace(0, 20, 200), (50, 6, 1, 1.5)),
    "two decays": (models.exponential() + models.exponential(), TIMES, (5, 1e-7, 2, 1e-6)),
    "stretched": (models.stretched_exponential() + models.constant(), TIMES, (5, 4e-7, 0.6, 1)),
    "ringing": (models.damped_sine(), TIMES, (2, 3e6, -2, 1e-6)),
    "modulated": (models.sine() * models.exponential() + 1, TIMES, (2, 3e6, 1, 1, 1e-6)),
    "inhibitor": (models.dose_response(), DOSES, (5, 100, 3e-7, -1.3)),
    "agonist": (models.dose_response(), DOSES, (5, 100, 3e-7, 0.8)),
    "enzyme": (models.michaelis_menten(), np.linspace(0, 1e-3, 12), (40, 2e-4)),
    "power": (models.power_law(), np.geomspace(1, 1e3, 30), (7, -0.75)),
    "falling step": (models.step() + models.constant(), np.linspace(250, 350, 100), (-3, 310, 4, 8)),
    "cubic": (models.polynomial(3), np.linspace(-3, 5, 30), (1, -2, 3, 0.5)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_quoted_parameters_are_found_with_no_guess(name):
    model, x, truth = CASES[name]
    y = model(x, *truth)
    y = y + np.random.default_rng(0).normal(0, 1e-5 * np.ptp(y), len(x))
    result = gradswarm.fit(model, x, y, fixed={"amplitude2": 1} if name == "modulated" else None, rng=0)
    assert result.success
    assert_allclose(result.popt, truth, rtol=0.02)


def test_arithmetic_joins_models_functions_and_numbers():
    def drift(x, slope):
        return slope * x

    model = (2 - models.gaussian()) * (drift + models.constant()) / 4
    x = np.linspace(0, 3, 7)
    assert model.names == ("height", "center", "fwhm", "slope", "offset")
    assert repr(model) == "(2 - gaussian()) * (drift + constant()) / 4"
    assert_allclose(model(x, 1, 2, 3, offset=5, slope=4), (2 - 0.5 ** (2 * (x - 2) / 3) ** 2) * (4 * x + 5) / 4)


def test_names_that_recur_are_numbered():
    model = models.peaks(1, baseline=0) + models.pseudo_voigt() + models.polynomial(1)
    names = ("height1", "center1", "fwhm1", "c0_1", "height2", "center2", "fwhm2", "fraction", "c0_2", "c1")
    assert model.names == names
    assert list(model.derived(*np.ones(10))) == ["area1", "sigma1", "area2"]


def test_the_components_of_a_sum_add_up():
    model = models.peaks(2, baseline=1)
    x = np.linspace(0, 9, 20)
    parts = model.components(x, *range(1, 9))
    assert list(parts) == ["peak1", "peak2", "baseline"]
    assert_allclose(sum(parts.values()), model(x, *range(1, 9)))
    assert_allclose(parts["baseline"], 7 + 8 * x)


def test_a_bound_replaces_only_the_side_that_it_gives():
    x = np.linspace(0, 1, 20)
    assert gradswarm.fit(models.exponential(), x, np.exp(x), bounds={"tau": (None, 5)}, rng=0).params["tau"] == 5
    grown = gradswarm.fit(models.exponential(), x, np.exp(x), bounds={"tau": (-np.inf, None)}, rng=0)
    assert_allclose(grown.params["tau"], -1)


def test_a_model_and_its_result_can_be_pickled():
    x = np.linspace(0, 10, 60)
    result = gradswarm.fit(2 * models.peaks(1, "pseudo_voigt"), x, 1 / (1 + (x - 4) ** 2), rng=0)
    assert_allclose(pickle.loads(pickle.dumps(result))(x), result(x))


def test_curve_fit_takes_a_ready_model():
    x = np.linspace(0, 10, 100)
    model = models.peaks(2)
    assert_allclose(gradswarm.curve_fit(model, x, model(x, 3, 4, 1, 2, 5, 2, 7), rng=0)[0], [3, 4, 1, 2, 5, 2, 7])


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: models.peaks(0), "count is 0"),
        (lambda: models.peaks(2.5), "whole number"),
        (lambda: models.peaks(2, "gauss"), "one of gaussian"),
        (lambda: models.peaks(baseline="linear"), "baseline is 'linear'"),
        (lambda: models.peaks() + models.peaks(2), "a count for each"),
        (lambda: models.line() + (lambda x, *p: x), "does not name its parameters"),
        (lambda: models.line()(1.0, slope=2), "takes x and then intercept, slope"),
        (lambda: gradswarm.fit(models.gaussian, [1, 2, 3], [1, 2, 1]), r"models.gaussian\(\)"),
        (lambda: gradswarm.fit(models.line(), [1, 2, 3], [1, 2, 1], names=["a", "b"]), "names its own"),
    ],
)
def test_misuse_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
