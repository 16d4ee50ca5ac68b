"""An equilibrated cone program, and the checks of a solver's output against its data."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, diags_array

from hullopt.arrays import EPS
from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.cone_program import ConeProgram
from hullopt.exact.conic.equilibration import compute_resolution, equilibrate_program
from hullopt.exact.numerics.tolerances import CONIC_FEASIBILITY_TOLERANCE, RAY_RTOL

MAX_WEIGHT_NORM = 64
"""A bound on the L1 norm of the scaled optimal variables, beyond a multiple of the computed ones.
Weights on a simplex have norm one, and preconditioning keeps unbounded weights near that."""
_MAX_ROW_IMBALANCE = 1e3
"""Where the terms of a constraint differ by more, its tolerance shrinks with the smaller ones."""
_MAX_RELATIVE_VIOLATION = 0.1
"""Of the smallest bound. Beyond it the solver may ignore that bound, so its multiplier is zero."""
_SENSITIVITY_FACTOR = 4
"""An objective error that grows as the k-th root of a violation is k times its linear estimate."""
_MIN_RAY_MARGIN = 1e4
"""A ray's objective must exceed its violation by this factor. For an infeasibility certificate,
that excludes all points up to this multiple of the scaled variables' expected magnitude."""


class Instance(NamedTuple):
    """A program with scaled vectors `b` and `c`. `curvature` multiplies its matrix ``P``."""

    program: ScaledProgram
    b: np.ndarray
    c: np.ndarray
    curvature: float = 1.0


class PrimalCheck(NamedTuple):
    """The constraint violations of a feasible point.

    Attributes
    ----------
    violations : ndarray of shape (block_count,)
        They include rounding errors, and are negative strictly inside a cone.
    objective_error : float
        An estimate of how much the violations have decreased the objective.
    """

    violations: np.ndarray
    objective_error: float


class ScaledProgram:
    """A `ConeProgram` in the variables ``x / column_scales``. Its methods take scaled vectors."""

    def __init__(self, program: ConeProgram, known_scales: np.ndarray) -> None:
        scaled = equilibrate_program(program, known_scales)
        A, self.b, self.row_scales, self.column_scales = scaled
        self.cones, self.c = program.cones, program.c * self.column_scales
        self.A, self._transpose, self._magnitudes = csc_array(A), A.T.tocsr(), abs(A)
        self.P = None
        if program.P is not None:
            scales = diags_array(self.column_scales)
            self.P = csc_array(scales @ program.P @ scales)
        self.cache = ModelCache()
        """The models that solvers build from this program."""
        self._b_errors = program.b_errors / self.row_scales

        rows = np.repeat(np.arange(len(self.b)), np.diff(A.indptr))
        self._min_entries, self._max_entries = np.ones(len(self.b)), np.zeros(len(self.b))
        np.minimum.at(self._min_entries, rows, np.abs(A.data))
        np.maximum.at(self._max_entries, rows, np.abs(A.data))
        self._hidden_columns, self._hidden_entries = self._find_hidden_columns(known_scales)
        tolerance = CONIC_FEASIBILITY_TOLERANCE * min(
            1, _MAX_ROW_IMBALANCE / self._compute_imbalance()
        )
        is_known = known_scales > 0
        if (known_scales != is_known).any():  # small variables are priced as hidden columns
            scaled = equilibrate_program(program, is_known.astype(float))
        max_violation = _MAX_RELATIVE_VIOLATION * compute_resolution(program, scaled, is_known)
        self._tolerances = np.full(len(self.cones.boundaries) - 1, min(tolerance, max_violation))
        self._tolerances[: self.cones.zero_count] = tolerance

    def check_primal(self, b: np.ndarray, x: np.ndarray, y: np.ndarray) -> PrimalCheck | None:
        """Return the violations by `x`, priced cone by cone at `y`; None if any is too large."""
        cones, term_sums = self.cones, self._magnitudes @ np.abs(x) + np.abs(b)
        violations = cones.compute_violations(b - self.A @ x)
        violations += cones.compute_block_maxima(2 * EPS * term_sums + self._b_errors)
        sizes = cones.compute_block_maxima(np.maximum(term_sums, self._min_entries))
        if not (violations <= self._tolerances * np.minimum(1, _MAX_ROW_IMBALANCE * sizes)).all():
            return None
        error = np.abs(y) @ np.maximum(violations, 0)[cones.row_blocks]
        smallest_entry = self._hidden_entries.min(
            where=x[self._hidden_columns] != 0, initial=np.inf
        )
        error += violations[cones.zero_count :].max(initial=0) / smallest_entry
        return PrimalCheck(violations, _SENSITIVITY_FACTOR * float(error))

    def compute_dual_error(
        self, instance: Instance, x: np.ndarray, y: np.ndarray, min_norm: float = 1.0
    ) -> float:
        """Estimate by how much ``-b @ y`` exceeds a valid dual bound, given the residual of `y`.

        The exact excess is the inner product of that residual with the unknown optimal variables.
        They are taken to be comparable to `x`, plus any vector of norm comparable to `min_norm`.
        """
        residuals = self._transpose @ y + instance.c
        if self.P is not None:
            residuals += instance.curvature * (self.P @ x)
        residuals, x = np.abs(residuals), np.abs(x)
        term_sums = self._magnitudes @ x + np.abs(instance.b)
        violations = np.maximum(self.cones.compute_dual_violations(y), 0)
        error = _SENSITIVITY_FACTOR * (
            residuals @ x + violations[self.cones.row_blocks] @ term_sums
        )
        error += MAX_WEIGHT_NORM * min_norm * max(residuals.max(), violations.max())
        return float(error + np.abs(y) @ (2 * EPS * term_sums + self._b_errors))

    def is_infeasibility_ray(self, b: np.ndarray, y: np.ndarray) -> bool:
        """Return whether `y` is in the dual cone, with ``A.T @ y == 0`` and ``b @ y < 0``."""
        if not (np.isfinite(y).all() and y.any()):
            return False
        y = y / np.abs(y).max()
        violation = max(np.abs(self._transpose @ y).max(), *self.cones.compute_dual_violations(y))
        constant = np.abs(b) @ np.abs(y)
        margin = -b @ y - np.abs(y) @ self._b_errors - 16 * EPS * constant
        return violation <= RAY_RTOL and margin > _MIN_RAY_MARGIN * max(1, constant) * violation

    def is_unbounded_ray(self, c: np.ndarray, x: np.ndarray) -> bool:
        """Return whether `x` is a recession direction of the constraints with ``c @ x < 0``."""
        if self.P is not None or not (np.isfinite(x).all() and x.any()):
            return False
        x = x / np.abs(x).max()
        if c @ x >= 0:
            return False
        # Relative to the coefficients, since the row of a distant bound is scaled down.
        entries = self.cones.compute_block_maxima(self._max_entries)
        violations = self.cones.compute_violations(-(self.A @ x))
        violation = max(EPS, (violations / np.where(entries > 0, entries, 1)).max())
        return violation <= RAY_RTOL and -c @ x > _MIN_RAY_MARGIN * violation * np.abs(c).max()

    def _find_hidden_columns(self, known_scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the small variables that no inequality resolves, and their largest coefficients.

        A violation lets such a variable, the weight of a distant row, move by far more than itself.
        """
        (columns,) = ((known_scales > 0) & (known_scales < 1 / _MAX_ROW_IMBALANCE)).nonzero()
        if len(columns) == 0 or self.cones.zero_count == len(self.b):
            return columns[:0], np.empty(0)
        entries = self._magnitudes[self.cones.zero_count :, columns].max(axis=0).toarray()
        is_hidden = (entries > 0) & (entries < 1 / _MAX_ROW_IMBALANCE)
        return columns[is_hidden], entries[is_hidden]

    def _compute_imbalance(self) -> float:
        """Return the largest ratio between the rows of an exponential or power cone.

        Such a cone is sensitive to its smallest row, but all its rows must share one scale.
        """
        sizes = np.maximum(self._max_entries, np.abs(self.b))
        ratios = self.cones.compute_block_maxima(sizes)[self.cones.row_blocks][sizes > 0]
        is_nonsymmetric = self.cones.row_blocks[sizes > 0] >= self.cones.symmetric_count
        return float((ratios / sizes[sizes > 0]).max(where=is_nonsymmetric, initial=1))
