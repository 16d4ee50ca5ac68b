"""The numerical row space: the directions that the rounding of the entries cannot explain."""

from typing import NamedTuple, Self

import numpy as np

from hullopt.arrays import EPS, compute_row_norms
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import MIN_GRAM_EIGENVALUE_RATIO, SVD_RTOL

_MAX_UNSCALED_ERROR_RATIO = 16
_MAX_ORTHOGONALITY_ERROR = 8 * EPS
_CONDITION_REDUCTION_PER_QR = 2.0**40


class RowSpace(NamedTuple):
    """Orthonormal directions as combinations of n rows: ``basis = coefficients @ rows``.

    In a stack, whose matrices may differ in rank, the missing directions are zero rows.

    Attributes
    ----------
    basis : ndarray of shape (..., rank, d)
    coefficients : ndarray of shape (..., rank, n)
    """

    basis: np.ndarray
    coefficients: np.ndarray

    def deflate(self, vectors: np.ndarray) -> np.ndarray:
        """Return the component of each (..., m, d) vector that is orthogonal to the row space."""
        if self.basis.shape == (vectors.shape[-1],) * 2:
            return np.zeros_like(vectors)
        return vectors - (vectors @ self.basis.mT) @ self.basis

    def transform(self, matrix: np.ndarray) -> Self:
        """Return the linear combinations `matrix` of the directions."""
        return self._replace(basis=matrix @ self.basis, coefficients=matrix @ self.coefficients)


def compute_row_space(
    rows: np.ndarray,
    column_errors: np.ndarray,
    null_vectors: np.ndarray,
    rank_tol: float | None = None,
) -> RowSpace:
    """Return the row space of a matrix, or of each matrix of a stack.

    Columns are first scaled to similar errors, so a narrow column counts as much as a wide one.

    Parameters
    ----------
    rows : ndarray of shape (..., n, d)
        Scaled so that the squares of the largest entries neither overflow nor underflow.
    column_errors : ndarray of shape (..., d)
        A bound on the error of each entry of a column.
    null_vectors : ndarray of shape (k, n)
        Orthogonal combinations of the rows that are zero by construction, such as a row of ones
        for centered rows. The coefficients are orthogonal to them.
    rank_tol : float, optional
        Instead of `column_errors`, drop singular values below this fraction of the largest.
    """
    n, d = rows.shape[-2:]
    errors = column_errors[..., None, :]
    max_errors = errors.max(axis=-1, keepdims=True)
    is_fine = (errors > 0) & (errors * _MAX_UNSCALED_ERROR_RATIO < max_errors)
    scaled_rows, condition = rows, 1.0
    if rank_tol is None and is_fine.any():
        factors = round_up_to_power_of_two(max_errors / np.where(is_fine, errors, np.inf) + 0.5)
        scaled_rows, errors, condition = rows * factors, errors * factors, float(factors.max())
    coefficients, values, right = _compute_thin_svd(scaled_rows, min(n - len(null_vectors), d))

    max_values = values.max(axis=-1, keepdims=True, initial=0)
    thresholds = max(SVD_RTOL, rank_tol or 0) * max_values
    if rank_tol is None:  # the spectral norm of a random error matrix, in each direction
        thresholds = thresholds + (np.sqrt(n) + np.sqrt(d)) * compute_row_norms(right * errors)
    mask = values > thresholds
    if rows.ndim == 2 and not mask.all():
        coefficients, values, mask = coefficients[mask], values[mask], mask[mask]

    coefficients *= (mask / np.where(mask, values, 1))[..., None]
    for vector in null_vectors:
        components = (coefficients @ vector)[..., None] / (vector @ vector)
        coefficients -= components if (vector == 1).all() else components * vector
    # Recomputed from the rows, the basis is as accurate in each column as that column is.
    row_space = RowSpace(coefficients @ rows, coefficients)
    return _orthonormalize(row_space, mask, condition) if mask.size else row_space


def _compute_thin_svd(matrix: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `rank` singular triplets, with vectors as rows.

    The eigendecomposition of the smaller Gram matrix is several times as fast as an SVD, and is
    used if the matrix is well conditioned.
    """
    *stack_shape, n, d = matrix.shape
    if rank == 0:
        return np.empty((*stack_shape, 0, n)), np.empty((*stack_shape, 0)), matrix[..., :0, :]
    tall = matrix if n > d else matrix.mT
    eigenvalues, eigenvectors = np.linalg.eigh(tall.mT @ tall)
    if np.all(eigenvalues[..., -rank] > MIN_GRAM_EIGENVALUE_RATIO * eigenvalues[..., -1]):
        values, short = np.sqrt(eigenvalues[..., -rank:]), eigenvectors[..., -rank:].mT
        long = (short / values[..., None]) @ tall.mT
    else:
        columns, values, short = np.linalg.svd(tall, full_matrices=False)
        long, values, short = columns.mT[..., :rank, :], values[..., :rank], short[..., :rank, :]
    return (long, values, short) if n > d else (short, values, long)


def _orthonormalize(row_space: RowSpace, mask: np.ndarray, condition: float) -> RowSpace:
    """Orthonormalize a basis with the given condition number, by triangular transformations.

    These combine entries of one column only, so narrow columns keep their relative accuracy.
    """
    identity = np.eye(mask.shape[-1])
    while condition > 1:
        max_entries = np.abs(row_space.basis).max(axis=-1)
        row_space = row_space.transform(identity / np.where(mask, max_entries, 1)[..., None])
        factor = np.linalg.qr(row_space.basis.mT, mode="r")
        diagonal = np.einsum("...ii->...i", factor)
        diagonal[np.abs(diagonal) < 1 / _CONDITION_REDUCTION_PER_QR] = (
            1 / _CONDITION_REDUCTION_PER_QR
        )
        row_space = row_space.transform(np.linalg.inv(factor).mT)
        condition /= _CONDITION_REDUCTION_PER_QR
    gram = row_space.basis @ row_space.basis.mT + identity * ~mask[..., None]
    if np.abs(gram - identity).max() <= _MAX_ORTHOGONALITY_ERROR:
        return row_space
    return row_space.transform(np.linalg.inv(np.linalg.cholesky(gram, upper=True)).mT)
