"""Intersections, dilations, offsets, per-row bounds, sample weights and norms, used together."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from tests.exact.conic.hulls import FunctionHull
from tests.exact.oracles import assert_close

RNG = np.random.default_rng(0)
POINTS, QUERIES = RNG.normal(size=(12, 3)), 3 * RNG.normal(size=(2, 3))
UPPER = RNG.uniform(0.2, 0.4, 12)
COUNTS = np.array([2, 0, 1, 3, 1, 0, 1, 2, 1, 1, 3, 1])
FRACTIONS = COUNTS * RNG.uniform(0.6, 1.3, 12)


class Padded(ho.Hull):
    """The convex hull plus a box that is proportional to the weighted mean magnitudes."""

    def constraints(self, weights, points, sample_weight=None):
        return [weights >= 0]

    def offset_constraints(self, offset, points, sample_weight=None):
        return [cp.abs(offset) <= 0.3 * np.average(np.abs(points), 0, sample_weight)]


class SimplexWithOracle(ho.Hull):
    def __init__(self, factor=1.0):
        self.factor = factor

    def constraints(self, weights, points):
        return [weights >= 0]

    def maximize_linear(self, scores, points):
        return self.factor * np.eye(len(points))[scores.argmax(axis=1)]


def solve_reference(query, sample_weight, norm, *, has_box, has_ball):
    """Return the distance to the bounds and a KL ball, with an offset in the given sets."""
    is_kept = sample_weight > 0
    points, counts = POINTS[is_kept], sample_weight[is_kept]
    weights, offset = cp.Variable(len(points)), cp.Variable(3)
    constraints = [
        cp.sum(weights) == 1,
        weights <= UPPER[is_kept] * counts,
        cp.sum(cp.rel_entr(weights, counts / counts.sum())) <= 0.3,
    ]
    if has_box:
        constraints.append(cp.abs(offset) <= 0.3 * counts @ np.abs(points) / counts.sum())
    if has_ball:
        constraints.append(cp.norm(offset) <= 0.3)
    objective = cp.Minimize(cp.norm(points.T @ weights + offset - query, norm))
    return cp.Problem(objective, constraints).solve(solver="CLARABEL")


@pytest.mark.parametrize(("sample_weight", "norm"), [(COUNTS, 1), (FRACTIONS, 2)])
@pytest.mark.parametrize(
    ("hull", "has_box", "has_ball"),
    [
        (ho.Dilated(ho.Bounded(0, UPPER) & ho.KLBall(0.3), 0.3), False, True),
        (ho.Dilated(ho.Bounded(0, UPPER), 0.3) & ho.KLBall(0.3), False, True),
        (Padded() & ho.Bounded(0, UPPER) & ho.KLBall(0.3), True, False),
        (ho.Dilated(Padded(), 0) & (ho.Bounded(0, UPPER) & ho.KLBall(0.3)), True, False),
        (Padded() & ho.Dilated(ho.Bounded(0, UPPER), 0.3) & ho.KLBall(0.3), True, True),
    ],
)
def test_sample_weight_reaches_every_part(hull, has_box, has_ball, sample_weight, norm):
    prepared = ho.PreparedHull(POINTS, hull, sample_weight=sample_weight, norm=norm)
    expected = [
        solve_reference(query, sample_weight, norm, has_box=has_box, has_ball=has_ball)
        for query in QUERIES
    ]
    assert_close(ho.distance(QUERIES, pickle.loads(pickle.dumps(prepared)), hull), expected, 1e-5)


@pytest.mark.parametrize("hull", [ho.KLBall(0), ho.NormBall(0), ho.KLBall(0) & ho.NormBall(1)])
@pytest.mark.parametrize("options", [{"norm": 1}, {"norm": 2, "solver": "CLARABEL"}])
def test_ball_of_radius_zero_is_mean(hull, options):
    expected = np.linalg.norm(QUERIES - POINTS.mean(axis=0), options["norm"], axis=1)
    assert_close(ho.distance(QUERIES, POINTS, hull, **options), expected, 1e-6)


@pytest.mark.parametrize("hull", [ho.KLBall(0.1), ho.NormBall(0.1), ho.NormBall(0.05, np.inf)])
@pytest.mark.parametrize("solver", [None, "CLARABEL"])
@pytest.mark.parametrize("tiny_weight", [1e-12, 1e-30, 1e-300])
def test_negligible_sample_weight_equals_omitted_row(hull, solver, tiny_weight):
    sample_weight = np.append(tiny_weight, np.ones(11))
    prepared = ho.PreparedHull(POINTS, hull, sample_weight=sample_weight, solver=solver)
    assert_close(prepared.distance(QUERIES), ho.distance(QUERIES, POINTS[1:], hull), 1e-6)


def test_euclidean_ball_with_one_large_coefficient_is_not_a_point():
    scaling = np.append(1e15, np.ones(11))
    center = np.append(0, np.full(11, 1 / 11))
    hull = FunctionHull(lambda weights, _: [cp.norm(cp.multiply(scaling, weights - center)) <= 0.1])
    expected = ho.distance(QUERIES, POINTS[1:], ho.NormBall(0.1))
    assert_close(ho.distance(QUERIES, POINTS, hull), expected, 1e-8)


def test_reverse_divergence_from_center_with_tiny_entry():
    def create_hull(center):
        return FunctionHull(lambda weights, _: [cp.sum(cp.rel_entr(center, weights)) <= 0.2])

    points = np.vstack([POINTS.mean(axis=0), POINTS])  # an interior row gains nothing from weight
    actual = ho.distance(QUERIES, points, create_hull(np.append(1e-12, np.full(12, 1 / 12))))
    assert_close(actual, ho.distance(QUERIES, POINTS, create_hull(np.full(12, 1 / 12))), 1e-5)


@pytest.mark.parametrize(("factor", "message"), [(np.nan, "NaN"), (2, "infeasible")])
def test_faulty_oracle_raises_if_bounds_are_recognized(factor, message):
    with pytest.raises(ho.InputError, match=f"maximize_linear returned {message}"):
        ho.distance(QUERIES, POINTS, SimplexWithOracle(factor))


def test_oracle_is_not_called_for_single_row():
    expected = np.linalg.norm(QUERIES - POINTS[0], axis=1)
    assert_close(ho.distance(QUERIES, POINTS[:1], SimplexWithOracle(np.nan)), expected)


def test_user_bounds_of_wrong_length_raise():
    hull = FunctionHull(lambda weights, _: [weights >= 0, weights <= UPPER[:5]])
    with pytest.raises(ho.InputError, match=r"FunctionHull.*constraints failed.*\(12,\).*\(5,\)"):
        ho.distance(QUERIES, POINTS, hull)


def test_zero_dimensional_array_is_scalar_bound():
    actual = ho.distance(QUERIES, POINTS, ho.Bounded(0, np.array(0.2)))
    assert_close(actual, ho.distance(QUERIES, POINTS, ho.Reduced(0.2)))


@pytest.mark.parametrize(
    "make_ball",
    [
        lambda weights, n: cp.norm1(weights - 1 / n) <= 0.6,
        lambda weights, n: cp.norm(weights) <= 0.35,
        lambda weights, n: cp.sum(cp.entr(weights)) >= np.log(n) - 0.3,
        lambda weights, n: cp.sum(cp.kl_div(weights, np.full(n, 1 / n))) <= 0.3,
    ],
)
def test_ball_on_repeated_rows_is_recognized_in_intersection(make_ball):
    hull = FunctionHull(lambda weights, points: [make_ball(weights, len(points))]) & ho.Reduced(0.2)
    result = ho.PreparedHull(POINTS, hull, sample_weight=COUNTS).project(QUERIES)
    expected = ho.distance(QUERIES, POINTS.repeat(COUNTS, axis=0), hull, solver="CLARABEL")
    assert_close(result.distance, expected, 1e-6)
    assert result.certificate.independent


def test_unequal_terms_of_one_weight_are_not_a_ball():
    hull = FunctionHull(lambda weights, _: [cp.norm1(cp.hstack([weights, weights - 0.2])) <= 2.6])
    expected = ho.distance(QUERIES, POINTS, hull, solver="CLARABEL")
    assert_close(ho.distance(QUERIES, POINTS, hull), expected, 1e-6)


@pytest.mark.parametrize("hull", [ho.KLBall(0.3), ho.Dilated(ho.Reduced(0.3), 0.2)])
@pytest.mark.parametrize("norm", [1, np.inf])
def test_nearest_point_in_any_norm_is_inside(rng, hull, norm):
    nearest = ho.project(4 * rng.normal(size=(8, 3)), POINTS, hull, norm=norm).nearest
    assert ho.contains(nearest, POINTS, hull).all()


@pytest.mark.parametrize("hull", [ho.Hyperdisk(), ho.Dilated(ho.Hyperdisk(), 0.1)])
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 0), (float, 1e3), (float, 1e6)])
def test_rounding_errors_do_not_extend_hyperdisk(rng, hull, dtype, shift):
    points, query = POINTS[:, :2] @ rng.normal(size=(2, 5)), np.ones(5)
    rounded = (points + shift).astype(dtype)
    actual = ho.distance(query + shift, rounded, hull), ho.support(query, rounded, hull) - 5 * shift
    assert_close(actual, (ho.distance(query, points, hull), ho.support(query, points, hull)), 1e-5)


@pytest.mark.parametrize("rank", [2, 3])
def test_auxiliary_weights_on_shifted_points(rng, rank):
    def constrain_near_convex_hull(weights, points):
        inner = cp.Variable(len(points))
        return [inner >= 0, cp.sum(inner) == 1, cp.norm(points.T @ (weights - inner)) <= 0.2]

    hull, shift = FunctionHull(constrain_near_convex_hull), 1e5
    points = POINTS[:, :rank] @ rng.normal(size=(rank, 3))
    actual = ho.support(QUERIES, points + shift, hull) - shift * QUERIES.sum(axis=1)
    assert_close(actual, ho.support(QUERIES, points, hull), 1e-4)
    actual = ho.distance(QUERIES + shift, points + shift, hull)
    assert_close(actual, ho.distance(QUERIES, points, hull), 1e-5)
