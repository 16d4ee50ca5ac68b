"""Compiling once, sharing between threads, pickling, and the weights that are returned."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.conic.cone_program import compile_program
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.conic.scaled_program import ScaledProgram
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.tables import Table
from tests.exact.conic.hulls import FunctionHull
from tests.exact.oracles import TRIANGLE, assert_bounds_contain, assert_close
from tests.user_hulls import HyperdiskWithSupport, NormBall, Simplex


@pytest.fixture
def compilations(monkeypatch):
    problems, get_problem_data = [], cp.Problem.get_problem_data

    def record_problem(problem, *args, **kwargs):
        problems.append(problem)
        return get_problem_data(problem, *args, **kwargs)

    monkeypatch.setattr(cp.Problem, "get_problem_data", record_problem)
    return problems


def test_prepared_hull_compiles_once_across_blocks_and_calls(rng, compilations):
    calls = []
    hull = FunctionHull(lambda weights, points: calls.append(1) or [weights >= 0])
    triangle = ho.PreparedHull(TRIANGLE, hull, solver="CLARABEL")
    queries = rng.uniform(0, 1, (200, 2))
    assert_close(triangle.distance(queries, n_jobs=2), ho.distance(queries, TRIANGLE), 1e-7)
    triangle.contains(queries[:5])
    triangle.project(queries[:5])
    assert (len(calls), len(compilations)) == (1, 1)
    for _ in range(2):
        triangle.support(queries[:5])
    assert (len(calls), len(compilations)) == (1, 2)


def test_closed_form_support_compiles_nothing(compilations):
    assert_close(ho.support([1], [[0], [2]], HyperdiskWithSupport()), 2)
    assert not compilations


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
def test_results_do_not_depend_on_order_threads_or_pickling(rng, solver):
    X = rng.standard_normal((6, 3))
    queries = rng.standard_normal((12, 3)) * np.logspace(-1, 2, 12)[:, None]
    prepared = ho.PreparedHull(X, NormBall(), solver=solver)
    expected = [ho.distance(query, X, NormBall(), solver=solver) for query in queries]
    assert np.array_equal(prepared.distance(queries[::-1])[::-1], expected)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(prepared.distance, queries)) == expected
    assert np.array_equal(pickle.loads(pickle.dumps(prepared)).distance(queries), expected)


@pytest.mark.parametrize(
    ("get_bound", "expected"),
    [
        (lambda points: 2 / len(points), True),
        (lambda points: points.shape[1], True),
        (lambda points: 1 + (points.max() > 1e9), False),
        (lambda points: np.linalg.norm(points), False),
        (lambda points: 1 + hasattr(points, "T"), False),
    ],
)
def test_column_scale_invariance_requires_unread_values(get_bound, expected):
    hull = FunctionHull(lambda weights, points: [weights <= get_bound(points)])
    problem = ConicProblem([PointSet(Table.from_array(TRIANGLE), hull)], 1.0, None)
    assert problem.is_column_scale_invariant is expected


def test_nonzero_weights_are_those_of_nearest_face(rng):
    X, queries = rng.standard_normal((200, 4)), rng.standard_normal((8, 4)) + 3
    weights = ho.project(queries, X, Simplex(), solver="CLARABEL").weights.toarray()
    assert np.array_equal(weights != 0, ho.project(queries, X).weights.toarray() != 0)
    assert_close(weights.sum(axis=1), 1, 1e-14)


def test_dilated_hull_with_auxiliary_weights_on_correlated_columns(rng):
    def dilate(weights, points):
        convex = cp.Variable(len(points), nonneg=True)
        return [cp.sum(convex) == 1, cp.norm(points.T @ (weights - convex)) <= 0.005]

    first, second = rng.standard_normal((2, 40, 20)).cumsum(axis=2).cumsum(axis=2) / 20
    second += 1
    expected = ho.closest_pair(first, second).distance - 0.01
    assert expected > 0
    assert_bounds_contain(
        ho.closest_pair(first, second, FunctionHull(dilate)).certificate, expected
    )


def test_scaling_leaves_compiled_program_unchanged():
    weights = cp.Variable(4)
    points = np.arange(12).reshape(3, 4) + 100
    problem = cp.Problem(cp.Minimize(0), [cp.norm(points @ weights - 105) <= 5])
    program = compile_program(problem)
    program = program.center_rows(program.get_columns(weights), 0)
    expected = program.A.toarray()
    ScaledProgram(program, np.ones(len(program.c)))
    assert np.array_equal(program.A.toarray(), expected)
