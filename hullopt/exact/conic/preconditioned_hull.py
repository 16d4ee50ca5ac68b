"""A change of variables that keeps a solver's unknowns near one when the weights are not."""

from functools import cached_property, partial

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from hullopt import models
from hullopt.arrays import EPS, compute_row_norms, compute_safe_row_norms
from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.cone_program import ConeProgram, compile_program
from hullopt.exact.conic.linear_objective import LinearMaximizer
from hullopt.exact.conic.local_scales import (
    MAX_SCALE_RATIO,
    compute_local_radius,
    compute_lower_median,
    select_distinct_rows,
)
from hullopt.exact.conic.normalized_hull import NormalizedHull
from hullopt.exact.conic.offset_set import OffsetSet
from hullopt.exact.conic.scaled_program import MAX_WEIGHT_NORM
from hullopt.exact.numerics.row_space import RowSpace, compute_row_space
from hullopt.exact.numerics.tolerances import (
    CONIC_FEASIBILITY_TOLERANCE,
    SPAN_NOISE_RTOL,
    WEIGHT_PROBE_RTOL,
)
from hullopt.exact.preprocessing.affine_elimination import AffineElimination
from hullopt.exact.preprocessing.affine_span import compute_affine_span
from hullopt.models.parts import ModeledHull
from hullopt.tables import Table

_MIN_RELATIVE_WIDTH = 1e-2
"""Reaching the radius along a narrower direction takes weights beyond `MAX_WEIGHT_NORM`."""
_MAX_CENTERED_SUMS = 8
"""Each costs a pass over the program, and a transport plan has one for every row."""
_AFFINE_CANCELLATION, _CONE_CANCELLATION = 16 * EPS, 2048 * EPS
"""The error of a point, times the relative width of the narrowest direction. A cone's variables
may stay large, since its constraints couple them to the added rows."""


class PreconditionedHull:
    """The same hull as ``variables @ rows``, where each of `rows` is a combination of the points.

    A solver ignores a short row or a narrow direction, although unbounded weights can reach any
    distance along it. So if the weights are unbounded, a cone's rows are scaled to unit norm, and
    one row is added along each narrow direction.

    Attributes
    ----------
    normalized : NormalizedHull
    rows : ndarray of shape (k, d)
    model, full_model : ModeledHull
        The variables and their constraints, without and with the hull's offset.
    offsets : OffsetSet or None
    cancellation_error : float
        The error of a point, relative to the radius, from large weights that cancel.
    """

    def __init__(self, normalized: NormalizedHull) -> None:
        self.normalized, self.sums_to_one = normalized, normalized.sums_to_one
        self.rows, self.cancellation_error = normalized.points, 0.0
        self._row_norms = np.ones(len(self.rows))
        self._preconditioner: csr_array | None = None
        self._cache = ModelCache()
        self._create_model()
        self._unconditioned = self.model
        if normalized.point_set.span:
            self._use_affine_basis()
        elif not normalized.point_set.box:
            if not self.sums_to_one and not self.is_bounded:
                self._normalize_rows()
            self._precondition_narrow_directions()
        self.full_model, self.offsets = self.model, None
        if normalized.has_offset:
            self.offsets = offsets = OffsetSet(normalized)
            model, constraints = self.model, self.model.constraints + offsets.constraints
            self.full_model = ModeledHull(
                model.table, model.hull, model.weights, constraints, offsets.variable
            )

    @property
    def is_bounded(self) -> bool:
        """Whether the weights are known to be of moderate size."""
        point_set = self.normalized.point_set
        if point_set.box:
            return not point_set.span
        return self._cache.get_or_build("bounded", partial(self._probe, self._unconditioned, []))

    @cached_property
    def has_distant_rows(self) -> bool:
        """Whether a quarter of the distinct rows lie in a ball far smaller than the radius."""
        rows = self.distinct_rows
        local_radius = compute_local_radius(rows, compute_lower_median(rows) * self.sums_to_one)
        return len(rows) > 1 and local_radius < self.normalized.radius / MAX_SCALE_RATIO

    @cached_property
    def distinct_rows(self) -> np.ndarray:
        """The normalized points without repetitions."""
        return select_distinct_rows(self.normalized)

    @property
    def maximizer(self) -> LinearMaximizer:
        """The compiled support model, without the offset."""
        return self._cache.get_or_build(self.model, partial(self.build_maximizer, self.model, []))

    def has_interior(self) -> bool:
        """Return whether some weights and offset are strictly inside every nonlinear cone."""
        return self.maximizer.has_interior() and (not self.offsets or self.offsets.has_interior())

    def build_maximizer(self, model: ModeledHull, extra: list[cp.Constraint]) -> LinearMaximizer:
        """Compile the support model of `model`, with `extra` constraints; the offset comes last."""
        problem = models.support(np.ones(self.rows.shape[1]), model).problem
        problem = cp.Problem(problem.objective, problem.constraints + extra)
        program = self.center_rows(compile_program(problem, self.normalized), model)
        columns = program.get_columns(model.weights)
        if model.offset is None:
            return LinearMaximizer(program, columns)
        return LinearMaximizer(program, np.r_[columns, program.get_columns(model.offset)])

    def center_rows(self, program: ConeProgram, model: ModeledHull) -> ConeProgram:
        """Apply `ConeProgram.center_rows` to weights and auxiliary weights that sum to one."""
        if not self.sums_to_one:
            return program
        rtol = 4 * EPS + 64 * self.cancellation_error
        weight_columns = program.get_columns(model.weights)
        program = program.center_rows(weight_columns, rtol)
        for columns in program.find_unit_sums(len(self._row_norms))[:_MAX_CENTERED_SUMS]:
            if columns != weight_columns:
                program = program.center_rows(columns, 4 * EPS)
        return program

    def convert_to_weights(self, variables: np.ndarray) -> np.ndarray:
        """Return the weights on the points that give ``variables @ rows``."""
        return variables if self._preconditioner is None else variables @ self._preconditioner

    def convert_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the coefficients on the variables of the linear function ``scores @ weights``."""
        return scores if self._preconditioner is None else self._preconditioner @ scores

    def zero_small_weights(
        self, variables: np.ndarray, scales: np.ndarray, rtol: float
    ) -> np.ndarray:
        """Return `variables`, of magnitudes `scales`, without the weights below `rtol` of the rest.

        An interior-point method leaves a small weight on every row that should have none.
        """
        if self.normalized.point_set.span:
            return variables
        n = len(self._row_norms)
        values = self.convert_to_weights(variables) * self._row_norms
        magnitudes = np.abs(values) / scales[:n]
        is_small = magnitudes < rtol * max(magnitudes.max(), 1 / n)
        if (magnitudes[values < 0] < CONIC_FEASIBILITY_TOLERANCE).all():
            is_small |= values < 0  # these would be outside the domain of an entropy
        if not is_small.any() or (self.sums_to_one and values[~is_small].sum() <= 0):
            return variables
        cleaned = np.zeros(len(variables))
        cleaned[:n] = np.where(is_small, 0, values)
        return cleaned / cleaned.sum() if self.sums_to_one else cleaned

    def _create_model(self) -> None:
        variables = cp.Variable(len(self.rows))
        weights = variables if self._preconditioner is None else variables @ self._preconditioner
        constraints = self.normalized.create_constraints(weights)
        hull = self.normalized.point_set.hull
        self.model = ModeledHull(Table.from_array(self.rows), hull, variables, constraints)

    def _use_affine_basis(self) -> None:
        point_set, scale = self.normalized.point_set, self.normalized.scale
        assert point_set.span
        affine = AffineElimination([point_set], scale)
        steps = np.vstack(
            [np.zeros(len(self.rows)), affine.coefficients[0] * (scale / affine.unit)]
        )
        self._preconditioner = csr_array(point_set.span.center_weights + steps)
        self.rows = np.vstack([affine.centers[0], affine.centers[0] + affine.row_space.basis])
        self._create_model()

    def _normalize_rows(self) -> None:
        norms = compute_row_norms(self.rows)
        self._row_norms = np.where(norms > 0, norms, 1)
        self._preconditioner = diags_array(1 / self._row_norms, format="csr")
        self.rows = self.rows / self._row_norms[:, None]
        self._create_model()

    def _precondition_narrow_directions(self) -> None:
        """Drop the directions that are rounding errors, and add a row for each narrow one."""
        n, radius = len(self.rows), compute_row_norms(self.rows).max()
        center_weights, row_space = self._compute_row_space()
        center = center_weights @ self.rows
        noise = row_space.deflate(self.rows - center)
        widths = 1 / (compute_safe_row_norms(row_space.coefficients) * np.sqrt(n) * radius)
        is_narrow = widths < _MIN_RELATIVE_WIDTH
        if (
            not (is_narrow.any() or np.abs(noise).max() > SPAN_NOISE_RTOL * radius)
            or self.is_bounded
        ):
            return
        if self._probe(self.model, [cp.norm(self.model.weights @ self.rows) <= radius]):
            return  # large weights give only distant points
        error = _AFFINE_CANCELLATION if self.sums_to_one else _CONE_CANCELLATION
        self.cancellation_error = error / widths[is_narrow].min(initial=np.inf)
        self.rows = np.vstack([self.rows - noise, center + radius * row_space.basis[is_narrow]])
        scaling = diags_array(1 / self._row_norms)
        added = csr_array(center_weights + radius * row_space.coefficients[is_narrow])
        self._preconditioner = vstack([scaling, added @ scaling], format="csr")
        self._create_model()

    def _compute_row_space(self) -> tuple[np.ndarray, RowSpace]:
        """Return the weights of a center, and the span of `rows` about it."""
        table, scale = self.normalized.point_set.table, self.normalized.scale
        if self.sums_to_one:
            span = compute_affine_span(table)
            coefficients = span.row_space.coefficients / span.row_scales * (scale / span.unit)
            return span.center_weights, RowSpace(span.row_space.basis, coefficients)
        errors = table.eps * np.abs(self.rows).max(axis=0)
        errors += table.absolute_error / (scale * self._row_norms.max())
        n = len(self.rows)
        return np.zeros(n), compute_row_space(self.rows, errors, np.empty((0, n)))

    def _probe(self, model: ModeledHull, extra: list[cp.Constraint]) -> bool:
        """Return whether a random combination of the variables is bounded by `MAX_WEIGHT_NORM`."""
        maximizer = self.build_maximizer(model, extra)
        scores = np.random.default_rng(0).uniform(0, 1, model.weights.size)
        return all(
            abs(maximizer.maximize(sign * scores, rtol=WEIGHT_PROBE_RTOL).upper) <= MAX_WEIGHT_NORM
            for sign in (1, -1)
        )
