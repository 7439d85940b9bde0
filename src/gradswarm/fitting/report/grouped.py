"""The report of a fit to groups."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.fitting.refine.uncertainty import Spread
from gradswarm.fitting.report.derived import Derived, names_taken, propagate
from gradswarm.fitting.report.quoted import derived_of, limits_by_name, sources_of
from gradswarm.fitting.report.result import REPORTED, FitResult
from gradswarm.fitting.report.text import listed

MOST_CORRELATED = 200  # parameters whose correlations go into `to_dict`


def flattened(table: Any, own: Flags) -> Any:
    """From a row for each group: what they have in common, and then each one's `own`."""
    table = table[:, : len(own)]
    return np.concatenate([table[0, ~own], *table[:, own]])


@dataclass(frozen=True, repr=False, eq=False)
class GroupedResult(FitResult):
    """A value by name is a number if it is shared or fixed, and otherwise a dict by label.

    `names`, `popt` and `pcov` list the former, and then each group's own parameters, as in "tau[control]".
    """

    _groups: dict[Any, FitResult] = field(default_factory=dict)

    @property
    def groups(self) -> Mapping[Any, FitResult]:
        return self._groups

    @property
    def shared(self) -> tuple[str, ...]:
        return tuple(name for name, flag in zip(self._estimates.names, self._estimates.shared, strict=False) if flag)

    @functools.cached_property
    def _own(self) -> Flags:
        return (self._estimates.problem.free & ~self._estimates.shared)[: len(self._estimates.names)]

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        names = np.array(self._estimates.names)
        return (
            *names[~self._own].tolist(),
            *(f"{name}[{label}]" for label in self._groups for name in names[self._own]),
        )

    def _listed(self, table: Any) -> Any:
        return flattened(table, self._own)

    def _named(self, table: Any) -> dict[str, Any]:
        columns = zip(self._estimates.names, self._own, np.moveaxis(table, 1, 0).tolist(), strict=False)
        return {
            name: dict(zip(self._groups, column, strict=True)) if own else column[0] for name, own, column in columns
        }

    @functools.cached_property
    def pcov(self) -> Floats:
        spread = self._spread_of(np.arange(len(self._groups)))
        return Spread(spread.roots[None], spread.undetermined[None], spread.idle).covariances()[0]

    def _spread_of(self, rows: Any) -> Spread:
        """As `_listed` has these groups' parameters, with columns for what is shared and then for each group."""
        spread = self._estimates.spread.take(rows)
        s = len(self.shared)
        own = int(self._own.sum())
        matrices = []
        for table in (spread.roots, spread.idle):
            matrix = np.zeros((len(self._own) - own + own * len(rows), s + own * len(rows)))
            matrix[:, :s] = self._listed(table[:, :, :s])
            for row, block in enumerate(table[:, np.flatnonzero(self._own), s : s + own]):
                matrix[len(self._own) - own + own * row :, s + own * row :][:own, :own] = block
            matrices.append(matrix)
        return Spread(matrices[0], self._listed(spread.undetermined), matrices[1])

    @property
    def _samples(self) -> int:
        return int(self._estimates.sizes.sum())

    @property
    def _varied(self) -> int:
        return len(self.shared) + int(self._own.sum()) * len(self._groups)

    def _of(self, group: Any) -> FitResult:
        if group is None and not self._own.any():
            return next(iter(self._groups.values()))
        if group not in self._groups:
            raise ValueError(f"group is {group!r}: give one of {listed([repr(label) for label in self._groups])}")
        return self._groups[group]

    def intervals(self, confidence: float = 0.95, names: Sequence[str] | None = None) -> dict[str, Any]:
        limits = limits_by_name(self._estimates, confidence, np.arange(len(self._groups)), names)
        return {name: self._by_label(name, list(map(tuple, pairs.tolist()))) for name, pairs in limits.items()}

    @functools.cached_property
    def derived(self) -> dict[str, Any]:
        found = derived_of(self._estimates, np.arange(len(self._groups)))
        return {
            name: self._by_label(name, list(map(Derived, values.tolist(), errors.tolist())))
            for name, (values, errors) in found.items()
        }

    def _by_label(self, name: str, values: list[Any]) -> Any:
        """For a parameter or a derived value."""
        names = self._estimates.names
        sources = np.equal(names, name) if name in names else sources_of(self._estimates, name)[: len(names)]
        return dict(zip(self._groups, values, strict=True)) if (sources & self._own).any() else values[0]

    def derive(self, function: Callable[..., Any]) -> Any:
        """A function of a group's own parameters by name gives a dict by label. One of `params` may compare groups."""
        taken = names_taken(function, self._estimates.names)
        if taken is None:
            return self._across_groups(function)
        if any(own and name in taken for name, own in zip(self._estimates.names, self._own, strict=True)):
            return {label: fit.derive(function) for label, fit in self._groups.items()}
        return next(iter(self._groups.values())).derive(function)

    def _across_groups(self, function: Callable[[Any], Any]) -> Derived:
        """Only the groups that the function reads are varied."""
        estimates = self._estimates
        table = estimates.fits.best.points[:, : len(self._own)].copy()
        places = {label: row for row, label in enumerate(self._groups)}
        read = {0}

        def at(listed: Floats | None) -> Any:
            if listed is not None:
                common = len(self._own) - self._own.sum()
                table[0, ~self._own] = listed[:common]
                table[np.ix_(rows, np.flatnonzero(self._own))] = listed[common:].reshape(len(rows), -1)
            columns = zip(estimates.names, self._own, table.T, strict=True)
            return function(
                {name: _ByLabel(places, column, read) if own else column[0] for name, own, column in columns}
            )

        at(None)
        rows = np.array(sorted(read))
        problem = estimates.problem
        lower, upper = (self._listed(np.tile(side, (len(rows), 1))) for side in (problem.lower, problem.upper))
        return propagate(
            at, self._listed(table[rows]), self._spread_of(rows), replace(problem, lower=lower, upper=upper)
        )

    def _reported(self) -> Sequence[str]:
        few = len(self.names) <= MOST_CORRELATED
        return [name for name in (*REPORTED, "shared", "names") if few or name != "correlations"]


class _ByLabel(Mapping[Any, float]):
    """Notes which rows are read."""

    def __init__(self, places: dict[Any, int], values: Floats, read: set[int]) -> None:
        self._places = places
        self._values = values
        self._read = read

    def __getitem__(self, label: Any) -> float:
        self._read.add(self._places[label])
        return float(self._values[self._places[label]])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
