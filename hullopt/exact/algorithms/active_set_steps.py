"""Steps of Wolfe's minimum-norm-point method, extended to groups of capped weights.

The method minimizes the norm of ``residual = weights @ rows - target``. Every weight is at a bound,
except in the *free set*: one *anchor* row per group, and k further rows. The differences of these
rows from their anchors, the *edges*, have a QR factorization that is updated in each step.

Between steps the residual is orthogonal to every edge. It is updated and never recomputed, so it
stays an accurate normal of the face however small it becomes.

Shapes refer to n rows, d columns, G groups, c candidates, and at most e = min(n, d) edges.
"""

from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_inline, compile_subroutine
from hullopt.exact.algorithms.min_norm_problem import MinNormProblem
from hullopt.exact.numerics.vectors import add_rows, compute_norm, multiply_rows

STALLED = 0
IMPROVED = 1
REACHED_TARGET = 2
NOT_BLOCKED = -1
_MAX_ANCHOR_NORM_RATIO = 64


class ActiveSetState(NamedTuple):
    """The state of one target.

    Attributes
    ----------
    weights : ndarray of shape (n,)
    residual : ndarray of shape (d,)
    free_set : ndarray of shape (G + e + 1,)
        The anchors and the row of each edge. The last entry is the edge count k.
    Q : ndarray of shape (e, d)
        Its first k rows are an orthonormal basis of the edges.
    R : ndarray of shape (e, e)
        Lower triangular: edge j is ``R[j, :j + 1] @ Q[:j + 1]``.
    """

    weights: np.ndarray
    residual: np.ndarray
    free_set: np.ndarray
    Q: np.ndarray
    R: np.ndarray


@compile_subroutine
def run_active_set_steps(
    problem: MinNormProblem,
    s: int,
    state: ActiveSetState,
    candidates: np.ndarray,
    relative_tolerance: float,
    max_steps: int,
    buffers: np.ndarray,
) -> int:
    """Improve the `state` of one target in place, entering only `candidates`.

    Parameters
    ----------
    problem : MinNormProblem
    s : int
        The index of the rows in the stack.
    state : ActiveSetState
    candidates : ndarray of shape (c,)
        It is overwritten.
    relative_tolerance : float
        Stop once the best slope is below this fraction of the first.
    max_steps : int
    buffers : ndarray of shape (4, max(G + d, c))
        Work arrays.

    Returns
    -------
    int
        `STALLED`, `IMPROVED` or `REACHED_TARGET`.
    """
    weights, residual, free_set, Q, _ = state
    rows, norms, caps, row_groups = (
        problem.stack[s],
        problem.row_norms[s],
        problem.caps,
        problem.row_groups,
    )
    scores, projection, changes, anchor_scores = buffers[0], buffers[0], buffers[1], buffers[3]
    edge, group_count = buffers[2, : len(residual)], len(problem.masses)
    rtol, error = problem.rtol, problem.rtol * problem.radii[s]
    norm, orthogonalized_norm = compute_norm(residual), np.inf
    min_slope, status, count = 0.0, STALLED, len(candidates)
    for _ in range(max_steps):
        if norm < orthogonalized_norm / 4:  # cancellation leaves rounding errors along the edges
            _orthogonalize(Q, free_set[-1], residual, projection)
            norm = orthogonalized_norm = compute_norm(residual)
        min_norm = 0.0 if problem.is_graded else error
        for g in range(group_count):
            min_norm = max(min_norm, rtol * norms[free_set[g]] / _MAX_ANCHOR_NORM_RATIO)
            anchor_score = 0.0
            for j in range(len(residual)):
                anchor_score += rows[free_set[g], j] * residual[j]
            anchor_scores[g] = anchor_score
        if norm <= min_norm or free_set[-1] == len(residual):
            return REACHED_TARGET

        multiply_rows(rows, candidates, count, residual, scores)
        best, best_gain = 0, 0.0
        for i in range(count):
            row = candidates[i]
            sign = int(weights[row] == caps[row]) - int(weights[row] == 0)
            gain = sign * (scores[i] - anchor_scores[row_groups[row]])
            if problem.is_graded:  # the rounding error of a long row must not outrank a true gain
                gain -= rtol * (norms[row] + norms[free_set[row_groups[row]]]) * norm
            best = i if gain > best_gain else best
            best_gain = max(gain, best_gain)
        if best_gain <= max(min_slope, 0.0 if problem.is_graded else 2 * error) * norm:
            break

        entering = np.int64(candidates[best])
        anchor = free_set[row_groups[entering]]
        min_height = rtol * (norms[entering] + norms[anchor]) if problem.is_graded else 2 * error
        if not append_edge(
            rows, entering, anchor, min_height, group_count, state, edge, projection
        ):
            count -= 1
            candidates[best] = candidates[count]
            continue
        if status == STALLED:
            min_slope, status = relative_tolerance * best_gain / norm, IMPROVED
        _minimize_on_face(problem, s, state, projection, changes, edge)
        norm = compute_norm(residual)
    return status if norm > 0 else REACHED_TARGET


@compile_subroutine
def append_edge(
    rows: np.ndarray,
    row: np.int64,
    anchor: np.int64,
    min_height: float,
    group_count: int,
    state: ActiveSetState,
    edge: np.ndarray,
    projection: np.ndarray,
) -> bool:
    """Free `row` and extend Q and R by Gram–Schmidt, unless its edge is linearly dependent.

    `rows` is (n, d). `edge` (d,) and `projection` (e,) are work arrays. Returns whether the row
    was added.
    """
    free_set, Q, R = state.free_set, state.Q, state.R
    k = free_set[-1]
    for j in range(len(edge)):
        edge[j] = rows[row, j] - rows[anchor, j]
    for j in range(k):
        R[k, j] = 0
    height = compute_norm(edge)
    for _ in range(3):
        previous_height = height
        _orthogonalize(Q, k, edge, projection)
        for j in range(k):
            R[k, j] += projection[j]
        height = compute_norm(edge)
        if height > previous_height / 4:
            break
    if height <= min_height:
        return False
    R[k, k] = height
    for j in range(len(edge)):
        Q[k, j] = edge[j] * (1 / height)
    free_set[group_count + k], free_set[-1] = row, k + 1
    return True


@compile_inline
def _minimize_on_face(
    problem: MinNormProblem,
    s: int,
    state: ActiveSetState,
    projected_residual: np.ndarray,
    changes: np.ndarray,
    edge: np.ndarray,
) -> None:
    """Minimize over the free weights, and fix each one that reaches a bound.

    `projected_residual` (e,), `changes` (G + e,) and `edge` (d,) are work arrays. The first holds
    ``-Q @ residual``, which is zero before the index `first_nonzero`.
    """
    weights, residual, free_set, Q, R = state
    group_count = len(problem.masses)
    step, first_nonzero = changes[group_count:], free_set[-1] - 1
    for j in range(first_nonzero):
        projected_residual[j] = 0
    product = 0.0
    for j in range(len(residual)):
        product += Q[first_nonzero, j] * residual[j]
    projected_residual[first_nonzero] = -product
    while free_set[-1] > 0:
        if problem.is_graded and _replace_long_anchors(problem, s, state, edge, step):
            multiply_rows(Q, None, free_set[-1], residual, step)
            for j in range(free_set[-1]):
                projected_residual[j] = -step[j]
            first_nonzero = 0
        k = free_set[-1]
        for j in range(k):
            step[j] = projected_residual[j]
        for i in range(k - 1, -1, -1):
            step[i] = value = step[i] / R[i, i]
            for j in range(i):
                step[j] -= value * R[i, j]
        for g in range(group_count):
            changes[g] = 0
        for j in range(k):
            changes[problem.row_groups[free_set[group_count + j]]] -= step[j]

        step_size, blocking_slot = update_weights(
            weights, problem.caps, free_set, group_count + k, changes
        )
        add_rows(residual, step_size, projected_residual, Q, None, first_nonzero, k)
        if blocking_slot == NOT_BLOCKED:
            return
        for j in range(k):
            projected_residual[j] *= 1 - step_size
        edge_index = blocking_slot - group_count
        if edge_index < 0:
            edge_index = replace_anchor(problem.row_groups, group_count, free_set, R, blocking_slot)
        remove_edge(group_count, state, edge_index, projected_residual)
        first_nonzero = max(0, first_nonzero - 1)


@compile_subroutine
def update_weights(
    weights: np.ndarray, caps: np.ndarray, free_set: np.ndarray, count: int, changes: np.ndarray
) -> tuple[float, int]:
    """Add the largest feasible multiple, up to 1, of `changes` to the first `count` free weights.

    `weights` and `caps` are (n,). Returns the step size and the slot of `free_set` that blocks it.
    """
    step_size, blocking_slot, bound = 1.0, NOT_BLOCKED, 0.0
    for slot in range(count):
        weight, cap, change = weights[free_set[slot]], caps[free_set[slot]], changes[slot]
        if weight + step_size * change < 0:
            step_size, blocking_slot, bound = -weight / change, slot, 0.0
        elif weight + step_size * change > cap:
            step_size, blocking_slot, bound = (cap - weight) / change, slot, cap
    for slot in range(count):
        row = free_set[slot]
        weights[row] = min(max(weights[row] + step_size * changes[slot], 0.0), caps[row])
    if blocking_slot != NOT_BLOCKED:
        weights[free_set[blocking_slot]] = bound
    return step_size, blocking_slot


@compile_subroutine
def replace_anchor(
    row_groups: np.ndarray, group_count: int, free_set: np.ndarray, R: np.ndarray, group: int
) -> int:
    """Make the row of the group's first edge its anchor, and return the index of that edge.

    Subtracting the first edge from the later ones keeps the (e, e) `R` triangular.
    """
    first = -1
    for i in range(free_set[-1]):
        if row_groups[free_set[group_count + i]] == group:
            if first < 0:
                first = i
            else:
                for j in range(first + 1):
                    R[i, j] -= R[first, j]
    free_set[group] = free_set[group_count + first]
    return first


@compile_inline
def _replace_long_anchors(
    problem: MinNormProblem, s: int, state: ActiveSetState, edge: np.ndarray, projection: np.ndarray
) -> bool:
    """Swap each anchor for a far shorter free row, if there is one, and factor the edges again.

    An edge has the rounding error of its anchor. `edge` (d,) and `projection` (e,) are work
    arrays. Returns whether an anchor changed.
    """
    free_set, norms, has_changed = state.free_set, problem.row_norms[s], False
    group_count, k = len(problem.masses), free_set[-1]
    for slot in range(group_count, group_count + k):
        row = free_set[slot]
        group = problem.row_groups[row]
        if norms[free_set[group]] > _MAX_ANCHOR_NORM_RATIO * norms[row]:
            free_set[slot], free_set[group], has_changed = free_set[group], row, True
    if has_changed:
        free_set[-1] = 0
        for slot in range(group_count, group_count + k):
            row, anchor = free_set[slot], free_set[problem.row_groups[free_set[slot]]]
            min_height = problem.rtol * (norms[row] + norms[anchor])
            append_edge(
                problem.stack[s], row, anchor, min_height, group_count, state, edge, projection
            )
    return has_changed


@compile_subroutine
def remove_edge(
    group_count: int, state: ActiveSetState, edge_index: int, vector: np.ndarray
) -> None:
    """Delete an edge, and restore the triangular form of R by Givens rotations.

    The rotations also apply to Q and to the (e,) `vector` of coordinates in Q.
    """
    free_set, Q, R = state.free_set, state.Q, state.R
    free_set[-1] = k = free_set[-1] - 1
    for j in range(edge_index, k):
        free_set[group_count + j] = free_set[group_count + j + 1]
        radius = np.sqrt(R[j + 1, j] * R[j + 1, j] + R[j + 1, j + 1] * R[j + 1, j + 1])
        c, s = R[j + 1, j] / radius, R[j + 1, j + 1] / radius
        for i in range(j + 1, k + 1):
            R[i, j], R[i, j + 1] = c * R[i, j] + s * R[i, j + 1], c * R[i, j + 1] - s * R[i, j]
        for i in range(j + 1):
            R[j, i] = R[j + 1, i]
        upper, lower = Q[j], Q[j + 1]
        for i in range(len(upper)):
            upper[i], lower[i] = c * upper[i] + s * lower[i], c * lower[i] - s * upper[i]
        first, second = vector[j], vector[j + 1]
        vector[j], vector[j + 1] = c * first + s * second, c * second - s * first


@compile_subroutine
def _orthogonalize(Q: np.ndarray, k: int, vector: np.ndarray, projection: np.ndarray) -> None:
    """Store ``Q[:k] @ vector`` in `projection`, and subtract that component from (d,) `vector`."""
    multiply_rows(Q, None, k, vector, projection)
    add_rows(vector, -1.0, projection, Q, None, 0, k)
