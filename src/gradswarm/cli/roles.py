"""Decides which of a formula's names are columns and which are parameters, and which column is fitted."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, cast

from gradswarm.cli.formula import Formula
from gradswarm.cli.names import matches, nearest
from gradswarm.cli.parser import parse_plain
from gradswarm.cli.request import Request
from gradswarm.cli.tables.rows import split
from gradswarm.cli.tables.table import Table

NUMERIC_START = re.compile(r"[-+−(]?[.,]?\d")
SLIP = 0.8  # a name this like an unused column's is more likely a slip than a parameter
SHORTEST_SLIP = 4  # shorter names are symbols, and many of those are alike


class Uncertainty(NamedTuple):
    """A formula of columns. Any other name in it stands for the values whose uncertainty it is."""

    text: str
    formula: Formula
    columns: dict[str, int]


class Roles(NamedTuple):
    predictors: dict[str, int]  # the column for each name
    ys: list[int]
    imaginary: list[int]  # the column of their imaginary parts, if any
    sigma: Uncertainty | None
    x_sigma: Uncertainty | None
    group: int | None
    parameters: list[str]
    constants: dict[str, Any]


def assign_roles(
    formula: Formula,
    table: Table,
    x: Mapping[str, str],
    request: Request,
    declared: Collection[str],
    filtered: Collection[str],
) -> Roles:
    """`x` ties names to columns. `declared` names are always parameters, and `filtered` columns are in --where."""
    ys = _fitted_columns(table, request)
    imaginary = [required_column(table, name, "--y-imag") for name in filter(None, [request.y_imag])]
    sigma = _uncertainty(table, request.sigma, "--sigma", "y")
    x_sigma = _uncertainty(table, request.x_sigma, "--x-sigma", "x")
    errors = [i for each in (sigma, x_sigma) if each and len(each.formula.steps) == 1 for i in each.columns.values()]
    group = None if request.group is None else required_column(table, request.group, "--group")
    predictors = {}
    for name in formula.names:
        if name in x:
            predictors[name] = required_column(table, x[name], "--x")
        elif name not in declared and (column := _find(table, name)) is not None and column not in errors:
            predictors[name] = column
    predictors = predictors or _but_for_case(table, [name for name in formula.names if name not in declared], ys)
    usual: dict[str, Any] = formula.constants | dict.fromkeys({"i", "j"} & set(formula.names) if imaginary else (), 1j)
    constants = {name: value for name, value in usual.items() if name not in {*predictors, *declared}}
    parameters = [name for name in formula.names if name not in predictors and name not in constants]

    taken = {*predictors.values(), *imaginary, *errors, group}
    unused = [column for column in table.layout.numeric if column not in (*taken, *ys)]
    for name in parameters:
        if name not in declared and (not predictors or len(name) >= SHORTEST_SLIP):
            _refuse_slip(table, name, unused if ys or len(unused) > 1 else [])
    if not predictors:
        raise ValueError(
            f"no name in the formula ({', '.join(formula.names)}) is a column. {_listing(table)} "
            "Use one in the formula, or tie a name to one with --x NAME=COLUMN."
        )
    if x_sigma and len(predictors) > 1:
        raise ValueError("--x-sigma needs a formula with one predictor")
    if set(errors) & set(ys or matches("y", table.headings) or table.layout.numeric[1:] * (not unused)):
        whole = f" For a constant, write {request.sigma}.0" * str(request.sigma).isdecimal()
        raise ValueError(
            f"--sigma {request.sigma} is the column to fit, unless --y names another. {_listing(table)}{whole}"
        )
    ys = ys or [_obvious_y(table, taken, {required_column(table, name, "--where") for name in filtered})]
    for name, column in predictors.items():
        if column in (*ys, *imaginary):
            raise ValueError(
                f"{name} in the formula is the column being fitted, {table.headings[column]!r}. "
                f"If it is a parameter, rename it or give --guess {name}=VALUE."
            )
    return Roles(predictors, ys, imaginary, sigma, x_sigma, group, parameters, constants)


def _but_for_case(table: Table, names: list[str], ys: list[int]) -> dict[str, int]:
    """In headings that are all in capitals, case says nothing. If just one name then finds a column, it is meant."""
    if not "".join(table.headings).isupper():
        return {}
    found = {name: column for name in names if (column := _find(table, name.upper())) not in (None, *ys)}
    return cast(dict[str, int], found) if len(found) == 1 else {}


def _fitted_columns(table: Table, request: Request) -> list[int]:
    """Commas part several, unless a heading has them."""
    if request.y is None:
        names = []
    else:
        names = [request.y] if _find(table, request.y) is not None else list(map(str.strip, request.y.split(",")))
    if request.each and (len(names) < 2 or request.group is not None):
        raise ValueError("--each makes a group of each column in --y, as in --y a,b,c. It does not go with --group")
    if len(names) > 1 and request.y_imag is not None:
        raise ValueError("--y-imag needs one column in --y")
    return list(dict.fromkeys(required_column(table, name, "--y") for name in names))


def _uncertainty(table: Table, text: str | None, option: str, own: str) -> Uncertainty | None:
    """A column if there is one of that name or number; or else a constant, a percentage or a formula."""
    if text is None:
        return None
    text = text.strip()
    if (column := _by_name_or_number(table, text)) is not None:
        return Uncertainty(table.headings[column], parse_plain("column"), {"column": column})
    try:
        formula = parse_plain(f"({text[:-1]})/100 * abs({own})" if text.endswith("%") else text)
    except ValueError:
        raise _no_column(table, text, option) from None
    names = [name for name in formula.names if name != own and name not in formula.constants]
    return Uncertainty(text, formula, {name: required_column(table, name, option) for name in names})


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


def _by_name_or_number(table: Table, name: str) -> int | None:
    column = _find(table, name)
    return _find(table, f"col{name}") if column is None and name.isdecimal() else column


def required_column(table: Table, name: str, option: str) -> int:
    if (column := _by_name_or_number(table, name)) is None:
        raise _no_column(table, name, option)
    return column


def _no_column(table: Table, name: str, option: str) -> ValueError:
    close = nearest(name, table.headings)
    hint = f"Did you mean {close!r}? " if close else ""
    return ValueError(f"{option} {name}: there is no such column. {hint}{_listing(table)}")


def _obvious_y(table: Table, taken: Collection[int | None], filtered: set[int]) -> int:
    """The column called y, or else the only one left that may hold numbers, be they well written or not."""
    if (column := _find(table, "y")) is not None and column not in taken:
        return column
    last = split(table.rows[-1], table.layout.separator)[: len(table.headings)]
    left = {*table.layout.numeric, *(index for index, cell in enumerate(last) if NUMERIC_START.match(cell))}
    left -= set(taken)
    if len(left := left - filtered or left) != 1:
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
