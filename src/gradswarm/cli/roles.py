"""Decides which of a formula's names are columns and which are parameters, and which column is fitted."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gradswarm.cli.formula import Formula
from gradswarm.cli.names import matches, nearest
from gradswarm.cli.tables.rows import split
from gradswarm.cli.tables.table import Table

NUMERIC_START = re.compile(r"[-+−(]?[.,]?\d")
SLIP = 0.8  # a name this like an unused column's is more likely a slip than a parameter
SHORTEST_SLIP = 4  # shorter names are symbols, and many of those are alike


class Roles(NamedTuple):
    predictors: dict[str, int]  # the column for each name
    y: int
    sigma: int | None
    parameters: list[str]
    constants: dict[str, float]


def assign_roles(
    formula: Formula, table: Table, x: Mapping[str, str], y: str | None, sigma: str | None, declared: Collection[str]
) -> Roles:
    """`x`, `y` and `sigma` are the columns that the user named. `declared` names are always parameters."""
    y_column = None if y is None else _required(table, y, "--y")
    sigma_column = None if sigma is None else _required(table, sigma, "--sigma")
    predictors = {}
    for name in formula.names:
        if name in x:
            predictors[name] = _required(table, x[name], "--x")
        elif name not in declared and (column := _find(table, name)) is not None and column != sigma_column:
            predictors[name] = column
    constants = {name: value for name, value in formula.constants.items() if name not in {*predictors, *declared}}
    parameters = [name for name in formula.names if name not in predictors and name not in constants]

    unused = [column for column in table.layout.numeric if column not in (*predictors.values(), y_column, sigma_column)]
    for name in parameters:
        if name not in declared and (not predictors or len(name) >= SHORTEST_SLIP):
            _refuse_slip(table, name, unused if y is not None or len(unused) > 1 else [])
    if not predictors:
        raise ValueError(
            f"no name in the formula ({', '.join(formula.names)}) is a column. {_listing(table)} "
            "Use one in the formula, or tie a name to one with --x NAME=COLUMN."
        )
    if y_column is None:
        y_column = _obvious_y(table, {*predictors.values(), sigma_column})
    if y_column == sigma_column or (y is None and matches("y", table.headings) == [sigma_column]):
        raise ValueError(f"--sigma {sigma} is the column to fit, unless --y names another. {_listing(table)}")
    for name, column in predictors.items():
        if column == y_column:
            raise ValueError(
                f"{name} in the formula is the column being fitted, {table.headings[column]!r}. "
                f"If it is a parameter, rename it or give --guess {name}=VALUE."
            )
    if not parameters:
        raise ValueError("every name in the formula is a column or a constant, so there is nothing to fit")
    return Roles(predictors, y_column, sigma_column, parameters, constants)


def _find(table: Table, name: str) -> int | None:
    found = matches(name, table.headings)
    if len(found) > 1:
        choices = " or ".join(f"{table.headings[column]!r} (col{column + 1})" for column in found)
        raise ValueError(f"{name} could be the column {choices}. Name it by its position, as col{found[0] + 1}.")
    if found:
        return found[0]
    if (position := re.fullmatch(r"col([1-9]\d{0,8})", name)) and int(position[1]) <= len(table.headings):
        return int(position[1]) - 1
    if (
        name in ("x", "y") and not table.headed and len(table.layout.numeric) in (2, 3)
    ):  # a third is often the uncertainty
        return table.layout.numeric["xy".index(name)]
    return None


def _required(table: Table, name: str, option: str) -> int:
    column = _find(table, name)
    if column is None:
        column = _find(table, f"col{name}")
    if column is None:
        close = nearest(name, table.headings)
        hint = f"Did you mean {close!r}? " if close else ""
        raise ValueError(f"{option} {name}: there is no such column. {hint}{_listing(table)}")
    return column


def _obvious_y(table: Table, taken: Collection[int | None]) -> int:
    """The column called y, or else the only one left that may hold numbers, be they well written or not."""
    if (column := _find(table, "y")) is not None and column not in taken:
        return column
    last = split(table.rows[-1], table.layout.separator)[: len(table.headings)]
    left = {*table.layout.numeric, *(index for index, cell in enumerate(last) if NUMERIC_START.match(cell))}
    if len(left := left - set(taken)) != 1:
        raise ValueError(f"say which column to fit, with --y. {_listing(table)}")
    return left.pop()


def _refuse_slip(table: Table, name: str, unused: Collection[int]) -> None:
    if close := nearest(name, (table.headings[column] for column in unused), SLIP):
        raise ValueError(
            f"{name} is not a column. Did you mean {close!r}? If it is a parameter, give --guess {name}=VALUE."
        )


def _listing(table: Table) -> str:
    shown = ", ".join(map(repr, table.headings[:30])) + ", ..." * (len(table.headings) > 30)
    return f"The columns are {shown}."
