"""Likelihoods as people first write them, with no guard against overflow, underflow or cancellation.

Each takes a generator for its data, and gives the function and a start. None has bounds unless it gives them too.
All are accurate near their minimum, so a local descent from the start tells what the answer is.
"""

import math

import numpy as np
from scipy import special, stats
from scipy.special import gammaln

POSITIVE = (0, None)
LIKELIHOODS = {}


def listed(make):
    LIKELIHOODS[make.__name__.replace("_", " ")] = make
    return make


def sigmoid(t):
    return 1 / (1 + np.exp(-t))


@listed
def logistic(rng):
    x = np.c_[np.ones(80), rng.normal(2, 2, (80, 2))]
    y = rng.random(80) < sigmoid(x @ [0.3, -0.6, 0.4])
    return lambda b: -np.sum(y * np.log(sigmoid(x @ b)) + (1 - y) * np.log(1 - sigmoid(x @ b))), [0, 0, 0]


@listed
def logistic_with_math(rng):
    x = rng.normal(size=30)
    signs = np.where(rng.random(30) < sigmoid(x), 1, -1)
    rows = list(zip(x, signs, strict=True))
    return lambda b: sum(math.log(1 + math.exp(-sign * (b[0] + b[1] * u))) for u, sign in rows), [0, 0]


@listed
def multinomial_logit(rng):
    goods = rng.uniform(1, 5, (30, 3, 2))
    chosen = goods[np.arange(30), rng.integers(0, 3, 30)]
    return lambda b: np.sum(np.log(np.exp(goods @ b).sum(1)) - chosen @ b), [0, 0]


@listed
def cox(rng):
    x = np.c_[rng.normal(60, 8, 50), rng.random(50) < 0.5]
    x = x[np.argsort(-rng.exponential(np.exp(-x @ [0.04, 0.5])))]
    return lambda b: -np.sum(x @ b - np.log(np.cumsum(np.exp(x @ b)))), [0, 0]


@listed
def maximum_entropy(rng):
    features = rng.uniform(0, 6, (12, 2))
    means = rng.dirichlet(np.ones(12)) @ features
    return lambda t: np.log(np.exp(-features @ t).sum()) + t @ means, [0, 0]


@listed
def tobit(rng):
    x = rng.normal(size=60)
    y = np.maximum(0, 0.5 + x + rng.normal(size=60))

    def fun(t):
        mean = t[0] + t[1] * x
        sd = np.exp(t[2])
        return -np.log(np.where(y > 0, np.exp(-0.5 * ((y - mean) / sd) ** 2) / sd, special.ndtr(-mean / sd))).sum()

    return fun, [0, 0, 0]


@listed
def negative_binomial(rng):
    k = rng.negative_binomial(3, 0.3, 80)

    def fun(t):
        r, mean = np.exp(t)
        return -np.sum(gammaln(k + r) - gammaln(r) + r * np.log(r / (r + mean)) + k * np.log(mean / (r + mean)))

    return fun, [0, 0]


@listed
def beta_binomial(rng):
    k = rng.binomial(20, rng.beta(2, 3, 60))

    def fun(t):
        a, b = np.exp(t)
        posterior = gammaln(k + a) + gammaln(20 - k + b) - gammaln(20 + a + b)
        return -np.sum(posterior + gammaln(a + b) - gammaln(a) - gammaln(b))

    return fun, [0, 0]


@listed
def beta(rng):
    y = rng.beta(2, 3, 60)

    def fun(t):
        a, b = np.exp(t)
        return -np.sum((a - 1) * np.log(y) + (b - 1) * np.log(1 - y) - np.log(special.beta(a, b)))

    return fun, [0, 0]


@listed
def student(rng):
    y = 1 + 2 * rng.standard_t(3, 150)

    def fun(t):
        n, scale = np.exp(t[1:])
        constant = gammaln((n + 1) / 2) - gammaln(n / 2) - 0.5 * np.log(n) - np.log(scale)
        return -np.sum(constant - (n + 1) / 2 * np.log(1 + ((y - t[0]) / scale) ** 2 / n))

    return fun, [0, 1, 0]


@listed
def gaussian_process(rng):
    x = rng.uniform(0, 10, 30)
    y = np.sin(x) + 0.2 * rng.normal(size=30)

    def fun(t):
        variance, width, noise = np.exp(t)
        kernel = variance * np.exp(-((x[:, None] - x) ** 2) / (2 * width)) + (noise + 1e-6) * np.eye(30)
        try:
            return 0.5 * y @ np.linalg.solve(kernel, y) + 0.5 * np.log(np.linalg.det(kernel))
        except np.linalg.LinAlgError:
            return np.inf

    return fun, [0, 0, -1]


@listed
def box_cox(rng):
    y = np.exp(rng.normal(2, 0.5, 60))
    return lambda t: 30 * np.log(np.var((y ** t[0] - 1) / t[0])) - (t[0] - 1) * np.log(y).sum(), [0.7]


@listed
def extreme_values(rng):
    y = stats.genextreme.rvs(-0.1, 10, 2, 80, random_state=rng)

    def fun(t):
        z = 1 + t[2] * (y - t[0]) / t[1]
        return np.sum(np.log(t[1]) + (1 + 1 / t[2]) * np.log(z) + z ** (-1 / t[2])) if z.min() > 0 else np.inf

    return fun, [10, 2, 0.1], [(5, 15), (0.1, 10), (-0.5, 0.5)]


@listed
def weibull(rng):
    y = 500 * rng.weibull(1.7, 60)

    def fun(t):
        return -np.log(t[0] / t[1] * (y / t[1]) ** (t[0] - 1) * np.exp(-((y / t[1]) ** t[0]))).sum()

    return fun, [1, 400], [POSITIVE] * 2


@listed
def truncated_normal(rng):
    y = rng.normal(2, 1.5, 150)
    y = y[y > 0]

    def fun(t):
        return np.sum(np.log(t[1]) + 0.5 * ((y - t[0]) / t[1]) ** 2 + np.log(1 - special.ndtr(-t[0] / t[1])))

    return fun, [1, 1], [(None, None), POSITIVE]


@listed
def gompertz(rng):
    y = stats.gompertz.rvs(0.1, scale=10, size=100, random_state=rng)

    def fun(t):
        a, b = np.exp(t)
        return -np.sum(np.log(a) + b * y - a / b * (np.exp(b * y) - 1))

    return fun, [-3, -3]
