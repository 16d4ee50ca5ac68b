"""The greedy set cover of the grown subsets, and the rows that it identifies as noise."""

import numpy as np

from hullopt.compiled import compile_strict


@compile_strict
def select_greedy_cover(subsets: np.ndarray) -> np.ndarray:
    """Return indices into the (L, n) masks `subsets`, each the first that adds the most rows."""
    subset_count, row_count = subsets.shape
    uncovered = np.ones(row_count, np.bool_)
    selected = np.empty(subset_count, np.int64)
    for selected_count in range(subset_count):
        best_index, best_gain = 0, 0
        for i in range(subset_count):
            gain = 0
            for row in range(row_count):
                gain += subsets[i, row] & uncovered[row]
            if gain > best_gain:
                best_index, best_gain = i, gain
        if best_gain == 0:
            return selected[:selected_count]
        selected[selected_count] = best_index
        for row in range(row_count):
            uncovered[row] &= not subsets[best_index, row]
    return selected


def compute_noise_mask(cover: np.ndarray, threshold: float) -> np.ndarray:
    """Return which rows are covered, but only by subsets with a fraction below `threshold`."""
    is_large = cover.sum(axis=1) / cover.shape[1] >= threshold
    return cover.any(axis=0) & ~cover[is_large].any(axis=0)
