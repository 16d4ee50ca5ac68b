import pickle

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from tests.exact.oracles import BOUNDED_HULLS, assert_close
from tests.user_hulls import NormBall

COUNTS = np.array([2, 0, 1, 3, 1, 0])


class Capped(ho.Hull):
    def constraints(self, weights, points, sample_weight=None):
        return [weights >= 0, weights <= 0.2 * (1 if sample_weight is None else sample_weight)]


@pytest.mark.parametrize(
    "hull", [*BOUNDED_HULLS, ho.Affine(), ho.Reduced(0.2), Capped(), NormBall(0.5)], ids=repr
)
def test_integer_weights_equal_repeated_rows(rng, hull):
    X, queries = rng.standard_normal((2, 6, 5))
    X[1] = 1e30
    repeated, tolerance = X.repeat(COUNTS, axis=0), 1e-4 if isinstance(hull, NormBall) else 1e-11
    prepared = pickle.loads(pickle.dumps(ho.PreparedHull(X, hull, sample_weight=COUNTS)))
    result, expected = prepared.project(queries), ho.project(queries, repeated, hull)
    assert_close(result.nearest, expected.nearest, tolerance)
    assert_close(result.weights @ X, result.nearest, 1e-7)
    assert_close(prepared.support(queries), ho.support(queries, repeated, hull), tolerance)
    pair = ho.closest_pair(queries + 9, prepared)
    assert_close(
        pair.distance, ho.closest_pair(queries + 9, repeated, (None, hull)).distance, tolerance
    )
    assert_close(pair.weights[1] @ X, pair.points[1], 1e-7)
    assert_close(
        ho.models.projection(queries[0], prepared).problem.solve("CLARABEL"),
        result.distance[0],
        1e-5,
    )


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Flexible(2), ho.Reduced(fraction=0.5)], ids=repr)
def test_scale_of_weights_is_irrelevant_for_relative_hulls(rng, hull):
    X, queries = rng.standard_normal((2, 6, 3))
    large, small = (ho.PreparedHull(X, hull, sample_weight=k * COUNTS) for k in (1, 1e-3))
    assert_close(small.distance(queries), large.distance(queries))


def test_per_row_bounds_follow_their_rows():
    hull = ho.Bounded(upper=[0.25, 9, 0.25])
    assert ho.PreparedHull([[0], [9], [4]], hull, sample_weight=[3, 0, 2]).support([1]) == 2


@pytest.mark.parametrize(
    ("sample_weight", "message"),
    [
        ([1, -1], "is -1.0 at row 1"),
        ([np.nan, 1], "is nan at row 0"),
        ([0, 0], "zero for every row"),
        ([1, 1, 1], r"shape \(2,\)"),
        (["a", "b"], "must be numbers"),
    ],
)
def test_invalid_weights_raise(sample_weight, message):
    with pytest.raises(ho.InputError, match=message):
        ho.PreparedHull([[0], [1]], sample_weight=sample_weight)


def test_fractional_weights_need_a_hull_that_takes_them():
    class Unweighted(ho.Hull):
        def constraints(self, weights, points):
            return [cp.max(weights) <= 0.75]

    with pytest.raises(ho.InputError, match=r"0\.5 at row 1.*sample_weight=None"):
        ho.PreparedHull([[0], [1]], Unweighted(), sample_weight=[1, 0.5])


@pytest.mark.parametrize(
    ("hull", "message"),
    [
        (ho.Bounded([0, 0]), r"lower must hold one number for each of the 3 points.*\(2,\)"),
        (ho.Bounded(0, [1, np.nan, 1]), "1 NaN"),
        (ho.Bounded([0, 0.5, 0], [1, 0.4, 1]), "empty on 3 points"),
        (ho.Bounded([0, -np.inf, 0], [1, 1, np.inf]), "infinite entries in both"),
    ],
)
def test_invalid_per_row_bounds_raise(hull, message):
    with pytest.raises(ho.InputError, match=message):
        ho.distance([5], [[0], [1], [2]], hull)
