"""An ensemble that sums the distances to K-ARCH models and to local hulls."""

from functools import partial, reduce
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hullopt.arrays import compute_safe_row_norms
from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.class_hulls import EuclideanClassHull, evaluate_per_class, specify_class
from hullopt.estimators.karch_classifier import KArchClassifier
from hullopt.estimators.nearest_class import NearestClassClassifier
from hullopt.estimators.training_rows import TrainingRows
from hullopt.estimators.validation import draw_seeds, validate_labeled_data
from hullopt.hulls import Reduced
from hullopt.karch.distances import (
    Region,
    compute_region_distances,
    count_operations_per_query,
    stack_regions,
)
from hullopt.parallel import map_jobs, map_rows
from hullopt.parameters import check_count

_DIRECTION_SCHEMES = ("whitened", "sparse", "neighbors", "sparse")
_LOCAL_HULL = Reduced(fraction=0.2)


class KArchEnsemble(NearestClassClassifier):
    r"""Classify by the sum of three Euclidean distances to each class, without tuning.

    .. math::

        D(x) = \frac1M \sum_{m=1}^M D_m(x)
        + \operatorname{dist}(x, \text{local hull})
        + \tfrac13 \operatorname{dist}(x, \text{nearest row}).

    The :math:`D_m` are those of :class:`KArchClassifier` models, which grow uncovered rows first
    and cycle through the "whitened", "sparse" and "neighbors" directions. They model the global
    shape of a class and are robust to noise. The other two terms are local: the reduced hull of the
    query's nearest neighbors in the class, and the nearest of them. Standardize the features first.

    Parameters
    ----------
    n_estimators : int
        :math:`M`.
    n_facets, n_hulls : int
        :math:`K` and :math:`L` of each model.
    n_neighbors : int
        The number of rows in a local hull.
    random_state : int, RandomState or None
        An integer gives the same model for any `n_jobs`.
    n_jobs : int or None
        The number of joblib workers, threads by default; -1 uses all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
    estimators_ : list of KArchClassifier
        Each is fitted on all of the data, so it can be passed to :func:`verify_karch`.

    Examples
    --------
    >>> import hullopt as ho
    >>> X, y = [[0, 0], [1, 0], [0, 1], [4, 4], [5, 4]], ["a", "a", "a", "b", "b"]
    >>> ho.KArchEnsemble(random_state=0).fit(X, y).predict([[1, 1], [4, 3]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_estimators: int = 8,
        *,
        n_facets: int = 96,
        n_hulls: int = 12,
        n_neighbors: int = 20,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_facets = n_facets
        self.n_hulls = n_hulls
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restore_on_failure
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the models, and index the rows of each class."""
        seeds = draw_seeds(self.random_state, check_count(self.n_estimators, "n_estimators"))
        self._n_neighbors = check_count(self.n_neighbors, "n_neighbors")
        table, labels = validate_labeled_data(self, X, y)
        create_member = partial(KArchClassifier, self.n_facets, self.n_hulls, order="uncovered")
        members = [
            create_member(directions=directions, random_state=seed)
            for seed, directions in zip(seeds, cycle(_DIRECTION_SCHEMES))
        ]
        progress = "models" if self.verbose else None
        self.estimators_ = map_jobs(partial(_fit_member, X, y), members, self.n_jobs, progress)
        class_rows = TrainingRows(np.arange(len(labels))).split_by_class(labels, len(self.classes_))
        specs = (
            specify_class(rows, _LOCAL_HULL, self._n_neighbors, table.values.shape, is_linear=True)
            for rows in class_rows
        )
        self._class_hulls = [EuclideanClassHull(table, spec) for spec in specs]
        return self

    def hull_distances(self, X: ArrayLike) -> np.ndarray:
        """Return :math:`D` from each row to each class."""
        return self._map_query_blocks(self._compute_class_distances, X)

    def _compute_class_distances(self, queries: np.ndarray) -> np.ndarray:
        distances = self._compute_member_term(queries)
        return distances + self._compute_local_terms(queries, np.ones(distances.shape, bool))

    def _predict_class_indices(self, queries: np.ndarray) -> np.ndarray:
        """Prune classes whose first term exceeds another's total; local terms are non-negative."""
        distances = self._compute_member_term(queries)
        is_best = np.arange(len(self.classes_)) == distances.argmin(axis=1)[:, None]
        distances += self._compute_local_terms(queries, is_best)
        is_candidate = ~is_best & (distances <= distances[is_best][:, None])
        distances += self._compute_local_terms(queries, is_candidate)
        return distances.argmin(axis=1)

    def _compute_local_terms(self, queries: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Return the sum of the last two terms where the (queries, classes) `mask` is set."""

        def compute_block(class_hull: EuclideanClassHull, block: np.ndarray) -> np.ndarray:
            neighbors = class_hull.find_neighbors(block, self._n_neighbors)
            to_nearest_row = compute_safe_row_norms(block - class_hull.points[neighbors[:, 0]])
            return class_hull.compute_local_distances(block, neighbors) + to_nearest_row / 3

        return evaluate_per_class(compute_block, self._class_hulls, queries, mask, self.n_jobs)

    def _compute_member_term(self, queries: np.ndarray) -> np.ndarray:
        models = [stack_regions(member.polyhedra_) for member in self.estimators_]
        operation_count = sum(map(count_operations_per_query, models))
        compute_block = partial(_compute_mean_distances, models)
        return map_rows(compute_block, queries, operation_count, self.n_jobs)


def _fit_member(X: ArrayLike, y: ArrayLike, member: KArchClassifier) -> KArchClassifier:
    return member.fit(X, y)


def _compute_mean_distances(models: list[list[Region]], queries: np.ndarray) -> np.ndarray:
    distances = (compute_region_distances(queries, regions) for regions in models)
    return reduce(np.add, distances) / len(models)
