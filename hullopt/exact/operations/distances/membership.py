"""Deciding whether a query lies in a hull, or two hulls intersect, up to rounding per entry."""

import numpy as np

from hullopt.exact.numerics.tolerances import INPUT_ROUNDING_FACTOR, MEMBERSHIP_RTOL
from hullopt.exact.operations.distances.refinement import (
    MAX_REFINEMENTS,
    check_local_gaps,
    select_queries,
    solve_at_origins,
    split_for_recentering,
)
from hullopt.exact.operations.distances.residuals import (
    Residuals,
    compute_residuals,
    find_clearly_inside,
)
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.solution import DistanceSolution
from hullopt.tables import Table


def decide_membership(problem: ScaledProblem, queries: Table | None) -> np.ndarray:
    """Return whether each of a block of queries is in the hull, or whether a pair intersects."""
    if equilibrated := problem.equilibrated:
        problem, queries = equilibrated, equilibrated.convert_queries(queries)
    max_tolerances = bound_tolerances(problem, queries)
    solution = problem.solve(queries, max_tolerances)
    if problem.has_fallback and not problem.is_refinable and not solution.lower.all():
        check_local_gaps(problem, queries, solution, np.flatnonzero(solution.lower == 0))
    return ~_find_separated(problem, queries, solution, max_tolerances)


def decide_intersection(problem: ScaledProblem, solution: DistanceSolution) -> bool:
    """Return whether a pair of hulls intersects, given their refined distance."""
    if solution.lower[0] == 0:
        return True
    if _find_separated(problem, None, solution, bound_tolerances(problem, None))[0]:
        return False
    return problem.is_refinable or not problem.equilibrated or decide_membership(problem, None)[0]


def bound_tolerances(problem: ScaledProblem, queries: Table | None) -> np.ndarray:
    """Return for each target a distance above its tolerance, whichever rows carry weight."""
    offsets = problem.compute_offsets(queries)
    if not problem.has_bounded_weights:
        return np.full(len(offsets), np.inf)
    ones = np.ones(offsets.shape[1])
    spreads = np.abs(offsets) @ ones + 2 * len(ones) * max(s.extent for s in problem.point_sets)
    tolerances = MEMBERSHIP_RTOL * spreads
    if queries is not None:
        errors = np.abs(queries.values) @ queries.eps + len(ones) * queries.absolute_error
        tolerances += INPUT_ROUNDING_FACTOR * errors
    for point_set in problem.point_sets:
        assert point_set.box
        rounding_error = INPUT_ROUNDING_FACTOR * (point_set.rounding_error @ ones)
        weight_norm = point_set.box.offset_norm + abs(point_set.box.stretch)
        tolerances += weight_norm * (MEMBERSHIP_RTOL * spreads + rounding_error)
    return tolerances


def _find_separated(
    problem: ScaledProblem,
    queries: Table | None,
    solution: DistanceSolution,
    max_tolerances: np.ndarray,
) -> np.ndarray:
    """Return whether some direction separates each target by more than its tolerance."""
    is_separated = solution.lower > max_tolerances
    if is_separated.all():
        return is_separated
    is_inside = solution.lower == 0
    if problem.is_refinable:
        is_inside = find_clearly_inside(problem, queries, solution)
    (index,) = (~is_separated & ~is_inside).nonzero()
    if len(index) == 0:
        return is_separated
    residuals = compute_residuals(problem, queries, solution, index)
    is_separated[index], is_undecided = _classify(solution, index, residuals)
    if problem.is_refinable:
        for block in split_for_recentering(problem, np.flatnonzero(is_undecided)):
            is_separated[index[block]] = _refine_separation(
                problem,
                select_queries(queries, index[block]),
                residuals.origins[block],
                residuals.tolerances[block],
            )
    return is_separated


def _refine_separation(
    problem: ScaledProblem, queries: Table | None, origins: np.ndarray, tolerances: np.ndarray
) -> np.ndarray:
    """Solve with each column in units of its tolerance, where the nearest point decides."""
    is_separated, index = np.zeros(len(origins), bool), np.arange(len(origins))
    for _ in range(MAX_REFINEMENTS):
        solution, residuals = solve_at_origins(
            problem, select_queries(queries, index), origins, tolerances
        )
        is_separated[index], is_undecided = _classify(solution, np.arange(len(index)), residuals)
        index, origins = index[is_undecided], residuals.origins[is_undecided]
        tolerances = residuals.tolerances[is_undecided]
        if len(index) == 0:
            break
    return is_separated


def _classify(
    solution: DistanceSolution, index: np.ndarray, residuals: Residuals
) -> tuple[np.ndarray, np.ndarray]:
    """Return which targets are provably outside, and which are neither that nor provably inside."""
    tolerances = residuals.tolerances
    is_separated = solution.lower[index] > np.vecdot(np.abs(solution.direction[index]), tolerances)
    return is_separated, ~is_separated & ~residuals.is_within(tolerances)
