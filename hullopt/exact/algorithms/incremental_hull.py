"""The facets of a convex hull in at most four dimensions, as proposed by Qhull and then checked.

Qhull receives only samples of the rows that are outside the facets so far. That saves most of its
time, and reveals a hull with quadratically many facets while it is still small.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from hullopt.arrays import compute_row_norms
from hullopt.exact.algorithms.facet_walk import (
    Facets,
    QueryMap,
    classify_by_facets,
    create_facets,
)
from hullopt.exact.algorithms.support_search import bound_support
from hullopt.exact.algorithms.whitening import INSIDE, OUTSIDE, Whitening
from hullopt.parallel import raise_if_canceled

RADIAL_PERTURBATION = 1e-7
"""Each row moves toward the origin by a random fraction of up to this. That keeps it in the hull,
and leaves no coplanar rows at the level of Qhull's own perturbation, which is about 1e-11."""
_INITIAL_SAMPLE_SIZE = 128
_MAX_RANKED_ROWS = 2**14
_SAMPLE_GROWTH_FACTOR = 4
_MAX_FACETS_PER_VERTEX = 12
"""Random rows in four dimensions have up to 6.8, and those on the moment curve have n / 2."""
_CONVEX_POSITION_FRACTION = 0.97
_COST_PER_ROUND = 300_000
_COST_PER_ROW = 30
_COST_PER_FACET = 5000


class FacetHull(NamedTuple):
    """Facets inside the hull of some rows, with outer offsets that hold for all of those rows.

    Attributes
    ----------
    facets : Facets
    boundary : ndarray of shape (k,)
        The sorted indices of the rows that are not provably interior.
    simplices : ndarray of shape (F, r)
        The row of each vertex of each facet; negative for a point of the whitening's inner ball.
    """

    facets: Facets
    boundary: np.ndarray
    simplices: np.ndarray


def build_facet_hull(
    points: np.ndarray, whitening: Whitening, max_cost: float
) -> tuple[FacetHull | None, float]:
    """Return the hull of the (n, d) `points` and its estimated cost in nanoseconds.

    The hull is None if the cost exceeds `max_cost`, or if Qhull's facets are invalid or too many.
    """
    (n, d), r = points.shape, whitening.matrix.shape[1]
    perturbation, rng = max(RADIAL_PERTURBATION, whitening.margin), np.random.default_rng(0)
    row_map = QueryMap(
        whitening.center, whitening.matrix, np.zeros(r), 0.0, np.zeros(d), whitening.margin
    )
    # These points of the inner ball keep the origin interior, and Qhull's input full-dimensional.
    proposed, indices = (
        whitening.inner_radius * np.vstack([np.eye(r), -np.eye(r)]),
        np.full(2 * r, -1),
    )
    boundary, remaining, is_new = np.arange(n), points, np.ones(n, bool)
    sample_size, cost, projected_cost = _INITIAL_SAMPLE_SIZE, 0.0, 0.0
    step = 1 + n // _MAX_RANKED_ROWS
    added = step * _select_initial_rows(compute_row_norms(whitening.transform(points[::step])))
    while len(added):
        raise_if_canceled()
        factors = 1 - perturbation * rng.random((len(added), 1))
        proposed = np.vstack([proposed, factors * whitening.transform(points[added])])
        indices, is_new[added] = np.append(indices, added), False
        if (proposal := _propose_facets(proposed)) is None:
            return None, projected_cost
        facets, simplices = proposal
        cost += _COST_PER_ROUND + _COST_PER_ROW * len(boundary) + _COST_PER_FACET * len(simplices)
        is_vertex = np.bincount(simplices.ravel(), minlength=len(proposed)) > 0
        if len(simplices) > _MAX_FACETS_PER_VERTEX * is_vertex.sum():
            return None, projected_cost
        simplices, proposed, indices = indices[simplices], proposed[is_vertex], indices[is_vertex]

        facets.planes[:, 4] *= 1 + 2 * perturbation
        labels, _ = classify_by_facets(facets, row_map, remaining)
        (kept,) = (labels != INSIDE).nonzero()
        boundary, remaining = boundary[kept], remaining.take(kept, axis=0)
        outside = boundary[(labels[kept] == OUTSIDE) & is_new[boundary]]
        sample_size *= _SAMPLE_GROWTH_FACTOR
        added = rng.permutation(outside)[:sample_size]

        # If nearly all proposed rows are vertices, as on a sphere, expect that of all other rows.
        is_convex_position = is_vertex.mean() > _CONVEX_POSITION_FRACTION
        next_count = len(proposed) + len(outside if is_convex_position else added)
        next_facet_count = next_count * len(simplices) / len(is_vertex) if len(added) else 0
        projected_cost = max(projected_cost, cost + _COST_PER_FACET * next_facet_count)
        if projected_cost > max_cost:
            return None, projected_cost

    rows = whitening.transform(remaining)
    facets.planes[:, 4] = bound_support(np.ascontiguousarray(facets.planes[:, :r]), rows)
    facets = facets._replace(outer_radius=float(compute_row_norms(rows).max()))
    return FacetHull(facets, boundary, simplices), projected_cost


def _select_initial_rows(norms: np.ndarray) -> np.ndarray:
    """Return the rows of largest norm and, in case those are all on one side, some others."""
    count = min(len(norms), 3 * _INITIAL_SAMPLE_SIZE // 4)
    others = np.linspace(0, len(norms) - 1, _INITIAL_SAMPLE_SIZE // 4, dtype=int)
    return np.union1d(np.argpartition(norms, -count)[-count:], others)


def _propose_facets(points: np.ndarray) -> tuple[Facets, np.ndarray] | None:
    """Return the facets of the (k, r) `points`, and the (F, r) indices of their vertices."""
    if points.shape[1] == 1:
        simplices = np.array([[points.argmin()], [points.argmax()]])
        neighbors, normals = np.array([[1], [0]]), np.array([[-1.0], [1.0]])
    else:
        try:
            qhull = ConvexHull(points, qhull_options="QJ Pp")  # QJ never merges facets
        except QhullError:
            return None
        simplices, neighbors, normals = qhull.simplices, qhull.neighbors, qhull.equations[:, :-1]
    facets = create_facets(points, simplices, neighbors, normals)
    return None if facets is None else (facets, simplices)
