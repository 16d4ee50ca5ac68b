"""Normalization: each point set is centered on its own mean, and all sets share one scale."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.compiled import compile_strict, interpret_tiny_inputs
from hullopt.exact.numerics.scaling import (
    MIN_SCALE,
    compute_nonzero_quantile,
    sample_rows,
    shift_and_scale,
)
from hullopt.exact.numerics.sums import compute_relative_sums
from hullopt.exact.preprocessing.affine_span import AffineSpan, compute_affine_span
from hullopt.exact.preprocessing.structure import WeightStructure
from hullopt.exact.preprocessing.weight_constraints import WeightConstraints
from hullopt.hulls.base import Hull
from hullopt.hulls.bounds import Box, convert_bounds_to_box, is_empty
from hullopt.hulls.box import get_box
from hullopt.tables import Table

SIGNS = (1.0, -1.0)
"""The second set of a pair is negated, which turns the difference of two points into a sum."""


class PointSet:
    """Points, their hull, and the statistics that normalize them.

    Attributes
    ----------
    table : Table
    points : ndarray of shape (n, d)
        ``table.values``.
    hull : Hull
    box : Box or None
        The bounds on the weights, for a built-in box hull or the `recognized` copy of a set.
    sums_to_one, has_offset : bool
    span : AffineSpan or None
        The factorization of an affine hull.
    center : ndarray of shape (d,)
        The mean, or zero if the weights need not sum to one.
    column_extents, magnitudes : ndarray of shape (d,)
        The largest entry of each column of ``abs(points - center)`` and of ``abs(points)``.
    extent : float
        The largest of `column_extents`.
    """

    def __init__(self, table: Table, hull: Hull, *, source: PointSet | None = None) -> None:
        self.table, self.points, self.hull = table, table.values, hull
        self.box = source.relaxed_box if source else get_box(hull, len(self.points))
        self._source, self.has_offset = source, self.box is None and hull.has_offset
        self.sums_to_one = self.box.sums_to_one if self.box else hull.sums_to_one
        self._offset_sums: np.ndarray | None = None
        statistics = _compute_column_statistics(self.points, self.sums_to_one)
        self.center, self.column_extents, self.magnitudes, extent = statistics
        self.extent = float(extent)
        self.span: AffineSpan | None = None
        if self.box and math.isinf(self.box.stretch):
            self.span = compute_affine_span(table, getattr(hull, "rank_tol", None))
            self.center = self.span.center

    @property
    def rounding_error(self) -> np.ndarray:
        """A bound, for each column, on the error that the input's type gave any of its entries."""
        return self.table.eps * self.magnitudes + self.table.absolute_error

    @cached_property
    def typical_spreads(self) -> np.ndarray:
        """The typical distance of each column's entries from their median; 0 if constant."""
        sample = sample_rows(self.points)
        spreads = compute_nonzero_quantile(sample - self.sample_medians, 0.5)
        return np.where(spreads > 0, spreads, self.column_extents)

    @property
    def typical_magnitudes(self) -> np.ndarray:
        """The typical magnitude of each column's entries."""
        return np.abs(self.sample_medians) + self.typical_spreads

    @cached_property
    def sample_medians(self) -> np.ndarray:
        """The lower median of each column, on a sample of the rows."""
        sample = np.sort(sample_rows(self.points), axis=0)
        return sample[(len(sample) - 1) // 2]

    @cached_property
    def constraints(self) -> WeightConstraints:
        """The hull's own constraints, on the coordinates that it asks for."""
        points = self.points
        if self.hull.unit_free:
            points = self.normalize(compute_common_scale([self]))
            points /= compute_row_norms(points).max() or 1
        return WeightConstraints(self.hull, points)

    @property
    def structure(self) -> WeightStructure:
        """The bounds, ball and linear constraints that the hull's constraints amount to."""
        return self.constraints.structure

    @property
    def is_builtin_box(self) -> bool:
        """Whether `box` is the definition of the hull, so that weights need no recheck."""
        return self.box is not None and self._source is None

    @property
    def recognized(self) -> PointSet:
        """A copy with `box` set if the hull's constraints are exactly bounds, or else this set."""
        return self if self.box or self.has_offset else self._recognized or self

    @property
    def source(self) -> PointSet:
        """The set of which this is the `recognized` copy, or else this set."""
        return self._source or self

    @cached_property
    def undilated(self) -> tuple[PointSet, float]:
        """The set whose hull, dilated by the returned radius, is this one."""
        core, radius = self.hull.split_dilation()
        return (self if core is self.hull else PointSet(self.table, core)), radius

    def scale_columns(self, factors: np.ndarray) -> PointSet:
        """Return the set with scaled columns and the same recognized constraints on the weights."""
        table = replace(self.table, values=self.points * factors)
        scaled = PointSet(table, self.hull)
        if "constraints" in vars(self.source):
            scaled.constraints = self.source.constraints
        return scaled

    @cached_property
    def _recognized(self) -> PointSet | None:
        if self.structure.ball or self.structure.linear_constraint_count or not self.relaxed_box:
            return None
        return PointSet(self.table, self.hull, source=self)

    @cached_property
    def relaxed_box(self) -> Box | None:
        """The box of the hull's bounds, if it has one and all its constraints were recognized."""
        if self.box:
            return self.box
        structure, n = self.structure, len(self.points)
        lower, upper, sums_to_one = structure.lower, structure.upper, structure.sums_to_one
        if structure.dropped or (
            is_empty(lower, upper, n) if sums_to_one else (lower > upper).any()
        ):
            return None
        return convert_bounds_to_box(lower, upper, n, sums_to_one=sums_to_one)

    def compute_offset_sums(self, box: Box) -> np.ndarray:
        """Return the (3, 1, d) `compute_relative_sums` of the offsets of `box`, about `center`."""
        if self._offset_sums is None:  # a set is only ever solved with one box
            offsets = np.zeros((1, len(self.points))) + box.get_offsets(len(self.points))
            self._offset_sums = compute_relative_sums(offsets, self.points, self.center[None])
        return self._offset_sums

    def normalize(self, scale: float, out: np.ndarray | None = None) -> np.ndarray:
        """Return ``(points - center) / scale``."""
        out = np.empty(self.points.shape) if out is None else out
        shift_and_scale(self.points, self.center, 1 / scale, out)
        return out


def compute_common_scale(point_sets: Sequence[PointSet]) -> float:
    """Return a power of two just above the extent of the sets; dividing by it rounds nothing."""
    extent = max(point_sets[0].extent, point_sets[-1].extent) or 1.0
    return math.ldexp(1.0, math.frexp(max(extent, MIN_SCALE))[1])


@interpret_tiny_inputs
@compile_strict
def _compute_column_statistics(
    points: np.ndarray, is_centered: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the (d,) center, extents and magnitudes of the (n, d) `points`, and their extent."""
    n, d = points.shape
    center, minima, maxima = np.zeros(d), points[0].copy(), points[0].copy()
    for i in range(n):
        for j in range(d):
            center[j] += points[i, j] - points[0, j]
            minima[j], maxima[j] = min(minima[j], points[i, j]), max(maxima[j], points[i, j])
    extents, magnitudes, extent = np.zeros(d), np.zeros(d), 0.0
    for j in range(d):
        center[j] = points[0, j] + center[j] / n if is_centered else 0.0
        extents[j] = max(maxima[j] - center[j], center[j] - minima[j])
        magnitudes[j] = max(maxima[j], -minima[j])
        extent = max(extent, extents[j])
    return center, extents, magnitudes, extent
