"""The boundary of a bounded convex set in the plane, from its support points."""

import heapq
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hullopt.plot.polygons import remove_redundant_vertices

type Oracle = Callable[[np.ndarray], np.ndarray]
"""Maps a unit direction to a support point: a point of the set that maximizes it."""


class _SupportPoint(NamedTuple):
    angle: float
    x: float
    y: float


def trace_boundary(oracle: Oracle, tolerance: float, max_calls: int) -> np.ndarray:
    """Return the set's vertices, counterclockwise, in at most `max_calls` calls of `oracle`.

    Between two support points, the boundary lies in the triangle of their chord and tangents.
    A query along the chord's normal finds a new point or proves that the chord is an edge, so a
    polygon is exact after two calls per vertex. The triangle of largest height is refined first,
    which reduces the largest error on a curved boundary.
    """

    def query_oracle(angle: float) -> _SupportPoint:
        return _SupportPoint(angle, *oracle(np.array([math.cos(angle), math.sin(angle)])).tolist())

    def enqueue_chord(start: _SupportPoint, end: _SupportPoint) -> None:
        height, normal = _measure_triangle(start, end)
        if height > tolerance:
            heapq.heappush(queue, (-height, normal, start, end))

    queue: list[tuple[float, float, _SupportPoint, _SupportPoint]] = []
    points = [query_oracle(quadrant * math.pi / 2) for quadrant in range(4)]
    for start, end in zip(points, points[1:] + points[:1], strict=True):
        enqueue_chord(start, end)
    for _ in range(max_calls - len(points)):
        if not queue:
            break
        _, normal, start, end = heapq.heappop(queue)
        new = query_oracle(normal)
        if (new.x - start.x) * math.cos(normal) + (new.y - start.y) * math.sin(normal) > tolerance:
            points.append(new)
            enqueue_chord(start, new)
            enqueue_chord(new, end)
    return remove_redundant_vertices(np.array(sorted(points))[:, 1:], tolerance)


def _measure_triangle(start: _SupportPoint, end: _SupportPoint) -> tuple[float, float]:
    """Return the height of the triangle over a chord, and the angle of the chord's normal."""
    dx, dy = end.x - start.x, end.y - start.y
    normal = math.atan2(-dx, dy) % math.tau
    start_sine, end_sine = math.sin(normal - start.angle), math.sin(end.angle - normal)
    apex_sine = math.sin(end.angle - start.angle)
    if min(start_sine, end_sine, apex_sine) <= 0:
        return 0.0, normal
    return math.hypot(dx, dy) * start_sine * end_sine / apex_sine, normal
