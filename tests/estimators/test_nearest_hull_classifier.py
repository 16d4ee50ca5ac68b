from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import lapack
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier

import hullopt as ho
from hullopt.exact.kernel import projection, quadratic_program
from hullopt.exact.preprocessing import point_set
from tests.user_hulls import Cone, NormBall

HULLS = [ho.Convex(), ho.Affine(), ho.Flexible(1.5), ho.Reduced(0.4), NormBall(), Cone()]


def compute_reference_distances(queries, X, y, hull, k):
    def solve_model(query, points):
        neighbors = np.argsort(np.linalg.norm(points - query, axis=1))[:k]
        return ho.models.projection(query, points[neighbors], hull).problem.solve("CLARABEL")

    return [[solve_model(query, X[y == label]) for label in np.unique(y)] for query in queries]


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("hull", HULLS, ids=repr)
def test_distances_match_the_declarative_model(rng, hull, kernel, k):
    rows, y = rng.standard_normal((23, 12)), np.arange(20) % 2
    K = rbf_kernel(rows, gamma=0.05)
    features = rows if kernel == "linear" else np.linalg.cholesky(K)
    inputs = K[:, :20] if kernel == "precomputed" else rows
    model = ho.NearestHullClassifier(hull, kernel, k, gamma=0.05).fit(inputs[:20], y)
    expected = compute_reference_distances(features[20:], features[:20], y, hull, k)
    assert_allclose(model.hull_distances(inputs[20:]), expected, atol=1e-5)


def test_smo_distances_match_factored_distances(overlapping, monkeypatch):
    X, y = overlapping
    model = ho.NearestHullClassifier(kernel="rbf", tol=1e-5)
    queries = np.vstack([X[:2], X[:5] + 0.3])
    factored = model.fit(X, y).hull_distances(queries)
    monkeypatch.setattr(projection, "_MAX_ROWS_TO_PREFER_FACTORING", 10)
    assert_allclose(model.fit(X, y).hull_distances(queries), factored, rtol=2e-5)


def test_one_neighbor_matches_nearest_neighbor_classifier(overlapping, rng):
    queries = rng.standard_normal((200, 4))
    model = ho.NearestHullClassifier(n_neighbors=1).fit(overlapping[0] + 1e9, overlapping[1])
    assert_array_equal(
        model.predict(queries + 1e9), KNeighborsClassifier(1).fit(*overlapping).predict(queries)
    )


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")])
def test_ties_are_broken_by_nearest_row_then_mean_distance(kernel, names):
    X, y = np.reshape([0, 4, 5, 2, 4, 9], (-1, 1)), np.repeat(names, 3)
    model = ho.NearestHullClassifier(kernel=kernel, degree=1).fit(X, y)
    assert not model.hull_distances([[2.5], [4.8], [4]]).any()
    assert model.predict([[2.5], [4.8]]).tolist() == [names[1], names[0]]
    X[-1] = 30
    assert model.fit(X, y).predict([[4]]) == names[0]


def test_precomputed_kernel_requires_constant_diagonal(overlapping):
    X, y = overlapping
    with pytest.raises(ho.InputError, match="callable"):
        ho.NearestHullClassifier(kernel="precomputed").fit(X @ X.T, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_affine_hulls_are_factored_only_in_fit(rng, kernel, monkeypatch):
    spans, factors = Mock(wraps=point_set.compute_affine_span), Mock(wraps=lapack.dpstrf)
    monkeypatch.setattr(point_set, "compute_affine_span", spans)
    monkeypatch.setattr(lapack, "dpstrf", factors)
    model = ho.NearestHullClassifier(ho.Affine(), kernel).fit(rng.random((20, 30)), [0, 1] * 10)
    expected = (2, 0) if kernel == "linear" else (0, 2)
    assert (spans.call_count, factors.call_count) == expected
    for query_count in 1, 1200:
        model.predict(rng.random((query_count, 30)))
    assert (spans.call_count, factors.call_count) == expected


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_affine_hulls_with_polynomial_kernel_predict_iris(degree):
    X, y = load_iris(return_X_y=True)
    model = ho.NearestHullClassifier(ho.Affine(), "poly", degree=degree).fit(X, y)
    assert model.score(X, y) == 1
    assert not model.hull_distances(X)[np.arange(len(y)), y].any()
    assert model.score(X + 0.01, y) > 0.9


@pytest.mark.parametrize("k", [None, 5])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_tiny_data_gives_same_labels(overlapping, rng, kernel, k):
    (X, y), queries = overlapping, rng.standard_normal((40, 4))
    model = ho.NearestHullClassifier(kernel=kernel, n_neighbors=k)
    expected = model.fit(X, y).predict(queries)
    assert_array_equal(model.fit(1e-200 * X, y).predict(1e-200 * queries), expected)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_set_params_after_fit_changes_nothing(wine, kernel):
    X, y = wine
    model = ho.NearestHullClassifier(ho.Flexible(0.5), kernel, 6).fit(X, y)
    expected = model.decision_function(1.1 * X)
    model.set_params(hull__factor=2, kernel="poly", n_neighbors=2, gamma=9, tol=0.5)
    assert_array_equal(model.decision_function(1.1 * X), expected)


def test_certification_error_names_row_of_x(overlapping, monkeypatch):
    X, _ = overlapping
    monkeypatch.setattr(projection, "_MAX_ROWS_TO_PREFER_FACTORING", 10)
    monkeypatch.setattr(quadratic_program.GramSolution, "is_converged", lambda *_: False)
    model = ho.NearestHullClassifier(kernel="rbf").fit(np.vstack([X[:20]] * 2), np.arange(40) < 20)
    for hull in model._classes:
        hull.block_size = 4
    with pytest.raises(ho.CertificationError, match=r"row 6: .*could only be bounded"):
        model.predict(np.vstack([X[:6], X[30]]))
