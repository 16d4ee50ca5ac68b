"""Row aggregation, for one capped group in which thousands of rows carry weight.

The active-set method moves one row at a time between its bounds. Here nearby rows form *cells*,
each of which acts as one row: its centroid, with the sum of the caps. After each solve, the cells
that the supporting hyperplane cuts are split along it. Once it cuts none, the solution is optimal.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hullopt.compiled import compile_reassociated, compile_subroutine
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.borrowing import borrow
from hullopt.exact.algorithms.min_norm_problem import Group, MinNormProblem, create_min_norm_problem
from hullopt.exact.numerics.tolerances import BOX_GAP_RTOL, FLOAT32_EPS
from hullopt.parallel import raise_if_canceled

_MIN_WEIGHTED_ROWS = 2000
_MIN_WEIGHTED_ROWS_PER_COLUMN = 400
_PROBE_COUNT = 3
_MAX_PROBE_ITER = 32
_INITIAL_CELL_COUNT = 256
_MAX_CELL_COUNT = 2**14
_MAX_ITER = 100


class _Cells(NamedTuple):
    """Up to c cells of n rows. Cell k holds the rows ``order[ranges[k, 0] : ranges[k, 1]]``.

    `order` is (n,), `ranges` (c, 2), `centroids` (c, d) and `caps` (c,).
    """

    order: np.ndarray
    ranges: np.ndarray
    centroids: np.ndarray
    caps: np.ndarray


def needs_aggregation(problem: MinNormProblem) -> bool:
    """Return whether the plain method is slow on `problem`, judging by a few of its own rows."""
    (rows,), d = problem.stack, problem.stack.shape[2]
    max_cap = 1 / max(_MIN_WEIGHTED_ROWS, _MIN_WEIGHTED_ROWS_PER_COLUMN * d)
    if (
        problem.masses.tolist() != [1]
        or not 0 < problem.caps.min() <= problem.caps.max() <= max_cap
    ):
        return False
    probes = np.ascontiguousarray(rows[:: 1 + len(rows) // _PROBE_COUNT])
    _, lower, upper = solve_min_norm(problem, probes, max_iter=_MAX_PROBE_ITER).bounds
    return bool((upper - lower).max() > BOX_GAP_RTOL * problem.radii[0])


class RowAggregation:
    """Solves a `problem` with one group and finite caps, from cells of a k-d tree."""

    def __init__(self, problem: MinNormProblem) -> None:
        rows, count = problem.stack[0], _INITIAL_CELL_COUNT
        self._errors = problem.radii[0] * np.array(
            [FLOAT32_EPS * (rows.shape[1] + 4), 2 * problem.rtol]
        )
        self._indices = KDTree(rows, leafsize=len(rows) // count + 1).indices
        self._rows, self._caps = rows[self._indices], problem.caps[self._indices]
        self._float32_columns = self._rows.T.astype(np.float32, "C")
        starts = np.arange(count + 1) * len(rows) // count
        self._cells = _allocate_cells(np.arange(len(rows), dtype=np.uint32), rows.shape[1], count)
        self._cells.ranges[:] = np.column_stack([starts[:-1], starts[1:]])
        _summarize_cells(self._rows, self._caps, self._cells)

    def solve(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (m, n) weights and (m, d) normals, which the caller certifies."""
        weights, normals = np.empty((len(targets), len(self._rows))), np.empty(targets.shape)
        cells = _allocate_cells(self._cells.order.copy(), targets.shape[1], _MAX_CELL_COUNT)
        for p in range(len(targets)):
            raise_if_canceled()
            for values, initial_values in zip(cells, self._cells, strict=True):
                values[: len(initial_values)] = initial_values
            cell_weights, normals[p] = self._solve_target(targets[p : p + 1], cells)
            _spread_weights(cell_weights, cells, self._caps, self._indices, weights[p])
        return weights, normals

    def _solve_target(self, target: np.ndarray, cells: _Cells) -> tuple[np.ndarray, np.ndarray]:
        count, priorities = _INITIAL_CELL_COUNT, None
        for iteration in range(_MAX_ITER):
            centroids, group = cells.centroids[None, :count], Group(count, cells.caps[:count])
            problem = create_min_norm_problem(centroids, [group]).with_float32_pricing()
            (weights,), _, (normal,), bounds = solve_min_norm(
                problem, target, initial_weights=priorities
            )
            if bounds[1, 0] == 0 or iteration == _MAX_ITER - 1:
                break
            threshold = (centroids[0] @ normal)[weights > 0].max()
            scores = normal.astype(np.float32) @ self._float32_columns
            count = _split_cells(
                self._rows, self._caps, cells, count, normal, threshold, scores, self._errors
            )
            if count == len(weights):
                break
            priorities = -cells.centroids[None, :count] @ normal
        return weights, normal


def _allocate_cells(order: np.ndarray, d: int, capacity: int) -> _Cells:
    ranges, centroids = np.empty((capacity, 2), np.int64), np.empty((capacity, d))
    return _Cells(order, ranges, centroids, np.empty(capacity))


@compile_reassociated
def _split_cells(
    rows: np.ndarray,
    caps: np.ndarray,
    cells: _Cells,
    count: int,
    normal: np.ndarray,
    threshold: float,
    scores: np.ndarray,
    errors: np.ndarray,
) -> int:
    """Split each of `count` cells that ``normal @ x = threshold`` cuts; return the new count.

    `rows` is (n, d), `caps` is (n,) and `normal` is (d,). The (n,) `scores` are their float32
    products, and the (2,) `errors` bound those of float32 and of float64 products.
    """
    rows, caps, cells = borrow((rows, caps, cells))
    order, ranges, new_count = cells.order, cells.ranges, count
    for k in range(count):
        if new_count == len(ranges):
            break
        height = -threshold
        for j in range(len(normal)):
            height += cells.centroids[k, j] * normal[j]
        # Rows on the hyperplane may join either side, and do not by themselves justify a split.
        sign, middle = 1.0 if height > 0 else -1.0, ranges[k, 0]
        limit = sign * threshold + errors[0]
        for i in range(np.uint64(ranges[k, 0]), np.uint64(ranges[k, 1])):
            row, row_height = order[i], -threshold
            if sign * scores[row] > limit:
                continue
            for j in range(len(normal)):
                row_height += rows[row, j] * normal[j]
            if sign * row_height < -errors[1]:
                order[i], order[middle] = order[middle], row
                middle += 1
        if ranges[k, 0] < middle < ranges[k, 1]:
            ranges[new_count, 0], ranges[new_count, 1], ranges[k, 0] = ranges[k, 0], middle, middle
            _summarize_cell(rows, caps, cells, new_count)
            if 4 * cells.caps[new_count] > cells.caps[k]:
                _summarize_cell(rows, caps, cells, k)
            else:  # subtracting a small part loses no digits, and saves a pass
                cells.caps[k] -= cells.caps[new_count]
                ratio = cells.caps[new_count] / cells.caps[k]
                for j in range(len(normal)):
                    cells.centroids[k, j] += ratio * (
                        cells.centroids[k, j] - cells.centroids[new_count, j]
                    )
            new_count += 1
    return new_count


@compile_reassociated
def _summarize_cells(rows: np.ndarray, caps: np.ndarray, cells: _Cells) -> None:
    """Summarize all `cells` of the (n, d) `rows` with (n,) `caps`."""
    for k in range(len(cells.ranges)):
        _summarize_cell(rows, caps, cells, k)


@compile_subroutine
def _summarize_cell(rows: np.ndarray, caps: np.ndarray, cells: _Cells, k: int) -> None:
    """Set the centroid and cap of cell `k`, from the (n, d) `rows` and (n,) `caps`."""
    total, d = 0.0, rows.shape[1]
    for j in range(d):
        cells.centroids[k, j] = 0
    for i in range(cells.ranges[k, 0], cells.ranges[k, 1]):
        row = cells.order[i]
        total += caps[row]
        for j in range(d):
            cells.centroids[k, j] += caps[row] * rows[row, j]
    for j in range(d):
        cells.centroids[k, j] /= total
    cells.caps[k] = total


@compile_reassociated
def _spread_weights(
    cell_weights: np.ndarray, cells: _Cells, caps: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> None:
    """Divide the (c,) `cell_weights` in proportion to the (n,) `caps`, into ``out[indices]``."""
    for k in range(len(cell_weights)):
        fraction = 1.0 if cell_weights[k] == cells.caps[k] else cell_weights[k] / cells.caps[k]
        for i in range(cells.ranges[k, 0], cells.ranges[k, 1]):
            out[indices[cells.order[i]]] = fraction * caps[cells.order[i]]
