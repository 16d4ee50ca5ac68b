"""The dual of the minimum-volume ellipsoid, by an interior-point method on working sets.

For (n, p) rows y of full column rank, it maximizes ``log det M - Σ u`` over weights u ≥ 0, where
``M = Σ u y yᵀ``. The *leverage* of a row is ``yᵀ M⁻¹ y``. At the optimum every leverage is at most
one, and it equals one for rows with weight.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, qr

from hullopt.exact.numerics.tolerances import (
    COARSE_COMPLEMENTARITY_TOLERANCE,
    COMPLEMENTARITY_TOLERANCE,
)

_RESIDUAL_PER_COMPLEMENTARITY = 1e3
"""The accepted error of ``leverage + slack = 1``, as a multiple of either tolerance."""
_HESSIAN_REGULARIZATION = 1e-12
"""Above the rounding error of a Hessian with unit diagonal, which repeated rows make singular."""
_INTERIOR_SLACK = 1e-3
"""A row with more slack has a weight below 1e-12, which is set to zero."""
_MAX_ITER = 100
_MAX_PRUNING_ITER = 25  # later iterations only add rows, so they cannot cycle
_MAX_NEWTON_STEPS = 60
_MIN_ENTERING_COUNT = 64
_SAMPLE_SIZE_PER_RANK = 64
_REFINEMENT_STEPS = 2

type _Solver = Callable[[np.ndarray], np.ndarray]


def solve_ellipsoid_dual(rows: np.ndarray, tol: float) -> np.ndarray:
    """Return (n,) weights that sum to one, without certifying them.

    The columns of the (n, p) `rows` are orthonormal. It stops once no leverage exceeds ``1 + tol``.
    """
    n, p = rows.shape
    leverages = np.vecdot(rows, rows)
    working_set = np.argsort(-leverages)[: 4 * p + _MIN_ENTERING_COUNT]
    is_coarse = len(working_set) < n
    if is_coarse:
        working_set = np.union1d(working_set, qr(rows.T, mode="r", pivoting=True)[1][:p])
    for iteration in range(_MAX_ITER):
        tolerance = COARSE_COMPLEMENTARITY_TOLERANCE if is_coarse else COMPLEMENTARITY_TOLERANCE
        solved_set, solved_weights = working_set, _follow_central_path(rows[working_set], tolerance)
        whitened = rows @ compute_whitening(rows[solved_set], solved_weights)
        leverages = np.vecdot(whitened, whitened)
        is_violating = leverages > 1 + tol
        is_violating[solved_set] = False
        (violating,) = is_violating.nonzero()
        if len(violating) == 0 and not is_coarse:
            break
        if iteration < _MAX_PRUNING_ITER:
            working_set = solved_set[leverages[solved_set] > 0.9]
        is_coarse = is_coarse and len(violating) > len(solved_set) // 16
        entering = violating[np.argsort(-leverages[violating])]
        entering = entering[: max(_MIN_ENTERING_COUNT, len(working_set))]
        if _is_degenerate(len(working_set), p):
            # The worst rows are adjacent on the surface, so a sample constrains it far better.
            (near_surface,) = (leverages > 0.9).nonzero()
            sample = near_surface[:: 1 + len(near_surface) // (_SAMPLE_SIZE_PER_RANK * p * p)]
            entering, is_coarse = np.append(entering, sample), False
        working_set = np.union1d(working_set, entering)
    weights = np.zeros(n)
    weights[solved_set] = np.where(leverages[solved_set] > 1 - _INTERIOR_SLACK, solved_weights, 0)
    return weights / weights.sum()


def compute_whitening(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the upper triangular T for which ``rows @ T`` has unit weighted second moments."""
    factor = np.linalg.cholesky(rows.T @ (weights[:, None] * rows), upper=True)
    return lapack.dtrtri(factor)[0]


def _is_degenerate(row_count: int, p: int) -> bool:
    """Return whether the rows far outnumber the p (p + 1) / 2 that determine an ellipsoid."""
    return row_count > p * (p + 1) + _MIN_ENTERING_COUNT


def _follow_central_path(rows: np.ndarray, tolerance: float) -> np.ndarray:
    """Solve ``leverage + slack = 1, weight * slack = 0`` by Mehrotra's predictor-corrector."""
    m, p = rows.shape
    variables = np.array([np.full(m, min(2 * p / m, 1.0)), np.full(m, 0.5)])
    weights, slacks = variables
    for _ in range(_MAX_NEWTON_STEPS):
        whitened = rows @ compute_whitening(rows, weights)
        violations, complementarity = np.vecdot(whitened, whitened) - 1, weights @ slacks / m
        residual = np.abs(violations + slacks).max()
        if max(complementarity, residual / _RESIDUAL_PER_COMPLEMENTARITY) < tolerance:
            break
        solve = _factor_newton_system(whitened, slacks / weights + _HESSIAN_REGULARIZATION)
        step = _compute_step(solve, variables, violations, 0.0)
        predicted_weights, predicted_slacks = variables + _limit_step_size(variables, step) * step
        centering = (predicted_weights @ predicted_slacks / m / complementarity) ** 2
        # Complementarity must not vanish before the nonlinear residual does.
        target = max(centering * complementarity, min(residual**2, complementarity) / 10)
        barrier = (max(target, tolerance / 10) - step[0] * step[1]) / weights
        step = _compute_step(solve, variables, violations, barrier)
        variables += _limit_step_size(variables, step) * step
    return weights


def _factor_newton_system(whitened: np.ndarray, diagonal: np.ndarray) -> _Solver:
    """Return a solver for the matrix ``(whitened @ whitened.T) ** 2 + diag(diagonal)``.

    The first term has rank at most p (p + 1) / 2. With many more rows than that, the Woodbury
    identity makes the cost linear in their number.
    """
    m, p = whitened.shape
    if not _is_degenerate(m, p):
        return _factor_shifted(np.square(whitened @ whitened.T), diagonal)
    first, second = np.triu_indices(p)
    inverse_roots = diagonal**-0.5
    columns = np.ascontiguousarray(whitened.T)
    features = (columns * inverse_roots)[first] * columns[second]
    features[first != second] *= np.sqrt(2)
    solve_small = _factor_shifted(features @ features.T, np.ones(len(features)))

    def solve(vector: np.ndarray) -> np.ndarray:
        scaled, solution = vector * inverse_roots, np.zeros(m)
        for _ in range(_REFINEMENT_STEPS):
            residual = scaled - solution - (features @ solution) @ features
            solution += residual - solve_small(features @ residual) @ features
        return solution * inverse_roots

    return solve


def _factor_shifted(matrix: np.ndarray, diagonal: np.ndarray) -> _Solver:
    """Return a solver for the positive definite ``matrix + diag(diagonal)``, overwriting it."""
    matrix.flat[:: len(matrix) + 1] += diagonal
    factor = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)[0]
    return lambda vector: lapack.dpotrs(factor, vector, lower=True)[0]


def _compute_step(
    solve: _Solver, variables: np.ndarray, violations: np.ndarray, barrier: np.ndarray | float
) -> np.ndarray:
    """Return the (2, m) Newton step in the weights and slacks toward ``slack = barrier``."""
    weights, slacks = variables
    weight_step = solve(violations + barrier)
    return np.array([weight_step, barrier - slacks - slacks / weights * weight_step])


def _limit_step_size(variables: np.ndarray, step: np.ndarray) -> float:
    """Return the largest step size, up to one, that leaves 1% of every variable."""
    return 1 / max(1.0, float(-(step / variables).min()) / 0.99)
