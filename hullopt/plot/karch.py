"""The polyhedra of a K-ARCH classifier in the plane."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from hullopt.errors import InputError
from hullopt.estimators.karch_classifier import KArchClassifier
from hullopt.estimators.karch_inspection import compute_facet_slacks, get_fitted_classifier
from hullopt.estimators.karch_search import KArchSearch
from hullopt.estimators.validation import validate_test_data
from hullopt.plot.canvas import Canvas
from hullopt.plot.clipped import ClippedPolygon
from hullopt.plot.inputs import read_estimator_rows, read_row_labels
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.polygons import clip_window
from hullopt.plot.text import escape_text
from hullopt.plot.views import list_column_labels
from hullopt.results import Polyhedron

_ROLES = ("polyhedron", "points", "effective-vertices", "noise", "uncovered")
_FACET_RTOL = 1e-6
"""Offsets match the training rows to a few float32 rounding errors of the largest entry."""


def polyhedra(
    classifier: KArchClassifier | KArchSearch,
    X: ArrayLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw a K-ARCH model's polyhedra, and mark the rows that ``loo_bound_`` counts.

    Effective vertices get a circle, noise a cross, and other rows that no polyhedron of their
    class covers a square. Polyhedra may be unbounded, so they are clipped to the axis limits.

    Parameters
    ----------
    classifier : KArchClassifier or KArchSearch
        Fitted on `X` and `y`.
    X : array-like of shape (n, 2)
    y : array-like of shape (n,)
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the polyhedra.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``polyhedron``, in the order of ``polyhedra_``, ``points``, and
        ``effective-vertices``, ``noise`` and ``uncovered`` if there are any.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import hullopt as ho
    >>> X, y = make_moons(noise=0.1, random_state=0)
    >>> classifier = ho.KArchClassifier(32, random_state=0).fit(X, y)
    >>> ax = ho.plot.polyhedra(classifier, X, y)
    >>> len(ax.patches) == len(classifier.polyhedra_)
    True
    """
    model = get_fitted_classifier(classifier, "For others, use hullopt.plot.decision_regions.")
    table = read_estimator_rows(X)
    rows, labels = table.values, read_row_labels(y, len(table.values))
    _check_training_set(model, X, labels)

    canvas = Canvas(ax, read_options(_ROLES, legend, show_points, colors, aspect, kwargs))
    canvas.include_points(rows)
    for label in model.classes_:
        class_polyhedra = [each for each in model.polyhedra_ if each.label == label]
        _draw_class(canvas, class_polyhedra, rows[labels == label], label)
    max_class_size = max(np.sum(labels == label) for label in model.classes_)
    for entry, mask, marker in (
        ("effective vertices", model.effective_vertices_, "o"),
        ("noise", model.noisy_, "x"),
        ("uncovered", model.uncovered_ & ~model.noisy_, "s"),
    ):
        if show_points and mask.any():
            properties = canvas.theme.style_highlight(marker, mask.sum(), max_class_size)
            canvas.draw_line(rows[mask], entry.replace(" ", "-"), entry, properties)
    canvas.fit_limits()
    return canvas.finish(list_column_labels(table))


def _draw_class(canvas: Canvas, regions: list[Polyhedron], rows: np.ndarray, label: Any) -> None:
    style, entry = canvas.create_style(label), escape_text(label)
    properties = canvas.theme.style_area(style, min(0.16, 0.5 / len(regions)))
    properties["linewidth"] *= 0.8
    for region in regions:
        clip = partial(clip_window, region.directions, region.offsets)
        patch = canvas.ax.add_artist(ClippedPolygon(clip, **properties))
        has_entry = region is regions[0] and not canvas.options.show_points
        canvas.register(patch, "polyhedron", entry if has_entry else None)
    if canvas.options.show_points:
        canvas.draw_points(rows, style, entry)


def _check_training_set(model: KArchClassifier, X: ArrayLike, labels: np.ndarray) -> None:
    """Raise for other rows, on which the model's masks would mark the wrong points."""
    rows = validate_test_data(model, X)
    if len(labels) != len(model.noisy_) or not all(
        _matches_members(polyhedron, rows, labels) for polyhedron in model.polyhedra_
    ):
        raise InputError(
            f"X and y must be the {len(model.noisy_)} rows that the classifier was fitted on, in "
            "the same order and units. To show other rows, use hullopt.plot.decision_regions."
        )


def _matches_members(polyhedron: Polyhedron, rows: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the members have the polyhedron's label, and attain its offsets."""
    tolerance = _FACET_RTOL * np.abs(rows).max()
    is_tight = bool(np.all(np.abs(compute_facet_slacks(polyhedron, rows)) <= tolerance))
    return is_tight and bool(np.all(labels[polyhedron.members] == polyhedron.label))
