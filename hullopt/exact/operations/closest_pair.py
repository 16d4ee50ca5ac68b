"""The closest pair of two hulls, and the hyperplane of largest margin that bisects it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hullopt.errors import (
    CertificationError,
    NotSeparableError,
    renumber_failed_row,
    unwrap_keyboard_interrupt,
)
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.operations.acceleration.small_convex import is_small_convex, solve_small_pair
from hullopt.exact.operations.distances.membership import decide_intersection
from hullopt.exact.operations.distances.metric import build_problem
from hullopt.exact.operations.distances.refinement import compute_distances
from hullopt.exact.operations.distances.residuals import compute_accurate_points
from hullopt.exact.operations.prepared_hull import get_point_set, join_methods, select_pair_solver
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.arguments import HullOfPoints, HullOrPair, Points, read_hull_pair, select_norm
from hullopt.hulls.base import Hull, describe_hulls
from hullopt.hulls.box import BoxHull
from hullopt.norms import DEFAULT_NORM
from hullopt.parallel import limit_blas_threads
from hullopt.results import Certificate, ClosestPair, Margin


def closest_pair(
    U: Points,
    V: Points,
    hull: HullOrPair = None,
    *,
    norm: float = DEFAULT_NORM,
    solver: str | None = None,
) -> ClosestPair:
    r"""Find the nearest points of two hulls, with a certificate.

    .. math::

        \text{minimize } \|U^\top \alpha - V^\top \beta\| \quad \text{subject to} \quad
        \alpha \in A_U, \quad \beta \in A_V.

    Parameters
    ----------
    U, V : array-like of shape (p, d) and (q, d), or PreparedHull
    hull : Hull or pair of Hulls, default Convex()
    norm : {1, 2, inf}
        By default 2, or that of a `PreparedHull`.
    solver : str, optional
        A CVXPY solver for the declarative model. By default, the fastest path that certifies.

    Returns
    -------
    ClosestPair
        If the hulls intersect, ``intersect`` is True.

    Examples
    --------
    >>> import hullopt as ho
    >>> pair = ho.closest_pair([[0], [2]], [[5], [7]], ho.Flexible(2))
    >>> pair.distance, pair.points.tolist()
    (1.0, [[3.0], [4.0]])
    """
    sources = read_hull_pair(U, V, hull)
    pair = _solve_sources(
        *sources, select_pair_solver(sources, solver), select_norm(norm, *sources)
    )
    if sources[0].row_map is None and sources[1].row_map is None:
        return pair
    first_weights, second_weights = (
        weights if source.row_map is None else weights @ source.row_map
        for source, weights in zip(sources, pair.weights, strict=True)
    )
    return replace(pair, weights=(first_weights, second_weights))


def _solve_sources(
    first: HullOfPoints, second: HullOfPoints, solver: str | None, norm: float
) -> ClosestPair:
    is_small = solver is None and norm == 2 and is_small_convex(first) and is_small_convex(second)
    if is_small and (pair := solve_small_pair(first.table, second.table)):
        return pair
    with limit_blas_threads():
        return solve_pair(get_point_set(first), get_point_set(second), solver=solver, norm=norm)


def solve_pair(
    first: PointSet, second: PointSet, *, solver: str | None = None, norm: float = 2
) -> ClosestPair:
    """Solve `closest_pair` for validated point sets and a validated `solver` and `norm`."""
    with limit_blas_threads(), unwrap_keyboard_interrupt(), renumber_failed_row(None):
        problem, metric = build_problem((first, second), solver, norm)
        try:
            solution = compute_distances(problem, None)
            decide = metric.decide_intersection if metric else decide_intersection
            intersect = bool(decide(problem, solution))
        except CertificationError:
            if problem.fallback is None:
                raise
            return solve_pair(first, second, solver=problem.fallback.solver, norm=norm)
        if metric:
            solution = metric.convert_solution(problem, None, solution)
        points = (solution.points if metric else compute_accurate_points(solution))[0]
        if type(problem.path) is ConicProblem:
            problem.path.sparsify_weights(solution)
        first_weights, second_weights = (each.to_dense()[0] for each in solution.weights)
    lower, upper = solution.lower.item(), solution.upper.item()
    method = join_methods(solution.methods)
    return ClosestPair(
        solution.distance.item(),
        points,
        (first_weights, second_weights),
        np.zeros(points.shape[1]) if intersect else solution.direction[0],
        intersect,
        Certificate(lower, upper, method, solution.independent, problem.path.ranks),
    )


def max_margin(
    U: Points,
    V: Points,
    hull: HullOrPair = None,
    *,
    norm: float = DEFAULT_NORM,
    solver: str | None = None,
) -> Margin:
    r"""Find the hyperplane that separates two hulls by the widest margin, with a certificate.

    .. math::

        \text{maximize } \delta \quad \text{subject to} \quad
        w \cdot u - b \ge \delta, \quad -w \cdot v + b \ge \delta, \quad \|w\| \le 1,

    for all :math:`u` and :math:`v` in the hulls. The hyperplane bisects their closest pair.

    Parameters
    ----------
    U, V : array-like of shape (p, d) and (q, d), or PreparedHull
    hull : Hull or pair of Hulls, default Convex()
    norm : {1, 2, inf}
        The norm of the margin; by default 2, or that of a `PreparedHull`. The constraint on
        :math:`w` is in its dual, so ``norm=np.inf`` gives the 1-norm SVM, whose normal is sparse.
    solver : str, optional
        A CVXPY solver. A conic one solves SVM_h1 for convex hulls; otherwise the model is the
        closest pair. By default, the fastest path that certifies.

    Returns
    -------
    Margin

    Raises
    ------
    NotSeparableError
        If the hulls intersect; its ``witness`` lies in both.

    Examples
    --------
    >>> import hullopt as ho
    >>> plane = ho.max_margin([[1, 2]], [[0, 0], [4, 0]])
    >>> plane.w.tolist(), plane.b, plane.margin
    ([0.0, 1.0], 1.0, 1.0)
    """
    pair = closest_pair(U, V, hull, norm=norm, solver=solver)
    hulls = [each.hull for each in read_hull_pair(U, V, hull)] if pair.intersect else []
    return bisect_pair(pair, hulls)


def bisect_pair(pair: ClosestPair, hulls: Sequence[Hull] = ()) -> Margin:
    """Return the hyperplane halfway between a closest pair; an error names the `hulls`."""
    midpoint = (pair.points[0] + pair.points[1]) / 2
    if pair.intersect:
        advice = describe_overlap(pair.certificate, len(midpoint), hulls)
        raise NotSeparableError(
            f"The hulls intersect within the membership tolerance. {advice}", midpoint
        )
    certificate = convert_to_margin_certificate(pair.certificate)
    offset = float(pair.direction @ midpoint)
    return Margin(pair.direction, offset, pair.distance / 2, certificate, pair)


def convert_to_margin_certificate(certificate: Certificate[float]) -> Certificate[float]:
    """Convert bounds on a distance to bounds on the margin."""
    lower, upper = certificate.lower / 2, certificate.upper / 2
    return Certificate(lower, upper, certificate.method, certificate.independent, certificate.ranks)


def are_builtin_boxes(hulls: Sequence[Hull]) -> bool:
    """Return whether all `hulls` are convex, affine, flexible, reduced or bounded ones."""
    return all(type(hull).__module__ == BoxHull.__module__ for hull in hulls)


def describe_overlap(
    certificate: Certificate, column_count: int | None, hulls: Sequence[Hull]
) -> str:
    """Return a remedy for intersecting hulls, preceded by the cause if their ranks show it."""
    ranks = certificate.ranks
    remedy = "Use a smaller hull, such as Reduced(fraction=0.5), or a classifier with a kernel."
    if not are_builtin_boxes(hulls):
        remedy = f"Tighten the parameters or constraints of {describe_hulls(*hulls)}."
    if ranks and min(ranks) == column_count:
        return f"Each affine hull fills the whole {column_count}-dimensional space. {remedy}"
    if ranks and ranks[-1] == column_count:
        return f"Their affine directions span the whole {column_count}-dimensional space. {remedy}"
    return remedy
