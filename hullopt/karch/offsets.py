"""The final offsets of polyhedra, in float64 and the input's coordinates, and their vertices."""

from collections.abc import Iterator

import numpy as np

from hullopt.arrays import EPS, split_into_blocks
from hullopt.compiled import compile_strict
from hullopt.karch.projection import NormalizedSamples
from hullopt.parallel import raise_if_canceled

VERTEX_ERROR_FACTOR = 4
"""A row attains an offset within this many rounding errors: one for the offset's padding, one for
each of the two products that are compared, and one for a tied row's own error."""
_MAX_PROJECTIONS_PER_BLOCK = 2**16


def compute_offsets_and_vertices(
    samples: NormalizedSamples, positives: np.ndarray, directions: np.ndarray, cover: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of each subset, and the rows that attain one and lie in no other subset.

    Offsets are padded by their rounding error, so members lie inside for any order of summation.
    """
    errors = samples.error_factor * EPS * samples.scale * samples.norms[positives]
    origin_errors = samples.compute_origin_errors(directions)
    offsets = np.full((len(cover), len(directions)), -np.inf)
    subset_counts = cover.sum(axis=0)
    for rows, projections in _project_blocks(samples.X, positives, subset_counts > 0, directions):
        _update_offsets(offsets, projections, errors, cover, rows)

    is_vertex = np.zeros(len(positives), bool)
    thresholds = offsets - origin_errors
    for rows, projections in _project_blocks(samples.X, positives, subset_counts == 1, directions):
        _mark_vertices(is_vertex, thresholds, projections, errors, cover, rows)
    return offsets + origin_errors, positives[is_vertex]


def select_distinct_rows(X: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the first of each group of `indices` whose rows of `X` are equal."""
    return indices[np.unique(view_rows_as_keys(X[indices]), return_index=True)[1]]


def view_rows_as_keys(X: np.ndarray) -> np.ndarray:
    """Return one byte string per row of the C-ordered `X`, equal exactly if the rows are equal."""
    return (X + 0.0).view(f"V{X.itemsize * X.shape[1]}").ravel()  # -0.0 + 0.0 is 0.0


def _project_blocks(
    X: np.ndarray, positives: np.ndarray, mask: np.ndarray, directions: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of indices into `positives` and their projections, in one reused buffer."""
    (indices,) = mask.nonzero()
    blocks = split_into_blocks(len(indices), len(directions), _MAX_PROJECTIONS_PER_BLOCK)
    buffer = np.empty((blocks[0].stop if blocks else 0, len(directions)))
    for block in blocks:
        raise_if_canceled()
        rows = indices[block]
        yield rows, np.matmul(X[positives[rows]], directions.T, out=buffer[: len(rows)])


@compile_strict
def _update_offsets(
    offsets: np.ndarray,
    projections: np.ndarray,
    errors: np.ndarray,
    cover: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Raise the (L, K) `offsets` to the (m, K) `projections` of the (m,) `rows` plus their errors.

    `errors` is (p,), and `cover` holds the (L, p) masks of the subsets.
    """
    for i, row in enumerate(rows):
        error = errors[row]
        for subset in range(len(offsets)):
            if cover[subset, row]:
                for k in range(offsets.shape[1]):
                    offsets[subset, k] = max(offsets[subset, k], projections[i, k] + error)


@compile_strict
def _mark_vertices(
    is_vertex: np.ndarray,
    offsets: np.ndarray,
    projections: np.ndarray,
    errors: np.ndarray,
    cover: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Set the (p,) `is_vertex` for `rows` that attain an offset; shapes as in `_update_offsets`."""
    for i, row in enumerate(rows):
        tolerance = VERTEX_ERROR_FACTOR * errors[row]
        for subset in range(len(offsets)):
            if cover[subset, row]:
                attains_offset = False
                for k in range(offsets.shape[1]):
                    attains_offset |= projections[i, k] + tolerance >= offsets[subset, k]
                is_vertex[row] = attains_offset
