from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import hullopt as ho
from hullopt.verify import reference
from tests.user_hulls import Simplex

SEGMENT = np.array([[0.0, 0], [6, 0]])
QUERIES = np.array([[3.0, 0], [7, 0], [3, 4]])
EXACT = np.array([0.0, 1, 4])


@pytest.mark.parametrize("hull", [None, Simplex()], ids=repr)
def test_exact_distances_pass_and_bound_from_both_sides(hull):
    report = ho.verify_distances(EXACT, QUERIES, SEGMENT, hull, tol=0)
    assert (report.ok, report.is_lower_bound, report.is_upper_bound) == (True, True, True)


def test_errors_are_signed_and_ranked_by_magnitude():
    report = ho.verify_distances([0.25, 0.5, 4.125], QUERIES, SEGMENT)
    np.testing.assert_allclose(report.exact, EXACT)
    np.testing.assert_allclose(report.errors, [0.25, -0.5, 0.125])
    assert report.max_error == pytest.approx(0.5)
    assert report.worst.tolist() == [1, 0, 2]
    assert (report.ok, report.is_lower_bound, report.is_upper_bound) == (False, False, False)


def test_nearest_row_is_upper_bound_and_larger_hull_is_lower_bound(rng):
    points, queries = rng.standard_normal((30, 4)), 3 * rng.standard_normal((20, 4))
    above = ho.verify_distances(cdist(queries, points).min(axis=1), queries, points)
    below = ho.verify_distances(ho.distance(queries, points, ho.Flexible(2)), queries, points)
    assert (above.is_lower_bound, above.is_upper_bound) == (False, True)
    assert (below.is_lower_bound, below.is_upper_bound) == (True, False)


def test_tol_affects_ok_but_not_bounds():
    assert not ho.verify_distances(EXACT + 0.1, QUERIES, SEGMENT, tol=0.09).ok
    report = ho.verify_distances(EXACT + 0.1, QUERIES, SEGMENT, tol=0.11)
    assert (report.ok, report.is_lower_bound) == (True, False)


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1, 1e12])
@pytest.mark.parametrize(("error", "ok"), [(1e-7, True), (1e-4, False)])
def test_default_tolerance_scales_with_data(scale, error, ok):
    assert ho.verify_distances(scale * (EXACT + error), scale * QUERIES, scale * SEGMENT).ok is ok


def test_distant_query_does_not_loosen_other_tolerances():
    report = ho.verify_distances([0, 0, 1e7 - 1], [[5], [9], [1e7]], [[0], [1]])
    assert report.comparisons["distance"].failed.tolist() == [True, True, False]
    np.testing.assert_allclose(report.tolerances, [4e-6, 8e-6, 10], rtol=1e-6)
    assert report.tol == report.tolerances[2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distant_row_without_weight_does_not_loosen_tolerance(dtype):
    queries, points = np.array([[-5], [0]], dtype), np.array([[0], [1], [1e12]], dtype)
    assert ho.verify_distances([5, 0], queries, points).ok
    report = ho.verify_distances([5.001, 0.001], queries, points)
    assert report.comparisons["distance"].failed.all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"atol": 0.5}, [0.5] * 3),
        ({"rtol": 0.1}, [0, 0.1, 0.4]),
        ({"tol": 1, "rtol": 1}, [1, 2, 5]),
    ],
)
def test_tolerance_is_atol_plus_rtol_times_exact(options, expected):
    report = ho.verify_distances(EXACT + 0.99 * np.array(expected), QUERIES, SEGMENT, **options)
    np.testing.assert_allclose(report.tolerances, expected)
    assert report.ok
    assert not ho.verify_distances(EXACT - 1.01 * np.array(expected), QUERIES, SEGMENT, **options)


def test_blocks_of_queries_do_not_change_report(monkeypatch):
    expected = ho.verify_distances(EXACT, QUERIES, SEGMENT, ho.Flexible(0.5))
    monkeypatch.setattr(reference, "_MAX_WEIGHTS_PER_BLOCK", 1)
    report = ho.verify_distances(EXACT, QUERIES, ho.PreparedHull(SEGMENT, ho.Flexible(0.5)))
    np.testing.assert_allclose(report.tolerances, expected.tolerances)
    np.testing.assert_allclose(report.certificate.upper, expected.certificate.upper, atol=1e-12)


@pytest.mark.parametrize("options", [{"atol": -1}, {"rtol": np.nan}, {"tol": 1, "atol": 1}])
def test_invalid_tolerance_is_named(options):
    with pytest.raises(ho.InputError, match=next(iter(options))):
        ho.verify_distances(EXACT, QUERIES, SEGMENT, **options)


def test_report_is_true_only_if_ok():
    assert ho.verify_distances(EXACT, QUERIES, SEGMENT)
    assert not ho.verify_distances(EXACT + 1, QUERIES, SEGMENT)


def test_single_query_gives_arrays_of_length_one():
    assert ho.verify_distances(3, [9, 4], SEGMENT, ho.Affine()).errors == pytest.approx([-1])


def test_reordered_columns_are_rejected():
    queries, points = (pd.DataFrame(rows, columns=["a", "b"]) for rows in (QUERIES, SEGMENT))
    assert ho.verify_distances(pd.Series(EXACT), queries, points).ok
    with pytest.raises(ho.InputError, match="different orders"):
        ho.verify_distances(EXACT, queries[["b", "a"]], points)


def test_report_is_frozen_and_copies_input():
    approximate = EXACT.copy()
    report = ho.verify_distances(approximate, QUERIES, SEGMENT)
    approximate += 1
    assert report.ok
    with pytest.raises(FrozenInstanceError):
        report.tol = 1


@pytest.mark.parametrize(
    ("approximate", "tol", "message"),
    [
        ([0, 1], None, "one distance for each query"),
        (EXACT[:, None], None, "one distance for each query"),
        ([0, [1, 2], 4], None, "approximate"),
        ([0, np.nan, 4], None, "nan at row 1"),
        (["a", "b", "c"], None, "real numbers"),
        (EXACT, -1, "tol must be"),
    ],
)
def test_invalid_input_is_rejected(approximate, tol, message):
    with pytest.raises(ho.InputError, match=message):
        ho.verify_distances(approximate, QUERIES, SEGMENT, tol=tol)


@pytest.mark.parametrize(("width", "dtype"), [(1e9, np.float32), (1e9, float), (1e16, float)])
def test_wide_column_does_not_loosen_tolerance_of_narrow_column(width, dtype):
    points = (np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [width, 1]).astype(dtype)
    queries = np.array([[0.3 * width, -20]], dtype)
    results = [ho.verify_distances([distance], queries, points).ok for distance in (20, 19.9, 0)]
    assert results == [True, False, False]
