"""Large batches, which run on the boundary rows, against small ones, which run on all rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull, Delaunay, QhullError

import hullopt as ho
from hullopt.exact.algorithms import incremental_hull
from hullopt.exact.algorithms.facet_walk import create_facets
from hullopt.exact.algorithms.surface_walk import create_surface, measure_from_surface
from hullopt.exact.operations import prepared_hull
from hullopt.exact.operations.acceleration import pruned_hull, pruning
from tests.exact.operations.point_clouds import CLOUDS

UNPRUNABLE_CLOUDS = {"flat"}


class LowerBound(ho.Hull):
    def __init__(self, bound=0.0, *, repeats_sum=False):
        self.bound, self.repeats_sum = bound, repeats_sum

    def constraints(self, weights, points):
        if self.repeats_sum:
            return [weights >= self.bound, cp.sum(weights) == 1]
        return [weights >= self.bound]


@pytest.fixture
def selected_hulls(monkeypatch):
    """Prune for every batch, whatever its size, and record the result of each attempt."""
    select_hull, selected = pruning.PruningCache.select_hull, []

    def select_for_large_batch(self, query_count, n_jobs):
        selected.append(select_hull(self, 10**9, n_jobs))
        return selected[-1]

    monkeypatch.setattr(pruning.PruningCache, "select_hull", select_for_large_batch)
    monkeypatch.setattr(prepared_hull, "MIN_QUERIES_FOR_PRUNING", 0)
    return selected


def call_without_pruning(function, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prepared_hull, "MIN_QUERIES_FOR_PRUNING", np.inf)
        return function(*arguments, **options)


def make_queries(rng, X, hull=None):
    """Return rows, random points, and points at every order of distance from the boundary."""
    values = np.asarray(X, float)
    center, steps = np.median(values, axis=0), np.tile(np.logspace(-16, -2, 30), 2)[:, None]
    random = center + (rng.permutation(values)[:60] - center) * rng.uniform(0, 3, (60, 1))
    distant = center + 30 * (rng.permutation(values)[:60] - center)
    boundary = call_without_pruning(ho.project, distant, X, hull).nearest
    near = boundary + np.repeat([[1], [-1]], 30, axis=0) * steps * (boundary - center)
    return np.vstack([values[:20], random, boundary, near, random + 1e-3 * np.abs(center).max()])


def assert_same_answers(Q, prepared):
    X, expected = prepared.points, call_without_pruning(prepared.project, Q)
    assert_array_equal(prepared.contains(Q), call_without_pruning(prepared.contains, Q))
    projection, bounds = prepared.project(Q), expected.certificate
    assert (projection.certificate.lower <= bounds.upper).all()
    assert (projection.certificate.upper >= bounds.lower).all()
    for distances in (projection.distance, prepared.distance(Q)):
        assert (
            np.abs(distances - expected.distance) <= bounds.gap + projection.certificate.gap
        ).all()
    weights, size = projection.weights.toarray(), np.abs(X).max()
    assert_allclose(weights.sum(axis=1), 1, rtol=1e-12)
    assert_allclose(weights @ X, projection.nearest, rtol=0, atol=1e-12 * size)
    assert_allclose(projection.nearest, expected.nearest, rtol=0, atol=1e-6 * size)
    return weights


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("name", CLOUDS)
def test_pruned_convex_hull_gives_the_same_answers(rng, selected_hulls, name, d):
    X = CLOUDS[name](rng, d)
    assert assert_same_answers(make_queries(rng, X), ho.PreparedHull(X)).min() >= 0
    assert all(selected_hulls) == (name not in UNPRUNABLE_CLOUDS)


@pytest.mark.parametrize("d", [2, 5])
@pytest.mark.parametrize("name", ["skewed", "shifted", "column scales", "lattice", "float32"])
@pytest.mark.parametrize("factor", [0.01, 3])
def test_pruned_flexible_hull_gives_the_same_answers(rng, selected_hulls, factor, name, d):
    X, hull = CLOUDS[name](rng, d), ho.Flexible(factor)
    weights = assert_same_answers(make_queries(rng, X, hull), ho.PreparedHull(X, hull))
    assert weights.min() >= (1 - factor) / len(X) - 1e-15
    assert all(selected_hulls)


@pytest.mark.parametrize(
    ("hull", "is_pruned"),
    [
        (LowerBound(), True),
        (LowerBound(-0.001, repeats_sum=True), True),
        (ho.Bounded(np.linspace(-0.01, 0.01, 200), np.inf), True),
        (ho.Bounded(-np.inf, 0.01), True),
        (ho.Reduced(0.5), False),
        (ho.Flexible(0), False),
        (ho.Affine(), False),
    ],
)
def test_only_stretched_convex_hulls_are_pruned(rng, selected_hulls, hull, is_pruned):
    X = rng.lognormal(size=(200, 3))
    assert_same_answers(make_queries(rng, X, hull)[::3], ho.PreparedHull(X, hull))
    assert all(selected_hulls) == is_pruned


def test_weights_refer_to_the_callers_rows(rng, selected_hulls):
    X, counts = rng.standard_normal((300, 3)), rng.integers(3, size=300)
    prepared = ho.PreparedHull(X, ho.Flexible(1.5), sample_weight=counts)
    Q = 20 * rng.standard_normal((50, 3)) + 30
    expected = call_without_pruning(prepared.project, Q).weights.toarray()
    assert_allclose(prepared.project(Q).weights.toarray(), expected, atol=1e-10)
    assert all(selected_hulls)


@pytest.mark.parametrize("d", [2, 6])
def test_tolerances_of_queries_apply(rng, selected_hulls, d):
    X = rng.standard_normal((300, d))
    Q = make_queries(rng, X)
    for queries, tol in (
        (pd.DataFrame(Q).astype({0: np.float32}), None),
        (Q, 0.3),
        (Q * 1e140, None),
    ):
        expected = call_without_pruning(ho.contains, queries, X, tol=tol)
        assert_array_equal(ho.contains(queries, X, tol=tol), expected)
    assert all(selected_hulls)


@pytest.mark.parametrize("d", [2, 3, 4])
def test_large_batch_matches_delaunay_and_reaches_no_engine(rng, monkeypatch, d):
    X, Q = rng.random((3000, d)), rng.uniform(-0.1, 1.1, (20_000, d))
    monkeypatch.delattr(prepared_hull, "map_blocks")
    monkeypatch.delattr(pruned_hull, "map_blocks")
    assert_array_equal(ho.contains(Q, X), Delaunay(X[ConvexHull(X).vertices]).find_simplex(Q) >= 0)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("name", ["gaussian", "skewed", "sphere", "rotated lattice"])
def test_distances_from_facets_match_the_engine_and_rarely_need_it(rng, monkeypatch, name, d):
    X, hull, map_blocks, counts = CLOUDS[name](rng, d), ho.Flexible(1.2), pruned_hull.map_blocks, []
    Q = X.mean(axis=0) + 2 * X.std(axis=0) * rng.standard_normal((3000, d))

    def count_and_map(function, problem, queries, **options):
        counts.append(len(queries.values))
        return map_blocks(function, problem, queries, **options)

    monkeypatch.setattr(pruned_hull, "map_blocks", count_and_map)
    monkeypatch.setattr(pruning, "COST_PER_ROW", 1000)
    expected = call_without_pruning(ho.distance, Q, X, hull)
    monkeypatch.delattr(prepared_hull, "map_blocks")
    assert_allclose(ho.distance(Q, X, hull), expected, rtol=1e-11, atol=1e-14)
    assert sum(counts) < 0.02 * len(Q)


def test_surface_that_misses_a_row_certifies_no_wrong_distance():
    rows = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1], [0, 1.001]])
    surface = create_surface(rows, np.array([[0, 1], [1, 2], [2, 3], [3, 0]]))
    targets, initial_triangles = np.array([[0.0, 3], [3, 0]]), np.array([2, 1], np.int32)
    assert_array_equal(
        measure_from_surface(surface, targets, initial_triangles, 1e-15), [np.nan, 2]
    )


def test_few_queries_do_not_prune(rng, monkeypatch):
    monkeypatch.delattr(pruning, "compute_whitening")
    assert ho.contains(np.zeros((200, 6)), rng.standard_normal((2000, 6))).all()


@pytest.mark.parametrize("fault", ["error", "missing row"])
def test_faults_of_qhull_change_no_answer(rng, monkeypatch, selected_hulls, fault):
    def run_faulty_qhull(points, qhull_options):
        if fault == "error":
            raise QhullError("QH6154 initial simplex is flat")
        is_hidden = np.arange(len(points)) == points[:, 0].argmax()
        return ConvexHull(np.where(is_hidden[:, None], 0, points), qhull_options=qhull_options)

    monkeypatch.setattr(incremental_hull, "ConvexHull", run_faulty_qhull)
    X = rng.standard_normal((500, 3))
    assert_same_answers(np.vstack([X, make_queries(rng, X)]), ho.PreparedHull(X))
    assert all(selected_hulls)


def test_facets_that_leave_a_gap_are_rejected(rng):
    qhull = ConvexHull(rng.standard_normal((50, 3)))
    arguments = qhull.points, qhull.simplices, qhull.neighbors, qhull.equations[:, :-1]
    assert create_facets(*arguments) is not None
    qhull.simplices[0], qhull.equations[0] = qhull.simplices[-1], qhull.equations[-1]
    assert create_facets(*arguments) is None


def test_qhull_sees_few_rows_of_a_hull_with_quadratically_many_facets(rng, monkeypatch):
    row_counts = []

    def run_qhull(points, qhull_options):
        row_counts.append(len(points))
        return ConvexHull(points, qhull_options=qhull_options)

    monkeypatch.setattr(incremental_hull, "ConvexHull", run_qhull)
    angles = rng.uniform(0, 2 * np.pi, 3000)
    X = np.column_stack([f(k * angles) for f in (np.cos, np.sin) for k in (1, 2)])
    assert ho.contains(0.1 * rng.random((3000, 4)), X).all()
    assert max(row_counts) < 200


def test_results_do_not_depend_on_earlier_calls_threads_or_pickling(rng, monkeypatch):
    X, Q = rng.standard_normal((5000, 3)), 2 * rng.standard_normal((5000, 3))
    prepared = ho.PreparedHull(X)
    small, expected = prepared.distance(Q[:200]), ho.distance(Q, X)
    with ThreadPoolExecutor(4) as pool:
        for distances in pool.map(lambda n_jobs: prepared.distance(Q, n_jobs=n_jobs), [1, 2] * 2):
            assert_array_equal(distances, expected)
    monkeypatch.delattr(pruning, "build_facet_hull")
    assert_array_equal(prepared.distance(Q[:200]), small)
    assert_array_equal(pickle.loads(pickle.dumps(prepared)).distance(Q), expected)
