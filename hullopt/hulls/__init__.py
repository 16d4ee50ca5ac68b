"""Hulls: sets of CVXPY constraints on the weights of points."""

from hullopt.hulls.base import Hull
from hullopt.hulls.box import Affine, Bounded, BoxHull, Convex, Flexible, Reduced

__all__ = ["Affine", "Bounded", "BoxHull", "Convex", "Flexible", "Hull", "Reduced"]
