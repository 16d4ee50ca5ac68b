"""Distances that depend on narrow columns beside far wider ones, on any solve path.

A path has errors in proportion to the widest column. Shrinking a column to k times the width of
those that decide a distance changes that distance by only about 1 / k².
"""

from contextlib import suppress

import numpy as np

from hullopt.arrays import compute_safe_row_norms
from hullopt.errors import CertificationError
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import (
    CONIC_LOCAL_GAP_RTOL,
    MAX_WIDTH_PER_DISTANCE,
    SHRUNK_COLUMN_ERROR_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.solution import DenseWeights, DistanceSolution
from hullopt.tables import Table

_MAX_USEFUL_FACTOR = 1 / 8


def refine_wide_columns(
    problem: ScaledProblem, queries: Table | None, solution: DistanceSolution, index: np.ndarray
) -> None:
    """Solve again with shrunken wide columns for the targets `index` that have loose bounds.

    The hulls must be invariant to the scales of the columns, and have `DenseWeights`.
    """
    lower = solution.lower[index]
    index = index[(lower > 0) & (solution.upper[index] - lower > CONIC_LOCAL_GAP_RTOL * lower)]
    spreads = problem.typical_spreads
    ratio = min(MAX_WIDTH_PER_DISTANCE, SHRUNK_COLUMN_ERROR_RTOL / problem.path.accuracy)
    problems: dict[bytes, ScaledProblem] = {}
    for row in index.tolist():
        width = ratio * max(solution.distance[row], np.abs(solution.direction[row]) @ spreads)
        factors = np.minimum(round_up_to_power_of_two(width / np.maximum(spreads, width)), 1)
        if factors.min() > _MAX_USEFUL_FACTOR:
            continue
        query = queries and queries.select_rows(slice(row, row + 1))
        with suppress(CertificationError):  # the bounds in `solution` still hold
            if (key := factors.tobytes()) not in problems:
                problems[key] = problem.scale_columns(factors)
            scaled = problems[key].solve(problems[key].convert_queries(query))
            if scaled.lower[0] > 0:
                _adopt_solution(solution, row, query, scaled, factors)


def _adopt_solution(
    solution: DistanceSolution,
    row: int,
    query: Table | None,
    scaled: DistanceSolution,
    factors: np.ndarray,
) -> None:
    """Replace target `row` by `scaled`, unless that is significantly worse."""
    normal, points = scaled.direction[0] * factors, scaled.points[0] / factors
    norm, rtol = float(compute_safe_row_norms(normal)), compute_inner_product_rtol(len(normal))
    lower, distance = scaled.lower[0] / norm * (1 - rtol), scaled.distance[0] / norm
    is_worse = distance < solution.lower[row] * (1 - CONIC_LOCAL_GAP_RTOL)
    if is_worse or (solution.independent and not scaled.independent):
        return
    difference = points[0] - (points[1] if query is None else query.values[0])
    upper = max(solution.upper[row], float(compute_safe_row_norms(difference)) * (1 + rtol))
    solution.lower[row] = min(max(lower, solution.lower[row]), upper)
    solution.distance[row], solution.upper[row] = (
        np.clip(distance, solution.lower[row], upper),
        upper,
    )
    solution.direction[row], solution.points[row] = normal / norm, points
    for weights, scaled_weights in zip(solution.weights, scaled.weights, strict=True):
        assert isinstance(weights, DenseWeights)
        offsets = weights.box.get_offsets(weights.values.shape[1])
        weights.values[row] = (scaled_weights.to_dense()[0] - offsets) / (weights.box.stretch or 1)
