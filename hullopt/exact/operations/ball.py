"""The smallest enclosing ball of points given by their coordinates."""

import numpy as np
from scipy.spatial.distance import cdist

from hullopt.arrays import EPS
from hullopt.capped_simplex import maximize_over_capped_simplex
from hullopt.errors import unwrap_keyboard_interrupt
from hullopt.exact.algorithms.ball_active_set import bound_ball_objective, solve_ball_dual
from hullopt.exact.numerics.distances import compute_distances_from
from hullopt.exact.numerics.scaling import round_up_to_power_of_two, shift_and_scale
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.numerics.tolerances import (
    BOX_GAP_RTOL,
    PREPROCESSING_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.exact.solution import make_certification_error
from hullopt.hulls import Convex
from hullopt.hulls.arguments import Points, read_hull
from hullopt.hulls.bounds import Bound
from hullopt.parameters import check_real
from hullopt.results import Ball, Certificate
from hullopt.tables import Table

_ORIGIN_SAMPLE_SIZE = 512
_MIN_WORKING_SET_SIZE = 200
_MIN_ROWS_FOR_WORKING_SET = 2000


def enclosing_ball(points: Points, outlier_fraction: float = 0) -> Ball:
    r"""Find the smallest ball that contains all but a fraction :math:`\nu` of the points.

    .. math::

        \text{minimize } R^2 + \frac{1}{\nu n} \sum_i \max(0, \|x_i - c\|^2 - R^2).

    With :math:`\nu > 0` this is support vector data description (SVDD).

    Parameters
    ----------
    points : array-like of shape (n, d)
    outlier_fraction : float
        :math:`\nu`, in [0, 1]. At most :math:`\nu n` points lie outside the ball.

    Returns
    -------
    Ball

    Examples
    --------
    >>> import hullopt as ho
    >>> ball = ho.enclosing_ball([[0, 0], [4, 0], [2, 1]])
    >>> float(ball.center[0].round(12)), round(ball.radius, 12)
    (2.0, 2.0)
    """
    table = read_hull(points, Convex()).table
    n = len(table.values)
    outlier_count = check_real(outlier_fraction, "outlier_fraction", 0, 1) * n
    return solve_ball(table, 1 / max(1, outlier_count), min(int(outlier_count), n - 1))


def solve_ball(table: Table, cap: Bound, outlier_count: int = 0) -> Ball:
    """Return the ball whose dual weights are at most `cap`, which may have one entry per row.

    Its radius is the distance of the farthest row after the `outlier_count` farthest. It is solved
    on a working set, which starts with the rows farthest from the mean.
    """
    points, (n, d) = table.values, table.values.shape
    with unwrap_keyboard_interrupt():
        sample = np.ascontiguousarray(points[:: 1 + n // _ORIGIN_SAMPLE_SIZE])
        origin = PointSet(Table.from_array(sample), Convex()).center
        norms = compute_distances_from(origin, points)
        size = float(norms.max())
        scale = float(round_up_to_power_of_two(size))
        rounding_error = (compute_inner_product_rtol(d) + PREPROCESSING_RTOL) * size
        index = _select_working_set(norms, cap, d, outlier_count)
        while True:
            rows = np.empty((len(index), d))
            shift_and_scale(points if len(index) == n else points[index], origin, 1 / scale, rows)
            caps = cap[index] if isinstance(cap, np.ndarray) else cap
            weights = solve_ball_dual(rows, np.einsum("ij,ij->i", rows, rows), caps)
            offset = compute_weighted_sums(weights[None], rows[None])
            (squared_distances,) = cdist(offset, rows, "sqeuclidean")
            rank = len(index) - 1 - outlier_count
            radius = float(np.partition(squared_distances, rank)[rank]) ** 0.5 * scale
            center = origin + offset[0] * scale
            if len(index) == n:
                break
            # A row nearer to the center than this changes neither the radius nor the bounds.
            interior = min(radius, squared_distances[weights > 0].min() ** 0.5 * scale)
            interior -= 2 * rounding_error + EPS * np.abs(center).sum()
            is_needed = compute_distances_from(center, points) >= interior
            is_needed[index] = True
            if np.count_nonzero(is_needed) == len(index):
                break
            (index,) = is_needed.nonzero()

    lower, upper = bound_ball_objective(weights, squared_distances, caps)
    lower, upper = max(0.0, lower * scale - rounding_error), upper * scale + rounding_error
    if not upper - lower <= BOX_GAP_RTOL * size:
        remedy = "Remove nearly equal rows from points."
        raise make_certification_error("root of the ball's objective", lower, upper, remedy)
    all_weights = np.zeros(n)
    all_weights[index] = weights
    return Ball(center, radius, all_weights, Certificate(lower, upper, "active set"))


def _select_working_set(norms: np.ndarray, cap: Bound, d: int, outlier_count: int) -> np.ndarray:
    """Return the indices of the rows of largest norm, whose caps sum to at least one."""
    n = len(norms)
    if n >= _MIN_ROWS_FOR_WORKING_SET:
        support_size = int(np.count_nonzero(maximize_over_capped_simplex(norms, cap)[1]))
        size = _MIN_WORKING_SET_SIZE + 3 * (d + max(support_size, outlier_count))
        if 2 * size < n:
            return np.flatnonzero(norms >= np.partition(norms, -size)[-size])
    return np.arange(n)
