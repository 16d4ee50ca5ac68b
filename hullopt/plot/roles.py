"""Roles: the part of an artist's gid by which users, the legend and later calls find it."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes

NO_LEGEND = "_nolegend_"


def get_role(artist: Artist) -> str:
    """Return the role in the gid of `artist`, or an empty string."""
    role, _, index = (artist.get_gid() or "").rpartition("-")
    return role if index.isdigit() else ""


def list_twins(ax: Axes) -> list[Axes]:
    """Return `ax` and the axes that share an axis and their position with it."""
    siblings = {*ax.get_shared_x_axes().get_siblings(ax), *ax.get_shared_y_axes().get_siblings(ax)}
    position = ax.get_position(original=True).bounds
    twins = [
        other
        for other in ax.figure.axes
        if other in siblings
        and other.figure is ax.figure
        and other.get_position(original=True).bounds == position
    ]
    return twins if ax in twins else [ax]  # inset axes are not in figure.axes
