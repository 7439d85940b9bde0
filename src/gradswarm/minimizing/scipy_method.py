"""Lets `scipy.optimize.minimize` run gradswarm."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import Bounds, OptimizeWarning

from gradswarm.minimizing.minimize import minimize
from gradswarm.minimizing.result import MinimizeResult
from gradswarm.problem.bounds import read_bounds
from gradswarm.problem.layout import Layout

PASSED_ON = tuple(inspect.signature(minimize).parameters)
RENAMED = {"maxfev": "max_evals", "maxfun": "max_evals", "seed": "rng", "f_target": "target", "disp": "progress"}
# These steer one local descent. Here each descent runs to the function's precision, and there are many of them.
IGNORED = (
    *("tol", "ftol", "gtol", "xtol", "xatol", "fatol", "xrtol", "maxiter", "eps", "finite_diff_rel_step"),
    *("maxcor", "maxls", "norm", "c1", "c2", "adaptive", "iprint", "verbose", "return_all"),
    *("initial_simplex", "direc", "rhobeg", "catol", "feasibility_tol", "barrier_tol", "eta", "accuracy"),
)


def scipy_method(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    **options: Any,
) -> MinimizeResult:
    """Pass this as `method` to `scipy.optimize.minimize`, with `gradswarm.minimize`'s keywords in `options`.

    `x0` is clipped to the bounds. `maxfev` and `maxfun` mean `max_evals`, and `disp` means `progress`. Hessians,
    tolerances and `maxiter` are accepted and have no effect: every descent that matters runs to full precision.

    Examples:
        >>> import gradswarm, scipy.optimize
        >>> result = scipy.optimize.minimize(scipy.optimize.rosen, [-1, 2], method=gradswarm.scipy_method)
        >>> result.x.round(3)
        array([1., 1.])
    """
    settings = {RENAMED[name]: value for name, value in options.items() if name in RENAMED}
    settings |= {name: value for name, value in options.items() if name in PASSED_ON and name not in IGNORED}
    if unknown := sorted(set(options) - {*PASSED_ON, *RENAMED, *IGNORED}):
        warnings.warn(f"Unknown solver options: {', '.join(unknown)}", OptimizeWarning, stacklevel=3)
    layout = Layout(x0)
    bounds = Bounds(*read_bounds(list(bounds) if isinstance(bounds, Iterator) else bounds, layout))
    start = np.clip(layout.x0, bounds.lb, bounds.ub)
    return minimize(fun, start, args, jac=jac, bounds=bounds, constraints=constraints, callback=callback, **settings)
