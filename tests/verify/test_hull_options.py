"""The verifiers follow per-row bounds, sample weights, offsets and the norm of a prepared hull."""

import numpy as np
import pytest

import hullopt as ho

POINTS = np.array([[0.0, 0], [9, 9], [4, 0], [0, 4], [1, 1]])
QUERIES = np.array([[5.0, 1], [-2, -3], [7, 9]])
OPTIONS = {
    "bounds per row": {"hull": ho.Bounded(np.array([0.1, 0, 0.2, 0, 0]), np.full(5, 0.5))},
    "sample weights": {"hull": ho.Reduced(0.3), "sample_weight": [2, 0, 1, 1, 3]},
    "dilated": {"hull": ho.Dilated(ho.Convex(), 0.5)},
    "L1": {"norm": 1},
    "Linf": {"norm": np.inf},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_verify_projection_accepts_only_exact_weights(options):
    prepared = ho.PreparedHull(POINTS, **options)
    weights = prepared.project(QUERIES).weights.toarray()
    ho.verify_projection(weights, QUERIES, prepared).assert_ok()
    assert not ho.verify_projection(np.roll(weights, 1, axis=1), QUERIES, prepared).ok


@pytest.mark.parametrize("name", ["bounds per row", "sample weights"])
def test_verify_projection_detects_violated_row(name):
    prepared = ho.PreparedHull(POINTS, **OPTIONS[name])
    report = ho.verify_projection([0.3, 0.2, 0, 0.2, 0.3], QUERIES[0], prepared)
    assert report.comparisons["hull constraints"].errors == pytest.approx([0.2])


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_verify_margin_of_optimal_hyperplane_has_no_shortfall(options):
    U, V = ho.PreparedHull(POINTS, **options), np.array([[-4.0, -3], [-5, 2]])
    optimal = ho.max_margin(U, V)
    report = ho.verify_margin(3 * optimal.w, 3 * optimal.b, U, V)
    assert report.ok
    assert (report.margin, report.angle) == pytest.approx((optimal.margin, 0))


def test_verify_coreset_numbers_rows_as_the_caller_does():
    prepared = ho.PreparedHull(POINTS, sample_weight=[1, 0, 1, 1, 1])
    report = ho.verify_coreset(POINTS[[0, 2]], prepared)
    assert report.distances == pytest.approx([0, 0, 0, 4, 1])


def test_verify_coreset_applies_bounds_per_row():
    hull = ho.Bounded(np.array([0.5, 0]), np.inf)
    assert ho.verify_coreset([[0], [2]], [[0], [8]], hull).hausdorff_distance == pytest.approx(3)
