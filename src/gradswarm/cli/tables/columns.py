"""The values in a table's columns."""

import contextlib
import re
from functools import partial

import numpy as np

from gradswarm.cli.tables.cells import MISSING, decimal_mark, to_numbers
from gradswarm.cli.tables.rows import Hints, reader, split
from gradswarm.cli.tables.table import ANOTHER, Table
from gradswarm.cli.tables.times import DATE, DATED, PACKED, TIME, to_times, unpacked

PREFIX = re.compile("^[pnuµμmckMG](?=.)")


def read_columns(table: Table, columns: list[int], predictors: int, hints: Hints) -> tuple[np.ndarray, dict[int, str]]:
    """A row for each of `columns`, predictors first, with NaN for gaps; and the unit of each that has one."""
    layout = table.layout
    points_are_usual = layout.separator != ";" and "," not in layout.marks  # or else 1.234 is in doubt
    ends = [cell for row in table.rows[:3] + table.rows[-3:] for cell in split(row, layout.separator)]
    dated = [column for column in columns if DATED.search(table.headings[column]) and any(map(PACKED.fullmatch, ends))]
    if not dated and (hints.decimal == "." or (hints.decimal is None and points_are_usual)):
        with contextlib.suppress(ValueError, IndexError):  # several times quicker, where every cell is a plain number
            plain = np.loadtxt(table.rows, comments=None, delimiter=layout.separator.strip(" ") or None, ndmin=2)
            if np.isfinite(plain).all():
                return plain.T[columns], {}
    texts = cells_of(table, columns)
    own = [decimal_mark(cells) for cells in texts]
    seen = layout.marks | set(filter(None, own))
    shared = min(seen) if seen == {"."} or (seen == {","} and any(own)) else None  # an unused 1,5 may be a list
    values = np.empty((len(columns), len(table.rows)))
    units = {}
    for place, (column, cells) in enumerate(zip(columns, texts, strict=True)):
        refusal = partial(_refusal, table, column, cells)
        _check_unit_beside(table, column)
        cells = unpacked(cells) if column in dated else cells
        first = next((cell for cell in cells if not MISSING.fullmatch(cell)), "")
        if not TIME.fullmatch(first):
            mark = hints.decimal or own[place] or shared
            values[place], units[column] = to_numbers(cells, mark, points_are_usual, refusal)
        else:
            beside = " ".join(split(table.rows[0], layout.separator)[column - 1 : column])
            if place < predictors and re.fullmatch(DATE, beside, re.I) and TIME.fullmatch(f"{beside} {first}"):
                pairs = zip(cells_of(table, [column - 1])[0], cells, strict=True)  # the day has a column of its own
                cells = [clock if MISSING.fullmatch(clock) else f"{day} {clock}" for day, clock in pairs]
            values[place], units[column] = to_times(cells, hints.times, place < predictors, refusal)
    return values, {column: unit for column, unit in units.items() if unit}


def cells_of(table: Table, columns: list[int]) -> list[list[str]]:
    """A row may leave off notes at its end. With any other count of cells its values may be in the wrong columns."""
    width = len(table.headings)
    least = table.layout.width if table.layout.separator == " " else table.layout.numeric[-1] + 1
    picked = []
    for row, cells in enumerate(reader(table.rows, table.layout.separator)):
        if len(cells) != width:
            if len(cells) < least or "".join(cells[width:]).strip():
                count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
                raise _bad_row(table, row, f" has {count}, but the table has {width} columns")
            cells += [""] * width
        for column in columns:
            picked.append(cells[column].strip())
    return [picked[place :: len(columns)] for place in range(len(columns))]


def _check_unit_beside(table: Table, column: int) -> None:
    """A meter that changes its range writes 900, mV and then 1.1, V."""
    if column + 1 < table.layout.width and column + 1 not in table.layout.numeric:
        (cells,) = cells_of(table, [column + 1])
        units = set(cells) - {""}
        if len(units) > 1 and len({PREFIX.sub("", unit) for unit in units}) == 1:
            raise ValueError(f"the column {table.headings[column]!r} mixes {' and '.join(sorted(units))}: use one unit")


def _refusal(table: Table, column: int, cells: list[str], row: int, fault: str) -> ValueError:
    return _bad_row(table, row, f", column {table.headings[column]!r}: {cells[row][:40]!r} {fault}")


def _bad_row(table: Table, row: int, fault: str) -> ValueError:
    line = table.lines[row]
    if row and not table.layout.is_row(table.rows[row], damaged=True):
        return ValueError(f"line {line}{fault}. It{ANOTHER.format(table.lines[row - 1])}")
    advice = "" if " --" in fault else f". Mend it, or leave it out with --lines 1-{line - 1},{line + 1}-"
    return ValueError(f"line {line}{fault}{advice}")
