"""The axes of one call: adds artists under their roles, then sets limits, labels and legend."""

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hullopt.errors import InputError
from hullopt.plot.clipped import ClippedPolygon
from hullopt.plot.legend import add_legend
from hullopt.plot.limits import (
    Aspect,
    expand_limits_for_legend,
    fit_limits,
    fit_limits_3d,
    select_aspect,
)
from hullopt.plot.options import Options
from hullopt.plot.roles import NO_LEGEND, get_role, list_twins
from hullopt.plot.style import Properties, SeriesStyle, Theme, create_series_style, dim_dark_panes

_PROJECTIONS = {2: "rectilinear", 3: "3d"}
_OUTLINE_ROLES = ("hull", "faces", "key", "curve", "support")
"""Each artist of these roles is one series."""


def is_3d(ax: Any) -> bool:
    """Return whether `ax` is a 3-D Axes."""
    return isinstance(ax, Axes) and ax.name == "3d"


def check_axes(ax: Any, dimension: int) -> None:
    """Raise unless `ax` is None or one Axes of that dimension."""
    if ax is not None and (not isinstance(ax, Axes) or is_3d(ax) != (dimension == 3)):
        raise InputError(
            f"ax must be one matplotlib Axes, as from figure.add_subplot(projection="
            f"{_PROJECTIONS[dimension]!r}), not {ax!r}."
        )


class Canvas:
    """The given axes, or new ones, with the options of one call.

    Attributes
    ----------
    ax : matplotlib.axes.Axes
    options : Options
    theme : Theme
    window_callbacks : list of callable
        Called with the final window, to clip unbounded sets in 3-D.
    """

    def __init__(self, ax: Any, options: Options, dimension: int = 2) -> None:
        check_axes(ax, dimension)
        if ax is None:
            import matplotlib.pyplot as plt  # callers with their own axes need no pyplot

            ax = plt.figure(layout="compressed").add_subplot(projection=_PROJECTIONS[dimension])
            if dimension == 3:
                dim_dark_panes(ax)
        self.ax, self.options, self.theme = ax, options, Theme(ax)
        self.window_callbacks: list[Callable[[np.ndarray], None]] = []

        all_axes = [ax, *ax.get_figure(root=True).axes]
        all_axes += [inset for parent in all_axes for inset in parent.child_axes]
        self._gids = {artist.get_gid() for each in all_axes for artist in each.get_children()}
        twins = list_twins(ax)
        roles = [get_role(artist) for twin in twins for artist in twin.get_children()]
        first_index = max(roles.count("points"), sum(map(roles.count, _OUTLINE_ROLES)))
        self._series_indices = enumerate(count(first_index))
        if len(twins) > 1 and not ax.has_data():  # each twin has its own property cycle
            for index in range(first_index):
                create_series_style(ax, index)
        for twin in twins if len(twins) > 1 else []:
            if twin.get_aspect() == 1 and any(map(get_role, twin.get_children())):
                twin.set_aspect("auto")  # a past call's default, from before it had a twin
        self._aspect = options.aspect or self._find_explicit_aspect()

    def create_style(self, label: Any = None) -> SeriesStyle:
        """Return the style of the next series; `label` is its key in a mapping of colors."""
        (call_index, index), colors = next(self._series_indices), self.options.colors
        if isinstance(colors, list):
            color = colors[call_index % len(colors)] if colors else None
        else:
            color = colors.get(label)
        return create_series_style(self.ax, index, color)

    def register(self, artist: Artist, role: str, label: Any = None) -> None:
        """Give an artist on the axes a unique gid, its legend entry and the user's properties."""
        gid = next(gid for index in count() if (gid := f"{role}-{index}") not in self._gids)
        self._gids.add(gid)
        artist.set(gid=gid, label=NO_LEGEND if label is None else str(label))
        artist.set(**self.options.properties.get(role, {}))

    def include_points(self, points: np.ndarray) -> None:
        """Extend the data limits to `points`."""
        if is_3d(self.ax):
            self.ax.auto_scale_xyz(*points.T, had_data=self.ax.has_data())
        else:
            self.ax.update_datalim(points)

    def draw_line(self, points: np.ndarray, role: str, label: Any, properties: Properties) -> None:
        """Draw a marker at each row, and a line through them if `properties` has a line style."""
        (line,) = self.ax.plot(*points.T, **{"linestyle": "none", "zorder": 3} | properties)
        self.register(line, role, label)

    def draw_points(self, points: np.ndarray, style: SeriesStyle, label: Any) -> None:
        """Draw a series of data rows."""
        self.draw_line(points, "points", label, self.theme.style_points(style, len(points)))

    def draw_curve(
        self, points: np.ndarray, role: str, label: Any, style: SeriesStyle, **properties: Any
    ) -> None:
        """Draw a line, with markers if `show_points` is set."""
        marker = style.marker if self.options.show_points else "none"
        defaults = style._asdict() | {"marker": marker, "markersize": 0.8 * self.theme.markersize}
        self.draw_line(points, role, label, defaults | properties)

    def has_points(self, points: np.ndarray) -> bool:
        """Return whether these rows are already drawn."""
        return any(
            np.array_equal(line.get_data_3d() if is_3d(self.ax) else line.get_data(), points.T)
            for line in self.ax.lines
            if get_role(line) == "points"
        )

    def fit_limits(self) -> np.ndarray:
        """Set the aspect and limits for geometry, and return the window."""
        fit = fit_limits_3d if is_3d(self.ax) else fit_limits
        window = fit(self.ax, self._aspect or select_aspect(self.ax))
        for callback in self.window_callbacks:
            callback(window)
        return window

    def finish(self, axis_labels: Sequence[str]) -> Axes:
        """Label the axes that have no label, add the legend, and return the axes."""
        if self.options.aspect is not None and not is_3d(self.ax):
            self.ax.set_aspect(self.options.aspect)
        for name, text in zip("xyz", axis_labels, strict=False):
            if not getattr(self.ax, f"get_{name}label")():
                self.ax.set(**{f"{name}label": text})
        if self.options.legend is not None:
            add_legend(self.ax, self.options.legend)
            if not is_3d(self.ax):
                expand_limits_for_legend(self.ax)
            elif legend := self.ax.get_legend():
                legend.set_zorder(math.inf)  # 3-D axes renumber their collections by depth
        for patch in self.ax.patches:
            if isinstance(patch, ClippedPolygon):
                patch.update_vertices()
        return self.ax

    def _find_explicit_aspect(self) -> Aspect | None:
        """Return the aspect of the axes if it is not a default, of matplotlib or of a past call."""
        aspect = 1.0 if self.ax.get_aspect() == "equal" else self.ax.get_aspect()
        was_drawn_on = any(map(get_role, self.ax.get_children()))
        return None if aspect == (select_aspect(self.ax) if was_drawn_on else "auto") else aspect
