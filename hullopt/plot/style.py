"""Default colors, markers and line styles, derived from `rcParams`.

No two series differ by color alone.
"""

from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle

from hullopt.plot.limits import measure_axes

type Properties = dict[str, Any]

# Okabe and Ito's palette for color-blind readers, with gray for its low-contrast yellow, and then
# three colors of Paul Tol's muted scheme.
_COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777"),
    *("#332288", "#999933", "#882255"),
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "<", "p", ">", "h", "d")
_LINESTYLES = ("-", "--", "-.", ":")
_FULL_SIZE_INCHES = 3.5
"""Markers shrink on axes whose shorter side is below this."""


class SeriesStyle(NamedTuple):
    """The color, marker and line style of one set, class or curve."""

    color: Any
    marker: Any
    linestyle: Any


def create_series_style(ax: Axes, index: int, color: Any = None) -> SeriesStyle:
    """Return the style of series `index`. Without a `color`, advance the property cycle of `ax`."""
    marker, linestyle = _MARKERS[index % len(_MARKERS)], _LINESTYLES[index % len(_LINESTYLES)]
    if color is not None:
        return SeriesStyle(color, marker, linestyle)
    (line,) = ax.plot([], [])  # the only public way to read the cycle
    line.remove()
    color, cycle = line.get_color(), mpl.rcParams["axes.prop_cycle"]
    if cycle == mpl.rcParamsDefault["axes.prop_cycle"] and isinstance(color, str | tuple):
        color = dict(zip(cycle.by_key()["color"], _COLORS, strict=False)).get(color, color)
    return SeriesStyle(
        color,
        line.get_marker() if "marker" in cycle.keys else marker,
        line.get_linestyle() if "linestyle" in cycle.keys else linestyle,
    )


def dim_dark_panes(ax: Any) -> None:
    """On a dark background, replace the gray panes and white grid of 3-D axes, which hide lines."""
    if max(to_rgba(ax.get_facecolor())[:3]) < 0.5:
        ax.grid(visible=False)
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.set_pane_color(mpl.rcParams["text.color"], 0.08)


class Theme:
    """The default properties of each kind of artist on one Axes.

    Attributes
    ----------
    foreground, background : color
    linewidth, markersize : float
        In points.
    """

    def __init__(self, ax: Axes) -> None:
        self.foreground = mpl.rcParams["text.color"]
        self.background = ax.get_facecolor()
        self.linewidth = mpl.rcParams["lines.linewidth"]
        scale = min(1, max(0.6, (measure_axes(ax).min() / _FULL_SIZE_INCHES) ** 0.5))
        self.markersize = scale * mpl.rcParams["lines.markersize"]

    def style_area(self, style: SeriesStyle, opacity: float = 0.16) -> Properties:
        """Return a translucent fill with an opaque outline."""
        linewidth = mpl.rcParams["patch.linewidth"]
        if linewidth == mpl.rcParamsDefault["patch.linewidth"]:
            linewidth = 0.8 * self.linewidth
        return {
            "facecolor": to_rgba(style.color, opacity),
            "edgecolor": style.color,
            "linestyle": style.linestyle,
            "linewidth": linewidth,
        }

    def style_line(self, relative_width: float, linestyle: str = "-") -> Properties:
        """Return a line in the foreground color."""
        linewidth = relative_width * self.linewidth
        return {"color": self.foreground, "linewidth": linewidth, "linestyle": linestyle}

    def style_points(self, style: SeriesStyle, count: int) -> Properties:
        """Return markers for `count` points; they shrink as `count` grows."""
        size, is_filled = self._compute_point_size(count), MarkerStyle(style.marker).is_filled()
        return {
            "color": style.color,
            "marker": style.marker,
            "markersize": size if style.marker in ("o", "s", "D") else 1.25 * size,  # equal areas
            "markeredgecolor": self.background if is_filled else style.color,
            "markeredgewidth": 0.08 * size if count <= 2000 else 0,
            "rasterized": count > 10_000,
        }

    def style_highlight(self, marker: str, count: int, row_count: int) -> Properties:
        """Return open markers for `count` of `row_count` rows, drawn behind the points."""
        size, is_dense = self._compute_point_size(row_count), count > 30
        return {
            "color": self.foreground,
            "marker": marker,
            "markersize": (1.6 if is_dense else 1.9) * size,
            "markerfacecolor": "none",
            "markeredgewidth": (0.25 if marker == "x" else 0.09 if is_dense else 0.14) * size,
            "alpha": 0.55 if is_dense else 1,
            "zorder": 2.5,
        }

    def style_star(self) -> Properties:
        """Return the marker of a computed point."""
        return {
            "color": self.foreground,
            "marker": "*",
            "markersize": 1.6 * self.markersize,
            "markeredgecolor": self.background,
            "markeredgewidth": 0.07 * self.markersize,
            "zorder": 4,
        }

    def _compute_point_size(self, count: int) -> float:
        return self.markersize * (0.8 if count <= 200 else 0.6 if count <= 2000 else 0.35)
