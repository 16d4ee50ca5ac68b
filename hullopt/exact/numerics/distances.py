"""Euclidean distances from one point, at any scale."""

import numpy as np
from scipy.spatial.distance import cdist

from hullopt.arrays import MIN_SAFE_NORM, compute_safe_row_norms


def compute_distances_from(center: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the distances of the (n, d) `rows` from `center`, without underflow or overflow."""
    (distances,) = cdist(center[None], rows)
    (index,) = ((distances < MIN_SAFE_NORM) | (distances == np.inf)).nonzero()
    if len(index):
        distances[index] = compute_safe_row_norms(rows[index] - center)
    return distances
