"""The conic hull."""

from typing import TYPE_CHECKING

import numpy as np

from hullopt.hulls.base import Hull

if TYPE_CHECKING:
    import cvxpy as cp


class Cone(Hull):
    r"""The conic hull: :math:`\alpha_i \ge 0`, with a free sum.

    Projecting onto it is nonnegative least squares. Its apex is the origin, so unlike the other
    hulls it changes shape when the points are translated.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.contains([[50, 20], [-1, 0]], [[1, 0], [1, 1]], ho.Cone()).tolist()
    [True, False]
    """

    sums_to_one = False

    def constraints(
        self, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the lower bound. Repeating a row does not change the hull."""
        return [weights >= 0]
