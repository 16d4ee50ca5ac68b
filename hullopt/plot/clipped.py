"""A patch for regions that may be unbounded."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import Polygon

from hullopt.plot.polygons import scale_window


class ClippedPolygon(Polygon):
    """A convex region, clipped to a window that follows the axis limits.

    `clip` maps a window to the vertices of the region inside it. The window extends beyond the
    limits, so its own edges are never visible.
    """

    def __init__(self, clip: Callable[[np.ndarray], np.ndarray], **properties: Any) -> None:
        super().__init__(np.empty((0, 2)), **properties)
        self._clip_region = clip
        self._window: np.ndarray | None = None

    def update_vertices(self) -> None:
        """Clip the region again, unless the last window contains the axis limits."""
        if not isinstance(self.axes, Axes):
            return
        window, limits = self._window, get_limits(self.axes)
        if window is None or (limits[0] <= window[0]).any() or (limits[1] >= window[1]).any():
            self._window = scale_window(limits, 2)
            vertices = self._clip_region(self._window)
            self.set_closed(len(vertices) > 2)
            self.set_xy(vertices)

    def draw(self, renderer: RendererBase) -> None:
        """Update the vertices for the current limits, then draw."""
        self.update_vertices()
        super().draw(renderer)


def get_limits(ax: Axes) -> np.ndarray:
    """Return the limits of 2-D axes as a window."""
    return np.sort([ax.get_xlim(), ax.get_ylim()]).T
