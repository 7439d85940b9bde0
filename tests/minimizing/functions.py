"""Objectives with known minima, and ways to watch them."""

import numpy as np


def bowl(x):
    return np.sum((x - 0.7) ** 2, axis=0)


def bowl_gradient(x):
    return 2 * (x - 0.7)


def rastrigin(x):
    """0 at (1, 1, ...)."""
    return np.sum((x - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1)), axis=0)


def rastrigin_gradient(x):
    return 2 * (x - 1) + 20 * np.pi * np.sin(2 * np.pi * (x - 1))


def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


class Recorded:
    """Remembers each call. Before call number `at`, it runs `action`."""

    def __init__(self, function, at=None, action=None):
        self.function, self.at, self.action, self.points, self.values = function, at, action, [], []

    def __call__(self, x):
        if len(self.points) + 1 == self.at:
            self.action()
        self.points.append(x.copy())
        self.values.append(self.function(x))
        return self.values[-1]


def raising(error):
    def action():
        raise error

    return action


def summary(result):
    """All that two equal runs share."""
    minima = [(minimum.x.tolist(), minimum.fun, minimum.hits) for minimum in result.minima]
    return result.x.tolist(), result.fun, result.nfev, result.njev, result.status, minima, result.history.tolist()
