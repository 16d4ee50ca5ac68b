"""The scale of the data around a target, which neither distant rows nor wide columns affect."""

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.exact.conic.normalized_hull import NormalizedHull

MAX_SCALE_RATIO = 256
"""Structure that is smaller than the whole by more than this gets its own coordinates. Up to this
ratio, errors of 1e-8 of the whole stay below `CONIC_LOCAL_GAP_RTOL` of the part."""
_DISTINCT_BITS = 44
"""Rows that agree in this many bits, all but the last eight, differ only by rounding errors."""


def select_distinct_rows(hull: NormalizedHull) -> np.ndarray:
    """Return the normalized points, without those that repeat another up to rounding errors."""
    mantissas, exponents = np.frexp(hull.point_set.points)
    rounded = np.ldexp(np.rint(np.ldexp(mantissas, _DISTINCT_BITS)), exponents - _DISTINCT_BITS)
    row_bytes = np.ascontiguousarray(rounded + 0.0).view(f"V{8 * rounded.shape[1]}")
    return hull.points[np.unique(row_bytes, return_index=True)[1]]


def compute_lower_quartile(values: np.ndarray) -> np.ndarray:
    """Return the lower quartile along the first axis, but at least the second smallest value."""
    rank = min(max(1, len(values) // 4), len(values) - 1)
    return np.partition(values, rank, axis=0)[rank]


def compute_local_radius(rows: np.ndarray, origin: np.ndarray) -> float:
    """Return the radius of the ball around `origin` that contains a quarter of the rows."""
    return float(compute_lower_quartile(compute_row_norms(rows - origin)))


def compute_lower_median(values: np.ndarray) -> np.ndarray:
    """Return the median along the first axis, without averaging two values that may be distant."""
    return np.partition(values, (len(values) - 1) // 2, axis=0)[(len(values) - 1) // 2]
