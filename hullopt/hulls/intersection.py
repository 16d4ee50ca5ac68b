"""Two hulls' constraints on the same weights."""

from typing import TYPE_CHECKING

import numpy as np

from hullopt.errors import InputError
from hullopt.hulls.base import Hull, convert_points, create_offset_constraints
from hullopt.hulls.sample_weight import (
    bind_offset_weights,
    compute_repeated_indices,
    takes_sample_weight,
)

if TYPE_CHECKING:
    import cvxpy as cp


class WeightIntersection(Hull):
    r"""The weights that satisfy the constraints of two hulls: :math:`\alpha \in A_1 \cap A_2`.

    It is written ``first & second``. The result lies within both hulls, and can be smaller than
    their intersection, in which a point may use different weights for each. The weights sum to
    one if either hull requires that. The offset satisfies the constraints of each hull that has
    one, so ``Dilated(first, r) & second`` is ``Dilated(first & second, r)``.

    Parameters
    ----------
    first, second : Hull

    Examples
    --------
    >>> import hullopt as ho
    >>> hull = ho.NormBall(2.0) & ho.Convex()
    >>> round(ho.distance([5], [[0], [2]], hull), 6)
    3.0
    """

    def __init__(self, first: Hull, second: Hull) -> None:
        self.first = first
        self.second = second

    @property
    def sums_to_one(self) -> bool:  # type: ignore[override]
        """Whether either hull's weights sum to one."""
        return any(hull.sums_to_one for hull in self._get_hulls())

    @property
    def unit_free(self) -> bool:  # type: ignore[override]
        """Whether both hulls are, under the same centering."""
        return all(h.unit_free and h.sums_to_one == self.sums_to_one for h in self._get_hulls())

    def constraints(
        self, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the constraints of both hulls."""
        return [
            constraint
            for hull in self._get_hulls()
            for constraint in _create_constraints(hull, weights, points, sample_weight)
        ]

    def offset_constraints(
        self, offset: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the constraints of the hulls that have an offset."""
        hulls = [hull for hull in self._get_hulls() if hull.has_offset] or [self.first]
        if sample_weight is not None:
            hulls = [bind_offset_weights(hull, sample_weight) for hull in hulls]
        return [each for hull in hulls for each in create_offset_constraints(hull, offset, points)]

    @property
    def has_offset(self) -> bool:
        """Whether either hull has an offset, or a subclass adds one."""
        is_overridden = type(self).offset_constraints is not WeightIntersection.offset_constraints
        return is_overridden or any(hull.has_offset for hull in self._get_hulls())

    def split_dilation(self) -> tuple[Hull, float]:
        """If all offsets are balls, return the intersection without them and the least radius."""
        hulls = self._get_hulls()
        cores, radii = zip(*(hull.split_dilation() for hull in hulls), strict=True)
        radii = tuple(r for hull, r in zip(hulls, radii, strict=True) if hull.has_offset)
        if not radii or type(self) is not WeightIntersection or any(h.has_offset for h in cores):
            return self, 0.0
        return WeightIntersection(*cores), min(radii)

    def _get_hulls(self) -> tuple[Hull, Hull]:
        for name, hull in (("first", self.first), ("second", self.second)):
            if not isinstance(hull, Hull):
                raise InputError(
                    f"WeightIntersection: {name} must be a Hull instance, such as "
                    f"hullopt.Convex(), not {hull!r}."
                )
        return self.first, self.second


def _create_constraints(
    hull: Hull, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None
) -> list[cp.Constraint]:
    """Call `hull.constraints` with the points and sample weights that it would get alone."""
    hull = hull.split_dilation()[0]
    if hull.unit_free:  # otherwise the points stay unread, so kernels can recognize the hull
        points = convert_points(hull, points)[0]
    if sample_weight is None:
        constraints = hull.constraints(weights, points)
    elif takes_sample_weight(method := hull.constraints):
        constraints = method(weights, points, sample_weight=sample_weight)
    else:  # by symmetry and convexity, the copies of a row may share its weight equally
        index = compute_repeated_indices(hull, sample_weight, points.shape[1])
        constraints = hull.constraints(weights[index] / sample_weight[index], points[index])
    return list(constraints) if isinstance(constraints, list | tuple) else [constraints]
