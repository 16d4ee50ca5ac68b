"""The linear soft-margin SVM, by Newton's method on a hinge loss whose smoothing decreases.

It minimizes ``ridge * ‖w‖² / 2 + sum(costs * loss(slacks))``, with ``slacks = 1 - margins``. The
derivative of the smoothed hinge is ``clip(1/2 + slack / width, 0, 1)``. Only the rows where it
is not clipped enter the Hessian, and only the rows near those are iterated on.

See Chapelle, "Training a support vector machine in the primal"; for the predictor step, Madsen and
Nielsen, "A finite smoothing algorithm for linear l1 estimation".
"""

import numpy as np
from scipy.linalg import lapack

from hullopt.compiled import compile_reassociated
from hullopt.exact.numerics.tolerances import (
    EARLY_NEWTON_DECREMENT_RTOL,
    HESSIAN_DIAGONAL_RTOL,
    LINE_SEARCH_RTOL,
    NEWTON_DECREMENT_RTOL,
)

_WIDTHS = (1.0, 0.25, 0.05, 0.01)
_WORKING_RATIO = 0.75
"""The free rows of a stage have slacks below half its width; the next works on a few more."""
_MAX_ITER_PER_STAGE = 100
_MAX_LINE_SEARCH_ITER = 100


class SmoothedNewton:
    """The state of the method.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
        The points, multiplied by `signs`.
    signs, costs : ndarray of shape (n,)
        The label of each row, 1 or -1, and the weight of its loss.
    ridge : float
        The inverse of the SVM's C.
    solution : ndarray of shape (d + 1,)
        The initial w and b. It is updated in place.

    Attributes
    ----------
    margins : ndarray of shape (n,)
        ``rows @ w + signs * b``.
    fractions : ndarray of shape (n,)
        Each dual variable as a fraction of its upper bound.
    """

    def __init__(
        self,
        rows: np.ndarray,
        signs: np.ndarray,
        costs: np.ndarray,
        ridge: float,
        solution: np.ndarray,
    ) -> None:
        self._rows, self._signs, self._costs, self.solution = rows, signs, costs, solution
        self._penalties = np.append(np.full(rows.shape[1], ridge), 0.0)
        self.margins = rows @ solution[:-1] + signs * solution[-1]
        # Only the direction of the initial solution is used; a line search sets its length.
        slacks, curvature = np.full(len(rows), 1 + _WIDTHS[0] / 2), self._penalties @ solution**2
        length = _search_line(slacks, self.margins, costs, _WIDTHS[0], 0.0, curvature)
        self.solution *= length
        self.margins *= length
        self.fractions = np.clip(0.5 + (1 - self.margins) / _WIDTHS[0], 0, 1)
        self._width, self._dual_sum = np.inf, np.zeros(len(solution))

    def run(self, *, stop_if_separated: bool) -> None:
        """Decrease the smoothing until the dual variables' sum is accurate to about one row."""
        for width in _WIDTHS:
            if stop_if_separated and self.margins.min() > 0:
                return
            self._run_stage(width, is_last=width == _WIDTHS[-1])

    def _run_stage(self, width: float, *, is_last: bool) -> None:
        """Minimize over the rows near the margin. The others keep their dual variables."""
        slacks = 1 - self.margins
        is_working = (np.abs(slacks) < _WORKING_RATIO * self._width) | (
            self.fractions != (slacks > 0)
        )
        (index,) = is_working.nonzero()
        rows = _gather_rows(self._rows, self._signs, index)
        costs, fractions, slacks = self._costs[index], self.fractions[index], slacks[index]
        fixed_sum = self._dual_sum
        if self._width < np.inf:
            fixed_sum = self._dual_sum - (costs * fractions) @ rows
        shifted_slacks = slacks + width / 2
        rtol = NEWTON_DECREMENT_RTOL if is_last else EARLY_NEWTON_DECREMENT_RTOL

        scatter = np.zeros((len(self.solution), len(self.solution)))
        is_free, was_free = (fractions > 0) & (fractions < 1), np.zeros(len(index), bool)
        for iteration in range(_MAX_ITER_PER_STAGE):
            # The first step predicts the new solution by keeping the free rows of the previous.
            if iteration == 0:
                duals = costs * np.where(is_free, shifted_slacks / width, fractions)
            else:
                is_free = (shifted_slacks > 0) & (shifted_slacks < width)
                duals = costs * np.clip(shifted_slacks / width, 0, 1)
            # With many free rows per column, the predictor's Hessian also serves the next step.
            if iteration != 1 or is_last or np.count_nonzero(is_free) < 2 * len(scatter):
                _update_scatter(scatter, rows, costs, is_free, was_free)
                was_free = is_free
            penalty_gradient = self._penalties * self.solution - fixed_sum
            gradient = penalty_gradient - duals @ rows
            step = self._solve_newton_system(scatter, gradient, width)
            is_converged = -gradient @ step <= rtol * width * duals.sum()
            changes, penalty_slope = rows @ step, penalty_gradient @ step
            step_size = _search_line(
                shifted_slacks, changes, costs, width, penalty_slope, self._penalties @ step**2
            )
            self.solution += step_size * step
            shifted_slacks -= step_size * changes
            if is_converged and iteration > 0:
                break

        self.fractions[index] = fractions = np.clip(shifted_slacks / width, 0, 1)
        self._width, self._dual_sum = width, fixed_sum + (costs * fractions) @ rows
        self.margins = self._rows @ self.solution[:-1] + self._signs * self.solution[-1]

    def _solve_newton_system(
        self, scatter: np.ndarray, gradient: np.ndarray, width: float
    ) -> np.ndarray:
        """Return the Newton step for the Hessian ``scatter / width + diag(penalties)``."""
        hessian = scatter.copy()
        hessian.flat[:: len(hessian) + 1] += (
            width * self._penalties + HESSIAN_DIAGONAL_RTOL * scatter.diagonal()
        )
        hessian[-1, -1] += HESSIAN_DIAGONAL_RTOL  # b has no penalty, and there may be no free row
        _, step, info = lapack.dposv(hessian.T, -width * gradient, lower=True, overwrite_a=True)
        return np.zeros_like(step) if info else step


def _update_scatter(
    scatter: np.ndarray,
    rows: np.ndarray,
    costs: np.ndarray,
    is_included: np.ndarray,
    was_included: np.ndarray,
) -> None:
    """Make `scatter` the weighted scatter matrix of the included rows, by the cheaper method."""
    (changed,) = (is_included != was_included).nonzero()
    if 2 * len(changed) < np.count_nonzero(is_included):
        selected = rows[changed]
        weights = np.where(is_included[changed], costs[changed], -costs[changed])
        update = selected.T @ (weights[:, None] * selected)
        scatter += update
        if (-update.diagonal() <= scatter.diagonal()).all():  # no cancellation
            return
    selected = _gather_scaled_rows(rows, costs, is_included.nonzero()[0])
    np.matmul(selected.T, selected, out=scatter)


@compile_reassociated
def _search_line(
    slacks: np.ndarray,
    changes: np.ndarray,
    costs: np.ndarray,
    width: float,
    penalty_slope: float,
    penalty_curvature: float,
) -> float:
    """Return the step size that minimizes the objective, by a bracketed Newton iteration.

    `slacks` plus half the width, their decrease per unit step `changes`, and `costs` are (n,).
    """
    lower, upper, step_size, inverse_width = 0.0, np.inf, 1.0, 1 / width
    for _ in range(_MAX_LINE_SEARCH_ITER):
        slope, curvature = penalty_slope + step_size * penalty_curvature, penalty_curvature
        for i in range(len(slacks)):
            fraction = (slacks[i] - step_size * changes[i]) * inverse_width
            clipped, weighted = min(max(fraction, 0.0), 1.0), costs[i] * changes[i]
            slope -= weighted * clipped
            curvature += weighted * changes[i] * inverse_width if clipped == fraction else 0.0
        lower, upper = (step_size, upper) if slope < 0 else (lower, step_size)
        proposal = step_size - slope / curvature
        if slope == 0 or abs(proposal - step_size) <= LINE_SEARCH_RTOL * step_size:
            break
        if not lower < proposal < upper:
            bisection = (lower + upper) / 2 if lower > 0 else upper / 8
            proposal = bisection if upper < np.inf else 2 * lower
        step_size = proposal
    return step_size


@compile_reassociated
def _gather_rows(rows: np.ndarray, signs: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return the (k, d + 1) rows `index` of the (n, d) `rows`, with the (n,) `signs` appended."""
    d = rows.shape[1]
    selected = np.empty((len(index), d + 1))
    for i, row in enumerate(index):
        for j in range(d):
            selected[i, j] = rows[row, j]
        selected[i, d] = signs[row]
    return selected


@compile_reassociated
def _gather_scaled_rows(rows: np.ndarray, costs: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return the (k, d) rows `index` of the (n, d) `rows`, times the roots of the (n,) `costs`."""
    selected = np.empty((len(index), rows.shape[1]))
    for i, row in enumerate(index):
        factor = np.sqrt(costs[row])
        for j in range(rows.shape[1]):
            selected[i, j] = factor * rows[row, j]
    return selected
