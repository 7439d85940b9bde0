"""Reads the arguments that every fitting entry point shares, and sets up its problem."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from gradswarm.driver.controls import read_max_evals
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import DOUBLE, Gradients
from gradswarm.fitting.budget import Budget
from gradswarm.fitting.data import Data, data_among
from gradswarm.fitting.misfit import Loss
from gradswarm.fitting.model import Model
from gradswarm.fitting.pipeline import hushed
from gradswarm.fitting.stages import Problem
from gradswarm.fitting.survey.trials import meet, trial_points
from gradswarm.problem.backends import DIFFERENCES, FRAMEWORKS
from gradswarm.problem.bounds import none_as
from gradswarm.problem.layout import Layout, layout_of

MOST_PARAMETERS = 2_000  # a step costs their number cubed


def parameter_names(model: Callable[..., Any]) -> list[str] | None:
    """The positional parameters after the first. None if the signature does not tell."""
    if not callable(model):
        raise TypeError(f"the model must be callable, but it is {model!r:.200}")
    try:
        parameters = inspect.signature(model).parameters.values()
    except (TypeError, ValueError):
        return None
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return None if any(each.kind == each.VAR_POSITIONAL for each in parameters) else names[1:]


def read_sides(bounds: Any) -> tuple[Floats, Floats]:
    """SciPy's `(lower, upper)` or `Bounds`. Each side is a number, or one for each parameter."""
    try:
        lower, upper = (
            (bounds.lb, bounds.ub) if isinstance(bounds, Bounds) else (None, None) if bounds is None else bounds
        )
        lower, upper = np.broadcast_arrays(none_as(-np.inf, lower), none_as(np.inf, upper))
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds is {bounds!r:.200}: give (lower, upper), each a number or one for each parameter"
        ) from None
    return lower.ravel(), upper.ravel()


def check_limits(guess: Floats, lower: Floats, upper: Floats, labels: list[str], name: str) -> None:
    """`name` is the argument that holds the guess."""
    if len(guess) > MOST_PARAMETERS:
        raise ValueError(f"there are {len(guess):,} parameters, and a fit takes at most {MOST_PARAMETERS:,}")
    for label, value, low, high in zip(labels, guess, lower, upper, strict=True):
        if not low <= high or low == np.inf or high == -np.inf:
            raise ValueError(f"bounds[{label}] is ({low}, {high}): the lower bound must come first")
        if value < low or value > high or np.isinf(value):
            raise ValueError(f"{name}[{label}] is {value}, outside its bounds ({low}, {high})")
    if not (lower < upper).any():
        raise ValueError("there is nothing to fit: no parameter is free to vary")


def default_seed(guess: Floats, lower: Floats, upper: Floats) -> Floats:
    """Where there is no guess: one, or a value within the bounds."""
    with np.errstate(invalid="ignore"):
        beside = np.where(
            lower > -np.inf, lower + np.maximum(np.abs(lower), 1.0), upper - np.maximum(np.abs(upper), 1.0)
        )
        inside = np.where(np.isfinite(lower) & np.isfinite(upper), 0.5 * lower + 0.5 * upper, beside)
    return np.where(np.isnan(guess), np.where((lower < 1.0) & (upper > 1.0), 1.0, inside), guess)


def layout_like(seed: Floats, jac: Any, *examples: Any) -> Layout:
    """Parameters are JAX arrays or torch tensors if `jac` says so, or if one of the examples is."""
    for example in examples:
        example = example[0] if isinstance(example, list | tuple) and len(example) else example
        module = type(example).__module__
        if module.startswith("torch"):
            return layout_of((example if example.is_floating_point() else example.float()).new_tensor(seed))
        if module.startswith("jax"):
            return layout_of(example.__array_namespace__().asarray(seed))
    return layout_of(seed, jac if isinstance(jac, str) else None)


def read_jac(jac: Any) -> Any:
    if not (jac is None or callable(jac) or (isinstance(jac, str) and jac in (*DIFFERENCES, *FRAMEWORKS))):
        raise ValueError(f"jac is {jac!r:.200}: give a function, None, 'jax' or 'torch'")
    return None if isinstance(jac, str) and jac in DIFFERENCES else jac


def set_up(
    function: Any,
    jac: Any,
    layout: Layout,
    data: Data | None,
    shape: tuple[int, ...],
    sides: tuple[Floats, Floats],
    *,
    loss: Loss | None = None,
    rng: Any = None,
    max_evals: Any = None,
    max_time: float | None = None,
    workers: Any = 1,
    precision: float = DOUBLE,
) -> tuple[Problem, Floats]:
    """Makes the first call, at `layout.x0`. `function` is a `Curve`, or without `data` and `shape` is `Residuals`.

    Returns the problem and the trial points for its survey.
    """
    free = int((sides[0] < sides[1]).sum())
    generator = np.random.default_rng(rng)
    if data is not None and data.values.shape[1] < free:
        raise ValueError(f"there are fewer points ({data.values.shape[1]}) than parameters to fit ({free})")
    if layout.framework == "torch" and isinstance(getattr(function, "x", None), np.ndarray):
        function = replace(function, x=layout.argument(layout.x0).new_tensor(function.x))
    budget = Budget(read_max_evals(max_evals, free, Gradients.DIFFERENCES, max_time), max_time)
    with hushed():
        trials = trial_points(layout.x0, *sides, np.zeros((0, 1)) if data is None else data.predictors)
        model = meet(Model(function, jac, layout, budget, shape, workers, precision=precision), trials)
    if not model.size:
        raise ValueError("fun returned no residuals")
    if data is None:
        data = data_among([*function.args, *function.kwargs.values()], model.size)
    return Problem(model, data, *model.layout.narrow(*sides), np.zeros(len(layout.x0), bool), generator, loss), trials
