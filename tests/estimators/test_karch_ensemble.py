import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import hullopt as ho


def test_hull_distances_match_documented_sum(wine):
    X, y = wine
    queries, model = 1.2 * X[::20], ho.KArchEnsemble(3, random_state=0).fit(X, y)
    members = np.mean([member.hull_distances(queries) for member in model.estimators_], axis=0)
    local = ho.NearestHullClassifier(ho.Reduced(fraction=0.2), n_neighbors=20).fit(X, y)
    nearest = np.column_stack([cdist(queries, X[y == c]).min(axis=1) for c in range(3)])
    assert_allclose(
        model.hull_distances(queries), members + local.hull_distances(queries) + nearest / 3
    )


def test_predict_with_pruning_matches_argmin(rng):
    X, y = rng.standard_normal((600, 3)), rng.integers(5, size=600)
    X[:, 0] += y
    model = ho.KArchEnsemble(2, random_state=0).fit(X[:300], y[:300])
    assert_array_equal(model.predict(X[300:]), model.hull_distances(X[300:]).argmin(axis=1))


def test_every_member_passes_verify_karch(wine):
    X, y = wine[0], np.array(["a", "b", "c"])[wine[1]]
    for member in ho.KArchEnsemble(4, random_state=0).fit(X, y).estimators_:
        assert ho.verify_karch(member, X, y, 1.5 * X[::30]).ok


def test_ensemble_is_more_accurate_than_single_model():
    X, y = load_digits(return_X_y=True)
    ensemble, single = (
        estimator_class(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:])
        for estimator_class in (ho.KArchEnsemble, ho.KArchClassifier)
    )
    assert ensemble > single + 0.03
