"""Each model, solved by hand as a user would, against a known answer."""

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from tests.exact.oracles import TRIANGLE, U, V, assert_close
from tests.user_hulls import Cone

SEGMENT = [[0, -1], [0, 1]]


@pytest.mark.parametrize(
    ("name", "arguments", "value", "variables"),
    [
        ("svm_h1", (U, V), 0.5, {"w": [0, -1], "b": -0.5, "delta": 0.5}),
        ("svm_h2", (U, V), 2, {"w": [0, -2], "b": -1}),
        ("closest_pair", (U, V), 1, {}),
        ("closest_pair", (U, V, (ho.Reduced(1 / 3), None)), 4 / 3, {}),
        ("projection", ([1, 1], TRIANGLE), 0.5**0.5, {"weights": [0, 0.5, 0.5]}),
        ("projection", ([7, -2], TRIANGLE, Cone()), 2, {"nearest": [7, 0]}),
        ("support", ([1, 2], TRIANGLE, ho.Reduced(0.6)), 1.6, {"point": [0.4, 0.6]}),
        ("polyhedron_distance", ([4, 5], np.eye(2), [1, 1]), 5, {"nearest": [1, 1]}),
        ("reflective_distance", ([-9, 4], SEGMENT, [1, 0]), 0, {}),
        ("reflective_distance", ([-9, 4], SEGMENT, [[1, 0], [-1, 0]]), 90**0.5, {}),
        ("enclosing_ball", (U,), 1, {"center": [1, 0], "squared_radius": 1}),
        ("enclosing_ball", (U, 1), 8 / 9, {"center": [1, -1 / 3]}),
        (
            "enclosing_ellipsoid",
            ([[3, 0], [-1, 0], [1, 1], [1, -1]],),
            np.log(0.5),
            {"A": [[0.5, 0], [0, 1]], "b": [-0.5, 0]},
        ),
    ],
)
def test_known_answers(name, arguments, value, variables):
    model = getattr(ho.models, name)(*arguments)
    assert model.problem.status is None
    assert_close(model.problem.solve("CLARABEL"), value, 1e-6)
    for variable, expected in variables.items():
        assert_close(getattr(model, variable).value, expected, 1e-3)


def test_intersecting_sets_give_h1_zero_margin_and_make_h2_infeasible():
    assert_close(ho.models.svm_h1(U, U).problem.solve("CLARABEL"), 0, 1e-7)
    assert ho.models.svm_h2(U, U).problem.solve("CLARABEL") == np.inf


def test_squared_models_are_quadratic_programs():
    for model in (
        ho.models.closest_pair(2 * U, 2 * V, squared=True),
        ho.models.projection([0, -2], TRIANGLE, squared=True),
        ho.models.polyhedron_distance([3, 0], np.eye(2), [1, 1], squared=True),
    ):
        assert_close(model.problem.solve("OSQP"), 4, 1e-3)


@pytest.mark.parametrize(
    ("build", "values"),
    [
        (lambda q: ho.models.projection(q, TRIANGLE), (2, 3)),
        (lambda q: ho.models.support(q, TRIANGLE), (3, 4)),
        (lambda q: ho.models.polyhedron_distance(q, np.eye(2), [1, 1]), (2, 3)),
        (lambda q: ho.models.reflective_distance(q, SEGMENT, [9, 0]), (3, 4)),
    ],
)
def test_parameterized_models_are_dpp(build, values):
    query = cp.Parameter(2)
    problem = build(query).problem
    for query.value, value in zip(([3, 0], [4, 0]), values, strict=True):
        assert_close(problem.solve("CLARABEL", enforce_dpp=True), value, 1e-6)


def test_a_model_can_be_extended():
    model = ho.models.closest_pair(U, V)
    problem = cp.Problem(
        model.problem.objective, [*model.problem.constraints, model.weights[0][2] == 1]
    )
    assert_close(problem.solve("CLARABEL"), 2, 1e-6)
    assert_close([point.value for point in model.points], [[1, -1], [1, 1]], 1e-5)


def test_a_model_takes_one_query():
    with pytest.raises(ho.InputError, match=r"cp\.Parameter for many"):
        ho.models.projection(U, V)
