"""Projection onto bounded weights in a smooth ball, by Newton's method along a regularization path.

For a multiplier λ > 0, the weights that minimize ``‖α @ X - q‖² / 2 + λ φ(α)`` maximize
``α @ X @ θ - φ(α)`` for the θ that solves ``α @ X + λ θ = q``. That equation is the optimality
condition of a smooth, strongly concave dual. λ is reduced until φ reaches its limit, or the
residual ``λ θ`` vanishes. Each step costs a factorization, but the method also converges where the
hull is nearly a polytope and its support function has kinks.

Shapes refer to n rows and d columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from hullopt.arrays import EPS
from hullopt.exact.algorithms.separable_oracle import (
    SeparableBall,
    maximize_lagrangian,
    maximize_over_ball,
)

_MAX_ITER = 150
_MAX_BACKTRACKS = 40
_MAX_MULTIPLIER_RATIO = 8.0
_MIN_CURVATURE_RATIO = 1e-5
"""Of λ: rows whose total curvature is below this change a Newton step by as little."""
_MIN_SHIFT = 64 * EPS
"""Of the Hessian's trace: the least λ for which its Cholesky factorization is sure to succeed."""


class _Iterate(NamedTuple):
    """θ, with its (n,) weights, their (d,) point, and their divergence φ."""

    theta: np.ndarray
    weights: np.ndarray
    point: np.ndarray
    divergence: float


def follow_path(
    ball: SeparableBall,
    rows: np.ndarray,
    target: np.ndarray,
    tolerance: float,
    direction: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return feasible (n,) weights and a (d,) normal, as a rule with a gap within `tolerance`.

    `rows` is (n, d) and `target` is (d,). The caller checks the gap. Given a (d,) `direction` near
    the optimal normal, the iteration starts at its support point, near the end of the path.
    """

    def evaluate(theta: np.ndarray, pivot: float) -> _Iterate:
        weights = np.empty(len(rows))
        divergence = maximize_lagrangian(ball, rows @ theta, pivot, weights)
        return _Iterate(theta, weights, weights @ rows, divergence)

    def compute_dual(iterate: _Iterate) -> float:
        theta = iterate.theta
        return theta @ (target - iterate.point - multiplier / 2 * theta) + iterate.divergence

    current = feasible = evaluate(np.zeros(len(target)), 0.0)
    squared_norms = np.vecdot(rows, rows)
    multiplier = float(ball.sensitivities @ squared_norms) / len(target)
    if direction is not None:
        step_size, pivot = _find_multipliers(ball, rows @ direction)
        if step_size > 0 and (start := evaluate(step_size * direction, pivot)).divergence < np.inf:
            current = start
            ratio = np.linalg.norm(target - start.point) / np.linalg.norm(start.theta)
            multiplier = min(multiplier, float(ratio)) or multiplier
    max_ratio = _MAX_MULTIPLIER_RATIO
    for _ in range(_MAX_ITER):
        theta, weights, point, divergence = current
        residual, theta_norm = target - point, np.linalg.norm(theta)
        gradient = residual - multiplier * theta
        if divergence <= ball.limit:
            feasible, distance = current, np.linalg.norm(residual)
            lower = (theta @ residual - (ball.limit - divergence)) / (theta_norm or np.inf)
            if distance - max(lower, 0) <= tolerance:
                break

        derivatives = weights if ball.is_kl else ball.sensitivities
        derivatives = derivatives * ((ball.lower < weights) & (weights < ball.upper))
        is_kept = derivatives * squared_norms > _MIN_CURVATURE_RATIO * multiplier / len(rows)
        kept_rows, derivatives = rows[is_kept], derivatives[is_kept]
        mean = derivatives @ kept_rows / (derivatives.sum() or 1) * ball.sums_to_one
        factor = np.subtract(kept_rows, mean, out=kept_rows)
        factor *= np.sqrt(derivatives)[:, None]
        solve = _create_solver(factor)
        if np.linalg.norm(gradient) <= multiplier * theta_norm:  # near the path, so λ may change
            # The gradient of φ is the Hessian times θ, and dθ/dλ is minus the solution for θ.
            slopes = solve(multiplier, factor.T @ (factor @ theta))
            excess = divergence + slopes @ gradient - (ball.limit - tolerance * theta_norm / 4)
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio = 1 + np.nan_to_num(excess / (multiplier * abs(slopes @ theta)))
            multiplier *= float(np.clip(ratio, 1 / max_ratio, 2))
            # Inside the hull the path ends at zero, so consecutive full reductions grow.
            max_ratio = _MAX_MULTIPLIER_RATIO * (max_ratio if ratio < 1 / max_ratio else 1)
        else:
            max_ratio = _MAX_MULTIPLIER_RATIO
        step = solve(multiplier, residual - multiplier * theta)

        error = (
            64 * EPS * (theta_norm * (np.linalg.norm(target) + np.linalg.norm(point)) + divergence)
        )
        for _ in range(_MAX_BACKTRACKS):
            trial = evaluate(theta + step, mean @ (theta + step))
            if compute_dual(current) - error <= compute_dual(trial) < np.inf:
                break
            step, max_ratio = step / 2, _MAX_MULTIPLIER_RATIO
        else:
            break
        current = trial
    return feasible.weights, feasible.theta


def _find_multipliers(ball: SeparableBall, scores: np.ndarray) -> tuple[float, float]:
    """Return the factor that takes the (n,) `scores` to the ball's boundary, and their pivot.

    The factor is zero if the ball does not constrain the maximizer.
    """
    multipliers = np.zeros((1, 3))
    maximize_over_ball(ball, scores[None], multipliers)
    t, pivot, offset = multipliers[0]
    return float(t / (np.sqrt(np.mean(scores**2)) or np.inf)), float(t * pivot - offset)


def _create_solver(factor: np.ndarray) -> Callable[[float, np.ndarray], np.ndarray]:
    """Return a function of λ and a (d,) vector that solves ``(F.T @ F + λ I) x = vector``.

    With fewer rows than columns in the (k, d) `factor` F, it uses the Woodbury identity.
    """
    is_wide = len(factor) < factor.shape[1]
    gram = factor @ factor.T if is_wide else factor.T @ factor

    def solve(shift: float, vector: np.ndarray) -> np.ndarray:
        shift = max(shift, _MIN_SHIFT * gram.trace())
        if len(gram) == 0:
            return vector / shift
        matrix = gram.copy()
        matrix.flat[:: len(matrix) + 1] += shift
        right_hand_side = factor @ vector if is_wide else vector
        _, solution, info = dposv(matrix.T, right_hand_side, lower=True, overwrite_a=True)
        if info:
            return np.zeros(len(vector))
        return (vector - solution @ factor) / shift if is_wide else solution

    return solve
