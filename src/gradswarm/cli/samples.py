"""The samples to fit: the numbers in the columns that have a role, and an account of where they came from."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from gradswarm.cli.request import Request
from gradswarm.cli.roles import Roles, Uncertainty
from gradswarm.cli.settings import read_interval
from gradswarm.cli.tables.columns import cells_of, read_columns
from gradswarm.cli.tables.rows import Hints
from gradswarm.cli.tables.table import Table
from gradswarm.cli.tables.times import as_elapsed, unit_of_serials
from gradswarm.cli.tables.totals import find_total

RUNS_SHOWN = 10


class Samples(NamedTuple):
    """Several fitted columns stand end to end."""

    x: np.ndarray  # (m,), or (k, m) for several predictors
    y: np.ndarray
    sigma: np.ndarray | None
    x_sigma: np.ndarray | None
    groups: np.ndarray | None
    facts: dict[str, Any]


def read_samples(table: Table, roles: Roles, request: Request, hints: Hints) -> Samples:
    predictors = list(roles.predictors.values())
    inside = _inside(table, roles, request.ranges, hints)
    errors = [each for each in (roles.sigma, roles.x_sigma) if each is not None]
    columns = [*predictors, *roles.ys, *roles.imaginary, *(i for each in errors for i in each.columns.values())]
    values, units = read_columns(table, columns, len(predictors), hints)
    _check_units(table, roles, units)
    lines = np.array(table.lines)
    whole = ~np.isnan(values).any(axis=0)
    if not hints.bounded and whole.any():
        total = find_total(values[: len(predictors) + 1, whole], list(compress(table.rows, whole)))
        if total is not None:
            line = lines[whole][total]
            raise ValueError(f"line {line} looks like a total. --lines 1-{line - 1} ends above it; --lines 1- keeps it")
    by_column = dict(zip(columns, values, strict=True))
    ys = np.array([by_column[column] for column in roles.ys])
    ys = ys + 1j * by_column[roles.imaginary[0]] if roles.imaginary else ys
    labels = _labels(table, roles, request.each)
    others = np.delete(values, slice(len(predictors), len(predictors) + len(ys)), axis=0)
    kept = inside & ~np.isnan(ys) & ~np.isnan(others).any(axis=0) & (True if labels is None else labels != "")
    gaps = [column for column, each in by_column.items() if np.isnan(each[inside]).any()]
    lacking = " or ".join(repr(table.headings[column]) for column in gaps) or "the column of groups"
    if not kept.any():
        raise ValueError(f"every row lacks a value in {lacking}")
    incomplete = lines[inside & ~kept.all(axis=0)].tolist()
    if incomplete and not request.skip_missing:
        raise ValueError(
            f"{_line_list(incomplete)}: a value is missing in {lacking}. --skip-missing leaves such rows out"
        )
    rows = np.nonzero(kept)[1]
    x = values[: len(predictors), rows]
    known = {column: each[rows] for column, each in by_column.items()}
    sigma = _uncertainty(roles.sigma, known, ys[kept], lines[rows], zero=False)
    x_sigma = _uncertainty(roles.x_sigma, known, x[0], lines[rows], zero=True)
    for column in set(predictors) - set(units):
        if unit := unit_of_serials(table.headings[column], known[column]):
            units[column] = unit
    facts = {
        "y": ", ".join(table.headings[column] for column in roles.ys),
        "y_imag": table.headings[roles.imaginary[0]] if roles.imaginary else None,
        "predictors": {name: table.headings[column] for name, column in roles.predictors.items()},
        "sigma": roles.sigma and roles.sigma.text,
        "x_sigma": roles.x_sigma and roles.x_sigma.text,
        "group": None if roles.group is None else table.headings[roles.group],
        "units": {table.headings[column]: unit for column, unit in units.items()},
        "rows": int(kept.any(axis=0).sum()),
        "filtered_rows": table.dropped + int((~inside).sum()),
        "skipped_lines": table.skipped,
        "incomplete_lines": incomplete,
    }
    groups = None if labels is None else np.broadcast_to(labels, kept.shape)[kept]
    return Samples(x if len(x) > 1 else x[0], ys[kept], sigma, x_sigma, groups, facts)


def _inside(table: Table, roles: Roles, ranges: Sequence[str], hints: Hints) -> np.ndarray:
    """The rows that lie in one of the ranges of each predictor that has any."""
    inside: dict[str, Any] = {}
    for text in ranges:
        name, _, ends = text.strip().rpartition("=")
        if name not in roles.predictors and (name or len(roles.predictors) > 1):
            raise ValueError(f"--range {text}: write NAME=LOW:HIGH, with one of {', '.join(roles.predictors)}")
        name = name or next(iter(roles.predictors))
        values, units = read_columns(table, [roles.predictors[name], *roles.ys], 1, hints)
        x = values[0]
        unit = units.get(roles.predictors[name], "")
        try:
            low, high = read_interval(":".join(as_elapsed(end, unit) for end in ends.split(":")))
        except ValueError as error:
            raise ValueError(f"--range {text}: {error}") from None
        if not ((x >= low) & (x <= high)).any():
            raise ValueError(
                f"--range {text}: no row lies in it. {name} runs from {np.nanmin(x):g} to {np.nanmax(x):g}"
            )
        inside[name] = inside.get(name, False) | ~((x < low) | (x > high))
    return np.asarray(np.logical_and.reduce([np.ones(len(table.rows), bool), *inside.values()]))


def _labels(table: Table, roles: Roles, each: bool) -> np.ndarray | None:
    """For each fitted column, or each row. One that is missing is empty."""
    if each:
        return np.array([[table.headings[column]] for column in roles.ys])
    return None if roles.group is None else np.array(cells_of(table, [roles.group])[0])


def _uncertainty(
    given: Uncertainty | None, columns: dict[int, np.ndarray], own: np.ndarray, lines: np.ndarray, zero: bool
) -> np.ndarray | None:
    """Of the values `own`. It may be `zero` in x."""
    if given is None:
        return None
    names = dict.fromkeys(given.formula.names, own) | {name: columns[i] for name, i in given.columns.items()}
    values = np.broadcast_to(given.formula.value(names | given.formula.constants), own.shape)
    if (bad := ~(values.real >= 0 if zero else values.real > 0) | np.isinf(values)).any():
        raise ValueError(f"line {lines[bad][0]}: the uncertainty is {values[bad][0]:g}, but must be above 0")
    return values


def _check_units(table: Table, roles: Roles, units: dict[int, str]) -> None:
    for given, own in ((roles.sigma, roles.ys[0]), (roles.x_sigma, next(iter(roles.predictors.values())))):
        for column in given.columns.values() if given is not None and len(given.formula.steps) == 1 else ():
            if units.get(column, units.get(own)) != units.get(own):  # 5% could be of each value, or 0.05
                raise ValueError(
                    f"give the uncertainties in {table.headings[column]!r} in the unit of the fitted column"
                )
    if len({units.get(column) for column in (*roles.ys, *roles.imaginary)}) > 1:
        raise ValueError("the fitted columns are not all in one unit")
    if len({units[column] for column in roles.predictors.values() if "since" in units.get(column, "")}) > 1:
        raise ValueError("two predictors are times with different origins: put their difference in one column")


def describe(formula: str, facts: dict[str, Any]) -> str:
    """Says how the table was understood, so that a misreading cannot pass unseen."""
    uses = [name if name == heading else f"{name} = {heading!r}" for name, heading in facts["predictors"].items()]
    clauses = {"sigma": "with uncertainties from", "x_sigma": "with uncertainties in x from", "group": "grouped by"}
    uses += [f"{words} {facts[key]!r}" for key, words in clauses.items() if facts[key]]
    fitted = facts["y"] + f" + j {facts['y_imag']}" * bool(facts["y_imag"])
    lines = [f"{fitted} = {formula}", f"{facts['rows']:,} rows against {', '.join(uses)}"]
    lines += [f"{heading!r} is in {unit}" for heading, unit in facts["units"].items()]
    if facts["filtered_rows"]:
        lines.append(f"Left out by --where or --range: {facts['filtered_rows']:,} rows")
    if facts["skipped_lines"]:
        lines.append(f"Skipped as titles, comments or totals: {_line_list(facts['skipped_lines'])}")
    if facts["incomplete_lines"]:
        lines.append(f"Left out for missing values: {_line_list(facts['incomplete_lines'])}")
    return "\n".join(lines)


def _line_list(lines: Sequence[int]) -> str:
    runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
    shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:RUNS_SHOWN])
    more = f", ... ({len(lines):,} in all)" if len(runs) > RUNS_SHOWN else ""
    return f"line{'s' * (len(lines) > 1)} {shown}{more}"
