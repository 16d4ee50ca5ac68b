"""Fully corrective Frank–Wolfe projection, with quasi-Newton directions for curved sets.

The set K is known only by its support points: s(u) maximizes ``u @ x`` over K, with value H(u). The
origin lies in K. Each support point tightens both bounds on the distance from a target q:

- above, by projecting q onto the convex hull of the support points so far;
- below, by the separation ``δ = (u @ q - H) / ‖u‖``.

The Frank–Wolfe direction is the residual of that projection. It terminates on a polytope, but needs
thousands of calls near a curved boundary. There it is faster to maximize δ or, if δ <= 0, the gauge
``u @ q / H``. The gradient of either is a negative multiple of ``s - p``, where p is q moved onto
the supporting hyperplane: along u for δ, and toward the origin for the gauge. For an ellipsoid with
matrix C the Hessian is about ``δ I / ‖u‖ + H C / (u @ C @ u)``, which preconditions L-BFGS. Each
target follows whichever kind of direction has lately reduced its gap faster.

Shapes refer to m targets, a of them unfinished, d columns and k curvature pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS, compute_row_norms, normalize_rows
from hullopt.compiled import compile_reassociated
from hullopt.exact.algorithms.growing_hull import GrowingHull
from hullopt.exact.numerics.tolerances import FRANK_WOLFE_MERIT_RTOL
from hullopt.exact.numerics.vectors import compute_norm

_MIN_GAP_FRACTION = 1e-4
"""Of the tolerance. A gap that still halves in each step is reduced this far, to near rounding."""
_MAX_PAIR_COUNT = 40
_WINDOW = 6
"""The number of iterations over which the rate of convergence is measured."""
_INITIAL_RATE = 0.7
"""The decrease of the gap's logarithm per window that is assumed for Frank–Wolfe directions."""
_MIN_RATE = 1e-3
_EXPLORATION_FACTOR = 1.15
"""The last rate of the unused kind of direction grows by this per window, so it is tried again."""

_STATUS = np.dtype(
    [
        ("iteration", np.int64),
        ("pair_count", np.int64),
        ("uses_residual", np.bool_),
        ("step_size", float),
        ("gap", float),
        ("window_gap", float),
        ("other_rate", float),
    ],
    align=True,
)


class _State(NamedTuple):
    """The state of all targets.

    Attributes
    ----------
    targets, normals : ndarray of shape (m, d)
    lower, tolerances, stop_distances : ndarray of shape (m,)
    variances : ndarray of shape (d,)
    trials, bases, base_points : ndarray of shape (m, d)
        The direction being tried, and the best so far with its support point. They are not scaled
        to unit norm, which would distort the curvature pairs.
    steps, changes : ndarray of shape (m, k, d)
        The curvature pairs, in a ring buffer.
    status : ndarray of shape (m,), of type `_STATUS`
    """

    targets: np.ndarray
    normals: np.ndarray
    lower: np.ndarray
    tolerances: np.ndarray
    stop_distances: np.ndarray
    variances: np.ndarray
    trials: np.ndarray
    bases: np.ndarray
    base_points: np.ndarray
    steps: np.ndarray
    changes: np.ndarray
    status: np.ndarray


class FrankWolfe:
    """The iteration for a batch of targets. The caller evaluates the oracle until none is active.

    Parameters
    ----------
    targets : ndarray of shape (m, d)
    variances : ndarray of shape (d,)
        The positive diagonal of C, up to a factor. A poor model costs only iterations.
    tolerances, stop_distances : ndarray of shape (m,)
        A target is finished once its gap is within the first, or its distance exceeds the second.

    Attributes
    ----------
    active : ndarray of shape (a,)
        The indices of the unfinished targets.
    hull : GrowingHull
        The support points and their weights. Slot 0 is the origin.
    directions : ndarray of shape (a, d)
        The unit vectors at which to evaluate the oracle next.
    normals : ndarray of shape (m, d)
        The unit vectors that prove `lower`. They point toward the targets.
    lower : ndarray of shape (m,)
    """

    def __init__(
        self,
        targets: np.ndarray,
        variances: np.ndarray,
        tolerances: np.ndarray,
        stop_distances: np.ndarray,
    ) -> None:
        m, d = targets.shape
        self.hull = GrowingHull(np.zeros((m, d)), targets, get_slot_count(d))
        self.normals, self.lower = np.zeros((m, d)), np.zeros(m)
        (self.active,) = (compute_row_norms(targets) > tolerances).nonzero()
        status = np.zeros(m, _STATUS)
        status["window_gap"], status["other_rate"] = np.inf, _INITIAL_RATE
        self._state = _State(
            targets,
            self.normals,
            self.lower,
            tolerances,
            stop_distances,
            variances,
            normalize_rows(targets / variances),
            np.zeros((m, d)),
            np.zeros((m, d)),
            np.empty((m, _MAX_PAIR_COUNT, d)),
            np.empty((m, _MAX_PAIR_COUNT, d)),
            status,
        )
        self.directions = self._state.trials[self.active]

    @property
    def best_directions(self) -> np.ndarray:
        """The (m, d) directions with the largest separation or gauge so far; not of unit norm."""
        return self._state.bases

    def add_support_points(self, points: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Take a step, and return the slots of `hull` that now hold the (a, d) `points`.

        `points` must maximize along `directions` to within the (a,) `gaps`.
        """
        slots = self.hull.add_vertices(self.active, points)
        self.active, self.directions = _advance(
            self._state, self.active, points, gaps, self.hull.residuals
        )
        return slots


def get_slot_count(d: int) -> int:
    """Return the number of support points that are kept for each target in `d` dimensions."""
    return d + 3


@compile_reassociated
def _advance(
    state: _State, active: np.ndarray, points: np.ndarray, gaps: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Update the bounds, and return the unfinished targets with their next unit directions.

    `active` and `gaps` are (a,), `points` is (a, d) and `residuals` is (m, d).
    """
    d = points.shape[1]
    unfinished, directions, count = np.empty(len(active), np.int64), np.empty(points.shape), 0
    buffers = np.empty((2, d))
    for i, p in enumerate(active):
        status, trial, target = state.status[p], state.trials[p], state.targets[p]
        norm = compute_norm(trial)
        lower = (_dot(trial, target) - _dot(trial, points[i])) / norm - gaps[i]
        if lower > state.lower[p]:
            state.lower[p] = lower
            _assign(state.normals[p], 1 / norm, trial)
        gap = compute_norm(residuals[p]) - state.lower[p]
        # Outside, the point has about the square root of the gap's error, so cheap steps go on.
        is_improving, status.gap = state.lower[p] > 0 and gap < status.gap / 2, gap
        tolerance = state.tolerances[p] * (_MIN_GAP_FRACTION if is_improving else 1.0)
        if gap <= tolerance or state.lower[p] > state.stop_distances[p]:
            continue

        _update_base(state, p, points[i], buffers)
        status.iteration += 1
        if status.iteration % _WINDOW == 1:
            rate = math.log(status.window_gap / gap)
            status.window_gap = gap
            status.other_rate = status.other_rate * _EXPLORATION_FACTOR + _MIN_RATE
            if rate < status.other_rate:
                status.uses_residual, status.other_rate = not status.uses_residual, rate
        if status.uses_residual or not _take_quasi_newton_step(state, p, buffers):
            base, residual, variances = state.bases[p], residuals[p], state.variances
            _assign(trial, -_measure(base, variances) / _measure(residual, variances), residual)
            if status.iteration % 2 == 0 and _dot(trial, base) > 0:  # damps the zigzag of residuals
                _add(trial, 1.0, base)
        _assign(directions[count], 1 / compute_norm(trial), trial)
        unfinished[count] = p
        count += 1
    return unfinished[:count], directions[:count]


@compile_reassociated
def _update_base(state: _State, p: int, point: np.ndarray, buffers: np.ndarray) -> None:
    """Record the curvature along the trial step of target `p`, and accept or reject that step.

    `point` is the (d,) support point of the trial, and `buffers` is (2, d).
    """
    status, trial, base = state.status[p], state.trials[p], state.bases[p]
    gradient, base_gradient, target = buffers[0], buffers[1], state.targets[p]
    is_better = status.iteration == 0
    if not is_better:
        merit = _compute_gradient(trial, point, target, gradient)
        base_merit = _compute_gradient(base, state.base_points[p], target, base_gradient)
        is_better = merit >= base_merit - FRANK_WOLFE_MERIT_RTOL * compute_norm(
            point
        ) - 8 * EPS * abs(merit)
        if not status.uses_residual:
            curvature = 0.0
            for j in range(len(trial)):
                curvature += (trial[j] - base[j]) * (gradient[j] - base_gradient[j])
            if curvature > 0:
                slot = status.pair_count % _MAX_PAIR_COUNT
                factor = 1 / math.sqrt(curvature)
                for j in range(len(trial)):
                    state.steps[p, slot, j] = factor * (trial[j] - base[j])
                    state.changes[p, slot, j] = factor * (gradient[j] - base_gradient[j])
                status.pair_count += 1
            status.step_size /= 2
    if is_better:
        status.step_size = 1.0
        _assign(base, 1.0, trial)
        _assign(state.base_points[p], 1.0, point)


@compile_reassociated
def _compute_gradient(
    direction: np.ndarray, point: np.ndarray, target: np.ndarray, gradient: np.ndarray
) -> float:
    """Set `gradient` to ``s - p``, and return the objective. All arrays are (d,).

    The objective is δ if that is positive, and otherwise increases with the gauge.
    """
    norm, support, level = compute_norm(direction), _dot(direction, point), _dot(direction, target)
    separation = (level - support) / norm
    if separation > 0:
        for j in range(len(target)):
            gradient[j] = point[j] - target[j] + separation / norm * direction[j]
        return separation
    for j in range(len(target)):
        gradient[j] = point[j] - support / level * target[j]
    return (level / support - 1) * compute_norm(target) if level > 0 and support > 0 else -np.inf


@compile_reassociated
def _take_quasi_newton_step(state: _State, p: int, buffers: np.ndarray) -> bool:
    """Set the trial of target `p` by L-BFGS; return whether it is usable. `buffers`: (2, d)."""
    status, base, variances = state.status[p], state.bases[p], state.variances
    vector, diagonal, steps, changes = buffers[0], buffers[1], state.steps[p], state.changes[p]
    merit = _compute_gradient(base, state.base_points[p], state.targets[p], vector)
    shift = max(merit, 0) / compute_norm(base)
    factor = max(_dot(base, state.base_points[p]), 0) / _measure(base, variances) ** 2
    for j in range(len(base)):
        diagonal[j] = 1 / (shift + factor * variances[j])

    count = min(status.pair_count, _MAX_PAIR_COUNT)
    coefficients = np.empty(count)
    for k in range(count):
        slot = (status.pair_count - 1 - k) % _MAX_PAIR_COUNT
        coefficients[k] = _dot(steps[slot], vector)
        _add(vector, -coefficients[k], changes[slot])
    scaling = 1.0
    if count:
        scaling = 1 / _measure(changes[(status.pair_count - 1) % _MAX_PAIR_COUNT], diagonal) ** 2
    for j in range(len(base)):
        vector[j] *= scaling * diagonal[j]
    for k in range(count - 1, -1, -1):
        slot = (status.pair_count - 1 - k) % _MAX_PAIR_COUNT
        _add(vector, coefficients[k] - _dot(changes[slot], vector), steps[slot])

    trial = state.trials[p]
    _assign(trial, 1.0, base)
    _add(trial, -status.step_size, vector)
    return 0 < _dot(trial, state.targets[p]) < np.inf and 1e-100 < compute_norm(trial) < 1e100


@compile_reassociated
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product of two (d,) vectors."""
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@compile_reassociated
def _measure(vector: np.ndarray, diagonal: np.ndarray) -> float:
    """Return the norm of the (d,) `vector` under the (d,) `diagonal` matrix."""
    total = 0.0
    for j in range(len(vector)):
        total += diagonal[j] * vector[j] * vector[j]
    return math.sqrt(total)


@compile_reassociated
def _assign(out: np.ndarray, factor: float, vector: np.ndarray) -> None:
    """Set the (d,) `out` to ``factor * vector``."""
    for j in range(len(out)):
        out[j] = factor * vector[j]


@compile_reassociated
def _add(out: np.ndarray, factor: float, vector: np.ndarray) -> None:
    """Add ``factor * vector`` to the (d,) `out`."""
    for j in range(len(out)):
        out[j] += factor * vector[j]
