"""Coordinates for points that are given by their Gram matrix."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from hullopt.arrays import normalize_rows
from hullopt.errors import InputError
from hullopt.exact.kernel.definiteness import (
    KernelAccuracy,
    center_gram_matrix,
    measure_asymmetry,
    measure_spectral_error,
)
from hullopt.exact.numerics.tolerances import EMBEDDING_COORDINATE_RTOL, GRAM_ROUNDING_FACTOR
from hullopt.hulls import BoxHull, Hull
from hullopt.tables import Table

MAX_FACTORED_ROWS = 8192
_RESIDUAL_ERROR_FACTOR = 4 * GRAM_ROUNDING_FACTOR
"""Dropped pivots leave a residual up to the pivot tolerance. One four times as large is not due to
float64 arithmetic, so the kernel's own errors are measured."""
_MIN_PIVOT_GAP = 1e3
"""A last pivot this far above the error ends the rank; a decaying spectrum ends at the error."""


class Embedding(NamedTuple):
    """Coordinates whose inner products are within `entry_error` of the Gram matrix.

    Attributes
    ----------
    points : ndarray of shape (n, max(rank, 1))
    pivots : ndarray of shape (rank,)
        The rows of `points` that form a lower triangular basis.
    means : ndarray of shape (n,) or None
        The row means of the Gram matrix, if it was centered.
    constant : float
        The value added to every entry after centering.
    entry_error, spectral_error : float
        The latter is as in `KernelAccuracy`.
    """

    points: np.ndarray
    pivots: np.ndarray
    means: np.ndarray | None
    constant: float
    entry_error: float
    spectral_error: float

    @property
    def is_low_rank(self) -> bool:
        """Whether the rank is below n / 2 and followed by a gap, as for a linear kernel."""
        n, rank = self.points.shape
        last_pivot = np.abs(self.points[:, -1]).max() ** 2
        return bool(2 * rank < n and last_pivot > _MIN_PIVOT_GAP * self.entry_error)

    def drop_constant_coordinate(self) -> np.ndarray:
        """Return `points` without the direction that `constant` added, by a reflection.

        Then there are fewer columns than rows, so no solve path factors their Gram matrix again.
        """
        if self.constant == 0 or len(self.pivots) < 2:
            return self.points
        normal = self.points.mean(axis=0)
        normal[0] += np.copysign(np.linalg.norm(normal), normal[0])
        normal = normalize_rows(normal)
        return self.points[:, 1:] - np.outer(2 * self.points @ normal, normal[1:])

    def transform_queries(
        self, products: np.ndarray, squared_norms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinates of m queries, and their squared distances from the span.

        `products` are their (m, n) inner products with the points.
        """
        if self.means is not None:
            query_means, offset = products.mean(axis=1), self.means.mean() + self.constant
            squared_norms = squared_norms - 2 * query_means + offset
            products = products - self.means - (query_means - offset)[:, None]
        coordinates = np.zeros((len(products), self.points.shape[1]))
        if len(self.pivots):
            basis, right_sides = self.points[self.pivots], products[:, self.pivots].T
            coordinates = solve_triangular(basis, right_sides, lower=True, check_finite=False).T
        squared_residuals = squared_norms - np.vecdot(coordinates, coordinates)
        return np.ascontiguousarray(coordinates), squared_residuals


def compute_embedding(matrix: np.ndarray, accuracy: KernelAccuracy, *, center: bool) -> Embedding:
    """Factor the Gram `matrix`, which is overwritten, or raise if it is not a valid one."""
    max_entry = float(max(matrix.max(), -matrix.min()))
    rounding_error = accuracy.compute_rounding_error(len(matrix), max_entry)
    means, constant = None, 0.0
    if center:
        means = center_gram_matrix(matrix)
        # A constant coordinate only translates the hulls, and without it the last pivot would
        # accumulate the rounding errors of all others.
        constant = max(0.0, float(matrix.diagonal().mean()))
        matrix += constant

    spectral_error = accuracy.spectral_error
    entry_error = max(rounding_error, accuracy.input_eps * max_entry)
    tolerance = max(GRAM_ROUNDING_FACTOR * entry_error, spectral_error)
    points, pivots, residual = _factor_with_pivoting(matrix, tolerance)
    if max(residual, measure_asymmetry(matrix)) > _RESIDUAL_ERROR_FACTOR * rounding_error:
        spectral_error = measure_spectral_error(matrix, max_entry, accuracy)
        if spectral_error > tolerance:  # pivots below it amplify the errors
            points, pivots, residual = _factor_with_pivoting(matrix, spectral_error)
    return Embedding(points, pivots, means, constant, rounding_error + residual, spectral_error)


def _factor_with_pivoting(
    matrix: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the pivoted Cholesky factor, its pivots, and the largest entry of its residual."""
    factor, order, rank, _ = lapack.dpstrf(matrix, tol=tolerance, lower=True)
    if matrix.diagonal().max() <= tolerance:  # LAPACK does not test the first pivot
        rank = 0
    order -= 1
    points = np.zeros((len(matrix), max(rank, 1)))
    points[order, :rank] = np.tril(factor[:, :rank])
    others = order[rank:]
    residuals = matrix[np.ix_(others, others)] - points[others] @ points[others].T
    return points, order[:rank], float(np.abs(residuals).max(initial=0))


def create_coordinate_table(points: np.ndarray) -> Table:
    """Wrap coordinates that were computed from a Gram matrix, with their error."""
    return Table.from_array(points, EMBEDDING_COORDINATE_RTOL * np.abs(points).max())


def is_translation_equivariant(hull: Hull) -> bool:
    """Return whether the hull is known to translate with its points, which allows centering."""
    return hull.sums_to_one and (hull.unit_free or isinstance(hull, BoxHull))


def split_kernel_hull(hull: Hull) -> tuple[Hull, float]:
    """Return the hull without its dilation, and the radius. Raise for any other offset."""
    core, radius = hull.split_dilation()
    if core.has_offset:
        raise InputError(
            f"{core!r} constrains the coordinates of an offset, which a kernel's feature space "
            "does not have. Use kernel='linear', for example on Nystroem features, or Dilated."
        )
    return core, radius


def check_factorable(row_count: int) -> None:
    """Raise if a Gram matrix of `row_count` rows is too large to store and factor."""
    if row_count > MAX_FACTORED_ROWS:
        raise InputError(
            "With a kernel, a hull other than finite bounds on weights that sum to one needs the "
            f"whole Gram matrix, and {row_count} rows exceed the limit of {MAX_FACTORED_ROWS}. "
            "Use a subsample, kernel='linear' on Nystroem features, or a hull such as Reduced."
        )
