"""Hulls on which a tiny violation matters: at the edge of a domain, or without an interior."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import entr, logsumexp
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import hullopt as ho
from tests.exact.oracles import assert_bounds_contain, assert_close
from tests.user_hulls import NormBall, NormBallWithSupport

ROWS = scale(load_diabetes().data)
POINTS, QUERIES = ROWS[:300], ROWS[300:316]
RADIUS = np.linalg.norm(POINTS - POINTS.mean(axis=0), axis=1).max()


class Entropy(ho.Hull):
    """At least the entropy of uniform weights on a fraction of the rows; for 1, only the mean."""

    def __init__(self, fraction):
        self.fraction = fraction

    def constraints(self, weights, points):
        return [cp.sum(cp.entr(weights)) >= np.log(self.fraction * len(points))]


def compute_entropy_support(direction, fraction):
    scores = POINTS @ direction
    return minimize_scalar(
        lambda t: t * (logsumexp(scores / t) - np.log(fraction * len(scores))),
        bounds=(1e-6, 1e3),
        options={"xatol": 1e-10},
    ).fun


@pytest.mark.parametrize("fraction", [0.01, 0.02])
def test_entropy_hull_returns_weights_in_its_domain(fraction):
    result = ho.project(QUERIES, POINTS, Entropy(fraction), solver="CLARABEL")
    entropies = entr(result.weights.toarray()).sum(axis=1)
    assert entropies.min() >= np.log(fraction * len(POINTS)) - 1e-6
    outside = result.distance > 1e-3
    normals = (QUERIES - result.nearest)[outside] / result.distance[outside, None]
    support_values = [compute_entropy_support(normal, fraction) for normal in normals]
    # The oracle's bound is only as good as the normal, which is accurate to about four digits.
    assert_close(
        result.distance[outside], np.vecdot(normals, QUERIES[outside]) - support_values, 1e-4
    )
    assert_close(
        ho.support(normals, POINTS, Entropy(fraction), solver="CLARABEL"), support_values, 1e-5
    )


@pytest.mark.parametrize("hull", [Entropy(1), NormBall(12**-0.5)], ids=repr)
@pytest.mark.parametrize("offset", [1e-6, 1])
def test_single_point_hull_has_true_and_informative_bounds(hull, offset):
    points = POINTS[:12, :3]
    query = points.mean(axis=0) + offset * np.array([0.6, 0.8, 0])
    try:
        bounds = ho.project(query, points, hull, solver="CLARABEL").certificate
    except ho.CertificationError as error:
        bounds = error
    assert_bounds_contain(bounds, offset)
    assert bounds.upper - bounds.lower < 1e-2


def test_slightly_relaxed_single_point_hull_is_certified():
    points, hull = POINTS[:60], NormBallWithSupport(1.0001 * 60**-0.5)
    directions = QUERIES[:3] / np.linalg.norm(QUERIES[:3], axis=1, keepdims=True)
    expected = hull.support(directions, points)
    assert_close(ho.support(directions, points, hull, solver="CLARABEL"), expected, 3e-6 * RADIUS)
    assert ho.project(QUERIES[:3], points, hull, solver="CLARABEL").certificate.independent
