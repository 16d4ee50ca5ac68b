"""User-defined hulls on the conic path, against independently computed answers."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls

import hullopt as ho
from tests.exact.conic.hulls import FreeSumHull, FunctionHull
from tests.exact.oracles import (
    CONIC_SOLVERS,
    TRIANGLE,
    U,
    V,
    assert_bounds_contain,
    assert_close,
    every_solver,
    make_column,
)
from tests.user_hulls import (
    Cone,
    ConeWithSupport,
    Hyperdisk,
    HyperdiskWithSupport,
    NormBall,
    NormBallWithSupport,
    Simplex,
)

# On these points the hyperdisk is the unit disk of the plane z = 0, and so is this norm ball.
CROSS = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
DISKS = [NormBall(0.75**0.5), NormBallWithSupport(0.75**0.5), Hyperdisk(), HyperdiskWithSupport()]
SCALES_AND_SHIFTS = [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e9)]


@pytest.mark.parametrize("hull", DISKS, ids=repr)
@pytest.mark.parametrize(("scale", "shift"), SCALES_AND_SHIFTS)
def test_disks_in_every_function(hull, scale, shift):
    X = CROSS * scale + shift
    queries = np.array([[0.5, 0.5, 0], [0, 1, 0], [3, 4, 3], [0.5, 0, -2]]) * scale + shift
    distances = np.array([0, 0, 5, 2]) * scale
    result = ho.project(queries, X, hull, solver="CLARABEL")
    assert_bounds_contain(result.certificate, distances)
    assert result.certificate.gap.max() < 1e-6 * scale
    assert result.certificate.independent == ("WithSupport" in repr(hull))
    assert_close((result.nearest[2] - shift) / scale, [0.6, 0.8, 0], 1e-4)
    assert_close(result.weights @ CROSS, (result.nearest - shift) / scale, 1e-6)
    assert_close(ho.distance(queries, X, hull), distances, 1e-7 * scale)
    assert ho.contains(queries, X, hull).tolist() == [True, True, False, False]
    assert ho.contains(queries, X, hull, tol=3 * scale).tolist() == [True, True, False, True]
    assert_close((ho.support([3, 4, 1], X, hull) - 8 * shift) / scale, 5, 1e-6)

    plane = ho.max_margin(X + scale * np.array([3, 4, 4]), X, hull)
    assert_bounds_contain(plane.certificate, 2.5 * scale)
    assert_close(plane.w, [0.36, 0.48, 0.8], 1e-4)
    with pytest.raises(ho.NotSeparableError):
        ho.max_margin(X + scale * np.array([1, 1, 0]), X, hull)


@pytest.mark.parametrize("hull", [Cone(), ConeWithSupport()], ids=repr)
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_cones_in_every_function(hull, scale):
    X = np.array([[2, 0], [1, 1]]) * scale
    queries = np.array([[900, 1], [1, 1], [-3, -4], [0, 2]]) * scale
    result = ho.project(queries, X, hull, solver="CLARABEL")
    assert_bounds_contain(result.certificate, np.array([0, 0, 5, np.sqrt(2)]) * scale)
    assert_close(result.weights.toarray(), [[449.5, 1], [0, 1], [0, 0], [0, 1]], 1e-4)
    assert ho.contains(queries, X, hull).tolist() == [True, True, False, False]
    assert_close(ho.support([[-1, 0.5], [0, 1]], X, hull) / scale, [0, np.inf], 1e-7)
    assert ho.closest_pair(X, -X, hull).intersect

    others = np.array([[1e6, -2e6], [2e6, -1e6]]) * scale
    for sign, sets, hulls in ((1, (X, others), (hull, None)), (-1, (others, X), (None, hull))):
        plane = ho.max_margin(*sets, hulls)
        assert_bounds_contain(plane.certificate, 5e5 * scale)
        assert_close(plane.w, [0, sign], 1e-4)


@every_solver
@pytest.mark.parametrize("decades", [0, 9])
def test_cone_matches_nnls_for_any_row_and_query_norms(rng, solver, decades):
    X = rng.standard_normal((12, 4)) + 1
    queries = rng.standard_normal((6, 4)) * np.logspace(0, 9, 6)[:, None]
    result = ho.project(queries, X * np.logspace(0, -decades, 12)[:, None], Cone(), solver=solver)
    assert_bounds_contain(
        result.certificate, np.array([nnls(X.T, query)[1] for query in queries]), 1e-5
    )


@every_solver
def test_user_simplex_matches_built_in_convex_hull(rng, solver):
    X = rng.standard_normal((25, 4)) * [1, 1, 1e-3, 1e-6]
    near = rng.dirichlet(np.full(25, 0.1), 6) @ X + 1e-5 * rng.standard_normal((6, 4))
    queries = np.vstack([near, rng.standard_normal((4, 4)) * np.logspace(0, 9, 4)[:, None]])
    result = ho.project(queries, X, Simplex(), solver=solver)
    assert_bounds_contain(result.certificate, ho.distance(queries, X))
    assert result.weights.min() > -1e-7


@every_solver
def test_distant_query_has_accurate_nearest_point(solver):
    assert_close(
        ho.project([0.3, -1e4], TRIANGLE, Simplex(), solver=solver).nearest, [0.3, 0], 1e-6
    )
    pair = ho.closest_pair(U, V + np.array([0.3, 1e4]), Simplex(), solver=solver)
    assert_close(pair.points, [[1.3, 0], [1.3, 10_001]], 1e-6)


@pytest.mark.parametrize("solver", CONIC_SOLVERS)
@pytest.mark.parametrize("decades", [0, 3, 5])
def test_unbounded_weights_span_narrow_directions(rng, solver, decades):
    widths = np.logspace(0, -decades, 3)
    X, queries = rng.standard_normal((20, 3)) * widths, 2 * rng.standard_normal((5, 3))
    ball = ho.enclosing_ball(X)
    expected = np.maximum(np.linalg.norm(queries - ball.center, axis=1) - ball.radius, 0)
    assert_bounds_contain(ho.project(queries, X, Hyperdisk(), solver=solver).certificate, expected)
    for rows in (X[:4], X):
        expected = np.array([nnls(rows.T, query)[1] for query in queries])
        assert_bounds_contain(
            ho.project(queries, rows, Cone(), solver=solver).certificate, expected
        )


@pytest.mark.parametrize(("hull", "width"), [(Hyperdisk(), 1e-10), (Cone(), 1e-7)], ids=repr)
def test_unresolvably_narrow_direction_raises(rng, hull, width):
    X = rng.standard_normal((20, 3)) * [1, 1, width]
    with pytest.raises(ho.CertificationError, match="too nearly flat"):
        ho.distance([0, 0, 1], X, hull, solver="CLARABEL")


@pytest.mark.parametrize("hull", [Hyperdisk(), Cone()], ids=repr)
@pytest.mark.parametrize("solver", [None, "CLARABEL"])
def test_float32_rounding_does_not_increase_rank(rng, hull, solver):
    X, queries = rng.standard_normal((12, 2)) @ rng.standard_normal((2, 4)), np.eye(4)
    actual = ho.distance(queries, np.float32(X), hull, solver=solver)
    assert_close(actual, ho.distance(queries, X, hull), 1e-5)


def test_affine_hull_keeps_its_rank_in_pair_with_user_hull():
    narrow_triangle, point = [[0, 0], [1, 1e-10], [2, 0]], [[0, 1]]
    assert ho.closest_pair(narrow_triangle, point, (ho.Affine(), Simplex())).intersect
    pair = ho.closest_pair(point, narrow_triangle, (Simplex(), ho.Affine(rank_tol=1e-6)))
    assert_close([pair.distance, *(pair.weights[1] @ narrow_triangle)], [1, 0, 0], 1e-4)
    assert pair.certificate.ranks == (1,)


@pytest.mark.parametrize(
    "make_constraints",
    [
        lambda weights, points: [weights >= 0, points[:, 0] @ weights <= 20],
        lambda weights, points: [weights >= 0, weights[points[:, 0] > 25] == 0],
        lambda weights, points: [weights >= 0] + [weights[2] == 0] * int(points.max() > 25),
    ],
    ids=["as constants", "as an index", "in a condition"],
)
def test_constraints_receive_input_coordinates(make_constraints):
    assert_close(
        ho.distance([50], make_column(10, 20, 30), FunctionHull(make_constraints)), 30, 1e-6
    )


def test_support_receives_same_coordinates_as_constraints():
    class Trimmed(ho.Hull):
        def constraints(self, weights, points):
            return [weights >= 0, weights[int(np.searchsorted(points[:, 0], 25)) :] <= 0]

        def support(self, directions, points):
            return (directions @ points[points[:, 0] < 25].T).max(axis=1)

    assert_close(ho.support([1], make_column(10, 20, 30), Trimmed()), 20)
    certificate = ho.project([50], make_column(10, 20, 30), Trimmed()).certificate
    assert certificate.independent
    assert_bounds_contain(certificate, 30)


def test_constraints_may_have_auxiliary_variables():
    def bound_l1_norm(weights, points):
        sizes = cp.Variable(len(points), nonneg=True)
        return [weights <= sizes, -weights <= sizes, cp.sum(sizes) <= 2]

    assert_close(ho.distance([5], make_column(0, 2), FunctionHull(bound_l1_norm)), 2, 1e-7)


def test_bounded_hull_with_free_sum():
    hull = FreeSumHull(lambda weights, points: [weights >= 0, cp.sum(weights) <= 2])
    for points in (make_column(3), make_column(3, 1e-3)):
        assert_close(ho.distance(make_column(-1, 4, 10), points, hull), [1, 0, 4], 1e-7)


def test_subclass_of_built_in_hull_uses_overridden_constraints():
    class Halved(ho.Convex):
        def constraints(self, weights, points):
            return [*super().constraints(weights, points), weights[1] <= 0.5]

    assert_close(ho.distance([5], make_column(0, 2), Halved()), 4, 1e-7)
    assert_close(ho.support([1], make_column(0, 2), Halved()), 1, 1e-7)


@pytest.mark.parametrize("function", [ho.distance, ho.closest_pair, ho.support])
@pytest.mark.parametrize(
    ("hull", "message"),
    [
        (NormBall(0.5), "is empty"),
        (FunctionHull(lambda weights, points: [cp.FiniteSet(weights, [0, 1])]), "not convex"),
        (FunctionHull(lambda weights, points: [weights <= np.nan]), "NaN"),
        (FunctionHull(lambda weights, points: [weights <= cp.Parameter()]), "give it a value"),
        (ho.Hull(), "must define constraints"),
        (FunctionHull(lambda weights, points: [cp.norm(weights) >= 1]), "not convex"),
        (
            FunctionHull(lambda weights, points: [weights == cp.Variable(3, boolean=True)]),
            "not convex",
        ),
        (FunctionHull(lambda weights, points: weights >= 0), "must return a list"),
    ],
)
def test_invalid_constraints_raise(function, hull, message):
    with pytest.raises(ho.InputError, match=message):
        function(U, V, hull)


@pytest.mark.parametrize(
    ("function", "corrupt", "message"),
    [
        (ho.distance, lambda values: values - 0.1, "below a point"),
        (ho.support, lambda values: values[:, None], "one value for each row"),
        (ho.support, lambda values: values * np.nan, "returned NaN"),
    ],
)
def test_invalid_support_method_raises(function, corrupt, message):
    class Corrupted(HyperdiskWithSupport):
        def support(self, directions, points):
            return corrupt(super().support(directions, points))

    with pytest.raises(ho.InputError, match=message):
        function(U, V, Corrupted(), solver="CLARABEL" if function is ho.distance else None)
