import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from tests.user_hulls import Cone, Hyperdisk, NormBall, NormBallWithSupport, Simplex


class FunctionHull(ho.Hull):
    def __init__(self, make_constraints):
        self.make_constraints = make_constraints

    def constraints(self, weights, points):
        return self.make_constraints(weights, points)


def make_hull(make_constraints, **attributes):
    """Return a hull of a class that cannot be imported, so that pickling is not checked."""
    return type("Local", (FunctionHull,), attributes)(make_constraints)


class ConeWithSupport(Cone):
    def support(self, directions, points):
        return np.where((directions @ points.T).max(axis=1) > 0, np.inf, 0)


class RenamesItsArgument(Simplex):
    def __init__(self, radius=1):
        self.size = radius


class ChangesItsArgument(NormBall):
    def __init__(self, radius=0.35):
        self.radius = 2 * radius


class SupportOfAnotherHull(NormBall):
    def support(self, directions, points):
        return (directions @ points.T).max(axis=1)


class SupportWithoutTheMean(NormBall):
    def support(self, directions, points):
        return NormBallWithSupport(self.radius).support(directions, points - points.mean(axis=0))


class SupportSlightlyOff(NormBall):
    def support(self, directions, points):
        return NormBallWithSupport(1.001 * self.radius).support(directions, points)


class SupportOfOneNumber(Simplex):
    def support(self, directions, points):
        return (directions @ points.T).max()


class SupportForTwentyRows(NormBall):
    def support(self, directions, points):
        mean, radius = points.mean(axis=0), np.sqrt(self.radius**2 - 1 / 20)
        return directions @ mean + radius * np.linalg.norm(directions @ (points - mean).T, axis=1)


class SupportForTallPoints(Hyperdisk):
    def support(self, directions, points):
        ball = ho.enclosing_ball(points)
        return directions @ ball.center + ball.radius * np.linalg.norm(directions, axis=1)


class PerRowLowerBounds(ho.Hull):
    def __init__(self, lower):
        self.lower = lower

    def constraints(self, weights, points):
        return [weights >= self.lower]

    def support(self, directions, points):
        scores = directions @ points.T
        return scores @ self.lower + (1 - self.lower.sum()) * scores.max(axis=1)


class ConeThatSumsToOne(ConeWithSupport):
    sums_to_one = True


def constrain_near_mean(weights, points):
    return [cp.norm(points.T @ weights - points.mean(axis=0)) <= 0.5]


def constrain_to_half_space(weights, points):
    return [weights >= 0, points[:, 0] @ weights >= 0]


VALID = [
    ho.Convex(),
    ho.Affine(),
    ho.Flexible(0),
    ho.Flexible(2),
    ho.Reduced(0.1),
    ho.Reduced(fraction=0.5),
    ho.Bounded(-0.1, 0.4),
    NormBall(),
    NormBallWithSupport(),
    NormBallWithSupport(0.3),  # empty on fewer than 12 rows
    Hyperdisk(),
    Cone(),
    ConeWithSupport(),
    Simplex(),
]
INVALID = [
    ("clones", RenamesItsArgument(), "under its own name"),
    ("clones", ChangesItsArgument(), "under its own name"),
    ("pickles", FunctionHull(lambda w, X: [w >= 0]), "cannot be pickled"),
    ("convex", ho.Hull(), "must define constraints"),
    ("convex", make_hull(lambda w, X: [cp.norm(w) >= 1]), "not convex"),
    ("convex", make_hull(lambda w, X: [w == cp.Variable(len(X), boolean=True)]), "not convex"),
    ("convex", make_hull(lambda w, X: w >= 0), "must return a list"),
    ("convex", make_hull(lambda w, X: [w >= X[:, 7]]), "IndexError"),
    ("convex", ho.Reduced(0.01), "at least 1/20"),
    ("not empty", make_hull(lambda w, X: [w >= 1, w <= 0]), "no weights satisfy"),
    ("not empty", NormBall(0.1), "empty on 20 points"),
    ("not empty", make_hull(lambda w, X: [cp.sum(w) == 2]), "set sums_to_one = False"),
    ("sums_to_one", make_hull(lambda w, X: [cp.sum(w) == 1], sums_to_one=False), "= True"),
    ("unit_free", make_hull(constrain_near_mean, unit_free=True), "Set unit_free = False"),
    ("unit_free", make_hull(constrain_to_half_space, unit_free=True), "Set unit_free = False"),
    ("support", SupportOfAnotherHull(), "Correct the method"),
    ("support", SupportWithoutTheMean(), "Correct the method"),
    ("support", SupportSlightlyOff(), "Correct the method"),
    ("support", SupportForTwentyRows(), "shape (7, 3)"),
    ("support", SupportForTallPoints(), "shape (6, 11)"),
    ("convex", make_hull(lambda w, X: [w >= np.zeros(20)]), "shape (53, 3)"),
    ("convex", make_hull(lambda w, X: [cp.FiniteSet(w, [0, 1])]), "not convex"),
    ("support", SupportOfOneNumber(), "one value for each row"),
    ("support", ConeThatSumsToOne(), "sums_to_one = True"),
]


@pytest.mark.parametrize("hull", VALID, ids=repr)
def test_valid_hulls_pass(hull):
    report = ho.check_hull(hull)
    assert (report.ok, report.problems) == (True, [])


@pytest.mark.parametrize(
    "hull", [ho.Affine(), NormBallWithSupport(), Hyperdisk(), Cone()], ids=repr
)
@pytest.mark.parametrize(("n_columns", "scale", "shift"), [(2, 1e-12, 0), (2, 1, 1e9), (12, 1, 0)])
def test_valid_hulls_pass_on_scaled_shifted_and_wide_points(rng, hull, n_columns, scale, shift):
    points = scale * rng.standard_normal((8, n_columns)) + shift * hull.sums_to_one
    assert ho.check_hull(hull, points).ok


@pytest.mark.parametrize("make_constraints", [constrain_near_mean, constrain_to_half_space])
def test_hull_without_unit_free_may_depend_on_units(make_constraints):
    assert ho.check_hull(FunctionHull(make_constraints)).ok


@pytest.mark.parametrize(("check", "hull", "message"), INVALID, ids=[case[0] for case in INVALID])
def test_each_problem_is_reported_once(check, hull, message):
    report = ho.check_hull(hull, raise_on_failure=False)
    assert not report.ok
    assert report.problems == [report.checks[check]]
    assert message in report.problems[0]
    assert report.problems[0] in str(report)


def test_invalid_hull_raises_with_every_problem():
    with pytest.raises(ho.InputError, match=r"(?s)cannot be pickled.*is empty"):
        ho.check_hull(FunctionHull(lambda w, X: [w >= 1]))


def test_only_declared_properties_are_checked():
    optional_checks = {"unit_free", "support"}
    assert not optional_checks & ho.check_hull(NormBall()).checks.keys()
    assert optional_checks & ho.check_hull(NormBallWithSupport()).checks.keys() == {"support"}


def test_given_points_are_used(rng):
    assert ho.check_hull(NormBall(0.1), rng.standard_normal((101, 2))).ok


def test_invalid_arguments_always_raise():
    with pytest.raises(ho.InputError, match="Hull instance"):
        ho.check_hull(NormBall, raise_on_failure=False)
    with pytest.raises(ho.InputError, match="reshape"):
        ho.check_hull(NormBall(), [1, 2, 3], raise_on_failure=False)


def test_hull_may_be_tied_to_given_row_count(rng):
    assert ho.check_hull(PerRowLowerBounds(np.linspace(0, 0.1, 9)), rng.standard_normal((9, 2))).ok
