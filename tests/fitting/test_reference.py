"""NIST's certified fits, and the laboratory problems of the benchmark."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.fits import peers
from benchmarks.fits.lab_aside import ASIDE
from benchmarks.fits.lab_problems import DESIGN, draw
from benchmarks.fits.nist_problems import MODELS, read_problem
from gradswarm import curve_fit, least_squares

FOLDER = os.environ.get("GRADSWARM_NIST")
needs_nist = pytest.mark.skipif(not FOLDER, reason="set GRADSWARM_NIST to a folder of the NIST StRD files")


@needs_nist
@pytest.mark.parametrize("name", MODELS)
def test_nist_with_no_guess_in_any_units_and_from_both_starts(name):
    solved = 0
    for seed, (factor, start) in enumerate([(1, None), (1e-9, None), (1e12, None), (1, 0), (1, 1)]):
        problem = read_problem(FOLDER, name, factor)
        popt, pcov = curve_fit(
            problem.model, problem.x, problem.y, None if start is None else problem.starts[start], rng=seed
        )
        if problem.is_solved_by(popt):
            solved += 1
            rtol = 0.1 if name == "Lanczos1" else 1e-3  # its residuals are mostly rounding
            assert_allclose(np.sort(np.sqrt(pcov.diagonal())), np.sort(problem.errors), rtol=rtol)
    assert solved >= 4


@needs_nist
def test_nist_residuals_times_a_billionth_give_the_same_parameters():
    missed = []
    for name in MODELS:
        each = read_problem(FOLDER, name)
        result = least_squares(lambda p, each=each: 1e-9 * (each.model(each.x, *p) - each.y), each.starts[0], rng=0)
        missed += [] if each.is_solved_by(result.x) else [name]
    assert len(missed) <= 1, missed


@pytest.mark.parametrize("name", DESIGN)
def test_laboratory_fits_with_no_guess(name):
    problems = [draw(DESIGN[name], seed) for seed in range(3)]
    assert sum(each.is_solved_by(curve_fit(each.model, each.x, each.y, rng=0)[0]) for each in problems) >= 2


@pytest.mark.parametrize("name", [*DESIGN, *ASIDE])
def test_the_benchmark_accepts_no_fit_worse_than_the_truth(name):
    problem = draw((DESIGN | ASIDE)[name], 0)
    assert 0.3 < problem.enough / problem.residual_sum(problem.parameters) < 1.01
    assert not problem.is_solved_by(1.5 * problem.parameters)


def test_a_peer_is_charged_for_the_restarts_that_it_needs():
    assert [peers.attempts_needed(chance, 0.95) for chance in (1, 0.5, 0.01, 0)] == [1, 5, 299, np.inf]
