"""Clarkson's output-sensitive search for the vertices of a convex hull, in any dimension.

Each row is tested against the vertices found so far. If it is outside, the row that is farthest
along the separating direction is a new vertex. Shapes refer to n whitened rows of r coordinates.
"""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from hullopt.arrays import compute_row_norms, normalize_rows, split_into_blocks
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import Group, create_min_norm_problem
from hullopt.exact.algorithms.support_search import split_directions
from hullopt.exact.algorithms.whitening import INSIDE, OUTSIDE, UNDECIDED, Whitening
from hullopt.parallel import map_jobs, map_threads

_MIN_CHUNK_SIZE = 256
_MAX_CHUNK_SIZE = 2**14
_NEIGHBOR_COUNT = 32
_MIN_RADIAL_YIELD = 0.2
_MAX_BLOCK_SIZE = 512
_MAX_BLOCK_BYTES = 2**22
COST_PER_COLUMN, COST_PER_ROW = 700, 4
"""The nanoseconds that one solve takes, roughly, for each column and for each row of the hull."""


class VertexHull:
    """The convex hull of the (k, r) whitened `vertices`, for a membership test with a margin."""

    def __init__(self, vertices: np.ndarray, inner_radius: float) -> None:
        k, r = vertices.shape
        self._problem = create_min_norm_problem(vertices[None], [Group(k)]).with_float32_pricing()
        self._inner_radius, self.outer_radius = inner_radius, self._problem.radii.item()
        byte_count = 12 * k + 16 * min(k, r) * r
        self.block_size = min(_MAX_BLOCK_SIZE, 1 + _MAX_BLOCK_BYTES // byte_count)

    def classify(
        self, points: np.ndarray, margin: float, tolerances: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (m,) labels of the (m, r) `points`, and directions that separate them."""
        thresholds = 2 * margin * compute_row_norms(points) + tolerances
        _, _, directions, (_, lower, upper) = solve_min_norm(
            self._problem, (1 + margin) * points, early_stop_distances=thresholds
        )
        labels = np.where(upper <= margin * self._inner_radius / 2, INSIDE, UNDECIDED)
        return np.where(lower > thresholds, OUTSIDE, labels), -directions


class VertexSearch:
    """The labels of the (n, r) `rows` with respect to the hull of the maximizers found.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        `OUTSIDE` for a maximizer, which is a vertex unless it ties with another row. `UNDECIDED`
        for another row within the margin of the boundary.
    directions : ndarray of shape (n, r)
        The unit vector along which each maximizer was found.
    cost : float
        An estimate in nanoseconds. The search is abandoned once it exceeds `max_cost`.
    """

    def __init__(
        self,
        rows: np.ndarray,
        whitening: Whitening,
        *,
        max_cost: float = np.inf,
        n_jobs: int | None = None,
        progress: str | None = None,
    ) -> None:
        # Rows of large norm come first. They are the likeliest vertices, and prune the most.
        norms = compute_row_norms(rows)
        order = np.argsort(-norms, kind="stable")
        self._rows, self._negated_norms = rows[order], -norms[order]
        self._whitening, self._max_cost, self._n_jobs = whitening, max_cost, n_jobs
        self.labels, self.directions = np.full(len(rows), UNDECIDED, np.int8), np.zeros(rows.shape)
        self.cost, self._tries_radial_directions = 0.0, True

        starts = [0]
        while starts[-1] < len(rows):
            size = np.clip(starts[-1], _MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE)
            starts.append(min(len(rows), starts[-1] + size))
        map_threads(self._search_chunk, list(pairwise(starts)), 1, progress)
        self.labels[order], self.directions[order] = self.labels.copy(), self.directions.copy()

    def _search_chunk(self, bounds: tuple[int, int]) -> None:
        pending, r = np.arange(*bounds), self._rows.shape[1]
        if self._tries_radial_directions and self.cost <= self._max_cost:
            self._add_maximizers(pending, normalize_rows(self._rows[pending]))
            radial_yield = np.mean(self.labels[pending] == OUTSIDE)
            self._tries_radial_directions = bool(radial_yield > _MIN_RADIAL_YIELD)
        while len(pending := pending[self.labels[pending] != OUTSIDE]):
            vertices = self._rows[self.labels == OUTSIDE]
            self.cost += len(pending) * (COST_PER_ROW * len(vertices) + COST_PER_COLUMN * r)
            if self.cost > self._max_cost:
                return
            hull = VertexHull(vertices, self._whitening.inner_radius)
            blocks = split_into_blocks(len(pending), 1, hull.block_size)
            classify = partial(hull.classify, margin=self._whitening.margin)
            results = map_jobs(classify, [self._rows[pending[b]] for b in blocks], self._n_jobs)
            labels, directions = map(np.concatenate, zip(*results, strict=True))
            self.labels[pending[labels == INSIDE]] = INSIDE
            pending = pending[labels == OUTSIDE]
            self._add_maximizers(pending, directions[labels == OUTSIDE])
            if np.count_nonzero(self.labels == OUTSIDE) == len(vertices):
                return  # nothing is pending, or its separation is lost in rounding

    def _add_maximizers(self, index: np.ndarray, directions: np.ndarray) -> None:
        """Label the farthest row along each direction, which the rows `index` bound from below."""
        scores = np.vecdot(directions, self._rows[index])
        # A row whose norm is below that score cannot be the maximizer.
        limits = np.maximum(np.searchsorted(self._negated_norms, -scores), index + 1)
        for block in split_directions(len(index), limits.max(initial=0)):
            candidates = self._rows[: limits[block].max()]
            maximizers = (directions[block] @ candidates.T).argmax(axis=1)
            self.cost += len(maximizers) * len(candidates)
            is_new = self.labels[maximizers] != OUTSIDE
            self.directions[maximizers[is_new]] = directions[block][is_new]
            self.labels[maximizers] = OUTSIDE


def separate_from_neighbors(rows: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return the direction of each row `index` from the hull of its nearest other rows, or zero.

    In few dimensions, that direction usually separates a vertex from all other rows.
    """
    tree, directions = KDTree(rows), np.empty((len(index), rows.shape[1]))
    ranks = list(range(2, min(len(rows), 1 + _NEIGHBOR_COUNT) + 1))
    for block in split_into_blocks(len(index), len(ranks) * rows.shape[1]):
        origins = rows[index[block]]
        stack = rows[tree.query(origins, ranks)[1]] - origins[:, None]
        problem = create_min_norm_problem(stack, [Group(len(ranks))])
        _, _, normals, (_, lower, _) = solve_min_norm(problem, np.zeros(origins.shape))
        directions[block] = np.where(lower[:, None] > 0, -normals, 0)
    return directions
