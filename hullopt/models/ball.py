"""The smallest enclosing ball, with outliers: support vector data description."""

from dataclasses import dataclass

import cvxpy as cp

from hullopt.hulls.arguments import Points, read_hull
from hullopt.hulls.box import Convex
from hullopt.parameters import check_real


@dataclass(frozen=True, eq=False)
class BallModel:
    """The unsolved ``problem`` of :func:`enclosing_ball`, in ``center`` and ``squared_radius``."""

    problem: cp.Problem
    center: cp.Variable
    squared_radius: cp.Variable


def enclosing_ball(points: Points, outlier_fraction: float = 0) -> BallModel:
    r"""Model the smallest ball that contains all but a fraction :math:`\nu` of the points.

    .. math::

        \text{minimize } R^2 + \frac{1}{\nu n} \sum_i \xi_i \quad \text{subject to} \quad
        \|x_i - c\|^2 \le R^2 + \xi_i, \quad \xi \ge 0,

    with :math:`\xi = 0` when :math:`\nu = 0`.

    Parameters
    ----------
    points : array-like of shape (n, d)
    outlier_fraction : float
        :math:`\nu`, in [0, 1].

    Returns
    -------
    BallModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.enclosing_ball([[0, 0], [4, 0], [2, 1]])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    4.0000
    """
    X = read_hull(points, Convex()).table.values
    nu = check_real(outlier_fraction, "outlier_fraction", 0, 1)
    c, R2 = cp.Variable(X.shape[1], "center"), cp.Variable(name="squared_radius", nonneg=True)
    excess = (X**2).sum(axis=1) - 2 * X @ c + cp.sum_squares(c) - R2
    if nu == 0:
        return BallModel(cp.Problem(cp.Minimize(R2), [excess <= 0]), c, R2)
    return BallModel(cp.Problem(cp.Minimize(R2 + cp.sum(cp.pos(excess)) / (nu * len(X)))), c, R2)
