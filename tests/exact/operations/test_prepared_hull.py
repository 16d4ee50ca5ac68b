import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hullopt as ho
from hullopt.exact.algorithms import active_set
from hullopt.exact.preprocessing import affine_span
from tests.exact.oracles import TRIANGLE, U, V, assert_close, every_hull


@every_hull
def test_methods_equal_functions(rng, hull):
    X, queries = rng.standard_normal((2, 8, 12))
    prepared = pickle.loads(pickle.dumps(ho.PreparedHull(X, hull)))
    for name in ("distance", "contains", "support"):
        expected = getattr(ho, name)(queries, X, hull)
        assert_array_equal(getattr(prepared, name)(queries), expected)
        assert_array_equal(getattr(ho, name)(queries, prepared), expected)
    assert_array_equal(prepared.project(queries).nearest, ho.project(queries, X, hull).nearest)


def test_prepared_hull_is_accepted_as_point_set():
    first, second = ho.PreparedHull(U, ho.Reduced(1 / 3)), ho.PreparedHull(V, solver="OSQP")
    assert_close(ho.closest_pair(first, V).distance, 4 / 3)
    assert ho.max_margin(U, second).certificate.method == "OSQP + active set"
    assert_close(ho.models.closest_pair(first, second).problem.solve("CLARABEL"), 4 / 3, 1e-6)
    assert_close(ho.models.support([0, 1], first).problem.solve("CLARABEL"), -1 / 3, 1e-6)
    assert_close(ho.models.svm_h1(U, second).problem.solve("CLARABEL"), 0.5, 1e-6)
    assert ho.enclosing_ball(second).radius == ho.enclosing_ball(V).radius
    assert ho.verify_distances([4 / 3], [[1, 1]], first).ok


def test_conflicting_hull_raises():
    prepared = ho.PreparedHull(U, ho.Flexible(2))
    assert ho.distance(V, prepared, ho.Flexible(2)).shape == (3,)
    for call in (
        lambda: ho.distance(V, prepared, ho.Convex()),
        lambda: ho.enclosing_ball(prepared),
    ):
        with pytest.raises(ho.InputError, match=r"prepared with Flexible\(factor=2\)"):
            call()


def test_prepared_hull_owns_its_data_and_is_immutable():
    points, hull = np.array([[0.0], [2]]), ho.Flexible(2)
    prepared = ho.PreparedHull(points, hull)
    points[:] = 0
    hull.set_params(factor=9)
    prepared.hull.set_params(factor=9)
    assert prepared.distance([5]) == 2
    with pytest.raises(ValueError, match="read-only"):
        prepared.points[0] = 1
    for name in ("points", "hull", "solver"):
        with pytest.raises(AttributeError):
            setattr(prepared, name, None)


def test_affine_hull_is_factored_once(rng, monkeypatch):
    calls, compute = [], affine_span.compute_row_space
    monkeypatch.setattr(affine_span, "compute_row_space", lambda *a: calls.append(a) or compute(*a))
    prepared = ho.PreparedHull(rng.standard_normal((4, 9)), ho.Affine())
    for queries in rng.standard_normal((2, 600, 9)):
        prepared.project(queries), prepared.contains(queries), prepared.support(queries)
        ho.closest_pair(prepared, queries)
    assert len(calls) == 1


@every_hull
def test_threads_share_one_prepared_hull(rng, hull):
    X, batches = rng.standard_normal((20, 30)), rng.standard_normal((8, 40, 30))
    prepared = ho.PreparedHull(X, hull)
    with ThreadPoolExecutor(4) as pool:
        distances = list(pool.map(prepared.distance, batches))
    assert_array_equal(distances, [ho.distance(batch, X, hull) for batch in batches])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_certification_error_names_row(monkeypatch, n_jobs):
    monkeypatch.setattr(active_set, "get_max_iter", lambda problem: 0)
    queries = np.tile([-1.0, -1.0], (700, 1))
    queries[613] = 1
    with pytest.raises(ho.CertificationError, match="row 613") as caught:
        ho.distance(queries, TRIANGLE, n_jobs=n_jobs)
    assert caught.value.row == 613
