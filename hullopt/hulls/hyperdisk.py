"""The bounding hyperdisk."""

import cvxpy as cp
import numpy as np
from scipy.linalg import orth

# The enclosing ball belongs to a higher layer. Like a user's hull, this one reaches it through the
# public interface, whose names load on first use, so no import cycle arises.
import hullopt
from hullopt.arrays import EPS, compute_row_norms
from hullopt.hulls.base import Hull

_MIN_RANK_ROUNDINGS = 64
"""Centering, scaling and projecting points onto their span leaves singular values of a few EPS."""


class Hyperdisk(Hull):
    r"""The affine hull within the smallest enclosing ball, of center c and radius R.

    .. math:: \|X^\top \alpha - c\| \le R

    It lies between the convex and the affine hull, and needs no parameter. See Cevikalp, Triggs
    and Polikar, "Nearest hyperdisk methods for high-dimensional classification".

    Examples
    --------
    >>> import hullopt as ho
    >>> round(ho.distance([7, 4], [[0, 0], [4, 0]], ho.Hyperdisk()), 5)
    5.0
    """

    unit_free = True

    def constraints(
        self, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the constraint of the ball. Repeating a row does not change the hull."""
        ball = hullopt.enclosing_ball(points)
        return [cp.norm(points.T @ weights - ball.center) <= ball.radius]

    def support(
        self, directions: np.ndarray, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the support function of the ball, for the part of each direction in the span."""
        ball = hullopt.enclosing_ball(points)
        basis = orth((points - points[0]).T, EPS * max(_MIN_RANK_ROUNDINGS, *points.shape))
        return directions @ ball.center + ball.radius * compute_row_norms(directions @ basis)
