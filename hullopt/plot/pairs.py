"""The closest pair of two hulls, and the hyperplane that bisects it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from numpy.typing import ArrayLike
from scipy.linalg import null_space

from hullopt.arrays import normalize_rows
from hullopt.exact.operations.closest_pair import closest_pair as find_closest_pair
from hullopt.exact.operations.prepared_hull import PreparedHull, get_point_set
from hullopt.hulls.arguments import HullOrPair, Points, read_hull, read_hull_pair
from hullopt.plot.canvas import Canvas, check_axes
from hullopt.plot.clipped import ClippedPolygon
from hullopt.plot.hulls import HULL_ROLES, draw_hull, hull
from hullopt.plot.inputs import check_dimension, ensure_prepared, read_set_labels
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.outline import compute_outline
from hullopt.plot.polygons import clip_window, create_slab
from hullopt.plot.polytopes import clip_affine_set
from hullopt.plot.style import SeriesStyle
from hullopt.plot.views import View, create_normal_view, needs_normal_view, read_view
from hullopt.results import ClosestPair

_PAIR_ROLES = ("pair", "plane", "margin", "support-rows", "common-point")
_SUPPORT_WEIGHT_RTOL = 1e-6
"""A conic solver leaves weights below this fraction of the largest on rows outside the support."""
_CAMERA_ELEVATION = math.radians(18)
_GRAZING_ANGLE = math.radians(12)


def closest_pair(
    U: Points,
    V: Points,
    hull: HullOrPair = None,
    *,
    ax: Axes | None = None,
    labels: Sequence[str | None] | None = ("U", "V"),
    columns: Sequence[Any] | None = None,
    directions: ArrayLike | None = None,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw two hulls, their closest pair, the hyperplane that bisects it, and its margin.

    The support rows, which have weight in the pair, are circled. If the hulls intersect, a common
    point is drawn instead.

    Three columns are drawn in 3-D. More columns, or three on 2-D axes, are drawn in a plane that
    contains the hyperplane's normal, so the margin shown is the true one: x is the signed distance
    from the hyperplane, and y is the principal component orthogonal to it.

    Parameters
    ----------
    U, V : array-like of shape (p, d) and (q, d), or PreparedHull
    hull : Hull or pair of Hulls, default Convex()
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    labels : pair of str
        The legend entries of the sets.
    columns, directions : optional
        Another view, as for :func:`hull`. The pair is still that of all d columns, and the
        hyperplane is drawn only if the view contains its normal.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the hulls.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles of :func:`hull`, and either ``common-point``, or ``pair``, ``plane`` and in
        2-D ``margin`` and ``support-rows``.

    Examples
    --------
    >>> import hullopt as ho
    >>> ax = ho.plot.closest_pair([[1, 2], [2, 4], [0, 4]], [[0, 0], [4, 0], [2, -1]])
    >>> [line.get_xydata().round(9).tolist() for line in ax.lines if line.get_gid() == "pair-0"]
    [[[1.0, 2.0], [1.0, 0.0]]]
    """
    sets = [ensure_prepared(source) for source in read_hull_pair(U, V, hull)]
    names = read_set_labels(labels)
    table = next((each.table for each in sets if each.table.columns), sets[0].table)
    view = None
    if not needs_normal_view(table, columns, directions, ax):
        view = read_view(table, "U", columns, directions, ax)
    roles = HULL_ROLES[view.dimension if view else 2] + _PAIR_ROLES
    options = read_options(roles, legend, show_points, colors, aspect, kwargs)
    pair = find_closest_pair(sets[0], sets[1])
    view = view or _create_pair_view(sets, pair)
    outlines = [compute_outline(each, view) for each in sets]

    canvas = Canvas(ax, options, view.dimension)
    for prepared, outline, name in zip(sets, outlines, names, strict=True):
        draw_hull(canvas, view.transform(prepared.points), outline, name)
    ends, star = view.transform(pair.points), canvas.theme.style_star()
    if pair.intersect:
        canvas.draw_line(ends[:1], "common-point", "common point", star)
    else:
        canvas.draw_line(ends, "pair", "closest pair", star | canvas.theme.style_line(0.7))
        if (normal := view.transform_normal(pair.direction)) is not None:
            draw_plane = _draw_plane_2d if view.dimension == 2 else _draw_plane_3d
            draw_plane(canvas, normal, ends)
        if show_points and view.dimension == 2:
            _draw_support_rows(canvas, view, sets, pair)
    canvas.fit_limits()
    return canvas.finish(view.labels)


def separation_3d(
    U: Points,
    V: Points | None = None,
    *,
    ax: Axes3D | None = None,
    labels: Sequence[str | None] | None = ("U", "V"),
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes3D:
    """Draw a hull in 3-D, or two with their closest pair and the plane between them.

    The camera looks almost along the plane, so that the gap is visible; ``ax.view_init`` moves
    it. If the hulls intersect, a common point is drawn instead.

    Parameters
    ----------
    U : array-like of shape (p, 3), or PreparedHull
        Pass a :class:`~hullopt.PreparedHull` for a hull other than the convex one.
    V : array-like of shape (q, 3), or PreparedHull, optional
    ax : mpl_toolkits.mplot3d.Axes3D, optional
        By default, those of a new figure.
    labels : pair of str
        The legend entries of the sets. Without `V`, one is enough.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the hulls.

    Returns
    -------
    mpl_toolkits.mplot3d.Axes3D
        With the roles ``faces``, ``edges`` and ``points``, and either ``pair`` and ``plane``, or
        ``common-point``.

    Examples
    --------
    >>> import numpy as np
    >>> import hullopt as ho
    >>> U, V = np.random.default_rng(0).uniform(size=(2, 20, 3))
    >>> ax = ho.plot.separation_3d(U, V + 1)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['U', 'V', 'closest pair', 'separating plane']
    """
    first = read_hull(U, None, "U")
    check_dimension(first.table, "U", 3, "Use hullopt.plot.closest_pair")
    check_axes(ax, 3)
    kwargs |= {"legend": legend, "show_points": show_points, "colors": colors, "aspect": aspect}
    if V is None:
        return hull(first, ax=ax, label=read_set_labels(labels, 1)[0], **kwargs)
    return closest_pair(first, V, ax=ax, labels=labels, **kwargs)


def _create_pair_view(sets: Sequence[PreparedHull], pair: ClosestPair) -> View:
    """Return the view along the pair's normal, or between the means if the hulls intersect."""
    points = np.vstack([each.points for each in sets])
    normal, label = pair.direction, "distance from the plane"
    if pair.intersect:
        normal = sets[0].points.mean(axis=0) - sets[1].points.mean(axis=0)
        label = "component between the means"
    origin = pair.points.mean(axis=0)
    return create_normal_view(normal, origin, [points - points.mean(axis=0)], label)


def _draw_plane_2d(canvas: Canvas, normal: np.ndarray, ends: np.ndarray) -> None:
    midpoint, (x, y), theme = ends.mean(axis=0), normal.tolist(), canvas.theme
    line = canvas.ax.axline(midpoint, slope=-x / y if y else math.inf, **theme.style_line(0.9))
    canvas.register(line, "plane", "separating plane")
    clip = partial(clip_window, *create_slab(normal, midpoint, normal @ (ends[0] - midpoint)))
    properties = theme.style_area(SeriesStyle(theme.foreground, None, ":"), 0.06)
    properties |= {"linewidth": 0.6 * theme.linewidth, "zorder": 0.5}
    canvas.register(canvas.ax.add_artist(ClippedPolygon(clip, **properties)), "margin", "margin")


def _draw_plane_3d(canvas: Canvas, normal: np.ndarray, ends: np.ndarray) -> None:
    window, color = canvas.fit_limits(), canvas.theme.foreground
    polygon = clip_affine_set(ends.mean(axis=0), null_space(normal[None]).T, window)
    linewidth = 0.5 * canvas.theme.linewidth
    plane = Poly3DCollection(
        [polygon], facecolor=to_rgba(color, 0.12), edgecolor=color, linewidth=linewidth
    )
    canvas.register(canvas.ax.add_collection(plane, autolim=False), "plane", "separating plane")
    screen_normal = normalize_rows(normal * np.ptp(window, axis=0) / canvas.ax.get_box_aspect())
    canvas.ax.view_init(math.degrees(_CAMERA_ELEVATION), _compute_azimuth(screen_normal))


def _compute_azimuth(normal: np.ndarray) -> float:
    """Return the azimuth, in degrees, that comes closest to viewing a plane at `_GRAZING_ANGLE`."""
    x, y, z = normal if normal[2] >= 0 else -normal
    horizontal = math.hypot(x, y) * math.cos(_CAMERA_ELEVATION)
    if horizontal < 0.1:  # a level plane looks the same from every azimuth
        return -60.0
    cosine = (math.sin(_GRAZING_ANGLE) - z * math.sin(_CAMERA_ELEVATION)) / horizontal
    return math.degrees(math.atan2(y, x) - math.acos(np.clip(cosine, -1, 1)))


def _draw_support_rows(
    canvas: Canvas, view: View, sets: Sequence[PreparedHull], pair: ClosestPair
) -> None:
    rows = np.concatenate(list(map(_select_support_rows, sets, pair.weights, strict=True)))
    row_count = max(len(each.points) for each in sets)
    properties = canvas.theme.style_highlight("o", len(rows), row_count)
    canvas.draw_line(view.transform(rows), "support-rows", "support rows", properties)


def _select_support_rows(prepared: PreparedHull, weights: np.ndarray) -> np.ndarray:
    """Return the rows with weight, beyond the constant that a stretched hull gives every row."""
    point_set = get_point_set(prepared)
    box = point_set.box
    if box is not None and not box.has_offsets:  # exactly sparse; a distant row's weight is tiny
        return prepared.points[weights > 0]
    if box is not None and not point_set.span and box.stretch != 0:
        n = len(point_set.points)
        offsets = np.broadcast_to(box.get_offsets(n), n)
        weights = weights - (offsets if prepared.row_map is None else offsets @ prepared.row_map)
    return prepared.points[np.abs(weights) > _SUPPORT_WEIGHT_RTOL * np.abs(weights).max()]
