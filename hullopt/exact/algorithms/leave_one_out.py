"""Estimates of each row's distance from the ball or ellipsoid that the other rows would give.

Only rows with dual weight affect the solution, so all other rows keep their distance.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from hullopt.arrays import split_into_blocks
from hullopt.compiled import compile_reassociated
from hullopt.exact.numerics.tolerances import LEVERAGE_RTOL

_GRAM_REGULARIZATION = 1e-6
"""Of the squared radius: above the error of a Gram matrix in single precision or six decimals."""
_RETAINED_WEIGHT_FRACTION = 1e-5
"""A removed row keeps this much of its weight, so that the moment matrix stays invertible."""
_PENALTY_FACTOR = 8
"""The quadratic penalty equals the true linear one at an eighth of the cap. Values from 4 to 16
change the flagged fraction of 80 training rows by about one percentage point."""
_NEIGHBOR_COUNT = 24
_MAX_BLOCK_SIZE = 2048
_MAX_COORDINATE_STEPS = 40
_MAX_OPERATIONS_PER_CALL = 2**29  # Ctrl-C is handled only between compiled calls


def estimate_ball_distances(
    distances: np.ndarray,
    weights: np.ndarray,
    cap: np.ndarray | float,
    compute_gram: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return the (n,) leave-one-out distances from the center of a ball with dual `weights`.

    Removing a row moves its weight α to the other rows on the sphere. Its squared distance then
    grows by about ``α (2 - α) h²``, where h is its distance from their affine hull. Rows near the
    sphere may take weight too, at a quadratic penalty that grows with their reduced cost.

    ``compute_gram(first, second)`` returns the inner products of two arrays of row indices.
    """
    squares, has_weight = distances**2, weights > 0
    squared_radius = squares[has_weight].min()
    is_free = has_weight & (weights < cap)
    reduced_costs = np.where(is_free, 0, np.abs(squares - squared_radius))
    pool_size = min(len(weights), int(is_free.sum()) + _NEIGHBOR_COUNT)
    if pool_size < 2 or not squares.any():
        return distances
    pool = np.argpartition(reduced_costs, pool_size - 1)[:pool_size]
    scale = squared_radius or squares.max()
    penalties = _PENALTY_FACTOR * reduced_costs / cap + _GRAM_REGULARIZATION * scale

    block_count = 1 + (pool_size - 1) // _MAX_BLOCK_SIZE
    blocks = [pool]
    if block_count > 1:  # h depends mostly on nearby rows, so group rows by their nearest pivot
        pool = pool[np.argsort(compute_gram(pool, pool[:block_count]).argmax(axis=1))]
        blocks = np.array_split(pool, block_count)
    pool_heights = np.concatenate(
        [
            _compute_squared_heights(compute_gram(block, block), penalties[block], scale)
            for block in blocks
        ]
    )
    # Capped rows that are far outside the sphere stay outside, so a typical height suffices.
    squared_heights = np.full(len(weights), np.sort(pool_heights)[pool_size // 2])
    squared_heights[pool] = pool_heights
    squared_heights[squared_heights < 10 * _GRAM_REGULARIZATION * scale] = 0
    return np.sqrt(squares + weights * (2 - weights) * squared_heights)


def _compute_squared_heights(gram: np.ndarray, penalties: np.ndarray, scale: float) -> np.ndarray:
    """Return each row's penalized squared distance from the affine hull of the others.

    It is the inverse of a diagonal entry of the inverse of the bordered (m, m) Gram matrix.
    """
    # Centering and adding a constant change no affine hull, and make the matrix definite.
    means = gram.sum(axis=0) / len(gram)
    centered = gram - means
    centered -= (means - means.sum() / len(gram) - scale)[:, None]
    diagonal, shift = centered.diagonal() + penalties, 0.0
    while True:
        np.fill_diagonal(centered, diagonal + shift)
        factor, info = lapack.dpotrf(centered.T, lower=True)
        if info == 0:
            break
        shift = 10 * (shift or penalties.min())  # the kernel is indefinite by its rounding error
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    row_sums = inverse.sum(axis=1)
    inverse -= np.outer(row_sums / (row_sums @ row_sums), row_sums @ inverse)
    return np.maximum(1 / np.einsum("ij,ij->j", inverse, inverse) - penalties - shift, 0)


def estimate_ellipsoid_distances(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (n,) leave-one-out distances from the minimum-volume ellipsoid, in its radii.

    `images` are the (n, r) rows mapped into the unit ball, and `weights` are the dual weights. A
    row outside the affine hull of the others gets a distance above 100.
    """
    rank, squares = images.shape[1], np.vecdot(images, images)
    if rank == 0:
        return squares
    # Where thousands of rows share the weight, the lightest are as good as interior.
    support_size = min(int(np.count_nonzero(weights)), 2 * _MAX_BLOCK_SIZE)
    pool = np.lexsort((-squares, -weights))[: 3 * support_size // 2 + _NEIGHBOR_COUNT]
    lifted = np.column_stack([images[pool] * rank**0.5, np.ones(len(pool))]) / (rank + 1) ** 0.5
    gram, pool_weights = lifted @ lifted.T, (rank + 1) * weights[pool]
    row_cost = len(pool) * _MAX_COORDINATE_STEPS**2
    for block in split_into_blocks(support_size, row_cost, _MAX_OPERATIONS_PER_CALL):
        leverages = _refit_without_rows(gram, pool_weights, np.arange(support_size)[block])
        squares[pool[block]] = ((rank + 1) * leverages - 1) / rank
    return np.sqrt(np.maximum(squares, 0))


@compile_reassociated
def _refit_without_rows(gram: np.ndarray, weights: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Return the leverage of each of the (k,) `removed` rows after a refit without that row.

    `gram` is the (m, m) matrix ``Y M⁻¹ Yᵀ`` at the optimal (m,) `weights`. Each refit takes greedy
    coordinate steps on ``log det M - Σ u``. Each is a rank-one update of `gram`, stored apart.
    """
    m, results = len(weights), np.empty(len(removed))
    updates, factors = np.empty((_MAX_COORDINATE_STEPS, m)), np.empty(_MAX_COORDINATE_STEPS)
    current, leverages = np.empty(m), np.empty(m)
    for index in range(len(removed)):
        removed_row = row = removed[index]
        for i in range(m):
            current[i], leverages[i] = weights[i], gram[i, i]
        change = (_RETAINED_WEIGHT_FRACTION - 1) * weights[row]
        for step in range(_MAX_COORDINATE_STEPS):
            update = updates[step]
            for i in range(m):
                update[i] = gram[row, i]
            for previous in range(step):
                coefficient = factors[previous] * updates[previous, row]
                for i in range(m):
                    update[i] -= coefficient * updates[previous, i]
            factors[step] = factor = change / (1 + change * leverages[row])
            current[row] += change
            for i in range(m):
                leverages[i] -= factor * update[i] * update[i]
            row, max_violation = removed_row, LEVERAGE_RTOL * weights[removed_row]
            for i in range(m):
                violation = abs(leverages[i] - 1) if current[i] > 0 else leverages[i] - 1
                if violation > max_violation and i != removed_row:
                    row, max_violation = i, violation
            if row == removed_row:
                break
            change = max(1 - 1 / leverages[row], -current[row])
        results[index] = leverages[removed_row]
    return results
