"""Splits text into lines and cells, and finds the layout that most rows share."""

import csv
import re
from collections.abc import Iterable, Sequence
from statistics import mode
from typing import Any, NamedTuple

from gradswarm.cli.tables.cells import MISSING, SPREADSHEET_ERROR, is_plain, marks
from gradswarm.cli.tables.times import TIME

SEPARATORS = "\t; ,|"  # a space stands for any run of spaces and tabs
COMMENT = rf"(?!{SPREADSHEET_ERROR})(?:[#!@]|%(?![^\s,;]*[,;\t])|//|```)++(.*)|([|:+ ]*+[-=]{{3}}[-=|:+ \t]*)"
NO_CELLS = re.compile(rf'\s*+(?:{COMMENT}|(?:[\s,;]|"")*+)')
REMARK = re.compile(r'[ \t](?<=\d[ \t])[ \t]*+[#!][ \t][^"#\n]*+$', re.MULTILINE)  # after a row's last number
GLUED = re.compile(r'^[^"]*(?:[a-zA-Z]|:\d\d \d{4}),[-+]?\d+(?:\.|$)')  # spaces part no cells in "9:30 CET,5.5"
SAMPLE = 30_000  # characters that settle the layout, in 20 to 400 lines from all over the file


class Hints(NamedTuple):
    """Whatever the user has said about how to read the table."""

    encoding: str | None = None
    sheet: str | None = None
    lines: Sequence[slice] = ()
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    times: str | None = None

    @property
    def bounded(self) -> bool:
        """The user has said where the table ends, so a total or a second table is not suspected."""
        return bool(self.lines) and (self.lines[-1].stop is not None or list(self.lines) == [slice(1, None)])


class Layout(NamedTuple):
    merit: tuple[float, ...]
    separator: str
    width: int
    numeric: list[int]  # the columns that hold mostly numbers; with times and units, if those are fewer than two
    other: str  # the kind that a time or a number with a unit has there: n or t
    marks: set[str]  # the decimal marks that some of the numbers must have

    def is_row(self, line: str, damaged: bool = False) -> bool:
        """A damaged row has some of its values, or only missing ones. It counts as data only beside other rows."""
        found = kinds(cells := split(line, self.separator)).replace("o", self.other)
        if self.separator == " " and len(found) != self.width:  # only a count tells a ragged row from a title
            return damaged and 2 * found.count("n") > len(found)
        found = "".join(found[column : column + 1] for column in self.numeric)
        if damaged:
            return "n" in found or ("t" not in found and len(found) > 1 and "-" not in cells)  # - is also a unit
        return found.count("n") > 1 and "t" not in found and len(cells) > self.numeric[-1]


def split_lines(text: str, chosen: Sequence[slice]) -> list[str]:
    """Lines by their number, from 1. Those that were not chosen are empty."""
    text = "\n" + text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("−", "-").replace("－", "-").replace("．", ".")
    given = (REMARK.sub("", text) if "#" in text or "!" in text else text).split("\n")
    lines = [""] * len(given)
    for part in chosen or [slice(None)]:
        lines[part] = given[part]
    return lines


def remove_comments(lines: list[str]) -> dict[int, str]:
    """Empties the lines that hold no cells, and returns the text of each comment."""
    comments = {}
    for number, line in enumerate(lines):
        if not "0" <= line < ":" and (found := NO_CELLS.fullmatch(line)):  # most lines start with a digit
            lines[number] = ""
            if found.lastindex:
                comments[number] = found[1] or ""
    return comments


def reader(lines: Iterable[str], separator: str) -> Any:
    source = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    return csv.reader(source, delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(reader([line], separator))]
    except csv.Error:  # a long row, and the wrong separator
        return [line]


def kinds(cells: Iterable[str]) -> str:
    """A letter for each cell: n a number, o another value, e empty, m missing, t text."""

    def kind(cell: str) -> str:
        if MISSING.fullmatch(cell):
            return "m" if cell else "e"
        if marks(cell):
            return "n" if is_plain(cell) else "o"
        return "o" if TIME.fullmatch(cell) else "t"

    return "".join(map(kind, cells))


def join_quoted(lines: list[str], separators: str) -> dict[int, list[str]]:
    """Moves each row with line breaks in a quoted cell onto its first line, and returns the lines that it had."""
    joined = {}
    start = 0
    as_commas = str.maketrans(dict.fromkeys(separators, ","))
    rows = csv.reader(
        "" if number == start and NO_CELLS.fullmatch(line) else line.translate(as_commas)  # a comment opens no quote
        for number, line in enumerate(lines)
    )
    try:
        for _ in rows:
            if len(parts := lines[start : rows.line_num]) > 1:
                joined[start] = parts
                lines[start : rows.line_num] = [" ".join(parts)] + [""] * (len(parts) - 1)
            start = rows.line_num
    except csv.Error as error:
        raise ValueError(f"line {start}: {error}. Is a closing quotation mark missing?") from None
    return joined


def find_layout(lines: Sequence[str], separators: str) -> Layout:
    """That of the commonest rows with two or more values, with the separator that gives the most of them."""
    lines = list(filter(None, lines))
    sample = lines[:: max(1, len(lines) // 400, min(sum(map(len, lines)) // SAMPLE, len(lines) // 20))]
    return max((_layout(sample, separator) for separator in separators), key=lambda layout: layout.merit)


def _layout(sample: Sequence[str], separator: str) -> Layout:
    rows = [split(line, separator) for line in sample if separator != " " or not GLUED.search(line)]
    patterns = [pattern for pattern in map(kinds, rows) if re.search("[no].*[no]", pattern)]
    size = mode(map(len, patterns or [""]))
    usual = [pattern for pattern in patterns if len(pattern) == size]
    for other in "tn":
        columns = ["".join(column).replace("o", other) for column in zip(*usual, strict=True)]
        if len(numeric := [index for index, column in enumerate(columns) if column.count("n") > column.count("t")]) > 1:
            break
    rows = [cells for cells in rows if len(cells) == size]
    whole = sum(all(columns[column][row] != "t" for column in numeric) for row in range(len(usual)))  # not settings
    merit = (whole, separator in "\t;", len(rows), "".join(usual).count("n") / max(size, 1))
    certain = {marks(cells[column]) for cells in rows for column in numeric} & {".", ","}
    width = max((len(pattern.rstrip("e")) for pattern in usual), default=0)
    return Layout(merit, separator, width, numeric, other, certain)
