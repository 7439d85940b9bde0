"""`fit`: names, and what its report says."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gradswarm import fit

X = np.linspace(0, 10, 50)
NOISE = np.random.default_rng(3).normal(size=len(X))


def line(x, slope, intercept):
    return slope * x + intercept


def wave(x, amplitude, omega, phase, offset):
    return amplitude * np.sin(omega * x + phase) + offset


def peak(x, height, centre, width):
    return height * np.exp(-(((x - centre) / width) ** 2))


def test_the_statistics_of_a_line_are_the_textbook_ones():
    y = 2 * X + 1 + NOISE
    expected, result = stats.linregress(X, y), fit(line, X, y, rng=0)
    assert result.params == pytest.approx({"slope": expected.slope, "intercept": expected.intercept})
    assert result.errors == pytest.approx({"slope": expected.stderr, "intercept": expected.intercept_stderr})
    squares = np.sum((y - line(X, expected.slope, expected.intercept)) ** 2)
    assert_allclose([result.chi_square, result.reduced_chi_square, result.dof], [squares, squares / 48, 48])
    assert_allclose([result.aic, result.bic], 50 * np.log(squares / 50) + np.array([4, 2 * np.log(50)]))
    assert_allclose(result.correlations[0, 1], -X.mean() / np.sqrt(np.mean(X**2)))
    half = stats.t.ppf(0.975, 48) * np.sqrt(squares / 48 * (1 / 50 + (X - X.mean()) ** 2 / (50 * X.var())))
    assert_allclose(result.band(X), [result(X) - half, result(X) + half], rtol=1e-8)


def test_fixed_and_bounded_parameters():
    y = 2 * X + 1 + NOISE
    result = fit(line, X, y, fixed={"intercept": 3}, rng=0)
    assert result.params == pytest.approx({"slope": X @ (y - 3) / (X @ X), "intercept": 3})
    assert result.errors["intercept"] == 0 and result.dof == 49 and "fixed" in str(result)
    result = fit(lambda x, *p: line(x, *p), X, y, names=["m", "c"], bounds={"m": (None, 1.5)}, rng=0)
    assert result.params == pytest.approx({"m": 1.5, "c": np.mean(y - 1.5 * X)})
    assert result.at_bounds == ("m",) and "at a bound" in str(result)


@pytest.mark.parametrize("seed", range(6))
def test_signs_phases_and_order_are_the_usual_ones(seed):
    assert_allclose(fit(wave, X, wave(X, -2, -3, 20, 1), rng=seed).popt, [2, 3, 6 * np.pi - 20, 1])

    def step(x, height, middle, rate, base):
        return height / (1 + np.exp(-rate * (x - middle))) + base

    assert_allclose(fit(step, X, step(X, 3, 4, -2, 1), rng=seed).popt, [-3, 4, 2, 4])

    def peaks(x, h1, c1, w1, h2, c2, w2):
        return peak(x, h1, c1, w1) + peak(x, h2, c2, w2)

    result = fit(peaks, X, peaks(X, 1, 7, -0.5, -2, 3, 0.8), rng=seed)
    assert_allclose(result.popt, [-2, 3, 0.8, 1, 7, 0.5])
    assert not result.rivals  # mirror images and swaps draw the same curve


@pytest.mark.parametrize("jitter", [0.0, 1e-3])
@pytest.mark.parametrize("seed", range(4))
def test_nearly_even_samples_give_the_lowest_alias_unless_another_is_guessed(jitter, seed):
    rng = np.random.default_rng(seed)
    x = 3.3 + 10.0 * (np.arange(80) + jitter * rng.normal(size=80))
    y, alias = wave(x, 2, 0.11, 1, 0) + rng.normal(0, 0.3, 80), 0.11 + 0.2 * np.pi
    assert_allclose(fit(wave, x, y, guess={"omega": alias}, rng=seed).params["omega"], alias, rtol=0.01)
    result = fit(wave, x, y, rng=seed)
    assert_allclose(result.params["omega"], 0.11, rtol=0.01)
    assert any(rival.alias for rival in result.rivals)


def test_a_second_peak_as_good_as_the_first_is_a_rival():
    y = peak(X, 1, 2.5, 0.5) + peak(X, 0.99, 7.5, 0.5) + 0.01 * NOISE
    result = fit(peak, X, y, rng=0)
    rival = result.rivals[0]
    assert sorted(np.round([result.params["centre"], rival.params["centre"]], 1)) == [2.5, 7.5]
    assert not rival.alias and rival.chi_square > result.chi_square and "cannot rule out" in str(result)


def test_standard_errors_cover_the_truth_as_often_as_they_claim():
    rng, truth = np.random.default_rng(0), (3, 4, 1)
    results = [
        fit(peak, X, peak(X, *truth) + rng.normal(0, 0.2, 50), 0.2, absolute_sigma=True, rng=0) for _ in range(100)
    ]
    scores = [(each.popt - truth) / np.sqrt(each.pcov.diagonal()) for each in results]
    assert_allclose(np.std(scores, axis=0), 1, atol=0.2)


def test_samples_at_one_x_determine_only_the_value_there():
    result = fit(peak, np.ones(len(X)), 3 + NOISE, rng=0)
    assert_allclose(result([1.0]), 3 + NOISE.mean())
    assert {"centre", "width"} <= set(result.undetermined)
    assert "errors cannot be estimated" in str(fit(lambda x, a: a * x, [2], [3], rng=0))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_parameter_that_is_zero_has_its_error_too(unit):
    x = (X - 5) * unit
    for seed in range(8):
        result = fit(peak, x, peak(x, 1, 0, unit), 0.1, absolute_sigma=True, guess={"centre": 1e-40}, rng=seed)
        slope = 2 * (X - 5) * peak(X, 1, 5, 1)
        assert_allclose(result.errors["centre"], 0.1 * unit / np.linalg.norm(slope), rtol=1e-5)


def test_the_report_survives_json_and_pickle():
    result = fit(wave, X, wave(X, 2, 3, 1, 0) + 0.1 * NOISE, fixed={"offset": 0}, rng=0)
    loaded = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert loaded["params"] == result.params and loaded["correlations"][3][3] is None and loaded["rivals"][0]["alias"]
    assert_allclose(pickle.loads(pickle.dumps(result))(X), result(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guess": {"slop": 1}}, "guess has 'slop'.*slope, intercept"),
        ({"guess": [1, 2]}, "give a dict"),
        ({"bounds": {"slope": 3}}, r"bounds\['slope'\] is 3"),
        ({"bounds": {"slope": (3, 1)}}, r"bounds\['slope'\].*must come first"),
        ({"bounds": {"slope": (1, 3)}, "fixed": {"slope": 0}}, r"fixed\['slope'\] is 0.0, outside"),
        ({"fixed": {"slope": "steep"}}, "give a number"),
        ({"fixed": {"slope": 1, "intercept": 1}}, "nothing to fit"),
        ({"names": ["a", "a"]}, "different names"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(line, X, X, **options)
