"""gradswarm and its peers, each as `solver(meter, x0, seed)`. Those that can use a gradient get it."""

import contextlib

import cma
import nlopt
import numpy as np
from scipy import optimize

import gradswarm

from .meter import Finished, Meter


def swarm(meter: Meter, x0: np.ndarray, seed: int) -> None:
    """The default method. The unreachable target switches off its own stop, and leaves that to the meter."""
    jac = meter.gradient if meter.has_gradient else None
    gradswarm.minimize(meter.value, x0, jac=jac, **swarm_settings(meter, seed))


def swarm_joint(meter: Meter, x0: np.ndarray, seed: int) -> None:
    """With `jac=True`: the very function that SciPy's descents get."""
    gradswarm.minimize(meter.value_and_gradient, x0, jac=True, **swarm_settings(meter, seed))


def swarm_vectorized(meter: Meter, x0: np.ndarray, seed: int) -> None:
    gradswarm.minimize(meter.values, x0, vectorized=True, **swarm_settings(meter, seed))


def swarm_settings(meter: Meter, seed: int) -> dict:
    return {"bounds": meter.bounds, "rng": seed, "target": -np.inf, "max_evals": meter.budget, "progress": False}


def objective(meter: Meter):
    """What SciPy's descents call: they take finite differences when `jac` is false."""
    return meter.value_and_gradient if meter.has_gradient else meter.value


def descent(meter: Meter, method: str = "L-BFGS-B", *, bounded: bool = True) -> dict:
    return {"method": method, "jac": meter.has_gradient, "bounds": meter.bounds if bounded else None}


def from_unit_box(meter: Meter):
    lower, upper, span = meter.lower, meter.upper, meter.upper - meter.lower
    return lambda unit: np.minimum(lower + span * unit, upper)


def lbfgsb(meter: Meter, x0: np.ndarray, seed: int) -> None:
    optimize.minimize(objective(meter), x0, **descent(meter))


def lbfgsb_scaled(meter: Meter, x0: np.ndarray, seed: int) -> None:
    place, span = from_unit_box(meter), meter.upper - meter.lower

    def scaled(unit: np.ndarray):
        if not meter.has_gradient:
            return meter.value(place(unit))
        value, gradient = meter.value_and_gradient(place(unit))
        return value, span * gradient

    optimize.minimize(scaled, (x0 - meter.lower) / span, **descent(meter) | {"bounds": [(0, 1)] * x0.size})


def bfgs(meter: Meter, x0: np.ndarray, seed: int) -> None:
    optimize.minimize(objective(meter), x0, **descent(meter, "BFGS", bounded=False))


def basinhopping(meter: Meter, x0: np.ndarray, seed: int, *, bounded: bool = True) -> None:
    local = descent(meter, bounded=bounded)
    optimize.basinhopping(objective(meter), x0, niter=meter.budget, minimizer_kwargs=local, rng=seed)


def basinhopping_unbounded(meter: Meter, x0: np.ndarray, seed: int) -> None:
    """With no bounds, L-BFGS-B's first step has unit length, and that is far better for clusters."""
    basinhopping(meter, x0, seed, bounded=False)


def dual_annealing(meter: Meter, x0: np.ndarray, seed: int) -> None:
    limit = {"maxiter": int(np.clip(6 * x0.size, 100, 1000))}  # what SciPy gives its built-in local search

    def polish(_fun, x: np.ndarray, **_options):
        return optimize.minimize(objective(meter), x, options=limit, **descent(meter))

    optimize.dual_annealing(meter.value, meter.bounds, x0=x0, minimizer_kwargs={"method": polish}, rng=seed)


def differential_evolution(meter: Meter, x0: np.ndarray, seed: int, **batched) -> None:
    fun = meter.values if batched else meter.value
    best = optimize.differential_evolution(fun, meter.bounds, x0=x0, rng=seed, polish=False, **batched).x
    lbfgsb(meter, best, seed)  # SciPy's own polish would go without the gradient


def differential_evolution_vectorized(meter: Meter, x0: np.ndarray, seed: int) -> None:
    differential_evolution(meter, x0, seed, vectorized=True, updating="deferred")


def bipop_cma(meter: Meter, x0: np.ndarray, seed: int) -> None:
    """In the unit box, with a new random mean at each restart."""
    place, rng = from_unit_box(meter), np.random.default_rng(seed)
    options = {"bounds": [0, 1], "tolfun": 1e-9, "seed": seed, "verbose": -9, "verb_log": 0}
    cma.fmin2(lambda unit: meter.value(place(unit)), lambda: rng.random(x0.size), 0.25, options, restarts=9, bipop=True)


def mlsl(meter: Meter, x0: np.ndarray, seed: int) -> None:
    """NLopt's multi-level single linkage, over L-BFGS or, with no gradient, BOBYQA."""
    local = nlopt.opt(nlopt.LD_LBFGS if meter.has_gradient else nlopt.LN_BOBYQA, x0.size)
    local.set_ftol_rel(1e-9)
    search, finished = nlopt.opt(nlopt.G_MLSL, x0.size), False

    def callback(x: np.ndarray, gradient: np.ndarray) -> float:
        nonlocal finished
        value = np.inf
        try:
            if not finished and gradient.size:
                value, gradient[:] = meter.value_and_gradient(x)
            elif not finished:
                value = meter.value(x)
        except Finished:  # NLopt calls again before it notices a stop
            finished = True
            search.force_stop()
        return value

    nlopt.srand(seed)
    search.set_local_optimizer(local)
    search.set_lower_bounds(meter.lower)
    search.set_upper_bounds(meter.upper)
    search.set_min_objective(callback)
    search.set_maxeval(5000)  # then restart, because its own work per evaluation grows with every sample
    with contextlib.suppress(nlopt.ForcedStop, nlopt.RoundoffLimited, nlopt.runtime_error):
        search.optimize(x0)
    if finished:
        raise Finished


PEERS = {
    peer.__name__: peer
    for peer in (
        lbfgsb,
        lbfgsb_scaled,
        bfgs,
        basinhopping,
        basinhopping_unbounded,
        dual_annealing,
        differential_evolution,
        bipop_cma,
        mlsl,
    )
}
BATCHED_PEER = differential_evolution_vectorized.__name__
# On a problem that needs its box, a user would pick the bounded counterpart.
BOUNDED_COUNTERPART = {"bfgs": "lbfgsb", "basinhopping_unbounded": "basinhopping"}
