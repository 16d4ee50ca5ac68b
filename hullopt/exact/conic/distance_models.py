"""The model of a distance in chosen coordinates, and the bounds that a solver's output proves."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hullopt import models
from hullopt.arrays import EPS, compute_row_norms, normalize_rows
from hullopt.errors import InputError
from hullopt.exact.conic.cone_program import ConeProgram, compile_program
from hullopt.exact.conic.fallback import Bounds, Task
from hullopt.exact.conic.preconditioned_hull import PreconditionedHull
from hullopt.exact.conic.scaled_program import Instance, PrimalCheck, ScaledProgram
from hullopt.exact.numerics.tolerances import (
    CONIC_FEASIBILITY_TOLERANCE,
    CONIC_GAP_RTOL,
    MEMBERSHIP_RTOL,
    MIN_ERROR_RTOL,
    NEAR_BOUNDARY_RTOL,
    NORMAL_COMPONENT_TOLERANCE,
    WEIGHT_CLEANING_RTOLS,
)
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.norms import DUAL_NORMS

_MAX_LINEAR_TERM = 1e4
"""The largest linear coefficient in the objective for a distant target; Clarabel rescales by up to
this factor."""


class CompiledDistance(NamedTuple):
    """The compiled projection or pair model, with the columns of its named variables."""

    program: ConeProgram
    weight_columns: list[slice]
    residual_columns: slice
    offset_columns: dict[int, slice]
    norm: float


def compile_distance(
    hulls: Sequence[PreconditionedHull], norm: float, *, squared: bool
) -> CompiledDistance:
    """Compile the projection model of one hull, or the pair model of two."""
    model: models.ProjectionModel | models.PairModel
    if len(hulls) == 1:
        origin = np.zeros(hulls[0].rows.shape[1])
        model = models.projection(origin, hulls[0].full_model, norm=norm, squared=squared)
    else:
        model = models.closest_pair(
            hulls[0].full_model, hulls[1].full_model, norm=norm, squared=squared
        )
    program = compile_program(model.problem, *(hull.normalized for hull in hulls))
    for hull in hulls:
        program = hull.center_rows(program, hull.model)
    weight_columns = [program.get_columns(hull.model.weights) for hull in hulls]
    offset_columns = {
        g: program.get_columns(hull.offsets.variable)
        for g, hull in enumerate(hulls)
        if hull.offsets
    }
    residual_columns = program.get_columns(model.link.args[1])
    return CompiledDistance(program, weight_columns, residual_columns, offset_columns, norm)


class Coordinates(NamedTuple):
    """The coordinates ``(rows - origin) / units`` of each hull, and the scales of its variables.

    Attributes
    ----------
    origins : ndarray of shape (set_count, d)
        Zero for a hull whose weights need not sum to one.
    units : ndarray of shape (d,)
        If they differ, the model minimizes another norm, which decides only membership.
    weight_scales : list of ndarray
    """

    origins: np.ndarray
    units: np.ndarray
    weight_scales: list[np.ndarray]


class Projection(NamedTuple):
    """The solution for one target. `points` and `direction` are in normalized coordinates.

    `direction` has unit dual norm. `distance`, like the bounds that accompany it, is in multiples
    of the largest unit.
    """

    weights: list[np.ndarray]
    points: np.ndarray
    direction: np.ndarray
    distance: float
    independent: bool


class DistanceModel:
    """A compiled distance in given coordinates. It is immutable, and targets only change arrays."""

    def __init__(
        self,
        hulls: Sequence[PreconditionedHull],
        compiled: CompiledDistance,
        coordinates: Coordinates,
    ) -> None:
        self._hulls, self._coordinates = hulls, coordinates
        program, self._weight_columns, self._residual_columns, self._offset_columns, self._norm = (
            compiled
        )
        origins, units, weight_scales = coordinates
        self._signs, self._unit = np.array(SIGNS[: len(hulls)]), float(units.max())
        self._rows = [(h.rows - origin) / units for h, origin in zip(hulls, origins, strict=True)]
        self._row_magnitudes = [np.abs(hull.rows) for hull in hulls]

        # The residual constraint of the model, in these coordinates, becomes the leading rows.
        link, known_scales = np.zeros((len(units), len(program.c))), np.zeros(len(program.c))
        link[:, self._residual_columns] = -np.eye(len(units))
        known_scales[self._residual_columns] = 1
        for g, columns in enumerate(self._weight_columns):
            link[:, columns] = self._signs[g] * self._rows[g].T
            known_scales[columns] = weight_scales[g]
        for g, columns in self._offset_columns.items():
            link[:, columns] = np.diag(self._signs[g] / units)
            known_scales[columns] = units
        program = program.replace_equalities(self._residual_columns, csr_array(link))
        self.program = ScaledProgram(program, known_scales)
        self._link_scales = self.program.row_scales[: len(units)]

        cones = program.cones
        self._is_nonlinear_hull_block = np.arange(len(cones.boundaries) - 1) >= cones.linear_count
        objective_rows = self.program.A[:, self._residual_columns].indices
        self._is_nonlinear_hull_block[cones.row_blocks[objective_rows]] = False

    def make_task(self, target: np.ndarray, tolerance: float) -> Task[Projection]:
        """Return the task of bounding the distance from `target` to within `tolerance`."""
        b = self.program.b.copy()
        b[: len(target)] = self._convert_target(target) / self._link_scales
        instance = Instance(self.program, b, self.program.c)
        return Task(instance, partial(self._compute_bounds, instance, target, tolerance, 1.0))

    def make_distant_task(self, target: np.ndarray, tolerance: float) -> Task[Projection]:
        """Like `make_task`, but minimize ``‖z‖² - 2 target @ z`` in a squared model.

        A large distance is insensitive to the nearest point z, so a solver can find it to ten
        digits without finding z. Without the constant ``‖target‖²``, z determines the objective.
        """
        offset = self._convert_target(target)
        norm = float(compute_row_norms(offset))
        curvature = min(math.sqrt(norm), _MAX_LINEAR_TERM) / norm / 2
        c = self.program.c.copy()
        c[self._residual_columns] = -2 * curvature * offset
        instance = Instance(self.program, self.program.b, c, curvature)
        compute_bounds = partial(self._compute_bounds, instance, target, tolerance, norm)
        return Task(instance, compute_bounds, is_strict=True)

    def _convert_target(self, target: np.ndarray) -> np.ndarray:
        return (target - self._signs @ self._coordinates.origins) / self._coordinates.units

    def _compute_bounds(
        self,
        instance: Instance,
        target: np.ndarray,
        tolerance: float,
        min_norm: float,
        x: np.ndarray,
        y: np.ndarray,
    ) -> Bounds[Projection] | None:
        """Bound the distance from above by the weights in `x`, and from below by `y`."""
        origins, units, weight_scales = self._coordinates
        offset, d = self._convert_target(target), len(target)
        size = max(1.0, float(compute_row_norms(offset)))
        if (cleaned := self._clean_weights(instance, offset, size, x, y)) is None:
            return None
        variables, check = cleaned
        points = self._compute_points(variables, x)
        distance = self._compute_norm(self._signs @ points - offset)
        size = max(size, compute_row_norms(points).max())

        magnitudes = np.abs(target) + np.abs(origins).sum(axis=0)
        for values, row_magnitudes in zip(variables, self._row_magnitudes, strict=True):
            magnitudes += np.abs(values) @ row_magnitudes
        rounding_errors = 2 * EPS * magnitudes / units
        for columns in self._offset_columns.values():
            rounding_errors += 2 * EPS * np.abs(x[columns])
        cancellation_error = max(hull.cancellation_error for hull in self._hulls)
        min_error = MIN_ERROR_RTOL * size + cancellation_error * max(size, 1 / units.min())
        upper = distance + min_error + self._compute_norm(rounding_errors)
        upper += self._estimate_violation_error(instance, check, distance, size)

        normal = y[:d] / self._link_scales
        direction = self._normalize_direction(normal)
        lower = self._separate_by_support(direction / units, target) - MEMBERSHIP_RTOL * size
        independent = bool(np.isfinite(lower))
        if independent and lower > upper + CONIC_GAP_RTOL * size:
            names = " or ".join(f"{h.normalized.point_set.hull!r}.support" for h in self._hulls)
            scale = self._unit * self._hulls[0].normalized.scale
            raise InputError(
                f"{names} is below a point that its constraints allow: lower bound "
                f"{lower * scale:.6g} exceeds upper bound {upper * scale:.6g}. Run "
                "hullopt.check_hull on the hull."
            )
        if not independent:
            # Divided by the norm of `normal`, the multipliers bound the support function.
            min_norm *= max(1, *(1 / scales.max() for scales in weight_scales))
            dual_error = self.program.compute_dual_error(instance, x, y, min_norm)
            support_bound = instance.b[d:] @ y[d:] + dual_error
            dual_norm = np.linalg.norm(normal, DUAL_NORMS[self._norm])
            lower = (-support_bound - normal @ offset) / dual_norm if dual_norm else 0.0
            lower = min(lower, distance) - min_error
        lower -= np.abs(direction) @ rounding_errors
        lower = min(lower, distance) if lower > 0 else 0.0

        weights = [h.convert_to_weights(v) for h, v in zip(self._hulls, variables, strict=True)]
        unit, direction = self._unit, direction * (self._unit / units)
        solution = Projection(
            weights, origins + points * units, direction, distance * unit, independent
        )
        return Bounds(lower * unit, upper * unit, tolerance, solution)

    def _clean_weights(
        self, instance: Instance, offset: np.ndarray, size: float, x: np.ndarray, y: np.ndarray
    ) -> tuple[list[np.ndarray], PrimalCheck] | None:
        """Return each hull's variables, with negligible weights set to zero, if feasible."""
        scales = self._coordinates.weight_scales
        variables = [x[columns] * scales[g] for g, columns in enumerate(self._weight_columns)]
        residual = self._signs @ self._compute_points(variables, x) - offset
        for rtol in WEIGHT_CLEANING_RTOLS:
            cleaned = [
                hull.zero_small_weights(variables[g], scales[g], rtol)
                for g, hull in enumerate(self._hulls)
            ]
            if all(new is old for new, old in zip(cleaned, variables, strict=True)):
                break
            cleaned_residual = self._signs @ self._compute_points(cleaned, x) - offset
            change = self._compute_norm(cleaned_residual) - self._compute_norm(residual)
            if abs(change) > MIN_ERROR_RTOL * size:
                continue
            cleaned_x = x.copy()
            for g, columns in enumerate(self._weight_columns):
                cleaned_x[columns] = cleaned[g] / scales[g]
            check = self._check_hull_constraints(instance, cleaned_x, y)
            if check and check.objective_error <= CONIC_GAP_RTOL / 10 * size:
                return cleaned, check
        check = self._check_hull_constraints(instance, x, y)
        return check and (variables, check)

    def _check_hull_constraints(
        self, instance: Instance, x: np.ndarray, y: np.ndarray
    ) -> PrimalCheck | None:
        """Check all rows but the residual constraint, since the residual is recomputed."""
        b, d = instance.b.copy(), len(self._link_scales)
        b[:d] = (self.program.A @ x)[:d]
        return self.program.check_primal(b, x, y)

    def _compute_points(self, variables: list[np.ndarray], x: np.ndarray) -> np.ndarray:
        """Return the point of each hull, from its `variables` and its offset in `x`."""
        points = np.array([v @ rows for v, rows in zip(variables, self._rows, strict=True)])
        for g, columns in self._offset_columns.items():
            points[g] += x[columns]
        return points

    def _compute_norm(self, vector: np.ndarray) -> float:
        return float(np.linalg.norm(vector, self._norm))

    def _normalize_direction(self, normal: np.ndarray) -> np.ndarray:
        """Scale `normal` to unit dual norm."""
        direction = normalize_rows(normal)
        if self._offset_columns:
            direction[np.abs(direction) < NORMAL_COMPONENT_TOLERANCE] = 0
        if self._norm == 2:
            return direction
        return direction / (np.linalg.norm(direction, DUAL_NORMS[self._norm]) or 1)

    def _estimate_violation_error(
        self, instance: Instance, check: PrimalCheck, distance: float, size: float
    ) -> float:
        """Return by how much the constraint violations may have decreased `distance`."""
        error, max_violation = check.objective_error, max(0.0, check.violations.max())
        if self.program.P is not None:
            square_error = error / instance.curvature
            error = square_error and square_error / (
                math.hypot(distance, square_error**0.5) + distance
            )
        is_tight = check.violations[self._is_nonlinear_hull_block] > -CONIC_FEASIBILITY_TOLERANCE
        if (
            distance < NEAR_BOUNDARY_RTOL * size
            and is_tight.any()
            and not all(hull.has_interior() for hull in self._hulls)
        ):
            return error + 4 * math.sqrt(max_violation) * size
        return error + 4 * max_violation * size

    def _separate_by_support(self, normal: np.ndarray, target: np.ndarray) -> float:
        """Return the separation along `normal`, or NaN without closed-form support functions."""
        direction = normalize_rows(normal)
        separation = -direction @ target
        for sign, hull in zip(self._signs, self._hulls, strict=True):
            (value,), error = hull.normalized.evaluate_support(-sign * direction[None])
            separation -= value + error
        return float(separation * (direction @ normal))
