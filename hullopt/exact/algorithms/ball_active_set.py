"""The dual of the enclosing ball: its bounds, and an active-set method that maximizes it.

For weights α in the capped simplex and the center ``c = α @ rows``, the dual objective is
``Σ α_i ‖x_i - c‖²``. Between steps, all rows of the free set are equally far from c. A row that
violates its bound enters, and c moves orthogonally to the other free rows' edges until that row is
equally far too. The free set and its QR factorization are those of `active_set_steps`.

Shapes refer to n rows, d columns, c candidates, and at most e = min(n, d + 1) edges.
"""

import numpy as np

from hullopt.capped_simplex import compute_capped_maximum, maximize_over_capped_simplex
from hullopt.compiled import compile_inline, compile_reassociated
from hullopt.exact.algorithms.active_set_steps import (
    NOT_BLOCKED,
    ActiveSetState,
    append_edge,
    remove_edge,
    replace_anchor,
    update_weights,
)
from hullopt.exact.algorithms.pricing import NO_ROW, find_bucket_minima
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.numerics.tolerances import compute_inner_product_rtol
from hullopt.exact.numerics.vectors import multiply_rows

_DEPENDENT_EDGE_HEIGHT = 1e-100
"""Stands for zero on the diagonal of R. Its square does not underflow in a Givens rotation."""
_BUCKET_COUNT = 128
_MAX_OPERATIONS_PER_CALL = 2**29  # Ctrl-C is handled only between compiled calls


def bound_ball_objective(
    weights: np.ndarray,
    squared_distances: np.ndarray,
    cap: np.ndarray | float,
    squared_error: float = 0.0,
) -> tuple[float, float]:
    """Return lower and upper bounds on the square root of the optimal objective.

    `squared_distances` are from each row to the center that the feasible `weights` give, with an
    error of at most `squared_error`. The lower bound is the dual objective of `weights`. The upper
    bound is the primal objective of that center with its best radius.
    """
    dual = (weights * squared_distances).sum() / weights.sum()
    primal = compute_capped_maximum(squared_distances, cap)
    return max(float(dual) - squared_error, 0) ** 0.5, max(float(primal) + squared_error, 0) ** 0.5


def solve_ball_dual(
    rows: np.ndarray, squared_norms: np.ndarray, cap: np.ndarray | float
) -> np.ndarray:
    """Return the (n,) optimal weights for centered (n, d) `rows`, without certifying them."""
    n, d = rows.shape
    support, support_weights = maximize_over_capped_simplex(squared_norms, cap)
    support, support_weights = support[support_weights > 0], support_weights[support_weights > 0]
    weights = np.zeros(n)
    weights[support] = support_weights
    (center,) = compute_weighted_sums(weights[None], rows[None])
    max_edges = min(n, d + 1)
    free_set = np.zeros(max_edges + 2, np.int64)
    free_set[0] = support[-1]
    Q, R = np.empty((max_edges, d)), np.empty((max_edges, max_edges))
    state = ActiveSetState(weights, center, free_set, Q, R)

    radius = float(squared_norms.max()) ** 0.5
    row_error = compute_inner_product_rtol(d) * radius
    tolerances = (2 * row_error, 4 * row_error * radius)
    # A cap of one never binds, and must not appear active for a row that has all the weight.
    caps = np.full(n, np.where(cap < 1, cap, np.inf))
    groups = np.zeros(n, np.int8)
    iteration_cost = d * (n + 2 * _BUCKET_COUNT * (2 * _BUCKET_COUNT + 4 * max_edges))
    iterations_per_call = 1 + _MAX_OPERATIONS_PER_CALL // iteration_cost
    max_iter = 200 + 20 * max_edges + len(support)  # only a cycling solve reaches it
    for _ in range(0, max_iter, iterations_per_call):
        iteration_count = min(iterations_per_call, max_iter)
        if run_ball_steps(rows, squared_norms, caps, groups, state, *tolerances, iteration_count):
            break
    return weights


@compile_reassociated
def run_ball_steps(
    rows: np.ndarray,
    squared_norms: np.ndarray,
    caps: np.ndarray,
    row_groups: np.ndarray,
    state: ActiveSetState,
    min_height: float,
    min_gain: float,
    max_iter: int,
) -> bool:
    """Price all rows and enter the best candidates, `max_iter` times; return whether it converged.

    `rows` is (n, d), and `squared_norms`, `caps` and the zero `row_groups` are (n,). The
    residual of `state` is the center. A gain is the amount by which a squared distance violates
    its bound, and a height is the distance of a row from the affine hull of the free set.
    """
    (n, d), weights, center, free_set = rows.shape, state.weights, state.residual, state.free_set
    candidate_count = 2 * _BUCKET_COUNT
    candidates, products = np.empty(candidate_count + 1, np.int32), np.empty(candidate_count + 1)
    excesses, masked, buffers = np.empty(n), np.empty(n), np.empty((3, d + 2))
    for _ in range(max_iter):
        multiply_rows(rows, None, n, center, excesses)
        level = squared_norms[free_set[0]] - 2 * excesses[free_set[0]]
        for i in range(n):
            excesses[i] = squared_norms[i] - 2 * excesses[i] - level
        for index in range(2):  # rows outside with no weight, then rows inside at their cap
            for i in range(n):
                gain, bound = (excesses[i], 0.0) if index == 0 else (-excesses[i], caps[i])
                masked[i] = -gain if (weights[i] == bound) & (gain > min_gain) else np.inf
            bucket_rows = candidates[index * _BUCKET_COUNT : (index + 1) * _BUCKET_COUNT]
            find_bucket_minima(masked, 0, products[:_BUCKET_COUNT], bucket_rows)
        count = 0
        for i in range(candidate_count):
            candidates[count] = candidates[i]
            count += candidates[i] != NO_ROW

        has_moved = False
        for _ in range(candidate_count):
            candidates[count] = free_set[0]
            multiply_rows(rows, candidates, count + 1, center, products)
            level = squared_norms[free_set[0]] - 2 * products[count]
            entering_row, entering_excess, max_gain = np.int64(NO_ROW), 0.0, min_gain
            for i in range(count):
                row = candidates[i]
                excess = squared_norms[row] - 2 * products[i] - level
                gain = excess * (int(weights[row] == 0) - int(weights[row] == caps[row]))
                if gain > max_gain:
                    entering_row, entering_excess, max_gain = np.int64(row), excess, gain
            if entering_row == NO_ROW:
                break
            _enter_row(
                rows, caps, row_groups, state, entering_row, entering_excess, min_height, buffers
            )
            has_moved = True
        if not has_moved:
            return True
    return False


@compile_inline
def _enter_row(
    rows: np.ndarray,
    caps: np.ndarray,
    row_groups: np.ndarray,
    state: ActiveSetState,
    row: np.int64,
    excess: float,
    min_height: float,
    buffers: np.ndarray,
) -> None:
    """Change the weight of `row` until its `excess` squared distance is zero or it is at a bound.

    Free rows that reach a bound first leave the free set. `buffers` is a (3, d + 2) work array.
    """
    weights, center, free_set, Q, R = state
    changes, step, edge = buffers[0], buffers[0, 1:], buffers[1, : len(center)]
    # The group count is 1, but a literal would compile each subroutine a second time.
    k, group_count = free_set[-1], len(free_set) - len(Q) - 1
    if not append_edge(rows, row, free_set[0], min_height, group_count, state, edge, buffers[2]):
        # The row is in the affine hull of the free set, so it replaces a row at a fixed center.
        for j in range(len(center)):
            Q[k, j] = 0
        R[k, k] = _DEPENDENT_EDGE_HEIGHT
        free_set[group_count + k], free_set[-1] = row, k + 1
    while free_set[-1] > 0:
        last = free_set[-1] - 1
        height = R[last, last]
        # A change of two always reaches a bound.
        step[last] = change = min(max(excess / (2 * height * height), -2.0), 2.0)
        for j in range(last):
            step[j] = -change * R[last, j]
        for i in range(last - 1, -1, -1):
            step[i] = value = step[i] / R[i, i]
            for j in range(i):
                step[j] -= value * R[i, j]
        changes[0] = 0
        for j in range(last + 1):
            changes[0] -= step[j]
        step_size, blocking_slot = update_weights(weights, caps, free_set, last + 2, changes)
        shift = step_size * change * height
        for j in range(len(center)):
            center[j] += shift * Q[last, j]
        if blocking_slot == NOT_BLOCKED:
            return
        excess -= 2 * shift * height
        edge_index = blocking_slot - group_count
        if edge_index < 0:
            edge_index = replace_anchor(row_groups, group_count, free_set, R, blocking_slot)
        remove_edge(group_count, state, edge_index, step)
        if edge_index == last:
            return
