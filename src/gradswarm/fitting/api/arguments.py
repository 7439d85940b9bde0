"""Reads the arguments that every fitting entry point shares, and sets up its problem."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from gradswarm.driver.controls import NO_LIMIT, Controls, read_max_evals
from gradswarm.driver.outcome import Outcome
from gradswarm.driver.run import Run
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.api.parameters import Parameters
from gradswarm.fitting.data import Data
from gradswarm.fitting.peaks.stage import with_peaks_found
from gradswarm.fitting.samples import data_among, explaining_times
from gradswarm.fitting.stacks import Stack
from gradswarm.fitting.stages import Problem
from gradswarm.fitting.survey.trials import in_order_of_meeting, trial_points
from gradswarm.problem.backends import DIFFERENCES, FRAMEWORKS, layout_of
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.calls import Curve, Residuals, hushed
from gradswarm.problem.models.losses import read_loss
from gradswarm.problem.models.meeting import at_ease, meet, size_of
from gradswarm.problem.models.model import Model


class TooFewPointsError(ValueError, TypeError):
    """SciPy raises a `TypeError` for this."""


def require_points(points: int, parameters: Parameters | int, where: str = "") -> None:
    if points < (
        free := parameters if isinstance(parameters, int) else int((parameters.lower < parameters.upper).sum())
    ):
        raise TooFewPointsError(f"there are fewer points ({points}) than parameters to fit ({free}){where}")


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


@dataclass(frozen=True)
class Options:
    """The keywords that the entry points share."""

    jac: Any = None
    loss: Any = "linear"
    f_scale: float = 1.0
    rng: Any = None
    max_evals: Any = None
    workers: Any = 1
    sets: int = 1  # the default for `max_evals` is for each


@contextlib.contextmanager
def opened(
    function: Curve | Residuals,
    parameters: Parameters,
    data: Data | None,
    shape: tuple[int, ...],
    examples: tuple[Any, ...],
    options: Options,
    controls: Controls,
    stacks: Sequence[Stack] = (),
) -> Iterator[Problem]:
    """Begins the run and makes the first call. Residuals have no `data` or `shape`; `examples` choose the layout.

    `stacks` hold all the data sets of a call that has several.
    """
    (_, guess, lower, upper) = parameters
    jac = _read_jac(options.jac, function)
    loss = read_loss(options.loss, options.f_scale)
    rng = np.random.default_rng(options.rng)
    free = int((lower < upper).sum())
    layout = layout_like(default_seed(guess, lower, upper), jac, *examples)
    if layout.framework == "torch" and isinstance(function, Curve) and isinstance(function.x, np.ndarray):
        function = replace(function, x=layout.argument(layout.x0).new_tensor(function.x))

    def report(outcome: Outcome) -> OptimizeResult:
        return OptimizeResult(x=layout.restore(outcome.x), cost=outcome.value, fun=outcome.outputs, nfev=outcome.nfev)

    def spend() -> float:
        run.spend(1)
        return run.deadline - monotonic()

    limit = read_max_evals(options.max_evals, free, Gradients.DIFFERENCES, controls.max_time)
    limit = min(limit * options.sets, NO_LIMIT) if options.max_evals is None else limit
    with Run(controls, limit, report, layout.restore) as run, hushed():
        trials = trial_points(layout.x0, lower, upper, np.zeros((0, 1)) if data is None else data.predictors)
        model = Model(function, jac, layout, shape, options.workers)
        with run.optional(), explaining_times(getattr(function, "x", None)):
            guessed = not np.isnan(guess).any()
            model = meet(model, in_order_of_meeting(trials)[:limit], guessed, spend)
            if not guessed:
                model = at_ease(model, np.where(np.isnan(guess), trials[1], trials[0]), spend)
            trials[0] = model.first[0] if model.first is not None and model.log.abandoned else trials[0]
        if not model.shape:  # so there is no result to return
            raise (
                KeyboardInterrupt
                if run.cause == Status.INTERRUPTED
                else TimeoutError("no call ended within the limits")
            )
        if not model.size:
            raise ValueError("fun returned no residuals")
        if isinstance(function, Residuals):
            data = data_among([*function.args, *function.kwargs.values()], model.size)
        assert data is not None
        if not shape and data.values.size < model.size:  # one number stood for every y, as SciPy allows
            data = data.repeated(model.size)
        linear = np.zeros(len(guess), bool)
        lower, upper = model.layout.narrow(lower, upper)
        problem = Problem(model, data, lower, upper, guess, linear, trials, rng, run, loss, names=parameters.names)
        yield with_peaks_found(problem, (stack.data() for stack in stacks))


def reader(model: Any, parameters: Parameters) -> Callable[[Any], bool]:
    """Tells whether the model fails on a table, as it does if that lacks a column which it reads."""
    return lambda table: sizer(model, parameters)(table) is None


def sizer(model: Any, parameters: Parameters) -> Callable[[Any], int | None]:
    return lambda x: size_of(Curve(model, x), default_seed(*parameters[1:]))


def _read_jac(jac: Any, function: Curve | Residuals) -> Any:
    """A function is given the same arguments as the model. Complex data and replicates take differences instead."""
    if callable(jac):
        if isinstance(function, Residuals) or function.arrangement is None:
            return replace(function, fun=jac)
        return None
    if not (jac is None or (isinstance(jac, str) and jac in (*DIFFERENCES, *FRAMEWORKS))):
        raise ValueError(f"jac is {jac!r:.200}: give a function, None, 'jax' or 'torch'")
    return None if jac in DIFFERENCES else jac
