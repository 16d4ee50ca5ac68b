"""The enclosing ellipsoid of minimum volume, within the affine hull of the points."""

import numpy as np
from scipy.linalg import qr

from hullopt.arrays import EPS, check_memory_limit, compute_row_norms
from hullopt.exact.algorithms.ellipsoid_interior_point import (
    compute_whitening,
    solve_ellipsoid_dual,
)
from hullopt.exact.numerics.tolerances import ELLIPSOID_GAP_RTOL, MAX_ELLIPSOID_CONDITION
from hullopt.exact.preprocessing.affine_span import AffineSpan, compute_affine_span
from hullopt.exact.solution import make_certification_error
from hullopt.hulls import Convex
from hullopt.hulls.arguments import Points, read_hull
from hullopt.parallel import limit_blas_threads
from hullopt.results import Certificate, Ellipsoid


def enclosing_ellipsoid(points: Points) -> Ellipsoid:
    r"""Find the ellipsoid of minimum volume that contains every point, with a certificate.

    .. math::

        \text{maximize } \log\det S \quad \text{subject to} \quad
        (x_i - c)^\top S (x_i - c) \le 1.

    If the affine hull of the points has a dimension r < d, the ellipsoid lies within it and has
    minimum r-dimensional volume. Then ``shape`` has rank r, and ``certificate.ranks`` is ``(r,)``.

    Parameters
    ----------
    points : array-like of shape (n, d)

    Returns
    -------
    Ellipsoid

    Examples
    --------
    >>> import hullopt as ho
    >>> ellipsoid = ho.enclosing_ellipsoid([[2, 0], [-2, 0], [0, 1], [0, -1]])
    >>> ellipsoid.shape.diagonal().round(9)
    array([0.25, 1.  ])
    >>> segment = ho.enclosing_ellipsoid([[0, 0], [3, 4], [6, 8]])
    >>> segment.certificate.ranks, round(segment.certificate.upper, 6)
    ((1,), 5.0)
    """
    table = read_hull(points, Convex()).table
    with limit_blas_threads():
        return solve_ellipsoid(compute_affine_span(table))


def solve_ellipsoid(span: AffineSpan) -> Ellipsoid:
    """Return the ellipsoid of the points that `span` was computed from."""
    (n, d), rank = span.rows.shape, span.rank
    if rank == 0:
        certificate = Certificate(0.0, 0.0, "Newton", ranks=(0,))
        return Ellipsoid(span.center, np.zeros((d, 0)), span.center_weights, certificate)
    check_memory_limit(
        8 * min(n, rank * (rank + 3)) ** 2,
        f"The ellipsoid of n_points={n} in {rank} dimensions",
        "Reduce the number of features.",
    )
    centered = span.rows * span.row_scales[:, None]
    mean = centered.mean(axis=0)
    centered -= mean
    whitening, log_det, condition = _compute_span_whitening(centered, span)
    rows = centered @ whitening
    weights = np.full(n, 1 / n)  # optimal for a simplex, by symmetry
    if n > rank + 1:
        lifted = np.column_stack([rows, np.full(n, n**-0.5)])
        weights = solve_ellipsoid_dual(lifted, ELLIPSOID_GAP_RTOL / 2)

    # Any weights bound the volume from below by that of their covariance ellipsoid, times √rank.
    rows -= weights @ rows
    to_ball = compute_whitening(rows, weights)
    max_norm = compute_row_norms(rows @ to_ball).max()
    log_det += np.log(to_ball.diagonal()).sum()
    rounding_error = EPS * (64 + 4 * condition + 4 * abs(log_det) / rank)
    unit_radius = span.unit * np.exp(-log_det / rank)
    lower = float(unit_radius * np.sqrt(rank) * max(0, 1 - rounding_error))
    upper = float(unit_radius * max_norm * (1 + rounding_error))
    if not max_norm <= np.sqrt(rank) * (1 + ELLIPSOID_GAP_RTOL):
        remedy = "Remove nearly equal rows from points."
        raise make_certification_error("mean radius of the ellipsoid", lower, upper, remedy)

    center = span.center + span.unit * (span.offset + mean + weights @ centered)
    transform = whitening @ to_ball / (max_norm * span.unit)
    return Ellipsoid(center, transform, weights, Certificate(lower, upper, "Newton", ranks=(rank,)))


def _compute_span_whitening(
    centered: np.ndarray, span: AffineSpan
) -> tuple[np.ndarray, float, float]:
    """Return a (d, rank) map to orthonormal columns, its log-determinant and its condition.

    The problem is affine invariant. The condition number excludes the scales of the columns.
    """
    basis = _compute_graded_basis(span) if span.rank < centered.shape[1] else None
    coordinates = centered if basis is None else centered @ basis
    widths = np.abs(coordinates).max(axis=0)
    factor = np.linalg.qr(coordinates / widths, mode="r")
    condition = np.linalg.cond(factor)
    if not condition < MAX_ELLIPSOID_CONDITION:
        remedy = "Some rows are too distant from the others; remove or clip them."
        raise make_certification_error("mean radius of the ellipsoid", 0, np.inf, remedy)
    whitening = np.linalg.inv(factor) / widths[:, None]
    log_det = -np.log(np.abs(factor.diagonal()) * widths).sum()
    if basis is None:
        return whitening, log_det, condition
    whitening = basis @ whitening
    cancellation = (np.abs(centered).max(axis=0) @ np.abs(whitening)).max()
    return whitening, log_det, max(condition, cancellation)


def _compute_graded_basis(span: AffineSpan) -> np.ndarray:
    """Return a (d, rank) orthonormal basis whose narrow directions ignore the wide columns.

    Householder QR with sorted rows and pivoted columns is accurate relative to each row.
    """
    errors = np.where(span.column_errors > 0, span.column_errors, 1)
    left = qr(span.rows / errors, mode="economic", pivoting=True)[0][:, : span.rank]
    directions = span.rows.T @ left
    order = np.argsort(-np.abs(directions).max(axis=1))
    basis = np.empty_like(directions)
    basis[order] = qr(directions[order], mode="economic", pivoting=True)[0]
    return basis
