"""Inputs on which a solver reports success wrongly: every bound must still hold."""

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.conic.backends import ClarabelBackend, CvxpyBackend
from tests.exact.conic.hulls import FreeSumHull, FunctionHull
from tests.exact.oracles import TRIANGLE, assert_bounds_contain, assert_close, make_column

SQUARE = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])
SIMPLEX = FunctionHull(lambda weights, points: [cp.norm1(weights) <= 1, weights >= 0])
BOUNDING_BOX = FunctionHull(
    lambda weights, points: [
        points.T @ weights >= points.min(axis=0),
        points.T @ weights <= points.max(axis=0),
    ]
)
SCALES_AND_SHIFTS = [(1e-128, 0), (1e-10, 0), (1, 1e6), (1e7, 0), (1e128, 0)]


def compute_bounds(query, points, hull):
    """Return the certificate, or the error that holds the bounds instead."""
    try:
        return ho.project(query, points, hull, solver="CLARABEL").certificate
    except ho.CertificationError as error:
        return error


def replace_iterates(monkeypatch, transform):
    solve = ClarabelBackend.solve
    monkeypatch.setattr(ClarabelBackend, "solve", lambda *args: transform(*solve(*args)))
    monkeypatch.setattr(CvxpyBackend, "solve", lambda *args: None)


def test_violations_are_priced_per_entry(rng):
    X, query = rng.standard_normal((100, 3)), np.array([2, 1, 1])
    hull = FunctionHull(lambda weights, points: [cp.square(len(points) * weights - 1) <= 0])
    assert_bounds_contain(compute_bounds(query, X, hull), np.linalg.norm(query - X.mean(axis=0)))


@pytest.mark.parametrize(("scale", "shift"), SCALES_AND_SHIFTS)
def test_linear_constraints_in_input_units(scale, shift):
    box = ho.PreparedHull(SQUARE * scale + shift, BOUNDING_BOX, solver="CLARABEL")
    assert_close((box.support([1, 0]) - shift) / scale, 1, 1e-6)
    queries = np.array([[4, 5], [0.5, 0.5]]) * scale + shift
    assert_bounds_contain(box.project(queries).certificate, np.array([5 * scale, 0]))


@pytest.mark.parametrize(("scale", "shift"), SCALES_AND_SHIFTS)
@pytest.mark.parametrize(("atom", "power"), [(cp.norm, 1), (cp.sum_squares, 2)])
def test_ball_in_input_units(atom, power, scale, shift):
    hull = FunctionHull(lambda weights, X: [atom(X.T @ weights - X[0]) <= scale**power])
    ball = ho.PreparedHull(SQUARE * scale + shift, hull, solver="CLARABEL")
    assert_bounds_contain(ball.project(np.array([3, 4]) * scale + shift).certificate, 4 * scale)


@pytest.mark.parametrize(
    "make_constraint",
    [
        lambda u: cp.sum(cp.inv_pos(u)) <= 100**2 * (1 / 1.5 + 1 / 0.5) / 2,
        lambda u: cp.sum(cp.power(u, 4)) <= 100**-3 * (1.5**4 + 0.5**4) / 2,
        lambda u: cp.sum(cp.power(u, 8)) <= 100**-7 * (1.5**8 + 0.5**8) / 2,
    ],
    ids=["inverse", "fourth power", "eighth power"],
)
def test_powers_of_small_weights(make_constraint):
    # By symmetry, the extreme point has weights 1.5 / n on the ones and 0.5 / n on the zeros.
    hull = FunctionHull(lambda weights, points: [make_constraint(weights)])
    segment = ho.PreparedHull(make_column(*[0, 1] * 50), hull, solver="CLARABEL")
    assert_bounds_contain(
        segment.project(make_column(1.5, 0.8, 0.6)).certificate, np.array([0.75, 0.05, 0])
    )
    assert_close(segment.support([1]), 0.75, 1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("distant", [1e5, 1e9])
def test_distant_row_does_not_hide_distance(dtype, distant):
    segment = ho.PreparedHull(make_column(0, 1, distant).astype(dtype), SIMPLEX, solver="CLARABEL")
    assert_close(segment.distance(make_column(-1, -0.01, 0.5)), [1, 0.01, 0], 1e-5)
    assert segment.contains(make_column(-0.01, 0.5, distant / 2)).tolist() == [False, True, True]
    assert_close(segment.support([-1]), 0, 1e-5)
    assert_close(ho.closest_pair(segment, make_column(-2, -3)).distance, 2, 1e-5)


def test_unresolvable_query_raises_with_its_row():
    queries = make_column(*[5e19] * 70, -1)
    with pytest.raises(ho.CertificationError, match=r"FunctionHull.*too distant") as caught:
        ho.distance(queries, make_column(0, 1, 1e20), SIMPLEX, solver="CLARABEL")
    assert caught.value.row == 70
    assert_bounds_contain(caught.value, 1)


def test_distant_float32_row_does_not_reduce_rank():
    points = np.float32([[0, 0], [1, 0], [0, 1], [1e7, 1e7]])
    assert_bounds_contain(
        compute_bounds([0, 1], points, FunctionHull(lambda weights, points: [])), 0
    )


@pytest.mark.parametrize("reads_points", [False, True])
def test_narrow_column_decides_membership(reads_points):
    def make_constraints(weights, points):
        return [weights >= 0, cp.norm(weights) <= (2 + points[0, 0] if reads_points else 2)]

    units = np.array([1e6, 1e-6])
    square = ho.PreparedHull(SQUARE * units, FunctionHull(make_constraints), solver="CLARABEL")
    queries = np.array([[0.5, 1.5], [0.5, 0.9]]) * units
    assert square.contains(queries).tolist() == [False, True]
    assert_close(square.distance(queries), [0.5e-6, 0], 1e-9)


def test_distant_query_is_inside_unbounded_hull():
    half_plane = FunctionHull(lambda weights, points: [weights[2] >= 0])
    assert_bounds_contain(compute_bounds([1e12, 1e12], TRIANGLE, half_plane), 0)


def test_short_row_does_not_hide_bound_on_sum():
    hull = FreeSumHull(lambda weights, points: [weights >= 0, cp.sum(weights) <= 2])
    assert_bounds_contain(compute_bounds([10], make_column(3, 1e-12), hull), 4)


def test_large_bound_is_not_unbounded():
    hull = FreeSumHull(lambda weights, points: [weights >= 0, weights <= 1e12])
    try:
        lower = upper = ho.support([1], make_column(1, 2), hull, solver="CLARABEL")
    except ho.CertificationError as error:
        lower, upper = error.lower, error.upper
    assert lower * (1 - 1e-6) <= 3e12 <= upper * (1 + 1e-6)


def test_empty_hull_with_recession_direction_is_not_unbounded():
    hull = FreeSumHull(lambda weights, points: [weights[0] >= 1, weights[0] <= 0])
    with pytest.raises(ho.InputError, match="is empty"):
        ho.support([1], make_column(1, 2), hull, solver="CLARABEL")


@pytest.mark.parametrize("function", [ho.distance, ho.support])
@pytest.mark.parametrize(
    "transform",
    [
        lambda x, y: (x - 1e-4, y),
        lambda x, y: (x, np.roll(y, 1)),
        lambda x, y: (1e9 * x, np.full_like(y, np.nan)),
        lambda x, y: (np.full_like(x, np.nan), -y),
    ],
    ids=["infeasible", "wrong multipliers", "false unbounded", "false infeasible"],
)
def test_wrong_solver_output_is_rejected(monkeypatch, function, transform):
    replace_iterates(monkeypatch, transform)
    hull = FunctionHull(lambda weights, points: [1e-6 * weights >= 0])
    with pytest.raises(ho.CertificationError):
        function([1, 2], TRIANGLE, hull, solver="CLARABEL")


def test_solver_exception_falls_back(monkeypatch):
    def raise_error(*args, **kwargs):
        raise ValueError("ScsWork allocation error!")

    monkeypatch.setattr("scs.solve", raise_error)
    certificate = ho.project([1, 1], TRIANGLE, SIMPLEX, solver="SCS").certificate
    assert certificate.method == "CLARABEL"
    assert_bounds_contain(certificate, np.sqrt(0.5))


@pytest.mark.parametrize("seed", range(16))
def test_bounds_hold_for_random_scales_shifts_and_distant_rows(seed):
    rng = np.random.default_rng(seed)
    scales = 10.0 ** (rng.integers(-20, 20) + rng.integers(-6, 1, 2) * (seed % 2))
    shift = scales * 10.0 ** rng.integers(0, 5)
    X, queries = rng.standard_normal((8, 2)), 2 * rng.standard_normal((2, 2))
    X[0] *= 10.0 ** rng.integers(0, 7) if seed % 4 < 2 else 1
    X, queries = (X * scales + shift).astype(rng.choice(["f4", "f8"])), queries * scales + shift
    capped = FunctionHull(lambda weights, points: [cp.abs(weights - 0.2) <= 0.2])
    for query in queries:
        expected = ho.distance(query, X.astype(float), ho.Reduced(0.4))
        certificate = ho.project(query, X, capped, solver="CLARABEL").certificate
        assert_bounds_contain(certificate, expected, 1e-11 * np.abs(X).max())
        expected = np.linalg.norm(query - np.clip(query, X.min(axis=0), X.max(axis=0)))
        assert_bounds_contain(
            compute_bounds(query, X, BOUNDING_BOX), expected, 1e-15 * np.abs(query).max()
        )


def test_distant_row_in_set_of_two_does_not_hide_margin():
    pair = ho.closest_pair(make_column(-1e9, 0), make_column(1, 2, 3), SIMPLEX, solver="CLARABEL")
    assert_close(pair.distance, 1, 1e-5)


@pytest.mark.parametrize("distant", [1e15, 1e20])
def test_distant_row_does_not_make_hull_empty(distant):
    hull = FunctionHull(lambda weights, points: [weights >= 0, cp.pnorm(weights, 3) <= 2])
    points = np.vstack([SQUARE, SQUARE + 2, [0, distant]])
    bounds = compute_bounds([0.5, -2], points, hull)
    assert bounds.lower <= 2 <= bounds.upper


@pytest.mark.parametrize("width", [1e7, 1e10, 1e16])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda weights, points: [weights >= 0, cp.pnorm(weights, 3) <= 2],
        lambda weights, points: [weights >= 0, cp.norm(weights) <= 2],
        lambda weights, points: [weights >= 0, weights[0] + weights[1] <= 2],
    ],
    ids=["conic", "oracle", "linear"],
)
def test_wide_column_does_not_change_distance_or_hyperplane(constraints, width):
    hull = FunctionHull(constraints)  # each describes the convex hull
    for seed in range(3):
        first, second = np.random.default_rng(seed).uniform(0, 4, (2, 9, 2)) * [width, 1]
        second -= [0, 6]
        plane, expected = ho.max_margin(first, second, hull), ho.max_margin(first, second).margin
        margins = [(first @ plane.w).min() - plane.b, plane.b - (second @ plane.w).max()]
        assert [plane.margin, *margins] == pytest.approx([expected] * 3, rel=1e-3)
        assert plane.certificate.lower <= expected <= plane.certificate.upper

        query = [first[:, 0].mean(), -2]
        result = ho.project(query, first, hull)
        assert result.distance == pytest.approx(ho.distance(query, first), rel=1e-3)
        assert result.weights @ first == pytest.approx(result.nearest, rel=1e-6)
