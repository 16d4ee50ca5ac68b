"""Cones, balls, hyperdisks and intersections."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.base import clone

import hullopt as ho

RNG = np.random.default_rng(0)
POINTS, QUERIES = RNG.normal(size=(12, 3)), 3 * RNG.normal(size=(4, 3))


class Spread(ho.Hull):
    def constraints(self, weights, points):
        return [cp.norm(weights) <= 0.3]


def test_cone_is_nonnegative_least_squares():
    rays = np.abs(POINTS)
    expected = [nnls(rays.T, query)[1] for query in QUERIES]
    assert ho.distance(QUERIES, rays, ho.Cone()) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_norm_ball_support_is_distance_of_scores_from_constants(p):
    scores = QUERIES @ POINTS.T
    spreads = {
        1: np.ptp(scores, axis=1) / 2,
        2: np.linalg.norm(scores - scores.mean(axis=1, keepdims=True), axis=1),
        np.inf: np.abs(scores - np.median(scores, axis=1, keepdims=True)).sum(axis=1),
    }
    expected = scores.mean(axis=1) + 0.2 * spreads[p]
    assert ho.support(QUERIES, POINTS, ho.NormBall(0.2, p)) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e-9, 0), (1, 1e4)])
@pytest.mark.parametrize("hull", [ho.Hyperdisk(), ho.Hyperdisk() & ho.Affine()], ids=repr)
def test_hyperdisk_of_square_is_its_circumscribed_disk(hull, factor, shift):
    rotation = np.linalg.qr(POINTS[:3])[0]
    square = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]) @ rotation
    queries = np.array([[0.7, 0.7, 2], [2.4, 3.2, 4]]) @ rotation
    distances = ho.distance(factor * queries + shift, factor * square + shift, hull)
    assert distances / factor == pytest.approx([2, 5], abs=1e-5)


def test_intersection_takes_sum_from_either_hull():
    assert not (ho.Cone() & ho.Cone()).sums_to_one
    expected = ho.distance(QUERIES, POINTS)
    assert ho.distance(QUERIES, POINTS, ho.Cone() & ho.Affine()) == pytest.approx(
        expected, abs=1e-12
    )


def test_intersection_exposes_nested_parameters():
    hull = clone(ho.KLBall(0.1) & ho.Convex()).set_params(first__radius=0.2)
    assert hull == ho.WeightIntersection(ho.KLBall(0.2), ho.Convex())
    assert hull != ho.KLBall(0.1) & ho.Convex()
    with pytest.raises(TypeError):
        hull & 1


@pytest.mark.parametrize(
    "hull",
    [
        ho.Cone(),
        ho.NormBall(0.3, 1),
        ho.NormBall(0.2),
        ho.NormBall(0.05, np.inf),
        ho.KLBall(0.3),
        ho.Hyperdisk(),
        ho.KLBall(0.5) & ho.Reduced(0.1),
        Spread() & ho.Convex(),
    ],
    ids=repr,
)
def test_integer_sample_weight_equals_repeated_rows(hull):
    counts = np.arange(12) % 4
    expected = ho.distance(QUERIES, np.repeat(POINTS, counts, axis=0), hull)
    actual = ho.PreparedHull(POINTS, hull, sample_weight=counts).distance(QUERIES)
    assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("hull", "message"),
    [
        (ho.NormBall(-1), "radius must be a finite number in .0, inf., not -1"),
        (ho.NormBall(np.nan), "radius .* not nan"),
        (ho.KLBall("1"), "radius .* not '1'"),
        (ho.NormBall(1, p=3), "p must be 1, 2 or np.inf, not 3"),
        (ho.WeightIntersection(ho.Convex(), ho.Convex), "second must be a Hull instance"),
        (ho.Reduced(0.1) & ho.Bounded(0.2, 1), "empty"),
    ],
)
def test_bad_parameter_raises(hull, message):
    with pytest.raises(ho.InputError, match=message):
        ho.distance(QUERIES, POINTS, hull)
