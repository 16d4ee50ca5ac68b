"""Distances between many pairs of small bounded box hulls, solved as one stack.

Shapes refer to k sets of n rows and d columns, and m pairs. An uncertified distance is NaN.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from hullopt.arrays import compute_row_norms, compute_safe_row_norms, split_into_blocks
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import (
    Group,
    MinNormSolution,
    create_min_norm_problem,
)
from hullopt.exact.box.rows import stretch_rows
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import (
    BOX_GAP_RTOL,
    LOCAL_GAP_RTOL,
    MEMBERSHIP_RTOL,
    PREPROCESSING_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.preprocessing.point_set import PointSet

_MAX_STACKED_ROWS = 512
_MAX_STACKED_ENTRIES = 2**18
_MAX_ENTRIES_PER_TILE = 2**17
_MIN_COLUMNS_PER_ROW_FOR_GRAM = 2
_MIN_GRAM_NORM = 1e-100
"""Relative to the longest row of a tile. The error bound of a Gram matrix must not underflow."""


class SetStack(NamedTuple):
    """Hulls as ``center + β @ rows``, for weights β in [0, cap] that sum to one.

    Attributes
    ----------
    rows : ndarray of shape (k, n, d)
        The centered and stretched points. A smaller set repeats some of its rows.
    centers, typical_spreads : ndarray of shape (k, d)
    extents : ndarray of shape (k, d)
        Per column, the magnitude to which the rounding error of `rows` is proportional.
    radii : ndarray of shape (k,)
        The same for the norm of a row.
    cap : float
    """

    rows: np.ndarray
    centers: np.ndarray
    typical_spreads: np.ndarray
    extents: np.ndarray
    radii: np.ndarray
    cap: float

    @classmethod
    def create(cls, point_sets: Sequence[PointSet]) -> Self:
        """Stack sets that have the same `get_stack_key`."""
        n, d = max(len(each.points) for each in point_sets), len(point_sets[0].center)
        rows, (factors, radii) = np.empty((len(point_sets), n, d)), np.empty((2, len(point_sets)))
        for i, point_set in enumerate(point_sets):
            box, centered = point_set.box, point_set.normalize(1.0)
            assert box
            factors[i] = max(1, box.offset_norm, abs(box.stretch))
            radii[i] = compute_safe_row_norms(centered).max()
            stretch_rows(centered[None], box)
            rows[i] = centered[np.arange(n) % len(centered)]
        assert box
        return cls(
            rows,
            np.array([each.center for each in point_sets]),
            np.array([each.typical_spreads for each in point_sets]),
            np.array([each.column_extents for each in point_sets]) * factors[:, None],
            radii * factors,
            float(box.cap),
        )

    def select_sets(self, index: slice) -> SetStack:
        """Return the stack of the sets `index`."""
        rows, centers, spreads, extents, radii = (values[index] for values in self[:5])
        return SetStack(rows, centers, spreads, extents, radii, self.cap)


def get_stack_key(point_set: PointSet) -> tuple[int, float] | None:
    """Return a key shared by sets that can be stacked, or None for a set that cannot.

    Repeating a row changes a capped hull, so those must have equal sizes.
    """
    box, n = point_set.box, len(point_set.points)
    if not box or not box.sums_to_one or point_set.span or isinstance(box.cap, np.ndarray):
        return None
    if n > _MAX_STACKED_ROWS or point_set.points.size > _MAX_STACKED_ENTRIES:
        return None
    return (n, box.cap) if box.cap < 1 else ((n - 1).bit_length(), 1.0)


def get_max_tile_size(first: SetStack, second: SetStack) -> int:
    """Return the number of sets of each stack whose pairs fit the memory budget."""
    n, d = first.rows.shape[1] + second.rows.shape[1], first.rows.shape[2]
    return max(2, math.isqrt(_MAX_ENTRIES_PER_TILE // (n * min(n, d))))


def compute_stacked_distances(
    first: SetStack, second: SetStack, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    """Return the (m,) distances between the sets `i` of `first` and the sets `j` of `second`."""
    n, d = first.rows.shape[1] + second.rows.shape[1], first.rows.shape[2]
    distances = np.full(len(i), np.nan)
    if len(i) and d >= _MIN_COLUMNS_PER_ROW_FOR_GRAM * n:
        with suppress(np.linalg.LinAlgError):
            distances = _solve_in_gram_coordinates(first, second, i, j)
    (pending,) = np.isnan(distances).nonzero()
    for block in split_into_blocks(len(pending), n * d, 2 * _MAX_ENTRIES_PER_TILE):
        index = pending[block]
        distances[index] = _solve_in_columns(first, second, i[index], j[index])
    return distances


def _solve_in_columns(
    first: SetStack, second: SetStack, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    rows = np.concatenate([first.rows[i], (-second.rows)[j]], axis=1)
    targets, radii = (
        second.centers[j] - first.centers[i],
        np.maximum(first.radii[i], second.radii[j]),
    )
    scales = round_up_to_power_of_two(np.maximum(radii, np.abs(targets).max(axis=1)))
    rows /= scales[:, None, None]
    solution = _solve_stack(first, second, rows, targets / scales[:, None], radii / scales)
    distances = _select_certified(solution.bounds * scales, radii)

    # Intersection is invariant under scaling columns apart, which makes each residual accurate.
    (index,) = (solution.bounds[1] == 0).nonzero()
    if len(index):
        i, j, targets = i[index], j[index], targets[index]
        extents = first.extents[i] + second.extents[j]
        spreads = first.typical_spreads[i], second.typical_spreads[j]
        tolerances = MEMBERSHIP_RTOL * np.where(
            (spreads[0] > 0) & (spreads[1] > 0), np.minimum(*spreads), np.maximum(*spreads)
        )
        tolerances -= PREPROCESSING_RTOL * extents
        residuals = solution.sums[index].sum(axis=1) * scales[index, None] - targets
        (retry,) = (np.abs(residuals) > tolerances).any(axis=1).nonzero()
        if len(retry):
            units = round_up_to_power_of_two(np.maximum(extents, np.abs(targets))[retry])
            rows = np.concatenate([first.rows[i[retry]], -second.rows[j[retry]]], axis=1)
            solution = _solve_stack(first, second, rows / units[:, None], targets[retry] / units, 0)
            residuals[retry] = solution.sums.sum(axis=1) * units - targets[retry]
        distances[index[(np.abs(residuals) <= tolerances).all(axis=1)]] = 0
    return distances


def _solve_in_gram_coordinates(
    first: SetStack, second: SetStack, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    """Solve on the Cholesky factor of each pair's Gram matrix, which has one column per row.

    The squared distance is a quadratic form in weights that sum to two, so an error in each entry
    of the matrix changes it by at most four times as much.
    """
    (_, p, d), q, origin = first.rows.shape, second.rows.shape[1], first.centers.mean(axis=0)
    shifts = first.centers - origin, second.centers - origin
    first_norms = first.radii + compute_safe_row_norms(shifts[0])
    second_norms = second.radii + compute_safe_row_norms(shifts[1])
    scale = round_up_to_power_of_two(max(first_norms.max(), second_norms.max()))
    U, V = first.rows + shifts[0][:, None], second.rows + shifts[1][:, None]
    U *= 1 / scale
    V *= -1 / scale

    gram = np.zeros((len(i), p + q, p + q))  # the factorization reads only the lower triangle
    gram[:, :p, :p], gram[:, p:, p:] = (U @ U.mT)[i], (V @ V.mT)[j]
    gram[:, p:, :p] = (V.reshape(-1, d) @ U.reshape(-1, d).T).reshape(len(V), q, -1, p)[j, :, i]
    norms = np.maximum(np.maximum(first_norms[i], second_norms[j]) / scale, _MIN_GRAM_NORM)
    entry_errors = (compute_inner_product_rtol(d + p + q) + PREPROCESSING_RTOL) * norms**2
    ridges = math.sqrt(p + q) * entry_errors
    np.einsum("mii->mi", gram)[:] += ridges[:, None]
    solution = _solve_stack(first, second, np.linalg.cholesky(gram), np.zeros(gram.shape[:2]), 0)

    squares = solution.bounds**2
    squares[0] -= ridges * compute_row_norms(solution.weights) ** 2
    squares[1] -= 4 * entry_errors + 2 * ridges
    squares[2] += 4 * entry_errors
    bounds = scale * np.sqrt(np.maximum(squares, 0))
    return _select_certified(bounds, np.maximum(first.radii[i], second.radii[j]))


def _solve_stack(
    first: SetStack,
    second: SetStack,
    rows: np.ndarray,
    targets: np.ndarray,
    min_radii: np.ndarray | float,
) -> MinNormSolution:
    groups = [Group(each.rows.shape[1], each.cap) for each in (first, second)]
    problem = create_min_norm_problem(rows, groups, extra_rtol=PREPROCESSING_RTOL)
    np.maximum(problem.radii, min_radii, out=problem.radii)
    return solve_min_norm(problem, targets)


def _select_certified(bounds: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the positive distances whose bounds `closest_pair` would accept without refinement."""
    distances, lower, upper = bounds
    max_gaps = np.minimum(LOCAL_GAP_RTOL * lower, BOX_GAP_RTOL * np.maximum(radii, lower))
    return np.where((lower > 0) & (upper - lower <= max_gaps), distances, np.nan)
