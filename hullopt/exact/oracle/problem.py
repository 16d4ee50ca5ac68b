"""The solve path for hulls with a linear maximization oracle."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hullopt.arrays import compute_row_norms, split_into_blocks
from hullopt.exact.algorithms.frank_wolfe import get_slot_count
from hullopt.exact.conic.normalized_hull import NormalizedHull
from hullopt.exact.numerics.tolerances import ITERATIVE_GAP_RTOL, compute_inner_product_rtol
from hullopt.exact.oracle.oracle_set import Candidate, OracleSet
from hullopt.exact.oracle.oracles import (
    FreeSumOracle,
    Oracle,
    PolytopeOracle,
    SmoothBallOracle,
    create_structure_oracle,
)
from hullopt.exact.oracle.polytope import Polytope
from hullopt.exact.oracle.polytope_solver import PolytopeSolver, create_polytope_solver
from hullopt.exact.oracle.principal_axes import PrincipalAxesSolver
from hullopt.exact.oracle.user_oracle import UserOracle
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.exact.solution import DenseWeights, DistanceSolution, make_certification_error
from hullopt.hulls.base import has_linear_oracle

_MAX_BLOCK_SIZE = 256
_MAX_BLOCK_BYTES = 2**27
_MAX_SCORES_PER_BLOCK = 2**20
_TYPICAL_CALL_COUNT = 64
_BASE_ITERATION_LIMIT = 2000
_ITERATIONS_PER_DIMENSION = 20
_CALLS_BEFORE_NEWTON = {"kl": 120, "l2": 400}
"""Newton's method takes about 10 steps on a KL ball, and 100 where weights meet their bounds."""
_CALL_OVERHEAD_ENTRIES = 2**22
"""Newton's method is not batched, so on small inputs it costs as much as more oracle calls."""

type _Algorithm = Callable[[np.ndarray, np.ndarray], Candidate]


class _Bounds(NamedTuple):
    """For m targets: (m, set_count, d) points, (m, d) normals, and (m,) bounds and their errors."""

    points: np.ndarray
    normals: np.ndarray
    distance: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    errors: np.ndarray


class OracleProblem:
    """The `SolvePath` for bounds with one ball, and for hulls that define `maximize_linear`.

    In a pair, the other hull may also be a bounded box.
    """

    accuracy = ITERATIVE_GAP_RTOL
    ranks = ()

    def __init__(self, point_sets: Sequence[PointSet], scale: float, solver: str | None) -> None:
        self.point_sets, self.scale = point_sets, scale
        rows = [each.normalize(sign * scale) for sign, each in zip(SIGNS, point_sets, strict=False)]
        self._set = OracleSet(
            [oracle for each in point_sets if (oracle := _create_oracle(each))], rows
        )
        self._radii = np.array([compute_row_norms(each).max() for each in rows])
        self._row_count, self._d = sum(map(len, rows)), rows[0].shape[1]
        self.operations_per_target = _TYPICAL_CALL_COUNT * self._row_count * (self._d + 16)

    @staticmethod
    def accepts(point_sets: Sequence[PointSet]) -> bool:
        """Return whether every hull has an oracle."""
        return all(_create_oracle(each) for each in point_sets)

    @cached_property
    def is_column_scale_invariant(self) -> bool:
        """Whether no hull's constraints read the points."""
        return not any(NormalizedHull(each, self.scale).reads_points for each in self.point_sets)

    @property
    def block_size(self) -> int:
        """The number of targets whose support points and their weights fit the memory budget."""
        rank = min(self._row_count, self._d)
        byte_count = 8 * (get_slot_count(rank) * (self._row_count + 3 * rank) + 8 * self._d)
        return max(1, min(_MAX_BLOCK_SIZE, _MAX_BLOCK_BYTES // byte_count))

    def solve(
        self, targets: np.ndarray, early_stop_distances: np.ndarray | None = None
    ) -> DistanceSolution:
        """Return certified distances, or only lower bounds above `early_stop_distances`."""
        m = len(targets)
        stops = np.full(m, np.inf) if early_stop_distances is None else early_stop_distances
        weights = [np.empty((m, len(rows))) for rows in self._set.rows]
        points, normals = np.empty((m, len(weights), self._d)), np.empty(targets.shape)
        best, index, methods = _Bounds(points, normals, *np.empty((4, m))), np.arange(m), []
        for method, algorithm in self._generate_algorithms():
            candidate = algorithm(targets[index], stops[index])
            bounds = self._compute_bounds(targets[index], candidate)
            updates = (*candidate.weights, *bounds)
            for array, values in zip((*weights, *best), updates, strict=True):
                array[index] = values
            max_gaps = ITERATIVE_GAP_RTOL * self._radii.max() + 3 * bounds.errors
            is_done = (bounds.upper - bounds.lower <= max_gaps) | (bounds.lower > stops[index])
            is_done &= candidate.is_feasible
            if is_done.any():
                methods += [method, *candidate.extra_methods]
            if len(index := index[~is_done]) == 0:
                break
        else:
            row = int(index[0])
            lower, upper = best.lower[row] * self.scale, best.upper[row] * self.scale
            raise make_certification_error("distance", lower, upper, self._remedy, row)
        return DistanceSolution(
            list(map(DenseWeights, self.point_sets, weights, strict=True)),
            best.points * np.array(SIGNS[: len(weights)])[:, None],
            -best.normals,
            np.where(best.lower > 0, best.distance, 0),
            best.lower,
            best.upper,
            methods,
        )

    def compute_support(self, directions: np.ndarray) -> np.ndarray:
        """Return the support function in the input's units."""
        values = np.empty(len(directions))
        for block in split_into_blocks(len(directions), self._row_count, _MAX_SCORES_PER_BLOCK):
            states = self._set.create_states(block.stop - block.start)
            support = self._set.find_support_points(directions[block], states)
            values[block] = np.vecdot(directions[block], support.points)
            for i in np.flatnonzero(support.gaps > ITERATIVE_GAP_RTOL * self._radii[0])[
                :1
            ].tolist():
                row = block.start + i
                lower = values[row] * self.scale + directions[row] @ self.point_sets[0].center
                upper = lower + support.gaps[i] * self.scale
                raise make_certification_error("support value", lower, upper, self._remedy, row)
        return values * self.scale + directions @ self.point_sets[0].center

    def _generate_algorithms(self) -> Iterator[tuple[str, _Algorithm]]:
        """Yield the names and functions of the algorithms, from the fastest to the most robust."""
        if self._polytope_solver:
            yield "active set", self._polytope_solver.solve
        solver, oracles = self._principal_axes_solver, self._set.oracles
        max_iter = _BASE_ITERATION_LIMIT + _ITERATIONS_PER_DIMENSION * solver.rank
        if len(oracles) == 1 and isinstance(oracle := oracles[0], SmoothBallOracle):
            extra_count = _CALL_OVERHEAD_ENTRIES // (self._row_count * solver.rank)
            call_count = _CALLS_BEFORE_NEWTON["kl" if oracle.ball.is_kl else "l2"] + extra_count
            call_count = min(call_count, max_iter)
            yield (
                "Frank–Wolfe",
                partial(solver.run_frank_wolfe, max_iter=call_count, ball=oracle.ball),
            )
            yield "Newton", lambda targets, _: solver.run_path_following(targets, oracle.ball)
        yield "Frank–Wolfe", partial(solver.run_frank_wolfe, max_iter=max_iter)

    def _compute_bounds(self, targets: np.ndarray, candidate: Candidate) -> _Bounds:
        """Bound the distances from above by the weights, and from below along the normals."""
        points = self._set.compute_points(candidate.weights).swapaxes(0, 1)
        distance = compute_row_norms(points.sum(axis=1) - targets)
        errors = compute_inner_product_rtol(self._d) * compute_row_norms(targets)
        errors += self._bound_errors(candidate.weights)
        lower = np.zeros(len(targets))
        (index,) = (candidate.normals.any(axis=1) & (distance > errors)).nonzero()
        if len(index):
            normals = candidate.normals[index]
            support = self._set.find_support_points(normals, self._set.create_states(len(index)))
            errors[index] += self._bound_errors(support.weights)
            lower[index] = np.vecdot(normals, targets[index] - support.points) - support.gaps
        lower = np.clip(lower - errors, 0, distance)
        return _Bounds(points, candidate.normals, distance, lower, distance + errors, errors)

    def _bound_errors(self, weights: list[np.ndarray]) -> np.ndarray:
        """Bound the rounding error of each weighted sum, and the effect of an inexact total."""
        rtol = compute_inner_product_rtol(self._row_count) + compute_inner_product_rtol(self._d)
        errors = np.array([2 * rtol * np.abs(each).sum(axis=1) for each in weights])
        for g, point_set in enumerate(self.point_sets):
            if point_set.sums_to_one:
                errors[g] += np.abs(weights[g].sum(axis=1) - 1)
        return self._radii @ errors

    @cached_property
    def _principal_axes_solver(self) -> PrincipalAxesSolver:
        sums_to_one = [each.sums_to_one for each in self.point_sets]
        return PrincipalAxesSolver(self._set, sums_to_one, self._radii.max())

    @cached_property
    def _polytope_solver(self) -> PolytopeSolver | None:
        return create_polytope_solver(self._set)

    @property
    def _remedy(self) -> str:
        names = " and ".join(dict.fromkeys(repr(each.hull) for each in self.point_sets))
        return f"Pass solver='CLARABEL' to solve the CVXPY model of {names}."


def _create_oracle(point_set: PointSet) -> Oracle | None:
    """Return the oracle of a bounded hull, if it has one."""
    n, box = len(point_set.points), point_set.box
    if box is None:
        if has_linear_oracle(point_set.hull):
            return UserOracle(point_set)
        return create_structure_oracle(point_set.structure)
    if box.sums_to_one:
        return None if math.isinf(box.stretch) else PolytopeOracle(Polytope.from_box(box, n))
    lower, upper = (np.zeros(n) + bound for bound in box.get_bounds(n))
    return FreeSumOracle(lower, lower, upper, math.inf) if np.isfinite(upper).all() else None
