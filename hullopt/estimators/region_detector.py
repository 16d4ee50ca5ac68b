"""The base class of the detectors that flag rows far from a region."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.metaestimators import available_if

from hullopt.errors import InputError, unwrap_keyboard_interrupt
from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.detector_sample import DetectorSample, build_detector_sample
from hullopt.estimators.thresholds import compute_novelty_threshold, compute_training_threshold
from hullopt.estimators.validation import validate_test_data, validate_unlabeled_data
from hullopt.hulls.sample_weight import validate_sample_weight
from hullopt.parameters import check_real
from hullopt.tables import Table


class CalibrationSet(NamedTuple):
    """The distances of training rows, which may be infinite, and their weights."""

    distances: np.ndarray
    weights: np.ndarray | None


def _check_fit_predict(detector: RegionDetector) -> bool:
    if detector.novelty:
        raise AttributeError(
            "fit_predict is not available when novelty=True, which sets the threshold for new "
            "rows. Pass novelty=False to flag a fraction `contamination` of the training rows."
        )
    return True


class RegionDetector(OutlierMixin, BaseEstimator):
    """Converts the distances from a region into scikit-learn's scores and labels.

    A subclass implements `_fit_region` and `_compute_distances`.
    """

    contamination: float
    novelty: bool
    offset_: float
    _min_rows = 1

    @restore_on_failure
    def fit(
        self, X: ArrayLike | Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the region to the rows of `X`, and set the threshold. `y` is ignored.

        If `sample_weight` holds integers, a row of weight k counts as k copies of it, and zero
        removes it. Otherwise each row is one observation, and only the ratios of the weights
        affect the threshold. In both cases `contamination` is a fraction of the total weight.
        New rows are expected to repeat a training row only if the features are discrete enough to
        explain its copies, or if it has a twentieth of the total weight.
        """
        contamination = check_real(self.contamination, "contamination", 0, 0.5)
        if not isinstance(self.novelty, bool | np.bool_):
            raise InputError(f"novelty must be True or False, not {self.novelty!r}.")
        if isinstance(X, Table):  # from a meta-estimator, which knows the columns' precision
            table = replace(validate_unlabeled_data(self, X.values, self._min_rows), eps=X.eps)
        else:
            table = validate_unlabeled_data(self, X, self._min_rows)
        n, d = table.values.shape
        weights = None if sample_weight is None else validate_sample_weight(sample_weight, n)
        is_gram = getattr(self, "kernel", None) == "precomputed" and n == d
        sample = build_detector_sample(table, weights, is_gram=is_gram)
        if round(sample.rows.total_weight) < self._min_rows:
            raise InputError(
                f"sample_weight leaves 1 sample; {type(self).__name__} needs {self._min_rows}."
            )
        held_out = bool(self.novelty) and contamination > 0
        with unwrap_keyboard_interrupt():
            calibration = self._fit_region(sample, contamination, held_out=held_out)
        compute_threshold = compute_novelty_threshold if held_out else compute_training_threshold
        self.offset_ = -compute_threshold(*calibration, contamination)
        return self

    @available_if(_check_fit_predict)
    def fit_predict(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit to `X`, and return -1 for its outliers and 1 for the others. Needs novelty=False."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return the negated distance of each row, so that outliers have the lowest scores."""
        return -self._compute_distances(validate_test_data(self, X))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return ``score_samples(X) - offset_``, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return -1 for outliers and 1 for inliers."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _fit_region(
        self, sample: DetectorSample, contamination: float, *, held_out: bool
    ) -> CalibrationSet:
        """Fit the region, and return the distances from which to compute the threshold.

        If `held_out`, each distance is from a region that was fitted without that row.
        """
        raise NotImplementedError

    def _compute_distances(self, queries: np.ndarray) -> np.ndarray:
        """Return the (m,) distances of the validated (m, d) `queries`."""
        raise NotImplementedError
