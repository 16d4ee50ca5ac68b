"""Projections onto convex hulls that gain one vertex at a time, for Frank–Wolfe methods."""

import numpy as np

from hullopt.compiled import compile_reassociated
from hullopt.exact.algorithms.active_set_steps import ActiveSetState, run_active_set_steps
from hullopt.exact.algorithms.borrowing import borrow
from hullopt.exact.algorithms.min_norm_problem import Group, MinNormProblem, create_min_norm_problem
from hullopt.exact.numerics.vectors import compute_norm


class GrowingHull:
    """For each of m targets, its projection onto the convex hull of up to `capacity` vertices.

    Slot 0 keeps the first vertex. A new vertex takes the next other slot that is not in the free
    set, so ``d + 3`` slots suffice; more keep old vertices available.

    Attributes
    ----------
    vertices : ndarray of shape (m, capacity, d)
    weights : ndarray of shape (m, capacity)
    residuals : ndarray of shape (m, d)
        ``weights @ vertices - targets``, updated so that it stays an accurate normal. Recompute it
        from the weights for an upper bound.
    """

    def __init__(self, first_vertices: np.ndarray, targets: np.ndarray, capacity: int) -> None:
        m, d = targets.shape
        self.vertices = np.zeros((m, capacity, d))
        self.vertices[:, 0] = first_vertices
        self._problem = create_min_norm_problem(self.vertices, [Group(capacity)])
        self.weights, self.residuals, e = (
            np.zeros((m, capacity)),
            np.empty((m, d)),
            min(capacity, d),
        )
        free_sets, Q, R = np.zeros((m, e + 2), np.int64), np.empty((m, e, d)), np.empty((m, e, e))
        self._state = ActiveSetState(self.weights, self.residuals, free_sets, Q, R)
        self._counts = np.ones(m, np.int64)
        self.weights[:, 0], self.residuals[:] = 1, self.vertices[:, 0] - targets

    def add_vertices(self, index: np.ndarray, vertices: np.ndarray) -> np.ndarray:
        """Add the (a, d) `vertices` for the targets `index`, project, and return their slots."""
        return _add_vertices(self._problem, self._state, self._counts, index, vertices)


@compile_reassociated
def _add_vertices(
    problem: MinNormProblem,
    state: ActiveSetState,
    counts: np.ndarray,
    index: np.ndarray,
    vertices: np.ndarray,
) -> np.ndarray:
    """Implement `add_vertices`. `state` has a first axis of m; the (m,) `counts` are slots used."""
    problem, state = borrow((problem, state))
    capacity, d = problem.stack.shape[1:]
    slots, candidates = np.empty(len(index), np.int64), np.empty(capacity, np.int32)
    buffers, is_free = np.empty((4, max(d + 1, capacity))), np.empty(capacity, np.bool_)
    for i, p in enumerate(index):
        free_set = state.free_set[p]
        is_free.fill(False)
        for j in range(1 + free_set[-1]):
            is_free[free_set[j]] = True
        slot = 0
        while slot == 0 or is_free[slot] or state.weights[p, slot] > 0:
            slot = counts[p] % capacity
            counts[p] += 1
        slots[i] = slot
        for j in range(d):
            problem.stack[p, slot, j] = vertices[i, j]
        problem.row_norms[p, slot] = compute_norm(problem.stack[p, slot])
        problem.radii[p] = max(problem.radii[p], problem.row_norms[p, slot])

        count = 0
        for j in range(min(counts[p], capacity)):
            candidates[count] = j
            count += not is_free[j]
        target_state = ActiveSetState(
            state.weights[p], state.residual[p], free_set, state.Q[p], state.R[p]
        )
        run_active_set_steps(problem, p, target_state, candidates[:count], 0.0, capacity, buffers)
    return slots
