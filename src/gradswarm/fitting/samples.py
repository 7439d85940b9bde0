"""Reads arrays and tables as they arrive. Masked values, NaT and NaN are all missing."""

import contextlib
import datetime
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.data import Data, varying
from gradswarm.problem.calls import real_array
from gradswarm.problem.models.units import refuse_units

TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
MOST_PREDICTORS = 32  # a longer list holds samples


def floats(given: Any, name: str) -> Floats:
    refuse_units(given, name)
    hint = "; divide times by a unit, such as np.timedelta64(1, 's')"
    if not _is_time(given):
        with contextlib.suppress(TypeError):
            return real_array(_with_masks(given), name).astype(float)
        hint = ""
    raise ValueError(f"{name} must hold real numbers, but it is {given!r:.100}{hint}")


def numbers(given: Any, name: str) -> Any:
    """Floats, or complex numbers if there are any."""
    refuse_units(given, name)
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if np.iscomplexobj(given):
            return np.ma.filled(np.ma.asarray(_with_masks(given), complex), np.nan)
    return floats(given, name)


def _with_masks(given: Any) -> Any:
    """NumPy drops the masks of arrays in a list, and those of Astropy's arrays."""
    if isinstance(given, list | tuple) and any(
        isinstance(part, np.ndarray) and hasattr(part, "mask") for part in given
    ):
        return np.ma.stack([_with_masks(part) for part in given])
    return np.ma.array(given.unmasked, mask=given.mask) if hasattr(type(given), "unmasked") else given


def read_x(x: Any, name: str = "x") -> Any:
    """As in SciPy, a list, tuple or array of numbers becomes an array of floats. Anything else passes untouched."""
    refuse_units(x, name)
    if not isinstance(x, list | tuple | np.ndarray | range) or _holds_times(x):
        return x
    try:
        array = np.asanyarray(_with_masks(x))
        if array.dtype.kind in "mM":
            return np.ma.filled(array, array.dtype.type("NaT"))
        return x if array.dtype.kind == "c" or _is_time(array) else np.array(np.ma.filled(array.astype(float), np.nan))
    except (TypeError, ValueError, RuntimeError):
        return x


def _is_time(x: Any) -> bool:
    try:
        array = np.asarray(x)
    except (TypeError, ValueError, RuntimeError):
        return False
    first = array.flat[0] if array.dtype.kind == "O" and array.size else None
    return array.dtype.kind in "mM" or isinstance(first, TIMES)


def _holds_times(x: Any) -> bool:
    """Whether one of several predictors is a time, which would become a number if they were stacked."""
    return isinstance(x, list | tuple) and any(
        hasattr(part, "__len__") and _is_time(part) for part in x[:MOST_PREDICTORS]
    )


@contextlib.contextmanager
def explaining_times(x: Any) -> Iterator[None]:
    """For the first call of a model that may take times for numbers."""
    try:
        yield
    except TypeError as error:
        if not (_is_time(x) or _holds_times(x)):
            raise
        remedy = "give it in a unit, as in (x - x[0]) / np.timedelta64(1, 'D'), or do that in the model"
        raise TypeError(f"x holds times, which the model could not use as numbers: {remedy}") from error


def _elapsed(times: Any) -> Floats:
    """Only to guide the search, since the model gets the times themselves: seconds, or days if there are several."""
    array = times.filled(times.dtype.type("NaT")) if np.ma.isMA(times) else np.asarray(times)
    known = array == array
    since = array[known] - array[known].min(keepdims=True) if array.dtype.kind != "m" else array[known]
    seconds = np.full(array.shape, np.nan)
    seconds[known] = since.astype("m8[ns]" if since.dtype.kind == "m" else "m8[us]") / np.timedelta64(1, "s")
    return seconds / 86400.0 if np.nanmax(seconds) > 4 * 86400.0 else seconds


def _keys_of(x: Any) -> list[Any]:
    """The columns of a table, or nothing."""
    return list(x if isinstance(x, Mapping) else getattr(x, "columns", ()))


def as_read(x: Any, shape: tuple[int, ...], reads: Callable[[Any], bool]) -> Any:
    """A table without those of its columns with missing values that the model does not read."""
    for key in _keys_of(x):
        if not np.isfinite(predictors_in(x[key], shape)).all():
            others = [other for other in _keys_of(x) if other != key]
            without = {other: x[other] for other in others} if isinstance(x, Mapping) else x[others]
            x = x if reads(without) else without
    return x


def _parts_of(x: Any, size: int) -> Any:
    return [x[key] for key in _keys_of(x)] or (x if isinstance(x, list | tuple) and len(x) != size else [])


def shapes_in(x: Any) -> set[tuple[int, ...]]:
    """Of the arrays that x is made of."""
    several = isinstance(x, list | tuple) and len(x) <= MOST_PREDICTORS
    parts: Any = _parts_of(x, 0) if several or _keys_of(x) else [x]
    return {tuple(np.shape(part)) for part in parts if hasattr(part, "__len__")} - {()}


def axis_along(x: Any, shape: tuple[int, ...]) -> int | None:
    """The axis of y along which x runs, if y has several values for each sample: replicates, or several outputs."""
    shapes = shapes_in(x)
    if len(shape) != 2 or 1 in shape or len(shapes) != 1:
        return None
    (found,) = shapes
    if len(found) > 2 or math.prod(found) == math.prod(shape) or found[-1] not in shape:
        return None
    return int(found[-1] == shape[1])


def predictors_in(x: Any, shape: tuple[int, ...]) -> Floats:
    """Every array in x with one number for each sample, as (k, m), with NaN for what is missing."""
    size = math.prod(shape)
    if parts := _parts_of(x, size):
        return np.vstack([predictors_in(part, shape) for part in parts])
    try:
        array = _elapsed(x) if _is_time(x) else real_array(_with_masks(x), "x")
    except (TypeError, RuntimeError):
        return np.zeros((0, size))
    if array.size == size or array.shape[-len(shape) :] == shape or array.shape[-1:] == (size,):
        return array.reshape(-1, size).astype(float)
    if array.shape[: len(shape)] == shape or array.shape[:1] == (size,):
        return array.reshape(size, -1).T.astype(float)
    if array.size > 1 and size % array.size == 0:  # such as real and imaginary parts, joined end to end
        return np.resize(array, (1, size)).astype(float)
    if 1 < array.ndim <= len(shape) + 1 and size % array[0].size == 0:  # a mesh, for a model that flattens its output
        return np.tile(array.reshape(len(array), -1), size // array[0].size).astype(float)
    return np.zeros((0, size))


def data_among(arguments: list[Any], size: int) -> Data:
    """For a function that gives residuals. Those of its arguments with a number for each may well be predictors."""
    found = [each for each in arguments if getattr(each, "shape", None) == (size,)]
    predictors = np.vstack([np.zeros((0, size)), *(predictors_in(each, (size,)) for each in found)])
    predictors = varying(predictors[None, np.isfinite(predictors).all(axis=1)])[0]
    ordered = np.abs(np.sign(np.diff(predictors)).sum(axis=1)) == size - 1
    return Data(np.zeros((1, size)), (predictors[ordered][:1] if ordered.any() else predictors)[None])


def check_finite(array: Floats, name: str, remedy: str = "") -> None:
    if (count := array.size - np.isfinite(array).sum()) > 0:
        where = np.argwhere(~np.isfinite(array))[0]
        others = f" and {count - 1} more are NaN or infinite" if count > 1 else ""
        raise ValueError(f"{name}[{', '.join(map(str, where))}] is {array[tuple(where)]}{others}{remedy}")
