"""The solve path for box hulls: run algorithms in turn until every target is certified."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from hullopt.arrays import compute_row_norms, split_into_blocks
from hullopt.exact.algorithms.active_set import certify_weights, solve_min_norm
from hullopt.exact.algorithms.aggregation import RowAggregation, needs_aggregation
from hullopt.exact.algorithms.min_norm_problem import MinNormProblem, MinNormSolution
from hullopt.exact.box.gram_reduction import GramReduction
from hullopt.exact.box.reduction import BoxReduction
from hullopt.exact.box.support import compute_box_support
from hullopt.exact.box.warm_start import compute_warm_start
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import BOX_GAP_RTOL, ITERATIVE_GAP_RTOL, MEMBERSHIP_RTOL
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.exact.solution import DenseWeights, DistanceSolution, make_certification_error

_BLOCK_SIZE = 256
_CACHED_BLOCK_BYTES = 2**20
_MAX_BLOCK_BYTES = 2**24
_MIN_OPERATIONS_FOR_FLOAT32 = 2**10
_MIN_ROWS_FOR_FLOAT32 = 64
_MAX_ROWS_PER_TARGET_FOR_GRAM = 32
_OPERATIONS_PER_TARGET_OVERHEAD = 2**18


class _Request(NamedTuple):
    """Targets before and after the reduction, with the optional inputs of `solve_min_norm`."""

    targets: np.ndarray
    reduced_targets: np.ndarray
    initial_weights: np.ndarray | None = None
    early_stop_distances: np.ndarray | None = None


class BoxProblem:
    """The `SolvePath` for hulls whose only constraints are bounds on the weights."""

    accuracy = MEMBERSHIP_RTOL

    def __init__(self, point_sets: Sequence[PointSet], scale: float, solver: str | None) -> None:
        self.point_sets, self.scale, self.solver = point_sets, scale, solver
        self._has_cone = not (point_sets[0].sums_to_one and point_sets[-1].sums_to_one)
        box = point_sets[0].box if self._has_cone and len(point_sets) == 1 else None
        self._is_homogeneous = bool(box and not box.has_offsets and np.isinf(box.cap).all())
        self._gap_rtol = ITERATIVE_GAP_RTOL if self._has_cone else BOX_GAP_RTOL
        self.operations_per_target = ConicProblem.operations_per_target
        if solver is None:
            self.operations_per_target = point_sets[0].points.size + _OPERATIONS_PER_TARGET_OVERHEAD

    def __getstate__(self) -> dict[str, Any]:
        # A worker rebuilds these copies of the points faster than it can receive them.
        copies = "reduction", "_float32_problem", "_aggregation", "_gram_reduction"
        return {name: value for name, value in vars(self).items() if name not in copies}

    @property
    def is_column_scale_invariant(self) -> bool:
        """True, unless `rank_tol` compares the singular values of an affine hull."""
        return all(getattr(each.hull, "rank_tol", None) is None for each in self.point_sets)

    @staticmethod
    def accepts(point_sets: Sequence[PointSet]) -> bool:
        """Return whether every hull is a box."""
        return all(each.box for each in point_sets)

    @cached_property
    def reduction(self) -> BoxReduction:
        """The minimum-norm problem, which `compute_support` does not need."""
        return BoxReduction(self.point_sets, self.scale)

    @property
    def ranks(self) -> tuple[int, ...]:
        """The dimensions of the affine hulls."""
        return self.reduction.elimination.ranks if self.reduction.elimination else ()

    @cached_property
    def block_size(self) -> int:
        """The number of targets whose weights and factorizations fit the memory budget."""
        return self._get_block_size(stores_factors=not self._uses_gram(_BLOCK_SIZE))

    def solve(
        self, targets: np.ndarray, early_stop_distances: np.ndarray | None = None
    ) -> DistanceSolution:
        """Return certified distances, or only lower bounds above `early_stop_distances`."""
        if self._is_homogeneous:  # small targets would be below the rounding error of the rays
            factors = round_up_to_power_of_two(np.abs(targets).max(axis=1))
            return _multiply_solution(self._solve(targets / factors[:, None], None), factors)
        return self._solve(targets, early_stop_distances)

    def _solve(
        self, targets: np.ndarray, early_stop_distances: np.ndarray | None
    ) -> DistanceSolution:
        reduction = self.reduction
        stop_distances = None if reduction.elimination else early_stop_distances
        request = _Request(targets, reduction.apply(targets), None, stop_distances)
        if self.solver:
            best, method = self._run_solver(request, self.solver)
        elif self._uses_gram(len(targets)):
            weights = self._gram_reduction.solve(request.reduced_targets)
            problem = self._float32_problem if len(targets) > 1 else reduction.problem
            best = certify_weights(problem, request.reduced_targets, weights)
            method = self._method
        elif reduction.problem.is_capped and self._aggregation:
            weights, normals = self._aggregation.solve(request.reduced_targets)
            best = certify_weights(self._float32_problem, request.reduced_targets, weights, normals)
            method = self._method
        else:
            best, method = self._run_active_set(request)

        # Half of the accepted gap is left for the errors of the affine elimination.
        methods, max_gap = [method], self._gap_rtol * reduction.size / 2
        is_converged = (best.bounds[2] - best.bounds[1]).max() <= max_gap
        if not is_converged:
            methods += self._retry(request, best)
        solution = reduction.invert(targets, best, methods)
        if reduction.elimination or not is_converged:
            self._check_gaps(request, solution)
        return solution

    def compute_support(self, directions: np.ndarray) -> np.ndarray:
        """Return the support function in the input's units; by the model if `solver` is set."""
        (point_set,) = self.point_sets
        # No solver can tell a normal of an affine hull from a nearby direction.
        if self.solver and not point_set.span:
            return self._conic_problem.compute_support(directions)
        return compute_box_support(point_set, directions)

    def _retry(self, request: _Request, best: MinNormSolution) -> list[str]:
        """Improve the unconverged targets of `best` in place; return the methods that did."""
        methods = []
        for algorithm in (self._run_active_set, partial(self._run_solver, solver="CLARABEL")):
            index = self._find_unconverged_indices(
                request, best.bounds[1], best.bounds[2], self._gap_rtol / 2
            )
            if len(index) == 0 or self._has_cone:  # a cone falls back to the conic path instead
                break
            retry = _Request(
                request.targets[index], request.reduced_targets[index], best.weights[index]
            )
            solution, method = algorithm(retry)
            is_tighter = np.diff(solution.bounds[1:] - best.bounds[1:, index], axis=0)[0] < 0
            for best_values, values in zip(best[:3], solution[:3], strict=True):
                best_values[index[is_tighter]] = values[is_tighter]
            best.bounds[:, index[is_tighter]] = solution.bounds[:, is_tighter]
            if is_tighter.any():
                methods.append(method)
        return methods

    def _check_gaps(self, request: _Request, solution: DistanceSolution) -> None:
        index = self._find_unconverged_indices(
            request, solution.lower, solution.upper, self._gap_rtol
        )
        for i in index[:1].tolist():
            remedy = "Remove columns or rows that duplicate others up to rounding."
            if self.reduction.elimination:
                remedy = "The affine hull is nearly rank-deficient; set Affine(rank_tol=1e-6)."
            bounds = solution.lower[i] * self.scale, solution.upper[i] * self.scale
            raise make_certification_error("distance", *bounds, remedy, i)

    def _find_unconverged_indices(
        self, request: _Request, lower: np.ndarray, upper: np.ndarray, rtol: float
    ) -> np.ndarray:
        sizes = np.maximum(self.reduction.size, compute_row_norms(request.targets))
        is_converged = upper - lower <= rtol * sizes
        if request.early_stop_distances is not None:
            is_converged |= lower > request.early_stop_distances
        return (~is_converged).nonzero()[0]

    def _run_active_set(self, request: _Request) -> tuple[MinNormSolution, str]:
        targets, problem = request.reduced_targets, self.reduction.problem
        if (
            len(targets) * problem.stack.size >= _MIN_OPERATIONS_FOR_FLOAT32
            and len(problem.caps) > _MIN_ROWS_FOR_FLOAT32
        ):
            problem = self._float32_problem
        if len(targets) > 1 and len(targets) > (size := self._get_block_size(stores_factors=True)):
            blocks = split_into_blocks(len(targets), 1, size)
            parts = [_Request(*(_select(values, block) for values in request)) for block in blocks]
            solutions = [self._run_active_set(part)[0] for part in parts]
            weights, sums, directions, bounds = zip(*solutions, strict=True)
            joined = np.vstack(weights), np.vstack(sums), np.vstack(directions), np.hstack(bounds)
            return MinNormSolution(*joined), self._method
        solution = solve_min_norm(
            problem,
            targets,
            initial_weights=request.initial_weights,
            early_stop_distances=request.early_stop_distances,
        )
        return solution, self._method

    def _run_solver(self, request: _Request, solver: str) -> tuple[MinNormSolution, str]:
        weights = compute_warm_start(self.reduction, request.targets, solver)
        solution, method = self._run_active_set(_Request(*request[:2], weights))
        return solution, f"{solver}{' (failed)' if weights is None else ''} + {method}"

    def _uses_gram(self, target_count: int) -> bool:
        """Return whether factoring the Gram matrix costs less than it saves."""
        n, d = self.reduction.rows.shape
        if d < n or self.solver or self._has_cone or not self.reduction.problem.stack.any():
            return False
        if len(self.point_sets) == 2:
            return n > _MAX_ROWS_PER_TARGET_FOR_GRAM
        return 2 < n <= _MAX_ROWS_PER_TARGET_FOR_GRAM * target_count

    def _get_block_size(self, *, stores_factors: bool) -> int:
        n, d = self.reduction.rows.shape
        # Typically a quarter of the space for Q and R is ever written.
        factor_bytes = 2 * min(n, d) * (min(n, d) + d) if stores_factors else 0
        byte_count = 12 * n + 64 * d + factor_bytes
        cached_count = max(_BLOCK_SIZE, _CACHED_BLOCK_BYTES // byte_count)
        return max(1, min(cached_count, _MAX_BLOCK_BYTES // byte_count))

    @cached_property
    def _float32_problem(self) -> MinNormProblem:
        return self.reduction.problem.with_float32_pricing()

    @cached_property
    def _aggregation(self) -> RowAggregation | None:
        problem = self._float32_problem
        return RowAggregation(problem) if needs_aggregation(problem) else None

    @cached_property
    def _gram_reduction(self) -> GramReduction:
        return GramReduction(self.reduction.problem)

    @cached_property
    def _conic_problem(self) -> ConicProblem:
        return ConicProblem(self.point_sets, self.scale, self.solver)

    @property
    def _method(self) -> str:
        if not self.reduction.elimination:
            return "active set"
        return "SVD" if len(self.reduction.rows) == len(self.point_sets) else "SVD + active set"


def _multiply_solution(solution: DistanceSolution, factors: np.ndarray) -> DistanceSolution:
    """Return the solution on a cone for the targets multiplied by `factors`."""
    (weights,) = solution.weights
    assert isinstance(weights, DenseWeights)
    return solution._replace(
        weights=[replace(weights, values=weights.values * factors[:, None])],
        points=solution.points * factors[:, None, None],
        distance=solution.distance * factors,
        lower=solution.lower * factors,
        upper=solution.upper * factors,
    )


def _select(values: Any, block: slice) -> Any:
    return None if values is None else values[block]
