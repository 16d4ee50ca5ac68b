"""Distances that are derived from a solve path's: to dilated hulls, and in the L1 or L∞ norm.

The Euclidean problem is always solved first. It decides membership, which no norm changes.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hullopt.arrays import compute_safe_row_norms, normalize_rows
from hullopt.errors import CertificationError, renumber_failed_row
from hullopt.exact.box.problem import BoxProblem
from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.numerics.tolerances import (
    COLUMN_GAP_RTOL,
    CONIC_GAP_RTOL,
    ITERATIVE_GAP_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.operations.distances.dilation import (
    compute_point_differences,
    decide_dilated_membership,
    dilate_solution,
)
from hullopt.exact.operations.distances.membership import decide_intersection, decide_membership
from hullopt.exact.operations.distances.norm_program import NormProgram, NormSolution
from hullopt.exact.operations.distances.refinement import compute_distances
from hullopt.exact.operations.distances.residuals import compute_accurate_points
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.oracle.problem import OracleProblem
from hullopt.exact.preprocessing.affine_elimination import AffineElimination
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.exact.solution import DenseWeights, DistanceSolution
from hullopt.hulls.box import has_closed_form_support
from hullopt.norms import DUAL_NORMS, compute_norms
from hullopt.tables import Table

SIMPLEX_METHOD = "simplex"


def build_problem(
    point_sets: Sequence[PointSet], solver: str | None, norm: float
) -> tuple[ScaledProblem, Metric | None]:
    """Return the Euclidean problem without dilation, and the conversion of its results, if any."""
    if norm == 2 and not (point_sets[0].has_offset or point_sets[-1].has_offset):
        return ScaledProblem(point_sets, solver), None
    cores, radii = zip(*(each.undilated for each in point_sets), strict=True)
    return ScaledProblem(cores, solver), Metric(point_sets, np.array(radii), norm)


class Metric:
    """Converts the results of a `ScaledProblem` to those for `point_sets` in `norm`.

    Its methods take that problem or its fallback. It is thread-safe and picklable.
    """

    def __init__(self, point_sets: Sequence[PointSet], radii: np.ndarray, norm: float) -> None:
        self.point_sets, self.radius = point_sets, float(radii.sum())
        self._radii, self._norm, self._cache = radii, norm, ModelCache()

    def compute_distances(
        self, problem: ScaledProblem, queries: Table, early_stop_distance: float | None = None
    ) -> DistanceSolution:
        """Return a solution whose bounds and distances, but not points, are accurate."""
        if self._norm != 2:
            return self.convert_solution(problem, queries, compute_distances(problem, queries))
        stops = None
        if early_stop_distance is not None:
            stop = (early_stop_distance + self.radius) * (1 + ITERATIVE_GAP_RTOL)
            stops = np.full(len(queries.values), stop)
        solution = compute_distances(problem, queries, stops)
        return dilate_solution(solution, queries, self._radii) if self.radius else solution

    def convert_solution(
        self, problem: ScaledProblem, queries: Table | None, solution: DistanceSolution
    ) -> DistanceSolution:
        """Convert a `solution` of `problem`. Directions have unit dual norm."""
        solution = self._dilate(queries, solution)
        return solution if self._norm == 2 else self._change_norm(problem, queries, solution)

    def decide_membership(self, problem: ScaledProblem, queries: Table) -> np.ndarray:
        """Return whether each query is in the hull."""
        if self.radius:
            return decide_dilated_membership(problem, queries, self.radius)
        return decide_membership(problem, queries)

    def decide_intersection(self, problem: ScaledProblem, solution: DistanceSolution) -> bool:
        """Return whether the hulls of a pair intersect, given the `solution` of `problem`."""
        if self.radius:
            return bool(decide_dilated_membership(problem, None, self.radius, solution)[0])
        return decide_intersection(problem, solution)

    def _dilate(self, queries: Table | None, solution: DistanceSolution) -> DistanceSolution:
        """Return the Euclidean solution for the dilated hulls, with accurate points."""
        solution = solution._replace(points=compute_accurate_points(solution))
        return dilate_solution(solution, queries, self._radii) if self.radius else solution

    def _change_norm(
        self, problem: ScaledProblem, queries: Table | None, euclidean: DistanceSolution
    ) -> DistanceSolution:
        """Solve again for each target outside, and keep the better of each bound."""
        weights = [each.to_dense().copy() for each in euclidean.weights]
        solution = self._convert_bounds(euclidean, queries)._replace(
            weights=[DenseWeights(s, w) for s, w in zip(self.point_sets, weights, strict=True)]
        )
        methods, independent = [], (euclidean.lower == 0) | euclidean.independent
        for row in np.flatnonzero(euclidean.lower).tolist():
            start = NormSolution(
                [each[row] for each in weights],
                euclidean.points[row],
                euclidean.direction[row],
                euclidean.distance[row],
                euclidean.lower[row],
                euclidean.upper[row],
            )
            with renumber_failed_row(range(row, row + 1)):
                result, method, is_independent = self._solve_target(
                    problem, queries and queries.select_rows(slice(row, row + 1)), start
                )
            methods.append(method)
            is_upgrade = is_independent and not independent[row]
            if result.lower > (0 if is_upgrade else solution.lower[row]):
                solution.lower[row], solution.direction[row] = result.lower, result.direction
                independent[row] = is_independent
            if result.upper < solution.upper[row]:
                solution.upper[row], solution.distance[row] = result.upper, result.distance
                solution.points[row] = result.points
                for values, row_values in zip(weights, result.weights, strict=True):
                    values[row] = row_values
        np.minimum(solution.lower, solution.upper, out=solution.lower)
        if problem.is_refinable:
            # Unlike a difference of points, this residual is free of the errors of wide columns.
            lengths = euclidean.distance * compute_norms(euclidean.direction, self._norm)
            is_shorter = lengths < solution.distance * (1 - COLUMN_GAP_RTOL)
            solution.distance[is_shorter] = lengths[is_shorter]
        np.clip(solution.distance, solution.lower, solution.upper, out=solution.distance)
        if not methods:
            return solution
        return solution._replace(methods=methods, independent=bool(independent.all()))

    def _convert_bounds(
        self, euclidean: DistanceSolution, queries: Table | None
    ) -> DistanceSolution:
        """Return the bounds in `norm` that the Euclidean points and directions prove."""
        differences = compute_point_differences(euclidean.points, queries)
        d, distances = differences.shape[1], compute_norms(differences, self._norm)
        rtol, max_ratio = compute_inner_product_rtol(d), d**0.5 if self._norm == 1 else 1
        errors = np.abs(euclidean.upper - compute_safe_row_norms(differences))
        errors += rtol * compute_safe_row_norms(euclidean.points).sum(axis=1)
        dual_norms = compute_norms(euclidean.direction, DUAL_NORMS[self._norm])
        dual_norms[dual_norms == 0] = 1
        return euclidean._replace(
            points=euclidean.points.copy(),
            direction=euclidean.direction / dual_norms[:, None],
            distance=np.where(euclidean.lower > 0, distances, 0),
            lower=euclidean.lower / dual_norms * (1 - rtol),
            upper=np.minimum(
                distances + max_ratio * errors, max_ratio * euclidean.upper * (1 + rtol)
            ),
        )

    def _solve_target(
        self, problem: ScaledProblem, query: Table | None, start: NormSolution
    ) -> tuple[NormSolution, str, bool]:
        """Return a solution, its method, and whether its lower bound is independent."""
        cores = problem.point_sets
        if not (self.radius or problem.solver) and all(each.box for each in cores):
            program = self._cache.get_or_build("simplex", partial(NormProgram, cores, self._norm))
            result = program.solve(start, None if query is None else query.values[0])
            size = max(start.distance, *(each.extent for each in cores))
            if result and result.upper - result.lower <= ITERATIVE_GAP_RTOL * size:
                return result, SIMPLEX_METHOD, True

        centers = np.array([each.center for each in self.point_sets])
        offsets = (centers[1:] if query is None else query.values) - centers[0]
        scale = float(problem.compute_scales(offsets)[0])
        build = partial(ConicProblem, self.point_sets, scale, problem.solver, self._norm)
        conic = self._cache.get_or_build((scale, problem.solver), build).solve(offsets / scale)
        points = conic.points[0] * scale + centers
        difference = SIGNS[: len(centers)] @ conic.points[0] * scale - offsets[0]
        distance = float(compute_norms(difference, self._norm))
        result = NormSolution(
            [each.to_dense()[0] for each in conic.weights],
            points,
            conic.direction[0],
            distance,
            conic.lower[0] * scale,
            conic.upper[0] * scale,
        )
        if query is not None and not isinstance(problem.path, ConicProblem):
            result = self._move_into_hull(problem, query, result)
        if not conic.independent:
            size = max(scale, distance, self.radius)
            if separated := self._separate_by_support(cores, query, result, size):
                return separated, conic.methods[0], True
        return result, conic.methods[0], conic.independent

    def _move_into_hull(
        self, problem: ScaledProblem, query: Table, result: NormSolution
    ) -> NormSolution:
        """Project a solver's point onto the hull, whose membership test is more accurate."""
        point = Table.from_array(result.points)
        try:
            projection = self._dilate(point, compute_distances(problem, point))
        except CertificationError:
            return result
        if projection.lower[0] == 0:
            return result
        distance = float(compute_norms(projection.points[0, 0] - query.values[0], self._norm))
        return result._replace(
            points=projection.points[0],
            distance=distance,
            upper=max(result.upper, distance),
        )

    def _separate_by_support(
        self, cores: Sequence[PointSet], query: Table | None, result: NormSolution, size: float
    ) -> NormSolution | None:
        """Replace the lower bound by one from the cores' support functions, if it is as tight."""
        unit_normal = normalize_rows(result.direction)
        if any(each.span for each in cores):
            affine = self._cache.get_or_build("affine", partial(AffineElimination, cores, 1))
            unit_normal = normalize_rows(affine.row_space.deflate(unit_normal))
        separation = -self.radius - (0 if query is None else unit_normal @ query.values[0])
        for g, core in enumerate(cores):
            problem = self._cache.get_or_build(g, partial(ScaledProblem, [core.source], None))
            is_exact = isinstance(problem.path, BoxProblem | OracleProblem)
            if not (is_exact or has_closed_form_support(core.hull)):
                return None
            try:
                separation -= problem.path.compute_support(-SIGNS[g] * unit_normal[None])[0]
            except CertificationError:
                return None
        separation -= 2 * ITERATIVE_GAP_RTOL * size * len(unit_normal) ** 0.5
        magnitudes = np.abs(result.points).sum(axis=0) @ np.abs(unit_normal)
        separation -= compute_inner_product_rtol(len(unit_normal)) * magnitudes
        dual_norm = float(compute_norms(unit_normal, DUAL_NORMS[self._norm])) or 1.0
        if separation / dual_norm < result.lower - CONIC_GAP_RTOL * size:
            return None
        return result._replace(direction=unit_normal / dual_norm, lower=separation / dual_norm)
