"""The operations of a `PreparedHull`, for a set that is given by inequalities."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hullopt.arrays import EPS, compute_safe_row_norms, split_into_blocks
from hullopt.errors import CertificationError, InputError
from hullopt.exact.algorithms.dual_active_set import (
    compute_slack_errors,
    is_combination,
    project_on_halfspaces,
)
from hullopt.exact.conic.polyhedron import PolyhedronProblem
from hullopt.exact.conic.solvers import check_solver
from hullopt.exact.numerics.tolerances import INPUT_ROUNDING_FACTOR
from hullopt.exact.operations.batching import concatenate_blocks, map_row_blocks
from hullopt.exact.operations.halfspaces.projection import (
    project_in_extended_precision,
    project_in_float64,
    project_on_polyhedron,
)
from hullopt.exact.operations.halfspaces.support import maximize_over_polyhedron
from hullopt.exact.operations.prepared_hull import PreparedHull, join_methods, prepare_hull
from hullopt.hulls.arguments import Points
from hullopt.hulls.base import Hull
from hullopt.hulls.halfspaces import Halfspaces, read_halfspaces
from hullopt.norms import DEFAULT_NORM, check_norm
from hullopt.parallel import limit_blas_threads
from hullopt.parameters import check_real
from hullopt.results import Certificate, FactoredWeights, InequalitySet, Projection
from hullopt.tables import Table, read_queries

_MAX_RELAXATIONS = 4
_MAX_LISTED_ROWS = 8

type ConvexSet = Points | InequalitySet


def prepare_set(
    points: ConvexSet, hull: Hull | None, solver: str | None = None, norm: float = DEFAULT_NORM
) -> PreparedHull | PreparedPolyhedron:
    """Validate the arguments of a function that takes points or inequalities."""
    if isinstance(points, InequalitySet):
        if check_norm(norm) != 2:
            raise InputError(
                f"norm={norm!r} needs points; the distance to a {type(points).__name__} is "
                "Euclidean. Omit norm."
            )
        return PreparedPolyhedron(read_halfspaces(points, hull), solver)
    return prepare_hull(points, hull, solver, norm)


class PreparedPolyhedron:
    """A set that is proved non-empty, as ``W @ x <= h``.

    Attributes
    ----------
    table : Table
        The caller's normals.
    W : ndarray of shape (K, d)
        Those normals, scaled without rounding to norms in [0.5, 1). Disabled rows are zero.
    h : ndarray of shape (K,)
    feasible_point : ndarray of shape (d,)
        The point nearest the origin.
    """

    def __init__(self, halfspaces: Halfspaces, solver: str | None = None) -> None:
        self.table, self._offset_eps = halfspaces.table, halfspaces.offset_eps
        norms = compute_safe_row_norms(halfspaces.A)
        self._exponents = -np.frexp(norms)[1]
        with np.errstate(over="ignore"):
            h = np.ldexp(halfspaces.b, self._exponents)
        for row in np.flatnonzero((h == -np.inf) | ((norms == 0) & (h < 0)))[:1]:
            _raise_empty([row])
        is_enabled = (norms > 0) & (h < np.inf)
        self.W = np.where(is_enabled[:, None], np.ldexp(halfspaces.A, self._exponents[:, None]), 0)
        self.h = np.where(is_enabled, h, 0)
        solver = check_solver(solver)
        self._model = None if solver is None else PolyhedronProblem(self.W, solver)
        with limit_blas_threads():
            self.feasible_point = self._find_feasible_point()

    def project(
        self, queries: ArrayLike | Table, *, n_jobs: int | None = None, verbose: bool = False
    ) -> Projection:
        """Find the nearest point to each query, as :func:`project` does."""
        table, is_single = read_queries(queries, "queries", self.table)
        blocks = self._map_blocks(self._project_block, table, n_jobs, verbose=verbose)
        distances, lower, upper, nearest = (
            concatenate_blocks([block[field] for block in blocks], is_single=is_single)
            for field in range(4)
        )
        method = join_methods(method for block in blocks for method in block[5])
        weights = FactoredWeights.stack([block[4] for block in blocks])
        return Projection(distances, nearest, Certificate(lower, upper, method), weights)

    def distance(
        self, queries: ArrayLike | Table, *, n_jobs: int | None = None, verbose: bool = False
    ) -> Any:
        """Return the distance from each query, as :func:`distance` does."""
        table, is_single = read_queries(queries, "queries", self.table)
        blocks = self._map_blocks(self._compute_bounds, table, n_jobs, verbose=verbose)
        return concatenate_blocks([bounds[0] for bounds in blocks], is_single=is_single)

    def contains(
        self,
        queries: ArrayLike | Table,
        *,
        tol: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Any:
        """Return whether each query lies in the set, as :func:`contains` does."""
        table, is_single = read_queries(queries, "queries", self.table)
        test_block: Any = self._decide_membership
        if tol is not None:
            test_block = partial(self._is_within_distance, check_real(tol, "tol", 0, np.inf))
        blocks = self._map_blocks(test_block, table, n_jobs, verbose=verbose)
        return concatenate_blocks(blocks, is_single=is_single)

    def support(self, directions: ArrayLike | Table) -> Any:
        """Return the support function in each direction, as :func:`support` does."""
        table, is_single = read_queries(directions, "directions", self.table)
        blocks = self._map_blocks(self._compute_support, table, None, verbose=False)
        return concatenate_blocks(blocks, is_single=is_single)

    def find_support_points(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the support function for (m, d) `directions`, and maximizers where finite."""
        return maximize_over_polyhedron(
            directions, self.W, self.h, self.feasible_point, self._model
        )

    def _map_blocks[Result](
        self, function: Callable[[Table], Result], rows: Table, n_jobs: int | None, *, verbose: bool
    ) -> list[Result]:
        facet_count, d = self.W.shape
        blocks = split_into_blocks(len(rows.values), (facet_count + 8) * (d + 8), 2**19)
        return map_row_blocks(function, rows, blocks, n_jobs, "projecting" if verbose else None)

    def _compute_bounds(self, queries: Table) -> np.ndarray:
        return project_on_polyhedron(queries.values, self.W, self.h, self._model).bounds

    def _is_within_distance(self, tol: float, queries: Table) -> np.ndarray:
        return self._compute_bounds(queries)[1] <= tol

    def _project_block(self, queries: Table) -> tuple[Any, ...]:
        solution = project_on_polyhedron(queries.values, self.W, self.h, self._model)
        # A nearest point has the rounding error of its query, which may be far larger than its own.
        nearest, index = solution.nearest, np.flatnonzero(solution.bounds[0])
        if len(index := self._select_infeasible(nearest, index)):
            corrected = project_in_float64(nearest[index], self.W, self.h, None)
            nearest[index[corrected.is_certified]] = corrected.nearest[corrected.is_certified]
            for i in self._select_infeasible(nearest, index):
                initial_rows = np.flatnonzero(solution.multipliers[i])
                dual = project_in_extended_precision(nearest[i], self.W, self.h, initial_rows)
                nearest[i] = nearest[i] if dual.is_ray else dual.point
        with np.errstate(over="ignore"):
            weights = csr_array(np.ldexp(np.maximum(solution.multipliers, 0), self._exponents))
        return *solution.bounds, nearest, FactoredWeights(weights), solution.methods

    def _select_infeasible(self, points: np.ndarray, index: np.ndarray) -> np.ndarray:
        return index[~self._decide_membership(Table.from_array(points[index]))]

    def _decide_membership(self, queries: Table) -> np.ndarray:
        return (np.matvec(self.W, queries.values) - self.h <= self._bound_errors(queries)).all(1)

    def _bound_errors(self, points: Table) -> np.ndarray:
        """Bound the error of each slack, from arithmetic and from the types of the inputs."""
        point_errors = np.maximum(points.eps, self.table.eps) * np.abs(points.values)
        errors = np.matvec(np.abs(self.W), point_errors + points.absolute_error)
        errors += self._offset_eps * np.abs(self.h)
        return INPUT_ROUNDING_FACTOR * errors + compute_slack_errors(points.values, self.W, self.h)

    def _find_feasible_point(self) -> np.ndarray:
        """Project the origin. If only rounding errors make the set empty, add them to `h`."""
        origin = np.zeros(self.W.shape[1])
        if self.h.min() >= 0:
            return origin
        for _ in range(_MAX_RELAXATIONS):
            solution = project_in_float64(origin[None], self.W, self.h, None)
            if solution.is_certified[0]:
                return solution.nearest[0]
            dual = project_on_halfspaces(
                self.W, self.h, origin, np.flatnonzero(solution.multipliers)
            )
            errors = self._bound_errors(Table.from_array(dual.point))
            if not dual.is_ray and np.all(self.W @ dual.point - self.h <= errors):
                return dual.point
            # Farkas's lemma: a non-negative combination of the rows reads 0 <= a negative number.
            ray, eps = dual.multipliers, max(self._offset_eps - EPS, 0)
            errors += eps * np.abs(self.W) @ np.abs(dual.point)
            if ray.min() >= 0 and is_combination(ray, self.W, 0.0) and ray @ (self.h + errors) < 0:
                _raise_empty(np.flatnonzero(ray).tolist())
            self.h = self.h + errors
        raise CertificationError(
            "The inequalities could be proved neither consistent nor inconsistent. Increase their "
            "offsets, or remove nearly parallel rows."
        )

    def _compute_support(self, directions: Table) -> np.ndarray:
        return self.find_support_points(directions.values)[0]


def _raise_empty(rows: list[Any]) -> NoReturn:
    listed = ", ".join(map(str, rows[:_MAX_LISTED_ROWS]))
    listed += ", ..." if len(rows) > _MAX_LISTED_ROWS else ""
    raise InputError(
        f"The polyhedron is empty: no point satisfies the inequalities at rows [{listed}]. Remove "
        "one of them, or increase its offset."
    )
