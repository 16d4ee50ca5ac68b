"""Ill-conditioned data: neither rounding nor duplicates may change the geometry."""

import numpy as np
import pytest

import hullopt as ho
from tests.karch.datasets import (
    compute_signed_distances,
    make_1d_classes,
    make_blobs,
    select_polyhedra,
)

X, Y = make_blobs(240)
QUERIES, QUERY_LABELS = make_blobs(600, seed=1)
SCALES_AND_SHIFTS = [(1, 1e9), (1e-20, 0), (1e20, 0), (1e-200, 0)]


def fit_and_check(X, y, **options):
    """Fit, and assert the invariants that hold exactly for any data."""
    classifier = ho.KArchClassifier(**{"n_facets": 64, "random_state": 0} | options).fit(X, y)
    assert {each.label for each in classifier.polyhedra_} == set(y)
    assert np.isfinite(classifier.hull_distances(X)).all()
    for each in classifier.polyhedra_:
        np.testing.assert_allclose(np.linalg.norm(each.directions, axis=1), 1, rtol=1e-14)
        assert (compute_signed_distances(each, X[each.members]) <= 0).all()
        if each.exclusive:
            assert (
                compute_signed_distances(each, X[(y != each.label) & ~classifier.noisy_]) > 0
            ).all()
    return classifier


@pytest.mark.parametrize(("scale", "shift"), SCALES_AND_SHIFTS)
def test_scale_and_shift_do_not_change_predictions(scale, shift):
    predictions = fit_and_check(scale * X + shift, Y).predict(scale * QUERIES + shift)
    assert np.mean(predictions == fit_and_check(X, Y).predict(QUERIES)) > 0.99


@pytest.mark.parametrize("outlier", [1e9, -1e30, 1e100])
def test_distant_outlier_does_not_reduce_accuracy(outlier):
    classifier = fit_and_check(np.vstack([np.full(4, outlier), X[1:]]), Y)
    assert (
        classifier.score(QUERIES, QUERY_LABELS)
        > fit_and_check(X, Y).score(QUERIES, QUERY_LABELS) - 0.03
    )


def test_close_rows_far_from_center_are_resolved():
    rows, labels = np.vstack([X, X + 1e8]), np.tile(Y, 2)
    assert fit_and_check(rows, labels, order="uncovered").score(rows, labels) > 0.9


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), *SCALES_AND_SHIFTS])
@pytest.mark.parametrize("column_count", [3, 57])
def test_equal_rows_with_different_labels_block_each_other(scale, shift, column_count):
    rows, labels = make_blobs(100, column_count, class_count=2)
    rows[1:20:2] = rows[0:20:2]
    classifier = fit_and_check(scale * rows + shift, labels, noise_threshold=0)
    assert classifier.uncovered_[:20].all()
    assert classifier.uncovered_[20:].mean() < 0.2


def test_sparse_counts_with_duplicates_give_exclusive_polyhedra(rng):
    labels = np.arange(400) % 2
    rows = rng.poisson(0.05 + 0.3 * np.eye(2, 20)[labels]) * 10.0 ** rng.integers(-2, 4, 20)
    classifier = fit_and_check(rows, labels)
    assert classifier.uncovered_[~rows.any(axis=1)].all()
    assert all(each.exclusive for each in classifier.polyhedra_)


@pytest.mark.parametrize("scheme", ["pairs", "grid", "neighbors"])
def test_classes_of_one_and_two_rows_keep_their_regions(scheme):
    labels = np.concatenate([[3, 3, 4], Y[3:]])
    classifier = fit_and_check(X, labels, n_facets=256, noise_threshold=0.1, directions=scheme)
    assert classifier.predict(X[:3]).tolist() == [3, 3, 4]


def test_constant_column_does_not_change_distances():
    padded, queries = (np.insert(rows, 1, 7.0, axis=1) for rows in (X, QUERIES))
    distances = fit_and_check(padded, Y).hull_distances(queries)
    np.testing.assert_allclose(distances, fit_and_check(X, Y).hull_distances(QUERIES), atol=1e-9)


def test_class_of_duplicates_gets_non_exclusive_polyhedron():
    classifier = fit_and_check(*make_1d_classes(a=range(10), b=[3, 4]))
    (region,) = select_polyhedra(classifier, "b")
    assert (region.exclusive, region.members.tolist()) == (False, [10, 11])
    assert all(each.exclusive for each in select_polyhedra(classifier, "a"))


@pytest.mark.parametrize("scheme", ["pairs", "grid", "neighbors"])
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_equal_rows_give_non_exclusive_polyhedra(scheme, value):
    classifier = fit_and_check(np.full((6, 3), value), np.arange(6) % 2, directions=scheme)
    assert [each.exclusive for each in classifier.polyhedra_] == [False, False]
    assert classifier.loo_bound_ == 1
