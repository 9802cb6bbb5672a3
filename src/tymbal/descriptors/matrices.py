"""Functions of symmetric positive definite matrices."""

from collections.abc import Callable

import numpy as np

from tymbal.descriptors.grey import Floats


def matrix_function(matrix: Floats, function: Callable[[Floats], Floats], floor: float) -> Floats:
    """Apply a function to the eigenvalues, lifting any that rounding has pushed below `floor`.

    >>> matrix_function(np.diag([4.0, 9.0]), np.sqrt, 0.0).tolist()
    [[2.0, 0.0], [0.0, 3.0]]
    """
    values, vectors = np.linalg.eigh(matrix)
    return vectors * function(np.maximum(values, floor)) @ vectors.T


def log_vector(matrix: Floats, floor: float) -> Floats:
    """The logarithm's upper triangle, row by row, with off-diagonals times root 2 to keep distances.

    >>> log_vector(np.diag([1.0, np.e]), 1e-6).tolist()
    [0.0, 0.0, 1.0]
    """
    rows, columns = np.triu_indices(len(matrix))
    return matrix_function(matrix, np.log, floor)[rows, columns] * np.where(rows == columns, 1, np.sqrt(2))
