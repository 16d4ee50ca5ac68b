"""The classifier that fits one outlier detector per class."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from hullopt.errors import InputError
from hullopt.estimators.atomic_fit import restore_on_failure
from hullopt.estimators.nearest_class import NearestClassClassifier
from hullopt.estimators.region_detector import RegionDetector
from hullopt.estimators.svdd import SVDD
from hullopt.estimators.validation import validate_weighted_data
from hullopt.parallel import map_jobs
from hullopt.tables import Table


class PerClassClassifier(NearestClassClassifier):
    r"""Fit a region to each class, and predict the class of smallest relative distance.

    Regions differ in size, so each distance is divided by its own detector's threshold:

    .. math:: \hat y(x) = \arg\min_c \; d_c(x) / R_c.

    Parameters
    ----------
    detector : outlier detector, default SVDD()
        It is cloned for each class, and needs ``decision_function`` and ``offset_``. It may be a
        :class:`~sklearn.pipeline.Pipeline` that ends in such a detector.
    n_jobs : int or None
        The number of joblib workers, threads by default; -1 uses every core.

    Attributes
    ----------
    classes_ : ndarray
    detectors_ : list
        The fitted detector of each class.

    Examples
    --------
    >>> import hullopt as ho
    >>> X, y = [[0], [8], [10], [11]], ["wide", "wide", "narrow", "narrow"]
    >>> ho.PerClassClassifier().fit(X, y).predict([[9.5], [10.2]]).tolist()
    ['wide', 'narrow']
    """

    def __init__(self, detector: Any = None, *, n_jobs: int | None = None) -> None:
        self.detector = detector
        self.n_jobs = n_jobs

    @restore_on_failure
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a detector to the rows of each class.

        Rows with a `sample_weight` of zero are removed. The other weights are passed to the
        detector, and in a pipeline to every step that takes them.
        """
        detector = SVDD() if self.detector is None else self.detector
        _check_detector(detector)
        table, labels, rows = validate_weighted_data(self, X, y, sample_weight)
        class_rows = rows.split_by_class(labels, len(self.classes_))
        tasks = [(table.select_rows(indices), weights) for indices, weights in class_rows]
        self.detectors_ = list(map_jobs(partial(_fit_detector, detector), tasks, self.n_jobs))
        radii = np.array([_get_radius(fitted) for fitted in self.detectors_])
        # A region that is a single point uses the smallest radius of the other regions.
        self._radii = np.where(radii > 0, radii, min(radii[radii > 0], default=1))
        return self

    def _compute_class_distances(self, queries: np.ndarray) -> np.ndarray:
        decisions = [detector.decision_function(queries) for detector in self.detectors_]
        with np.errstate(over="ignore"):
            return np.minimum(-np.column_stack(decisions) / self._radii, np.finfo(float).max)


def _check_detector(detector: Any) -> None:
    has_methods = all(hasattr(detector, name) for name in ("score_samples", "decision_function"))
    if not has_methods or isinstance(detector, type) or get_tags(detector).input_tags.pairwise:
        raise InputError(
            "detector must be an outlier detector that scores new rows of features, such as SVDD() "
            f"or LocalOutlierFactor(novelty=True), not {detector!r}."
        )


def _fit_detector(detector: Any, task: tuple[Table, np.ndarray | None]) -> Any:
    """Fit a clone. A `RegionDetector` also receives the precision of each column."""
    table, weights = task
    arguments = {} if weights is None else dict.fromkeys(_list_weight_arguments(detector), weights)
    rows = table if isinstance(detector, RegionDetector) else table.values
    return clone(detector).fit(rows, **arguments)


def _list_weight_arguments(estimator: Any, *, is_required: bool = True) -> list[str]:
    """Return the names under which `estimator.fit` takes sample weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        return [
            f"{name}__{argument}"
            for name, step in estimator.steps
            for argument in _list_weight_arguments(
                step, is_required=is_required and step is estimator[-1]
            )
        ]
    if isinstance(estimator, Pipeline) or has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    if is_required:
        raise InputError(
            f"The fit method of the detector {estimator!r} takes no sample_weight. Repeat the "
            "rows, or use a detector that takes it, such as SVDD()."
        )
    return []


def _get_radius(detector: Any) -> float:
    """Return the magnitude of a fitted detector's threshold."""
    if isinstance(detector, Pipeline):
        return _get_radius(detector[-1])
    if not hasattr(detector, "offset_"):
        raise InputError(f"detector must have offset_ after fit, but {detector!r} has none.")
    return abs(float(np.ravel(detector.offset_)[0]))
