"""Goldfarb and Idnani's dual active-set method for a projection, in extended precision.

It serves the problems that are well conditioned entry by entry but not in norm, such as those
whose columns differ in scale by 1e12. Only the active rows use extended precision.
"""

from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from typing import Any, NamedTuple

import numpy as np

from hullopt.arrays import EPS
from hullopt.exact.numerics.tolerances import COMBINATION_RTOL

_CONTEXT = Context(prec=150)
"""The updates square the condition number, so this leaves 70 digits for one of 1e40."""
_ZERO_RTOL = Decimal("1e-70")
"""Entries below this fraction of a vector's inputs are rounding errors of `_CONTEXT`."""

_convert_to_decimals: Any = np.frompyfunc(Decimal, 1, 1)


class DualSolution(NamedTuple):
    """The last iterate of `project_on_halfspaces`.

    Attributes
    ----------
    point : ndarray of shape (d,)
    multipliers : ndarray of shape (K,)
        They satisfy ``query - point == multipliers @ W``, unless `is_ray`.
    is_ray : bool
        Whether instead ``multipliers @ W`` is zero, and `point` violates that sum of inequalities.
    coefficients, residual : ndarrays of shapes (K,) and (d,)
        ``direction == coefficients @ W + residual``, by least squares on the active rows.
    """

    point: np.ndarray
    multipliers: np.ndarray
    is_ray: bool
    coefficients: np.ndarray
    residual: np.ndarray


def compute_slack_errors(points: np.ndarray, W: np.ndarray, h: np.ndarray | float) -> np.ndarray:
    """Bound the rounding error of ``h - W @ x`` for each row x of `points`."""
    return (np.sqrt(W.shape[1]) + 2) * EPS * np.matvec(np.abs(W), np.abs(points)) + EPS * np.abs(h)


def is_combination(multipliers: np.ndarray, W: np.ndarray, vector: np.ndarray | float) -> bool:
    """Return whether ``multipliers @ W`` equals `vector` up to rounding, in every entry."""
    multipliers, W = multipliers[multipliers != 0], W[multipliers != 0]
    magnitudes = np.abs(multipliers) @ np.abs(W) + np.abs(vector)
    return bool(np.all(np.abs(multipliers @ W - vector) <= COMBINATION_RTOL * magnitudes))


def find_conic_combination(
    coefficients: np.ndarray, W: np.ndarray, vector: np.ndarray | float
) -> np.ndarray | None:
    """Return the positive `coefficients` if they combine the rows into `vector`, or else None.

    If the rows are dependent only up to rounding, unrelated rows have tiny coefficients too.
    """
    for threshold in (0, COMBINATION_RTOL * coefficients.max()):
        multipliers = np.where(coefficients > max(threshold, 0), coefficients, 0)
        if is_combination(multipliers, W, vector):
            return multipliers
    return None


def project_on_halfspaces(
    W: np.ndarray,
    h: np.ndarray,
    query: np.ndarray,
    initial_rows: Sequence[int] | np.ndarray = (),
    direction: np.ndarray | None = None,
    step_size: float = 0.0,
) -> DualSolution:
    """Project ``query + step_size * direction`` on ``W @ x <= h``. The caller checks the result.

    `W` is (K, d), with rows of similar norms. Violated rows among `initial_rows` enter first.
    """
    is_initial = np.isin(np.arange(len(W)), initial_rows)
    with localcontext(_CONTEXT):
        vector = _convert_to_decimals(np.zeros(len(query)) if direction is None else direction)
        state = _State(W, _convert_to_decimals(query) + Decimal(step_size) * vector)
        ray = None
        for _ in range(100 + 20 * min(W.shape)):
            point = state.point.astype(float)
            violations = W @ point - h - compute_slack_errors(point, W, h)
            violations[state.indices] = 0
            if violations.max(where=is_initial, initial=0) > 0:
                violations[~is_initial] = 0
            index = int(violations.argmax())
            if violations[index] <= 0 or (ray := state.add_row(index, h[index])) is not None:
                break
        coefficients, residual = state.decompose(vector)
    return DualSolution(
        state.point.astype(float),
        state.scatter(state.multipliers) if ray is None else ray,
        ray is not None,
        state.scatter(coefficients),
        residual.astype(float),
    )


class _State:
    """A point, and its k active rows with their multipliers and (k, d) pseudoinverse."""

    def __init__(self, W: np.ndarray, point: np.ndarray) -> None:
        self.W, self.point, self.magnitude = W, point, np.abs(point).max()
        self.indices: list[int] = []
        self.rows = self.pseudoinverse = np.empty((0, len(point)), object)
        self.multipliers = np.empty(0, object)

    def scatter(self, values: np.ndarray) -> np.ndarray:
        """Return the (K,) floats that hold `values` at the active rows."""
        result = np.zeros(len(self.W))
        result[self.indices] = values
        return result

    def decompose(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least-squares coefficients and residual of `vector` on the active rows."""
        magnitude = np.abs(vector).max()
        coefficients = _remove_noise(self.pseudoinverse @ vector, magnitude)
        return coefficients, _remove_noise(vector - coefficients @ self.rows, magnitude)

    def add_row(self, index: int, offset: float) -> np.ndarray | None:
        """Move until the violated row `index` is active, or return multipliers that prevent it."""
        row, multiplier = _convert_to_decimals(self.W[index]), Decimal(0)
        while True:
            coefficients, residual = self.decompose(row)
            candidate = -self.scatter(coefficients)
            candidate[index] = 1
            ray = find_conic_combination(candidate, self.W, 0.0)
            if ray is not None and ray[index] > 0:
                return ray
            squared_norm = residual @ residual
            ratios = {i: self.multipliers[i] / c for i, c in enumerate(coefficients) if c > 0}
            if squared_norm:
                ratios[-1] = (row @ self.point - Decimal(offset)) / squared_norm
            if not ratios:
                return candidate
            blocking = min(ratios, key=ratios.__getitem__)
            step_size = ratios[blocking]
            self.magnitude = max(self.magnitude, np.abs(self.point).max())
            self.point = _remove_noise(self.point - step_size * residual, self.magnitude)
            self.multipliers = self.multipliers - step_size * coefficients
            multiplier += step_size
            if blocking < 0:
                break
            self._remove_row(blocking)
        dual_row = residual / squared_norm
        self.pseudoinverse = np.vstack(
            [self.pseudoinverse - np.outer(coefficients, dual_row), dual_row]
        )
        self.rows = np.vstack([self.rows, row])
        self.multipliers = np.append(self.multipliers, np.array([multiplier]))
        self.indices.append(index)
        return None

    def _remove_row(self, position: int) -> None:
        dual_row, others = self.pseudoinverse[position], np.delete(self.pseudoinverse, position, 0)
        self.pseudoinverse = others - np.outer(others @ dual_row, dual_row / (dual_row @ dual_row))
        self.rows = np.delete(self.rows, position, 0)
        self.multipliers = np.delete(self.multipliers, position)
        del self.indices[position]


def _remove_noise(values: np.ndarray, magnitude: Decimal) -> np.ndarray:
    values[np.abs(values) <= _ZERO_RTOL * magnitude] = Decimal(0)
    return values
