"""Choosing the ridge penalty of a linear classifier from the scale of the data.

The choice does not depend on the unit, the origin or a rotation of the data.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hullopt.exact.numerics.tolerances import HESSIAN_DIAGONAL_RTOL, RIDGE_RANK_RTOL

_MAX_NORM_RATIO = 30
"""Rows over this multiple of the median distance from the center do not count."""
_RIDGE_PER_VARIANCE = 2
_LEAST_SQUARES_RATIO = 5
"""Least squares needs a larger penalty than the hinge loss, since every row has a residual."""
_GRID_RATIO = math.sqrt(10)
_MIN_GRADED_VARIANCE_RATIO = 1e4


class _Regression(NamedTuple):
    """A ridge regression. Its log marginal likelihood is ``-(deviance + complexity) / 2``."""

    ridge: float
    w: np.ndarray
    deviance: float
    complexity: float


def select_ridge(
    rows: np.ndarray, signs: np.ndarray, sample_weight: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Return the penalty 1 / C, and the (d + 1,) least-squares w and b.

    The penalty is twice the mean variance per dimension, so C is 1/2 for standardized data. If the
    labels depend on directions of far less variance, the marginal likelihood of a ridge regression
    on them lowers it. `rows` are the (n, d) points, relative to their median, times `signs`.
    """
    squared_norms = np.vecdot(rows, rows)
    nonzero_norms = squared_norms[squared_norms > 0]
    middle = (len(nonzero_norms) - 1) // 2
    is_inlier = squared_norms <= _MAX_NORM_RATIO**2 * np.partition(nonzero_norms, middle)[middle]
    if not is_inlier.all() and np.ptp(signs[is_inlier]):
        rows, signs = rows[is_inlier], signs[is_inlier]
        sample_weight = None if sample_weight is None else sample_weight[is_inlier]

    counts = np.ones(len(rows)) if sample_weight is None else sample_weight
    n, d = counts.sum(), rows.shape[1]
    mean, label_mean = (counts * signs) @ rows / n, counts @ signs / n
    if sample_weight is None:
        scatter = rows.T @ rows - n * np.outer(mean, mean)
    else:  # the weighted mean may be far from the median, so expanding the squares would cancel
        centered = rows * signs[:, None]
        centered -= mean
        centered *= np.sqrt(counts)[:, None]
        scatter = centered.T @ centered
    covariances = counts @ rows - n * label_mean * mean
    label_scatter = 4 * counts[signs > 0].sum() * counts[signs < 0].sum() / n
    diagonal = scatter.diagonal().copy()
    factor = _factor_independent_columns(scatter)
    pivots = factor.diagonal() ** 2

    mean_variance = diagonal.sum() / (n * len(pivots))
    ridge = _LEAST_SQUARES_RATIO * _RIDGE_PER_VARIANCE * mean_variance

    def solve_regression(ridge: float) -> _Regression | None:
        np.fill_diagonal(scatter, (1 + HESSIAN_DIAGONAL_RTOL) * diagonal + ridge)
        factor, coefficients, info = lapack.dposv(scatter, covariances)
        if info:
            return None
        # One row's worth of residual keeps an exact fit from driving the penalty to zero.
        residual = max(label_scatter - covariances @ coefficients, 0) + label_scatter / n
        log_determinant = np.log(factor.diagonal() ** 2 / ridge).sum()
        return _Regression(ridge, coefficients, (n - 1) * math.log(residual), log_determinant)

    best = _Regression(ridge, np.zeros(d), np.inf, 0)
    while candidate := solve_regression(ridge):
        if candidate.deviance + candidate.complexity < best.deviance + best.complexity:
            best = candidate
        elif ridge < pivots.min():  # no direction remains that a lower penalty could add
            break
        ridge /= _GRID_RATIO

    # The complexity of a wide column grows with its scale, and on few rows outweighs any fit. The
    # Bayesian information criterion does not depend on the scales.
    is_graded = diagonal.max() > _MIN_GRADED_VARIANCE_RATIO * pivots.min()
    if is_graded and n > 2 * len(pivots):
        inverse_trace = np.square(np.triu(lapack.dtrtri(factor)[0])).sum()
        candidate = solve_regression(1 / (n * inverse_trace))  # far below every eigenvalue
        if candidate and candidate.deviance + len(pivots) * math.log(n) < best.deviance:
            best = candidate
    return best.ridge / _LEAST_SQUARES_RATIO, np.append(best.w, label_mean - mean @ best.w)


def _factor_independent_columns(scatter: np.ndarray) -> np.ndarray:
    """Return the Cholesky factor of a maximal set of independent columns, in its upper triangle."""
    scales = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), 1))
    factor, order, rank, _ = lapack.dpstrf(scatter / scales / scales[:, None], tol=RIDGE_RANK_RTOL)
    return factor[:rank, :rank] * scales[order[:rank] - 1]
