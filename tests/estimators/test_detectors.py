import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.ensemble import IsolationForest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import hullopt as ho
from hullopt.exact.algorithms import leave_one_out
from tests.user_hulls import NormBall

DETECTORS = [
    ho.HullNoveltyDetector(),
    ho.SVDD(),
    ho.SVDD(kernel="rbf"),
    ho.SVDD(kernel="poly"),
    ho.EllipsoidDetector(),
]
parametrize_detectors = pytest.mark.parametrize("detector", DETECTORS, ids=repr)
DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(2, shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.3,
}


def compute_flagged_fraction(detector, X, train_count):
    """Fit to the first rows of `X`, and return the fraction of the others that is flagged."""
    return np.mean(clone(detector).fit(X[:train_count]).predict(X[train_count:]) == -1)


def assert_calibrated(fractions):
    """One fit on 80 rows has a standard error of 0.035, even with exact leave-one-out distances."""
    assert 0.05 < np.mean(fractions) < 0.16
    assert np.count_nonzero(np.clip(fractions, 0.03, 0.2) != fractions) <= 2


@parametrize_detectors
@pytest.mark.parametrize(("n", "d"), [(80, 5), (80, 25), (80, 70), (300, 30), (50, 100)])
def test_default_flags_tenth_of_new_rows(rng, detector, n, d):
    samples = [sample(rng, (n + 300, d)) for sample in 2 * list(DISTRIBUTIONS.values())]
    assert_calibrated([compute_flagged_fraction(detector, X, n) for X in samples])


@parametrize_detectors
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_default_flags_tenth_of_new_real_rows(rng, detector, load):
    X = load().data
    counts = (80, 80, 150, 250, 250)
    assert_calibrated(
        [compute_flagged_fraction(detector, rng.permutation(X)[:550], n) for n in counts]
    )


@parametrize_detectors
@pytest.mark.parametrize("d", [1, 10])
@pytest.mark.parametrize("contamination", [0.05, 0.2])
def test_flagged_fraction_follows_contamination(rng, detector, d, contamination):
    detector = clone(detector).set_params(contamination=contamination)
    fraction = compute_flagged_fraction(detector, rng.exponential(size=(1200, d)), 600)
    assert fraction == pytest.approx(contamination, abs=3 * np.sqrt(2 * contamination / 600))


@pytest.mark.parametrize(("n", "d", "density"), [(80, 25, 0.03), (80, 60, 0.01), (300, 60, 0.01)])
def test_ellipsoid_is_calibrated_on_sparse_binary_columns(rng, n, d, density):
    samples = rng.random((12, n + 500, d)) < density
    assert_calibrated([compute_flagged_fraction(ho.EllipsoidDetector(), X, n) for X in samples])


@parametrize_detectors
def test_oversampled_rows_are_held_out(rng, detector):
    samples = rng.standard_normal((4, 400, 30))
    counts = np.append(rng.integers(1, 20, 100), np.ones(300, int))
    oversampled = np.repeat(samples, counts, axis=1)
    assert_calibrated([compute_flagged_fraction(detector, X, len(X) - 300) for X in oversampled])


def test_svdd_breaks_ties_between_cube_vertices(rng):
    samples = rng.random((6, 1000, 5)) < 0.35
    assert_calibrated([compute_flagged_fraction(ho.SVDD(), X, 300) for X in samples])


def test_precomputed_and_callable_kernels_give_same_threshold(rng):
    X = rng.standard_normal((150, 20))
    expected = ho.SVDD(kernel="rbf", gamma=1 / 20).fit(X).offset_
    assert ho.SVDD(kernel=rbf_kernel).fit(X).offset_ == pytest.approx(expected, 1e-4)
    precomputed = ho.SVDD(kernel="precomputed").fit(rbf_kernel(X).round(6))
    assert precomputed.offset_ == pytest.approx(expected, 1e-4)


def test_svdd_is_calibrated_if_support_exceeds_block_size(rng, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_MAX_BLOCK_SIZE", 100)
    samples = rng.standard_normal((4, 1000, 10))
    detector = ho.SVDD(kernel="rbf", gamma=0.4)
    assert_calibrated([compute_flagged_fraction(detector, X, 400) for X in samples])


def test_ellipsoid_leave_one_out_matches_refits(rng):
    X = rng.standard_normal((40, 6))
    ellipsoid = ho.enclosing_ellipsoid(X)
    images = (X - ellipsoid.center) @ ellipsoid.transform
    refits = [ho.enclosing_ellipsoid(np.delete(X, i, axis=0)) for i in range(len(X))]
    expected = [
        np.linalg.norm((x - refit.center) @ refit.transform)
        for x, refit in zip(X, refits, strict=True)
    ]
    estimates = leave_one_out.estimate_ellipsoid_distances(images, ellipsoid.weights)
    assert_allclose(estimates, expected, rtol=0.06)


@parametrize_detectors
def test_without_novelty_flags_tenth_of_training_rows(rng, detector):
    X = rng.standard_normal((200, 2))
    X[:5] += 9
    labels = clone(detector).set_params(novelty=False).fit_predict(X)
    assert np.count_nonzero(labels == -1) == 20
    assert (labels[:5] == -1).all()


@parametrize_detectors
@pytest.mark.parametrize(("n", "d"), [(100, 100), (100, 1000), (300, 30)])
def test_without_novelty_flags_tenth_of_wide_training_rows(rng, detector, n, d):
    labels = clone(detector).set_params(novelty=False).fit_predict(rng.standard_normal((n, d)))
    assert np.mean(labels == -1) == pytest.approx(0.1, abs=0.025)


@parametrize_detectors
def test_fit_predict_requires_novelty_false(detector):
    with pytest.raises(AttributeError, match="fit_predict") as raised:
        detector.fit_predict([[0], [1]])
    assert "novelty=False" in str(raised.value.__cause__)


@parametrize_detectors
@pytest.mark.parametrize("novelty", [True, False])
@pytest.mark.parametrize(
    "distances", [[30], [1e6], [1e150], [1e3] * 6, [1e2, 1e9, 1e40, 1e150]], ids=str
)
def test_distant_training_rows_hide_no_outlier(rng, detector, novelty, distances):
    distant_rows = np.outer(distances, [1, 0])
    X = np.vstack([distant_rows, rng.standard_normal((200, 2))])
    model = clone(detector).set_params(novelty=novelty).fit(X)
    assert (model.predict(np.vstack([distant_rows, [[7, 0], [-7, 0], [1e4, 0]]])) == -1).all()
    assert 0.03 < np.mean(model.predict(rng.standard_normal((500, 2))) == -1) < 0.2


@parametrize_detectors
@pytest.mark.parametrize(("n", "d"), [(8, 2), (50, 100)])
def test_distant_row_in_small_training_set_hides_no_outlier(rng, detector, n, d):
    X = rng.standard_normal((n, d))
    X[3, 0] = 1e6
    queries = np.outer([0, 100, 1e4], np.eye(d)[0])
    assert clone(detector).fit(X).predict(queries).tolist() == [1, -1, -1]


def test_svdd_support_indexes_all_training_rows(rng):
    X = np.vstack([[1e6, 0], rng.standard_normal((100, 2))])
    detector = ho.SVDD().fit(X)
    assert_allclose(detector.dual_coef_ @ X[detector.support_], detector.center_)
    assert_allclose(detector.center_, ho.enclosing_ball(X[1:], 0.1).center)


@parametrize_detectors
@pytest.mark.parametrize("scale", [1e-200, 1e140])
def test_labels_do_not_depend_on_scale(detector, scale):
    X, y = load_iris(return_X_y=True)
    for model in (clone(detector), ho.PerClassClassifier(detector)):
        expected = model.fit(X, y).predict(X)
        assert_array_equal(model.fit(X * scale, y).predict(X * scale), expected)


@parametrize_detectors
def test_huge_query_on_tiny_data_is_flagged(rng, detector):
    model = clone(detector).fit(1e-200 * rng.standard_normal((50, 3)))
    assert model.predict([[1e150, -1e150, 0], [0, 0, 0]]).tolist() == [-1, 1]


@parametrize_detectors
@pytest.mark.parametrize("n", [2, 30])
def test_equal_training_rows_accept_only_that_row(detector, n):
    model = clone(detector).fit(np.tile([1.0, 2.0], (n, 1)))
    assert model.predict([[1, 2], [1, 2.1]]).tolist() == [1, -1]


@pytest.mark.parametrize(
    "detector", [ho.SVDD(0), ho.SVDD(0, kernel="rbf"), ho.EllipsoidDetector(0)], ids=repr
)
def test_zero_contamination_flags_no_training_row(rng, detector):
    X = rng.standard_normal((80, 3))
    X[0] *= 100
    detector.fit(X)
    assert all(detector.predict([row]) == 1 for row in X)


def test_convex_hull_flags_no_row_inside(rng):
    X, X_new = rng.standard_normal((2, 400, 2))
    detector = ho.HullNoveltyDetector(ho.Convex()).fit(X)
    assert_array_equal(detector.predict(X_new) == 1, ho.contains(X_new, X))
    assert_allclose(detector.score_samples(X_new), -ho.distance(X_new, X))


def test_hull_detector_accepts_user_hull(rng):
    detector = ho.HullNoveltyDetector(NormBall(0.5)).fit(rng.standard_normal((20, 2)))
    assert detector.predict([[0, 0], [9, 9]]).tolist() == [1, -1]


@pytest.mark.parametrize("hull", ["auto", ho.Convex(), ho.Flexible(1.2)], ids=repr)
def test_project_returns_weights_on_training_rows(rng, hull):
    X, queries = rng.standard_normal((60, 3)), 3 * rng.standard_normal((7, 3))
    X[4] = 1e3
    detector = ho.HullNoveltyDetector(hull).fit(X)
    projection = detector.project(queries)
    assert_allclose(projection.weights @ X, projection.nearest, atol=1e-9)
    assert_allclose(projection.weights.sum(axis=1), 1)
    assert_allclose(projection.distance, -detector.score_samples(queries))


def test_project_refuses_different_column_names(rng):
    table = pd.DataFrame(rng.standard_normal((20, 2)), columns=["a", "b"])
    with pytest.raises(ho.InputError, match="order"):
        ho.HullNoveltyDetector().fit(table).project(table[["b", "a"]])


def test_rbf_svdd_matches_one_class_svm(rng):
    X, X_new = rng.standard_normal((2, 500, 3))
    svdd = ho.SVDD(0.2, kernel="rbf", tol=1e-10).fit(X)
    svm = OneClassSVM(nu=0.2, tol=1e-9).fit(X)
    decisions = (svdd.radius_**2 - svdd.score_samples(X_new) ** 2) / 2
    assert_allclose(decisions, svm.decision_function(X_new) / (0.2 * 500), atol=1e-6)


@pytest.mark.parametrize("contamination", [0, 0.1])
def test_svdd_with_linear_callable_matches_enclosing_ball(rng, contamination):
    X = rng.standard_normal((95, 3))
    svdd = ho.SVDD(contamination, kernel=lambda A, B: A @ B.T).fit(X)
    ball = ho.enclosing_ball(X, contamination)
    assert svdd.certificate_.lower <= ball.certificate.upper
    assert svdd.certificate_.upper >= ball.certificate.lower
    assert_allclose(svdd.dual_coef_ @ X[svdd.support_], ball.center, atol=1e-3)


@pytest.mark.parametrize("kernel", [rbf_kernel, "precomputed"])
def test_svdd_accepts_rounding_of_kernel_on_shifted_data(kernel):
    X = 2000 + np.arange(12)[:, None] / 10
    queries = np.array([[2000.5], [2005]])
    rows, queries = (X, queries) if callable(kernel) else (rbf_kernel(X), rbf_kernel(queries, X))
    assert ho.SVDD(kernel=kernel).fit(rows).predict(queries).tolist() == [1, -1]


def test_ellipsoid_excludes_cluster_of_outliers(rng):
    X = rng.standard_normal((200, 3)) * [1, 1e-6, 1e6]
    X[:15] = X[:15] / 10 + [8, 0, 0]
    labels = ho.EllipsoidDetector(novelty=False).fit_predict(X)
    assert (labels[:15] == -1).all()
    assert (labels == -1).sum() == 20


def test_ellipsoid_with_zero_contamination_matches_enclosing_ellipsoid(rng):
    X = rng.standard_normal((60, 3))
    expected = ho.enclosing_ellipsoid(X).shape
    assert_allclose(ho.EllipsoidDetector(0).fit(X).shape_, expected, atol=1e-6)


@pytest.mark.parametrize(("n", "d", "rank"), [(100, 4, 4), (100, 4, 2), (10, 20, 20)])
def test_ellipsoid_shape_reproduces_scores(rng, n, d, rank):
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    detector, queries = ho.EllipsoidDetector().fit(X), rng.standard_normal((5, d))
    offsets = queries - detector.center_
    expected = -np.sqrt(np.vecdot(offsets @ detector.shape_, offsets))
    assert_allclose(detector.score_samples(queries), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("outlier_count", [0, 10])
def test_flat_ellipsoid_flags_rows_outside_subspace(rng, dtype, outlier_count):
    plane = np.linalg.qr(rng.standard_normal((3, 2))).Q.T
    (normal,) = null_space(plane).T
    X = rng.standard_normal((100, 2)) @ plane
    X[:outlier_count] += 5 * normal
    detector = ho.EllipsoidDetector().fit(X.astype(dtype))
    assert detector.predict([0.1 * plane[0], 1e-2 * normal]).tolist() == [1, -1]


def test_ellipsoid_keeps_narrow_float64_column_beside_float32_column(rng):
    wide, narrow = rng.standard_normal(200).astype(np.float32), 1 + 1e-9 * rng.standard_normal(200)
    detector = ho.EllipsoidDetector().fit(pd.DataFrame({"wide": wide, "narrow": narrow}))
    queries = pd.DataFrame({"wide": [0, 0], "narrow": [1, 1 + 1e-8]})
    assert detector.predict(queries).tolist() == [1, -1]


@pytest.mark.parametrize("novelty", [True, False])
def test_ellipsoid_of_wide_data_stays_in_row_span(rng, novelty):
    X = rng.standard_normal((40, 30_000))
    detector = ho.EllipsoidDetector(novelty=novelty).fit(X)
    assert detector.predict([detector.center_, X[0] + 1]).tolist() == [1, -1]
    with pytest.raises(ho.InputError, match="n_features=30000"):
        _ = detector.shape_


@pytest.mark.parametrize(
    "detector",
    [
        None,
        ho.EllipsoidDetector(),
        ho.HullNoveltyDetector(),
        IsolationForest(random_state=0),
        make_pipeline(StandardScaler(), ho.SVDD()),
        make_pipeline(StandardScaler(), make_pipeline(ho.EllipsoidDetector())),
    ],
    ids=lambda detector: type(detector).__name__,
)
def test_per_class_classifier_separates_wine_classes(wine, detector):
    X, y = wine[0][:, [0, 6, 9, 12]], wine[1]
    assert ho.PerClassClassifier(detector).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85


def test_per_class_classifier_passes_column_precision_to_detectors(rng):
    X = (rng.standard_normal((80, 2)) @ rng.standard_normal((2, 3))).astype(np.float32)
    classifier = ho.PerClassClassifier(ho.EllipsoidDetector()).fit(X, np.arange(80) % 2)
    expected = ho.EllipsoidDetector().fit(X[::2]).score_samples(X)
    assert_array_equal(classifier.detectors_[0].score_samples(X), expected)
