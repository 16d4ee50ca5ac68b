"""A hull on normalized points, whose constraints still receive the coordinates they expect."""

from functools import cached_property
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from hullopt.arrays import compute_row_norms, compute_safe_row_norms
from hullopt.errors import InputError
from hullopt.exact.conic.scaled_program import MAX_WEIGHT_NORM
from hullopt.exact.numerics.tolerances import SUPPORT_RTOL, SUPPORT_SHIFT_RTOL
from hullopt.exact.preprocessing.affine_span import compute_affine_span
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.base import describe_hulls
from hullopt.hulls.box import has_closed_form_support
from hullopt.models.parts import get_hull_constraints, get_offset_constraints


class NormalizedHull:
    """The hull of `point_set` on ``points = (point_set.points - point_set.center) / scale``."""

    def __init__(self, point_set: PointSet, scale: float) -> None:
        self.point_set, self.scale = point_set, scale
        self.sums_to_one = point_set.hull.sums_to_one
        self.has_offset = point_set.hull.has_offset
        self.points = point_set.normalize(scale)
        self.radius = float(compute_row_norms(self.points).max())

    def __str__(self) -> str:
        return f"{describe_hulls(self.point_set.hull)} on {len(self.points)} points"

    def create_constraints(self, weights: cp.Expression) -> list[cp.Constraint]:
        """Return the hull's own constraints on `weights`, without that on their sum."""
        hull = self.point_set.hull
        points = self._unit_points if hull.unit_free else self.point_set.points
        return get_hull_constraints(hull, weights, points)

    def create_offset_constraints(self, offset: cp.Expression) -> list[cp.Constraint]:
        """Return the hull's constraints on an `offset` in the normalized units."""
        hull = self.point_set.hull
        if hull.unit_free:
            return get_offset_constraints(hull, offset / (self.radius or 1), self._unit_points)
        return get_offset_constraints(hull, offset * self.scale, self.point_set.points)

    @cached_property
    def reads_points(self) -> bool:
        """Whether the constraints use more of the points than their shape, or their units."""
        if self.point_set.box:
            return False
        if self.has_offset:
            return True
        placeholder: Any = ShapeOnlyPoints(self.points.shape)
        try:
            self.point_set.hull.constraints(cp.Variable(len(self.points)), placeholder)
        except Exception:  # the type depends on what the user's code passed the placeholder to
            return True
        return placeholder.was_read

    @property
    def uses_input_units(self) -> bool:
        """Whether the hull could differ if it received the normalized points."""
        return not self.point_set.hull.unit_free and self.reads_points

    def evaluate_support(self, directions: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the closed-form support function, or NaN if there is none, and its error."""
        hull, center = self.point_set.hull, self.point_set.center
        if not has_closed_form_support(hull):
            return np.full(len(directions), np.nan), 0.0
        if self._core:  # it may be evaluated on centered points, although the radius has units
            values, error = self._core.evaluate_support(directions)
            values += directions @ (self._core.point_set.center - center) / self.scale
            radius = self.point_set.undilated[1] / self.scale
            return values + radius * compute_row_norms(directions), error + SUPPORT_RTOL * radius
        error = SUPPORT_RTOL * self.radius
        if self.uses_input_units:
            values = self._call_support(directions, self.point_set.points)
            error += SUPPORT_SHIFT_RTOL * float(compute_safe_row_norms(center)) / self.scale
            return (values - directions @ center) / self.scale, error
        values = self._call_support(directions, self._unit_points)
        if (noise := self._span_noise) is not None:
            # Unbounded weights would amplify the noise, which the model has removed.
            denoised = self._call_support(directions, self._unit_points - noise)
            max_change = MAX_WEIGHT_NORM * compute_row_norms(noise).max() + SUPPORT_RTOL
            is_amplified = values > denoised + max_change * compute_row_norms(directions)
            values = np.where(is_amplified, denoised, values)
        return values * self.radius, error

    def _call_support(self, directions: np.ndarray, points: np.ndarray) -> np.ndarray:
        hull, view = self.point_set.hull, points.view()
        view.flags.writeable = False
        values = np.asarray(hull.support(directions.copy(), view), float)
        if values.shape != (len(directions),):
            raise InputError(
                f"{hull!r}.support must return one value for each row of directions, shape "
                f"{(len(directions),)}, not {values.shape}."
            )
        return values

    @cached_property
    def _span_noise(self) -> np.ndarray | None:
        """The part of `_unit_points` outside their affine span, if rounding has raised the rank."""
        if self.point_set.box or not self.sums_to_one:
            return None
        points, span = self._unit_points, compute_affine_span(self.point_set.table)
        if span.rank >= min(len(points) - 1, points.shape[1]):
            return None
        return span.row_space.deflate(points - span.center_weights @ points)

    @cached_property
    def _core(self) -> NormalizedHull | None:
        """The hull without its dilation, if it has one."""
        core, _ = self.point_set.undilated
        return None if core is self.point_set else NormalizedHull(core, self.scale)

    @cached_property
    def _unit_points(self) -> np.ndarray:
        return self.points / (self.radius or 1)


class ShapeOnlyPoints:
    """A substitute for the points that raises, and records it, if anything else is accessed."""

    ndim = 2

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.was_read = shape, False

    def __len__(self) -> int:
        return self.shape[0]

    def _refuse_access(self, *args: object, **kwargs: object) -> NoReturn:
        self.was_read = True
        raise TypeError("The placeholder for points has no values.")

    __getattr__ = __getitem__ = __array__ = __eq__ = __ne__ = _refuse_access


def make_empty_hull_error(hulls: list[NormalizedHull]) -> InputError:
    """Return the error for `hulls`, at least one of which is proved to be empty."""
    names = " or ".join(map(str, hulls))
    unknowns = "weights and offset" if any(hull.has_offset for hull in hulls) else "weights"
    return InputError(f"{names} is empty: no {unknowns} satisfy its constraints. Relax them.")
