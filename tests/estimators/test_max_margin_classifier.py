import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import lapack
from sklearn.datasets import (
    load_breast_cancer,
    load_iris,
    load_wine,
    make_circles,
    make_classification,
)
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import scale as standardize
from sklearn.svm import SVC, NuSVC

import hullopt as ho
from hullopt.exact.kernel import gram_matrix
from tests.user_hulls import Cone, Hyperdisk, NormBall


def compute_features(K):
    values, vectors = np.linalg.eigh(K)
    return vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_convex_hulls_match_libsvm_hard_margin(wine, kernel):
    X, y = wine
    options = {"kernel": kernel, "coef0": 1, "decision_function_shape": "ovo"}
    model = ho.MaxMarginClassifier(ho.Convex(), **options).fit(X, y)
    svc = SVC(C=1e8, tol=1e-9, **options).fit(X, y)
    assert_allclose(
        model.decision_function(X) / model.margins_, svc.decision_function(X), atol=1e-4
    )
    assert_array_equal(model.support_, np.sort(svc.support_))


def test_binary_attributes_match_svc_sign_and_shape(wine):
    X, y = wine[0], wine[1] == 1
    model = ho.MaxMarginClassifier(ho.Convex()).fit(X, y)
    svc = SVC(C=1e8, kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(model.coef_ / model.margins_, svc.coef_, atol=1e-4)
    assert_allclose(model.intercept_ / model.margins_, svc.intercept_, atol=1e-4)
    assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, atol=1e-12)
    assert not hasattr(ho.MaxMarginClassifier(kernel="rbf").fit(X, y), "coef_")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_reduced_hulls_have_the_direction_of_nu_svm(overlapping, kernel):
    X, y = overlapping
    model = ho.MaxMarginClassifier(ho.Reduced(2 / (0.6 * len(X))), kernel, tol=1e-9).fit(X, y)
    svm = NuSVC(nu=0.6, kernel=kernel, tol=1e-9).fit(X, y)
    assert np.corrcoef(model.decision_function(X), svm.decision_function(X))[0, 1] > 1 - 1e-9


def test_explicit_hull_uses_bisector():
    X, y = np.reshape([3, 4, 10, -1, 0, 1], (-1, 1)), [1, 1, 1, 0, 0, 0]
    model = ho.MaxMarginClassifier(ho.Reduced(0.4)).fit(X, y)
    assert_allclose(model.decision_function([[2.5], [4.8]]), [0, 2.3], atol=1e-12)


@pytest.mark.parametrize("tol", [1e-2, 1e-7])
@pytest.mark.parametrize(
    "hull",
    [ho.Convex(), ho.Flexible(1.3), ho.Flexible(0.4), ho.Reduced(0.05), ho.Bounded(-np.inf, 0.01)],
    ids=repr,
)
def test_smo_certificate_contains_exact_margin(overlapping, hull, tol):
    X, y = overlapping
    model = ho.MaxMarginClassifier(hull, "rbf", gamma=2.0, tol=tol).fit(X, y)
    features = compute_features(rbf_kernel(X, gamma=2.0))
    expected, (certificate,) = (
        ho.max_margin(features[y == 1], features[y == 0], hull),
        model.certificates_,
    )
    assert certificate.method == "pairwise steps"
    assert certificate.lower <= expected.margin <= certificate.upper
    assert certificate.gap <= tol * certificate.upper
    assert_allclose(model.decision_function(X), features @ expected.w - expected.b, atol=tol**0.5)


@pytest.mark.parametrize("hull", [ho.Affine(), ho.Flexible(2), NormBall(0.3), Hyperdisk(), Cone()])
def test_kernel_margin_matches_declarative_model(overlapping, hull):
    X, y = overlapping[0][:40], overlapping[1][:40]
    features = compute_features(rbf_kernel(X, gamma=1.0))
    hulls = (hull, hull if hull.sums_to_one else ho.Convex())
    expected = ho.models.closest_pair(features[y == 0], features[y == 1], hulls)
    model = ho.MaxMarginClassifier(hulls, "rbf", gamma=1.0).fit(X, y)
    assert_allclose(2 * model.margins_, expected.problem.solve("CLARABEL"), rtol=1e-5)


@pytest.mark.parametrize("n", [100, 400])
@pytest.mark.parametrize("hull", [ho.Convex(), "auto"])
def test_linear_gram_matrix_matches_linear_kernel(rng, n, hull):
    y = np.arange(n) % 2
    X = 1e3 * (rng.random((n, 2)) + [1.05, 0] * y[:, None])
    expected = ho.MaxMarginClassifier(hull).fit(X, y).decision_function(X)
    precomputed = ho.MaxMarginClassifier(hull, "precomputed").fit(X @ X.T, y)
    from_callable = ho.MaxMarginClassifier(hull, lambda A, B: A @ B.T).fit(X, y)
    assert_allclose(precomputed.decision_function(X @ X.T), expected, atol=1e-6)
    assert_allclose(from_callable.decision_function(X), expected, atol=1e-6)


def test_float32_gram_matrix_is_accepted(overlapping):
    X, y = overlapping
    K = rbf_kernel(X, gamma=0.1)
    model = ho.MaxMarginClassifier(ho.Reduced(0.02), "precomputed")
    margin = model.fit(K, y).margins_
    assert_allclose(model.fit(K.astype(np.float32), y).margins_, margin, rtol=2e-3)
    assert cross_val_score(model.set_params(hull="auto"), K, y).mean() > 0.7


def test_rbf_is_accurate_for_large_exponents(overlapping):
    X, y = overlapping
    model = ho.MaxMarginClassifier(ho.Convex(), "rbf", gamma=1.0).fit(1e6 * X, y)
    assert_allclose(2 * model.margins_, np.sqrt(2 / 150), rtol=1e-3)  # the rows are orthonormal


def test_indefinite_kernel_error_names_kernel(overlapping):
    def tanh(A, B):
        return np.tanh(A @ B.T)

    with pytest.raises(ho.InputError, match=r"kernel tanh is not positive semidefinite.*-\d"):
        ho.MaxMarginClassifier(kernel=tanh).fit(*overlapping)


def test_cache_size_does_not_change_margin(overlapping, monkeypatch):
    model = ho.MaxMarginClassifier(ho.Reduced(0.02), "rbf", tol=1e-6)
    margin = model.fit(*overlapping).margins_
    monkeypatch.setattr(gram_matrix, "_MAX_CACHE_ENTRIES", 1)
    monkeypatch.setattr(gram_matrix, "_MIN_CACHED_ROWS", 100)
    assert_allclose(model.fit(*overlapping).margins_, margin, rtol=1e-6)
    assert model.certificates_[0].method == "pairwise steps"


def test_user_hull_above_gram_limit_raises(rng):
    with pytest.raises(ho.InputError, match="limit of 8192"):
        ho.MaxMarginClassifier(NormBall(), "rbf").fit(rng.random((9000, 2)), np.arange(9000) % 2)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_auto_reports_hulls_that_reproduce_margin(rng, kernel):
    y = np.arange(2000) % 10 == 0
    X = rng.standard_normal((2000, 3)) + 1.5 * y[:, None]
    model = ho.MaxMarginClassifier(kernel=kernel).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.94
    refitted = ho.MaxMarginClassifier(model.hulls_[0], kernel).fit(X[:1000], y[:1000])
    assert isinstance(model.hulls_[0][0], ho.Reduced)
    assert_allclose(refitted.margins_, model.margins_, rtol=1e-3)


def test_raw_breast_cancer_is_separated():
    X, y = load_breast_cancer(return_X_y=True)
    model = ho.MaxMarginClassifier(ho.Convex()).fit(X, y)
    assert model.score(X, y) == 1
    assert_allclose(2 * model.margins_, 8.274273685e-5, rtol=1e-8)


def test_equal_means_error_suggests_kernel():
    X, y = make_circles(40, factor=0.5, shuffle=False)
    with pytest.raises(ho.NotSeparableError, match=r"same mean.*kernel"):
        ho.MaxMarginClassifier().fit(X, y)
    assert ho.MaxMarginClassifier(kernel="rbf").fit(X, y).score(X, y) == 1


def test_intersection_error_names_classes(overlapping):
    iris = load_iris()
    with pytest.raises(ho.NotSeparableError, match=r"'versicolor' and 'virginica'.*Reduced"):
        ho.MaxMarginClassifier(ho.Convex()).fit(iris.data, iris.target_names[iris.target])
    X, y = overlapping
    X[1] = X[0]
    with pytest.raises(ho.NotSeparableError, match="classes 0 and 1"):
        ho.MaxMarginClassifier(ho.Convex(), "rbf").fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e-12, 0), (1e12, 0), (1, 1e7)])
def test_predictions_are_invariant_to_scale_and_shift(overlapping, kernel, scale, shift):
    X, y = overlapping
    model = ho.MaxMarginClassifier(kernel=kernel)
    expected = model.fit(X, y).predict(X)
    assert_array_equal(model.fit(scale * X + shift, y).predict(scale * X + shift), expected)


def test_grid_search_sets_nested_hull_parameter(overlapping):
    model = ho.MaxMarginClassifier(ho.Flexible())
    search = GridSearchCV(model, {"hull__factor": [0.05, 0.1]}, cv=3).fit(*overlapping)
    assert search.best_estimator_.hulls_[0][0].factor == search.best_params_["hull__factor"]
    assert search.best_score_ > 0.75


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_auto_is_as_accurate_as_svc_and_better_on_small_classes(kernel):
    scores = []
    for seed in range(8):
        X, y = make_classification(
            2400, 8, n_informative=5, weights=[0.85 if seed % 2 else 0.5], random_state=seed
        )
        X = standardize(X)
        models = ho.MaxMarginClassifier(kernel=kernel), SVC(kernel=kernel)
        predictions = [model.fit(X[:400], y[:400]).predict(X[400:]) for model in models]
        scores.append(
            [(np.mean(p == y[400:]), balanced_accuracy_score(y[400:], p)) for p in predictions]
        )
    differences = np.array(scores)[:, 0] - np.array(scores)[:, 1]
    assert differences[:, 0].mean() > -0.005
    assert differences[1::2, 1].mean() > 0.02


@pytest.mark.parametrize(("n", "d"), [(300, 20), (9000, 60)])
def test_linear_auto_is_certified_closest_pair_and_matches_libsvm(rng, n, d):
    y = np.arange(n) % 3 == 0
    X = standardize(rng.standard_normal((n, d)) + 3 / np.sqrt(d) * y[:, None])
    model = ho.MaxMarginClassifier().fit(X, y)
    expected, (certificate,) = ho.max_margin(X[~y], X[y], model.hulls_[0]), model.certificates_
    assert certificate.lower <= expected.margin <= certificate.upper
    assert certificate.gap < 1e-11
    assert_allclose(model.coef_[0], -expected.w, atol=1e-8)
    if n < 1000:
        class_weight = dict(enumerate((n / 2 / np.bincount(y)) ** (1 / 4)))
        svc = SVC(C=0.5, kernel="linear", class_weight=class_weight, tol=1e-8).fit(X, y)
        distances = svc.decision_function(X) / np.linalg.norm(svc.coef_)
        assert_allclose(model.decision_function(X), distances, atol=0.02)


def test_kernel_auto_from_subsample_matches_cold_start(rng, monkeypatch):
    y = np.arange(600) % 4 == 0
    X = rng.standard_normal((600, 3)) + y[:, None]
    model = ho.MaxMarginClassifier(kernel="rbf")
    expected = model.fit(X, y).decision_function(X)
    monkeypatch.setattr("hullopt.exact.kernel.closest_pair._MIN_ROWS_FOR_SUBSAMPLE", 1)
    assert_allclose(model.fit(X, y).decision_function(X), expected, atol=0.02 * expected.std())


def test_auto_is_accurate_on_unscaled_columns():
    for X, y in load_wine(return_X_y=True), load_breast_cancer(return_X_y=True):
        assert cross_val_score(ho.MaxMarginClassifier(), X, y).mean() > 0.94


@pytest.mark.parametrize("width", [1e3, 1e7, 1e11])
def test_auto_uses_narrow_column_beside_wide_column(rng, width):
    y = np.arange(400) % 2
    X = rng.standard_normal((400, 2)) * [width, 1] + [0, 3] * y[:, None]
    assert ho.MaxMarginClassifier().fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("width", [1e3, 1e6, 1e12])
@pytest.mark.parametrize("row_count", [12, 24])
def test_auto_uses_narrow_column_on_few_rows(rng, row_count, width):
    y = np.arange(row_count) % 2
    X = rng.uniform(0, 4, (row_count, 2)) * [width, 1] + [0, 8] * y[:, None]
    assert ho.MaxMarginClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("outlier", "dtype"), [(1e7, np.float32), (1e15, float)])
def test_distant_row_does_not_change_margin(outlier, dtype):
    X, y = np.array([[0], [1], [outlier], [-2], [-3]], dtype), [1, 1, 1, 0, 0]
    for hull in "auto", ho.Convex():
        model = ho.MaxMarginClassifier(hull).fit(X, y)
        assert model.score(X, y) == 1
        assert_allclose(model.margins_, 1)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("outlier", [1e3, 1e7])
def test_distant_row_does_not_lower_accuracy(overlapping, kernel, outlier):
    X, y = overlapping
    model = ho.MaxMarginClassifier(kernel=kernel, gamma=0.25)
    expected = model.fit(X, y).score(X, y)
    model.fit(np.vstack([X, np.full(4, outlier)]), np.append(y, 1))
    assert model.score(X, y) > expected - 0.02


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_polynomial_kernel_separates_points_on_a_line(scale):
    X, y = scale * np.reshape([1, 2, 3, 4, 5, 10], (-1, 1)), [0, 0, 0, 1, 1, 1]
    assert ho.MaxMarginClassifier(kernel="poly").fit(X, y).score(X, y) == 1


def test_tiny_data_with_fixed_gamma_raises(overlapping):
    with pytest.raises(ho.InputError, match="below 1e-150"):
        ho.MaxMarginClassifier(kernel="rbf", gamma=1).fit(1e-200 * overlapping[0], overlapping[1])


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", rbf_kernel])
def test_indistinguishable_classes_tie(kernel):
    model = ho.MaxMarginClassifier(kernel=kernel).fit([[0], [0], [5], [6]], list("abcc"))
    assert model.predict([[5.5], [0]]).tolist() == ["c", "a"]
    votes = model.decision_function([[5.5], [0]])
    assert_allclose(votes[:, 0], votes[:, 1])
    assert model.margins_[0] == model.certificates_[0].lower == 0
    model.fit([[1], [2], [2], [1]], list("aabb"))
    assert not model.decision_function([[1], [3]]).any()


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_small_class_inside_large_class_predicts_large_class(rng, kernel):
    y = np.arange(500) % 20 == 0
    X = rng.standard_normal((500, 2))
    model = ho.MaxMarginClassifier(kernel=kernel).fit(X, y)
    assert model.certificates_[0].lower > 0
    assert model.score(X, y) >= 0.94


def test_model_size_is_proportional_to_pair_count(rng):
    def measure_bytes_per_pair(class_count):
        model = ho.MaxMarginClassifier(ho.Convex())
        model.fit(rng.random((class_count, 2)), np.arange(class_count))
        return len(pickle.dumps(model)) / len(model.margins_)

    assert measure_bytes_per_pair(30) < 1.05 * measure_bytes_per_pair(10)


def test_failed_refit_keeps_previous_model():
    model = ho.MaxMarginClassifier(ho.Convex()).fit([[0], [1]], ["cat", "dog"])
    with pytest.raises(ho.NotSeparableError):
        model.fit([[0, 0], [2, 0], [1, 0]], ["x", "x", "y"])
    assert model.predict([[-1], [2]]).tolist() == ["cat", "dog"]


def test_set_params_after_fit_changes_only_decision_function_shape(wine):
    X, y = wine
    model = ho.MaxMarginClassifier(ho.Flexible(0.5), "poly").fit(X, y)
    expected = model.decision_function(X)
    model.set_params(hull__factor=2, kernel="linear", gamma=9, degree=1, coef0=4, tol=0.5)
    assert_array_equal(model.decision_function(X), expected)
    assert model.hulls_[0][0].factor == 0.5
    assert model.set_params(decision_function_shape="ovo").decision_function(X).min() < -1 / 3


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Flexible(0.5), ho.Reduced(0.1)], ids=repr)
def test_small_rbf_fit_factors_gram_matrix_once(overlapping, hull, monkeypatch):
    factor = Mock(wraps=lapack.dpstrf)
    monkeypatch.setattr(lapack, "dpstrf", factor)
    ho.MaxMarginClassifier(hull, "rbf", 2.0).fit(overlapping[0][:100], overlapping[1][:100])
    assert factor.call_count == 1
