"""Support vector data description: the smallest ball that contains most rows."""

from functools import partial
from typing import Any

import numpy as np

from hullopt.estimators.detector_sample import DetectorSample
from hullopt.estimators.kernel_mixin import KernelMixin
from hullopt.estimators.kernels import Kernel, KernelEvaluator
from hullopt.estimators.region_detector import CalibrationSet, RegionDetector
from hullopt.estimators.thresholds import (
    compute_training_threshold,
    find_distant_rows,
    has_many_ties,
)
from hullopt.estimators.training_rows import TrainingRows
from hullopt.exact.algorithms.leave_one_out import estimate_ball_distances
from hullopt.exact.kernel.enclosing_ball import solve_kernel_ball
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.numerics.distances import compute_distances_from
from hullopt.exact.numerics.scaling import sample_rows
from hullopt.exact.numerics.tolerances import TIE_BREAKING_RTOL
from hullopt.exact.operations.ball import solve_ball
from hullopt.hulls.bounds import Bound
from hullopt.parallel import limit_blas_threads, map_rows
from hullopt.parameters import check_real
from hullopt.tables import Table

_MAX_KERNEL_VALUE = 1e250
"""Queries are clipped to keep kernel values below this, so that their sums cannot overflow."""


class SVDD(KernelMixin, RegionDetector):
    r"""Flag rows far from the center of the smallest ball that contains most training rows.

    .. math::

        \text{minimize } R^2 + \frac{1}{\nu n} \sum_i \max(0, \|\phi(x_i) - c\|^2 - R^2).

    The score is the negated distance to the center. With the RBF kernel, the sphere is the boundary
    of the one-class SVM. See Tax and Duin, "Support vector data description".

    Training rows that are four times as far from the median as all but a fraction :math:`\nu` of
    the rows count as outliers, and affect neither the ball nor ``gamma="scale"``.

    Parameters
    ----------
    contamination : float
        :math:`\nu`, the fraction of rows to flag, in [0, 0.5]. With 0, the ball contains every
        training row, and the threshold is its radius.
    novelty : bool
        If True, `contamination` is a fraction of new rows, and the threshold comes from
        leave-one-out estimates. If False, it is a fraction of the training rows, the threshold is
        `radius_`, and `fit_predict` is available.
    kernel : {"linear", "rbf", "poly", "sigmoid", "precomputed"} or callable
        As in :class:`sklearn.svm.SVC`. A precomputed kernel must have a constant diagonal.
    gamma : {"scale", "auto"} or float
    degree : int
    coef0 : float
        The kernel's parameters.
    tol : float
        The largest certified gap, relative to the objective. The linear kernel is solved exactly.
    n_jobs : int or None
        The number of threads for prediction; -1 uses every core.

    Attributes
    ----------
    radius_ : float
        The distance that a fraction `contamination` of the training rows exceed.
    offset_ : float
        The negated threshold on the distance.
    support_ : ndarray of int
        The indices of the training rows with weight, which lie on or outside the sphere.
    dual_coef_ : ndarray
        Their weights. The center is their weighted mean.
    certificate_ : Certificate
        Bounds on the square root of the objective.

    Examples
    --------
    >>> import numpy as np, hullopt as ho
    >>> detector = ho.SVDD(contamination=0).fit([[0, 0], [4, 0], [2, 1]])
    >>> round(detector.radius_, 6), detector.predict([[2, -1.9], [2, 2.1]]).tolist()
    (2.0, [1, -1])

    About a tenth of new rows are flagged, or with ``novelty=False`` a tenth of the training rows:

    >>> X, X_new = np.random.default_rng(0).standard_normal((2, 500, 30))
    >>> print(f"{np.mean(ho.SVDD(0.1, kernel='rbf').fit(X).predict(X_new) == -1):.1f}")
    0.1
    >>> int(np.sum(ho.SVDD(0.1, novelty=False, kernel="rbf").fit_predict(X) == -1))
    50
    """

    def __init__(
        self,
        contamination: float = 0.1,
        *,
        novelty: bool = True,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self.contamination = contamination
        self.novelty = novelty
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.n_jobs = n_jobs

    @property
    def center_(self) -> np.ndarray:
        """The center of the ball; for the linear kernel only."""
        if not self._kernel.is_linear:
            raise AttributeError("center_ exists only for kernel='linear'.")
        return self._center

    def _fit_region(
        self, sample: DetectorSample, contamination: float, *, held_out: bool
    ) -> CalibrationSet:
        tol = check_real(self.tol, "tol", 0, 1, strict=True)
        X, weights = sample.table.values, sample.rows.weights
        distances = np.full(len(sample.rows.indices), np.inf)
        is_kept = np.ones(len(distances), bool)
        if self.kernel != "precomputed":  # a constant diagonal already bounds every distance
            is_kept = ~find_distant_rows(sample.rows.take(X), weights, contamination)
        kept = sample.rows.select(is_kept)
        self._kernel = Kernel(self, X, sample.table.eps.max(), kept)
        self._tie_breaker: _TieBreaker | None = None
        cap = _compute_cap(kept, contamination)

        with limit_blas_threads():
            gram = (
                None if self._kernel.is_linear else self._kernel.build_gram_matrix(X, kept.indices)
            )
            duals, kept_distances = self._fit_ball(X, kept, gram, cap, tol)
            self._store_support(sample, kept.indices[duals > 0], duals[duals > 0])
            distances[is_kept] = kept_distances
            self.radius_ = compute_training_threshold(distances, weights, contamination)
            if held_out:
                estimates = self._estimate_held_out_distances(
                    X, kept, gram, kept_distances, duals, cap
                )
                distances[is_kept] = np.where(
                    sample.is_recurring[is_kept], kept_distances, estimates
                )
        can_rank = contamination > 0 and not self._kernel.is_precomputed
        if can_rank and has_many_ties(distances, weights, contamination):
            self._tie_breaker = _TieBreaker(kept.take(X), kept.weights)
            distances *= self._tie_breaker.compute_factors(sample.rows.take(X))
        return CalibrationSet(distances, weights)

    def _fit_ball(
        self, X: np.ndarray, rows: TrainingRows, gram: GramMatrix | None, cap: Bound, tol: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Set the center and `certificate_`, and return the dual and distance of each row."""
        if gram is None:
            points = rows.take(X)
            ball = solve_ball(Table.from_array(points), cap)
            self._center, self.certificate_ = ball.center, ball.certificate
            return ball.weights, self._compute_center_distances(points)
        if self._kernel.is_precomputed:
            self._kernel.compute_diagonal(X[:1])  # raises now if queries would have no distance
        solution = solve_kernel_ball(gram, cap, tol)
        self._center_squared_norm = solution.center_squared_norm
        is_support = solution.weights > 0
        self._evaluator = KernelEvaluator(self._kernel, X, rows.indices[is_support])
        self._coefficients, self.certificate_ = solution.weights[is_support], solution.certificate
        return solution.weights, solution.distances

    def _store_support(
        self, sample: DetectorSample, indices: np.ndarray, duals: np.ndarray
    ) -> None:
        """Set `support_` and `dual_coef_`, where equal rows share their dual weight."""
        self.support_, self.dual_coef_ = indices, duals
        if sample.merged.groups is not None:
            row_duals = (
                duals @ sample.merged.build_fraction_matrix(len(sample.table.values))[indices]
            )
            self.support_, self.dual_coef_ = np.flatnonzero(row_duals), row_duals[row_duals > 0]

    def _estimate_held_out_distances(
        self,
        X: np.ndarray,
        rows: TrainingRows,
        gram: GramMatrix | None,
        distances: np.ndarray,
        duals: np.ndarray,
        cap: Bound,
    ) -> np.ndarray:
        scale = float(distances.max()) or 1.0

        def compute_gram(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            if gram is not None and (cached := gram.get_cached_entries(first, second)) is not None:
                return cached / scale**2
            first, second = rows.indices[first], rows.indices[second]
            if not self._kernel.is_linear:
                return KernelEvaluator(self._kernel, X, second)(X[first]) / scale**2
            return (X[first] - self._center) / scale @ ((X[second] - self._center) / scale).T

        estimates = scale * estimate_ball_distances(distances / scale, duals, cap, compute_gram)
        sample = X[sample_rows(rows.indices)]
        if not self._is_similarity(sample):
            return estimates
        # No query is farther than one orthogonal to all rows, and that one must be flagged.
        squared_limit = self._kernel.compute_diagonal(sample[:1])[0] + self._center_squared_norm
        return np.minimum(estimates, squared_limit**0.5 * (1 - 2 * TIE_BREAKING_RTOL))

    def _is_similarity(self, sample: np.ndarray) -> bool:
        """Return whether the kernel is nonnegative and has a constant diagonal, as RBF does."""
        if self._kernel.function in ("linear", "rbf"):
            return self._kernel.function == "rbf"
        diagonal = self._kernel.compute_diagonal(sample)
        is_constant = np.ptp(diagonal) <= TIE_BREAKING_RTOL * diagonal[0]
        return bool(is_constant and self._evaluator(sample).min() >= 0)

    def _compute_distances(self, queries: np.ndarray) -> np.ndarray:
        distances = self._compute_center_distances(queries)
        if self._tie_breaker is not None:
            distances *= self._tie_breaker.compute_factors(queries)
        return distances

    def _compute_center_distances(self, queries: np.ndarray) -> np.ndarray:
        kernel = self._kernel
        if kernel.is_linear:
            return compute_distances_from(self._center, queries)
        if kernel.function in ("rbf", "poly", "sigmoid"):
            degree = max(1, kernel.degree) if kernel.function == "poly" else 1
            squared_limit = _MAX_KERNEL_VALUE ** (1 / degree) / queries.shape[1]
            limit = kernel.input_scale * squared_limit**0.5 / (kernel.gamma or 1) ** 0.5
            queries = queries.clip(-limit, limit)
        multiply = partial(self._evaluator.matvec, coefficients=self._coefficients)
        operations_per_row = len(self._coefficients) * (queries.shape[1] + 32)
        products = map_rows(multiply, queries, operations_per_row, self.n_jobs)
        squares = kernel.compute_diagonal(queries) - 2 * products + self._center_squared_norm
        return np.sqrt(np.maximum(squares, 0))


def _compute_cap(rows: TrainingRows, contamination: float) -> Bound:
    """Return the upper bound on each row's dual weight."""
    outlier_weight = contamination * rows.total_weight
    if rows.weights is None or contamination == 0:
        return 1 / max(1, outlier_weight)
    return np.minimum(rows.weights, outlier_weight) / outlier_weight


class _TieBreaker:
    """Ranks rows that are equally far from the center by their distance from the training mean.

    With many features or discrete data, the sphere can pass through most rows.
    """

    def __init__(self, rows: np.ndarray, weights: np.ndarray | None) -> None:
        self._mean = np.average(rows, axis=0, weights=weights)
        self._radius = float(compute_distances_from(self._mean, rows).max()) or 1.0

    def compute_factors(self, queries: np.ndarray) -> np.ndarray:
        """Return a factor just above one for each query's distance."""
        distances = compute_distances_from(self._mean, queries)
        return 1 + TIE_BREAKING_RTOL * distances / (distances + self._radius)
