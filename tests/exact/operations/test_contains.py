import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

import hullopt as ho
from tests.exact.oracles import TRIANGLE, every_hull, every_solver


def generate_facet_points(rng, n=40, d=4):
    """Return points, a point on each facet of their hull, and each facet's outward normal."""
    X = rng.standard_normal((n, d))
    qhull = ConvexHull(X)
    return X, X[qhull.simplices].mean(axis=1), qhull.equations[:, :-1]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_contains_accepts_facets_and_rejects_offset_of_1e_9(rng, scale):
    X, on_facets, normals = generate_facet_points(rng)
    assert ho.contains(on_facets * scale, X * scale).all()
    assert not ho.contains((on_facets + 1e-9 * normals) * scale, X * scale).any()


@pytest.mark.parametrize(
    ("round_points", "round_queries"), [(True, False), (False, True), (True, True)]
)
def test_contains_tolerates_float32_rounding(rng, round_points, round_queries):
    X, on_facets, normals = generate_facet_points(rng)
    X = X.astype(np.float32 if round_points else float)
    dtype = np.float32 if round_queries else float
    assert ho.contains(on_facets.astype(dtype), X).all()
    assert not ho.contains(on_facets.astype(dtype).astype(float), X.astype(float)).all()
    assert not ho.contains((on_facets + 1e-5 * normals).astype(dtype), X).any()


def test_contains_tolerates_rounding_of_shifted_data(rng):
    X, on_facets, normals = generate_facet_points(rng)
    assert ho.contains(on_facets + 1e9, X + 1e9).all()
    assert not ho.contains(on_facets + 1e-5 * normals + 1e9, X + 1e9).any()


def test_wide_column_does_not_widen_tolerance_of_narrow_column():
    X = (TRIANGLE * [1e6, 1]).astype(np.float32)
    assert not ho.contains(np.float32([5e5, -1e-4]), X)


@every_solver
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_tol_is_a_distance_in_the_units_of_the_data(solver, scale):
    queries = np.array([[0.5, 0], [0.5, -0.099], [0.5, -0.101], [-0.08, -0.08]]) * scale
    inside = ho.contains(queries, TRIANGLE * scale, tol=0.1 * scale, solver=solver)
    assert inside.tolist() == [True, True, False, False]
    inside = ho.contains(queries, TRIANGLE * scale, tol=0, solver=solver)
    assert inside.tolist() == [True, False, False, False]


@every_hull
@pytest.mark.parametrize(("n", "d"), [(300, 5), (20, 50)])
def test_early_stopping_agrees_with_distance(rng, hull, n, d):
    X = rng.standard_normal((n, d))
    queries = rng.standard_normal((200, d)) * np.logspace(-1, 2, 200)[:, None]
    result = ho.project(queries, X, hull)
    tol = np.median(result.distance)
    assert np.array_equal(ho.contains(queries, X, hull, tol=tol), result.distance <= tol)
    assert np.array_equal(ho.contains(queries, X, hull), result.distance == 0)
    assert ho.contains(result.nearest, X, hull).all()


def test_contains_agrees_with_qhull_and_linprog(rng):
    X, queries = rng.standard_normal((60, 5)), rng.standard_normal((500, 5))
    facets = ConvexHull(X).equations
    inside = ho.contains(queries, X)
    assert np.array_equal(inside, (queries @ facets[:, :-1].T + facets[:, -1]).max(axis=1) < 0)
    rows = np.vstack([X.T, np.ones(60)])
    feasible = [linprog(np.zeros(60), A_eq=rows, b_eq=[*q, 1]).success for q in queries[:30]]
    assert inside[:30].tolist() == feasible
