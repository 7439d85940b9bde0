import json
import math
import shlex

import pytest
from pytest import approx
from typer.testing import CliRunner

import gradswarm
from gradswarm.cli import app
from gradswarm.cli.tape import Tape


def run(line):
    return CliRunner().invoke(app, shlex.split(line))


def solve(line, status=0):
    result = run(f"minimize {line} --json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("line", "x", "fun"),
    [
        ("'x*(x - 1)*(x - 0.5)' --bound x=0:1", {"x": 0.788675}, -math.sqrt(3) / 36),
        ("'-x^2' --bound x=-1:2", {"x": 2}, -4),
        ("--bound x=-pi:pi '-tanh(sin(x))'", {"x": math.pi / 2}, -math.tanh(1)),
        ("--bound h=-1:2 '-(h)'", {"h": 2}, -2),
        ("'(lambda - 3)^2 + (E + 1)^2 + 1'", {"lambda": 3, "E": -1}, 1),
        ("'(x - a)^2 + a' --fix a=2*pi", {"x": 2 * math.pi}, 2 * math.pi),
        ("'x + 1/x + y' --bound x=0.1: --bound y=2:inf", {"x": 1, "y": 2}, 4),
        ("'x + y' --bound x,y=-1:1 --guess x=0.5", {"x": -1, "y": -1}, -2),
        ("'(n - 2.6)^2 + (x - 0.5)^2' --integer n --bound n=0:9", {"n": 3, "x": 0.5}, 0.16),
        ("'(e - 1)^2 + 1' --guess e=0", {"e": 1}, 1),
        ("'e^x - x'", {"x": 0}, 1),
        ("'2 - sinc(x)' --guess x=5.5 --method deng-fan", {"x": 0}, 1),
    ],
)
def test_it_finds_the_known_minimum(line, x, fun):
    found = solve(line)
    assert found["x"] == approx(x, abs=1e-3)
    assert found["fun"] == approx(fun, abs=1e-6)


def test_the_text_names_each_variable():
    lines = run("minimize 'x - speed' --bound x,speed=1:3").stdout.splitlines()
    assert lines[:3] == ["Minimum: -2", "  x     = 1", "  speed = 3"]


def test_a_run_repeats_unless_the_seed_changes():
    line = "'x^2 + 10*sin(3*x)' --bound x=-5:5 --max-evals 3"
    assert solve(line, 1) == solve(line, 1) != solve(f"{line} --seed 1", 1)


@pytest.mark.parametrize(("line", "message"), [("x", "unbounded"), ("'sqrt(-1 - x^2)'", "NaN")])
def test_a_failed_search_exits_with_1_and_still_prints_valid_json(line, message):
    found = solve(line, status=1)
    assert not found["success"] and message in found["message"]


def test_ctrl_c_prints_the_best_so_far_and_exits_with_130(monkeypatch):
    evaluate, calls = Tape.__call__, []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) > 2:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(Tape, "__call__", interrupted)
    assert solve("'x^2 + 10*sin(3*x)' --bound x=-5:5", status=130)["fun"] <= 35


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("'2x'", "Write * for a product"),
        ("'1 + 2'", "no variable"),
        ("'x^2 + e'", "write exp(1)"),
        ("x --bound x=5:-5", "lower bound must come first"),
        ("x --bound x=5", "LOW:HIGH"),
        ("x --bound 0:1", "NAME=LOW:HIGH"),
        ("x --bound x=a:1", "a is not a finite number"),
        ("x --bound x=0:1 --bound x=0:2", "x is given twice"),
        ("speed --bound sped=0:1", "Did you mean speed?"),
        ("x --bound x=0:1 --guess x=2", "x=2 lies outside --bound x=0:1"),
        ("x+y --fix x=1,5", "a point for any decimals"),
        ("x+y --fix x=1 --guess x=1", "both --fix and --guess"),
        ("x --bonud x=0:1", "No such option"),
        ("x --plot no/such/folder.png", "there is no folder"),
        ("x --plot picture.doc", ".png"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(line, message):
    result = run(f"minimize {line}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_it_draws_the_convergence(tmp_path):
    assert run(f"minimize '(x - 3)^4' --plot {tmp_path}/run.png").exit_code == 0
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("line", ["minimize -h", "fit --help"])
def test_help_has_an_example_and_the_exit_statuses(line):
    result = run(line)
    assert result.exit_code == 0
    assert f"gradswarm {line.split()[0]} " in result.stdout and "Exit status" in result.stdout


def test_version():
    assert run("--version").stdout == f"gradswarm {gradswarm.__version__}\n"


def test_a_pole_is_not_called_a_minimum():
    result = run("minimize 1/x --bound x=-1:2")
    assert result.exit_code == 1
    assert result.stdout.startswith("Lowest value seen") and "is no minimum" in result.stdout
