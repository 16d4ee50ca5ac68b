"""Block principal pivoting: projections onto a convex hull from the Gram matrix of its rows.

With more columns than rows an active-set step is expensive. This method exchanges many rows per
iteration, at a cost that does not depend on the dimension, and is two to five times as fast. It
need not converge, so the caller certifies its weights. Shapes refer to m targets and n rows.
"""

import numpy as np

from hullopt.compiled import compile_reassociated, compile_subroutine
from hullopt.exact.numerics.tolerances import PIVOT_RTOL

_MAX_ITER = 200
_ENTERING_THRESHOLD = 0.5
"""Rows enter if their reduced cost is at least this fraction of the most negative."""
_MAX_ENTERING_ROWS = 24


@compile_reassociated
def solve_by_block_pivoting(gram: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Return (m, n) weights w on the simplex that minimize ``w @ gram @ w / 2 - b @ w``.

    `gram` is (n, n), and the (m, n) `linear` has one vector b per row.
    """
    n = len(gram)
    weights = np.zeros(linear.shape)
    free_rows, factor, buffers = np.empty(n, np.int64), np.empty((n, n)), np.empty((3, n))
    for p in range(len(linear)):
        _solve_target(gram, linear[p], weights[p], free_rows, factor, buffers)
    return weights


@compile_reassociated
def _solve_target(
    gram: np.ndarray,
    b: np.ndarray,
    weights: np.ndarray,
    free_rows: np.ndarray,
    factor: np.ndarray,
    buffers: np.ndarray,
) -> None:
    """Remove all negative weights or add rows, in turn; store the last feasible (n,) `weights`.

    `gram` is (n, n) and `b` is (n,). `free_rows` (n,), `factor` (n, n) and `buffers` (3, n) are
    work arrays.
    """
    free_weights, buffer, reduced_costs = buffers[0], buffers[1], buffers[2]
    n, best_value, tolerance, free_rows[0] = len(b), np.inf, 0.0, 0
    for row in range(n):
        tolerance = max(tolerance, PIVOT_RTOL * (gram[row, row] + abs(b[row])))
        if gram[row, row] / 2 - b[row] < best_value:
            best_value, free_rows[0] = gram[row, row] / 2 - b[row], row
    size, factored_count, best_value = 1, 0, np.inf
    for _ in range(_MAX_ITER):
        size = _extend_factor(gram, free_rows, factor, factored_count, size)
        multiplier = _minimize_on_face(b, free_rows, factor, size, free_weights, buffer)
        factored_count = positive_count = 0
        for i in range(size):
            if free_weights[i] > 0:
                free_rows[positive_count] = free_rows[i]
                positive_count += 1
                factored_count += positive_count == i + 1
        if positive_count < size:
            size = positive_count
            continue

        value, total = multiplier, 0.0
        for row in range(n):
            reduced_costs[row] = -b[row] - multiplier
        for i in range(size):
            weight, column = free_weights[i], gram[free_rows[i]]
            value, total = value - weight * b[free_rows[i]], total + weight
            for row in range(n):
                reduced_costs[row] += weight * column[row]
        weights.fill(0)
        for i in range(size):  # for a distant target, cancellation moves `total` away from one
            weights[free_rows[i]], reduced_costs[free_rows[i]] = free_weights[i] / total, 0
        min_cost = 0.0
        for row in range(n):
            min_cost = min(min_cost, reduced_costs[row])
        if min_cost > -tolerance:
            return
        # Entering one row at a time, when the objective did not fall, ends most cycles.
        threshold = min_cost * (_ENTERING_THRESHOLD if value < best_value else 1)
        best_value, max_size = min(best_value, value), size + _MAX_ENTERING_ROWS
        for row in range(n):
            cost = reduced_costs[row]
            if cost == min_cost or (cost < threshold and size < max_size):
                free_rows[size] = row
                size += 1


@compile_subroutine
def _extend_factor(
    gram: np.ndarray, free_rows: np.ndarray, factor: np.ndarray, start: int, stop: int
) -> int:
    """Add ``free_rows[start:stop]`` to the (n, n) Cholesky `factor`, and return its new order.

    Dependent rows are removed from the (n,) `free_rows`. The diagonal is stored inverted.
    """
    size = start
    for row in free_rows[start:stop]:
        pivot = gram[row, row]
        for i in range(size):
            entry = gram[row, free_rows[i]]
            for j in range(i):
                entry -= factor[size, j] * factor[i, j]
            factor[size, i] = entry * factor[i, i]
            pivot -= factor[size, i] * factor[size, i]
        if pivot > PIVOT_RTOL * gram[row, row]:
            free_rows[size], factor[size, size] = row, 1 / np.sqrt(pivot)
            size += 1
    return size


@compile_subroutine
def _minimize_on_face(
    b: np.ndarray,
    free_rows: np.ndarray,
    factor: np.ndarray,
    size: int,
    x: np.ndarray,
    y: np.ndarray,
) -> float:
    """Store in `x` the minimizer over `size` free weights; return the multiplier of their sum.

    `factor` is (n, n) and the other arrays are (n,). `y` is a work array.
    """
    x_dot_y = y_dot_y = 0.0
    for i in range(size):
        x_entry, y_entry = b[free_rows[i]], 1.0
        for j in range(i):
            x_entry -= factor[i, j] * x[j]
            y_entry -= factor[i, j] * y[j]
        x[i], y[i] = x_entry * factor[i, i], y_entry * factor[i, i]
        x_dot_y, y_dot_y = x_dot_y + x[i] * y[i], y_dot_y + y[i] * y[i]
    multiplier = (1 - x_dot_y) / y_dot_y
    for i in range(size):
        x[i] += multiplier * y[i]
    for i in range(size - 1, -1, -1):
        x[i] = value = x[i] * factor[i, i]
        for j in range(i):
            x[j] -= value * factor[i, j]
    return multiplier
