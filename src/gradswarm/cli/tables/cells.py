"""Numbers as people write them in tables: decimal points or commas, marks between thousands, percentages."""

import contextlib
import re
from collections.abc import Callable, Iterable
from math import isfinite

import numpy as np

SPACES = " \u00a0\u202f\u2009'’"  # these separate thousands under either decimal mark
SPREADSHEET_ERROR = r"#(?:N/A|NV|[A-Z/0]+[!?])"
MISSING = re.compile(rf"|nan|nat|na|n/a|null|none|\?|[-–—]+|{SPREADSHEET_ERROR}", re.IGNORECASE)
NUMBER = r"[-+−]?(?:(?:\d+|[1-9]\d?\d?(?:[{1}]\d\d\d)+)(?:[{0}]\d+|\.)?|[{0}]\d+)(?:[eEdD][-+−]?\d+|[ \u00a0\u202f]?%)?"
SYNTAX = {mark: re.compile(NUMBER.format(mark, group + SPACES)) for mark, group in (".,", ",.")}
SPELLING = {"−": "-", "d": "e", "D": "e", "%": "e-2", **dict.fromkeys(",." + SPACES)}
TO_PYTHON = {mark: str.maketrans(SPELLING | {mark: "."}) for mark in ".,"}

Refusal = Callable[[int, str], ValueError]  # the error for the cell at an index, given what is wrong with it


def marks(cell: str) -> str:
    """The decimal marks with which it is a number: both for 1,234."""
    return "".join(mark for mark, syntax in SYNTAX.items() if syntax.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The first cell that only one mark suits decides."""
    return next((found for cell in cells if ("," in cell or "." in cell) and len(found := marks(cell)) == 1), None)


def to_numbers(cells: list[str], mark: str | None, points_are_usual: bool, refusal: Refusal) -> tuple[np.ndarray, str]:
    """The numbers, with NaN for missing values, and a word on their unit if they are percentages."""
    joined = "".join(cells)
    if not re.search("[_.]" if mark == "," else "[_,]" if mark or points_are_usual else "[_,.]", joined):
        with contextlib.suppress(ValueError):  # the slower way, below, finds the cell
            if not np.isinf(numbers := np.array([cell.replace(",", ".") or "nan" for cell in cells], float)).any():
                return numbers, ""
    percent = "%" in joined
    numbers = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if not mark and ("," in cell or ("." in cell and not points_are_usual)) and marks(cell):
            raise refusal(index, "could have decimals or thousands. Give the decimal mark: --decimal , or --decimal .")
        if SYNTAX[mark or "."].fullmatch(cell) and isfinite(number := float(cell.translate(TO_PYTHON[mark or "."]))):
            if percent and number and "%" not in cell:
                raise refusal(index, "has no % sign, and others have")
            numbers[index] = number
        elif not MISSING.fullmatch(cell):
            reason = f" with {mark!r} as the decimal mark" if mark and marks(cell).strip(mark) else ""
            raise refusal(index, f"is not a finite number{reason}")
    return numbers, "fractions, so 50% is 0.5" if percent else ""
