from itertools import combinations, permutations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import hullopt as ho
from tests.plot.inspection import (
    assert_same_points,
    find_artists,
    get_limits,
    get_line_data,
    get_vertices,
    is_within_limits,
)
from tests.user_hulls import Cone, Hyperdisk, NormBall, Simplex

TRIANGLE = np.array([[0.0, 0], [3, 0], [0, 3]])


class Parabola(ho.Hull):
    def constraints(self, weights, points):
        x, y = points.T @ weights
        return [cp.square(x) <= y]


class Unconstrained(ho.Hull):
    def constraints(self, weights, points):
        return []


def find_qhull_vertices(points):
    return points[ConvexHull(points).vertices]


@pytest.mark.parametrize("factor", [0.5, 1, 3])
def test_flexible_hull_is_scaled_convex_hull(factor, ax, rng):
    X = rng.normal(size=(200, 2))
    ho.plot.hull(X, ho.Flexible(factor), ax=ax)
    assert_same_points(
        get_vertices(ax), X.mean(axis=0) + factor * (find_qhull_vertices(X) - X.mean(axis=0))
    )
    assert is_within_limits(ax, get_vertices(ax))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_reduced_hull_is_hull_of_subset_means(scale, shift, ax, rng):
    X = rng.normal(size=(12, 2))
    ho.plot.hull(X * scale + shift, ho.Reduced(1 / 4), ax=ax)
    means = np.mean(list(combinations(X, 4)), axis=1)
    assert_same_points((get_vertices(ax) - shift) / scale, find_qhull_vertices(means), 1e-9)


@pytest.mark.parametrize(
    ("hull", "weights"),
    [
        (ho.Reduced(0.4), [0.4, 0.4, 0.2, 0, 0]),
        (ho.Bounded(-0.2, 0.7), [0.7, 0.7, 0, -0.2, -0.2]),
        (ho.Bounded(-np.inf, 0.3), [0.3, 0.3, 0.3, 0.3, -0.2]),
    ],
)
def test_box_hull_vertices_match_permuted_weights(hull, weights, ax, rng):
    X = rng.normal(size=(5, 2))
    ho.plot.hull(X, hull, ax=ax)
    assert_same_points(
        get_vertices(ax), find_qhull_vertices(np.array(list(permutations(weights))) @ X)
    )


def test_ties_add_no_vertices(ax):
    lattice = np.indices((4, 4)).reshape(2, -1).T
    ho.plot.hull(lattice, ho.Reduced(1 / 3), ax=ax)
    assert_same_points(
        get_vertices(ax), find_qhull_vertices(np.sum(list(combinations(lattice, 3)), axis=1)) / 3
    )


@pytest.mark.parametrize("hull", [None, Simplex()])
@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([[1, 2]], [[1, 2]]),
        ([[1, 2]] * 3, [[1, 2]]),
        ([[1, 1], [0, 0], [3, 3], [2, 2]], [[0, 0], [3, 3]]),
        ([[1, 9], [0, 9], [3, 9]], [[0, 9], [3, 9]]),
    ],
)
def test_degenerate_hulls_are_segments_or_points(points, expected, hull, ax):
    ho.plot.hull(points, hull, ax=ax)
    assert_same_points(get_vertices(ax), expected, 1e-7)
    width, height = np.ptp(get_limits(ax), axis=0)
    assert 0.5 < width / height < 2


@pytest.mark.parametrize("hull", [ho.Flexible(0), ho.Reduced(fraction=1)])
def test_single_point_hull_gets_a_marker(hull, ax):
    assert_allclose(get_line_data(ho.plot.hull(TRIANGLE, hull, ax=ax), "lone-point"), [[1, 1]])


def test_user_polytope_matches_qhull(ax, rng):
    X = rng.normal(size=(40, 2)) * 1e3 + 1e5
    assert_same_points(
        get_vertices(ho.plot.hull(X, Simplex(), ax=ax)), find_qhull_vertices(X), 1e-3
    )


def test_smooth_hull_vertices_lie_on_boundary(ax, rng):
    X = rng.normal(size=(10, 2))
    ball = ho.enclosing_ball(X)
    outline = get_vertices(ho.plot.hull(X, Hyperdisk(), ax=ax))
    assert_allclose(np.linalg.norm(outline - ball.center, axis=1), ball.radius, rtol=1e-6)
    assert ConvexHull(outline).volume == pytest.approx(np.pi * ball.radius**2, rel=1e-3)


def test_cone_limits_contain_apex_and_points(ax):
    patch = ho.plot.hull([[4, 1], [4, 2], [6, 2]], Cone(), ax=ax).patches[0]
    assert is_within_limits(ax, [0, 0])
    assert np.abs(get_limits(ax)).max() < 7
    inside = patch.get_path().contains_points([[0.4, 0.15], [6.2, 3], [4, 0.99], [4, 2.01]])
    assert inside.tolist() == [True, True, False, False]


def test_unbounded_curved_hull_matches_parabola(ax):
    x, y = get_vertices(ho.plot.hull(TRIANGLE - 1, Parabola(), ax=ax)).T
    is_visible = y < get_limits(ax)[1, 1]
    assert is_visible.sum() > 20
    assert_allclose(y[is_visible], x[is_visible] ** 2, atol=1e-5)


@pytest.mark.parametrize("hull", [ho.Affine(), Unconstrained()])
def test_unbounded_hulls_follow_axis_limits(hull, ax):
    ho.plot.hull([[0, 1], [1, 3]], hull, ax=ax)
    ho.plot.hull(TRIANGLE, hull, ax=ax)
    ax.set(xlim=(-500, 500), ylim=(-500, 500))
    ax.figure.draw_without_rendering()
    x, y = get_vertices(ax).T
    assert_allclose(y, 2 * x + 1, atol=1e-3)
    assert y.min() < -500 < 500 < y.max()
    assert ax.patches[1].get_path().contains_points(get_limits(ax)).all()


def test_unbounded_hull_outside_limits_is_empty(ax):
    ax.set(xlim=(-9, -8), ylim=(-9, -8))
    ho.plot.hull(TRIANGLE, Cone(), ax=ax).figure.draw_without_rendering()
    assert len(get_vertices(ax)) == 0
    assert get_limits(ax).tolist() == [[-9, -9], [-8, -8]]


def test_repeated_calls_use_new_styles_and_extend_limits(ax):
    for shift in (0, 40, -7):
        ho.plot.hull(TRIANGLE + shift, ax=ax)
    series = find_artists(ax, "points")
    assert len({s.get_color() for s in series}) == len({s.get_marker() for s in series}) == 3
    assert all(is_within_limits(ax, s.get_xydata()) for s in series)
    assert ax.get_aspect() == 1


@pytest.mark.parametrize("hull", [ho.Reduced(0.1), NormBall(0.1)])
def test_empty_hull_is_rejected(hull):
    with pytest.raises(ho.InputError, match="empty"):
        ho.plot.hull(TRIANGLE, hull)


@pytest.mark.parametrize("hull", [None, Simplex()])
def test_support_function_of_triangle(hull, ax):
    degrees, values = get_line_data(ho.plot.support_function(TRIANGLE, hull, ax=ax), "support").T
    angles = np.radians(degrees)
    assert_allclose(values, 3 * np.max([0 * angles, np.cos(angles), np.sin(angles)], 0), atol=1e-6)


def test_support_of_line_is_finite_only_at_normals(ax):
    curve = get_line_data(ho.plot.support_function([[0, 5], [4, 2]], ho.Affine(), ax=ax), "support")
    normal = np.degrees(np.arctan2(4, 3))
    assert_allclose(curve[np.isfinite(curve[:, 1])], [[normal, 4], [normal + 180, -4]])
    assert find_artists(ax, "unbounded")
