import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array

import hullopt as ho

SQUARE = np.array([[0.0, 0], [2, 0], [0, 2], [2, 2]])
QUERY, WEIGHTS = np.array([1.0, -3]), np.array([0.5, 0.5, 0, 0])


class ClippedByAuxiliaryVariable(ho.Hull):
    """The convex hull up to the mean of the first column."""

    unit_free = True

    def constraints(self, weights, points):
        coordinate = cp.Variable()
        return [
            weights >= 0,
            points[:, 0] @ weights <= coordinate,
            coordinate <= points[:, 0].mean(),
        ]


@pytest.mark.parametrize("convert", [list, np.float32, coo_array, lambda w: csr_array(w[None])])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-200, 0), (1e12, 0), (1, 1e9)])
def test_exact_weights_pass(convert, scale, shift):
    report = ho.verify_projection(convert(WEIGHTS), scale * QUERY + shift, scale * SQUARE + shift)
    assert report.ok
    assert report.approximate / scale == pytest.approx([3])


@pytest.mark.parametrize(
    ("weights", "failed"),
    [
        ([0.4, 0.6, 0, 0], ["optimality"]),
        ([0.6, 0.4, -0.1, 0.1], ["hull constraints"]),
        ([1, 1, -0.5, -0.5], ["hull constraints", "optimality"]),
        ([0.5, 0.4, 0, 0], ["sum of weights", "optimality"]),
        ([0, 0, 0, 0], ["sum of weights", "optimality"]),
    ],
)
def test_corrupt_weights_fail_their_checks(weights, failed):
    report = ho.verify_projection([WEIGHTS, weights], [QUERY, QUERY], SQUARE)
    assert report.failed == failed
    assert report.feasible.tolist() == [True, failed == ["optimality"]]
    assert report.worst.tolist() == [1, 0]


def test_tiny_negative_weight_on_distant_row_fails():
    report = ho.verify_projection([1 + 1e-9, -1e-9], [-1], [[0], [1e9]])
    assert report.failed == ["optimality"]


def test_tolerances_apply_to_their_checks():
    assert ho.verify_projection([0.4, 0.6, 0, 0], QUERY, SQUARE, rtol=0.003)
    assert not ho.verify_projection([0.4, 0.6, 0, 0], QUERY, SQUARE, atol=0.003)
    assert ho.verify_projection([0.6, 0.4, -0.1, 0.1], QUERY, SQUARE, feasibility_tol=0.11)


@pytest.mark.parametrize(
    "hull",
    [ho.Reduced(0.2), ho.Flexible(0.5), ho.Bounded(-0.1, 0.3), ClippedByAuxiliaryVariable()],
    ids=repr,
)
def test_weights_must_satisfy_constraints_of_given_hull(rng, hull):
    points, queries = (
        rng.standard_normal((12, 3)),
        rng.standard_normal((3, 3)) + np.array([9, 0, 0]),
    )
    weights = ho.project(queries, points, hull).weights
    ho.verify_projection(weights, queries, points, hull).assert_ok()
    report = ho.verify_projection(ho.project(queries, points).weights, queries, points, hull)
    assert not report.feasible.any()


def test_affine_hull_allows_negative_weights():
    assert ho.verify_projection([-1, 2], [4, 1], [[0, 0], [2, 0]], ho.Affine())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WEIGHTS[:3], "one column per point"),
        ([np.nan, 1, 0, 0], "weights holds nan"),
        (csr_array([[np.inf, 1, 0, 0]]), "weights holds inf"),
        ([0, [1, 2], 0, 0], "weights"),
    ],
)
def test_invalid_weights_are_rejected(weights, message):
    with pytest.raises(ho.InputError, match=message):
        ho.verify_projection(weights, QUERY, SQUARE)
