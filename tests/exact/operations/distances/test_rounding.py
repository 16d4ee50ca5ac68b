"""Rounding is per entry: no column's type or scale, and no distant row, affects the others."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy import float32

import hullopt as ho
from tests.exact.oracles import TRIANGLE, assert_close, get_weight_bounds
from tests.exact.rational import (
    assert_bounds_contain_exact,
    compute_squared_affine_distance,
    compute_squared_distance,
    enumerate_vertices,
    to_fractions,
)

SEEDS = range(25)


def test_float32_column_does_not_widen_tolerance_of_integer_column():
    points = pd.DataFrame(
        {"t": 1_700_000_000 + np.array([0, 60, 0, 60]), "v": float32([0, 0, 1, 1])}
    )
    assert not ho.contains(points.assign(t=points.t + 600), points).any()
    result = ho.project(points, points, ho.Affine())
    assert (result.distance.tolist(), result.certificate.ranks) == ([0] * 4, (2,))


@pytest.mark.parametrize(
    ("dtype", "distant"), [(float32, 1e7), (float32, 1e9), (float, 1e15), (float, 1e140)]
)
def test_distant_row_does_not_widen_tolerance(dtype, distant):
    points, others = np.array([[0], [1], [distant]], dtype), np.array([[-2], [-3]], dtype)
    queries = np.array([[-100], [-(2**-10)], [0], [0.5]], dtype)
    assert ho.contains(queries, points).tolist() == [False, False, True, True]
    assert_close(ho.distance(queries, points), [100, 2**-10, 0, 0])
    assert_close(ho.support([-1], points), 0)
    plane = ho.max_margin(points, others)
    assert_close([*plane.w, plane.b, plane.margin], [1, -1, 1])
    assert_close(ho.max_margin(points, others, ho.Reduced(0.5)).pair.points, [[0.5], [-2.5]])


@pytest.mark.parametrize(("dtype", "distant"), [(float32, 1e7), (float, 1e17), (float, 1e100)])
def test_distant_row_does_not_reduce_affine_rank(dtype, distant):
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [distant, distant, 0]], dtype)
    result = ho.project([0, 1], points[:, :2], ho.Affine())
    assert (result.distance, result.certificate.ranks) == (0, (2,))
    queries = [[0, 1, 0], [0, 1, 1e-3]]
    assert_close(ho.distance(queries, points, ho.Affine()), [0, 1e-3])
    assert ho.contains(queries, points, ho.Affine()).tolist() == [True, False]


@pytest.mark.parametrize("width", [0.05, 5e-9, 5e-40])
@pytest.mark.parametrize("hull", [ho.Convex(), ho.Flexible(1.2), ho.Reduced(0.5)], ids=repr)
def test_narrow_column_counts_beside_wide_column(hull, width):
    corners = np.array(list(product([1.7e12, 1.8e12], [0, width])))
    queries = np.array([[1.75e12, 1.8 * width], [1.75e12, 0.5 * width]])
    expected = 1.8 * width - ho.support([0, 1], corners, hull)
    assert ho.contains(queries, corners, hull).tolist() == [False, True]
    assert_close(ho.distance(queries, corners, hull), [expected, 0], 1e-9 * width)
    plane = ho.max_margin(queries[:1], corners, (ho.Convex(), hull))
    assert_close(plane.margin, expected / 2, 1e-9 * width)
    assert queries[0] @ plane.w > plane.b > ho.support(plane.w, corners, hull)


@pytest.mark.parametrize("width", [0.05, 5e-9, 5e-40])
def test_narrow_column_counts_for_affine_hulls(width):
    corners = np.array(list(product([1.7e12, 1.8e12], [0, width])))
    assert ho.project([0, 1], corners, ho.Affine()).certificate.ranks == (2,)
    assert not ho.contains([1.75e12, 2 * width], corners[1::2], ho.Affine())
    assert_close(ho.distance([1.75e12, 2 * width], corners[1::2], ho.Affine()), width, 1e-9 * width)
    assert not ho.closest_pair(corners[::2], corners[1::2], ho.Affine()).intersect


def test_coarse_wide_column_does_not_hide_narrow_column_near_vertex():
    points = pd.DataFrame({"t": float32([2**30, 2**30, 2**31]), "v": [0, 0.05, 0]})
    assert ho.contains([2**30 - 100, 0.05], points)
    assert not ho.contains([2**30 - 100, 0.09], points)


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Affine()], ids=repr)
@pytest.mark.parametrize("points", [[[0, 0]], [[0, 0], [0, 1e-200]], [[0, 0], [0, 1]]])
def test_answer_does_not_depend_on_other_queries(points, hull):
    distances = np.array([1e-30, 1e140, 0, 1e-230, 1, 1e-30])
    queries = np.column_stack([distances, 0 * distances])
    np.testing.assert_allclose(ho.distance(queries, points, hull), distances, rtol=1e-14)
    assert ho.contains(queries, points, hull).tolist() == (distances == 0).tolist()
    np.testing.assert_allclose(ho.project(queries, points, hull).weights.sum(axis=1), 1)


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.6), ho.Flexible(2)], ids=repr)
def test_nearest_points_are_inside(rng, hull):
    for points in (TRIANGLE, np.vstack([TRIANGLE, [1e13, 3e13]]), TRIANGLE * [1e9, 1e-9]):
        queries = 3 * rng.standard_normal((50, 2)) * np.abs(points[:3]).max(axis=0)
        assert ho.contains(ho.project(queries, points, hull).nearest, points, hull).all()


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Flexible(0.01), ho.Reduced(0.1)], ids=repr)
def test_nearest_point_is_within_the_upper_bound_on_mixed_scales(rng, hull):
    points, queries = np.split(rng.standard_normal((900, 5)) * np.logspace(-9, 9, 5), [700])
    queries *= np.logspace(-2.5, 0.5, 200)[:, None]
    result = ho.project(queries, points, hull)
    lengths = np.linalg.norm(result.nearest - queries, axis=1)
    assert np.all(lengths <= result.certificate.upper + 1e-15 * np.abs(queries).max(axis=1))


def test_computed_points_on_an_axis_aligned_face_are_inside():
    angles = np.pi / 2 * np.arange(4)
    assert ho.contains([0.5, np.cos(np.pi / 2) - 1e-16], TRIANGLE)
    assert ho.contains([[-1, 0], [0, 1]], np.column_stack([np.cos(angles), np.sin(angles)])).all()


def generate_mixed_sets(seed):
    """Return two sets with mixed column types and scales, the first of them with distant rows."""
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 4)
    X = rng.standard_normal((8, d))
    X[5:] += rng.uniform(0, 3) * rng.standard_normal(d)
    X = np.round(2 * X) if rng.random() < 0.3 else X
    for row in range(rng.integers(3)):
        X[row] *= 10.0 ** (rng.choice([5, 9, 16, 20]) * (rng.random(d) < 0.8))
    X = (X + rng.choice([0, 0, 100], d)) * 10.0 ** rng.choice([-12, -4, 0, 0, 6, 12], d)
    dtypes = dict(enumerate(rng.choice(["float32", "float64"], d).tolist()))
    table = pd.DataFrame(X).astype(dtypes)
    return table[:5], table[5:]


def inflate(vertices, table, scales):
    """Replace each vertex by the corners of a box that is far wider than its tolerance."""
    relative = to_fractions([max(64 * np.finfo(dtype).eps, 1e-10) for dtype in table.dtypes])
    signs = np.array(list(product([-1, 1], repeat=table.shape[1])))
    return [x + sign * (relative * np.abs(x) + scales) for x in vertices for sign in signs]


def assert_decision_is_exact(is_inside, first, second, table):
    if compute_squared_distance(first, second) == 0:
        assert is_inside
    elif is_inside:
        scales = to_fractions(1e-10 * np.abs(table[2:]).max())
        assert (
            compute_squared_distance(inflate(first, table, scales), inflate(second, table, 0)) == 0
        )


def assert_distance_is_accurate(result, squared_distance, rows):
    assert_bounds_contain_exact(result.certificate, squared_distance)
    expected = float(squared_distance) ** 0.5
    assert abs(result.distance - expected) <= 1e-6 * expected + 1e-9 * np.abs(rows).max(axis=None)


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.5)], ids=repr)
@pytest.mark.parametrize("seed", SEEDS)
def test_mixed_sets_agree_with_rational_arithmetic(seed, hull):
    points, others = generate_mixed_sets(seed)
    vertices = enumerate_vertices(points, *get_weight_bounds(hull, 5))
    ordinary_rows = pd.concat([points[2:], others]).to_numpy()
    for i, is_inside in enumerate(ho.contains(others, points, hull)):
        query = to_fractions(others[i : i + 1])
        assert_decision_is_exact(is_inside, vertices, query, points)
        result = ho.project(others.to_numpy()[i], points, hull)
        assert_distance_is_accurate(
            result, compute_squared_distance(vertices, query), ordinary_rows
        )
        assert is_inside or result.distance > 0

    pair, second = ho.closest_pair(points, others, (hull, None)), to_fractions(others)
    assert_decision_is_exact(pair.intersect, vertices, second, points)
    assert_distance_is_accurate(pair, compute_squared_distance(vertices, second), ordinary_rows)
    if not pair.intersect:
        normal = to_fractions(pair.direction)
        assert (vertices @ normal).min() > (second @ normal).max()


@pytest.mark.parametrize("seed", SEEDS)
def test_stretched_mixed_sets_have_true_bounds(seed):
    points, others = generate_mixed_sets(seed)
    vertices, second = (
        enumerate_vertices(points, Fraction(-1, 10), Fraction(7, 5)),
        to_fractions(others),
    )
    squared_distance = compute_squared_distance(vertices, second)
    pair = ho.closest_pair(points, others, (ho.Flexible(1.5), None))
    assert_bounds_contain_exact(pair.certificate, squared_distance)
    assert pair.intersect or squared_distance > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_affine_hulls_of_mixed_sets_agree_with_rational_arithmetic(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(2, 5)
    rank = rng.integers(1, d + 1)
    directions = np.hstack([np.eye(rank), rng.integers(-2, 3, (rank, d - rank))])
    coefficients = np.vstack([np.eye(rank + 1, rank), rng.integers(-3, 4, (4, rank))])
    coefficients[-1] *= 2.0 ** rng.choice([0, 24, 60])
    X = np.vstack([coefficients @ directions, rng.integers(-4, 5, (3, d))])
    X = X * 2.0 ** rng.choice([-30, 0, 0, 10, 30], d)
    table = pd.DataFrame(X).astype(dict(enumerate(rng.choice(["float32", "float64"], d).tolist())))
    points, queries = table[:-3], table[-5:]

    result = ho.project(queries, points, ho.Affine())
    assert result.certificate.ranks == (rank,)
    for i, is_inside in enumerate(ho.contains(queries, points, ho.Affine())):
        squared, _ = compute_squared_affine_distance(to_fractions(queries)[i], to_fractions(points))
        lower, upper = result.certificate.lower[i], result.certificate.upper[i]
        assert_bounds_contain_exact(ho.Certificate(lower, upper, ""), squared)
        assert is_inside == (squared == 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_affine_pairs_of_mixed_sets_have_true_bounds(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((5, rng.integers(3, 6)))
    X[0] *= 2.0 ** rng.choice([0, 24, 60])
    X[3:] *= 2.0 ** rng.choice([0, 0, 24])
    X = (X * 2.0 ** rng.choice([-30, 0, 0, 10, 30], X.shape[1])).astype(rng.choice(["f4", "f8"]))
    a, b, c, d, e = to_fractions(X)
    squared, _ = compute_squared_affine_distance(d, np.array([a, b, c, a + e - d]))
    pair = ho.closest_pair(X[:3], X[3:], ho.Affine())
    assert pair.certificate.ranks == (2, 1, 3)
    assert_bounds_contain_exact(pair.certificate, squared)
    assert pair.intersect or squared > 0


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.6)], ids=repr)
@pytest.mark.parametrize("width", [2.0**53, 2.0**70])
def test_rows_that_tie_in_a_wide_column_give_the_exact_distance(hull, width):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        first, second = rng.integers(4, size=(2, 8, 2)).astype(float)
        second[:, 1] += 9
        # If the hulls overlap in the wide column, the distance converges as the inverse square.
        expected = ho.closest_pair(first * [1e5, 1], second * [1e5, 1], hull).distance
        if expected < 100:
            pair = ho.closest_pair(first * [width, 1], second * [width, 1], hull)
            assert pair.distance == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("distant", [1e12, 1e15, 1e18, 1e100])
@pytest.mark.parametrize(
    "hull", [ho.Convex() & ho.NormBall(2, p=1), ho.Convex() & ho.NormBall(1.5)], ids=["l1", "l2"]
)
def test_distant_row_does_not_change_support_in_other_directions(hull, distant):
    points = [[1, 1], [2, 1], [1, 2], [2, 2], [distant, distant]]
    values = ho.support([[-1, -1], [-1, 0], [-1, 0.5], [1, 0]], points, hull)
    assert values == pytest.approx([-2, -1, 0, distant], rel=1e-5, abs=1e-5)


def test_support_that_a_distant_row_makes_uncertifiable_raises_with_its_row():
    points = [[1, 1], [2, 1], [1, 2], [2, 2], [1e18, 1e18]]
    with pytest.raises(ho.CertificationError, match="row 1"):
        ho.support([[1, 1], [-1, -1]], points, ho.KLBall(1))


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_query_1e170_radii_from_a_hyperdisk_has_its_distance(norm):
    points = np.array([[0, 0], [2, 0], [0, 2]]) * 1e-30
    distance = ho.distance([1e140, 0], points, ho.Hyperdisk(), norm=norm)
    assert distance == pytest.approx(1e140, rel=1e-6)


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.4)], ids=repr)
@pytest.mark.parametrize("width", [1e14, 1e16, 1e18])
def test_wide_column_does_not_move_hyperplane_or_nearest_point(hull, width):
    for seed in SEEDS:
        first, second = np.random.default_rng(seed).uniform(0, 4, (2, 9, 2))
        second -= [0, 6]
        query = np.array([first[:, 0].mean(), -2])
        (plane, result), (expected_plane, expected_result) = (
            (
                ho.max_margin(first * scales, second * scales, hull),
                ho.project(query * scales, first * scales, hull),
            )
            for scales in np.array([[width, 1], [1e6, 1]])
        )
        assert result.nearest[1] == pytest.approx(expected_result.nearest[1], abs=1e-6)
        if expected_plane.margin < 100:  # the hulls overlap in the wide column
            assert plane.b == pytest.approx(expected_plane.b, abs=1e-6)


@pytest.mark.parametrize("norm", [1, np.inf])
@pytest.mark.parametrize("width", [1e10, 1e14, 1e18])
def test_wide_column_does_not_add_its_rounding_to_other_norms(rng, norm, width):
    points = rng.uniform(0, 4, (9, 2)) * [width, 1]
    queries = np.column_stack([rng.dirichlet(np.ones(9), 5) @ points[:, 0], np.full(5, -2)])
    expected = ho.distance(queries, points)  # the residual lies in the narrow column alone
    assert ho.distance(queries, points, norm=norm) == pytest.approx(expected, rel=1e-6)
