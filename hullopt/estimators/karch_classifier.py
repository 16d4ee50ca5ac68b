"""The K-ARCH classifier of Takahashi, Kudo and Nakamura."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.nearest_class import NearestClassClassifier
from hullopt.estimators.validation import validate_labeled_data, validate_seed
from hullopt.karch.directions import SCHEMES
from hullopt.karch.distances import (
    compute_region_distances,
    count_operations_per_query,
    stack_regions,
)
from hullopt.karch.training import Settings, train_model
from hullopt.parallel import count_workers, map_rows
from hullopt.parameters import check_count, check_option, check_real

_ORDERS = ("random", "uncovered")


class KArchClassifier(NearestClassClassifier):
    r"""Classify by the nearest of a few polyhedra that cover each class and exclude the others.

    For each class, :math:`K` unit directions :math:`w_k` are sampled from its rows (positives) to
    the rows of other classes (negatives). A subset :math:`U` of the positives defines the
    polyhedron with offsets :math:`h_k = \max_{u \in U} w_k \cdot u`. Subsets are grown in random
    order while no negative lies inside, and a greedy set cover of them is kept. The prediction is
    the class of the polyhedron that minimizes

    .. math:: D(x) = \max_k \, (w_k \cdot x - h_k).

    See Takahashi, Kudo and Nakamura, "Construction of convex hull classifiers in high dimensions".

    Parameters
    ----------
    n_facets : int
        :math:`K`, the number of directions of a class.
    n_hulls : int
        :math:`L`, the number of subsets grown for a class, and so its maximum number of polyhedra.
    noise_threshold : float
        :math:`\alpha`. Rows covered only by polyhedra that contain less than this fraction of their
        class are removed, and all classes are grown again. 0 disables noise removal.
    directions : {"pairs", "grid", "neighbors", "sparse", "whitened"}
        "pairs" samples independent pairs of a positive and a negative. "grid" takes all pairs of
        :math:`n_p` positives and :math:`n_p (c - 1)` negatives, as the paper's experiments do.
        "neighbors" pairs a positive with a nearby negative. "sparse" keeps two random entries of
        such a direction, and "whitened" multiplies it by the inverse covariance of the class.
    order : {"random", "uncovered"}
        The paper's random order, or one that starts with the rows in no earlier subset.
    random_state : int, RandomState or None
        An integer gives the same model for any `n_jobs`.
    n_jobs : int or None
        The number of threads; -1 uses all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
    polyhedra_ : list of Polyhedron
        In the order of ``classes_``, and in the coordinates of ``X``.
    noisy_ : ndarray of bool
        The training rows that were removed as noise.
    uncovered_ : ndarray of bool
        :math:`Z`, the training rows in no exclusive polyhedron of their class, noise included.
    effective_vertices_ : ndarray of bool
        :math:`V_e`, the distinct training rows that attain an offset of one polyhedron and lie in
        no other of their class.
    loo_bound_ : float
        :math:`(|V_e| + |Z|)/n`, the paper's upper estimate of the leave-one-out error. It is not
        a strict bound, since leaving a row out also changes the directions and the cover.

    Examples
    --------
    >>> import hullopt as ho
    >>> X, y = [[0, 0], [1, 0], [0, 1], [4, 4], [5, 4]], ["a", "a", "a", "b", "b"]
    >>> ho.KArchClassifier(random_state=0).fit(X, y).predict([[1, 1], [4, 3]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_facets: int = 256,
        n_hulls: int = 20,
        noise_threshold: float = 0.01,
        *,
        directions: str = "pairs",
        order: str = "random",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_facets = n_facets
        self.n_hulls = n_hulls
        self.noise_threshold = noise_threshold
        self.directions = directions
        self.order = order
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restore_on_failure
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the polyhedra of every class."""
        table, labels = validate_labeled_data(self, X, y)
        settings = validate_settings(self, self.n_facets, table.values.shape, len(self.classes_))
        seed, worker_count = validate_seed(self.random_state), count_workers(self.n_jobs)
        model = train_model(
            table.values, labels, settings, seed, worker_count=worker_count, verbose=self.verbose
        )

        self.polyhedra_ = [replace(p, label=self.classes_[p.label]) for p in model.polyhedra]
        self.noisy_ = model.is_noise
        self.uncovered_ = ~model.is_covered
        self.effective_vertices_ = model.is_effective_vertex
        self.loo_bound_ = model.loo_bound
        return self

    def hull_distances(self, X: ArrayLike) -> np.ndarray:
        """Return :math:`D`, negative inside, from each row to each class's nearest polyhedron."""
        return self._map_query_blocks(self._compute_class_distances, X)

    def _compute_class_distances(self, queries: np.ndarray) -> np.ndarray:
        regions = stack_regions(self.polyhedra_)
        compute_block = partial(compute_region_distances, regions=regions)
        return map_rows(compute_block, queries, count_operations_per_query(regions), self.n_jobs)


def validate_settings(
    estimator: Any, n_facets: Any, shape: tuple[int, ...], class_count: int
) -> Settings:
    """Return the engine's settings from an estimator's parameters, if they fit in memory."""
    settings = Settings(
        check_count(n_facets, "n_facets"),
        check_count(estimator.n_hulls, "n_hulls"),
        check_real(estimator.noise_threshold, "noise_threshold", 0, 1),
        check_option(estimator.directions, "directions", SCHEMES),
        uncovered_first=check_option(estimator.order, "order", _ORDERS) == "uncovered",
    )
    settings.check_size(shape[0], shape[1], class_count)
    return settings
