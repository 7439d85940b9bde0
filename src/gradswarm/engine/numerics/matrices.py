"""Square matrices: products, inverses and eigenvectors, all in place."""

import math

from gradswarm.engine.numerics.compiled import Floats, compiled, vectorised
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply

MOST_SWEEPS = 12
NEGLIGIBLE = 1e-11  # of the whole matrix; an entry this small is not worth a rotation


@compiled
def set_identity(matrix: Floats) -> None:
    for i in range(len(matrix)):
        fill(matrix[i], 0.0)
        matrix[i, i] = 1.0


@compiled
def copy_rows(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        copy(target[i], source[i])


@vectorised
def frobenius(matrix: Floats) -> float:
    total = 0.0
    for i in range(len(matrix)):
        total += dot(matrix[i], matrix[i])
    return math.sqrt(total)


@vectorised
def times(out: Floats, matrix: Floats, vector: Floats) -> None:
    """out = matrix · vector"""
    for i in range(len(out)):
        out[i] = dot(matrix[i], vector)


@vectorised
def combine(out: Floats, weights: Floats, matrix: Floats) -> None:
    """out = weights · matrix"""
    fill(out, 0.0)
    for i in range(len(weights)):
        add(out, weights[i], matrix[i])


@compiled
def product(out: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(out)):
        combine(out[i], left[i], right)


@vectorised
def _rotate(first: Floats, second: Floats, cos: float, sin: float) -> None:
    for i in range(len(first)):
        first[i], second[i] = cos * first[i] - sin * second[i], sin * first[i] + cos * second[i]


@compiled
def invert(inverse: Floats, matrix: Floats) -> None:
    """By Gauss-Jordan elimination with row pivoting, which destroys `matrix`."""
    set_identity(inverse)
    for i in range(len(matrix)):
        pivot = i
        for row in range(i, len(matrix)):
            if abs(matrix[row, i]) > abs(matrix[pivot, i]):
                pivot = row
        if pivot != i:
            _rotate(matrix[i], matrix[pivot], 0.0, 1.0)
            _rotate(inverse[i], inverse[pivot], 0.0, 1.0)
        multiply(inverse[i], 1.0 / matrix[i, i])
        multiply(matrix[i], 1.0 / matrix[i, i])
        for row in range(len(matrix)):
            if row != i:
                add(inverse[row], -matrix[row, i], inverse[i])
                add(matrix[row], -matrix[row, i], matrix[i])


@vectorised
def diagonalise(matrix: Floats, vectors: Floats) -> None:
    """Jacobi's method. Leaves the eigenvalues on the symmetric matrix's diagonal, and their vectors in rows."""
    set_identity(vectors)
    small = NEGLIGIBLE * frobenius(matrix)
    for _ in range(MOST_SWEEPS):
        done = True
        for p in range(len(matrix)):
            for q in range(p):
                coupling = matrix[p, q]
                if not abs(coupling) > small:
                    continue
                done = False
                ratio = (matrix[q, q] - matrix[p, p]) / (2.0 * coupling)
                tan = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1.0))
                cos = 1.0 / math.sqrt(tan * tan + 1.0)
                at_p = matrix[p, p] - tan * coupling
                at_q = matrix[q, q] + tan * coupling
                _rotate(vectors[p], vectors[q], cos, tan * cos)
                _rotate(matrix[p], matrix[q], cos, tan * cos)
                matrix[p, p] = at_p
                matrix[q, q] = at_q
                matrix[p, q] = matrix[q, p] = 0.0
                for i in range(len(matrix)):
                    matrix[i, p] = matrix[p, i]
                    matrix[i, q] = matrix[q, i]
        if done:
            return
