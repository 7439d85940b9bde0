"""Reads x, y and sigma, and turns curves into weighted residuals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Records
from gradswarm.engine.searches.fits.clues import new_data_sets
from gradswarm.problem.calls import real_array


@dataclass(frozen=True)
class Data:
    values: Floats  # (sets, m); zero where the function gives residuals itself
    predictors: Floats  # (k, m) those that vary
    weights: Floats | None = None  # (1, m) or (sets, m): 1 / sigma, or 0 to leave a sample out
    whitener: Floats | None = None  # (m, m) in place of weights, where errors are correlated

    def weigh(self, rows: Floats, sets: Any = slice(None)) -> Floats:
        """In place. Row i belongs to data set `sets[i]`."""
        if self.weights is not None:
            rows *= self.weights if len(self.weights) == 1 else self.weights[sets]
        elif self.whitener is not None:
            rows[:] = rows @ self.whitener.T
        return rows

    def residuals(self, curves: Floats, sets: Any = slice(None)) -> Floats:
        """In place."""
        curves -= self.values if len(self.values) == 1 else self.values[sets]
        return self.weigh(curves, sets)

    @cached_property
    def signals(self) -> Floats:
        half = self.values.shape[1] // 2
        return self.weigh(self.values - np.partition(self.values, half, axis=1)[:, half : half + 1])

    @cached_property
    def scales(self) -> Records:
        return new_data_sets(self.values, self.weigh(self.values.copy()), self.signals)

    def samples(self, kept: Integers) -> "Data":
        weights = None if self.weights is None else self.weights[:, kept]
        return Data(self.values[:, kept], _varying(self.predictors[:, kept]), weights)

    def repeated(self, size: int) -> "Data":
        weights = None if self.weights is None else self.weights.repeat(size, axis=1)
        return Data(self.values.repeat(size, axis=1), np.zeros((0, size)), weights)

    def sets(self, kept: Any) -> "Data":
        if len(self.values) == len(kept) == 1:
            return self
        weights = self.weights if self.weights is None or len(self.weights) == 1 else self.weights[kept]
        return replace(self, values=self.values[kept], weights=weights)


def floats(given: Any, name: str) -> Floats:
    try:
        return real_array(given, name).astype(float)
    except TypeError:
        hint = "; fit the real and imaginary parts joined end to end" if np.iscomplexobj(given) else ""
        raise ValueError(f"{name} must hold real numbers, but it is {given!r:.100}{hint}") from None


def read_x(x: Any) -> Any:
    """As in SciPy, a list, tuple or array becomes an array of floats and any other object passes untouched.

    A pandas Series becomes one too, because it would not broadcast.
    """
    if not (isinstance(x, list | tuple | np.ndarray | range) or (hasattr(x, "to_numpy") and x.ndim == 1)):
        return x
    try:
        return np.array(x, float)
    except (TypeError, ValueError, RuntimeError):
        return x


def predictors_in(x: Any, shape: tuple[int, ...]) -> Floats:
    """Every array in x with one number for each sample, as (k, m)."""
    if isinstance(x, Mapping) or hasattr(x, "columns"):
        x = [x[key] for key in x]
    try:
        array = real_array(x, "x")
    except (TypeError, RuntimeError):
        found = [predictors_in(part, shape) for part in x] if isinstance(x, list | tuple) else []
        return np.vstack([np.zeros((0, math.prod(shape))), *found])
    size = math.prod(shape)
    if array.size == size or array.shape[-len(shape) :] == shape or array.shape[-1:] == (size,):
        return array.reshape(-1, size).astype(float)
    if array.shape[: len(shape)] == shape or array.shape[:1] == (size,):
        return array.reshape(size, -1).T.astype(float)
    if array.size and size % array.size == 0:  # such as real and imaginary parts, joined end to end
        return np.resize(array, (1, size)).astype(float)
    if 1 < array.ndim <= len(shape) + 1 and size % array[0].size == 0:  # a mesh, for a model that flattens its output
        return np.tile(array.reshape(len(array), -1), size // array[0].size).astype(float)
    return np.zeros((0, size))


def data_among(arguments: list[Any], size: int) -> Data:
    """For a function that gives residuals. Those of its arguments with a number for each may well be predictors."""
    found = [each for each in arguments if getattr(each, "shape", None) == (size,)]
    predictors = np.vstack([np.zeros((0, size)), *(predictors_in(each, (size,)) for each in found)])
    predictors = _varying(predictors[np.isfinite(predictors).all(axis=1)])
    ordered = np.abs(np.sign(np.diff(predictors)).sum(axis=1)) == size - 1
    return Data(np.zeros((1, size)), predictors[ordered][:1] if ordered.any() else predictors)


def _varying(predictors: Floats) -> Floats:
    return predictors[np.ptp(predictors, axis=1) > 0]


def check_finite(array: Floats, name: str, remedy: str = "") -> None:
    if (count := array.size - np.isfinite(array).sum()) > 0:
        where = np.argwhere(~np.isfinite(array))[0]
        others = f" and {count - 1} more are NaN or infinite" if count > 1 else ""
        raise ValueError(f"{name}[{', '.join(map(str, where))}] is {array[tuple(where)]}{others}{remedy}")


def check_policy(nan_policy: Any) -> None:
    if nan_policy not in (None, "raise", "omit"):
        raise ValueError(f"nan_policy is {nan_policy!r}: give 'raise' or 'omit'")


def read_data(x: Any, y: Any, sigma: Any, nan_policy: Any, names: tuple[str, str]) -> tuple[Any, Floats, Data]:
    """One data set. Returns x and y as the model is to see them, without the samples that `nan_policy` omits."""
    check_policy(nan_policy)
    x = read_x(x)
    y = np.atleast_1d(floats(y, names[1]))
    if not y.size:
        raise ValueError(f"{names[1]} is empty")
    sigma = None if sigma is None else floats(sigma, "sigma")
    if sigma is not None and sigma.size != 1 and sigma.shape not in (y.shape, (y.size,), (y.size, y.size)):
        raise ValueError(f"sigma has shape {sigma.shape}: give one number, shape {y.shape}, or a covariance matrix")
    predictors = predictors_in(x, y.shape)
    if nan_policy == "omit" and not (kept := ~(np.isnan(y.ravel()) | np.isnan(predictors).any(axis=0))).all():
        if not kept.any():
            raise ValueError(f"every sample of {names[1]} or {names[0]} is NaN")
        if sigma is not None and sigma.size != 1:
            sigma = sigma.ravel()[kept] if sigma.size == y.size else sigma[np.ix_(kept, kept)]
        x = take_samples(x, y.shape, kept)
        y = y.ravel()[kept]
        predictors = predictors[:, kept]
    remedy = "" if nan_policy == "omit" else "; pass nan_policy='omit' to leave out the samples that are NaN"
    check_finite(y, names[1], remedy)
    check_finite(predictors[0] if len(predictors) == 1 else predictors, names[0], remedy)
    data = Data(y.reshape(1, -1), _varying(predictors))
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


def take_samples(x: Any, shape: tuple[int, ...], kept: Flags | Integers) -> Any:
    """The chosen samples of x, counted along the flattened y."""
    size = math.prod(shape)
    if hasattr(x, "iloc"):
        return x.iloc[kept]
    if isinstance(x, dict):
        return {key: take_samples(np.asarray(part), shape, kept) for key, part in x.items()}
    found = tuple(getattr(x, "shape", ()))
    if found[-len(shape) :] == shape:
        return x.reshape(*found[: -len(shape)], size)[..., kept]
    if found[-1:] == (size,) or found[:1] == (size,):
        return x[..., kept] if found[-1] == size else x[kept]
    raise ValueError("samples cannot be left out of this x: give an array with one entry for each value of y")
