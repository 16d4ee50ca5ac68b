"""Results of the K-ARCH estimators depend neither on the input's form nor on later parameters."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import hullopt as ho
from hullopt.estimators import nearest_class
from tests.karch.datasets import make_blobs

X, Y = make_blobs()
QUERIES, _ = make_blobs(60, seed=1)
ESTIMATORS = [
    *(
        ho.KArchClassifier(16, directions=scheme, random_state=0)
        for scheme in ("pairs", "grid", "neighbors", "sparse", "whitened")
    ),
    ho.KArchSearch([4, 16], 2, random_state=0),
    ho.KArchEnsemble(3, n_facets=16, random_state=0),
]
CHANGED_PARAMETERS = {
    "n_estimators": 1,
    "n_facets": None,
    "n_hulls": 1,
    "n_neighbors": 2,
    "n_trials": 1,
    "noise_threshold": 0.5,
    "directions": "grid",
    "order": "uncovered",
    "random_state": 1,
}


@pytest.fixture(params=ESTIMATORS, ids=repr)
def estimator(request):
    return clone(request.param)


def make_mixed_columns(rows):
    return {
        "a": rows[:, 0].astype(np.float32),
        "b": np.round(3 * rows[:, 1]).astype(np.int64),
        "c": rows[:, 2],
        "d": rows[:, 3] > 0,
    }


@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_table_with_mixed_types_matches_array(estimator, create_table):
    columns = [make_mixed_columns(rows) for rows in (X, QUERIES)]
    rows, queries = (np.column_stack(list(each.values())) for each in columns)
    expected = clone(estimator).fit(rows, Y).hull_distances(queries)
    table, query_table = map(create_table, columns)
    labels = create_table({"label": np.array(["u", "v", "w"])[Y]})["label"]
    assert_array_equal(estimator.fit(table, labels).hull_distances(query_table), expected)


@pytest.mark.parametrize("scale", [1e-200, 1e140])
def test_distances_scale_with_data(estimator, scale):
    expected = clone(estimator).fit(X, Y).hull_distances(QUERIES)
    estimator.fit(scale * X, Y)
    assert_allclose(estimator.hull_distances(scale * QUERIES) / scale, expected, atol=1e-9)
    assert_array_equal(estimator.predict(scale * QUERIES), expected.argmin(axis=1))


def test_set_params_after_fit_does_not_change_results(estimator):
    expected = estimator.fit(X, Y).decision_function(QUERIES)
    names = CHANGED_PARAMETERS.keys() & estimator.get_params().keys()
    estimator.set_params(**{name: CHANGED_PARAMETERS[name] for name in names})
    assert_array_equal(estimator.decision_function(QUERIES), expected)
    assert_array_equal(estimator.predict(QUERIES), expected.argmax(axis=1))


@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_certification_error_names_row_of_input(monkeypatch, method):
    def fail_at_marked_query(queries):
        for row in np.flatnonzero(queries[:, 0] == QUERIES[47, 0]):
            raise ho.CertificationError("Not certified.", row=row)
        return np.zeros((len(queries), 3))

    classifier = ho.KArchClassifier(4).fit(X, Y)
    monkeypatch.setattr(nearest_class, "_MAX_SCORES_PER_BLOCK", 30)
    monkeypatch.setattr(classifier, "_compute_class_distances", fail_at_marked_query)
    with pytest.raises(ho.CertificationError, match="row 47"):
        getattr(classifier, method)(QUERIES)
