"""Distances to many small hulls, each with one query, solved as one stack."""

import numpy as np

from hullopt.arrays import EPS, compute_row_norms, compute_safe_row_norms, normalize_rows
from hullopt.errors import renumber_failed_row
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, Group, create_min_norm_problem
from hullopt.exact.box.rows import stretch_rows
from hullopt.exact.numerics.row_space import compute_row_space
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import BOX_GAP_RTOL, MAX_NEIGHBOR_DISTANCE_RATIO
from hullopt.exact.operations.acceleration.fixed_hulls import FixedBox, FixedLocalHull
from hullopt.exact.operations.prepared_hull import prepare_hull
from hullopt.exact.oracle.stack import solve_oracle_stack
from hullopt.hulls.base import Hull
from hullopt.hulls.bounds import Box
from hullopt.hulls.box import BoxHull, get_box
from hullopt.hulls.sample_weight import bind_sample_weight
from hullopt.tables import Table

_MAX_CONE_WEIGHT = 1e4
"""Of unit rays, for a unit query. Larger weights may amplify rounding errors into directions."""


def compute_local_distances(
    queries: np.ndarray, neighbors: Table, hull: Hull, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Return the distance from each of the (m, d) `queries` to the hull of its own k rows.

    `neighbors` has values of shape (m, k, d), as `Table.select_rows` returns for an (m, k) index.
    An (m, k) `sample_weight` needs a hull that takes one.
    """
    hull, radius = hull.split_dilation()
    if sample_weight is None:
        distances = _solve_stack(queries, neighbors, hull)
    else:
        distances = _solve_weighted(queries, neighbors, hull, sample_weight)
    return np.maximum(distances - radius, 0)


def _solve_weighted(
    queries: np.ndarray, neighbors: Table, hull: Hull, sample_weight: np.ndarray
) -> np.ndarray:
    """Solve one stack per distinct uniform box, so only one for a convex or affine hull."""
    k = neighbors.values.shape[1]
    stacks: dict[Box | int, tuple[Hull, list[int]]] = {}
    is_box = get_box(bind_sample_weight(hull, sample_weight[0]), k) is not None
    for i, weights in enumerate(sample_weight):
        if is_box and isinstance(hull, BoxHull):
            box = hull.box(k, weights)
            weighted_hull: Hull = hull if np.isinf(box.stretch) else FixedBox(hull, box)
            stacks.setdefault(box if box.is_uniform else i, (weighted_hull, []))[1].append(i)
        else:
            stacks[i] = bind_sample_weight(hull, weights), [i]
    distances = np.empty(len(queries))
    for weighted_hull, members in stacks.values():
        index = np.array(members)
        with renumber_failed_row(index):
            rows = neighbors.select_rows(index)
            distances[index] = _solve_stack(queries[index], rows, weighted_hull)
    return distances


def _solve_stack(queries: np.ndarray, neighbors: Table, hull: Hull) -> np.ndarray:
    box = get_box(hull, neighbors.values.shape[1])
    distances, is_certified = np.empty(len(queries)), np.zeros(len(queries), bool)
    oracle = hull.oracle if isinstance(hull, FixedLocalHull) else None
    if isinstance(hull, FixedLocalHull) and oracle is None:
        distances, is_certified = _solve_cones(queries, neighbors.values)
    elif box or oracle:
        rows = neighbors.values - queries[:, None]
        scales = round_up_to_power_of_two(np.abs(rows).reshape(len(rows), -1).max(axis=1))
        rows /= scales[:, None, None]
        norms = compute_row_norms(rows)
        nearest_norms = norms.min(axis=1, where=norms > 0, initial=np.inf)
        is_certified = norms.max(axis=1) <= MAX_NEIGHBOR_DISTANCE_RATIO * nearest_norms
        if box and np.isinf(box.stretch):
            errors = neighbors.eps * np.abs(neighbors.values).max(axis=1) + neighbors.absolute_error
            distances = _solve_affine(
                rows, errors / scales[:, None], getattr(hull, "rank_tol", None)
            )
        elif box:
            distances, is_converged = _solve_bounded(rows, box)
            is_certified &= is_converged
        elif oracle:
            distances, is_converged = solve_oracle_stack(rows, oracle)
            is_certified &= is_converged
        distances *= scales
    for i in np.flatnonzero(~is_certified).tolist():
        with renumber_failed_row(range(i, i + 1)):
            distances[i] = prepare_hull(neighbors.select_rows(i), hull).distance(queries[i])
    return distances


def _solve_bounded(rows: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance from the origin to each hull, and whether its gap is accepted."""
    stretch_rows(rows, box)
    problem = create_min_norm_problem(rows, [Group(rows.shape[1], box.cap)], min_radius=0.5)
    distances, lower, upper = solve_min_norm(problem, np.zeros(rows[:, 0].shape)).bounds
    return distances, upper - lower <= BOX_GAP_RTOL * problem.radii


def _solve_cones(queries: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance from each query to its cone, and whether its gap is accepted."""
    m, k, d = points.shape
    rays = np.concatenate([np.zeros((m, 1, d)), normalize_rows(points)], axis=1)
    problem = create_min_norm_problem(rays, [Group(k + 1, np.inf, CONE_MASS)], min_radius=1)
    solution = solve_min_norm(problem, normalize_rows(queries))
    distances, lower, upper = solution.bounds
    is_stable = solution.weights[:, 1:].sum(axis=1) <= _MAX_CONE_WEIGHT
    return distances * compute_safe_row_norms(queries), is_stable & (upper - lower <= BOX_GAP_RTOL)


def _solve_affine(
    rows: np.ndarray, column_errors: np.ndarray, rank_tol: float | None
) -> np.ndarray:
    """Return the distance from the origin to each affine hull."""
    means = rows.mean(axis=1, keepdims=True)
    column_errors = column_errors + EPS * np.abs(rows).max(axis=1)  # from subtracting the query
    row_space = compute_row_space(
        rows - means, column_errors, np.ones((1, rows.shape[1])), rank_tol
    )
    distances = compute_row_norms(row_space.deflate(means))[:, 0]
    return np.where(distances > BOX_GAP_RTOL, distances, 0)
