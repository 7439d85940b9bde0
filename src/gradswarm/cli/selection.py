"""`--where`: keeps the rows of a table that meet conditions."""

import contextlib
import operator
import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from gradswarm.cli.roles import required_column
from gradswarm.cli.settings import read_number
from gradswarm.cli.tables.columns import cells_of, read_columns
from gradswarm.cli.tables.rows import Hints
from gradswarm.cli.tables.table import Table

CONDITION = re.compile(r"\s*(?:\{([^{}]+)\}|(.+?))\s*(<=|>=|!=|==|=|<|>)\s*(.*?)\s*", re.DOTALL)
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MOST_SHOWN = 12


class Condition(NamedTuple):
    text: str
    column: str
    symbol: str
    value: str


def read_condition(text: str) -> Condition:
    if not (found := CONDITION.fullmatch(text)):
        raise ValueError(f"--where {text[:80]}: write it as COLUMN=VALUE, or with one of != < <= > >=")
    return Condition(text, found[1] or found[2], found[3], found[4].strip("'\""))


def select(table: Table, conditions: Sequence[Condition], hints: Hints) -> Table:
    """The cells of a row that is dropped are never read as numbers, so they may hold anything."""
    for condition in conditions:
        column = required_column(table, condition.column, "--where")
        if condition.symbol in ORDERINGS:
            kept = ORDERINGS[condition.symbol](_numbers(table, column, hints), read_number(condition.value))
        else:
            kept = _equal(table, column, condition, hints) != (condition.symbol == "!=")
        if not kept.any():
            raise ValueError(f"--where {condition.text}: no row is left")
        rows = list(compress(table.rows, kept))
        lines = list(compress(table.lines, kept))
        table = table._replace(rows=rows, lines=lines, dropped=table.dropped + len(kept) - len(rows))
    return table


def _numbers(table: Table, column: int, hints: Hints) -> np.ndarray:
    values, units = read_columns(table, [column], 0, hints)
    if "since" in units.get(column, ""):
        raise ValueError(f"--where cannot order the dates in {table.headings[column]!r}: use --range or --lines")
    return np.asarray(values[0])


def _equal(table: Table, column: int, condition: Condition, hints: Hints) -> np.ndarray:
    """To any of the values that | parts. A value that no row has is more likely a slip than meant."""
    cells = np.array(cells_of(table, [column])[0])
    equal = np.zeros(len(cells), bool)
    for value in map(str.strip, condition.value.split("|")):
        found = cells == value
        if column in table.layout.numeric and re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", value, re.IGNORECASE):
            with contextlib.suppress(ValueError):  # so that 2 finds 2.0 and 2,00
                found |= _numbers(table, column, hints) == float(value)
        if not found.any() and (condition.symbol != "!=" or np.char.lower(value) in np.char.lower(cells)):
            known = list(dict.fromkeys(cells.tolist()))
            shown = ", ".join(map(repr, known[:MOST_SHOWN])) + ", ..." * (len(known) > MOST_SHOWN)
            raise ValueError(f"--where {condition.text}: no row has {value!r}. {table.headings[column]!r} has {shown}.")
        equal |= found
    return equal
