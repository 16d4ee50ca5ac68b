"""The projection of a point onto a hull."""

from dataclasses import dataclass

import cvxpy as cp
from numpy.typing import ArrayLike

from hullopt.hulls import Hull
from hullopt.hulls.arguments import Points, read_hull, select_norm
from hullopt.models.parts import add_offset, create_hull_weights, minimize_norm, read_vector
from hullopt.norms import DEFAULT_NORM


@dataclass(frozen=True, eq=False)
class ProjectionModel:
    """The unsolved ``problem`` of :func:`projection`, in ``weights``, which define ``nearest``.

    ``link`` is the residual constraint. Its multiplier points from the query toward the hull.
    """

    problem: cp.Problem
    weights: cp.Variable
    nearest: cp.Expression
    link: cp.Constraint


def projection(
    query: ArrayLike | cp.Expression,
    points: Points,
    hull: Hull | None = None,
    *,
    norm: float = DEFAULT_NORM,
    squared: bool = False,
) -> ProjectionModel:
    r"""Model the distance from a point to a hull.

    .. math:: \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad \alpha \in A.

    The hull's offset, if it has one, is added to its point.

    Parameters
    ----------
    query : array-like or cvxpy.Parameter of shape (d,)
        With a parameter, the model is compiled once and solved for many queries.
    points : array-like of shape (n, d)
    hull : Hull, default Convex()
    norm : {1, 2, inf}
    squared : bool
        Minimize the squared distance, for solvers of quadratic programs.

    Returns
    -------
    ProjectionModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.projection([1, 1], [[0, 0], [1, 0], [0, 1]])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    0.7071
    """
    source = read_hull(points, hull)
    X, q = source.table.values, read_vector(query, "query", source.table)
    alpha, in_hull = create_hull_weights(source)
    nearest, on_offset = add_offset(X.T @ alpha, source)
    residual = cp.Variable(X.shape[1], "residual")
    link = nearest - q == residual
    objective = minimize_norm(residual, squared, select_norm(norm, source))
    problem = cp.Problem(objective, [link, *in_hull, *on_offset])
    return ProjectionModel(problem, alpha, nearest, link)
