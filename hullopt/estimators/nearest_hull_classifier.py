"""The classifier that predicts the class of the nearest hull."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from hullopt.errors import InputError
from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.class_hulls import (
    ClassHull,
    EuclideanClassHull,
    KernelClassHull,
    evaluate_per_class,
    specify_class,
)
from hullopt.estimators.hull_mixin import HullMixin
from hullopt.estimators.kernel_mixin import KernelMixin
from hullopt.estimators.kernels import Kernel
from hullopt.estimators.nearest_class import NearestClassClassifier
from hullopt.estimators.training_rows import sample_weighted_rows
from hullopt.estimators.validation import validate_weighted_data
from hullopt.exact.kernel.embedding import check_factorable
from hullopt.exact.kernel.quadratic_program import get_bounded_boxes
from hullopt.hulls import Hull
from hullopt.hulls.arguments import validate_hull
from hullopt.hulls.sample_weight import has_row_bounds
from hullopt.parallel import limit_blas_threads
from hullopt.parameters import check_count, check_real


class NearestHullClassifier(HullMixin, KernelMixin, NearestClassClassifier):
    r"""Assign each query to the class whose hull is nearest.

    .. math:: \hat y(x) = \arg\min_c \; \min_{\alpha \in A} \|X_c^\top \alpha - x\|.

    See Nalbantov et al., "Nearest convex hull classification", and, for local hulls, Cevikalp et
    al., "Manifold based local classifiers: linear and nonlinear approaches". A query inside
    several hulls is assigned to the one with the nearest training row, and if that is tied too,
    to the class that is nearer on average.

    Parameters
    ----------
    hull : Hull, default Convex()
        Without `n_neighbors`, a ``Bounded`` hull may have one bound for each row of `X`.
    kernel : {"linear", "rbf", "poly", "sigmoid", "precomputed"} or callable
        As in :class:`sklearn.svm.SVC`; a precomputed one must have a constant diagonal.
    n_neighbors : int, optional
        Use the hull of only this many rows of each class, those nearest to the query.
    gamma : {"scale", "auto"} or float
    degree : int
    coef0 : float
        The kernel's parameters.
    tol : float
        With a kernel, for classes of more than 2,048 rows, the relative error of a distance.
        A distance below `tol` times the distance to the farthest row counts as zero.
    n_jobs : int or None
        The number of threads for prediction; -1 uses all cores.

    Attributes
    ----------
    classes_ : ndarray

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.NearestHullClassifier().fit([[0, 0], [8, 0], [4, 3]], ["bar", "bar", "dot"])
    >>> model.hull_distances([[4, 1]]).tolist(), model.predict([[4, 1]]).tolist()
    ([[1.0, 2.0]], ['bar'])
    """

    def __init__(
        self,
        hull: Hull | None = None,
        kernel: Any = "linear",
        n_neighbors: int | None = None,
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        self.hull = hull
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.n_jobs = n_jobs

    @restore_on_failure
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Prepare the hull of each class.

        A row with a `sample_weight` of k counts as k copies of it, and zero removes it. Toward
        `n_neighbors`, a fractional weight counts as its integer part, and at least as one row.
        """
        hull, tol = clone(validate_hull(self.hull)), check_real(self.tol, "tol", 0, 1, strict=True)
        k = None if self.n_neighbors is None else check_count(self.n_neighbors, "n_neighbors")
        if k is not None and has_row_bounds(hull):
            raise InputError(
                f"n_neighbors={k} needs a hull with the same bounds for all rows, since the bounds "
                "of a query's neighbors may not allow weights that sum to one. Pass scalar bounds "
                "with sample_weight, or n_neighbors=None."
            )
        table, labels, rows = validate_weighted_data(self, X, y, sample_weight)
        is_linear = self.kernel == "linear"
        specs = [
            specify_class(class_rows, hull, k, table.values.shape, is_linear=is_linear)
            for class_rows in rows.split_by_class(labels, len(self.classes_))
        ]
        for spec in specs:
            if not get_bounded_boxes([spec.get_typical_hull()], [spec.hull_size]) and not is_linear:
                check_factorable(spec.hull_size)

        self._classes: Sequence[ClassHull]
        with limit_blas_threads():
            kernel = Kernel(self, table.values, table.eps.max(), rows)
            if is_linear:
                self._classes = [EuclideanClassHull(table, spec) for spec in specs]
            else:
                points = table.values.copy()
                self._classes = [KernelClassHull(kernel, points, spec, tol) for spec in specs]
            sample = table.values[sample_weighted_rows(*rows)]
            distances = self._classes[0].compute_tie_breakers(sample)
        self._distance_scale = float(distances.max()) or 1.0
        return self

    def hull_distances(self, X: ArrayLike) -> np.ndarray:
        """Return the distance from each row to each class's hull, which is zero inside."""
        return self._map_query_blocks(self._compute_hull_distances, X)

    def _compute_hull_distances(self, queries: np.ndarray) -> np.ndarray:
        mask = np.ones((len(queries), len(self._classes)), bool)
        return evaluate_per_class(
            lambda hull, rows: hull.compute_distances(rows),
            self._classes,
            queries,
            mask,
            self.n_jobs,
        )

    def _compute_class_distances(self, queries: np.ndarray) -> np.ndarray:
        """Replace tied zero distances by negative values that increase with the tie-breaker."""
        distances = self._compute_hull_distances(queries)
        is_inside = distances == 0
        is_tied = is_inside & (is_inside.sum(axis=1, keepdims=True) > 1)
        keys = evaluate_per_class(
            lambda hull, rows: hull.compute_tie_breakers(rows),
            self._classes,
            queries,
            is_tied,
            self.n_jobs,
        )
        scale = self._distance_scale
        return np.where(is_tied, -scale / (1 + keys / scale), distances)
