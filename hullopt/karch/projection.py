"""Projecting rows on directions so that rounding cannot change the geometry.

Projections are computed in float32 where that resolves the data. Two extra columns of the product
add the rounding error bound to the positives' projections and subtract it from the negatives'. A
negative that is found outside a polyhedron is therefore truly outside, and equal rows with
different labels always block each other.
"""

from functools import cached_property, reduce

import numpy as np

from hullopt.arrays import EPS, compute_row_norms, split_into_blocks
from hullopt.compiled import compile_strict
from hullopt.parallel import map_threads, raise_if_canceled

_MIN_FLOAT32_SEPARATION = 1e-3
"""About 1e4 float32 epsilons, so that the error bounds stay far below the distance of a pair."""
_CENTER_SAMPLE_SIZE = 255
_PREFILTER_FACET_COUNT = 32
_MAX_PROJECTIONS_PER_TASK = 2**20


class NormalizedSamples:
    """The training rows, centered on a median, which is robust to outliers, and scaled.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        The rows in the input's coordinates.
    center : ndarray of shape (d,)
    scale : float
    norms : ndarray of shape (n,)
        The norms of ``(X - center) / scale``.
    error_factor : float
        The rounding error of a projection, in units of epsilon times the row's norm.
    """

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        sample = np.sort(X[:: 1 + len(X) // _CENTER_SAMPLE_SIZE], axis=0)
        self.center = sample[len(sample) // 2]
        normalized = X - self.center
        self.scale = max(normalized.max(), -normalized.min()) or 1.0
        normalized /= self.scale
        self.norms = compute_row_norms(normalized)
        self.error_factor = np.sqrt(X.shape[1]) + 4
        self._float32_rows = self._append_error_columns(normalized, np.float32)

    @cached_property
    def _float64_rows(self) -> np.ndarray:
        return self._append_error_columns((self.X - self.center) / self.scale, np.float64)

    def select_precision(self, min_separation: float) -> np.ndarray:
        """Return the (n, d + 2) augmented rows, in the narrowest type that resolves the pairs.

        `min_separation` is the smallest distance of a pair, relative to the sum of its norms.
        """
        needs_float64 = min_separation < _MIN_FLOAT32_SEPARATION
        return self._float64_rows if needs_float64 else self._float32_rows

    def compute_origin_errors(self, directions: np.ndarray) -> np.ndarray:
        """Return, in the input's units, the rounding error that `center` adds to projections."""
        return self.error_factor * EPS * (np.abs(directions) @ np.abs(self.center))

    def _append_error_columns(self, normalized: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
        rows = np.empty((len(normalized), normalized.shape[1] + 2), dtype)
        rows[:, :-2] = normalized
        rows[:, -2] = self.error_factor * (np.finfo(dtype).eps + 3 * EPS) * self.norms
        rows[:, -1] = 1
        return rows


def project_class(
    samples: NormalizedSamples,
    positives: np.ndarray,
    negatives: np.ndarray,
    directions: np.ndarray,
    min_separation: float,
    worker_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the projections of the positives, and of the negatives within their polyhedron.

    No other negative can block a row. A prefilter on a few directions removes most of them.
    """
    rows = samples.select_precision(min_separation)
    normals = np.empty((rows.shape[1], len(directions)), rows.dtype)
    normals[:-2] = directions.T
    normals[-2] = 1
    normals[-1] = 2 * samples.compute_origin_errors(directions) / samples.scale
    projections = np.empty((len(positives), len(directions)), rows.dtype)

    def project_block(block: slice) -> np.ndarray:
        return _project_rows(rows, positives[block], normals, projections[block]).max(axis=0)

    blocks = split_into_blocks(len(positives), len(directions), _MAX_PROJECTIONS_PER_TASK)
    offsets = reduce(np.maximum, map_threads(project_block, blocks, worker_count))

    normals[-2:] *= -1
    count = _PREFILTER_FACET_COUNT
    if len(negatives) > 4 * count and len(directions) > 2 * count:
        first_normals = np.ascontiguousarray(normals[:, :count])
        negatives = _select_inside_rows(rows, negatives, first_normals, offsets[:count])[0]
    return projections, _select_inside_rows(rows, negatives, normals, offsets)[1]


# OpenBLAS can flag a correct float32 product with one facet as invalid, from stale stack memory.
@np.errstate(invalid="ignore")
def _project_rows(
    rows: np.ndarray, indices: np.ndarray, normals: np.ndarray, out: np.ndarray
) -> np.ndarray:
    return np.matmul(rows.take(indices, axis=0), normals, out=out)


def _select_inside_rows(
    rows: np.ndarray, indices: np.ndarray, normals: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return those `indices` whose projections are within `offsets`, and their projections."""
    # Each block is compacted at once, so the pages at the end of the array are never touched.
    projections = np.empty((len(indices), len(offsets)), rows.dtype)
    selected, count = np.empty_like(indices), 0
    for block in split_into_blocks(len(indices), len(offsets)):
        raise_if_canceled()
        batch = indices[block]
        _project_rows(rows, batch, normals, projections[count : count + len(batch)])
        count = _compact_inside_rows(projections, selected, count, batch, offsets)
    return selected[:count], projections[:count]


@compile_strict
def _compact_inside_rows(
    projections: np.ndarray,
    selected: np.ndarray,
    start: int,
    batch: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Keep the rows of the (m,) `batch` that are within the (K,) `offsets`; return the new count.

    Their projections begin at row `start` of the (q, K) `projections`. `selected` is (q,).
    """
    count = start
    for i in range(len(batch)):
        source = projections[start + i]
        is_outside = False
        for k in range(len(offsets)):
            is_outside |= source[k] > offsets[k]
        if not is_outside:
            target = projections[count]
            for k in range(len(offsets)):
                target[k] = source[k]
            selected[count] = batch[i]
            count += 1
    return count
