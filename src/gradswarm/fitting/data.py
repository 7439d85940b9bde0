"""The data of a fit, which turn curves into weighted residuals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Records
from gradswarm.engine.searches.fits.clues import new_data_sets, new_samples
from gradswarm.engine.searches.fits.state import Samples
from gradswarm.problem.models.counts import deviances

ALL = slice(None)


@dataclass(frozen=True)
class Data:
    """In the methods, row i of an array belongs to data set `sets[i]`."""

    values: Floats  # (sets, m); zero where the function gives residuals itself
    positions: Floats  # (1, k, m) or (sets, k, m): the predictors that vary
    weights: Floats | None = None  # (1, m) or (sets, m): 1 / sigma, or 0 to leave a sample out
    whitener: Floats | None = None  # (m, m) in place of weights, where errors are correlated
    counts: bool = False  # residuals are roots of Poisson's deviance, and the weights only give their scale
    imaginary: Flags | None = None  # (m,) which values are imaginary parts
    numbers: Integers | None = None  # (sets,) by which the model knows them, if it must

    @property
    def predictors(self) -> Floats:
        """(k, m) of the first data set."""
        return self.positions[0]

    def along(self, row: int) -> Floats:
        """The first predictor of a data set."""
        return _rows(self.positions, [row])[0, 0]

    def weigh(self, rows: Floats, sets: Any = ALL) -> Floats:
        """In place."""
        if self.weights is not None:
            rows *= _rows(self.weights, sets)
        elif self.whitener is not None:
            rows[:] = rows @ self.whitener.T
        return rows

    def residuals(self, curves: Floats, sets: Any = ALL) -> Floats:
        """In place."""
        if self.counts:
            curves[:] = deviances(curves, _rows(self.values, sets))[0] * self._present(sets)
            return curves
        curves -= _rows(self.values, sets)
        return self.weigh(curves, sets)

    def chain(self, columns: Floats, curves: Floats, sets: Any = ALL) -> Floats:
        """In place, turns derivatives of the curves, (any, rows, m), into those of their residuals."""
        if not self.counts:
            return self.weigh(columns, sets)
        columns *= deviances(curves, _rows(self.values, sets))[1] * self._present(sets)
        return columns

    def standardise(self, columns: Floats, curves: Floats) -> Floats:
        """As `chain`, but divides by the errors that the curves imply. No mean is known to under one count in all."""
        if not self.counts:
            return self.weigh(columns)
        columns *= self._present(ALL) / np.sqrt(np.maximum(curves, 1.0 / curves.shape[1]))
        return columns

    def _present(self, sets: Any) -> Any:
        return True if self.weights is None else _rows(self.weights, sets) > 0

    @cached_property
    def rough(self) -> "Data":
        """Least squares in place of a likelihood. Unlike plain weighted counts, they have no bias (Mighell, 1999)."""
        return replace(self, values=self.values + np.minimum(self.values, 1.0), counts=False) if self.counts else self

    @cached_property
    def signals(self) -> Floats:
        half = self.values.shape[1] // 2
        return self.weigh(self.values - np.partition(self.values, half, axis=1)[:, half : half + 1])

    @cached_property
    def scales(self) -> Records:
        return new_data_sets(self.values, self.weigh(self.values.copy()), self.signals)

    @cached_property
    def places(self) -> Samples:
        return new_samples(self.positions, self.imaginary)

    @cached_property
    def sizes(self) -> Integers:
        """The samples in each data set that are not left out."""
        sizes = self.values.shape[1] if self.weights is None else np.count_nonzero(self.weights, axis=1)
        return np.full(len(self.values), sizes)

    def constants(self) -> Floats:
        """(sets, m) the constant that fits each data set best. For complex data it is complex."""
        m = self.values.shape[1]
        levels = self.values[:, :1].repeat(m, axis=1)  # starting among the data keeps their last digits
        for part in [np.ones(m, bool)] if self.imaginary is None else [~self.imaginary, self.imaginary]:
            shapes = part * np.ones_like(levels)
            rest = self.values - levels
            if self.counts:
                shapes *= self._present(ALL)
            else:
                self.weigh(shapes)
                self.weigh(rest)
            levels += part * (np.vecdot(shapes, rest) / np.vecdot(shapes, shapes))[:, None]
        return levels

    def samples(self, kept: Integers) -> "Data":
        return replace(
            self,
            values=self.values[:, kept],
            positions=varying(self.positions[:, :, kept]),
            weights=None if self.weights is None else self.weights[:, kept],
            imaginary=None if self.imaginary is None else self.imaginary[kept],
        )

    def repeated(self, size: int) -> "Data":
        weights = None if self.weights is None else self.weights.repeat(size, axis=1)
        return Data(self.values.repeat(size, axis=1), np.zeros((1, 0, size)), weights)

    def sets(self, kept: Any) -> "Data":
        """A single data set stands for any number of copies of itself."""
        if len(self.values) == 1 or np.array_equal(kept, np.arange(len(self.values))):
            return self
        return replace(
            self,
            values=self.values[kept],
            positions=_rows(self.positions, kept),
            weights=None if self.weights is None else _rows(self.weights, kept),
            numbers=None if self.numbers is None else self.numbers[kept],
        )


def _rows(array: Floats, sets: Any) -> Floats:
    return array if len(array) == 1 else array[sets] if isinstance(sets, slice) else array.take(sets, axis=0)


def varying(positions: Floats) -> Floats:
    """The predictors that vary in every data set."""
    return positions[:, (np.ptp(positions, axis=2) > 0).all(axis=0)]
