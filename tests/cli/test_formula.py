"""The formula language: what it computes, its derivatives, and what it refuses."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

from gradswarm.cli.operations import FUNCTIONS
from gradswarm.cli.parser import parse
from gradswarm.cli.tape import Tape

seeded = settings(derandomize=True, deadline=None, max_examples=200)


def value(text, **values):
    formula = parse(text)
    return formula.value(formula.constants | values)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("(-x)^2", 9),
        ("2^-x", 1 / 8),
        ("2^-x*4", 1 / 2),
        ("2^-x^2", 1 / 512),
        ("2^x^2", 512),
        ("2**x", 8),
        ("2*x^2 + 1", 19),
        ("x^3 - x^4", -54),
        ("12/x/2", 2),
        ("10 - x - 1", 6),
        ("2*-x", -6),
        ("1 - -x", 4),
        ("+x", 3),
        ("1.5e2 + .5 + 2. + 1E-1", 152.6),
        ("2 × x − 1", 5),
        ("sin(pi/2) + cos(π)", 0),
        ("e^x", math.exp(3)),
        ("log(exp(x)) + ln(1) + log10(100) + Sqrt(4)", 7),
        ("sinc(x)", math.sin(3) / 3),
        ("gamma(x + 2)", 24),
        ("atan2(x, 0) + max(x, 5)", math.pi / 2 + 5),
        ("9^9^9^9", math.inf),
        ("1/(x - 3)", math.inf),
        (" x\n + 1 ", 4),
    ],
)
def test_arithmetic_reads_as_on_paper(text, expected):
    assert value(text, x=3.0) == approx(expected)


def test_names_that_mean_something_elsewhere_are_ordinary():
    formula = parse("lambda*E + gamma*gamma(I) - N/S + if + inf + {Time (s)} + τ_1 + exp + e")
    assert formula.names == ("lambda", "E", "gamma", "I", "N", "S", "if", "inf", "Time (s)", "τ_1", "exp", "e")
    assert formula.constants == {}


@pytest.mark.parametrize(
    ("text", "euler"), [("a*e^(-t)", True), ("d*x + e", False), ("1 - e^2", False), ("e^x + e", False)]
)
def test_e_is_eulers_number_only_as_the_base_of_an_exponential(text, euler):
    assert ("e" in parse(text).constants) == euler


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends where it needs a number"),
        ("x +", "ends where it needs a number"),
        ("(x + 1", r"ends where it needs \)"),
        ("x + 1)", r"'\)' where it needs an operator"),
        ("2x", r"Write \* for a product"),
        ("(x)(y)", r"Write \* for a product"),
        ("a(x + 1)", r"a is not a function.*a\*\(\.\.\.\)"),
        ("sqr(x)", "Did you mean sqrt"),
        ("log(x, 2)", "log takes 1 argument, not 2"),
        ("x²", r"Write a power as x\^2"),
        ("1,5*x", "','"),
        ("1e999*x", "too large"),
        ("np.exp(x)", "'.'"),
        ("x[0]", r"'\['"),
        ("x < 1", "'<'"),
        ("print('hello')", "print is not a function"),
        ("x if x else 1", "needs an operator"),
        ("(" * 5000 + "x" + ")" * 5000, "nested more than 100 deep"),
        ("-" * 5000 + "x", "nested more than 100 deep"),
        ("x^" * 5000 + "x", "nested more than 100 deep"),
        ("sin(" * 5000 + "x", "nested more than 100 deep"),
        ("x+" * 10**6 + "x", "limit is 100,000"),
    ],
    ids=lambda item: item[:20],
)
def test_what_is_not_arithmetic_is_refused_with_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_an_error_points_at_the_fault():
    with pytest.raises(ValueError) as error:
        parse("a*exp(-t/tau) ? c")
    assert str(error.value).splitlines()[1:] == ["  a*exp(-t/tau) ? c", "                ^"]


def test_a_long_flat_sum_is_fine():
    result, gradient = Tape(parse("+".join(["x^2"] * 5000)), {}, "x")(np.array([[3.0]]))
    assert (result, gradient[0]) == (45_000, 30_000)


def test_parameters_broadcast_against_data():
    a, t = np.array([[1.0], [2.0]]), np.arange(3.0)
    assert_allclose(value("a*t + 1", a=a, t=t), [[1, 2, 3], [1, 3, 5]])


CALLS = [f"{name}({', '.join('xyz'[: len(function.partials)])})" for name, function in FUNCTIONS.items()]


@pytest.mark.parametrize(
    "text",
    [
        *CALLS,
        "acosh(x + 1)",
        "sinc(-x)",
        "-x^2*y^3/z^4 - x^y + 2^-z",
        "(-x)^5",
        "k*x + x",
        "x",
        "x - (y - z) - sin(x + y - 1)*(z - x*y + k) + sin(y) - (x + z)^2",
    ],
)
def test_derivatives_match_differences(text):
    formula, point = (
        parse(text),
        {"x": np.array([0.3, 0.8]), "y": np.array([0.6, 0.4]), "z": np.array([0.5, 1.5]), "k": 2},
    )
    result, gradient = Tape(formula, {"k": 2}, "xyz")(np.array([point[name] for name in "xyz"]))
    assert_allclose(result, formula.value(point), rtol=1e-14)
    for name, row in zip("xyz", gradient, strict=True):
        ahead, behind = (formula.value(point | {name: point[name] + step}) for step in (1e-6, -1e-6))
        assert_allclose(row + 0 * result, (ahead - behind) / 2e-6, rtol=1e-6, atol=1e-8)


def test_the_tip_of_a_cone_has_a_zero_gradient():
    assert Tape(parse("sqrt(x^2 + y^2)"), {}, "xy")(np.zeros((2, 1)))[1].tolist() == [[0], [0]]


expressions = st.recursive(
    st.sampled_from(["x", "y", "two"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner).map(" ".join)
        | inner.map("({})".format)
        | inner.map("-{}".format)
    ),
    max_leaves=8,
)


@seeded
@given(expressions)
def test_precedence_is_pythons(text):
    values = {"x": np.float64(1.3), "y": np.float64(0.7), "two": np.float64(2)}
    with np.errstate(all="ignore"):
        assert_allclose(value(text.replace("**", "^").replace("two", "2"), **values), eval(text, values), rtol=1e-9)


@seeded
@given(st.text("xe12.+-*/^(){}, ²_", max_size=12))
def test_any_text_gives_a_number_or_a_value_error(text):
    try:
        formula = parse(text)
    except ValueError as error:
        assert str(error).endswith("^")
    else:
        assert isinstance(formula.value(dict.fromkeys(formula.names, 2.0)), float)
