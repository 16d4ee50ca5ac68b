"""Telling the negative eigenvalues that rounding causes from those of an invalid kernel."""

from typing import NamedTuple, NoReturn

import numpy as np
from scipy.linalg import eigvalsh, lapack

from hullopt.arrays import EPS, split_into_blocks
from hullopt.errors import InputError
from hullopt.exact.numerics.tolerances import (
    GRAM_DECIMAL_RTOL,
    GRAM_ENTRY_RTOL,
    GRAM_ROUNDING_FACTOR,
)

_CENTERING_ERROR_FACTOR = 4
"""A centered entry sums four terms: the entry, two row means and the overall mean."""

_SHIFT_GROWTH_FACTOR = 4
_MAX_ROWS_FOR_EIGENVALUE = 3000
_TILE_SIZE = 256


class KernelAccuracy(NamedTuple):
    """What is known about the errors of a kernel's values.

    Attributes
    ----------
    name : str
        The kernel's name, for error messages.
    eps : float
        The error of computing and summing entries, relative to the norms of their two points.
    input_eps : float
        The machine epsilon of the type that the values came in.
    decimal_error : float
        Half the last decimal, if the values were rounded to a fixed number of decimals.
    spectral_error : float
        A measured bound on the spectral norm of the values' own errors.
    is_verified : bool
        Whether the whole Gram matrix is known to be positive semidefinite up to these errors.
    """

    name: str
    eps: float
    input_eps: float = EPS
    decimal_error: float = 0.0
    spectral_error: float = 0.0
    is_verified: bool = True

    def compute_rounding_error(self, n: int, max_entry: float) -> float:
        """Bound the error of an entry after centering and factoring an (n, n) matrix."""
        return float((_CENTERING_ERROR_FACTOR * self.eps + EPS * np.sqrt(n)) * max_entry)

    def compute_eigenvalue_tolerance(self, n: int, max_entry: float) -> float:
        """Return the magnitude of the most negative eigenvalue that rounding can explain.

        Independent errors of at most e in each entry have a spectral norm below ``2 e √n``.
        """
        decimal_error = min(self.decimal_error, GRAM_DECIMAL_RTOL * max_entry)
        entry_error = max(max(GRAM_ENTRY_RTOL, self.input_eps) * max_entry, decimal_error)
        return float(2 * entry_error * np.sqrt(n))

    def raise_invalid(self, defect: str) -> NoReturn:
        """Raise the error for a Gram matrix with the given `defect`."""
        raise InputError(
            f"The Gram matrix of the kernel {self.name} {defect}, so it defines no feature space. "
            "Use a valid kernel, such as kernel='rbf'."
        )

    def raise_indefinite(self, eigenvalue: float) -> NoReturn:
        """Raise the error for a Gram matrix with an eigenvalue of at most `eigenvalue`."""
        self.raise_invalid(
            f"is not positive semidefinite (it has an eigenvalue of {eigenvalue:.3g} or less)"
        )


def center_gram_matrix(matrix: np.ndarray) -> np.ndarray:
    """Move the origin to the mean of the points, in place; return the previous row means."""
    means = matrix.mean(axis=1)
    matrix -= means
    matrix -= means[:, None] - means.mean()
    return means


def measure_asymmetry(matrix: np.ndarray) -> float:
    """Return the largest entry of ``abs(matrix - matrix.T)``, in tiles that fit the CPU cache."""
    blocks = split_into_blocks(len(matrix), 1, _TILE_SIZE)
    return max(
        float(np.abs(matrix[rows, columns] - matrix[columns, rows].T).max())
        for index, rows in enumerate(blocks)
        for columns in blocks[index:]
    )


def measure_spectral_error(matrix: np.ndarray, max_entry: float, accuracy: KernelAccuracy) -> float:
    """Return a shift of the diagonal that makes `matrix` positive definite, or raise.

    It is zero if float64 arithmetic explains the shift. Rounding errors have eigenvalues of both
    signs, so the shift also estimates their spectral norm. `max_entry` is from before centering.
    """
    n = len(matrix)
    tolerance = accuracy.compute_eigenvalue_tolerance(n, max_entry)
    asymmetry = measure_asymmetry(matrix)
    if asymmetry > tolerance:
        accuracy.raise_invalid(f"is not symmetric (mirrored entries differ by {asymmetry:.3g})")
    min_shift = GRAM_ROUNDING_FACTOR * accuracy.compute_rounding_error(n, max_entry)
    shift, buffer = max(min_shift, asymmetry, accuracy.spectral_error / 2), np.empty_like(matrix)
    while max_entry > 0 and not _is_positive_definite(matrix, shift, buffer):
        if shift >= tolerance:
            if n <= _MAX_ROWS_FOR_EIGENVALUE:
                shift = -eigvalsh(matrix, subset_by_index=(0, 0))[0]
            accuracy.raise_indefinite(-shift)
        shift = min(_SHIFT_GROWTH_FACTOR * shift, tolerance)
    return 2 * shift if shift > min_shift else 0.0


def _is_positive_definite(matrix: np.ndarray, shift: float, buffer: np.ndarray) -> bool:
    buffer[:] = matrix
    buffer.flat[:: len(matrix) + 1] += shift
    return lapack.dpotrf(buffer.T, lower=True, clean=False, overwrite_a=True)[1] == 0
