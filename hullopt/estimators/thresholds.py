"""Choosing a detector's threshold, and the training rows that are too distant to fit it on.

Throughout, a row with a weight of k counts as k copies, and ``weights=None`` means ones.
"""

import math

import numpy as np

from hullopt.estimators.training_rows import sample_weighted_rows
from hullopt.exact.numerics.distances import compute_distances_from
from hullopt.exact.numerics.tolerances import MEDIAN_WEIGHT_RTOL, TIE_RTOL

_MIN_DISTANT_RATIO = 4
"""With contamination=0.1 this is 6.6 standard deviations or more for a normal distribution."""


def find_distant_rows(
    rows: np.ndarray, weights: np.ndarray | None, contamination: float
) -> np.ndarray:
    """Return a mask of the rows that would dominate the fit of a convex region.

    Each row has a weight of up to 1 / (contamination * n) in the region, so its influence grows
    with its distance without limit. A row is distant if it is four times as far from the median as
    all but a fraction `contamination` of the rows.
    """
    n = _count_rows(rows, weights)
    max_count = min(math.ceil(round(contamination * n, 9)), (n - 1) // 2)
    if max_count == 0:
        return np.zeros(len(rows), bool)
    # Leaving out one row of a small set exceeds `contamination`, and needs stronger evidence.
    min_ratio = _MIN_DISTANT_RATIO / min(1, contamination * n)

    def find_beyond(center: np.ndarray, ratio: float) -> np.ndarray:
        distances = compute_distances_from(center, rows)
        return distances / ratio > _compute_quantile(distances, weights, n - max_count - 1)[0]

    sample = np.sort(sample_weighted_rows(rows, weights), axis=0)
    mask = find_beyond(sample[len(sample) // 2], min_ratio / 2)  # usually avoids the full median
    return find_beyond(compute_median(rows, weights), min_ratio) if mask.any() else mask


def compute_median(rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the median of each column."""
    if weights is None:
        return np.median(rows, axis=0)
    if weights.sum() <= 2 * len(rows) and not (weights % 1).any():  # partitions instead of sorting
        return np.median(rows.repeat(weights.astype(int), axis=0), axis=0)
    levels = [0.5 - MEDIAN_WEIGHT_RTOL, 0.5 + MEDIAN_WEIGHT_RTOL]
    return np.quantile(rows, levels, axis=0, weights=weights, method="inverted_cdf").mean(axis=0)


def compute_training_threshold(
    distances: np.ndarray, weights: np.ndarray | None, contamination: float
) -> float:
    """Return the distance that a fraction `contamination` of `distances` exceed.

    Infinite distances count as exceeding it, but the threshold is finite.
    """
    rank = (_count_rows(distances, weights) - 1) * (1 - contamination)
    threshold, maximum = _compute_quantile(distances, weights, rank)
    if contamination == 0:  # even a row with a weight far below one must be enclosed
        threshold = maximum
    if threshold >= maximum * (1 - TIE_RTOL):
        return threshold * (1 + TIE_RTOL)
    return threshold


def compute_novelty_threshold(
    held_out_distances: np.ndarray, weights: np.ndarray | None, contamination: float
) -> float:
    """Return the distance that a new row exceeds with probability `contamination`.

    A new distance is equally likely to fall in each of the n + 1 intervals between the held-out
    ones. Equal distances are flagged together or not at all, whichever is nearer `contamination`.
    """
    n = _count_rows(held_out_distances, weights)
    threshold, _ = _compute_quantile(held_out_distances, weights, (n + 1) * (1 - contamination) - 1)
    above, below = threshold * (1 + TIE_RTOL), threshold * (1 - TIE_RTOL)
    min_count = _sum_weights(held_out_distances > above, weights)
    max_count = _sum_weights(held_out_distances > below, weights)
    is_tied = max_count > min_count + 1
    return below if is_tied and min_count + max_count < 2 * contamination * n else above


def has_many_ties(distances: np.ndarray, weights: np.ndarray | None, contamination: float) -> bool:
    """Return whether ties at the threshold exceed a quarter of the number of rows to flag."""
    n = _count_rows(distances, weights)
    value, _ = _compute_quantile(distances, weights, math.floor((n + 1) * (1 - contamination) - 1))
    tie_count = _sum_weights(np.abs(distances - value) <= TIE_RTOL * value, weights)
    return bool(tie_count > max(2, contamination * n / 4))


def _count_rows(values: np.ndarray, weights: np.ndarray | None) -> int:
    return len(values) if weights is None else round(float(weights.sum()))


def _sum_weights(mask: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.count_nonzero(mask) if weights is None else weights[mask].sum())


def _compute_quantile(
    distances: np.ndarray, weights: np.ndarray | None, rank: float
) -> tuple[float, float]:
    """Return the finite distance of a fractional `rank`, by interpolation, and the largest one."""
    is_finite, rank = distances < np.inf, max(rank, 0)
    lower_rank = math.floor(rank)
    if weights is None:
        ranked = np.sort(distances[is_finite])
        lower_index, upper_index = lower_rank, lower_rank + 1
    else:
        order = np.argsort(distances)[: np.count_nonzero(is_finite)]
        ranked, ends = distances[order], np.cumsum(weights[order])
        lower_index, upper_index = ends.searchsorted([lower_rank + 0.5, lower_rank + 1.5])
    lower, upper = (float(ranked[min(i, len(ranked) - 1)]) for i in (lower_index, upper_index))
    return lower + (rank - lower_rank) * (upper - lower), float(ranked[-1])
