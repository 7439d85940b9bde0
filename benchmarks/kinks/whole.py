"""Seeded families of problems in integers. Each optimum is planted, enumerated or proved by `milp`."""

import itertools

import numpy as np
from scipy.optimize import LinearConstraint, milp

from .kinked import Problem


def _linear(costs, constraint, most=1, whole=None):
    whole = np.ones(len(costs), bool) if whole is None else whole
    best = milp(costs, constraints=constraint, integrality=whole, bounds=(0, most), options={"mip_rel_gap": 0})
    return Problem(lambda x: costs @ x, None, [(0, most)] * len(costs), best.fun, (constraint,), whole)


def _all_bits(d):
    return (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(float)


def knapsack(rng, d):
    """Three capacities, and values that follow the weights, which makes it hard."""
    weights = rng.integers(10, 100, (3, d))
    values = weights.sum(axis=0) + rng.integers(0, 40, d)
    return _linear(-values, LinearConstraint(weights, ub=weights.sum(axis=1) * 2 // 5))


def stock_of_parts(rng, d):
    """Up to nine of each."""
    uses = rng.integers(5, 60, (2, d))
    values = uses.sum(axis=0) + rng.integers(0, 25, d)
    return _linear(-values, LinearConstraint(uses, ub=uses.sum(axis=1) * 3), most=9)


def assignment_with_capacities(rng, d):
    """Each job goes to one of three machines."""
    jobs = d // 3
    times = rng.integers(5, 25, (3, jobs))
    loads = np.kron(np.eye(3), np.ones(jobs)) * times.ravel()
    lower = np.r_[np.ones(jobs), np.zeros(3)]
    upper = np.r_[np.ones(jobs), loads @ np.eye(3)[:, np.arange(jobs) % 3].ravel()]
    costs = 40 - times.ravel() + rng.integers(0, 10, 3 * jobs)
    return _linear(costs, LinearConstraint(np.r_[np.tile(np.eye(jobs), 3), loads], lower, upper))


def best_subset(rng, d):
    """The four correlated columns that explain the data best."""
    columns = rng.normal(size=(2 * d, d)) + rng.normal(size=(2 * d, 3)) @ rng.normal(size=(3, d))
    data = columns @ rng.normal(size=d)
    gram = columns.T @ columns
    shares = columns.T @ data / np.linalg.norm(data)

    def fun(x):
        return 1 - (x * shares) @ np.linalg.solve(gram * np.outer(x, x) + np.diag(1 - x), x * shares)

    subsets = np.array(list(itertools.combinations(range(d), 4)))
    solved = np.linalg.solve(gram[subsets[:, :, None], subsets[:, None]], shares[subsets][..., None])[..., 0]
    best = 1 - np.vecdot(solved, shares[subsets]).max()
    return Problem(fun, None, [(0, 1)] * d, best, (LinearConstraint(np.ones(d), 4, 4),), np.ones(d, bool))


def qubo(rng, d):
    """Two dense blocks of random couplings, shuffled together."""
    matrix = np.zeros((d, d))
    best = 0.0
    for block in np.array_split(rng.permutation(d), 2):
        matrix[np.ix_(block, block)] = couplings = rng.normal(size=(len(block), len(block)))
        bits = _all_bits(len(block))
        best += np.vecdot(bits @ couplings, bits).min()
    return Problem(lambda x: x @ matrix @ x, None, [(0, 1)] * d, best, (), np.ones(d, bool))


def nearest_lattice_point(rng, d):
    """Half as many variables, of 21 values each."""
    basis = rng.normal(size=(d, d // 2)) + 0.7 * rng.normal(size=(d, 1))
    truth = rng.integers(-8, 9, d // 2)
    return Problem(lambda x: np.sum((basis @ (x - truth)) ** 2), None, [(-10, 10)] * (d // 2), 0, (), np.ones(d // 2))


def fixed_charges(rng, d):
    """Plants that cost something to open, and a continuous output for each."""
    plants = d // 2
    sizes = rng.uniform(20, 100, plants)
    costs = np.r_[sizes * rng.uniform(0.8, 1.2, plants) + 20, sizes * rng.uniform(0.3, 0.6, plants)]
    matrix = np.r_[np.c_[-np.eye(plants), np.eye(plants)], [np.r_[np.zeros(plants), -sizes]]]
    limits = LinearConstraint(matrix, ub=np.r_[np.zeros(plants), -0.45 * sizes.sum()])
    return _linear(costs, limits, whole=np.arange(2 * plants) < plants)


def set_cover(rng, d):
    covers = rng.random((d, d)) < 0.15
    covers[np.arange(d), rng.permutation(d)] = True
    return _linear(covers.sum(axis=0) + rng.integers(1, 4, d), LinearConstraint(covers, lb=1))


def sensor_placement(rng, d):
    """Five sites, for the least mean distance from a place to its nearest."""
    distances = np.linalg.norm(rng.random((d, 1, 2)) - rng.random((60, 2)), axis=2)
    best = distances[np.array(list(itertools.combinations(range(d), 5)))].min(axis=1).mean(axis=1).min()
    limit = (LinearConstraint(np.ones(d), ub=5),)
    return Problem(
        lambda x: (distances + 2 * (1 - x[:, None])).min(axis=0).mean(), None, [(0, 1)] * d, best, limit, np.ones(d)
    )


def penalised_knapsack(rng, d):
    """The capacities are folded into the objective, as a user with no `constraints` would write it."""
    problem = knapsack(rng, d)
    (limit,) = problem.constraints
    return problem._replace(
        fun=lambda x: problem.fun(x) + 9 * np.maximum(limit.A @ x - limit.ub, 0).sum(), constraints=()
    )


def quadratic_knapsack(rng, d):
    """At most 20 items, whose pairs add value."""
    d = min(d, 20)
    values = np.triu(rng.integers(1, 100, (d, d)) * (rng.random((d, d)) < 0.4)).astype(float)
    weights = rng.integers(1, 50, d)
    bits = _all_bits(d)
    bits = bits[bits @ weights <= weights.sum() // 3]
    limit = (LinearConstraint(weights, ub=weights.sum() // 3),)
    return Problem(
        lambda x: -x @ values @ x, None, [(0, 1)] * d, -np.vecdot(bits @ values, bits).max(), limit, np.ones(d)
    )


DESIGN = [
    *(knapsack, stock_of_parts, assignment_with_capacities, best_subset, qubo, nearest_lattice_point),
    *(fixed_charges, penalised_knapsack),
]
ASIDE = [set_cover, sensor_placement, quadratic_knapsack]  # never tuned on
