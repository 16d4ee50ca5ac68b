"""Distances that stay accurate next to distant rows and wide columns.

A solve path has errors in proportion to the whole point set. Where those are large relative to the
rows and columns that determine an answer, the answer is computed again in better coordinates.
"""

import numpy as np

from hullopt.arrays import compute_safe_row_norms, split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.exact.box.recentered_problem import solve_recentered
from hullopt.exact.numerics.tolerances import (
    COLUMN_GAP_RTOL,
    CONIC_GAP_RTOL,
    LOCAL_GAP_RTOL,
    MAX_WIDTH_PER_DISTANCE,
    MEMBERSHIP_RTOL,
)
from hullopt.exact.operations.distances.residuals import (
    Residuals,
    compute_residuals,
    find_clearly_inside,
)
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.operations.distances.wide_columns import refine_wide_columns
from hullopt.exact.solution import DenseWeights, DistanceSolution, make_certification_error
from hullopt.tables import Table

MAX_REFINEMENTS = 4
_MAX_ENTRIES_PER_BLOCK = 2**19


def compute_distances(
    problem: ScaledProblem, queries: Table | None, early_stop_distances: np.ndarray | None = None
) -> DistanceSolution:
    """Solve for one block of queries, or for a pair, and refine the targets that need it."""
    solution = problem.solve(queries, early_stop_distances)
    is_loose = solution.upper - solution.lower > LOCAL_GAP_RTOL * solution.lower
    if early_stop_distances is not None:
        is_loose &= solution.lower <= early_stop_distances
    if problem.has_fallback and not problem.is_refinable and is_loose.any():
        check_local_gaps(problem, queries, solution, is_loose.nonzero()[0])
    if problem.is_refinable and is_loose.any():
        is_loose &= ~find_clearly_inside(problem, queries, solution)
    if not is_loose.any() or not (problem.is_refinable or problem.equilibrated):
        return solution

    (index,) = is_loose.nonzero()
    index = index[
        ~_is_resolved(compute_residuals(problem, queries, solution, index), solution, index)
    ]
    is_zero = solution.lower[index] == 0
    if is_zero.any() and problem.equilibrated:
        is_inside = _raise_lower_bounds(problem.equilibrated, queries, solution, index[is_zero])
        index = np.setdiff1d(index, index[is_zero][is_inside])
    if problem.is_refinable:
        for block in split_for_recentering(problem, index):
            _refine_distances(problem, queries, solution, block)
    elif all(isinstance(each, DenseWeights) for each in solution.weights):
        refine_wide_columns(problem, queries, solution, index)
    return solution


def split_for_recentering(problem: ScaledProblem, index: np.ndarray) -> list[np.ndarray]:
    """Split `index` into blocks whose copies of the points fit the memory budget."""
    entry_count = sum(each.points.size for each in problem.point_sets)
    return [index[b] for b in split_into_blocks(len(index), entry_count, _MAX_ENTRIES_PER_BLOCK)]


def solve_at_origins(
    problem: ScaledProblem, queries: Table | None, origins: np.ndarray, column_scales: np.ndarray
) -> tuple[DistanceSolution, Residuals]:
    """Call `solve_recentered` for all `queries`; a zero scale stands for the smallest other."""
    smallest = column_scales.min(axis=1, keepdims=True, where=column_scales > 0, initial=1)
    solution = solve_recentered(problem.point_sets, origins, np.maximum(column_scales, smallest))
    return solution, compute_residuals(problem, queries, solution, np.arange(len(origins)))


def select_queries(queries: Table | None, index: np.ndarray) -> Table | None:
    """Return the rows `index` of `queries`, or None for a pair."""
    return queries and queries.select_rows(index)


def check_local_gaps(
    problem: ScaledProblem, queries: Table | None, solution: DistanceSolution, index: np.ndarray
) -> None:
    """Raise, so that the fallback runs, if a distant row has made a gap of the targets too wide."""
    gaps = solution.upper[index] - solution.lower[index]
    if gaps.max() > CONIC_GAP_RTOL * problem.typical_spreads.max():
        spreads = compute_safe_row_norms(
            compute_residuals(problem, queries, solution, index).spreads
        )
        for row in index[gaps > CONIC_GAP_RTOL * spreads][:1].tolist():
            bounds = solution.lower[row], solution.upper[row]
            raise make_certification_error("distance", *bounds, "Remove the distant rows.", row)


def _is_resolved(residuals: Residuals, solution: DistanceSolution, index: np.ndarray) -> np.ndarray:
    """Return whether each target is provably inside, or has bounds that are locally tight."""
    lower, gaps = solution.lower[index], solution.upper[index] - solution.lower[index]
    max_gaps = np.minimum(
        LOCAL_GAP_RTOL * compute_safe_row_norms(residuals.spreads),
        COLUMN_GAP_RTOL * np.vecdot(np.abs(solution.direction[index]), residuals.spreads),
    )
    is_inside = residuals.is_within(MEMBERSHIP_RTOL * residuals.spreads)
    return np.where(lower > 0, gaps <= max_gaps, is_inside)


def _raise_lower_bounds(
    equilibrated: ScaledProblem,
    queries: Table | None,
    solution: DistanceSolution,
    index: np.ndarray,
) -> np.ndarray:
    """Update `solution` by the directions of `equilibrated`; return which targets are inside."""
    scaled_queries = equilibrated.convert_queries(select_queries(queries, index))
    with renumber_failed_row(index):
        scaled = equilibrated.solve(scaled_queries)
    (outside,) = scaled.lower.nonzero()
    normals = scaled.direction[outside] * equilibrated.column_factors
    norms, updated = compute_safe_row_norms(normals), index[outside]
    solution.direction[updated] = normals / norms[:, None]
    solution.lower[updated] = np.minimum(scaled.lower[outside] / norms, solution.upper[updated])
    solution.distance[updated] = np.minimum(
        scaled.distance[outside] / norms, solution.upper[updated]
    )
    residuals = compute_residuals(equilibrated, scaled_queries, scaled, np.arange(len(index)))
    return (scaled.lower == 0) & residuals.is_within(MEMBERSHIP_RTOL * residuals.spreads)


def _refine_distances(
    problem: ScaledProblem, queries: Table | None, solution: DistanceSolution, index: np.ndarray
) -> None:
    """Update the targets `index` of `solution`: first recentered, then also with scaled columns."""
    origins = compute_residuals(problem, queries, solution, index).origins
    scales = np.ones(origins.shape)
    for _ in range(MAX_REFINEMENTS):
        refined, residuals = solve_at_origins(
            problem, select_queries(queries, index), origins, scales
        )
        # A point that is off the supporting hyperplane is wrong in the narrow columns. Replace it
        # even by one that is farther, if only by the error of the wide columns.
        differences = compute_residuals(problem, queries, solution, index).values
        heights = np.vecdot(refined.direction, differences)
        is_off_plane = (refined.lower > 0) & (heights > refined.distance * (1 + COLUMN_GAP_RTOL))
        slacks = LOCAL_GAP_RTOL * compute_safe_row_norms(residuals.spreads)
        _merge_solutions(solution, index, refined, np.where(is_off_plane, slacks, 0))
        lower = solution.lower[index, None]
        is_resolved = _is_resolved(residuals, refined, np.arange(len(index)))
        is_resolved &= (refined.lower > 0) | (lower[:, 0] == 0)
        # Once a distance is known, shrinking only the far wider columns barely changes it.
        previous_scales = scales
        scales = np.maximum(residuals.spreads, MAX_WIDTH_PER_DISTANCE * lower)
        # A wide column can stall the solve at rows that are all equal in it, and show no spread.
        is_stalled = _have_equal_exponents(scales, previous_scales)
        scales[is_stalled] = np.maximum(scales[is_stalled], problem.typical_spreads)
        is_open = ~is_resolved & ~_have_equal_exponents(scales, previous_scales)
        index, origins, scales = index[is_open], residuals.origins[is_open], scales[is_open]
        if len(index) == 0:
            return


def _have_equal_exponents(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return for each row whether the scales of all columns round to the same power of two."""
    return (np.frexp(first)[1] == np.frexp(second)[1]).all(axis=1)


def _merge_solutions(
    solution: DistanceSolution, index: np.ndarray, other: DistanceSolution, slacks: np.ndarray
) -> None:
    """Tighten the bounds of the targets `index`, and adopt `other` where it is the better.

    An optimal point of `other` may raise an upper bound by that target's entry of `slacks`.
    """
    lower, upper = solution.lower[index], solution.upper[index]
    is_tied = np.abs(other.lower - lower) <= LOCAL_GAP_RTOL * lower
    is_optimal = (lower > 0) & (other.distance <= other.lower * (1 + COLUMN_GAP_RTOL))
    is_better = np.where(is_tied, is_optimal | (other.upper <= upper), other.lower > lower)
    # A solve with shrunken columns can prove the better bound with a point that is much farther.
    is_nearer = np.where(is_better, other.upper <= 2 * upper, 2 * other.upper < upper)
    is_nearer |= is_better & is_optimal & (other.upper <= upper + slacks)
    for weights, other_weights in zip(solution.weights, other.weights, strict=True):
        assert isinstance(weights, DenseWeights)
        assert isinstance(other_weights, DenseWeights)
        weights.values[index[is_nearer]] = other_weights.values[is_nearer]
    solution.points[index[is_nearer]] = other.points[is_nearer]
    solution.direction[index[is_better]] = other.direction[is_better]
    solution.distance[index[is_better]] = other.distance[is_better]
    solution.upper[index] = upper = np.where(is_nearer, other.upper, upper)
    solution.lower[index] = lower = np.minimum(np.maximum(lower, other.lower), upper)
    solution.distance[index] = np.clip(solution.distance[index], lower, upper)
