"""The runs in `format-1.tar.xz`, which release 0.1.0 saved. Never write them again."""

import numpy as np
from scipy.optimize import NonlinearConstraint

BOX = [(-5, 5)] * 2
T = np.linspace(0, 10, 30)
DISC = NonlinearConstraint(lambda x: (x[0] - 4) ** 2 + (x[1] - 4) ** 2, 0, 0.25)
TOLD = NonlinearConstraint(None, 0, 0.25)


def wells(x):
    """Its lowest point is 0, at (3, 2)."""
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2 + 0.1 * ((x[0] - 3) ** 2 + (x[1] - 2) ** 2)


def slope(x):
    one, other = x[0] ** 2 + x[1] - 11, x[0] + x[1] ** 2 - 7
    return np.array([4 * x[0] * one + 2 * other + 0.2 * (x[0] - 3), 2 * one + 4 * x[1] * other + 0.2 * (x[1] - 2)])


def decay(t, a, tau):
    return a * np.exp(-t / tau)


Y = decay(T, 5, 2) + 0.05 * np.sin(7 * T**2)
RUNS = {  # the arguments of `minimize`, and the evaluations that were allowed
    "plain": ({"fun": wells}, 200),
    "gradient": ({"fun": wells, "jac": slope}, 60),
    "constraints": ({"fun": wells, "constraints": DISC}, 150),
    "infeasible": ({"fun": wells, "constraints": DISC}, 2),
    "integers": ({"fun": wells, "integrality": [1, 0]}, 60),
    "deng-fan": ({"fun": wells, "method": "deng-fan"}, 200),
    "mid-batch": ({"fun": wells, "lanes": 2}, None),  # an exception ended it
    "finished": ({"fun": wells}, None),
    "pole": ({"fun": lambda x: 1 / (x[0] - 1) + x[1] ** 2 if x[0] != 1 else np.nan}, None),  # was called a success
}
SWARMS = {  # the arguments of `Swarm`, and the batches that were told before the next was asked
    "asked": ({"lanes": 2}, 12),
    "asked-first": ({"lanes": 2}, 0),
    "asked-gradient": ({"jac": True, "constraints": DISC}, 5),
    "asked-constraints": ({"constraints": TOLD}, 1),
    "swarm-finished": ({}, None),
}


def tell(swarm, points, settings):
    gradients = slope(points.T).T if settings.get("jac") else None
    swarm.tell(wells(points.T), gradients, DISC.fun(points.T) if settings.get("constraints") is TOLD else None)
