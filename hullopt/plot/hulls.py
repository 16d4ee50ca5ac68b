"""A hull in two or three dimensions, with its points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection
from numpy.typing import ArrayLike

from hullopt.exact.operations.halfspaces.polyhedron import ConvexSet
from hullopt.hulls import Hull
from hullopt.plot.canvas import Canvas
from hullopt.plot.clipped import ClippedPolygon
from hullopt.plot.inputs import get_points, prepare_drawn_set, read_set
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.outline import Outline, compute_outline
from hullopt.plot.polytopes import compute_faces_and_edges
from hullopt.plot.style import SeriesStyle
from hullopt.plot.views import read_view

HULL_ROLES = {2: ("hull", "points", "lone-point"), 3: ("faces", "edges", "points", "lone-point")}
"""The roles of a hull in each dimension."""
_MAX_FULL_WIDTH_EDGES = 150


def hull(
    points: ConvexSet,
    hull: Hull | None = None,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    color: Any = None,
    columns: Sequence[Any] | None = None,
    directions: ArrayLike | None = None,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw any hull of points, in 2-D or 3-D.

    An unbounded hull is clipped to the axis limits, and in 2-D follows them when they change.
    Later calls on the same axes use new colors, markers and line styles, and do not draw the same
    points again.

    Parameters
    ----------
    points : array-like of shape (n, d), PreparedHull, Halfspaces or Polyhedron
    hull : Hull, default Convex()
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    label : str, optional
        The legend entry.
    color : matplotlib color, optional
    columns : sequence of 2 or 3 names or indices, optional
        Draw the projection of the d-dimensional hull on these columns.
    directions : array-like of shape (2, d) or (3, d), optional
        Draw its image under ``x @ directions.T`` instead, as for a PCA's ``components_``.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artist is the hull.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``hull`` (in 3-D, ``faces`` and ``edges``) and ``points``, and
        ``lone-point`` for a hull that is a single point.

    Notes
    -----
    Polytopes are drawn from their vertices: to rounding error for the built-in hulls, and to the
    solver's accuracy for a user's. A curved boundary is approximated by an inscribed polytope, as
    is a user's polytope of over 75 vertices and a reduced hull of thousands. A user's hull costs
    a few hundred solves at most, which takes seconds on many thousands of points.

    Examples
    --------
    >>> import hullopt as ho
    >>> triangle = [[0, 0], [3, 0], [0, 3]]
    >>> ax = ho.plot.hull(triangle, label="convex")
    >>> ax = ho.plot.hull(triangle, ho.Flexible(2), ax=ax, label="flexible", linewidth=2)
    >>> sorted(ax.patches[1].get_xy()[:-1].tolist())
    [[-1.0, -1.0], [-1.0, 5.0], [5.0, -1.0]]
    """
    source = read_set(points, hull)
    view = read_view(source.table, "points", columns, directions, ax)
    kwargs["color"] = color
    options = read_options(HULL_ROLES[view.dimension], legend, show_points, colors, aspect, kwargs)
    prepared = prepare_drawn_set(source)
    outline = compute_outline(prepared, view)

    canvas = Canvas(ax, options, view.dimension)
    draw_hull(canvas, view.transform(get_points(prepared)), outline, label)
    canvas.fit_limits()
    return canvas.finish(view.labels)


def draw_hull(canvas: Canvas, points: np.ndarray, outline: Outline, label: Any) -> None:
    """Draw an outline and its points as the next series."""
    style = canvas.create_style(label)
    shows_points = canvas.options.show_points and len(points) > 0 and not canvas.has_points(points)
    canvas.include_points(np.vstack([outline.points, points]) if outline.clip else outline.points)
    draw_outline = _draw_polygon if points.shape[1] == 2 else _draw_polytope
    draw_outline(canvas, outline, style, None if shows_points else label)
    if shows_points:
        canvas.draw_points(points, style, label)
    is_single_point = outline.clip is None and len(outline.points) == 1
    if is_single_point and (not shows_points or np.ptp(points, axis=0).any()):
        star = canvas.theme.style_star() | {"color": style.color}
        canvas.draw_line(outline.points, "lone-point", None, star)


def _draw_polygon(canvas: Canvas, outline: Outline, style: SeriesStyle, label: Any) -> None:
    properties = canvas.theme.style_area(style)
    if outline.clip:
        patch: Polygon = ClippedPolygon(outline.clip, **properties)
    else:
        patch = Polygon(outline.points, closed=len(outline.points) > 2, **properties)
    canvas.register(canvas.ax.add_artist(patch), "hull", label)


def _draw_polytope(canvas: Canvas, outline: Outline, style: SeriesStyle, label: Any) -> None:
    faces, edges = compute_faces_and_edges(outline.points)
    properties = canvas.theme.style_area(style, 0.12)
    linewidth = properties["linewidth"] * (0.6 if len(edges) <= _MAX_FULL_WIDTH_EDGES else 0.2)
    surface = Poly3DCollection(faces, facecolor=properties["facecolor"], linewidth=0)
    wireframe = Line3DCollection(edges, color=style.color, linewidth=linewidth)
    canvas.register(canvas.ax.add_collection(surface, autolim=False), "faces")
    canvas.register(canvas.ax.add_collection(wireframe, autolim=False), "edges", label)

    def clip_to_limits(window: np.ndarray) -> None:
        if outline.clip:
            faces, edges = compute_faces_and_edges(outline.clip(window))
            surface.set_verts(faces)
            wireframe.set_segments(edges)

    canvas.window_callbacks.append(clip_to_limits)
