"""Users' hulls that are bounds take the same paths in the estimators as the built-in ones."""

from unittest.mock import Mock

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hullopt as ho
from hullopt.exact.kernel import projection
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.operations import local_hulls
from hullopt.exact.operations.acceleration.fixed_hulls import FixedBox, recognize_hull
from tests.user_hulls import CappedSimplex


class CustomHull(ho.Hull):
    def __init__(self, function):
        self.function = function

    def constraints(self, weights, points):
        return self.function(weights, points)


def catch_read(weights, points):
    try:
        cap = np.max(points)
    except TypeError:
        cap = 1
    return [weights >= 0, weights <= cap]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda w, X: [w >= 0, cp.max(w) <= 2 / X.shape[0]], True),
        (lambda w, X: [cp.NonNeg(w), cp.sum(w) == 1], True),
        (lambda w, X: [w >= -np.arange(len(X))], True),
        (lambda w, X: [w >= 0, w <= 1 / X.shape[1]], False),
        (lambda w, X: [w >= (0 if X.shape[1] == 1 else -1)], False),
        (lambda w, X: [w >= (0 if np.asarray(X).max() < 100 else -1)], False),
        (lambda w, X: [w >= 0, X.T @ w <= 1], False),
        (lambda w, X: [w >= 0, cp.norm(w) <= 0.7], False),
        (catch_read, False),
    ],
)
def test_only_bounds_that_ignore_points_are_fixed(function, expected):
    assert isinstance(recognize_hull(CustomHull(function), 6), FixedBox) == expected


def test_kernel_fits_do_not_factor_gram_matrix(overlapping, monkeypatch):
    X, y = overlapping
    monkeypatch.setattr(GramMatrix, "factor", Mock(side_effect=AssertionError))
    monkeypatch.setattr(projection, "_MAX_ROWS_TO_PREFER_FACTORING", 10)
    for estimator_class in ho.NearestHullClassifier, ho.MaxMarginClassifier:
        model, expected = (
            estimator_class(hull, "rbf", tol=1e-9).fit(X, y)
            for hull in (CappedSimplex(0.5), ho.Reduced(fraction=0.5))
        )
        assert_allclose(model.decision_function(X[:3]), expected.decision_function(X[:3]), 1e-5)
    assert model.hulls_ == [(CappedSimplex(0.5), CappedSimplex(0.5))]


@pytest.mark.parametrize("shape", [(40, 2), (40, 5), (40, 30)], ids=str)
@pytest.mark.parametrize(
    "hull",
    [ho.KLBall(0.3), ho.NormBall(0.4), ho.NormBall(0.9, 1) & ho.Convex(), ho.Cone()],
    ids=repr,
)
def test_stacked_balls_and_cones_match_single_solves(rng, hull, shape, monkeypatch):
    X, queries = 1 + rng.standard_normal((2, *shape))
    queries = np.vstack([queries[:10], X[:2]])
    nearest = np.linalg.norm(queries[:, None] - X[::2], axis=2).argsort(axis=1)[:, :6]
    expected = [ho.distance(q, X[::2][i], hull) for q, i in zip(queries, nearest, strict=True)]
    monkeypatch.setattr(local_hulls, "prepare_hull", Mock(side_effect=AssertionError))
    model = ho.NearestHullClassifier(hull, n_neighbors=6).fit(X, np.arange(len(X)) % 2)
    assert_allclose(model.hull_distances(queries)[:, 0], expected, atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_local_hulls_are_solved_as_one_stack(overlapping, kernel, monkeypatch):
    X, y = overlapping
    monkeypatch.setattr(local_hulls, "prepare_hull", Mock(side_effect=AssertionError))
    actual, expected = (
        ho.NearestHullClassifier(hull, kernel, 8).fit(X, y).hull_distances(X[:50] + 0.5)
        for hull in (CappedSimplex(0.5), ho.Reduced(fraction=0.5))
    )
    assert_allclose(actual, expected, atol=1e-9)
