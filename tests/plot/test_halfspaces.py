from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import hullopt as ho
from hullopt.plot.polytopes import clip_box
from tests.plot.inspection import (
    assert_same_points,
    find_artists,
    get_line_data,
    get_vertices,
    is_within_limits,
)

QUADRANT = ho.Halfspaces([[1, 0], [0, 1]], [1, 2])


def make_box(half_widths):
    identity = np.eye(len(half_widths))
    return ho.Halfspaces(np.vstack([identity, -identity]), np.tile(half_widths, 2))


@pytest.mark.parametrize("half_widths", [[1, 2], [1e-9, 1e9], [1, 0], [0, 0]])
def test_bounded_polygon_has_exact_vertices(half_widths):
    vertices = get_vertices(ho.plot.hull(make_box(half_widths)))
    units = np.where(half_widths, half_widths, 1)
    expected = np.unique(np.array(list(product([-1, 1], repeat=2))) * half_widths / units, axis=0)
    assert_same_points(np.unique(vertices, axis=0) / units, expected)


def test_unbounded_polygon_shows_its_vertex_and_follows_limits():
    ax = ho.plot.hull(QUADRANT)
    assert is_within_limits(ax, [1, 2])
    assert not find_artists(ax, "points")
    ax.set(xlim=(-100, 5))
    ax.figure.draw_without_rendering()
    assert_allclose(get_vertices(ax).max(axis=0), [1, 2])
    assert get_vertices(ax)[:, 0].min() < -100


@pytest.mark.parametrize("scales", [[1, 1, 1], [1e-6, 1, 1e6]])
def test_clip_box_recovers_vertices_of_polytope(scales):
    points = np.random.default_rng(0).standard_normal((40, 3))
    qhull, window = ConvexHull(points), np.outer([-5, 5], scales)
    vertices = clip_box(qhull.equations[:, :3] / scales, -qhull.equations[:, 3], window) / scales
    assert_allclose(ho.distance(vertices, points), 0, atol=1e-10)
    assert_allclose(ho.distance(points, vertices), 0, atol=1e-10)


@pytest.mark.parametrize("halfspaces", [make_box([1, 2, 3]), ho.Halfspaces(np.eye(3), [1, 2, 3])])
def test_projection_in_3d(halfspaces):
    ax = ho.plot.projection([4, 4, 4], halfspaces)
    ax.figure.draw_without_rendering()
    assert_allclose(get_line_data(ax, "nearest"), [[1, 2, 3]])
    assert len(find_artists(ax, "edges")[0].get_segments()) == 12


def test_view_of_many_columns_is_a_projection():
    ax = ho.plot.hull(make_box([1, 2, 3, 4]), columns=[3, 0])
    assert_same_points(get_vertices(ax), list(product([-4, 4], [-1, 1])))
    ax = ho.plot.projection([2, 2, 2, 2], ho.Halfspaces(np.eye(4), np.ones(4)))
    ax.figure.draw_without_rendering()
    assert get_vertices(ax)[:, 0].max() == pytest.approx(0, abs=1e-9)


def test_support_function_of_halfplane_is_finite_at_its_normal():
    curve = get_line_data(ho.plot.support_function(ho.Halfspaces([[3, 4]], [10])), "support")
    assert_allclose(curve[np.isfinite(curve[:, 1])], [[np.degrees(np.arctan2(4, 3)), 2]])


def test_unsupported_arguments_raise():
    with pytest.raises(ho.InputError, match="Omit hull"):
        ho.plot.hull(QUADRANT, ho.Convex())
    with pytest.raises(ho.InputError, match="not a Halfspaces"):
        ho.plot.closest_pair(QUADRANT, [[5, 5]])
    with pytest.raises(ho.InputError, match="empty"):
        ho.plot.hull(make_box([1, -1]))
