import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.kernel.definiteness import KernelAccuracy
from hullopt.exact.kernel.enclosing_ball import solve_kernel_ball
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.kernel.quadratic_program import GramProgram, get_bounded_boxes

HULLS = [ho.Convex(), ho.Flexible(1.5), ho.Reduced(0.1), ho.Bounded(-np.inf, 0.04)]


def build_linear_gram_matrix(X):
    accuracy = KernelAccuracy("linear", 4e-15)
    return GramMatrix(lambda rows, out: np.matmul(X[rows], X.T, out=out), np.vecdot(X, X), accuracy)


@pytest.mark.parametrize("tol", [1e-1, 1e-8])
@pytest.mark.parametrize("hull", HULLS, ids=repr)
def test_projection_bounds_contain_distance(rng, hull, tol):
    X, query = rng.standard_normal((40, 6)), np.full(6, 5.0)
    program = GramProgram(build_linear_gram_matrix(X), [40], get_bounded_boxes([hull], [40]))
    solution = program.minimize(tol, X @ query, query @ query)
    lower, upper = solution.compute_distance_bounds()
    assert lower <= ho.distance(query, X, hull) <= upper
    assert upper - lower <= tol * upper


def test_distant_row_does_not_widen_bounds():
    X = np.array([[1.0], [2], [1e8], [-1], [-2]])
    boxes = get_bounded_boxes([ho.Convex()] * 2, [3, 2])
    solution = GramProgram(build_linear_gram_matrix(X), [3, 2], boxes).minimize(1e-9)
    lower, upper = solution.compute_distance_bounds()
    assert 2 - 1e-9 < lower <= 2 <= upper < 2 + 1e-9


@pytest.mark.parametrize("outlier_fraction", [0, 0.2])
def test_ball_bounds_overlap_those_in_coordinates(rng, outlier_fraction):
    X = rng.standard_normal((80, 3))
    cap = 1 / max(1, outlier_fraction * len(X))
    certificate = solve_kernel_ball(build_linear_gram_matrix(X), cap, 1e-6).certificate
    expected = ho.enclosing_ball(X, outlier_fraction).certificate
    assert certificate.lower <= expected.upper
    assert expected.lower <= certificate.upper <= (1 + 1e-5) * certificate.lower
