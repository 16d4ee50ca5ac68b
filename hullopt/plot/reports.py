"""The errors of one report against its tolerances."""

import textwrap
from collections.abc import Mapping
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FixedLocator, NullLocator

from hullopt.errors import InputError
from hullopt.parameters import check_option
from hullopt.plot.canvas import Canvas
from hullopt.plot.limits import measure_axes
from hullopt.plot.options import AspectOption, LegendOption, read_options
from hullopt.plot.text import escape_text
from hullopt.verify.distances import DistanceReport
from hullopt.verify.karch_report import KArchReport
from hullopt.verify.projection import ProjectionReport
from hullopt.verify.report import Comparison, Report

_ROLES = {"errors": ("points", "failures", "tolerance"), "distances": ("points", "diagonal")}
_LINEAR_FRACTION = 1e-3
"""The error axis is linear below this fraction of the tolerance, so that it includes zero."""
_MAX_TICKS = 6
_TICK_SPACING_EMS = 4.5
"""A label such as 10⁻³ is about 2.5 em wide; the rest allows for the width of the row labels."""
_ROW_LABEL_WIDTH = 16
_MAX_WRAPPED_ROWS = 4
"""With more rows, labels of two lines would overlap."""
_ROW_HALF_HEIGHT = 0.25


def verification(
    report: Report,
    *,
    ax: Axes | None = None,
    kind: Literal["errors", "distances"] = "errors",
    legend: LegendOption = True,
    show_points: bool = True,
    colors: Any = None,
    aspect: AspectOption = None,
    **kwargs: Any,
) -> Axes:
    """Draw the errors of a report against their tolerances, and mark the failures.

    A report of one check shows each error and tolerance in the data's units. A report of several
    has a row per check, and shows each error divided by its tolerance. The axis is logarithmic
    except near zero. A failure without a finite magnitude is drawn beyond all the others.

    Parameters
    ----------
    report : Report
        From any verifier, such as :func:`hullopt.verify_distances`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    kind : {"errors", "distances"}
        ``"distances"`` draws approximate against exact distances, for the reports that have them.
        K-ARCH's distance, taken as zero inside a polyhedron, is compared with the distances to
        that polyhedron and to the convex hull of its members.
    legend, show_points, colors, aspect, **kwargs
        See :mod:`hullopt.plot`. The main artists are the points. Without them, only the failures
        and the tolerance remain.

    Returns
    -------
    matplotlib.axes.Axes
        With the roles ``points`` for the cases that passed, ``failures`` and ``tolerance``; or,
        for ``kind="distances"``, ``points`` and ``diagonal``.

    Examples
    --------
    >>> import hullopt as ho
    >>> report = ho.verify_distances([0.95, 2.5], [[3], [5]], [[0], [2]], atol=0.1)
    >>> ax = ho.plot.verification(report)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['passed (1)', 'failed (1)', 'tolerance']
    """
    if not isinstance(report, Report):
        raise InputError(
            "report must be the result of a verifier, such as verify_distances or verify_karch, "
            f"not a {type(report).__name__}. For several reports, use hullopt.plot.convergence."
        )
    roles = _ROLES[check_option(kind, "kind", _ROLES)]
    options = read_options(roles, legend, show_points, colors, aspect, kwargs)
    if kind == "distances":
        series = pair_distances(report)
        return _draw_distances(Canvas(ax, options), series)
    checks = {name: check for name, check in report.comparisons.items() if len(check.failed)}
    if not checks:
        raise InputError(f"report has no cases to draw; its checks are {list(report.comparisons)}.")
    (name, check), *others = checks.items()
    if others or check.is_boolean:
        return _draw_checks(Canvas(ax, options), checks)
    exact = report.exact if isinstance(report, DistanceReport) else None
    return _draw_single_check(Canvas(ax, options), name, check, exact)


def pair_distances(report: Report) -> dict[str, np.ndarray]:
    """Map each legend entry to an (m, 2) array of exact and approximate distances."""
    if isinstance(report, DistanceReport | ProjectionReport):
        return {"queries": np.column_stack([report.exact, report.approximate])}
    if not isinstance(report, KArchReport):
        raise InputError(f"A {type(report).__name__} has no approximate distances; omit kind.")
    approximate = np.maximum(report.approximate, 0).ravel()
    return {
        "to the members' hull": np.column_stack([report.to_hull.ravel(), approximate]),
        "to the polyhedron": np.column_stack([report.to_polyhedron.ravel(), approximate]),
    }


def _draw_distances(canvas: Canvas, series: Mapping[str, np.ndarray]) -> Axes:
    for label, pairs in series.items():
        canvas.include_points(np.full((1, 2), np.nanmax(pairs)))
        if canvas.options.show_points:
            canvas.draw_points(pairs, canvas.create_style(label), label)
    diagonal = canvas.ax.axline((0, 0), slope=1, zorder=4, **canvas.theme.style_line(0.5))
    canvas.register(diagonal, "diagonal", "approximate = exact")
    canvas.ax.set_aspect("equal")
    return canvas.finish(["exact distance", "approximate distance"])


def _draw_single_check(
    canvas: Canvas, name: str, check: Comparison, exact: np.ndarray | None
) -> Axes:
    """Draw errors against the exact distances if there are any, or else against the case index."""
    ax, theme, case_count = canvas.ax, canvas.theme, len(check.errors)
    x = np.arange(case_count) if exact is None else exact
    errors = _scale_error_axis(ax, "y", check.errors, check.tolerances)
    _draw_cases(canvas, np.column_stack([x, errors]), check.failed, np.isfinite(check.errors), "^")
    if np.ptp(check.tolerances) == 0:
        line = ax.axhline(check.tolerances[0], **theme.style_line(0.7, "--"))
        canvas.register(line, "tolerance", "tolerance")
    else:
        dashes = {"color": theme.foreground, "marker": "_", "markersize": theme.markersize}
        canvas.draw_line(np.column_stack([x, check.tolerances]), "tolerance", "tolerance", dashes)
    x_label = "case" if exact is None else "exact distance"
    if exact is None and case_count == 1:
        ax.set_xticks([0], [f"error {check.errors[0]:.3g}, tolerance {check.tolerances[0]:.3g}"])
        x_label = ""
    return canvas.finish([x_label, f"{escape_text(name)} error"])


def _draw_checks(canvas: Canvas, checks: Mapping[str, Comparison]) -> Axes:
    """Draw a row per check, in units of the tolerance, since the checks' own units differ."""
    ax, cases = canvas.ax, Comparison.concatenate(list(checks.values()))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = np.where((cases.errors == 0) & ~cases.failed, 0, cases.errors / cases.tolerances)
    rows = [
        index + np.linspace(-_ROW_HALF_HEIGHT, _ROW_HALF_HEIGHT, len(check.failed) + 2)[1:-1]
        for index, check in enumerate(checks.values())
    ]
    points = np.column_stack([_scale_error_axis(ax, "x", ratios, np.ones(1)), np.concatenate(rows)])
    _draw_cases(canvas, points, cases.failed, np.isfinite(ratios), ">")
    canvas.register(ax.axvline(1, **canvas.theme.style_line(0.7, "--")), "tolerance", "tolerance")
    is_wrapped = len(checks) <= _MAX_WRAPPED_ROWS
    labels = [textwrap.fill(name, _ROW_LABEL_WIDTH) if is_wrapped else name for name in checks]
    ax.set_yticks(range(len(checks)), map(escape_text, labels), fontsize="small")
    ax.set_ylim(len(checks) - 0.5, -0.5, auto=None)
    return canvas.finish(["error / tolerance"])


def _scale_error_axis(
    ax: Axes, axis_name: str, errors: np.ndarray, tolerances: np.ndarray
) -> np.ndarray:
    """Make an axis logarithmic down to zero, and return `errors` with finite positions for all."""
    values = np.r_[errors, tolerances]
    positive = values[np.isfinite(values) & (values > 0)]
    minimum, maximum = (positive.min(), positive.max()) if len(positive) else (1, 1)
    if (tolerances > 0).any():
        minimum = max(minimum, _LINEAR_FRACTION * tolerances[tolerances > 0].min())
    lowest, highest = np.ceil(np.log10(minimum)) - 1, np.ceil(np.log10(maximum))
    tick_count = _MAX_TICKS
    if axis_name == "x":
        em_inches = FontProperties(size=mpl.rcParams["xtick.labelsize"]).get_size() / 72
        tick_count = np.clip(measure_axes(ax)[0] // (_TICK_SPACING_EMS * em_inches), 2, _MAX_TICKS)
    step = np.ceil((highest - lowest + 1) / tick_count)
    if axis_name == "x":  # this axis is in units of the tolerance, so 1 must be a tick
        lowest = step * np.floor(lowest / step)
    ticks = 10 ** np.arange(lowest, highest + step, step)
    getattr(ax, f"set_{axis_name}scale")("symlog", linthresh=ticks[0], linscale=0.8 * step)
    axis = getattr(ax, f"{axis_name}axis")
    axis.set_major_locator(FixedLocator([0, *ticks]))
    axis.set_minor_locator(NullLocator())
    ax.update_datalim([[0, 0]], updatex=axis_name == "x", updatey=axis_name == "y")
    return np.where(np.isfinite(errors), errors, 10**step * maximum)


def _draw_cases(
    canvas: Canvas, points: np.ndarray, failed: np.ndarray, is_finite: np.ndarray, arrow: str
) -> None:
    """Draw the cases that passed, then the failures; `arrow` marks those beyond the scale."""
    canvas.include_points(points)
    passed_style, failed_style = canvas.create_style("passed"), canvas.create_style("failed")
    for mask, role, label, style in (
        (~failed, "points", "passed", passed_style),
        (failed & is_finite, "failures", "failed", failed_style._replace(marker="X")),
        (failed & ~is_finite, "failures", "failed, off scale", failed_style._replace(marker=arrow)),
    ):
        if mask.any() and (role == "failures" or canvas.options.show_points):
            # Many cases coincide, and outlines in the background color would erase them.
            properties = canvas.theme.style_points(style, mask.sum()) | {"markeredgewidth": 0}
            properties |= canvas.options.properties["points"]
            canvas.draw_line(points[mask], role, f"{label} ({mask.sum()})", properties)
