"""Small positive definite systems, solved in place."""

import math

from gradswarm.engine.numerics.compiled import Floats, vectorised
from gradswarm.engine.numerics.vectors import add, dot


@vectorised
def factorise(matrix: Floats, size: int) -> bool:
    """Replaces the lower triangle of the leading block with its Cholesky factor. False if it is not definite."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] - dot(matrix[i, :j], matrix[j, :j])
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            elif 0.0 < rest < math.inf:
                matrix[i, i] = math.sqrt(rest)
            else:
                return False
    return True


@vectorised
def solve(factor: Floats, vector: Floats) -> None:
    """Replaces `vector` with the solution of the system that `factorise` left in `factor`."""
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(factor[i, :i], vector[:i])) / factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= factor[i, i]
        add(vector[:i], -vector[i], factor[i])
