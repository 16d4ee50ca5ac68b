r"""Certified projections on a polyhedron ``W x <= h`` whose rows have norms near one.

Relative to a query, with slacks :math:`s = h - W q`, the projection is the shortest step :math:`z`
with :math:`W z \le s`. Any such step bounds the distance from above, and any multipliers
:math:`\lambda \ge 0` bound it from below, by :math:`-\lambda \cdot s / \|W^\top \lambda\|`.

The set may have no interior, so a step is feasible up to rounding errors in each entry of `W` and
`h`, and both bounds allow for those errors times the multipliers. Products are taken one query at a
time, so that no result depends on its batch.
"""

from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS, compute_row_norms
from hullopt.exact.algorithms.dual_active_set import (
    DualSolution,
    compute_slack_errors,
    project_on_halfspaces,
)
from hullopt.exact.algorithms.least_distance import solve_least_distance
from hullopt.exact.conic.polyhedron import PolyhedronProblem
from hullopt.exact.numerics.tolerances import HALFSPACE_FEASIBILITY_RTOL, ITERATIVE_GAP_RTOL
from hullopt.exact.solution import make_certification_error

_MAX_ERROR_AMPLIFICATION = 1e4
"""Multipliers that amplify the slacks' rounding errors by more may be those of opposite rows, which
prove nothing. Extended precision then decides."""
_MAX_SLACK_RATIO = 1e100
"""Slacks are clipped to this multiple of the largest violation, so that no product overflows."""
_EXTENDED_METHOD = "dual active set"


class PolyhedronSolution(NamedTuple):
    """The projections of m queries on K inequalities.

    Attributes
    ----------
    bounds : ndarray of shape (3, m)
        The distance, its lower bound and its upper bound.
    nearest : ndarray of shape (m, d)
    multipliers : ndarray of shape (m, K)
    is_certified : ndarray of bool, of shape (m,)
    methods : list of str
    """

    bounds: np.ndarray
    nearest: np.ndarray
    multipliers: np.ndarray
    is_certified: np.ndarray
    methods: list[str]


def project_on_polyhedron(
    queries: np.ndarray, W: np.ndarray, h: np.ndarray, model: PolyhedronProblem | None
) -> PolyhedronSolution:
    """Return certified projections on a non-empty polyhedron."""
    solution = project_in_float64(queries, W, h, model)
    for i in np.flatnonzero(~solution.is_certified).tolist():
        query, initial_rows = queries[i], np.flatnonzero(solution.multipliers[i])
        dual = project_in_extended_precision(query, W, h, initial_rows)
        slacks, errors = h - W @ query, compute_slack_errors(query, W, h)
        step = dual.point - query
        unit = max(np.abs(step).max(), -slacks.min())
        errors += EPS * np.abs(W) @ np.abs(dual.point)
        slacks, errors, step = (_rescale(each, unit) for each in (slacks, errors, step))
        bounds, is_certified = _compute_bounds(
            W, slacks, errors, step, dual.multipliers / unit, np.inf
        )
        if dual.is_ray or not is_certified:
            remedy = "The inequalities are nearly inconsistent; increase their offsets."
            raise make_certification_error(
                "distance", unit * bounds[1], unit * bounds[2], remedy, i
            )
        solution.bounds[:, i], solution.is_certified[i] = unit * bounds, True
        solution.nearest[i], solution.multipliers[i] = dual.point, dual.multipliers
        solution.methods.append(_EXTENDED_METHOD)
    return solution


def project_in_extended_precision(
    query: np.ndarray, W: np.ndarray, h: np.ndarray, initial_rows: np.ndarray
) -> DualSolution:
    """Project one query on a polyhedron that is non-empty up to the rounding errors in `h`."""
    dual = project_on_halfspaces(W, h, query, initial_rows)
    if not dual.is_ray:
        return dual
    relaxed = h + compute_slack_errors(np.abs(query) + np.abs(dual.point), W, h)
    return project_on_halfspaces(W, relaxed, query, initial_rows)


def project_in_float64(
    queries: np.ndarray, W: np.ndarray, h: np.ndarray, model: PolyhedronProblem | None
) -> PolyhedronSolution:
    """Project by the compiled method, starting from the multipliers of `model` if it is given."""
    slacks, errors = h - np.matvec(W, queries), compute_slack_errors(queries, W, h)
    is_certified = (slacks >= -errors).all(axis=1)
    bounds, steps = np.zeros((3, len(queries))), np.zeros(queries.shape)
    bounds[2] = 2 * np.maximum(0, (errors - slacks).max(axis=1))
    multipliers, methods = np.zeros(slacks.shape), []
    units = -slacks.min(axis=1, keepdims=True)
    # The second pass has steps of norm one, and gives a set without an interior a thin one.
    for relaxation in (0, 1):
        if len(index := np.flatnonzero(~is_certified)) == 0:
            break
        unit, initial = units[index], None
        unit_slacks, unit_errors = _rescale(slacks[index], unit), _rescale(errors[index], unit)
        if model and not relaxation:
            initial, solvers = model.estimate_multipliers(unit_slacks)
            methods += [f"{solver} + active set" for solver in solvers]
        z, y = solve_least_distance(W, unit_slacks + relaxation * unit_errors, initial)
        unit_bounds, is_certified[index] = _compute_bounds(
            W, unit_slacks, unit_errors, z, y, _MAX_ERROR_AMPLIFICATION
        )
        bounds[:, index], steps[index], multipliers[index] = (
            unit_bounds * unit.T,
            z * unit,
            y * unit,
        )
        units[index] *= np.maximum(1, compute_row_norms(z))[:, None]
    nearest = queries + steps
    nearest[np.abs(nearest) < 8 * EPS * np.abs(steps)] = 0
    return PolyhedronSolution(bounds, nearest, multipliers, is_certified, methods or ["active set"])


def _rescale(values: np.ndarray, unit: np.ndarray | float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.minimum(values / unit, _MAX_SLACK_RATIO)


def _compute_bounds(
    W: np.ndarray,
    slacks: np.ndarray,
    errors: np.ndarray,
    steps: np.ndarray,
    multipliers: np.ndarray,
    max_amplification: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances with their two bounds, and whether those are close enough."""
    magnitudes, step_norms = np.abs(W), compute_row_norms(steps)
    rtol, term_sums = (np.sqrt(W.shape[1]) + 2) * EPS, np.matvec(magnitudes, np.abs(steps))
    errors = errors + 2 * rtol * term_sums
    violations = np.matvec(W, steps) - slacks
    is_feasible = np.all(violations <= 4 * errors + HALFSPACE_FEASIBILITY_RTOL * term_sums, axis=-1)

    # Of the normals within rounding error, take the one nearest the step. Otherwise cancellation
    # in a column of small range would dominate the norm.
    normals, normal_errors = np.vecmat(multipliers, W), rtol * np.vecmat(multipliers, magnitudes)
    norms = compute_row_norms(np.clip(-steps, normals - normal_errors, normals + normal_errors))
    multipliers = multipliers / np.where(norms > 0, norms, np.inf)[..., None]
    distance_errors = np.vecdot(multipliers, errors)
    lower = np.maximum(0, -np.vecdot(multipliers, slacks) - distance_errors)
    upper = step_norms + distance_errors + np.vecdot(multipliers, np.maximum(violations, 0))
    upper = np.maximum(lower, np.where(is_feasible, upper, np.inf))

    max_errors = errors.max(axis=-1, where=multipliers > 0, initial=np.finfo(float).tiny)
    allowance = 8 * np.minimum(distance_errors, max_amplification * max_errors)
    is_certified = upper - lower <= ITERATIVE_GAP_RTOL * lower + allowance
    distances = step_norms + np.vecdot(multipliers, violations)  # exact to first order in the step
    return np.array([np.clip(distances, lower, upper), lower, upper]), is_certified
