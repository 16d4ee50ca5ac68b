"""L1 and L∞ distances to box hulls, by column generation from the Euclidean solution.

Each linear program is in the step from the current weights, in units of the distance, so a small
distance keeps its digits. The bounds are recomputed from its weights and multipliers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from hullopt.arrays import compute_safe_row_norms
from hullopt.exact.numerics.tolerances import (
    LOCAL_GAP_RTOL,
    MEMBERSHIP_RTOL,
    NORM_PROGRAM_UNIT_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.preprocessing.affine_elimination import AffineElimination
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.norms import DUAL_NORMS, compute_norms
from hullopt.parallel import raise_if_canceled

_HIGHS_OPTIONS = {
    "presolve": False,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}
_MIN_COLUMN_RATIO = 100
_MAX_ROUNDS = 50
_MIN_BATCH_SIZE = 64


class NormSolution(NamedTuple):
    """One target's weights, its (set_count, d) points, and a direction of unit dual norm."""

    weights: list[np.ndarray]
    points: np.ndarray
    direction: np.ndarray
    distance: float
    lower: float
    upper: float


class NormProgram:
    """The distance in `norm` from a query to one set with a box, or between two."""

    def __init__(self, point_sets: Sequence[PointSet], norm: float) -> None:
        self._point_sets, self._norm = point_sets, norm
        d = point_sets[0].points.shape[1]
        self._affine = AffineElimination(point_sets, 1) if any(s.span for s in point_sets) else None
        self._basis = self._affine.row_space.basis if self._affine else np.empty((0, d))
        self._boxed = [g for g, each in enumerate(point_sets) if not each.span]
        bounds = [_get_bounds(point_sets[g]) for g in self._boxed]
        self._lower, self._upper = np.hstack([np.empty((2, 0)), *bounds])
        self._groups = np.repeat(self._boxed, [each.shape[1] for each in bounds]).astype(int)
        summed = [g for g in self._boxed if point_sets[g].sums_to_one]
        self._sum_rows = (self._groups == np.array(summed, int)[:, None]).astype(float)
        self._spreads = np.max([each.typical_spreads for each in point_sets], axis=0)
        self._rtol = compute_inner_product_rtol(d)
        self._batch_size = max(_MIN_BATCH_SIZE, 3 * d)

    def solve(self, start: NormSolution, query: np.ndarray | None) -> NormSolution | None:
        """Improve the Euclidean solution `start`. Return None if the solver fails."""
        best = self._solve_scaled(start, query, np.ones(len(self._spreads)))
        if best and best.upper - best.lower <= LOCAL_GAP_RTOL * best.distance:
            return best
        # The solver's tolerances hide narrow columns, unless the wide ones are scaled down.
        narrowest = self._spreads.min(where=self._spreads > 0, initial=np.inf)
        column_scales = np.maximum(1, self._spreads / max(start.distance, narrowest))
        if column_scales.max() < _MIN_COLUMN_RATIO:
            return best
        solutions = [
            each for each in (best, self._solve_scaled(start, query, column_scales)) if each
        ]
        return min(solutions, key=lambda each: each.upper - each.lower, default=None)

    def _solve_scaled(
        self, start: NormSolution, query: np.ndarray | None, column_scales: np.ndarray
    ) -> NormSolution | None:
        """Solve with the equation of each column divided by its scale, which keeps the optimum."""
        origins, rows, constant, constant_errors = self._recenter(start, query)
        weights = np.concatenate([np.empty(0), *(start.weights[g] for g in self._boxed)])
        coordinates = np.zeros(len(self._basis))
        lengths, unit = compute_safe_row_norms(rows / column_scales), start.distance
        if self._affine is None and np.isfinite(self._upper).all():
            # In the unit of a distant query, every row would be negligible.
            unit = min(unit, max(lengths.max(), NORM_PROGRAM_UNIT_RTOL * unit))
        has_min_length = self._sum_rows.any(axis=0) | (lengths == 0)
        lengths[has_min_length] = np.maximum(lengths[has_min_length], unit)
        is_working = self._select_initial_rows(weights, rows @ start.direction, lengths)

        for _ in range(_MAX_ROUNDS):
            raise_if_canceled()
            residual = constant + weights @ rows + coordinates @ self._basis
            step = self._solve_step(
                weights, rows, unit / lengths, is_working, residual, unit, column_scales
            )
            if step is None:
                return None
            weights, coordinate_step, normal, sum_prices = step
            coordinates += coordinate_step
            costs = rows @ normal - sum_prices @ self._sum_rows
            violations = np.where(costs < 0, weights < self._upper, weights > self._lower)
            violations = np.where(violations & ~is_working, np.abs(costs) / lengths, 0)
            (entering,) = (violations > MEMBERSHIP_RTOL).nonzero()
            if len(entering) == 0:
                break
            is_working[entering[np.argsort(-violations[entering])[: self._batch_size]]] = True

        residual = constant + weights @ rows + coordinates @ self._basis
        magnitudes = np.abs(weights) @ np.abs(rows) + np.abs(coordinates) @ np.abs(self._basis)
        errors = constant_errors + self._rtol * magnitudes
        distance = float(compute_norms(residual, self._norm))
        bounds = []
        for w, prices in (
            (normal, sum_prices),
            self._refine_multipliers(weights, rows, normal, sum_prices),
        ):
            lower = (
                w @ residual - np.abs(w) @ errors + self._bound_decrease(weights, rows, w, prices)
            )
            dual_norm = float(compute_norms(w, DUAL_NORMS[self._norm])) or 1.0
            bounds.append((lower / dual_norm - self._rtol * distance, w / dual_norm))
        # The solver's own normal has exact zeros, so it is kept if it is tight enough.
        is_tight = bounds[0][0] >= bounds[1][0] - MEMBERSHIP_RTOL * distance
        lower, direction = bounds[0 if is_tight else 1]
        upper = distance * (1 + self._rtol) + float(compute_norms(errors, self._norm))
        if self._affine:  # the Euclidean gap includes the error of the affine span
            error = (start.upper - start.lower) * (len(normal) ** 0.5 if self._norm == 1 else 1)
            lower, upper = lower - error, upper + error
        set_weights, points = self._restore(start, origins, rows, weights, coordinates)
        return NormSolution(set_weights, points, direction, distance, min(lower, distance), upper)

    def _recenter(
        self, start: NormSolution, query: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return origins, signed rows about them, and the residual's constant with its errors."""
        origins = start.points * [[each.sums_to_one] for each in self._point_sets]
        rows = [SIGNS[g] * (self._point_sets[g].points - origins[g]) for g in self._boxed]
        constant = origins[0] - (origins[1] if query is None else query)
        errors = self._rtol * np.abs(constant)
        for g, point_set in enumerate(self._point_sets):
            if span := point_set.span:  # the origin is off the hull by its own rounding error
                deviation = origins[g] - span.center - span.unit * span.offset
                constant -= SIGNS[g] * span.row_space.deflate(deviation)
                errors += self._rtol * np.abs(deviation)
        return origins, np.vstack([np.empty((0, len(constant))), *rows]), constant, errors

    def _select_initial_rows(
        self, weights: np.ndarray, scores: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray:
        """Return a mask of the weights between their bounds, and those nearest to leaving one."""
        is_raised = weights > self._lower
        for in_set in self._sum_rows.astype(bool):
            scores[in_set] -= scores.max(where=in_set & is_raised, initial=scores[in_set].min())
        is_working = is_raised & (weights < self._upper)
        is_working[np.argsort(np.abs(scores) / lengths)[: 2 * self._batch_size]] = True
        return is_working

    def _solve_step(
        self,
        weights: np.ndarray,
        rows: np.ndarray,
        scales: np.ndarray,
        is_working: np.ndarray,
        residual: np.ndarray,
        unit: float,
        column_scales: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None:
        """Return new weights, the step in the affine span, the normal and the sums' prices."""
        d, rank, k = len(residual), len(self._basis), np.count_nonzero(is_working)
        scales, limits = scales[is_working], np.c_[self._lower, self._upper][is_working]
        step_limits = (limits - weights[is_working, None]) / scales[:, None]
        sum_rows = self._sum_rows[:, is_working] * scales
        sum_scales = sum_rows.max(axis=1, initial=np.finfo(float).tiny)
        # The residual is the difference of two nonnegative vectors, whose sum bounds the norm.
        basis_scales = 1 / compute_safe_row_norms(self._basis / column_scales)
        columns = [rows[is_working].T * (scales / unit), self._basis.T * basis_scales]
        columns += [-np.eye(d), np.eye(d)]
        A_eq = np.zeros((d + len(sum_rows), k + rank + 2 * d + 1))
        A_eq[:d, :-1] = np.hstack(columns) / column_scales[:, None]
        A_eq[d:, :k] = sum_rows / sum_scales[:, None]
        parts = np.ones((1, d)) if self._norm == 1 else np.eye(d)
        A_ub = np.c_[np.zeros((len(parts), k + rank)), parts, parts, -np.ones(len(parts))]
        free, nonnegative = [[-np.inf, np.inf]] * rank, [[0, np.inf]] * (2 * d + 1)
        result = linprog(
            np.arange(A_eq.shape[1]) == A_eq.shape[1] - 1,
            A_ub,
            np.zeros(len(A_ub)),
            A_eq,
            np.r_[-residual / unit / column_scales, np.zeros(len(sum_rows))],
            np.vstack([step_limits, free + nonnegative]),
            method="highs-ds",
            options=_HIGHS_OPTIONS,
        )
        if result.status != 0:
            return None
        steps, multipliers = result.x[:k], result.eqlin.marginals
        working_weights = weights[is_working] + scales * steps
        for limit, step_limit, sign in zip(limits.T, step_limits.T, SIGNS, strict=True):
            is_on_limit = sign * (steps - step_limit) <= MEMBERSHIP_RTOL * np.abs(steps)
            working_weights[is_on_limit] = limit[is_on_limit]
        weights = weights.copy()
        weights[is_working] = working_weights
        normal = -multipliers[:d] / column_scales
        normal -= normal @ self._basis.T @ self._basis
        coordinate_step = unit * basis_scales * result.x[k : k + rank]
        return weights, coordinate_step, normal, unit * multipliers[d:] / sum_scales

    def _refine_multipliers(
        self, weights: np.ndarray, rows: np.ndarray, normal: np.ndarray, prices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give each weight that could move a cost just beyond rounding, toward its nearer bound.

        Otherwise the error in the cost of a distant row, times the range of its weight, would
        dominate the gap.
        """
        costs, magnitudes = rows @ normal - prices @ self._sum_rows, np.abs(rows) @ np.abs(normal)
        is_basic = np.where(costs < 0, weights < self._upper, weights > self._lower)
        is_basic |= (weights > self._lower) & (weights < self._upper)
        if not is_basic.any():
            return normal, prices
        signs = np.where(weights - self._lower <= self._upper - weights, 1, -1)[is_basic]
        rows, sum_rows = rows[is_basic], self._sum_rows[:, is_basic]
        errors = self._rtol * (magnitudes[is_basic] + np.abs(prices) @ sum_rows)
        changes = 2 * signs * errors - costs[is_basic]
        unit = np.median(compute_safe_row_norms(rows)) or 1.0
        matrix = np.c_[rows - rows @ self._basis.T @ self._basis, -unit * sum_rows.T]
        norms = np.maximum(compute_safe_row_norms(matrix), np.finfo(float).tiny)
        step = np.linalg.lstsq(matrix / norms[:, None], changes / norms)[0]
        return normal + step[: len(normal)], prices + unit * step[len(normal) :]

    def _bound_decrease(
        self, weights: np.ndarray, rows: np.ndarray, normal: np.ndarray, prices: np.ndarray
    ) -> float:
        """Bound from below the change of ``normal @ residual`` over all feasible weights."""
        costs, magnitudes = rows @ normal - prices @ self._sum_rows, np.abs(rows) @ np.abs(normal)
        errors = self._rtol * (magnitudes + np.abs(prices) @ self._sum_rows)
        # Along a ray, as for a support function, a cost within the membership tolerance is zero.
        is_flat = np.isinf(self._upper) & (costs >= -MEMBERSHIP_RTOL * magnitudes)
        can_rise = (costs < errors) & ~is_flat
        decrease = (costs - errors)[can_rise] @ (self._upper - weights)[can_rise]
        decrease += np.maximum(costs + errors, 0) @ (self._lower - weights)
        return float(decrease + prices @ (1 - self._sum_rows @ weights))

    def _restore(
        self,
        start: NormSolution,
        origins: np.ndarray,
        rows: np.ndarray,
        weights: np.ndarray,
        coordinates: np.ndarray,
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the weights and the point of each set."""
        set_weights, points = [], origins.copy()
        for g, point_set in enumerate(self._point_sets):
            if self._affine and point_set.span:
                step = coordinates / self._affine.unit @ self._affine.coefficients[g]
                set_weights.append(start.weights[g] + step)
                points[g] += step @ (point_set.points - point_set.center)
            else:
                set_weights.append(weights[self._groups == g])
                points[g] += SIGNS[g] * set_weights[g] @ rows[self._groups == g]
        return set_weights, points


def _get_bounds(point_set: PointSet) -> np.ndarray:
    """Return the (2, n) bounds on the weights, which are finite if the hull is bounded."""
    box, n = point_set.box, len(point_set.points)
    assert box
    offsets = np.broadcast_to(box.get_offsets(n), n)
    return np.sort([offsets, offsets + box.stretch * box.cap], axis=0)
