"""The outer loop of the active-set method, and the bounds that certify its result.

Each iteration prices all rows for all unfinished targets in one matrix product, and takes steps on
a few candidates per target. Shapes refer to m targets, n rows, d columns and G groups.
"""

from typing import Any

import numpy as np

from hullopt.arrays import normalize_rows
from hullopt.compiled import (
    compile_inline,
    compile_reassociated,
    compile_subroutine,
    interpret_tiny_inputs,
)
from hullopt.errors import unwrap_keyboard_interrupt
from hullopt.exact.algorithms.active_set_steps import (
    IMPROVED,
    STALLED,
    ActiveSetState,
    run_active_set_steps,
)
from hullopt.exact.algorithms.borrowing import borrow
from hullopt.exact.algorithms.initial_vertex import fill_vertex
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, MinNormProblem, MinNormSolution
from hullopt.exact.algorithms.pricing import (
    MAX_SCORE,
    compute_gap,
    compute_scores,
    estimate_gap,
    select_candidates,
)
from hullopt.exact.algorithms.workspace import Workspace, get_workspace
from hullopt.exact.numerics.sums import sum_weighted_rows
from hullopt.exact.numerics.tolerances import FLOAT32_EPS, WEIGHT_RTOL
from hullopt.exact.numerics.vectors import compute_norm
from hullopt.parallel import raise_if_canceled

_REPRICING_THRESHOLD = 0.05
"""Rows are priced again once the best candidate's slope falls to this fraction of the first."""
_MAX_OPERATIONS_PER_CALL = 2**29  # Ctrl-C is handled only between compiled calls
_MIN_TARGET_NORM = 1e-6
_FINISHED = -1
_NO_SCORES, _NO_DISTANCES = np.empty((0, 0), np.float32), np.empty(0)


def solve_min_norm(
    problem: MinNormProblem,
    targets: np.ndarray,
    *,
    initial_weights: np.ndarray | None = None,
    early_stop_distances: np.ndarray | None = None,
    max_iter: int | None = None,
) -> MinNormSolution:
    """Return weights and true bounds for the (m, d) `targets`. The caller checks the gap.

    Parameters
    ----------
    problem : MinNormProblem
    targets : ndarray of shape (m, d)
    initial_weights : ndarray of shape (m, n), optional
        Rows with larger values enter first. The values need not be feasible.
    early_stop_distances : ndarray of shape (m,), optional
        Stop for a target once its lower bound is larger.
    max_iter : int, optional
        The number of times that all rows are priced; by default `get_max_iter`.
    """
    (_, n, d), m = problem.stack.shape, len(targets)
    scores = _NO_SCORES
    if initial_weights is not None:
        scores = -np.clip(initial_weights, -MAX_SCORE, MAX_SCORE).astype(np.float32, "C")
    stop_distances = _NO_DISTANCES if early_stop_distances is None else early_stop_distances
    workspace = get_workspace(m, n, d, len(problem.masses), min(n, d))
    solution, iterations = _allocate_solution(problem, np.zeros((m, n))), np.zeros(m, np.int64)
    _run(
        problem,
        targets,
        workspace,
        solution,
        iterations,
        scores,
        stop_distances,
        max_iter or get_max_iter(problem),
    )
    return solution


def certify_weights(
    problem: MinNormProblem,
    targets: np.ndarray,
    weights: np.ndarray,
    normals: np.ndarray | None = None,
) -> MinNormSolution:
    """Return the bounds that (m, n) `weights` from another method prove, clipping them in place.

    The lower bounds use the (m, d) `normals` if given, and otherwise the residuals.
    """
    solution = _allocate_solution(
        problem, np.minimum(np.maximum(weights, 0, out=weights), problem.caps, out=weights)
    )
    m, n = weights.shape
    workspace = get_workspace(m, n, targets.shape[1], len(problem.masses), 0)
    is_outside = _evaluate_weights(problem, targets, solution, workspace)
    if is_outside.any():
        if normals is not None:
            solution.direction[:] = normalize_rows(normals)
        slacks = solution.weights
        if problem.is_capped:
            slacks = problem.caps - slacks
            np.minimum(slacks, solution.weights, out=slacks)
        for g, rows in enumerate(problem.slices):
            workspace.free_sets[:, g] = rows.start + slacks[:, rows].argmax(axis=1)
        iterations = np.where(is_outside, 1, _FINISHED)
        _run(problem, targets, workspace, solution, iterations, _NO_SCORES, _NO_DISTANCES, 0)
    # Beside a distant target, the gap of weights that miss their sum is still relatively small.
    for rows, mass in zip(problem.slices, problem.masses, strict=True):
        if mass != CONE_MASS:
            solution.bounds[2, abs(weights[:, rows].sum(axis=1) - mass) > WEIGHT_RTOL] = np.inf
    return solution


def get_max_iter(problem: MinNormProblem) -> int:
    """Return an iteration limit that only a cycling solve reaches."""
    n, d = problem.stack.shape[1:]
    return 200 + 20 * min(n, d) + (n if problem.is_capped else 0)


def _allocate_solution(problem: MinNormProblem, weights: np.ndarray) -> MinNormSolution:
    m, group_count, d = len(weights), len(problem.masses), problem.stack.shape[2]
    return MinNormSolution(
        weights, np.empty((m, group_count, d)), np.zeros((m, d)), np.empty((3, m))
    )


def _run(*arguments: Any) -> None:
    try:
        while _run_iterations(*arguments):
            raise_if_canceled()
    except SystemError:
        with unwrap_keyboard_interrupt():  # entered only now, as a small solve would notice it
            raise


@interpret_tiny_inputs
@compile_reassociated
def _run_iterations(
    problem: MinNormProblem,
    targets: np.ndarray,
    workspace: Workspace,
    solution: MinNormSolution,
    iterations: np.ndarray,
    initial_scores: np.ndarray,
    stop_distances: np.ndarray,
    max_iter: int,
) -> int:
    """Iterate for a bounded number of operations, and return the number of unfinished targets.

    `targets` is (m, d) and `iterations` is (m,). `initial_scores` (m, n) and `stop_distances` (m,)
    may be empty. A target that has reached `max_iter` is priced once more, and certified. If
    `workspace` has no factors, its residuals must be those of `_evaluate_weights`.
    """
    problem, targets, workspace, solution = borrow((problem, targets, workspace, solution))
    n, d = problem.stack.shape[1:]
    uses_float32, bucket_count = problem.float32_columns.size > 0, len(workspace.minima)
    active, directions, scores = workspace.active, workspace.directions, workspace.scores
    count = 0
    for p in range(len(targets)):
        if iterations[p] == 0:
            _normalize(targets[p], -1.0, solution.direction[p])
            workspace.free_sets[p, -1] = 0
        active[count] = p
        count += iterations[p] != _FINISHED

    operation_count = 0
    while count > 0 and operation_count < _MAX_OPERATIONS_PER_CALL:
        if uses_float32:
            for i in range(count):
                for j in range(d):
                    directions[i, j] = solution.direction[active[i], j]
            compute_scores(directions[:count], problem.float32_columns, scores[:count])
        step_cost = count * d * (bucket_count + 4 * min(n, d))
        max_steps = max(4, min(4 * bucket_count, _MAX_OPERATIONS_PER_CALL // step_cost))
        operation_count += count * n * (d + 8) // 8 + max_steps * step_cost // 8

        previous_count, count = count, 0
        for i in range(previous_count):
            p, row_scores = active[i], scores[i if uses_float32 else 0]
            s = p if len(problem.stack) > 1 else 0
            state = ActiveSetState(
                solution.weights[p],
                workspace.residuals[p],
                workspace.free_sets[p],
                workspace.Q[p],
                workspace.R[p],
            )
            target, direction, is_first = targets[p], solution.direction[p], iterations[p] == 0
            tolerance = _REPRICING_THRESHOLD
            if is_first:
                if len(initial_scores):
                    row_scores, tolerance = initial_scores[p], 0.0
                else:
                    _compute_initial_scores(problem, s, target, direction, row_scores)
                fill_vertex(
                    problem,
                    row_scores,
                    state.weights,
                    state.free_set,
                    workspace.minima,
                    workspace.candidates,
                )
                _compute_residual(
                    problem, p, target, solution, state.residual, workspace.vectors[0]
                )
            stop_distance = stop_distances[p] if len(stop_distances) else np.inf
            stop_distance += 2 * problem.rtol * compute_norm(target)
            step_limit = max_steps if iterations[p] < max_iter else 0
            status, gap = _iterate(
                problem,
                s,
                state,
                direction,
                row_scores,
                is_first,
                stop_distance,
                tolerance,
                step_limit,
                workspace,
            )
            if status == IMPROVED:
                _normalize(state.residual, 1.0, direction)
                iterations[p], active[count] = iterations[p] + 1, p
                count += 1
            else:
                iterations[p] = _FINISHED
                if len(state.Q) > 0:
                    _bound_from_above(
                        problem, p, target, solution, state.residual, workspace.vectors[0]
                    )
                _bound_from_below(p, solution, state.residual, gap)
    return count


@compile_inline
def _iterate(
    problem: MinNormProblem,
    s: int,
    state: ActiveSetState,
    direction: np.ndarray,
    scores: np.ndarray,
    is_first: bool,
    stop_distance: float,
    relative_tolerance: float,
    max_steps: int,
    workspace: Workspace,
) -> tuple[int, float]:
    """Take steps for one target, given the (n,) float32 `scores` along the (d,) `direction`.

    If those stall, price again in float64. Returns the status and the gap along `direction`, which
    is infinite unless the status is `STALLED`.
    """
    weights, anchors, minima, candidates = (
        state.weights,
        state.free_set,
        workspace.minima,
        workspace.candidates,
    )
    has_scores, error_scale = (
        is_first or problem.float32_columns.size > 0,
        len(problem.masses) * problem.radii[s],
    )
    score_error = FLOAT32_EPS * (len(direction) + 4) * error_scale if has_scores else np.inf
    max_gap, gap, status = compute_norm(state.residual) - stop_distance, np.inf, STALLED
    for attempt in range(0 if has_scores else 1, 2):
        if attempt == 1:
            gap, can_improve = compute_gap(
                problem, s, direction, weights, anchors, scores, score_error
            )
            if not can_improve or gap + 4 * problem.rtol * error_scale < max_gap:
                break
        elif max_gap > 0 and not is_first:
            gap = (
                estimate_gap(problem, scores, weights, anchors, minima, candidates)
                + 2 * score_error
            )
            if gap + score_error < max_gap:
                break
        if max_steps > 0:
            count = select_candidates(
                problem, scores, weights, minima, workspace.masked_scores, candidates
            )
            tolerance = 0.0 if count >= len(scores) else relative_tolerance
            status = run_active_set_steps(
                problem, s, state, candidates[:count], tolerance, max_steps, workspace.vectors
            )
        # The first scores are not reduced costs, so stalling on them does not establish optimality.
        if is_first or status != STALLED:
            status, gap = IMPROVED if status == STALLED else status, np.inf
            break
    return status, gap


@compile_subroutine
def _compute_initial_scores(
    problem: MinNormProblem, s: int, target: np.ndarray, direction: np.ndarray, scores: np.ndarray
) -> None:
    """Complete the (n,) `scores` along the (d,) `direction`, which points away from `target`.

    For one uncapped group they then rank rows by distance, as the nearest is the best vertex. A
    graded problem starts from its short rows, to keep the long rows' errors out of the residual.
    """
    rows, norms = problem.stack[s], problem.row_norms[s]
    if problem.is_graded:
        for i in range(len(scores)):
            scores[i] = max(np.log(norms[i]), -1 / _MIN_TARGET_NORM)
        return
    inverse_radius = 1.0
    if problem.float32_columns.size == 0:
        inverse_radius = 1 / problem.radii[s] if problem.radii[s] > 0 else 1.0
        for i in range(len(scores)):
            score = 0.0
            for j in range(len(direction)):
                score += rows[i, j] * direction[j]
            scores[i] = score * inverse_radius
    if len(problem.masses) == 1 and not problem.is_capped and problem.radii[s] > 0:
        factor = inverse_radius / (
            2 * max(compute_norm(target), _MIN_TARGET_NORM * problem.radii[s])
        )
        for i in range(len(scores)):
            scores[i] += np.float32(factor * norms[i] * norms[i])


@compile_subroutine
def _compute_residual(
    problem: MinNormProblem,
    p: int,
    target: np.ndarray,
    solution: MinNormSolution,
    residual: np.ndarray,
    buffer: np.ndarray,
) -> float:
    """Compute the sums and the (d,) `residual` of target `p` from its weights; bound their error.

    The bound includes the effect of weights that miss their sum. `buffer` is a work array.
    """
    s = p if len(problem.stack) > 1 else 0
    relative_error = problem.rtol
    for j in range(len(target)):
        residual[j] = -target[j]
    for g in range(len(problem.masses)):
        is_cone, total = problem.masses[g] == CONE_MASS, solution.sums[p, g]
        start, stop = problem.starts[g] + is_cone, problem.starts[g + 1]
        mass = sum_weighted_rows(
            solution.weights[p, start:stop], problem.stack[s, start:stop], total, buffer
        )
        relative_error += problem.rtol * mass + (0.0 if is_cone else 2 * abs(mass - 1))
        for j in range(len(target)):
            residual[j] += total[j]
    return relative_error * problem.radii[s] + problem.rtol * compute_norm(target)


@compile_subroutine
def _bound_from_above(
    problem: MinNormProblem,
    p: int,
    target: np.ndarray,
    solution: MinNormSolution,
    residual: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Recompute the (d,) `residual` of target `p`, and store the bounds that it proves alone."""
    error = _compute_residual(problem, p, target, solution, residual, buffer)
    solution.bounds[0, p] = solution.bounds[1, p] = 0
    solution.bounds[2, p] = compute_norm(residual) + error


@compile_subroutine
def _bound_from_below(p: int, solution: MinNormSolution, residual: np.ndarray, gap: float) -> None:
    """Complete the bounds of target `p`, given its (d,) `residual` and the `gap` of its weights."""
    distance, separation = compute_norm(residual), -gap
    for j in range(len(residual)):
        separation += solution.direction[p, j] * residual[j]
    lower = separation - (solution.bounds[2, p] - distance)
    if lower > 0:
        solution.bounds[0, p], solution.bounds[1, p] = distance, lower


@compile_reassociated
def _evaluate_weights(
    problem: MinNormProblem, targets: np.ndarray, solution: MinNormSolution, workspace: Workspace
) -> np.ndarray:
    """Store the residuals, their directions and the upper bounds; return which may be outside."""
    is_outside = np.empty(len(targets), np.bool_)
    for p in range(len(targets)):
        residual = workspace.residuals[p]
        _bound_from_above(problem, p, targets[p], solution, residual, workspace.vectors[0])
        _normalize(residual, 1.0, solution.direction[p])
        is_outside[p] = 2 * compute_norm(residual) > solution.bounds[2, p]
    return is_outside


@compile_subroutine
def _normalize(vector: np.ndarray, sign: float, out: np.ndarray) -> None:
    """Set the (d,) `out` to `sign` times the unit vector of `vector`, or to zero."""
    norm = compute_norm(vector)
    for j in range(len(out)):
        out[j] = sign * vector[j] / norm if norm > 0 else 0.0
