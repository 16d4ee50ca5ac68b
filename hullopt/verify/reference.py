"""Certified projections as the reference for an approximation, and the tolerances against them."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from hullopt.arrays import compute_safe_row_norms, split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.exact.numerics.tolerances import VERIFICATION_RTOL
from hullopt.exact.operations.halfspaces.polyhedron import PreparedPolyhedron
from hullopt.exact.operations.prepared_hull import PreparedHull, join_methods
from hullopt.parameters import check_real
from hullopt.results import Certificate
from hullopt.tables import Table

_MAX_WEIGHTS_PER_BLOCK = 2**23
_MIN_WIDE_COLUMN_RATIO = 1e3


class Tolerance(NamedTuple):
    """A user's validated `atol` and `rtol`; both are None if the default applies."""

    atol: float | None
    rtol: float | None

    @classmethod
    def validate(cls, atol: Any, rtol: Any) -> Self:
        """Check the arguments `atol` and `rtol`."""
        return cls(
            None if atol is None else check_real(atol, "atol", 0, np.inf),
            None if rtol is None else check_real(rtol, "rtol", 0, np.inf),
        )

    def compute[Values: (float, np.ndarray)](self, magnitudes: Values, defaults: Values) -> Values:
        """Return ``atol + rtol * magnitudes``, or `defaults` if neither was given."""
        if self.atol is None and self.rtol is None:
            return defaults
        return (self.atol or 0.0) + (self.rtol or 0.0) * magnitudes


class ReferenceProjection(NamedTuple):
    """Certified projections of m queries.

    Attributes
    ----------
    distances, default_tolerances : ndarray of shape (m,)
    nearest : ndarray of shape (m, d)
    certificate : Certificate
    max_distances : ndarray of shape (m,)
        The upper bounds, limited to the distance of `nearest` plus the default tolerance. Inside
        the hull, an upper bound includes the rounding error of distant rows that have no weight.
    """

    distances: np.ndarray
    nearest: np.ndarray
    certificate: Certificate[np.ndarray]
    default_tolerances: np.ndarray
    max_distances: np.ndarray

    def compute_errors(self, distances: np.ndarray) -> np.ndarray:
        """Return how far `distances` lie outside the certified bounds; negative within them."""
        return np.maximum(self.certificate.lower - distances, distances - self.max_distances)


def compute_reference(
    prepared: PreparedHull | PreparedPolyhedron, queries: Table, n_jobs: int | None
) -> ReferenceProjection:
    """Project `queries` in blocks, since the weights that set the tolerances may be dense.

    A query's default tolerance is `VERIFICATION_RTOL` of its weighted distance from the rows of its
    projection, plus the rounding error of its own entries. Wide columns that do not contribute to
    the distance are left out of both.
    """
    distances, scales = np.zeros((2, len(queries.values)))
    (nearest, spreads), certificates = np.zeros((2, *queries.values.shape)), []
    weight_count = len(prepared.points if isinstance(prepared, PreparedHull) else prepared.W)
    for block in split_into_blocks(len(distances), weight_count, _MAX_WEIGHTS_PER_BLOCK):
        with renumber_failed_row(range(block.start, block.stop)):
            projection = prepared.project(queries.select_rows(block), n_jobs=n_jobs)
        distances[block], nearest[block] = projection.distance, projection.nearest
        if isinstance(prepared, PreparedHull):
            scales[block], spreads[block] = _sum_distances(
                projection.weights, queries.values[block], prepared.points
            )
        certificates.append(projection.certificate)
    certificate = replace(
        certificates[0],
        lower=np.concatenate([each.lower for each in certificates]),
        upper=np.concatenate([each.upper for each in certificates]),
        method=join_methods(name for each in certificates for name in each.method.split(", ")),
        independent=all(each.independent for each in certificates),
    )
    eps = np.maximum(queries.eps, prepared.table.eps)
    rounding_errors = eps * np.abs(queries.values) + queries.absolute_error
    if isinstance(prepared, PreparedHull):
        column_tolerances = VERIFICATION_RTOL * spreads + rounding_errors
        is_wide = _find_wide_columns(nearest - queries.values, column_tolerances, distances)
        spreads[is_wide] = rounding_errors[is_wide] = 0
        scales = np.where(is_wide.any(axis=1), compute_safe_row_norms(spreads), scales)
    tolerances = VERIFICATION_RTOL * np.maximum(scales, distances)
    tolerances += compute_safe_row_norms(rounding_errors)
    achieved = np.maximum(distances, compute_safe_row_norms(nearest - queries.values))
    max_distances = np.minimum(certificate.upper, achieved + tolerances)
    return ReferenceProjection(distances, nearest, certificate, tolerances, max_distances)


def _find_wide_columns(
    residuals: np.ndarray, tolerances: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Return an (m, d) mask of the columns whose `tolerances` would hide a distance in others.

    They are far above those of the columns with a residual, and not negligible in `distances`.
    """
    is_significant = np.abs(residuals) > tolerances
    largest = tolerances.max(axis=1, where=is_significant, initial=0)
    limits = np.maximum(largest * _MIN_WIDE_COLUMN_RATIO, distances / _MIN_WIDE_COLUMN_RATIO)
    is_outside = is_significant.any(axis=1) & (distances > 0)
    return (tolerances > limits[:, None]) & is_outside[:, None]


def _sum_distances(
    weights: csr_array, queries: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``sum_j abs(weights[i, j]) * norm(points[j] - queries[i])`` for each query i.

    The second result, of shape (m, d), holds the same sum for each column alone.
    """
    entries, sums, column_sums = weights.tocoo(), np.zeros(len(queries)), np.zeros(queries.shape)
    for block in split_into_blocks(entries.nnz, points.shape[1]):
        rows, magnitudes = entries.row[block], np.abs(entries.data[block])
        offsets = np.abs(points[entries.col[block]] - queries[rows])
        summation = csr_array((magnitudes, (rows, np.arange(len(rows)))), (len(queries), len(rows)))
        sums += summation @ compute_safe_row_norms(offsets)
        column_sums += summation @ offsets
    return sums, column_sums
