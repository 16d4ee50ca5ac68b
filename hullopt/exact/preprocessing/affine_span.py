"""The affine hull of a table of points, at the rank that its entries' rounding allows."""

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.compiled import compile_strict, interpret_tiny_inputs
from hullopt.exact.numerics.row_space import compute_row_space
from hullopt.exact.numerics.scaling import (
    MIN_SCALE,
    compute_nonzero_quantile,
    round_up_to_power_of_two,
    sample_rows,
    shift_and_scale,
)
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.tables import Table

_MIN_DISTANT_ROW_RATIO = 64


class AffineSpan:
    """The points as ``center + unit * (offset + row_scales * rows)``, and the span of `rows`.

    Dividing a distant row by its scale gives it the rounding error of the other rows, so that it
    hides none of their directions. `center` is the mean with weights ``row_scales**-2``.

    Attributes
    ----------
    center : ndarray of shape (d,)
    unit : float
        A power of two near the largest entry of the centered and scaled points.
    offset : ndarray of shape (d,)
        The rounding error of `center`.
    center_weights, row_scales : ndarray of shape (n,)
    rows : ndarray of shape (n, d)
    magnitudes, extents : ndarray of shape (d,)
        The largest entry of each column of the scaled points, before and after centering.
    column_errors : ndarray of shape (d,)
        A bound on the error of the entries of `rows`.
    row_space : RowSpace
    """

    def __init__(self, table: Table, row_scales: np.ndarray, rank_tol: float | None) -> None:
        self.row_scales, inverse_scales = row_scales, 1 / row_scales
        self.center_weights = inverse_scales**2 / (inverse_scales @ inverse_scales)
        reference = table.values[row_scales.argmin()]
        self.rows = np.empty(table.values.shape)
        shift_and_scale(table.values, reference, 1.0, self.rows)
        self.center = reference + self.center_weights @ self.rows
        self.magnitudes, self.extents = _compute_maxima(table.values, self.center, inverse_scales)
        self.unit = float(round_up_to_power_of_two(self.extents.max() or self.magnitudes.max()))

        shift_and_scale(table.values, self.center, 1.0, self.rows)
        offset = compute_weighted_sums(self.center_weights[None], self.rows[None])[0]
        shift_and_scale(self.rows, offset, 1 / self.unit, self.rows)
        if row_scales.max() > 1:
            self.rows *= inverse_scales[:, None]
        self.offset = offset / self.unit
        self.column_errors = table.eps * (self.magnitudes / self.unit)
        self.column_errors += table.absolute_error / self.unit
        self.row_space = compute_row_space(
            self.rows, self.column_errors, inverse_scales[None], rank_tol
        )
        if rank_tol is not None:  # the dropped directions must not return in a joint span
            self.rows -= self.row_space.deflate(self.rows)

    @property
    def rank(self) -> int:
        """The dimension of the affine hull."""
        return len(self.row_space.basis)

    @property
    def radius(self) -> float:
        """The largest norm of a centered and scaled point, in the input's units."""
        return self.unit * float(compute_row_norms(self.rows).max())


def compute_affine_span(table: Table, rank_tol: float | None = None) -> AffineSpan:
    """Return the affine hull of `table`.

    Any choice of row scales gives a lower bound on the rank, so the larger of two is taken.
    """
    n, d = table.values.shape
    row_scales = np.ones(n)
    if rank_tol is None and not table.absolute_error:
        row_scales = _estimate_row_scales(table.values)
    span = AffineSpan(table, row_scales, rank_tol)
    if span.rank < min(n - 1, d) and row_scales.max() > 1:
        return max(span, AffineSpan(table, np.ones(n), rank_tol), key=lambda each: each.rank)
    return span


def _estimate_row_scales(values: np.ndarray) -> np.ndarray:
    """Return 1 for ordinary rows, and for a distant row how far its entries exceed theirs."""
    typical_entries = compute_nonzero_quantile(sample_rows(values), 0.25)
    factors = 1 / np.where(typical_entries > 0, np.maximum(typical_entries, MIN_SCALE), np.inf)
    ratios = _compute_max_ratios(values, factors)
    (typical_ratio,) = compute_nonzero_quantile(sample_rows(ratios)[:, None], 0.25)
    return np.clip(ratios / (_MIN_DISTANT_ROW_RATIO * (typical_ratio or 1)), 1, 1e150)


@interpret_tiny_inputs
@compile_strict
def _compute_max_ratios(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the (n,) row maxima of ``abs(values) * factors``, for shapes (n, d) and (d,)."""
    ratios = np.empty(len(values))
    for i in range(len(values)):
        ratio = 0.0
        for j in range(len(factors)):
            ratio = max(ratio, abs(values[i, j]) * factors[j])
        ratios[i] = min(ratio, 1e300)
    return ratios


@interpret_tiny_inputs
@compile_strict
def _compute_maxima(values: np.ndarray, center: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the (2, d) column maxima of ``abs(values)`` and of ``abs(values - center)``.

    Row i of the (n, d) `values` is weighted by entry i of the (n,) `factors`.
    """
    maxima = np.zeros((2, len(center)))
    for i in range(len(values)):
        for j in range(len(center)):
            maxima[0, j] = max(maxima[0, j], factors[i] * abs(values[i, j]))
            maxima[1, j] = max(maxima[1, j], factors[i] * abs(values[i, j] - center[j]))
    return maxima
