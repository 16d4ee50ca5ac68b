"""The image of any hull in a view."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS, compute_row_norms, normalize_rows
from hullopt.capped_simplex import maximize_over_capped_simplex
from hullopt.exact.conic.support import make_support_point_oracle
from hullopt.exact.operations.halfspaces.polyhedron import PreparedPolyhedron
from hullopt.exact.operations.prepared_hull import PreparedHull, get_point_set, prepare_hull
from hullopt.exact.preprocessing.affine_span import compute_affine_span
from hullopt.exact.preprocessing.point_set import PointSet, compute_common_scale
from hullopt.hulls.bounds import Box
from hullopt.hulls.halfspaces import Halfspaces
from hullopt.plot.polygons import compute_bounds, compute_column_scales
from hullopt.plot.polytopes import (
    clip_affine_set,
    clip_box,
    clip_polytope,
    expand_polytope,
    find_vertices,
)
from hullopt.plot.tracing import Oracle, trace_boundary
from hullopt.plot.views import DIRECTION_RTOL, View
from hullopt.tables import Table

_PROBE_RATIO = 1e3
"""Boundedness is tested in a window of this many times the radius of the points."""
_UNBOUNDED_RATIO = _PROBE_RATIO / 2
_VISIBLE_RATIO = 10
"""The limits include the extreme points of an unbounded hull up to this many radii away."""
_HIDDEN_AXIS_RATIO = 10
"""A view of an unbounded hull shows its part within this many window sizes in every column."""
_SOLVER_VERTEX_RTOL = 1e-7
"""Support points closer than this fraction of the figure differ only by the solver's error."""
_REDUCED_VERTEX_RTOL = 64 * EPS
"""The typical rounding error of a weighted mean of many coordinates of magnitude one."""
_INPUT_RTOL = 4 * EPS
"""The rounding error of a difference of two vertices that is inherited from the input."""
_BALL_VERTEX_COUNT = 360
_MAX_SOLVES = {2: 160, 3: 250}
_MAX_ORACLE_CALLS_3D = 2000
_MAX_ORACLE_ROWS = 50_000_000
"""Limits the oracle calls on a reduced hull, each of which reads every row."""


class _EmptyWindowError(Exception):
    """No point of the hull lies in the window."""


class Outline(NamedTuple):
    """The shape of a hull in a view.

    Attributes
    ----------
    points : ndarray of shape (k, 2) or (k, 3)
        The vertices of a bounded hull. For an unbounded one, points to keep within the limits.
    clip : callable or None
        For an unbounded hull, maps a window to the vertices of the part inside it.
    """

    points: np.ndarray
    clip: Callable[[np.ndarray], np.ndarray] | None = None


def compute_outline(prepared: PreparedHull | PreparedPolyhedron, view: View) -> Outline:
    """Return the image of a hull or a polyhedron."""
    if isinstance(prepared, PreparedPolyhedron):
        return _compute_polyhedron_outline(prepared, view)
    point_set = get_point_set(prepared)
    core, radius = point_set.undilated
    if core is not point_set:
        outline = compute_outline(prepare_hull(core.table, core.hull), view)
        if outline.clip is None:
            return Outline(_dilate_vertices(outline.points, radius, view))
    if point_set.span:
        return _compute_affine_outline(point_set, view)
    if point_set.box:
        return Outline(_compute_box_vertices(view.transform(point_set.points), point_set.box))
    return _compute_conic_outline(prepared, view)


def _dilate_vertices(vertices: np.ndarray, radius: float, view: View) -> np.ndarray:
    """Return the vertices of the sum of a polytope and the image of a ball."""
    steps = np.arange(_BALL_VERTEX_COUNT)
    sphere = np.exp(2j * np.pi * steps / len(steps)).view(float).reshape(-1, 2)
    if view.dimension == 3:  # a Fibonacci lattice
        heights, angles = np.linspace(-1, 1, len(steps)), np.pi * (3 - 5**0.5) * steps
        sphere = np.c_[
            np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], heights
        ]
    ball = radius * sphere @ np.linalg.qr(view.matrix.T, mode="r")
    sums = (vertices[:, None] + ball).reshape(-1, view.dimension)
    return sums[find_vertices(sums)]


def _compute_box_vertices(points: np.ndarray, box: Box) -> np.ndarray:
    """Return the vertices of a bounded box hull, which commutes with any linear map."""
    mean = points.mean(axis=0)
    shift = np.broadcast_to(box.get_offsets(len(points)), len(points)) @ (points - mean)
    if box.stretch == 0:
        return (mean + shift)[None]
    if np.all(box.cap >= 1):
        vertices = points[find_vertices(points)]
    else:
        vertices = _compute_reduced_vertices(points, box.cap)
    return (
        vertices + (box.stretch - 1) * (vertices - mean) + (0 if box.row_offsets is None else shift)
    )


def _compute_reduced_vertices(points: np.ndarray, cap: np.ndarray | float) -> np.ndarray:
    origin, scales = np.median(points, axis=0), compute_column_scales(points)
    coordinates = (points - origin) / scales

    def find_support_point(direction: np.ndarray) -> np.ndarray:
        indices, weights = maximize_over_capped_simplex(coordinates @ direction, cap)
        return weights @ coordinates[indices]

    magnitude = np.abs(origin / scales)[np.ptp(points, axis=0) > 0].sum()
    tolerance = _REDUCED_VERTEX_RTOL + _INPUT_RTOL * magnitude
    max_calls = max(256, _MAX_ORACLE_ROWS // (len(points) + 5000))
    if points.shape[1] == 3:
        tolerance, max_calls = DIRECTION_RTOL, min(max_calls, _MAX_ORACLE_CALLS_3D)
    return origin + scales * _trace_vertices(find_support_point, len(origin), tolerance, max_calls)


def _trace_vertices(oracle: Oracle, dimension: int, tolerance: float, max_calls: int) -> np.ndarray:
    """Return the vertices of a bounded set whose coordinates have a range of about one."""
    trace = trace_boundary if dimension == 2 else expand_polytope
    return trace(oracle, tolerance, max_calls)


def _compute_affine_outline(point_set: PointSet, view: View) -> Outline:
    span = point_set.span
    assert span
    if not view.is_identity:
        span = compute_affine_span(_transform_affine_points(point_set, view))
    if span.rank == 0:
        return Outline(span.center[None])
    return Outline(span.center[None], partial(clip_affine_set, span.center, span.row_space.basis))


def _transform_affine_points(point_set: PointSet, view: View) -> Table:
    """Return the image of the points with a bound on its error, which decides its rank."""
    assert point_set.span
    points, magnitudes = point_set.points, np.abs(view.matrix)
    is_truncated = getattr(point_set.hull, "rank_tol", None) is not None
    if not is_truncated and (np.count_nonzero(magnitudes, axis=1) == 1).all():
        eps = point_set.table.eps[magnitudes.argmax(axis=1)]
        if not np.any(view.origin):
            return Table(view.transform(points), eps, None, point_set.table.absolute_error)
    points = points - point_set.span.row_space.deflate(points - point_set.center)
    errors = magnitudes @ (point_set.rounding_error + DIRECTION_RTOL * point_set.extent)
    return Table.from_array(view.transform(points), errors.max())


def _compute_conic_outline(prepared: PreparedHull, view: View) -> Outline:
    """Trace any hull from the support points of its model."""
    point_set = get_point_set(prepared)
    # Projecting also raises the exact layer's errors, as for an empty hull.
    anchor = prepared.project(point_set.points.mean(axis=0)).nearest
    radius = point_set.extent or np.abs(point_set.center).max() or 1
    probe = _create_oracle(point_set, view, anchor + _PROBE_RATIO * radius * np.c_[[-1, 1]])
    extremes, center = _find_axis_extremes(probe, view.dimension), view.transform(anchor)
    ratios = (np.abs(extremes - center) / compute_row_norms(view.matrix)).max(axis=1) / radius
    if ratios.max() < _UNBOUNDED_RATIO:
        return Outline(_trace_image(point_set, view, None))
    apex = view.transform(np.zeros((0 if point_set.hull.sums_to_one else 1, len(anchor))))
    visible = np.vstack([center, extremes[ratios < _VISIBLE_RATIO], apex])
    return Outline(visible, partial(_clip_image, point_set, view, anchor))


def _clip_image(
    point_set: PointSet, view: View, anchor: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """Return the vertices of the part of an unbounded hull's image inside `window`."""
    if not view.is_identity:
        data_window = _create_data_window(view, anchor, window)
        return clip_polytope(_trace_image(point_set, view, data_window), window)
    try:
        return _trace_image(point_set, view, window)
    except _EmptyWindowError:
        return np.empty((0, view.dimension))


def _trace_image(point_set: PointSet, view: View, data_window: np.ndarray | None) -> np.ndarray:
    """Return the vertices of the image of a hull's part in `data_window`, if one is given."""
    return _trace_support_points(_create_oracle(point_set, view, data_window), view)


def _create_data_window(view: View, anchor: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return a box around `anchor` in all columns, whose image is much larger than `window`."""
    size = (np.abs(window - view.transform(anchor)) / compute_row_norms(view.matrix)).max()
    return anchor + _HIDDEN_AXIS_RATIO * size * np.c_[[-1, 1]]


def _trace_support_points(oracle: Oracle, view: View) -> np.ndarray:
    """Return the vertices of a bounded set of any scale."""
    extremes = _find_axis_extremes(oracle, view.dimension)
    origin, scales = extremes.mean(axis=0), compute_column_scales(extremes)

    def find_support_point(direction: np.ndarray) -> np.ndarray:
        return (oracle(direction / scales) - origin) / scales

    return origin + scales * _trace_vertices(
        find_support_point, view.dimension, _SOLVER_VERTEX_RTOL, _MAX_SOLVES[view.dimension]
    )


def _create_oracle(point_set: PointSet, view: View, data_window: np.ndarray | None) -> Oracle:
    """Return the support point oracle of the image of a hull's part in `data_window`."""
    scale = compute_common_scale([point_set])
    oracle = make_support_point_oracle(point_set, scale, data_window)

    def find_support_point(direction: np.ndarray) -> np.ndarray:
        if (point := oracle(normalize_rows(direction @ view.matrix))) is None:
            raise _EmptyWindowError
        return view.transform(point_set.center + scale * point)

    return find_support_point


def _find_axis_extremes(oracle: Oracle, dimension: int) -> np.ndarray:
    return np.array([oracle(axis) for axis in (*np.eye(dimension), *-np.eye(dimension))])


def _compute_polyhedron_outline(prepared: PreparedPolyhedron, view: View) -> Outline:
    values, points = prepared.find_support_points(np.vstack([view.matrix, -view.matrix]))
    if np.isfinite(values).all():
        if not view.is_identity:
            return Outline(_trace_polyhedron(prepared, view))
        return Outline(_clip_polyhedron(prepared, view, _pad_bounds(points, 1)))
    # The limits include a point near each facet, and the vertices that are not much farther away.
    anchor, is_enabled = prepared.feasible_point, prepared.W.any(axis=1)
    W, h = prepared.W[is_enabled], prepared.h[is_enabled]
    steps = W * ((h - W @ anchor) / np.vecdot(W, W))[:, None]
    lengths = np.abs(steps).max(axis=1)
    if lengths.any():
        steps = steps[
            lengths <= _PROBE_RATIO * np.quantile(lengths[lengths > 0], 0.5, method="lower")
        ]
    visible = view.transform(prepared.project(np.vstack([anchor, anchor + steps])).nearest)
    if view.is_identity:
        window = _pad_bounds(visible, _VISIBLE_RATIO)
        vertices = _clip_polyhedron(prepared, view, window)
        interior = _pad_bounds(visible, _VISIBLE_RATIO / 2)
        is_interior = ((interior[0] < vertices) & (vertices < interior[1])).all(axis=1)
        visible = np.vstack([visible, vertices[is_interior]])
    return Outline(_pad_bounds(visible, 0.25), partial(_clip_polyhedron, prepared, view))


def _pad_bounds(points: np.ndarray, ratio: float) -> np.ndarray:
    """Return the bounds of `points`, extended on both sides by `ratio` times a non-zero size."""
    bounds, sizes = compute_bounds(points), np.ptp(points, axis=0)
    is_constant = sizes <= _REDUCED_VERTEX_RTOL * np.abs(bounds).max(axis=0)
    default = sizes.max(where=~is_constant, initial=0) or np.abs(bounds).max() or 1
    return bounds + ratio * np.where(is_constant, default, sizes) * np.c_[[-1, 1]]


def _clip_polyhedron(prepared: PreparedPolyhedron, view: View, window: np.ndarray) -> np.ndarray:
    """Return the vertices of the part of a polyhedron's image inside `window`."""
    if view.is_identity:
        return clip_box(prepared.W, prepared.h, window)
    lower, upper = _create_data_window(view, prepared.feasible_point, window)
    identity = np.eye(len(lower))
    part = Halfspaces(
        np.vstack([prepared.W, identity, -identity]), np.r_[prepared.h, upper, -lower]
    )
    return clip_polytope(_trace_polyhedron(PreparedPolyhedron(part), view), window)


def _trace_polyhedron(prepared: PreparedPolyhedron, view: View) -> np.ndarray:
    def find_support_point(direction: np.ndarray) -> np.ndarray:
        return view.transform(prepared.find_support_points(direction[None] @ view.matrix)[1][0])

    return _trace_support_points(find_support_point, view)
