"""The detector whose region is an ellipsoid of minimum volume."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS, check_memory_limit, compute_row_norms, compute_safe_row_norms
from hullopt.estimators.detector_sample import DetectorSample
from hullopt.estimators.region_detector import CalibrationSet, RegionDetector
from hullopt.estimators.thresholds import compute_median, find_distant_rows
from hullopt.exact.algorithms.leave_one_out import estimate_ellipsoid_distances
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import SAMPLE_WEIGHT_RTOL
from hullopt.exact.operations.ellipsoid import solve_ellipsoid
from hullopt.exact.preprocessing.affine_span import AffineSpan, compute_affine_span
from hullopt.parallel import limit_blas_threads
from hullopt.tables import Table

_FLAT_THICKNESS = 1e-6
"""The semi-axes of a flat ellipsoid across its affine hull, relative to the columns' widths."""
_THICKNESS_PER_ROUNDING_ERROR = 1e3
"""Those semi-axes are at least this multiple of the rounding error, which then flags no row."""
_MAX_SCALED_ENTRY = 1e120
"""Scaled entries are clipped to this, so that squared distances cannot overflow."""
_MAX_HELD_OUT_DISTANCE = 30
"""In radii. A larger held-out distance means that the row is outside the others' affine hull."""
_MAX_UNBOUNDED_RATIO = 1.25
"""Of `contamination`: the fraction of such rows, all of them flagged, that is still accepted."""
_COLUMN_JITTER = 0.3
"""On sparse data, all rows with an entry in an unseen column are about equally far, and may be far
more than `contamination`. Column scales that differ by up to this fraction break those ties."""
_MIN_RARE_COLUMN_FRACTION = 1 / 3
_MIN_ROWS_PER_DIMENSION = 2
_MAX_CONCENTRATION_STEPS = 30


class _Inliers(NamedTuple):
    """Sorted row indices, and the part of each row's weight that counts as an inlier."""

    indices: np.ndarray
    weights: np.ndarray


class EllipsoidDetector(RegionDetector):
    r"""Flag rows far outside the ellipsoid of minimum volume around the training inliers.

    .. math:: \text{score}(x) = -\sqrt{(x - c)^\top S (x - c)}.

    Choosing the best rows to leave out is NP-hard. The inliers are found by concentration steps:
    keep the rows of smallest Mahalanobis distance, and repeat. Their ellipsoid is then exact. If
    they lie in a proper affine subspace, rows outside that subspace are flagged.

    That ellipsoid says little about new rows if there are fewer than two inliers per dimension, or
    if new rows would often leave the subspace. With ``novelty=True``, :math:`S^{-1}` is then
    proportional to the inliers' covariance plus its median nonzero eigenvalue times the identity.
    This depends on the columns' units, so standardize such data. If many columns are nearly
    constant, as rare indicators are, that covariance includes the outliers that are not extreme.

    Parameters
    ----------
    contamination : float
        The fraction of rows to flag, in [0, 0.5]. With 0, the ellipsoid contains every training
        row, and the threshold is its surface.
    novelty : bool
        If True, `contamination` is a fraction of new rows, and the threshold comes from
        leave-one-out estimates. If False, it is a fraction of the training rows, and `fit_predict`
        is available.

    Attributes
    ----------
    offset_ : float
        The negated threshold. The surface of the ellipsoid has the score -1.

    Examples
    --------
    >>> import numpy as np, hullopt as ho
    >>> detector = ho.EllipsoidDetector(0).fit([[2, 0], [-2, 0], [0, 1], [0, -1]])
    >>> detector.score_samples([[1, 0], [0, 3]]).round(6).tolist()
    [-0.5, -3.0]

    About a tenth of new rows are flagged, or with ``novelty=False`` a tenth of the training rows:

    >>> X, X_new = np.random.default_rng(0).standard_normal((2, 500, 10))
    >>> print(f"{np.mean(ho.EllipsoidDetector(0.1).fit(X).predict(X_new) == -1):.1f}")
    0.1
    >>> int(np.sum(ho.EllipsoidDetector(0.1, novelty=False).fit_predict(X) == -1))
    50
    """

    def __init__(self, contamination: float = 0.1, *, novelty: bool = True) -> None:
        self.contamination = contamination
        self.novelty = novelty

    @property
    def center_(self) -> np.ndarray:
        """The (d,) center :math:`c`."""
        return self._metric.center

    @property
    def shape_(self) -> np.ndarray:
        """The (d, d) matrix :math:`S`; computed on each access."""
        return self._metric.build_matrix()

    def _fit_region(
        self, sample: DetectorSample, contamination: float, *, held_out: bool
    ) -> CalibrationSet:
        table, sample_weight = sample.table.select_rows(sample.rows.indices), sample.rows.weights
        rows, n = table.values, sample.rows.total_weight
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        is_distant = find_distant_rows(rows, sample_weight, contamination)
        inlier_count = n - max(int(contamination * n), weights[is_distant].sum())
        if inlier_count == n:  # rounding the cumulative weights must not leave out a light row
            inlier_count = math.inf
        median = compute_median(rows, sample_weight)
        central = _select_central_rows(rows - median, weights, is_distant, inlier_count)
        is_sparse = held_out and _is_sparse(rows != median, weights, central, contamination * n)
        with limit_blas_threads():
            inliers, metric, span = _select_inliers(table, weights, central, inlier_count)
            count = np.where(sample.is_recurring[inliers.indices], inliers.weights, 1).sum()
            if not held_out or count >= _MIN_ROWS_PER_DIMENSION * span.rank:
                distances = self._fit_minimum_volume(
                    rows, sample.is_recurring, inliers.indices, metric, span, held_out=held_out
                )
                max_count = 0 if is_sparse else math.ceil(_MAX_UNBOUNDED_RATIO * contamination * n)
                unbounded_count = weights[np.isinf(distances) & ~(is_sparse & is_distant)].sum()
                if not held_out or span.rank == 0 or unbounded_count <= max_count:
                    return CalibrationSet(distances, sample_weight)
            column_scales = np.ones(len(median))
            if len(central.indices) == 1:  # one heavy row has no covariance
                central = inliers
            if is_sparse:  # leaving out rows would leave out whole columns, and bias the estimates
                central = _Inliers(np.flatnonzero(~is_distant), weights[~is_distant])
                column_scales += _COLUMN_JITTER * np.random.default_rng(0).random(len(median))
            self._metric, estimates = _fit_regularized_metric(
                rows[central.indices], central.weights, span.rank, column_scales
            )
            distances = self._compute_distances(rows)
        distances = _merge_estimates(distances, sample.is_recurring, central.indices, estimates)
        return CalibrationSet(np.where(is_distant, np.inf, distances), sample_weight)

    def _fit_minimum_volume(
        self,
        rows: np.ndarray,
        is_recurring: np.ndarray,
        inliers: np.ndarray,
        metric: _Metric,
        span: AffineSpan,
        *,
        held_out: bool,
    ) -> np.ndarray:
        """Fit the inliers' ellipsoid; return distances, infinite for rows that must be flagged."""
        ellipsoid = solve_ellipsoid(span)
        center = ellipsoid.center * metric.widths
        self._metric = replace(metric, center=center, transform=ellipsoid.transform)
        distances = self._compute_distances(rows)
        if not held_out:
            return np.where(distances > distances[inliers].max(), np.inf, distances)
        images = self._metric.scale_rows(rows[inliers]) @ ellipsoid.transform
        estimates = estimate_ellipsoid_distances(images, ellipsoid.weights)
        distances = _merge_estimates(distances, is_recurring, inliers, estimates)
        return np.where(distances > _MAX_HELD_OUT_DISTANCE, np.inf, distances)

    def _compute_distances(self, queries: np.ndarray) -> np.ndarray:
        return self._metric.compute_distances(queries)


@dataclass(frozen=True, eq=False)
class _Metric:
    """A Mahalanobis distance that needs no (d, d) matrix if the rows span r < d dimensions.

    For ``z = (x - center) / widths``, the squared distance is ``‖z @ transform‖²`` plus that of
    the component of z orthogonal to the (r, d) orthonormal `basis`, in units of `thickness`.
    """

    center: np.ndarray
    widths: np.ndarray
    basis: np.ndarray
    transform: np.ndarray
    thickness: float

    def scale_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return z for each row."""
        with np.errstate(over="ignore"):
            scaled = (rows - self.center) / self.widths
        return scaled.clip(-_MAX_SCALED_ENTRY, _MAX_SCALED_ENTRY, out=scaled)

    def compute_distances(self, rows: np.ndarray) -> np.ndarray:
        """Return the distance of each row from the center."""
        scaled = self.scale_rows(rows)
        distances = compute_row_norms(scaled @ self.transform)
        if len(self.basis) == len(self.center):
            return distances
        scaled -= scaled @ self.basis.T @ self.basis
        return np.hypot(distances, compute_row_norms(scaled) / self.thickness)

    def build_matrix(self) -> np.ndarray:
        """Return the (d, d) matrix of the squared distance, in the input's units."""
        d = len(self.center)
        check_memory_limit(8 * d * d, f"shape_ for n_features={d}", "Use score_samples instead.")
        matrix = self.transform @ self.transform.T
        if len(self.basis) < d:
            complement = np.eye(d) - self.basis.T @ self.basis
            matrix += complement @ complement / self.thickness**2
        return matrix / self.widths / self.widths[:, None]


def _select_central_rows(
    offsets: np.ndarray, weights: np.ndarray, is_distant: np.ndarray, count: float
) -> _Inliers:
    """Return the rows with the smallest `offsets` from the median, which outliers cannot move."""
    (candidates,) = (~is_distant).nonzero()
    deviations, weights = np.abs(offsets[candidates]), weights[candidates]
    spreads = compute_safe_row_norms(deviations.T * np.sqrt(weights))
    distances = compute_row_norms(deviations / np.where(spreads > 0, spreads, 1))
    indices, weights = _select_smallest(distances, weights, count)
    return _Inliers(candidates[indices], weights)


def _select_smallest(distances: np.ndarray, weights: np.ndarray, count: float) -> _Inliers:
    """Return the smallest distances up to a total weight of `count`; ties go to the first rows."""
    # Rounding to float32 keeps equal distances tied, whatever their rounding errors.
    order = np.argsort(np.log1p(distances).astype(np.float32), kind="stable")
    selected, ranked = np.empty(len(order)), weights[order]
    selected[order] = np.minimum(ranked, count - (np.cumsum(ranked) - ranked))
    (indices,) = (selected > SAMPLE_WEIGHT_RTOL * weights).nonzero()
    return _Inliers(indices, selected[indices])


def _select_inliers(
    table: Table, weights: np.ndarray, inliers: _Inliers, count: float
) -> tuple[_Inliers, _Metric, AffineSpan]:
    """Take concentration steps from `inliers`; return the final ones and `_fit_metric` of them."""
    metric, span = _fit_metric(table.select_rows(inliers.indices), inliers.weights)
    for _ in range(_MAX_CONCENTRATION_STEPS):
        nearest = _select_smallest(metric.compute_distances(table.values), weights, count)
        if np.array_equal(nearest.indices, inliers.indices):
            break
        inliers = nearest
        metric, span = _fit_metric(table.select_rows(inliers.indices), inliers.weights)
    return inliers, metric, span


def _is_sparse(
    differs: np.ndarray, weights: np.ndarray, inliers: _Inliers, outlier_count: float
) -> bool:
    """Return whether many columns differ from their median in too few rows to survive trimming.

    Outliers alone can make columns look so, hence one of them must vary among the `inliers` too.
    """
    counts = weights @ differs
    is_rare = (counts > 0) & (counts <= outlier_count)
    min_count = max(2, _MIN_RARE_COLUMN_FRACTION * np.count_nonzero(counts))
    return bool(is_rare.sum() >= min_count and differs[:, is_rare][inliers.indices].any())


def _compute_mean(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean, which is exact for a constant column."""
    return rows[0] + weights @ (rows - rows[0]) / weights.sum()


def _fit_metric(table: Table, weights: np.ndarray) -> tuple[_Metric, AffineSpan]:
    """Return the metric of the rows' covariance, and the affine hull of ``rows / widths``."""
    maxima, minima = table.values.max(axis=0), table.values.min(axis=0)
    min_thickness = _THICKNESS_PER_ROUNDING_ERROR * table.eps * np.maximum(maxima, -minima)
    widths = np.maximum((maxima - minima) / 2, min_thickness / _FLAT_THICKNESS)
    widths = round_up_to_power_of_two(np.where(widths > 0, widths, widths.max() or 1))
    scaled = table.values / widths
    span = compute_affine_span(Table(scaled, table.eps))
    center, basis = _compute_mean(scaled, weights), span.row_space.basis
    factor = np.linalg.qr((scaled - center) @ basis.T * np.sqrt(weights)[:, None], mode="r")
    transform = basis.T @ np.linalg.inv(factor)
    return _Metric(center * widths, widths, basis, transform, _FLAT_THICKNESS), span


def _fit_regularized_metric(
    rows: np.ndarray, weights: np.ndarray, rank: int, column_scales: np.ndarray
) -> tuple[_Metric, np.ndarray]:
    """Return the metric of the regularized covariance, and the exact leave-one-out distances."""
    center, roots = _compute_mean(rows, weights), np.sqrt(weights)[:, None]
    widths = column_scales * round_up_to_power_of_two(np.abs(rows - center).max())
    scaled = (rows - center) / widths
    _, singular_values, basis = np.linalg.svd(scaled * roots, full_matrices=False)
    min_axis = max(np.median(singular_values[:rank]), _FLAT_THICKNESS * singular_values[0])
    axes = np.hypot(singular_values, min_axis)
    distances = compute_row_norms(scaled @ basis.T / axes)
    # Removing a row moves the mean away from it, and downdates the scatter matrix by rank one.
    total, radius = weights.sum(), distances.max()
    growth = total / np.maximum(total - weights, EPS * total)
    remainders = np.maximum(1 - growth * weights * distances**2, EPS)
    estimates = growth * distances / np.sqrt(remainders) / radius
    transform = basis.T / (axes * radius)
    return _Metric(center, widths, basis, transform, min_axis * radius), estimates


def _merge_estimates(
    distances: np.ndarray, is_recurring: np.ndarray, inliers: np.ndarray, estimates: np.ndarray
) -> np.ndarray:
    """Return `distances`, with the leave-one-out `estimates` for inliers that do not recur."""
    merged = distances.copy()
    merged[inliers] = np.where(is_recurring[inliers], distances[inliers], estimates)
    return merged
