"""One coefficient of a constraint is so large that the solver may ignore the others."""

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from tests.exact.oracles import assert_bounds_contain

CONSTRAINTS = {
    "norm": lambda z: cp.norm(z) <= 0.3,
    "norm1": lambda z: cp.norm1(z) <= 0.3,
    "sum_squares": lambda z: cp.sum_squares(z) <= 0.09,
    "sum of square": lambda z: cp.sum(cp.square(z)) <= 0.09,
    "SOC": lambda z: cp.SOC(cp.Constant(0.3), z),
}


class WeightedBall(ho.Hull):
    def __init__(self, name, coefficient):
        self.name = name
        self.coefficient = coefficient

    def constraints(self, weights, points):
        deviations = weights - 1 / len(points)
        return [
            CONSTRAINTS[self.name](cp.hstack([self.coefficient * deviations[0], deviations[1:]]))
        ]


@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("coefficient", [1e3, 1e8, 1e15])
def test_bounds_hold_beside_large_coefficient(rng, name, coefficient):
    X, query, weights = rng.standard_normal((12, 3)), np.array([3, 2, 1]), cp.Variable(12)
    limit_constraints = [
        weights[0] == 1 / 12,
        cp.sum(weights) == 1,
        CONSTRAINTS[name](weights[1:] - 1 / 12),
    ]
    limit = cp.Problem(cp.Minimize(cp.norm(weights @ X - query)), limit_constraints)
    try:
        bounds = ho.project(
            query, X, WeightedBall(name, coefficient), solver="CLARABEL"
        ).certificate
    except ho.CertificationError as error:
        bounds = error
    assert coefficient > 1e3 or isinstance(bounds, ho.Certificate)
    assert_bounds_contain(bounds, limit.solve("CLARABEL"), 2 / coefficient + 1e-6)
