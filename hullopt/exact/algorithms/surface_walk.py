"""Distances to a polytope in at most three dimensions, by a descent over its triangles.

The descent only proposes a nearest point. One pass over the vertices then certifies it, or leaves
the query to the active-set method. Shapes refer to m targets, k rows and F triangles.
"""

from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_reassociated, compile_subroutine
from hullopt.exact.numerics.tolerances import BOX_GAP_RTOL, LOCAL_GAP_RTOL

MAX_SURFACE_DIMENSION = 3
_MAX_STEPS = 1024

type Vector = tuple[float, float, float]


class Surface(NamedTuple):
    """A triangulated boundary. In fewer dimensions, columns are zero and corners are repeated.

    Attributes
    ----------
    columns : ndarray of shape (3, k)
        The transposed rows, which include every vertex of the hull.
    triangles : ndarray of shape (F, 3)
    starts : ndarray of shape (k + 1,)
    incident : ndarray of shape (starts[-1],)
        Row i is a corner of the triangles ``incident[starts[i]:starts[i + 1]]``.
    radius : float
        The largest norm of a row.
    """

    columns: np.ndarray
    triangles: np.ndarray
    starts: np.ndarray
    incident: np.ndarray
    radius: float


def create_surface(rows: np.ndarray, simplices: np.ndarray) -> Surface:
    """Return the surface of the (k, d) `rows` whose facets have the (F, r) corners `simplices`."""
    columns, r = np.zeros((3, len(rows))), simplices.shape[1]
    columns[: rows.shape[1]] = rows.T
    triangles = np.ascontiguousarray(simplices[:, np.minimum(np.arange(3), r - 1)])
    starts = np.append(0, np.bincount(simplices.ravel(), minlength=len(rows)).cumsum())
    incident = np.argsort(simplices, axis=None) // r
    return Surface(columns, triangles, starts, incident, np.linalg.norm(columns, axis=0).max())


@compile_reassociated
def measure_from_surface(
    surface: Surface, targets: np.ndarray, initial_triangles: np.ndarray, rtol: float
) -> np.ndarray:
    """Return the (m,) distances of the (m, d) exterior `targets`, or NaN where uncertified.

    Each descent starts at one of the (m,) `initial_triangles`, which should face its target. `rtol`
    bounds the rounding errors, relative to the norms of the rows and the target.
    """
    columns, triangles, starts, incident, radius = surface
    distances, d = np.empty(len(targets)), targets.shape[1]
    for p in range(len(targets)):
        target = targets[p, 0], targets[p, 1] if d > 1 else 0.0, targets[p, 2] if d > 2 else 0.0
        size, triangle = max(radius, np.sqrt(_dot(target, target))), initial_triangles[p]
        residual, distance, level = target, np.inf, 0.0
        for _ in range(_MAX_STEPS):
            a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
            candidate, first, second = _project_on_triangle(columns, a, b, c, target)
            norm = np.sqrt(_dot(candidate, candidate))
            if not norm < distance:
                break
            residual, distance = candidate, norm
            level = _dot(residual, _add_multiple(target, -1.0, residual))
            if first < 0:
                break
            # Of the triangles on the nearest edge or vertex, take the one that rises the most.
            highest, previous = level + rtol * size * distance, triangle
            for i in range(starts[first], starts[first + 1]):
                other = incident[i]
                a, b, c = triangles[other, 0], triangles[other, 1], triangles[other, 2]
                if (a == second) | (b == second) | (c == second):
                    height = max(
                        _dot(residual, _get_row(columns, a)),
                        _dot(residual, _get_row(columns, b)),
                        _dot(residual, _get_row(columns, c)),
                    )
                    if height > highest:
                        highest, triangle = height, other
            if triangle == previous:
                break

        max_gap = min(LOCAL_GAP_RTOL * distance, BOX_GAP_RTOL * size) - 4 * rtol * size
        limit, violation_count = level + max_gap * distance, 0
        for i in range(columns.shape[1]):
            violation_count += _dot(residual, _get_row(columns, i)) > limit
        is_certified = violation_count == 0 and max_gap > 0 and distance < np.inf
        distances[p] = distance if is_certified else np.nan
    return distances


@compile_subroutine
def _project_on_triangle(
    columns: np.ndarray, a: int, b: int, c: int, target: Vector
) -> tuple[Vector, int, int]:
    """Return `target` minus its nearest point, and the ends of that point's edge, or -1 twice."""
    origin = _get_row(columns, a)
    offset, edge = (
        _add_multiple(target, -1.0, origin),
        _add_multiple(_get_row(columns, b), -1.0, origin),
    )
    if b == c:
        return _project_on_edge(columns, a, b, target)
    other_edge, square = _add_multiple(_get_row(columns, c), -1.0, origin), _dot(edge, edge)
    slope, along = _dot(other_edge, edge) / square, _dot(offset, edge) / square
    altitude = _add_multiple(other_edge, -slope, edge)
    weight_c = _dot(_add_multiple(offset, -along, edge), altitude) / _dot(altitude, altitude)
    weight_b = along - slope * weight_c
    if weight_b >= 0 and weight_c >= 0 and weight_b + weight_c <= 1:
        return _add_multiple(_add_multiple(offset, -weight_b, edge), -weight_c, other_edge), -1, -1
    best = _project_on_edge(columns, a, b, target)
    for end in (a, b):
        candidate = _project_on_edge(columns, end, c, target)
        if _dot(candidate[0], candidate[0]) < _dot(best[0], best[0]):
            best = candidate
    return best


@compile_subroutine
def _project_on_edge(
    columns: np.ndarray, a: int, b: int, target: Vector
) -> tuple[Vector, int, int]:
    """Return `target` minus its nearest point, and the ends that have weight in that point."""
    origin = _get_row(columns, a)
    offset, edge = (
        _add_multiple(target, -1.0, origin),
        _add_multiple(_get_row(columns, b), -1.0, origin),
    )
    product, square = _dot(offset, edge), _dot(edge, edge)
    weight = min(product / square, 1.0) if product > 0 else 0.0
    return _add_multiple(offset, -weight, edge), a if weight < 1 else b, b if weight > 0 else a


@compile_subroutine
def _get_row(columns: np.ndarray, i: int) -> Vector:
    return columns[0, i], columns[1, i], columns[2, i]


@compile_subroutine
def _add_multiple(x: Vector, factor: float, y: Vector) -> Vector:
    return x[0] + factor * y[0], x[1] + factor * y[1], x[2] + factor * y[2]


@compile_subroutine
def _dot(x: Vector, y: Vector) -> float:
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2]
