import dataclasses
import json
import shlex

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import curve_fit
from typer.testing import CliRunner

import gradswarm
from gradswarm.cli import app
from gradswarm.cli.formula import Formula

T = np.linspace(0, 8, 33)
SIGMA = np.linspace(0.01, 0.1, 33)
SIGNAL = 5 * np.exp(-T / 2) + 1 + np.random.default_rng(0).normal(0, SIGMA)
DECAY = "'a*exp(-t/tau) + c'"


def decay(t, a, tau, c):
    return a * np.exp(-t / tau) + c


def table(heading, *columns, separator=","):
    return "\n".join([heading, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))]) + "\n"


CLEAN = table("t,signal", T, SIGNAL)
WEIGHTED = table("t,signal,sigma", T, SIGNAL, SIGMA)
EXPECTED = curve_fit(decay, T, SIGNAL, p0=(5, 2, 1))[0]


def run(line, text=CLEAN):
    return CliRunner().invoke(app, ["fit", "-", *shlex.split(line)], input=text)


def solve(line, text=CLEAN, status=0):
    result = run(f"{line} --json", text)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (DECAY, CLEAN),
        (f"{DECAY} --y signal", WEIGHTED),
        (f"{DECAY} --y 2", WEIGHTED),
        ("'signal = a*exp(-t/tau) + c'", WEIGHTED),
        ("'-(-a)*e^(-t/tau) + c'", CLEAN),
        ("'E*exp(-t/lambda) + gamma' --y I", table("t,I", T, SIGNAL)),
        ("'a*exp(-time/tau) + c' --y output_voltage", table("Time (µs),Output voltage [mV]", T, SIGNAL)),
        ("'a*exp(-{Time (s)}/tau) + c'", table("Time (s),V", T, SIGNAL)),
        ("'a*exp(-x/tau) + c' --x 'Time (s)'", table("V,Time (s)", SIGNAL, T)),
        ("'a*exp(-x/tau) + c'", table("", T, SIGNAL, SIGMA)),
        (f"{DECAY} --x t=2", table("", SIGNAL, T)),
        (f"{DECAY} --y signal --guess c=0", table("t,signal,c", T, SIGNAL, SIGMA)),
        (DECAY, "\ufeffRun 7\r\n" + table("t;signal", T, SIGNAL, separator=";").replace(".", ",")),
        (f"{DECAY} --separator '|'", table("t|signal", T, SIGNAL, separator="|")),
    ],
    ids=lambda item: item[:30],
)
def test_it_agrees_with_scipy_started_at_the_truth(line, text):
    assert list(solve(line, text)["params"].values()) == approx(EXPECTED, rel=1e-5)


@pytest.mark.parametrize("absolute", [False, True])
def test_uncertainties_weight_the_fit_and_their_column_is_no_predictor(absolute):
    found = solve("'a*exp(-t/sigma) + c' --sigma sigma" + " --absolute-sigma" * absolute, WEIGHTED)
    popt, pcov = curve_fit(decay, T, SIGNAL, (5, 2, 1), SIGMA, absolute)
    assert list(found["params"].values()) == approx(popt, rel=1e-5)
    assert list(found["errors"].values()) == approx(np.sqrt(np.diag(pcov)), rel=1e-3)


def test_fixed_and_bounded_parameters():
    shape = np.exp(-T / 1.5)
    found = solve(f"{DECAY} --fix c=1 --bound tau=0.1:1.5")
    assert found["params"] == approx({"a": shape @ (SIGNAL - 1) / (shape @ shape), "tau": 1.5, "c": 1}, rel=1e-5)


def test_several_predictors():
    pressure = np.cos(T)
    found = solve("'a*t + b*pressure^2'", table("pressure,y,t", pressure, 2 * T - 3 * pressure**2, T))
    assert found["params"] == approx({"a": 2, "b": -3})


def test_a_robust_loss_resists_an_outlier():
    found = solve("'a*t' --loss cauchy --f-scale 0.01", table("t,y", T, np.where(T == 4, 100, 2 * T)))
    assert found["params"] == approx({"a": 2}, rel=1e-5)


def test_undetermined_errors_are_null_in_json():
    assert solve("'a*b*t'", table("t,y", T, 2 * T + SIGMA))["errors"] == {"a": None, "b": None}


def test_lines_that_were_not_fitted_are_listed():
    text = "Run 7\n# lamp on\n" + CLEAN + "9,\n"
    data = solve(f"{DECAY} --skip-missing", text)["data"]
    assert (data["rows"], data["skipped_lines"], data["incomplete_lines"]) == (33, [1, 2], [37])
    assert run(f"{DECAY} --skip-missing", text).stdout.splitlines()[:4] == [
        "signal = a*exp(-t/tau) + c",
        "33 rows against t",
        "Skipped as titles, comments or totals: lines 1-2",
        "Left out for missing values: line 37",
    ]


def test_a_spent_budget_exits_with_1():
    assert not solve(f"{DECAY} --max-evals 5", status=1)["success"]


def test_an_answer_that_is_no_success_exits_with_1_and_says_why(monkeypatch):
    fit = gradswarm.fit

    def doubted(*arguments, **options):
        return dataclasses.replace(fit(*arguments, **options), success=False, message="No two starts agreed.")

    monkeypatch.setattr(gradswarm, "fit", doubted)
    result = run(DECAY)
    assert result.exit_code == 1 and "No two starts agreed." in result.stdout
    assert solve(DECAY, status=1)["message"] == "No two starts agreed."


def test_ctrl_c_prints_the_best_so_far_and_exits_with_130(monkeypatch):
    evaluate, calls = Formula.value, []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(Formula, "value", interrupted)
    assert list(solve(DECAY, status=130)["params"]) == ["a", "tau", "c"]


def test_it_reads_a_file_and_draws_the_fit(tmp_path):
    (tmp_path / "my data.csv").write_text(table("t,cost ($ or $_)", T, SIGNAL))
    arguments = ["fit", str(tmp_path / "my data.csv"), DECAY.strip("'"), "--plot", str(tmp_path / "fit.png")]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_file_is_named(tmp_path):
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "absent.csv"), "a*x"])
    assert result.exit_code == 2 and "absent.csv: No such file" in result.stderr


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (f"{DECAY} --y singal", CLEAN, "Did you mean 'signal'?"),
        ("'a*x + b'", CLEAN, "The columns are 't', 'signal'"),
        ("'a*T + b' --y signal", CLEAN, "Did you mean 't'?"),
        ("'a*t + b*presure' --y y", table("t,pressure,y", T, T**2, SIGNAL), "Did you mean 'pressure'?"),
        (DECAY, WEIGHTED, "with --y"),
        (DECAY, table("t,signal,sigma", T, [f"{y} mV" for y in SIGNAL], SIGMA), "with --y"),
        ("'signal*t' --y signal", CLEAN, "the column being fitted"),
        ("'2*t'", CLEAN, "nothing to fit"),
        (f"{DECAY} --bound t=0:5", CLEAN, "t is a column"),
        (f"{DECAY} --fix tua=2", CLEAN, "Did you mean tau?"),
        (f"{DECAY} --y y", table("t (s),t (ms),y", T, T, SIGNAL), "could be the column 't (s)' (col1) or 't (ms)'"),
        (f"{DECAY} --sigma sigma", WEIGHTED + "9,1,0\n", "line 35: the uncertainty"),
        (DECAY, CLEAN + "9,oops\n", "line 35, column 'signal': 'oops'"),
        (DECAY, "t,y\n1,2\n2,3\n", "fewer points"),
        (f"{DECAY} --encoding klingon", CLEAN, "not a known text encoding"),
        (f"{DECAY} --separator ::", CLEAN, "one character"),
        (f"{DECAY} --header 99", CLEAN, "line 34"),
    ],
    ids=lambda item: item[:30],
)
def test_bad_input_exits_with_2_and_names_the_cause(line, text, message):
    result = run(line, text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


LONG = table("Run 5\nt,signal", np.arange(1500) / 100, 5 * np.exp(-np.arange(1500) / 200) + 1)


@pytest.mark.parametrize("separator", [",", "\t", "  "])
def test_a_long_plain_table_reads_as_one_with_a_comment_in_it_does(separator):
    text = LONG.replace(",", separator)
    quick, slow = solve(DECAY, text), solve(DECAY, text + "# the end\n")
    assert quick["params"] == slow["params"] == approx({"a": 5, "tau": 2, "c": 1})
    assert quick["data"] == slow["data"] | {"skipped_lines": [1]} and quick["data"]["rows"] == 1500


@pytest.mark.parametrize("row", ["15,nan", "15,oops", "15,", "15,1,2"])
def test_a_bad_row_at_the_end_of_a_long_table_is_named(row):
    result = run(DECAY, f"{LONG}{row}\n")
    assert result.exit_code == 2 and "line 1503" in result.output


def test_a_formula_given_before_its_table_is_pointed_out(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN)
    assert "table first" in CliRunner().invoke(app, ["fit", "a*t", str(tmp_path / "data.csv")]).output
