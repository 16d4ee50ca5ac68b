import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC, LinearSVC

import hullopt as ho
from tests.user_hulls import Simplex

U, V = np.array([[0.0, 0], [2, 0], [1, -1]]), np.array([[1.0, 1], [0, 3], [3, 2]])


@pytest.mark.parametrize("length", [1e-200, 1, 1e100])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e9)])
def test_optimal_plane_passes_at_any_scale(length, scale, shift):
    w, b = [0, -length], -length * (0.5 * scale + shift)
    report = ho.verify_margin(w, b, scale * U + shift, scale * V + shift)
    assert report.ok
    assert (report.margin / scale, report.angle) == pytest.approx((0.5, 0), abs=1e-6)


@pytest.mark.parametrize(
    ("w", "b", "margin", "angle", "misclassified"),
    [
        ([0, -1], -0.50001, 0.49999, 0, [[], []]),
        ([0, -1], -1, 0, 0, [[], [0]]),
        ([0, 1], 0.5, -2.5, np.pi, [[0, 1, 2], [0, 1, 2]]),
        ([3, -4], 1, -0.2, np.arctan(0.75), [[0], [2]]),
    ],
)
def test_corrupt_plane_fails_with_known_values(w, b, margin, angle, misclassified):
    report = ho.verify_margin(w, b, U, V)
    assert not report.ok
    assert (report.margin, report.shortfall, report.angle) == pytest.approx(
        (margin, 0.5 - margin, angle)
    )
    assert [each.tolist() for each in report.misclassified] == misclassified


def test_distant_row_does_not_loosen_tolerance():
    assert not ho.verify_margin([0, -1], -0.4999, np.vstack([U, [0, -1e13]]), V)


@pytest.mark.parametrize(
    ("options", "ok"),
    [
        ({"atol": 0.11}, True),
        ({"atol": 0.09}, False),
        ({"rtol": 0.21}, True),
        ({"rtol": 0.19}, False),
    ],
)
def test_tolerance_is_atol_plus_rtol_times_margin(options, ok):
    assert ho.verify_margin([0, -1], -0.4, U, V, **options).ok is ok


def test_libsvm_passes_and_soft_margin_fails(rng):
    X, y = rng.standard_normal((80, 3)), np.arange(80) % 2
    X[:, 0] += 7 * y
    for model, ok in ((SVC(kernel="linear", C=1e6, tol=1e-9), True), (LinearSVC(C=0.01), False)):
        model.fit(X, y)
        report = ho.verify_margin(model.coef_, -model.intercept_, X[y == 1], X[y == 0], rtol=1e-4)
        assert report.ok is ok


def test_ill_conditioned_optimum_passes():
    X, y = load_breast_cancer(return_X_y=True)
    plane = ho.max_margin(X[y == 1], X[y == 0])
    ho.verify_margin(plane.w, plane.b, X[y == 1], X[y == 0]).assert_ok()


@pytest.mark.parametrize(
    "hull", [ho.Reduced(0.6), ho.Flexible(0.5), ho.Affine(), Simplex()], ids=repr
)
def test_other_hulls_accept_only_their_optimum(rng, hull):
    first, second = rng.standard_normal((2, 4, 10))
    plane = ho.max_margin(first, second, hull)
    ho.verify_margin(plane.w, plane.b, first, second, hull).assert_ok()
    assert not ho.verify_margin(plane.w + 0.01, plane.b, first, second, hull)


def test_invalid_input_is_rejected():
    for w, b, message in [
        ([0, 0], 0, "w is zero"),
        ([0, 1, 0], 0, "w has 3 columns"),
        (np.eye(2), [0, 0], "one hyperplane"),
        ([0, 1], np.nan, "b holds nan"),
        (pd.Series([0, 1], ["y", "x"]), 0, "different orders"),
    ]:
        with pytest.raises(ho.InputError, match=message):
            ho.verify_margin(w, b, pd.DataFrame(U, columns=["x", "y"]), V)
    with pytest.raises(ho.NotSeparableError):
        ho.verify_margin([0, 1], 0, U, U)


@pytest.mark.parametrize(
    ("w", "b", "expected"),
    [
        ([0, -1], 0.5, "Negate b:"),
        ([0, 1], 0.5, "Swap U and V:"),
        ([0, 1], -0.5, "Negate b, and swap U and V:"),
        ([0, -1], -0.4, None),
        ([1, 0], 1, None),
    ],
)
def test_sign_error_gets_a_suggestion(w, b, expected):
    report = ho.verify_margin(w, b, U, V)
    assert not report.ok
    assert (expected in str(report)) if expected else (report.suggestion is None)
