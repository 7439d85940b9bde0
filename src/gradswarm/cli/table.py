"""Reads a table as people save it: finds its headings and its data, and accounts for every other line."""

import contextlib
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradswarm.cli.cells import WAYS_OUT, is_missing, is_number, to_numbers
from gradswarm.cli.names import matches
from gradswarm.cli.rows import SAMPLE, Row, find_separator, remove_comments, split_line, split_rows, usual_rows

LARGEST = 2**27  # bytes; the rows take about 20 times as much memory
OPENING = 1000  # lines from which the layout of a long, plain table is read
HEADING_ROWS = 4  # how far above the data the headings may lie, with units and the like between
SPACED_HEADING = re.compile(r"\S+(?:\s+(?:\([^)]*\)|\[[^\]]*\]))?")  # "t (s)" is one heading
LABEL = re.compile(r"^\s*\w+:\s")  # as in "Columns: t y"


class Table(NamedTuple):
    headings: list[str]  # col1, col2 and so on where the file gives none
    headed: bool  # the headings are certain: they have a line of their own that is not a comment
    numeric: list[int]  # the columns that hold mostly numbers
    rows: list[Row]
    skipped: list[int]  # lines that are neither blank, nor the headings, nor data
    separator: str
    plain: NDArray[np.float64] | None = None  # every cell of a long table of plain numbers; `rows` are only its first

    @property
    def lines(self) -> NDArray[np.int64]:
        """Where each row of data lies."""
        if self.plain is not None:
            return self.rows[0].line + np.arange(len(self.plain))
        return np.array([row.line for row in self.rows])

    def numbers(
        self, columns: Sequence[int], decimal: str | None = None, skip_missing: bool = False
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The values, one row for each of `columns`, and the line that each point came from."""
        if self.plain is not None:
            return np.ascontiguousarray(self.plain[:, columns].T), self.lines

        def place(index: int) -> str:
            row, column = divmod(index, len(columns))
            return f"line {self.rows[row].line}, column {self.headings[columns[column]]!r}"

        cells = [row.cells[column] for row in self.rows for column in columns]
        values = to_numbers(cells, decimal, self.separator != ";", place).reshape(len(self.rows), -1)
        missing = np.isnan(values)
        if missing.any() and not skip_missing:
            index = int(missing.argmax())
            found = f" ({cells[index].strip()})" if cells[index].strip() else ""
            raise ValueError(f"{place(index)}: the value is missing{found}. --skip-missing leaves such rows out.")
        whole = ~missing.any(axis=1)
        return np.ascontiguousarray(values[whole].T), self.lines[whole]


def read_text(file: BinaryIO, encoding: str | None = None) -> str:
    """Numbers are the same in every 8-bit encoding, so a byte that is not UTF-8 can only mar a heading."""
    data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise ValueError(f"the table is larger than {LARGEST // 2**20} MiB: fit it from Python, with gradswarm.fit")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("this is a workbook or an archive, not text: save the table as CSV")
    try:
        return data.decode(encoding or json.detect_encoding(data), errors="replace")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from None


def read_plain(text: str, wanted: Sequence[str], separator: str | None, header: int | None) -> Table | None:
    """As `read_table`, several times quicker, if the table is long and has only plain numbers below its headings."""
    lines = io.StringIO(text.rstrip(), newline=None).readlines()
    with contextlib.suppress(ValueError, IndexError):  # `read_table` will say what is wrong, if anything is
        if len(lines) > OPENING:
            table = read_table("".join(lines[:OPENING]), wanted, separator, header)
            data = lines[table.rows[0].line - 1 :]
            plain = np.loadtxt(data, comments=None, delimiter=table.separator.strip(" ") or None, ndmin=2)
            whole = plain.shape == (len(data), len(table.headings)) and np.isfinite(plain).all()
            if whole and table.separator != ";":  # beside semicolons, a point may separate thousands
                return table._replace(plain=plain)
    return None


def read_table(text: str, wanted: Sequence[str] = (), separator: str | None = None, header: int | None = None) -> Table:
    """`wanted` are names that may be columns, which tell the headings from a title or a row of units.

    `header` is the line of the headings, or 0 for none, where the user has said.

    >>> table = read_table("Run A\\nt (s);y\\n0,5;1\\n1,5;2\\n")
    >>> table.headings, table.skipped, table.numbers([0, 1])[0].tolist()
    (['t (s)', 'y'], [1], [[0.5, 1.5], [1.0, 2.0]])
    """
    lines, comments = remove_comments(text)
    if header and header >= len(lines):
        raise ValueError(f"--header is {header}, but the table has {len(lines)} lines")
    separator = separator or find_separator(lines[header or 0 :])
    rows = split_rows(lines, separator)
    width, numeric = _shape([row for row in rows[-SAMPLE:] if row.line > (header or 0)])

    def headings_of(line: int) -> list[str]:
        return _split_headings(comments.get(line, lines[line - 1]), separator, width)

    def is_data(row: Row, every: bool = False) -> bool:
        cells = [row.cells[column] if column < len(row.cells) else "" for column in numeric]
        if separator == " " and len(row.cells) != width:  # only a count tells a ragged row from a title
            return not every and 2 * sum(map(is_number, row.cells)) > len(row.cells)
        if every:
            return all(map(is_number, cells))
        return any(map(is_number, cells)) or all(map(is_missing, cells))

    if header is None:
        first = next((index for index, row in enumerate(rows) if is_data(row, every=True)), len(rows) - 1)
        above = [row for row in rows[:first] if not is_data(row)][-HEADING_ROWS:]
        found = {row.line: row.cells if separator != " " else headings_of(row.line) for row in above}
        header = _choose_headings(found, wanted, width, numeric, separator)
        start = next((row.line for row in rows if row.line > header and is_data(row)), rows[first].line)
        if not header:
            found = {line: headings_of(line) for line in comments if line < start}
            header = _choose_headings(found, wanted, width, numeric, separator, commented=True)
        headings = found.get(header, [])
    else:
        start = header + 1
        headings = headings_of(header) if header else []
        if header and separator == " " and len(headings) != width:
            raise _misfit(header, headings, width)

    data = [row for row in rows if row.line >= start]
    headings = _trimmed([" ".join(heading.split()) for heading in headings])
    headings += [""] * (width - len(headings))
    _even_out(data, len(headings), width if separator == " " else numeric[-1] + 1)
    skipped = sorted({*comments, *(row.line for row in rows[: len(rows) - len(data)])} - {header})
    headings = [heading or f"col{index + 1}" for index, heading in enumerate(headings)]
    return Table(headings, header > 0 and header not in comments, numeric, data, skipped, separator)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]


def _shape(sample: Sequence[Row]) -> tuple[int, list[int]]:
    """The number of columns, and which of them hold mostly numbers."""
    if not sample:
        raise ValueError("the table has no data")
    usual = usual_rows([row.cells for row in sample])
    numeric = [
        index
        for index, column in enumerate(zip(*usual, strict=True))
        if 2 * sum(map(is_number, column)) > sum(not is_missing(cell) for cell in column)
    ]
    if not numeric:
        line, cells = sample[-1]
        raise ValueError(
            f"the table needs rows of two or more plain numbers, but line {line} has {', '.join(cells)[:60]!r}"
        )
    return max(len(_trimmed(cells)) for cells in usual), numeric


def _split_headings(line: str, separator: str, width: int) -> list[str]:
    """Headings may contain spaces where the data do not, and a comment may not use the data's separator."""
    bare = LABEL.sub("", line).strip()
    ways = [split_line(line, separator), re.split(r"\s{2,}|\t", bare), SPACED_HEADING.findall(bare)]
    return next((cells for cells in ways if len(_trimmed(cells)) == width), ways[0])


def _choose_headings(
    found: Mapping[int, list[str]],
    wanted: Sequence[str],
    width: int,
    numeric: Sequence[int],
    separator: str,
    commented: bool = False,
) -> int:
    """The line that has the most wanted names, or 0 where none could be the headings."""
    merits = {}
    misfit = None
    for line, cells in found.items():
        cells = [cell.strip() for cell in _trimmed(cells)]
        named = sum(bool(matches(name, cells)) for name in wanted)
        fits = len(cells) == width if commented or separator == " " else len(cells) > numeric[-1]
        if fits and sum(map(bool, cells)) > 1 and not (commented and any(map(is_number, cells))):
            merits[line] = (named > 0, len(set(cells) - {""}), named, line if commented else -line)  # units come below
        elif named and 1 < len(cells) <= width + 1 and not commented:  # a longer line is a title
            misfit = _misfit(line, cells, width)
    if misfit and not merits:
        raise misfit
    return max(merits, key=lambda line: merits[line], default=0)


def _misfit(line: int, headings: Sequence[str], width: int) -> ValueError:
    return ValueError(f"line {line} has {len(headings)} headings, but the rows below it have {width} cells. {WAYS_OUT}")


def _even_out(rows: Sequence[Row], width: int, least: int) -> None:
    """A row may leave off notes at its end. With any other count of cells its values may be in the wrong columns."""
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < least or len(_trimmed(cells)) > width:
                count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
                raise ValueError(f"line {line} has {count}, but the table has {width} columns. {WAYS_OUT}")
            cells.extend([""] * (width - len(cells)))
