"""The enclosing ellipsoid of minimum volume."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from hullopt.hulls.arguments import Points, read_hull
from hullopt.hulls.box import Convex


@dataclass(frozen=True, eq=False)
class EllipsoidModel:
    """The unsolved ``problem`` of :func:`enclosing_ellipsoid`, in the variables ``A`` and ``b``."""

    problem: cp.Problem
    A: cp.Variable
    b: cp.Variable


def enclosing_ellipsoid(points: Points) -> EllipsoidModel:
    r"""Model the Löwner–John ellipsoid :math:`\{x : \|A x + b\| \le 1\}`.

    .. math::

        \text{maximize } \log\det A \quad \text{subject to} \quad \|A x_i + b\| \le 1.

    Its center is :math:`-A^{-1} b` and its shape :math:`A^2`. Flat data makes it unbounded.

    Parameters
    ----------
    points : array-like of shape (n, d)

    Returns
    -------
    EllipsoidModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.enclosing_ellipsoid([[2, 0], [-2, 0], [0, 1], [0, -1]])
    >>> _ = model.problem.solve("CLARABEL")
    >>> model.A.value.diagonal().round(3)
    array([0.5, 1. ])
    """
    X = read_hull(points, Convex()).table.values
    n, d = X.shape
    A, b = cp.Variable((d, d), "A", PSD=True), cp.Variable(d, "b")
    images = X @ A + cp.outer(np.ones(n), b)
    problem = cp.Problem(cp.Maximize(cp.log_det(A)), [cp.norm(images, axis=1) <= 1])
    return EllipsoidModel(problem, A, b)
