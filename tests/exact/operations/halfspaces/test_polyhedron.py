import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from sklearn.datasets import load_iris

import hullopt as ho
from hullopt.exact.conic.solvers import list_installed_solvers
from hullopt.exact.operations.halfspaces import projection as polyhedron_projection

SOLVERS = [
    None,
    *(name for name in ("CLARABEL", "ECOS", "OSQP") if name in list_installed_solvers()),
]
SQUARE = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
UNIT_SQUARE = ho.Halfspaces(SQUARE, np.ones(4))


def make_random_case(seed, facet_count, member_count, column_count, query_count=6):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((facet_count, column_count))
    b = (rng.standard_normal((member_count, column_count)) @ A.T).max(axis=0)
    return 3 * rng.standard_normal((query_count, column_count)), ho.Halfspaces(A, b)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("A", "b", "query", "expected"),
    [
        pytest.param(SQUARE, [1, 1, 1, 1], [0.5, 0], 0, id="inside"),
        pytest.param(SQUARE, [1, 1, 1, 1], [1, 1], 0, id="on a vertex"),
        pytest.param(SQUARE, [1, 1, 1, 1], [3, 0], 2, id="facet"),
        pytest.param(SQUARE, [1, 1, 1, 1], [4, 5], 5, id="vertex"),
        pytest.param(SQUARE, [1, 0, 1, 0], [4, 4], 5, id="no interior"),
        pytest.param(SQUARE, [0, 0, 0, 0], [3, -4], 5, id="one point"),
        pytest.param(SQUARE, [1, 1, 1e30, np.inf], [4, 5], 5, id="distant facets"),
        pytest.param(SQUARE, np.full(4, np.inf), [4, 5], 0, id="whole space"),
        pytest.param(SQUARE[[0, 0, 1, 1]], [1, 1, 1, 2], [4, 5], 5, id="unbounded, repeats"),
        pytest.param([[1e-90, 0], [0, 1e90], [0, 0]], [1e-90, 1e90, 0], [4, 5], 5, id="row norms"),
        pytest.param([[1e-4, 1], [1e-4, -1]], [0, 0], [2, 0], 2, id="thin wedge"),
        pytest.param([[1e-18, 1], [1e-18, -1]], [0, 0], [2, 0], 2, id="very thin wedge"),
        pytest.param([[0.1, 0.7], [-0.3, -2.1]], [0, 0], [8, 6], 50**0.5, id="rounded equality"),
    ],
)
def test_known_distances(A, b, query, expected, solver):
    result = ho.project(query, ho.Halfspaces(A, b), solver=solver)
    assert result.distance == pytest.approx(expected, rel=1e-10)
    assert result.certificate.lower <= expected <= result.certificate.upper
    assert result.certificate.gap <= 1e-9
    assert result.weights.shape == (len(b),)
    assert_allclose(result.weights @ np.array(A, float), query - result.nearest, atol=1e-9)


@pytest.mark.parametrize(
    ("scale", "shift"),
    [(1e-9, 0), (1e9, 0), (1, 1e6), ([1e-3, 1, 1e3], 0), ([1e-6, 1, 1e6], 0), ([1e9, 1e-9, 1], 3)],
)
def test_facets_of_polytope_agree_with_its_vertices(scale, shift):
    rng = np.random.default_rng(0)
    points, queries = rng.standard_normal((30, 3)), 1.5 * rng.standard_normal((40, 3))
    A, b = np.hsplit(ConvexHull(points).equations * 10.0 ** rng.integers(-9, 9), [3])
    halfspaces = ho.Halfspaces(A / scale, shift * A.sum(axis=1) - b.ravel())
    points, queries = (points + shift) * scale, (queries + shift) * scale
    result = ho.project(queries, halfspaces)
    assert_allclose(result.distance, ho.distance(queries, points), rtol=1e-6)
    assert_array_equal(ho.contains(queries, halfspaces), ho.contains(queries, points))
    assert ho.contains(result.nearest, halfspaces).all()
    directions = rng.standard_normal((10, 3)) / scale
    assert_allclose(ho.support(directions, halfspaces), (directions @ points.T).max(1), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shift", [0, 1, 1e3])
def test_single_point_with_rounded_offsets_is_not_empty(dtype, shift):
    rng = np.random.default_rng(3)
    A, point = rng.standard_normal((40, 4)).astype(dtype), shift * rng.random(4).astype(dtype)
    halfspaces, queries = ho.Halfspaces(A, A @ point), point + rng.standard_normal((30, 4))
    atol = 200 * np.finfo(dtype).eps * (1 + shift)
    expected = np.linalg.norm(queries - point, axis=1)
    assert_allclose(ho.distance(queries, halfspaces), expected, atol=atol)
    assert_allclose(ho.support(np.eye(4), halfspaces), point, atol=atol)
    assert ho.contains(point, halfspaces)


@pytest.mark.parametrize("shape", [(3, 5, 8), (40, 2, 3), (64, 1, 4), (256, 30, 30)], ids=str)
def test_distance_matches_cvxpy_model(shape):
    queries, halfspaces = make_random_case(0, *shape)
    result = ho.project(queries, halfspaces)
    models = [ho.models.polyhedron_distance(q, halfspaces.A, halfspaces.b) for q in queries]
    assert result.certificate.method == "active set"
    assert result.distance.max() > 1
    assert_allclose(result.distance, [m.problem.solve("CLARABEL") for m in models], atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_degenerate_integer_programs_match_highs(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.integers(-1, 2, (9, 4)), rng.integers(-1, 3, 9)
    halfspaces, directions = ho.Halfspaces(A, b), rng.integers(-1, 2, (6, 4))
    if linprog(np.zeros(4), A, b, bounds=(None, None)).status == 2:
        with pytest.raises(ho.InputError, match="empty"):
            ho.support(directions, halfspaces)
        return
    results = [linprog(-c, A, b, bounds=(None, None)) for c in directions]
    expected = [-result.fun if result.success else np.inf for result in results]
    assert_allclose(ho.support(directions, halfspaces), expected, atol=1e-9)
    assert ho.contains(ho.project(3 * directions, halfspaces).nearest, halfspaces).all()


def test_support_of_halfspace_is_finite_only_along_its_normal():
    halfspace = ho.Halfspaces([[0.1, 0.7]], [2])
    directions = [[0.3, 2.1], [0, 0], [0.1, 0.7 + 1e-10], [-0.1, -0.7]]
    assert_allclose(ho.support(directions, halfspace), [6, 0, np.inf, np.inf])


def test_result_is_independent_of_batch_and_n_jobs():
    queries, halfspaces = make_random_case(1, 200, 10, 12, 300)
    queries[0] *= 1e12
    distances = ho.distance(queries, pickle.loads(pickle.dumps(halfspaces)), n_jobs=2)
    assert_array_equal(distances[:20], [ho.distance(query, halfspaces) for query in queries[:20]])


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_named_solver_is_used_and_refined(solver):
    case = make_random_case(1, 40, 10, 5)
    result = ho.project(*case, solver=solver)
    assert result.certificate.method == f"{solver} + active set"
    assert_allclose(result.distance, ho.distance(*case), rtol=1e-12)


@pytest.mark.parametrize(("step_factor", "multiplier_factor"), [(0.5, 1), (1.01, 1), (1, 0)])
def test_wrong_float64_solution_is_rejected(monkeypatch, step_factor, multiplier_factor):
    case = make_random_case(2, 40, 10, 5)
    expected, solve = ho.distance(*case), polyhedron_projection.solve_least_distance

    def corrupt_solution(*arguments):
        steps, multipliers = solve(*arguments)
        return step_factor * steps, multiplier_factor * multipliers

    monkeypatch.setattr(polyhedron_projection, "solve_least_distance", corrupt_solution)
    result = ho.project(*case)
    assert "dual active set" in result.certificate.method
    assert_allclose(result.distance, expected, rtol=1e-12)


def test_certification_error_names_row(monkeypatch):
    monkeypatch.setattr(polyhedron_projection, "ITERATIVE_GAP_RTOL", -1)
    queries = np.zeros((9000, 2))
    queries[8765] = 4, 5
    with pytest.raises(ho.CertificationError, match="row 8765"):
        ho.distance(queries, UNIT_SQUARE)


@pytest.mark.parametrize("function", [ho.project, ho.distance, ho.contains, ho.support])
@pytest.mark.parametrize(
    ("A", "b", "rows"),
    [
        (SQUARE, [-1, 1, -1, 1], "0, 2"),
        (SQUARE, [1e-9, 1e9, -1.001e-9, 1e9], "0, 2"),
        (SQUARE, [1, 1e9, 1, -1e9 - 1e-3], "1, 3"),
        ([[0.1, 0.7], [1, 0], [-0.3, -2.1]], [1, -5, -4], "0, 2"),
        ([[1, 0], [0, 0]], [1, -1], "1"),
        (SQUARE, [1, 1, 1, -np.inf], "3"),
    ],
)
def test_empty_set_names_inconsistent_rows(function, A, b, rows):
    with pytest.raises(ho.InputError, match=rf"empty.*\[{rows}\]"):
        function([3, 4], ho.Halfspaces(A, b))


def test_contains_uses_tol_as_distance_and_type_precision_by_default():
    assert ho.contains([[4, 5], [4, 5.1]], UNIT_SQUARE, tol=5).tolist() == [True, False]
    halfspace = ho.Halfspaces([[1]], [0.1])
    assert ho.contains(np.float32([0.1]), halfspace)
    assert not ho.contains([float(np.float32(0.1))], halfspace)


def test_column_names_are_checked_and_inputs_are_copied():
    A, b = pd.DataFrame(SQUARE, columns=["x", "y"]), np.ones(4)
    halfspaces = ho.Halfspaces(A, b)
    b[:] = 0
    assert_allclose(ho.distance(pd.DataFrame({"x": [4], "y": [5]}), halfspaces), [5])
    with pytest.raises(ho.InputError, match="different orders"):
        ho.distance(pd.DataFrame({"y": [4], "x": [5]}), halfspaces)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ho.Halfspaces(SQUARE, [1, 1]), r"shape \(4,\), not \(2,\)"),
        (lambda: ho.Halfspaces(SQUARE, [1, 1, np.nan, 1]), "b holds nan at row 2"),
        (lambda: ho.Halfspaces(SQUARE, list("abcd")), "b must be real"),
        (lambda: ho.distance([0, 0], UNIT_SQUARE, ho.Convex()), "Omit hull"),
        (lambda: ho.distance([0, 0], UNIT_SQUARE, solver="NONE"), "NONE"),
        (lambda: ho.distance([0, 0], UNIT_SQUARE, norm=1), "Omit norm"),
        (lambda: ho.closest_pair(UNIT_SQUARE, SQUARE), "U must be points here, not a Halfspaces"),
        (lambda: ho.enclosing_ball(UNIT_SQUARE), "not a Halfspaces"),
        (lambda: ho.PreparedHull(UNIT_SQUARE), "not a Halfspaces"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ho.InputError, match=message):
        call()


def test_verify_distances_accepts_karch_polyhedron():
    X, y = load_iris(return_X_y=True)
    polyhedron = ho.KArchClassifier(16, random_state=0).fit(X, y).polyhedra_[0]
    to_facets = (X @ polyhedron.directions.T - polyhedron.offsets).max(axis=1).clip(min=0)
    report = ho.verify_distances(to_facets, X, polyhedron)
    assert report.is_lower_bound
    assert not report.ok
    assert ho.verify_distances(report.exact.astype(np.float32), X, polyhedron).ok
    assert ho.contains(X[polyhedron.members], polyhedron).all()


@pytest.mark.parametrize("seed", range(10))
def test_support_of_rank_deficient_rows_with_mixed_column_scales(seed):
    rng = np.random.default_rng(seed)
    normals, basis = rng.standard_normal((20, 3)), rng.standard_normal((3, 7))
    basis *= 10.0 ** rng.integers(-9, 10, 7)
    expected = ho.support(normals, ho.Halfspaces(normals, np.ones(20)))
    assert_allclose(
        ho.support(normals @ basis, ho.Halfspaces(normals @ basis, np.ones(20))), expected
    )
