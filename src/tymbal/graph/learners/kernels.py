"""The arithmetic of kernel ridge regression."""

from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

_Array = NDArray[np.float32]
_JITTER = 1e-3


def principal_axes(points: _Array) -> _Array:
    """An orthonormal basis of the span of the rows, as columns, by falling singular value."""
    wide = len(points) < points.shape[1]
    precise = points.astype(np.float64)
    values, vectors = np.linalg.eigh(precise @ precise.T if wide else precise.T @ precise)
    kept = np.flatnonzero(values >= 1e-10 * values[-1])[::-1]
    axes = precise.T @ vectors[:, kept] / np.sqrt(np.maximum(values[kept], 1e-30)) if wide else vectors[:, kept]
    return axes.astype(np.float32)


def inverse_deviations(features: NDArray[Any]) -> _Array:
    """The factors that standardise each column, kept small for those that hardly vary."""
    deviation = features.std(axis=0, dtype=np.float32)
    return 1 / (deviation + 1e-2 * deviation.mean() + 1e-6)


def solve_ridge(kernel: _Array, targets: _Array, penalties: _Array, folds: NDArray[np.intp]) -> tuple[_Array, _Array]:
    """Kernel ridge regression, with the scores that each fold gets when its own labels are left out.

    Parameters
    ----------
    kernel : (rows, landmarks) array
        Its first rows are the landmarks themselves. It is overwritten.
    penalties : (rows,) array
        The ridge penalty, divided by each row's weight.

    Returns
    -------
    coefficients : (landmarks, classes) array
    held_out : (rows, classes) array
    """
    solve = _solve_exactly if len(kernel) == kernel.shape[1] else _solve_low_rank
    return solve(kernel, targets, penalties, folds)


def _solve_exactly(
    kernel: _Array, targets: _Array, penalties: _Array, folds: NDArray[np.intp]
) -> tuple[_Array, _Array]:
    """One inverse gives every fold's held-out residuals."""
    root = _root(_plus_diagonal(kernel.T, penalties))
    coefficients = scipy.linalg.cho_solve((root, True), targets, check_finite=False)
    undone, _ = scipy.linalg.lapack.strtri(root, lower=True, overwrite_c=True)
    held_out = targets.copy()
    for fold in np.unique(folds):
        columns = undone[:, folds == fold]
        held_out[folds == fold] -= _solve_positive(_gram(columns), coefficients[folds == fold])
    return coefficients, held_out


def _solve_low_rank(
    kernel: _Array, targets: _Array, penalties: _Array, folds: NDArray[np.intp]
) -> tuple[_Array, _Array]:
    """By the Nyström method, in time and memory linear in the rows."""
    rank = kernel.shape[1]
    root = _root(_plus_diagonal(kernel[:rank].copy().T, _JITTER))
    features = scipy.linalg.solve_triangular(root, kernel.T, lower=True, overwrite_b=True, check_finite=False).T
    blocks, scales = [folds == fold for fold in np.unique(folds)], penalties[:, None] ** -0.5
    features *= scales
    grams, moments = [], []
    for block in blocks:
        grams.append(_gram(own := features[block]))
        moments.append(own.T @ (targets * scales)[block])
    gram, moment = sum(grams[1:], grams[0].copy("F")), np.sum(moments, axis=0)
    held_out = np.empty_like(targets)
    for block, own_gram, own_moment in zip(blocks, grams, moments, strict=True):
        others = _plus_diagonal(np.subtract(gram, own_gram, out=own_gram), 1)
        held_out[block] = features[block] @ _solve_positive(others, moment - own_moment) / scales[block]
    weights = _solve_positive(_plus_diagonal(gram, 1), moment)
    return scipy.linalg.solve_triangular(root, weights, lower=True, trans="T", check_finite=False), held_out


def _gram(rows: _Array) -> _Array:
    """The lower triangle of `rows.T @ rows`. NumPy would spend a third as long again on filling the other."""
    by_column = rows.flags.f_contiguous
    return scipy.linalg.blas.ssyrk(1, rows if by_column else rows.T, trans=by_column, lower=True)


def _plus_diagonal(matrix: _Array, amounts: _Array | float) -> _Array:
    matrix[np.diag_indices_from(matrix)] += amounts
    return matrix


def _root(matrix: _Array) -> _Array:
    """The Cholesky factor, from the lower triangle of a matrix, which is overwritten."""
    return scipy.linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)


def _solve_positive(matrix: _Array, values: _Array) -> _Array:
    return scipy.linalg.cho_solve((_root(matrix), True), values, check_finite=False)
