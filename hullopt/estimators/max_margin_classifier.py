"""The classifier that separates each pair of classes by the closest pair of their hulls."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.binary_classifier import BinaryFitter, list_class_pairs
from hullopt.estimators.hull_mixin import HullMixin
from hullopt.estimators.kernel_mixin import KernelMixin
from hullopt.estimators.kernels import Kernel, KernelEvaluator
from hullopt.estimators.training_rows import MergedRows, merge_equal_rows
from hullopt.estimators.validation import is_auto, validate_test_data, validate_weighted_data
from hullopt.exact.operations.separation.soft_margin import Hyperplane
from hullopt.hulls.arguments import validate_hull_pair
from hullopt.parallel import limit_blas_threads, map_jobs, map_rows
from hullopt.parameters import check_option, check_real


class MaxMarginClassifier(HullMixin, KernelMixin, ClassifierMixin, BaseEstimator):
    r"""Separate each pair of classes by a hyperplane normal to the closest pair of their hulls.

    With :math:`u` and :math:`v` the closest points, the decision value is the signed distance

    .. math:: f(x) = \frac{u - v}{\|u - v\|} \cdot \phi(x) - b.

    For a given `hull`, the hyperplane bisects :math:`u` and :math:`v`. ``Convex`` gives the
    hard-margin SVM, ``Reduced`` the soft margin, and ``Affine`` and ``Flexible`` the classifiers
    of Zeng et al., "Maximum margin classification based on flexible convex hulls". More than two
    classes are combined by one-vs-one voting.

    Parameters
    ----------
    hull : Hull, pair of Hulls or "auto"
        A pair applies to the earlier and the later class of ``classes_``. "auto" uses the
        ``Reduced`` hulls and the threshold :math:`b` of a soft-margin SVM. Its ``C`` follows the
        scale of the data, and is somewhat larger for the smaller class. A ``Bounded`` hull may
        have one bound for each row of `X`.
    kernel : {"linear", "rbf", "poly", "sigmoid", "precomputed"} or callable
    gamma : {"scale", "auto"} or float
    degree : int
    coef0 : float
        These four are as in :class:`sklearn.svm.SVC`. An indefinite kernel is refused.
    tol : float
        With a kernel, the largest certified gap relative to the margin, apart from the kernel's
        own rounding errors. Linear fits are exact.
    class_weight : dict, "balanced" or None
        As in ``SVC``, a factor on the `sample_weight` of each class. It moves the hyperplane for
        "auto" and ``Reduced(mu)``, but not for a hull that only depends on the ratios of the
        weights within a class, such as ``Convex()`` or ``Reduced(fraction=...)``.
    decision_function_shape : {"ovr", "ovo"}
        For more than two classes, one column per class or one per pair of classes.
    n_jobs : int or None
        The number of joblib workers, threads by default; -1 uses all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
    hulls_ : list of pairs of Hulls
        For each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
    margins_ : ndarray of shape (n_pairs,)
        Half the distance between those hulls. It is zero if "auto" cannot distinguish the two
        classes; their decision value is then zero, and each gets half a vote.
    certificates_ : list of Certificate
        Bounds on each margin.
    support_ : ndarray of int
        The indices of the training rows with nonzero weight.
    dual_coef_ : csr_array of shape (n_pairs, n_support)
        Each unit normal as a linear combination of the support rows.
    intercept_ : ndarray of shape (n_pairs,)
        As in ``SVC``, decision values are positive for the second of only two classes, and
        otherwise for the first class of a pair.

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.MaxMarginClassifier(ho.Convex()).fit([[0, 0], [4, 0], [1, 2]], [0, 0, 1])
    >>> model.margins_.tolist(), model.decision_function([[7, 4]]).tolist()
    ([1.0], [3.0])
    """

    def __init__(
        self,
        hull: Any = "auto",
        kernel: Any = "linear",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.hull = hull
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restore_on_failure
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the hyperplane of each pair of classes.

        A row with a `sample_weight` of k counts as k copies of it, and zero removes it. With
        ``hull="auto"``, weights whose mean is below one are scaled up to that mean.
        """
        tol = check_real(self.tol, "tol", 0, 1, strict=True)
        check_option(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        hulls = None if is_auto(self.hull) else clone(validate_hull_pair(self.hull))
        table, labels, rows = validate_weighted_data(self, X, y, sample_weight, self.class_weight)
        merged = MergedRows(rows, rows, None)
        if hulls is None:
            is_gram = self.kernel == "precomputed" and table.values.shape[1] == len(labels)
            merged = merge_equal_rows(table.values, rows, labels, is_gram=is_gram)
        pairs = list_class_pairs(
            self.classes_.tolist(),
            merged.distinct.split_by_class(labels, len(self.classes_)),
            hulls,
            table.values.shape,
            is_linear=self.kernel == "linear",
        )

        with limit_blas_threads():
            kernel = Kernel(self, table.values, table.eps.max(), merged.distinct)
        fit_pair = BinaryFitter(table, kernel, hulls, tol, len(self.classes_))
        planes = list(map_jobs(fit_pair, pairs, self.n_jobs, "pairs" if self.verbose else None))
        self._store_planes(planes, kernel)
        self._expansions = (
            [] if kernel.is_linear else self._build_expansions(kernel, table.values, labels)
        )
        if merged.groups is not None:
            self._split_coefficients(merged.build_fraction_matrix(len(labels)))
        return self

    @property
    def coef_(self) -> np.ndarray:
        """The (n_pairs, d) unit normals; for the linear kernel only."""
        if self._normals is None:
            raise AttributeError("coef_ exists only for kernel='linear'.")
        return self._normals

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with the most votes; ties go to the larger sum of decision values."""
        indices = self._map_decision_values(lambda v: self._count_votes(v).argmax(axis=1), X)
        return self.classes_[indices]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the signed distances to the hyperplanes, or for "ovr" the votes of each class."""
        check_is_fitted(self)
        check_option(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        if len(self.classes_) == 2:
            return self._map_decision_values(np.ravel, X)
        is_one_vs_one = self.decision_function_shape == "ovo"
        return self._map_decision_values(np.transpose if is_one_vs_one else self._count_votes, X)

    def _store_planes(self, planes: list[Hyperplane], kernel: Kernel) -> None:
        sign = -1 if len(planes) == 1 else 1
        self.hulls_ = [plane.hulls for plane in planes]
        self.margins_ = np.array([plane.margin for plane in planes])
        self.certificates_ = [plane.certificate for plane in planes]
        self.intercept_ = -sign * np.array([plane.offset for plane in planes])
        self._normals = sign * np.array([p.normal for p in planes]) if kernel.is_linear else None

        rows = np.concatenate([plane.support for plane in planes])
        self.support_, columns = np.unique(rows, return_inverse=True)
        starts = np.cumsum([0, *(len(plane.support) for plane in planes)])
        values = sign * np.concatenate([plane.coefficients for plane in planes])
        self.dual_coef_ = csr_array((values, columns, starts), (len(planes), len(self.support_)))
        self.dual_coef_.sum_duplicates()  # of rows that were repeated by their sample weight

        # Entry (class, pair) is 1 if a positive decision value votes for the class, -1 if against.
        class_indices = np.concatenate(np.triu_indices(len(self.classes_), 1))
        pair_indices = np.tile(np.arange(len(planes)), 2)
        signs = np.repeat([sign, -sign], len(planes)).astype(float)
        self._incidence = csr_array((signs, (class_indices, pair_indices)))

    def _split_coefficients(self, fraction_matrix: csr_array) -> None:
        """Split the coefficient of each merged row among the equal training rows."""
        fractions = fraction_matrix[self.support_]
        self.support_ = np.unique(fractions.indices).astype(np.intp)
        self.dual_coef_ = self.dual_coef_ @ fractions[:, self.support_]

    def _build_expansions(
        self, kernel: Kernel, X: np.ndarray, labels: np.ndarray
    ) -> list[tuple[np.ndarray, KernelEvaluator, np.ndarray]]:
        """Return each class's pair indices, support rows and dense block of `dual_coef_`.

        A support row has nonzero coefficients only in the pairs of its own class.
        """
        expansions, support_labels = [], labels[self.support_]
        class_pairs = self._incidence.indices.reshape(len(self.classes_), -1)
        for label in np.unique(support_labels):
            in_class, pair_indices = support_labels == label, class_pairs[label]
            block = self.dual_coef_[pair_indices][:, in_class].toarray().T.copy()
            evaluator = KernelEvaluator(kernel, X, self.support_[in_class])
            expansions.append((pair_indices, evaluator, block))
        return expansions

    def _map_decision_values(
        self, function: Callable[[np.ndarray], np.ndarray], X: ArrayLike
    ) -> np.ndarray:
        """Apply `function` to the (n_pairs, m) decision values of each block of m rows of `X`."""
        queries = validate_test_data(self, X)
        operations_per_row = 64 * len(self.intercept_)
        if self._expansions:
            operations_per_row += (queries.shape[1] + 32) * len(self.support_)
        return map_rows(
            lambda block: function(self._compute_decision_values(block)),
            queries,
            operations_per_row,
            self.n_jobs,
        )

    def _compute_decision_values(self, queries: np.ndarray) -> np.ndarray:
        if self._normals is not None:
            return self._normals @ queries.T + self.intercept_[:, None]
        values = np.repeat(self.intercept_[:, None], len(queries), axis=1)
        for pair_indices, evaluator, coefficients in self._expansions:
            values[pair_indices] += evaluator.matvec(queries, coefficients).T
        return values

    def _count_votes(self, values: np.ndarray) -> np.ndarray:
        """Return the (m, n_classes) votes, plus a confidence between -1/3 and 1/3."""
        votes = (self._incidence @ np.sign(values) + len(self.classes_) - 1) / 2
        confidences, scale = self._incidence @ values, self.margins_.mean() or 1.0
        return (votes + confidences / (3 * (np.abs(confidences) + scale))).T
