"""Reducing a projection or a closest pair of box hulls to one minimum-norm problem, and back."""

from collections.abc import Sequence

import numpy as np

from hullopt.arrays import MAX_ARRAY_BYTES, check_memory_limit, compute_row_norms
from hullopt.exact.algorithms.min_norm_problem import (
    Group,
    MinNormSolution,
    create_min_norm_problem,
)
from hullopt.exact.box.rows import BoxRows
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.numerics.tolerances import PREPROCESSING_RTOL
from hullopt.exact.preprocessing.affine_elimination import AffineElimination
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.exact.solution import AffineWeights, DenseWeights, DistanceSolution


class BoxReduction:
    """Stretches each set, negates the second, and eliminates the affine ones.

    Attributes
    ----------
    problem : MinNormProblem
    rows : ndarray of shape (n, d)
        Its rows before the projection off the affine span. An affine set has one, its center.
    elimination : AffineElimination or None
    size : float
        The largest norm of a normalized point, before or after stretching.
    """

    def __init__(self, point_sets: Sequence[PointSet], scale: float) -> None:
        self.point_sets, self.scale, self.elimination = point_sets, scale, None
        if point_sets[0].span or point_sets[-1].span:
            self.elimination = AffineElimination(point_sets, scale)
        self.blocks = [BoxRows(each, each.box) for each in point_sets]
        n, d = sum(block.row_count for block in self.blocks), len(point_sets[0].center)
        if 8 * min(n, d) ** 2 > MAX_ARRAY_BYTES:
            subject = f"The active-set factorization for n_points={n}, n_features={d}"
            check_memory_limit(8 * min(n, d) ** 2, subject, "Reduce n_points or n_features.")

        groups: list[Group] = []
        self.rows, radius, start = np.empty((n, d)), 0.0, 0
        for sign, block in zip(SIGNS, self.blocks, strict=False):
            radius = max(radius, block.fill(self.rows, start, len(groups), sign * scale))
            groups += block.groups
            start += block.row_count
        rows = self.rows
        if self.elimination:
            radius = max(radius, compute_row_norms(rows).max())
            rows = self.elimination.row_space.deflate(rows)
        extra_rtol = PREPROCESSING_RTOL if len(point_sets) == 2 or radius else 0.0
        self.problem = create_min_norm_problem(
            rows[None], groups, min_radius=radius, extra_rtol=extra_rtol
        )
        extent = max(point_sets[0].extent, point_sets[-1].extent)
        self.size = max(self.problem.radii.item(), extent / scale)

    def apply(self, targets: np.ndarray) -> np.ndarray:
        """Return the targets of `problem`."""
        return self.elimination.row_space.deflate(targets) if self.elimination else targets

    def invert(
        self, targets: np.ndarray, solution: MinNormSolution, methods: list[str]
    ) -> DistanceSolution:
        """Convert a solution of `problem`, widening its bounds by the errors of the reduction."""
        sums, direction, (distance, lower, upper) = (
            solution.sums,
            solution.direction,
            solution.bounds,
        )
        weights: list[DenseWeights | AffineWeights]
        weights = [block.get_weights(solution.weights) for block in self.blocks]
        if self.elimination:
            parts = [
                (solution.weights[:, rows].copy(), self.rows[None, rows])
                for rows in self.problem.slices
            ]
            sums = np.stack([compute_weighted_sums(*part) for part in parts], axis=1)
        if sums.shape[1] > len(weights):
            sums = np.add.reduceat(sums, [block.first_group for block in self.blocks], axis=1)
        if self.elimination:
            coordinates, direction, errors = self.elimination.restore(sums, targets, direction)
            errors += PREPROCESSING_RTOL * compute_row_norms(targets)
            lower, upper = np.maximum(lower - errors, 0), upper + errors
            distance = np.where(lower > 0, distance, 0)
            for g in self.elimination.spans:
                weights[g] = AffineWeights(self.elimination, g, coordinates * self.scale)
        if len(weights) == 2:
            sums[:, 1] *= SIGNS[1]
        return DistanceSolution(weights, sums, direction, distance, lower, upper, methods)
