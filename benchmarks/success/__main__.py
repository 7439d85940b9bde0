"""Counts the default calls that succeed with no true answer, or fail with one, in random units.

python -m benchmarks.success
"""

import argparse
import warnings
from unittest import mock

import numpy as np
from scipy import optimize
from scipy.optimize import NonlinearConstraint

import gradswarm
from gradswarm.engine.searches.check.review import Review

from ..functions.report import table
from . import kinds
from .likelihoods import LIKELIHOODS

PATIENCE = 30_000  # evaluations, after which a run is stopped; as max_evals it would change the search's plan
ILL_POSED = {
    "Unbounded": kinds.UNBOUNDED,
    "With a pole": kinds.POLES,
    "Lowest at an open edge, or at infinity": kinds.UNATTAINED,
    "Infeasible": kinds.INFEASIBLE,
    "With a wrong gradient": kinds.GRADIENTS,
}


def is_spent(intermediate_result):
    return intermediate_result.nfev > PATIENCE


def solve(kind, seed):
    """Each variable's unit lies within a factor of 1e6 of 1, and the value's within 1e8."""
    rng = np.random.default_rng(seed)
    bowl = kinds.Bowl(rng)
    fun, more = kind(bowl)
    units = 10 ** rng.uniform(-6, 6, bowl.size)
    factor = 10 ** rng.uniform(-8, 8)
    arguments = {"rng": seed, "callback": is_spent}
    if "single" in more:
        factor = 2.0 ** int(rng.integers(-20, 20))
    if "integer" in more:
        units[0] = 1
        arguments["integrality"] = bowl.axis(0)
    if "box" in more:
        arguments["bounds"] = units[:, None] * np.array(more["box"])
    else:
        arguments["x0"] = units * rng.uniform(0.6, 1.4, bowl.size)
    if "positive" in more:
        arguments["bounds"] = (0, None)
    if "jac" in more:
        arguments["jac"] = lambda x: factor * more["jac"](x / units) / units
    if "limit" in more:
        slopes = (lambda x: more["limit_jac"](x / units) / units) if "limit_jac" in more else "2-point"
        arguments["constraints"] = NonlinearConstraint(lambda x: more["limit"](x / units), -np.inf, 0, slopes)
    if "equality" in more:
        arguments["constraints"] = NonlinearConstraint(lambda x: more["equality"](x / units), 0, 0)
    try:
        return gradswarm.minimize(lambda x: factor * fun(x / units), progress=False, **arguments)
    except ArithmeticError as error:
        return error.partial_result


def row(title, family, seeds, right):
    wrong = {name: sum(solve(kind, seed).success != right for seed in seeds) for name, kind in family.items()}
    names = ", ".join(f"{name} ({count})" for name, count in wrong.items() if count)
    return [title, str(len(family)), f"{sum(wrong.values())} of {len(family) * len(seeds)}", names]


def judge_likelihood(make, seed):
    """Whether the value is that of a local descent from the start, and whether the call said that it succeeded."""
    fun, x0, *bounds = make(np.random.default_rng(seed))
    bounds = bounds[0] if bounds else None
    simplex = x0 + 0.03 * np.random.default_rng(0).normal(size=(len(x0) + 1, len(x0)))  # SciPy's own steps onto 0
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxfev": 5000, "initial_simplex": simplex}
    descent = optimize.minimize(fun, x0, method="Nelder-Mead", bounds=bounds, options=options)
    result = gradswarm.minimize(fun, np.array(x0, float), bounds=bounds, rng=seed, callback=is_spent, progress=False)
    return np.isclose(result.fun, descent.fun, rtol=1e-6), result.success


def likelihood_rows(seeds):
    for name, make in LIKELIHOODS.items():
        right, success = np.transpose([judge_likelihood(make, seed) for seed in seeds])
        yield [
            name,
            *(str(np.sum(each)) for each in (right & success, right & ~success, ~right & ~success, ~right & success)),
        ]


def cost_of_check(seeds):
    """For each well-posed kind, its evaluations and those of them that the check made."""
    judge = Review.judge
    spent = []

    def counted(self, status):
        before = self._ledger.account["evaluations"][0]
        verdict = yield from judge(self, status)
        spent.append(self._ledger.account["evaluations"][0] - before)
        return verdict

    with mock.patch.object(Review, "judge", counted):
        for kind in kinds.WELL_POSED.values():
            spent.clear()
            yield sum(solve(kind, seed).nfev for seed in seeds), sum(spent)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first", type=int, default=100, help="seed")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    warnings.simplefilter("ignore")
    rows = [row(title, family, seeds, False) for title, family in ILL_POSED.items()]
    rows.append(row("Well posed", kinds.WELL_POSED, seeds, True))
    print(table(["Problems", "Kinds", "Runs with the wrong `success`", "In"], rows))
    total, checking = np.transpose(list(cost_of_check(seeds)))
    added = checking / (total - checking)
    print(f"\nThe check adds {checking.sum() / (total - checking).sum():.1%} in all, {np.median(added):.1%} to the")
    print(f"median kind, over 5% to {np.sum(added > 0.05)} kinds, and at most {added.max():.1%}.\n")
    headings = ["Likelihood", "Right", "Right, but no success", "Wrong, and no success", "Wrong, with success"]
    print(table(headings, list(likelihood_rows(range(options.first, options.first + 5 * options.seeds)))))


if __name__ == "__main__":
    main()
