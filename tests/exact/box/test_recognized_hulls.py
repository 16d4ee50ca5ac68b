"""Users' bounds, cones and linear constraints take the active set, and agree with their models."""

import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls

import hullopt as ho
from hullopt.exact.preprocessing import weight_constraints
from tests.exact.oracles import assert_bounds_contain, assert_close

TIGHT = {"tol_feas": 1e-10, "tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10}
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


class Constrained(ho.Hull):
    def __init__(self, build=None, sums_to_one=True):
        self.build, self.sums_to_one = build, sums_to_one

    def constraints(self, weights, points):
        return self.build(weights, np.linspace(0, 1, len(points)))


def solve_model(queries, X, hull):
    query = cp.Parameter(X.shape[1])
    problem = ho.models.projection(query, X, hull).problem
    return np.array([problem.solve("CLARABEL", **TIGHT) for query.value in queries])


HULLS = {
    "nonnegative": (Constrained(lambda w, t: [w >= 0]), "active set"),
    "capped": (Constrained(lambda w, t: [w >= 0, cp.max(w) <= 3 / len(t)]), "active set"),
    "per row": (Constrained(lambda w, t: [w >= (t - 0.6) / len(t), w <= t + 0.01]), "active set"),
    "upper only": (Constrained(lambda w, t: [w <= 3 * t / len(t)]), "active set"),
    "fixed rows": (Constrained(lambda w, t: [w >= 0, w[:2] == 0.1]), "active set"),
    "free": (Constrained(lambda w, t: []), "SVD"),
    "stated sum": (Constrained(lambda w, t: [w >= 0, cp.sum(w) == 1], False), "active set"),
    "cone": (Constrained(lambda w, t: [w >= 0], False), "active set"),
    "shifted cone": (Constrained(lambda w, t: [w >= t / len(t)], False), "active set"),
    "zonotope": (Constrained(lambda w, t: [cp.abs(w) <= t / len(t)], False), "active set"),
    "inequalities": (
        Constrained(lambda w, t: [w >= 0, t @ w <= 0.3, t**2 @ w >= 0.1]),
        "working sets",
    ),
    "equality": (Constrained(lambda w, t: [w >= 0, w <= 0.3, 10 * t @ w == 7]), "working sets"),
    "built-in per row": (None, "active set"),
}


@pytest.mark.parametrize("name", HULLS)
@pytest.mark.parametrize(("n", "d"), [(12, 3), (150, 6), (10, 30)])
def test_recognized_hulls_agree_with_models(rng, name, n, d):
    hull, method = HULLS[name]
    hull = hull or ho.Bounded(rng.uniform(-1, 1, n) / n, rng.uniform(1, 5, n) / n)
    X, others = rng.standard_normal((2, n, d)) + 1
    queries = rng.standard_normal((8, d)) * np.logspace(-1, 1, 8)[:, None] + 1
    result = ho.project(queries, X, hull)
    assert (result.certificate.method, result.certificate.independent) == (method, True)
    assert result.certificate.gap.max() <= 1e-9 * np.linalg.norm(queries - 1, axis=1).max()
    assert_bounds_contain(result.certificate, solve_model(queries, X, hull), 1e-6)
    assert_close(result.weights @ X, result.nearest, 1e-10)
    assert ho.contains(result.nearest, X, hull).all()
    assert np.array_equal(ho.contains(queries, X, hull), result.distance == 0)
    assert_close(
        ho.support(queries[:2], X, hull), ho.support(queries[:2], X, hull, solver="CLARABEL"), 1e-5
    )

    for hulls in ((hull, hull), (ho.Flexible(2), hull), (hull, ho.Reduced(0.5))):
        pair = ho.closest_pair(X, others - 6, hulls)
        expected = ho.models.closest_pair(X, others - 6, hulls).problem.solve("CLARABEL", **TIGHT)
        assert "CLARABEL" not in pair.certificate.method or name == "free"
        assert_bounds_contain(pair.certificate, expected, 1e-6)
        assert_close([pair.weights[0] @ X, pair.weights[1] @ (others - 6)], pair.points, 1e-9)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize(("n", "d"), [(5, 50), (300, 10)])
def test_cone_agrees_with_nnls_for_queries_of_any_norm(rng, scale, n, d):
    X, queries = rng.random((n, d)), rng.random((20, d)) - 0.1
    expected = np.array([nnls(X.T, query)[1] for query in queries])
    result = ho.project(scale * queries, X * np.logspace(0, 9, n)[:, None], HULLS["cone"][0])
    assert_close(result.distance / scale, expected)
    assert result.certificate.method == "active set"


def test_solver_forces_the_model():
    certificate = ho.project(
        [5], [[0], [2]], HULLS["nonnegative"][0], solver="CLARABEL"
    ).certificate
    assert (certificate.method, certificate.independent) == ("CLARABEL", False)


def test_weights_that_fail_the_recheck_fall_back_to_the_model(monkeypatch):
    recognize = weight_constraints.recognize_structure

    def drop_upper_bounds(*arguments):
        return replace(recognize(*arguments), upper=np.full(2, np.inf))

    monkeypatch.setattr(weight_constraints, "recognize_structure", drop_upper_bounds)
    hull = Constrained(lambda w, t: [w >= 0, w <= 0.75])
    result = ho.project([[1], [5], [1.2]], [[0], [2]], hull)
    assert_close(result.distance, [0, 3.5, 0], 1e-6)
    assert result.certificate.method == "active set, CLARABEL"
    assert_close(ho.closest_pair([[0], [2]], [[5]], (hull, None)).distance, 3.5, 1e-6)


@pytest.mark.parametrize(
    "build", [lambda w, t: [w >= 0.5], lambda w, t: [w >= 0, t @ w <= 0.2, t @ w >= 0.3]]
)
def test_infeasible_constraints_raise(build):
    with pytest.raises(ho.InputError, match="is empty"):
        ho.distance([5], [[0], [1], [2]], Constrained(build))


def limit_mean_position(weights, positions):
    return [weights >= 0, positions @ weights <= 0.25]


def test_prepared_hull_with_recognized_constraints_pickles():
    prepared = ho.PreparedHull([[0], [2]], Constrained(limit_mean_position))
    assert_close(
        [prepared.distance([5]), pickle.loads(pickle.dumps(prepared)).distance([5])], 4.5, 1e-9
    )


def test_distant_row_does_not_hide_distance_under_linear_constraints():
    hull = Constrained(lambda w, t: [w >= 0, t @ w >= 1 / 6])
    assert_close(ho.distance([-4], [[0], [1], [2], [1e6]], hull), 4.5, 1e-5)
    for function in (ho.distance, ho.contains):
        with pytest.raises(ho.CertificationError) as caught:
            function([-4], [[0], [1], [2], [1e18]], hull)
        assert_bounds_contain(caught.value, 4.5)
