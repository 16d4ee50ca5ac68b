"""Affine coordinates in which a convex hull is well rounded, and contains a known ball.

Membership and the set of vertices are invariant under an invertible affine map.
"""

from typing import NamedTuple

import numpy as np

from hullopt.arrays import compute_row_norms, compute_safe_row_norms
from hullopt.exact.numerics.scaling import MIN_SCALE, compute_nonzero_quantile, sample_rows
from hullopt.exact.numerics.tolerances import (
    INTERIOR_ERROR_FACTOR,
    MAX_WHITENED_ROUNDING_ERROR,
    MIN_INTERIOR_MARGIN,
    MIN_WHITENED_EIGENVALUE_RATIO,
    compute_inner_product_rtol,
)

INSIDE, OUTSIDE, UNDECIDED = 0, 1, 2
"""The labels of a point in the interior of a hull, beyond its tolerance, and near its boundary."""

MAX_INTERIOR_MARGIN = 0.1
"""A wider margin would leave most of the volume undecided."""
_MIN_SAMPLE_SIZE = 512
_SAMPLED_ROWS_PER_COLUMN = 8
_MAX_SAMPLED_ENTRY = 16
_MIN_SCALE_PER_EXTENT = 1e-100


class Whitening(NamedTuple):
    """The map ``z = (x - center) @ matrix`` from d columns to r coordinates.

    Attributes
    ----------
    center : ndarray of shape (d,)
    matrix : ndarray of shape (d, r)
    inner_radius : float
        The hull of the whitened rows contains the ball of this radius about the origin.
    margin : float
        A point z is interior, despite rounding, if ``(1 + margin) * z`` is within
        ``margin * inner_radius / 2`` of the hull.
    is_exact : bool
        Whether that also holds in the original columns. If not, the map is only a projection.
    """

    center: np.ndarray
    matrix: np.ndarray
    inner_radius: float
    margin: float
    is_exact: bool

    def transform(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, r) coordinates of the (n, d) `points`."""
        return (points - self.center) @ self.matrix

    @property
    def column_gains(self) -> np.ndarray:
        """The (d,) distances by which a unit change of each column moves a whitened point."""
        return compute_safe_row_norms(self.matrix)


def compute_whitening(points: np.ndarray, extents: np.ndarray, eps: np.ndarray) -> Whitening:
    """Whiten the (n, d) `points`, from a sample of the rows if that spans all varying columns.

    `extents` bounds each column's distance from its mean, and `eps` is the epsilon of its type.
    """
    step = len(points) // max(_MIN_SAMPLE_SIZE, _SAMPLED_ROWS_PER_COLUMN * points.shape[1])
    if step > 1 and (whitening := _whiten_sample(points[:: step | 1], extents, eps)).is_exact:
        return whitening
    return _whiten_sample(points, extents, eps)


def _whiten_sample(sample: np.ndarray, extents: np.ndarray, eps: np.ndarray) -> Whitening:
    subsample = sample_rows(sample)
    origin, scales = _estimate_origin_and_scales(subsample, extents)
    rows = (sample - origin) / scales
    # Distant rows move toward a row of the bulk, so they stay in the hull and hide no direction.
    rows /= np.maximum(1, np.abs(rows).max(axis=1, keepdims=True) / _MAX_SAMPLED_ENTRY)
    center = origin + rows.mean(axis=0) * scales
    rows -= (center - origin) / scales

    matrix = _compute_inverse_root(rows - rows.mean(axis=0)) * (extents > 0)[:, None]
    rounding_errors = (eps * (np.abs(center) / scales + 1)) @ np.abs(matrix)
    matrix = matrix[:, rounding_errors < MAX_WHITENED_ROUNDING_ERROR]
    whitened = rows @ matrix
    # Values in [-R, h] with mean zero have a variance of at most R h; here it is about one.
    inner_radius = 0.5 / max(1, compute_row_norms(whitened).max())
    inner_radius -= np.linalg.norm(whitened.mean(axis=0))

    error = compute_inner_product_rtol(len(scales)) * (extents / scales) @ compute_row_norms(matrix)
    error *= INTERIOR_ERROR_FACTOR
    has_margin = error < MAX_INTERIOR_MARGIN * inner_radius
    margin = max(MIN_INTERIOR_MARGIN, error / inner_radius if has_margin else 0)
    is_exact = bool(has_margin and matrix.shape[1] == np.count_nonzero(extents) > 0)
    return Whitening(center, matrix / scales[:, None], float(inner_radius), float(margin), is_exact)


def _estimate_origin_and_scales(
    subsample: np.ndarray, extents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of `subsample` nearest to its median, and each column's typical spread."""
    deviations = subsample - np.sort(subsample, axis=0)[(len(subsample) - 1) // 2]
    spreads = compute_nonzero_quantile(deviations, 0.5)
    scales = np.maximum(np.where(spreads > 0, spreads, extents), _MIN_SCALE_PER_EXTENT * extents)
    scales = np.where(extents > 0, np.maximum(scales, MIN_SCALE), 1)
    return subsample[np.abs(deviations / scales).max(axis=1).argmin()], scales


def _compute_inverse_root(rows: np.ndarray) -> np.ndarray:
    """Return the (d, r) matrix that gives the centered (n, d) `rows` an identity covariance."""
    n, d = rows.shape
    values, vectors = np.linalg.eigh(rows.T @ rows if d <= n else rows @ rows.T)
    is_kept = values > MIN_WHITENED_EIGENVALUE_RATIO * values[-1]
    values, vectors = values[is_kept], vectors[:, is_kept]
    return np.sqrt(n) * (vectors / np.sqrt(values) if d <= n else rows.T @ vectors / values)
