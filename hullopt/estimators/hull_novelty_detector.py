"""The extrapolation check: how far a row lies outside the hull of the training data."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import eye_array
from sklearn.base import clone

from hullopt.errors import InputError
from hullopt.estimators.detector_sample import DetectorSample
from hullopt.estimators.hull_mixin import HullMixin
from hullopt.estimators.region_detector import CalibrationSet, RegionDetector
from hullopt.estimators.thresholds import find_distant_rows
from hullopt.estimators.validation import is_auto, validate_seed, validate_test_data
from hullopt.exact.operations.prepared_hull import PreparedHull, prepare_hull
from hullopt.hulls import Reduced
from hullopt.hulls.arguments import validate_hull
from hullopt.hulls.sample_weight import WeightedRows, restrict_hull
from hullopt.parameters import check_real
from hullopt.results import Projection

_FOLD_COUNT = 10
_TAIL_SAMPLE_SIZE = 100
"""With this many held-out rows beyond the threshold, the flagged fraction has an error of 10%."""


class HullNoveltyDetector(HullMixin, RegionDetector):
    r"""Flag rows that lie unusually far outside the hull of the training rows.

    .. math:: \text{score}(x) = -\min_{\alpha \in A} \|X^\top \alpha - x\|.

    In many dimensions nearly every new row is outside, so the threshold is the distance that a
    fraction `contamination` of held-out training rows exceed. Up to ``100 / contamination`` rows
    are held out, in ten folds.

    Parameters
    ----------
    hull : Hull or "auto"
        "auto" is ``Reduced(fraction=2 * contamination)``, which leaves the outermost rows outside.
        It omits training rows that are four times as far from the median as all but a fraction
        `contamination` of the rows. Any other hull is taken of all training rows. No row inside
        the hull is flagged, so with ``Convex()`` the flagged fraction may be smaller.
    contamination : float
        The fraction of rows to flag, in (0, 0.5].
    novelty : bool
        If True, `contamination` is a fraction of new rows. If False, it is a fraction of the
        training rows, and `fit_predict` is available; the hull must then leave rows outside.
    random_state : int, RandomState or None
        Assigns rows to folds.
    n_jobs : int or None
        The number of joblib workers, threads by default; -1 uses every core.

    Attributes
    ----------
    hull_ : Hull
    offset_ : float
        The negated threshold on the distance.
    held_out_distances_ : ndarray
        The distances that the threshold was computed from, one per distinct row; empty if
        ``novelty=False``.

    Examples
    --------
    >>> import hullopt as ho
    >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> detector = ho.HullNoveltyDetector(ho.Convex()).fit(square)
    >>> detector.score_samples([[4, 5]]).tolist(), detector.predict([[4, 5], [0.5, 1]]).tolist()
    ([-5.0], [-1, 1])
    """

    _min_rows = 2

    def __init__(
        self,
        hull: Any = "auto",
        contamination: float = 0.1,
        *,
        novelty: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.hull = hull
        self.contamination = contamination
        self.novelty = novelty
        self.random_state = random_state
        self.n_jobs = n_jobs

    def project(self, X: ArrayLike) -> Projection:
        r"""Find the nearest point of the fitted hull to each row of `X`.

        .. math:: \arg\min_{\alpha \in A} \|X_\text{train}^\top \alpha - x\|.

        Returns
        -------
        Projection
            ``X - nearest`` shows what is new about each row. ``weights`` has one column per
            training row, and its nonzero entries identify the rows that form ``nearest``.

        Examples
        --------
        >>> import hullopt as ho
        >>> detector = ho.HullNoveltyDetector(ho.Convex()).fit([[0, 0], [0, 4], [4, 0], [4, 4]])
        >>> projection = detector.project([[7, 1]])
        >>> projection.nearest.round(9).tolist(), projection.weights.toarray().round(9).tolist()
        ([[4.0, 1.0]], [[0.0, 0.0, 0.75, 0.25]])
        """
        queries = validate_test_data(self, X)
        projection = self._prepared_hull.project(queries, n_jobs=self.n_jobs)
        if self._row_map is None:
            return projection
        return replace(projection, _weights=projection._weights.map_rows(self._row_map))

    def _fit_region(
        self, sample: DetectorSample, contamination: float, *, held_out: bool
    ) -> CalibrationSet:
        check_real(contamination, "contamination", 0, 0.5, strict=True)
        X, (indices, weights) = sample.table.values, sample.rows
        if is_auto(self.hull):
            self.hull_ = Reduced(fraction=2 * contamination)
            is_distant = find_distant_rows(sample.rows.take(X), weights, contamination)
        else:
            self.hull_ = clone(validate_hull(self.hull))
            is_distant = np.zeros(len(indices), bool)
        table, hull, hull_indices = self._select_rows(sample, ~is_distant)
        self._prepared_hull = PreparedHull(table, hull)
        self._row_map = None
        if not np.array_equal(hull_indices, np.arange(len(X))):
            self._row_map = eye_array(len(X), format="csr")[hull_indices]

        if held_out:
            rng = np.random.default_rng(validate_seed(self.random_state))
            size = int(_TAIL_SAMPLE_SIZE / contamination)
            selected, weights = _subsample_rows(rng.permutation(len(indices)), weights, size)
            distances = self._compute_held_out_distances(sample, selected, is_distant)
            self.held_out_distances_ = distances
            return CalibrationSet(np.where(is_distant[selected], np.inf, distances), weights)
        self.held_out_distances_ = np.empty(0)
        distances = self._compute_distances(sample.rows.take(X))
        if not is_auto(self.hull) and not distances.any():
            raise InputError(
                f"hull={self.hull!r} contains every training row, so novelty=False would flag "
                "none. Use hull='auto', a smaller hull such as Reduced, or novelty=True."
            )
        return CalibrationSet(np.where(is_distant, np.inf, distances), weights)

    def _select_rows(self, sample: DetectorSample, mask: np.ndarray) -> WeightedRows:
        """Return the rows of X that equal the distinct rows in `mask`, with their hull.

        The hull receives the caller's own rows and weights, with no rows merged.
        """
        _, original, groups = sample.merged
        rows = original.select(mask if groups is None else mask[groups])
        hull, indices = restrict_hull(self.hull_, *rows, sample.table.values.shape)
        return WeightedRows(sample.table.select_rows(indices), hull, indices)

    def _compute_held_out_distances(
        self, sample: DetectorSample, selected: np.ndarray, is_distant: np.ndarray
    ) -> np.ndarray:
        """Return the distance of each `selected` distinct row from the hull without its fold."""
        distances = np.empty(len(selected))
        queries = sample.table.values[sample.rows.indices[selected]]
        needs_fold = ~(is_distant | sample.is_recurring)[selected]
        if not needs_fold.all():
            distances[~needs_fold] = self._compute_distances(queries[~needs_fold])
        (positions,) = needs_fold.nonzero()
        for first in range(min(_FOLD_COUNT, len(positions))):
            fold = positions[first::_FOLD_COUNT]
            is_training = ~is_distant
            is_training[selected[fold]] = False
            hull = self._prepared_hull
            if is_training.any():
                hull = prepare_hull(*self._select_rows(sample, is_training)[:2])
            distances[fold] = hull.distance(queries[fold], n_jobs=self.n_jobs)
        return distances

    def _compute_distances(self, queries: np.ndarray) -> np.ndarray:
        return self._prepared_hull.distance(queries, n_jobs=self.n_jobs)


def _subsample_rows(
    order: np.ndarray, weights: np.ndarray | None, size: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return up to `size` rows, given a random `order`, and weights that keep quantiles unbiased.

    See Duffield, Lund and Thorup, "Priority sampling for estimation of arbitrary subset sums".
    """
    if weights is None:
        return order[:size], None
    if len(order) <= size:
        return order, weights[order]
    priorities = weights[order] * len(order) / np.arange(1, len(order) + 1)
    ranking = np.argsort(-priorities, kind="stable")
    selected = order[ranking[:size]]
    return selected, np.maximum(weights[selected] / priorities[ranking[size]], 1)
