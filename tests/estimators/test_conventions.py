"""Conventions that every estimator follows, beyond scikit-learn's checks."""

import pickle
import sys
from inspect import CO_GENERATOR

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullopt as ho

ESTIMATORS = [
    ho.KArchClassifier(random_state=0),
    ho.KArchSearch((8, 32), 2, random_state=0),
    ho.KArchEnsemble(4, random_state=0),
    ho.MaxMarginClassifier(),
    ho.MaxMarginClassifier(kernel="rbf"),
    ho.NearestHullClassifier(),
    ho.NearestHullClassifier(kernel="poly", n_neighbors=5),
    ho.HullNoveltyDetector(),
    ho.SVDD(),
    ho.SVDD(kernel="rbf"),
    ho.EllipsoidDetector(),
    ho.PerClassClassifier(),
]
parametrize_estimators = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
TABLE_TYPES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
# Each value differs from that of every estimator above.
CHANGED_PARAMETERS = {
    "coef0": 2.0,
    "contamination": 0.3,
    "decision_function_shape": "ovr",
    "degree": 2,
    "detector": ho.EllipsoidDetector(),
    "gamma": 3.0,
    "hull": ho.Flexible(0.5),
    "kernel": "sigmoid",
    "n_jobs": 2,
    "n_neighbors": 2,
    "novelty": False,
    "random_state": 7,
    "tol": 0.5,
}


def make_table(library, X, names):
    return TABLE_TYPES[library](dict(zip(names, X.T.copy(), strict=True)))


def interrupt_fit(estimator, X, y, call_count):
    """Interrupt `fit` at its `call_count`-th call of a hullopt function; return the calls made."""
    calls = 0

    def count_call(frame, event, argument):
        nonlocal calls
        code = frame.f_code
        is_function = not code.co_flags & CO_GENERATOR and not code.co_name.startswith("__")
        if is_function and frame.f_globals.get("__name__", "").startswith("hullopt.estimators"):
            calls += 1
            if calls == call_count:
                raise KeyboardInterrupt

    previous_trace = sys.gettrace()
    sys.settrace(count_call)
    try:
        estimator.fit(X, y)
    finally:
        sys.settrace(previous_trace)
    return calls


def test_every_public_estimator_is_covered():
    public = [getattr(ho, name) for name in ho.__all__]
    classes = {item for item in public if isinstance(item, type) and hasattr(item, "fit")}
    assert classes == {type(estimator) for estimator in ESTIMATORS}


@parametrize_estimators
@pytest.mark.parametrize("library", TABLE_TYPES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_table_matches_equal_array(wine, estimator, library, dtype):
    X, y = wine[0][::3, :3], wine[1][::3]
    X = np.column_stack([X, X.sum(axis=1) / 3]).astype(dtype)  # the rank depends on the dtype
    expected = clone(estimator).fit(X, y).decision_function(1.1 * X)
    model = clone(estimator).fit(make_table(library, X, "abcd"), y)
    assert_array_equal(model.decision_function(make_table(library, 1.1 * X, "abcd")), expected)


@parametrize_estimators
@pytest.mark.parametrize("library", TABLE_TYPES)
def test_different_column_names_are_refused(wine, estimator, library):
    X, y = wine[0][::3, :3], wine[1][::3]
    model = clone(estimator).fit(make_table(library, X, "abc"), y)
    for names in ("bac", ["a", "b", "price"]):
        for method in (model.predict, model.decision_function):
            with pytest.raises(ho.InputError, match=r"price|order"):
                method(make_table(library, X, names))


@parametrize_estimators
@pytest.mark.parametrize("progress", [0.1, 0.5, 1])
def test_interrupted_fit_leaves_previous_model_or_none(wine, estimator, progress):
    X, y = wine[0][::3], wine[1][::3]
    other_X, other_y = 2 * X[:, :5], np.array(["x", "y", "y"])[y]
    call_count = max(2, int(progress * interrupt_fit(clone(estimator), other_X, other_y, 0)))
    model = clone(estimator)
    with pytest.raises(KeyboardInterrupt):
        interrupt_fit(model, other_X, other_y, call_count)
    with pytest.raises(NotFittedError):
        model.predict(other_X)

    expected_labels, expected_scores = model.fit(X, y).predict(X), model.decision_function(X)
    with pytest.raises(KeyboardInterrupt):
        interrupt_fit(model, other_X, other_y, call_count)
    assert_array_equal(model.predict(X), expected_labels)
    assert_array_equal(model.decision_function(X), expected_scores)


@parametrize_estimators
def test_fit_on_invalid_data_leaves_previous_model_or_none(wine, estimator):
    X, y = wine[0][::3], wine[1][::3]
    invalid, model = np.full((len(X), 2), np.nan), clone(estimator)
    with pytest.raises(ho.InputError):
        model.fit(invalid, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    expected = model.fit(X, y).decision_function(X)
    with pytest.raises(ho.InputError):
        model.fit(invalid, y)
    assert_array_equal(model.decision_function(X), expected)


@parametrize_estimators
def test_set_params_after_fit_has_no_effect(wine, estimator):
    X, y = wine[0][::3], wine[1][::3]
    model = clone(estimator).fit(X, y)
    expected_labels, expected_scores = model.predict(1.1 * X), model.decision_function(1.1 * X)
    # Any other parameter gets a value that raises if prediction uses it.
    names = model.get_params(deep=False)
    model.set_params(**{name: CHANGED_PARAMETERS.get(name, object()) for name in names})
    assert_array_equal(model.predict(1.1 * X), expected_labels)
    assert_array_equal(model.decision_function(1.1 * X), expected_scores)


@pytest.mark.parametrize(
    "estimator_class", [ho.MaxMarginClassifier, ho.NearestHullClassifier, ho.HullNoveltyDetector]
)
def test_nested_set_params_after_fit_has_no_effect(wine, estimator_class):
    X, y = wine
    model = estimator_class(ho.Flexible(0.5)).fit(X, y)
    expected = model.decision_function(X)
    assert_array_equal(model.set_params(hull__factor=0.1).decision_function(X), expected)


@parametrize_estimators
def test_pickled_pipeline_with_text_labels_matches_array_fit(wine, estimator):
    X, y = wine
    names = np.array(["$5_a", "b", "c"])
    array_model = clone(estimator).fit(StandardScaler().fit_transform(X), y)
    table = pd.DataFrame(X).add_prefix("x")
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), clone(estimator))
    restored = pickle.loads(pickle.dumps(pipeline.fit(table, pd.Series(names[y]))))
    expected = array_model.predict(pipeline[0].transform(0.9 * table).to_numpy())
    expected = names[expected] if is_classifier(estimator) else expected
    assert_array_equal(restored.predict(0.9 * table), expected)


@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if hasattr(e, "n_jobs")], ids=repr)
def test_scores_do_not_depend_on_n_jobs(wine, estimator):
    X, y = wine
    serial, parallel = (clone(estimator).set_params(n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(serial.decision_function(1.1 * X), parallel.decision_function(1.1 * X))


@parametrize_estimators
def test_model_owns_its_training_data(wine, estimator):
    X, y = wine
    queries, model = 1.1 * X[::9], clone(estimator).fit(X, y)
    expected = model.decision_function(queries)
    X[:] = 0
    assert_array_equal(model.decision_function(queries), expected)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ho.MaxMarginClassifier(hull="convex"), "hull"),
        (ho.MaxMarginClassifier(ho.Reduced(1e-3)), "mu must be at least"),
        (ho.MaxMarginClassifier(kernel="cubic"), "kernel"),
        (ho.MaxMarginClassifier(kernel="precomputed"), "square"),
        (ho.MaxMarginClassifier(kernel=lambda A, B: 1.0), "finite matrix"),
        (ho.MaxMarginClassifier(kernel="rbf", gamma=-1), "gamma"),
        (ho.MaxMarginClassifier(tol=0), "tol"),
        (ho.NearestHullClassifier(n_neighbors=0), "n_neighbors"),
        (ho.NearestHullClassifier(ho.Reduced(0.1), n_neighbors=5), "mu must be at least"),
        (ho.HullNoveltyDetector(contamination=0.7), "contamination"),
        (ho.SVDD(np.nan), "contamination"),
        (ho.HullNoveltyDetector(contamination=0), "contamination"),
        (ho.HullNoveltyDetector(ho.Convex(), novelty=False), "contains every training row"),
        (ho.EllipsoidDetector(novelty="no"), "novelty"),
        (ho.PerClassClassifier(ho.SVDD), "detector"),
        (ho.PerClassClassifier(LocalOutlierFactor()), "novelty=True"),
        (ho.KArchEnsemble(0), "n_estimators"),
        (ho.PerClassClassifier("svdd"), "detector"),
    ],
)
def test_invalid_parameter_is_named_in_error(wine, estimator, message):
    with pytest.raises(ho.InputError, match=message):
        estimator.fit(*wine)


@pytest.mark.parametrize(
    "estimator_class", [ho.MaxMarginClassifier, ho.NearestHullClassifier, ho.HullNoveltyDetector]
)
def test_nested_hull_parameter_requires_hull_instance(estimator_class):
    with pytest.raises(ho.InputError, match="hull__factor cannot be set"):
        estimator_class().set_params(hull__factor=3)
    assert estimator_class().set_params(hull__factor=3, hull=ho.Flexible()).hull == ho.Flexible(3)
