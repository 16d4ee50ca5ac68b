"""Certificates contain the true value, are tight, and agree with the returned weights."""

import numpy as np
import pytest

import hullopt as ho
from tests.exact.oracles import (
    assert_bounds_contain,
    assert_close,
    assert_feasible,
    compute_radius,
    every_bounded_hull,
    every_hull,
    every_solver,
    get_weight_bounds,
    make_rotation,
)
from tests.exact.rational import (
    assert_bounds_contain_exact,
    compute_squared_distance,
    enumerate_vertices,
    to_fractions,
)

DISTORTIONS = {
    "identity": lambda X: X,
    "tiny": lambda X: X * 1e-12,
    "huge": lambda X: X * 1e12,
    "shifted": lambda X: X + 1e9,
    "mixed scales": lambda X: X * np.logspace(-4, 4, X.shape[1]),
    "ties": np.round,
    "rank one": lambda X: X[:, :1] * 2.0 ** np.arange(X.shape[1]),
}


@every_bounded_hull
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_bounds_contain_rational_distance(rng, hull, distortion):
    for solver in (None, "CLARABEL", "OSQP"):
        X = rng.standard_normal((7, 2))
        X[3:6] += rng.uniform(0, 6)
        first, second, query = np.split(DISTORTIONS[distortion](X), [3, 6])
        vertices = enumerate_vertices(first, *get_weight_bounds(hull, 3))

        pair = ho.closest_pair(first, second, hull, solver=solver)
        square = compute_squared_distance(
            vertices, enumerate_vertices(second, *get_weight_bounds(hull, 3))
        )
        assert_bounds_contain_exact(pair.certificate, square)
        assert pair.intersect == (square == 0)

        projection = ho.project(query[0], first, hull, solver=solver)
        square = compute_squared_distance(vertices, to_fractions(query))
        assert_bounds_contain_exact(projection.certificate, square)


@pytest.mark.parametrize("distortion", list(DISTORTIONS)[:5])
def test_affine_bounds_contain_rational_distance(rng, distortion):
    for _ in range(20):
        X = DISTORTIONS[distortion](rng.standard_normal((4, 3)))
        a, b, c, d = to_fractions(X)
        normal = np.cross(b - a, d - c)
        pair = ho.closest_pair(X[:2], X[2:], ho.Affine())
        assert_bounds_contain_exact(pair.certificate, (normal @ (a - c)) ** 2 / (normal @ normal))


@every_hull
@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize(("n", "d"), [(2, 3), (150, 6), (40, 90)])
def test_results_have_tight_bounds_and_feasible_weights(rng, hull, distortion, n, d):
    X = rng.standard_normal((2 * n + 8, d))
    X[n : 2 * n] += 6 / np.sqrt(d)
    X[-4:] *= 3
    first, second, queries = np.split(DISTORTIONS[distortion](X), [n, 2 * n])
    size = compute_radius(hull, first, second, query=queries)
    rounding = 1e-11 * size + 1e-15 * np.abs(first).max()

    result = ho.project(queries, first, hull)
    weights = result.weights.toarray()
    assert np.all(
        result.certificate.gap <= [1e-11 * compute_radius(hull, first, query=q) for q in queries]
    )
    assert_bounds_contain(result.certificate, result.distance)
    assert_feasible(weights, hull)
    assert_close(np.linalg.norm(result.nearest - queries, axis=1), result.distance, 9 * rounding)
    if hull != ho.Affine():
        assert_close(first[0] + weights @ (first - first[0]), result.nearest, rounding)

    pair = ho.closest_pair(first, second, hull)
    assert pair.certificate.gap <= 1e-11 * compute_radius(hull, first, second)
    for weights in pair.weights:
        assert_feasible(weights, hull)
    if not pair.intersect:
        assert_close(pair.points[0] - pair.points[1], pair.distance * pair.direction, rounding)


@every_solver
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_max_margin_resolves_small_margins(rng, solver, gap):
    first, second = rng.uniform(-1, 1, (2, 40, 5))
    first[:, 0], second[:, 0] = np.abs(first[:, 0]) + gap, -np.abs(second[:, 0])
    first[:20, 0], second[:20, 0] = gap, 0
    rotation_matrix = make_rotation(rng, 5)
    plane = ho.max_margin(first @ rotation_matrix, second @ rotation_matrix, solver=solver)
    assert_bounds_contain(plane.certificate, gap / 2, 1e-15)
    assert plane.certificate.gap <= 1e-11
    assert_close(plane.w, rotation_matrix[0], 1e-12)


@every_solver
def test_convex_weights_have_at_most_d_plus_one_nonzeros(rng, solver):
    X = np.tile(rng.standard_normal((30, 4)), (3, 1))
    queries = rng.standard_normal((8, 4)) * np.logspace(-1, 1, 8)[:, None]
    assert np.diff(ho.project(queries, X, solver=solver).weights.indptr).max() <= 5
    assert np.count_nonzero(ho.closest_pair(X, X + 0.1, solver=solver).weights) <= 6


@every_solver
@pytest.mark.parametrize(
    "hull", [ho.Convex(), ho.Affine(), ho.Flexible(2), ho.Reduced(1)], ids=repr
)
@pytest.mark.parametrize("copies", [1, 4])
def test_hull_of_identical_points_is_that_point(solver, hull, copies):
    points, others = [[1, 1]] * copies, [[4, 5]] * copies
    assert_close(ho.distance([[4, 5], [1, 1]], points, hull, solver=solver), [5, 0])
    assert_close(ho.closest_pair(points, others, hull, solver=solver).distance, 5)
    assert ho.closest_pair(points, points, hull, solver=solver).intersect


def test_rank_tol_drops_small_singular_value():
    thin_points = [[0, 0], [1, 1e-8], [2, 0]]
    assert ho.distance([0, 1], thin_points, ho.Affine()) == 0
    assert_close(ho.distance([0, 1], thin_points, ho.Affine(rank_tol=1e-6)), 1, 1e-7)


@pytest.mark.parametrize(("n", "d"), [(3, 4), (20, 40), (40, 3), (600, 3)])
@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.4), ho.Flexible(2), ho.KLBall(0.5)])
@pytest.mark.parametrize("distance", [1e6, 1e12, 1e18])
def test_weights_of_distant_queries_sum_to_one(rng, n, d, hull, distance):
    X, queries = rng.standard_normal((n, d)), distance * rng.standard_normal((50, d))
    result = ho.project(queries, X, hull)
    weights = result.weights.toarray()
    assert np.abs(weights.sum(axis=1) - 1).max() < 1e-12
    assert np.abs(weights @ X - result.nearest).max() < 1e-9 + 1e-15 * distance
