"""The entries of the legend. matplotlib places it."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from hullopt.plot.limits import measure_axes
from hullopt.plot.roles import NO_LEGEND, get_role, list_twins

type Entry = tuple[Any, str]

_AREA_ROLES = ("hull", "polyhedron", "key")
_FIGURE_LEGEND_GID = "figure-legend"
_COLUMN_WIDTH_EMS = 11
_MAX_AREA_FRACTION = 0.1
"""A legend that covers more of its axes gets a smaller font, unless the user chose one."""
_MIN_FONT_POINTS = 6
_COMPACT_SPACING: dict[str, Any] = {"labelspacing": 0.3, "handlelength": 1.6, "handletextpad": 0.5}


def is_figure_legend(keywords: Mapping[str, Any]) -> bool:
    """Return whether the location is one that only `Figure.legend` accepts."""
    return str(keywords.get("loc")).startswith("outside")


def add_legend(ax: Axes, keywords: Mapping[str, Any]) -> None:
    """Replace the legend of `ax` and its twins by one with their old and new entries."""
    if is_figure_legend(keywords):
        _add_figure_legend(ax, keywords)
        return
    twins = list_twins(ax)
    entries = _collect_entries(twins)
    if not entries:
        return
    defaults = {"loc": mpl.rcParams["legend.loc"]}
    if ax.name == "3d" and defaults["loc"] == "best":  # the search ignores 3-D tick labels
        defaults["loc"] = "upper left"
    for old_legend in filter(None, [twin.get_legend() for twin in twins]):
        defaults["title"] = old_legend.get_title().get_text() or None
        old_legend.remove()
    handles, labels = zip(*entries, strict=True)
    keywords = defaults | dict(keywords)
    legend = ax.legend(handles, labels, **keywords)
    if {"fontsize", "prop"} & keywords.keys() or mpl.rcParams["legend.fontsize"] != "medium":
        return
    max_area = _MAX_AREA_FRACTION * math.prod(measure_axes(ax)) * ax.figure.dpi**2
    for size in ("small", "x-small"):
        is_legible = FontProperties(size=size).get_size() >= _MIN_FONT_POINTS
        if is_legible and math.prod(legend.get_window_extent().size) > max_area:
            legend = ax.legend(handles, labels, fontsize=size, **_COMPACT_SPACING | keywords)


def _add_figure_legend(ax: Axes, keywords: Mapping[str, Any]) -> None:
    figure = ax.figure
    for old_legend in [each for each in figure.legends if each.get_gid() == _FIGURE_LEGEND_GID]:
        old_legend.remove()
    if entries := _collect_entries(figure.axes):
        handles, labels = zip(*entries, strict=True)
        is_horizontal = keywords["loc"].split()[1] in ("upper", "lower")
        em = FontProperties(size=mpl.rcParams["legend.fontsize"]).get_size() * figure.dpi / 72
        column_count = max(1, int(figure.bbox.width / (_COLUMN_WIDTH_EMS * em)))
        defaults = {"ncols": column_count if is_horizontal else 1}
        figure.legend(handles, labels, **defaults | dict(keywords)).set_gid(_FIGURE_LEGEND_GID)


def _collect_entries(axes: list[Axes]) -> list[Entry]:
    """Return one entry per label of ours, then the user's artists, then the user's proxies."""
    handles: dict[str, Any] = {}
    for ax in axes:
        for previous, artist in pairwise([ax.patch, *ax.get_children()]):
            label = str(artist.get_label())
            is_listed = label and not label.startswith((NO_LEGEND, "_child"))
            if get_role(artist) and is_listed and artist.get_visible():
                # The points of an area follow it, and share its entry.
                has_area = get_role(previous) in _AREA_ROLES and previous.get_label() == NO_LEGEND
                is_composite = has_area and get_role(artist) == "points"
                handles.setdefault(label, (previous, artist) if is_composite else artist)
    entries = [(handle, label) for label, handle in handles.items()]
    for ax in axes:
        known_labels = {label for _, label in entries}
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            is_ours = isinstance(handle, Artist) and get_role(handle)
            if label not in known_labels and not is_ours:
                entries.append((handle, label))
    known_labels = {label for _, label in entries}
    for legend in filter(None, [ax.get_legend() for ax in axes]):
        for proxy, text in zip(legend.legend_handles, legend.get_texts(), strict=False):
            if proxy is not None and text.get_text() not in known_labels:
                entries.append((proxy, text.get_text()))
    return entries
