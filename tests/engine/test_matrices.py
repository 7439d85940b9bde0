import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradswarm.engine.numerics.matrices import diagonalise, invert


@pytest.mark.parametrize("size", [1, 2, 7])
def test_an_inverse_and_eigenvectors_agree_with_numpy(size):
    matrix = np.random.default_rng(size).normal(size=(size, size))
    found = np.zeros_like(matrix)
    invert(found, matrix.copy())
    assert_allclose(found, np.linalg.inv(matrix), atol=1e-10)

    symmetric = matrix + matrix.T
    diagonal = symmetric.copy()
    diagonalise(diagonal, found)
    assert_allclose(np.sort(diagonal.diagonal()), np.linalg.eigvalsh(symmetric), atol=1e-9)
    assert_allclose(found.T * diagonal.diagonal() @ found, symmetric, atol=1e-9)
