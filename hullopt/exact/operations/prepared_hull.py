"""A hull of given points, validated and factored once for any number of queries."""

from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import eye_array

from hullopt.arrays import normalize_rows
from hullopt.errors import InputError, renumber_failed_row
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.conic.solvers import check_solver
from hullopt.exact.operations.acceleration.pruned_hull import PrunedHull
from hullopt.exact.operations.acceleration.pruning import MIN_QUERIES_FOR_PRUNING, PruningCache
from hullopt.exact.operations.acceleration.small_convex import (
    SmallConvexHull,
    SmallResult,
    is_small_convex,
)
from hullopt.exact.operations.batching import concatenate_blocks, map_blocks
from hullopt.exact.operations.distances.dilation import classify_distances
from hullopt.exact.operations.distances.membership import decide_membership
from hullopt.exact.operations.distances.metric import Metric, build_problem
from hullopt.exact.operations.distances.refinement import compute_distances
from hullopt.exact.operations.distances.residuals import compute_accurate_points
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.arguments import HullOfPoints, Points, read_hull, select_norm
from hullopt.hulls.base import Hull
from hullopt.hulls.sample_weight import apply_sample_weight, validate_sample_weight
from hullopt.norms import DEFAULT_NORM
from hullopt.parallel import limit_blas_threads
from hullopt.parameters import check_real
from hullopt.results import Certificate, FactoredWeights, Projection
from hullopt.tables import Table, read_queries


class PreparedHull(HullOfPoints):
    r"""A hull of given points, prepared once for any number of queries.

    .. math:: \{X^\top \alpha : \alpha \in A\}

    It validates and normalizes the points, selects a solve path, and keeps every factorization and
    compiled model for later calls. Pass it in place of the points to any function or figure. It
    copies the points and the hull, is immutable and thread-safe, and can be pickled.

    Parameters
    ----------
    points : array-like of shape (n, d)
    hull : Hull, default Convex()
    sample_weight : array-like of shape (n,), optional
        A row of weight k counts as k copies of it, and one of weight zero is ignored.
    norm : {1, 2, inf}
        The norm of distances, which include the `tol` of :meth:`contains`.
    solver : str, optional
        A CVXPY solver for the declarative model. By default, the fastest path that certifies.

    Examples
    --------
    >>> import hullopt as ho
    >>> segment = ho.PreparedHull([[2, 0], [4, 0]])
    >>> segment.distance([1, 0]), segment.contains([3, 0]), segment.support([1, 0])
    (1.0, True, 4.0)
    >>> ho.closest_pair(segment, [[3, 5]]).distance
    5.0
    """

    def __init__(
        self,
        points: Points,
        hull: Hull | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        norm: float = DEFAULT_NORM,
        solver: str | None = None,
    ) -> None:
        source = read_hull(points, hull)
        table, hull = source.table.copy(), deepcopy(source.hull)
        self._points, self.row_map = table.values, source.row_map
        if isinstance(source, PreparedHull):
            if sample_weight is not None:
                raise InputError("sample_weight needs an array of points, not a PreparedHull.")
            self._points, solver = source._points, solver or source.solver
            self.requested_hull = source.requested_hull
        elif sample_weight is not None:
            n, self.requested_hull = len(table.values), hull
            table, hull, index = apply_sample_weight(
                table, hull, validate_sample_weight(sample_weight, n)
            )
            if not np.array_equal(index, np.arange(n)):
                self.row_map = eye_array(n, format="csr")[index]
        self._prepare(table, hull, solver, select_norm(norm, source))
        self._problem  # noqa: B018  (an invalid hull raises here, not at the first query)

    def _prepare(self, table: Table, hull: Hull, solver: str | None, norm: float) -> None:
        super().__init__(table, hull)
        self._norm = norm
        self._solver = check_solver(solver)

    @cached_property
    def _problem_and_metric(self) -> tuple[ScaledProblem, Metric | None]:
        with limit_blas_threads():
            return build_problem([PointSet(self._table, self._hull)], self._solver, self._norm)

    @property
    def _problem(self) -> ScaledProblem:
        return self._problem_and_metric[0]

    @property
    def _metric(self) -> Metric | None:
        return self._problem_and_metric[1]

    @property
    def _radius(self) -> float:
        return self._metric.radius if self._metric else 0.0

    @cached_property
    def _small_hull(self) -> SmallConvexHull | None:
        core, radius = self._hull.split_dilation()
        source = HullOfPoints(self._table, core) if radius else self
        is_small = self._solver is None and self.row_map is None and is_small_convex(source)
        return SmallConvexHull(self._table, radius) if is_small and self._norm == 2 else None

    def _solve_one(self, query: Table, n_jobs: int | None, verbose: bool) -> SmallResult | None:
        """Return the result of a single query on a small convex hull, or None."""
        if len(query.values) == 1 and n_jobs is None and not verbose and self._small_hull:
            return self._small_hull.solve(query)
        return None

    @cached_property
    def _pruning(self) -> PruningCache:
        return PruningCache(self._problem)

    def _prune(self, queries: Table, n_jobs: int | None) -> PrunedHull | None:
        if len(queries.values) < MIN_QUERIES_FOR_PRUNING or self._norm != 2:
            return None
        return self._pruning.select_hull(len(queries.values), n_jobs)

    @property
    def points(self) -> np.ndarray:
        """The (n, d) points, as a read-only float64 array."""
        view = self._points.view()
        view.flags.writeable = False
        return view

    @property
    def hull(self) -> Hull:
        """A copy of the hull."""
        return deepcopy(self._hull)

    @property
    def solver(self) -> str | None:
        """The name of the CVXPY solver, if one was requested."""
        return self._solver

    def __repr__(self) -> str:
        n, d = self._points.shape
        norm = "" if self._norm == 2 else f", norm={self._norm}"
        return f"PreparedHull({self._hull!r}, n_points={n}, n_features={d}{norm})"

    def project(
        self, queries: ArrayLike | Table, *, n_jobs: int | None = None, verbose: bool = False
    ) -> Projection:
        """Find the nearest point to each query, as :func:`project` does."""
        table, is_single = read_queries(queries, "queries", self._table)
        if is_single and (result := self._solve_one(table, n_jobs, verbose)):
            return result.to_projection()
        if (pruned := self._prune(table, n_jobs)) and not pruned.has_accurate_points:
            pruned = None
        problem = pruned.problem if pruned else self._problem
        project = partial(_project_block, metric=self._metric) if self._metric else _project_block
        blocks = map_blocks(project, problem, table, n_jobs=n_jobs, verbose=verbose)
        distances, nearest, lower, upper = (
            concatenate_blocks([block[field] for block in blocks], is_single=is_single)
            for field in range(4)
        )
        method = join_methods(method for block in blocks for method in block.methods)
        independent = all(block.independent for block in blocks)
        certificate = Certificate(lower, upper, method, independent, problem.path.ranks)
        weights = FactoredWeights.stack([block.weights for block in blocks])
        if pruned:
            weights = pruned.expand_weights(weights)
        if self.row_map is not None:
            weights = weights.map_rows(self.row_map)
        return Projection(distances, nearest, certificate, weights)

    def distance(
        self, queries: ArrayLike | Table, *, n_jobs: int | None = None, verbose: bool = False
    ) -> Any:
        """Return the distance from each query, as :func:`distance` does."""
        table, is_single = read_queries(queries, "queries", self._table)
        if result := self._solve_one(table, n_jobs, verbose):
            return result.distance if is_single else np.array([result.distance])
        if pruned := self._prune(table, n_jobs):
            distances = pruned.map_distances(_measure_block, table, n_jobs=n_jobs, verbose=verbose)
            return np.maximum(distances - self._radius, 0) if self._metric else distances
        measure = partial(_measure_block, metric=self._metric) if self._metric else _measure_block
        blocks = map_blocks(measure, self._problem, table, n_jobs=n_jobs, verbose=verbose)
        return concatenate_blocks(blocks, is_single=is_single)

    def contains(
        self,
        queries: ArrayLike | Table,
        *,
        tol: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Any:
        """Return whether each query lies in the hull, as :func:`contains` does."""
        table, is_single = read_queries(queries, "queries", self._table)
        if tol is None and (result := self._solve_one(table, n_jobs, verbose)):
            return result.lower == 0 if is_single else np.array([result.lower == 0])
        test_block: Any = self._metric.decide_membership if self._metric else decide_membership
        if tol is not None:
            tol = check_real(tol, "tol", 0, np.inf)
            test_block = partial(_is_within_distance, tol=tol, metric=self._metric)
        if pruned := self._prune(table, n_jobs):
            if tol is not None:
                tol += self._radius
                return pruned.map_distances(test_block, table, tol, n_jobs=n_jobs, verbose=verbose)
            if not self._radius:
                return pruned.decide_membership(table, n_jobs=n_jobs, verbose=verbose)
            distances = pruned.map_distances(_measure_block, table, n_jobs=n_jobs, verbose=verbose)
            is_inside, index = classify_distances(self._problem, table, self._radius, distances)
            if len(index):
                with renumber_failed_row(index):
                    blocks = map_blocks(
                        test_block,
                        self._problem,
                        table.select_rows(index),
                        n_jobs=n_jobs,
                        verbose=False,
                    )
                is_inside[index] = np.concatenate(blocks)
            return is_inside
        blocks = map_blocks(test_block, self._problem, table, n_jobs=n_jobs, verbose=verbose)
        return concatenate_blocks(blocks, is_single=is_single)

    def support(self, directions: ArrayLike | Table) -> Any:
        """Return the support function in each direction, as :func:`support` does."""
        table, is_single = read_queries(directions, "directions", self._table)
        unit_directions = normalize_rows(table.values)
        with limit_blas_threads():
            values = self._problem.compute_support(unit_directions)
        values += self._radius
        return concatenate_blocks(
            [values * np.vecdot(unit_directions, table.values)], is_single=is_single
        )


def prepare_hull(
    points: Points, hull: Hull | None, solver: str | None = None, norm: float = DEFAULT_NORM
) -> PreparedHull:
    """Return a `PreparedHull` for use within one call, without copying the points or the hull."""
    source = read_hull(points, hull)
    norm = source._norm if norm is DEFAULT_NORM else select_norm(norm)
    if isinstance(source, PreparedHull):
        solver = check_solver(solver) or source.solver
        if (solver, norm) == (source.solver, source.norm):
            return source
    prepared = PreparedHull.__new__(PreparedHull)
    prepared._points, prepared.row_map = source.table.values, source.row_map
    prepared._prepare(source.table, source.hull, solver, norm)
    return prepared


def get_point_set(source: HullOfPoints) -> PointSet:
    """Return the `PointSet` of a `PreparedHull`, or build that of other validated points."""
    if isinstance(source, PreparedHull):
        return (source._metric or source._problem).point_sets[0].source
    with limit_blas_threads():
        return PointSet(source.table, source.hull)


def select_pair_solver(sources: Iterable[HullOfPoints], solver: str | None) -> str | None:
    """Return `solver` if given, or else the one that the prepared sets of a pair requested."""
    requested = {each.solver for each in sources if isinstance(each, PreparedHull) and each.solver}
    if not requested:
        return check_solver(solver)
    if solver is None and len(requested) > 1:
        raise InputError(
            f"U and V were prepared with different solvers, {sorted(requested)}; pass solver."
        )
    return check_solver(solver) or requested.pop()


def join_methods(methods: Iterable[str]) -> str:
    """Return the distinct method names as one string, for `Certificate.method`."""
    return ", ".join(dict.fromkeys(methods))


class _ProjectedBlock(NamedTuple):
    distance: np.ndarray
    nearest: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    weights: FactoredWeights
    methods: list[str]
    independent: bool


def _project_block(
    problem: ScaledProblem, queries: Table, metric: Metric | None = None
) -> _ProjectedBlock:
    solution = compute_distances(problem, queries)
    if metric:
        solution = metric.convert_solution(problem, queries, solution)
    if type(problem.path) is ConicProblem:
        problem.path.sparsify_weights(solution)
    return _ProjectedBlock(
        solution.distance,
        (solution.points if metric else compute_accurate_points(solution))[:, 0],
        solution.lower,
        solution.upper,
        solution.weights[0].to_factored(),
        solution.methods,
        solution.independent,
    )


def _measure_block(
    problem: ScaledProblem, queries: Table, metric: Metric | None = None
) -> np.ndarray:
    return (metric.compute_distances if metric else compute_distances)(problem, queries).distance


def _is_within_distance(
    problem: ScaledProblem, queries: Table, tol: float, metric: Metric | None
) -> np.ndarray:
    if metric:
        return metric.compute_distances(problem, queries, tol).lower <= tol
    return compute_distances(problem, queries, np.full(len(queries.values), tol)).lower <= tol
