"""Arrangements and schedules with no published optimum. Each is given the lowest value that long searches found."""

import numpy as np

from .base import Problem, boxed, rows
from .classic import TAU, TINY
from .matter import all_pairs


def spin_glass(side: int, optimum: float) -> Problem:
    """Planar spins on a square torus, with Gaussian couplings."""
    sites = np.arange(side * side).reshape(side, side)
    first, second = np.tile(sites.ravel(), 2), np.r_[np.roll(sites, 1, 0).ravel(), np.roll(sites, 1, 1).ravel()]
    couplings = np.random.default_rng(71).normal(size=first.size)

    def formula(xp):
        i, j, coupling = xp.asarray(first), xp.asarray(second), xp.asarray(couplings)
        return lambda x: (coupling * xp.cos(x[..., i] - x[..., j])).sum(-1)

    return boxed("spin-glass", formula, side * side, 0, TAU, optimum=optimum)


def depots(count: int, optimum: float) -> Problem:
    """Each of 50 towns is served by the nearest depot, softly."""
    rng = np.random.default_rng(72)
    places, demands = rng.uniform(0, 10, (50, 1, 2)), rng.lognormal(0, 0.7, 50)

    def formula(xp):
        towns, demand = xp.asarray(places), xp.asarray(demands)

        def fun(x):
            squared = ((rows(x, 2)[..., None, :, :] - towns) ** 2).sum(-1) + 0.05
            return (demand * (squared**-4).sum(-1) ** -0.125).sum(-1)

        return fun

    return boxed("depots", formula, 2 * count, 0, 10, optimum=optimum)


def swing_up(steps: int, optimum: float) -> Problem:
    """Weak torques that must raise a pendulum and leave it at rest."""

    def formula(xp):
        def fun(x):
            angle = speed = 0 * x[..., 0]
            for step in range(steps):
                speed = speed + 0.6 * (x[..., step] - xp.sin(angle))
                angle = angle + 0.6 * speed
            return 5 * (1 + xp.cos(angle)) + 2 * speed**2 + (x * x).sum(-1)

        return fun

    return boxed("swing-up", formula, steps, -0.4, 0.4, optimum=optimum, needs_box=True)


def embedding(count: int, optimum: float) -> Problem:
    """A flat map that best keeps the distances between points in five dimensions."""
    points = np.random.default_rng(73).normal(size=(count, 5))

    def formula(xp):
        distances, wanted = all_pairs(xp, count), xp.asarray(np.sqrt(all_pairs(np, count)(points)))
        return lambda x: ((xp.sqrt(distances(rows(x, 2)) + TINY) - wanted) ** 2).sum(-1)

    return boxed("embedding", formula, 2 * count, -5, 5, optimum=optimum)


def trapped_ions(count: int, optimum: float) -> Problem:
    """Charges in a flat, slightly oval trap."""

    def formula(xp):
        distances, trap = all_pairs(xp, count), xp.asarray(np.tile([1.0, 1.3], count))
        return lambda x: (trap * x * x).sum(-1) + (1 / xp.sqrt(distances(rows(x, 2)) + 1e-12)).sum(-1)

    return boxed("trapped-ions", formula, 2 * count, -4, 4, optimum=optimum)


def wind_farm(count: int, optimum: float) -> Problem:
    """Turbines in a square plot, which shade each other along three winds."""
    first, second = np.triu_indices(count, 1)

    def formula(xp):
        i, j = xp.asarray(first), xp.asarray(second)

        def fun(x):
            gap = rows(x, 2)[..., i, :] - rows(x, 2)[..., j, :]
            loss = 0
            for wind, share in ((0.2, 0.5), (1.1, 0.3), (2.3, 0.2)):
                along = float(np.cos(wind)) * gap[..., 0] + float(np.sin(wind)) * gap[..., 1]
                across = float(np.cos(wind)) * gap[..., 1] - float(np.sin(wind)) * gap[..., 0]
                width = 0.3 + 0.05 * along**2
                loss = loss + share * xp.exp(-(across**2) / width) / width
            return loss.sum(-1)

        return fun

    return boxed("wind-farm", formula, 2 * count, 0, 6, optimum=optimum, needs_box=True)


def frame(vectors: int, optimum: float) -> Problem:
    """Lines through the origin in four dimensions, as far from parallel as may be."""
    first, second = np.triu_indices(vectors, 1)

    def formula(xp):
        i, j = xp.asarray(first), xp.asarray(second)

        def fun(x):
            a, b = rows(x, 4)[..., i, :], rows(x, 4)[..., j, :]
            return (((a * b).sum(-1) ** 2 / ((a * a).sum(-1) * (b * b).sum(-1) + TINY)) ** 4).sum(-1)

        return fun

    return boxed("frame", formula, 4 * vectors, -1, 1, optimum=optimum)


def foxholes(size: int, count: int, optimum: float) -> Problem:
    """Narrow holes with long tails, in the manner of Shekel."""
    rng = np.random.default_rng(74)
    places, floors = rng.uniform(0, 10, (count, size)), rng.uniform(0.1, 0.8, count)

    def formula(xp):
        holes, floor = xp.asarray(places), xp.asarray(floors)
        return lambda x: -(1 / (((x[..., None, :] - holes) ** 2).sum(-1) + floor)).sum(-1)

    return boxed("foxholes", formula, size, 0, 10, optimum=optimum)
