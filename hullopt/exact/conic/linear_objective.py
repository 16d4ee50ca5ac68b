"""Maximizing linear functions of the weights, for support functions, outlines and diagnostics."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array, vstack

from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.cone_program import ConeProgram
from hullopt.exact.conic.fallback import Bounds, Outcome, Status, Task, solve_with_fallback
from hullopt.exact.conic.scaled_program import Instance, ScaledProgram
from hullopt.exact.numerics.tolerances import CONIC_FEASIBILITY_TOLERANCE, CONIC_GAP_RTOL


class Maximum(NamedTuple):
    """Bounds on a maximum, which is -inf if infeasible, and the weights if they are certified."""

    status: Status
    lower: float
    upper: float
    weights: np.ndarray | None


class _Point(NamedTuple):
    program: ScaledProgram
    x: np.ndarray


class LinearMaximizer:
    """Maximizes ``scores @ x[columns]`` over the constraints of `program`."""

    def __init__(
        self,
        program: ConeProgram,
        columns: slice | np.ndarray,
        weight_scales: np.ndarray | float = 1.0,
    ) -> None:
        self._unscaled_program, self._columns, self._cache = program, columns, ModelCache()
        self._known_scales = np.zeros(len(program.c))
        self._known_scales[columns] = weight_scales
        self._program = ScaledProgram(program, self._known_scales)

    def rescale(self, weight_scales: np.ndarray) -> LinearMaximizer:
        """Return the same problem for weights of the expected magnitudes `weight_scales`."""
        return LinearMaximizer(self._unscaled_program, self._columns, weight_scales)

    def maximize(
        self, scores: np.ndarray, solver: str | None = None, rtol: float = CONIC_GAP_RTOL
    ) -> Maximum:
        """Bound the maximum to within `rtol` of itself or of the largest scaled score."""
        c = np.zeros(len(self._known_scales))
        c[self._columns] = -scores
        unit = float(np.abs(c * self._known_scales).max()) or 1.0
        outcome = self._minimize(c / unit, solver, rtol)
        scaled_c = c / unit * self._known_scales
        if outcome.status is Status.UNCERTIFIED and self._has_unbounded_ray(scaled_c):
            outcome = Outcome(Status.UNBOUNDED, -np.inf, -np.inf, None, outcome.solver)
        if outcome.status is Status.UNBOUNDED:
            feasibility = self._find_feasible_point()
            if feasibility.status is Status.UNCERTIFIED:
                return Maximum(Status.UNCERTIFIED, -np.inf, np.inf, None)
            if feasibility.status is Status.INFEASIBLE:
                outcome = feasibility
        point = outcome.value
        weights = (point.x * point.program.column_scales)[self._columns] if point else None
        return Maximum(outcome.status, -outcome.upper * unit, -outcome.lower * unit, weights)

    def has_interior(self) -> bool:
        """Return whether some feasible point is strictly inside every nonlinear cone."""
        if (point := self._find_feasible_point().value) is None:
            return False
        program, x = point
        violations = program.cones.compute_violations(program.b - program.A @ x)
        return bool(
            (violations[program.cones.linear_count :] < -CONIC_FEASIBILITY_TOLERANCE / 10).all()
        )

    def _find_feasible_point(self) -> Outcome[_Point]:
        """Minimize zero, for which an interior-point method returns a central point."""
        solve = partial(self._minimize, np.zeros(len(self._known_scales)), None, np.inf)
        return self._cache.get_or_build("feasible point", solve)

    def _has_unbounded_ray(self, c: np.ndarray) -> bool:
        """Search for a ray directly, which solvers miss if the constraints contain a line."""
        program = self._cache.get_or_build("rays", self._build_ray_program)

        def verify_ray(x: np.ndarray, y: np.ndarray) -> Bounds[bool] | None:
            if self._program.is_unbounded_ray(c, x):
                return Bounds(0, 0, 0, True)
            return Bounds(0, 0, 0, False) if -program.b @ y > -CONIC_GAP_RTOL else None

        task = Task(Instance(program, program.b, c), verify_ray)
        return bool(solve_with_fallback(lambda _: [task], None).value)

    def _build_ray_program(self) -> ScaledProgram:
        """Return the recession cone of the scaled constraints, within the unit box."""
        cones, A, k = self._program.cones, self._program.A.tocsr(), len(self._program.c)
        start = cones.linear_count
        A = vstack([A[:start], eye_array(k), -eye_array(k), A[start:]], format="csr")
        b = np.zeros(A.shape[0])
        b[start : start + 2 * k] = 1
        cones = replace(cones, nonnegative_count=cones.nonnegative_count + 2 * k)
        return ScaledProgram(ConeProgram(None, np.zeros(k), A, b, 0 * b, cones, {}), np.ones(k))

    def _minimize(self, c: np.ndarray, solver: str | None, rtol: float) -> Outcome[_Point]:
        def generate_tasks(_: str) -> Iterator[Task[_Point]]:
            yield _make_task(self._program, c, rtol, 1)
            # A hull may take high powers of weights that are all near 1 / n.
            n = int(np.count_nonzero(self._known_scales))
            build = partial(ScaledProgram, self._unscaled_program, self._known_scales / n)
            yield _make_task(self._cache.get_or_build("uniform", build), c, rtol, n)

        return solve_with_fallback(generate_tasks, solver)


def _make_task(program: ScaledProgram, c: np.ndarray, rtol: float, min_norm: int) -> Task[_Point]:
    """Return the task of minimizing ``c @ x``, where the scaled weights sum to about `min_norm`."""
    instance = Instance(program, program.b, c * program.column_scales)

    def compute_bounds(x: np.ndarray, y: np.ndarray) -> Bounds[_Point] | None:
        if (check := program.check_primal(program.b, x, y)) is None:
            return None
        value, dual_error = instance.c @ x, program.compute_dual_error(instance, x, y, min_norm)
        tolerance = rtol * max(1, abs(value))
        # With a large residual the multipliers bound nothing: the problem may be unbounded.
        lower = min(value, -program.b @ y) - dual_error if dual_error <= tolerance else -np.inf
        return Bounds(lower, value + check.objective_error, tolerance, _Point(program, x))

    return Task(instance, compute_bounds)
