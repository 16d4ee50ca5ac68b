"""The distance from a point to a polyhedron, which K-ARCH's Eq. 1 approximates."""

from dataclasses import dataclass

import cvxpy as cp
from numpy.typing import ArrayLike

from hullopt.models.parts import minimize_norm, read_vector
from hullopt.tables import Table, read_points


@dataclass(frozen=True, eq=False)
class PolyhedronModel:
    """The unsolved ``problem`` of :func:`polyhedron_distance`, in the variable ``nearest``.

    ``facets`` is the constraint that keeps it in the polyhedron.
    """

    problem: cp.Problem
    nearest: cp.Variable
    facets: cp.Constraint


def polyhedron_distance(
    query: ArrayLike | cp.Expression,
    directions: ArrayLike,
    offsets: ArrayLike | cp.Expression,
    *,
    squared: bool = False,
) -> PolyhedronModel:
    r"""Model the distance from a point to an intersection of half-spaces.

    .. math:: \text{minimize } \|x - q\| \quad \text{subject to} \quad W x \le h.

    Parameters
    ----------
    query : array-like or cvxpy.Parameter of shape (d,)
    directions : array-like of shape (K, d)
    offsets : array-like or cvxpy.Parameter of shape (K,)
    squared : bool
        Minimize the squared distance, for solvers of quadratic programs.

    Returns
    -------
    PolyhedronModel

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.polyhedron_distance([4, 5], [[1, 0], [0, 1]], [1, 1])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    5.0000
    """
    table = read_points(directions, "directions")
    W, q = table.values, read_vector(query, "query", table)
    h = read_vector(offsets, "offsets", Table.from_array(W.T))
    x = cp.Variable(W.shape[1], "nearest")
    facets = W @ x <= h
    return PolyhedronModel(cp.Problem(minimize_norm(x - q, squared), [facets]), x, facets)
