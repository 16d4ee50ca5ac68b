"""A hull whose constraints are given by a function."""

import hullopt as ho


class FunctionHull(ho.Hull):
    def __init__(self, make_constraints=None):
        self.make_constraints = make_constraints

    def constraints(self, weights, points):
        return self.make_constraints(weights, points)


class FreeSumHull(FunctionHull):
    sums_to_one = False
