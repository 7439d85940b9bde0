"""One attempt of each peer. A peer's time is what repeating its attempts takes to be right as often as is asked."""

import math
import time
import warnings

import numpy as np
from scipy import optimize

LMFIT_METHODS = ("differential_evolution", "dual_annealing", "basinhopping")
LMFIT_EVALS = 10_000  # for the global phase of one attempt


def blind_start(x, y, count, rng):
    """Each parameter is a value of x, or is within a factor of 100 of one of the data's scales, or of 1."""
    x = np.atleast_2d(x)
    span, height = np.ptp(x[rng.integers(len(x))]), np.abs(y).max()
    scales = rng.choice([1.0, height, span, 1 / span], count) * 10 ** rng.uniform(-2, 2, count)
    scales *= rng.choice([1, -1], count, p=[0.8, 0.2])
    return np.where(rng.random(count) < 0.15, rng.choice(x.ravel(), count), scales)


def descend(model, x, y, start):
    try:
        return optimize.curve_fit(model, x, y, start)[0]
    except (RuntimeError, ValueError, ArithmeticError):
        return start


def restart(problem, rng):
    start = blind_start(problem.x, problem.y, len(problem.parameters), rng)
    return descend(problem.model, problem.x, problem.y, start)


def lmfit_attempt(method, problem, rng):
    """Its global methods need a box. Each side runs from 0 to between 2 and 10 times the answer: a strong hint."""
    import lmfit

    parameters = lmfit.Parameters()
    for i, edge in enumerate(problem.parameters * rng.uniform(2, 10, len(problem.parameters))):
        parameters.add(f"p{i}", edge * rng.random(), min=min(0, edge), max=max(0, edge))

    def residuals(values):
        curve = problem.model(problem.x, *(np.float64(each.value) for each in values.values()))
        return np.nan_to_num(curve - problem.y, nan=1e50).clip(-1e50, 1e50)

    options = {"max_nfev": LMFIT_EVALS, "calc_covar": False, "seed": int(rng.integers(2**31))}
    rough = lmfit.minimize(residuals, parameters, method, **options)
    return descend(problem.model, problem.x, problem.y, [each.value for each in rough.params.values()])


def seconds_to_be_right(attempt, problems, allowance, share=0.95):
    """Infinite if no attempt in `allowance` seconds was right. `problems` are draws of one problem, used in turn."""
    rng, hits, attempts, spent = np.random.default_rng(0), 0, 0, 0.0
    while hits < 20 and (spent < allowance or attempts < 2):
        problem, started = problems[attempts % len(problems)], time.process_time()
        with warnings.catch_warnings(action="ignore"):
            found = attempt(problem, rng)
        spent += time.process_time() - started
        hits, attempts = hits + problem.is_solved_by(found), attempts + 1
    return spent / attempts * attempts_needed(hits / attempts, share)


def attempts_needed(chance, share):
    return math.inf if chance == 0 else 1 if chance >= share else math.ceil(math.log(1 - share) / math.log(1 - chance))


def restarts_needed(attempt, problems, allowance, share=0.99):
    """The restarts with which `share` of the problems tried are right, and the seconds that one takes.

    A problem is given up after 2,000 restarts, so that count is a lower bound.
    """
    rng, counts, spent = np.random.default_rng(1), [], 0.0  # the data were drawn with seed 0
    for problem in problems:
        counts.append(0)
        while counts[-1] < 2000:
            counts[-1], started = counts[-1] + 1, time.process_time()
            found = attempt(problem, rng)
            spent += time.process_time() - started
            if problem.is_solved_by(found):
                break
        if spent > allowance:
            break
    return np.quantile(counts, share, method="inverted_cdf"), spent / sum(counts)
