"""scikit-learn's checks of data and parameters, raised as hullopt's errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hullopt.errors import InputError, convert_value_errors
from hullopt.estimators.training_rows import TrainingRows
from hullopt.hulls.sample_weight import MAX_SAMPLE_WEIGHT, validate_sample_weight
from hullopt.parameters import check_count, check_real
from hullopt.tables import Table, check_column_names, check_column_types, create_table

# `create_table` checks for NaN and infinity instead, and names the entry.
_ARRAY_OPTIONS = {"dtype": np.float64, "order": "C", "ensure_all_finite": False}
_LABEL_KINDS = "biuU"  # these dtypes can only hold labels, and the check of others is slow


def validate_labeled_data(estimator: Any, X: ArrayLike, y: ArrayLike) -> tuple[Table, np.ndarray]:
    """Set ``classes_``, and return the rows with their class indices."""
    if _is_plain_matrix(X) and _is_plain_labels(y, len(X)):
        rows, targets = _accept_plain_matrix(estimator, X), y
    else:
        with _convert_data_errors(X):
            rows, targets = validate_data(estimator, X, y, **_ARRAY_OPTIONS)
            if targets.dtype.kind not in _LABEL_KINDS:
                check_classification_targets(targets)
    table = _create_training_table(estimator, X, rows)
    estimator.classes_, labels = np.unique(targets, return_inverse=True)
    if len(estimator.classes_) < 2:
        raise InputError(f"y has one class, {targets[0]}; pass rows of at least two classes.")
    return table, labels


def validate_weighted_data(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: Any, class_weight: Any = None
) -> tuple[Table, np.ndarray, TrainingRows]:
    """Also return the rows of positive weight. A class without any is not in ``classes_``."""
    table, labels = validate_labeled_data(estimator, X, y)
    n = len(labels)
    if sample_weight is None and class_weight is None:
        return table, labels, TrainingRows.from_sample_weight(None, n)
    weights = validate_sample_weight(1 if sample_weight is None else sample_weight, n)
    if class_weight is not None:
        totals = np.bincount(labels, weights)
        weights *= _compute_class_weights(class_weight, estimator.classes_, totals)[labels]
    has_weight = np.bincount(labels, weights) > 0
    estimator.classes_ = estimator.classes_[has_weight]
    if len(estimator.classes_) < 2:
        raise InputError(
            f"The classes with a positive weight are {estimator.classes_.tolist()}; give weight to "
            "rows of at least two classes."
        )
    return table, (np.cumsum(has_weight) - 1)[labels], TrainingRows.from_sample_weight(weights, n)


def validate_unlabeled_data(estimator: BaseEstimator, X: ArrayLike, min_rows: int = 1) -> Table:
    """Return the training rows of a detector."""
    if _is_plain_matrix(X) and len(X) >= min_rows:
        return _create_training_table(estimator, X, _accept_plain_matrix(estimator, X))
    with _convert_data_errors(X):
        rows = validate_data(estimator, X, ensure_min_samples=min_rows, **_ARRAY_OPTIONS)
    return _create_training_table(estimator, X, rows)


def validate_test_data(estimator: Any, X: ArrayLike) -> np.ndarray:
    """Return the queries for a fitted estimator."""
    attributes = vars(estimator)
    expects_plain_matrix = "n_features_in_" in attributes and "feature_names_in_" not in attributes
    if expects_plain_matrix and _is_plain_matrix(X) and X.shape[1] == estimator.n_features_in_:
        return create_table(X, np.ascontiguousarray(X, np.float64), "X").values
    check_is_fitted(estimator)
    with _convert_data_errors(X):
        rows = validate_data(estimator, X, reset=False, **_ARRAY_OPTIONS)
    table = create_table(X, rows, "X")
    check_column_names(table.columns, estimator._columns, "X")
    return table.values


@contextmanager
def _convert_data_errors(X: ArrayLike) -> Iterator[None]:
    """Like `convert_value_errors`, but name a column of `X` whose type is not numeric."""
    try:
        with convert_value_errors():
            yield
    except Exception:  # each data frame library has its own exception types
        check_column_types(X, "X")
        raise


def _is_plain_matrix(X: Any) -> TypeGuard[np.ndarray]:
    """Return whether `X` needs none of scikit-learn's checks, which outlast a small fit."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def _is_plain_labels(y: Any, n: int) -> TypeGuard[np.ndarray]:
    return type(y) is np.ndarray and y.shape == (n,) and y.dtype.kind in _LABEL_KINDS


def _accept_plain_matrix(estimator: Any, X: np.ndarray) -> np.ndarray:
    """Set the attributes that `validate_data` would, and return `X` as float64."""
    estimator.n_features_in_ = X.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    return np.ascontiguousarray(X, np.float64)


def _create_training_table(estimator: Any, X: ArrayLike, rows: np.ndarray) -> Table:
    """Also record the column names, since scikit-learn compares only those that are strings."""
    table = create_table(X, rows, "X")
    estimator._columns = table.columns
    return table


def _compute_class_weights(
    class_weight: Any, classes: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Return the factor of each class, given the total sample weight of each."""
    if isinstance(class_weight, Mapping):
        for label, factor in class_weight.items():
            check_real(factor, f"class_weight[{label!r}]", 0, MAX_SAMPLE_WEIGHT)
    elif not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise InputError(
            "class_weight must be None, 'balanced' or a dict from classes to weights, not "
            f"{class_weight!r}."
        )
    factors, has_weight = np.zeros(len(classes)), totals > 0
    if isinstance(class_weight, Mapping):
        class_weight, has_weight = dict(class_weight), np.ones(len(classes), bool)
    labels = classes[has_weight]
    with convert_value_errors():
        factors[has_weight] = compute_class_weight(
            class_weight, classes=labels, y=labels, sample_weight=totals[has_weight]
        )
    return factors


def validate_seed(random_state: Any) -> int:
    """Return an integer `random_state` unchanged, and otherwise draw a seed from it."""
    if isinstance(random_state, Integral):
        return check_count(random_state, "random_state", 0)
    with convert_value_errors("random_state: "):
        return int(check_random_state(random_state).randint(2**31 - 1))


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Return one seed per task, so that results do not depend on the scheduling of the tasks."""
    return np.random.default_rng(validate_seed(random_state)).integers(2**31, size=count).tolist()


def is_auto(hull: Any) -> bool:
    """Return whether `hull` is ``"auto"``."""
    return isinstance(hull, str) and hull == "auto"
