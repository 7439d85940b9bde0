"""Splits the text of a table into numbered rows of cells, and finds the separator that does it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradswarm.cli.cells import SPREADSHEET_ERROR, is_number

SEPARATORS = ("\t", ";", ",", " ")  # a space stands for any run of spaces and tabs
SAMPLE = 200  # the last lines settle the layout, since titles and settings come first

COMMENT = re.compile(
    rf"^[ \t]*(?:(?!{SPREADSHEET_ERROR})(?:#|%(?![^\s,;]*[,;\t])|//|```)+(.*)|[-=]{{3}}[-= \t]*)$", re.M
)
REMARK = re.compile(r'[ \t]#[ \t][^"]*$')  # after a row's last number
NUMERIC_START = re.compile(r"\s*[-+−(]?[.,]?\d")  # loose, so that a cell such as "5 mV" still shows the layout


class Row(NamedTuple):
    line: int
    cells: list[str]


def remove_comments(text: str) -> tuple[list[str], dict[int, str]]:
    """The lines, with comments blanked so that their numbers hold, and the text of each whole-line comment."""
    lines = io.StringIO(text, newline=None).readlines()
    comments = {}
    for index, line in enumerate(lines):
        if not line[0].isdigit() and (comment := COMMENT.match(line)):
            lines[index] = "\n"
            comments[index + 1] = (comment[1] or "").strip()
        elif "#" in line and (remark := REMARK.search(line)) and line[: remark.start()].rstrip()[-1:].isdigit():
            lines[index] = line[: remark.start()] + "\n"
    return lines, comments


def _reader(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    source = (line.replace("\t", " ").strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(source, delimiter=separator, skipinitialspace=True)


def split_line(line: str, separator: str) -> list[str]:
    return next(_reader([line[: csv.field_size_limit() - 1]], separator))


def looks_like_data(cells: Sequence[str]) -> bool:
    return sum(NUMERIC_START.match(cell) is not None for cell in cells) >= 2


def split_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """All rows that are not blank."""
    rows = []
    line = 1
    try:
        for cells in _reader(lines, separator):
            joined = "".join(cells)
            if joined.strip():
                rows.append(Row(line, cells))
            if "\n" in joined:  # a quoted cell may run over several lines, but must not swallow rows
                after = lines[line : line + joined.count("\n")]
                if any(looks_like_data(split_line(other, separator)) for other in after):
                    raise csv.Error("the quoted text runs on into the next row")
                line += joined.count("\n")
            line += 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}. Is a closing quotation mark missing?") from None
    return rows


def usual_rows(rows: Sequence[list[str]]) -> list[list[str]]:
    """Those that look like data and have the commonest number of cells."""
    data = [cells for cells in rows if looks_like_data(cells)]
    widths = Counter(map(len, data))
    usual = max(widths, key=lambda width: widths[width], default=0)
    return [cells for cells in data if len(cells) == usual]


def find_separator(lines: Sequence[str]) -> str:
    """The one that gives the most rows of equal width. Tabs and semicolons win ties, since no number contains them."""
    sample = [line for line in lines if not line.isspace()][-SAMPLE:]

    def merit(separator: str) -> tuple[int, bool, float]:
        rows = usual_rows([split_line(line, separator) for line in sample])
        return len(rows), separator in "\t;", sum(sum(map(is_number, cells)) / len(cells) for cells in rows)

    return max(SEPARATORS, key=merit)
