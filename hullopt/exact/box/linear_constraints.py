"""The solve path for bounds with a few linear constraints, by the method of multipliers.

Each constraint becomes a further column of the points, scaled by a penalty, with the right-hand
side as its target; an inequality also gets a slack, as a ray of a cone. Each step of the method is
then a minimum-norm problem, whose working sets the active-set method manages.
"""

from collections.abc import Sequence

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, Group, create_min_norm_problem
from hullopt.exact.box.rows import BoxRows
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.numerics.tolerances import (
    CONSTRAINT_PENALTY,
    ITERATIVE_GAP_RTOL,
    LINEAR_FEASIBILITY_RTOL,
    PREPROCESSING_RTOL,
)
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.exact.solution import DistanceSolution, make_certification_error

_MAX_ITER = 40
_MAX_BLOCK_BYTES = 2**24


class LinearConstraintProblem:
    """The `SolvePath` for bounded weights that sum to one, with further linear constraints."""

    ranks: tuple[int, ...] = ()
    accuracy = ITERATIVE_GAP_RTOL
    is_column_scale_invariant = True

    def __init__(self, point_sets: Sequence[PointSet], scale: float, solver: str | None) -> None:
        self.scale, self._conic_problem = scale, ConicProblem(point_sets, scale, None)
        self._blocks = [BoxRows(each, each.relaxed_box) for each in point_sets]
        columns, right_hand_sides, is_inequality = zip(
            *map(_normalize_constraints, point_sets), strict=True
        )
        self._right_hand_sides = CONSTRAINT_PENALTY * np.concatenate(right_hand_sides)
        (self._inequalities,) = np.concatenate(is_inequality).nonzero()

        d, k = len(point_sets[0].center), len(self._right_hand_sides)
        row_count = sum(block.row_count for block in self._blocks)
        matrix, start, first_column, radius = np.zeros((row_count + 1 + k, d + k)), 0, 0, 0.0
        for g, block in enumerate(self._blocks):
            extra_columns = np.zeros((block.row_count, k))
            last_column = first_column + columns[g].shape[1]
            extra_columns[:, first_column:last_column] = CONSTRAINT_PENALTY * columns[g]
            radius = max(radius, block.fill(matrix, start, g, SIGNS[g] * scale, extra_columns))
            start, first_column = start + block.row_count, last_column
        matrix[start + 1 + self._inequalities, d + self._inequalities] = CONSTRAINT_PENALTY
        groups = [*(block.groups[0] for block in self._blocks), Group(1 + k, mass=CONE_MASS)]
        self._problem = create_min_norm_problem(
            matrix[None], groups, min_radius=radius, extra_rtol=PREPROCESSING_RTOL
        ).with_float32_pricing()
        self._size = max(
            compute_row_norms(matrix[:, :d]).max(), *(s.extent / scale for s in point_sets)
        )
        self.operations_per_target = 4 * matrix.size + 2**20
        factor_bytes = 4 * min(matrix.shape) * matrix.shape[1]
        self.block_size = max(1, min(256, _MAX_BLOCK_BYTES // (24 * len(matrix) + factor_bytes)))

    @staticmethod
    def accepts(point_sets: Sequence[PointSet]) -> bool:
        """Return whether each hull is a bounded box with at most linear constraints besides."""
        return all(
            (box := each.relaxed_box)
            and box.sums_to_one == each.sums_to_one is True
            and np.isfinite(box.stretch)
            and (each.box or each.structure.ball is None)
            for each in point_sets
        )

    def solve(
        self, targets: np.ndarray, early_stop_distances: np.ndarray | None = None
    ) -> DistanceSolution:
        """Return certified distances; `early_stop_distances` is not used."""
        (m, d), problem = targets.shape, self._problem
        max_gaps = ITERATIVE_GAP_RTOL * np.maximum(self._size, compute_row_norms(targets)) / 2
        weights, sums = np.empty((m, len(problem.caps))), np.empty((m, len(self._blocks), d))
        directions, (distances, lower, upper) = np.empty((m, d)), np.empty((3, m))
        active, shifts = np.arange(m), np.zeros((m, len(self._right_hand_sides)))
        for iteration in range(_MAX_ITER):
            augmented = np.hstack([targets[active], self._right_hand_sides - shifts])
            solution = solve_min_norm(
                problem, augmented, initial_weights=weights[active] if iteration else None
            )
            residuals = solution.sums.sum(axis=1) - augmented
            violations = residuals[:, d:] - shifts
            normals, multipliers = solution.direction[:, :d], solution.direction[:, d:]
            norms = np.maximum(compute_row_norms(normals), ITERATIVE_GAP_RTOL)

            # Feasible weights have `shifts` as the last columns of their residual.
            separation = (solution.bounds[1] - np.vecdot(multipliers, shifts)) / norms
            separation -= max_gaps[active] / 4  # so that the returned points count as inside
            lower[active] = np.where(solution.bounds[1] > 0, np.maximum(separation, 0), 0)
            distances[active] = compute_row_norms(residuals[:, :d])
            # The remaining violation is priced at twice its multipliers.
            prices = np.where(
                solution.bounds[1] > 0,
                np.vecdot(np.abs(multipliers), np.abs(violations)) / norms,
                0,
            )
            errors = solution.bounds[2] - compute_row_norms(residuals) + 2 * prices
            upper[active] = np.maximum(distances[active] + errors, lower[active])
            weights[active], directions[active] = solution.weights, normals / norms[:, None]
            sums[active] = solution.sums[:, :-1, :d]

            is_open = (upper - lower > max_gaps)[active]
            is_open |= np.abs(violations).max(axis=1) > LINEAR_FEASIBILITY_RTOL * CONSTRAINT_PENALTY
            active, shifts = active[is_open], residuals[is_open, d:]
            if len(active) == 0:
                break
        else:
            remedy, row = "The linear constraints may be infeasible.", int(active[0])
            raise make_certification_error("distance", lower[row] * self.scale, np.inf, remedy, row)
        sums *= np.array(SIGNS)[: len(self._blocks), None]
        set_weights = [block.get_weights(weights) for block in self._blocks]
        distances = np.where(lower > 0, np.maximum(distances, lower), 0)
        return DistanceSolution(
            set_weights, sums, directions, distances, lower, upper, ["working sets"]
        )

    def compute_support(self, directions: np.ndarray) -> np.ndarray:
        """Return the support function, which is a linear program."""
        return self._conic_problem.compute_support(directions)


def _normalize_constraints(point_set: PointSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (n, k) coefficients, centered and at most one, the limits, and which are ≤."""
    if point_set.box:
        return np.empty((len(point_set.points), 0)), np.empty(0), np.empty(0, bool)
    structure = point_set.structure
    matrix = np.vstack([structure.A_ub, structure.A_eq])
    means = matrix.mean(axis=1)  # the weights sum to one
    scales = np.abs(matrix - means[:, None]).max(axis=1)
    scales[scales == 0] = 1
    limits = (np.concatenate([structure.b_ub, structure.b_eq]) - means) / scales
    return (matrix.T - means) / scales, limits, np.arange(len(matrix)) < len(structure.b_ub)
