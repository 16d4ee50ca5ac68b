"""Verifying a coreset by the exact Hausdorff distance between its hull and that of all points."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hullopt.arrays import compute_safe_row_norms
from hullopt.errors import InputError
from hullopt.exact.numerics.tolerances import STRETCHED_ROW_RTOL
from hullopt.exact.operations.closest_pair import closest_pair
from hullopt.exact.operations.prepared_hull import prepare_hull
from hullopt.hulls import Hull
from hullopt.hulls.arguments import HullOfPoints, Points, read_hull, select_norm
from hullopt.hulls.box import get_box
from hullopt.norms import DEFAULT_NORM
from hullopt.results import Certificate
from hullopt.tables import Table, read_queries
from hullopt.verify.reference import Tolerance, compute_reference
from hullopt.verify.report import Comparison, Report, format_indices, rank_by_magnitude


@dataclass(frozen=True, eq=False, repr=False)
class CoresetReport(Report):
    """The result of :func:`verify_coreset`, a :class:`Report`.

    Its checks are ``"points in hull of subset"``, ``"subset in hull of points"`` and, for affine
    hulls, ``"hulls are parallel"``.

    Attributes
    ----------
    hausdorff_distance : float
    certificate : Certificate
        Bounds on the Hausdorff distance.
    distances : ndarray of shape (n,)
        From each row of `points`, stretched if the hull is flexible, to the hull of `subset`.
    subset_distances : ndarray of shape (k,)
        Likewise from each row of `subset` to the hull of `points`.
    """

    hausdorff_distance: float
    certificate: Certificate[float]
    distances: np.ndarray
    subset_distances: np.ndarray
    comparisons: dict[str, Comparison]
    summary_label = "Hausdorff distance"

    @property
    def summary_error(self) -> float:
        """Equal to :attr:`hausdorff_distance`."""
        return self.hausdorff_distance

    @property
    def worst(self) -> np.ndarray:
        """The indices of `points`, from the farthest from the hull of `subset` to the nearest."""
        return rank_by_magnitude(self.distances)

    @property
    def worst_in_subset(self) -> np.ndarray:
        """The indices of `subset`, from the farthest from the hull of `points` to the nearest."""
        return rank_by_magnitude(self.subset_distances)

    def _get_title(self) -> str:
        return f"Coreset of {len(self.subset_distances)} rows against {len(self.distances)} points"

    def _list_rows(self) -> list[tuple[str, str]]:
        rows = [*super()._list_rows(), ("Hausdorff distance", f"{self.hausdorff_distance:.6g}")]
        for name, order, check in (
            ("points", self.worst, "points in hull of subset"),
            ("subset", self.worst_in_subset, "subset in hull of points"),
        ):
            if len(outside := order[self.comparisons[check].errors[order] > 0]):
                rows.append((f"worst rows of {name}", format_indices(outside)))
        return rows


def verify_coreset(
    subset: Points,
    points: Points,
    hull: Hull | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    solver: str | None = None,
    n_jobs: int | None = None,
) -> CoresetReport:
    r"""Compute the certified Hausdorff distance between the hulls of two point sets.

    .. math:: \max \left( \max_{x \in P} d(x, S),\; \max_{x \in S} d(x, P) \right)

    for the hulls :math:`S` of `subset` and :math:`P` of `points`. A distance to a convex set is
    convex, so each maximum is attained at a vertex. The distance between affine hulls that are not
    parallel is infinite.

    Parameters
    ----------
    subset : array-like of shape (k, d), or PreparedHull
        The coordinates of the coreset, which need not be rows of `points`.
    points : array-like of shape (n, d), or PreparedHull
    hull : Convex, Flexible or Affine, possibly Dilated, default Convex()
        The extreme points of other hulls are unknown or, as for :class:`Reduced`, too many.
    atol, rtol : float, optional
        If either is given, the tolerance is ``atol + rtol * radius``, where the radius is the
        largest distance of `points` from their mean. By default the hulls must be equal, to the
        tolerance of :func:`verify_distances` for each row.
    solver, n_jobs
        As for :func:`project`.

    Returns
    -------
    CoresetReport

    Examples
    --------
    >>> import hullopt as ho
    >>> points = [[0, 0], [4, 0], [2, 3], [2, 1]]
    >>> ho.verify_coreset(points[:2], points, atol=2)
    Coreset of 2 rows against 4 points: FAILED
      points in hull of subset  1 of 4 FAILED
      subset in hull of points  2 of 2 passed
      Hausdorff distance        3
      worst rows of points      2, 3
    """
    tolerance = Tolerance.validate(atol, rtol)
    _reject_indices(subset)
    source, subset_source = read_hull(points, hull), read_hull(subset, hull, "subset")
    read_queries(subset_source.table, "subset", source.table)
    sources = source, subset_source
    source, subset_source = _remove_common_dilation(*sources)
    vertices, subset_vertices = _compute_vertices(source), _compute_vertices(subset_source)
    norm = select_norm(DEFAULT_NORM, *sources)
    prepared, prepared_subset = (
        prepare_hull(s, None, solver, norm) for s in (source, subset_source)
    )
    references = {
        "points in hull of subset": compute_reference(prepared_subset, vertices, n_jobs),
        "subset in hull of points": compute_reference(prepared, subset_vertices, n_jobs),
    }
    radius = compute_safe_row_norms(source.table.values - source.table.values.mean(axis=0)).max()
    comparisons = {
        name: Comparison.from_errors(
            _restore_rows(each.certificate.lower, rows),
            tolerance.compute(radius, _restore_rows(each.default_tolerances, rows)),
        )
        for (name, each), rows in zip(references.items(), sources, strict=True)
    }

    outer, inner = references.values()
    distance = float(max(outer.distances.max(), inner.distances.max()))
    lower = float(max(outer.certificate.lower.max(), inner.certificate.lower.max()))
    upper = float(max(outer.certificate.upper.max(), inner.certificate.upper.max()))
    if outer.certificate.ranks or inner.certificate.ranks:
        ranks = closest_pair(prepared, prepared_subset, solver=solver).certificate.ranks
        is_parallel = set(ranks) == {0} or (len(ranks) == 3 and len(set(ranks)) == 1)
        comparisons["hulls are parallel"] = Comparison.from_conditions(is_parallel)
        if not is_parallel:
            distance = lower = upper = math.inf
    vertex_error = math.sqrt(prepared.points.shape[1]) * max(
        vertices.absolute_error, subset_vertices.absolute_error
    )
    certificate = Certificate(
        max(lower - vertex_error, 0.0), upper + vertex_error, outer.certificate.method
    )
    distances = _restore_rows(outer.distances, sources[0])
    subset_distances = _restore_rows(inner.distances, sources[1])
    return CoresetReport(distance, certificate, distances, subset_distances, comparisons)


def _reject_indices(subset: Points) -> None:
    """Raise if `subset` is 1-D, like row indices or a boolean mask."""
    is_flat_list = isinstance(subset, list | tuple | range) and any(map(np.isscalar, subset[:1]))
    if is_flat_list or len(getattr(subset, "shape", ())) == 1:
        raise InputError(
            "subset must be 2-D with one point per row, not 1-D. For indices or a mask, pass the "
            "selected rows, as in points[indices] or, with pandas, points.iloc[indices]."
        )


def _restore_rows(values: np.ndarray, source: HullOfPoints) -> np.ndarray:
    """Return one value for each of the caller's rows; zero for those of sample weight zero."""
    if source.row_map is None:
        return values
    return values @ source.row_map / np.maximum(source.row_map.sum(axis=0), 1)


def _remove_common_dilation(*sources: HullOfPoints) -> tuple[HullOfPoints, ...]:
    """Adding the same ball to two convex sets does not change their Hausdorff distance."""
    cores, radii = zip(*(each.hull.split_dilation() for each in sources), strict=True)
    if len(set(radii)) > 1 or not any(each.hull.has_offset for each in sources):
        return sources
    pairs = zip(sources, cores, strict=True)
    return tuple(prepare_hull(each.table, core, norm=each.norm) for each, core in pairs)


def _compute_vertices(source: HullOfPoints) -> Table:
    """Return one point per row, such that the hull is their convex or affine hull."""
    X = source.table.values
    box = get_box(source.hull, len(X))
    if box is None or (np.any(box.cap < 1) and box.stretch != 0):
        raise InputError(
            f"hull={source.hull!r} is not supported: an exact Hausdorff distance needs all the "
            "extreme points, which are known for Convex, Flexible and Affine. Use one of those, or "
            "compare hullopt.support in chosen directions."
        )
    if not box.has_offsets or math.isinf(box.stretch):
        return source.table
    mean = X[0] + (X - X[0]).mean(axis=0)
    error = STRETCHED_ROW_RTOL * (max(1, box.offset_norm) + abs(box.stretch)) * np.abs(X).max()
    center = mean if box.row_offsets is None else mean + box.row_offsets @ (X - mean)
    return replace(source.table, values=center + box.stretch * (X - mean), absolute_error=error)
