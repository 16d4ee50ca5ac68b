"""Hulls with an offset: dilation, free disposal, and sets unrelated to the scale of the points."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

import hullopt as ho

RNG = np.random.default_rng(0)
U, V, QUERIES = RNG.normal(4, 1, (15, 3)), RNG.normal(-1, 1, (12, 3)), RNG.normal(3, 3, (8, 3))
SCALES = pytest.mark.parametrize("scale", [1e-30, 1, 1e9])


class FreeDisposal(ho.Convex):
    def offset_constraints(self, offset, points):
        return [offset >= 0]


class FreeDisposalWithSupport(FreeDisposal):
    unit_free = True

    def support(self, directions, points):
        return np.where((directions <= 0).all(axis=1), (directions @ points.T).max(axis=1), np.inf)


class Robust(ho.Hull):
    def __init__(self, radius, center=0.0, squared=False):
        self.radius, self.center, self.squared = radius, center, squared

    def constraints(self, weights, points):
        return [weights >= 0]

    def offset_constraints(self, offset, points):
        if self.squared:
            return [cp.sum_squares(offset - self.center) <= self.radius**2]
        return [cp.norm(offset - self.center) <= self.radius]


def compute_disposal_distance(query, points):
    """Solve by nonnegative least squares, with a penalty on the sum of the weights."""
    d = len(query)
    matrix = np.block([[(points - query).T, np.eye(d)], [np.full(len(points), 1e6), np.zeros(d)]])
    return nnls(matrix, np.r_[np.zeros(d), 1e6])[1]


@SCALES
@pytest.mark.parametrize("hull", [FreeDisposal(), FreeDisposalWithSupport()], ids=repr)
def test_free_disposal_matches_nnls_at_any_scale(hull, scale):
    queries = np.vstack([QUERIES, [1e4, 1e4, 0], [1e4, 1e4, 1e4]])
    expected = np.array([compute_disposal_distance(query, U) for query in queries])
    result = ho.project(queries * scale, U * scale, hull)
    assert_allclose(result.distance[:-2] / scale, expected[:-2], atol=1e-6)
    assert_allclose(result.distance[-2:] / scale, [U[:, 2].min(), 0], atol=1e-3)
    assert (result.nearest - result.weights @ (U * scale) >= -1e-4 * scale).all()
    assert_array_equal(ho.contains(queries * scale, U * scale, hull), expected < 1e-6)
    values = ho.support([[-1, -2, 0], [1, -1, -1]], U * scale, hull) / scale
    assert_allclose(values, [(U @ [-1, -2, 0]).max(), np.inf], rtol=1e-6)


def test_closed_form_support_makes_free_disposal_independent():
    assert ho.project([9, 9, 0], U, FreeDisposalWithSupport()).certificate.independent
    assert not ho.project([9, 9, 0], U, FreeDisposal()).certificate.independent


@SCALES
@pytest.mark.parametrize("squared", [False, True])
def test_ball_as_offset_constraints_equals_dilated(scale, squared):
    written, builtin = Robust(0.7 * scale, squared=squared), ho.Dilated(ho.Convex(), 0.7 * scale)
    for function, first, second in ((ho.distance, QUERIES, U), (ho.support, QUERIES, U)):
        expected = function(first * scale, second * scale, builtin)
        assert_allclose(
            function(first * scale, second * scale, written), expected, atol=2e-5 * scale
        )
    actual, expected = (ho.max_margin(U * scale, V * scale, each) for each in (written, builtin))
    assert_allclose([actual.margin, actual.b], [expected.margin, expected.b], rtol=1e-3)


@pytest.mark.parametrize("radius", [1e-9, 1e3, 1e9])
@pytest.mark.parametrize("center", [0, 1e7])
@pytest.mark.parametrize("points", [U, U[:1]], ids=["rows", "one row"])
def test_offsets_may_have_any_size_relative_to_the_points(radius, center, points):
    queries, hull = QUERIES[:3] * max(1, radius), Robust(radius, center)
    expected = np.maximum(ho.distance(queries - center, points) - radius, 0)
    size = max(10, 10 * radius, center)
    assert_allclose(ho.distance(queries, points, hull), expected, atol=1e-6 * size)
    expected = points[:, 0].max() + center + radius
    assert_allclose(ho.support([1, 0, 0], points, hull), expected, atol=1e-6 * size)


def test_offsets_reach_along_constant_and_narrow_columns():
    flat = U * [1, 1e-7, 0]
    queries = flat.mean(axis=0) + np.array([[0, 1, 5], [0, 0, -5], [0, -1e-5, 0]])
    assert_array_equal(ho.contains(queries, flat, FreeDisposal()), [True, False, False])
    assert_array_equal(ho.contains(queries, flat, Robust(1)), [False, False, True])


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.2), ho.KLBall(0.2)], ids=repr)
def test_dilated_matches_its_model_on_the_inner_path(hull):
    dilated = ho.Dilated(ho.Dilated(hull, 0.25), 0.5)
    result, inner = ho.project(QUERIES, U, dilated), ho.project(QUERIES, U, hull)
    expected = [ho.models.projection(q, U, dilated).problem.solve("CLARABEL") for q in QUERIES[:3]]
    assert_allclose(result.distance[:3], expected, atol=1e-6)
    assert_allclose(np.linalg.norm(result.nearest - QUERIES, axis=1), result.distance, atol=1e-8)
    assert (np.linalg.norm(result.nearest - result.weights @ U, axis=1) <= 0.75 + 1e-12).all()
    assert result.certificate.method == inner.certificate.method
    assert result.certificate.independent

    hulls = dilated, ho.Dilated(hull, 0.1)
    plane = ho.max_margin(U, V, hulls)
    model = ho.models.closest_pair(U, V, hulls)
    assert_allclose(2 * plane.margin, model.problem.solve("CLARABEL"), rtol=1e-6)
    assert_allclose(plane.b - ho.support(plane.w, V, hulls[1]), plane.margin, rtol=1e-6)


def test_dilated_contains_its_boundary_and_nothing_beyond():
    segment, hull = [[0, 0], [1, 0]], ho.Dilated(ho.Convex(), 0.1)
    queries = [[1.06, 0.08], [0.5, 0.1], [0.5, 0.1 + 1e-9], [0.5, 0]]
    assert_array_equal(ho.contains(queries, segment, hull), [True, True, False, True])
    assert_array_equal(ho.contains([[0, 0.3], [0, 0.4]], segment, hull, tol=0.25), [True, False])
    assert ho.closest_pair(segment, [[0.3, 0.2]], hull).intersect


def test_intersection_error_names_the_hull_and_has_a_witness_in_both():
    hulls = ho.Dilated(ho.Convex(), 9), ho.Dilated(ho.Convex(), 0.5)
    with pytest.raises(ho.NotSeparableError, match="radius=9") as error:
        ho.max_margin(U, V, hulls)
    assert "Reduced" not in str(error.value)
    assert ho.contains(error.value.witness, U, hulls[0])
    assert ho.contains(error.value.witness, V, hulls[1])


def test_weight_intersection_keeps_offsets():
    reduced, expected = ho.Reduced(0.2), ho.distance(QUERIES, U, ho.Dilated(ho.Reduced(0.2), 0.5))
    assert_allclose(ho.distance(QUERIES, U, ho.Dilated(ho.Convex(), 0.5) & reduced), expected)
    assert_allclose(ho.distance(QUERIES, U, reduced & Robust(0.5)), expected, atol=1e-6)
    both = ho.Dilated(reduced, 0.5) & ho.Dilated(ho.Convex(), 2)
    assert_allclose(ho.distance(QUERIES, U, both), expected)


def test_dilated_free_disposal_matches_its_model():
    hull = ho.Dilated(FreeDisposalWithSupport(), 0.5)
    for norm in (2, 1):
        expected = ho.models.projection(V[0], U, hull, norm=norm).problem.solve("CLARABEL")
        assert_allclose(ho.distance(V[0], U, hull, norm=norm), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "hull",
    [ho.Dilated(ho.Reduced(0.1), 0.5), FreeDisposal() & ho.Reduced(0.1), Robust(0.5)],
    ids=repr,
)
def test_sample_weight_equals_repeated_rows(hull):
    counts = np.arange(len(U)) % 3
    expected = ho.distance(QUERIES, np.repeat(U, counts, axis=0), hull)
    actual = ho.PreparedHull(U, hull, sample_weight=counts).distance(QUERIES)
    assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("hull", "message"),
    [
        (ho.Dilated(ho.Convex(), -1), "radius must be a finite number"),
        (ho.Dilated(ho.Convex(), np.nan), "radius must be a finite number"),
        (ho.Dilated(ho.Convex, 1), "hull must be a Hull instance"),
        (Robust(-1), "is empty"),
    ],
)
def test_invalid_parameters_are_rejected(hull, message):
    for function in (ho.distance, ho.support):
        with pytest.raises(ho.InputError, match=message):
            function(QUERIES, U, hull)


def test_dilated_batches_that_are_pruned_match_small_ones():
    rng, hull = np.random.default_rng(1), ho.Dilated(ho.Flexible(1.2), 0.3)
    prepared = ho.PreparedHull(rng.normal(size=(2000, 2)), hull)
    queries = rng.normal(0, 3, (20_000, 2))
    queries[:50] = prepared.project(10 * queries[:50]).nearest
    expected = prepared.project(queries[:100])
    assert_allclose(prepared.distance(queries)[:100], expected.distance, atol=1e-12)
    assert_allclose(prepared.project(queries).nearest[:100], expected.nearest, atol=1e-12)
    assert_array_equal(prepared.contains(queries)[:100], expected.distance < 1e-12)
    assert_array_equal(prepared.contains(queries, tol=1)[:100], expected.distance <= 1)


def test_single_queries_on_a_dilated_hull_match_a_batch():
    prepared = ho.PreparedHull(U, ho.Dilated(ho.Convex(), 2))
    queries = np.vstack([QUERIES, U.mean(axis=0), U.max(axis=0)])
    batch, singles = prepared.project(queries), list(map(prepared.project, queries))
    assert_allclose([each.distance for each in singles], batch.distance)
    assert_allclose([each.nearest for each in singles], batch.nearest)
    assert_array_equal(list(map(prepared.contains, queries)), batch.distance == 0)
    assert all(map(prepared.contains, batch.nearest))
