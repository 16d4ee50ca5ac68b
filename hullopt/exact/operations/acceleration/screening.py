"""Answering the queries that are clearly inside or outside a stretched convex hull."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from hullopt.arrays import compute_row_norms, split_into_blocks
from hullopt.exact.algorithms.clarkson import VertexHull
from hullopt.exact.algorithms.facet_walk import QueryMap, classify_by_facets
from hullopt.exact.algorithms.incremental_hull import FacetHull
from hullopt.exact.algorithms.surface_walk import (
    MAX_SURFACE_DIMENSION,
    Surface,
    create_surface,
    measure_from_surface,
)
from hullopt.exact.algorithms.whitening import INSIDE, OUTSIDE, UNDECIDED, Whitening
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.numerics.tolerances import (
    INPUT_ROUNDING_FACTOR,
    MEMBERSHIP_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.preprocessing.point_set import PointSet, compute_common_scale
from hullopt.parallel import map_jobs
from hullopt.tables import Table

_FACET_BLOCK_SIZE = 2**15
_VERTEX_BLOCK_SIZE = 2**12
_MAX_OPERATIONS_PER_BLOCK = 2**28


class Screen:
    """The hull ``center + shift + stretch * (conv(points) - center)``, in whitened coordinates.

    Attributes
    ----------
    whitening : Whitening
        It has the `center`.
    shift : ndarray of shape (d,)
        The sum of the centered rows, weighted by the offsets of the box.
    """

    def __init__(self, point_set: PointSet, whitening: Whitening) -> None:
        assert point_set.box
        self.whitening, self._point_set, box = whitening, point_set, point_set.box
        self._stretch, self._weight_norm = box.stretch, box.offset_norm + abs(box.stretch)
        (self._constant_columns,) = (point_set.column_extents == 0).nonzero()
        n, d = point_set.points.shape
        self.shift = np.zeros(d)
        if box.has_offsets:
            offsets, centered = (
                np.zeros(n) + box.get_offsets(n),
                point_set.points - whitening.center,
            )
            self.shift = compute_weighted_sums(offsets[None], centered[None])[0]

    def classify(self, queries: Table, n_jobs: int | None, *, verbose: bool) -> np.ndarray:
        """Return `INSIDE`, `OUTSIDE` or `UNDECIDED` for each query."""
        raise NotImplementedError

    def measure(self, queries: Table, n_jobs: int | None, *, verbose: bool) -> np.ndarray:
        """Return the certified distances that cost less than a solve, and NaN for the others."""
        return np.full(len(queries.values), np.nan)

    def _map_blocks(
        self,
        function: Callable[[QueryMap, np.ndarray], np.ndarray],
        queries: Table,
        block_size: int,
        n_jobs: int | None,
        *,
        verbose: bool,
    ) -> np.ndarray:
        values, run_block = queries.values, partial(function, self._create_query_map(queries))
        blocks = [values[block] for block in split_into_blocks(len(values), 1, block_size)]
        return np.concatenate(map_jobs(run_block, blocks, n_jobs, "screening" if verbose else None))

    def _check_constant_columns(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return `labels`, without `INSIDE` where a column that the whitening ignores differs."""
        for j in self._constant_columns:
            labels[(points[:, j] != self.whitening.center[j]) & (labels == INSIDE)] = UNDECIDED
        return labels

    def _create_query_map(self, queries: Table) -> QueryMap:
        """Return the map that undoes the stretch, with a bound on the tolerance of `contains`."""
        point_set, whitening, weight_norm = self._point_set, self.whitening, self._weight_norm
        spread_rtol = 2 * MEMBERSHIP_RTOL * (1 + weight_norm)
        errors = queries.eps * np.abs(whitening.center) + queries.absolute_error
        errors = INPUT_ROUNDING_FACTOR * (errors + weight_norm * point_set.rounding_error)
        errors += 2 * spread_rtol * point_set.column_extents
        gains, matrix = (
            whitening.column_gains / abs(self._stretch),
            whitening.matrix / self._stretch,
        )
        slopes = (INPUT_ROUNDING_FACTOR * queries.eps + spread_rtol) * gains
        margin = whitening.margin * weight_norm / abs(self._stretch)
        return QueryMap(
            whitening.center, matrix, self.shift @ matrix, float(errors @ gains), slopes, margin
        )


class VertexScreen(Screen):
    """A screen for any dimension, which runs the active-set method on the boundary rows."""

    def __init__(self, point_set: PointSet, whitening: Whitening, hull: VertexHull) -> None:
        super().__init__(point_set, whitening)
        self._hull = hull

    def classify(self, queries: Table, n_jobs: int | None, *, verbose: bool) -> np.ndarray:
        """Return `INSIDE`, `OUTSIDE` or `UNDECIDED` for each query."""
        return self._map_blocks(
            self._classify_block, queries, _VERTEX_BLOCK_SIZE, n_jobs, verbose=verbose
        )

    def _classify_block(self, query_map: QueryMap, points: np.ndarray) -> np.ndarray:
        hull = self._hull
        with np.errstate(over="ignore", invalid="ignore"):  # such queries stay undecided
            offsets = points - query_map.center
            whitened = offsets @ query_map.matrix - query_map.shift
            tolerances = query_map.tolerance + np.abs(offsets) @ query_map.slopes
            norms = compute_row_norms(whitened)
            labels = np.where(norms > hull.outer_radius + tolerances, OUTSIDE, UNDECIDED)
            (near,) = (norms <= hull.outer_radius).nonzero()
        for block in split_into_blocks(len(near), 1, hull.block_size):
            index = near[block]
            labels[index], _ = hull.classify(whitened[index], query_map.margin, tolerances[index])
        return self._check_constant_columns(points, labels.astype(np.int8))


class FacetScreen(Screen):
    """A screen for few dimensions, which walks over the facets."""

    def __init__(self, point_set: PointSet, whitening: Whitening, hull: FacetHull) -> None:
        super().__init__(point_set, whitening)
        self._hull, self._scale = hull, compute_common_scale([point_set])

    def classify(self, queries: Table, n_jobs: int | None, *, verbose: bool) -> np.ndarray:
        """Return `INSIDE`, `OUTSIDE` or `UNDECIDED` for each query."""
        return self._map_blocks(
            self._classify_block, queries, _FACET_BLOCK_SIZE, n_jobs, verbose=verbose
        )

    def measure(self, queries: Table, n_jobs: int | None, *, verbose: bool) -> np.ndarray:
        """Return zero inside and, in up to three dimensions, most other distances; else NaN."""
        block_size = min(_FACET_BLOCK_SIZE, _MAX_OPERATIONS_PER_BLOCK // len(self._hull.boundary))
        return self._map_blocks(self._measure_block, queries, block_size, n_jobs, verbose=verbose)

    @cached_property
    def _surface(self) -> Surface:
        boundary, simplices = self._hull.boundary, self._hull.simplices
        rows = (self._point_set.points[boundary] - self.whitening.center) / self._scale
        return create_surface(rows, np.searchsorted(boundary, simplices).clip(max=len(rows) - 1))

    def _classify_block(self, query_map: QueryMap, points: np.ndarray) -> np.ndarray:
        labels, _ = classify_by_facets(self._hull.facets, query_map, points)
        return self._check_constant_columns(points, labels)

    def _measure_block(self, query_map: QueryMap, points: np.ndarray) -> np.ndarray:
        if points.shape[1] > MAX_SURFACE_DIMENSION:
            return np.where(self._classify_block(query_map, points) == INSIDE, 0, np.nan)
        facets = self._hull.facets._replace(outer_radius=np.inf)  # to locate distant queries too
        labels, located = classify_by_facets(facets, query_map, points)
        distances = np.where(self._check_constant_columns(points, labels) == INSIDE, 0, np.nan)
        (index,), unit = (labels == OUTSIDE).nonzero(), self._stretch * self._scale
        rtol = compute_inner_product_rtol(points.shape[1]) * self._weight_norm / abs(self._stretch)
        with np.errstate(over="ignore"):
            targets = (points.take(index, axis=0) - query_map.center - self.shift) / unit
        distances[index] = abs(unit) * measure_from_surface(
            self._surface, targets, located[index], rtol
        )
        return distances
