"""Verifying the weights of approximate projections: their feasibility, then their optimality."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from hullopt.arrays import check_memory_limit, compute_safe_row_norms
from hullopt.errors import InputError, convert_value_errors
from hullopt.exact.numerics.tolerances import VERIFICATION_RTOL, WEIGHTED_SUM_RTOL
from hullopt.exact.operations.prepared_hull import PreparedHull, prepare_hull
from hullopt.hulls import Convex, Hull
from hullopt.hulls.arguments import HullOfPoints, Points, read_hull
from hullopt.hulls.base import convert_points, create_offset_constraints
from hullopt.hulls.bounds import Box
from hullopt.hulls.box import get_box
from hullopt.hulls.dilated import Dilated
from hullopt.norms import compute_norms
from hullopt.parameters import check_real
from hullopt.results import Certificate, Projection
from hullopt.tables import MAX_MAGNITUDE, read_points, read_queries
from hullopt.verify.reference import Tolerance, compute_reference
from hullopt.verify.report import Comparison, Report, format_indices, rank_by_magnitude


@dataclass(frozen=True, eq=False, repr=False)
class ProjectionReport(Report):
    """The result of :func:`verify_projection`, a :class:`Report`.

    Its checks are ``"sum of weights"``, unless the hull is a cone, ``"hull constraints"`` and
    ``"optimality"``.

    Attributes
    ----------
    approximate, exact : ndarray of shape (m,)
        The distance that the weights achieve, and the certified distance.
    point_errors : ndarray of shape (m,)
        The distance from the weighted point to the exact nearest point. It can be far larger than
        the error in the distance, and does not affect :attr:`ok`.
    certificate : Certificate
        Bounds on each exact distance.
    """

    approximate: np.ndarray
    exact: np.ndarray
    point_errors: np.ndarray
    certificate: Certificate[np.ndarray]
    comparisons: dict[str, Comparison]
    summary_label = "maximum distance error"

    @property
    def feasible(self) -> np.ndarray:
        """Whether the weights of each query satisfy the hull's constraints."""
        masks = [each.failed for name, each in self.comparisons.items() if name != "optimality"]
        return ~np.logical_or.reduce(masks)

    @property
    def errors(self) -> np.ndarray:
        """``approximate - exact``, which only infeasible weights can make negative."""
        return self.approximate - self.exact

    @property
    def summary_error(self) -> float:
        """The largest absolute value of :attr:`errors`."""
        return float(np.abs(self.errors).max())

    @property
    def worst(self) -> np.ndarray:
        """The indices of the queries, infeasible ones first, by decreasing absolute error."""
        order = rank_by_magnitude(self.errors)
        return order[np.argsort(self.feasible[order], kind="stable")]

    def _get_title(self) -> str:
        return "Weights against exact projections"

    def _list_rows(self) -> list[tuple[str, str]]:
        return [
            *super()._list_rows(),
            ("distance error", f"max {self.summary_error:.3g}"),
            ("nearest point error", f"max {self.point_errors.max():.3g}"),
            ("worst queries", format_indices(self.worst)),
        ]


def verify_projection(
    weights: Any,
    queries: ArrayLike,
    points: Points,
    hull: Hull | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    feasibility_tol: float = VERIFICATION_RTOL,
    solver: str | None = None,
    n_jobs: int | None = None,
) -> ProjectionReport:
    r"""Check that weights are feasible, and that they give the nearest point of the hull.

    The weights :math:`\alpha` of a query :math:`q` pass if they satisfy the hull's constraints and
    :math:`\|X^\top \alpha - q\|` is within the tolerance of the certified distance. If the hull
    has an offset, the best one for these weights is added.

    Parameters
    ----------
    weights : array-like or sparse array of shape (m, n) or (n,)
    queries, points, hull, solver, n_jobs
        As for :func:`project`.
    atol, rtol : float, optional
        The tolerance on the distance, as for :func:`verify_distances`.
    feasibility_tol : float
        The tolerance on the sum of the weights, and on their violation of the hull's constraints.
        For bounds on the weights, that is the sum of the violations. For other constraints, it is
        the Euclidean distance to the feasible weights.

    Returns
    -------
    ProjectionReport

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.verify_projection([[0.5, 0.5], [-1, 2]], [[1, 3], [4, 0]], [[0, 0], [2, 0]])
    Weights against exact projections: FAILED
      sum of weights       2 of 2 passed
      hull constraints     1 of 2 FAILED
      optimality           1 of 2 FAILED
      distance error       max 2
      nearest point error  max 2
      worst queries        1, 0
    """
    tolerance = Tolerance.validate(atol, rtol)
    feasibility_tol = check_real(feasibility_tol, "feasibility_tol", 0, np.inf)
    source = read_hull(points, hull)
    table, _ = read_queries(queries, "queries", source.table)
    prepared = prepare_hull(source, None, solver)
    X, sums_to_one = prepared.points, source.hull.sums_to_one
    matrix = _read_weights(weights, (len(table.values), len(X)))
    reference = compute_reference(prepared, table, n_jobs)

    comparisons, magnitudes = {}, abs(matrix)
    allowed = feasibility_tol + WEIGHTED_SUM_RTOL * magnitudes.sum(axis=1)
    if sums_to_one:
        sum_errors = np.abs(matrix.sum(axis=1) - 1)
        comparisons["sum of weights"] = Comparison.from_errors(sum_errors, allowed)
    violations = _compute_violations(matrix, prepared, n_jobs)
    comparisons["hull constraints"] = Comparison.from_errors(violations, allowed)

    # Without centering, a distant origin would multiply the error in the sum of the weights.
    center = np.median(X, axis=0) if sums_to_one else np.zeros(X.shape[1])
    combinations = matrix @ (X - center)
    residuals = table.values - center - combinations
    distances = compute_norms(residuals, prepared.norm)
    if source.hull.has_offset:
        offsets = prepare_hull(np.zeros_like(X[:1]), _make_offset_hull(source), None, prepared.norm)
        projection = offsets.project(residuals, n_jobs=n_jobs)
        distances, combinations = projection.distance, combinations + projection.nearest
    rounding_errors = WEIGHTED_SUM_RTOL * compute_safe_row_norms(magnitudes @ np.abs(X - center))
    comparisons["optimality"] = Comparison.from_errors(
        reference.compute_errors(distances),
        tolerance.compute(reference.distances, reference.default_tolerances) + rounding_errors,
    )
    point_errors = compute_safe_row_norms(combinations - (reference.nearest - center))
    return ProjectionReport(
        distances, reference.distances, point_errors, reference.certificate, comparisons
    )


def _read_weights(weights: Any, shape: tuple[int, int]) -> csr_array:
    if isinstance(weights, Projection):
        raise InputError("weights must be an array, not a Projection; pass its attribute weights.")
    if not issparse(weights):
        with convert_value_errors("weights: "):
            rows = np.atleast_2d(weights)
        weights = read_points(rows, "weights").values
    elif weights.ndim == 1:
        weights = weights.reshape(1, -1)
    if weights.shape != shape:
        raise InputError(
            f"weights must have one row per query and one column per point, shape {shape}, not "
            f"{weights.shape}."
        )
    matrix = csr_array(weights, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    for value in matrix.data[~(np.abs(matrix.data) <= MAX_MAGNITUDE)][:1]:
        raise InputError(f"weights holds {value}; pass finite values up to {MAX_MAGNITUDE:g}.")
    return matrix


def _compute_violations(
    weights: csr_array, prepared: PreparedHull, n_jobs: int | None
) -> np.ndarray:
    """Return how far each row of `weights` is from satisfying the hull's constraints."""
    excluded_sums = np.zeros(weights.shape[0])
    if (row_map := prepared.row_map) is not None:  # sample weights dropped or repeated rows
        counts = row_map.sum(axis=0)
        excluded_sums = abs(weights) @ (counts == 0)
        weights = csr_array(weights @ (row_map / np.maximum(counts, 1)).T)
    point_count = weights.shape[1]
    hull, _ = prepared.hull.split_dilation()
    if box := get_box(hull, point_count):
        return excluded_sums + _sum_bound_violations(weights, box)
    check_memory_limit(
        8 * point_count**2,
        f"Checking the constraints of {prepared.hull!r} on {point_count} points",
        "Verify the distances with verify_distances instead.",
    )
    feasible_set = _FeasibleWeights(hull, prepared.table.values)
    prepared_set = prepare_hull(np.eye(point_count), feasible_set, prepared.solver)
    return excluded_sums + prepared_set.project(weights.toarray(), n_jobs=n_jobs).certificate.lower


def _sum_bound_violations(weights: csr_array, box: Box) -> np.ndarray:
    point_count, columns = weights.shape[1], weights.indices
    lower, upper = (np.broadcast_to(bound, point_count) for bound in box.get_bounds(point_count))
    zero_violations, changes = np.abs(np.clip(0, lower, upper)), weights.copy()
    changes.data = np.abs(weights.data - np.clip(weights.data, lower[columns], upper[columns]))
    changes.data -= zero_violations[columns]
    return zero_violations.sum() + changes.sum(axis=1)


class _FeasibleWeights(Hull):
    """On the rows of an identity matrix, the set of weights that `hull` allows on `points`.

    A distance to it is independent of the scale of each constraint, and of auxiliary variables.
    """

    sums_to_one = False  # centering would make the identity matrix dense

    def __init__(self, hull: Hull, points: np.ndarray) -> None:
        self.hull = hull
        self.points = points

    def constraints(self, weights: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return the constraints of `hull` on its own points."""
        X = convert_points(self.hull, self.points)[0]
        constraints = list(self.hull.constraints(weights, X))
        return [*constraints, cp.sum(weights) == 1] if self.hull.sums_to_one else constraints


def _make_offset_hull(source: HullOfPoints) -> Hull:
    """Return the hull that, on one row of zeros, is the set of offsets of `source`."""
    core, radius = source.hull.split_dilation()
    return Dilated(_Offsets(core, source.table.values) if core.has_offset else Convex(), radius)


class _Offsets(Convex):
    """The convex hull, with the offsets that `hull` allows on `points`."""

    def __init__(self, hull: Hull, points: np.ndarray) -> None:
        self.hull = hull
        self.points = points

    def offset_constraints(self, offset: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return the offset constraints of `hull` on its own points."""
        return create_offset_constraints(self.hull, offset, self.points)
