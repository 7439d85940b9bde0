"""`models.peaks` finds overlapping peaks and their count, with every other feature of a fit."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.ndimage import gaussian_filter1d

import gradswarm
from gradswarm import models
from gradswarm.models import peaks

X = np.linspace(0, 100, 400)
TABLE = np.array([[5, 20, 4.7], [3, 26, 7], [1, 55, 2.3], [4, 80, 14]])
CENTERS = TABLE[:, 1]
CLEAN = peaks(4, baseline=None)(X, *TABLE.ravel())
NOISE = np.random.default_rng(0).normal(0, 0.1, len(X))


def fit(model, y, *more, x=X, **options):
    return gradswarm.fit(model, x, y, *more, rng=0, **options)


def column(result, name):
    return [value for key, value in result.params.items() if key.rstrip("0123456789") == name]


def assert_found(result, centers=CENTERS):
    assert result.success, result.message
    assert len(column(result, "center")) == len(centers)
    assert_allclose(column(result, "center"), centers, atol=0.5)


@settings(derandomize=True, deadline=None, max_examples=8, phases=[Phase.generate])
@given(st.integers(0, 10**6), st.integers(2, 9), st.sampled_from(["gaussian", "lorentzian", "pseudo_voigt", "emg"]))
def test_overlapping_peaks_are_fitted_as_well_as_from_the_truth(seed, count, shape):
    rng = np.random.default_rng(seed)
    centers = 10 + np.cumsum(rng.uniform(4, 9, count))
    extras = [rng.uniform(0.2, 0.8, count)] * (shape in ("pseudo_voigt", "emg"))
    truth = np.append(np.column_stack([rng.uniform(2, 9, count), centers, rng.uniform(3, 6, count), *extras]), 1)
    model = peaks(count, shape)
    y = model(X, *truth) + rng.normal(0, 0.02, len(X))
    scipys = optimize.least_squares(lambda p: model(X, *p) - y, truth, bounds=np.transpose(model.ranges), max_nfev=15)
    result = fit(model, y)
    assert result.success and result.chi_square <= 2.001 * scipys.cost
    assert column(result, "center") == sorted(column(result, "center")) and min(column(result, "height")) > 0


DATA = {
    "noisy": 1 + CLEAN + NOISE,
    "exact": 1 + CLEAN,
    "rounded": CLEAN.round(2),
    "dips": 10 - CLEAN + NOISE,
    "smoothed noise": CLEAN + 2 * gaussian_filter1d(NOISE, 1.5),
    "counts taken for plain data": np.random.default_rng(1).poisson(200 * CLEAN + 1),
    "tiny": 1e-14 * (CLEAN + NOISE),
}


@pytest.mark.parametrize("name", DATA)
def test_the_count_is_found(name):
    assert_found(fit(peaks(), DATA[name]))


def test_noise_has_no_peaks():
    result = fit(peaks(), 3 + NOISE)
    assert result.names == ("c0",) and "No peak" in repr(result)
    with pytest.raises(ValueError, match="no peak"):
        fit(peaks(baseline=None), NOISE)


@pytest.mark.parametrize("width, noise", [(2.5, 0.05), (4, 0.005)])
def test_a_comb_of_like_peaks_is_not_taken_for_noise(width, noise):
    centers = 5.0 + 10 * np.arange(20)
    x = np.arange(200.0)
    y = sum(models.gaussian()(x, 1, center, width) for center in centers) + 10 * noise * NOISE[:200]
    assert_found(fit(peaks(), y, x=x), centers)


def test_a_shape_that_is_slightly_wrong_is_not_mended_with_dozens_of_peaks():
    y = peaks(3, "pearson7")(X, 5, 20, 5, 8, 3, 50, 6, 8, 4, 80, 5, 8, 0)
    assert_found(fit(peaks(), y + NOISE / 1e4), [20, 50, 80])


def test_the_order_and_the_origin_of_x_do_not_matter():
    order = np.random.default_rng(0).permutation(len(X))
    assert_found(fit(peaks(baseline=2), (CLEAN + NOISE)[order], x=X[order] + 1e4), CENTERS + 1e4)


@pytest.mark.parametrize(
    "model, y",
    [
        (peaks(baseline=None) + models.exponential(), CLEAN + 20 * np.exp(-X / 15)),
        (models.line() * (1 - peaks(baseline=None)), (100 + X) * (1 - CLEAN / 10)),
        (peaks(4) + (lambda x, a: a * np.sqrt(x)), CLEAN + 2 * np.sqrt(X)),
    ],
)
def test_peaks_join_other_models(model, y):
    assert_found(fit(model, y + NOISE))


def test_fixed_values_bounds_and_guesses_hold():
    assert fit(peaks(4), CLEAN + NOISE, fixed={"center3": 55, "fwhm1": 4.7}).fixed == ("fwhm1", "center3")
    assert_found(fit(peaks(4), CLEAN + NOISE, guess={"center1": 18, "center4": 83}))
    assert column(fit(peaks(4), CLEAN + NOISE, fixed={"fwhm": 6}), "fwhm") == [6] * 4
    assert max(column(fit(peaks(), CLEAN + NOISE, bounds={"fwhm": (2, 10)}), "fwhm")) <= 10
    weak = fit(peaks(2), peaks(3)(X, 5, 20, 4, 1, 55, 2, 4, 80, 4, 0) + NOISE, bounds={"center2": (50, 60)})
    assert_found(weak, [20, 55])


def test_outliers_are_no_peaks_under_a_robust_loss():
    assert_found(fit(peaks(), CLEAN + NOISE + 8 * (np.arange(len(X)) % 37 == 0), loss="cauchy", f_scale=0.2))


@pytest.mark.parametrize("limit", [{"max_evals": 3}, {"max_evals": 40}, {"max_time": 1e-3}])
@pytest.mark.parametrize("count", [4, None])
def test_a_limit_returns_what_was_found(limit, count):
    result = fit(peaks(count), CLEAN + NOISE, **limit)
    assert not result.success and "allows" in result.message and "finite" not in result.message
    assert result.nfev <= limit.get("max_evals", np.inf)
    assert_allclose(result.chi_square, np.sum((result(X) - CLEAN - NOISE) ** 2))


def test_errors_are_scipys():
    result = fit(
        peaks(4, "pseudo_voigt", 1), peaks(4, "pseudo_voigt")(X, *np.c_[TABLE, [0.5] * 4].ravel(), 0) + NOISE / 9
    )
    _, covariance = optimize.curve_fit(result.model, X, result.data.y, result.popt, method="trf", jac="3-point")
    assert_allclose(list(result.errors.values()), np.sqrt(covariance.diagonal()), rtol=1e-5)


@pytest.mark.parametrize("background", [0.0, 0.05, 2.0])
def test_sparse_counts_give_the_count_and_the_likeliest_fit(background):
    model = peaks(2)
    y = np.random.default_rng(2).poisson(model(X, 4, 30, 6, 7, 60, 3, background))
    result = fit(peaks(), y, likelihood="poisson")
    assert_allclose(column(result, "center"), [30, 60], atol=1)
    assert result.success and abs(result(X).sum() - y.sum()) < 1  # as at any Poisson optimum


def test_an_areas_interval_is_the_profile_of_a_model_written_in_areas():
    def by_area(x, area, center, fwhm, c0):
        return area * stats.norm.pdf(x, center, fwhm / np.sqrt(8 * np.log(2))) + c0

    y = by_area(X, 3, 50, 20, 1) + NOISE
    ours = fit(peaks(1), y)
    theirs = fit(by_area, y, guess={"area": 3, "center": 50, "fwhm": 20})
    assert_allclose(ours.derived["area1"], (theirs.params["area"], theirs.errors["area"]), rtol=1e-4)
    found = ours.intervals(0.95, ["area", "sigma1", "fwhm1"])
    assert_allclose(found["area1"], theirs.intervals(0.95)["area"], rtol=1e-3)
    assert_allclose(found["sigma1"], np.divide(found["fwhm1"], np.sqrt(8 * np.log(2))))


def test_many_spectra_share_a_count():
    rng = np.random.default_rng(0)
    tables = TABLE * np.stack([rng.uniform(0.6, 2, (30, 4)), rng.uniform(0.97, 1.03, (30, 4)), np.ones((30, 4))], 2)
    ys = np.array([peaks(4)(X, *table.ravel(), 1) for table in tables]) + rng.normal(0, 0.03, (30, len(X)))
    results = gradswarm.fit_many(peaks(), X, ys, rng=0)
    assert results.success.all()
    assert_allclose(results.popt[:, :-1].reshape(30, 4, 3), tables, rtol=0.15)
    areas = tables[:, 3, 0] * 14 * np.sqrt(np.pi / np.log(16))
    assert (abs(results.derived["area4"].value - areas) < 4 * results.derived["area4"].error).all()
    low, high = results.intervals(0.9999, ["area4"])["area4"]
    assert ((low < areas) & (areas < high)).all()


def test_groups_may_lie_anywhere_and_share_a_width():
    x = np.concatenate([X, X[:300] + 200])
    y = peaks(4)(x, 5, 20, 4, 3, 26, 4, 2, 230, 4, 6, 260, 4, 1) + np.append(NOISE, NOISE[:300])
    result = fit(peaks(), y, x=x, groups=["a"] * 400 + ["b"] * 300, shared=["fwhm"])
    assert result.success and result.shared == ("fwhm1", "fwhm2")
    assert_allclose(
        [list(result.params[name].values()) for name in ("center1", "center2")], [[20, 230], [26, 260]], atol=0.2
    )
    assert_allclose(result.derived["sigma1"].value, 4 / np.sqrt(8 * np.log(2)), rtol=0.05)
    low, high = result.intervals(0.99, ["area2"])["area2"]["b"]
    assert low < 24 * np.sqrt(np.pi / np.log(16)) < high < low + 2


def test_replicates_and_errors_in_x():
    assert_found(fit(peaks(), CLEAN + np.array([NOISE, NOISE[::-1]])))
    result = fit(peaks(), CLEAN + NOISE, 0.1, x_sigma=0.01)
    assert_found(result)
    low, high = result.intervals(0.95, ["area3"])["area3"]
    assert_allclose(high - low, 2 * 1.96 * result.derived["area3"].error, rtol=0.05)


def test_the_report_has_a_row_for_each_peak():
    result = fit(peaks(), CLEAN + NOISE)
    rows = [line.split() for line in repr(result).splitlines()]
    assert ["peak", "height", "center", "fwhm", "area"] in rows
    assert str(result.derived["area4"]) in repr(result)
    assert result.to_dict()["derived"]["area4"] == result.derived["area4"]._asdict()


def test_several_predictors_are_refused():
    with pytest.raises(ValueError, match="one x for each"):
        fit(peaks(2) * 1, CLEAN, x=np.full(len(X), 2.0))


@pytest.mark.parametrize("narrow", [[], [90]])
def test_long_data_keep_a_peak_that_is_narrower_than_their_bins(narrow):
    x = np.linspace(0, 100, 12_000)
    y = peaks(2)(x, 5, 20, 5, 3, 26, 7, 1) + sum(models.gaussian()(x, 0.7, center, 0.02) for center in narrow)
    assert_found(fit(peaks(), y + np.random.default_rng(0).normal(0, 0.1, len(x)), x=x), [20, 26, *narrow])
