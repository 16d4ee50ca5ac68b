"""Data of more than two columns, and columns of very different scale or type."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import hullopt as ho
from hullopt.plot.outline import compute_outline
from hullopt.plot.views import View
from tests.plot.inspection import assert_same_points, find_artists, get_line_data, get_vertices
from tests.user_hulls import Cone, Hyperdisk, Simplex

X = np.random.default_rng(0).normal(size=(12, 5))
IDENTITY_3D = View(np.eye(3), [])
WINDOW_3D = np.outer([-1, 1], np.ones(3))


def find_qhull_vertices(points):
    return points[ConvexHull(points).vertices]


def compute_subset_means(points, size):
    return np.mean(list(combinations(points, size)), axis=1)


def test_columns_are_selected_by_name_or_index(ax):
    ho.plot.hull(pd.DataFrame(X, columns=list("abcde")), ax=ax, columns=["d", 1])
    assert_same_points(get_vertices(ax), find_qhull_vertices(X[:, [3, 1]]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("d", "b")


@pytest.mark.parametrize(("hull", "size"), [(ho.Reduced(1 / 3), 3), (Simplex(), 1)])
def test_directions_give_the_image_of_the_hull(hull, size, ax):
    ho.plot.hull(X, hull, ax=ax, directions=X[:2])
    expected = find_qhull_vertices(compute_subset_means(X, size) @ X[:2].T)
    assert_same_points(get_vertices(ax), expected, 1e-5)


def test_constraints_read_all_columns_in_a_view(ax):
    ball = ho.enclosing_ball(X)
    vertices = get_vertices(ho.plot.hull(X, Hyperdisk(), ax=ax, columns=[0, 1]))
    assert_allclose(np.linalg.norm(vertices - ball.center[:2], axis=1), ball.radius, rtol=1e-4)


@pytest.mark.parametrize(("hull", "count"), [(ho.Convex(), 12), (ho.Affine(), 2)])
def test_pair_view_shows_the_true_margin(hull, count, ax):
    U, V = X[:count], X[::-1][:count] ** 2 + 3
    margin = ho.max_margin(U, V, hull).margin
    ho.plot.closest_pair(U, V, hull, ax=ax)
    assert_allclose(get_line_data(ax, "pair"), [[margin, 0], [-margin, 0]], atol=1e-12)
    assert_allclose(np.abs(get_vertices(ax, "margin")[:, 0]), margin)
    assert get_vertices(ax, "hull", 0)[:, 0].min() == pytest.approx(margin)
    assert get_vertices(ax, "hull", 1)[:, 0].max() == pytest.approx(-margin)


def test_plane_is_omitted_from_a_view_without_its_normal(ax):
    ho.plot.closest_pair(X, X + 9, ax=ax, columns=[0, 1])
    assert_allclose(get_line_data(ax, "pair"), ho.closest_pair(X, X + 9).points[:, :2])
    assert not find_artists(ax, "plane") + find_artists(ax, "margin")


@pytest.mark.parametrize("query_count", [1, 2])
def test_projection_view_shows_true_distances(query_count, ax):
    queries = 5 * X[:query_count]
    segments = np.array(ho.plot.projection(queries, X, ax=ax).collections[0].get_segments())
    lengths = np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1)
    assert_allclose(lengths, ho.distance(queries, X))


def test_three_columns_are_drawn_in_3d():
    ax = ho.plot.projection([1, 1, 1], np.eye(3))
    assert_allclose(get_line_data(ax, "nearest"), np.full((1, 3), 1 / 3))
    assert ho.plot.hull(X, columns=[0, 2, 4]).name == "3d"


@pytest.mark.parametrize(("hull", "size"), [(ho.Reduced(1 / 3), 3), (Simplex(), 1)])
def test_3d_vertices_match_qhull(hull, size):
    vertices = compute_outline(ho.PreparedHull(X[:, :3], hull), IDENTITY_3D).points
    assert_same_points(vertices, find_qhull_vertices(compute_subset_means(X[:, :3], size)), 1e-5)


def test_3d_cone_is_clipped_to_the_window():
    outline = compute_outline(ho.PreparedHull(np.eye(3), Cone()), IDENTITY_3D)
    assert ConvexHull(outline.clip(WINDOW_3D)).volume == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(
    ("hull", "size"), [(ho.Convex(), 1), (ho.Reduced(1 / 3), 3), (Simplex(), 1)]
)
def test_narrow_column_keeps_its_vertices(hull, size, ax):
    scales, offsets = np.array([1e11, 1e-4]), np.array([1.7e12, 0])
    ho.plot.hull(X[:, :2] * scales + offsets, hull, ax=ax)
    expected = find_qhull_vertices(compute_subset_means(X[:, :2], size))
    assert_same_points((get_vertices(ax) - offsets) / scales, expected, 1e-6)
    assert np.ptp(ax.get_ylim()) < 1e-3


def test_distant_row_hides_no_vertex_or_support_row(ax):
    U = np.array([[0, 0], [1, 0], [0, 1], [1e9, 3e9]])
    ho.plot.closest_pair(U, [[-1, 5]], ax=ax)
    assert_same_points(get_vertices(ax), U)
    assert_same_points(get_line_data(ax, "support-rows"), [[0, 1], [1e9, 3e9], [-1, 5]])


def test_affine_rank_follows_the_type_of_each_column():
    line = np.float32([[0.1, 0.9], [0.3, 0.7], [0.8, 0.2]])
    plane = pd.DataFrame({"t": 1_700_000_000 + np.array([0, 60, 0]), "v": np.float32([0, 0, 1])})
    assert len(get_vertices(ho.plot.hull(line, ho.Affine()))) == 2
    assert len(get_vertices(ho.plot.hull(line, ho.Affine(), columns=[1, 0]))) == 2
    assert len(get_vertices(ho.plot.hull(plane, ho.Affine()))) == 4
