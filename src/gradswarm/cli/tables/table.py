"""Finds the data and their headings. The data run from the first to the last row that has the usual layout. What stands
above and below is skipped and listed, and what stands between must be data too."""

import re
from bisect import bisect
from collections.abc import Sequence
from functools import partial
from itertools import compress, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from gradswarm.cli.names import matches
from gradswarm.cli.tables.cells import marks
from gradswarm.cli.tables.rows import (
    SEPARATORS,
    Hints,
    Layout,
    find_layout,
    join_quoted,
    kinds,
    remove_comments,
    split,
    split_lines,
)
from gradswarm.cli.tables.totals import remove_totals

HEADING_ROWS = 4  # how far above the data the headings may lie, with units and the like between
SPACED_HEADING = re.compile(r"\S+(?:\s+(?:\([^)]*\)|\[[^\]]*\]))?")  # "t (s)" is one heading
WORD = re.compile(r'\s*"?[^\W\d]{2}')
UNIT = re.compile(r"(?<=\d) ?[^\W\d]+")  # as in 5 mV
NUMBERED = re.compile(r"([,;\t]0[,;\t]1|0[,;\t]1[,;\t]2)([,;\t]\d+)*$")  # as pandas heads columns that have no names
ANOTHER = " may start another table: choose the lines to read, such as --lines 1-{}"


class Table(NamedTuple):
    headings: list[str]  # col1, col2 and so on where the file gives none
    headed: bool  # the headings are certain: they are not just the words of some comment
    layout: Layout
    rows: list[str]
    lines: list[int]  # where each row lies
    skipped: list[int]  # lines that are neither blank, nor the headings, nor data
    dropped: int = 0  # rows that the user has filtered out


def read_table(text: str, wanted: Sequence[str], hints: Hints) -> Table:
    """`wanted` are names that may be columns, which tell the headings from a title or a row of units."""
    lines = split_lines(text, hints.lines)
    header = hints.header or 0
    separators = hints.separator or SEPARATORS
    joined = join_quoted(lines, separators) if '"' in text else {}
    comments = remove_comments(lines)
    layout = find_layout(lines[header + 1 :], separators)
    for line, parts in joined.items():
        if sum(layout.is_row(part.replace('"', "")) for part in parts) > 1:
            raise ValueError(f"line {line}: quoted text runs on into the next row. Is a quotation mark missing?")
    totals = remove_totals(lines, header, layout) if len(layout.numeric) > 1 else []
    filled = list(compress(range(len(lines)), lines))
    if len(layout.numeric) < 2:
        last = f"its last, line {filled[-1]}, is {lines[filled[-1]][:60]!r}" if filled else "it has no data"
        raise ValueError(f"the table needs rows of two or more numbers below any headings, but {last}")
    start, stop = _extent(lines, filled, range(bisect(filled, header), len(filled)), layout)
    data = filled[start:stop]
    around = filled[:start] + filled[stop:]
    if hints.header is None:
        near = takewhile(lambda row: not layout.is_row(lines[row], damaged=True), filled[:start][::-1][:HEADING_ROWS])
        offers = [*sorted(near), *(line for line in reversed(comments) if line < data[0])]
        header = _choose({line: comments.get(line, lines[line]) for line in offers}, comments, wanted, layout)
        if not header and NUMBERED.match(lines[data[0]]):
            raise ValueError(f"line {data[0]} may number the columns. Give --header {data[0]} if so, or --header 0")
    names = _names(comments.get(header, lines[header]), layout, header in comments)
    if header:
        names = _aligned(names, header, lines[data[0]], layout)
    if not hints.bounded:
        _refuse_blocks(lines, data, around, comments, joined, header, layout, hints)
    headed = header > 0 and (header not in comments or not names[0])  # "#,t,y" heads a column of row numbers
    names = (names + [""] * layout.width)[: max(layout.width, len(kinds(names).rstrip("e")))]
    headings = [" ".join(name.split()) or f"col{index + 1}" for index, name in enumerate(names)]
    skipped = sorted({*comments, *totals, *around} - {header})
    return Table(headings, headed, layout, list(filter(None, lines[data[0] : data[-1] + 1])), data, skipped)


def _extent(lines: list[str], filled: list[int], places: range, layout: Layout) -> tuple[int, int]:
    """Damaged rows at either end belong to the data, but not a word and a value that are set apart."""

    def joins(place: int, neighbour: int) -> bool:
        line = lines[filled[place]]
        if abs(filled[place] - filled[neighbour]) > 1 and WORD.match(line):
            return False
        if place < neighbour and line.strip().isdecimal():  # the count of the rows
            return False
        return layout.is_row(line if place < neighbour else UNIT.sub("", line), damaged=True)

    first = next((place for place in places if layout.is_row(lines[filled[place]])), places[-1])
    last = next((place for place in places[::-1] if layout.is_row(lines[filled[place]])), first)
    while first - 1 in places and joins(first - 1, first):
        first -= 1
    while last + 1 in places and joins(last + 1, last):
        last += 1
    return first, last + 1


def _names(line: str, layout: Layout, commented: bool) -> list[str]:
    """Headings may contain spaces where the data do not, and a comment may not use the data's separator."""
    ways = [split(line, layout.separator)]
    if commented or layout.separator == " ":
        bare = re.sub(r"^\s*\w+:\s", "", line).strip()  # as in "Columns: t y"
        ways += [split(bare, layout.separator), re.split(r"\s{2,}|\t", bare), SPACED_HEADING.findall(bare)]
    return next((names for names in ways if len(kinds(names).rstrip("e")) == layout.width), ways[0])


def _choose(offers: dict[int, str], comments: dict[int, str], wanted: Sequence[str], layout: Layout) -> int:
    """The first line with the most names, and wanted ones above all; or 0, if none could be the headings."""
    merits = {}
    for line, text in offers.items():
        commented = line in comments
        names = _names(text, layout, commented)
        named = sum(bool(matches(name, names)) for name in wanted)
        exact = len(kinds(names).rstrip("e")) == layout.width and "n" not in kinds(names)
        fits = exact if commented or layout.separator == " " else len(names) > layout.numeric[-1]
        if sum(map(bool, names)) > 1 and (fits or (named and not commented and len(names) <= layout.width + 1)):
            merits[line] = (fits and named > 0, not commented, fits, len(set(names) - {""}), named)
    return max(merits, key=lambda line: merits[line], default=0)


def _aligned(names: list[str], header: int, row: str, layout: Layout) -> list[str]:
    """R gives row names no heading, and people may give none to notes. Only the cells can tell which end lacks one."""
    first = split(row, layout.separator)[0]
    row_name = first.isdigit() or not marks(first)
    lacking = layout.width - len(names)
    covered = len(names) > layout.numeric[-1]
    if lacking == 1 and (row.startswith('"') or not (covered or marks(first))):
        return ["", *names]
    if not covered or (lacking < 0 and layout.separator == " ") or (lacking == 1 and row_name):
        raise ValueError(
            f"line {header} has {len(names)} headings, but the rows below it have {layout.width} cells. Give each "
            "column a heading, or give --header 0 and name the columns by position, as col1, col2 and so on."
        )
    return names


def _refuse_blocks(
    lines: list[str],
    data: list[int],
    around: list[int],
    comments: dict[int, str],
    joined: dict[int, list[str]],
    header: int,
    layout: Layout,
    hints: Hints,
) -> None:
    """Another table starts where the headings come again, or at a gap after which the first column starts over."""
    cells = partial(split, separator=layout.separator)
    headings = cells(lines[header])[:2]
    for line, below in pairwise(around):  # its other columns differ, or it would be among the data
        if line != header and cells(lines[line])[:2] == headings and kinds(cells(lines[below])).startswith("nn"):
            raise ValueError(f"line {max(line, header)}{ANOTHER.format(max(line, header) - 1)}")

    def starts_over(place: int, commented: bool) -> bool:
        """After mere blank lines, a column of labels may show that the blocks belong together."""
        rows = [cells(lines[row]) for row in data[:2] + data[place : place + 2]]
        xs = [row[layout.numeric[0] :][:1] for row in rows]
        labelled = any(column[0] == column[1] != column[2] for column in zip(*rows, strict=False))
        return xs[0] != xs[1] and xs[:2] == xs[2:] and (commented or not labelled)

    for place in (np.flatnonzero(np.diff(data) > 1) + 1).tolist():
        above = data[place - 1]
        gap = range(above + len(joined.get(above, [""])), data[place])  # a quoted cell's later lines are no gap
        said = [comments[line] for line in gap if line in comments]
        chosen = any(part.start - 1 in gap for part in hints.lines)  # by the user, as one table
        if gap and not chosen and (comments.get(header) in said or starts_over(place, bool(said))):
            line = next((line for line in gap if line in comments), gap[0])
            raise ValueError(f"line {line}{ANOTHER.format(line - 1)}. To fit them all as one, give --lines 1-")
