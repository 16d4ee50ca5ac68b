"""Each job as an experienced user would write it with DAQP, Qhull, shapely or libigl."""

from functools import cache

import daqp
import igl
import numpy as np
import shapely
from scipy.spatial import ConvexHull, Delaunay

OPTIMAL = 1
CONSTRAINTS_PER_COLUMN = 4
FEASIBILITY_TOLERANCE = 1e-6
"""DAQP's default `primal_tol`."""
FACET_BLOCK_SIZE = 2**18


@cache
def create_objective(d, free_count=0):
    """Return H and f of ``‖x[:d]‖² / 2``, on `free_count` further variables."""
    return np.diag(np.append(np.ones(d), np.zeros(free_count))), np.zeros(d + free_count)


def solve_qp(H, f, A, b, **settings):
    """Minimize ``x @ H @ x / 2 + f @ x`` subject to ``A @ x <= b``; None if that is infeasible."""
    x, _, status, _ = daqp.solve(H, f, A, b, **settings)
    return x if status >= OPTIMAL else None


def solve_by_constraint_generation(solve_subset, compute_violations, scores, batch_size):
    """Solve on the rows of highest `scores`, and add the most violated rows until none remains."""
    working_set = np.empty(0, int)
    while True:
        added = np.argpartition(scores, -min(batch_size, len(scores)))[-batch_size:]
        if len(working_set):
            added = added[scores[added] > FEASIBILITY_TOLERANCE]
        working_set = np.append(working_set, added)
        if (x := solve_subset(working_set)) is None:
            return None
        scores = compute_violations(x)
        scores[working_set] = -np.inf
        if scores.max() <= FEASIBILITY_TOLERANCE:
            return x


def compute_origin_distance(rows):
    """The distance to the hull is ``1 / ‖w‖`` for the shortest w with ``rows @ w <= -1``."""
    w = solve_qp(*create_objective(rows.shape[1]), rows, np.full(len(rows), -1.0))
    return 0.0 if w is None else 1 / np.sqrt(w @ w)


def compute_distance_by_generation(q, X):
    objective = create_objective(len(q))
    w = solve_by_constraint_generation(
        lambda rows: solve_qp(*objective, X[rows] - q, np.full(len(rows), -1.0)),
        lambda w: X @ w + (1 - q @ w),
        X @ q,
        max(32, len(q)),
    )
    return 0.0 if w is None else 1 / np.sqrt(w @ w)


def solve_inequalities(H, f, A, b, initial_scores=None):
    """Solve a QP with a singular H; by constraint generation if `initial_scores` are given."""
    if initial_scores is None:
        return solve_qp(H, f, A, b, eps_prox=-1e-6)
    return solve_by_constraint_generation(
        lambda rows: solve_qp(H, f, A[rows], b[rows], eps_prox=-1e-6),
        lambda x: A @ x - b,
        initial_scores,
        CONSTRAINTS_PER_COLUMN * len(f),
    )


def compute_pair_distance(U, V, *, use_generation=False):
    """Return twice the margin of the hard-margin QP."""
    A = np.empty((len(U) + len(V), U.shape[1] + 1))
    A[: len(U), :-1], A[: len(U), -1], A[len(U) :, :-1], A[len(U) :, -1] = -U, 1, V, -1
    scores = None
    if use_generation:
        first, second = U.mean(axis=0), V.mean(axis=0)
        scores = A @ np.append(first - second, (first @ first - second @ second) / 2)
    x = solve_inequalities(*create_objective(U.shape[1], 1), A, np.full(len(A), -1.0), scores)
    return 0.0 if x is None else 2 / np.sqrt(x[:-1] @ x[:-1])


def compute_difference_distance(U, V):
    """Return the distance from the origin to the hull of all differences, for small sets."""
    return compute_origin_distance((U[:, None] - V).reshape(-1, U.shape[1]))


def compute_span_distance(U, V):
    """Solve the hard-margin QP in the span of the rows, for more columns than rows."""
    rows = np.vstack([U, V])
    rows -= rows.mean(axis=0)
    coordinates = np.linalg.cholesky(rows @ rows.T + np.vdot(rows[0], rows[0]))
    return compute_pair_distance(coordinates[: len(U)], coordinates[len(U) :])


def compute_distance_matrix(compute_distance, sets):
    distances = np.zeros((len(sets), len(sets)))
    for i, first in enumerate(sets):
        distances[i, :i] = [compute_distance(first, second) for second in sets[:i]]
    return distances + distances.T


def compute_ball_radius(X, *, use_generation=False):
    """Minimize ``‖c‖² / 2 + t`` subject to ``x @ c + t >= ‖x‖² / 2``."""
    squares, (H, f) = np.vecdot(X, X), create_objective(X.shape[1], 1)
    A = -np.column_stack([X, np.ones(len(X))])
    scores = squares if use_generation else None
    x = solve_inequalities(H, np.append(f[:-1], 1), A, -squares / 2, scores)
    return np.sqrt(x[:-1] @ x[:-1] + 2 * x[-1])


def is_vertex(X, index):
    return compute_origin_distance(np.delete(X, index, axis=0) - X[index]) > 0


def contains_by_delaunay(Q, X):
    return Delaunay(X[ConvexHull(X).vertices]).find_simplex(Q) >= 0


def contains_by_equations(Q, equations):
    normals, offsets = np.ascontiguousarray(equations[:, :-1].T), equations[:, -1]
    step = max(16, FACET_BLOCK_SIZE // len(offsets))
    blocks = [Q[start : start + step] for start in range(0, len(Q), step)]
    return np.concatenate([(block @ normals <= -offsets).all(axis=1) for block in blocks])


def compute_distances_by_shapely(Q, X):
    polygon, distances = shapely.Polygon(X[ConvexHull(X).vertices]), np.zeros(len(Q))
    shapely.prepare(polygon)
    is_outside = ~shapely.contains_xy(polygon, Q)
    distances[is_outside] = shapely.distance(polygon, shapely.points(Q[is_outside]))
    return distances


def compute_distances_by_libigl(Q, X):
    qhull, distances = ConvexHull(X), np.zeros(len(Q))
    is_outside = Delaunay(X[qhull.vertices]).find_simplex(Q) < 0
    squares = igl.point_mesh_squared_distance(Q[is_outside], X, qhull.simplices.astype(np.int64))[0]
    distances[is_outside] = np.sqrt(squares)
    return distances
