"""Pricing: scoring all rows along a direction, to select candidates and to bound the gap.

Scores are computed in float32. Only rows whose float32 score is too close to call are scored again
in float64, so the bounds are as accurate as if all were.

Shapes refer to a targets, n rows, d columns and G groups.
"""

import numpy as np

from hullopt.compiled import compile_strict, compile_subroutine
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, MinNormProblem
from hullopt.exact.numerics.sums import CHUNK_SIZE

NO_ROW = -1
_MIN_TARGETS_FOR_BLAS = 4
_TILE_SIZE = 1024
MAX_SCORE = 1e30


@compile_subroutine
def compute_scores(directions: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
    """Set the (a, n) `scores` to the (a, d) `directions` times the (d, n) `columns`."""
    if len(directions) >= _MIN_TARGETS_FOR_BLAS:
        np.dot(directions, columns, scores)
        return
    d, n = columns.shape
    for p in range(len(directions)):
        w = directions[p]
        for start in range(0, n, _TILE_SIZE):
            tile = scores[p, start : start + _TILE_SIZE]
            for i in range(len(tile)):
                tile[i] = 0
            for j in range(0, d - 3, 4):
                a, b = columns[j, start:], columns[j + 1, start:]
                c, e = columns[j + 2, start:], columns[j + 3, start:]
                for i in range(len(tile)):
                    tile[i] += w[j] * a[i] + w[j + 1] * b[i] + w[j + 2] * c[i] + w[j + 3] * e[i]
            for j in range(d - d % 4, d):
                a = columns[j, start:]
                for i in range(len(tile)):
                    tile[i] += w[j] * a[i]


@compile_subroutine
def select_candidates(
    problem: MinNormProblem,
    scores: np.ndarray,
    weights: np.ndarray,
    minima: np.ndarray,
    buffer: np.ndarray,
    candidates: np.ndarray,
) -> int:
    """Store low-scoring rows whose weight can rise, and high-scoring rows at their cap.

    Row i belongs to bucket ``i % b``, and each bucket contributes its best row. That includes the
    best row overall and, unlike a partial sort, takes one vectorized pass.

    `scores` and `weights` are (n,), and `candidates` is (2 G b,). `minima` (b,) and `buffer` (n,)
    are work arrays. Returns the number of candidates.
    """
    count, bucket_count = 0, len(minima)
    for g in range(len(problem.masses)):
        start, stop = problem.starts[g], problem.starts[g + 1]
        if stop - start <= bucket_count:
            for row in range(start, stop):
                candidates[count] = row
                count += 1
            continue
        group_scores, group_weights = scores[start:stop], weights[start:stop]
        caps, masked = problem.caps[start:stop], buffer[: stop - start]
        for side in range(2 if problem.is_capped else 1):
            if not problem.is_capped:
                masked = group_scores
            elif side == 0:
                for i in range(len(masked)):
                    masked[i] = (
                        group_scores[i] if group_weights[i] < caps[i] else np.float32(np.inf)
                    )
            else:
                for i in range(len(masked)):
                    masked[i] = -group_scores[i] if group_weights[i] > 0 else np.float32(np.inf)
            rows = candidates[count : count + bucket_count]
            find_bucket_minima(masked, start, minima, rows)
            for bucket in range(bucket_count):
                candidates[count] = row = rows[bucket]
                count += row != NO_ROW
    return count


@compile_strict
def find_bucket_minima(
    scores: np.ndarray, first_row: int, minima: np.ndarray, rows: np.ndarray
) -> None:
    """Store each bucket's smallest finite score in `minima`, and its row index in `rows`.

    `scores` is (n,) and starts at row `first_row`. `minima` and `rows` are (bucket_count,).
    """
    for bucket in range(len(minima)):
        minima[bucket], rows[bucket] = np.inf, NO_ROW
    for start in range(0, len(scores), len(minima)):
        chunk = scores[start : start + len(minima)]
        for bucket in range(len(chunk)):
            is_lower = chunk[bucket] < minima[bucket]
            rows[bucket] = np.int32(first_row + start + bucket) if is_lower else rows[bucket]
            minima[bucket] = chunk[bucket] if is_lower else minima[bucket]


@compile_subroutine
def estimate_gap(
    problem: MinNormProblem,
    scores: np.ndarray,
    weights: np.ndarray,
    anchors: np.ndarray,
    minima: np.ndarray,
    rows: np.ndarray,
) -> float:
    """Return the bound of `compute_gap` for the (n,) float32 `scores`, without their error.

    It requires a residual that is normal to the face. `minima` and `rows` are (b,) work arrays.
    """
    gap = 0.0
    for g in range(len(problem.masses)):
        start, stop = problem.starts[g], problem.starts[g + 1]
        group_scores, group_weights = scores[start:stop], weights[start:stop]
        caps, threshold, mass = problem.caps[start:stop], scores[anchors[g]], problem.masses[g]
        if problem.is_capped or mass == CONE_MASS:
            for i in range(len(group_scores)):
                cost = np.float64(group_scores[i] - threshold)
                gap += max(cost * group_weights[i], -cost * (min(caps[i], mass) - group_weights[i]))
        else:  # the rows with weight are free, and have the score of the anchor
            find_bucket_minima(group_scores, start, minima, rows)
            lowest = threshold
            for bucket in range(len(minima)):
                lowest = min(lowest, minima[bucket])
            gap += threshold - lowest
    return gap


@compile_subroutine
def compute_gap(
    problem: MinNormProblem,
    s: int,
    direction: np.ndarray,
    weights: np.ndarray,
    anchors: np.ndarray,
    scores: np.ndarray,
    score_error: float,
) -> tuple[float, bool]:
    """Bound how much feasible weights can lower ``direction @ rows.T @ weights``.

    By weak duality, any threshold t bounds a group's decrease by the sum of ``β (s - t)`` over
    scores s above t and of ``(cap - β) (t - s)`` over those below. We take the anchor's score.

    Parameters
    ----------
    problem : MinNormProblem
    s : int
        The index of the rows in the stack.
    direction : ndarray of shape (d,)
    weights : ndarray of shape (n,)
    anchors : ndarray of shape (G,)
    scores : ndarray of shape (n,)
        Float32 scores with an error of at most `score_error`, which may be infinite. They are
        replaced by the reduced costs that exceed their rounding error, in units of it.
    score_error : float

    Returns
    -------
    gap : float
    can_improve : bool
        Whether any such reduced cost remains.
    """
    rows, gap, can_improve = problem.stack[s], 0.0, False
    for g in range(len(problem.masses)):
        threshold = 0.0
        for j in range(len(direction)):
            threshold += rows[anchors[g], j] * direction[j]
        low, high = np.float32(threshold - score_error), np.float32(threshold + score_error)
        max_uncapped_gain = 0.0
        for start in range(problem.starts[g], problem.starts[g + 1], CHUNK_SIZE):
            stop = min(start + CHUNK_SIZE, problem.starts[g + 1])
            if _clear_if_inactive(scores[start:stop], weights[start:stop], high):
                continue
            for i in range(start, stop):
                score, weight, scores[i] = scores[i], weights[i], 0
                if (score > high and weight == 0) or (score < low and weight == problem.caps[i]):
                    continue
                cost, cap = -threshold, problem.caps[i]
                for j in range(len(direction)):
                    cost += rows[i, j] * direction[j]
                if cost > 0:
                    gap += cost * weight if i != anchors[g] else 0.0
                elif cap < np.inf:
                    gap -= cost * (cap - weight)
                else:
                    max_uncapped_gain = max(max_uncapped_gain, -cost)
                error = 2 * problem.rtol * problem.radii[s]
                if problem.is_graded:
                    error = problem.rtol * (
                        problem.row_norms[s, i] + problem.row_norms[s, anchors[g]]
                    )
                if (cost < -error and weight == 0 < cap) or (cost > error and weight == cap > 0):
                    scores[i], can_improve = min(max(cost / error, -MAX_SCORE), MAX_SCORE), True
        if problem.masses[g] != CONE_MASS:
            gap += max_uncapped_gain
        elif max_uncapped_gain > 4 * problem.rtol * problem.radii[s]:
            gap = np.inf
    return gap, can_improve


@compile_subroutine
def _clear_if_inactive(scores: np.ndarray, weights: np.ndarray, threshold: np.float32) -> bool:
    """Zero the (k,) `scores` if all exceed `threshold` and have zero `weights`; return whether."""
    active_count = 0
    for i in range(len(scores)):
        active_count += (scores[i] <= threshold) | (weights[i] != 0)
    for i in range(0 if active_count else len(scores)):
        scores[i] = 0
    return active_count == 0
