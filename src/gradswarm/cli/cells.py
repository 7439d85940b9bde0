"""Numbers as people write them in tables: decimal points or commas, with or without marks between thousands."""

import contextlib
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

SPACES = " \u00a0\u202f\u2009'’"  # these separate thousands under either decimal mark
SPREADSHEET_ERROR = r"#(?:N/A|NV|[A-Z/0]+[!?])"
MISSING = re.compile(rf"|nan|na|n/a|null|none|\?|[-–—]+|{SPREADSHEET_ERROR}", re.IGNORECASE)
WAYS_OUT = "Start a line with # to skip it, or give the line of the headings with --header."


def _syntax(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d?\d?(?:[{group}{SPACES}]\d\d\d)+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eEdD][-+−]?\d+)?")


SYNTAX = {".": _syntax(".", ","), ",": _syntax(",", ".")}  # by decimal mark
TO_PYTHON = {
    ".": str.maketrans("−dD", "-ee", "," + SPACES),
    ",": str.maketrans("−dD,", "-ee.", "." + SPACES),
}


def is_number(cell: str) -> bool:
    return any(syntax.fullmatch(cell.strip()) for syntax in SYNTAX.values())


def is_missing(cell: str) -> bool:
    return MISSING.fullmatch(cell.strip()) is not None


def to_numbers(
    cells: Sequence[str], decimal: str | None, points_are_usual: bool, place: Callable[[int], str]
) -> NDArray[np.float64]:
    """Missing values become NaN, and any other cell that is no number raises. `place` says where a cell lies."""
    joined = "".join(cells)
    if "," not in joined and "_" not in joined and (decimal == "." or (decimal is None and points_are_usual)):
        with contextlib.suppress(ValueError):  # the slower way, below, finds the cell
            numbers = np.array(cells, float)
            if not np.isinf(numbers).any():
                return numbers
    cells = [cell.strip() for cell in cells]
    mark = decimal or _decimal_mark(cells, points_are_usual, place)
    numbers = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if SYNTAX[mark].fullmatch(cell) and abs(number := float(cell.translate(TO_PYTHON[mark]))) < np.inf:
            numbers[index] = number
        elif not is_missing(cell):
            reason = (
                f" with {mark!r} as the decimal mark" if is_number(cell) and not SYNTAX[mark].fullmatch(cell) else ""
            )
            raise ValueError(f"{place(index)}: {cell[:40]!r} is not a finite number{reason}. {WAYS_OUT}")
    return numbers


def _decimal_mark(cells: Sequence[str], points_are_usual: bool, place: Callable[[int], str]) -> str:
    """The first cell that can be read in only one way decides. One such as 1,234 cannot."""
    doubtful = None
    for index, cell in enumerate(cells):
        if "," in cell or "." in cell:
            marks = [mark for mark, syntax in SYNTAX.items() if syntax.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and doubtful is None and ("," in cell or not points_are_usual):
                doubtful = index
    if doubtful is not None:
        raise ValueError(
            f"{place(doubtful)}: the mark in {cells[doubtful]!r} could start the decimals or separate thousands. "
            "Give the decimal mark with --decimal , or --decimal ."
        )
    return "."
