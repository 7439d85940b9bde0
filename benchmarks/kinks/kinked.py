"""Seeded families of kinked functions. Each optimum is planted, or comes from a linear programme."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint, linprog


class Problem(NamedTuple):
    fun: Callable
    jac: Callable | None
    bounds: list
    optimum: float
    constraints: tuple = ()
    integrality: np.ndarray | None = None
    needs_box: bool = False  # the function is lower outside its bounds


def _design(rng, rows, d):
    """Columns that are correlated, with a condition number of about 30."""
    return rng.normal(size=(rows, d)) * np.geomspace(1, 1 / 30, d) @ np.linalg.qr(rng.normal(size=(d, d))).Q


def _hinges(matrix, offsets, slope, bounds, constraints=()):
    """slope · x + sum(max(matrix x - offsets, 0)), perhaps with one linear equality."""
    rows = len(matrix)
    equality = {"A_eq": [np.r_[c.A[0], np.zeros(rows)] for c in constraints], "b_eq": [c.lb[0] for c in constraints]}
    limits = bounds + [(0, None)] * rows
    cost = np.r_[slope, np.ones(rows)]
    best = linprog(cost, np.c_[matrix, -np.eye(rows)], offsets, bounds=limits, **(equality if constraints else {}))
    return Problem(
        lambda x: slope @ x + np.maximum(matrix @ x - offsets, 0).sum(),
        lambda x: slope + (matrix @ x > offsets) @ matrix,
        bounds,
        best.fun,
        constraints,
    )


def _largest(matrix, offsets, bounds):
    """max(matrix x - offsets)"""
    cost = np.r_[np.zeros(len(bounds)), 1]
    best = linprog(cost, np.c_[matrix, -np.ones(len(matrix))], offsets, bounds=[*bounds, (None, None)])
    return Problem(
        lambda x: (matrix @ x - offsets).max(), lambda x: matrix[np.argmax(matrix @ x - offsets)], bounds, best.fun
    )


def _moved(rng, d, fun, jac, optimum, constraints=()):
    """A function whose minimum is at the origin, shifted and rotated."""
    centre = rng.uniform(-4, 4, d)
    axes = np.linalg.qr(rng.normal(size=(d, d))).Q
    limits = tuple(NonlinearConstraint(lambda x, c=c: c((x - centre) @ axes), -np.inf, 0) for c in constraints)
    return Problem(
        lambda x: fun((x - centre) @ axes), lambda x: axes @ jac((x - centre) @ axes), [(-5, 5)] * d, optimum, limits
    )


def l1_fit(rng, d, reach=5):
    matrix = _design(rng, 8 * d, d)
    data = matrix @ rng.uniform(-3, 3, d) + 0.3 * rng.standard_t(2, 8 * d)
    return _hinges(np.r_[matrix, -matrix], np.r_[data, -data], np.zeros(d), [(-reach, reach)] * d)


def l1_fit_on_bounds(rng, d):
    return l1_fit(rng, d, reach=1.5)._replace(needs_box=True)


def chebyshev_fit(rng, d):
    matrix = _design(rng, 10 * d, d)
    data = matrix @ rng.uniform(-3, 3, d) + rng.uniform(-0.3, 0.3, 10 * d)
    return _largest(np.r_[matrix, -matrix], np.r_[data, -data], [(-5, 5)] * d)


def hinge_loss(rng, d):
    points = rng.normal(size=(10 * d, d))
    labels = np.sign(points @ rng.normal(size=d) + 0.7 * np.sqrt(d) * rng.normal(size=10 * d))
    return _hinges(-labels[:, None] * points, -np.ones(10 * d), np.zeros(d), [(-3, 7)] * d)


def exact_penalty(rng, d):
    """A linear programme whose constraints cost a hundred times their violation."""
    matrix = rng.normal(size=(3 * d, d))
    limits = matrix @ rng.uniform(-2, 2, d) + rng.uniform(0.5, 2, 3 * d)
    return _hinges(100 * matrix, 100 * limits, rng.normal(size=d), [(-5, 5)] * d)._replace(needs_box=True)


def max_of_quadratics(rng, d):
    slopes = rng.normal(size=(d // 2 + 1, d))
    slopes -= rng.dirichlet(np.full(len(slopes), 3)) @ slopes
    roots = np.array([_design(rng, d, d) for _ in slopes])
    bends = roots.mT @ roots / d + 0.01 * np.eye(d)

    def jac(z):
        piece = np.argmax((slopes + bends @ z) @ z)
        return slopes[piece] + 2 * bends[piece] @ z

    return _moved(rng, d, lambda z: 1 + ((slopes + bends @ z) @ z).max(), jac, 1.0)


def max_eigenvalue(rng, d):
    size = int(np.sqrt(2 * d)) + 3
    top = max(int(np.sqrt(d)), 2)  # eigenvalues meet at the optimum
    terms = rng.normal(size=(d, size, size)) / np.sqrt(size)
    terms += terms.mT
    terms -= np.trace(terms[:, :top, :top], axis1=1, axis2=2)[:, None, None] / top * np.eye(size)
    base = np.diag(np.r_[np.ones(top), rng.uniform(-3, 0, size - top)])

    def jac(z):
        vector = np.linalg.eigh(base + terms.T @ z).eigenvectors[:, -1]
        return terms @ vector @ vector

    return _moved(rng, d, lambda z: np.linalg.eigvalsh(base + terms.T @ z)[-1], jac, 1.0)


def sharp_ridge(rng, d):
    def jac(z):
        return np.r_[2 * z[0], 100 * z[1:] / (np.linalg.norm(z[1:]) + 1e-300)]

    return _moved(rng, d, lambda z: z[0] ** 2 + 100 * np.linalg.norm(z[1:]), jac, 0.0)


def kinked_rosenbrock(rng, d):
    """Pairs of Nesterov's curved valley, (1 - a)² / 4 + |b - 2 a² + 1|."""

    def gaps(z):
        return z[1::2] - 2 * z[: d - 1 : 2] * (z[: d - 1 : 2] + 2)

    def jac(z):
        slope = np.zeros(d)
        slope[::2] = z[::2] / 2
        slope[: d - 1 : 2] -= 4 * np.sign(gaps(z)) * (z[: d - 1 : 2] + 1)
        slope[1::2] = np.sign(gaps(z))
        return slope

    return _moved(rng, d, lambda z: z[::2] @ z[::2] / 4 + abs(gaps(z)).sum(), jac, 0.0)


def happy_cat(rng, d):
    """Beyer and Finck's groove round a sphere. Its walls are infinitely steep."""

    def fun(z):
        square = (z - 1) @ (z - 1)
        return abs(square - d) ** 0.25 + (0.5 * square + z.sum() - d) / d + 0.5

    def jac(z):
        gap = (z - 1) @ (z - 1) - d
        return 0.5 * np.sign(gap) * (abs(gap) + 1e-300) ** -0.75 * (z - 1) + z / d

    return _moved(rng, d, fun, jac, 0.0)


def cvar(rng, d):
    """The mean of a portfolio's worst twentieth of losses, with weights that sum to 1."""
    days = 400
    worst = days // 20
    losses = rng.standard_t(4, (days, d)) * rng.uniform(0.5, 2, d) + np.outer(rng.normal(size=days), 2 * rng.random(d))
    budget = LinearConstraint(np.r_[np.ones(d), 0], 1, 1)
    limits = [(0, 1)] * d
    matrix = np.c_[losses, -np.ones(days)] / worst
    best = _hinges(matrix, np.zeros(days), np.r_[np.zeros(d), 1], [*limits, (None, None)], (budget,)).optimum
    return Problem(
        lambda w: np.partition(losses @ w, -worst)[-worst:].mean(),
        lambda w: losses[np.argpartition(losses @ w, -worst)[-worst:]].mean(axis=0),
        limits,
        best,
        (LinearConstraint(np.ones(d), 1, 1),),
    )


def l1_outside_a_ball(rng, d):
    """The point of a ball that is nearest in the 1-norm to a point outside it."""
    normal = np.where(np.arange(d) % 2, rng.uniform(-0.8, 0.8, d), 1.0)
    offsets = np.where(np.arange(d) % 2, 0.0, 1.0)
    ball = (lambda z: (z - normal) @ (z - normal) - normal @ normal,)
    return _moved(rng, d, lambda z: abs(z + offsets).sum(), lambda z: np.sign(z + offsets), offsets.sum(), ball)


def kinked_constraint(rng, d):
    """The point of a 1-norm ball that is nearest to a point outside it."""
    corner = np.where(np.arange(d) % 2, 0.0, 1.0)
    aim = np.where(corner, 1.0, rng.uniform(-0.8, 0.8, d))
    ball = (lambda z: abs(z + corner).sum() - corner.sum(),)
    return _moved(rng, d, lambda z: (z - aim) @ (z - aim), lambda z: 2 * (z - aim), aim @ aim, ball)


def lasso(rng, d):
    matrix = _design(rng, 3 * d, d)
    truth = np.where(np.arange(d) % 3, 0.0, rng.uniform(-4, 4, d))
    signs = np.where(truth, np.sign(truth), rng.uniform(-0.9, 0.9, d))
    data = matrix @ truth + np.linalg.pinv(matrix.T) @ signs

    def fun(x):
        return 0.5 * np.sum((matrix @ x - data) ** 2) + abs(x).sum()

    return Problem(fun, lambda x: (matrix @ x - data) @ matrix + np.sign(x), [(-5, 8)] * d, fun(truth))


def quantile_fit(rng, d):
    ages = rng.random(12 * d)
    matrix = np.exp(-((d * ages[:, None] - np.arange(d) - 0.5) ** 2))
    data = np.sin(6 * ages) + (0.2 + ages) * rng.normal(size=12 * d)
    return _hinges(np.r_[0.1 * matrix, -0.9 * matrix], np.r_[0.1 * data, -0.9 * data], np.zeros(d), [(-9, 9)] * d)


def matrix_game(rng, d):
    problem = _largest(payoffs := rng.normal(size=(2 * d, d)), np.zeros(2 * d), [(0, 1)] * d)
    limits = [*problem.bounds, (None, None)]
    last = np.r_[np.zeros(d), 1]
    best = linprog(last, np.c_[payoffs, -np.ones(2 * d)], np.zeros(2 * d), [1 - last], [1], limits)
    return problem._replace(optimum=best.fun, constraints=(LinearConstraint(np.ones(d), 1, 1),))


def enclosing_ball(rng, d):
    points = rng.normal(size=(6 * d, d))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    rim = d // 2 + 1
    points[rim] = -points[:rim].sum(axis=0) / np.linalg.norm(points[:rim].sum(axis=0))
    points[rim + 1 :] *= rng.uniform(0.7, 0.99, (len(points) - rim - 1, 1))

    def jac(z):
        away = z - points[np.argmax(np.linalg.norm(z - points, axis=1))]
        return away / np.linalg.norm(away)

    return _moved(rng, d, lambda z: np.linalg.norm(z - points, axis=1).max(), jac, 1.0)


def robust_phase_retrieval(rng, d):
    matrix = rng.normal(size=(8 * d, d))
    data = (matrix @ rng.uniform(-3, 3, d)) ** 2
    return Problem(
        lambda x: abs((matrix @ x) ** 2 - data).mean(),
        lambda x: (np.sign((matrix @ x) ** 2 - data) * (matrix @ x)) @ matrix / (4 * d),
        [(-5, 5)] * d,
        0.0,
    )


DESIGN = [
    *(l1_fit, l1_fit_on_bounds, chebyshev_fit, hinge_loss, exact_penalty, max_of_quadratics, max_eigenvalue),
    *(sharp_ridge, kinked_rosenbrock, happy_cat, cvar, l1_outside_a_ball, kinked_constraint),
]
ASIDE = [lasso, quantile_fit, matrix_game, enclosing_ball, robust_phase_retrieval]  # never tuned on
