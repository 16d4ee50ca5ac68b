"""The errors of several reports against a budget, such as iterations or the number of facets."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from hullopt.errors import InputError
from hullopt.parameters import check_real
from hullopt.plot.canvas import Canvas
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.reports import pair_distances
from hullopt.plot.selection import FACET_AXIS_LABEL, format_facet_axis
from hullopt.verify.karch_report import KArchReport
from hullopt.verify.report import Report

_BAND_QUANTILES = (0.1, 0.9)


def convergence(
    reports: Mapping[Any, Report],
    *,
    ax: Axes | None = None,
    label: str | None = None,
    xlabel: str = "budget",
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw each report's ``summary_error`` against its budget, on logarithmic axes.

    An error of zero is marked on the lower edge of the axes, and one that is not finite on the
    upper edge. Call it again on the same axes to compare methods.

    Parameters
    ----------
    reports : mapping of positive number to Report
        The report of one verifier for each budget: iterations, K, or the size of a coreset.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    label : str, optional
        The legend entry.
    xlabel : str
        The name of the budget.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artist is the curve.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``curve`` and, for errors on an edge, ``off-scale``.

    Examples
    --------
    >>> import hullopt as ho
    >>> reports = {k: ho.verify_distances([1 + 1 / k], [[3]], [[0], [2]]) for k in (2, 8)}
    >>> ho.plot.convergence(reports, xlabel="iterations").lines[0].get_xydata().tolist()
    [[2.0, 0.5], [8.0, 0.125]]
    """
    curve, y_label = _read_reports(reports)
    budgets, errors = curve.T
    options = read_options(("curve", "off-scale"), legend, show_points, colors, aspect, kwargs)

    canvas = Canvas(ax, options)
    style, is_on_scale = canvas.create_style(label), np.isfinite(errors) & (errors > 0)
    if not is_on_scale.any() and not canvas.ax.has_data():
        canvas.include_points(np.array([[budgets[0], 1]]))  # a logarithmic axis needs some value
    visible_curve = np.column_stack([budgets, np.where(is_on_scale, errors, np.nan)])
    canvas.draw_curve(visible_curve, "curve", label, style)
    canvas.ax.set(xscale="log", yscale="log")
    canvas.ax.xaxis.set_major_formatter("{x:g}")
    canvas.ax.xaxis.set_minor_formatter(LogFormatter())  # labels with exponents would overlap
    for mask, height, marker, entry in (
        (errors == 0, 0, "v", "zero"),
        (~np.isfinite(errors), 1, "^", "not finite"),
    ):
        if mask.any():
            properties = {"color": style.color, "marker": marker, "clip_on": False}
            properties["transform"] = canvas.ax.get_xaxis_transform()
            points = np.column_stack([budgets[mask], np.full(mask.sum(), height)])
            entry = entry if label is None else f"{label}: {entry}"
            canvas.draw_line(points, "off-scale", entry, properties)
    return canvas.finish([xlabel, y_label])


def verification_gap(
    reports: Iterable[KArchReport],
    *,
    ax: Axes | None = None,
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw the exact distances minus K-ARCH's, against the number of facets K.

    Each curve is a mean over queries and polyhedra, in a band from their 10th to their 90th
    percentile. Reports of equal K are pooled.

    Parameters
    ----------
    reports : sequence of KArchReport
        From :func:`hullopt.verify_karch`, for classifiers of different ``n_facets``.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the curves.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``curve`` and ``band``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> import hullopt as ho
    >>> X, y = make_blobs(20, centers=2, random_state=1)
    >>> models = [ho.KArchClassifier(K, random_state=0).fit(X, y) for K in (4, 16)]
    >>> ax = ho.plot.verification_gap([ho.verify_karch(m, X, y, X[:5] + 1) for m in models])
    >>> ax.lines[0].get_xdata().tolist()
    [4.0, 16.0]
    """
    report_list = list(reports) if isinstance(reports, Iterable) else []
    if not report_list or not all(isinstance(report, KArchReport) for report in report_list):
        raise InputError("reports must list results of verify_karch, one for each n_facets.")
    gaps: dict[str, dict[int, list[np.ndarray]]] = {}
    for report in report_list:
        for label, pairs in pair_distances(report).items():
            gaps.setdefault(label, {}).setdefault(report.n_facets, []).append(pairs @ [1, -1])
    n_facets = np.unique([report.n_facets for report in report_list])
    options = read_options(("curve", "band"), legend, show_points, colors, aspect, kwargs)

    canvas = Canvas(ax, options)
    for label, gaps_by_count in gaps.items():
        samples = [np.concatenate(gaps_by_count[count]) for count in n_facets]
        style, means = canvas.create_style(label), [np.nanmean(sample) for sample in samples]
        canvas.draw_curve(np.column_stack([n_facets, means]), "curve", label, style)
        bounds = np.transpose([np.nanquantile(sample, _BAND_QUANTILES) for sample in samples])
        band = canvas.ax.fill_between(n_facets, *bounds, color=style.color, alpha=0.12, linewidth=0)
        canvas.register(band, "band")
    format_facet_axis(canvas.ax, n_facets)
    return canvas.finish([FACET_AXIS_LABEL, "exact − approximate distance"])


def _read_reports(reports: Any) -> tuple[np.ndarray, str]:
    """Return the rows ``(budget, error)`` in order of budget, and the name of the error."""
    values = list(reports.values()) if isinstance(reports, Mapping) else []
    if not values or not all(isinstance(report, Report) for report in values):
        value_types = " and ".join(sorted({type(value).__name__ for value in values}))
        contents = f" of {value_types or 'no'} values" if isinstance(reports, Mapping) else ""
        raise InputError(
            "reports must map each budget to a report, as in {10: verify_distances(...)}, but is "
            f"a {type(reports).__name__}{contents}."
        )
    labels = {report.summary_label for report in values}
    if len(labels) > 1:
        raise InputError(f"reports measure different errors, {sorted(labels)}; use one verifier.")
    budgets = [check_real(key, "Each key of reports", 0, np.inf, strict=True) for key in reports]
    rows = np.column_stack([budgets, [report.summary_error for report in values]])
    return rows[np.argsort(budgets)], labels.pop()
