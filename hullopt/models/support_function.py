"""The support function of a hull."""

from dataclasses import dataclass

import cvxpy as cp
from numpy.typing import ArrayLike

from hullopt.hulls import Hull
from hullopt.hulls.arguments import Points, read_hull
from hullopt.models.parts import add_offset, create_hull_weights, read_vector


@dataclass(frozen=True, eq=False)
class SupportModel:
    """The unsolved ``problem`` of :func:`support`, in ``weights``, which define ``point``."""

    problem: cp.Problem
    weights: cp.Variable
    point: cp.Expression


def support(
    direction: ArrayLike | cp.Expression, points: Points, hull: Hull | None = None
) -> SupportModel:
    r"""Model the support function of a hull in one direction.

    .. math:: H(w) = \max \, w \cdot X^\top \alpha \quad \text{subject to} \quad \alpha \in A.

    The hull's offset, if it has one, is added to its point.

    Parameters
    ----------
    direction : array-like or cvxpy.Parameter of shape (d,)
    points : array-like of shape (n, d)
    hull : Hull, default Convex()

    Returns
    -------
    SupportModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.support([1, 2], [[0, 0], [1, 0], [0, 1]])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    2.0000
    """
    source = read_hull(points, hull)
    X, w = source.table.values, read_vector(direction, "direction", source.table)
    alpha, in_hull = create_hull_weights(source)
    point, on_offset = add_offset(X.T @ alpha, source)
    return SupportModel(cp.Problem(cp.Maximize(w @ point), in_hull + on_offset), alpha, point)
