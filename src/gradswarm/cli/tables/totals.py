"""Rows that sum up other rows: known by their label, or else by their values."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gradswarm.cli.tables.rows import Layout

LABEL = re.compile(  # those in the group could also be a sample's name, so they count only next to another
    r'[\s,;"]*+(?:(?:\w+ ?)?totals?|sum|mean|average|avg|median|std?\.? ?dev|summe|gesamt|mittelwert|somme|moyenne'
    r'|suma|totale|totaal|(min|max|count|n|sd|std|sem|cv))(?: \([^)]*\))?[.:]?"?(?=[,;\t "]+[-+]?\.?\d)',
    re.IGNORECASE,
)


def remove_totals(lines: list[str], header: int, layout: Layout) -> list[int]:
    """Empties the rows labelled as totals, and returns their numbers. A label that recurs may be a category."""
    labels = {row: found for row, line in enumerate(lines) if not "0" <= line < ":" and (found := LABEL.match(line))}
    counts = Counter(label[0] for label in labels.values())
    once = {row for row in labels if counts[labels[row][0]] == 1 and row > header and layout.is_row(lines[row], True)}
    totals: list[int] = []
    for row in sorted(once):
        doubtful = labels[row][1]
        if not doubtful or row - 1 in totals[-1:] or (row + 1 in once and len(doubtful) > 2):
            totals.append(row)
            lines[row] = ""
    return totals


def find_total(values: np.ndarray, rows: Sequence[str]) -> int | None:
    """The first row that is the sum or the mean of all above it, and that is either labelled so or the last."""
    sums = values.cumsum(axis=1)[:, 1:-1]
    later = values[:, 2:]
    leaps = (abs(later) > 2.1 * abs(values[:, 1:-1])).any(axis=0)  # values that merely double are near their sum too
    summed = np.isclose(later, sums, rtol=1e-3, atol=0).all(axis=0)
    averaged = (abs(later - sums / np.arange(2, len(rows))) < 5e-3 * values.std(axis=1, keepdims=True)).all(axis=0)
    for row in (np.flatnonzero(summed | averaged) + 2).tolist():
        if LABEL.match(rows[row]) or (row == len(rows) - 1 > 2 and (averaged | leaps)[-1]):
            return row
    return None
