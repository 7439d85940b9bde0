"""Numbers as people write them in tables: decimal points or commas, marks between thousands, and units."""

import contextlib
import re
from collections.abc import Callable, Iterable
from math import isfinite
from statistics import mode

import numpy as np

SPACES = " \u00a0\u202f\u2009'’"  # these separate thousands under either decimal mark
SPREADSHEET_ERROR = r"#(?:N/A|NV|[A-Z/0]+[!?])"
MISSING = re.compile(rf"|nan|nat|n/?a|<na>|n\.?[ad]\.|null|none|missing|[?.]|[-–—]+|{SPREADSHEET_ERROR}", re.IGNORECASE)
DIGITS = r"(?:(?:\d+|[1-9]\d?\d?(?:[{1}]\d\d\d)+)(?:[{0}]\d+|\.)?|[{0}]\d+)(?:[eEdD][-+]?\d+)?"
UNIT = r"[ \u00a0\u202f]?([%$€£¥]|°?[^\W\d_][^\s\d.,;]{0,9})"
SYNTAX = {
    mark: re.compile(rf"([-+]?)([$€£¥]?)({DIGITS.format(mark, group + SPACES)})(?:{UNIT})?")
    for mark, group in (".,", ",.")
}
OWED = re.compile(r"\([\d.,]+\)|[\d.,]+-")  # to an accountant; to others, brackets mark a doubtful value
SPELLING = {"d": "e", "D": "e", **dict.fromkeys(",." + SPACES)}
TO_PYTHON = {mark: str.maketrans(SPELLING | {mark: "."}) for mark in ".,"}

Refusal = Callable[[int, str], ValueError]  # the error for the cell at an index, given what is wrong with it


def marks(cell: str) -> str:
    """The decimal marks with which it is a number: both for 1,234."""
    return "".join(mark for mark, syntax in SYNTAX.items() if syntax.fullmatch(cell))


def is_plain(cell: str) -> bool:
    """Whether a cell that is a number has no unit."""
    return (cell[-1].isdigit() or cell[-1] == ".") and cell.lstrip("-+")[0] not in "$€£¥"


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The first cell that only one mark suits decides."""
    return next((found for cell in cells if ("," in cell or "." in cell) and len(found := marks(cell)) == 1), None)


def to_numbers(cells: list[str], mark: str | None, points_are_usual: bool, refusal: Refusal) -> tuple[np.ndarray, str]:
    """The numbers, with NaN for missing values, and the unit that every cell but a zero has, if any."""
    joined = "".join(cells)
    if not re.search("[_.]" if mark == "," else "[_,]" if mark or points_are_usual else "[_,.]", joined):
        with contextlib.suppress(ValueError):  # the slower way, below, finds the cell
            if not np.isinf(numbers := np.array([cell.replace(",", ".") or "nan" for cell in cells], float)).any():
                return numbers, ""
    numbers = np.full(len(cells), np.nan)
    units = {}
    for index, cell in enumerate(cells):
        if not mark and ("," in cell or ("." in cell and not points_are_usual)) and marks(cell):
            raise refusal(index, "could have decimals or thousands. Give the decimal mark: --decimal , or --decimal .")
        found = SYNTAX[mark or "."].fullmatch(cell)
        if found and isfinite(number := float(found[1] + found[3].translate(TO_PYTHON[mark or "."]))):
            numbers[index] = number
            if (unit := found[2] + (found[4] or "")) or number:
                units[index] = unit
        elif not MISSING.fullmatch(cell):
            reason = f" with {mark!r} as the decimal mark" if mark and marks(cell).strip(mark) else ""
            reason += ". If it is negative, put a minus sign before it" * bool(OWED.fullmatch(cell))
            raise refusal(index, f"is not a finite number{reason}")
    usual = mode(units.values() or [""])
    for index in (index for index, unit in units.items() if unit != usual):
        raise refusal(
            index, f"is not in {usual}, as the others are" if usual else "is not a plain number like the others"
        )
    return (numbers / 100, "fractions, so 50% is 0.5") if usual == "%" else (numbers, usual)
