"""Converting between the input's units and the normalized units of a solve path."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hullopt.arrays import compute_safe_row_norms, normalize_rows
from hullopt.errors import CertificationError, renumber_failed_row
from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import (
    CONIC_LOCAL_GAP_RTOL,
    PREPROCESSING_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.operations.dispatch import select_path
from hullopt.exact.oracle.user_oracle import validate_oracle
from hullopt.exact.preprocessing.point_set import PointSet, compute_common_scale
from hullopt.exact.solution import DistanceSolution, SolvePath, make_certification_error
from hullopt.tables import Table

_SCALE_EXPONENT_STEP = 64
_MAX_TARGET_EXPONENT = 320
"""With the step, this keeps normalized targets below 2**384, whose squares do not overflow."""
_MAX_TARGET_NORM = 2.0 ** (_MAX_TARGET_EXPONENT - 1)
_MAX_STOP_DISTANCE = 1e300
_MAX_COLUMN_IMBALANCE = 2**8
FALLBACK_SOLVER = "CLARABEL"


class ScaledProblem:
    """The distance from queries to one hull, or between two hulls, in the input's units.

    Methods take ``queries=None`` for a pair, whose only target is the difference of its centers.

    Attributes
    ----------
    point_sets : sequence of PointSet
    path : SolvePath
    column_factors : ndarray of shape (d,) or float
        The factors by which `equilibrated` has multiplied the caller's columns.
    is_refinable : bool
        Whether `solve_recentered` applies, and the entries are accurate enough to gain from it.
    """

    def __init__(
        self,
        point_sets: Sequence[PointSet],
        solver: str | None,
        column_factors: np.ndarray | float = 1.0,
    ) -> None:
        self._path_class, self.point_sets = select_path(point_sets, solver)
        self.solver, self.column_factors = solver, column_factors
        first, last = self.point_sets[0], self.point_sets[-1]
        self._scale = compute_common_scale(self.point_sets)
        for each in () if solver else self.point_sets:
            validate_oracle(each.source, self._scale)
        self.path = self._path_class(self.point_sets, self._scale, solver)
        self._paths = {self._scale: self.path}
        self._has_extent = first.extent > 0 or last.extent > 0
        self._has_absolute_errors = first.table.absolute_error > 0 or last.table.absolute_error > 0
        self.has_bounded_weights = _is_bounded_box(first) and _is_bounded_box(last)
        self.is_refinable = self.has_bounded_weights and not self._has_absolute_errors
        self._centers = np.array([each.center for each in self.point_sets])
        self._weight_checkers = {
            g: WeightChecker(each.source)
            for g, each in enumerate(self.point_sets)
            if not each.is_builtin_box and self._path_class is not ConicProblem
        }
        self.has_fallback = bool(self._weight_checkers)

    @cached_property
    def fallback(self) -> ScaledProblem | None:
        """The same problem on the conic path, if a user's hull has taken another."""
        if not self.has_fallback:
            return None
        return ScaledProblem([each.source for each in self.point_sets], FALLBACK_SOLVER)

    def compute_support(self, directions: np.ndarray) -> np.ndarray:
        """Return the support function of one hull in the (m, d) unit `directions`."""
        try:
            values = self.path.compute_support(directions)
        except CertificationError:
            if self.fallback is None:
                raise
            return self.fallback.compute_support(directions)
        (point_set,) = self.point_sets
        if point_set.is_builtin_box or self.solver:
            return values
        # Oracles and closed forms read centered points, which have the error of the farthest row.
        errors = PREPROCESSING_RTOL * np.abs(directions) @ point_set.column_extents
        min_spread = point_set.typical_spreads.min(
            where=point_set.typical_spreads > 0, initial=np.inf
        )
        sizes = np.maximum(np.abs(values - directions @ point_set.sample_medians), min_spread)
        (index,) = (errors > CONIC_LOCAL_GAP_RTOL * sizes).nonzero()
        if len(index):
            problem = self.fallback or ScaledProblem([point_set.source], FALLBACK_SOLVER)
            with renumber_failed_row(index):
                values[index] = problem.compute_support(directions[index])
        return values

    def compute_offsets(self, queries: Table | None) -> np.ndarray:
        """Return the (m, d) targets relative to the center of the first set."""
        targets = self.point_sets[1].center[None] if queries is None else queries.values
        return targets - self.point_sets[0].center

    def compute_scales(self, offsets: np.ndarray) -> np.ndarray:
        """Return the scale for each target, which depends on no other target.

        It is that of the points, unless they coincide or the target is over 1e96 times as far.
        """
        magnitudes = np.abs(offsets).max(axis=1)
        exponents = np.frexp(np.where(magnitudes > 0, magnitudes, self._scale))[1]
        exponents -= (exponents + _SCALE_EXPONENT_STEP // 2) % _SCALE_EXPONENT_STEP
        if self._has_extent:
            return np.maximum(self._scale, np.ldexp(1.0, exponents - _MAX_TARGET_EXPONENT))
        return np.maximum(np.ldexp(1.0, exponents), round_up_to_power_of_two(0))

    def has_one_scale(self, queries: Table | None) -> bool:
        """Return whether the targets are known to all take the scale of the points."""
        max_norm = self.point_sets[0].table.max_norm
        max_norm += (self.point_sets[1].table if queries is None else queries).max_norm
        return self._has_extent and max_norm < _MAX_TARGET_NORM * self._scale

    def solve(
        self, queries: Table | None, early_stop_distances: np.ndarray | None = None
    ) -> DistanceSolution:
        """Run the solve path on queries that have equal scales."""
        offsets, scale, path = self.compute_offsets(queries), self._scale, self.path
        if not self.has_one_scale(queries):
            scale = float(self.compute_scales(offsets).max())
            path = self._get_path(scale)
        if early_stop_distances is not None:
            early_stop_distances = (
                np.minimum(early_stop_distances, _MAX_STOP_DISTANCE * min(scale, 1)) / scale
            )
        normalized = path.solve(offsets / scale, early_stop_distances)
        weights, points, direction, distance, lower, upper, methods, independent = normalized
        points, bounds = (
            points * scale + self._centers,
            (distance * scale, lower * scale, upper * scale),
        )
        solution = DistanceSolution(weights, points, direction, *bounds, methods, independent)
        for g, checker in self._weight_checkers.items():
            self._recheck_weights(self.point_sets[g], checker, weights[g].to_dense())
        if not (self.has_bounded_weights or self._has_absolute_errors or solution.lower.all()):
            self._separate_by_constant_columns(offsets, solution)
        return solution

    @cached_property
    def typical_spreads(self) -> np.ndarray:
        """For each column, the smallest nonzero typical spread of the sets."""
        first, last = self.point_sets[0].typical_spreads, self.point_sets[-1].typical_spreads
        return np.where((first > 0) & (last > 0), np.minimum(first, last), first + last)

    @cached_property
    def point_errors(self) -> np.ndarray:
        """A bound per column on the error that centering gives the points of bounded box hulls."""
        norms = [
            each.box.offset_norm + abs(each.box.stretch) for each in self.point_sets if each.box
        ]
        return PREPROCESSING_RTOL * (norms @ np.array([s.column_extents for s in self.point_sets]))

    @cached_property
    def equilibrated(self) -> ScaledProblem | None:
        """The same problem with columns scaled to equal tolerances, or None if that gains nothing.

        Membership and separability are the same in both, but distances are not.
        """
        tolerances = np.add.reduce(
            [
                each.table.eps * each.typical_magnitudes + self.path.accuracy * each.typical_spreads
                for each in self.point_sets
            ]
        )
        smallest = tolerances.min(where=tolerances > 0, initial=np.inf)
        if tolerances.max() <= _MAX_COLUMN_IMBALANCE * smallest or self._has_absolute_errors:
            return None
        if not self.path.is_column_scale_invariant:
            return None
        # Factors of at most one cannot make a query overflow.
        factors = round_up_to_power_of_two(smallest / np.maximum(tolerances, smallest)) / 2
        return self.scale_columns(factors)

    def scale_columns(self, factors: np.ndarray) -> ScaledProblem:
        """Return the problem with its columns multiplied by the (d,) powers of two `factors`."""
        point_sets = [each.scale_columns(factors) for each in self.point_sets]
        return ScaledProblem(point_sets, self.solver, factors)

    def convert_queries(self, queries: Table | None) -> Table | None:
        """Convert the caller's queries to the columns of a problem from `scale_columns`."""
        return queries and replace(queries, values=queries.values * self.column_factors)

    @staticmethod
    def _recheck_weights(point_set: PointSet, checker: WeightChecker, weights: np.ndarray) -> None:
        """Raise unless the weights satisfy the constraints as the user wrote them."""
        if point_set.box and point_set.source.constraints.check_envelope(weights):
            return
        for row in np.flatnonzero(~checker.check_weights(weights))[:1].tolist():
            remedy = f"The weights violate the constraints of {point_set.hull!r}."
            raise make_certification_error("distance", 0, np.inf, remedy, row)

    def _separate_by_constant_columns(
        self, offsets: np.ndarray, solution: DistanceSolution
    ) -> None:
        """Raise zero lower bounds by the columns without variation, which no scaling can widen."""
        if any(each.has_offset for each in self.point_sets):
            return
        is_constant = np.logical_and.reduce([each.column_extents == 0 for each in self.point_sets])
        normals = np.where(is_constant & (solution.lower == 0)[:, None], -offsets, 0)
        (index,) = normals.any(axis=1).nonzero()
        norms = np.minimum(compute_safe_row_norms(normals[index]), solution.upper[index])
        solution.direction[index], solution.distance[index] = normalize_rows(normals[index]), norms
        solution.lower[index] = norms * (1 - compute_inner_product_rtol(len(is_constant)))

    def _get_path(self, scale: float) -> SolvePath:
        if scale not in self._paths:
            self._paths[scale] = self._path_class(self.point_sets, scale, self.solver)
        return self._paths[scale]


def _is_bounded_box(point_set: PointSet) -> bool:
    return point_set.box is not None and point_set.sums_to_one and point_set.span is None
