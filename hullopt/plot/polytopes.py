"""Convex polytopes in two or three dimensions, which may be lower-dimensional."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from hullopt.arrays import EPS
from hullopt.plot.polygons import clip_to_window, clip_window, compute_column_scales, list_corners
from hullopt.plot.tracing import Oracle

_COPLANAR_TOLERANCE = 1e-6
"""Triangles whose unit normals differ by less belong to one face; above a conic solver's error."""
_CUT_RTOL = 64 * EPS
"""The rounding error of a vertex after a few interpolations, relative to the largest coordinate."""


def find_vertices(points: np.ndarray) -> np.ndarray:
    """Return the indices of the vertices, in boundary order if they lie in a plane."""
    coordinates = _equilibrate(points)
    if points.shape[1] == 1:
        return np.unique([coordinates.argmin(), coordinates.argmax()])
    try:
        return ConvexHull(coordinates).vertices
    except QhullError:
        return find_vertices(coordinates @ compute_principal_axes(coordinates)[:-1].T)


def compute_faces_and_edges(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return polygons that tile the surface of a 3-D convex hull, and its edges as point pairs."""
    if len(points) == 0:
        return np.empty((0, 3, 3)), np.empty((0, 2, 3))
    try:
        qhull = ConvexHull(_equilibrate(points))
    except QhullError:
        face = points[find_vertices(points)]
        return face[None], np.stack([face, np.roll(face, 1, axis=0)], axis=1)
    # Qhull triangulates each face; a segment between coplanar triangles is not an edge.
    normals, triangles = qhull.equations[:, :3], qhull.simplices
    is_edge = np.abs(normals[:, None] - normals[qhull.neighbors]).max(axis=2) > _COPLANAR_TOLERANCE
    is_first = np.arange(len(triangles))[:, None] < qhull.neighbors
    segments = triangles[:, [[1, 2], [0, 2], [0, 1]]]  # segment k is shared with neighbor k
    return points[triangles], points[segments[is_edge & is_first]]


def clip_affine_set(center: np.ndarray, basis: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the vertices of the part of ``center + span(basis)`` inside `window`."""
    if len(basis) == len(center):
        return list_corners(window)
    # In these units the window is a unit cube, whatever the scales of its columns.
    origin, sizes = window.mean(axis=0), window[1] - window[0]
    axes = np.linalg.qr((basis / sizes).T).Q.T
    nearest = (center - origin) / sizes
    nearest -= (axes @ nearest) @ axes
    polygon = nearest + list_corners(np.outer([-1, 1], np.ones(len(axes)))) @ axes
    return origin + sizes * clip_to_window(polygon, np.outer([-0.5, 0.5], np.ones(len(center))))


def clip_polytope(vertices: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the vertices of the part of a polytope inside `window`."""
    if vertices.shape[1] == 2:
        return clip_to_window(vertices, window)
    parts = [clip_to_window(face, window) for face in compute_faces_and_edges(vertices)[0]]
    corners = list_corners(window)
    try:
        equations = ConvexHull(vertices).equations
    except QhullError:
        return np.concatenate(parts)
    is_inside = (corners @ equations[:, :-1].T + equations[:, -1] <= 0).all(axis=1)
    return np.concatenate([*parts, corners[is_inside]])


def clip_box(normals: np.ndarray, offsets: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the vertices of the part of a 2-D or 3-D window where ``normals @ x <= offsets``."""
    if window.shape[1] == 2:
        return clip_window(normals, offsets, window)
    vertices = list_corners(window)
    tolerances = _CUT_RTOL * np.abs(normals) @ np.abs(window).max(axis=0)
    widths = np.abs(normals) @ (window[1] - window[0])
    while len(vertices):
        violations = (normals @ vertices.T).max(axis=1) - offsets
        if not (is_violated := violations > tolerances).any():
            break
        normals, offsets, tolerances, widths, violations = (
            each[is_violated] for each in (normals, offsets, tolerances, widths, violations)
        )
        index = (violations / widths).argmax()
        vertices = _cut_polytope(vertices, normals[index], offsets[index], tolerances[index])
        tolerances[index] = np.inf
    return vertices


def _cut_polytope(
    vertices: np.ndarray, normal: np.ndarray, offset: float, tolerance: float
) -> np.ndarray:
    """Keep the feasible vertices, and add those of the cross-section with the hyperplane."""
    violations = vertices @ normal - offset
    inner, outer = np.flatnonzero(violations < -tolerance), np.flatnonzero(violations > tolerance)
    fractions = violations[inner, None] / (violations[inner, None] - violations[outer])
    starts = vertices[inner, None]
    crossings = (starts + fractions[..., None] * (vertices[outer] - starts)).reshape(-1, 3)
    if len(crossings):
        axis = np.argmax(np.abs(normal) * np.ptp(vertices, axis=0))
        crossings = crossings[find_vertices(np.delete(crossings, axis, axis=1))]
    vertices = np.vstack([vertices[violations <= tolerance], crossings])
    return vertices[find_vertices(vertices)] if len(vertices) else vertices


def expand_polytope(oracle: Oracle, tolerance: float, max_calls: int) -> np.ndarray:
    """Return the vertices of a bounded convex set in 3-D, in about `max_calls` calls of `oracle`.

    Each round queries the normals of the current facets, largest first. A query finds a point
    more than `tolerance` beyond the facet, or proves it a facet of the set. The result is an inner
    approximation if the calls do not suffice.
    """
    points = np.array([oracle(axis) for axis in (*np.eye(3), *-np.eye(3))])
    queried: set[tuple[float, ...]] = set()
    while len(queried) < max_calls:
        points = points[find_vertices(points)]
        normals = {tuple(row.round(7)): row for row in _list_facet_normals(points, tolerance)}
        keys = [key for key in normals if key not in queried][: max_calls - len(queried)]
        if not keys:
            break
        queried.update(keys)
        for key in keys:
            point = oracle(normals[key])
            if point @ normals[key] > (points @ normals[key]).max() + tolerance:
                points = np.vstack([points, point])
    try:  # merging facets drops the support points that lie inside an edge or a face
        return points[ConvexHull(points, qhull_options=f"C-{tolerance}").vertices]
    except QhullError:
        return points[find_vertices(points)]


def _list_facet_normals(points: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the facet normals within the affine span, largest facet first, then its normals."""
    axes = compute_principal_axes(points)
    is_spanned = np.ptp(points @ axes.T, axis=0) > tolerance
    if is_spanned.sum() < 2:
        return np.vstack([axes, -axes])
    qhull = ConvexHull(points @ axes[is_spanned].T)
    edges = np.diff(qhull.points[qhull.simplices], axis=1)
    order = np.argsort(-np.linalg.det(edges @ edges.mT))
    normals = qhull.equations[order, :-1] @ axes[is_spanned]
    return np.vstack([normals, axes[~is_spanned], -axes[~is_spanned]])


def compute_principal_axes(points: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis as rows, in order of decreasing variance."""
    return np.linalg.svd(np.linalg.qr(points - points.mean(axis=0), mode="r")).Vh


def _equilibrate(points: np.ndarray) -> np.ndarray:
    """Center on the median, which no distant row moves, and give all columns a similar range."""
    return (points - np.median(points, axis=0)) / compute_column_scales(points)
