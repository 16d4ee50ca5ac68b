"""The vertices of a convex hull, in any dimension.

Whitened coordinates prove most rows interior or extreme. `contains` decides the others, in the
original columns.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from hullopt.arrays import normalize_rows, split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.exact.algorithms.clarkson import VertexSearch, separate_from_neighbors
from hullopt.exact.algorithms.facet_walk import MAX_FACET_DIMENSION
from hullopt.exact.algorithms.incremental_hull import FacetHull, build_facet_hull
from hullopt.exact.algorithms.support_search import bound_support, split_directions
from hullopt.exact.algorithms.whitening import OUTSIDE, UNDECIDED, Whitening, compute_whitening
from hullopt.exact.numerics.tolerances import INPUT_ROUNDING_FACTOR, MEMBERSHIP_RTOL
from hullopt.exact.operations.batching import map_blocks
from hullopt.exact.operations.distances.membership import decide_membership
from hullopt.exact.operations.distances.refinement import compute_distances
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.operations.prepared_hull import get_point_set
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.arguments import Points, read_hull
from hullopt.hulls.box import Convex
from hullopt.parallel import count_workers, limit_blas_threads, map_jobs, raise_if_canceled
from hullopt.tables import Table

_MIN_ROWS_FOR_FACETS = 512
_ROWS_PER_TASK = 32


def find_extreme_points(
    points: Points, *, n_jobs: int | None = None, verbose: bool = False
) -> np.ndarray:
    r"""Return the indices of the vertices of the convex hull, in any dimension.

    .. math:: \{i : x_i \notin \operatorname{conv} \{x_j : x_j \ne x_i\}\}

    Membership is that of :func:`contains`, so a row that is on a face up to the rounding of its
    entries is no vertex. Of rows that are equal up to rounding one is kept, and of exactly equal
    rows the first. The hull of the result contains every row, even if that takes a few rows that
    are within rounding of the others. The time grows as the number of rows times that of vertices.

    Parameters
    ----------
    points : array-like of shape (n, d), or PreparedHull with a convex hull
    n_jobs : int, optional
        The number of joblib workers, threads by default; -1 uses all cores.
    verbose : bool
        Show progress bars.

    Returns
    -------
    ndarray of int of shape (k,)
        In increasing order.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.find_extreme_points([[0, 0], [1, 0], [2, 0], [0, 2], [0.5, 0.5], [0, 2]])
    array([0, 2, 3])
    """
    source = read_hull(points, Convex())
    count_workers(n_jobs)
    with limit_blas_threads():
        point_set = get_point_set(source)
        proven, candidates = _search_whitened(point_set, n_jobs, verbose=verbose)
        with renumber_failed_row(None):
            vertices = _resolve_candidates(
                source.table, proven, candidates, n_jobs, verbose=verbose
            )
    return vertices if source.row_map is None else np.unique(source.row_map.indices[vertices])


def _search_whitened(
    point_set: PointSet, n_jobs: int | None, *, verbose: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of proven vertices, and of the other distinct rows that may be extreme."""
    points, hull = point_set.points, None
    whitening = compute_whitening(points, point_set.column_extents, point_set.table.eps)
    r = whitening.matrix.shape[1]
    if whitening.is_exact and r <= MAX_FACET_DIMENSION and len(points) >= _MIN_ROWS_FOR_FACETS:
        hull, _ = build_facet_hull(points, whitening, np.inf)
    index = hull.boundary if hull else np.arange(len(points))
    distinct, representatives = _find_distinct_rows(points[index])
    index = index[distinct]
    if r == 0:
        return index[:0], index

    rows = whitening.transform(points[index])
    if hull:
        directions = _sum_adjacent_normals(hull, representatives, len(index))
    else:
        search = VertexSearch(
            rows, whitening, n_jobs=n_jobs, progress="searching" if verbose else None
        )
        is_kept = np.isin(search.labels, [OUTSIDE, UNDECIDED]) | (not whitening.is_exact)
        index, rows, directions = index[is_kept], rows[is_kept], search.directions[is_kept]
    is_proven = _certify_vertices(point_set, whitening, index, rows, directions)
    if hull and _MIN_ROWS_FOR_FACETS <= is_proven.sum() < len(index):  # a densely sampled surface
        directions[is_proven] = 0
        directions[~is_proven] = separate_from_neighbors(rows, np.flatnonzero(~is_proven))
        is_proven |= _certify_vertices(point_set, whitening, index, rows, directions)
    return index[is_proven], index[~is_proven]


def _find_distinct_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the first of each set of equal rows, and the set of each row."""
    keys = (points + 0.0).view(f"V{points[0].nbytes}").ravel()  # the sum turns -0.0 into 0.0
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _sum_adjacent_normals(hull: FacetHull, representatives: np.ndarray, count: int) -> np.ndarray:
    """Return a direction in the normal cone of each distinct row, or zero if it has no facet."""
    facets, corners = (hull.simplices >= 0).nonzero()
    index = representatives[np.searchsorted(hull.boundary, hull.simplices[facets, corners])]
    normals = hull.facets.planes[facets, : hull.simplices.shape[1]]
    return normalize_rows(np.column_stack([np.bincount(index, each, count) for each in normals.T]))


def _certify_vertices(
    point_set: PointSet,
    whitening: Whitening,
    index: np.ndarray,
    rows: np.ndarray,
    directions: np.ndarray,
) -> np.ndarray:
    """Return which rows exceed all others along their direction by more than the tolerances."""
    table, points = point_set.table, point_set.points[index]
    errors = INPUT_ROUNDING_FACTOR * (table.eps * np.abs(points) + table.absolute_error)
    errors += 2 * MEMBERSHIP_RTOL * (np.abs(points - whitening.center) + point_set.typical_spreads)
    tolerances, (tested,) = errors @ whitening.column_gains, directions.any(axis=1).nonzero()
    limits = bound_support(directions[tested], rows, tolerances, tested)
    is_proven = np.zeros(len(index), bool)
    is_proven[tested] = np.vecdot(directions[tested], rows[tested]) - tolerances[tested] > limits
    return is_proven


def _resolve_candidates(
    table: Table, proven: np.ndarray, candidates: np.ndarray, n_jobs: int | None, *, verbose: bool
) -> np.ndarray:
    """Return the sorted indices of `proven` and of the `candidates` that are also extreme."""
    candidates = np.sort(candidates)
    kept = _add_outside_rows(table, proven if len(proven) else candidates[:1], candidates, n_jobs)
    added = np.setdiff1d(kept, proven)
    tasks = [added[block] for block in split_into_blocks(len(added), 1, _ROWS_PER_TASK)]
    find_redundant = partial(_find_redundant_rows, table, kept)
    results = map_jobs(find_redundant, tasks, n_jobs, "checking" if verbose and tasks else None)
    redundant = [row for rows in results for row in rows]
    # Near-duplicates make each other redundant, so each removal needs a new test.
    for row in reversed(redundant):
        if _find_redundant_rows(table, kept, np.array([row])):
            kept = kept[kept != row]
    # Successive removals can add up their tolerances.
    return _add_outside_rows(table, kept, candidates, n_jobs) if redundant else kept


def _add_outside_rows(
    table: Table, kept: np.ndarray, candidates: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Add the farthest `candidates` to `kept` until its hull contains them all, and sort it."""
    kept = np.sort(kept)
    while len(candidates := np.setdiff1d(candidates, kept)):
        problem, queries = _create_problem(table, kept), table.select_rows(candidates)
        results = map_blocks(
            _find_separating_directions, problem, queries, n_jobs=n_jobs, verbose=False
        )
        is_outside, directions = map(np.concatenate, zip(*results, strict=True))
        candidates = candidates[is_outside]
        offsets = table.values[candidates] - problem.point_sets[0].center
        added = [
            candidates[(directions[block] @ offsets.T).argmax(axis=1)]
            for block in split_directions(len(directions), len(offsets))
        ]
        kept = np.unique(np.concatenate([kept, *added]))
    return kept


def _find_separating_directions(
    problem: ScaledProblem, queries: Table
) -> tuple[np.ndarray, np.ndarray]:
    """Return which `queries` are outside the hull, and an outward normal for each of those."""
    is_outside = ~decide_membership(problem, queries)
    outside = queries.select_rows(is_outside)
    if not is_outside.any():
        return is_outside, outside.values
    problem = problem.equilibrated or problem
    scaled = replace(outside, values=outside.values * problem.column_factors)
    return is_outside, -compute_distances(problem, scaled).direction * problem.column_factors


def _find_redundant_rows(table: Table, kept: np.ndarray, tested: np.ndarray) -> list[int]:
    """Return each of the `tested` rows that is in the hull of the other `kept` rows."""
    redundant = []
    for row in tested.tolist() if len(kept) > 1 else []:
        raise_if_canceled()
        problem = _create_problem(table, kept[kept != row])
        if decide_membership(problem, table.select_rows(slice(row, row + 1)))[0]:
            redundant.append(row)
    return redundant


def _create_problem(table: Table, index: np.ndarray) -> ScaledProblem:
    return ScaledProblem([PointSet(table.select_rows(index), Convex())], None)
