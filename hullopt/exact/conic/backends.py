"""Solving an instance of a cone program: directly by Clarabel, or through CVXPY by any solver."""

import threading
from functools import partial
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from scipy.sparse import csc_array, triu

from hullopt.exact.conic.cones import Cones, make_triangle_map
from hullopt.exact.conic.interrupts import watch_clarabel_interrupts
from hullopt.exact.conic.scaled_program import Instance, ScaledProgram
from hullopt.exact.conic.solvers import is_supported, run_solver

_MIN_ENTRIES_FOR_CALLBACK = 2000
"""A program with fewer nonzero coefficients is solved in milliseconds."""

type Iterate = tuple[np.ndarray, np.ndarray]
"""The scaled variables and multipliers at which a solver stopped. They may be a ray, or NaN."""


def get_backend(program: ScaledProgram, solver: str) -> ClarabelBackend | CvxpyBackend | None:
    """Return the thread-safe model of `program` for `solver`, or None if it lacks a cone."""
    return program.cache.get_or_build(solver, partial(_build_backend, program, solver))


def _build_backend(program: ScaledProgram, solver: str) -> ClarabelBackend | CvxpyBackend | None:
    if solver == "CLARABEL":
        return ClarabelBackend(program)
    backend = CvxpyBackend(program, solver)
    return backend if is_supported(backend.problem, solver) else None


class ClarabelBackend:
    """Calls Clarabel on the arrays, which avoids CVXPY's overhead of a millisecond per solve.

    A solver is used by one thread at a time and with fixed options. It keeps the symbolic
    factorization between solves, but not the iterates.
    """

    def __init__(self, program: ScaledProgram) -> None:
        cones, column_count = program.cones, len(program.c)
        self._P = csc_array((column_count,) * 2 if program.P is None else triu(program.P))
        self._idle_solvers: dict[tuple, list[Any]] = {}
        self._cones = [
            clarabel.ZeroConeT(cones.zero_count),
            clarabel.NonnegativeConeT(cones.nonnegative_count),
            *map(clarabel.SecondOrderConeT, cones.second_order_sizes),
            *map(clarabel.PSDTriangleConeT, cones.semidefinite_orders),
            *(clarabel.ExponentialConeT() for _ in range(cones.exponential_count)),
            *map(clarabel.PowerConeT, cones.power_exponents),
            *(clarabel.GenPowerConeT(each, 1) for each in cones.general_power_exponents),
        ]

    def solve(self, instance: Instance, options: dict[str, Any]) -> Iterate | None:
        """Return the last iterate, or None if Clarabel raised."""
        idle_solvers = self._idle_solvers.setdefault(tuple(options.items()), [])
        try:
            try:
                solver = idle_solvers.pop()
            except IndexError:
                solver = self._create_solver(instance, options)
            # A quadratic objective is equilibrated at setup, so its solver suits only one instance.
            is_reusable = instance.program.P is None and solver.is_data_update_allowed()
            if is_reusable:  # also when it is new, so that both cases round in the same way
                solver.update(q=instance.c.tolist(), b=instance.b.tolist())
            is_large = instance.program.A.nnz >= _MIN_ENTRIES_FOR_CALLBACK
            interrupts = watch_clarabel_interrupts(solver) if is_large else []
            solution = solver.solve()
        except KeyboardInterrupt, SystemExit:
            raise
        except BaseException:  # a Rust panic is not an Exception
            return None
        if interrupts:
            raise interrupts[0]
        iterate = np.array(solution.x), np.array(solution.z)
        if is_reusable and str(solution.status) == "Solved":  # a failure can leave NaN behind
            idle_solvers.append(solver)
        return iterate

    def _create_solver(self, instance: Instance, options: dict[str, Any]) -> Any:
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        for name, value in options.items():
            setattr(settings, name, value)
        P, A = instance.curvature * self._P, instance.program.A
        return clarabel.DefaultSolver(P, instance.c, A, instance.b, self._cones, settings)


class CvxpyBackend:
    """The program as a CVXPY problem with parameters, which one thread solves at a time."""

    def __init__(self, program: ScaledProgram, solver: str) -> None:
        self._solver, self._lock = solver, threading.Lock()
        self._b, self._c = (cp.Parameter(len(v), value=v) for v in (program.b, program.c))
        self._curvature = cp.Parameter(nonneg=True, value=1)
        self._x = x = cp.Variable(len(program.c))
        objective = self._c @ x
        if program.P is not None:  # diagonal, since every objective is a sum of squares
            (columns,) = program.P.diagonal().nonzero()
            roots = np.sqrt(program.P.diagonal()[columns] / 2)
            objective += self._curvature * cp.sum_squares(cp.multiply(roots, x[columns]))

        cones, A = program.cones, program.A.tocsr()
        equalities, inequalities = (
            slice(cones.zero_count),
            slice(cones.zero_count, cones.linear_count),
        )
        self._rows: list[cp.Constraint] = []
        if cones.zero_count:
            self._rows.append(A[equalities] @ x == self._b[equalities])
        if cones.nonnegative_count:
            self._rows.append(A[inequalities] @ x <= self._b[inequalities])
        in_cones: list[cp.Constraint] = []
        if (start := cones.linear_count) < len(program.b):
            # With slack variables, one equality holds the multipliers of all nonlinear cones.
            slacks = cp.Variable(len(program.b) - start)
            self._rows.append(A[start:] @ x + slacks == self._b[start:])
            in_cones = _constrain_slacks(cp.hstack([np.zeros(start), slacks]), cones)
        self.problem = cp.Problem(cp.Minimize(objective), self._rows + in_cones)

    def solve(self, instance: Instance, options: dict[str, Any]) -> Iterate | None:
        """Return the solution, or None if there is none. Rays are left to Clarabel."""
        with self._lock:
            self._b.value, self._c.value = instance.b, instance.c
            self._curvature.value = instance.curvature
            if run_solver(self.problem, self._solver, options) not in cp.settings.SOLUTION_PRESENT:
                return None
            multipliers = [np.array(each.dual_value, float).ravel() for each in self._rows]
            y = np.concatenate(multipliers)
            return (np.array(self._x.value), y) if y.shape == instance.b.shape else None


def _constrain_slacks(slacks: cp.Expression, cones: Cones) -> list[cp.Constraint]:
    """Return the nonlinear constraints of `cones` on `slacks`."""
    constraints: list[cp.Constraint] = []
    sizes = np.array(cones.second_order_sizes)
    for size in np.unique(sizes):
        starts = cones.second_order_starts[sizes == size]
        if size == 1:
            constraints.append(slacks[starts] >= 0)
        else:
            constraints.append(cp.SOC(slacks[starts], slacks[starts + np.arange(1, size)[:, None]]))
    for order, rows in zip(cones.semidefinite_orders, cones.semidefinite_rows, strict=True):
        entries = make_triangle_map(order) @ slacks[rows]
        constraints.append(cp.reshape(entries, (order, order), order="C") >> 0)
    if cones.exponential_count:
        constraints.append(cp.ExpCone(*(slacks[index] for index in cones.exponential_rows.T)))
    for index, exponents in cones.power_groups:
        constraints.append(cp.PowConeND(slacks[index[:, :-1].T], slacks[index[:, -1]], exponents.T))
    return constraints
