"""The installed solvers, their options, and one run of a solver on a CVXPY problem."""

from functools import cache, partial
from typing import Any

import cvxpy as cp

from hullopt.errors import SolverError
from hullopt.exact.conic.interrupts import call_interruptibly


def _make_ecos_options(tolerance: float, reduced_tolerance: float) -> dict[str, float]:
    # ECOS reports an interrupted run as nearly optimal if it meets the reduced tolerances.
    names = ("abstol", "reltol", "feastol")
    return dict.fromkeys(names, tolerance) | {f"{name}_inacc": reduced_tolerance for name in names}


FAST_OPTIONS: dict[str, dict[str, Any]] = {
    # Iterative refinement of the linear systems takes up to half the time, and is rarely needed.
    "CLARABEL": dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-9)
    | dict.fromkeys(("iterative_refinement_abstol", "iterative_refinement_reltol"), 1e-10)
    | {"iterative_refinement_max_iter": 1},
}
STRICT_OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10},
    "ECOS": _make_ecos_options(1e-10, 1e-10),
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9, "polishing": True, "max_iter": 20_000},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000},
}
RELAXED_OPTIONS: dict[str, dict[str, Any]] = {
    # With the default regularization, Clarabel fails on free weights.
    "CLARABEL": {"static_regularization_constant": 1e-7},
    "ECOS": _make_ecos_options(1e-8, 1e-7),
    "OSQP": {"eps_abs": 1e-6, "eps_rel": 1e-6, "polishing": True, "max_iter": 4000},
    "SCS": {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iters": 4000},
}


def check_solver(solver: object) -> str | None:
    """Return CVXPY's name for `solver`, or raise if it is not installed."""
    if solver is None:
        return None
    name = str(solver).upper()
    if name not in list_installed_solvers():
        remedy = "install it, as CVXPY's documentation describes"
        if name.startswith("ECOS"):
            remedy = "run `pip install ecos` (which needs a C compiler)"
        raise SolverError(
            f"The solver {solver!r} is not installed; {remedy}, or use one of "
            f"{', '.join(list_installed_solvers())}."
        )
    return name


@cache
def list_installed_solvers() -> list[str]:
    """List the solvers once, since CVXPY tries to import every one that it supports."""
    return cp.installed_solvers()


def is_supported(problem: cp.Problem, solver: str) -> bool:
    """Compile `problem` for `solver`, and return whether the solver has all its cones."""
    try:
        problem.get_problem_data(solver)
    except cp.SolverError:
        return False
    return True


def make_unsupported_error(solver: str) -> SolverError:
    """Return the error for a solver that supports no formulation of a problem."""
    return SolverError(f"{solver} lacks a cone that this model needs; use solver='CLARABEL'.")


def run_solver(problem: cp.Problem, solver: str, options: dict[str, Any]) -> str:
    """Solve `problem` without a warm start and return the status, also if the solver raised.

    These are the steps of `Problem.solve`, which would warn about inaccurate solutions and report
    Ctrl-C as a solver error.
    """
    options = dict(options)
    try:
        data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
        solve = partial(chain.solve_via_data, problem, data, solver_opts=options)
        solution = chain.invert(call_interruptibly(solve, solver), inverse)
    except Exception:  # each solver has its own exception types
        return cp.SOLVER_ERROR
    if solution.status in (*cp.settings.SOLUTION_PRESENT, *cp.settings.INF_OR_UNB):
        problem.unpack(solution)
    return solution.status
