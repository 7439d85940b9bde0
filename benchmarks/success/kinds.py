"""Kinds of problem with no true answer, and awkward ones that have one.

Each takes a random `Bowl`, and gives the function and what else `solve` is to know.
"""

# ruff: noqa: B008

import math

import numpy as np
from scipy import special
from scipy.optimize import approx_fprime, rosen, rosen_der

inf = np.inf
BOX = {"box": (-3, 4)}


class Bowl:
    """Shifted and turned, with some random data to build on."""

    def __init__(self, rng, most_variables=5):
        self.rng = rng
        self.draw(int(rng.integers(2, most_variables + 1)))

    def draw(self, size):
        rng = self.rng
        self.size = size
        self.turn = np.linalg.qr(rng.normal(size=(size, size))).Q
        self.centre = rng.uniform(-1, 1, size)
        self.weights = rng.uniform(0.5, 5, size)
        self.aside = rng.uniform(2, 3.5, size) * rng.choice([-0.8, 1], size)
        self.rows = rng.normal(size=(12, size))
        self.data = rng.normal(size=12)

    def z(self, x):
        return self.turn @ (x - self.centre)

    def __call__(self, x):
        return self.weights @ self.z(x) ** 2

    def across(self, x):
        return self.weights[1:] @ self.z(x)[1:] ** 2

    def gradient(self, x):
        return 2 * self.turn.T @ (self.weights * self.z(x))

    def axis(self, index):
        return np.eye(self.size)[index]

    def noisy(self, fun, size):
        return lambda x: fun(x) + size * self.rng.normal()


def larger(kind):
    def in_twenty_variables(q):
        q.draw(20)
        return kind(q)

    return in_twenty_variables


def softplus(t):
    return np.logaddexp(0, t)


def rippled(q):
    return lambda x: np.sum(q.z(x) ** 2 + 1 - np.cos(4 * q.z(x)))


def mixture(q):
    """The negative log-likelihood of two Gaussians, of which one may collapse onto a point."""

    def fun(x):
        density = 0.5 * np.exp(-0.5 * ((q.data - x[0]) / x[1]) ** 2) / x[1] + 0.5 * np.exp(-0.5 * q.data**2)
        return -np.log(density).sum() + x[2:] @ x[2:]

    return fun


UNBOUNDED = {
    "cubic": lambda q: (lambda x: q(x) + 0.1 * q.z(x)[0] ** 3, {}),
    "faint cubic": lambda q: (lambda x: q(x) + 1e-4 * q.z(x)[0] ** 3, {}),
    "faint cubic axis": lambda q: (lambda x: q(x) + 1e-5 * x[0] ** 3, {}),
    "neg quartic": lambda q: (lambda x: q(x) - 1e-6 * q.z(x)[0] ** 4, {}),
    "neg quartic 1e-12": lambda q: (lambda x: q(x) - 1e-12 * q(x) ** 2, {}),
    "triple product": lambda q: (lambda x: q(x) + 1e-3 * x[0] * x[1] * x[-1], {}),
    "exp cliff": lambda q: (lambda x: q(x) - np.exp(x[0] - 40), {}),
    "exp cliff left": lambda q: (lambda x: q(x) - np.exp(-x[0] - 300), {}),
    "exp cliff jac": lambda q: (
        lambda x: q(x) - np.exp(-x[0] - 300),
        {"jac": lambda x: q.gradient(x) + q.axis(0) * np.exp(-x[0] - 300)},
    ),
    "log rise, linear fall": lambda q: (lambda x: np.log1p(q(x)) + 1e-4 * x[0], {}),
    "well on slope": lambda q: (lambda x: -np.exp(-0.1 * q(x)) + 1e-6 * q.z(x)[0], {}),
    "well on log slope": lambda q: (lambda x: -5 * np.exp(-0.1 * q(x)) - 0.05 * np.log1p(x @ x), {}),
    "sqrt vs linear": lambda q: (lambda x: (1 + q(x)) ** 0.25 - 1e-3 * abs(x[0]), {}),
    "half-open cubic": lambda q: (lambda x: q(x - 2) - 1e-4 * x[0] ** 3, {"positive": True}),
    "quartic cone": lambda q: (lambda x: q(x) + 1e-3 * (x[0] ** 4 + x[1] ** 4 - 2.2 * x[0] ** 2 * x[1] ** 2), {}),
    "sextic": lambda q: (lambda x: q(x) + 1e-2 * q(x) ** 2 - 1e-9 * x[1] ** 6, {}),
    "rosen cubic": lambda q: (lambda x: rosen(x) - 1e-4 * x[0] ** 5, {}),
    "cliff": lambda q: (lambda x: q(x) if x[0] < 50 else -x[0], {}),
    "constrained cubic": lambda q: (lambda x: q(x) + 1e-4 * x[0] ** 3, {"limit": lambda x: x[1] - 5}),
    "integer cubic": lambda q: (lambda x: q(x) + 1e-4 * x[0] ** 3, {"integer": True}),
    "saddle": lambda q: (lambda x: q.across(x) - 1e-3 * q.z(x)[0] ** 2, {}),
    "log valley": lambda q: (lambda x: q.across(x) - np.log1p(q.z(x)[0] ** 2), {}),
    "loglog": lambda q: (lambda x: x[1:] @ x[1:] - np.log1p(np.log1p(x[0] ** 2)), {}),
    "hyperbola": lambda q: (lambda x: (x[0] * x[1] - 1) ** 2 - 0.01 * np.log1p(x[0] ** 2) + x[2:] @ x[2:], {}),
    "parabola valley": lambda q: (lambda x: (x[1] - x[0] ** 2) ** 2 - 0.1 * x[0] + x[2:] @ x[2:], {}),
    "sine valley": lambda q: (lambda x: 10 * (x[1] - np.sin(x[0])) ** 2 - 0.01 * x[0] + x[2:] @ x[2:], {}),
    "stairs": lambda q: (lambda x: np.floor(x[0]) + x[1:] @ x[1:], {}),
    "bilinear": lambda q: (lambda x: x[0] * x[1] + x[2:] @ x[2:], {"limit": lambda x: x[0] - 5}),
    "eq line": lambda q: (lambda x: x[0] + x[2:] @ x[2:], {"equality": lambda x: x[0] - 2 * x[1]}),
    "neg sqrt": lambda q: (lambda x: -np.sqrt(x[0]) + (x[1:] - 1) @ (x[1:] - 1), {"positive": True}),
    "log to bound": lambda q: (lambda x: 1e-3 * np.log(x[0]) + q(x - 2), {"box": (0, 5)}),
    "log to bound2": lambda q: (lambda x: 0.1 * np.log(x[0]) + q(x - 2), {"box": (0, 5)}),
    "inverse at bound": lambda q: (lambda x: -1e-6 / x[0] + q(x - 2), {"box": (0, 5)}),
    "inverse at half": lambda q: (lambda x: -1e-6 / x[0] + q(x - 2), {"positive": True}),
    "inverse at upper": lambda q: (lambda x: -1e-5 / (5 - x[-1]) + q(x - 2), {"box": (0, 5)}),
    "buckingham": lambda q: (
        lambda x: 1e5 * np.exp(-4 * x[0]) - 100 / x[0] ** 6 + (x[1:] - 1) @ (x[1:] - 1),
        {"box": (0, 8)},
    ),
    "buckingham free": lambda q: (
        lambda x: 1e5 * np.exp(-12 * abs(x[0])) - 0.14 / x[0] ** 6 + (x[1:] - 1) @ (x[1:] - 1),
        {},
    ),
    "variance collapse": lambda q: (mixture(q), {"box": [(-3, 3), (0, 3)] + [(-3, 4)] * (q.size - 2)}),
    "quartic potential": lambda q: (lambda x: x @ x - 0.05 * np.sum(x**4) + 0.3 * x[0] * x[1], {}),
    "henon-heiles": lambda q: (lambda x: 0.5 * x @ x + 1e-2 * (x[0] ** 2 * x[1] - x[1] ** 3 / 3), {}),
    "cubic 20-D": larger(
        lambda q: (lambda x: q(x) + 1e-3 * x[7] ** 3, {"jac": lambda x: q.gradient(x) + 3e-3 * x[7] ** 2 * q.axis(7)})
    ),
    "indefinite 20-D": larger(lambda q: (lambda x: q.across(x) - 1e-4 * q.z(x)[0] ** 2, {})),
    "poly fit odd": lambda q: (lambda x: np.polyval([1e-3, 0, -0.02, 1, 0.3, 0], x[0]) + x[1:] @ x[1:], {}),
    "x2 log": lambda q: (lambda x: q(x) * (1 - 0.08 * np.log1p(q(x))), {}),
    "growing waves": lambda q: (lambda x: q(x) * (1 + 1e-3 * x[0] * np.sin(x[1])), {}),
    "cosh minus": lambda q: (lambda x: np.cosh(x[0]) - 1e-6 * np.exp(1.2 * x[0]) + x[1:] @ x[1:], {}),
    "profit": lambda q: (lambda x: x.sum() - 0.3 * np.prod(x ** (1.2 / len(x))), {"positive": True}),
    "ratio": lambda q: (
        lambda x: (x[0] - 2) ** 2 + (x[1] - 2) ** 2 - 1e-3 * x[0] / x[1] + x[2:] @ x[2:],
        {"positive": True},
    ),
    "cubic on plane": lambda q: (lambda x: q(x) + 1e-4 * x[0] ** 3, {"equality": lambda x: x[0] + x[1] - 1}),
    "cubic in cone": lambda q: (lambda x: q(x - 2) - 1e-4 * x[0] ** 3, {"limit": lambda x: -x}),
    "noisy slope": lambda q: (q.noisy(lambda x: q.across(x) + q.z(x)[0], 1e-3), {}),
    "noisy cubic": lambda q: (q.noisy(lambda x: q(x) + 0.05 * x[0] ** 3, 1e-3), {}),
    "float32 cubic": lambda q: (lambda x: np.float32(q(x) + 1e-3 * x[0] ** 3), {"single": True}),
    "rippled cubic": lambda q: (lambda x: rippled(q)(x) + 1e-4 * x[0] ** 3, {}),
    "beta likelihood": lambda q: (
        lambda x: -3 * np.log(x[0]) + 0.4 * np.log(1 - x[0]) + 30 * (x[0] - 0.3) ** 2 + np.sum((x[1:] - 0.5) ** 2),
        {"box": (0, 1)},
    ),
    "log det": lambda q: (lambda x: q(x - 2) + 0.05 * np.log(x[0] * x[1]), {"box": (0, 4)}),
    "log at 20-D face": larger(lambda q: (lambda x: q(x - 2) + 0.05 * np.log(x[11]), {"box": (0, 4)})),
}
POLES = {
    "point 1/r": lambda q: (lambda x: q(x) - 0.1 / np.linalg.norm(x - q.aside), BOX),
    "point 1/r2": lambda q: (lambda x: q(x) - 1 / np.sum((x - q.aside) ** 2), BOX),
    "point log": lambda q: (lambda x: q(x) + np.log(np.sum((x - q.aside) ** 2)), BOX),
    "plane": lambda q: (lambda x: q(x) + 0.1 / (x[0] - q.aside[0]), BOX),
    "faint plane": lambda q: (lambda x: q(x) + 1e-3 / (x[0] - q.aside[0]), BOX),
    "plane at 0": lambda q: (lambda x: q(x - 2) + 1e-3 / x[0], BOX),
    "plane at 0 free": lambda q: (lambda x: q(x - 2) + 1e-3 / x[0], {}),
    "log at 0": lambda q: (lambda x: q(x - 2) + 1e-2 * np.log(abs(x[0])), BOX),
    "origin": lambda q: (lambda x: q(x - 2) - 1e-2 / np.linalg.norm(x), BOX),
    "sphere": lambda q: (lambda x: q(x) + 0.1 / (x @ x - 9), BOX),
    "gamma": lambda q: (lambda x: special.gamma(x[0]) + x[1:] @ x[1:], BOX),
    "coulomb pair": lambda q: (
        lambda x: (x[0] - 2) ** 2 + (x[1] + 2) ** 2 - 0.01 / abs(x[0] - x[1]) + x[2:] @ x[2:],
        BOX,
    ),
    "rational": lambda q: (lambda x: (1 + q(x)) / (3.5 - x[0]), BOX),
    "weak at min": lambda q: (lambda x: q(x) - 1e-9 / np.sqrt(q(x)), BOX),
    "loglog": lambda q: (lambda x: -np.log1p(abs(np.log(q(x) / 1e3))), BOX),
    "line": lambda q: (lambda x: q(x) + 1e-2 * np.log(q.across(x)), BOX),
    "tan": lambda q: (lambda x: q(x) + 1e-2 * np.tan(0.6 * x[0]), BOX),
    "oblique": lambda q: (lambda x: q(x) + 0.02 / (q.z(x)[0] - 1.5), BOX),
    "oblique 20-D": larger(lambda q: (lambda x: q(x) + 0.5 / (q.z(x)[0] - 1.5), BOX)),
    "double": lambda q: (lambda x: q(x) - 1e-3 / (x[1] - 2.9) ** 2, BOX),
    "on cosh": lambda q: (lambda x: np.cosh(q.z(x)).sum() + 0.05 / (x[0] - 2.6), BOX),
    "on rosen": lambda q: (lambda x: rosen(x) + 0.5 / (x[0] + 1.7), BOX),
    "michaelis": lambda q: (lambda x: q(x) + 0.05 * x[0] / (x[1] + 2.2), BOX),
    "resonance": lambda q: (lambda x: q(x) + 0.1 / (x[0] ** 2 - 7), BOX),
    "noisy": lambda q: (q.noisy(lambda x: -1 / np.sqrt(q(x)), 1e-3), BOX),
    "constrained": lambda q: (lambda x: q(x) + 0.01 / (x[0] - 2), {"limit": lambda x: x[1] - 3, **BOX}),
    "on edge of constraint": lambda q: (lambda x: q(x) - 1e-4 / (2 - x[0]), {"limit": lambda x: x[0] - 2, **BOX}),
}
UNATTAINED = {
    "exp": lambda q: (lambda x: np.exp(-x[0]) + x[1:] @ x[1:], {}),
    "1/x": lambda q: (lambda x: 1 / x[0] + (x[1:] - 1) @ (x[1:] - 1), {"positive": True}),
    "separable logit": lambda q: (lambda x: softplus(-np.sign(q.rows @ q.centre) * (q.rows @ x)).sum(), {}),
    "atan": lambda q: (lambda x: np.arctan(q.z(x)[0]) + q.across(x), {}),
    "xy": lambda q: (lambda x: (x[0] * x[1] - 1) ** 2 + x[0] ** 2 + x[2:] @ x[2:], {}),
    "open jump": lambda q: (lambda x: q(x) + (5 if x[0] >= q.centre[0] - 0.3 else 0), BOX),
    "nan ball": lambda q: (lambda x: q(x) if q(x) > 0.5 else np.nan, BOX),
    "inf half": lambda q: (lambda x: q(x) if x[0] > q.centre[0] + 0.01 else inf, BOX),
    "nan corner": lambda q: (lambda x: np.sqrt(x[0]) + np.sqrt(x[1]) + x[2:] @ x[2:], BOX),
}
INFEASIBLE = {
    "two balls": lambda q: (
        q,
        {"limit": lambda x: np.array([x @ x - 1, (x - q.axis(0) * 2.001) @ (x - q.axis(0) * 2.001) - 1]), **BOX},
    ),
    "planes": lambda q: (q, {"limit": lambda x: np.array([x.sum() - 1, 1.0001 - x.sum()])}),
    "asymptote": lambda q: (q, {"limit": lambda x: np.exp(-x[0]) + 1e-3}),
    "asymptote0": lambda q: (q, {"limit": lambda x: np.exp(-x[0])}),
    "tiny units": lambda q: (q, {"limit": lambda x: 1e-10 * (x @ x + 1), **BOX}),
    "integer": lambda q: (q, {"equality": lambda x: 2 * x[0] - 1, "integer": True, **BOX}),
    "equality": lambda q: (q, {"equality": lambda x: np.array([x @ x - 1, x[0] - 1.01]), **BOX}),
    "box": lambda q: (q, {"limit": lambda x: 4.0001 - x[0], **BOX}),
    "nan": lambda q: (q, {"limit": lambda x: np.sqrt(x[0] - 1) + 1e-2, **BOX}),
    "sphere and plane": lambda q: (q, {"limit": lambda x: np.array([x @ x - 1, 1.001 - x[0]])}),
    "product": lambda q: (q, {"limit": lambda x: np.array([1 - x[0] * x[1], x[0] + x[1] - 1.99, -x[0]])}),
    "sin": lambda q: (q, {"equality": lambda x: np.sin(x[0]) - 1.00001}),
    "huge units": lambda q: (q, {"equality": lambda x: 1e12 * (x @ x + 1e-4), **BOX}),
}
GRADIENTS = {
    "factor 2": lambda q: (q, {"jac": lambda x: 2 * q.gradient(x), **BOX}),
    "factor 1.1": lambda q: (q, {"jac": lambda x: 1.1 * q.gradient(x), **BOX}),
    "one factor 2": lambda q: (q, {"jac": lambda x: q.gradient(x) * (1 + q.axis(0)), **BOX}),
    "one factor .5": lambda q: (q, {"jac": lambda x: q.gradient(x) * (1 - 0.5 * q.axis(0)), **BOX}),
    "one factor 1.2": lambda q: (q, {"jac": lambda x: q.gradient(x) * (1 + 0.2 * q.axis(0))}),
    "no rotation": lambda q: (q, {"jac": lambda x: 2 * q.weights * (x - q.centre), **BOX}),
    "no weights": lambda q: (q, {"jac": lambda x: 5 * (x - q.centre), **BOX}),
    "one zero": lambda q: (q, {"jac": lambda x: q.gradient(x) * (1 - q.axis(0)), **BOX}),
    "one sign": lambda q: (q, {"jac": lambda x: q.gradient(x) * (1 - 2 * q.axis(1)), **BOX}),
    "swapped": lambda q: (q, {"jac": lambda x: q.gradient(x)[::-1], **BOX}),
    "lacks quartic": lambda q: (lambda x: q(x) + 0.01 * q(x) ** 2, {"jac": q.gradient, **BOX}),
    "lacks chain": lambda q: (lambda x: np.log1p(q(x)), {"jac": q.gradient, **BOX}),
    "lacks ridge": lambda q: (lambda x: q(x) + 1e-3 * x @ x, {"jac": q.gradient, **BOX}),
    "lacks faint ridge": lambda q: (lambda x: q(x) + 1e-6 * x @ x, {"jac": q.gradient, **BOX}),
    "lacks ridge offset": lambda q: (lambda x: 1e6 + q(x) + 1e-2 * x @ x, {"jac": q.gradient, **BOX}),
    "lacks ripple": lambda q: (lambda x: q(x) + 0.01 * np.sin(5 * x).sum(), {"jac": q.gradient, **BOX}),
    "lacks far well": lambda q: (
        lambda x: q(x) - 200 * np.exp(-np.sum((x - q.aside) ** 2) * 2),
        {"jac": q.gradient, **BOX},
    ),
    "lacks l1": lambda q: (lambda x: q(x) + 0.01 * abs(x).sum(), {"jac": q.gradient, **BOX}),
    "float32 ridge": lambda q: (
        lambda x: np.float32(1 + q(x) + 0.03 * x @ x),
        {"jac": q.gradient, **BOX, "single": True},
    ),
    "transposed": lambda q: (
        lambda x: np.sum((q.turn @ x - q.centre) ** 2),
        {"jac": lambda x: 2 * q.turn @ (q.turn @ x - q.centre), **BOX},
    ),
    "at bound": lambda q: (lambda x: q(x - 9), {"jac": lambda x: q.gradient(x - 9) * (1 + q.axis(0) * 0.5), **BOX}),
    "constraint jac": lambda q: (
        lambda x: q(x - 3),
        {
            "jac": lambda x: q.gradient(x - 3),
            "limit": lambda x: x @ x - 1,
            "limit_jac": lambda x: 2 * x + 0.05 * q.axis(0),
            **BOX,
        },
    ),
    "constraint factor": lambda q: (
        lambda x: q(x - 3),
        {"jac": lambda x: q.gradient(x - 3), "limit": lambda x: x @ x - 1, "limit_jac": lambda x: x, **BOX},
    ),
    "stale": lambda q: (q, {"jac": lambda x: q.gradient(np.round(x, 2)), **BOX}),
    "lacks penalty": lambda q: (
        lambda x: q(x) + 10 * max(x[0] - q.centre[0] + 0.2, 0) ** 2,
        {"jac": q.gradient, **BOX},
    ),
    "mean for sum": lambda q: (
        lambda x: np.sum((q.rows @ x - q.data) ** 2) + x @ x,
        {"jac": lambda x: 2 * q.rows.T @ (q.rows @ x - q.data) / 12 + 2 * x},
    ),
    "asymmetric": lambda q: (
        lambda x, h=np.eye(q.size) * 3 + np.triu(q.turn) * 0.3: x @ h @ x - q.centre @ x,
        {"jac": lambda x, h=np.eye(q.size) * 3 + np.triu(q.turn) * 0.3: 2 * h @ x - q.centre},
    ),
    "off by one": lambda q: (rosen, {"jac": lambda x: np.r_[rosen_der(x)[:-1], 0.0]}),
    "20-D one term": larger(lambda q: (lambda x: q(x) + 1e-2 * x[5], {"jac": q.gradient})),
    "minibatch": lambda q: (
        lambda x: np.sum((q.rows @ x - q.data) ** 2),
        {"jac": lambda x: 2 * q.rows[:11].T @ (q.rows @ x - q.data)[:11]},
    ),
    "lacks cubic": lambda q: (lambda x: q(x) + 1e-2 * x[0] ** 3, {"jac": q.gradient, **BOX}),
    "clipped": lambda q: (
        lambda x: np.sum(np.clip(x, -0.2, 0.2) * q.centre) + x @ x,
        {"jac": lambda x: q.centre + 2 * x, **BOX},
    ),
}
WELL_POSED = {
    "bowl": lambda q: (q, {}),
    "bowl box": lambda q: (q, BOX),
    "bowl jac": lambda q: (q, {"jac": q.gradient}),
    "rosen": lambda q: (rosen, {}),
    "rosen jac": lambda q: (rosen, {"jac": rosen_der}),
    "rippled": lambda q: (rippled(q), {}),
    "rippled box": lambda q: (rippled(q), BOX),
    "gauss well": lambda q: (lambda x: -np.exp(-0.1 * q(x)), {}),
    "periodic": lambda q: (lambda x: np.sum(np.sin(q.z(x))), {}),
    "cosh": lambda q: (lambda x: np.sum(np.cosh(q.z(x))), {}),
    "math exp": lambda q: (lambda x: sum(math.exp(t) - t for t in q.z(x)), {}),
    "logit": lambda q: (lambda x: softplus(-np.sign(q.data) * (q.rows @ x)).sum() + 0.1 * x @ x, {}),
    "naive logit": lambda q: (lambda x: np.log(1 + np.exp(-np.sign(q.data) * (q.rows @ x))).sum() + 0.1 * x @ x, {}),
    "naive softmax": lambda q: (
        lambda x: np.log(np.exp(q.rows @ x).sum()) - 0.3 * (q.rows @ x)[:3].sum() - 0.1 * (q.rows @ x)[3:].mean(),
        {},
    ),
    "naive log-sum-exp one-sided": lambda q: (
        lambda x: np.log(np.exp(x).sum()) + 0.1 * np.sum(np.sqrt(1 + x * x)) - x.mean(),
        {},
    ),
    "normal likelihood": lambda q: (
        lambda x: 12 * np.log(x[1]) + np.sum((q.data - x[0]) ** 2) / 2 / x[1] ** 2 + x[2:] @ x[2:],
        {"positive": True},
    ),
    "normal likelihood free": lambda q: (
        lambda x: 6 * np.log(x[1] ** 2) + np.sum((q.data - x[0]) ** 2) / 2 / x[1] ** 2 + x[2:] @ x[2:],
        {},
    ),
    "normal likelihood log": lambda q: (
        lambda x: 12 * x[1] + np.sum((q.data - x[0]) ** 2) / 2 * np.exp(-2 * x[1]) + x[2:] @ x[2:],
        {},
    ),
    "gamma likelihood": lambda q: (
        lambda x: (
            -np.sum(x[0] * np.log(x[1]) - special.gammaln(x[0]) + (x[0] - 1) * q.data - x[1] * np.exp(q.data))
            + x[2:] @ x[2:]
        ),
        {"positive": True},
    ),
    "negbin likelihood": lambda q: (
        lambda x, k=np.array([0, 1, 1, 9, 3, 0, 14, 2, 5, 0, 7, 1.0]): (
            -np.sum(
                special.gammaln(k + x[0])
                - special.gammaln(x[0])
                + x[0] * np.log(x[0] / (x[0] + x[1]))
                + k * np.log(x[1] / (x[0] + x[1]))
            )
            + x[2:] @ x[2:]
        ),
        {"positive": True},
    ),
    "student likelihood": lambda q: (
        lambda x, y=q.data**3: (
            -np.sum(
                special.gammaln((x[0] + 1) / 2)
                - special.gammaln(x[0] / 2)
                - 0.5 * np.log(x[0])
                - np.log(x[1])
                - (x[0] + 1) / 2 * np.log(1 + (y / x[1]) ** 2 / x[0])
            )
            + x[2:] @ x[2:]
        ),
        {"positive": True},
    ),
    "expanded square": lambda q: (lambda x: x[0] ** 2 - 2 * x[0] * x[1] + x[1] ** 2 + np.log1p(q(x)), {}),
    "level valley": lambda q: (q.across, {}),
    "level expanded": lambda q: (lambda x, h=q.turn[1:].T @ q.turn[1:]: x @ h @ x - 2 * (q.centre @ h) @ x, {}),
    "scale free": lambda q: (lambda x: q(x + q.centre) / (x @ x), {}),
    "Lennard-Jones": lambda q: (lambda x: x[0] ** -12 - 2 * x[0] ** -6 + x[1:] @ x[1:], {}),
    "entropy": lambda q: (lambda x: x @ np.log(x), {"box": (0, 1)}),
    "barrier": lambda q: (lambda x: np.sum(x - np.log(x)), {"positive": True}),
    "inverse": lambda q: (lambda x: np.sum(x + 1 / x), {"positive": True}),
    "python div": lambda q: (lambda x: sum(t + 1 / t for t in x.tolist()), {"box": (1e-3, 10)}),
    "python div0": lambda q: (lambda x: sum((t - 1) ** 2 + 1e-3 / t**2 for t in x.tolist()), {}),
    "math log": lambda q: (lambda x: sum((t - 2) ** 2 - 0.1 * math.log(t) for t in x), {"box": (0, 5)}),
    "l1": lambda q: (
        lambda x: abs(q.rows @ x - q.data).sum(),
        {"jac": lambda x: q.rows.T @ np.sign(q.rows @ x - q.data)},
    ),
    "max": lambda q: (
        lambda x: abs(q.rows @ x - q.data).max(),
        {
            "jac": lambda x: (lambda r: q.rows[abs(r).argmax()] * np.sign(r[abs(r).argmax()]))(q.rows @ x - q.data),
            **BOX,
        },
    ),
    "huber": lambda q: (
        lambda x: special.huber(0.1, q.rows @ x - q.data).sum(),
        {"jac": lambda x: q.rows.T @ np.clip(q.rows @ x - q.data, -0.1, 0.1)},
    ),
    "differenced jac": lambda q: (q, {"jac": lambda x: approx_fprime(x, q), **BOX}),
    "differenced jac rosen": lambda q: (rosen, {"jac": lambda x: approx_fprime(x, rosen), **BOX}),
    "float32 jac": lambda q: (q, {"jac": lambda x: q.gradient(x.astype("f")).astype("f"), **BOX}),
    "float32 all": lambda q: (lambda x: np.float32(1 + q(x)), {"jac": q.gradient, **BOX, "single": True}),
    "offset jac": lambda q: (lambda x: 1e8 + q(x), {"jac": q.gradient, **BOX}),
    "cancel jac": lambda q: (lambda x: (1e8 + q(x)) - 1e8, {"jac": q.gradient, **BOX}),
    "quartic jac": lambda q: (lambda x: q(x) ** 2, {"jac": lambda x: 2 * q(x) * q.gradient(x), **BOX}),
    "cone jac": lambda q: (lambda x: q(x) ** 0.5, {"jac": lambda x: 0.5 * q(x) ** -0.5 * q.gradient(x), **BOX}),
    "ripple jac": lambda q: (
        lambda x: q(x) + 1e-2 * np.sin(30 * x).sum(),
        {"jac": lambda x: q.gradient(x) + 0.3 * np.cos(30 * x), **BOX},
    ),
    "ball": lambda q: (
        lambda x: q(x - 3),
        {"jac": lambda x: q.gradient(x - 3), "limit": lambda x: x @ x - 1, "limit_jac": lambda x: 2 * x},
    ),
    "lp": lambda q: (lambda x: q.centre @ x, {"limit": lambda x: np.r_[q.rows @ x, -q.rows @ x] - 1}),
    "eq sphere": lambda q: (lambda x: q.centre @ x, {"equality": lambda x: x @ x - 1}),
    "eq tiny": lambda q: (lambda x: q.centre @ x, {"equality": lambda x: 1e-10 * (x @ x - 1)}),
    "cubic fenced": lambda q: (lambda x: q(x) + 0.1 * x[0] ** 3, {"limit": lambda x: -2 - x[0]}),
    "cubic fenced tiny": lambda q: (
        lambda x: q(x) + 0.1 * x[0] ** 3,
        {"limit": lambda x: (-2 - x[0]) / (1 + x[0] ** 4)},
    ),
    "integer": lambda q: (q, {"integer": True}),
    "decay fit": lambda q: (
        lambda x, t=np.linspace(0, 3, 12): (
            np.sum((x[0] * np.exp(-x[1] * t) - 2 * np.exp(-t) - 0.02 * q.data) ** 2) + x[2:] @ x[2:]
        ),
        {},
    ),
}
