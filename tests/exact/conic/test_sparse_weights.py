"""The nonzero weights of the conic path name the rows that explain a point."""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(0).normal(size=(40, 3))


class Cubic(ho.Hull):
    def __init__(self, radius=1.0):
        self.radius = radius

    def constraints(self, weights, points):
        return [weights >= 0, cp.pnorm(weights, 3) <= self.radius]


def test_inside_points_get_at_most_d_plus_one_rows():
    queries = X[:4] / 4
    weights = ho.project(queries, X, Cubic()).weights
    assert (np.diff(weights.indptr) <= 4).all()
    assert_allclose(weights @ X, queries, atol=1e-7)
    assert_allclose(weights.sum(axis=1), 1)
    pair = ho.closest_pair(X, X + 0.1, Cubic())
    assert [np.count_nonzero(each) <= 4 for each in pair.weights] == [True, True]


def test_weights_stay_dense_if_sparse_ones_are_infeasible():
    weights = ho.project(X.mean(axis=0), X, Cubic(0.15)).weights.toarray()
    assert np.linalg.norm(weights.ravel(), 3) <= 0.15 + 1e-7
