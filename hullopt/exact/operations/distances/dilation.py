"""Euclidean results for dilated hulls, from those for the hulls without the ball."""

from dataclasses import replace

import numpy as np

from hullopt.arrays import compute_safe_row_norms
from hullopt.exact.numerics.tolerances import DILATION_RADIUS_RTOL, LOCAL_GAP_RTOL
from hullopt.exact.operations.distances.membership import bound_tolerances
from hullopt.exact.operations.distances.refinement import compute_distances
from hullopt.exact.operations.distances.residuals import compute_residuals
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.exact.solution import DistanceSolution
from hullopt.results import Certificate
from hullopt.tables import Table


def subtract_radius[Bound: (float, np.ndarray)](
    lower: Bound, upper: Bound, radius: float
) -> tuple[Bound, Bound]:
    """Convert bounds on a distance to bounds for hulls that are dilated by `radius` in total."""
    error = DILATION_RADIUS_RTOL * radius
    return np.maximum(lower - radius - error, 0), np.maximum(upper - radius + error, 0)


def dilate_certificate(certificate: Certificate[float], radius: float) -> Certificate[float]:
    """Apply `subtract_radius` to the bounds of one distance."""
    lower, upper = map(float, subtract_radius(certificate.lower, certificate.upper, radius))
    return replace(certificate, lower=lower, upper=upper)


def dilate_solution(
    solution: DistanceSolution, queries: Table | None, radii: np.ndarray
) -> DistanceSolution:
    """Move each point toward the other by its hull's radius, but at most until they coincide."""
    radius, points = float(radii.sum()), solution.points.copy()
    residuals = compute_point_differences(points, queries)
    lengths = np.maximum(compute_safe_row_norms(residuals), radius)[:, None]
    for g, set_radius in enumerate(radii):
        points[:, g] -= SIGNS[g] * set_radius * (residuals / lengths)
    lower, upper = subtract_radius(solution.lower, solution.upper, radius)
    if queries is not None:
        points[upper == 0, 0] = queries.values[upper == 0]
    distance = np.where(lower > 0, np.clip(solution.distance - radius, lower, upper), 0)
    return solution._replace(points=points, distance=distance, lower=lower, upper=upper)


def compute_point_differences(points: np.ndarray, queries: Table | None) -> np.ndarray:
    """Return the (m, d) points of the first hull minus the queries, or minus the second's."""
    return points[:, 0] - (points[:, 1] if queries is None else queries.values)


def classify_distances(
    problem: ScaledProblem, queries: Table, radius: float, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return which `distances` are within `radius`, and the indices of others that nearly are."""
    is_near = distances <= radius * (1 + 2 * LOCAL_GAP_RTOL) + bound_tolerances(problem, queries)
    return distances <= radius, np.flatnonzero(is_near & (distances > radius))


def decide_dilated_membership(
    problem: ScaledProblem,
    queries: Table | None,
    radius: float,
    solution: DistanceSolution | None = None,
) -> np.ndarray:
    """Return whether each distance is at most `radius`, up to the membership tolerance."""
    max_distances = radius * (1 + DILATION_RADIUS_RTOL) + bound_tolerances(problem, queries)
    solution = solution or compute_distances(problem, queries, max_distances)
    is_inside = solution.lower <= max_distances
    (index,) = (is_inside & (solution.lower > radius)).nonzero()
    if len(index):
        tolerances = compute_residuals(problem, queries, solution, index).tolerances
        allowed = np.vecdot(np.abs(solution.direction[index]), tolerances)
        is_inside[index] = solution.lower[index] <= radius * (1 + DILATION_RADIUS_RTOL) + allowed
    return is_inside
