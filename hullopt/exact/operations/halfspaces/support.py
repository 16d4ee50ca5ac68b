"""The support function of a polyhedron ``W x <= h`` whose rows have norms near one.

The projection of a point that is far enough along a direction lies on the optimal face. There the
direction is either a non-negative combination of the active rows, whose coefficients solve the
dual linear program, or it has a residual along which the polyhedron is unbounded.
"""

import numpy as np

from hullopt.arrays import compute_safe_row_norms, normalize_rows
from hullopt.errors import renumber_failed_row
from hullopt.exact.algorithms.dual_active_set import (
    compute_slack_errors,
    find_conic_combination,
    is_combination,
    project_on_halfspaces,
)
from hullopt.exact.conic.polyhedron import PolyhedronProblem
from hullopt.exact.numerics.tolerances import COMBINATION_RTOL, HALFSPACE_FEASIBILITY_RTOL
from hullopt.exact.operations.halfspaces.projection import project_in_float64
from hullopt.exact.solution import make_certification_error

_STEP_SIZE_GROWTH = 1e6
_MAX_ITERATIONS = 12


def maximize_over_polyhedron(
    directions: np.ndarray,
    W: np.ndarray,
    h: np.ndarray,
    feasible_point: np.ndarray,
    model: PolyhedronProblem | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m,) certified maxima, and (m, d) points that attain the finite ones."""
    exponents = np.frexp(compute_safe_row_norms(directions))[1]
    directions = np.ldexp(directions, -exponents[:, None])
    slacks = h - W @ feasible_point
    slacks = slacks[slacks > compute_slack_errors(feasible_point, W, h)]
    size = np.quantile(slacks, 0.5, method="lower") if len(slacks) else 0.0
    step_size = _STEP_SIZE_GROWTH * float(size or np.abs(feasible_point).max() or 1)
    estimate = project_in_float64(feasible_point + step_size * directions, W, h, model)
    values, points = np.empty(len(directions)), np.empty(directions.shape)
    for i, direction in enumerate(directions):
        initial_rows = np.flatnonzero(estimate.multipliers[i])
        with renumber_failed_row(range(i, i + 1)):
            values[i], points[i] = _maximize(
                direction, W, h, feasible_point, step_size, initial_rows
            )
    return np.ldexp(values, exponents), points


def _maximize(
    direction: np.ndarray,
    W: np.ndarray,
    h: np.ndarray,
    start: np.ndarray,
    step_size: float,
    initial_rows: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Increase `step_size` until multipliers and a point prove a maximum, or a ray infinity."""
    offsets = h
    for _ in range(_MAX_ITERATIONS):
        dual = project_on_halfspaces(W, offsets, start, initial_rows, direction, step_size)
        if dual.is_ray:  # rounding errors in `h` have made a set without an interior empty
            offsets = offsets + compute_slack_errors(np.abs(start) + np.abs(dual.point), W, h)
            continue
        errors = COMBINATION_RTOL * (np.abs(W) @ np.abs(dual.point) + np.abs(h))
        violations = W @ dual.point - offsets
        coefficients = _refine_coefficients(dual.coefficients, W, direction)
        multipliers = find_conic_combination(coefficients, W, direction)
        if multipliers is not None:
            if np.all(violations <= errors) and multipliers @ (violations + errors) >= 0:
                return float(multipliers @ h), dual.point
        elif not is_combination(coefficients, W, direction) and _is_ray(
            dual.residual, W, direction
        ):
            return np.inf, dual.point
        initial_rows = np.flatnonzero(dual.multipliers)
        step_size *= _STEP_SIZE_GROWTH
    remedy = "Rescale the columns, or remove nearly parallel inequalities."
    raise make_certification_error("support function", -np.inf, np.inf, remedy, 0)


def _refine_coefficients(coefficients: np.ndarray, W: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Fit `vector` with equal relative errors in all columns, unless it fits already."""
    if is_combination(coefficients, W, vector):
        return coefficients
    is_active, refined = coefficients != 0, coefficients.copy()
    terms = coefficients[is_active, None] * W[is_active]
    scales = np.maximum(np.abs(terms).sum(axis=0) + np.abs(vector), np.finfo(float).tiny)
    residual = (vector - terms.sum(axis=0)) / scales
    refined[is_active] *= 1 + np.linalg.lstsq((terms / scales).T, residual)[0]
    return refined


def _is_ray(ray: np.ndarray, W: np.ndarray, direction: np.ndarray) -> bool:
    """Return whether `direction` increases along `ray` by more than rounding, and no row does."""
    ray = normalize_rows(ray)
    is_increasing = direction @ ray > COMBINATION_RTOL * np.abs(direction) @ np.abs(ray)
    return bool(
        is_increasing and np.all(W @ ray <= HALFSPACE_FEASIBILITY_RTOL * np.abs(W) @ np.abs(ray))
    )
