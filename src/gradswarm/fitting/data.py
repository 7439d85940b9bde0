"""The data of a fit, which turn curves into weighted residuals."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Records
from gradswarm.engine.searches.fits.clues import new_data_sets, new_samples
from gradswarm.engine.searches.fits.state import Samples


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

    @cached_property
    def places(self) -> Samples:
        return new_samples(self.predictors)

    def samples(self, kept: Integers) -> "Data":
        weights = None if self.weights is None else self.weights[:, kept]
        return Data(self.values[:, kept], varying(self.predictors[:, kept]), weights)

    def repeated(self, size: int) -> "Data":
        weights = None if self.weights is None else self.weights.repeat(size, axis=1)
        return Data(self.values.repeat(size, axis=1), np.zeros((0, size)), weights)

    def sets(self, kept: Any) -> "Data":
        if len(self.values) == len(kept) == 1:
            return self
        weights = self.weights if self.weights is None or len(self.weights) == 1 else self.weights[kept]
        return replace(self, values=self.values[kept], weights=weights)


def varying(predictors: Floats) -> Floats:
    return predictors[np.ptp(predictors, axis=1) > 0]


def take_samples(x: Any, shape: tuple[int, ...], kept: Flags | Integers) -> Any:
    """The chosen samples of x, counted along the flattened y."""
    size = math.prod(shape)
    if hasattr(x, "iloc"):
        return x.iloc[kept]
    if hasattr(x, "to_numpy"):
        return x[np.arange(size)[kept]]
    if isinstance(x, dict):
        return {key: take_samples(part, shape, kept) if np.size(part) >= size else part for key, part in x.items()}
    if isinstance(x, list | tuple):
        return type(x)(np.array(x, object)[kept] if len(x) == size else (take_samples(part, shape, kept) for part in x))
    found = tuple(getattr(x, "shape", ()))
    if found[-len(shape) :] == shape:
        return x.reshape(*found[: -len(shape)], size)[..., kept]
    if found[-1:] == (size,) or found[:1] == (size,):
        return x[..., kept] if found[-1] == size else x[kept]
    raise ValueError("samples cannot be left out of this x: give an array with one entry for each value of y")
