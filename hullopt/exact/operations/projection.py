"""The functions of queries and one hull. Each is a call to a `PreparedHull`."""

from typing import Any

from numpy.typing import ArrayLike

from hullopt.exact.operations.halfspaces.polyhedron import ConvexSet, prepare_set
from hullopt.hulls.base import Hull
from hullopt.norms import DEFAULT_NORM
from hullopt.results import Projection
from hullopt.tables import Table


def project(
    queries: ArrayLike | Table,
    points: ConvexSet,
    hull: Hull | None = None,
    *,
    norm: float = DEFAULT_NORM,
    solver: str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Projection:
    r"""Find the nearest point of a hull to each query, with its weights and a certificate.

    .. math:: \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad \alpha \in A.

    Parameters
    ----------
    queries : array-like of shape (m, d), or (d,) for one point
    points : array-like of shape (n, d), PreparedHull, Halfspaces or Polyhedron
    hull : Hull, default Convex()
    norm : {1, 2, inf}
        By default 2, or that of a `PreparedHull`. With 1 or inf, the nearest point may not be
        unique.
    solver : str, optional
        A CVXPY solver for the declarative model. By default, the fastest path that certifies.
    n_jobs : int, optional
        The number of joblib workers, threads by default; -1 uses all cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    Projection

    Examples
    --------
    >>> import hullopt as ho
    >>> result = ho.project([[1, 1]], [[0, 0], [1, 0], [0, 1]])
    >>> result.nearest.round(12).tolist(), result.weights.toarray().round(12).tolist()
    ([[0.5, 0.5]], [[0.0, 0.5, 0.5]])
    """
    return prepare_set(points, hull, solver, norm).project(queries, n_jobs=n_jobs, verbose=verbose)


def distance(
    queries: ArrayLike | Table,
    points: ConvexSet,
    hull: Hull | None = None,
    *,
    norm: float = DEFAULT_NORM,
    solver: str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    r"""Return the certified distance :math:`\min_{\alpha \in A} \|X^\top \alpha - q\|` to a hull.

    Parameters
    ----------
    queries, points, hull, norm, solver, n_jobs, verbose
        As for :func:`project`.

    Returns
    -------
    ndarray of shape (m,), or float for one 1-D query
        Zero inside the hull.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.distance([[1, 0], [3, 0]], [[2, 0], [4, 0]])
    array([1., 0.])
    """
    return prepare_set(points, hull, solver, norm).distance(queries, n_jobs=n_jobs, verbose=verbose)


def contains(
    queries: ArrayLike | Table,
    points: ConvexSet,
    hull: Hull | None = None,
    *,
    tol: float | None = None,
    solver: str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    r"""Return whether each query lies in a hull, boundary included.

    A query is outside only if a direction :math:`w` proves it: :math:`w \cdot q - H(w)` exceeds
    the tolerance, where :math:`H` is the hull's support function.

    Parameters
    ----------
    queries, points, hull, solver, n_jobs, verbose
        As for :func:`project`.
    tol : float, optional
        The distance, in the data's units, up to which a query counts as inside. By default each
        column has its own tolerance: the rounding error of its type in the query and in the rows
        that carry weight, plus 1e-12 of their spread. Each inequality of a :class:`Halfspaces`
        is allowed the rounding error of its terms.

    Returns
    -------
    ndarray of bool of shape (m,), or bool for one 1-D query

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.contains([[0.5, 0], [0.5, -1e-7]], [[0, 0], [1, 0], [0, 1]])
    array([ True, False])
    """
    prepared = prepare_set(points, hull, solver)
    return prepared.contains(queries, tol=tol, n_jobs=n_jobs, verbose=verbose)


def support(
    directions: ArrayLike, points: ConvexSet, hull: Hull | None = None, *, solver: str | None = None
) -> Any:
    r"""Return the support function of a hull: its largest inner product with each direction.

    .. math:: H(w) = \max \, w \cdot X^\top \alpha \quad \text{subject to} \quad \alpha \in A.

    Parameters
    ----------
    directions : array-like of shape (m, d), or (d,) for one
        They need not have unit norm.
    points : array-like of shape (n, d), PreparedHull, Halfspaces or Polyhedron
    hull : Hull, default Convex()
    solver : str, optional
        A CVXPY solver for the declarative model, whose weights are then rechecked. By default the
        hull's closed form is used, if it has one.

    Returns
    -------
    ndarray of shape (m,), or float for one 1-D direction
        Infinite where the hull is unbounded.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.support([[1], [-1]], [[0], [2]], ho.Flexible(2))
    array([3., 1.])
    """
    return prepare_set(points, hull, solver).support(directions)
