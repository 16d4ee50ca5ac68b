import numpy as np
import pytest
from numpy.testing import assert_allclose

import hullopt as ho
from hullopt.plot.polygons import compute_bounds
from hullopt.plot.polytopes import clip_affine_set, compute_faces_and_edges
from tests.plot.inspection import (
    assert_same_points,
    find_artists,
    get_legend_labels,
    get_line_data,
    get_vertices,
    is_within_limits,
)

U, V = np.array([[2, 3], [3, 5], [1, 5]]), np.array([[0, 0], [4, 0], [2, -1]])
CUBE = np.indices((2, 2, 2)).reshape(3, -1).T.astype(float)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_closest_pair_draws_plane_margin_and_support_rows(order, ax):
    ho.plot.closest_pair(U[:, order], V[:, order], ax=ax)
    assert_allclose(get_line_data(ax, "pair")[:, order], [[2, 3], [2, 0]])
    assert_same_points(get_line_data(ax, "support-rows")[:, order], [[2, 3], [0, 0], [4, 0]])
    assert_allclose(np.sort(get_vertices(ax, "margin")[:, order[1]]), [0, 0, 3, 3], atol=1e-12)
    (plane,) = find_artists(ax, "plane")
    ends = (plane.get_transform() - ax.transData).transform(plane.get_xydata())
    assert_allclose(ends[:, order[1]], 1.5)


def test_constant_weight_of_flexible_hull_is_not_support(ax):
    ho.plot.closest_pair(U, V, (ho.Flexible(1.5), ho.Flexible(0.5)), ax=ax)
    assert_same_points(get_line_data(ax, "support-rows"), [[2, 3], [0, 0], [4, 0]])


def test_support_rows_of_flexible_hull_with_zero_sample_weight(ax):
    first = ho.PreparedHull([[9, 9], *U], ho.Flexible(1.5), sample_weight=[0, 1, 2, 2])
    ho.plot.closest_pair(first, ho.PreparedHull(V), ax=ax)
    assert_same_points(get_line_data(ax, "support-rows"), [[2, 3], [0, 0], [4, 0]])


def test_distant_common_point_is_within_limits(ax):
    ho.plot.closest_pair([[0, 0], [1, 0]], [[0, 2], [1, 1.9]], ho.Affine(), ax=ax)
    assert_allclose(get_line_data(ax, "common-point"), [[20, 0]], atol=1e-9)
    assert is_within_limits(ax, [20, 0])
    assert get_legend_labels(ax) == ["U", "V", "common point"]


def test_projection_joins_each_query_to_its_nearest_point(ax):
    queries = [[1, 4], [9, 0], [2, -0.5]]
    segments = np.array(ho.plot.projection(queries, V, ax=ax).collections[0].get_segments())
    assert_allclose(segments[:, 0], queries)
    assert_allclose(segments[:, 1], [[1, 0], [4, 0], [2, -0.5]], atol=1e-12)
    assert is_within_limits(ax, queries)


def test_cube_has_twelve_edges():
    _, edges = compute_faces_and_edges(CUBE)
    assert_allclose(np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1), np.ones(12))


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_coplanar_points_form_one_face(n):
    assert_same_points(compute_faces_and_edges(CUBE[:n])[0][0], CUBE[:n])
    ax = ho.plot.separation_3d(CUBE[:n], labels=["coplanar"])
    ax.figure.draw_without_rendering()
    assert get_legend_labels(ax) == ["coplanar"]


def test_diagonal_section_of_cube_is_hexagon():
    hexagon = clip_affine_set(
        np.full(3, 0.5), np.array([[1, -1, 0], [0, 1, -1]]), compute_bounds(CUBE)
    )
    assert_allclose(np.sort(hexagon), [[0, 0.5, 1]] * 6, atol=1e-12)


def test_separation_3d_draws_pair_at_equal_aspect():
    ax = ho.plot.separation_3d(CUBE, [[3, 3, 3], [4, 4, 5]])
    assert_allclose(np.transpose(find_artists(ax, "pair")[0].get_data_3d()), [[1, 1, 1], [3, 3, 3]])
    spans = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1)
    assert np.ptp(ax.get_box_aspect() / spans) < 1e-12
    assert get_legend_labels(ho.plot.separation_3d(CUBE, CUBE + 0.5)) == ["U", "V", "common point"]
