"""Linear maximization over bounded weights in a Euclidean or Kullback–Leibler ball.

The problem is to maximize ``s @ α`` subject to ``lower <= α <= upper``, ``sum(α) == 1`` and
``φ(α) <= limit``, where φ is ``Σ (α - c)² / (2 b)`` or ``Σ α log(α / c) - α + c``. With the slopes

    θ = t (s - pivot) + η,

the Lagrangian is maximized by ``α = clip(c + b θ)`` or ``clip(c exp(θ))``. Newton's method finds
the multipliers t and η. The pivot follows the scores of the unclipped rows, so that θ has no
cancellation when t is large. For any t > 0, the maximum exceeds ``s @ α`` by at most
``(limit - φ(α)) / t``, which covers an inactive ball too.
"""

import math
from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS
from hullopt.compiled import compile_reassociated, compile_strict
from hullopt.exact.numerics.tolerances import SEPARABLE_ORACLE_GAP_RTOL
from hullopt.exact.numerics.vectors import compute_norm

_UNGUARDED_ITERATIONS = 8
"""The first iterations update both multipliers at once, which is faster but can cycle."""
_MAX_ITER = 4000
_MAX_GROWTH_FACTOR = 32.0
_MAX_EXPONENT = 300.0
_SUMMATION_BLOCK_SIZE = 512
"""A plain sum of n equal weights has an error that grows like n, which would exceed `rtol`."""


class SeparableBall(NamedTuple):
    """The feasible set.

    Attributes
    ----------
    is_kl, sums_to_one : bool
    center, sensitivities, lower, upper : ndarray of shape (n,)
        c and b, which is positive for a Euclidean ball, and the bounds.
    lower_slopes, upper_slopes : ndarray of shape (n,)
        The values of θ at which each weight reaches its bounds.
    limit, min_divergence : float
        The limit on φ, and the minimum of φ subject to the other constraints.
    rtol : float
        The relative error of a sum of n terms.
    """

    is_kl: bool
    sums_to_one: bool
    center: np.ndarray
    sensitivities: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    lower_slopes: np.ndarray
    upper_slopes: np.ndarray
    limit: float
    min_divergence: float
    rtol: float


class _Moments(NamedTuple):
    """The sums of α, |α| and φ; then of ``dα/dθ`` times 1, ``s - pivot`` and its square."""

    total: float
    magnitude: float
    divergence: float
    zeroth: float
    first: float
    second: float


@compile_reassociated
def maximize_lagrangian(
    ball: SeparableBall, scores: np.ndarray, pivot: float, weights: np.ndarray
) -> float:
    """Set the (n,) `weights` to maximize ``scores @ α - φ(α)``, without the limit on φ.

    Returns φ, or infinity if the search failed. `pivot` is an estimate of the marginal score.
    """
    offset, low, high = 0.0, -np.inf, np.inf
    for _ in range(_MAX_ITER):
        moments = _evaluate(ball, scores, 1.0, pivot, offset, weights)
        if _has_unit_sum(ball, moments):
            return moments.divergence
        pivot, offset, low, high = _search_offset(ball, moments, 1.0, pivot, offset, low, high, 1.0)
    return np.inf


@compile_reassociated
def minimize_divergence(ball: SeparableBall, weights: np.ndarray) -> float:
    """Set the (n,) `weights` to the minimizer of φ without its limit, and return the minimum."""
    return maximize_lagrangian(ball, np.zeros(len(weights)), 0.0, weights)


@compile_reassociated
def maximize_over_ball(
    ball: SeparableBall, scores: np.ndarray, multipliers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Maximize each row of the (m, n) `scores`; `ball.limit` must exceed `ball.min_divergence`.

    The (m, 3) `multipliers` hold t, the pivot and η for scores of unit root mean square. They are
    the initial values if t is positive, and are updated in place.

    Returns
    -------
    weights : ndarray of shape (m, n)
    gaps : ndarray of shape (m,)
        A bound on the maximum minus ``scores @ weights``; infinite if the search failed.
    """
    weights, gaps = np.empty(scores.shape), np.empty(len(scores))
    for p in range(len(scores)):
        gaps[p] = _maximize_row(ball, scores[p], multipliers[p], weights[p])
        if gaps[p] == np.inf:
            minimize_divergence(ball, weights[p])
    return weights, gaps


@compile_strict  # a shift of the pivot must be the one that rounding leaves
def _maximize_row(
    ball: SeparableBall, scores: np.ndarray, multipliers: np.ndarray, weights: np.ndarray
) -> float:
    """Set the (n,) `weights` for the (n,) `scores`, and return the gap. `multipliers` is (3,)."""
    slack = ball.limit - ball.min_divergence
    score_norm = compute_norm(scores) / math.sqrt(len(scores))
    if score_norm == 0:
        minimize_divergence(ball, weights)
        return 0.0
    t, pivot, offset = multipliers[0] / score_norm, multipliers[1] * score_norm, multipliers[2]
    if not t > 0:
        t, pivot, offset = _initialize_multipliers(ball, scores, slack, score_norm)
    max_t = ball.limit / (SEPARABLE_ORACLE_GAP_RTOL * score_norm)
    t, t_low, t_high, low, high = min(t, 2 * max_t), 0.0, np.inf, -np.inf, np.inf
    for iteration in range(_MAX_ITER):
        moments = _evaluate(ball, scores, t, pivot, offset, weights)
        mean = moments.first / moments.zeroth if moments.zeroth > 0 and ball.sums_to_one else 0.0
        slope, deficit = offset + t * mean, 1 - moments.total if ball.sums_to_one else 0.0
        error = ball.rtol * ball.limit + (4 * EPS * moments.magnitude if ball.is_kl else 0.0)
        width, excess = (
            SEPARABLE_ORACLE_GAP_RTOL * slack + 2 * error,
            moments.divergence - ball.limit,
        )
        if _has_unit_sum(ball, moments):
            if excess <= 0 and (excess >= -2 * width or t >= max_t):
                # The search for an inactive ball is faster from the start than from a large t.
                multipliers[0] = t * score_norm if t < max_t else 0.0
                multipliers[1], multipliers[2] = pivot / score_norm, offset
                return (error - excess) / t + abs(deficit * (pivot - offset / t))
            t_low, t_high = (t_low, t) if excess > -width else (t, t_high)
            correction = 0.0
        elif iteration < _UNGUARDED_ITERATIONS and abs(deficit) < moments.zeroth / 2:
            correction = _compute_offset_step(ball, moments)
        else:
            step = 1 + t * score_norm
            pivot, offset, low, high = _search_offset(
                ball, moments, t, pivot, offset, low, high, step
            )
            continue

        divergence = moments.divergence + deficit * (slope + correction / 2) - ball.min_divergence
        variance = moments.second - mean * moments.first
        new_t = min(_update_t(t, divergence, slack - width, variance), 2 * max_t)
        if not t_low < new_t < t_high:
            new_t = (
                2 * t_low
                if t_high == np.inf
                else max(math.sqrt(t_low * t_high), t_high / _MAX_GROWTH_FACTOR)
            )
        shift = (pivot + mean) - pivot
        t, pivot, offset = new_t, pivot + shift, offset + t * shift + correction
        low, high = -np.inf, np.inf
    return np.inf


@compile_reassociated
def _initialize_multipliers(
    ball: SeparableBall, scores: np.ndarray, slack: float, score_norm: float
) -> tuple[float, float, float]:
    """Return t, the pivot and η for the (n,) `scores` if φ were quadratic and no bound active."""
    total = first = variance = 0.0
    for i in range(len(scores)):
        total += ball.sensitivities[i]
        first += ball.sensitivities[i] * scores[i]
    pivot = first / total if ball.sums_to_one else 0.0
    for i in range(len(scores)):
        variance += ball.sensitivities[i] * (scores[i] - pivot) ** 2
    return math.sqrt(2 * slack / max(variance, total * (EPS * score_norm) ** 2)), pivot, 0.0


@compile_reassociated
def _update_t(t: float, divergence: float, target: float, variance: float) -> float:
    """Return the Newton iterate for ``divergence == target``, with derivative ``t * variance``."""
    factor = _MAX_GROWTH_FACTOR if divergence < target else 1 / _MAX_GROWTH_FACTOR
    if variance > 0 and divergence > 0:
        exponent = divergence / (t * t * variance)
        factor = (target / divergence) ** exponent  # exact for a power law
        if 0.99 < factor < 1.01:  # exact for the last piece of a Euclidean ball
            factor = math.sqrt(1 + 2 * exponent * (target - divergence) / divergence)
    return t * min(max(factor, 1 / _MAX_GROWTH_FACTOR), _MAX_GROWTH_FACTOR)


@compile_reassociated
def _has_unit_sum(ball: SeparableBall, moments: _Moments) -> bool:
    """Return whether the sum is free, or equals one up to rounding."""
    return not ball.sums_to_one or abs(1 - moments.total) <= ball.rtol * moments.magnitude


@compile_reassociated
def _compute_offset_step(ball: SeparableBall, moments: _Moments) -> float:
    """Return the change of η that gives a sum of one if no weight meets or leaves a bound."""
    step = (1 - moments.total) / moments.zeroth
    return math.log1p(step) if ball.is_kl else step


@compile_strict
def _search_offset(
    ball: SeparableBall,
    moments: _Moments,
    t: float,
    pivot: float,
    offset: float,
    low: float,
    high: float,
    step: float,
) -> tuple[float, float, float, float]:
    """Return the pivot, the next η and its bracket, by Newton, bisection or a growing `step`."""
    is_low = moments.total < 1
    low, high = (offset, high) if is_low else (low, offset)
    if high - low <= 4 * EPS * abs(offset):  # the offset has no more digits
        mean = moments.first / moments.zeroth if moments.zeroth > 0 else -offset / t
        shift = (pivot + mean) - pivot
        return pivot + shift, offset + t * shift, -np.inf, np.inf
    candidate = offset + _compute_offset_step(ball, moments)
    if not low < candidate < high:
        candidate = (low + high) / 2
        if high - low == np.inf:
            candidate = offset + (step + abs(offset)) * (1 if is_low else -1)
    return pivot, candidate, low, high


@compile_reassociated
def _evaluate(
    ball: SeparableBall,
    scores: np.ndarray,
    t: float,
    pivot: float,
    offset: float,
    weights: np.ndarray,
) -> _Moments:
    """Set the (n,) `weights` for the (n,) `scores` and the multipliers, and return their sums."""
    center, lower, upper, sensitivities = ball.center, ball.lower, ball.upper, ball.sensitivities
    lower_slopes, upper_slopes, is_kl = ball.lower_slopes, ball.upper_slopes, ball.is_kl
    if is_kl:  # a loop of its own, so that the next one is vectorized
        for i in range(len(scores)):
            slope = t * (scores[i] - pivot) + offset
            weights[i] = math.exp(min(slope, _MAX_EXPONENT)) if slope > -_MAX_EXPONENT else 0.0
    total = magnitude = divergence = zeroth = first = second = 0.0
    for start in range(0, len(scores), _SUMMATION_BLOCK_SIZE):
        block_total = block_divergence = 0.0
        for k in range(min(_SUMMATION_BLOCK_SIZE, len(scores) - start)):
            row = np.uint64(start + k)  # an unsigned index needs no check for wraparound
            score, sensitivity = scores[row] - pivot, sensitivities[row]
            slope = t * score + offset
            is_free = (lower_slopes[row] <= slope) & (slope <= upper_slopes[row])
            weight = center[row] * weights[row] if is_kl else center[row] + sensitivity * slope
            weights[row] = weight = min(max(weight, lower[row]), upper[row])
            slope = min(max(slope, lower_slopes[row]), upper_slopes[row])
            if is_kl:
                block_divergence += weight * slope - weight + center[row]
            else:
                block_divergence += sensitivity * slope * slope / 2
            derivative = (weight if is_kl else sensitivity) if is_free else 0.0
            block_total += weight
            magnitude += abs(weight)
            zeroth += derivative
            first += derivative * score
            second += derivative * score * score
        total += block_total
        divergence += block_divergence
    return _Moments(total, magnitude, divergence, zeroth, first, second)
