"""Checking given weights against a hull's own constraints, and the sums that those allow."""

import threading
from functools import partial

import cvxpy as cp
import numpy as np
from scipy.sparse import eye_array

from hullopt.arrays import EPS, split_into_blocks
from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.cone_program import compile_program
from hullopt.exact.conic.fallback import Bounds, Status, Task, solve_with_fallback
from hullopt.exact.conic.linear_objective import LinearMaximizer
from hullopt.exact.conic.normalized_hull import NormalizedHull
from hullopt.exact.conic.scaled_program import Instance, ScaledProgram
from hullopt.exact.numerics.tolerances import CONIC_FEASIBILITY_TOLERANCE, WEIGHT_RTOL
from hullopt.exact.preprocessing.point_set import PointSet, compute_common_scale


class WeightChecker:
    """Checks batches of weights against the hull of `point_set`. It is thread-safe and picklable.

    Linear constraints cost one sparse product per batch, and other inequalities one evaluation per
    row. Only explicit cones and auxiliary variables need a solver, once per row.
    """

    def __init__(self, point_set: PointSet) -> None:
        self._point_set, self._cache = point_set, ModelCache()

    def check_weights(self, weights: np.ndarray, rtol: float = WEIGHT_RTOL) -> np.ndarray:
        """Return whether each row of the (m, n) `weights` is feasible, its sum included."""
        build = partial(_SplitConstraints, self._point_set)
        return self._cache.get_or_build("constraints", build).check_weights(weights, rtol)


def compute_sum_range(point_set: PointSet) -> tuple[float, float]:
    """Bound the sum that the hull's own constraints allow; ``(inf, -inf)`` if infeasible."""
    hull = NormalizedHull(point_set, compute_common_scale([point_set]))
    weights, total = cp.Variable(len(hull.points)), cp.Variable()
    constraints = [*hull.create_constraints(weights), cp.sum(weights) == total]
    program = compile_program(cp.Problem(cp.Minimize(0), constraints), hull)
    maximizer, ones = LinearMaximizer(program, program.get_columns(weights)), np.ones(weights.size)
    return -maximizer.maximize(-ones).upper, maximizer.maximize(ones).upper


class _SplitConstraints:
    """A hull's constraints, grouped by the cheapest way to evaluate them."""

    def __init__(self, point_set: PointSet) -> None:
        hull = NormalizedHull(point_set, compute_common_scale([point_set]))
        self._weights = weights = cp.Variable(len(hull.points))
        linear: list[cp.Constraint] = [cp.sum(weights) == 1] if hull.sums_to_one else []
        self._nonlinear: list[cp.Constraint] = []
        implicit = []
        for constraint in hull.create_constraints(weights):
            is_explicit = all(variable is weights for variable in constraint.variables())
            is_comparison = isinstance(
                constraint, cp.constraints.Inequality | cp.constraints.Equality
            )
            if not (is_explicit and is_comparison):
                implicit.append(constraint)
            elif constraint.expr.is_affine():
                linear.append(constraint)
            else:
                self._nonlinear.append(constraint)

        self._domain: list[cp.Constraint] = []
        for bound in (bound for each in self._nonlinear for bound in each.expr.domain):
            if bound.variables():
                is_linear = isinstance(bound, cp.constraints.Inequality) and bound.expr.is_affine()
                (linear if is_linear else self._domain).append(bound)

        self._linear = None
        if linear:
            problem = cp.Problem(cp.Minimize(cp.sum(weights)), linear)
            self._linear = compile_program(problem, hull)
            if hull.sums_to_one:
                self._linear = self._linear.center_rows(slice(0, weights.size), 4 * EPS)
            self._magnitudes = abs(self._linear.A)
            self._min_entries = self._magnitudes.min(axis=1, explicit=True).toarray()[:, None]
        self._lock = threading.Lock()
        self._uniform_values = self._evaluate_nonlinear(np.ones((1, weights.size)) / weights.size)
        self._implicit = _ImplicitConstraints(weights, implicit, hull) if implicit else None

    def check_weights(self, weights: np.ndarray, rtol: float) -> np.ndarray:
        is_feasible = np.isfinite(weights).all(axis=1)
        if self._linear:
            (rows,) = is_feasible.nonzero()
            for block in split_into_blocks(len(rows), len(self._linear.b)):
                is_feasible[rows[block]] = self._check_linear(weights[rows[block]], rtol)
        if self._nonlinear:
            (rows,) = is_feasible.nonzero()
            for block in split_into_blocks(len(rows), max(each.size for each in self._nonlinear)):
                is_feasible[rows[block]] = self._check_nonlinear(weights[rows[block]], rtol)
        if self._implicit:
            for row in np.flatnonzero(is_feasible):
                is_feasible[row] = self._implicit.check_weights(weights[row], rtol)
        return is_feasible

    def _check_linear(self, weights: np.ndarray, rtol: float) -> np.ndarray:
        assert self._linear
        program, columns = self._linear, np.ascontiguousarray(weights.T)
        violations = program.A @ columns - program.b[:, None]
        equalities = violations[: program.cones.zero_count]
        np.abs(equalities, out=equalities)
        # Each weight may be wrong by `rtol` of itself, and one of them by `rtol` of the mean.
        term_sums = self._magnitudes @ np.abs(columns)
        term_sums += self._min_entries / len(columns)
        tolerances = rtol * term_sums + program.b_errors[:, None]
        return (violations <= tolerances).all(axis=0)

    @np.errstate(all="ignore")
    def _check_nonlinear(self, weights: np.ndarray, rtol: float) -> np.ndarray:
        is_feasible = np.array([self._is_in_domain(row, rtol) for row in weights])
        for (left, right), (uniform_left, uniform_right) in zip(
            self._evaluate_nonlinear(weights), self._uniform_values, strict=True
        ):
            violations = left - right
            # Both sides can be zero on the boundary, as in ``norm(weights) - radius <= 0``.
            changes = np.nan_to_num(violations - (uniform_left - uniform_right), posinf=0, neginf=0)
            sizes = np.nan_to_num(np.abs(left) + np.abs(right), posinf=0) + np.abs(changes)
            is_feasible &= (violations <= rtol * sizes).all(axis=1)
        return is_feasible

    @np.errstate(all="ignore")
    def _evaluate_nonlinear(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return the (2, m, size) sides of each nonlinear inequality for the (m, n) `weights`."""
        sides = [np.empty((2, len(weights), *each.shape)) for each in self._nonlinear]
        with self._lock:
            for i, row in enumerate(weights):
                self._weights.save_value(row)  # assigning `value` would validate it again
                for values, constraint in zip(sides, self._nonlinear, strict=True):
                    values[0, i, ...], values[1, i, ...] = (side.value for side in constraint.args)
        return [values.reshape(2, len(weights), -1) for values in sides]

    def _is_in_domain(self, weights: np.ndarray, rtol: float) -> bool:
        """Check the implicit domains of atoms, such as `inv_pos`, that have values outside them."""
        if not self._domain:
            return True
        with self._lock:
            self._weights.value = weights
            return all(np.max(each.violation()) <= rtol / len(weights) for each in self._domain)


class _ImplicitConstraints:
    """Constraints that are checked by projecting the weights onto them."""

    def __init__(
        self, weights: cp.Variable, constraints: list[cp.Constraint], hull: NormalizedHull
    ) -> None:
        step = cp.Variable(weights.size)
        problem = cp.Problem(cp.Minimize(cp.norm(step)), [weights - step == 0, *constraints])
        program = compile_program(problem, hull)
        self._columns, step_columns = program.get_columns(weights), program.get_columns(step)
        selector = eye_array(len(program.c), format="csr")
        program = program.replace_equalities(
            step_columns, selector[self._columns] - selector[step_columns]
        )
        known_scales = np.zeros(len(program.c))
        known_scales[self._columns] = known_scales[step_columns] = 1
        self._program = ScaledProgram(program, known_scales)

    def check_weights(self, weights: np.ndarray, rtol: float) -> bool:
        program, b = self._program, self._program.b.copy()
        b[: len(weights)] = weights
        tolerance = max(rtol, CONIC_FEASIBILITY_TOLERANCE) * max(1, np.abs(weights).max())

        def compute_bounds(x: np.ndarray, y: np.ndarray) -> Bounds[None] | None:
            if (check := program.check_primal(b, x, y)) is None:
                return None
            upper = float(np.linalg.norm(x[self._columns] - weights)) + check.objective_error
            return Bounds(min(upper, -b @ y), upper, tolerance / 2, None)

        task = Task(Instance(program, b, program.c), compute_bounds)
        outcome = solve_with_fallback(lambda _: [task], None)
        return outcome.status is Status.CERTIFIED and outcome.upper <= tolerance
