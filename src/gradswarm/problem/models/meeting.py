"""The first call of a model."""

import contextlib
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.requests import DOUBLE, SINGLE
from gradswarm.problem.backends import layout_of
from gradswarm.problem.calls import real_array
from gradswarm.problem.models.calls import OUT_OF_RANGE, Curve, Guarded
from gradswarm.problem.models.model import Model


def meet(model: Model, trials: Floats, spend: Callable[[], None]) -> Model:
    """Learns what the model returns, at the first trial that it accepts. If it accepts none, that is an error."""
    errors: list[Exception] = []
    for point in trials:
        spend()
        started = monotonic()
        try:
            returned = model.at(point)
            outputs = real_array(returned, "the model must return")
            shape = model.shape or outputs.shape or (1,)
            first = point, Guarded(model.function, (math.prod(shape),)).conform(outputs).astype(float)
        except (*OUT_OF_RANGE, TypeError) as error:
            if _wants_one_sample(error) and isinstance(model.function, Curve) and not model.function.by_sample:
                with contextlib.suppress(Exception):
                    return meet(replace(model, function=replace(model.function, by_sample=True)), trials, spend)
            if isinstance(error, TypeError):
                raise
            errors.append(error)
            continue
        jax = sys.modules.get("jax")
        if jax is not None and isinstance(returned, jax.Array) and model.jac is None and model.layout.framework is None:
            model = replace(model, layout=layout_of(model.layout.x0, "jax"))
        single = "32" in str(getattr(returned, "dtype", "")) and outputs.dtype.kind == "f"
        model = replace(model, shape=shape, seconds=monotonic() - started)
        return replace(model, first=first, precision=SINGLE if single else DOUBLE)
    raise errors[0]


def _wants_one_sample(error: Exception) -> bool:
    """NumPy's words for an array that was given to `math` or to `if`."""
    return "can be converted to Python scalars" in str(error) or "truth value of an array" in str(error)
