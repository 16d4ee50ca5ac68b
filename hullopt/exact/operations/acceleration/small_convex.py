"""One query, or one pair, on small convex hulls: the compiled core without the layers above it.

Such a solve takes microseconds, a tenth of the Python code that handles every hull, scale and
tolerance. A result is returned only if it clearly needs none of that code, and otherwise None.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hullopt.compiled import compile_strict, interpret_tiny_inputs
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import (
    Group,
    MinNormProblem,
    create_min_norm_problem,
)
from hullopt.exact.numerics.sums import combine_rows
from hullopt.exact.numerics.tolerances import (
    BOX_GAP_RTOL,
    INPUT_ROUNDING_FACTOR,
    LOCAL_GAP_RTOL,
    MEMBERSHIP_RTOL,
    PREPROCESSING_RTOL,
)
from hullopt.exact.operations.distances.dilation import subtract_radius
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.arguments import HullOfPoints
from hullopt.hulls.box import Convex
from hullopt.results import Certificate, ClosestPair, FactoredWeights, Projection
from hullopt.tables import Table

_MAX_ENTRIES = 2**16
_MAX_COLUMNS = 48
_MIN_ROWS_FOR_FLOAT32 = 256
_MAX_MAGNITUDE = 1e15
"""Within this factor of one, squares stay in the range of float32, so the rows need no scaling."""


def is_small_convex(source: HullOfPoints) -> bool:
    """Return whether this module handles `source`."""
    table, values = source.table, source.table.values
    is_small = values.size <= _MAX_ENTRIES and values.shape[1] <= _MAX_COLUMNS
    return is_small and source.is_plain_convex and table.max_norm < _MAX_MAGNITUDE


class SmallResult(NamedTuple):
    """The (1, n) `weights` on `points` of one query, which is inside if `lower` is zero.

    For a dilated hull, the nearest point is moved toward `query` by the `fraction` of the way.
    """

    distance: float
    lower: float
    upper: float
    weights: np.ndarray
    points: np.ndarray
    query: np.ndarray | None = None
    fraction: float = 0.0

    def to_projection(self) -> Projection:
        """Return the result of `project` for a 1-D query."""
        (rows,) = self.weights[0].nonzero()
        sparse = csr_array(
            (self.weights[0, rows], rows, np.array([0, len(rows)])), self.weights.shape
        )
        certificate = Certificate(self.lower, self.upper, "active set")
        nearest = combine_rows(self.weights, self.points)[0]
        if self.query is not None:
            nearest = self.query + (1 - self.fraction) * (nearest - self.query)
        return Projection(self.distance, nearest, certificate, FactoredWeights(sparse))


class SmallConvexHull:
    """Answers single queries on the convex hull of a table that `is_small_convex` accepts."""

    def __init__(self, table: Table, dilation: float = 0.0) -> None:
        self._table, self._dilation = table, dilation
        self._problem, centers, self._radius = _create_problem(table.values, table.values[:0])
        self._center = centers[:1]

    def solve(self, query: Table) -> SmallResult | None:
        """Return the result for the one row of `query`, if it is clearly inside or outside."""
        if not (query.max_norm < _MAX_MAGNITUDE and self._radius * _MAX_MAGNITUDE > 1):
            return None
        weights, _, _, bounds = solve_min_norm(self._problem, query.values - self._center)
        (distance,), (lower,), (upper,) = bounds.tolist()
        if self._dilation:
            return self._dilate(
                SmallResult(distance, lower, upper, weights, self._table.values), query
            )
        if lower == 0:
            spread = min(self._min_spread, max(map(abs, query.values[0].tolist())))
            is_decided = upper <= MEMBERSHIP_RTOL * spread
        else:
            is_decided = _is_separated(
                lower, upper, max(self._radius, distance), self._table, query
            )
        return (
            SmallResult(distance, lower, upper, weights, self._table.values) if is_decided else None
        )

    def _dilate(self, result: SmallResult, query: Table) -> SmallResult | None:
        distance, dilation = result.distance, self._dilation
        lower, upper = map(float, subtract_radius(result.lower, result.upper, dilation))
        if upper == 0:
            return SmallResult(0.0, 0.0, 0.0, *result[3:5], query.values[0], 1.0)
        if _is_separated(lower, upper, max(self._radius, distance), self._table, query):
            fraction = dilation / distance
            return SmallResult(
                distance - dilation, lower, upper, *result[3:5], query.values[0], fraction
            )
        return None

    @cached_property
    def _min_spread(self) -> float:
        return min(PointSet(self._table, Convex()).typical_spreads.tolist())


def solve_small_pair(first: Table, second: Table) -> ClosestPair | None:
    """Return the closest pair of two tables that `is_small_convex` accepts, if clearly apart."""
    problem, centers, radius = _create_problem(first.values, second.values)
    if radius * _MAX_MAGNITUDE <= 1:
        return None
    weights, _, direction, bounds = solve_min_norm(problem, centers[2:])
    (distance,), (lower,), (upper,) = bounds.tolist()
    if not _is_separated(lower, upper, max(radius, distance), first, second):
        return None
    split = len(first.values)
    first_weights, second_weights = weights[:, :split], weights[:, split:]
    points = combine_rows(first_weights, first.values), combine_rows(second_weights, second.values)
    certificate = Certificate(lower, upper, "active set")
    return ClosestPair(
        distance,
        np.concatenate(points),
        (first_weights[0], second_weights[0]),
        direction[0],
        False,
        certificate,
    )


def _is_separated(lower: float, upper: float, size: float, first: Table, second: Table) -> bool:
    is_tight = upper - lower <= min(LOCAL_GAP_RTOL * lower, BOX_GAP_RTOL * size)
    return is_tight and lower > _bound_tolerance(first, 2 * size) + _bound_tolerance(
        second, 2 * size
    )


def _bound_tolerance(table: Table, max_spread: float) -> float:
    """Bound the norm of the tolerance that any one row of `table` contributes.

    `max_spread` bounds the distance between any two points of the problem.
    """
    d = len(table.eps)
    rounding_error = max(table.eps.tolist()) * table.max_norm + table.absolute_error * d
    return INPUT_ROUNDING_FACTOR * rounding_error + MEMBERSHIP_RTOL * math.sqrt(d) * max_spread


def _create_problem(
    first: np.ndarray, second: np.ndarray
) -> tuple[MinNormProblem, np.ndarray, float]:
    """Return the problem, the (3, d) centers of the sets and their difference, and the radius."""
    n, d = len(first) + len(second), first.shape[1]
    stack, norms, radii, centers = (
        np.empty((1, n, d)),
        np.empty((1, n)),
        np.empty(1),
        np.zeros((3, d)),
    )
    radius = _center_sets(first, second, stack[0], norms[0], centers)
    radii[0] = radius
    layout = _get_layout(len(first), len(second), d)
    problem = MinNormProblem(stack, layout.float32_columns, norms, radii, *layout[4:])
    return (
        problem.with_float32_pricing() if n >= _MIN_ROWS_FOR_FLOAT32 else problem,
        centers,
        radius,
    )


@lru_cache(maxsize=32)
def _get_layout(first_size: int, second_size: int, d: int) -> MinNormProblem:
    """Return a problem without rows, whose other fields depend only on the sizes."""
    groups = [Group(size) for size in (first_size, second_size) if size]
    stack = np.empty((0, first_size + second_size, d))
    return create_min_norm_problem(
        stack, groups, extra_rtol=PREPROCESSING_RTOL if second_size else 0
    )


@interpret_tiny_inputs
@compile_strict
def _center_sets(
    first: np.ndarray, second: np.ndarray, rows: np.ndarray, norms: np.ndarray, centers: np.ndarray
) -> float:
    """Fill the (n, d) `rows`, their (n,) `norms` and the zero (3, d) `centers`; return the radius.

    The rows are the centered `first` set, and the centered and negated `second`.
    """
    radius, d = 0.0, rows.shape[1]
    for g in range(2):
        points, start, sign = (first, 0, 1.0) if g == 0 else (second, len(first), -1.0)
        for i in range(len(points)):
            for j in range(d):
                centers[g, j] += points[i, j]
        for j in range(d):
            centers[g, j] /= max(len(points), 1)
            centers[2, j] -= sign * centers[g, j]
        for i in range(len(points)):
            total = 0.0
            for j in range(d):
                rows[start + i, j] = entry = sign * (points[i, j] - centers[g, j])
                total += entry * entry
            norms[start + i] = math.sqrt(total)
            radius = max(radius, norms[start + i])
    return radius
