"""One call of the user's function, and the checks on what it returns.

Worker processes import this module, so it needs nothing but NumPy.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FUN = "fun must return"  # a demand, which begins an error message
JAC = "jac must return"
ROUNDING_MARGIN = 1.0 - 1e-9  # the engine sums squares in another order, and must never miss a Jacobian it wants


def real_array(returned: Any, demand: str) -> NDArray[Any]:
    """Refuses what NumPy would quietly turn into floats: None, text and complex numbers."""
    if hasattr(returned, "toarray"):  # a sparse matrix
        returned = returned.toarray()
    elif hasattr(returned, "detach"):  # a torch tensor
        returned = returned.detach().cpu().double() if returned.is_floating_point() else returned.detach().cpu()
    elif isinstance(returned, np.ma.MaskedArray):
        returned = np.ma.filled(returned.astype(float), np.nan)
    try:
        array = np.asarray(returned)
        if array.dtype.kind in "OV":  # such as Decimal or bfloat16
            array = np.array([float(item) for item in array.flat]).reshape(array.shape)
        if array.dtype.kind in "fiub":
            return array
    except (TypeError, ValueError):
        pass
    hint = "; pass jac=True if that is a value and its gradient" if isinstance(returned, tuple) else ""
    raise TypeError(f"{demand} real numbers, not {returned!r:.200}{hint}")


def is_failure(returned: Any) -> bool:
    """Whether it is one NaN or inf, with which a function that failed may answer in place of all that it owes."""
    if isinstance(returned, np.ndarray) and returned.size == 1:
        returned = returned.item()
    return isinstance(returned, float | np.floating) and not returned < math.inf


def shaped(returned: Any, shape: tuple[int, ...], demand: str) -> NDArray[Any]:
    """`returned` in the given shape. Axes may be split or of length 1, but never transposed or broadcast."""
    array = real_array(returned, demand)
    if array.shape == shape:
        return array
    if array.size == 1 and np.isnan(array).all():  # from a function that failed
        return np.full(shape, np.nan)
    edges = {math.prod(array.shape[:axis]) for axis in range(array.ndim + 1)}
    if array.size != math.prod(shape) or any(math.prod(shape[:axis]) not in edges for axis in range(len(shape))):
        wanted = "one number" if math.prod(shape) == 1 else f"shape {tuple(n for n in shape if n != 1)}"
        raise ValueError(f"{demand} {wanted}, not shape {array.shape}")
    return array.reshape(shape)


def split_pair(returned: Any) -> tuple[Any, Any]:
    if is_failure(returned):
        return returned, np.nan
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise TypeError(f"with jac=True, fun must return (value, gradient), but it returned {returned!r:.200}")
    return returned[0], returned[1]


def least_value(outputs: NDArray[Any], residuals: bool) -> Any:
    """No more than the value by which the engine will rank these outputs, which lie along the last axis."""
    if not residuals:
        return outputs[..., 0]
    with np.errstate(over="ignore", invalid="ignore"):
        return 0.5 * ROUNDING_MARGIN * np.vecdot(outputs, outputs)


@dataclass(frozen=True)
class PointCall:
    """Evaluates one point, wherever it is sent. `fun` and `jac` take a flat array and nothing else."""

    fun: Callable[[Any], Any]
    jac: Callable[[Any], Any] | bool
    residuals: bool

    def __call__(self, job: tuple[NDArray[np.float64], float]) -> tuple[NDArray[np.float64], Any]:
        """Returns the outputs, and their derivatives if the value is below the job's threshold."""
        x, below = job
        returned = self.fun(x.copy())
        derivatives = None
        if self.jac is True:
            returned, derivatives = split_pair(returned)
        outputs = np.array(real_array(returned, FUN), float).reshape(-1)  # a copy: the function may reuse its buffer
        if (
            self.jac is False
            or below == -math.inf
            or not outputs.size
            or not least_value(outputs, self.residuals) < below
        ):
            return outputs, None
        return outputs, real_array(derivatives if self.jac is True else self.jac(x.copy()), JAC)
