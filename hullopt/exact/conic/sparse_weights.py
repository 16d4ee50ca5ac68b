"""Sparse weights for a point inside a hull, where an interior-point method returns dense ones."""

import numpy as np
from scipy.optimize import nnls

from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.numerics.tolerances import SPARSIFICATION_RTOL
from hullopt.exact.preprocessing.point_set import PointSet


def sparsify_weights(point_set: PointSet, checker: WeightChecker, weights: np.ndarray) -> None:
    """Replace rows of the (m, n) `weights` by feasible ones for the same point on d + 1 rows.

    By Carathéodory's theorem such weights exist for nonnegative ones, but the hull's other
    constraints may exclude them. Those rows are left as they are.
    """
    points, d = point_set.points, point_set.points.shape[1]
    is_dense = (np.count_nonzero(weights, axis=1) > d + 1) & (weights >= 0).all(axis=1)
    for row in np.flatnonzero(is_dense):
        (index,) = weights[row].nonzero()
        values = weights[row, index]
        rows = points[index] - (values @ points[index] if point_set.sums_to_one else 0)
        if point_set.sums_to_one:
            rows = np.c_[rows, np.ones(len(rows))]
        spreads = values @ np.abs(rows)
        matrix = (rows / np.where(spreads > 0, spreads, 1)).T
        try:
            sparse_values, residual = nnls(matrix, matrix @ values)
        except RuntimeError:  # its iteration limit
            continue
        candidate = np.zeros((1, len(points)))
        candidate[0, index] = sparse_values
        if residual <= SPARSIFICATION_RTOL and checker.check_weights(candidate)[0]:
            weights[row] = candidate[0]
