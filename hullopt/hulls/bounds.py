"""Bounds on the weights, in the form that the active-set method takes."""

import math
from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS
from hullopt.capped_simplex import compute_capped_maximum

SUM_TOLERANCE = 4 * EPS
"""In floating point, n * (1 / n) differs from one by up to two rounding errors."""
_SCORE_RTOL = 16 * EPS
"""The rounding error of an inner product, relative to the sum of its terms' magnitudes."""

type Bound = np.ndarray | float


class Box(NamedTuple):
    """Bounds on n weights, as ``offsets + stretch * β`` with ``0 <= β <= cap``.

    If the weights sum to one, so does β. Every such hull is thus a reduced hull of scaled and
    shifted points, and one algorithm solves them all. An infinite `stretch` is the affine hull. A
    negative one reflects the points, which suits boxes whose upper bound is the tighter.

    Attributes
    ----------
    stretch : float
    cap : float or ndarray of shape (n,)
    row_offsets : ndarray of shape (n,) or None
        The offsets, unless all equal ``(1 - stretch) / n``.
    sums_to_one : bool
    """

    stretch: float
    cap: Bound = 1.0
    row_offsets: np.ndarray | None = None
    sums_to_one: bool = True

    @property
    def has_offsets(self) -> bool:
        """Whether the weights differ from β."""
        return self.stretch != 1 or self.row_offsets is not None

    @property
    def is_uniform(self) -> bool:
        """Whether all rows have the same bounds."""
        return self.row_offsets is None and not isinstance(self.cap, np.ndarray)

    @property
    def offset_norm(self) -> float:
        """The sum of the offsets' magnitudes."""
        if self.row_offsets is None:
            return abs(1 - self.stretch)
        return float(np.abs(self.row_offsets).sum())

    def get_offsets(self, n: int) -> Bound:
        """Return the offset of each of `n` weights."""
        return (1 - self.stretch) / n if self.row_offsets is None else self.row_offsets

    def get_bounds(self, n: int) -> tuple[Bound, Bound]:
        """Return the lower and upper bounds; one that the others imply is infinite."""
        if math.isinf(self.stretch):
            return -math.inf, math.inf
        offsets = self.get_offsets(n)
        if self.stretch == 0:
            return offsets, offsets
        is_implied = self.sums_to_one and np.all(self.cap >= 1)
        limits = offsets + self.stretch * (math.inf if is_implied else self.cap)
        return (offsets, limits) if self.stretch > 0 else (limits, offsets)

    def compute_support(self, directions: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the support function of the hull of the (n, d) `points`."""
        n = len(points)
        if self.sums_to_one and not self.has_offsets:  # centering would round away distant digits
            return compute_capped_maximum(directions @ points.T, self.cap)
        mean = points.mean(axis=0) if self.sums_to_one else np.zeros(points.shape[1])
        scores = directions @ (points - mean).T
        if math.isinf(self.stretch) or not self.sums_to_one:
            errors = _SCORE_RTOL * (np.abs(directions) @ (np.abs(points) + np.abs(mean)).T)
            if math.isinf(self.stretch):
                return np.where((np.abs(scores) <= errors).all(axis=1), directions @ mean, np.inf)
            gains = np.multiply(scores, self.cap, out=np.zeros_like(scores), where=scores > errors)
            maxima = gains.sum(axis=1)
        elif self.stretch >= 0:
            maxima = self.stretch * compute_capped_maximum(scores, self.cap)
        else:
            maxima = -self.stretch * compute_capped_maximum(-scores, self.cap)
        return directions @ mean + scores @ np.full(n, self.get_offsets(n)) + maxima


def is_empty(lower: Bound, upper: Bound, n: int) -> bool:
    """Return whether no `n` weights within the bounds sum to one."""
    if np.any((lower > upper) | (lower == math.inf) | (upper == -math.inf)):
        return True
    return _sum_bound(lower, n) > 1 + SUM_TOLERANCE or _sum_bound(upper, n) < 1 - SUM_TOLERANCE


def convert_bounds_to_box(
    lower: Bound, upper: Bound, n: int, *, sums_to_one: bool = True
) -> Box | None:
    """Return the box of feasible bounds, or None if infinite ones on both sides prevent that."""
    lower, upper = _reduce_to_scalar(lower), _reduce_to_scalar(upper)
    if not sums_to_one:
        offsets = np.broadcast_to(lower, n).copy() if np.any(lower) else None
        return Box(1.0, upper - lower, offsets, False) if np.isfinite(lower).all() else None

    lower_stretch, upper_stretch = 1 - _sum_bound(lower, n), 1 - _sum_bound(upper, n)
    # The smaller stretch loses fewer digits.
    uses_upper = -upper_stretch < lower_stretch and (
        np.any(lower < 0) or -upper_stretch <= SUM_TOLERANCE
    )
    stretch, bound = (upper_stretch, upper) if uses_upper else (lower_stretch, lower)
    offsets = bound if isinstance(bound, np.ndarray) else None
    if abs(stretch) <= SUM_TOLERANCE:
        return Box(0.0, row_offsets=offsets)
    if math.isinf(stretch):
        return Box(math.inf) if np.all(np.isinf(lower) & np.isinf(upper)) else None
    return Box(stretch, _reduce_to_scalar(np.minimum(1.0, (upper - lower) / abs(stretch))), offsets)


def _sum_bound(bound: Bound, n: int) -> float:
    return float(bound.sum()) if isinstance(bound, np.ndarray) else n * bound


def _reduce_to_scalar(bound: Bound) -> Bound:
    if not isinstance(bound, np.ndarray):
        return float(bound)
    return float(bound[0]) if (bound == bound[0]).all() else bound
