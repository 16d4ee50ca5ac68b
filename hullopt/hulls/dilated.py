"""The Minkowski sum of a hull and a ball."""

import math
from typing import TYPE_CHECKING

import numpy as np

from hullopt.arrays import compute_safe_row_norms
from hullopt.errors import InputError
from hullopt.hulls.base import Hull, convert_points, create_offset_constraints, find_defining_class
from hullopt.hulls.box import has_closed_form_support
from hullopt.parameters import check_real

if TYPE_CHECKING:
    import cvxpy as cp


class Dilated(Hull):
    r"""The points within a Euclidean distance of another hull.

    .. math:: \{X^\top \alpha + z : \alpha \in A,\ \|z\|_2 \le r\}

    Separating dilated convex hulls is the robust SVM, which is correct for every perturbation of
    the rows up to :math:`r`. Euclidean distances are those of `hull`, less :math:`r`, and take the
    same time. Results hold the weights :math:`\alpha`, and points that include :math:`z`.

    Parameters
    ----------
    hull : Hull
    radius : float
        :math:`r \ge 0`, in the data's units. With a kernel, it is measured in feature space.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.distance([1, 4], [[0, 0], [2, 0]], ho.Dilated(ho.Convex(), 1.5))
    2.5
    """

    def __init__(self, hull: Hull, radius: float) -> None:
        self.hull = hull
        self.radius = radius

    @property
    def sums_to_one(self) -> bool:  # type: ignore[override]
        """Whether the weights of `hull` sum to one."""
        return self._validate_parameters()[0].sums_to_one

    def constraints(self, weights: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return the constraints of `hull`."""
        hull, _ = self._validate_parameters()
        return hull.constraints(weights, convert_points(hull, points)[0])

    def offset_constraints(self, offset: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return the ball, around any offset that `hull` has."""
        import cvxpy as cp  # slow to import, and modules without models import this one

        hull, radius = self._validate_parameters()
        constraints = []
        if hull.has_offset:
            inner_offset = cp.Variable(offset.shape)
            constraints = create_offset_constraints(hull, inner_offset, points)
            offset = offset - inner_offset
        return [*constraints, cp.norm(offset / radius) <= 1 if radius else offset == 0]

    def support(self, directions: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the sum of the support functions of `hull` and of the ball."""
        hull, radius = self._validate_parameters()
        if not has_closed_form_support(hull):
            raise NotImplementedError(f"{hull!r} has no closed form; use hullopt.support.")
        converted, center, unit = convert_points(hull, points)
        values = unit * np.asarray(hull.support(directions, converted)) + directions @ center
        return values + radius * compute_safe_row_norms(directions)

    def split_dilation(self) -> tuple[Hull, float]:
        """Return the innermost hull and the sum of the radii."""
        names = ("constraints", "offset_constraints", "sums_to_one")
        if any(find_defining_class(self, name) is not Dilated for name in names):
            return self, 0.0
        hull, radius = self._validate_parameters()
        core, inner_radius = hull.split_dilation()
        return core, radius + inner_radius

    def _validate_parameters(self) -> tuple[Hull, float]:
        if not isinstance(self.hull, Hull):
            raise InputError(
                "Dilated: hull must be a Hull instance, such as hullopt.Convex(), not "
                f"{self.hull!r}."
            )
        return self.hull, check_real(self.radius, "Dilated: radius", 0, math.inf)
