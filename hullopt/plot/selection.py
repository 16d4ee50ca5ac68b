"""The curves by which `KArchSearch` selects K."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from hullopt.errors import InputError, convert_value_errors
from hullopt.estimators.karch_search import KArchSearch
from hullopt.plot.canvas import Canvas
from hullopt.plot.options import AspectOption, LegendOption, read_options

FACET_AXIS_LABEL = "number of facets K"
_MIN_LOG_SCALE_RATIO = 8


def model_selection(
    search: KArchSearch,
    *,
    test_error: ArrayLike | None = None,
    ax: Axes | None = None,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw the leave-one-out bound and the training error against K, and mark the selected K.

    Parameters
    ----------
    search : KArchSearch
        Fitted.
    test_error : array-like, optional
        The error rate on held-out rows, for each of ``search.results_["n_facets"]``.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the curves.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``curve`` and ``chosen``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import hullopt as ho
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = ho.plot.model_selection(ho.KArchSearch([2, 8, 32], 2, random_state=0).fit(X, y))
    >>> ax.lines[0].get_label(), ax.lines[0].get_xdata().tolist()
    ('leave-one-out bound', [2.0, 8.0, 32.0])
    """
    if not isinstance(search, KArchSearch):
        raise InputError(f"search must be a fitted KArchSearch, not {type(search).__name__}.")
    check_is_fitted(search)
    options = read_options(("curve", "chosen"), legend, show_points, colors, aspect, kwargs)
    results = search.results_
    n_facets = results["n_facets"]
    curves = {"leave-one-out bound": results["loo_bound"], "training error": results["train_error"]}
    if test_error is not None:
        curves["test error"] = _read_error_rates(test_error, n_facets)

    canvas = Canvas(ax, options)
    for label, values in curves.items():
        curve = np.column_stack([n_facets, values])[np.argsort(n_facets)]
        canvas.draw_curve(curve, "curve", label, canvas.create_style(label))
    line = canvas.ax.axvline(search.n_facets_, **canvas.theme.style_line(0.7, ":"))
    canvas.register(line, "chosen", f"K* = {search.n_facets_}")
    format_facet_axis(canvas.ax, n_facets)
    return canvas.finish([FACET_AXIS_LABEL, "fraction of rows"])


def format_facet_axis(ax: Axes, n_facets: np.ndarray) -> None:
    """Put integer ticks on the x axis, and make it logarithmic if `n_facets` ranges widely."""
    if n_facets.max() < _MIN_LOG_SCALE_RATIO * n_facets.min():
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        return
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(NullLocator())


def _read_error_rates(test_error: ArrayLike, n_facets: np.ndarray) -> np.ndarray:
    with convert_value_errors("test_error must be numbers: "):
        rates = np.asarray(test_error, float)
    if rates.shape != n_facets.shape or np.any((rates < 0) | (rates > 1)):
        raise InputError(
            f"test_error must hold a rate in [0, 1] for each K of {n_facets.tolist()}, in that "
            f"order, not {rates.tolist()}."
        )
    return rates
