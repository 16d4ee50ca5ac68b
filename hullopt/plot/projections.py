"""Queries and their nearest points of a hull."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from mpl_toolkits.mplot3d.art3d import Line3DCollection
from numpy.typing import ArrayLike

from hullopt.arrays import compute_safe_row_norms
from hullopt.exact.operations.halfspaces.polyhedron import ConvexSet
from hullopt.hulls import Hull
from hullopt.plot.canvas import Canvas
from hullopt.plot.hulls import HULL_ROLES, draw_hull
from hullopt.plot.inputs import get_points, prepare_drawn_set, read_set
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.outline import compute_outline
from hullopt.plot.views import View, create_normal_view, needs_normal_view, read_view
from hullopt.tables import read_queries


def projection(
    queries: ArrayLike,
    points: ConvexSet,
    hull: Hull | None = None,
    *,
    ax: Axes | None = None,
    columns: Sequence[Any] | None = None,
    directions: ArrayLike | None = None,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw a hull, and a segment from each query to its nearest point of the hull.

    Three columns are drawn in 3-D. More columns, or three on 2-D axes, are drawn in a plane that
    contains the farthest query's residual, with its nearest point at the origin. One or two
    queries are then shown at their true distances; with more, the others may be foreshortened.

    Parameters
    ----------
    queries : array-like of shape (m, d), or (d,) for one point
    points : array-like of shape (n, d), PreparedHull, Halfspaces or Polyhedron
    hull : Hull, default Convex()
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    columns, directions : optional
        Another view, as for :func:`hull`. The nearest points are still those in all d columns.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artist is the hull. The queries are always drawn.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles of :func:`hull`, a second ``points`` for the queries, ``nearest`` and
        ``residuals``.

    Examples
    --------
    >>> import hullopt as ho
    >>> ax = ho.plot.projection([2, 2], [[0, 0], [2, 0], [0, 2]])
    >>> ax.collections[0].get_segments()[0].round(9).tolist()
    [[2.0, 2.0], [1.0, 1.0]]
    """
    prepared = prepare_drawn_set(read_set(points, hull))
    query_table, _ = read_queries(queries, "queries", prepared.table)
    table = prepared.table if prepared.table.columns else query_table
    view = None
    if not needs_normal_view(table, columns, directions, ax):
        view = read_view(table, "points", columns, directions, ax)
    roles = (*HULL_ROLES[view.dimension if view else 2], "residuals", "nearest")
    options = read_options(roles, legend, show_points, colors, aspect, kwargs)
    nearest = prepared.project(query_table).nearest
    rows = get_points(prepared)
    view = view or _create_residual_view(
        query_table.values, nearest, rows if len(rows) else nearest
    )
    outline = compute_outline(prepared, view)

    canvas = Canvas(ax, options, view.dimension)
    draw_hull(canvas, view.transform(rows), outline, "hull" if len(rows) else "polyhedron")
    starts, ends, theme = view.transform(query_table.values), view.transform(nearest), canvas.theme
    canvas.draw_points(starts, canvas.create_style("queries"), "queries")
    collection_type = LineCollection if view.dimension == 2 else Line3DCollection
    segments = collection_type(
        list(np.stack([starts, ends], axis=1)), **theme.style_line(0.55, "--")
    )
    canvas.register(canvas.ax.add_collection(segments, autolim=False), "residuals")
    crosses = {"color": theme.foreground, "marker": "x", "markersize": 0.9 * theme.markersize}
    crosses["markeredgewidth"] = 0.2 * theme.markersize
    canvas.draw_line(ends, "nearest", "nearest points", crosses)
    canvas.fit_limits()
    return canvas.finish(view.labels)


def _create_residual_view(queries: np.ndarray, nearest: np.ndarray, points: np.ndarray) -> View:
    residuals = queries - nearest
    index = compute_safe_row_norms(residuals).argmax()
    label = f"normal of query {index}" if len(queries) > 1 else "normal component"
    candidates = [residuals, points - points.mean(axis=0)]
    return create_normal_view(residuals[index], nearest[index], candidates, label)
