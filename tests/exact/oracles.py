"""Reference values computed without the library, and the assertions that the exact tests share."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho

needs_ecos = pytest.mark.skipif("ECOS" not in cp.installed_solvers(), reason="ECOS is missing")
CONIC_SOLVERS = [None, pytest.param("ECOS", marks=needs_ecos), "CLARABEL"]
every_solver = pytest.mark.parametrize("solver", [*CONIC_SOLVERS, "OSQP"])

BOUNDED_HULLS = [
    ho.Convex(),
    ho.Flexible(0.5),
    ho.Flexible(3),
    ho.Reduced(fraction=0.4),
    ho.Bounded(-0.25, 0.75),
    ho.Bounded(-np.inf, 0.625),
]
every_bounded_hull = pytest.mark.parametrize("hull", BOUNDED_HULLS, ids=repr)
every_hull = pytest.mark.parametrize("hull", [*BOUNDED_HULLS, ho.Affine()], ids=repr)

U = np.array([[0.0, 0], [2, 0], [1, -1]])
V = np.array([[1.0, 1], [0, 3], [3, 2]])
TRIANGLE = np.array([[0.0, 0], [1, 0], [0, 1]])


def make_column(*values):
    return np.array(values, float)[:, None]


def make_rotation(rng, d):
    return np.linalg.qr(rng.standard_normal((d, d)))[0]


def get_weight_bounds(hull, n):
    """Return the bounds on each of n weights, from the hull's documented definition."""
    match hull:
        case ho.Convex():
            return 0, 1
        case ho.Affine():
            return -np.inf, np.inf
        case ho.Flexible(factor=factor):
            lower = (1 - Fraction(factor)) / n
            return lower, lower + Fraction(factor)
        case ho.Reduced(mu=mu, fraction=fraction):
            return 0, mu or 1 / (Fraction(fraction) * n)
    return hull.lower, hull.upper


def compute_radius(hull, *sets, query=None):
    """Return the largest distance from the mean to a (stretched) point or to the query."""
    rows = []
    for points in sets:
        box = hull.box(len(points))
        stretch = max(1, abs(box.stretch)) if np.isfinite(box.stretch) else 1
        rows.append(points.mean(axis=0) + stretch * (points - points.mean(axis=0)))
    mean = np.vstack(rows).mean(axis=0)
    rows += [] if query is None else [query]
    return np.linalg.norm(np.vstack(rows) - mean, axis=1).max()


def assert_feasible(weights, hull):
    lower, upper = map(float, get_weight_bounds(hull, weights.shape[-1]))
    tolerance = 1e-12 * max(1, np.abs(weights).max())
    assert lower - tolerance <= weights.min()
    assert weights.max() <= upper + tolerance
    np.testing.assert_allclose(weights.sum(axis=-1), 1, rtol=0, atol=tolerance)


def assert_bounds_contain(certificate, value, slack=0.0):
    assert np.all(certificate.lower <= value + slack)
    assert np.all(value - slack <= certificate.upper)


def assert_close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
