"""Checking given weights against a hull's own constraints."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.tables import Table
from tests.exact.conic.hulls import FunctionHull
from tests.exact.oracles import make_column
from tests.user_hulls import Cone


def make_checker(hull):
    return WeightChecker(PointSet(Table.from_array(make_column(1e6, 1e6 + 1)), hull))


@pytest.mark.parametrize(
    "make_constraints",
    [
        lambda w, X: [1e-12 * w <= 0.75e-12],
        lambda w, X: [X[:, 0] @ w <= 1e6 + 0.75],
        lambda w, X: [cp.norm(w) - np.hypot(0.25, 0.75) <= 0],
        lambda w, X: [cp.inv_pos(w) <= 4],
        lambda w, X: [cp.sum(cp.entr(w)) >= np.log(4) - 0.75 * np.log(3)],
        lambda w, X: [cp.SOC(np.hypot(0.25, 0.75), w)],
        lambda w, X: [w <= (bound := cp.Variable()), bound <= 0.75],
    ],
    ids=["tiny", "shifted", "norm", "domain", "entropy", "cone", "auxiliary"],
)
def test_boundary_is_accepted_and_violations_are_rejected(make_constraints):
    second = np.array([0.5, 0.75, 0.75001, 2, np.nan])
    weights = np.vstack([np.column_stack([1 - second, second]), [0.4, 0.5]])
    is_feasible = make_checker(FunctionHull(make_constraints)).check_weights(weights)
    assert is_feasible.tolist() == [True, True, False, False, False, False]


def test_cone_has_no_sum_constraint_and_checker_pickles():
    checker, weights = make_checker(Cone()), np.array([[5, 0], [5, -1e-6]])
    assert checker.check_weights(weights).tolist() == [True, False]
    assert pickle.loads(pickle.dumps(checker)).check_weights(weights).tolist() == [True, False]
