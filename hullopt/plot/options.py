"""The style options of every figure, validated before it is opened."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import PolyCollection
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from hullopt.errors import InputError
from hullopt.plot.legend import is_figure_legend

type LegendOption = bool | str | Mapping[str, Any] | None
type AspectOption = Literal["equal", "auto"] | float | None

_PATCH_ROLES = {"hull", "polyhedron", "margin"}
_COLLECTION_ROLES = {"faces", "edges", "region", "boundary", "residuals", "band", "unbounded"}
_EDGE_ROLES = {"faces": "edges", "region": "boundary"}
"""Areas whose outline is a separate artist."""
_EDGE_PROPERTIES = {"linewidth", "linestyle", "edgecolor"}
_KEYWORD_REMEDIES = {
    "figsize": "Create the axes with plt.subplots(figsize=...), and pass them as ax.",
    "s": "Pass markersize, the diameter in points.",
} | {
    name: f"Call set({name}=...) on the returned Axes."
    for name in ("title", "xlabel", "ylabel", "xlim", "ylim")
}
"""Keywords that other plotting libraries accept."""


@dataclass(frozen=True)
class Options:
    """Validated options.

    Attributes
    ----------
    legend : dict or None
        The keywords of the legend, or None for no legend.
    show_points : bool
    colors : list or mapping
        Empty if the color cycle applies.
    aspect : "auto", float or None
    properties : dict
        For each role, the matplotlib properties that override the defaults.
    """

    legend: dict[str, Any] | None
    show_points: bool
    colors: list[Any] | Mapping[Any, Any]
    aspect: Literal["auto"] | float | None
    properties: dict[str, dict[str, Any]]


def read_options(
    roles: Sequence[str],
    legend: LegendOption,
    show_points: bool,
    colors: Any,
    aspect: AspectOption,
    kwargs: Mapping[str, Any],
) -> Options:
    """Validate the options of a figure with the given `roles`, of which the first is the main."""
    if not isinstance(show_points, bool | np.bool_):
        raise InputError(f"show_points must be True or False, not {show_points!r}.")
    if "cmap" in kwargs:
        raise InputError("cmap is not supported; pass colors, as in colors=cmap.colors.")
    kwargs = dict(kwargs)
    color = kwargs.pop("color", None)
    if color is not None and (colors is not None or not is_color_like(color)):
        raise InputError(
            f"color must be one matplotlib color, such as 'teal', and excludes colors; got "
            f"color={color!r}, colors={colors!r}."
        )
    return Options(
        _read_legend(legend),
        bool(show_points),
        _read_colors(colors if color is None else color),
        _read_aspect(aspect),
        _read_properties(roles, kwargs),
    )


def _read_legend(legend: Any) -> dict[str, Any] | None:
    if legend is None or isinstance(legend, bool | np.bool_):
        return {} if legend else None
    keywords = dict(legend) if isinstance(legend, Mapping) else {"loc": legend}
    figure = Figure()
    parent = figure if is_figure_legend(keywords) else figure.add_subplot()
    try:
        parent.legend([Line2D([], [])], ["entry"], **keywords)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"legend must be a bool, a location or a dict of legend keywords, not {legend!r} "
            f"({error})."
        ) from error
    return keywords


def _read_colors(colors: Any) -> list[Any] | Mapping[Any, Any]:
    if colors is None:
        return []
    if isinstance(colors, Mapping):
        entries = list(colors.values())
    else:
        entries = list(colors) if np.iterable(colors) and not is_color_like(colors) else [colors]
    if not entries or not all(map(is_color_like, entries)):
        raise InputError(
            "colors must be a matplotlib color, a sequence of colors, or a mapping of labels to "
            f"colors, not {colors!r}."
        )
    return colors if isinstance(colors, Mapping) else entries


def _read_aspect(aspect: Any) -> Literal["auto"] | float | None:
    if aspect is None:
        return None
    if isinstance(aspect, str) and aspect in ("equal", "auto"):
        return 1.0 if aspect == "equal" else "auto"
    if isinstance(aspect, Real) and 0 < float(aspect) < math.inf:
        return float(aspect)
    raise InputError(f"aspect must be 'equal', 'auto' or a positive number, not {aspect!r}.")


def _read_properties(roles: Sequence[str], kwargs: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Assign each keyword to a role, and test it on an artist of that role's type."""
    role_keywords = {f"{role.replace('-', '_')}_kw": role for role in roles}
    properties: dict[str, dict[str, Any]] = {role: {} for role in roles}
    # A role's own dict comes last, so that it takes precedence.
    for name, value in sorted(kwargs.items(), key=lambda item: item[0] in role_keywords):
        role = role_keywords.get(name) or _select_role(roles, name)
        # The plane is a line in 2-D and a polygon in 3-D.
        artist = _create_artist("faces" if role == "plane" and "faces" in roles else role)
        try:
            update = normalize_kwargs(value if name in role_keywords else {name: value}, artist)
            artist.set(**update)
        except (AttributeError, TypeError, ValueError) as error:
            remedy = _KEYWORD_REMEDIES.get(name) or (
                f"Pass properties of matplotlib's {type(artist).__name__}, or a dict as one of "
                f"{', '.join(role_keywords)}."
            )
            raise InputError(
                f"{name}={value!r} is not valid for the {role!r} artists ({error}). {remedy}"
            ) from error
        properties[role] |= update
    return properties


def _select_role(roles: Sequence[str], name: str) -> str:
    """Return the main role, unless the property `name` is of its points or its outline."""
    for artist_type in (Line2D, PolyCollection):
        (name,) = normalize_kwargs({name: None}, artist_type)
    if name.startswith(("marker", "fillstyle")) and "points" in roles:
        return "points"
    return _EDGE_ROLES.get(roles[0], roles[0]) if name in _EDGE_PROPERTIES else roles[0]


def _create_artist(role: str) -> Artist:
    if role in _PATCH_ROLES:
        return Polygon(np.empty((0, 2)))
    return PolyCollection([]) if role in _COLLECTION_ROLES else Line2D([], [])
