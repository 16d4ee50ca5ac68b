"""Recognizing a hull's structure before its points are known, for kernels and local hulls."""

from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from hullopt.capped_simplex import maximize_over_capped_simplex
from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.conic.normalized_hull import ShapeOnlyPoints
from hullopt.exact.oracle.oracles import Oracle, create_structure_oracle
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.base import Hull
from hullopt.hulls.bounds import Box
from hullopt.hulls.box import BoxHull, get_box
from hullopt.hulls.dilated import Dilated
from hullopt.tables import Table

_CHECKED_POINT_COUNT = 8


class FixedBox(BoxHull):
    """The box that the constraints of `hull` amount to on one number of rows."""

    def __init__(self, hull: Hull, bounds: Box) -> None:
        self.hull = hull
        self.bounds = bounds

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return `bounds`."""
        return self.bounds

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return repr(self.hull)


class FixedLocalHull(Hull):
    """A `hull` on one number of rows, with its `oracle`; without one it is the conic hull."""

    unit_free = True  # its constraints do not read the points

    def __init__(self, hull: Hull, oracle: Oracle | None) -> None:
        self.hull = hull
        self.oracle = oracle

    @property
    def sums_to_one(self) -> bool:  # type: ignore[override]
        """Whether the hull is not a cone."""
        return self.oracle is not None

    def constraints(self, weights: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return the constraints of `hull`."""
        return self.hull.constraints(weights, points)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return repr(self.hull)


def recognize_hull(hull: Hull, n: int, *, is_local: bool = False) -> Hull:
    """Return a `FixedBox` if `hull` is the same bounds on any `n` points, or else `hull`.

    If `is_local`, the result may also be a `FixedLocalHull`.
    """
    core, radius = hull.split_dilation()
    if core is not hull:
        recognized = recognize_hull(core, n, is_local=is_local)
        return hull if recognized is core else Dilated(recognized, radius)
    if get_box(hull, n) is not None or hull.has_offset or _reads_points(hull, n):
        return hull
    point_set = PointSet(Table.from_array(np.zeros((n, 1))), hull)
    box = point_set.recognized.box
    scores = np.random.default_rng(0).standard_normal((_CHECKED_POINT_COUNT, n))
    fixed: Hull
    if box and box.sums_to_one:
        fixed, weights = FixedBox(hull, box), _compute_vertices(box, scores)
    elif is_local and box and not box.has_offsets and np.isinf(box.cap).all():
        fixed, weights = FixedLocalHull(hull, None), np.maximum(scores, 0)
    elif is_local and hull.sums_to_one and (oracle := create_structure_oracle(point_set.structure)):
        fixed = FixedLocalHull(hull, oracle)
        weights, _ = oracle.maximize(scores, np.zeros((len(scores), 3)))
    else:
        return hull
    # The solves will not see the constraints as the user wrote them, so they are rechecked here.
    if box and point_set.constraints.check_envelope(weights):
        return fixed
    return fixed if WeightChecker(point_set).check_weights(weights).all() else hull


def _compute_vertices(box: Box, scores: np.ndarray) -> np.ndarray:
    """Return a vertex of `box` for each row of `scores`, or any weights for the affine hull."""
    n = scores.shape[1]
    if np.isinf(box.stretch):
        return scores - scores.mean(axis=1, keepdims=True) + 1 / n
    indices, values = maximize_over_capped_simplex(scores, box.cap)
    vertices = np.zeros(scores.shape)
    np.put_along_axis(vertices, indices, values, axis=1)
    return box.get_offsets(n) + box.stretch * vertices


class _UnknownColumnCount:
    """Records a comparison or conversion. Arithmetic and ordering raise `TypeError` by default."""

    was_read = False

    def _refuse_access(self, *args: object) -> NoReturn:
        self.was_read = True
        raise TypeError("The number of columns is unknown.")

    __eq__ = __hash__ = __bool__ = __index__ = _refuse_access


def _reads_points(hull: Hull, n: int) -> bool:
    """Return whether the constraints of `hull` use more of the points than their number."""
    column_count: Any = _UnknownColumnCount()
    points: Any = ShapeOnlyPoints((n, column_count))
    try:
        hull.constraints(cp.Variable(n), points)
    except Exception:  # an error of another cause is raised again on the real points
        return True
    return bool(points.was_read or column_count.was_read)
