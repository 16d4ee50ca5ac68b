"""Sample and class weights, against repeated rows and libsvm."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from sklearn.utils.class_weight import compute_sample_weight

import hullopt as ho
from hullopt.estimators.training_rows import TrainingRows, merge_equal_rows
from hullopt.exact.operations.separation.class_pair import EuclideanClassPair
from hullopt.tables import Table
from tests.user_hulls import CappedSimplex, WeightedCappedSimplex

DETECTORS = [ho.HullNoveltyDetector(), ho.SVDD(), ho.SVDD(kernel="rbf"), ho.EllipsoidDetector()]
ESTIMATORS = [
    *(ho.MaxMarginClassifier(kernel=kernel) for kernel in ("linear", "rbf", "poly", "precomputed")),
    ho.MaxMarginClassifier(class_weight="balanced"),
    ho.MaxMarginClassifier(ho.Reduced(0.03)),
    ho.MaxMarginClassifier(ho.Flexible(0.2), "rbf", tol=1e-9),
    ho.MaxMarginClassifier(CappedSimplex(0.7)),
    ho.MaxMarginClassifier(WeightedCappedSimplex(0.7), "rbf", tol=1e-9),
    ho.MaxMarginClassifier(ho.KLBall(0.05)),
    ho.MaxMarginClassifier(ho.Dilated(CappedSimplex(0.7), 0.01), "rbf"),
    ho.NearestHullClassifier(),
    ho.NearestHullClassifier(ho.Dilated(ho.Reduced(0.3), 0.1), n_neighbors=6),
    ho.NearestHullClassifier(ho.Affine(), n_neighbors=3),
    ho.NearestHullClassifier(ho.Flexible(0.5), n_neighbors=7),
    ho.NearestHullClassifier(ho.Reduced(0.3), "rbf", 6),
    ho.NearestHullClassifier(ho.Reduced(fraction=0.5), "precomputed"),
    ho.NearestHullClassifier(CappedSimplex(0.5), "poly"),
    ho.NearestHullClassifier(CappedSimplex(0.5), n_neighbors=50),
    *DETECTORS,
    *(clone(detector).set_params(novelty=False) for detector in DETECTORS),
    ho.HullNoveltyDetector(CappedSimplex(0.3)),
    ho.HullNoveltyDetector(contamination=0.5),
    ho.SVDD(kernel="precomputed"),
    ho.PerClassClassifier(make_pipeline(StandardScaler(), ho.SVDD())),
]


@pytest.fixture
def weighted_data(rng):
    y = np.arange(90) % 3
    return rng.standard_normal((90, 3)) + 2 * np.eye(3)[y], y, rng.integers(0, 4, 90)


def fit_and_score(estimator, X, y, queries, sample_weight=None):
    if getattr(estimator, "kernel", None) == "precomputed":
        distinct, inverse = np.unique(X, axis=0, return_inverse=True)
        X, queries = rbf_kernel(distinct)[np.ix_(inverse, inverse)], rbf_kernel(queries, X)
    model = clone(estimator).fit(X, y, sample_weight=sample_weight)
    return pickle.loads(pickle.dumps(model)).decision_function(queries)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_integer_weights_equal_repeated_rows(rng, weighted_data, estimator):
    X, y, weights = weighted_data
    X[weights == 0] *= 50
    queries, repeated = 2 * rng.standard_normal((20, 3)), np.repeat(np.arange(len(y)), weights)
    repeated = rng.permutation(repeated)
    expected = fit_and_score(estimator, X[repeated], y[repeated], queries)
    assert_allclose(fit_and_score(estimator, X, y, queries, weights), expected, atol=1e-6)


@pytest.mark.parametrize("estimator", [ho.MaxMarginClassifier(), ho.NearestHullClassifier()])
def test_class_of_zero_weight_is_removed(weighted_data, estimator):
    X, y, _ = weighted_data
    model, expected = estimator.fit(X, y, y != 1), clone(estimator).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == [0, 2]
    assert_array_equal(model.decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 2.5, "c": 0.5}], ids=str)
def test_class_weight_multiplies_sample_weight(weighted_data, class_weight):
    X, y, _ = weighted_data
    labels = np.array(["a", "b", "c"])[np.where(np.arange(90) < 30, 0, y)]
    model = ho.MaxMarginClassifier(class_weight=class_weight).fit(X, labels)
    expected = ho.MaxMarginClassifier().fit(X, labels, compute_sample_weight(class_weight, labels))
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(model.intercept_, expected.intercept_)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_fractional_weights_match_svc(rng, overlapping, kernel):
    (X, y), weights = overlapping, rng.uniform(0.1, 3, 300)
    svm = SVC(kernel=kernel, gamma=0.3, tol=1e-9).fit(X, y, weights)
    hull = ho.Reduced(2 / np.abs(svm.dual_coef_).sum())
    model = ho.MaxMarginClassifier(hull, kernel, 0.3, tol=1e-9).fit(X, y, weights)
    actual, expected = (each.decision_function(X) - each.intercept_ for each in (model, svm))
    assert_allclose(actual / actual.std(), expected / expected.std(), atol=1e-5)


def test_weighted_svdd_matches_one_class_svm(rng):
    X, weights = rng.standard_normal((200, 3)), rng.uniform(0.1, 3, 200)
    svdd = ho.SVDD(0.2, kernel="rbf", gamma=0.3, tol=1e-10).fit(X, sample_weight=weights)
    svm = OneClassSVM(nu=0.2, gamma=0.3, tol=1e-9).fit(X, sample_weight=weights)
    assert_array_equal(svdd.support_, svm.support_)
    assert_allclose(svdd.dual_coef_, svm.dual_coef_[0] / svm.dual_coef_.sum(), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1, 7])
def test_chosen_hulls_reproduce_weighted_fit(rng, overlapping, scale):
    (X, y), weights = overlapping, scale * rng.uniform(0.1, 3, 300)
    X[10:20] = X[:10]
    model = ho.MaxMarginClassifier().fit(X, y, weights)
    refit = ho.MaxMarginClassifier(model.hulls_[0]).fit(X, y, weights)
    assert_allclose(model.margins_, refit.margins_)
    assert_allclose(model.coef_, refit.coef_, atol=1e-7)
    assert model.score(X, y) > 0.75


def test_warm_start_respects_hull_that_is_one_point():
    pair = EuclideanClassPair(Table.from_array(np.array([[2.0], [4], [0], [-1]])), 2)
    solution = pair.solve_reduced((ho.Reduced(0.5), ho.Convex()), np.full(4, 0.5))
    assert solution.distance == pytest.approx(3)


@pytest.mark.parametrize("estimator", [*DETECTORS, ho.MaxMarginClassifier()], ids=repr)
@pytest.mark.parametrize("n", [4, 60])
def test_weights_of_very_different_sizes_give_finite_scores(rng, estimator, n):
    for X in rng.standard_normal((5, n, 2)):
        model = clone(estimator).fit(X, np.arange(n) % 2, 10 ** rng.uniform(-12, 12, n))
        assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("hull", ["auto", ho.Reduced(0.03), CappedSimplex(0.7)], ids=repr)
def test_dual_coefficients_refer_to_given_rows(weighted_data, hull):
    X, y, weights = weighted_data
    X[30:60] = X[:30]
    model = ho.MaxMarginClassifier(hull).fit(X, y, weights)
    assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_)
    assert weights[model.support_].all()
    assert (np.diff(model.support_) > 0).all()


def test_svdd_coefficients_refer_to_given_rows(weighted_data):
    X, _, weights = weighted_data
    X[30:60] = X[:30]
    svdd = ho.SVDD().fit(X, sample_weight=weights)
    assert_allclose(svdd.dual_coef_ @ X[svdd.support_], svdd.center_)
    assert (svdd.dual_coef_ <= weights[svdd.support_] / (0.1 * weights.sum()) + 1e-12).all()


@pytest.mark.parametrize("hull", ["auto", ho.Flexible(0.5), CappedSimplex(0.5)], ids=repr)
def test_projection_weights_refer_to_given_rows(weighted_data, hull):
    X, _, weights = weighted_data
    projection = ho.HullNoveltyDetector(hull).fit(X, sample_weight=weights).project(3 * X[:5])
    assert_allclose(projection.weights @ X, projection.nearest)
    assert not projection.weights.toarray()[:, weights == 0].any()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "hull",
    [ho.Convex(), ho.Dilated(ho.Flexible(0.5), 0.1), ho.Reduced(0.9), WeightedCappedSimplex(0.5)],
    ids=repr,
)
def test_fractional_weights_follow_neighbors(rng, hull, kernel):
    rows, y = rng.standard_normal((23, 12)), np.arange(20) % 2
    weights = rng.uniform(0.3, 1.9, 20)
    features = rows if kernel == "linear" else np.linalg.cholesky(rbf_kernel(rows, gamma=0.05))

    def compute_distance(query, members):
        nearest = members[np.argsort(np.linalg.norm(features[members] - query, axis=1))[:4]]
        prepared = ho.PreparedHull(features[nearest], hull, sample_weight=weights[nearest])
        return prepared.distance(query)

    expected = [
        [compute_distance(q, np.flatnonzero(y == c)) for c in (0, 1)] for q in features[20:]
    ]
    model = ho.NearestHullClassifier(hull, kernel, 4, gamma=0.05).fit(rows[:20], y, weights)
    assert_allclose(model.hull_distances(rows[20:]), expected, atol=1e-7)


@pytest.mark.parametrize("detector", DETECTORS, ids=repr)
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_relative_weights_set_distribution_of_new_rows(rng, detector, scale):
    X, X_new = rng.standard_normal((2, 600, 4))
    weights = scale * np.exp(-np.vecdot(X, X) / 4)  # the density ratio of a variance of 2/3
    model = clone(detector).fit(X, sample_weight=weights)
    assert 0.05 < np.mean(model.predict(X_new * (2 / 3) ** 0.5) == -1) < 0.16


@pytest.mark.parametrize("detector", [ho.SVDD(0), ho.EllipsoidDetector(0)], ids=repr)
def test_zero_contamination_encloses_light_rows(rng, detector):
    X = rng.standard_normal((50, 2))
    weights = np.exp(-5 * np.vecdot(X, X))
    assert (detector.fit(X, sample_weight=weights).predict(X) == 1).all()


@pytest.mark.parametrize("combine", [lambda hull: hull, lambda hull: hull & ho.Convex()])
def test_row_bounds_follow_their_rows(rng, weighted_data, combine):
    X, y, _ = weighted_data
    upper = rng.uniform(0.03, 0.08, len(y))
    hull, hulls = combine(ho.Bounded(0, upper)), [ho.Bounded(0, upper[y == c]) for c in range(3)]
    expected = np.transpose([ho.distance(X[:5], X[y == c], hulls[c]) for c in range(3)])
    assert_allclose(ho.NearestHullClassifier(hull).fit(X, y).hull_distances(X[:5]), expected)
    pair = ho.closest_pair(X[y == 1], X[y == 2], hulls[1:])
    assert ho.MaxMarginClassifier(hull).fit(X, y).margins_[2] == pytest.approx(pair.distance / 2)
    with pytest.raises(ho.InputError, match="n_neighbors=3"):
        ho.NearestHullClassifier(hull, n_neighbors=3).fit(X, y)
    with pytest.raises(ho.InputError, match="each of the 89 points"):
        ho.MaxMarginClassifier(hull).fit(X[1:], y[1:])


@pytest.mark.parametrize(
    "estimator",
    [ho.MaxMarginClassifier(), ho.NearestHullClassifier(), ho.PerClassClassifier(), ho.SVDD()],
    ids=repr,
)
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -1, 1], "-1.0 at row 2"),
        ([1, np.nan, 1, 1], "nan at row 1"),
        ([1, 1, 1, 1e200], "limit is"),
        ([1, 1, 1], r"shape \(4,\)"),
        ([0, 0, 0, 0], "zero for every row"),
        (list("abcd"), "must be numbers"),
    ],
)
def test_invalid_sample_weight_is_refused(estimator, weights, message):
    with pytest.raises(ho.InputError, match=message):
        estimator.fit(np.eye(4), [0, 0, 1, 1], sample_weight=weights)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ho.MaxMarginClassifier(class_weight="even"), "class_weight must be"),
        (ho.MaxMarginClassifier(class_weight={0: -1}), r"class_weight\[0\]"),
        (ho.MaxMarginClassifier(class_weight={7: 2}), "not in class_weight"),
        (ho.MaxMarginClassifier(class_weight={0: 0}), "at least two classes"),
        (ho.MaxMarginClassifier(CappedSimplex(0.5)), "1.5 at row 3"),
        (ho.NearestHullClassifier(CappedSimplex(0.5), n_neighbors=1), "1.5 at row 3"),
        (ho.PerClassClassifier(LocalOutlierFactor(1, novelty=True)), "takes no sample_weight"),
    ],
)
def test_unusable_weights_are_refused(estimator, message):
    with pytest.raises(ho.InputError, match=message):
        estimator.fit(np.eye(4), [0, 0, 1, 1], [1, 1, 1, 1.5])


def test_merging_separates_rows_with_equal_keys_and_different_labels():
    X = np.array([[1e100, 1], [1e100, 2], [1e100, 1], [0, 0], [-0.0, 0], [0, 0]])
    distinct = merge_equal_rows(X, TrainingRows(np.arange(6)), np.arange(6) // 5).distinct
    assert dict(zip(*distinct, strict=True)) == {0: 2, 1: 1, 3: 2, 5: 1}
