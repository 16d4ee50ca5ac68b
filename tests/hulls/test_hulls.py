import pickle

import numpy as np
import pytest
from sklearn.base import clone

import hullopt as ho
from tests.exact.oracles import BOUNDED_HULLS, U, V, assert_close, every_bounded_hull
from tests.user_hulls import NormBall, NormBallWithSupport


@pytest.mark.parametrize("hull", [*BOUNDED_HULLS, ho.Affine(1e-6), NormBall(0.8)], ids=repr)
def test_hulls_clone_pickle_and_hold_no_data(hull):
    ho.closest_pair(U, V, hull)
    assert vars(hull) == hull.get_params()
    for copy in (clone(hull), pickle.loads(pickle.dumps(hull))):
        assert copy is not hull
        assert (copy, hash(copy)) == (hull, hash(hull))


def test_hulls_differ_by_class_and_by_parameters():
    assert ho.Flexible(2) != ho.Flexible(3)
    assert ho.Flexible(1) != ho.Convex()
    assert NormBall() != NormBallWithSupport()
    assert ho.Convex() != "convex"


def test_set_params_changes_the_hull_and_its_name():
    hull = ho.Flexible(2).set_params(factor=3)
    assert repr(hull) == "Flexible(factor=3)"
    assert_close(ho.distance([5], [[0], [2]], hull), 1)


@pytest.mark.parametrize(
    ("hull", "same"),
    [
        (ho.Flexible(1), ho.Convex()),
        (ho.Flexible(np.inf), ho.Affine()),
        (ho.Reduced(7), ho.Convex()),
        (ho.Reduced(fraction=0), ho.Convex()),
        (ho.Reduced(fraction=0.5), ho.Reduced(0.4)),
        (ho.Reduced(fraction=1), ho.Flexible(0)),
        (ho.Bounded(0, 0.4), ho.Reduced(0.4)),
        (ho.Bounded(-0.2, np.inf), ho.Flexible(2)),
        (ho.Bounded(-np.inf, np.inf), ho.Affine()),
    ],
    ids=repr,
)
def test_equivalent_box_hulls_give_same_projection(rng, hull, same):
    queries, X = rng.standard_normal((2, 5, 6))
    assert_close(ho.project(queries, X, hull).nearest, ho.project(queries, X, same).nearest)


@every_bounded_hull
def test_the_closed_form_matches_the_constraints(rng, hull):
    X, direction = rng.standard_normal((7, 3)) + 2, rng.standard_normal(3)
    expected = ho.models.support(direction, X, hull).problem.solve("CLARABEL")
    assert_close(hull.support(direction[None], X), [expected], 1e-6)


def test_affine_support_is_finite_only_for_normals():
    values = ho.Affine().support(np.eye(2), np.array([[0.0, 3], [1, 3]]))
    assert values.tolist() == [np.inf, 3]


@pytest.mark.parametrize(
    ("hull", "message"),
    [
        (ho.Flexible(-1), "factor must be"),
        (ho.Flexible(np.nan), "factor must be"),
        (ho.Flexible("2"), "factor must be"),
        (ho.Reduced(), "exactly one"),
        (ho.Reduced(0.5, fraction=0.5), "exactly one"),
        (ho.Reduced(fraction=1.5), "fraction must be"),
        (ho.Reduced(-1), "empty on 3 points"),
        (ho.Bounded(0.4, 1), "empty on 3 points"),
        (ho.Bounded(0, 0.3), "empty on 3 points"),
        (ho.Affine(-1), "rank_tol must be"),
        (ho.Convex, "Hull instance"),
        ("convex", "Hull instance"),
    ],
    ids=repr,
)
def test_invalid_hulls_raise_when_used(hull, message):
    for function in (ho.distance, ho.closest_pair, ho.support, ho.models.closest_pair):
        with pytest.raises(ho.InputError, match=message):
            function(U, V, hull)
