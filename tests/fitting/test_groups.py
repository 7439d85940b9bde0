"""Groups and shared parameters, against one plain fit of all their parameters."""

import itertools
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from gradswarm import fit, models


def decay(t, a, tau, c):
    return a * np.exp(-t / tau) + c


def simulate(count, seed=0, sizes=(8, 13)):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(count), rng.integers(*sizes, count)))
    t = rng.uniform(0, 10, len(groups))
    return (
        t,
        decay(t, rng.uniform(2, 9, count)[groups], 2.5, rng.normal(size=count)[groups]) + rng.normal(0, 0.1, len(t)),
        groups,
    )


def flat_fit(t, y, groups, start, **options):
    """With tau, and then each group's a and c, in the order in which the groups appear."""
    numbers = pd.factorize(groups)[0]
    names = [f"p{i}" for i in range(len(start))]

    def flat(t, tau, *own):
        return decay(t, np.array(own[::2])[numbers], tau, np.array(own[1::2])[numbers])

    return fit(flat, t, y, names=names, guess=dict(zip(names, start, strict=True)), rng=0, **options)


@pytest.mark.parametrize("options", [{}, {"loss": "soft_l1", "f_scale": 0.1}, {"sigma": 0.1, "x_sigma": 0.05}])
def test_a_shared_fit_is_the_fit_of_all_parameters_at_once(options):
    t, y, groups = simulate(4)
    result = fit(decay, t, y, groups=groups, shared=["tau"], rng=0, **options)
    expected = flat_fit(t, y, groups, result.popt * 1.1, **options)
    assert result.success and result.names[:2] == ("tau", f"a[{groups[0]}]")
    assert_allclose(result.popt, expected.popt, rtol=1e-5, atol=1e-6)
    assert_allclose(result.pcov, expected.pcov, rtol=1e-3, atol=1e-8)
    assert_allclose(result.residuals, expected.residuals, atol=1e-4)
    figures = [[each.chi_square, each.dof, each.r_square, each.aicc, each.bic] for each in (result, expected)]
    assert_allclose(*figures, rtol=1e-6)
    found, limits = result.intervals(), expected.intervals(names=["p0", "p1"])
    assert_allclose([found["tau"], found["a"][groups[0]]], list(limits.values()), rtol=1e-4)


@pytest.mark.parametrize("shared", [["tau"], []])
def test_errors_may_be_correlated_within_each_group(shared):
    t, y, groups = simulate(3)
    covariance = 0.01 * np.exp(-np.abs(t - t[:, None])) * (groups == groups[:, None])
    y[4] = covariance[4, 0] = np.nan
    result = fit(decay, t, y, covariance, groups=groups, shared=shared, nan_policy="omit", rng=0)
    kept = ~np.isnan(y) & ((groups == 1) | bool(shared))
    t, y, groups, covariance = t[kept], y[kept], groups[kept], covariance[np.ix_(kept, kept)]
    found = result if shared else result.groups[1]
    numbers = pd.factorize(groups)[0]

    def flat(t, tau, *own):
        return decay(t, np.array(own[::2])[numbers], tau, np.array(own[1::2])[numbers])

    popt, pcov = optimize.curve_fit(flat if shared else decay, t, y, found.popt * 1.1, covariance, xtol=1e-12)
    assert result.success
    assert_allclose(found.popt, popt, rtol=1e-4)
    assert_allclose(found.pcov, pcov, rtol=1e-3)


def test_among_many_groups_the_intervals_of_one_still_allow_for_what_is_shared():
    t, y, groups = simulate(20)
    result = fit(decay, t, y, groups=groups, shared="tau", rng=0)
    found = result.groups[groups[0]].intervals()
    expected = flat_fit(t, y, groups, result.popt).intervals(names=["p0", "p1", "p2"])
    assert_allclose([found[name] for name in ("tau", "a", "c")], list(expected.values()), atol=1e-3)


def test_without_shared_parameters_each_group_gets_its_own_fit():
    t, y, groups = simulate(5)
    labels = pd.Series(list("vwxyz"), dtype="category")[groups]
    result = fit(decay, pd.Series(t), y, groups=labels, fixed={"c": 0}, rng=0)
    alone = fit(decay, t[groups == 1], y[groups == 1], fixed={"c": 0}, rng=0)
    assert result.params["c"] == 0 and result.fixed == ("c",)
    assert_allclose(
        [result.params["tau"]["w"], result.errors["tau"]["w"]], [alone.params["tau"], alone.errors["tau"]], rtol=1e-5
    )
    assert_allclose(result.intervals()["tau"]["w"], alone.intervals()["tau"], rtol=1e-4)
    assert_allclose(result.band(t, group="w"), alone.band(t), rtol=1e-4, atol=1e-6)
    assert_allclose(result.residuals[groups == 1], alone.residuals, atol=1e-6)
    with pytest.raises(ValueError, match="group is None: give one of"):
        result(t)


def test_derived_values_by_group_and_between_groups():
    t, y, groups = simulate(3)
    result = fit(decay, t, y, groups=groups, shared=["tau"], rng=0)
    a = result.params["a"]
    for found, slopes in [
        (result.derive(lambda a, tau: a * tau)[1], {"a[1]": result.params["tau"], "tau": a[1]}),
        (result.derive(lambda p: p["a"][2] / p["a"][1]), {"a[2]": 1 / a[1], "a[1]": -a[2] / a[1] ** 2}),
        (result.derive(lambda p: sum(p["a"].values())), {"a[0]": 1, "a[1]": 1, "a[2]": 1}),
        (result.derive(lambda tau: 2 * tau), {"tau": 2}),
    ]:
        gradient = np.array([slopes.get(name, 0) for name in result.names])
        assert_allclose(found.error, np.sqrt(gradient @ result.pcov @ gradient), rtol=1e-5)
    assert json.loads(json.dumps(result.to_dict()))["params"]["a"]["1"] == a[1]
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_the_work_grows_no_faster_than_the_groups():
    results = [fit(decay, t, y, groups=groups, shared=["tau"], rng=0) for t, y, groups in map(simulate, (100, 1000))]
    assert results[1].success and results[1].nfev < 10 * results[0].nfev
    assert abs(results[1].params["tau"] - 2.5) < 3 * results[1].errors["tau"] < 0.02
    assert "970 more groups" in str(results[1])


@pytest.mark.parametrize("seed", range(3))
def test_groups_too_small_to_be_fitted_alone(seed):
    t, y, groups = simulate(60, seed, sizes=(2, 4))
    result = fit(decay, t, y, groups=groups, shared=["tau"], rng=seed)
    assert result.success and abs(result.params["tau"] - 2.5) < 4 * result.errors["tau"] < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_the_shared_one_of_two_like_terms_is_found(seed):
    def two(t, a, shared, b, own):
        return a * np.exp(-t / shared) + b * np.exp(-t / own)

    t = np.geomspace(0.02, 30, 40)
    ys = two(t, 2, 8, 3, np.array([[0.2], [0.5], [1], [2]])) + np.random.default_rng(seed).normal(0, 0.02, (4, 40))
    result = fit(two, t, ys, groups=list("abcd"), shared=["shared"], rng=seed)
    assert result.success
    assert_allclose([result.params["shared"], *result.params["own"].values()], [8, 0.2, 0.5, 1, 2], rtol=0.1)


def test_a_shared_frequency_with_a_phase_for_each_group_in_complex_data():
    def wave(t, a, w, phase):
        return a * np.exp(1j * (w * t + phase))

    rng = np.random.default_rng(0)
    groups, t, phases = np.repeat(np.arange(30), 15), rng.uniform(0, 20, 450), rng.uniform(-3, 3, 30)
    z = wave(t, 1, -3.7, phases[groups]) + rng.normal(0, 0.1, (450, 2)) @ [1, 1j]
    result = fit(wave, t, z, groups=groups, shared=["w", "a"], rng=0)
    assert result.success and result.residuals.dtype == complex
    assert_allclose(
        [result.params["w"], result.params["a"], *result.params["phase"].values()], [-3.7, 1, *phases], atol=0.1
    )


def test_counts_with_a_shared_lifetime_and_a_bound():
    t = np.linspace(0.1, 12, 30)
    counts = np.random.default_rng(0).poisson(decay(t, np.array([[10], [30], [90]]), 2, 0.5))
    result = fit(
        decay, t, counts, groups=[1, 2, 3], shared=["tau", "c"], bounds={"c": (0.9, None)}, likelihood="poisson", rng=0
    )

    def cost(p):
        means = decay(t, p[1:, None], p[0], 0.9)
        return np.sum(means - counts * np.log(means))

    expected = optimize.minimize(cost, [2, 10, 30, 90], method="Nelder-Mead", tol=1e-10, options={"maxfev": 9999}).x
    assert result.success and result.at_bounds == ("c",) and result.intervals()["c"][0] == 0.9
    assert_allclose(result.popt, np.insert(expected, 1, 0.9), rtol=1e-5)


def test_when_all_is_shared_the_groups_are_pooled():
    t, y, groups = simulate(3)
    result, pooled = fit(decay, t, y, groups=groups, shared=["a", "tau", "c"], rng=0), fit(decay, t, y, rng=0)
    assert_allclose([*result.popt, *result.pcov.ravel()], [*pooled.popt, *pooled.pcov.ravel()], rtol=1e-4)


def test_a_shared_parameter_that_the_groups_own_make_up_for_is_undetermined():
    t, y, groups = simulate(3)
    result = fit(lambda t, a, b, c: a * b * np.exp(-t / 2.5) + c, t, y, groups=groups, shared=["b"], rng=0)
    assert set(result.undetermined) == {"b", "a[0]", "a[1]", "a[2]"}


def test_a_model_sees_each_group_as_a_data_set_of_its_own():
    def onset(table, a, tau):
        return a * table.dose * np.exp(-(table.t - table.t.min()) / tau)

    t, _, groups = simulate(3)
    table = pd.DataFrame({"t": t + 100 * groups, "dose": 1.0 + groups})
    y = pd.concat([onset(part, 2 + label, 3) for label, part in table.groupby(groups)]).sort_index()
    result = fit(onset, table, y, groups=groups, shared=["tau"], rng=0)
    assert_allclose([result.params["tau"], *map(result.params["a"].get, range(3))], [3, 2, 3, 4])


def test_peaks_share_their_centres():
    x = np.linspace(0, 20, 120)
    model = models.peaks(2)
    ys = np.array([model(x, h, 8, 2, 4 - h, 11, 2, 1) for h in (1, 2, 3)]) + np.random.default_rng(0).normal(
        0, 0.03, (3, 120)
    )
    result = fit(model, x, ys, groups=list("abc"), shared=["center", "fwhm"], rng=0)
    assert result.success and result.shared == ("center1", "fwhm1", "center2", "fwhm2")
    assert_allclose([result.params["center2"], *result.params["height1"].values()], [11, 1, 2, 3], atol=0.05)


def test_workers_give_the_same_fit():
    t, y, groups = simulate(6)
    with ThreadPoolExecutor(2) as pool:
        results = [fit(decay, t, y, groups=groups, shared=["tau"], workers=each, rng=0) for each in (1, pool)]
    assert_allclose(results[0].popt, results[1].popt, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("shared", [[], ["tau"]])
@pytest.mark.parametrize("limit", [1, 30, 400, 2000])
def test_a_budget_holds_and_is_named(limit, shared):
    t, y, groups = simulate(40)
    result = fit(decay, t, y, groups=groups, shared=shared, max_evals=limit, rng=0)
    assert result.nfev <= limit and not result.success and "max_evals" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shared": ["tau"]}, "shared needs groups"),
        ({"groups": [0, 1]}, "a label for each"),
        ({"groups": [0] * 7 + [None]}, r"groups\[7\] is None.*omit"),
        ({"groups": [0] * 6 + ["b"] * 2}, r"fewer points \(2\).*in group 'b'"),
        ({"groups": [0] * 8, "shared": ["t"]}, "shared has 't'"),
        ({"groups": [0, 1] * 4, "sigma": np.eye(8) + 0.1}, "not between groups"),
    ],
)
def test_bad_groups_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(decay, np.arange(8), np.arange(8), **options)


def test_another_shared_value_that_fits_as_well_is_a_rival_and_within_the_interval():
    def peak(x, height, centre):
        return height * np.exp(-4 * (x - centre) ** 2)

    x, heights = np.linspace(0, 10, 50), np.array([[1], [2], [3]])
    ys = peak(x, heights, 2.5) + peak(x, 0.99 * heights, 7.5)
    result = fit(peak, x, ys, groups=[1, 2, 3], shared=["centre"], rng=0)
    assert_allclose([result.params["centre"], result.rivals[0].params["centre"]], [2.5, 7.5], atol=0.01)
    low, high = result.intervals()["centre"]
    assert 2.4 < low < 2.5 and 7.5 < high < 7.6


@pytest.mark.parametrize("shared", [["tau"], []])
def test_a_callback_sees_all_groups_as_popt_lists_them_and_may_stop_the_fit(shared):
    t, y, groups = simulate(3)
    seen = []
    options = {"groups": groups, "shared": shared, "rng": 0}
    result = fit(decay, t, y, callback=lambda intermediate_result: seen.append(intermediate_result), **options)
    assert_allclose(seen[-1].x, result.popt, rtol=1e-4)
    assert_allclose(seen[-1].cost, result.chi_square / 2)
    assert all(before.cost >= after.cost for before, after in itertools.pairwise(seen))
    stopped = fit(decay, t, y, callback=lambda x: True, **options)
    assert not stopped.success and "callback" in stopped.message and stopped.nfev < result.nfev / 2


@pytest.mark.parametrize("shared", [["tau"], []])
def test_a_checkpoint_keeps_the_finished_searches_of_groups(shared, tmp_path):
    t, y, groups = simulate(4)
    options = {"groups": groups, "shared": shared, "broadcast": False}
    unbroken = fit(decay, t, y, rng=0, checkpoint=tmp_path / "whole", **options)
    calls = itertools.count()

    def failing(t, a, tau, c):
        if next(calls) > 0.7 * unbroken.nfev:
            raise OSError("instrument")
        return decay(t, a, tau, c)

    options["checkpoint"] = tmp_path / "run"
    with pytest.raises(OSError, match="instrument"):
        fit(failing, t, y, rng=0, **options)
    resumed, again = (fit(decay, t, y, **options) for _ in range(2))
    assert again.nfev < resumed.nfev < 0.9 * unbroken.nfev
    for result in (resumed, again):
        assert result.success
        assert_allclose([result.popt, result.pcov.diagonal()], [unbroken.popt, unbroken.pcov.diagonal()], rtol=1e-4)
    saved = options["checkpoint"].read_bytes()
    for model, values in ((decay, y + 1e-3), (lambda t, a, tau, c: decay(t, a, 2 * tau, c), y)):
        with pytest.raises(ValueError, match="another problem"):
            fit(model, t, values, **options)
    assert options["checkpoint"].read_bytes() == saved
