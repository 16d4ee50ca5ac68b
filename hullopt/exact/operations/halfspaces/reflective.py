"""The distance behind the reflective hull, from projections on cones.

For a negative sample y, ``conv S + cone(S - y)`` is ``y + weights @ (S - y)`` for non-negative
weights with a sum of at least one. If the projection on the whole cone satisfies that bound, it is
the answer. Otherwise the bound is active, and the answer is the projection on ``conv S``.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hullopt.arrays import compute_row_norms, normalize_rows, split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.dual_active_set import is_combination, project_on_halfspaces
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, Group, create_min_norm_problem
from hullopt.exact.numerics.tolerances import (
    COLUMN_GAP_RTOL,
    HALFSPACE_FEASIBILITY_RTOL,
    MEMBERSHIP_RTOL,
)
from hullopt.exact.operations.batching import concatenate_blocks, map_row_blocks
from hullopt.exact.operations.prepared_hull import PreparedHull, prepare_hull
from hullopt.exact.solution import make_certification_error
from hullopt.hulls.arguments import Points
from hullopt.hulls.box import Convex
from hullopt.tables import Table, read_queries

_MAX_QUERIES_PER_BLOCK = 64
_MAX_BLOCK_SIZE = 2**19


def compute_reflective_distance(
    queries: ArrayLike,
    points: Points,
    rivals: ArrayLike,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    r"""Return the largest margin of each query over the reflective directions of a set.

    .. math::

        \max_y \; \operatorname{dist}\bigl(q,\ \operatorname{conv} S
        + \operatorname{cone}(S - y)\bigr)

    This is the optimal value of :func:`models.reflective_distance`. Each distance in the maximum
    is either certified to a relative error of 1e-7, or excluded by an upper bound.

    Parameters
    ----------
    queries : array-like of shape (m, d), or (d,) for one point
    points : array-like of shape (n, d), or PreparedHull
        :math:`S`.
    rivals : array-like of shape (k, d), or (d,) for one point
        The samples :math:`y` of other classes. Those that the convex hull of :math:`S`
        :func:`contains` have no reflective direction, and are ignored. If all are, the reflective
        hull is the whole space.
    n_jobs, verbose
        As for :func:`project`.

    Returns
    -------
    ndarray of shape (m,), or float for one 1-D query
        Zero inside the reflective hull, and at most the distance to the convex hull.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.compute_reflective_distance([[3, 0], [-3, 0]], [[0, -1], [0, 1]], [5, 0])
    array([3., 0.])
    """
    prepared = prepare_hull(points, Convex(), norm=2)
    table, is_single = read_queries(queries, "queries", prepared.table)
    rival_table, _ = read_queries(rivals, "rivals", prepared.table)
    with renumber_failed_row(None):
        negatives = rival_table.values[~prepared.contains(rival_table, n_jobs=n_jobs)]
    row_size = max(negatives.size, _MAX_BLOCK_SIZE // _MAX_QUERIES_PER_BLOCK)
    blocks = split_into_blocks(len(table.values), row_size, _MAX_BLOCK_SIZE)
    function = partial(_compute_block, prepared, negatives)
    results = map_row_blocks(function, table, blocks, n_jobs, "projecting" if verbose else None)
    return concatenate_blocks(results, is_single=is_single)


def _compute_block(prepared: PreparedHull, negatives: np.ndarray, queries: Table) -> np.ndarray:
    """Solve for 1, 2, 4, ... negatives per query, in order of their upper bounds."""
    distances, Q = np.zeros(len(queries.values)), queries.values
    if len(negatives) == 0:
        return distances
    projection = prepared.project(queries)
    upper = np.minimum(
        _bound_by_rays(Q, projection.nearest, negatives), projection.distance[:, None]
    )
    count = 1
    while (upper > distances[:, None]).any():
        order = np.argsort(-upper, axis=1, kind="stable")[:, :count]
        rows, ranks = np.nonzero(np.take_along_axis(upper, order, axis=1) > distances[:, None])
        columns = order[rows, ranks]
        upper[rows, columns] = 0
        row_size = max(prepared.table.values.size, negatives.size)
        for block in split_into_blocks(len(rows), row_size, _MAX_BLOCK_SIZE):
            index, apexes = rows[block], negatives[columns[block]]
            with renumber_failed_row(index):
                values, weights = _project_on_cones(Q[index], prepared.table.values, apexes)
            sums = weights.sum(axis=1)
            values = np.where(sums >= 1, values, np.inf)
            np.maximum.at(distances, index, np.minimum(values, projection.distance[index]))
            index, weights = index[sums >= 1], weights[sums >= 1] / sums[sums >= 1, None]
            reference = prepared.table.values[0]
            hull_points = reference + np.vecmat(weights, prepared.table.values - reference)
            np.minimum.at(upper, index, _bound_by_rays(Q[index], hull_points, negatives))
        count *= 2
    return distances


def _bound_by_rays(queries: np.ndarray, starts: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Return the (m, k) distances to the rays that leave `starts` away from each negative."""
    residuals = queries - starts
    units = np.ldexp(1.0, np.frexp(np.abs(residuals).max(axis=1, keepdims=True))[1])
    residuals, rays = (residuals / units)[:, None], normalize_rows(starts[:, None] - negatives)
    lengths = np.maximum(0, np.vecdot(rays, residuals))
    return units * compute_row_norms(residuals - lengths[..., None] * rays)


def _project_on_cones(
    queries: np.ndarray, points: np.ndarray, apexes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's certified distance to ``apex + cone(points - apex)``, and its weights."""
    stack = np.zeros((len(queries), len(points) + 1, points.shape[1]))
    rays, targets = np.subtract(points, apexes[:, None], out=stack[:, 1:]), queries - apexes
    extents = np.maximum(points.max(axis=0) - apexes, apexes - points.min(axis=0))
    units = np.ldexp(1.0, np.frexp(np.maximum(extents, np.abs(targets)).max(axis=1))[1])
    ray_units = np.ldexp(1.0, np.frexp(extents.max(axis=1))[1])
    rays /= ray_units[:, None, None]
    targets, extents = targets / units[:, None], extents / ray_units[:, None]
    problem = create_min_norm_problem(stack, [Group(len(points) + 1, mass=CONE_MASS)])
    solution = solve_min_norm(problem, targets)

    (distances, lower, upper), weights = solution.bounds, solution.weights[:, 1:]
    tolerances = MEMBERSHIP_RTOL * (extents + np.abs(targets))
    is_inside = (np.abs(solution.sums[:, 0] - targets) <= tolerances).all(axis=1) & (lower == 0)
    for i in np.flatnonzero(~is_inside & ~(upper - lower <= COLUMN_GAP_RTOL * lower)).tolist():
        # By Moreau's decomposition, the residual is the projection on the polar cone.
        dual = project_on_halfspaces(
            rays[i], np.zeros(len(points)), targets[i], weights[i].nonzero()[0]
        )
        normal, multipliers = dual.point, np.maximum(dual.multipliers, 0)
        is_polar = rays[i] @ normal <= HALFSPACE_FEASIBILITY_RTOL * np.abs(rays[i]) @ np.abs(normal)
        terms = np.vstack([rays[i], normal])
        if not (is_polar.all() and is_combination(np.append(multipliers, 1), terms, targets[i])):
            remedy = "A rival is too close to the convex hull of points; remove it."
            bounds = units[i] * lower[i], units[i] * upper[i]
            raise make_certification_error("distance to a cone", *bounds, remedy, i)
        is_outside = (np.abs(normal) > tolerances[i]).any()
        distances[i], weights[i] = compute_row_norms(normal) if is_outside else 0, multipliers
    return units * distances, weights * (units / ray_units)[:, None]
