"""Each solver takes the function, a problem, a budget and a seed, and returns its answer."""

import logging

import numpy as np
from scipy import optimize

from .problems import Problem


def _sizes(problem: Problem) -> np.ndarray:
    """The peers are told each variable's size: the width of its box, or else its start."""
    widths = problem.upper - problem.lower
    return np.where(np.isfinite(widths), widths, abs(problem.x0))


def ours(fun, problem, budget, seed):
    import gradswarm

    bounds = optimize.Bounds(problem.lower, problem.upper)
    return gradswarm.minimize(fun, problem.x0, bounds=bounds, max_evals=budget, rng=seed).x


def cobyqa(fun, problem, budget, seed):
    sizes = _sizes(problem)
    bounds = optimize.Bounds(problem.lower / sizes, problem.upper / sizes)
    options = {"maxfev": budget, "initial_tr_radius": 0.3}
    found = optimize.minimize(
        lambda u: fun(u * sizes), problem.x0 / sizes, method="COBYQA", bounds=bounds, options=options
    )
    return found.x * sizes


def bobyqa(fun, problem, budget, seed):
    import nlopt

    seen = []
    search = nlopt.opt(nlopt.LN_BOBYQA, len(problem.x0))
    search.set_lower_bounds(problem.lower)
    search.set_upper_bounds(problem.upper)
    search.set_initial_step(0.3 * _sizes(problem))
    search.set_maxeval(budget)
    search.set_xtol_rel(1e-10)
    search.set_min_objective(lambda x, gradient: seen.append((fun(x), len(seen), x.copy())) or seen[-1][0])
    try:
        return search.optimize(problem.x0)
    except nlopt.RoundoffLimited:
        return min(seen)[2]


def cma_es(fun, problem, budget, seed):
    """Its answer is the mean of its distribution, which suits noise better than its best point does."""
    import cma

    bounds = [list(problem.lower), list(problem.upper)]
    options = {"CMA_stds": _sizes(problem), "bounds": bounds, "verbose": -9, "seed": seed + 1, "maxfevals": budget}
    return cma.CMAEvolutionStrategy(problem.x0, 0.25, options).optimize(fun).result.xfavorite


def tpe(fun, problem, budget, seed):
    import optuna

    def objective(trial):
        sides = enumerate(zip(problem.lower, problem.upper, strict=True))
        return fun(np.array([trial.suggest_float(str(i), low, high) for i, (low, high) in sides]))

    optuna.logging.set_verbosity(logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=budget)
    return np.array(list(study.best_params.values()))


def bads(fun, problem, budget, seed):
    from pybads import BADS

    margin = 0.05 * _sizes(problem)
    box = problem.lower, problem.upper, problem.lower + margin, problem.upper - margin
    options = {"max_fun_evals": budget, "display": "off", "random_seed": seed}
    return BADS(lambda x: fun(x.ravel()), np.clip(problem.x0, *box[2:]), *box, options=options).optimize()["x"].ravel()


SOLVERS = {"gradswarm": ours, "COBYQA": cobyqa, "BOBYQA": bobyqa, "CMA-ES": cma_es, "Optuna": tpe, "PyBADS": bads}
