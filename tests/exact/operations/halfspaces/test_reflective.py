import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import hullopt as ho
from hullopt.exact.operations.halfspaces import reflective

SEGMENT = np.array([[0.0, -1], [0, 1]])


def make_random_case(point_count, column_count):
    rng = np.random.default_rng(point_count)
    points = rng.standard_normal((point_count, column_count))
    rivals = rng.standard_normal((8, column_count)) + 5 * np.eye(column_count)[0]
    return 3 * rng.standard_normal((8, column_count)), points, rivals


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1e-200, 0), (1, 1e9)])
def test_known_distances(scale, shift):
    queries = np.array([[3, 0], [-3, 0], [-1, 4], [2, 0], [0, 0.5]])
    arrays = (scale * each + shift for each in (queries, SEGMENT, np.array([1.0, 0])))
    expected = scale * np.array([3, 0, 2**0.5, 2, 0])
    assert_allclose(ho.compute_reflective_distance(*arrays), expected, rtol=1e-12)


@pytest.mark.parametrize("shape", [(12, 2), (20, 5), (6, 9), (1, 3)], ids=str)
def test_distance_matches_cvxpy_model(shape):
    queries, points, rivals = make_random_case(*shape)
    models = [ho.models.reflective_distance(query, points, rivals) for query in queries[:3]]
    expected = [model.problem.solve("CLARABEL") for model in models]
    distances = ho.compute_reflective_distance(queries, points, rivals)
    assert_allclose(distances[:3], expected, atol=1e-5)
    separate = [ho.compute_reflective_distance(queries, points, rival) for rival in rivals]
    assert_allclose(distances, np.max(separate, axis=0), rtol=1e-12)


@pytest.mark.parametrize("scales", [[1, 1, 1], [1e-6, 1, 1e6]])
def test_distance_matches_facets_of_extended_hull(scales):
    queries, points, rivals = make_random_case(20, 3)
    apex = rivals[0]
    equations = ConvexHull(np.vstack([points, apex + 100 * (points - apex)])).equations
    equations = equations[equations @ np.append(apex, 1) > -1e-9]
    halfspaces = ho.Halfspaces(equations[:, :3] / scales, -equations[:, 3])
    distances = ho.compute_reflective_distance(queries * scales, points * scales, apex * scales)
    assert_allclose(distances, ho.distance(queries * scales, halfspaces), rtol=1e-6)


def test_rivals_in_convex_hull_are_ignored():
    assert ho.compute_reflective_distance([-3, 0], SEGMENT, [[0, 0], [0, 1], [5, 0]]) == 0
    assert ho.compute_reflective_distance([3, 0], SEGMENT, [[0, 0], [0, 1]]) == 0


def test_bounds_exclude_most_rivals(monkeypatch):
    queries, points, _ = make_random_case(20, 5)
    rivals = np.random.default_rng(0).standard_normal((200, 5)) + 9 * np.eye(5)[0]
    counts, solve = [], reflective.solve_min_norm

    def count_targets(problem, targets):
        counts.append(len(targets))
        return solve(problem, targets)

    monkeypatch.setattr(reflective, "solve_min_norm", count_targets)
    ho.compute_reflective_distance(queries, points, rivals)
    assert 0 < sum(counts) < len(queries) * len(rivals) / 4
