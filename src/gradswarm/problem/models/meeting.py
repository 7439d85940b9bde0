"""The first call of a model."""

import contextlib
import math
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from time import monotonic, thread_time

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import DOUBLE, SINGLE
from gradswarm.problem.backends import layout_of
from gradswarm.problem.calls import real_array
from gradswarm.problem.models.calls import NO_SOLUTION, OUT_OF_RANGE, SHORTEST_ALLOWANCE, Curve, Guarded, hushed
from gradswarm.problem.models.model import Model
from gradswarm.problem.models.units import refuse_units
from gradswarm.problem.models.watchdog import TooSlow, call_within

FIRST_ALLOWANCE = 0.04  # seconds, for a first call at parameters that nobody chose; other trials get a quarter of it
GUESS_ALLOWANCE = 5.0
LAST_ALLOWANCE = 0.2  # even once the time is up
SLOW_TRIALS = 6  # that are abandoned before the allowance first grows; after that, a third as many


def meet(model: Model, trials: Floats, guessed: bool, spend: Callable[[], float]) -> Model:
    """Learns what the model returns, at the first trial that it accepts in good time. None at all is an error.

    `spend` counts a call and returns the seconds that are left, or raises. The first trials are tried again with ever
    more time, since the model may simply be slow.
    """
    errors: list[Exception] = []
    waiting = list(range(len(trials)))
    slow = []
    patience = SLOW_TRIALS
    allowance = GUESS_ALLOWANCE if guessed else FIRST_ALLOWANCE + 1e-6 * model.size
    while waiting:
        row = waiting.pop(0)
        seconds = min(allowance / 4 if row else allowance, max(spend(), LAST_ALLOWANCE))
        try:
            met = _met(model, trials[row], guessed, seconds)
        except TooSlow:
            model.log.abandoned += 1
            slow.append(row)
        except (*OUT_OF_RANGE, *NO_SOLUTION) as error:
            if _wants_one_sample(error) and isinstance(model.function, Curve) and not model.function.by_sample:
                with contextlib.suppress(Exception):
                    by_sample = replace(model, function=replace(model.function, by_sample=True))
                    return meet(by_sample, trials, guessed, spend)
            errors.append(error)
        else:
            model.log.abandoned *= row > 0  # or else the model is simply slow
            return met
        if len(slow) == patience or (slow and not waiting):
            patience = SLOW_TRIALS // 3
            waiting = slow + waiting
            slow = []
            allowance *= 8.0
    raise errors[0]


def at_ease(model: Model, trial: Floats, spend: Callable[[], float]) -> Model:
    """Met again at `trial`, if the first call was slow only for its parameters. It would set the pace of all others."""
    if model.first is None or model.log.abandoned or model.seconds < SHORTEST_ALLOWANCE + 1e-6 * model.size:
        return model
    with contextlib.suppress(TooSlow, *OUT_OF_RANGE, *NO_SOLUTION):
        other = _met(model, trial, False, min(model.seconds, spend()))
        if model.seconds < 0.5 * model.log.allowance:
            return model
        try:  # the first call may have been slow for being the first
            spend()
            return _met(model, model.first[0], False, 0.5 * model.log.allowance)
        except TooSlow:
            model.log.abandoned += 1
            return other
    return model


def _met(model: Model, point: Floats, guessed: bool, allowance: float) -> Model:
    started = monotonic()
    busy = thread_time()
    returned = call_within(allowance, model.at, point)
    seconds = monotonic() - started
    busy = min(thread_time() - busy or seconds, seconds)  # a coarse clock may not have moved
    refuse_units(returned, "what the model returns")
    if isinstance(model.function, Curve) and "complex" in str(getattr(returned, "dtype", "")):
        raise TypeError("the model must return real numbers, since y is real: fit complex y, or take abs or .real")
    outputs = real_array(returned, "the model must return")
    shape = model.shape or outputs.shape or (1,)
    first = point, Guarded(model.function, (math.prod(shape),)).conform(outputs).astype(float)
    jax = sys.modules.get("jax")
    if jax is not None and isinstance(returned, jax.Array) and model.jac is None and model.layout.framework is None:
        model = replace(model, layout=layout_of(model.layout.x0, "jax"))
    single = "32" in str(getattr(returned, "dtype", "")) and outputs.dtype.kind == "f"
    single |= bool((model.layout.rounded(np.full_like(point, 0.1)) != 0.1).any())  # as the model gets its parameters
    model.log.usual = max(busy, 1e-5)
    if guessed:  # quicker calls elsewhere must not put the guess out of reach
        model.log.least = max(model.log.least, 5.0 * seconds)
    return replace(model, shape=shape, seconds=seconds, first=first, precision=SINGLE if single else DOUBLE)


def size_of(function: Curve, point: Floats) -> int | None:
    """How many values the model returns, or None if it fails."""
    try:
        with hushed():
            return int(np.prod(np.shape(call_within(LAST_ALLOWANCE, function, point))))
    except (Exception, TooSlow):
        return None


def _wants_one_sample(error: Exception) -> bool:
    """The words of NumPy and pandas for an array that was given to `math` or to `if`."""
    return (
        re.search("converted to Python scalars|truth value of a|convert the series|not '?Series", str(error))
        is not None
    )
