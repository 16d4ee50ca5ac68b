"""The distance behind the exact reflective hull of Takahashi, Kudo and Nakamura."""

from dataclasses import dataclass

import cvxpy as cp
from numpy.typing import ArrayLike

from hullopt.hulls.arguments import Points, read_hull
from hullopt.hulls.box import Convex
from hullopt.models.parts import read_vector
from hullopt.tables import read_queries


@dataclass(frozen=True, eq=False)
class ReflectiveModel:
    """The unsolved ``problem`` of :func:`reflective_distance`.

    ``weights``, ``rays`` and ``nearest`` hold one row per row of ``rivals``.
    """

    problem: cp.Problem
    weights: cp.Variable
    rays: cp.Variable
    nearest: cp.Expression


def reflective_distance(
    query: ArrayLike | cp.Expression, points: Points, rivals: ArrayLike
) -> ReflectiveModel:
    r"""Model the largest margin of a query over the reflective directions of a set.

    The reflective hull of :math:`S` is the intersection, over the samples :math:`y` of other
    classes, of its convex hull extended along the rays from :math:`y`. Where the margin is
    positive, it is the distance to the farthest of these sets:

    .. math::

        \max_y \; \operatorname{dist}\bigl(q,\ \operatorname{conv} S
        + \operatorname{cone}(S - y)\bigr).

    Parameters
    ----------
    query : array-like or cvxpy.Parameter of shape (d,)
    points : array-like of shape (n, d)
        :math:`S`.
    rivals : array-like of shape (d,) or (m, d)
        Samples of other classes outside the convex hull of :math:`S`. Those inside it have no
        reflective directions: omit them, as :func:`hullopt.compute_reflective_distance` does.

    Returns
    -------
    ReflectiveModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.reflective_distance([3, 0], [[0, -1], [0, 1]], [5, 0])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    3.0000
    """
    table = read_hull(points, Convex()).table
    q = read_vector(query, "query", table)
    S, Y = table.values, read_queries(rivals, "rivals", table)[0].values
    weights = cp.Variable((len(Y), len(S)), "weights", nonneg=True)
    rays = cp.Variable((len(Y), len(S)), "rays", nonneg=True)
    nearest = [weights[i] @ S + rays[i] @ (S - y) for i, y in enumerate(Y)]
    problem = cp.Problem(
        cp.Minimize(cp.max(cp.hstack([cp.norm(x - q) for x in nearest]))),
        [cp.sum(weights, axis=1) == 1],
    )
    return ReflectiveModel(problem, weights, rays, cp.vstack(nearest))
