import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import hullopt as ho
from hullopt.estimators import kernels


@pytest.mark.parametrize("shift", [2e3, 5e4])
@pytest.mark.parametrize("hull", ["auto", ho.Convex()], ids=repr)
def test_rbf_kernel_of_shifted_data_is_accepted(hull, shift):
    X, y = shift + np.arange(12)[:, None] / 10, np.arange(12) >= 6
    K = rbf_kernel(X)
    assert ho.MaxMarginClassifier(hull, rbf_kernel).fit(X, y).score(X, y) == 1
    model = ho.MaxMarginClassifier(hull, "precomputed").fit(K, y)
    assert model.score(K, y) == 1
    exact = ho.MaxMarginClassifier(model.hulls_[0], "rbf", 1.0).fit(X, y)
    assert model.certificates_[0].lower <= exact.margins_[0] <= model.certificates_[0].upper
    assert ho.SVDD(kernel=rbf_kernel).fit(X).certificate_.lower > 0
    assert ho.NearestHullClassifier(kernel=rbf_kernel).fit(X, y).score(X, y) == 1


def test_rounded_rank_one_matrix_is_accepted():
    x, y = np.arange(1, 5) / 3, [0, 0, 1, 1]
    K = np.outer(x, x).round(12)
    assert ho.MaxMarginClassifier(kernel="precomputed").fit(K, y).score(K, y) == 1


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize(
    "kernel",
    [rbf_kernel, polynomial_kernel, lambda X: X @ X.T / 100],
    ids=["rbf", "poly", "linear"],
)
def test_six_decimals_widen_certificate_to_contain_exact_margin(rng, n, kernel):
    y = np.arange(n) % 2
    K = kernel(rng.standard_normal((n, 2)) + 1.5 * y[:, None])
    model = ho.MaxMarginClassifier(kernel="precomputed").fit(K.round(6), y)
    expected = ho.MaxMarginClassifier(kernel="precomputed").fit(K, y)
    assert np.mean(model.predict(K) == expected.predict(K)) > 0.97
    exact = ho.MaxMarginClassifier(model.hulls_[0], "precomputed", tol=1e-8).fit(K, y)
    assert 0 < model.certificates_[0].lower <= exact.margins_[0] <= model.certificates_[0].upper


def test_gram_matrix_of_uncentered_compositions_matches_linear_kernel(rng):
    """The columns are percentages with very different spreads, whose sum is nearly constant."""
    y = np.arange(210) % 3
    spreads = np.array([0.003, 0.8, 1.4, 0.5, 0.8, 0.6, 1.4, 0.5, 0.1])
    X = spreads * (rng.standard_normal((210, 9)) + 0.5 * rng.standard_normal((3, 9))[y])
    X += [1.5, 13, 3, 1.4, 0, 0.5, 9, 0.2, 0.1]
    X[:, 4] = 100 - X[:, 1:].sum(axis=1) + X[:, 4] + 0.05 * rng.standard_normal(210)
    model = ho.MaxMarginClassifier(kernel="precomputed").fit(X @ X.T, y)
    expected = ho.MaxMarginClassifier().fit(X, y)
    assert_allclose(model.margins_, expected.margins_, rtol=1e-3)
    assert (model.predict(X @ X.T) == expected.predict(X)).all()


@pytest.fixture
def unsampled_rows(monkeypatch):
    """Return two rows of 300 that are outside the sample on which a kernel is first checked."""
    monkeypatch.setattr(kernels, "_MAX_SAMPLE_SIZE", 100)
    return np.random.default_rng(0).permutation(300)[-2:]


@pytest.mark.parametrize("is_callable", [False, True])
@pytest.mark.parametrize("entry", [1.5, -1.5])
def test_indefinite_minor_outside_sample_raises(unsampled_rows, is_callable, entry):
    K, (i, j) = np.eye(300), unsampled_rows
    K[i, j] = K[j, i] = entry

    def look_up(first, second):
        return K[np.ix_(first[:, 0].astype(int), second[:, 0].astype(int))]

    X, kernel = (np.arange(300)[:, None], look_up) if is_callable else (K, "precomputed")
    for estimator in ho.MaxMarginClassifier(kernel=kernel), ho.SVDD(kernel=kernel):
        with pytest.raises(ho.InputError, match=r"not positive semidefinite.*-0\.[45]"):
            estimator.fit(X, np.arange(300) % 2)


def test_asymmetric_entry_outside_sample_raises(unsampled_rows):
    K = np.eye(300)
    K[*unsampled_rows] = 0.1
    with pytest.raises(ho.InputError, match="not symmetric"):
        ho.MaxMarginClassifier(kernel="precomputed").fit(K, np.arange(300) % 2)


def test_small_integer_matrix_is_not_mistaken_for_rounded():
    with pytest.raises(ho.InputError, match="not positive semidefinite"):
        ho.MaxMarginClassifier(kernel="precomputed").fit([[1, 2], [2, 1]], [0, 1])
