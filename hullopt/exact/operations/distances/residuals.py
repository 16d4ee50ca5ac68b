"""Residuals and their tolerances per column, from the raw rows that carry weight."""

from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_strict, interpret_tiny_inputs
from hullopt.exact.numerics.sums import combine_rows
from hullopt.exact.numerics.tolerances import INPUT_ROUNDING_FACTOR, MEMBERSHIP_RTOL
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.exact.solution import DenseWeights, DistanceSolution
from hullopt.tables import Table


class Residuals(NamedTuple):
    """The difference between the two points of a solution. All arrays are (m, d).

    Attributes
    ----------
    origins
        The queries or, for a pair, a row of the first set that has weight.
    values
        The residuals; NaN for an affine hull.
    spreads
        The weighted distance of the rows from `origins`, on which arithmetic errors depend.
    rounding_errors
        The error that the input's types gave the weighted rows and the query.
    """

    origins: np.ndarray
    values: np.ndarray
    spreads: np.ndarray
    rounding_errors: np.ndarray

    @property
    def tolerances(self) -> np.ndarray:
        """The membership tolerance of each column."""
        return INPUT_ROUNDING_FACTOR * self.rounding_errors + MEMBERSHIP_RTOL * self.spreads

    def is_within(self, tolerances: np.ndarray) -> np.ndarray:
        """Return for each target whether no column of its residual exceeds `tolerances`."""
        return (np.abs(self.values) <= tolerances).all(axis=1)


def compute_residuals(
    problem: ScaledProblem, queries: Table | None, solution: DistanceSolution, index: np.ndarray
) -> Residuals:
    """Return the residuals of the targets `index` of `solution`."""
    if queries is None:
        origins = _select_origins(solution, 0)[index]
        magnitudes, errors = np.zeros((2, *origins.shape))
    else:
        origins = queries.values[index]
        magnitudes = np.abs(origins)
        errors = queries.eps * magnitudes + queries.absolute_error

    values, spreads = np.zeros((2, *origins.shape))
    for sign, point_set, weights in zip(SIGNS, problem.point_sets, solution.weights, strict=False):
        set_offsets, set_spreads, set_magnitudes = weights.compute_sums(index, origins)
        values += sign * set_offsets
        spreads += set_spreads
        magnitudes += set_magnitudes
        errors += point_set.table.eps * set_magnitudes + point_set.table.absolute_error

    # The rows with weight may all be zero in a column, as on a face of the unit cube, and then a
    # computed point on that face misses it by the rounding of the other rows or columns.
    factors = problem.column_factors
    floors = (magnitudes / factors).max(axis=1, keepdims=True) * factors
    return Residuals(
        origins, values, np.maximum(spreads, np.minimum(floors, problem.typical_spreads)), errors
    )


def find_clearly_inside(
    problem: ScaledProblem, queries: Table | None, solution: DistanceSolution
) -> np.ndarray:
    """Return a mask of targets within the tolerance whichever rows carry weight.

    It reads no rows, and on data without distant rows it accepts nearly all that are inside.
    """
    others = solution.points[:, 1].copy() if queries is None else queries.values
    factors = problem.column_factors * np.ones(others.shape[1])
    columns = np.array([factors, problem.typical_spreads, problem.point_errors])
    return _compare_points(solution.points, others, solution.lower, columns)


@interpret_tiny_inputs
@compile_strict
def _compare_points(
    points: np.ndarray, others: np.ndarray, lower: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Implement `find_clearly_inside` for (m, sets, d) `points`, (m, d) `others`, (m,) `lower`.

    The (3, d) `columns` hold each column's factor, typical spread and point error.
    """
    factors, spreads, errors = columns[0], columns[1], columns[2]
    is_inside = np.empty(len(points), np.bool_)
    for p in range(len(points)):
        floor, violation_count = 0.0, int(lower[p] > 0)
        for j in range(0 if violation_count else len(factors)):
            floor = max(floor, abs(others[p, j]) / factors[j])
        for j in range(0 if violation_count else len(factors)):
            tolerance = MEMBERSHIP_RTOL * min(floor * factors[j], spreads[j])
            violation_count += abs(points[p, 0, j] - others[p, j]) + errors[j] > tolerance
        is_inside[p] = violation_count == 0
    return is_inside


def compute_accurate_points(solution: DistanceSolution) -> np.ndarray:
    """Return `solution.points`, without the rounding error of rows that carry no weight."""
    points = solution.points.copy()
    for g, weights in enumerate(solution.weights):
        if isinstance(weights, DenseWeights) and not weights.box.has_offsets:
            point_set = weights.point_set
            if point_set.box and point_set.sums_to_one:
                points[:, g] = combine_rows(np.ascontiguousarray(weights.values), point_set.points)
    return points


def _select_origins(solution: DistanceSolution, g: int) -> np.ndarray:
    """Return a point of set `g` near each solution, if possible an exact one: its heaviest row."""
    weights = solution.weights[g]
    if isinstance(weights, DenseWeights) and not weights.box.has_offsets:
        return weights.point_set.points[weights.values.argmax(axis=1)]
    return np.ascontiguousarray(solution.points[:, g])
