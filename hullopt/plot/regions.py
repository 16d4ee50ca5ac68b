"""The decision regions of a classifier or an outlier detector in the plane."""

from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from hullopt.errors import InputError, convert_value_errors
from hullopt.parameters import check_count
from hullopt.plot.canvas import Canvas
from hullopt.plot.clipped import get_limits
from hullopt.plot.grid import classify_grid
from hullopt.plot.inputs import read_estimator_rows, read_row_labels
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.polygons import compute_bounds, scale_window
from hullopt.plot.style import SeriesStyle
from hullopt.plot.text import escape_text
from hullopt.plot.views import list_column_labels

_ROLES = ("region", "boundary", "points")
_REGION_OPACITY = 0.2
_DETECTOR_ENTRIES = {1: "inlier", -1: "outlier"}


def decision_regions(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    resolution: int = 512,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Fill the plane with the color of the predicted class, and draw the rows on top.

    Parameters
    ----------
    estimator : classifier or outlier detector
        Any scikit-learn estimator or pipeline, fitted on two columns.
    X : array-like of shape (n, 2)
    y : array-like of shape (n,), optional
        The class of each row. By default, the predicted one.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure. Limits that are set on them are kept, and filled.
    resolution : int
        The number of cells along each axis. Only those near a boundary or a row are predicted
        individually, a few thousand in all, so a small region that contains no row may be missed.
        Lower it if ``predict`` is slow, as when it solves a user's hull for every query.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the regions.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``region``, ``boundary`` and ``points``.

    Examples
    --------
    >>> import hullopt as ho
    >>> X, y = [[0, 0], [1, 0], [0, 1], [4, 4], [5, 4]], ["a", "a", "a", "b", "b"]
    >>> ax = ho.plot.decision_regions(ho.NearestHullClassifier().fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a', 'b']
    """
    table, resolution = read_estimator_rows(X), check_count(resolution, "resolution")
    options = read_options(_ROLES, legend, show_points, colors, aspect, kwargs)
    rows, entries = table.values, _map_legend_entries(estimator)
    classify = partial(_predict_indices, estimator, X, list(entries))
    if y is None:
        labels = _predict_labels(estimator, X)
    else:
        labels = read_row_labels(y, len(rows))
        classify(rows[:1])  # an unsuitable estimator fails before a figure is opened
    groups = {label: rows[labels == label] for label in dict.fromkeys(labels.tolist())}
    # A detector's 1 and -1 are unrelated to classes that happen to be numbered.
    has_other_classes = is_outlier_detector(estimator) and not groups.keys() <= entries.keys()

    canvas = Canvas(ax, options)
    styles = [canvas.create_style(label) for label in entries]
    for style, (label, entry) in zip(styles, entries.items(), strict=True):
        _add_legend_key(canvas, style, None if show_points else entry)
        members = rows[:0] if has_other_classes else groups.pop(label, rows[:0])
        if show_points:
            canvas.draw_points(members, style, entry)
    if show_points:
        for label, members in groups.items():
            canvas.draw_points(members, canvas.create_style(label), escape_text(label))
    canvas.include_points(scale_window(compute_bounds(rows), 1.1))
    canvas.fit_limits()
    axes = canvas.finish(list_column_labels(table))

    # The regions cannot follow a change of limits, so they come last and fix them.
    window = get_limits(axes)
    axes.set_autoscale_on(False)
    classes = classify_grid(classify, window, resolution, rows[:: 1 + len(rows) // resolution])
    for index, style in enumerate(styles):
        _draw_region(canvas, window, classes == index, style)
    return axes


def _map_legend_entries(estimator: Any) -> dict[Any, str]:
    """Map each label that `estimator` may predict to its legend entry."""
    if isinstance(estimator, BaseEstimator) and hasattr(estimator, "predict"):
        check_is_fitted(estimator)
        if is_outlier_detector(estimator):
            return _DETECTOR_ENTRIES
        if hasattr(estimator, "classes_"):
            return {label: escape_text(label) for label in estimator.classes_}
    raise InputError(
        f"estimator must be a fitted classifier or outlier detector with a predict method, such as "
        f"hullopt.KArchClassifier().fit(X, y), not {estimator!r}."
    )


def _predict_labels(estimator: Any, queries: Any) -> np.ndarray:
    with convert_value_errors("The estimator must be fitted on the two columns of X: "):
        return np.ravel(estimator.predict(queries))


def _predict_indices(estimator: Any, X: Any, labels: list[Any], queries: Any) -> np.ndarray:
    """Return the index in `labels` of each prediction; pass `queries` as a table like `X`."""
    if hasattr(estimator, "feature_names_in_") and nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        queries = nw.from_numpy(queries, frame.columns, backend=frame.implementation).to_native()
    predicted = _predict_labels(estimator, queries)
    return np.argmax([predicted == label for label in labels], axis=0)


def _add_legend_key(canvas: Canvas, style: SeriesStyle, label: str | None) -> None:
    """Add an empty patch that represents a region, since a contour set has no legend handler."""
    opacity = canvas.options.properties["region"].get("alpha", _REGION_OPACITY)
    patch = Polygon(np.empty((0, 2)), facecolor=to_rgba(style.color, opacity))
    canvas.register(canvas.ax.add_artist(patch), "key", label)


def _draw_region(canvas: Canvas, window: np.ndarray, mask: np.ndarray, style: SeriesStyle) -> None:
    ax, theme = canvas.ax, canvas.theme
    field = (*np.linspace(window[0], window[1], len(mask)).T, mask.T.astype(float))
    # Without a color array, the user's facecolor and edgecolor take effect.
    if mask.any():
        region = ax.contourf(*field, levels=[0.5, 1.5])
        region.set(array=None, facecolor=to_rgba(style.color, _REGION_OPACITY))
        canvas.register(region, "region")
    if mask.any() and not mask.all():
        boundary = ax.contour(*field, levels=[0.5], linewidths=0.4 * theme.linewidth)
        boundary.set(array=None, edgecolor=theme.foreground)
        canvas.register(boundary, "boundary")
