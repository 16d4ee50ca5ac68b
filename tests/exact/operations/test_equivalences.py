"""The solve paths agree with the models, with other libraries, and with each other."""

import numpy as np
import pytest
from scipy.optimize import linprog, nnls
from sklearn.svm import SVC, NuSVC

import hullopt as ho
from tests.exact.oracles import (
    assert_close,
    every_bounded_hull,
    every_hull,
    every_solver,
    get_weight_bounds,
    make_rotation,
)


def generate_two_sets(rng, n, d, distance):
    first, second = rng.standard_normal((2, n, d))
    return first + distance / np.sqrt(d), second


@every_hull
@pytest.mark.parametrize(("n", "d"), [(25, 3), (5, 12), (17, 70)])
def test_engines_agree_with_the_models(rng, hull, n, d):
    first, second = generate_two_sets(rng, n, d, 20)
    model = ho.models.closest_pair(first, second, hull)
    assert_close(
        ho.closest_pair(first, second, hull).distance, model.problem.solve("CLARABEL"), 1e-6
    )
    result = ho.project(first, second, hull)
    for i in range(2):
        model = ho.models.projection(first[i], second, hull)
        assert_close(result.distance[i], model.problem.solve("CLARABEL"), 1e-6)
        assert_close(result.nearest[i], model.nearest.value, 2e-3)


@every_hull
@every_solver
def test_named_solvers_are_refined_to_same_result(rng, hull, solver):
    first, second = generate_two_sets(rng, 6, 12, 9)
    for other in (hull, ho.Affine()):
        result = ho.closest_pair(first, second, (hull, other), solver=solver)
        swapped = ho.closest_pair(second, first, (other, hull))
        assert_close(result.points, swapped.points[::-1], 1e-10)
        assert result.certificate.method.startswith(f"{solver} + " if solver else "")
    result = ho.project(first, second, hull, solver=solver)
    assert_close(result.nearest, ho.project(first, second, hull).nearest, 1e-11)


@pytest.mark.parametrize(("n", "d"), [(30, 4), (500, 12), (5000, 6), (40, 100)])
def test_projection_agrees_with_nnls(rng, n, d):
    X, queries = rng.standard_normal((n, d)), 2 * rng.standard_normal((10, d))
    for query, nearest in zip(queries, ho.project(queries, X).nearest, strict=True):
        # In homogeneous coordinates the weights are exact up to a factor.
        weights, _ = nnls(np.vstack([(X - query).T, np.ones(n)]), np.append(np.zeros(d), 1))
        assert_close(nearest, weights @ X / weights.sum(), 1e-10)


@every_bounded_hull
@every_solver
def test_support_agrees_with_linprog(rng, hull, solver):
    X, directions = rng.standard_normal((11, 3)) + 5, 3 * rng.standard_normal((3, 3))
    bounds = tuple(map(float, get_weight_bounds(hull, 11)))
    constraints = {"A_eq": np.ones((1, 11)), "b_eq": [1], "bounds": bounds}
    expected = [-linprog(-X @ w, **constraints).fun for w in directions]
    assert_close(
        ho.support(directions, X, hull, solver=solver), expected, 1e-6 if solver else 1e-11
    )


@every_solver
def test_an_affine_hull_has_finite_support_only_along_its_normals(solver):
    line = np.float32(np.outer([0, 1, 2.3], [1, 2, 3]) / 7 + [1, 0, 0])
    values = ho.support([[3, 0, -1], [0, 0, 0], [1, 0, 0]], line, ho.Affine(), solver=solver)
    assert_close(values, [3, 0, np.inf], 1e-6)


@every_hull
def test_results_are_equivariant_under_similarity_and_permutation(rng, hull):
    first, second = generate_two_sets(rng, 8, 20, 15)
    matrix, shift, order = make_rotation(rng, 20), 100 * rng.standard_normal(20), rng.permutation(8)

    def transform(points):
        return 1e-5 * (points @ matrix + shift)

    pair = ho.closest_pair(transform(first[order]), transform(second[order]), hull)
    assert_close(pair.points, transform(ho.closest_pair(first, second, hull).points), 1e-15)
    nearest = ho.project(transform(first), transform(second[order]), hull).nearest
    assert_close(nearest, transform(ho.project(first, second, hull).nearest), 1e-15)


def test_the_bisector_is_the_hard_margin_svm(rng):
    first, second = generate_two_sets(rng, 40, 4, 7)
    plane = ho.max_margin(first, second)
    h1, h2 = ho.models.svm_h1(first, second), ho.models.svm_h2(first, second)
    assert_close(h1.problem.solve("CLARABEL"), plane.margin, 1e-7)
    h2.problem.solve("CLARABEL")
    svc = SVC(kernel="linear", C=1e6, tol=1e-9, max_iter=10**6).fit(
        np.vstack([first, second]), [1] * 40 + [0] * 40
    )
    expected = np.append(plane.w, plane.b)
    assert_close(np.append(h1.w.value, h1.b.value), expected, 1e-4)
    assert_close(np.append(h2.w.value, h2.b.value), expected / plane.margin, 1e-5)
    assert_close(np.append(svc.coef_, -svc.intercept_), expected / plane.margin, 1e-4)


@pytest.mark.parametrize("mu", [0.0125, 0.02])
def test_reduced_hulls_have_the_direction_of_the_nu_svm(rng, mu):
    first, second = generate_two_sets(rng, 100, 4, 2)
    svc = NuSVC(nu=2 / (mu * 200), kernel="linear", tol=1e-9, max_iter=10**6)
    (normal,) = svc.fit(np.vstack([first, second]), [1] * 100 + [0] * 100).coef_
    assert_close(
        ho.max_margin(first, second, ho.Reduced(mu)).w, normal / np.linalg.norm(normal), 1e-5
    )


@pytest.mark.parametrize("factor", [0, 0.3, 2.5])
def test_a_flexible_hull_is_the_convex_hull_of_stretched_points(rng, factor):
    queries, X = generate_two_sets(rng, 30, 4, 4)
    stretched = (1 - factor) * X.mean(axis=0) + factor * X
    nearest = ho.project(queries, X, ho.Flexible(factor)).nearest
    assert_close(nearest, ho.project(queries, stretched).nearest)


def test_affine_hulls_intersect_from_d_plus_two_rows(rng):
    X = rng.standard_normal((8, 6))
    assert not ho.closest_pair(X[:4], X[4:7], ho.Affine()).intersect
    with pytest.raises(ho.NotSeparableError, match="span the whole 6-dimensional space"):
        ho.max_margin(X[:4], X[4:], ho.Flexible(np.inf))
