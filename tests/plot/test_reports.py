from dataclasses import replace
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import hullopt as ho
from tests.plot.inspection import find_artists, get_legend_labels, get_line_data, is_within_limits

SEGMENT, QUERIES = [[0], [2]], [[3], [4], [5]]
KARCH_REPORT = ho.KArchReport(8, *np.array([[[-1, 2]], [[0, 3]], [[1, 5]]], float), 0, 0, {})


def create_distance_report(error):
    return ho.verify_distances([1 + error], [[3]], SEGMENT)


def test_small_failures_are_drawn_far_above_the_tolerance(ax):
    report = ho.verify_distances([1, 2 + 1e-4, 3 - 1e-3], QUERIES, SEGMENT, atol=1e-6)
    ho.plot.verification(report, ax=ax)
    assert_allclose(get_line_data(ax, "points"), [[1, 0]])
    assert_allclose(get_line_data(ax, "failures"), [[2, 1e-4], [3, 1e-3]], rtol=1e-6)
    assert_allclose(get_line_data(ax, "tolerance")[:, 1], 1e-6)
    tolerance_y, failure_y = ax.transData.transform([[2, 1e-6], [2, 1e-4]])[:, 1]
    assert failure_y - tolerance_y > 0.2 * ax.bbox.height


@pytest.mark.parametrize(
    "create_report",
    [
        lambda: ho.verify_margin([1], 2.5, QUERIES[1:], SEGMENT),
        lambda: ho.verify_projection([[0, 1], [0.5, 0.5], [0, 2]], QUERIES, SEGMENT),
        lambda: ho.verify_coreset(QUERIES[:2], QUERIES),
        lambda: ho.verify_distances([1, 2, 4], QUERIES, SEGMENT),
        lambda: ho.check_hull(ho.Hull(), raise_on_failure=False),
    ],
    ids=["margin", "projection", "coreset", "distances", "hull"],
)
@pytest.mark.filterwarnings("error")
def test_every_failure_is_marked_within_limits(create_report, ax):
    report = create_report()
    ho.plot.verification(report, ax=ax).figure.draw_without_rendering()
    failures = np.vstack([line.get_xydata() for line in find_artists(ax, "failures")])
    assert len(failures) == sum(check.failed.sum() for check in report.comparisons.values()) > 0
    assert is_within_limits(ax, failures)


def test_several_checks_are_drawn_in_units_of_tolerance(ax):
    comparisons = {
        "first": ho.Comparison.from_errors([1, 6, np.nan], 2),
        "second": ho.Comparison.from_conditions([True, False]),
    }
    ho.plot.verification(replace(KARCH_REPORT, comparisons=comparisons), ax=ax)
    assert get_line_data(ax, "points")[:, 0].tolist() == [0.5, 0]
    assert get_line_data(ax, "failures")[:, 0].tolist() == [3]
    assert (get_line_data(ax, "failures", 1)[:, 0] > 3).tolist() == [True, True]
    assert get_line_data(ax, "failures", 1)[:, 1].round().tolist() == [0, 1]


@pytest.mark.parametrize("largest_error", [8, 1e3, 1e9])
def test_tick_labels_do_not_overlap_in_a_narrow_panel(largest_error):
    comparisons = {
        "points in hull of subset": ho.Comparison.from_errors([0, 2e-3, largest_error], 1),
        "second": ho.Comparison.from_conditions([True]),
    }
    with mpl.rc_context({"font.size": 8}):
        ax = Figure((7, 2.3), layout="constrained").subplots(1, 3)[0]
        ho.plot.verification(replace(KARCH_REPORT, comparisons=comparisons), ax=ax)
        ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert 1 in ax.get_xticks()


def test_karch_distance_is_zero_inside(ax):
    ho.plot.verification(KARCH_REPORT, ax=ax, kind="distances")
    assert get_line_data(ax, "points", 0).tolist() == [[1, 0], [5, 2]]
    assert get_line_data(ax, "points", 1).tolist() == [[0, 0], [3, 2]]


def test_gaps_are_pooled_by_k_and_skip_nan(ax):
    with_nan = replace(KARCH_REPORT, to_polyhedron=np.array([[np.nan, 4]]))
    ho.plot.verification_gap([KARCH_REPORT, replace(KARCH_REPORT, n_facets=2), with_nan], ax=ax)
    assert_allclose(get_line_data(ax, "curve", 0), [[2, 2], [8, 2]])
    assert_allclose(get_line_data(ax, "curve", 1), [[2, 0.5], [8, 1]])


def test_convergence_sorts_budgets_and_marks_zero_errors(ax):
    errors = {100: 0.25, 1000: 0, 10: 0.5}
    ho.plot.convergence({k: create_distance_report(error) for k, error in errors.items()}, ax=ax)
    assert_array_equal(get_line_data(ax, "curve"), [[10, 0.5], [100, 0.25], [1000, np.nan]])
    assert get_line_data(ax, "off-scale")[0, 0] == 1000 < ax.get_xlim()[1]
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


@pytest.mark.filterwarnings("error")
def test_convergence_accepts_only_zero_errors(ax):
    ho.plot.convergence({1: create_distance_report(0)}, ax=ax).figure.draw_without_rendering()
    assert get_legend_labels(ax) == ["zero"]


def test_convergence_rejects_zero_budget_and_mixed_reports():
    with pytest.raises(ho.InputError, match="key of reports"):
        ho.plot.convergence({0: KARCH_REPORT})
    with pytest.raises(ho.InputError, match="different errors"):
        ho.plot.convergence({1: KARCH_REPORT, 2: create_distance_report(1)})
