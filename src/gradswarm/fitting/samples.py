"""Reads x, y and sigma as they arrive. Masked values, NaT and NaN are all missing."""

import contextlib
import datetime
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.data import Data, take_samples, varying
from gradswarm.problem.calls import real_array
from gradswarm.problem.models.units import refuse_units

TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
MOST_PREDICTORS = 32  # a longer list holds samples
REMEDY = "; pass nan_policy='omit' to leave out the samples that are NaN, NaT or masked"


def floats(given: Any, name: str) -> Floats:
    refuse_units(given, name)
    hint = "; divide times by a unit, such as np.timedelta64(1, 's')"
    if not _is_time(given):
        with contextlib.suppress(TypeError):
            return real_array(_with_masks(given), name).astype(float)
        hint = "; fit the real and imaginary parts joined end to end" if np.iscomplexobj(given) else ""
    raise ValueError(f"{name} must hold real numbers, but it is {given!r:.100}{hint}")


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


def _as_read(x: Any, shape: tuple[int, ...], reads: Callable[[Any], bool]) -> Any:
    """A table without those of its columns with missing values that the model does not read."""
    for key in _keys_of(x):
        if not np.isfinite(predictors_in(x[key], shape)).all():
            others = [other for other in _keys_of(x) if other != key]
            without = {other: x[other] for other in others} if isinstance(x, Mapping) else x[others]
            x = x if reads(without) else without
    return x


def predictors_in(x: Any, shape: tuple[int, ...]) -> Floats:
    """Every array in x with one number for each sample, as (k, m), with NaN for what is missing."""
    size = math.prod(shape)
    parts = [x[key] for key in _keys_of(x)] or (x if isinstance(x, list | tuple) and len(x) != size else [])
    if parts:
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
    predictors = varying(predictors[np.isfinite(predictors).all(axis=1)])
    ordered = np.abs(np.sign(np.diff(predictors)).sum(axis=1)) == size - 1
    return Data(np.zeros((1, size)), predictors[ordered][:1] if ordered.any() else predictors)


def check_finite(array: Floats, name: str, remedy: str = "") -> None:
    if (count := array.size - np.isfinite(array).sum()) > 0:
        where = np.argwhere(~np.isfinite(array))[0]
        others = f" and {count - 1} more are NaN or infinite" if count > 1 else ""
        raise ValueError(f"{name}[{', '.join(map(str, where))}] is {array[tuple(where)]}{others}{remedy}")


def check_policy(nan_policy: Any) -> None:
    if nan_policy not in (None, "raise", "omit"):
        raise ValueError(f"nan_policy is {nan_policy!r}: give 'raise' or 'omit'")


def read_data(
    x: Any, y: Any, sigma: Any, nan_policy: Any, names: tuple[str, str], reads: Callable[[Any], bool]
) -> tuple[Any, Floats, Data]:
    """One data set. Returns x and y as the model is to see them, without the samples that `nan_policy` omits.

    `reads` tells whether the model needs what a table lacks.
    """
    check_policy(nan_policy)
    x = read_x(x, names[0])
    y = np.atleast_1d(floats(y, names[1]))
    if not y.size:
        raise ValueError(f"{names[1]} is empty")
    sigma = None if sigma is None else floats(sigma, "sigma")
    if sigma is not None and sigma.size != 1 and sigma.shape not in (y.shape, (y.size,), (y.size, y.size)):
        raise ValueError(f"sigma has shape {sigma.shape}: give one number, shape {y.shape}, or a covariance matrix")
    predictors = predictors_in(_as_read(x, y.shape, reads), y.shape)
    missing = np.isnan(y.ravel()) | np.isnan(predictors).any(axis=0)
    missing |= np.isnan(sigma.ravel()) if sigma is not None and sigma.size == y.size else False
    if nan_policy == "omit" and not (kept := ~missing).all():
        if not kept.any():
            raise ValueError(f"every sample of {names[1]} or {names[0]} is NaN")
        if sigma is not None and sigma.size != 1:
            sigma = sigma.ravel()[kept] if sigma.size == y.size else sigma[np.ix_(kept, kept)]
        x = take_samples(x, y.shape, kept)
        y = y.ravel()[kept]
        predictors = predictors[:, kept]
    remedy = "" if nan_policy == "omit" else REMEDY
    check_finite(y, names[1], remedy)
    check_finite(predictors[0] if len(predictors) == 1 else predictors, names[0], remedy)
    data = Data(y.reshape(1, -1), varying(predictors))
    if sigma is None:
        return x, y, data
    if sigma.size in (1, y.size):
        return x, y, replace(data, weights=read_weights(sigma.ravel(), (1, y.size)))
    check_finite(sigma, "sigma")
    try:
        return x, y, replace(data, whitener=solve_triangular(np.linalg.cholesky(sigma), np.eye(y.size), lower=True))
    except np.linalg.LinAlgError:
        raise ValueError("sigma, as a covariance matrix, must be positive definite") from None


def read_weights(sigma: Floats, shape: tuple[int, ...]) -> Floats:
    for where in np.argwhere(~(np.abs(sigma) > 0))[:1]:
        raise ValueError(
            f"sigma[{', '.join(map(str, where))}] is {sigma[tuple(where)]}: an error must be a number other than zero"
        )
    return 1.0 / np.broadcast_to(np.abs(sigma), shape)
