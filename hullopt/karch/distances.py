"""Eq. 1 of the paper: the signed distance ``max_k (w_k · x - h_k)`` to the nearest polyhedron."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullopt.arrays import split_into_blocks
from hullopt.compiled import compile_strict
from hullopt.parallel import raise_if_canceled
from hullopt.results import Polyhedron

_MAX_PROJECTIONS_PER_BLOCK = 2**16


class Region(NamedTuple):
    """The polyhedra of one class: (K, d) shared directions and (polyhedra, K) offsets."""

    directions: np.ndarray
    offsets: np.ndarray


def stack_regions(polyhedra: Sequence[Polyhedron]) -> list[Region]:
    """Return a region for each label of `polyhedra`, in the order of first appearance."""
    groups: dict[object, list[Polyhedron]] = {}
    for polyhedron in polyhedra:
        groups.setdefault(polyhedron.label, []).append(polyhedron)
    return [Region(g[0].directions, np.array([p.offsets for p in g])) for g in groups.values()]


def count_operations_per_query(regions: Sequence[Region]) -> int:
    """Return the number of arithmetic operations that one query costs."""
    return sum(region.directions.size + region.offsets.size for region in regions)


def compute_region_distances(queries: np.ndarray, regions: Sequence[Region]) -> np.ndarray:
    """Return the (queries, regions) signed distances."""
    distances = np.empty((len(regions), len(queries)))
    facet_count = max(len(region.directions) for region in regions)
    blocks = split_into_blocks(len(queries), facet_count, _MAX_PROJECTIONS_PER_BLOCK)
    buffer = np.empty(facet_count * blocks[0].stop)
    for block in blocks:
        raise_if_canceled()
        columns = np.ascontiguousarray(queries[block].T)
        for (directions, offsets), out in zip(regions, distances, strict=True):
            projections = buffer[: len(directions) * columns.shape[1]].reshape(len(directions), -1)
            np.matmul(directions, columns, out=projections)
            _compute_min_distances(projections, offsets, out[block])
    return distances.T


@compile_strict
def _compute_min_distances(projections: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Set the (m,) `out` from the (K, m) `projections` and the (polyhedra, K) `offsets`.

    Queries are the inner loop, where the maximum vectorizes. The facet loop is unrolled by four.
    """
    facet_count, query_count = projections.shape
    last = facet_count - 1
    distances = np.empty(query_count)
    out.fill(np.inf)
    for h in offsets:
        distances.fill(-np.inf)
        for a in range(0, facet_count, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            pa, pb, pc, pd = projections[a], projections[b], projections[c], projections[d]
            ha, hb, hc, hd = h[a], h[b], h[c], h[d]
            for j in range(query_count):
                violation = max(max(pa[j] - ha, pb[j] - hb), max(pc[j] - hc, pd[j] - hd))
                distances[j] = max(distances[j], violation)
        for j in range(query_count):
            out[j] = min(out[j], distances[j])
