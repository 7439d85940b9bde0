"""Each equation against values worked out by hand, or from the printed formula in 60-digit arithmetic."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

from gradswarm.deng_fan import equations

sizes = st.floats(1e-12, 1e12)
fractions = st.floats(1e-12, 1)
seeded = settings(derandomize=True, deadline=None, max_examples=50)


def test_curvature_of_a_circle_is_one_over_its_radius():
    x = np.array([0.0, 1.0, 3.0, 4.9])
    height = np.sqrt(25 - x**2)
    assert_allclose(equations.curvature(x / height, -25 / height**3), 1 / 5)


def test_curvature_vanishes_on_a_line_and_on_a_cliff():
    assert equations.curvature(3.0, 0.0) == 0
    assert equations.curvature(1e200, 1.0) == 0


def test_second_derivative_is_exact_for_a_quadratic():
    step, hessian = np.array([3.0, 4.0]), np.diag([2.0, 7.0])
    assert equations.second_derivative(step @ hessian @ step, step @ step) == approx((18 + 112) / 25)
    assert equations.second_derivative(0.0, 0.0) == 0


def test_probes_span_the_range():
    assert_allclose(equations.probe_offsets(np.array([0, 0.25, 0.5, 1]), 4.0), [-4, -2, 0, 4])


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([0, 1, 4, 9], 8 / 3),  # differences 1, 3, 5
        ([2, 5, 8, 11], 0),  # a steady slope does not fluctuate
        ([0, 1, 0, 1, 0], 1),
        ([7, 3], 0),
        ([7], 0),
        ([0, 1, math.inf, 2, 5], 1),  # differences 1 and 3 remain
        ([math.inf, math.nan, math.inf], 0),
        ([0, 1e200, 0], math.inf),
    ],
)
def test_variance_of_differences(losses, expected):
    assert equations.variance(losses) == approx(expected)


def test_variance_takes_one_row_for_each_centre():
    assert_allclose(equations.variance([[0, 1, 4, 9], [2, 5, 8, 11]]), [8 / 3, 0])


@pytest.mark.parametrize(("var", "radius", "expected"), [(7, 1, 3), (99, 5, 2), (0, 3, 0), (1e-20, math.e / 2, 1e-20)])
def test_adaptive_variance(var, radius, expected):
    assert equations.adaptive_variance(var, radius) == approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("slope", "cur", "var", "expected"),
    [
        (7, 0, 0, 3 / 7),  # eq. 8
        (15, 0.5, 1.5, 2 / 45),  # log4(16) / (15 * 3)
        (99, 8, 0, 2 / 891),
        (0, 0, 0, 1 / math.log(2)),  # the limit, misprinted as log2(10)
        (0, 1, 1, 1 / (3 * math.log(4))),
        (1, 0, math.inf, 0),
    ],
)
def test_learning_rate(slope, cur, var, expected):
    assert equations.learning_rate(slope, cur, var) == approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("loss", "slope", "max_loss", "max_grad", "expected"),
    [
        (0, 5, 9, 5, 1),  # R_b = R_r = 2
        (9, 5, 9, 5, math.log2(1 + math.log2(3))),
        (-1, 1, 4, 2, math.log2(3)),  # R_r = 2.25 is the square of R_b = 1.5
        (0, 2 ** (1 / 7) - 1, 1, 1, 3),
        (0, 5, 0, 5, 1),  # no loss seen yet
        (0, 0, 1, 1, 52 + math.log2(math.log(2))),  # the floor on the slope
        (0, 0, 0, 0, 52 + math.log2(math.log(2))),
    ],
)
def test_search_range(loss, slope, max_loss, max_grad, expected):
    assert equations.search_range(loss, slope, max_loss, max_grad) == approx(expected, rel=1e-12)


@seeded
@given(sizes, sizes, sizes)
def test_learning_rate_matches_the_printed_formula(slope, cur, var):
    with localcontext(prec=60):
        s, c, v = map(Decimal, (slope, cur, var))
        expected = (1 + s).ln() / (2 + c + v).ln() / (s * (1 + c + v))
    assert equations.learning_rate(slope, cur, var) == approx(float(expected), rel=1e-12, abs=0)


@seeded
@given(fractions, fractions, sizes, sizes)
def test_range_matches_the_printed_formula_and_is_at_least_one(loss, slope, max_loss, max_grad):
    arguments = (loss * max_loss, slope * max_grad, max_loss, max_grad)
    with localcontext(prec=60):
        f, g, most_f, most_g = map(Decimal, arguments)
        expected = (1 + (1 + (f + most_f) / most_f).ln() / (1 + g / most_g).ln()).ln() / Decimal(2).ln()
    assert equations.search_range(*arguments) == approx(float(expected), rel=1e-12)
    assert equations.search_range(*arguments) >= 1


def test_further_candidates_are_drawn_wider_and_trained_longer():
    assert_allclose(equations.candidate_deviation(np.arange(4), 1.5), [0, 1.5, 3, 4.5])
    assert equations.candidate_steps(np.arange(4)).tolist() == [1, 1, 2, 3]
