"""The differences of the paper's algorithm, observed through a fitted classifier."""

from itertools import product

import numpy as np
import pytest

import hullopt as ho
from tests.karch.datasets import (
    compute_signed_distances,
    make_1d_classes,
    make_blobs,
    select_polyhedra,
)

MISLABELED = make_1d_classes(a=range(20), b=[*range(30, 50), 9.5])


def fit_classifier(X, y, **options):
    return ho.KArchClassifier(random_state=0, **options).fit(X, y)


def recover_pairs(directions, X):
    """Return the (tail, head) rows of each direction; generic rows have only one such pair."""
    differences = X[None] - X[:, None]
    unit_vectors = differences / (
        np.linalg.norm(differences, axis=2, keepdims=True) + np.eye(len(X))[..., None]
    )
    cosines = unit_vectors.reshape(-1, X.shape[1]) @ directions.T
    np.testing.assert_allclose(cosines.max(axis=0), 1, rtol=1e-12)
    return np.divmod(cosines.argmax(axis=0), len(X))


@pytest.mark.parametrize("scheme", ["pairs", "grid", "neighbors"])
def test_directions_point_from_positive_to_negative(scheme):
    X, y = make_blobs(45)
    for polyhedron in fit_classifier(
        X, y, n_facets=21, noise_threshold=0, directions=scheme
    ).polyhedra_:
        tails, heads = recover_pairs(polyhedron.directions, X)
        assert len(tails) == 21
        assert (y[tails] == polyhedron.label).all()
        assert (y[heads] != polyhedron.label).all()


@pytest.mark.parametrize(("n_p", "class_count"), [(1, 2), (5, 2), (3, 4)])
def test_grid_scheme_is_cartesian_product(n_p, class_count):
    X, y = make_blobs(40, class_count=class_count)
    for polyhedron in fit_classifier(
        X, y, n_facets=n_p**2 * (class_count - 1), directions="grid"
    ).polyhedra_:
        tails, heads = recover_pairs(polyhedron.directions, X)
        assert (len(set(tails)), len(set(heads))) == (n_p, n_p * (class_count - 1))
        assert set(zip(tails, heads, strict=True)) == set(product(tails, heads))


@pytest.mark.parametrize("order", ["random", "uncovered"])
@pytest.mark.parametrize("n_facets", [8, 100])
def test_polyhedra_are_maximal(order, n_facets):
    X, y = make_blobs(330, separation=1)
    classifier = fit_classifier(X, y, n_facets=n_facets, n_hulls=3, noise_threshold=0, order=order)
    for polyhedron in classifier.polyhedra_:
        projections, is_positive = X @ polyhedron.directions.T, y == polyhedron.label
        rejected = np.setdiff1d(np.flatnonzero(is_positive), polyhedron.members)
        enlarged = np.maximum(polyhedron.offsets, projections[rejected])
        assert compute_signed_distances(polyhedron, X[~is_positive]).min() > 0
        assert len(rejected) > 0
        assert (projections[~is_positive] <= enlarged[:, None] + 1e-4).all(axis=2).any(axis=1).all()


def test_cover_gains_are_positive_and_non_increasing():
    X, y = make_blobs(separation=1)
    classifier = fit_classifier(X, y, n_facets=32, n_hulls=12)
    for label in classifier.classes_:
        members = [set(each.members) for each in select_polyhedra(classifier, label)]
        gains = [len(each.difference(*members[:i])) for i, each in enumerate(members)]
        assert 2 < len(gains) <= 12
        assert gains == sorted(gains, reverse=True)
        assert gains[-1] > 0


def test_uncovered_order_covers_each_isolated_row_with_one_subset():
    X, y = make_1d_classes(a=range(0, 20, 2), b=range(1, 21, 2))
    assert not fit_classifier(X, y, n_hulls=10, order="uncovered").uncovered_.any()
    assert fit_classifier(X, y, n_hulls=10).uncovered_.any()


def test_mislabeled_row_splits_class_without_noise_removal():
    classifier = fit_classifier(*MISLABELED, n_hulls=300, noise_threshold=0)
    assert not classifier.noisy_.any()
    assert [len(each.members) for each in classifier.polyhedra_] == [10, 10, 20, 1]
    assert classifier.predict([[9.5]]) == "b"


def test_second_round_excludes_noise_from_every_class():
    classifier = fit_classifier(*MISLABELED, n_hulls=300, noise_threshold=0.1)
    assert np.flatnonzero(classifier.noisy_).tolist() == [40]
    assert [len(each.members) for each in classifier.polyhedra_] == [20, 20]
    assert classifier.predict([[9.5]]) == "a"


def test_noise_threshold_is_relative_to_class_size():
    assert not fit_classifier(*MISLABELED, n_hulls=300, noise_threshold=1 / 21).noisy_.any()


def test_uncovered_row_is_not_noise():
    classifier = fit_classifier(
        *make_1d_classes(a=range(20), b=[*range(30, 50), 9]), noise_threshold=0.1
    )
    assert np.flatnonzero(classifier.uncovered_).tolist() == [9, 40]
    assert not classifier.noisy_.any()


def test_noise_is_detected_in_first_round_only():
    X, y = make_blobs(300, separation=1)
    first = fit_classifier(X, y, n_facets=16, noise_threshold=0)
    small, large = set(), set()
    for polyhedron in first.polyhedra_:
        (small if len(polyhedron.members) < 15 else large).update(polyhedron.members)
    second = fit_classifier(X, y, n_facets=16, noise_threshold=0.15)
    assert set(np.flatnonzero(second.noisy_)) == small - large != set()
    assert min(len(each.members) for each in second.polyhedra_) < 10


def test_class_of_only_noise_is_kept():
    X, y = make_1d_classes(a=[*range(5), *range(6, 10)], b=[-1, 5, 10])
    classifier = fit_classifier(X, y, n_hulls=100, noise_threshold=0.4)
    assert not classifier.noisy_.any()
    np.testing.assert_array_equal(classifier.predict(X), y)
