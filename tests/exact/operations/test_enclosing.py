from itertools import product

import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.algorithms import ball_active_set, ellipsoid_interior_point
from tests.exact.oracles import assert_bounds_contain, assert_close, make_rotation

SQUARE = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 0]])
DEGENERATE_KINDS = ["lattice", "almost cospherical", "almost repeated", "flat", "heavy-tailed"]


def sample_sphere(rng, n, d):
    X = rng.standard_normal((n, d))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def sample_degenerate(rng, kind, n, d):
    noise = 10.0 ** rng.integers(-16, -3) * rng.standard_normal((n, d))
    match kind:
        case "lattice":
            return rng.integers(0, 3, (n, d)).astype(float)
        case "almost cospherical":
            return sample_sphere(rng, n, d) + noise
        case "almost repeated":
            return rng.standard_normal((20, d))[np.arange(n) % 20] + noise
        case "flat":
            return rng.standard_normal((n, d)) @ rng.standard_normal((d, d + 3))
    return rng.standard_cauchy((n, d))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e-200, 0), (1e12, 0), (1, 1e9)])
def test_ball_of_flat_square_with_repeated_corner(scale, shift):
    ball = ho.enclosing_ball(SQUARE * scale + shift)
    assert_close((ball.center - shift) / scale, [0.5, 0.5, 0])
    assert_close(ball.radius / scale, np.sqrt(0.5))
    assert_bounds_contain(ball.certificate, np.sqrt(0.5) * scale)


def test_ball_of_equal_points_has_zero_radius():
    ball = ho.enclosing_ball([[3, 4], [3, 4]])
    assert (ball.center.tolist(), ball.radius) == ([3, 4], 0)


@pytest.mark.parametrize("fraction", [0, 0.01, 0.17, 0.5, 1])
@pytest.mark.parametrize(("n", "d"), [(40, 3), (10, 25)])
def test_ball_matches_cvxpy_model(rng, fraction, n, d):
    X = rng.standard_normal((n, d))
    ball, model = ho.enclosing_ball(X, fraction), ho.models.enclosing_ball(X, fraction)
    assert_bounds_contain(ball.certificate, np.sqrt(model.problem.solve("CLARABEL")), 1e-6)
    assert ball.certificate.gap <= 1e-11 * ball.certificate.upper
    assert_close(ball.center, model.center.value, 1e-3)
    assert_close(ball.center, ball.weights @ X)
    assert np.sum(np.linalg.norm(X - ball.center, axis=1) > ball.radius + 1e-12) <= fraction * n


@pytest.mark.parametrize("kind", ["lattice", "almost cospherical", "flat", "heavy tails", "skewed"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-200, 0), (1, 1e9)])
@pytest.mark.parametrize("fraction", [0, 0.01])
def test_ball_on_working_set_matches_ball_on_all_rows(
    rng, monkeypatch, kind, scale, shift, fraction
):
    X = (
        rng.exponential(size=(4000, 4))
        if kind == "skewed"
        else sample_degenerate(rng, kind, 4000, 4)
    )
    X = X * scale + shift
    result = ho.enclosing_ball(X, fraction)
    monkeypatch.setattr("hullopt.exact.operations.ball._MIN_ROWS_FOR_WORKING_SET", np.inf)
    expected = ho.enclosing_ball(X, fraction)
    assert result.certificate.lower <= expected.certificate.upper
    assert expected.certificate.lower <= result.certificate.upper
    assert result.radius == pytest.approx(expected.radius, rel=1e-9, abs=0)


def test_ball_of_cospherical_points(rng):
    assert_bounds_contain(ho.enclosing_ball(sample_sphere(rng, 500, 6)).certificate, 1)


def test_ball_of_cube_vertices():
    ball = ho.enclosing_ball(list(product([-0.5, 0.5], repeat=10)))
    assert_close(ball.center, 0)
    assert_bounds_contain(ball.certificate, np.sqrt(2.5))


@pytest.mark.parametrize("kind", DEGENERATE_KINDS)
def test_ball_satisfies_optimality_conditions_on_degenerate_points(rng, kind):
    for _ in range(40):
        n, d = rng.integers(1, 300), rng.integers(1, 12)
        X, fraction = sample_degenerate(rng, kind, n, d), rng.choice([0, 0.1, 0.37, 0.5, 1])
        ball, cap = ho.enclosing_ball(X, fraction), 1 / max(1, fraction * n)
        distances = np.linalg.norm(X - ball.weights @ X, axis=1)
        tolerance = 1e-11 * (distances.max() + np.abs(X).max())
        assert ball.weights.min() >= 0
        assert ball.weights.max() <= cap + 1e-14
        assert_close(ball.weights.sum(), 1)
        below_cap = distances[ball.weights < cap * (1 - 1e-9)]
        assert below_cap.max(initial=0) <= distances[ball.weights > 1e-12].min() + tolerance


def test_ball_raises_if_weights_are_not_optimal(monkeypatch):
    monkeypatch.setattr(ball_active_set, "run_ball_steps", lambda *args: True)
    with pytest.raises(ho.CertificationError, match="could only be bounded") as raised:
        ho.enclosing_ball(SQUARE)
    assert raised.value.lower <= np.sqrt(0.5) <= raised.value.upper


def test_ball_unwraps_keyboard_interrupt(monkeypatch):
    def raise_wrapped_interrupt(*args):
        raise SystemError from KeyboardInterrupt()

    monkeypatch.setattr(ball_active_set, "run_ball_steps", raise_wrapped_interrupt)
    with pytest.raises(KeyboardInterrupt):
        ho.enclosing_ball(SQUARE)


@pytest.mark.parametrize("fraction", [-0.1, 1.1, np.nan, "few"])
def test_ball_rejects_invalid_outlier_fraction(fraction):
    with pytest.raises(ho.InputError, match="outlier_fraction"):
        ho.enclosing_ball(SQUARE, fraction)


@pytest.mark.parametrize("widths", [(1, 2, 3), (1e-12,) * 3, (1e12,) * 3, (1e-6, 1, 1e9)])
def test_ellipsoid_of_scaled_cross_polytope(rng, widths):
    X = np.vstack([np.eye(3), -np.eye(3), np.eye(3), rng.uniform(-0.5, 0.5, (200, 3))])
    ellipsoid = ho.enclosing_ellipsoid((X @ make_rotation(rng, 3) + 2) * widths)
    assert_close(ellipsoid.center / widths, 2, 1e-7)
    assert_close(ellipsoid.shape * np.outer(widths, widths), np.eye(3), 1e-7)
    assert_bounds_contain(ellipsoid.certificate, np.prod(widths) ** (1 / 3))


@pytest.mark.parametrize(("n", "d"), [(5, 1), (4, 3), (60, 4)])
def test_ellipsoid_matches_cvxpy_model(rng, n, d):
    X = rng.standard_normal((n, d))
    ellipsoid, model = ho.enclosing_ellipsoid(X), ho.models.enclosing_ellipsoid(X)
    assert_bounds_contain(ellipsoid.certificate, np.exp(-model.problem.solve("CLARABEL") / d), 1e-6)
    assert ellipsoid.certificate.gap <= 2e-9 * ellipsoid.certificate.upper
    assert_close(ellipsoid.center, -np.linalg.solve(model.A.value, model.b.value), 1e-3)
    assert_close(np.linalg.norm((X - ellipsoid.center) @ ellipsoid.transform, axis=1).max(), 1)


@pytest.mark.parametrize("kind", DEGENERATE_KINDS)
def test_ellipsoid_satisfies_john_conditions_on_degenerate_points(rng, kind):
    for _ in range(15):
        X = sample_degenerate(rng, kind, rng.integers(3, 400), rng.integers(1, 7))
        ellipsoid = ho.enclosing_ellipsoid(X)
        images = (X - ellipsoid.center) @ ellipsoid.transform
        (rank,) = ellipsoid.certificate.ranks
        assert np.linalg.norm(images, axis=1).max() <= 1 + 1e-8
        assert_close(ellipsoid.weights @ images, 0, 1e-8)
        assert_close(rank * images.T @ (ellipsoid.weights[:, None] * images), np.eye(rank), 1e-7)


@pytest.mark.parametrize("noise", [0, 1e-10, 1e-7, 1e-4])
def test_ellipsoid_of_almost_cospherical_points_factors_only_small_matrices(
    rng, monkeypatch, noise
):
    sizes, factor = [], ellipsoid_interior_point._factor_shifted

    def record_size(matrix, diagonal):
        sizes.append(len(matrix))
        return factor(matrix, diagonal)

    monkeypatch.setattr(ellipsoid_interior_point, "_factor_shifted", record_size)
    X = sample_sphere(rng, 10_000, 3) * (1 + noise * rng.uniform(-1, 0, (10_000, 1)))
    assert_bounds_contain(ho.enclosing_ellipsoid(X).certificate, 1, noise + 1e-12)
    assert max(sizes) < 100
    assert len(sizes) < 150


@pytest.mark.parametrize(("dtype", "tolerance"), [(float, 1e-9), (np.float32, 1e-5)])
def test_ellipsoid_of_flat_square_is_its_circumcircle(rng, dtype, tolerance):
    basis = make_rotation(rng, 3)
    ellipsoid = ho.enclosing_ellipsoid((SQUARE @ basis + 1).astype(dtype))
    assert ellipsoid.certificate.ranks == (2,)
    assert_close(ellipsoid.center, [0.5, 0.5, 0] @ basis + 1, tolerance)
    assert_close(ellipsoid.shape, 2 * basis[:2].T @ basis[:2], tolerance)
    assert_bounds_contain(ellipsoid.certificate, np.sqrt(0.5), tolerance)


@pytest.mark.parametrize("widths", [(1e-6, 1, 1e9), (1e20, 1e-20, 1), (1e-200,) * 3])
def test_flat_ellipsoid_keeps_narrow_columns(rng, widths):
    X = np.vstack([np.eye(3), -np.eye(3)]) @ make_rotation(rng, 3) * widths
    ellipsoid = ho.enclosing_ellipsoid(np.column_stack([X, np.zeros(6), X[:, np.argmin(widths)]]))
    assert ellipsoid.certificate.ranks == (3,)
    expected = np.prod(np.cbrt(widths)) * 2 ** (1 / 6)  # the repeated column stretches one axis
    assert_close(
        [ellipsoid.certificate.lower / expected, ellipsoid.certificate.upper / expected], 1, 1e-9
    )


def test_ellipsoid_of_equal_points_is_that_point():
    ellipsoid = ho.enclosing_ellipsoid([[3, 4], [3, 4]])
    assert (ellipsoid.center.tolist(), ellipsoid.certificate.upper) == ([3, 4], 0)
    assert ellipsoid.transform.shape == (2, 0)


def test_ellipsoid_of_wide_simplex_stays_in_row_span(rng):
    X = rng.standard_normal((12, 30_000))
    ellipsoid = ho.enclosing_ellipsoid(X)
    assert_close(ellipsoid.center, X.mean(axis=0))
    assert_close(np.linalg.norm((X - ellipsoid.center) @ ellipsoid.transform, axis=1), 1)


@pytest.mark.parametrize("distant", [1e18, 1e30, 1e100])
def test_ellipsoid_narrower_than_the_rounding_of_its_center_raises(rng, distant):
    points = np.vstack([rng.standard_normal((20, 3)), np.full(3, distant)])
    with pytest.raises(ho.CertificationError, match="too distant"):
        ho.enclosing_ellipsoid(points)
