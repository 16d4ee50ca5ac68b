import numpy as np
import pandas as pd
import pytest
from scipy.spatial import ConvexHull

import hullopt as ho

POINTS = np.array([[0.0, 0], [4, 0], [2, 3], [2, 1]])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-200, 0), (1, 1e9)])
def test_vertices_pass_and_each_missing_vertex_fails(rng, scale, shift):
    points = rng.standard_normal((25, 3))
    vertices, points = ConvexHull(points).vertices, scale * points + shift
    ho.verify_coreset(points[vertices], points).assert_ok()
    for index, vertex in enumerate(vertices[:4]):
        report = ho.verify_coreset(points[np.delete(vertices, index)], points)
        assert (report.failed, report.worst[0]) == (["points in hull of subset"], vertex)


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Flexible(2), ho.Flexible(0.5)], ids=repr)
def test_hausdorff_distance_is_largest_difference_of_support_functions(rng, hull):
    first, second = rng.standard_normal((2, 9, 2))
    angles = np.linspace(0, 2 * np.pi, 20_000)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    expected = np.abs(hull.support(directions, first) - hull.support(directions, second)).max()
    report = ho.verify_coreset(first, second, hull)
    assert report.hausdorff_distance == pytest.approx(expected, rel=1e-3)
    assert report.certificate.lower <= report.hausdorff_distance <= report.certificate.upper
    ho.verify_coreset(first[::-1] + 1e9, first + 1e9, hull).assert_ok()


def test_subset_row_outside_points_fails():
    report = ho.verify_coreset([*POINTS, [2, -5]], POINTS)
    assert (report.failed, report.worst_in_subset[0]) == (["subset in hull of points"], 4)
    assert report.hausdorff_distance == pytest.approx(5)


def test_tolerance_is_atol_plus_rtol_times_radius():
    radius = 5**0.5
    assert ho.verify_coreset(POINTS[:2], POINTS, atol=1, rtol=2.01 / radius)
    assert not ho.verify_coreset(POINTS[:2], POINTS, atol=1, rtol=1.99 / radius)


@pytest.mark.parametrize(
    ("subset", "expected"),
    [
        ([[7, 0], [9, 0]], 0),
        ([[0, 2], [1, 2]], 2),
        ([[0, 0], [1, 0.01]], np.inf),
        ([[1, 0]], np.inf),
    ],
)
def test_affine_hulls_must_be_parallel(subset, expected):
    report = ho.verify_coreset(subset, POINTS[:2], ho.Affine(), atol=1)
    assert (report.hausdorff_distance, report.ok) == (pytest.approx(expected), expected == 0)


def test_invalid_input_is_rejected():
    with pytest.raises(ho.InputError, match=r"Reduced.*extreme points"):
        ho.verify_coreset(POINTS[:3], POINTS, ho.Reduced(0.4))
    with pytest.raises(ho.InputError, match=r"points\[indices\]"):
        ho.verify_coreset([0, 1], POINTS)


@pytest.mark.parametrize("subset", [range(2), pd.Series([True, False]), pd.Index([0, 1])])
def test_row_selector_is_rejected(subset):
    with pytest.raises(ho.InputError, match="For indices or a mask"):
        ho.verify_coreset(subset, [[0, 0], [1, 1]])
