"""The limits and the aspect of axes that show geometry."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from hullopt.plot.clipped import get_limits
from hullopt.plot.roles import get_role, list_twins

type Aspect = Literal["auto"] | float

_MAX_SPAN_RATIO = 10
"""Equal aspect is legible while no axis spans more than this multiple of another."""
_MIN_SIDE_RATIO = 0.6
"""At a fixed aspect, limits are widened until no side is shorter than this times the longest."""
_CONSTANT_RTOL = 1e-14
"""A span below this fraction of its coordinates is a few dozen rounding errors."""
_LEGEND_EXTENSIONS = (0, 0.1, 0.2, 0.3, 0.45, 0.6)
_LEGEND_PAD_INCHES = 0.04
_MAX_POINTS_FOR_LEGEND = 20_000
"""matplotlib reads every point each time that it places the legend."""


def measure_axes(ax: Axes) -> np.ndarray:
    """Return the width and height, in inches, that `ax` has before its aspect is applied."""
    return np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) / ax.figure.dpi


def select_aspect(ax: Any) -> Aspect:
    """Return equal aspect if the data on `ax` is legible at it, and otherwise "auto"."""
    # On twinned axes matplotlib enforces an aspect by cropping the data.
    if len(list_twins(ax)) > 1 or not ax.get_xscale() == ax.get_yscale() == "linear":
        return "auto"
    spans = _compute_data_spans(ax)
    spans = spans[spans > 0]
    return 1.0 if len(spans) < 2 or spans.max() <= _MAX_SPAN_RATIO * spans.min() else "auto"


def fit_limits(ax: Axes, aspect: Aspect) -> np.ndarray:
    """Show all the data on 2-D axes, and return the window. Limits that the user set are kept."""
    ax.set_aspect(aspect)
    ax.autoscale_view()
    window = get_limits(ax)
    if aspect == "auto" or ax.get_adjustable() == "datalim":
        return window
    units = np.array([1, aspect])
    sides = _widen_sides(units * np.ptp(window, axis=0), _compute_data_spans(ax) > 0)
    shape = measure_axes(ax).clip(_MIN_SIDE_RATIO * measure_axes(ax).max())
    sides = shape * (sides / shape).max()  # fill the panel, so that neighbors have equal sizes
    x_limits, y_limits = (window.mean(axis=0) + np.outer([-0.5, 0.5], sides / units)).T
    if ax.get_autoscalex_on() and ax.get_xscale() == "linear":
        ax.set_xlim(*x_limits[:: -1 if ax.xaxis_inverted() else 1], auto=None)
    if ax.get_autoscaley_on() and ax.get_yscale() == "linear":
        ax.set_ylim(*y_limits[:: -1 if ax.yaxis_inverted() else 1], auto=None)
    return get_limits(ax)


def fit_limits_3d(ax: Any, aspect: Aspect) -> np.ndarray:
    """Do the same on 3-D axes, where a numeric `aspect` is the unit of z over that of x and y."""
    spans, centers = 1.1 * _compute_data_spans(ax), _get_data_window(ax).mean(axis=0)
    units = np.array([1, 1, 1 if aspect == "auto" else aspect])
    if aspect == "auto":
        spans = np.where(spans > 0, spans, spans.max() or 1)
    else:
        spans = _widen_sides(units * spans if spans.any() else np.ones(3), spans > 0) / units
    for name, center, span in zip("xyz", centers, spans, strict=True):
        if getattr(ax, f"get_autoscale{name}_on")():
            getattr(ax, f"set_{name}lim")(center - span / 2, center + span / 2, auto=None)
    window = np.sort([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()]).T
    ax.set_aspect("auto" if aspect == "auto" else "equal")
    ax.set_box_aspect(None if aspect == "auto" else units * np.ptp(window, axis=0), zoom=0.88)
    ax.locator_params(nbins=4)
    return window


def expand_limits_for_legend(ax: Axes) -> None:
    """Extend automatic limits on the legend's side, if that uncovers every marker and vertex."""
    legend = ax.get_legend()
    point_arrays = [
        np.asarray(line.get_xydata())
        for line in ax.lines
        if get_role(line) and line.get_marker() != "None" and line.get_transform() == ax.transData
    ]
    point_arrays += [patch.get_xy() for patch in ax.patches if type(patch) is Polygon]
    is_shared = ax in ax.get_shared_x_axes() or ax in ax.get_shared_y_axes()
    if legend is None or is_shared or not ax.get_autoscale_on():
        return
    if not 0 < sum(map(len, point_arrays)) <= _MAX_POINTS_FOR_LEGEND:
        return
    points = np.concatenate(point_arrays)
    points = points[np.isfinite(points).all(axis=1)]
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    ax.apply_aspect()
    is_upper = legend.get_window_extent().get_points().mean(0) >= ax.bbox.get_points().mean(0)
    scaled_limits = ax.transScale.transform(limits.T)
    extensions = np.array([~is_upper, is_upper]) * [[-1], [1]] * np.diff(scaled_limits, axis=0)
    if ax.get_aspect() == "auto":
        extensions[:, 0] = 0
    for fraction in (*_LEGEND_EXTENSIONS, 0):
        new_limits = ax.transScale.inverted().transform(scaled_limits + fraction * extensions)
        ax.set_xlim(*new_limits[:, 0], auto=None)
        ax.set_ylim(*new_limits[:, 1], auto=None)
        box = legend.get_window_extent().padded(ax.figure.dpi * _LEGEND_PAD_INCHES)
        if not box.count_contains(ax.transData.transform(points)):
            return


def _widen_sides(sides: np.ndarray, has_data_span: np.ndarray) -> np.ndarray:
    # Along an axis on which the data is constant, matplotlib's span is arbitrary.
    min_side = _MIN_SIDE_RATIO * (sides[has_data_span] if has_data_span.any() else sides).max()
    return np.where(has_data_span, np.maximum(sides, min_side), min_side)


def _get_data_window(ax: Any) -> np.ndarray:
    if ax.name == "3d":
        return np.column_stack([ax.xy_dataLim.get_points(), ax.zz_dataLim.intervalx])
    return ax.dataLim.get_points()


def _compute_data_spans(ax: Any) -> np.ndarray:
    """Return the range of the data along each axis, or zero where it is constant or absent."""
    window = np.nan_to_num(_get_data_window(ax), posinf=0, neginf=0)
    spans = window[1] - window[0]
    tolerances = _CONSTANT_RTOL * np.abs(window).max(axis=0)
    return np.where(spans > tolerances, spans, 0)
