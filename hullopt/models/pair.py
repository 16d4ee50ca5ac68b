"""The closest pair of two hulls."""

from dataclasses import dataclass

import cvxpy as cp

from hullopt.hulls.arguments import HullOrPair, Points, read_hull_pair, select_norm
from hullopt.models.parts import add_offset, create_hull_weights, minimize_norm
from hullopt.norms import DEFAULT_NORM


@dataclass(frozen=True, eq=False)
class PairModel:
    """The unsolved ``problem`` of :func:`closest_pair`.

    ``weights`` and ``points`` hold one entry per set. ``link`` is the residual constraint, which
    defines the difference of the points. Its multiplier is normal to the separating hyperplane.
    """

    problem: cp.Problem
    weights: tuple[cp.Variable, cp.Variable]
    points: tuple[cp.Expression, cp.Expression]
    link: cp.Constraint


def closest_pair(
    U: Points,
    V: Points,
    hull: HullOrPair = None,
    *,
    norm: float = DEFAULT_NORM,
    squared: bool = False,
) -> PairModel:
    r"""Model the distance between two hulls.

    .. math::

        \text{minimize } \|U^\top \alpha - V^\top \beta\| \quad \text{subject to} \quad
        \alpha \in A_U, \quad \beta \in A_V.

    A hull's offset, if it has one, is added to its point.

    Parameters
    ----------
    U, V : array-like of shape (p, d) and (q, d)
    hull : Hull or pair of Hulls, default Convex()
    norm : {1, 2, inf}
    squared : bool
        Minimize the squared distance, for solvers of quadratic programs.

    Returns
    -------
    PairModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.closest_pair([[0], [2]], [[5], [7]], ho.Flexible(2))
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    1.0000
    """
    first, second = read_hull_pair(U, V, hull)
    U, V = first.table.values, second.table.values
    alpha, in_hull_u = create_hull_weights(first)
    beta, in_hull_v = create_hull_weights(second)
    u, offset_u = add_offset(U.T @ alpha, first)
    v, offset_v = add_offset(V.T @ beta, second)
    difference = cp.Variable(U.shape[1], "difference")
    link = u - v == difference
    objective = minimize_norm(difference, squared, select_norm(norm, first, second))
    problem = cp.Problem(objective, [link, *in_hull_u, *in_hull_v, *offset_u, *offset_v])
    return PairModel(problem, (alpha, beta), (u, v), link)
