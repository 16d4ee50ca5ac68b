"""Choosing K by the leave-one-out bound, as in section 4 of Takahashi, Kudo and Nakamura."""

from functools import partial
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hullopt.errors import InputError
from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.karch_classifier import KArchClassifier, validate_settings
from hullopt.estimators.nearest_class import NearestClassClassifier
from hullopt.estimators.validation import draw_seeds, validate_labeled_data
from hullopt.karch.distances import compute_region_distances, stack_regions
from hullopt.karch.training import Settings, train_model
from hullopt.parallel import map_jobs
from hullopt.parameters import check_count

_PAPER_POSITIVE_COUNTS = range(1, 51)


class KArchSearch(NearestClassClassifier):
    r"""Choose the number of facets of :class:`KArchClassifier` without a validation set.

    .. math:: K^* = \arg\min_K \; \min_{\text{trials}} \; (|V_e| + |Z|)/n.

    Few facets leave many rows uncovered (:math:`Z`), and many make most rows effective vertices
    (:math:`V_e`). Ties go to the smaller :math:`K`.

    Parameters
    ----------
    n_facets : sequence of int, or "paper"
        The values of :math:`K`. "paper" is :math:`n_p^2 (c - 1)` for :math:`n_p` from 1 to 50,
        which the paper uses with ``directions="grid"``.
    n_trials : int
        The number of models fitted for each :math:`K`; the one with the smallest bound is kept.
    n_hulls, noise_threshold, directions, order, random_state
        As for :class:`KArchClassifier`.
    n_jobs : int or None
        The number of joblib workers, threads by default; -1 uses all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
    n_facets_ : int
        :math:`K^*`.
    best_estimator_ : KArchClassifier
    loo_bound_ : float
        The bound of ``best_estimator_``.
    results_ : dict of ndarrays
        For the best trial of each :math:`K`: ``n_facets``, ``loo_bound``, ``n_vertices``,
        ``n_uncovered``, ``train_error``, and the ``random_state`` that reproduces that model.
        It can be passed to ``pandas.DataFrame``.

    Examples
    --------
    >>> import hullopt as ho
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> search = ho.KArchSearch([2, 32], n_trials=3, random_state=0).fit(X, y)
    >>> search.results_["n_facets"].tolist()
    [2, 32]
    """

    def __init__(
        self,
        n_facets: Any = (8, 16, 32, 64, 128, 256, 512),
        n_trials: int = 10,
        *,
        n_hulls: int = 20,
        noise_threshold: float = 0.01,
        directions: str = "pairs",
        order: str = "random",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_facets = n_facets
        self.n_trials = n_trials
        self.n_hulls = n_hulls
        self.noise_threshold = noise_threshold
        self.directions = directions
        self.order = order
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restore_on_failure
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the trials of every K, and keep the model with the smallest bound."""
        trial_count = check_count(self.n_trials, "n_trials")
        table, labels = validate_labeled_data(self, X, y)
        grid = [
            validate_settings(self, n_facets, table.values.shape, len(self.classes_))
            for n_facets in self._list_facet_counts()
        ]
        seeds = np.reshape(draw_seeds(self.random_state, len(grid) * trial_count), (len(grid), -1))
        tasks = list(zip(grid, seeds.tolist(), strict=True))
        run_trials = partial(_run_trials, table.values, labels)
        records = map_jobs(run_trials, tasks, self.n_jobs, "n_facets" if self.verbose else None)
        self.results_ = {key: np.array([record[key] for record in records]) for key in records[0]}

        best = min(records, key=itemgetter("loo_bound", "n_facets"))
        self.n_facets_, self.loo_bound_ = best["n_facets"], best["loo_bound"]
        parameters = self.get_params() | {key: best[key] for key in ("n_facets", "random_state")}
        del parameters["n_trials"], parameters["verbose"]
        self.best_estimator_ = KArchClassifier(**parameters).fit(X, y)
        return self

    def hull_distances(self, X: ArrayLike) -> np.ndarray:
        """Return the best estimator's distance from each row to each class."""
        return self._map_query_blocks(self._compute_class_distances, X)

    def _compute_class_distances(self, queries: np.ndarray) -> np.ndarray:
        return self.best_estimator_._compute_class_distances(queries)

    def _list_facet_counts(self) -> list[Any]:
        if isinstance(self.n_facets, str) and self.n_facets == "paper":
            return [n_p**2 * (len(self.classes_) - 1) for n_p in _PAPER_POSITIVE_COUNTS]
        if np.asarray(self.n_facets, object).ndim != 1 or len(self.n_facets) == 0:
            raise InputError(
                f"n_facets must list the values to try, such as [16, 64, 256], or be 'paper', "
                f"not {self.n_facets!r}."
            )
        return list(self.n_facets)


def _run_trials(
    X: np.ndarray, labels: np.ndarray, task: tuple[Settings, list[int]]
) -> dict[str, Any]:
    """Train one model per seed, and return the record of ``results_`` for the best."""
    settings, seeds = task
    trials = ((train_model(X, labels, settings, seed), seed) for seed in seeds)
    model, seed = min(trials, key=lambda trial: trial[0].loo_bound)
    predictions = compute_region_distances(X, stack_regions(model.polyhedra)).argmin(axis=1)
    return {
        "n_facets": settings.n_facets,
        "loo_bound": model.loo_bound,
        "n_vertices": int(model.is_effective_vertex.sum()),
        "n_uncovered": int((~model.is_covered).sum()),
        "train_error": float(np.mean(predictions != labels)),
        "random_state": seed,
    }
