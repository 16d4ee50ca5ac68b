"""Sequential minimal optimization (SMO) on a Gram matrix of which only some rows are cached.

Each step transfers weight between two rows of a group, so the sum of each group is constant. Steps
are taken within a small working set, and the full gradient is updated once per working set.
"""

from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_reassociated
from hullopt.exact.algorithms.pricing import NO_ROW, find_bucket_minima
from hullopt.exact.numerics.vectors import add_rows

_BUCKET_COUNT = 24
_RESELECTION_THRESHOLD = 0.2
"""A new working set is selected once the slope in this one falls to this fraction of the first."""
_MAX_STEPS_PER_ROW = 4
_MIN_CURVATURE = 1e-300
"""Replaces the zero curvature between equal rows, so that their step ends at a bound."""


class SmoState(NamedTuple):
    """The coefficients, the gradient and the bounds of each row, all of shape (n,)."""

    coefficients: np.ndarray
    gradient: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@compile_reassociated
def run_smo(
    state: SmoState,
    split: int,
    cache: np.ndarray,
    slots: np.ndarray,
    slope_tolerance: float,
    max_iter: int,
) -> tuple[np.ndarray, float, int]:
    """Update `state` until no pair's slope exceeds `slope_tolerance`, or a row is not cached.

    Parameters
    ----------
    state : SmoState
    split : int
        The first row of the second group, or n if there is one group.
    cache : ndarray of shape (capacity, n)
    slots : ndarray of shape (n,)
        Row i of the Gram matrix is ``cache[slots[i]]``, unless ``slots[i]`` is `NO_ROW`.
    slope_tolerance : float
    max_iter : int
        The maximum number of working sets.

    Returns
    -------
    rows_to_fetch : ndarray of shape (k,)
        The working set after a cache miss, and otherwise empty.
    slope : float
        The largest violation of the optimality conditions by a pair of rows.
    iteration_count : int
    """
    working_set, buffer = np.empty(4 * _BUCKET_COUNT, np.int32), np.empty(len(slots))
    capacity = len(working_set)
    submatrix, subproblem = np.empty((capacity, capacity)), np.empty((5, capacity))
    changed_slots, slope = np.empty(capacity, np.int32), 0.0
    for iteration in range(max_iter):
        local_split, first_slope = _select_working_set(state, 0, split, buffer, working_set, 0)
        size, slope = _select_working_set(
            state, split, len(slots), buffer, working_set, local_split
        )
        slope = max(slope, first_slope)
        if slope <= slope_tolerance:
            return working_set[:0], slope, iteration
        for row in working_set[:size]:
            if slots[row] == NO_ROW:
                return working_set[:size], slope, iteration

        for i, row in enumerate(working_set[:size]):
            subproblem[0, i], subproblem[1, i] = state.coefficients[row], state.gradient[row]
            subproblem[2, i], subproblem[3, i] = state.lower[row], state.upper[row]
            for j in range(size):
                submatrix[i, j] = cache[slots[row], working_set[j]]
            subproblem[4, i] = submatrix[i, i]
        local_tolerance = max(slope_tolerance, _RESELECTION_THRESHOLD * slope)
        _solve_subproblem(submatrix, subproblem, local_split, size, local_tolerance)

        change_count, changes = 0, subproblem[1]
        for i, row in enumerate(working_set[:size]):
            changes[change_count] = subproblem[0, i] - state.coefficients[row]
            changed_slots[change_count] = slots[row]
            change_count += changes[change_count] != 0
            state.coefficients[row] = subproblem[0, i]
        add_rows(state.gradient, 1.0, changes, cache, changed_slots, 0, change_count)
    return working_set[:0], slope, max_iter


@compile_reassociated
def _select_working_set(
    state: SmoState, start: int, stop: int, buffer: np.ndarray, working_set: np.ndarray, size: int
) -> tuple[int, float]:
    """Append the most violating rows of a group to `working_set`; return its size and their slope.

    `buffer` is (n,) scratch space. `working_set` is (4 * bucket count,), with `size` rows in use.
    """
    if start == stop:
        return size, 0.0
    coefficients, gradient = state.coefficients[start:stop], state.gradient[start:stop]
    lower, upper = state.lower[start:stop], state.upper[start:stop]
    minima, rows = np.empty((2, _BUCKET_COUNT)), np.empty((2, _BUCKET_COUNT), np.int32)
    for i in range(len(coefficients)):
        slope = gradient[i]
        buffer[i] = slope if coefficients[i] < upper[i] else np.inf
    find_bucket_minima(buffer[: len(coefficients)], start, minima[0], rows[0])
    for i in range(len(coefficients)):
        slope = gradient[i]
        buffer[i] = -slope if coefficients[i] > lower[i] else np.inf
    find_bucket_minima(buffer[: len(coefficients)], start, minima[1], rows[1])

    increase_slope = decrease_slope = np.inf
    for bucket in range(_BUCKET_COUNT):
        increase_slope = min(increase_slope, minima[0, bucket])
        decrease_slope = min(decrease_slope, minima[1, bucket])
    for bucket in range(_BUCKET_COUNT):
        should_increase = minima[0, bucket] + decrease_slope < 0
        if should_increase:
            working_set[size] = rows[0, bucket]
            size += 1
        is_selected = should_increase and rows[0, bucket] == rows[1, bucket]
        if minima[1, bucket] + increase_slope < 0 and not is_selected:
            working_set[size] = rows[1, bucket]
            size += 1
    return size, -(increase_slope + decrease_slope)


@compile_reassociated
def _solve_subproblem(
    submatrix: np.ndarray, subproblem: np.ndarray, split: int, size: int, slope_tolerance: float
) -> None:
    """Take steps in alternate groups, with second-order selection of the row that decreases.

    `submatrix` is (capacity, capacity). `subproblem` is (5, capacity): the coefficients, gradient,
    lower bounds, upper bounds and Gram diagonal. The first `size` entries are in use.
    """
    coefficients, gradient, diagonal = subproblem[0], subproblem[1], subproblem[4]
    lower, upper = subproblem[2], subproblem[3]
    converged_count = 0
    for iteration in range(_MAX_STEPS_PER_ROW * size):
        start, stop = (0, split) if iteration % 2 == 0 else (split, size)
        i, min_gradient = 0, np.inf
        for row in range(start, stop):
            slope = gradient[row] if coefficients[row] < upper[row] else np.inf
            i, min_gradient = row if slope < min_gradient else i, min(slope, min_gradient)
        j, max_decrease, max_slope, step_size = 0, 0.0, 0.0, 0.0
        for row in range(start, stop):
            can_decrease = coefficients[row] > lower[row]
            slope = max(gradient[row] - min_gradient, 0.0) if can_decrease else 0.0
            curvature = diagonal[i] + diagonal[row] - 2 * submatrix[i, row]
            newton_step = slope / max(curvature, _MIN_CURVATURE)
            max_slope = max(max_slope, slope)
            if slope * newton_step > max_decrease:
                j, max_decrease, step_size = row, slope * newton_step, newton_step
        converged_count = converged_count + 1 if max_slope <= slope_tolerance else 0
        if converged_count == 2:
            return
        if converged_count == 0:
            upper_slack, lower_slack = upper[i] - coefficients[i], coefficients[j] - lower[j]
            step_size = min(step_size, upper_slack, lower_slack)
            coefficients[i] = upper[i] if step_size == upper_slack else coefficients[i] + step_size
            coefficients[j] = lower[j] if step_size == lower_slack else coefficients[j] - step_size
            for row in range(size):
                gradient[row] += step_size * (submatrix[i, row] - submatrix[j, row])
