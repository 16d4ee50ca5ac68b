"""L1 and L∞ distances and margins, against linear programs in SciPy."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.optimize import linprog

import hullopt as ho

NORMS = pytest.mark.parametrize("norm", [1, np.inf])
N = 12
BOXES = [
    (ho.Convex(), (0, 1)),
    (ho.Reduced(0.2), (0, 0.2)),
    (ho.Flexible(1.5), (-0.5 / N, None)),
    (ho.Bounded(-1, 0.1), (-1, 0.1)),
    (ho.Cone(), (0, None)),
    (ho.Affine(), (None, None)),
]


class Spread(ho.Hull):
    def constraints(self, weights, points):
        return [weights >= 0, cp.pnorm(weights, 3) <= 0.4]


def get_dual(norm):
    return 1 if norm == np.inf else np.inf


def solve_by_linprog(sets, target, bounds, norm, *, sums_to_one=True):
    """Minimize the norm of the sum of one point per set, minus `target`."""
    rows, d = np.vstack(sets).T, len(target)
    slack = np.eye(d) if norm == 1 else np.ones((d, 1))
    sums = block_diag(*[np.ones(len(each)) for each in sets])[: len(sets) * sums_to_one]
    return linprog(
        np.r_[np.zeros(rows.shape[1]), np.ones(slack.shape[1])],
        np.block([[rows, -slack], [-rows, -slack]]),
        np.r_[target, -target],
        np.c_[sums, np.zeros((len(sums), slack.shape[1]))],
        np.ones(len(sums)),
        [bounds] * rows.shape[1] + [(0, None)] * slack.shape[1],
    ).fun


@NORMS
@pytest.mark.parametrize(("hull", "bounds"), BOXES, ids=repr)
@pytest.mark.parametrize("solver", [None, "CLARABEL"])
def test_projection_matches_linprog(hull, bounds, norm, solver):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(1, 1, (N, 15)), rng.normal(size=(3, 15))
    result = ho.project(queries, X, hull, norm=norm, solver=solver)
    expected = [
        solve_by_linprog([X], q, bounds, norm, sums_to_one=hull.sums_to_one) for q in queries
    ]
    tolerance = 1e-5 if solver else 1e-9
    assert_allclose(result.distance, expected, atol=tolerance)
    assert_allclose(np.linalg.norm(result.nearest - queries, norm, 1), expected, atol=tolerance)
    assert_allclose(result.weights @ X, result.nearest, atol=tolerance)
    assert result.certificate.independent or (solver and not hull.sums_to_one)
    assert (result.certificate.lower <= np.add(expected, 1e-12)).all()
    assert (result.certificate.upper >= np.subtract(expected, 1e-12)).all()
    assert (result.certificate.gap <= tolerance).all()


@NORMS
@pytest.mark.parametrize(("hull", "bounds"), BOXES, ids=repr)
def test_margin_matches_linprog_and_is_attained(hull, bounds, norm):
    rng = np.random.default_rng(1)
    U, V = rng.normal(2, 1, (N, 30)), rng.normal(-1, 1, (N, 30))
    if not hull.sums_to_one:
        assert ho.closest_pair(U, V, hull, norm=norm).intersect
        return
    plane = ho.max_margin(U, V, hull, norm=norm)
    assert_allclose(2 * plane.margin, solve_by_linprog([U, -V], np.zeros(30), bounds, norm))
    assert_allclose(np.linalg.norm(plane.w, get_dual(norm)), 1)
    assert_allclose(-ho.support(-plane.w, U, hull) - plane.b, plane.margin)
    assert_allclose(plane.b - ho.support(plane.w, V, hull), plane.margin)
    assert_allclose([plane.pair.weights[0] @ U, plane.pair.weights[1] @ V], plane.pair.points)
    assert plane.certificate.gap < 1e-10


@NORMS
@pytest.mark.parametrize(("hull", "bounds"), [BOXES[0], (ho.Reduced(0.005), (0, 0.005))], ids=repr)
def test_column_generation_matches_linprog(hull, bounds, norm):
    rng = np.random.default_rng(2)
    X, queries = rng.normal(size=(900, 6)), rng.normal(0, 3, (4, 6))
    result = ho.project(queries, X, hull, norm=norm)
    assert_allclose(result.distance, [solve_by_linprog([X], q, bounds, norm) for q in queries])
    assert result.certificate.method == "simplex"


@pytest.mark.parametrize(("norm", "factor"), [(1, 1.5), (np.inf, 1)])
@pytest.mark.parametrize("step", [2.0**-30, 0.125])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 2.0**20)])
def test_small_distances_keep_their_digits_at_any_scale(norm, factor, step, scale, shift):
    triangle, query = np.array([[0, 0], [2, 0], [0, 1]]), np.array([1, 0.5]) + step
    result = ho.project(query * scale + shift, triangle * scale + shift, norm=norm)
    assert_allclose(result.distance, factor * step * scale, rtol=1e-5)
    assert result.certificate.gap <= 1e-13 * scale


@NORMS
@pytest.mark.parametrize(
    "hull", [Spread(), ho.KLBall(0.3), ho.NormBall(0.3), ho.Dilated(ho.Convex(), 0.5)], ids=repr
)
def test_curved_hulls_match_their_model(hull, norm):
    rng = np.random.default_rng(3)
    U, V = rng.normal(3, 1, (N, 3)), rng.normal(-2, 1, (N, 3))
    plane = ho.max_margin(U, V, hull, norm=norm)
    expected = ho.models.closest_pair(U, V, hull, norm=norm).problem.solve("CLARABEL")
    assert_allclose(2 * plane.margin, expected, rtol=1e-6)
    assert_allclose(np.linalg.norm(plane.w, get_dual(norm)), 1)
    assert_allclose(plane.b - ho.support(plane.w, V, hull), plane.margin, rtol=1e-5)
    assert plane.certificate.independent != isinstance(hull, Spread)
    expected = ho.models.projection(V[0], U, hull, norm=norm).problem.solve("CLARABEL")
    assert_allclose(ho.distance(V[0], U, hull, norm=norm), expected, rtol=1e-6)


def test_prepared_hull_keeps_its_norm_and_only_tol_depends_on_it():
    prepared = pickle.loads(pickle.dumps(ho.PreparedHull([[0, 0], [-1, 0]], norm=1)))
    assert prepared.distance([3, 4]) == ho.distance([3, 4], prepared) == pytest.approx(7)
    assert ho.distance([3, 4], prepared, norm=2) == pytest.approx(5)
    assert ho.closest_pair(prepared, [[3, 4]]).distance == pytest.approx(7)
    assert_array_equal(prepared.contains([[-0.5, 0], [-0.5, 1e-9]]), [True, False])
    assert_array_equal(prepared.contains([[3, 4], [3, 2]], tol=6), [False, True])
    with pytest.raises(ho.InputError, match="prepared with norm=1 and norm=inf"):
        ho.closest_pair(prepared, ho.PreparedHull([[3, 4]], norm=np.inf))


@pytest.mark.parametrize("norm", [0, 3, 1.5, -np.inf, np.nan, "inf", None, True, [1]])
def test_other_norms_are_rejected(norm):
    for function in (ho.distance, ho.max_margin, ho.models.projection, ho.models.closest_pair):
        with pytest.raises(ho.InputError, match=r"norm must be 1, 2 or np\.inf"):
            function([[1.0]], [[0.0]], norm=norm)


@NORMS
@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(fraction=0.5)], ids=repr)
@pytest.mark.parametrize("seed", [5, 21])
def test_distant_rows_and_wide_columns_keep_the_gap_small(hull, norm, seed):
    rng = np.random.default_rng(seed)
    X, queries = rng.normal(size=(25, 6)), rng.normal(0, 2, (3, 6))
    result = ho.project(queries, np.vstack([X, np.full(6, 1e9)]), hull, norm=norm)
    assert (result.certificate.gap <= 1e-9 * result.distance).all()
    scales = 10.0 ** np.array([-4, -4, -3, 0, 5, 5])
    result = ho.project(queries * scales, X * scales, hull, norm=norm)
    assert (result.certificate.gap <= 1e-4 * result.distance).all()


@NORMS
def test_dilated_distance_is_invariant_to_a_large_shift(norm):
    X, hull = np.random.default_rng(4).integers(-9, 9, (20, 3)), ho.Dilated(ho.Convex(), 1.5)
    expected = ho.distance([20, 10, 5], X, hull, norm=norm)
    assert_allclose(
        ho.distance(np.add([20, 10, 5], 1e10), X + 1e10, hull, norm=norm), expected, 1e-6
    )


def test_lower_bound_is_independent_only_if_no_support_value_needs_a_solver():
    class SideCondition(ho.Hull):
        def constraints(self, weights, points):
            return [weights >= 0, weights[0] + 2 * weights[1] >= 0.5]

    U, V = np.random.default_rng(5).normal(size=(2, 6, 3))
    for hull, expected in ((ho.Hyperdisk(), True), (SideCondition(), False)):
        pair = ho.closest_pair(U + 9, V, (hull, ho.KLBall(0.1)), norm=1)
        assert pair.certificate.independent is expected
