"""Each feature of `gradswarm.fit` gives the same through the command, and the command's own filters choose the rows."""

import json
import shlex

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

import gradswarm
from gradswarm import models
from gradswarm.cli import app

X = np.linspace(0, 10, 81)
NOISE = np.random.default_rng(0).normal(0, 0.05, 81)
DECAY = 5 * np.exp(-X / 2) + 1 + NOISE
PEAKS = models.peaks(2, "lorentzian")(X, 4, 3, 1, 2, 5, 1.5, 1) + NOISE


def table(**columns):
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in zip(*columns.values(), strict=True))])


def run(line, text):
    return CliRunner().invoke(app, ["fit", "-", *shlex.split(line)], input=text)


def solve(line, text):
    result = run(f"{line} --json", text)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def fit(*arguments, **options):
    return gradswarm.fit(*arguments, rng=0, **options)


@pytest.mark.parametrize(
    ("formula", "model", "y"),
    [
        ("exponential(t) + constant(t)", models.exponential() + models.constant(), DECAY),
        ("Exponential(t) + offset", models.exponential() + models.constant(), DECAY),
        ("exponential(t, amplitude, tau) + offset", models.exponential() + models.constant(), DECAY),
        ("polynomial(t, 2)", models.polynomial(2), DECAY),
        ("line(sqrt(t))", lambda t, intercept, slope: intercept + slope * np.sqrt(t), DECAY),
        ("peaks(t, shape=lorentzian)", models.peaks(2, "lorentzian"), PEAKS),
        ('peaks(t, 2, "lorentzian", none) + c0', models.peaks(2, "lorentzian"), PEAKS),
        ("lorentzian(t) + lorentzian(t) + c0", models.peaks(2, "lorentzian"), PEAKS),
        ("a*exp(-t/w) - peaks(t, baseline=none, shape=lorentzian)", None, 9 * np.exp(-X / 20) - PEAKS + 1),
    ],
)
def test_ready_models_stand_in_formulas(formula, model, y):
    found = solve(shlex.quote(formula), table(t=X, y=y))["params"]
    if model is None:
        assert [found[name] for name in ("center1", "center2", "a", "w")] == approx([3, 5, 9, 20], rel=0.05)
    else:
        assert found == approx(fit(model, X, y).params, rel=1e-5)


def test_options_reach_the_parameters_that_a_model_brings():
    found = solve("'peaks(x, 2, lorentzian)' --fix center1=3 --bound fwhm=:1.2", table(x=X, y=PEAKS))
    assert (found["params"]["center1"], found["params"]["fwhm2"]) == (3, 1.2)


def test_intervals_and_derived_values_are_the_librarys():
    line = "'peaks(x, 2, lorentzian)' --intervals --derive share=area1/(area1+area2)"
    found = solve(line, table(x=X, y=PEAKS))
    result = fit(models.peaks(2, "lorentzian"), X, PEAKS)
    share = result.derive(lambda height1, fwhm1, height2, fwhm2: 1 / (1 + height2 * fwhm2 / (height1 * fwhm1)))
    assert found["derived"]["share"] == approx(share._asdict(), rel=1e-4)
    assert found["intervals"]["limits"]["area2"] == approx(result.intervals(0.95, ["area2"])["area2"], rel=1e-4)
    text = run(line, table(x=X, y=PEAKS)).output
    assert f"share  {share}" in text and "95% profile intervals" in text


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("--range 2:6", (X >= 2) & (X <= 6)),
        ("--range :2 --range t=8:", (X <= 2) | (X >= 8)),
        ("--range -1:5 --where kind=a", (X <= 5) & (np.arange(81) % 3 == 0)),
        ("--where 'kind = a|b'", np.arange(81) % 3 < 2),
        ("--where kind!=c --where 'y>1.5'", (np.arange(81) % 3 < 2) & (DECAY > 1.5)),
        ("--where run=2", np.arange(81) % 2 == 1),
    ],
)
def test_ranges_and_filters_choose_the_rows(options, kept):
    text = table(t=X, y=DECAY, kind=np.resize(list("abc"), 81), run=np.resize([1.0, 2.0], 81))
    found = solve(f"'a*t + b' {options}", text)
    assert list(found["params"].values()) == approx(np.polyfit(X[kept], DECAY[kept], 1))
    assert (found["data"]["rows"], found["data"]["filtered_rows"]) == (kept.sum(), (~kept).sum())


def test_rows_that_are_left_out_may_lack_values():
    text = "t,y,ok\n0,1,yes\n1,3,yes\n2,overflow,no\n3,7,yes\n9,,yes\n"
    assert solve("'a*t + b' --where ok=yes --range :5", text)["params"] == approx({"a": 2, "b": 1})


@pytest.mark.parametrize(
    ("option", "sigma"),
    [("0.05", 0.05), ("7", 7), ("3", X + 1), ("3.0", 3), ("2%", 0.02 * DECAY), ("'sqrt(y) + e2'", DECAY**0.5 + X + 1)],
)
def test_sigma_is_a_column_a_constant_a_percentage_or_a_formula(option, sigma):
    found = solve(f"'line(t)' --y v --absolute-sigma --sigma {option}", table(t=X, v=DECAY, e2=X + 1))
    assert found["errors"] == approx(fit(models.line(), X, DECAY, sigma, absolute_sigma=True).errors)


def test_counts_and_errors_in_x():
    counts = np.random.default_rng(0).poisson(3 * DECAY)
    found = solve("'exponential(t)' --likelihood poisson", table(t=X, n=counts))
    assert found["params"] == approx(fit(models.exponential(), X, counts, likelihood="poisson").params)
    found = solve("'line(t)' --sigma 0.1 --x-sigma dt", table(t=X, y=DECAY, dt=0.05 * X))
    assert found["params"] == approx(fit(models.line(), X, DECAY, 0.1, x_sigma=0.05 * X).params)


def test_complex_data():
    z = 20 + 250 / (1 + 1j * X * 0.4)
    found = solve("'r0 + r/(1 + j*w*tau)' --y-imag im", table(w=X, re=z.real, im=z.imag))
    assert found["params"] == approx({"r0": 20, "r": 250, "tau": 0.4})


def test_groups_come_from_a_column_of_labels_or_from_several_columns():
    ys = {"wild": DECAY, "mutant": 2 * DECAY[::1] + NOISE[::-1]}
    x, y, labels = np.tile(X, 2), np.concatenate(list(ys.values())), np.repeat(list(ys), 81)
    model = models.exponential() + models.constant()
    expected = fit(model, x, y, groups=labels, shared=["tau"]).params
    formula = "'exponential(t) + offset' --shared tau --intervals --derive 2*amplitude"
    for found in (
        solve(f"{formula} --group strain", table(strain=labels, t=x, level=y)),
        solve(f"{formula} --y wild,mutant --each", table(t=X, **ys)),
    ):
        assert found["params"] == {name: approx(value, rel=1e-5) for name, value in expected.items()}
        assert found["derived"]["2*amplitude"]["wild"]["value"] == approx(2 * expected["amplitude"]["wild"], rel=1e-5)
    assert solve("'line(t)' --y wild,mutant", table(t=X, **ys))["params"] == approx(fit(models.line(), x, y).params)


def test_a_heading_is_plotted_as_typed(tmp_path):
    matplotlib = pytest.importorskip("matplotlib")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert run(f"'line(t)' --plot {tmp_path}/a.svg --yscale log", table(t=X, **{"Cost ($)": DECAY})).exit_code == 0
    assert ">Cost ($)<" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("'gaussian(t, a)'", "gaussian(x, height, center, fwhm)"),
        ("'gausian(t)'", "Did you mean gaussian?"),
        ("'peaks(t, 0)'", "count is 0"),
        ("'peaks(t, 2, gauss)'", "one of gaussian"),
        ("'peaks(t, width=2)'", "after x come count, shape, baseline"),
        ("'peaks(2*t)'", "a column as it is"),
        ("'polynomial(t)'", "polynomial(x, degree)"),
        ("'exponential(t - t0)'", "may only use columns"),
        ("'exponential(t) + tau'", "tau is also a parameter"),
        ("'line(t)' --fix slop=1", "Did you mean slope?"),
        ("'line(t)' --derive 2*slop", "Did you mean slope?"),
        ("'line(t)' --range 20:30", "t runs from 0 to 10"),
        ("'log(v) = a*t'", "may stand on the left"),
        ("'a*t.max'", "as Sepal_Length"),
        ("'line(t)' --range 5", "LOW:HIGH"),
        ("'line(t)' --where kind", "COLUMN=VALUE"),
        ("'line(t)' --where kind=A", "has 'a', 'b'"),
        ("'line(t)' --where kind!=A", "has 'a', 'b'"),
        ("'line(t)' --where 't>99'", "no row is left"),
        ("'line(t)' --sigma 2", "write 2.0"),
        ("'line(t)' --sigma 0", "must be above 0"),
        ("'line(t)' --sigma eror", "no such column"),
        ("'line(t)' --shared slope", "--shared needs groups"),
        ("'line(t)' --each", "--y a,b,c"),
        ("'line(t)' --confidence 95", "a probability"),
    ],
)
def test_misuse_is_named(line, words):
    result = run(line, table(t=X, v=DECAY, kind=np.resize(list("ab"), 81)))
    assert result.exit_code == 2 and words in result.output


def test_minimize_takes_no_ready_model():
    result = CliRunner().invoke(app, ["minimize", "gaussian(x)"])
    assert result.exit_code == 2 and "a model to fit" in result.output


def test_headings_in_capitals_are_found():
    assert solve("'a*x + b'", table(X=X, Y=2 * X + 1))["params"] == approx({"a": 2, "b": 1})
    assert run("'a*t + b' --y v", table(T=X, time=X, v=X)).exit_code == 2


def test_the_report_points_out_units_and_what_may_be_dates():
    text = run("'a*date + b'", table(date=45359.5 + X, y=[f"{value} mV" for value in X])).output
    assert "45359.5 is 2024-03-08 12:00:00" in text and "'y' is in mV" in text


def test_groups_need_share_nothing():
    found = solve("'line(t)' --y a,b --each", table(t=X, a=X + NOISE, b=2 * X + NOISE))
    assert found["params"]["slope"] == approx({"a": 1, "b": 2}, rel=0.01)


@pytest.mark.parametrize("clock", ["", " 06:00:00"])
def test_a_range_of_dates_is_not_taken_for_arithmetic(clock):
    text = "day,y\n" + "".join(f"{2000 + year}-06-01{clock},{year**2}\n" for year in range(12))
    assert solve("'a*day + b' --range 2003-01-01:2008-01-01", text)["data"]["rows"] == 5
    assert "year-month-day" in run("'a*day + b' --range 1/1/2003:", text).stderr
