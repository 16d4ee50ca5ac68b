"""Inputs on which hand-written models and other tools go wrong, on every path."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris

import hullopt as ho
from tests.exact.oracles import (
    TRIANGLE,
    U,
    V,
    assert_bounds_contain,
    assert_close,
    every_solver,
    make_column,
    make_rotation,
)

pytestmark = every_solver


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 0), (1e-12, 0), (1e-3, 0), (1e6, 0), (1e12, 0), (1, 1e4), (1, 1e9)]
)
def test_max_margin_is_equivariant_under_scale_and_shift(solver, scale, shift):
    plane = ho.max_margin(U * scale + shift, V * scale + shift, solver=solver)
    rounding = 1e-14 * (scale + shift)
    assert_close(plane.w, [0, -1], 1e-14)
    assert_close(plane.b, -0.5 * scale - shift, rounding)
    assert_close(plane.margin, 0.5 * scale, 1e-14 * scale)
    assert_close(plane.pair.points, np.array([[1, 0], [1, 1]]) * scale + shift, rounding)
    assert_bounds_contain(plane.certificate, 0.5 * scale)
    assert_bounds_contain(plane.pair.certificate, scale)
    assert plane.certificate.method == (f"{solver} + active set" if solver else "active set")


def test_raw_breast_cancer_is_separable(solver):
    X, y = load_breast_cancer(return_X_y=True)
    plane = ho.max_margin(X[y == 1], X[y == 0], solver=solver)
    assert plane.pair.distance == pytest.approx(8.274273685e-5, rel=1e-9)
    assert_close(((X @ plane.w - plane.b) * (2 * y - 1)).min(), plane.margin, 1e-10)


def test_overlapping_triangles_have_a_witness(solver):
    lowered = V - [0, 1.5]
    with pytest.raises(ho.NotSeparableError, match="intersect") as caught:
        ho.max_margin(U, lowered, solver=solver)
    for triangle in (U, lowered):
        weights = np.linalg.solve(np.vstack([triangle.T, [1, 1, 1]]), [*caught.value.witness, 1])
        assert weights.min() > -1e-12


def test_xor_witness_is_center(solver):
    with pytest.raises(ho.NotSeparableError) as caught:
        ho.max_margin([[0, 0], [1000, 1000]], [[0, 1000], [1000, 0]], solver=solver)
    assert_close(caught.value.witness, [500, 500], 1e-10)


def test_hyperplane_bisects_distance_to_single_point(solver):
    plane = ho.max_margin([[0, 0], [4, 0]], [[1, 2]], solver=solver)
    assert_close([*plane.w, plane.b, plane.margin], [0, -1, -1, 1])


def test_projection_onto_an_edge(solver):
    result = ho.project([1, 1], TRIANGLE, solver=solver)
    assert_close(result.weights.toarray(), [0, 0.5, 0.5])
    assert_bounds_contain(result.certificate, np.sqrt(0.5))


def test_distant_query_has_accurate_nearest_point(solver):
    assert_close(ho.project([0.3, -1e4], TRIANGLE, solver=solver).nearest, [0.3, 0])


def test_contains_accepts_boundary_and_rejects_small_offset(solver):
    queries = [[0, 0], [0.5, 0], [0.5, -1e-7]]
    assert ho.contains(queries, TRIANGLE, solver=solver).tolist() == [True, True, False]
    assert_close(ho.distance(queries, TRIANGLE, solver=solver), [0, 0, 1e-7], 1e-16)


def test_rotated_simplex_contains_its_vertices(solver, rng):
    simplex = make_rotation(rng, 7)
    assert ho.contains(simplex, simplex, solver=solver).all()


def test_hull_does_not_extend_toward_origin(solver):
    assert not ho.contains([1, 0], [[2, 0], [4, 0]], solver=solver)
    assert_close(ho.distance([1, 0], [[2, 0], [4, 0]], solver=solver), 1)


def test_distance_to_collinear_points(solver):
    assert_close(ho.distance([0, 2], [[0, 0], [1, 1], [2, 2]], solver=solver), np.sqrt(2))


def test_the_mean_of_near_duplicates_is_inside(solver, rng):
    X = np.tile(rng.standard_normal((250, 10)), (2, 1)) + 1e-13 * rng.standard_normal((500, 10))
    assert ho.contains(X.mean(axis=0), X, solver=solver)


def test_duplicate_rows_of_standardized_counts_have_distance_zero(solver, rng):
    counts = rng.binomial(15, rng.uniform(0.2, 0.8, 16), (1200, 16))
    X = (counts - counts.mean(axis=0)) / counts.std(axis=0)
    X[:4] = X[100:104]
    result = ho.project(X[:6], X[6:], solver=solver)
    assert (result.distance == 0).tolist() == [True] * 4 + [False] * 2
    assert_close(result.weights @ X[6:], result.nearest)
    assert_close(result.nearest[:4], X[:4])


@pytest.mark.parametrize(
    ("dtype", "shift", "tolerance"),
    [(float, 0, 1e-14), (float, 1e3, 1e-11), (np.float32, 0, 1e-6), (np.float32, 1e3, 1e-3)],
)
def test_distance_between_parallel_lines(solver, dtype, shift, tolerance):
    along, across = np.array([1, 2, 3]) / 7, np.array([3, 0, -1]) / np.sqrt(10)
    first = (make_column(0, 1, 2.3) * along + shift).astype(dtype)
    second = (make_column(0.4, 1.1, 3.7) * along + across + shift).astype(dtype)
    pair = ho.closest_pair(first, second, ho.Affine(), solver=solver)
    assert_close(pair.distance, 1, tolerance)
    assert pair.certificate.ranks == (1, 1, 1)


def test_large_float32_column_does_not_reduce_rank(solver, rng):
    X = (rng.standard_normal((20_000, 2)) * [100, 0.5] + [5e4, 0]).astype(np.float32)
    result = ho.project([0, 40], X, ho.Affine(), solver=solver)
    assert (result.distance, result.certificate.ranks) == (0, (2,))


def test_affine_hulls_of_iris_fill_the_space(solver):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ho.NotSeparableError, match="fills the whole 4-dimensional space"):
        ho.max_margin(X[y == 0], X[y == 1], ho.Affine(), solver=solver)


@pytest.mark.parametrize(
    ("first", "second", "hull", "points"),
    [
        ((0, 2), (5, 7), ho.Flexible(2), (3, 4)),
        ((3, 4, 10), (-1, 0, 1), ho.Reduced(0.4), (4.8, 0.2)),
        ((0, 2), (1, 3), ho.Reduced(0.6), (1.2, 1.8)),
        ((0, 2), (5, 7), (ho.Flexible(2), ho.Reduced(0.5)), (3, 6)),
    ],
)
def test_closest_pair_of_intervals(solver, first, second, hull, points):
    plane = ho.max_margin(make_column(*first), make_column(*second), hull, solver=solver)
    assert_close(plane.pair.points, make_column(*points))
    assert_close(plane.b / plane.w[0], np.mean(points))


def test_closest_pair_reports_intersecting_intervals(solver):
    pair = ho.closest_pair(make_column(0, 2), make_column(1, 3), solver=solver)
    assert pair.intersect
    assert (pair.distance, pair.direction[0]) == (0, 0)
    assert_close(*pair.points)


@pytest.mark.parametrize("n", [3, 49, 98, 103])
def test_minimum_mu_gives_distance_of_means(solver, rng, n):
    first, second = (U, V) if n == 3 else rng.standard_normal((2, n, 3))
    pair = ho.closest_pair(first, second, ho.Reduced(1 / n), solver=solver)
    assert_close(pair.distance, np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)))


def test_mu_below_minimum_raises(solver):
    with pytest.raises(ho.InputError, match="at least 1/3"):
        ho.closest_pair(U, V, ho.Reduced(0.33333), solver=solver)
