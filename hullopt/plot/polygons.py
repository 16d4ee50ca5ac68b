"""Convex polygons and windows.

A polygon is an array of vertices in boundary order; a segment has two rows and a point has one.
A window is an axis-aligned box: a row of minima and a row of maxima.
"""

from itertools import product

import numpy as np

from hullopt.arrays import EPS, compute_row_norms, normalize_rows

_CLIP_RTOL = 16 * EPS
"""The rounding error of an interpolated vertex, relative to the largest coordinate."""


def compute_bounds(points: np.ndarray) -> np.ndarray:
    """Return the smallest window that contains `points`."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def scale_window(window: np.ndarray, factor: float) -> np.ndarray:
    """Scale a window about its center."""
    center = window.mean(axis=0)
    return center + factor * (window - center)


def list_corners(window: np.ndarray) -> np.ndarray:
    """Return the corners of a window; in 2-D they are a counterclockwise polygon."""
    corners = np.array(list(product(*window.T)))
    return corners[[0, 2, 3, 1]] if len(corners) == 4 else corners


def compute_column_scales(points: np.ndarray) -> np.ndarray:
    """Return a power of two near the range of each column, or 1 for a constant column."""
    return np.ldexp(1.0, np.frexp(np.ptp(points, axis=0))[1])


def clip_polygon(polygon: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the part of `polygon` where ``normals @ x <= offsets``.

    The most violated constraint is applied first, which makes most of the others redundant.
    Columns are equilibrated, so that the tolerance of a wide one does not erase a narrow one.
    """
    origin, scales = polygon[0], compute_column_scales(polygon)
    polygon, offsets = (polygon - origin) / scales, offsets - normals @ origin
    unit_normals = normalize_rows(normals * scales)
    norms = np.vecdot(unit_normals, normals * scales)
    normals, offsets = unit_normals, offsets / np.where(norms > 0, norms, 1)
    tolerances = _CLIP_RTOL * (np.abs(normals) @ (1 + np.abs(origin) / scales))
    while len(polygon) and len(normals):
        violations = normals @ polygon.T - offsets[:, None]
        violations[np.abs(violations) <= tolerances[:, None]] = 0
        max_violations = violations.max(axis=1)
        index = max_violations.argmax()
        if max_violations[index] <= 0:
            break
        polygon = _clip_to_halfspace(polygon, violations[index])
        pending = max_violations > 0
        pending[index] = False
        normals, offsets, tolerances = normals[pending], offsets[pending], tolerances[pending]
    return origin + scales * remove_redundant_vertices(polygon, 4 * _CLIP_RTOL)


def clip_window(normals: np.ndarray, offsets: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the part of a 2-D window where ``normals @ x <= offsets``."""
    return clip_polygon(list_corners(window), normals, offsets)


def clip_to_window(polygon: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the part of `polygon` inside `window`."""
    identity = np.eye(window.shape[1])
    return clip_polygon(polygon, np.vstack([-identity, identity]), np.r_[-window[0], window[1]])


def create_slab(
    normal: np.ndarray, center: np.ndarray, half_width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normals and offsets of ``abs(normal @ (x - center)) <= half_width``."""
    normals = np.array([normal, -normal])
    return normals, normals @ center + half_width


def remove_redundant_vertices(polygon: np.ndarray, tolerance: float) -> np.ndarray:
    """Drop each vertex within `tolerance` of the segment between its neighbors."""
    while len(polygon) > 1:
        previous = np.roll(polygon, 1, axis=0)
        chords, edges = np.roll(polygon, -1, axis=0) - previous, polygon - previous
        squared_lengths = np.vecdot(chords, chords)
        fractions = np.vecdot(edges, chords) / np.where(squared_lengths > 0, squared_lengths, 1)
        is_redundant = (
            compute_row_norms(edges - fractions.clip(0, 1)[:, None] * chords) <= tolerance
        )
        if not is_redundant.any():
            break
        # Each of two neighbors may be redundant only given the other, so never drop both at once.
        dropped = is_redundant & ~np.roll(is_redundant, 1)
        polygon = polygon[~dropped] if dropped.any() else polygon[1:]
    return polygon


def _clip_to_halfspace(polygon: np.ndarray, violations: np.ndarray) -> np.ndarray:
    """Keep the feasible vertices, and insert one wherever `violations` changes sign on an edge."""
    next_violations = np.roll(violations, -1)
    crosses = np.sign(violations) * np.sign(next_violations) < 0
    fractions = violations / np.where(crosses, violations - next_violations, np.inf)
    crossings = polygon + fractions[:, None] * (np.roll(polygon, -1, axis=0) - polygon)
    return np.stack([polygon, crossings], axis=1)[np.stack([violations <= 0, crosses], axis=1)]
