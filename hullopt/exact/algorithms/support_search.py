"""The largest inner product of many directions with a set of rows."""

import numpy as np
from scipy.spatial import KDTree

from hullopt.arrays import compute_row_norms, normalize_rows, split_into_blocks
from hullopt.exact.numerics.tolerances import compute_inner_product_rtol
from hullopt.parallel import raise_if_canceled

_MIN_ROWS_FOR_TREE = 4096
_MAX_COLUMNS_FOR_TREE = 4
_FITTED_ROW_COUNT = 512
_MAX_AXIS_RATIO = 4
_DIRECTIONS_PER_TREE_QUERY = 2**14
_MIN_DIRECTIONS_PER_PRODUCT = 32


def bound_support(
    directions: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray | float = 0.0,
    excluded: np.ndarray | None = None,
) -> np.ndarray:
    """Bound the (m,) maxima of ``directions @ rows.T + offsets`` from above, up to one rounding.

    The (m, d) `directions` have unit norm. Each of them skips its row in the (m,) `excluded`.
    """
    (n, d), maxima = rows.shape, np.empty(len(directions))
    if n >= _MIN_ROWS_FOR_TREE and d <= _MAX_COLUMNS_FOR_TREE:
        return _search_tree(directions, rows, excluded) + np.max(offsets)
    columns = np.vstack([rows.T, np.broadcast_to(offsets, n)])
    directions = np.column_stack([directions, np.ones(len(directions))])
    for block in split_directions(len(directions), n):
        raise_if_canceled()
        scores = directions[block] @ columns
        if excluded is not None:
            scores[np.arange(len(scores)), excluded[block]] = -np.inf
        maxima[block] = scores.max(axis=1)
    return maxima


def split_directions(direction_count: int, row_count: int) -> list[slice]:
    """Return blocks of directions whose scores fit the cache, but that still suit BLAS."""
    return split_into_blocks(
        direction_count, row_count, max(2**16, _MIN_DIRECTIONS_PER_PRODUCT * row_count)
    )


def _search_tree(
    directions: np.ndarray, rows: np.ndarray, excluded: np.ndarray | None
) -> np.ndarray:
    """Lift the rows onto a sphere, on which the nearest row has the largest inner product."""
    center, factor = _fit_ellipsoid(rows)
    images, normals = (rows - center) @ factor, normalize_rows(directions @ np.linalg.inv(factor).T)
    norms, maxima = compute_row_norms(images), np.empty(len(directions))
    radius = norms.max()
    tree = KDTree(np.column_stack([images, np.sqrt(radius**2 - norms**2)]), balanced_tree=False)
    for block in split_into_blocks(len(directions), 1, _DIRECTIONS_PER_TREE_QUERY):
        raise_if_canceled()
        targets = np.pad(radius * normals[block], [(0, 0), (0, 1)])
        if excluded is None:
            nearest = tree.query(targets)[1]
        else:
            first, second = tree.query(targets, 2)[1].T
            nearest = np.where(first == excluded[block], second, first)
        maxima[block] = np.vecdot(directions[block], rows[nearest])
    # The tree compares squares of up to (2 radius)², in which a score has weight 2 radius.
    error = 4 * compute_inner_product_rtol(rows.shape[1]) * radius
    return maxima + error * _MAX_AXIS_RATIO / np.linalg.norm(factor, 2)


def _fit_ellipsoid(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return c and L for which ``(rows - c) @ L`` is near a sphere, where the tree is fastest."""
    sample, d = rows[:: len(rows) // _FITTED_ROW_COUNT], rows.shape[1]
    products = (sample[:, :, None] * sample[:, None]).reshape(len(sample), -1)
    coefficients = np.linalg.lstsq(np.hstack([sample, products]), np.ones(len(sample)))[0]
    values, vectors = np.linalg.eigh(coefficients[d:].reshape(d, d))
    if values[0] > abs(values[-1]) / _MAX_AXIS_RATIO**2:
        center = -vectors @ (coefficients[:d] @ vectors / values) / 2
        if center @ center < np.vecdot(sample, sample).max():
            return center, vectors * np.sqrt(values)
    return np.zeros(d), np.eye(d)
