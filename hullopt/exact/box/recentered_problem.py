"""Bounded box hulls in coordinates centered on each target, with error bounds per entry.

Centering on the mean gives every row the rounding error of the most distant one, and a Euclidean
norm gives every column that of the widest. This formulation has neither flaw, but it copies the
points for each target, so it serves only the targets that need it.
"""

from collections.abc import Sequence

import numpy as np

from hullopt.arrays import compute_safe_row_norms, normalize_rows
from hullopt.capped_simplex import compute_capped_maximum
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import Group, create_min_norm_problem
from hullopt.exact.box.rows import stretch_rows
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.exact.solution import DenseWeights, DistanceSolution

_MAX_ENTRY_EXPONENT = 300
"""With entries up to 2**300, squares neither overflow nor underflow over 240 decimal orders."""


def solve_recentered(
    point_sets: Sequence[PointSet], origins: np.ndarray, column_scales: np.ndarray
) -> DistanceSolution:
    """Solve in the coordinates ``(x - origin) / column_scales``, and bound the true distance.

    Parameters
    ----------
    point_sets : sequence of PointSet
        One or two bounded box hulls.
    origins : ndarray of shape (m, d)
        The queries or, for a pair, a point near the solution.
    column_scales : ndarray of shape (m, d)
        Positive. They affect only how tight the bounds are, which are in the input's units.
    """
    boxes = [each.box for each in point_sets if each.box]
    groups, offset_magnitudes = [], np.zeros(origins.shape)
    for sign, point_set, box in zip(SIGNS, point_sets, boxes, strict=False):
        groups.append(sign * (point_set.points - origins[:, None]))
        if box.has_offsets:  # their weighted sum is a term of every stretched row
            offsets = np.zeros(len(point_set.points)) + box.get_offsets(len(point_set.points))
            offset_magnitudes += 2 * np.abs(offsets) @ np.abs(groups[-1])
        stretch_rows(groups[-1], box)
    rows = np.concatenate(groups, axis=1)
    magnitudes = np.abs(rows)

    exponents = -np.frexp(column_scales)[1]
    column_maxima = magnitudes.max(axis=1)
    scaled_exponents = np.where(column_maxima > 0, np.frexp(column_maxima)[1] + exponents, -(2**12))
    shifts = _MAX_ENTRY_EXPONENT - scaled_exponents.max(axis=1, keepdims=True)
    scaled_rows = np.ldexp(rows, (exponents + shifts)[:, None])
    specifications = [
        Group(each.shape[1], box.cap) for each, box in zip(groups, boxes, strict=True)
    ]
    problem = create_min_norm_problem(scaled_rows, specifications, is_graded=True)
    weights, _, normals, _ = solve_min_norm(problem, np.zeros(origins.shape))

    def bound_separation(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        relative_exponents = exponents - exponents.max(axis=1, keepdims=True)
        direction = normalize_rows(np.ldexp(normals, relative_exponents))
        errors = problem.rtol * np.matvec(magnitudes, np.abs(direction))
        scores = errors - np.matvec(rows, direction)
        separation = -sum(
            compute_capped_maximum(scores[:, index], box.cap)
            for index, box in zip(problem.slices, boxes, strict=True)
        )
        return direction, separation - problem.rtol * np.vecdot(
            offset_magnitudes, np.abs(direction)
        )

    direction, lower = bound_separation(normals)
    if normals.any():
        # The normal of a face with a distant row is exact only up to that row's rounding error.
        # Moving each row toward the origin by its error tilts the normal to the safe side.
        shifts = 4 * problem.rtol * problem.row_norms[..., None] * normals[:, None]
        shifted = problem._replace(stack=scaled_rows - shifts)
        tilted, tilted_lower = bound_separation(
            solve_min_norm(shifted, np.zeros(origins.shape)).direction
        )
        direction = np.where((tilted_lower > lower)[:, None], tilted, direction)
        lower = np.maximum(lower, tilted_lower)

    sums = np.stack(
        [
            compute_weighted_sums(weights[:, index].copy(), rows[:, index].copy())
            for index in problem.slices
        ],
        axis=1,
    )
    infeasibility = sum(np.abs(weights[:, index].sum(axis=1) - 1) for index in problem.slices)
    residuals = sums.sum(axis=1)
    spreads = compute_safe_row_norms(np.vecmat(weights, magnitudes) + offset_magnitudes)
    upper = compute_safe_row_norms(residuals) + (problem.rtol + infeasibility) * spreads
    lower = np.clip(lower, 0, upper)
    # Unlike its norm, this component of the residual is free of the errors of wide columns.
    distance = np.where(lower > 0, np.clip(np.vecdot(direction, residuals), lower, upper), 0)
    points = origins[:, None] + sums * np.array(SIGNS)[: len(boxes), None]
    set_weights = [
        DenseWeights(point_set, weights[:, group], box)
        for point_set, group, box in zip(point_sets, problem.slices, boxes, strict=True)
    ]
    return DistanceSolution(set_weights, points, direction, distance, lower, upper, ["active set"])
