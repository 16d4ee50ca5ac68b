"""The oracle path, against closed forms, the CVXPY model and the box path."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import brentq

import hullopt as ho
from hullopt.exact.oracle import problem
from hullopt.exact.oracle.oracle_set import OracleSet

METHODS = {"Frank–Wolfe", "Newton", "active set"}


class Permutohedron(ho.Hull):
    """The weights that a decreasing sequence majorizes: a polytope that is not recognized."""

    def constraints(self, weights, points):
        limits = np.cumsum([0.5, 0.3, 0.2])
        return [weights >= 0, *(cp.sum_largest(weights, k + 1) <= limits[k] for k in range(2))]

    def maximize_linear(self, scores, points):
        weights = np.zeros(scores.shape)
        np.put_along_axis(weights, np.argsort(-scores, axis=1)[:, :3], [0.5, 0.3, 0.2], axis=1)
        return weights


class CubicBall(ho.Hull):
    sums_to_one = False

    def constraints(self, weights, points):
        return [cp.norm(weights, 3) <= 0.1]

    def maximize_linear(self, scores, points):
        weights = np.sign(scores) * np.sqrt(np.abs(scores))
        return 0.1 * weights / np.linalg.norm(weights, 3, axis=1, keepdims=True)


class Faulty(Permutohedron):
    def __init__(self, corrupt):
        self.corrupt = corrupt

    def maximize_linear(self, scores, points):
        return self.corrupt(lambda sign=1: Permutohedron().maximize_linear(sign * scores, points))


HULLS = [
    ho.NormBall(0.2),
    ho.NormBall(0.6, p=1),
    ho.NormBall(0.25) & ho.Convex(),
    ho.NormBall(0.6) & ho.Reduced(0.5),
    ho.NormBall(0.8, p=1) & ho.Convex(),
    ho.NormBall(1.9, p=1) & ho.Bounded(0.01, 0.07),
    ho.KLBall(0.4),
    ho.KLBall(1.0) & ho.Reduced(0.2),
    Permutohedron(),
    CubicBall(),
]


def make_points(layout):
    rng = np.random.default_rng(0)
    return {
        "tall": rng.normal(size=(30, 4)),
        "wide": rng.normal(size=(20, 35)),
        "flat": rng.normal(size=(30, 2)) @ rng.normal(size=(2, 5)),
        "graded": rng.normal(size=(30, 4)) * [1, 1e-2, 1e-5, 1e-9],
        "grid": rng.integers(0, 3, (30, 3)).astype(float),
    }[layout]


def compute_radius(points):
    return np.linalg.norm(points - points.mean(axis=0), axis=1).max()


def assert_certified(certificate, radius):
    assert certificate.independent
    assert set(certificate.method.split(", ")) <= METHODS
    assert np.max(certificate.gap) <= 1e-9 * radius


@pytest.mark.parametrize("layout", ["tall", "wide", "flat", "graded", "grid"])
@pytest.mark.parametrize("hull", HULLS, ids=repr)
def test_projection_matches_model_and_resolves_boundary(hull, layout):
    points, rng = make_points(layout), np.random.default_rng(1)
    radius, prepared = compute_radius(points), ho.PreparedHull(points, hull)
    queries = 2 * radius * rng.normal(size=(6, points.shape[1]))
    result = prepared.project(queries)
    assert_certified(result.certificate, radius)
    assert result.weights @ points == pytest.approx(result.nearest, abs=1e-12)
    expected = ho.models.projection(queries[0], points, hull).problem.solve("CLARABEL")
    assert result.distance[0] == pytest.approx(expected, abs=1e-6 * radius)

    # Along the normal the distance is known, and between points of the hull it is zero.
    normals = (queries - result.nearest) / result.distance[:, None]
    outside = prepared.project(result.nearest + 1e-3 * normals)
    assert_certified(outside.certificate, radius)
    assert outside.distance == pytest.approx(np.full(6, 1e-3), abs=1e-8 * radius)
    mean = result.nearest.mean(axis=0)
    inside = np.vstack([mean + f * (result.nearest - mean) for f in (1, 0.999, 0.5)])
    assert_certified(prepared.project(inside).certificate, radius)
    assert prepared.contains(inside).all()
    assert not prepared.contains(result.nearest + 1e-6 * normals).any()


@pytest.mark.parametrize("hull", HULLS, ids=repr)
def test_pair_and_support_match_models(hull):
    points, rng = make_points("tall"), np.random.default_rng(2)
    others = rng.normal(size=(25, 4)) + 3
    for other_hull in (hull, ho.Convex(), ho.Flexible(0.5), ho.Reduced(0.2)):
        pair = ho.closest_pair(points, others, (hull, other_hull))
        assert_certified(pair.certificate, 2 * compute_radius(others))
        model = ho.models.closest_pair(points, others, (hull, other_hull))
        assert pair.distance == pytest.approx(model.problem.solve("CLARABEL"), abs=1e-6)
        assert pair.weights[1] @ others == pytest.approx(pair.points[1], abs=1e-12)
        difference = pair.points[0] - pair.points[1]
        assert pair.distance * pair.direction == pytest.approx(difference, abs=1e-4)
    assert ho.closest_pair(points, points[::-1] + 0.01, hull).intersect
    expected = ho.models.support(others[0], points, hull).problem.solve("CLARABEL")
    assert ho.support([others[0], np.zeros(4)], points, hull) == pytest.approx(
        [expected, 0], abs=1e-5
    )


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e6)])
def test_bounds_hold_exact_distance_to_ellipsoid(factor, shift):
    axes = np.array([4, 2, 0.5, 2**-10])
    points = np.vstack([np.diag(axes), -np.diag(axes)])
    queries = np.round(np.random.default_rng(3).normal(size=(20, 4)) * 2**10) / 2**8
    variances = 2 * (0.25 * axes) ** 2

    def compute_distance(q):
        root = brentq(lambda t: variances @ (q / (variances + t)) ** 2 - 1, 1e-12, 1e3, xtol=1e-15)
        return np.linalg.norm(root * q / (variances + root))

    expected = factor * np.array([compute_distance(query) for query in queries])
    bounds = ho.project(
        factor * queries + shift, factor * points + shift, ho.NormBall(0.25)
    ).certificate
    assert_certified(bounds, 4 * factor)
    assert np.all((bounds.lower <= expected) & (expected <= bounds.upper))


@pytest.mark.parametrize("hull", [ho.KLBall(5.0), ho.NormBall(2.0) & ho.Convex()], ids=repr)
def test_inactive_ball_gives_convex_hull(hull):
    triangle = [[0, 0], [1, 0], [0, 1]]
    result = ho.project([[1, 1], [0.3, -1e4], [0.5, -1e-7], [0.5, 0]], triangle, hull)
    assert result.nearest == pytest.approx(
        np.array([[0.5, 0.5], [0.3, 0], [0.5, 0], [0.5, 0]]), abs=1e-8
    )
    assert result.distance == pytest.approx([0.5**0.5, 1e4, 1e-7, 0], abs=1e-9)


@pytest.mark.parametrize(
    "hull", [ho.NormBall(0.0), ho.NormBall(0.0, p=1), ho.KLBall(0.0)], ids=repr
)
def test_zero_radius_gives_mean(hull):
    result = ho.project([4, 5], [[0, 0], [2, 0], [1, 3]], hull)
    assert_certified(result.certificate, 1)
    assert result.distance == pytest.approx(5, abs=1e-12)


@pytest.mark.parametrize("points", [[[1, 1]], [[1, 1]] * 3])
@pytest.mark.parametrize(
    "hull", [ho.NormBall(0.5), ho.NormBall(0.5, p=1), ho.KLBall(0.5)], ids=repr
)
def test_coincident_rows_give_one_point(hull, points):
    assert ho.distance([[4, 5], [1, 1]], points, hull) == pytest.approx([5, 0], abs=1e-12)


@pytest.mark.parametrize("offset", [1e-3, -1e-3])
def test_curved_boundary_needs_few_oracle_calls(offset, monkeypatch):
    rng = np.random.default_rng(4)
    points = rng.normal(size=(500, 40)) * np.geomspace(1, 0.01, 40)
    prepared = ho.PreparedHull(points, ho.KLBall(0.5))
    nearest = prepared.project(rng.normal(size=(5, 40))).nearest
    calls, find_support_points = [], OracleSet.find_support_points

    def count_call(*arguments):
        calls.append(None)
        return find_support_points(*arguments)

    monkeypatch.setattr(OracleSet, "find_support_points", count_call)
    distances = prepared.distance(nearest + offset * (nearest - points.mean(axis=0)))
    assert np.all((distances > 0) == (offset > 0))
    assert 0 < len(calls) <= 40


@pytest.mark.parametrize("layout", ["tall", "wide", "flat"])
@pytest.mark.parametrize("hull", [HULLS[2], HULLS[6]], ids=repr)
@pytest.mark.parametrize("call_count", [0, 3], ids=["cold start", "warm start"])
def test_newton_agrees_with_frank_wolfe(hull, layout, call_count, monkeypatch):
    points = make_points(layout)
    queries = np.random.default_rng(5).normal(size=(4, points.shape[1]))
    nearest = ho.project(3 * queries, points, hull).nearest
    queries = np.vstack(
        [3 * queries, *(nearest + f * (nearest - points.mean(axis=0)) for f in (1e-3, -1e-3))]
    )
    expected = ho.distance(queries, points, hull)
    monkeypatch.setattr(problem, "_BASE_ITERATION_LIMIT", call_count)
    monkeypatch.setattr(problem, "_ITERATIONS_PER_DIMENSION", 0)
    result = ho.project(queries, points, hull)
    assert result.certificate.method.endswith("Newton")
    assert result.distance == pytest.approx(expected, abs=1e-9)


def test_loose_ball_takes_active_set_only_where_it_is_inactive():
    points, hull = np.eye(3), ho.NormBall(0.6) & ho.Convex()
    on_edge, near_vertex = (ho.project(query, points, hull) for query in ([1, 1, -1], [2, 0, 0]))
    assert (on_edge.certificate.method, near_vertex.certificate.method) == (
        "active set",
        "Frank–Wolfe",
    )
    assert on_edge.nearest == pytest.approx([0.5, 0.5, 0], abs=1e-14)
    assert near_vertex.nearest[0] == pytest.approx(1 / 3 + 0.6 * np.sqrt(2 / 3), abs=1e-9)


def test_prepared_hull_can_be_pickled_after_use():
    points = make_points("tall")
    for hull in (ho.KLBall(0.4), ho.NormBall(0.6, p=1)):
        prepared = ho.PreparedHull(points, hull)
        expected = prepared.distance(points)
        assert np.array_equal(pickle.loads(pickle.dumps(prepared)).distance(points), expected)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda solve: solve()[0], r"shape \(4, 30\), not shape \(30,\)"),
        (lambda solve: None, "not a NoneType"),
        (lambda solve: solve() * np.nan, "NaN"),
        (lambda solve: 0.9 * solve(), "infeasible"),
        (lambda solve: 1.0 * (solve() == 0.5), "infeasible"),
        (lambda solve: solve(-1), "not optimal"),
    ],
)
def test_faulty_oracle_raises(corrupt, message):
    with pytest.raises(ho.InputError, match=f"(?s)Faulty.*maximize_linear.*{message}"):
        ho.distance(np.full(4, 9), make_points("tall"), Faulty(corrupt))


def test_subclass_with_new_constraints_does_not_inherit_oracle():
    class Tighter(Permutohedron):
        def constraints(self, weights, points):
            return [*super().constraints(weights, points), weights <= 0.25]

    points = np.arange(4.0)[:, None]
    assert Permutohedron().support(np.ones((1, 1)), points) == pytest.approx([2.3])
    assert ho.distance([5], points, Tighter()) == pytest.approx(3.5, abs=1e-6)
    with pytest.raises(NotImplementedError):
        Tighter().support(np.ones((1, 1)), points)
