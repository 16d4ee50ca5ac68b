"""Linear optimization over the capped simplex: weights in [0, cap] that sum to one."""

import math

import numpy as np

from hullopt.arrays import EPS


def maximize_over_capped_simplex(
    scores: np.ndarray, cap: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertex that maximizes ``scores @ weights`` along the last axis, in sparse form.

    Returns
    -------
    indices : ndarray of shape (..., k)
        The rows with weight. The last is the marginal row, which has the lowest score of them.
    weights : ndarray of shape (k,) or (..., k)
        `cap` for every row but the last, which takes the remainder. If `cap` has one entry per row,
        all rows are listed, and those after the marginal row have zero weight.
    """
    if isinstance(cap, np.ndarray):
        indices = np.argsort(-scores, axis=-1)
        caps = np.minimum(cap, 1)[indices]
        remainders = 1 - (np.cumsum(caps, axis=-1) - caps)
        return indices, np.where(remainders > 4 * EPS, np.minimum(remainders, caps), 0)
    if cap >= 1:
        return scores.argmax(axis=-1, keepdims=True), np.ones(1)
    weights = _compute_vertex_weights(scores.shape[-1], cap)
    return np.argpartition(scores, -len(weights), axis=-1)[..., : -len(weights) - 1 : -1], weights


def compute_capped_maximum(scores: np.ndarray, cap: np.ndarray | float) -> np.ndarray:
    """Return the value of that vertex; partitioning values is faster than partitioning indices."""
    if isinstance(cap, np.ndarray):
        indices, weights = maximize_over_capped_simplex(scores, cap)
        return np.vecdot(np.take_along_axis(scores, indices, axis=-1), weights)
    if cap >= 1:
        return scores.max(axis=-1)
    weights = _compute_vertex_weights(scores.shape[-1], cap)
    top_scores = np.partition(scores, -len(weights), axis=-1)[..., -len(weights) :]
    return weights[-1] * top_scores[..., 0] + cap * top_scores[..., 1:].sum(axis=-1)


def _compute_vertex_weights(n: int, cap: float) -> np.ndarray:
    # A cap of 1 / k means k rows, even if it was rounded down.
    weights = np.full(min(math.ceil((1 - 4 * EPS) / cap), n), cap)
    weights[-1] = min(1 - (len(weights) - 1) * cap, cap)
    return weights
