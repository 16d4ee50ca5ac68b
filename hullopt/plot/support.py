"""The support function of a hull, against the angle of the direction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import cosdg, sindg

from hullopt.errors import InputError
from hullopt.exact.operations.halfspaces.polyhedron import ConvexSet, PreparedPolyhedron
from hullopt.exact.operations.prepared_hull import PreparedHull, get_point_set
from hullopt.hulls import Hull
from hullopt.hulls.box import has_closed_form_support
from hullopt.plot.canvas import Canvas, check_axes
from hullopt.plot.inputs import prepare_drawn_set, read_set
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.outline import compute_outline
from hullopt.plot.polytopes import compute_principal_axes
from hullopt.plot.views import View, read_view


def support_function(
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
    r"""Draw a hull's support function in the direction :math:`(\cos\theta, \sin\theta)`.

    Angles at which it is infinite are shaded.

    Parameters
    ----------
    points : array-like of shape (n, d), PreparedHull, Halfspaces or Polyhedron
    hull : Hull, default Convex()
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    label : str, optional
        The legend entry.
    color : matplotlib color, optional
    columns, directions : optional
        The two columns or directions in whose plane the angle is measured, as for :func:`hull`.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artist is the curve.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``support``, a line over the angle in degrees, and ``unbounded``.

    Examples
    --------
    >>> import hullopt as ho
    >>> ax = ho.plot.support_function([[0, 0], [3, 0], [0, 2]])
    >>> ax.lines[0].get_xydata()[[0, 90]].round(9).tolist()
    [[0.0, 3.0], [90.0, 2.0]]
    """
    check_axes(ax, 2)
    source = read_set(points, hull)
    view = read_view(source.table, "points", columns, directions, ax)
    if view.dimension != 2:
        raise InputError("This figure needs a 2-D view; pass two columns= or two directions=.")
    kwargs["color"] = color
    options = read_options(("support", "unbounded"), legend, show_points, colors, aspect, kwargs)
    degrees, values = _sample_support(prepare_drawn_set(source), view)
    is_finite = np.isfinite(values)

    canvas = Canvas(ax, options)
    style = canvas.create_style(label)
    is_isolated = is_finite & ~np.roll(is_finite, 1) & ~np.roll(is_finite, -1)
    has_marker = is_isolated | ((degrees % 30 == 0) & show_points)
    curve = np.column_stack([degrees, np.where(is_finite, values, np.nan)])
    markers = {"marker": style.marker, "markevery": list(has_marker)} if has_marker.any() else {}
    canvas.draw_curve(curve, "support", label, style, **markers)
    if not is_finite.all():
        properties = {"transform": canvas.ax.get_xaxis_transform(), "alpha": 0.1, "linewidth": 0}
        band = canvas.ax.fill_between(degrees, 0, 1, ~is_finite, color=style.color, **properties)
        canvas.register(band, "unbounded", "infinite" if label is None else f"{label}: infinite")
    canvas.ax.set(xlim=(0, 360), xticks=range(0, 361, 90))
    return canvas.finish([r"angle $\theta$ (degrees)", r"support $H(\theta)$"])


def _sample_support(
    prepared: PreparedHull | PreparedPolyhedron, view: View
) -> tuple[np.ndarray, np.ndarray]:
    """Return increasing angles in degrees, and the support function at each."""
    degrees = np.arange(361.0)
    directions = np.column_stack([cosdg(degrees), sindg(degrees)])  # exact on the axes
    if isinstance(prepared, PreparedPolyhedron):
        return _sample_polyhedron_support(prepared, view, degrees, directions)
    if has_closed_form_support(prepared.hull) and not get_point_set(prepared).span:
        return degrees, prepared.support(directions @ view.matrix)
    outline = compute_outline(prepared, view)
    if outline.clip is None:  # tracing takes fewer solves than one per angle
        return degrees, (directions @ outline.points.T).max(axis=1)
    # The support of a line is finite only at its two normals, which a grid would miss.
    normals = np.outer([1, -1], compute_principal_axes(view.transform(prepared.points))[-1])
    normal_degrees = np.degrees(np.arctan2(normals[:, 1], normals[:, 0])) % 360
    degrees, indices = np.unique(np.r_[normal_degrees, degrees[::2]], return_index=True)
    return degrees, prepared.support(np.vstack([normals, directions[::2]])[indices] @ view.matrix)


def _sample_polyhedron_support(
    prepared: PreparedPolyhedron, view: View, degrees: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add the normals that lie in the view, where the function can become infinite."""
    angles, vectors = [], []
    for row in prepared.W[prepared.W.any(axis=1)]:
        if (normal := view.transform_normal(row)) is not None:
            angles.append(np.degrees(np.arctan2(normal[1], normal[0])) % 360)
            vectors.append(row / np.hypot(*normal))
    degrees, indices = np.unique(np.r_[angles, degrees], return_index=True)
    return degrees, prepared.support(np.vstack([*vectors, directions @ view.matrix])[indices])
