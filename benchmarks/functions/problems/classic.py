"""Textbook test functions. Those that `displaced` takes have their minimum, 0, at the origin."""

import numpy as np

from .base import Problem, boxed

TAU = 2 * np.pi
TINY = 1e-30  # keeps the gradient of a square root finite at 0


def rastrigin(xp):
    return lambda z: (z * z + 10 * (1 - xp.cos(TAU * z))).sum(-1)


def rastrigin_slope(z):
    return 2 * z + 10 * TAU * np.sin(TAU * z)


def ackley(xp):
    def fun(z):
        radius = xp.sqrt((z * z).mean(-1) + TINY)
        return 20 + np.e - 20 * xp.exp(-radius / 5) - xp.exp(xp.cos(TAU * z).mean(-1))

    return fun


def ackley_slope(z):
    radius, angle = np.sqrt(z @ z / z.size + TINY), TAU * z
    return (4 * np.exp(-radius / 5) / radius * z + TAU * np.exp(np.cos(angle).mean()) * np.sin(angle)) / z.size


def griewank(size: int):
    def formula(xp):
        frequencies = xp.asarray(np.arange(1, size + 1) ** -0.5)
        return lambda z: 1 + (z * z).sum(-1) / 4000 - xp.cos(frequencies * z).prod(-1)

    return formula


def rosenbrock(xp):
    def fun(z):
        head, tail = z[..., :-1], z[..., 1:]
        return (100 * (tail - head * (head + 2)) ** 2 + head**2).sum(-1)

    return fun


def schwefel(size: int) -> Problem:
    """Deceptive: the second best value of each coordinate lies far from the best."""

    def formula(xp):
        return lambda x: -(x * xp.sin(xp.sqrt(xp.abs(x) + TINY))).sum(-1)

    facts = {"optimum": -418.9828872724338 * size, "solution": np.full(size, 420.968746), "needs_box": True}
    return boxed("schwefel", formula, size, -500, 500, **facts)


def hundred_digits() -> Problem:
    """Problem 4 of Trefethen's hundred-digit challenge (SIAM News, 2002)."""

    def formula(xp):
        def fun(point):
            x, y, sin = point[..., 0], point[..., 1], xp.sin
            ripples = xp.exp(sin(50 * x)) + sin(60 * xp.exp(y)) + sin(70 * sin(x)) + sin(sin(80 * y))
            return ripples - sin(10 * (x + y)) + (x * x + y * y) / 4

        return fun

    solution = np.array([-0.024403079694, 0.210612427155])
    return boxed("hundred-digits", formula, 2, -1, 1, optimum=-3.306868647475, solution=solution)


def wells(size: int, count: int, seed: int) -> Problem:
    """Elliptic wells at random places and depths, in the manner of Gallagher: nothing points to the deepest."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(-4.2, 4.2, (count, size))
    axes = np.linalg.qr(rng.normal(size=(count, size, size))).Q * 3 ** rng.uniform(-1, 1, (count, 1, size))
    depths = np.append(1.0, rng.uniform(0.1, 0.92, count - 1))

    def formula(xp):
        turn = xp.asarray(np.concatenate(axes, axis=1))
        offset, depth = xp.asarray(np.einsum("ki,kij->kj", places, axes)), xp.asarray(depths)

        def fun(x):
            z = (x @ turn).reshape((*x.shape[:-1], count, size)) - offset
            return 1 - xp.amax(depth * xp.exp(-(z * z).mean(-1) / 2), -1)

        return fun

    return boxed("wells", formula, size, -5, 5, solution=places[0])


def styblinski_tang(xp):
    """Each coordinate has a second, shallower well."""
    root = -2.903534027771177
    return lambda z: ((z + root) ** 4 - 16 * (z + root) ** 2 + 5 * z - root**4 + 16 * root**2).sum(-1) / 2


def two_funnels(xp):
    """Ripples on a wide funnel, beside a narrow and deeper one, in the manner of Lunacek."""

    def fun(z):
        narrow, wide = (z * z).sum(-1), (1 + 0.3 * (z - 2.5) ** 2).sum(-1)
        return narrow * wide / (narrow + wide) + 2 * (1 - xp.cos(TAU * z)).sum(-1)

    return fun


def salomon(xp):
    def fun(z):
        radius = xp.sqrt((z * z).sum(-1) + TINY)
        return 1 - xp.cos(TAU * radius) + 0.1 * radius**2

    return fun


def weierstrass(xp):
    """Its first three octaves, on a shallow bowl."""
    return lambda z: (0.05 * z * z + sum(0.5**k * (1 - xp.cos(3**k * z)) for k in range(3))).sum(-1)
