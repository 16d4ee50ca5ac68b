"""`find_extreme_points` against Qhull, exact arithmetic and known answers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull

import hullopt as ho
from hullopt.arrays import normalize_rows
from hullopt.exact.algorithms.support_search import bound_support
from hullopt.exact.operations import extreme_points
from tests.exact.operations.point_clouds import CLOUDS, make_lattice, make_rotation
from tests.exact.rational import compute_squared_distance, to_fractions


def find_exact_vertices(points):
    first_indices = np.sort(np.unique(points, axis=0, return_index=True)[1])
    rows = to_fractions(points[first_indices])
    return [
        index
        for i, index in enumerate(first_indices)
        if len(rows) == 1 or compute_squared_distance(rows[[i]], np.delete(rows, i, axis=0)) > 0
    ]


def find_qhull_vertices(points):
    return np.sort(ConvexHull(points).vertices)


@pytest.mark.parametrize(("n", "d"), [(40, 2), (5000, 2), (3000, 3), (2000, 4), (600, 6), (50, 8)])
@pytest.mark.parametrize("distribution", ["standard_normal", "random", "standard_exponential"])
def test_random_points_match_qhull(rng, distribution, n, d):
    X = getattr(rng, distribution)((n, d))
    assert_array_equal(ho.find_extreme_points(X), find_qhull_vertices(X))


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_small_integer_points_match_exact_arithmetic(rng, d):
    for n in (1, 2, 3, 6, 12, 20):
        X = rng.integers(-1, 2, (n, d)) * rng.choice([-1.0, 1.0], (n, d))  # includes -0.0
        assert_array_equal(ho.find_extreme_points(X), find_exact_vertices(X))


@pytest.mark.parametrize("distance", [1e6, 1e10, 1e15, 1e40])
def test_distant_row_matches_exact_arithmetic(rng, distance):
    X = np.vstack([rng.standard_normal((20, 3)), distance * rng.standard_normal(3)])
    assert_array_equal(ho.find_extreme_points(X), find_exact_vertices(X))


@pytest.mark.parametrize("d", [1, 3, 5])
@pytest.mark.parametrize("name", CLOUDS)
def test_vertices_contain_all_rows_and_none_is_redundant(rng, name, d):
    X = pd.DataFrame(CLOUDS[name](rng, d))
    vertices = ho.find_extreme_points(X)
    assert ho.contains(X, X.iloc[vertices]).all()
    assert not X.duplicated().iloc[vertices].any()
    for row in rng.permutation(vertices)[:10]:
        assert not ho.contains(X.iloc[[row]], X.iloc[vertices[vertices != row]])[0]


@pytest.mark.parametrize("d", [2, 3, 4, 6])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_lattice_has_only_its_corners_after_rotation_and_embedding(rng, d, dtype):
    lattice = make_lattice(rng, d)
    (corners,) = np.isin(lattice, [0, lattice.max()]).all(axis=1).nonzero()
    for matrix in (np.eye(d), make_rotation(rng, d), make_rotation(rng, d + 3)[:d]):
        assert_array_equal(ho.find_extreme_points((lattice @ matrix).astype(dtype)), corners)


@pytest.mark.parametrize("d", [2, 3, 7])
def test_face_centers_of_cube_are_vertices_only_if_raised(d):
    corners, centers = (
        np.array(list(product([-1, 1], repeat=d))),
        np.vstack([np.eye(d), -np.eye(d)]),
    )
    for height, first_index in ((1, 2 * d), (1 + 1e-10, 0)):
        X = np.vstack([height * centers, corners])
        assert_array_equal(ho.find_extreme_points(X), np.arange(first_index, len(X)))


@pytest.mark.parametrize(("n", "d"), [(100, 2), (1000, 3), (300, 5)])
def test_vertices_are_invariant_under_column_scales_and_embedding(rng, n, d):
    X = rng.standard_normal((n, d))
    expected = find_qhull_vertices(X)
    for image in (X * np.logspace(-100, 100, d), X + 1e6, X @ rng.standard_normal((d, 2 * n))):
        assert_array_equal(ho.find_extreme_points(image), expected)


@pytest.mark.parametrize(("d", "dtype"), [(2, np.float64), (3, np.float32), (5, np.float64)])
def test_cluster_of_near_duplicates_keeps_one_row(rng, d, dtype):
    X = rng.standard_normal((40, d))
    copies = np.tile(X, (4, 1)) * (1 + np.finfo(dtype).eps * rng.uniform(-0.5, 0.5, (160, d)))
    vertices = ho.find_extreme_points(copies.astype(dtype))
    assert_array_equal(np.sort(vertices % len(X)), find_qhull_vertices(X))


def test_removals_on_dense_float32_arc_do_not_accumulate():
    angles = np.linspace(0.7, 0.72, 400)
    X = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    vertices = ho.find_extreme_points(X)
    assert len(vertices) < 40
    assert ho.contains(X, X[vertices]).all()


def test_each_column_has_the_tolerance_of_its_type():
    frame = pd.DataFrame({"x": [0.0, 2, 1, 1], "y": [1, 1, 2, 1 - 2.0**-24]})
    assert_array_equal(ho.find_extreme_points(frame.astype({"x": np.float32})), [0, 1, 2, 3])
    assert_array_equal(ho.find_extreme_points(frame.astype({"y": np.float32})), [0, 1, 2])


@pytest.mark.parametrize(("n", "d"), [(5000, 3), (400, 12), (30, 2000)])
def test_cospherical_points_are_all_vertices(rng, n, d):
    X = normalize_rows(rng.standard_normal((n, d)))
    assert_array_equal(ho.find_extreme_points(X), np.arange(n))


def test_dense_circle_needs_no_test_of_single_rows(rng, monkeypatch):
    angles = np.append(np.linspace(0, 6, 1000), 6.1 + 1e-4 * np.arange(200))
    monkeypatch.delattr(extreme_points, "decide_membership")
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    assert_array_equal(ho.find_extreme_points(X), np.arange(len(X)))


def test_moment_curve_with_quadratically_many_facets():
    angles = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    X = np.column_stack([f(k * angles) for f in (np.cos, np.sin) for k in (1, 2)])
    assert_array_equal(ho.find_extreme_points(X), np.arange(len(X)))


@pytest.mark.parametrize("name", ["skewed", "sphere"])
def test_tree_search_matches_matrix_product(rng, name):
    rows = np.vstack([CLOUDS[name](rng, 3) for _ in range(7)]) @ (np.eye(3) + 0.2) + 0.3
    directions = normalize_rows(rng.standard_normal((50, 3)))
    scores = directions @ rows.T
    second, first = np.sort(scores, axis=1)[:, -2:].T
    assert_allclose(bound_support(directions, rows), first, atol=1e-11, rtol=0)
    assert_allclose(
        bound_support(directions, rows, 0, scores.argmax(axis=1)), second, atol=1e-11, rtol=0
    )


def test_prepared_hull_gives_indices_of_the_callers_rows():
    prepared = ho.PreparedHull([[9], [0], [1], [3], [3]], sample_weight=[0, 2, 1, 1, 1])
    assert_array_equal(ho.find_extreme_points(prepared), [1, 3])
    with pytest.raises(ho.InputError, match="prepared with Affine"):
        ho.find_extreme_points(ho.PreparedHull([[0], [1]], ho.Affine()))


def test_n_jobs_and_verbose_do_not_change_the_result(rng, capsys):
    X = rng.standard_normal((3000, 6))
    assert_array_equal(ho.find_extreme_points(X, n_jobs=2, verbose=True), ho.find_extreme_points(X))
    assert "searching" in capsys.readouterr().err
    with pytest.raises(ho.InputError, match="n_jobs"):
        ho.find_extreme_points(X, n_jobs=0)
