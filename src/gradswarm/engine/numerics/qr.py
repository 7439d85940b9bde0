"""The triangle of a QR factorisation. Matrices are stored one column to a row."""

import math

from gradswarm.engine.numerics.compiled import Flags, Floats, compiled
from gradswarm.engine.numerics.vectors import add, dot, fill


@compiled
def triangularise(columns: Floats, used: Flags, factor: Floats) -> None:
    """QR by modified Gram-Schmidt, which overwrites `columns`. Those that are not `used` count as zero."""
    for i in range(len(columns)):
        fill(factor[i], 0.0)
    for i in range(len(columns)):
        square = dot(columns[i], columns[i]) if used[i] else 0.0
        if square > 0.0:
            factor[i, i] = math.sqrt(square)
            for j in range(i + 1, len(columns)):
                if used[j]:
                    overlap = dot(columns[i], columns[j])
                    factor[j, i] = overlap / factor[i, i]
                    add(columns[j], -overlap / square, columns[i])
