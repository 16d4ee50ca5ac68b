"""The verifiers on hulls with an offset or an oracle, and in other norms."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hullopt as ho
from tests.exact.operations.distances.test_offsets import (
    QUERIES,
    FreeDisposal,
    FreeDisposalWithSupport,
    Robust,
    U,
    V,
)

DILATED = ho.Dilated(ho.Convex(), 0.5)


class Simplex(ho.Hull):
    def __init__(self, fault=None):
        self.fault = fault

    def constraints(self, weights, points):
        return [weights >= 0, cp.pnorm(weights, 3) <= 1]

    def maximize_linear(self, scores, points):
        best = np.eye(len(points))[scores.argmax(axis=1)]
        return {
            None: best,
            "shape": best[0],
            "nan": best * np.nan,
            "sum": 2 * best,
            "ties": scores == scores.max(axis=1, keepdims=True),
            "mean": 0.9 * best + 0.1 / len(points),
        }[self.fault]


class Cubic(ho.Hull):
    def constraints(self, weights, points):
        return [cp.pnorm(weights, 3) <= 0.9]


class ForgetsOffset(FreeDisposal):
    def support(self, directions, points):
        return (directions @ points.T).max(axis=1)


class Nonconvex(ho.Convex):
    def offset_constraints(self, offset, points):
        return [cp.norm(offset) >= 1]


class WronglyUnitFree(Robust):
    unit_free = True


@pytest.mark.parametrize(
    ("hull", "path", "suggestion"),
    [
        (DILATED, "active set", None),
        (ho.KLBall(0.1), "oracle", None),
        (ho.Dilated(Simplex(), 1), "oracle", None),
        (Cubic(), "conic", "Not recognized: Pnorm"),
        (FreeDisposalWithSupport(), "conic", "Dilated"),
    ],
    ids=repr,
)
def test_check_hull_reports_the_path(hull, path, suggestion):
    report = ho.check_hull(hull)
    assert report.path == path
    assert path in str(report)
    assert suggestion in report.suggestions[0] if suggestion else not report.suggestions


@pytest.mark.parametrize(
    ("hull", "check", "message"),
    [
        (Simplex("shape"), "maximize_linear", "one row of weights"),
        (Simplex("nan"), "maximize_linear", "NaN"),
        (Simplex("sum"), "maximize_linear", "sum to 2"),
        (Simplex("ties"), "maximize_linear", "infeasible weights for tied scores"),
        (ho.Dilated(Simplex("mean"), 1), "maximize_linear", "not optimal"),
        (ForgetsOffset(), "support", "inf"),
        (Nonconvex(), "offset", "not convex"),
        (Robust(-1), "solves", "empty"),
        (WronglyUnitFree(1), "unit_free", "its shape changes"),
        (ho.Dilated(ho.Convex(), -1), "convex", "radius"),
    ],
    ids=repr,
)
def test_check_hull_finds_faulty_oracles_and_offsets(hull, check, message):
    report = ho.check_hull(hull, raise_on_failure=False)
    assert (report.failed, report.path) == ([check], None)
    assert message in report.checks[check]


@pytest.mark.parametrize("hull", [DILATED, FreeDisposal(), ho.Convex()], ids=repr)
@pytest.mark.parametrize("norm", [2, 1])
def test_verify_projection_adds_the_best_offset(hull, norm):
    prepared = ho.PreparedHull(U, hull, norm=norm)
    weights = prepared.project(V[:3]).weights
    assert ho.verify_projection(weights, V[:3], prepared).ok
    uniform = np.full(weights.shape, 1 / len(U))
    assert ho.verify_projection(uniform, V[:3], prepared).failed == ["optimality"]


@pytest.mark.parametrize("norm", [2, 1, np.inf])
def test_verify_margin_measures_dilated_hulls_in_their_norm(norm):
    sets = [ho.PreparedHull(points, DILATED, norm=norm) for points in (U, V)]
    plane = ho.max_margin(*sets)
    report = ho.verify_margin(3 * plane.w, 3 * plane.b, *sets)
    assert report.ok
    assert_allclose(report.margin, plane.margin, rtol=1e-6)
    assert not ho.verify_margin(plane.w, plane.b + 0.01, *sets).ok


def test_verify_distances_and_coreset_account_for_the_radius():
    distances = ho.distance(QUERIES, U)
    assert ho.verify_distances(np.maximum(distances - 0.5, 0), QUERIES, U, DILATED).ok
    assert not ho.verify_distances(distances, QUERIES, U, DILATED).ok
    expected = ho.verify_coreset(U[:5], U).hausdorff_distance
    assert ho.verify_coreset(U[:5], U, DILATED).hausdorff_distance == expected
