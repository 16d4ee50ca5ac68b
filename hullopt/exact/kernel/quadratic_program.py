"""The quadratic program that kernel closest pairs, projections and enclosing balls share.

It minimizes ``a @ K @ a - 2 * linear @ a + constant``. The coefficients ``a`` of the first group
are the weights of a box hull, and those of a second group are the negated weights of another.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hullopt.capped_simplex import compute_capped_maximum, maximize_over_capped_simplex
from hullopt.exact.algorithms.smo import SmoState, run_smo
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.hulls import Hull
from hullopt.hulls.bounds import Box
from hullopt.hulls.box import get_box

SMO_METHOD = "pairwise steps"

_NEGLIGIBLE_ERROR_RATIO = 1e-3
"""A crude bound on the error of the gap is kept if it widens the gap by less than this."""
_MIN_SLOPE_PER_ERROR = 1 / 32
"""The gap is at most the slope times the summed stretches. A slope of this fraction of the rounding
error keeps it within half of that error for stretches up to 16, and further steps are noise."""
_TARGET_GAP_RATIO = 0.9
"""Of `tol`. The rest is left for the drift of the updated gradient from the recomputed one."""
_SLOPE_REDUCTION_RANGE = (0.01, 0.7)
_INITIAL_SAMPLE_SIZE = 16
_MAX_OPERATIONS_PER_CALL = 2**22  # Ctrl-C is handled only between compiled calls


class GramSolution(NamedTuple):
    """Coefficients that bound the minimum to ``[value - 2 * gap, value]``, up to rounding.

    Attributes
    ----------
    coefficients : ndarray of shape (n,)
    products : ndarray of shape (n,)
        ``K @ coefficients``.
    value, gap : float
    rounding_error : float
        A bound on the error of `value` and of `gap`.
    """

    coefficients: np.ndarray
    products: np.ndarray
    value: float
    gap: float
    rounding_error: float

    def is_converged(self, tol: float) -> bool:
        """Return whether the gap is within `tol` of the value, or within its rounding error."""
        return self.gap <= max(tol * abs(self.value), self.rounding_error)

    def compute_distance_bounds(self) -> tuple[float, float]:
        """Bound the square root of the minimum, for a program that is a squared distance."""
        upper = math.sqrt(max(self.value, 0) + self.rounding_error)
        return max(0.0, self.value - self.gap - 2 * self.rounding_error) / (upper or 1), upper


class GramProgram:
    """The program for one or two groups of the given `sizes`, each with its box."""

    def __init__(self, gram: GramMatrix, sizes: Sequence[int], boxes: Sequence[Box]) -> None:
        self.gram, self._split = gram, sizes[0]
        slices = slice(0, sizes[0]), slice(sizes[0], gram.n)
        self._groups = [
            (rows, sign * box.stretch, box.cap)
            for rows, sign, box in zip(slices, SIGNS, boxes, strict=False)
        ]
        self._base, at_cap = np.empty(gram.n), np.empty(gram.n)
        for (rows, stretch, cap), sign, box in zip(self._groups, SIGNS, boxes, strict=False):
            self._base[rows] = sign * box.get_offsets(rows.stop - rows.start)
            at_cap[rows] = self._base[rows] + stretch * cap
        self._lower, self._upper = np.minimum(self._base, at_cap), np.maximum(self._base, at_cap)
        self._has_base = any(box.has_offsets for box in boxes)
        self._base_products = gram.matvec(self._base) if self._has_base else 0.0
        max_coefficients = np.maximum(self._upper, -self._lower)
        self._max_squared_norm = sum(
            (box.offset_norm + abs(box.stretch)) * max_coefficients[rows].max()
            for rows, box in zip(slices, boxes, strict=False)
        )

    def minimize(
        self,
        tol: float,
        linear: np.ndarray | float = 0,
        constant: float = 0,
        *,
        early_stop_value: float = -np.inf,
        initial_coefficients: np.ndarray | None = None,
        max_iter: float = np.inf,
    ) -> GramSolution:
        """Run SMO until the gap is `tol` of the value, or the value is below `early_stop_value`.

        `initial_coefficients` must be feasible. The iterations are limited, so the caller must
        check `GramSolution.is_converged`.
        """
        if initial_coefficients is None:
            coefficients = self._find_vertex(self._multiply(self._sample_coefficients()) - linear)
        else:
            coefficients = np.clip(initial_coefficients, self._lower, self._upper)
        state = SmoState(
            coefficients, self._multiply(coefficients) - linear, self._lower, self._upper
        )
        runner, slope_tolerance = SmoRunner(self.gram, state, self._split, max_iter), np.inf
        while runner.remaining_iterations > 0:
            for _ in runner.iterate(slope_tolerance):
                value = coefficients @ (state.gradient - linear) + constant
                if value < early_stop_value:
                    return self._certify(coefficients, state.gradient + linear, linear, constant)
            gap = self._compute_gap(coefficients, state.gradient)
            rounding_error = self.gram.accuracy.eps * (np.abs(coefficients) @ self.gram.norms) ** 2
            max_gap = _TARGET_GAP_RATIO * tol * abs(value)
            is_stalled = runner.slope <= _MIN_SLOPE_PER_ERROR * rounding_error
            if gap <= max(max_gap, rounding_error / 2) or is_stalled:
                break
            min_factor, max_factor = _SLOPE_REDUCTION_RANGE
            factor = min(max(max_gap / gap, min_factor), max_factor)
            slope_tolerance = min(slope_tolerance, factor * runner.slope)
        self.gram.verify_support(coefficients)
        return self._certify(coefficients, self._multiply(coefficients), linear, constant)

    def _certify(
        self,
        coefficients: np.ndarray,
        products: np.ndarray,
        linear: np.ndarray | float,
        constant: float,
    ) -> GramSolution:
        """Compute the bounds, with errors per row, so that a distant row does not widen them."""
        gradient, accuracy, norms = products - linear, self.gram.accuracy, self.gram.norms
        magnitudes = np.abs(coefficients - self._base) + np.abs(self._base)
        errors = accuracy.eps * ((magnitudes @ norms) * norms + np.abs(linear))
        gap = self._compute_gap(coefficients, gradient)
        value = float(coefficients @ (gradient - linear) + constant)
        gap_error = errors.max() * sum(abs(stretch) for _, stretch, _ in self._groups)
        if gap_error > _NEGLIGIBLE_ERROR_RATIO * gap:
            gap_error = self._compute_gap(coefficients, gradient, errors) - gap
        rounding_error = (
            magnitudes @ errors
            + gap_error
            + accuracy.eps * abs(constant)
            + accuracy.spectral_error * self._max_squared_norm
        )
        return GramSolution(coefficients, products, value, gap, float(rounding_error))

    def _multiply(self, coefficients: np.ndarray) -> np.ndarray:
        """Return ``K @ coefficients``; their difference from the base is sparse."""
        if not self._has_base:
            return self.gram.matvec(coefficients)
        return self._base_products + self.gram.matvec(coefficients - self._base)

    def _sample_coefficients(self) -> np.ndarray:
        """Return uniform weights on a subsample of each group, whose gradient ranks all rows."""
        coefficients = self._base.copy()
        for rows, stretch, _ in self._groups:
            sample = coefficients[rows][:: 1 + (rows.stop - rows.start) // _INITIAL_SAMPLE_SIZE]
            sample += stretch / len(sample)
        return coefficients

    def _find_vertex(self, gradient: np.ndarray) -> np.ndarray:
        """Return the feasible coefficients that minimize the inner product with `gradient`."""
        coefficients = self._base.copy()
        for rows, stretch, cap in self._groups:
            index, weights = maximize_over_capped_simplex(-stretch * gradient[rows], cap)
            coefficients[rows][index] += stretch * weights
        return coefficients

    def _compute_gap(
        self, coefficients: np.ndarray, gradient: np.ndarray, errors: np.ndarray | None = None
    ) -> float:
        """Return the Frank-Wolfe gap, or its maximum over the given `errors` of the gradient."""
        gap = (coefficients - self._base) @ gradient
        for rows, stretch, cap in self._groups:
            scores = -stretch * gradient[rows]
            if errors is not None:
                scores += abs(stretch) * errors[rows]
            gap += compute_capped_maximum(scores, cap)
        return max(0.0, float(gap))


class SmoRunner:
    """Runs SMO on `state`, serving its cache misses, within one iteration limit for all calls."""

    def __init__(self, gram: GramMatrix, state: SmoState, split: int, max_iter: float) -> None:
        self._gram, self._state, self._split = gram, state, split
        self.remaining_iterations, self.slope = int(min(max_iter, 20_000 + 2 * gram.n)), np.inf

    def iterate(self, slope_tolerance: float) -> Iterator[None]:
        """Yield after each compiled call, until `slope` is at most `slope_tolerance`."""
        gram = self._gram
        while self.remaining_iterations > 0:
            max_iter = min(self.remaining_iterations, 1 + _MAX_OPERATIONS_PER_CALL // gram.n)
            rows_to_fetch, self.slope, iteration_count = run_smo(
                self._state, self._split, gram.cache, gram.slots, slope_tolerance, max_iter
            )
            self.remaining_iterations -= iteration_count
            yield
            if self.slope <= slope_tolerance:
                return
            gram.fetch_rows(rows_to_fetch)


def get_bounded_boxes(hulls: Sequence[Hull], sizes: Sequence[int]) -> list[Box] | None:
    """Return the box of each hull, or None unless all have bounded weights, as SMO requires."""
    boxes = [get_box(hull, n) for hull, n in zip(hulls, sizes, strict=True)]
    bounded = [box for box in boxes if box and np.isfinite(box.stretch)]
    return bounded if len(bounded) == len(boxes) else None
