"""Hulls whose weights lie in a ball around the uniform weights."""

import math
from numbers import Real

import cvxpy as cp
import numpy as np

from hullopt.errors import InputError
from hullopt.hulls.base import Hull
from hullopt.parameters import check_real

_MIN_RELATIVE_COUNT = 1e-18
"""In a Euclidean ball, a weight's range is proportional to the root of its sample weight. Below
this ratio it is under 1e-9 of the widest, which no solver resolves, so the weight is fixed."""


class NormBall(Hull):
    r"""The weights near the uniform ones in a norm: :math:`\|\alpha - 1/n\|_p \le r`.

    Weights may be negative; ``NormBall(r) & Convex()`` excludes that. For :math:`p = 2` the hull
    is an ellipsoid with the shape of the rows' covariance, and for 1 and ∞ it is a polytope.

    Parameters
    ----------
    radius : float
        :math:`r \ge 0`. At zero the hull is the mean.
    p : {1, 2, inf}

    Examples
    --------
    >>> import hullopt as ho
    >>> round(ho.distance([5], [[0], [2]], ho.NormBall(0.5, p=1)), 6)
    3.5
    """

    def __init__(self, radius: float, p: float = 2) -> None:
        self.radius = radius
        self.p = p

    def constraints(
        self, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the bound on the norm, in which the copies of a row share its weight equally."""
        radius = check_real(self.radius, f"{self!r}: radius", 0, math.inf)
        if not isinstance(self.p, Real) or self.p not in (1, 2, math.inf):
            raise InputError(f"{self!r}: p must be 1, 2 or np.inf, not {self.p!r}.")
        counts = np.ones(len(points)) if sample_weight is None else sample_weight
        center = counts / counts.sum()
        if radius == 0:  # a solver cannot certify a ball without an interior
            return [weights == center]
        if self.p == math.inf:
            return [weights >= center - radius * counts, weights <= center + radius * counts]
        if self.p == 1:
            return [cp.norm1(weights - center) <= radius]
        is_fixed = counts < _MIN_RELATIVE_COUNT * counts.max()
        scaling = np.where(is_fixed, counts.max(), counts) ** -0.5
        ball = cp.pnorm(cp.multiply(scaling, weights - center), 2) <= radius
        return [ball, weights[is_fixed] == center[is_fixed]] if is_fixed.any() else [ball]


class KLBall(Hull):
    r"""The weights near the uniform ones in Kullback–Leibler divergence.

    .. math:: \textstyle\sum_i \alpha_i \log(n \alpha_i) \le r

    This is the set of means in distributionally robust optimization with that divergence. Its
    support function is the entropic value at risk.

    Parameters
    ----------
    radius : float
        :math:`r \ge 0`. At zero the hull is the mean, and from :math:`\log n` it is convex.

    Examples
    --------
    >>> import hullopt as ho
    >>> round(ho.distance([5], [[0], [2]], ho.KLBall(0.1)), 4)
    3.5604
    """

    def __init__(self, radius: float) -> None:
        self.radius = radius

    def constraints(
        self, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the bound on the divergence from the normalized `sample_weight`."""
        radius = check_real(self.radius, f"{self!r}: radius", 0, math.inf)
        counts = np.ones(len(points)) if sample_weight is None else sample_weight
        if radius == 0:  # a solver cannot certify a ball without an interior
            return [weights == counts / counts.sum()]
        return [cp.sum(cp.rel_entr(weights, counts / counts.sum())) <= radius]
