"""Data sets as the user gave them, stacked by shape so that one call of the model can serve many."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.fitting.data import Data, varying
from gradswarm.problem.models.arrangement import Arrangement, EachX, take_samples
from gradswarm.problem.models.calls import Curve


class Observations(NamedTuple):
    """What was fitted, without the samples that were left out."""

    x: Any
    y: Any
    sigma: Any  # None, or of y's shape
    x_sigma: Floats | None  # of x's shape


@dataclass(frozen=True)
class Stack:
    """Each data set has m samples of x, and n values of y. Arrays have a row for each set, or one for them all."""

    sets: Integers  # their numbers among all those of the call
    x: Any  # or an `EachX`
    y: Any  # (sets, *shape), real or complex, with NaN for what is left out
    predictors: Floats  # (rows, k, m)
    sigma: Any = None  # (rows, *shape)
    x_sigma: Floats | None = None  # (rows, k, m)
    axis: int | None = None  # of `shape` along which x runs, if n is a multiple of m
    covariance: Floats | None = None  # in place of sigma
    counts: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.y.shape[1:])

    @property
    def outputs(self) -> tuple[int, ...]:
        """The shape of the real numbers that are fitted."""
        return (2 * self.shape[0], *self.shape[1:]) if np.iscomplexobj(self.y) else self.shape

    @property
    def samples(self) -> Integers:
        """(n,) the sample of x that each value of y belongs to."""
        return np.arange(math.prod(self.shape)) if self.axis is None else np.indices(self.shape)[self.axis].ravel()

    @property
    def sizes(self) -> Integers:
        """The real numbers in each data set that are not left out."""
        return np.count_nonzero(~np.isnan(self._real(self.y)), axis=1)

    def x_of(self, row: int) -> Any:
        return self.x.of(row) if isinstance(self.x, EachX) else self.x

    def curve(self, fun: Callable[..., Any]) -> Curve:
        """For the first data set."""
        plain = self.axis is None and self.outputs == self.shape
        arrangement = None if plain else Arrangement(self.shape, self.axis, self.outputs != self.shape)
        return Curve(fun, self.x_of(0), arrangement=arrangement)

    def data(self) -> Data:
        values = self._real(self.y)
        missing = np.isnan(values)
        weights = None if self.sigma is None else 1.0 / np.abs(self._real(self.sigma))
        if self.counts:
            weights = 1.0 / np.sqrt(values + 1.0)
        if missing.any():
            weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
            values = np.where(missing, np.fmax.reduce(values, axis=1, keepdims=True), values)  # within the data's range
        positions = varying(self.predictors)
        imaginary = None
        if self.axis is not None:
            positions = positions[:, :, self.samples]
        if self.outputs != self.shape:
            positions = np.tile(positions, 2)
            imaginary = np.arange(values.shape[1]) >= values.shape[1] // 2
        return Data(values, positions, weights, self._whitener(), self.counts, imaginary)

    def _whitener(self) -> Floats | None:
        if self.covariance is None:
            return None
        try:
            return solve_triangular(np.linalg.cholesky(self.covariance), np.eye(len(self.covariance)), lower=True)
        except np.linalg.LinAlgError:
            raise ValueError("sigma, as a covariance matrix, must be positive definite") from None

    def _real(self, array: Any) -> Floats:
        """One real error serves both parts of a complex value."""
        flat = array.reshape(len(array), math.prod(self.shape))
        if self.outputs == self.shape:
            return flat
        flat = np.where(np.isnan(flat), complex(np.nan, np.nan), flat if np.iscomplexobj(flat) else flat * (1 + 1j))
        return np.hstack([flat.real, flat.imag])

    def as_given(self, row: int, residuals: Floats) -> Any:
        """A data set's residuals, complex if its values are, and NaN where those are left out."""
        if self.outputs != self.shape:
            residuals = np.dot([1, 1j], residuals.reshape(2, -1))
        return np.where(np.isnan(self.y[row].ravel()), np.nan, residuals)

    def observations(self, row: int) -> Observations:
        x = self.x_of(row)
        sigma, x_sigma = (None if each is None else each[row % len(each)] for each in (self.sigma, self.x_sigma))
        if self.covariance is not None:
            sigma = self.as_given(row, np.sqrt(self.covariance.diagonal())).reshape(self.shape)
        return Observations(x, self.y[row], sigma, None if x_sigma is None else x_sigma.reshape(np.shape(x)))

    def take(self, rows: Integers) -> "Stack":
        x = self.x
        if isinstance(x, EachX):
            x = _each_x(x.joined, (x.sets * x.samples,), rows[:, None] * x.samples + np.arange(x.samples))
        predictors: Any
        predictors, sigma, x_sigma = (
            each if each is None or len(each) == 1 else each[rows]
            for each in (self.predictors, self.sigma, self.x_sigma)
        )
        return replace(
            self, sets=self.sets[rows], x=x, y=self.y[rows], predictors=predictors, sigma=sigma, x_sigma=x_sigma
        )

    def split(self, owners: Integers) -> Iterator["Stack"]:
        """Of a single data set, whose values belong to these sets, or to none if negative. The longest come first."""
        by_sample = self.axis is not None and _is_by_sample(owners.reshape(self.shape), self.axis)
        order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
        sizes = np.bincount(owners[order])
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes[sizes > 0])[::-1]:
            alike = np.flatnonzero(sizes == size)
            for sets in [alike] if self.covariance is None else alike[:, None]:  # a stack has only one covariance
                yield self._part(sets, order[starts[sets, None] + np.arange(size)], self.axis if by_sample else None)

    def _part(self, sets: Integers, places: Integers, axis: int | None) -> "Stack":
        """`places`, (sets, n), are among the flattened values."""
        samples = self.samples[places]
        covariance = self.covariance
        if covariance is not None:
            parts = np.add.outer(np.arange(0, len(covariance), self.y.size), places[0]).ravel()  # real, then imaginary
            covariance = covariance[np.ix_(parts, parts)]
        if axis is not None:
            places = places.reshape(len(sets), *(-1 if i == axis else size for i, size in enumerate(self.shape)))
            samples = self.samples[places.take(0, axis=2 - axis)]
        y, sigma = (None if each is None else each.reshape(-1)[places] for each in (self.y, self.sigma))
        predictors, x_sigma = (
            None if each is None else np.moveaxis(each[0][:, samples], 0, 1) for each in (self.predictors, self.x_sigma)
        )
        assert predictors is not None
        if isinstance(self.x, np.ndarray) and predictors.size and (predictors == predictors[0]).all():
            shared = self.x.dtype.kind == "f"  # or else the predictors are only a guide to it
            samples, predictors = (samples[:1], predictors[:1]) if shared else (samples, predictors)
        x = _each_x(self.x, self.shape if self.axis is None else (self.shape[self.axis],), samples)
        return Stack(sets, x, y, predictors, sigma, x_sigma, axis, covariance, self.counts)


def sizes_in(stacks: list[Stack], count: int) -> Integers:
    """Of each data set, by its number."""
    sizes = np.zeros(count, int)
    for stack in stacks:
        sizes[stack.sets] = stack.sizes
    return sizes


def _is_by_sample(owners: Integers, axis: int) -> bool:
    return not np.ptp(owners, axis=1 - axis).any()


def _each_x(x: Any, shape: tuple[int, ...], samples: Integers) -> Any:
    joined = take_samples(x, shape, samples.ravel())
    return joined if len(samples) == 1 else EachX(joined, *samples.shape)
