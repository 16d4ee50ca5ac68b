"""The `ClassPair` for rows with coordinates."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hullopt.errors import NotSeparableError
from hullopt.exact.algorithms.active_set import certify_weights, solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import (
    Group,
    MinNormProblem,
    MinNormSolution,
    create_min_norm_problem,
)
from hullopt.exact.algorithms.ridge_selection import select_ridge
from hullopt.exact.algorithms.smoothed_newton import SmoothedNewton
from hullopt.exact.numerics.scaling import round_up_to_power_of_two, sample_rows
from hullopt.exact.numerics.tolerances import BOX_GAP_RTOL, COLUMN_GAP_RTOL
from hullopt.exact.operations.closest_pair import describe_overlap, solve_pair
from hullopt.exact.operations.separation.soft_margin import (
    HullPair,
    Hyperplane,
    PairSolution,
    SvmEstimate,
    bisect_solution,
)
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.hulls import Convex
from hullopt.hulls.box import get_box
from hullopt.results import Certificate
from hullopt.tables import Table

_MAX_WORKING_SLACK = 0.02
"""Twice the last smoothing width: rows farther from the margin rarely change their bound."""
_MIN_ENTRIES_FOR_WORKING_SET = 2**19
_MAX_HARD_MARGIN_RATIO = 4


class EuclideanClassPair:
    """Two classes: the first `split` rows of `table`, and the others."""

    def __init__(self, table: Table, split: int, sample_weight: np.ndarray | None = None) -> None:
        self.sample_weight = sample_weight
        self._table, self.sizes = table, (split, len(table.values) - split)
        self._signs = np.repeat(SIGNS, self.sizes)
        self._convex_solution: PairSolution | None = None
        self._is_near_margin: np.ndarray | None = None

    def find_bisector(self, hulls: HullPair) -> Hyperplane:
        """Return the bisector of the closest pair, or raise `NotSeparableError`."""
        solution, midpoint = self.solve(hulls)
        if solution.certificate.lower == 0:
            advice = describe_overlap(solution.certificate, len(midpoint), hulls)
            raise NotSeparableError(advice, midpoint)
        if not any(hull.has_offset for hull in hulls):
            return bisect_solution(hulls, solution, self.sizes)
        # The weighted rows are not the closest points, and are farther apart by the radii.
        assert solution.normal is not None
        radius = sum(hull.split_dilation()[1] for hull in hulls)
        plane = bisect_solution(hulls, solution, self.sizes)
        coefficients = solution.coefficients[plane.support] / (solution.distance + radius)
        return plane._replace(offset=float(solution.normal @ midpoint), coefficients=coefficients)

    def solve(self, hulls: HullPair) -> tuple[PairSolution, np.ndarray]:
        """Return the closest pair of any `hulls`, and its midpoint."""
        split = self.sizes[0]
        pair = solve_pair(
            PointSet(self._table.select_rows(slice(split)), hulls[0]),
            PointSet(self._table.select_rows(slice(split, None)), hulls[1]),
        )
        certificate = replace(pair.certificate, lower=0.0) if pair.intersect else pair.certificate
        coefficients = np.append(pair.weights[0], -pair.weights[1])
        midpoint, normal = pair.points.mean(axis=0), pair.direction
        # Weights that do not sum to one would not cancel a shift of the scores.
        origin = midpoint if all(hull.sums_to_one for hull in hulls) else np.zeros_like(midpoint)
        scores = (self._table.values - origin) @ normal
        solution = PairSolution(
            coefficients, pair.distance, certificate, scores, origin @ normal, normal
        )
        return solution, midpoint

    def estimate_svm(self, costs: np.ndarray, ridge: float | None = None) -> SvmEstimate:
        """Approximate the SVM with ``C = 1 / ridge``, by default chosen by `select_ridge`."""
        n, d = self._table.values.shape
        rows, _, scale = self._normalized
        if not rows.any():
            return SvmEstimate(costs, np.inf, 0)
        if ridge is None and n <= 2 * d and (estimate := self._try_hard_margin()):
            return estimate
        if n < d:
            rows = np.ascontiguousarray(np.linalg.qr(rows.T, mode="r").T)

        selected_ridge, plane = select_ridge(rows, self._signs, self.sample_weight)
        penalty = selected_ridge if ridge is None else ridge / scale**2
        newton = SmoothedNewton(rows, self._signs, costs, penalty, plane)
        newton.run(stop_if_separated=ridge is None)
        if ridge is None and newton.margins.min() > 0:
            return SvmEstimate(1 / (1 + newton.margins), np.inf, 2, prefers_convex=True)
        if rows.size >= _MIN_ENTRIES_FOR_WORKING_SET:
            self._is_near_margin = np.abs(1 - newton.margins) < _MAX_WORKING_SLACK
        norm, score_range = float(np.linalg.norm(plane[:-1])), np.ptp(newton.margins * self._signs)
        return SvmEstimate(costs * newton.fractions, scale / norm if norm else np.inf, score_range)

    def solve_reduced(self, hulls: HullPair, initial_weights: np.ndarray | None) -> PairSolution:
        """Run the active-set method from `initial_weights`; if that is not certified, `solve`."""
        if self._convex_solution and hulls == (Convex(), Convex()):
            return self._convex_solution
        if initial_weights is None:
            return self.solve(hulls)[0]
        rows, center, scale = self._normalized
        boxes = map(get_box, hulls, self.sizes, strict=True)
        groups = [
            Group(n, box.get_bounds(n)[1]) for n, box in zip(self.sizes, boxes, strict=True) if box
        ]
        problem = create_min_norm_problem(rows[None], groups)
        origin = np.zeros((1, rows.shape[1]))
        weights, solution = initial_weights[None], None
        if self._is_near_margin is not None and problem.is_capped:
            weights, normals = _solve_on_working_set(problem, initial_weights, self._is_near_margin)
            solution = certify_weights(problem, origin, weights, normals)
        if solution is None or not _is_certified(solution, problem):
            solution = solve_min_norm(
                problem.with_float32_pricing(), origin, initial_weights=weights
            )
        if not _is_certified(solution, problem):
            return self.solve(hulls)[0]
        (distance, lower, upper), normal = solution.bounds[:, 0].tolist(), solution.direction[0]
        return PairSolution(
            self._signs * solution.weights[0],
            scale * distance,
            Certificate(scale * lower, scale * upper, "active set"),
            scale * self._signs * (rows @ normal),
            center @ normal,
            normal,
        )

    def _try_hard_margin(self) -> SvmEstimate | None:
        """Return the hard-margin SVM, if n <= d or its duals are not far above the default C.

        With at most two rows per column, most labelings are separable.
        """
        solution = self._convex_solution = self.solve((Convex(), Convex()))[0]
        rows, _, scale = self._normalized
        counts = np.ones(len(rows)) if self.sample_weight is None else self.sample_weight
        fractions = counts / counts.sum()
        mean = (self._signs * fractions) @ rows
        variance = (fractions @ np.vecdot(rows, rows) - mean @ mean) / rows.shape[1]
        weights = np.abs(solution.coefficients)
        squared_distance = (solution.certificate.lower / scale) ** 2
        max_weight = (weights / counts).max()
        has_small_duals = 2 * max_weight * variance < _MAX_HARD_MARGIN_RATIO * squared_distance
        if has_small_duals or (len(rows) <= rows.shape[1] and squared_distance > 0):
            return SvmEstimate(weights, solution.distance / 2, 2, prefers_convex=True)
        return None

    @cached_property
    def _normalized(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The rows ``signs * (points - center) / scale``, with a center that ignores outliers."""
        points = self._table.values
        sample = np.sort(sample_rows(points), axis=0)
        center = sample[len(sample) // 2]
        rows = points - center
        scale = float(round_up_to_power_of_two(max(rows.max(), -rows.min())))
        rows[: self.sizes[0]] *= 1 / scale
        rows[self.sizes[0] :] *= -1 / scale
        return rows, center, scale


def _solve_on_working_set(
    problem: MinNormProblem, weights: np.ndarray, is_working: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Optimize some of the (n,) feasible `weights`; return (1, n) weights and their normal.

    Scaling each class's working rows by their total weight gives a problem of the same form.
    """
    rows, (index,) = problem.stack[0], is_working.nonzero()
    classes = problem.row_groups[index]
    totals = np.bincount(classes, weights[index], minlength=2)
    if not totals.all():
        return weights[None], None
    stack, caps = totals[classes, None] * rows[index], problem.caps[index] / totals[classes]
    groups = [Group(int((classes == g).sum()), caps[classes == g]) for g in range(2)]
    subproblem = create_min_norm_problem(stack[None], groups).with_float32_pricing()
    new_weights = np.where(is_working, 0, weights)
    subweights, _, normals, _ = solve_min_norm(
        subproblem, -(new_weights @ rows)[None], initial_weights=weights[None, index]
    )
    new_weights[index] = totals[classes] * subweights[0]
    return new_weights[None], normals


def _is_certified(solution: MinNormSolution, problem: MinNormProblem) -> bool:
    """Return whether the gap meets the tolerances of `solve_pair` without refinement."""
    _, lower, upper = solution.bounds[:, 0].tolist()
    return upper - lower <= min(COLUMN_GAP_RTOL * lower, BOX_GAP_RTOL * problem.radii.item())
